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
