bivariate <- list(a = function(b) rnorm(1, 0.8 * b, 0.6), b = function(a) rnorm(1, 0.8 * a, 0.6))
origin <- list(a = 0, b = 0)
with_product <- function(x) cbind(x, x[, 1] * x[, 2])

test_that("direct draws give the joint distribution on every engine", {
  for (engine in c("native", "interpreter", "R")) {
    fit <- expect_silent(gibbs(bivariate, origin, draws = 1500, engine = engine, seed = 1))
    expect_identical(fit$engine, engine)
    expect_moments(fit, c(0, 0, 0.8), c(1, 1, sqrt(1.64)), with_product)
  }
})

test_that("sweeps keep exact draws exact, and a wrong conditional does not", {
  # The rate is Gamma(3), and the count Poisson given it.
  set.seed(1)
  rate <- rgamma(3000, 3)
  exact <- cbind(rate = rate, count = rpois(3000, rate))
  p_value <- function(log_rate) {
    updates <- list(
      rate = mh_step(log_rate, proposal_sd = 1),
      count = mh_step(function(count, rate) dpois(count, rate, log = TRUE), discrete = TRUE)
    )
    x <- as.matrix(gibbs(
      updates, list(rate = 1, count = 1),
      lower = 0, chain_inits = exact, warmup = 0, draws = 1, thin = 10, seed = 1, engine = "native"
    ))
    expect_gt(mean(x[, 1] != rate), 0.9)
    counts <- tabulate(pmin(x[, 2], 8) + 1, 9)
    expected <- diff(c(0, pnbinom(0:7, 3, 0.5), 1))
    min(ks.test(x[, 1], pgamma, 3)$p.value, chisq.test(counts, p = expected)$p.value)
  }
  right <- function(rate, count) dgamma(rate, 3 + count, 2, log = TRUE)
  expect_gt(p_value(right), 0.001)
  # What a step without its Jacobian would sample.
  expect_lt(p_value(function(rate, count) right(rate, count) - log(rate)), 1e-6)
})

test_that("vector and discrete parameters index each other", {
  y <- c(-2, -0.3, 0.4, 2.5)
  updates <- list(
    z = function(mu, y) {
      1 + rbinom(4, 1, plogis(dnorm(y, mu[2], log = TRUE) - dnorm(y, mu[1], log = TRUE)))
    },
    mu = mh_step(function(mu, z, y) {
      sum(dnorm(y, mu[z], log = TRUE), dnorm(mu, c(-1, 1), log = TRUE))
    })
  )
  fit <- gibbs(
    updates, list(mu = c(0, 0), z = rep(1L, 4)), list(y = y),
    draws = 4000, seed = 1, engine = "native"
  )
  # Given the labels, the means are conjugate.
  labels <- as.matrix(expand.grid(rep(list(1:2), 4)))
  figures <- apply(labels, 1, function(z) {
    residual <- y - c(-1, 1)[z]
    precision <- solve(diag(4) + outer(z, z, "=="))
    means <- (c(-1, 1) + c(sum(y[z == 1]), sum(y[z == 2]))) / (1 + tabulate(z, 2))
    c(sqrt(det(precision)) * exp(-drop(residual %*% precision %*% residual) / 2), means, z)
  })
  expect_moments(fit, drop(figures[-1, ] %*% figures[1, ]) / sum(figures[1, ]))
  expect_identical(dimnames(fit$step_acceptance), list("mu", NULL))
})

test_that("steps tune to any scale, and respect constraints", {
  updates <- list(
    x = mh_step(function(x) sum(dnorm(x, 0, c(1e-6, 1e6), log = TRUE))),
    p = mh_step(function(p) sum(c(1, 2, 4) * log(p)))
  )
  fit <- gibbs(
    updates, list(x = c(0, 0), p = rep(1 / 3, 3)),
    constraint = list(p = "simplex"), draws = 2000, seed = 1
  )
  shares <- c(0.2, 0.3, 0.5)
  expect_moments(fit, c(0, 0, shares), c(1e-6, 1e6, sqrt(shares * (1 - shares) / 11)))
})

test_that("draws do not depend on cores, and what cannot be compiled runs in R", {
  run <- function(cores) gibbs(bivariate, c(a = 0, b = 0), seed = 3, cores = cores)$draws
  expect_identical(run(1), run(2))
  calls <- 0
  counted <- function(state) {
    calls <<- calls + 1
    rnorm(1, 0.8 * state$a, 0.6)
  }
  expect_message(
    fit <- gibbs(list(a = bivariate$a, b = counted), origin, seed = 1),
    class = "ergodic_fallback"
  )
  expect_gte(calls, 8000)
  expect_moments(fit, c(0, 0, 0.8), transform = with_product)
})

test_that("a stuck parameter warns, and a constant derived quantity does not", {
  expect_silent(gibbs(c(bivariate, one = function(k = 1) k), c(origin, one = 0), seed = 1))
  count <- mh_step(function(k) if (k == round(k)) -k^2 else -Inf, proposal_sd = 1)
  expect_warning(
    gibbs(c(bivariate, k = list(count)), c(origin, k = 2), seed = 1),
    "`k`.*discrete = TRUE",
    class = "ergodic_warning_stuck"
  )
})

test_that("mistakes are named", {
  expect_abort(gibbs(unname(bivariate), origin), "argument", "`updates`")
  expect_abort(gibbs(list(a = 1), list(a = 0)), "argument", "`updates$a`")
  expect_abort(gibbs(bivariate, list(a = 0)), "argument", "no value for `b`")
  expect_abort(gibbs(bivariate, c(origin, c = 1)), "argument", "no function for `c`")
  expect_abort(gibbs(bivariate, origin, list(y = 1)), "unused_data")
  expect_abort(gibbs(list(a = function() rnorm(1)), list(a = c(0, 0))), "output", "all of `a`")
  expect_abort(gibbs(list(a = function(a) a + NA), 0), "update", "at the start")
  expect_abort(gibbs(list(a = function(a) 10 * a + rnorm(1)), 0), "update", "during the run")
  forgetful <- list(a = bivariate$a, b = mh_step(function(a) -a^2))
  expect_abort(gibbs(forgetful, origin), "argument", "no argument of that name")
  whole <- mh_step(function(k) -k^2, discrete = TRUE)
  expect_abort(gibbs(list(k = whole), 0.5), "argument", "whole")
  expect_abort(gibbs(list(a = mh_step(function(a) 0 * a)), 0, seed = 1), "improper")
})
