# Multivariate distributions, written in the R that compiles.

definitions_multivariate <- list(
  "mvtnorm::dmvnorm" = function(x, mean = NULL, sigma = NULL, log = FALSE, checkSymmetry = TRUE) { # nolint
    elliptical_density(x, mean, sigma, Inf, log, checkSymmetry)
  },
  "mvtnorm::dmvt" = function(x, delta = NULL, sigma = NULL, df = 1, log = TRUE, type = "shifted",
                             checkSymmetry = TRUE) { # nolint
    elliptical_density(x, delta, sigma, if (df == 0) Inf else df, log, checkSymmetry)
  }
)

# The compiler has its own versions of the next two functions. These serve for constants.

# The upper Cholesky factor, with NaN on its diagonal if there is none.
cholesky_or_nan <- function(x) {
  tryCatch(unname(chol(x)), error = function(error) diag(NaN, NROW(x)))
}

# The squared Mahalanobis distance of each row of `points`, given the covariance's upper `factor`.
squared_distances <- function(points, centre, factor) {
  distances <- colSums(backsolve(factor, t(points) - centre, transpose = TRUE)^2)
  stats::setNames(distances, rownames(points))
}

# mvtnorm's t density, which with infinite `df` is its normal one.
elliptical_density <- function(x, centre, sigma, df, log, checks_symmetry) {
  if (is.data.frame(x)) x <- as.matrix(x)
  points <- if (is.matrix(x)) x else matrix(x, 1L)
  size <- dim(points)[2L]
  centre <- if (is.null(centre)) numeric(size) else as.vector(centre)
  if (length(centre) != size) stop("x and mean have non-conforming size")
  if (is.null(sigma)) sigma <- diag(size)
  if (dim(sigma)[2L] != size) stop("x and sigma have non-conforming size")
  if (checks_symmetry) require_symmetric(sigma)
  factor <- cholesky_or_nan(sigma)
  log_scale <- sum(base::log(diag(factor)))
  distances <- squared_distances(points, centre, factor)
  density <- if (df == Inf) {
    -0.5 * distances - (log_scale + size / 2 * base::log(2 * pi))
  } else {
    constant <- lgamma((size + df) / 2) - lgamma(df / 2) - size / 2 * base::log(pi * df)
    constant - log_scale - (df + size) / 2 * log1p(distances / df)
  }
  # With no factor, mvtnorm puts all of the mass at the centre.
  if (is.na(log_scale)) {
    density[] <- ifelse(squared_distances(points, centre, diag(size)) == 0, Inf, -Inf)
  }
  if (log) density else exp(density)
}

# Allows for rounding error as `all.equal()` does: on average, among the elements that differ.
require_symmetric <- function(sigma) {
  if (any(sigma != t(sigma), na.rm = TRUE)) {
    tolerance <- sqrt(.Machine$double.eps)
    differs <- sigma != t(sigma)
    count <- sum(differs, na.rm = TRUE)
    size <- sum(abs(sigma) * differs, na.rm = TRUE) / count
    gap <- sum(abs(sigma - t(sigma)), na.rm = TRUE) / count
    if (!(gap <= tolerance * if (size > tolerance) size else 1)) {
      stop("sigma must be a symmetric matrix")
    }
  }
}
