test_that("replications are independent draws of the simulator", {
  simulate <- function(rate) c(wait = rexp(1, rate), is_late = runif(1) < 0.3)
  for (engine in c("native", "interpreter", "R")) {
    fit <- monte_carlo(5000, simulate, list(rate = 2), engine = engine, seed = 1)
    draws <- as.matrix(fit)
    expect_identical(fit$engine, engine)
    expect_identical(dimnames(draws), list(NULL, c("wait", "is_late")))
    expect_unbiased(t(draws), c(0.5, 0.3))
    expect_identical(anyDuplicated(draws[, "wait"]), 0L)
  }
})

test_that("variables are named after the result", {
  variables <- function(result) posterior::variables(monte_carlo(1, function() result)$draws)
  expect_identical(variables(1), "value")
  expect_identical(variables(c(a = 1, 2)), c("value[1]", "value[2]"))
  expect_identical(variables(list(a = 1, b = matrix(0, 1, 2))), c("a", "b[1,1]", "b[1,2]"))
})

test_that("a seed gives the same draws on any number of cores, and leaves R's stream alone", {
  set.seed(1)
  stream <- .Random.seed
  run <- function(cores) monte_carlo(10001, function() rnorm(2), seed = 1, cores = cores)$draws
  expect_identical(run(1), run(2))
  expect_identical(.Random.seed, stream)
})

test_that("a generator with invalid arguments gives NA at once", {
  fit <- suppressWarnings(monte_carlo(10, function() rbinom(1, -3, 0.5), engine = "native"))
  expect_true(all(is.na(fit$draws)))
})

test_that("results that are not numbers of one length are refused", {
  expect_error(monte_carlo(5, function() "a"), class = "ergodic_error_output")
  for (engine in c("auto", "R")) {
    ragged <- function() if (runif(1) < 0.5) 1 else c(1, 2)
    expect_error(
      suppressMessages(monte_carlo(100, ragged, engine = engine, seed = 1)),
      class = "ergodic_error_output"
    )
  }
  expect_error(monte_carlo(0, function() 1), class = "ergodic_error_argument")
  expect_error(monte_carlo(5, rnorm(1)), class = "ergodic_error_argument")
  expect_error(monte_carlo(2e9, function() c(1, 2)), class = "ergodic_error_memory")
})
