expect_evidence <- function(fit, exact, precision = 0.1) {
  expect_lt(fit$log_evidence_se, precision)
  expect_lt(abs(fit$log_evidence - exact), 4 * fit$log_evidence_se)
}

counts <- c(3, 7, 4, 6, 2, 5)
poisson_model <- function(draw_prior = function() rgamma(1, 2, 0.05), constant = 0, ...) {
  bayes_model(
    function(rate) dpois(counts, rate, log = TRUE),
    function(rate) dgamma(rate, 2, 0.05, log = TRUE) + constant,
    init = 1, draw_prior = draw_prior, lower = 0, ...
  )
}
poisson_evidence <- 2 * log(0.05) + lgamma(29) - 29 * log(6.05) - sum(lfactorial(counts))

test_that("a conjugate model has its evidence and posterior, however its prior is given", {
  fits <- list(
    smc(poisson_model(), engine = "native", seed = 1),
    smc(poisson_model(), engine = "R", particles = 2500, seed = 1),
    smc(poisson_model(constant = 5), seed = 1),
    smc(poisson_model(draw_prior = NULL, constant = 5), seed = 1)
  )
  for (fit in fits) {
    expect_evidence(fit, poisson_evidence)
    expect_weighted_moments(fit, 29 / 6.05, sqrt(29) / 6.05)
  }
})

test_that("the evidence's standard error is its spread over runs, in several dimensions", {
  y <- c(1, -2, 0.5, 3, 0)
  noise <- 0.01 * (0.9 + 0.1 * diag(5))
  model <- bayes_model(
    function(mu) dmvnormal(y, mu, noise, log = TRUE), function(mu) sum(dnorm(mu, 0, 3, log = TRUE)),
    draw_prior = function() rnorm(5, 0, 3), engine = "native"
  )
  runs <- by_seed(seeds = 1:20, function(seed) {
    unlist(smc(model, particles = 2500, seed = seed)[c("log_evidence", "log_evidence_se")])
  })
  exact <- mvtnorm::dmvnorm(y, sigma = noise + 9 * diag(5), log = TRUE)
  expect_unbiased(exp(runs[1, ] - exact), 1)
  expect_lt(abs(log(sd(runs[1, ]) / mean(runs[2, ]))), 3.5 / sqrt(2 * 19))
})

test_that("a plain target gives its integral, and its modes their shares", {
  fit <- smc(function(x) 3 + log(0.25 * dnorm(x, -8, 0.3) + 0.75 * dnorm(x, 8)), init = 8, seed = 1)
  expect_evidence(fit, 3)
  expect_weighted_moments(fit, 4, sqrt(48 + 0.25 * 0.09 + 0.75))
  shares <- smc(function(p) sum(1:4 * log(p)), rep(0.25, 4), constraint = "simplex", seed = 1)
  expect_evidence(shares, sum(lgamma(2:5)) - lgamma(14))
  expect_weighted_moments(shares, 2:5 / 14, sqrt(2:5 * (14 - 2:5) / (14^2 * 15)))
})

test_that("a likelihood that is mostly zero, and a prior that bounds cut off, are weighed right", {
  model <- bayes_model(
    function(x) if (x > 2) 0 else -Inf, function(x) dnorm(x, log = TRUE),
    init = 3, draw_prior = function() rnorm(1), lower = 0
  )
  expect_evidence(smc(model, seed = 1), log(2 * pnorm(-2)))
})

test_that("a prior that is improper, or is not that of its draws, is found out", {
  expect_abort(smc(poisson_model(function() rgamma(1, 2, scale = 0.05)), seed = 1), "prior")
  expect_abort(smc(poisson_model(function() rgamma(1, 2, 0.07)), seed = 1), "prior")
  for (log_prior in list(function(a) 0, function(a) dnorm(a, log = TRUE))) {
    flat <- bayes_model(function(a, b) dnorm(c(a, b), 1, log = TRUE), log_prior, list(a = 0, b = 0))
    expect_warning(fit <- smc(flat, particles = 2500, seed = 1), class = "ergodic_warning_evidence")
    expect_identical(fit$log_evidence, NA_real_)
  }
  expect_abort(smc(function(x) sum(x^2), init = c(1, 1), seed = 1), "improper")
  expect_abort(smc(function(x) -x[1]^2, init = c(1, 1), particles = 1000, seed = 1), "improper")
})

test_that("draws do not depend on the number of cores", {
  run <- function(cores) smc(standard_normal, numeric(3), particles = 1000, seed = 1, cores = cores)
  expect_identical(run(1)[c("weighted", "log_evidence")], run(2)[c("weighted", "log_evidence")])
})

test_that("a weighted fit is summarised from its weights", {
  x <- c(1, 2, 4, NaN)
  fit <- new_weighted_fit(x, log(c(1, 2, 1, 0)) + 900, "x", "Weighted", "R", 1L, size = 8)
  expect_identical(sort(c(fit$draws)), c(1, 1, 2, 2, 2, 2, 4, 4))
  expect_equal(stats::weights(posterior::as_draws(fit$weighted)), c(1, 2, 1, 0) / 4)
  mcse <- sqrt(sum((c(1, 2, 1) / 4 * (x[1:3] - 2.25))^2))
  expect_equal(
    unlist(summary(fit)[c("mean", "mcse_mean", "q5", "median", "q95")], use.names = FALSE),
    c(2.25, mcse, 1, 2, 4)
  )
  expect_output(print(fit), "Weighted")
})
