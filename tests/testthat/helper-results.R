# Checks of whole results, where `expect_compiles()` checks one number.

# One number that depends on each element of `result`, on its shape and on its names.
fingerprint <- function(result) {
  if (is.list(result)) {
    parts <- vapply(result, fingerprint, 1, USE.NAMES = FALSE)
    return(sum(parts * seq_along(parts)) + text_fingerprint(names(result)) + 1)
  }
  values <- as.numeric(result)
  values <- ifelse(is.na(values), 7, ifelse(is.infinite(values), 11 * sign(values), values))
  labels <- if (length(dim(result)) > 1L) dimnames(result) else names(result)
  shape <- if (length(dim(result)) > 1L) dim(result) else length(values)
  sum(values * cos(seq_along(values))) + sum(shape / (2 + seq_along(shape))) +
    text_fingerprint(labels)
}

text_fingerprint <- function(labels) {
  if (is.null(unlist(labels))) {
    return(0)
  }
  codes <- utf8ToInt(paste(deparse(unname(labels)), collapse = ""))
  sum(codes * sin(seq_along(codes))) / 100
}

# `count` distinct numbers, each of which depends on all three elements of `x`.
numbers_from <- function(x, count) {
  at <- seq_len(count)
  x[[1]] * sin(at^2) + x[[2]] * cos(3 * at^2) / 4 + x[[3]] * sin(5 * at) / 8
}

matrix_from <- function(x, rows, columns = rows) {
  matrix(numbers_from(x, rows * columns), rows, columns)
}

covariance_from <- function(x, size) crossprod(matrix_from(x, size)) / size + diag(size)

# Each expression in `...`, of a vector `x` of three numbers, must compile to R's result. An error
# counts as a result where `fails` allows it.
expect_results <- function(..., gradient = TRUE, fails = FALSE, at = list()) {
  env <- parent.frame()
  for (expr in eval(substitute(alist(...)))) {
    code <- bquote(fingerprint(.(expr)))
    if (fails) code <- bquote(tryCatch(.(code), error = function(error) -99))
    f <- eval(call("function", formals(function(x) NULL), code), env)
    describe <- function(condition) {
      testthat::fail(paste0(deparse1(expr), ": ", conditionMessage(condition)))
    }
    tryCatch(
      do.call("expect_compiles", c(list(f, c(1.1, -0.7, 0.4)), at, gradient = gradient)),
      error = describe, expectation_failure = describe
    )
  }
}
