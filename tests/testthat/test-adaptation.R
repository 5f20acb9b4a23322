adapted <- function(sampler, ..., seed = 1) suppressWarnings(sampler(..., seed = seed))
every_sampler <- list(nuts, hmc, mala, mh)

# Unit variances, except that the sum of the values is known to within 0.1.
pinned_sum <- function(x) -sum(x^2) / 2 - sum(x)^2 * 50

test_that("the metric is diagonal, dense or low-rank as the target needs", {
  scales <- 10^seq(-6, 6, length.out = 20)
  fit <- adapted(nuts, function(x) -sum((x / scales)^2) / 2, numeric(20))
  expect_equal(fit$tuning$mass * scales^2, rep(1, 20), tolerance = 0.01)
  expect_lt(fit$warmup, 300)

  precision <- solve(0.999^abs(outer(1:10, 1:10, "-")))
  fit <- adapted(nuts, function(x) -sum(x * (precision %*% x)) / 2, rep(5, 10))
  expect_equal(fit$tuning$mass, precision, tolerance = 0.01)
  expect_lt(fit$warmup, 300)

  fit <- adapted(nuts, pinned_sum, numeric(200), draws = 500)
  expect_named(fit$tuning$mass, c("scales", "left", "right"))
  # A diagonal metric would need over 200 steps.
  expect_lt(mean(fit$trajectories$n_leapfrog__), 40)
  first_and_sum <- function(x) cbind(x[, 1], rowSums(x))
  exact <- sqrt(c(1 - 100 / 20001, 200 / 20001))
  expect_moments(fit, c(0, 0), exact, first_and_sum)

  again <- do.call(adapted, c(list(hmc, pinned_sum, numeric(200), draws = 500), fit$tuning))
  expect_equal(again$tuning, fit$tuning)
  expect_moments(again, c(0, 0), exact, first_and_sum)
  fit$tuning$mass$right <- NULL
  expect_abort(hmc(pinned_sum, numeric(200), mass = fit$tuning$mass), "argument", "`mass`")
})

test_that("every sampler learns a thin ridge from far away", {
  ridge <- function(x) -(x[1] - 100)^2 / 2 - (1000 * (x[2] - x[1]))^2 / 2
  for (sampler in every_sampler) {
    fit <- adapted(sampler, ridge, c(90, 0), draws = 2000)
    expect_moments(fit, c(100, 0), c(1, 0.001), function(x) cbind(x[, 1], x[, 2] - x[, 1]))
  }
})

test_that("every sampler tunes itself among walls", {
  half_normal <- function(x) if (x < 0) -Inf else -x^2 / 2
  slab <- function(x) if (abs(x[1]) > 0.001) -Inf else -sum(x^2) / 2
  for (sampler in every_sampler) {
    expect_moments(adapted(sampler, half_normal, 1, draws = 2000), sqrt(2 / pi), sqrt(1 - 2 / pi))
    fit <- adapted(sampler, slab, c(0, 0), draws = 3000)
    expect_moments(fit, c(0, 0), c(0.001 / sqrt(3), 1))
    expect_lt(fit$evaluations, 3e5)
  }
})

test_that("ten thousand parameters are tuned", {
  scales <- 10^seq(-3, 3, length.out = 10000)
  fit <- adapted(nuts, function(x) -sum((x / scales)^2) / 2, numeric(10000), chains = 2, draws = 20)
  expect_lt(abs(mean(t(as.matrix(fit))^2 / scales^2) - 1), 0.02)
  expect_lt(mean(fit$trajectories$n_leapfrog__), 130)
})

test_that("a stranded chain is recovered, but one in a mode with mass is left there", {
  two_modes <- function(x, log_weight, sd) {
    log_sum_exp(c(dnorm(x, 0, sd, log = TRUE), log_weight + dnorm(x, 100, log = TRUE)))
  }
  run <- function(sampler, ...) {
    adapted(sampler, two_modes, 0, data = list(...), chain_inits = c(100, 0, 0, 0))
  }
  for (sampler in every_sampler) {
    fit <- run(sampler, log_weight = -200, sd = 1)
    expect_moments(fit, 0, 1)
    expect_equal(fit$rescues, 1)
    # The density is 27 lower in the first chain's mode, which has half of the mass.
    expect_true(all(run(sampler, log_weight = 0, sd = 1e-12)$draws[, 1, ] > 90))
  }
})

test_that("any length of warm-up is taken exactly", {
  for (warmup in c(0, 1, 7, 20, 21, 50, 133)) {
    fit <- adapted(mala, standard_normal, c(0, 0), warmup = warmup, chains = 1, draws = 1)
    # One evaluation at the start and one for each step, and a few to check for an improper density.
    expect_equal(fit$warmup, warmup)
    expect_true((fit$evaluations - warmup) %in% 2:22)
  }
})

test_that("chains go on from a fit's state as if they had never stopped", {
  model <- target(function(x) pinned_sum(x - 1), c(1, 1, 1), lower = 0)
  for (sampler in every_sampler) {
    whole <- adapted(sampler, model, draws = 60)
    first <- unserialize(serialize(adapted(sampler, model, draws = 40), NULL))
    plan <- c(plan_chains(model, 4, 20, 0, 1, NULL), list(resume = first$state))
    rest <- suppressWarnings(run_chains(model, "", first$state$kernel, plan, seed = 2, cores = 1))
    expect_identical(c(rest$draws), c(unclass(whole$draws)[41:60, , ]))
    expect_identical(rest$state, whole$state)
  }
})
