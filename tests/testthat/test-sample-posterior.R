quiet_sample <- function(...) suppressMessages(sample_posterior(..., seed = 1))

test_that("a sound run is left alone", {
  fit <- expect_silent(sample_posterior(standard_normal, numeric(3), seed = 1))
  expect_identical(fit$draws, nuts(standard_normal, numeric(3), seed = 1)$draws)
  expect_length(fit$steps, 0)
})

test_that("missed modes lead to tempering, and it says so", {
  expect_message(
    fit <- sample_posterior(two_modes, 10, seed = 1), "missed 1 mode, so moving to parallel",
    class = "ergodic_progress"
  )
  expect_output(print(fit), "^Parallel tempering.*missed 1 mode")
  for (mixture in mixtures) {
    fit <- quiet_sample(mixture$log_density, mixture$centres[1, ])
    expect_null(fit$problems)
    expect_moments(fit, mixture$weights, transform = mixture$membership)
  }
})

test_that("chains that start in different modes lead to tempering", {
  needles <- function(x) {
    parts <- c(log(0.2) + dnorm(x, -700, 0.01, log = TRUE), log(0.8) + dnorm(x, 50, 1, log = TRUE))
    max(parts) + log(sum(exp(parts - max(parts))))
  }
  fit <- quiet_sample(needles, 50, chain_inits = c(-700, -700, 50, 50))
  expect_moments(fit, 0.2, transform = is_negative)
})

test_that("divergences warn in nuts(), and lead to smaller steps", {
  funnel <- function(v, x) dnorm(v, 0, 5, log = TRUE) + sum(dnorm(x, 0, exp(v / 2), log = TRUE))
  start <- list(v = 0, x = c(0.5, 0.5))
  fit <- suppressWarnings(nuts(funnel, start, seed = 1))
  expect_match(fit$problems[["divergences"]], "trajectories diverged.*sample_posterior")
  fit <- suppressWarnings(quiet_sample(funnel, start, draws = 200))
  expect_match(fit$steps, "divergences?, so taking smaller steps", all = FALSE)
})

test_that("too few effective draws lead to a longer run, thinned if `draws` is given", {
  # The noise calls for a random walk, which is slow to go round.
  ring <- function(x) -50 * (sqrt(sum(x^2)) - 3)^2 + rnorm(1, 0, 0.1)
  fit <- quiet_sample(ring, c(3, 0))
  expect_match(fit$steps, "times as long", all = FALSE)
  expect_gt(min(summary(fit)$ess_bulk), 400)
  expect_gt(nrow(fit$draws), 1000)
  fit <- quiet_sample(ring, c(3, 0), draws = 1000)
  expect_identical(nrow(fit$draws), 1000L)
  expect_match(fit$steps, "times as long", all = FALSE)
  expect_gt(min(summary(fit)$ess_bulk), 400)
})

test_that("jumps and undeclared edges get a random walk, and kinks do not", {
  fit <- quiet_sample(function(x) -x^2 / 2 + 2 * (x > 0), 1)
  expect_match(fit$steps[1], "has jumps")
  expect_moments(fit, plogis(-2), transform = is_negative)
  fit <- quiet_sample(function(x) if (x < 0) -Inf else -x, 1)
  expect_match(fit$steps[1], "ends at an edge")
  expect_moments(fit, 1, 1)
  expect_identical(quiet_sample(function(x) -abs(x), 1)$method, "No-U-turn sampler")
})
