quiet_nuts <- function(..., seed = 1) suppressWarnings(nuts(..., seed = seed))
funnel <- function(v, x) dnorm(v, 0, 3, log = TRUE) + sum(dnorm(x, 0, exp(v / 2), log = TRUE))

test_that("the record of trajectories agrees with the draws", {
  fit <- quiet_nuts(standard_normal, numeric(5), warmup = 150)
  steps <- fit$trajectories
  expect_equal(fit$warmup, 150)
  expect_equal(steps$lp__, -rowSums(as.matrix(fit)^2) / 2)
  expect_true(all(steps$stepsize__ == fit$tuning$step_size))
  expect_true(all(steps$n_leapfrog__ >= 2^steps$treedepth__ - 1))
  expect_lt(sum(steps$n_leapfrog__), fit$evaluations)
  # Twice the kinetic energy is chi-squared.
  expect_gt(ks.test(2 * (steps$energy__ + steps$lp__), "pchisq", 5)$p.value, 0.001)
  expect_equal(fit$divergences, numeric(4))
})

test_that("divergences and short trees are counted, and walls are not divergences", {
  fit <- quiet_nuts(function(x) -x^2 / 2 - 1e9 * max(x - 1, 0)^2, 0)
  expect_gt(sum(fit$divergences), 0)
  expect_equal(fit$divergences, colSums(matrix(fit$trajectories$divergent__, ncol = 4)))

  fit <- quiet_nuts(standard_normal, numeric(20), max_depth = 1, draws = 100)
  expect_true(all(fit$trajectories$n_leapfrog__ == 1) && all(fit$max_depth_hits > 50))

  fit <- quiet_nuts(function(x) if (x < 0) -Inf else -x^2 / 2, 1)
  expect_equal(sum(fit$divergences), 0)
})

test_that("finer trajectories reach into the neck of a funnel", {
  fit <- quiet_nuts(funnel, list(v = 0, x = 0), draws = 10000)
  expect_moments(fit, c(0, pnorm(-5 / 3)), transform = function(x) cbind(x[, 1], x[, 1] < -5))
})

test_that("an error ends a run only where a sound trajectory meets it", {
  fails_beyond <- function(x, edge) if (abs(x) > edge) stop("too far") else -(x / 0.001)^2 / 2
  expect_moments(quiet_nuts(fails_beyond, 0, data = list(edge = 0.05), chains = 1, draws = 3000), 0)
  expect_error(quiet_nuts(fails_beyond, 0, data = list(edge = 0.002), chains = 1), "too far")
})

test_that("a small region where compiled code stops is not passed over", {
  in_slab <- function(x) abs(x[1] - 1) < 0.01
  buggy <- function(x) if (in_slab(x)) stop("bug") else -sum(x^2) / 2
  for (seed in 1:5) expect_error(quiet_nuts(buggy, c(0, 0), seed = seed), "bug")

  # Code assumes at first that the subscript is positive.
  raised <- function(x) -sum(x^2) / 2 + sum(c(0, 3)[if (in_slab(x)) -1 else 1])
  mass <- exp(3) * diff(pnorm(c(0.99, 1.01)))
  for (seed in 1:3) {
    fit <- quiet_nuts(raised, c(0, 0), draws = 5000, seed = seed)
    expect_moments(fit, mass / (1 + mass * (1 - exp(-3))), transform = function(x) {
      cbind(abs(x[, 1] - 1) < 0.01)
    })
  }
})

test_that("steps that overshoot a bound where there is no mass are forgiven", {
  positive <- function(x) if (x <= 0) stop("not positive") else dgamma(x, 4, log = TRUE)
  expect_moments(quiet_nuts(positive, 4, draws = 5000), 4, 2)
  # Some starts are scattered beyond the bound.
  for (seed in 1:5) expect_s3_class(quiet_nuts(positive, 0.5, seed = seed), "ergodic_fit")
})

test_that("the step size follows target_accept", {
  for (wanted in c(0.6, 0.95)) {
    fit <- quiet_nuts(standard_normal, numeric(30), target_accept = wanted, warmup = 1000)
    expect_lt(abs(mean(fit$trajectories$accept_stat__) - wanted), 0.05)
  }
})

test_that("bayesplot reads a fit", {
  skip_if_not_installed("bayesplot")
  fit <- quiet_nuts(standard_normal, c(0, 0), draws = 50)
  parameters <- bayesplot::nuts_params(fit)
  by_chain <- split.data.frame(as.matrix(fit$trajectories[1:6]), rep(1:4, each = 50))
  theirs <- bayesplot::nuts_params(lapply(unname(by_chain), `rownames<-`, NULL))
  expect_equal(parameters, theirs[order(theirs$Parameter), ], ignore_attr = "row.names")
  expect_s3_class(bayesplot::mcmc_nuts_energy(parameters), "ggplot")
  levels <- data.frame(Chain = rep(1:4, each = 50), Iteration = 1:50, Value = fit$trajectories$lp__)
  expect_equal(bayesplot::log_posterior(fit), levels)
  expect_equal(bayesplot::nuts_params(fit, "energy__")$Value, fit$trajectories$energy__)
  expect_abort(bayesplot::nuts_params(fit, "energy"), "argument", "energy__")
  expect_abort(bayesplot::nuts_params(short_run(standard_normal, 0)), "argument", "nuts()")
})

test_that("bad settings are refused by name", {
  bad <- list(target_accept = 1, target_accept = NA, max_depth = 0, max_depth = 99)
  for (i in seq_along(bad)) {
    expect_abort(do.call(nuts, c(list(standard_normal, 0), bad[i])), "argument", names(bad)[i])
  }
})

test_that("draws do not depend on the cores", {
  run <- function(cores) quiet_nuts(funnel, list(v = 0, x = numeric(3)), draws = 50, cores = cores)
  expect_identical(run(1)[c("draws", "state")], run(2)[c("draws", "state")])
})
