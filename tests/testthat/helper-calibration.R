# For each kind of draws, a sampler of a gamma distribution of shape 3 from a seed.
# bench/calibration.R uses these too.
gamma_samplers <- function(n) {
  log_gamma <- function(x) 2 * log(x) - x
  list(
    independent = function(seed) monte_carlo(n, function() rgamma(1, 3), seed = seed, cores = 1),
    weighted = function(seed) {
      importance_sample(
        n, log_gamma, function() rexp(1, 0.1), function(x) dexp(x, 0.1, log = TRUE),
        seed = seed, cores = 1
      )
    },
    markov = function(seed) {
      mh(log_gamma, 3, lower = 0, proposal_sd = 0.6, draws = n, warmup = 200,
         seed = seed, cores = 1)
    }
  )
}

# Errors in units of their reported MCSE: a row for the mean and one for a tail probability, and a
# column for each seed.
standardised_errors <- function(sampler, seeds) {
  exact <- c(3, pgamma(5, 3, lower.tail = FALSE))
  vapply(seeds, function(seed) {
    result <- expected_value(sampler(seed), function(x) c(x, x > 5), seed = seed, cores = 1)
    (result$estimate - exact) / result$mcse
  }, c(mean = 0, tail = 0))
}

# A normal mean with a normal prior, for the checks of models.
normal_sample <- c(-0.6, 0.2, 1.1, 0.4, 2.0, -0.1, 0.9, 0.5)
normal_mean_model <- function(sd = 1) {
  bayes_model(
    function(mu, y) dnorm(y, mu, sd, log = TRUE), function(mu) dnorm(mu, log = TRUE),
    draw_prior = function() list(mu = rnorm(1)), data = list(y = normal_sample)
  )
}

# Skewed targets, with the exact mean of their last variable. The first is the bioassay of Racine
# and others (1986) under a flat prior, whose mean slope comes from a fine grid.
skewed_targets <- function() {
  dose <- c(-0.86, -0.3, -0.05, 0.73)
  deaths <- c(0, 1, 3, 5)
  bioassay <- function(a, b) sum(dbinom(deaths, 5, plogis(a + b * dose), log = TRUE))
  cells <- expand.grid(a = seq(-8, 20, by = 0.2), b = seq(-10, 100, by = 0.5))
  terms <- dbinom(deaths, 5, plogis(outer(dose, cells$b) + rep(cells$a, each = 4)), log = TRUE)
  list(
    bioassay = list(
      target = target(bioassay, list(a = 0, b = 5)),
      mean = weighted.mean(cells$b, exp(colSums(terms)))
    ),
    log_exponential = list(target = target(function(x) x - exp(x), 0), mean = digamma(1)),
    inverse_gamma = list(
      target = target(function(x) -5 * log(x) - 1 / x, 1, lower = 0), mean = 1 / 3
    ),
    one_of_twenty = list(
      target = target(function(x) x[20] - exp(x[20]) - sum(x[-20]^2) / 2, numeric(20)),
      mean = digamma(1)
    )
  )
}

# For each seed, the error of that mean in reported MCSEs, after correcting an approximation.
corrected_errors <- function(method, case, seeds, draws = 4000) {
  vapply(seeds, function(seed) {
    fit <- suppressWarnings(
      method(case$target, correct = TRUE, draws = draws, seed = seed, cores = 1)
    )
    last <- utils::tail(expected_value(fit), 1L)
    (last$estimate - case$mean) / last$mcse
  }, 0)
}
