#' The multivariate normal distribution
#'
#' Its density, and random draws. Both take R's own random stream when you call them yourself.
#'
#' @param x One point as a vector, or a matrix with a row for each point.
#' @param n The number of draws.
#' @param mean The mean; by default zero.
#' @param sigma The covariance matrix; by default the identity. It must be positive definite.
#' @param log Whether to return the log of the density.
#' @return `dmvnormal()` gives a density for each point, and `rmvnormal()` a matrix with a row for
#'   each draw.
#' @examples
#' sigma <- matrix(c(1, 0.9, 0.9, 1), 2)
#' x <- rmvnormal(3, mean = c(-4, -6), sigma = sigma)
#' dmvnormal(x, mean = c(-4, -6), sigma = sigma, log = TRUE)
#' @export
dmvnormal <- function(x, mean = NULL, sigma = NULL, log = FALSE) {
  check_given(x, "x", "numbers")
  if (is.data.frame(x)) x <- as.matrix(x)
  if (!is_numbers(x) || length(dim(x)) > 2L) abort_argument("x", "a numeric vector or matrix", x)
  normal <- check_normal(mean, sigma, if (is.matrix(x)) ncol(x) else length(x))
  dimension <- length(normal$mean)
  # A vector is one point, unless points have one element; a lone column is one point too.
  is_column <- is.matrix(x) && identical(dim(x), c(dimension, 1L))
  points <- if (is.matrix(x) && !is_column) t(x) else if (dimension > 1L) matrix(x) else t(c(x))
  if (nrow(points) != dimension) {
    abort(
      "argument", "The points in `x` have ", count_of(nrow(points), "element"), ", but the ",
      "distribution has ", dimension, ".\nGive a vector, or a matrix with a row for each point."
    )
  }
  distances <- colSums(backsolve(normal$factor, points - normal$mean, transpose = TRUE)^2)
  # Infinities of both signs cancel in the solve.
  if (anyNA(distances)) distances[is.na(distances) & !is.na(colSums(abs(points)))] <- Inf
  result <- -(distances + dimension * base::log(2 * pi)) / 2 - sum(base::log(diag(normal$factor)))
  names(result) <- colnames(points)
  if (check_flag(log, "log")) result else exp(result)
}

#' @rdname dmvnormal
#' @export
rmvnormal <- function(n, mean = NULL, sigma = NULL) {
  n <- check_count(n, "n", min = 0)
  normal <- check_normal(mean, sigma, 1L)
  dimension <- length(normal$mean)
  check_result_size(n * dimension, "Ask for fewer draws.")
  # Each draw takes consecutive normals, so the first ones do not depend on `n`.
  noise <- matrix(stats::rnorm(n * dimension), dimension)
  draws <- t(crossprod(normal$factor, noise) + normal$mean)
  colnames(draws) <- names(drop(mean))
  draws
}

# The `mean` as a plain vector, and the upper Cholesky `factor` of `sigma`. `dimension` applies
# when neither is given.
check_normal <- function(mean, sigma, dimension) {
  if (length(mean) > 1L) dimension <- length(mean)
  if (!is.null(sigma)) dimension <- NROW(sigma)
  if (dimension < 1L) abort("argument", "The distribution has no dimensions.\nGive at least one.")
  if (is.null(sigma)) {
    check_result_size(as.double(dimension)^2, "For independent values, use `dnorm()` or `rnorm()`.")
  }
  mean <- mean %||% 0
  if (!is_numbers(mean) || !length(mean) %in% c(1L, dimension) || !all(is.finite(mean))) {
    abort_argument("mean", count_of(dimension, "finite number"), mean)
  }
  list(
    mean = rep_len(as.double(mean), dimension),
    factor = if (is.null(sigma)) diag(dimension) else check_covariance(sigma, "sigma", dimension)
  )
}

#' Add numbers on the log scale
#'
#' Computes `log(sum(exp(x)))` without overflow or underflow.
#'
#' @param x A numeric vector, matrix or array.
#' @return One number: `-Inf` if `x` is empty, and `NA` or `NaN` if `x` holds one.
#' @examples
#' log_sum_exp(c(800, 800))
#' log(sum(exp(c(800, 800))))
#' @export
log_sum_exp <- function(x) {
  check_given(x, "x", "numbers")
  if (!is_numbers(x)) abort_argument("x", "numeric", x)
  if (anyNA(x)) as.double(max(x)) else rust_log_sum_exp(if (is.double(x)) x else as.double(x))
}
