# R is the oracle for compiled code.

compiled_engines <- function() {
  has_jit <- !identical(tolower(Sys.getenv("ERGODIC_JIT")), "false")
  c(if (has_jit) "native", "interpreter")
}

# `f` takes one numeric vector. At `init` and at each point in `...`, both engines must give R's
# value, and a gradient that agrees with differences wherever that value is finite.
expect_compiles <- function(f, init, ..., gradient = TRUE, tolerance = 1e-9) {
  in_r <- function(x) as.numeric(suppressWarnings(f(replace(init, TRUE, x))))
  for (engine in compiled_engines()) {
    compiled <- suppressWarnings(as.function(target(f, init = init, engine = engine)))
    for (point in list(init, ...)) {
      point <- as.numeric(point)
      want <- in_r(point)
      got <- compiled(point, gradient = gradient)
      label <- paste0("the ", engine, " value at (", toString(utils::head(point, 6)), ")")
      if (is.na(want)) {
        testthat::expect_true(is.na(got), label = paste(label, "is NA"))
        next
      }
      values <- c(got, compiled(point))
      testthat::expect_equal(values, c(want, want), tolerance = tolerance, label = label)
      if (gradient && is.finite(want)) {
        slope <- numDeriv::grad(in_r, point)
        error <- max(abs(attr(got, "gradient") - slope)) / (1 + max(abs(slope)))
        testthat::expect_lt(error, 1e-6, label = paste("the gradient's error beside", label))
      }
    }
  }
}

# `f` takes no arguments. With R's generator answering its draws, both engines must give R's result.
expect_simulates <- function(f, seeds = 1:10, tolerance = 1e-9) {
  routine <- suppressWarnings(with_seed(1L, new_routine(f, list(), "f")))
  for (engine in compiled_engines()) {
    compiled <- compile_routine(routine, engine)
    testthat::expect_null(compiled$obstacle)
    if (!is.null(compiled$obstacle)) next
    routine$compiled <- compiled
    for (seed in seeds) {
      replay <- function() with_seed(seed, try_compiled(compiled, routine, list()))
      got <- replay()
      if (!is.null(got$site)) {
        raise_compiled_error(routine, got$site, numeric())
        got <- replay()
      }
      want <- as.numeric(unlist(suppressWarnings(with_seed(seed, f()))))
      testthat::expect_equal(got$output, want, tolerance = tolerance)
    }
  }
}

# `f` must not compile, for a reason that matches `pattern`.
expect_obstacle <- function(f, init, pattern) {
  testthat::expect_error(
    as.function(target(f, init = init, engine = "interpreter")), pattern,
    class = "ergodic_error_compile"
  )
}

# Whether a matrix with NaN is an error depends on R's version and on its LAPACK. Compiled code
# always makes it one.
refuses_nan <- function(fn) inherits(try(fn(diag(c(NaN, 1))), silent = TRUE), "try-error")
