compiled <- function(f, init = 1) as.function(target(f, init = init, engine = "interpreter"))

# The error of compiled code at `x` must be the one that R signals.
expect_same_error <- function(f, x) {
  want <- tryCatch(suppressWarnings(f(x)), error = identity)
  got <- tryCatch(compiled(f, rep(1, length(x)))(x), error = identity)
  expect_identical(class(got), class(want))
  expect_identical(conditionMessage(got), conditionMessage(want))
  invisible(got)
}

test_that("stop() in compiled code signals the user's own condition", {
  check <- function(x) if (x < 0) stop("100% wrong: {x} is ", round(x, 1)) else x
  error <- expect_same_error(function(x) check(x), -2.34)
  expect_identical(conditionCall(error), quote(check(x)))
  expect_same_error(function(x) if (x[1] < 0) stop(sprintf("bad %.2f", x[2])) else x[2], c(-1, 3))
  error <- expect_same_error(function(x) {
    if (x < 0) stop(errorCondition("negative", class = "my_error", value = x))
    x
  }, -4)
  expect_identical(error$value, -4)
})

test_that("R's own errors arise where R would signal them", {
  expect_same_error(function(x) if (log(x) > 1) x else -x, -1)
  expect_same_error(function(x) c(1, 2, 3)[[x]], 7)
  expect_same_error(function(x) diag(2)[x, 1], 3)
  expect_same_error(function(x) if (x > 5) solve(matrix(0, 2, 2))[1] else x, 6)
  expect_same_error(function(x) if (x > 5) no_such_variable else x, 6) # nolint: object_usage.
  expect_same_error(function(x) {
    stopifnot(x < 2, "must be positive" = x > 0)
    x
  }, 3)
})

test_that("a result that changes length is an error", {
  f <- compiled(function(x) if (x > 5) c(x, x) else x)
  expect_error(f(6), "returned 2 numbers", class = "ergodic_error")
})

test_that("the fallback message shows the call and the reason, once", {
  density <- function(x) -besselJ(x %% 3, 0)
  messages <- capture_messages(f <- as.function(target(density, init = 1)))
  expect_length(messages, 1)
  expect_match(messages, "`besselJ(x%%3, 0)`: it is not among the functions", fixed = TRUE)
  expect_identical(f(2), density(2))
})

test_that("calls with effects are never folded away", {
  calls <- 0
  count <- function() {
    besselJ(1, 0)
    calls <<- calls + 1
    1
  }
  expect_obstacle(function(x) x * count(), 1, "changes `calls`.*\n.*Return the value")
  expect_obstacle(function(x) x + stats::rsignrank(1, 5), 1, "draws random numbers")
  expect_obstacle(function(x) x + as.numeric(Sys.time()), 1, "changes from call to call")
  expect_obstacle(function(x) if (x > 5) utils::str(1) else x, 1, "prints")
  file <- withr::local_tempfile(lines = "kept")
  expect_obstacle(function(x) if (x > 5) unlink(file) else x, 1, "acts on files")
  expect_true(file.exists(file))
})

test_that("R never sees a global in place of a compiled variable", {
  y <- 100
  expect_obstacle(function(x) {
    y <- 2 * x
    get("y")
  }, 1, "get")
})

test_that("limits give an obstacle, and not an overflow", {
  halve <- function(x) if (x < 1) x else halve(x / 2)
  expect_obstacle(halve, 5, "recursion.*\nWrite it as a loop")
  fibonacci <- function(n, x) if (n < 2) x else fibonacci(n - 1, x) + fibonacci(n - 2, sin(x))
  expect_obstacle(function(x) fibonacci(25, x), 1, "too large")
  deep <- function(x) NULL
  body(deep) <- Reduce(function(sum, i) call("+", sum, quote(x)), 1:3000, quote(x))
  expect_obstacle(deep, 1, "nested too deeply")
  expect_compiles(function(x) fibonacci(8, x), 1)
})

test_that("code that disagrees with R is not used", {
  scope <- new.env()
  reads <- 0
  makeActiveBinding("drifting", function() reads <<- reads + 1, scope)
  density <- eval(quote(function(x) x * drifting), scope)
  routine <- new_routine(density, list(new_input(1)), "density")
  expect_match(compile_routine(routine, "interpreter")$obstacle, "disagrees with R")
})

test_that("R's own cancellation and a simulator's chaos are not taken for faults", {
  expect_equal(compiled(function(x) log(1 - plogis(x)), 35)(35), -35)
  logistic_map <- function() {
    x <- stats::runif(40)
    for (i in 1:200) x <- exp(log(3.9 * x * (1 - x)))
    mean(x)
  }
  expect_identical(monte_carlo(10, logistic_map, engine = "interpreter")$engine, "interpreter")
})

test_that("every function that the manual lists exists", {
  known <- function_table()
  for (package in intersect(known$package, c("base", "stats", "utils", "ergodic"))) {
    names <- known$name[known$package == package]
    expect_identical(setdiff(names, ls(asNamespace(package), all.names = TRUE)), character())
  }
})

test_that("a model in a package is treated as the user's own code", {
  density <- function(x) -besselI(x, 0)
  environment(density) <- asNamespace("tools")
  expect_obstacle(density, 1, "In `besselI[(]x, 0[)]`")
})
