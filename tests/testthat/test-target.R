# What a function's first argument, or all of them, received in its last call of a run.
received <- function(fn, ...) {
  seen <- NULL
  environment(fn) <- environment()
  body(fn) <- quote({
    seen <<- as.list(environment(), sorted = TRUE)
    0
  })
  fit <- mh(fn, ..., proposal_sd = 1e-300, chains = 1, warmup = 0, draws = 1, engine = "R")
  list(arguments = seen, variables = dimnames(fit$draws)$variable)
}

function_of <- function(...) suppressMessages(as.function(target(...)))

test_that("a vector or matrix goes whole to the first free argument", {
  expect_identical(
    received(function(y, theta) NULL, 1:2, data = list(y = "a")),
    list(arguments = list(theta = c(1, 2), y = "a"), variables = c("theta[1]", "theta[2]"))
  )
  expect_identical(
    received(function(x) NULL, c(x = 1, y = 2)),
    list(arguments = list(x = c(x = 1, y = 2)), variables = c("x", "y"))
  )
  row <- matrix(c(1, 2), 1, dimnames = list(NULL, c("a", "b")))
  expect_identical(
    received(function(x) NULL, row),
    list(arguments = list(x = row), variables = c("x[1,1]", "x[1,2]"))
  )
  expect_identical(received(function(x) NULL, ts(1:2))$arguments, list(x = c(1, 2)))
  expect_identical(received(function(beta, n = 5) NULL, TRUE)$arguments, list(beta = 1, n = 5))
})

test_that("names spread over the arguments, or a list goes whole", {
  init <- list(z = c(1, 2), mu = 3)
  expect_identical(
    received(function(mu, z) NULL, init),
    list(arguments = init[2:1], variables = c("z[1]", "z[2]", "mu"))
  )
  expect_identical(received(function(p) NULL, init)$arguments, list(p = init))
  expect_identical(received(function(p, mu = 9) NULL, init)$arguments, list(mu = 9, p = init))
  for (init in list(c(b = 1, a = 2), data.frame(b = 1L, a = 2L))) {
    expect_identical(received(function(a, b) NULL, init)$arguments, list(a = 2, b = 1))
  }
})

test_that("a mismatch of init, data and arguments is named", {
  expect_abort(short_run(standard_normal, 0, data = list(y = 1)), "unused_data", "`y`")
  expect_abort(short_run(function(x, y) x * y, 0), "argument", "no value for `y`")
  expect_abort(short_run(function(a) -a^2, list(a = 0, b = 0)), "argument", "`b`")
  expect_abort(target(function(a) -a^2, list(a = 0), list(a = 1)), "argument", "both")
  expect_abort(target(standard_normal, 0, data = list(1)), "argument", "`data`")
  for (init in list(NA, c(1, Inf), "a", numeric(), list(1), list(a = 1, a = 2), factor(1))) {
    expect_abort(target(standard_normal, init), "argument", "`init`")
  }
  expect_abort(short_run(standard_normal, 0, data = list("{x} %s" = 1)), "unused_data", "`{x} %s`")
})

test_that("the log density must be one number, in any wrapping", {
  expect_abort(short_run(function(m) dnorm(c(1, 2, 4), m, log = TRUE), 0), "output", "3 numbers")
  expect_abort(short_run(function(m) dnorm(c(1, 2, 4), m, log = TRUE), 0), "output", "`sum()`")
  for (value in list(NULL, "a", list(1), TRUE, 1i)) {
    expect_abort(short_run(function(x) value, 0), "output")
  }
  plain <- short_run(standard_normal, 0)$draws
  expect_identical(short_run(function(x) -x %*% x / 2, 0)$draws, plain)
  expect_identical(short_run(function(x) c(value = -x^2 / 2), 0)$draws, plain)
})

test_that("a bare density is refused, unless data ask for its log", {
  expect_abort(target(dnorm, 0), "bare_density")
  expect_abort(bayes_model(standard_normal, dexp, 1), "bare_density", "`log_prior`")
  expect_equal(function_of(dnorm, 0, list(log = TRUE))(1), dnorm(1, log = TRUE))
})

test_that("a Bayesian model adds its prior to the terms of its likelihood", {
  y <- c(-0.6, 0.2, 1.1, 0.4, 2)
  model <- bayes_model(
    function(mu, y) dnorm(y, mu, log = TRUE), function(mu) dnorm(mu, log = TRUE),
    draw_prior = function() list(mu = rnorm(1)), data = list(y = y)
  )
  value <- suppressMessages(as.function(model))(0.3, gradient = TRUE)
  expect_equal(c(value), sum(dnorm(c(y, 0), 0.3, log = TRUE)))
  expect_equal(attr(value, "gradient"), sum(c(y, 0) - 0.3), tolerance = 1e-6)
  expect_moments(suppressMessages(hmc(model, seed = 1)), sum(y) / 6, sqrt(1 / 6))
})

test_that("a prior may take some of the parameters, and guards the likelihood", {
  model <- bayes_model(
    function(mu, s) if (s <= 0) stop("negative") else -mu^2 / 2,
    function(s) if (s <= 0) -Inf else -s, list(mu = 0, s = 1)
  )
  expect_moments(suppressMessages(mh(model, seed = 1, draws = 3000)), c(0, 1), c(1, 1))
  expect_abort(short_run(model, init = c(0, -1)), "start")
})

test_that("as.function() takes points in any shape, and adds no Jacobian", {
  f <- function_of(function(z, s) -sum(z^2) - 3 * s, list(z = c(0, 0), s = 1), lower = list(s = 0))
  want <- structure(-14, gradient = c(-2, -4, -3))
  points <- list(
    c(1, 2, 3), 1:3, list(z = c(1, 2), s = 3), list(s = 3L, z = 1:2), matrix(1:3, 1),
    c(s = 3, "z[1]" = 1, "z[2]" = 2)
  )
  for (at in points) expect_equal(f(at, gradient = TRUE), want, tolerance = 1e-6)
  expect_identical(f(c(1, 2, 3)), -14)
  wrong <- list(1:2, "a", list(z = 1, s = 2:3), list(z = 1:2, t = 3))
  for (at in wrong) expect_abort(f(at), "shape")
  expect_abort(f(1:3, gradient = NA), "argument")

  copy <- unserialize(serialize(f, NULL))
  expect_identical(suppressMessages(copy(c(1, 2, 3))), -14)
})

test_that("a target sees changed variables, but a fit and a function do not", {
  centre <- 1
  distance <- function(x, from = centre) x - from
  recipe <- target(function(x) -distance(x)^2, 0, engine = "R")
  before <- as.function(recipe)
  fit <- short_run(recipe)
  centre <- 3
  expect_equal(as.function(recipe)(0), -9)
  distance <- NULL
  expect_equal(before(0), -1)
  expect_equal(as.function(fit$target)(0), -1)
})

test_that("a snapshot follows closures, lists and environments, and keeps nothing else", {
  store <- list2env(list(a = 1))
  b <- 10
  d <- 100
  helpers <- list(get_b = function() b)
  count_down <- function(n) if (n > 0) count_down(n - 1) else 1000
  x <- unread <- toupper("private")
  make <- function(unused) {
    function(x) {
      unread <- (function(k = d) k)()
      store$a + helpers$get_b() + unread + count_down(2)
    }
  }
  kept <- snapshot(make())
  store$a <- b <- d <- count_down <- 0
  expect_equal(kept(0), 1111)
  expect_length(grepRaw(toupper("private"), serialize(kept, NULL), fixed = TRUE), 0)
})

test_that("a user's gradient is checked, and used in R", {
  calls <- 0
  slope <- function(a, b) {
    calls <<- calls + 1
    c(b = -4 * b, a = -2 * a)
  }
  bowl <- function(a, b) -a^2 - 2 * b^2
  f <- function_of(bowl, c(a = 0, b = 0), gradient = slope, engine = "R")
  calls <- 0
  expect_identical(attr(f(c(1, 1), gradient = TRUE), "gradient"), c(-2, -4))
  expect_identical(calls, 1)

  wrong <- function(a, b) c(-2 * a, -2 * b)
  expect_abort(function_of(bowl, c(a = 0, b = 0), gradient = wrong), "gradient", "`b`")
  expect_abort(function_of(bowl, c(a = 0, b = 0), gradient = function(a, b) a), "shape")

  fit <- hmc(
    function(x) 2 * log(x) - x, 1,
    lower = 0, gradient = function(x) 2 / x - 1, engine = "R", seed = 1
  )
  expect_moments(fit, 3, sqrt(3))
})

test_that("a run may change a target's start and engine, and nothing else", {
  recipe <- target(standard_normal, c(a = 0, b = 0))
  fit <- short_run(recipe, init = c(b = 2, a = 1))
  expect_identical(fit$target$init, c(a = 1, b = 2))
  expect_identical(fit$engine, "R")
  expect_abort(mh(recipe, lower = 0), "unused_argument", "`target()`")
  expect_output(print(target(standard_normal, 1:2, lower = 0)), "x: 2, from 0 to Inf")
})

test_that("what cannot be compiled runs in R with one message, or is an error", {
  outside <- function(x) -nchar(sprintf("%.0f", abs(x))) - x^2
  messages <- capture_messages(fit <- short_run(outside, 0, engine = "auto"))
  expect_length(messages, 1)
  expect_identical(fit$engine, "R")
  expect_message(short_run(outside, 0, engine = "auto"), class = "ergodic_fallback")
  expect_silent(short_run(outside, 0, engine = "R"))
  expect_abort(short_run(outside, 0, engine = "native"), "compile", "`log_density`")
})
