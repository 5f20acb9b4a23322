sample_target <- function(sampler, ...) {
  suppressMessages(sampler(..., seed = 1, draws = 2000), classes = "ergodic_fallback")
}

test_that("bounds get their Jacobians in every sampler", {
  # Gamma(3, 1), one minus an Exponential(1), and a Beta(2, 5) stretched over (1, 3).
  bounded <- target(
    function(a, b, p) 2 * log(a) - a + b + log(p - 1) + 4 * log(3 - p),
    init = list(a = 1, b = 0, p = 2), lower = list(a = 0, p = 1), upper = c(b = 1, p = 3)
  )
  for (sampler in list(hmc, mala, mh)) {
    fit <- sample_target(sampler, bounded)
    expect_moments(fit, c(3, 0, 1 + 4 / 7), c(sqrt(3), 1, 2 * sqrt(10 / 392)))
  }
})

test_that("a density that is infinite on its bound can be sampled", {
  fit <- sample_target(hmc, function(x) -0.7 * log(x) - x, 1, lower = 0)
  expect_moments(fit, digamma(0.3), sqrt(trigamma(0.3)), log)
})

test_that("a simplex follows a Dirichlet", {
  alpha <- c(1, 2, 5)
  for (sampler in list(hmc, mh)) {
    fit <- sample_target(
      sampler, function(p) sum((alpha - 1) * log(p)), rep(1 / 3, 3),
      constraint = "simplex"
    )
    expect_equal(rowSums(as.matrix(fit)), rep(1, 8000))
    expect_moments(fit, alpha / 8, sqrt(alpha * (8 - alpha) / 576))
  }
})

test_that("ordered values follow their order statistics", {
  fit <- sample_target(
    hmc, function(z, e) -sum(z^2) / 2 - sum(e), list(z = c(-1, 1), e = 1:2),
    constraint = list(z = "ordered", e = "positive_ordered")
  )
  expect_moments(
    fit, c(c(-1, 1) / sqrt(pi), 0.5, 1.5), c(rep(sqrt(1 - 1 / pi), 2), 0.5, sqrt(1.25))
  )
})

test_that("a Cholesky factor follows the LKJ distribution", {
  # With shape 2 and order 3, each correlation has mean 0 and variance 1 / 6.
  fit <- sample_target(
    hmc, function(f) 3 * log(f[2, 2]) + 2 * log(f[3, 3]), list(f = diag(3)),
    constraint = list(f = "cholesky_corr")
  )
  correlations <- function(x) t(apply(x, 1, function(f) tcrossprod(matrix(f, 3))[c(2, 3, 6)]))
  expect_moments(fit, rep(0, 3), rep(sqrt(1 / 6), 3), correlations)
})

test_that("a covariance follows a Wishart", {
  # Five degrees of freedom and the identity as scale.
  wishart <- function(s) log(s[1, 1] * s[2, 2] - s[1, 2] * s[2, 1]) - (s[1, 1] + s[2, 2]) / 2
  fit <- sample_target(hmc, wishart, diag(2), constraint = "covariance")
  expect_identical(variables_of(fit), c("s[1,1]", "s[2,1]", "s[1,2]", "s[2,2]"))
  expect_moments(fit, c(5, 0, 0, 5), sqrt(c(10, 5, 5, 10)))
})

test_that("bounds go by parameter, by variable, or along a vector", {
  lower_of <- function(init, lower) target(function(...) 0, init, lower = lower)$support$lower
  expect_equal(lower_of(c(1, 2, 3), 0), c(0, 0, 0))
  expect_equal(lower_of(c(1, 2, 3), c(0, -Inf, 1)), c(0, -Inf, 1))
  expect_equal(lower_of(c(a = 1, b = 2), c(b = 0)), c(-Inf, 0))
  expect_equal(lower_of(list(a = 1, z = 2:3), list(z = 0:1)), c(-Inf, 0, 1))
  expect_equal(lower_of(list(a = 1, z = 2:3), list("z[2]" = 0)), c(-Inf, -Inf, 0))
})

test_that("impossible bounds, constraints and starts are refused", {
  build <- function(init, ...) target(function(...) 0, init, ...)
  expect_abort(build(1:3, lower = 0:1), "argument", "1 or 3 numbers")
  expect_abort(build(1, lower = NA), "argument", "`lower`")
  expect_abort(build(1, lower = 1, upper = 1), "argument", "not below")
  expect_abort(build(list(a = 1, b = 1), lower = 0:1), "argument", "no names")
  expect_abort(build(list(a = 1), lower = list(b = 0)), "argument", "`b`")
  expect_abort(build(list(a = 1), constraint = list(b = "ordered")), "argument", "`b`")
  expect_abort(build(1:2, constraint = "sorted"), "argument", "\"ordered\"")
  expect_abort(build(1:2, constraint = "ordered", lower = 0), "argument", "both")
  expect_abort(build(1:4, constraint = "covariance"), "argument", "square")
  expect_abort(build(diag(2), constraint = "simplex"), "argument", "a vector")

  expect_abort(build(-1, lower = 0), "start", "outside")
  expect_abort(build(c(0.5, 0.6), constraint = "simplex"), "start", "sum to 1")
  expect_abort(build(2:1, constraint = "ordered"), "start", "increasing")
  expect_abort(build(2 * diag(2), constraint = "cholesky_corr"), "start")
  expect_abort(build(matrix(c(1, 2, 2, 1), 2), constraint = "covariance"), "start")
  expect_abort(short_run(standard_normal, 0, lower = 0), "start", "edge")
  expect_abort(short_run(standard_normal, 1, constraint = "simplex"), "argument", "nothing")
})
