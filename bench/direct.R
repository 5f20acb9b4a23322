# Times the direct methods beside the vectorised R that a lecture would write, on one core.
# Our time is the whole call, compiling included. Run it with `make bench`.

library(ergodic)
options(mc.cores = 1)
set.seed(1)

seconds <- function(run) {
  start <- Sys.time()
  run()
  as.numeric(Sys.time() - start, units = "secs")
}

# The two sides take turns, so that a busy machine slows both alike.
race <- function(job, n, ours, theirs, rounds = 7) {
  times <- replicate(rounds, c(seconds(function() suppressWarnings(ours())), seconds(theirs)))
  best <- apply(times, 1L, min)
  data.frame(
    job, n = format(n, big.mark = ",", scientific = FALSE), ergodic_ms = round(1000 * best[1L], 1),
    r_ms = round(1000 * best[2L], 1), speed_up = round(best[2L] / best[1L], 2)
  )
}

semicircle <- function(x) log(2 * sqrt(1 - x^2) / pi)
two_normals <- function(x) {
  log(0.4 * dnorm(x, 4, sqrt(3)) / pnorm(4 / sqrt(3)) +
        0.6 * dnorm(x, 1, sqrt(0.5)) / pnorm(1 / sqrt(0.5)))
}
weigh <- function(n) {
  importance_sample(n, two_normals, function() rexp(1, 0.5), function(x) dexp(x, 0.5, log = TRUE))
}

dose <- c(-0.86, -0.3, -0.05, 0.73)
deaths <- c(0, 1, 3, 5)
bioassay <- bayes_model(
  function(a, b) dbinom(deaths, 5, plogis(a + b * dose), log = TRUE),
  function(a, b) dnorm(a, 0, 5, log = TRUE) + dnorm(b, 0, 10, log = TRUE),
  init = list(a = 0, b = 1)
)
bioassay_terms <- function(a, b) {
  sapply(1:4, function(i) dbinom(deaths[i], 5, plogis(a + b * dose[i]), log = TRUE))
}
bioassay_at <- function(a, b) {
  rowSums(rbind(bioassay_terms(a, b))) + dnorm(a, 0, 5, log = TRUE) + dnorm(b, 0, 10, log = TRUE)
}

race_samplers <- function(n) {
  x <- runif(n, 1, 3)
  rbind(
    race("rejection_sample", n, function() {
      rejection_sample(n, semicircle, function() runif(1, -1, 1), function(x) log(0.5), log(4 / pi))
    }, function() {
      x <- runif(n * 4 / pi, -1, 1)
      x[runif(length(x)) < (2 * sqrt(1 - x^2) / pi) / (4 / pi * dunif(x, -1, 1))]
    }),
    race("importance_sample", n, function() weigh(n), function() {
      x <- rexp(n, 0.5)
      w <- proportions(exp(two_normals(x) - dexp(x, 0.5, log = TRUE)))
      list(ess = 1 / sum(w^2), draws = sample(x, replace = TRUE, prob = w))
    }),
    race(
      "rtruncnormal", n, function() rtruncnormal(n, lower = 1),
      function() truncnorm::rtruncnorm(n, a = 1)
    ),
    race(
      "dtruncnormal", n, function() dtruncnormal(x, lower = 1),
      function() truncnorm::dtruncnorm(x, a = 1)
    )
  )
}

race_approximations <- function(n) {
  points <- round(sqrt(n))
  rbind(
    race("grid_approx (n cells)", n, function() {
      grid_approx(bioassay, from = c(-5, -10), to = c(8, 40), points = points)
    }, function() {
      grid <- expand.grid(
        a = seq(-5, 8, length.out = points), b = seq(-10, 40, length.out = points)
      )
      log_density <- bioassay_at(grid$a, grid$b)
      grid[sample(nrow(grid), 4000, TRUE, exp(log_density - max(log_density))), ]
    }),
    race("laplace_approx, corrected", n, function() {
      laplace_approx(bioassay, draws = n, correct = TRUE)
    }, function() {
      top <- optim(c(0, 1), function(p) -bioassay_at(p[1], p[2]), method = "BFGS", hessian = TRUE)
      x <- mvtnorm::rmvnorm(n, top$par, solve(top$hessian))
      ratio <- bioassay_at(x[, 1], x[, 2]) - mvtnorm::dmvnorm(x, top$par, solve(top$hessian), TRUE)
      x[sample(n, n, TRUE, exp(ratio - max(ratio))), ]
    }),
    race("variational, with its ELBO", n, function() variational(bioassay, draws = n), function() {
      draw <- function(p, z) list(a = p[1] + exp(p[3]) * z[, 1], b = p[2] + exp(p[4]) * z[, 2])
      elbo <- function(p, z) mean(do.call(bioassay_at, draw(p, z))) + p[3] + p[4]
      top <- optim(c(0, 1, 0, 0), elbo, z = matrix(rnorm(512), 256), control = list(fnscale = -1))
      elbo(top$par, matrix(rnorm(2 * n), n))
    })
  )
}

race_results <- function(n) {
  fit <- laplace_approx(bioassay, draws = n) |> suppressWarnings()
  a <- as.matrix(fit)[, "a"]
  b <- as.matrix(fit)[, "b"]
  rbind(
    race("expected_value", n, function() {
      expected_value(fit, function(a, b) plogis(a + b / 10))
    }, function() {
      p <- plogis(a + b / 10)
      c(mean(p), sd(p) / sqrt(n))
    }),
    race("draws_needed", n, function() {
      draws_needed(fit, 0.001, function(a, b) plogis(a + b / 10))
    }, function() var(plogis(a + b / 10)) / 0.001^2),
    race("generate_draws, normal", n, function() {
      generate_draws(fit, function(a, b) rnorm(1, a + b / 10))
    }, function() rnorm(n, a + b / 10)),
    race("generate_draws, binomial", n, function() {
      generate_draws(fit, function(a, b) rbinom(1, 5, plogis(a + b / 10)))
    }, function() rbinom(n, 5, plogis(a + b / 10))),
    race(
      "loo", n, function() loo::loo(fit),
      function() suppressWarnings(loo::loo(bioassay_terms(a, b), r_eff = rep(1, 4))),
      rounds = 2
    )
  )
}

# A normal sample with unknown mean and precision, under flat priors, for `n` observations.
race_cavi <- function(n) {
  y <- rnorm(n, 3, 2)
  updates <- list(
    spread = function(precision) 1 / (n * precision),
    precision = function(spread, centre) n / (sum((y - centre)^2) + n * spread),
    centre = function() mean(y)
  )
  start <- list(spread = 1, precision = 1, centre = 0)
  race("cavi (n observations)", n, function() cavi(updates, start), function() {
    q <- start
    repeat {
      before <- unlist(q)
      q$spread <- updates$spread(q$precision)
      q$precision <- updates$precision(q$spread, q$centre)
      q$centre <- updates$centre()
      if (max(abs(unlist(q) - before)) < 1e-10) break
    }
  })
}

# R runs a hand-tuned random walk for all replications at once. We run `nuts()` for each in turn.
race_sbc <- function(n) {
  count <- max(n / 1000, 10)
  model <- bayes_model(
    function(mu, y) dnorm(y, mu, log = TRUE), function(mu) dnorm(mu, log = TRUE),
    draw_prior = function() list(mu = rnorm(1)), data = list(y = numeric(8))
  )
  race("sbc (n / 1,000 replications, or 10)", n, function() {
    sbc(model, function(mu) list(y = rnorm(8, mu)), replications = count)
  }, function() {
    truth <- mu <- rnorm(count)
    y <- matrix(rnorm(8 * count, truth), count)
    log_density <- function(mu) rowSums(dnorm(y, mu, log = TRUE)) + dnorm(mu, log = TRUE)
    here <- log_density(mu)
    ranks <- 0
    for (step in 1:1000) {
      proposed <- mu + rnorm(count, sd = 0.8)
      there <- log_density(proposed)
      moves <- log(runif(count)) < there - here
      mu[moves] <- proposed[moves]
      here[moves] <- there[moves]
      if (step %% 10 == 0) ranks <- ranks + (mu < truth)
    }
  }, rounds = 2)
}

races <- lapply(c(1e3, 1e6), function(n) {
  rbind(race_samplers(n), race_approximations(n), race_results(n), race_cavi(n), race_sbc(n))
})
print(do.call(rbind, races), row.names = FALSE, right = FALSE)
