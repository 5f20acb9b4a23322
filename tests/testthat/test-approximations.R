tilted_sigma <- matrix(c(1, 0.9, 0.9, 1), 2)
tilted <- function(x) dmvnormal(x, c(1, 2), tilted_sigma, log = TRUE) + 3

test_that("Laplace's approximation of a normal is exact, on every engine", {
  for (engine in c(compiled_engines(), "R")) {
    expect_silent(fit <- laplace_approx(tilted, c(0, 0), engine = engine, draws = 1000, seed = 1))
    expect_equal(unname(c(fit$mode, fit$covariance)), c(1, 2, tilted_sigma), tolerance = 1e-6)
    expect_equal(fit$log_evidence, 3, tolerance = 1e-6)
    expect_moments(fit, c(1, 2), c(1, 1))
  }
})

test_that("it matches glm() on badly scaled covariates", {
  year <- 1990:2019
  income <- 1e6 * (2 + sin(year))
  y <- withr::with_seed(1, rpois(30, exp(1 + 0.05 * (year - 1990))))
  want <- glm(y ~ year + income, poisson, control = list(epsilon = 1e-14))
  for (engine in c("auto", "R")) {
    fit <- laplace_approx(
      function(b) sum(dpois(y, exp(b[1] + b[2] * year + b[3] * income), log = TRUE)), numeric(3),
      engine = engine, draws = 1000, seed = 1
    )
    expect_lt(max(abs(fit$mode - coef(want)) / sqrt(diag(vcov(want)))), 1e-4)
    expect_lt(max(abs(fit$covariance / vcov(want) - 1)), 1e-3)
  }
})

test_that("the mode and covariance have no Jacobian, and corrected draws are exact", {
  fit <- laplace_approx(
    function(x) dgamma(x, 20, 4, log = TRUE), 1, lower = 0, correct = TRUE, seed = 1
  )
  expect_equal(unname(c(fit$mode, fit$covariance)), c(19 / 4, 19 / 16), tolerance = 1e-5)
  means <- expected_value(fit)
  expect_within_errors(means$estimate, 5, means$mcse)
  expect_within_errors(fit$log_evidence, 0, fit$log_evidence_se)

  counts <- c(50, 30, 20)
  fit <- laplace_approx(function(p) sum(counts * log(p)), rep(1 / 3, 3), constraint = "simplex",
                        seed = 1)
  p <- counts / 100
  expect_equal(unname(fit$mode), p, tolerance = 1e-6)
  expect_equal(unname(fit$covariance), (diag(p) - tcrossprod(p)) / 100, tolerance = 1e-5)
})

test_that("Laplace's approximation leaves a saddle, and names what has no peak", {
  fit <- suppressWarnings(laplace_approx(function(x) -(x[1]^2 - 4)^2 - x[2]^2, c(0, 0)))
  expect_equal(abs(unname(fit$mode)), c(2, 0), tolerance = 1e-5)
  for (engine in c("auto", "R")) {
    flat <- function(x) -(x[1] + x[2])^2 - x[3]^2
    expect_abort(laplace_approx(flat, c(1, 0.3, 1), engine = engine), "flat", "`x[1]`, `x[2]`, so")
  }
  expect_abort(laplace_approx(function(x) -x[1]^2, c(1, 1)), "flat", "`x[2]`")
  expect_abort(laplace_approx(function(x) sum(x^2), c(0, 0)), "improper", "sign")
  expect_abort(laplace_approx(function(x) -abs(x), 1), "mode", "kink")
  expect_abort(laplace_approx(function(x) dexp(x, log = TRUE), 1), "mode", "`lower`")
  expect_abort(laplace_approx(function(x) rnorm(1) - x^2, 1), "argument", "random")

  fit <- suppressWarnings(laplace_approx(function(x) -x, 1, lower = 0, seed = 1))
  expect_true("mode" %in% names(fit$problems) && is.na(fit$covariance) && fit$mode < 1e-6)
  heavy <- function(x) dcauchy(x, log = TRUE)
  expect_warning(laplace_approx(heavy, 1, seed = 1), class = "ergodic_warning_pareto_k")
})

test_that("variational() finds the closest normal of each family", {
  expect_warning(fit <- variational(tilted, c(0, 0), seed = 1), class = "ergodic_warning_pareto_k")
  expect_moments(fit, c(1, 2), rep(sqrt(0.19), 2))
  expect_within_errors(fit$elbo, 3 + log(0.19) / 2, 0.9 / sqrt(4000))

  run <- function(...) variational(tilted, c(0, 0), family = "fullrank", seed = 1, ...)
  expect_silent(fit <- run(cores = 2))
  expect_identical(fit$draws, run(cores = 1)$draws)
  expect_moments(fit, c(1, 2, 1), c(1, 1, sqrt(0.2)), function(x) cbind(x, x[, 2] - x[, 1]))
  expect_equal(fit$elbo, 3, tolerance = 1e-4)
})

test_that("it needs no tuning for scales, far starts or bounds", {
  sds <- c(1e-4, 1, 1e4)
  for (family in c("meanfield", "fullrank")) {
    fit <- variational(function(x) sum(dnorm(x, 50, sds, log = TRUE)), numeric(3), family = family,
                       seed = 1)
    expect_moments(fit, rep(50, 3), sds)
    expect_moments(variational(standard_normal, 5, family = family, seed = 1), 0, 1)
  }
  # For a gamma of shape 3, the best normal for the log has variance 1 / 3.
  for (engine in c("auto", "R")) {
    fit <- suppressWarnings(
      variational(function(x) 2 * log(x) - x, exp(30), lower = 0, engine = engine, seed = 1)
    )
    expect_moments(fit, log(3) - 1 / 6, sqrt(1 / 3), log)
  }
  expect_abort(variational(function(x) sum(x^2), c(1, 1)), "improper")
  expect_abort(variational(function(x) -x[1]^2, c(1, 1)), "improper")
  expect_abort(variational(function(x) dexp(x, log = TRUE), 1, seed = 1), "support", "`lower`")
})

test_that("cavi() reaches the fixed point, and traces the bound", {
  updates <- list(a = function(b, r) 1 + r * (b - 2), b = function(a, r) 2 + r * (a - 1))
  bound <- function(a, b, r, k) -k * ((a - 1)^2 + (b - 2)^2 - 2 * r * (a - 1) * (b - 2))
  run <- function(k, ...) cavi(updates, list(a = 0, b = 0), list(r = 0.9, k = k), elbo = bound, ...)
  for (engine in c(compiled_engines(), "R")) {
    expect_silent(fit <- run(1, engine = engine))
    expect_true(fit$converged)
    expect_equal(fit$values, list(a = 1, b = 2))
    expect_equal(fit$elbo[1], bound(-0.8, 0.38, 0.9, 1))
    expect_length(fit$elbo, fit$iterations)
  }
  expect_output(print(fit), "converged after")
  expect_warning(run(-1), class = "ergodic_warning_elbo")
  expect_warning(fit <- run(1, max_iterations = 3), class = "ergodic_warning_convergence")
  expect_false(fit$converged)
  expect_true(cavi(list(a = function(a) a / 2), list(a = 1))$converged)
  expect_abort(cavi(list(a = function(a) rnorm(1, a)), list(a = 1)), "argument", "gibbs")
})

test_that("corrected draws reach a long tail, and their errors cover the exact mean", {
  seeds <- 1:25
  for (method in c(laplace_approx, variational)) {
    errors <- sapply(skewed_targets(), corrected_errors, method = method, seeds, draws = 2000)
    expect_gte(sum(abs(errors) < 2), qbinom(1e-3, length(errors), 0.95))
    expect_within_errors(colMeans(errors), 0, 1 / sqrt(length(seeds)))
  }
})

test_that("correcting keeps most draws of a wide normal, and mends a factorised one", {
  wide <- laplace_approx(function(x) -sum(x^2) / 2, rep(1, 200), correct = TRUE, seed = 1)
  expect_gt(wide$ess, 0.8 * 4000)

  run <- function(...) variational(tilted, c(0, 0), seed = 1, ...)
  expect_silent(fit <- run(correct = TRUE, cores = 2))
  expect_identical(fit$weighted, run(correct = TRUE, cores = 1)$weighted)
  expect_identical(fit$elbo, suppressWarnings(run())$elbo)
  product <- expected_value(fit, function(x) (x[1] - 1) * (x[2] - 2))
  expect_within_errors(product$estimate, 0.9, product$mcse)
  expect_within_errors(fit$log_evidence, 3, fit$log_evidence_se)
})

test_that("an error far out in the added tails is zero density, and one nearer in is raised", {
  for (engine in c("auto", "R")) {
    run <- function(limit) {
      fenced <- function(x) if (abs(x) > limit) stop("outside") else -x^2 / 2
      laplace_approx(fenced, 0.1, correct = TRUE, engine = engine, draws = 1000, seed = 1)
    }
    expect_true(any(draws_column(run(7)$weighted, 2) == -Inf))
    expect_error(run(2.5), "outside")
  }
})

test_that("variational() keeps the history of its bound, and plots it", {
  fit <- variational(tilted, c(-50, 50), family = "fullrank", seed = 1)
  history <- fit$elbo_history
  expect_equal(history$elbo[nrow(history)], 3, tolerance = 1e-4)
  expect_true(all(diff(history$elbo) > 0 | diff(history$draws) > 0))
  shown <- plot(fit, "elbo")$data
  expect_identical(shown$elbo, utils::tail(history$elbo, nrow(shown)))
  expect_lt(nrow(shown), nrow(history))

  fit$elbo_history <- NULL
  expect_output(print(fit), "variational")
  expect_s3_class(plot(fit), "ggplot")
  expect_error(plot(fit, "elbo"), "variational()", fixed = TRUE, class = "ergodic_error")
})

test_that("corrected draws of a funnel are within their error, or else warn", {
  funnel <- function(a, b) dnorm(a, log = TRUE) + sum(dnorm(b, 0, exp(a), log = TRUE))
  for (seed in 1:12) {
    fit <- suppressWarnings(
      variational(funnel, list(a = 0, b = numeric(3)), correct = TRUE, seed = seed)
    )
    found <- expected_value(fit)[1L, ]
    expect_true(length(fit$problems) > 0 || abs(found$estimate) < 4 * found$mcse)
  }
})
