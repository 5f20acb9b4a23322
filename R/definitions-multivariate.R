# Multivariate distributions, written in the R that compiles.
# The arguments have the packages' names. The linter takes a whole table for one function.
# nolint start: object_name_linter, cyclocomp_linter.

definitions_multivariate <- list(
  "mvtnorm::dmvnorm" = function(x, mean = NULL, sigma = NULL, log = FALSE, checkSymmetry = TRUE) {
    elliptical_density(x, mean, sigma, Inf, log, checkSymmetry)
  },
  "mvtnorm::dmvt" = function(x, delta = NULL, sigma = NULL, df = 1, log = TRUE, type = "shifted",
                             checkSymmetry = TRUE) {
    elliptical_density(x, delta, sigma, if (df == 0) Inf else df, log, checkSymmetry)
  },
  "mvtnorm::rmvnorm" = function(n, mean = numeric(nrow(sigma)), sigma = diag(length(mean)),
                                method = c("eigen", "svd", "chol"), pre0.9_9994 = FALSE,
                                checkSymmetry = TRUE) {
    method <- match.arg(method)
    if (checkSymmetry) require_symmetric(sigma)
    if (length(mean) != nrow(sigma)) stop("mean and sigma have non-conforming size")
    if (!is_fixed(sigma) && method != "eigen") {
      cannot_compile("with a `sigma` that varies, only its default method compiles")
    }
    root <- if (is_fixed(sigma)) covariance_root(sigma, method) else jacobi_root(sigma)
    size <- length(mean)
    noise <- if (pre0.9_9994) matrix(stats::rnorm(n * size), n, size) else normal_rows(n, size)
    `colnames<-`(sweep(noise %*% root, 2L, mean, "+"), names(mean))
  },
  "mvtnorm::rmvt" = function(n, sigma = diag(2), df = 1, delta = numeric(nrow(sigma)),
                             type = c("shifted", "Kshirsagar"), ...) {
    type <- match.arg(type)
    if (length(delta) != nrow(sigma)) stop("delta and sigma have non-conforming size")
    if (!usually(df != 0 && df != Inf)) {
      return(mvtnorm::rmvnorm(n, delta, sigma, ...))
    }
    is_shifted <- type == "shifted"
    normal <- mvtnorm::rmvnorm(n, if (is_shifted) numeric(length(delta)) else delta, sigma, ...)
    draws <- normal / sqrt(stats::rchisq(n, df) / df)
    if (is_shifted) sweep(draws, 2L, delta, "+") else draws
  },
  "MASS::mvrnorm" = function(n = 1, mu, Sigma, tol = 1e-6, empirical = FALSE) {
    if (empirical) cannot_compile("its argument `empirical` does not compile")
    if (any(dim(Sigma) != length(mu))) stop("incompatible arguments")
    if (!is_fixed(Sigma)) {
      cannot_compile("its `Sigma` varies, which `rmvnormal()` and `mvtnorm::rmvnorm()` allow")
    }
    noise <- matrix(stats::rnorm(n * length(mu)), n, length(mu))
    draws <- sweep(tcrossprod(noise, principal_axes(Sigma, tol)), 2L, mu, "+")
    colnames(draws) <- names(mu) %||% rownames(Sigma)
    if (length(mu) > 1L) drop(draws) else if (n == 1) draws[1L, ] else draws
  },
  "ergodic::dmvnormal" = function(x, mean = NULL, sigma = NULL, log = FALSE) {
    if (is.data.frame(x)) x <- as.matrix(x)
    normal <- varying_normal(mean, sigma, if (is.matrix(x)) ncol(x) else length(x))
    size <- length(normal$mean)
    is_rows <- is.matrix(x) && (ncol(x) > 1L || size == 1L)
    points <- if (is_rows) x else matrix(x, if (size > 1L) 1L else length(x))
    if (ncol(points) != size) {
      abort("argument", "The points in `x` do not have as many elements as the distribution.")
    }
    distances <- squared_distances(points, normal$mean, normal$factor)
    # Infinities of both signs cancel in the solve.
    distances <- ifelse(is.na(distances), rowSums(abs(points)), distances)
    log_scale <- sum(base::log(diag(normal$factor)))
    density <- -0.5 * distances - (log_scale + size / 2 * base::log(2 * pi))
    if (log) density else exp(density)
  },
  "ergodic::rmvnormal" = function(n, mean = NULL, sigma = NULL) {
    if (!(n >= 0 && n == floor(n))) abort("argument", "`n` must be a whole number, 0 or more.")
    normal <- varying_normal(mean, sigma, 1L)
    noise <- normal_rows(n, length(normal$mean))
    `colnames<-`(sweep(noise %*% normal$factor, 2L, normal$mean, "+"), names(drop(mean)))
  },
  "gtools::ddirichlet" = function(x, alpha) dirichlet_on_simplex(x, alpha),
  "MCMCpack::ddirichlet" = function(x, alpha) dirichlet_on_simplex(x, alpha),
  "extraDistr::ddirichlet" = function(x, alpha, log = FALSE) {
    density <- dirichlet_log_density(x, alpha)
    density[outside_unit_cube(x)] <- -Inf
    density[rowSums(as_rows(alpha) <= 0) > 0] <- NaN
    if (log) density else exp(density)
  },
  "LaplacesDemon::ddirichlet" = function(x, alpha, log = FALSE) {
    if (any(x < 0)) stop("x must be non-negative.")
    if (any(alpha <= 0)) stop("The alpha parameter must be positive.")
    density <- dirichlet_log_density(x, alpha)
    if (log) density else exp(density)
  },
  "gtools::rdirichlet" = function(n, alpha) dirichlet_draws(n, alpha),
  "MCMCpack::rdirichlet" = function(n, alpha) dirichlet_draws(n, alpha),
  "extraDistr::rdirichlet" = function(n, alpha) dirichlet_draws(n, alpha),
  "LaplacesDemon::rdirichlet" = function(n, alpha) dirichlet_draws(n, alpha)
)
# nolint end

# The compiler has its own versions of the next three functions. These serve for constants.

# Standard normals, drawn a row at a time.
normal_rows <- function(n, size) matrix(stats::rnorm(n * size), n, size, byrow = TRUE)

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
    density[] <- ifelse(squared_distances(points, centre, diag(size)) %in% 0, Inf, -Inf)
  }
  if (log) density else exp(density)
}

require_symmetric <- function(sigma) {
  tolerance <- sqrt(.Machine$double.eps)
  if (any(sigma != t(sigma), na.rm = TRUE) && mean_gap(sigma, t(sigma), tolerance) > tolerance) {
    stop("sigma must be a symmetric matrix")
  }
  sigma
}

# As `check_normal()`, for arguments that may only be known at run time.
varying_normal <- function(mean, sigma, size) {
  if (!is.null(sigma)) size <- NROW(sigma) else if (length(mean) > 1L) size <- length(mean)
  if (is_fixed(mean) && is_fixed(sigma) && is_fixed(size)) {
    return(check_normal(mean, sigma, size))
  }
  mean <- mean %||% 0
  if (!length(mean) %in% c(1L, size) || !all(is.finite(mean))) {
    abort("argument", "`mean` must be a finite number for each dimension.")
  }
  factor <- if (is.null(sigma)) {
    diag(size)
  } else if (is_fixed(sigma)) {
    check_covariance(sigma, "sigma", size)
  } else {
    varying_factor(as.matrix(sigma))
  }
  list(mean = rep_len(as.double(mean), size), factor = factor)
}

varying_factor <- function(sigma) {
  factor <- cholesky_or_nan(sigma)
  is_symmetric <- all(abs(sigma - t(sigma)) <= 1e-7 * tcrossprod(sqrt(abs(diag(sigma)))))
  if (!is.finite(sum(diag(factor))) || !isTRUE(is_symmetric)) {
    abort("argument", "`sigma` is not symmetric and positive definite.\nGive a covariance matrix.")
  }
  factor
}

# The matrix that mvtnorm's method multiplies rows of standard normals by.
covariance_root <- function(sigma, method) {
  if (method == "chol") {
    factor <- suppressWarnings(chol(sigma, pivot = TRUE))
    return(unname(factor[, order(attr(factor, "pivot")), drop = FALSE]))
  }
  if (method == "svd") {
    parts <- svd(sigma)
    return(parts$u %*% (sqrt(parts$d) * t(parts$v)))
  }
  parts <- eigen(sigma, symmetric = TRUE)
  parts$vectors %*% (sqrt(pmax(parts$values, 0)) * t(parts$vectors))
}

# The eigenvectors, each as long as the standard deviation along it.
principal_axes <- function(sigma, tolerance) {
  parts <- eigen(sigma, symmetric = TRUE)
  if (min(parts$values) < -tolerance * abs(parts$values[1L])) {
    stop("'Sigma' is not positive definite")
  }
  sweep(parts$vectors, 2L, sqrt(pmax(parts$values, 0)), "*")
}

# The symmetric square root, by Jacobi's rotations. Negative eigenvalues count as zero.
jacobi_root <- function(sigma) {
  if (!all(is.finite(sigma))) stop("infinite or missing values in 'x'")
  sigma <- unname(sigma)
  size <- nrow(sigma)
  vectors <- diag(size)
  # Convergence is quadratic, so the limit on sweeps is never the reason to stop.
  for (pass in seq_len(60L)) {
    has_turned <- FALSE
    for (q in seq_len(size)) {
      for (p in seq_len(q - 1L)) {
        if (abs(sigma[p, q]) > 1e-17 * sqrt(abs(sigma[p, p])) * sqrt(abs(sigma[q, q]))) {
          angle <- atan(2 * sigma[p, q] / (sigma[q, q] - sigma[p, p])) / 2
          turn <- matrix(c(cos(angle), -sin(angle), sin(angle), cos(angle)), 2L)
          vectors[, c(p, q)] <- vectors[, c(p, q)] %*% turn
          sigma[, c(p, q)] <- sigma[, c(p, q)] %*% turn
          sigma[c(p, q), ] <- crossprod(turn, sigma[c(p, q), ])
          sigma[p, q] <- sigma[q, p] <- 0
          has_turned <- TRUE
        }
      }
    }
    if (!has_turned) break
  }
  vectors %*% (sqrt(pmax(diag(sigma), 0)) * t(vectors))
}

as_rows <- function(x) unname(if (is.null(dim(x))) matrix(x, 1L) else as.matrix(x))

outside_unit_cube <- function(x) rowSums(as_rows(x) < 0 | as_rows(x) > 1) > 0

# For each row of `x` and of `alpha`. A lone row serves for all.
dirichlet_log_density <- function(x, alpha) {
  x <- as_rows(x)
  alpha <- as_rows(alpha)
  if (ncol(x) != ncol(alpha)) stop("Mismatch between dimensions of 'x' and 'alpha'.")
  constant <- lgamma(rowSums(alpha)) - rowSums(lgamma(alpha))
  count <- max(nrow(x), nrow(alpha))
  if (nrow(x) != count) x <- x[rep_len(seq_len(nrow(x)), count), , drop = FALSE]
  if (nrow(alpha) != count) alpha <- alpha[rep_len(seq_len(nrow(alpha)), count), , drop = FALSE]
  constant + rowSums(ifelse(alpha == 1 & x == 0, 0, (alpha - 1) * log(x)))
}

dirichlet_on_simplex <- function(x, alpha) {
  density <- exp(dirichlet_log_density(x, alpha))
  density[outside_unit_cube(x) | abs(rowSums(as_rows(x)) - 1) > 1.5e-8] <- 0
  density
}

dirichlet_draws <- function(n, alpha) {
  if (nrow(as_rows(alpha)) != 1L) cannot_compile("its `alpha` has several rows")
  gammas <- matrix(stats::rgamma(n * length(alpha), alpha), n, length(alpha), byrow = TRUE)
  gammas / rowSums(gammas)
}
