#' What compiles
#'
#' @description
#' ergodic compiles your own R function to machine code, with its gradient, when a run starts. You
#' need not mark or declare anything. What cannot be compiled runs in R, with the same results but
#' more slowly, and one message shows the call that is in the way.
#'
#' Before compiled code is used, it is compared with R's own evaluation at `init` and at two points
#' nearby (only at `init` if R takes over 50 ms), and its gradient with differences. A simulator is
#' replayed on R's random numbers. If they disagree, the function runs in R.
#'
#' @section Anything that depends only on data:
#' A call that depends on no parameter and no random draw is evaluated once, by R. So
#' `solve(Sigma)`, `model.matrix()` and any package's functions may be used on data. The same goes
#' for a call that depends only on data and a loop's variable, for up to 100,000 iterations.
#'
#' @section The language:
#' * Numeric, integer, logical and character vectors, matrices and arrays, with R's recycling,
#'   names, `drop`, `NA` and every form of subscript and sub-assignment. Lengths and subscripts may
#'   depend on parameters or draws, and vectors may grow.
#' * Lists, data frames and factors, as data or built in the function.
#' * `if`, `switch`, `for`, `while`, `repeat`, `break`, `next` and `return`. All have gradients.
#' * Your own helper functions and closures, with `...`, lazy defaults, partial matching, and `<<-`
#'   to a variable inside the function being compiled. Another package's function compiles if its
#'   own R code does.
#' * `stop()` and `stopifnot()`, which signal the condition that R would, `try()`, and
#'   `tryCatch()` with an `error` handler that does not look at the condition.
#'
#' @eval compiled_functions_section()
#'
#' @section What does not compile:
#' * Effects: printing, `warning()`, `set.seed()`, files, and `<<-` to a variable outside the
#'   function.
#' * Compiled code of other packages on parameters, such as `integrate()`, `optim()`, `lm()` and
#'   ODE solvers, and methods for classes.
#' * `eval()`, `assign()`, environments and complex numbers.
#' * Making text from run-time numbers, and lists whose length or names vary at run time, other than
#'   those from `lapply()`.
#' * Recursion whose depth depends on parameters. Write a loop.
#' * Random draws inside `try()`, and `return()` inside an argument of a call.
#'
#' @section Where compiled code differs from R:
#' * It gives no warnings, such as "NaNs produced".
#' * Sums may be added in another order, so the last digits can differ. They are held as doubles, so
#'   `mean(c(1e308, 1e308))` overflows.
#' * `log(1 + exp(x))`, `log(1 - exp(x))`, `log(sum(exp(x)))`, `log(pnorm(x))`,
#'   `dbinom(y, n, plogis(eta))`, `dpois(y, exp(eta))` and the like stay accurate where R would
#'   overflow or round to zero.
#' * Random draws have R's distributions, but come from ergodic's own generator. [set.seed()] and
#'   `seed` reproduce them.
#' * Where a function has no derivative, it is given one: `abs(x)`, `sqrt(x)` and `x^0.3` have slope
#'   0 at 0, and a tie in `max()` or `min()` goes to the first argument.
#' * A variable that is an integer on one path and a double on another is a double on both, so it
#'   does not overflow to `NA`.
#' * Zero has no sign, which shows only in `1 / 0` and `atan2()`.
#' * `chol()` and `solve()` of a matrix with `NaN` are always errors; some builds of R give `NaN`.
#' * Degenerate arguments can give another degenerate result. A density at an infinite point is 0
#'   where R's may be `NaN`, `dtruncnorm()` passes on a `NaN` argument, and a long sum of terms of
#'   one sign, some of them `0 * Inf`, may be infinite where R's is `NaN`. In a long sum, dividing
#'   data by a number below `1e-308` overflows, even if the data are as small.
#'
#' @section Limits:
#' Past any of these the function runs in R: calls 100 deep, code nested 2,000 deep, or 500,000
#' calls or 200,000 operations once helpers are inlined. A long loop counts once, unless it has to
#' be unrolled, as one that fills a list does; that may take 20,000 operations. At run time, a
#' vector may have 2^30 elements and a chain may use 8 GiB, and more is an error.
#'
#' @section Engines:
#' `engine = "native"` is machine code. `"interpreter"` runs the same compiled program without
#' generating any, and `"auto"` uses it where the system refuses executable memory. With either of
#' the first two, a function that cannot be compiled is an error. `"R"` never compiles.
#'
#' @examples
#' # A branch, a loop and a helper, with the gradient.
#' huber <- function(r, k = 1) if (abs(r) < k) r^2 / 2 else k * (abs(r) - k / 2)
#' log_density <- function(mu) {
#'   total <- 0
#'   for (y in c(1.2, 0.4, 7.5)) total <- total - huber(y - mu)
#'   total
#' }
#' as.function(target(log_density, init = 0))(1, gradient = TRUE)
#'
#' # This one runs in R, and says why.
#' f <- as.function(target(function(x) -besselI(x, 0), init = 1))
#' @name compilation
NULL

# The manual's list of functions comes from the compiler's own table.
compiled_functions_section <- function() {
  known <- function_table()
  is_internal <- known$package == "ergodic" & !known$name %in% getNamespaceExports("ergodic")
  is_listed <- known$compiles & !is_internal & !startsWith(known$name, ".approx")
  names <- split(known$name[is_listed], known$package[is_listed])
  escape <- function(name) gsub("([%{}\\\\])", "\\\\\\1", name)
  item <- function(package) {
    listed <- paste0("\\verb{", escape(sort(names[[package]], method = "radix")), "}")
    paste0("\\item{", package, "}{", paste(strwrap(toString(listed), 90L), collapse = "\n"), "}")
  }
  packages <- union(c("base", "stats"), sort(names(names), method = "radix"))
  items <- vapply(packages, item, "")
  c("@rawRd", "\\section{Functions}{", "\\describe{", items, "}", "}")
}
