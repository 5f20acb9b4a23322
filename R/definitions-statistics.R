# Summaries, filters and interpolation, written in the R that compiles.
# The arguments have R's names. The linter takes a whole table for one function.
# nolint start: object_name_linter, cyclocomp_linter.

# Covariances, or with `is_scaled` correlations.
comovement <- function(x, y, use, method, is_scaled) {
  if (!use %in% c("everything", "complete.obs", "na.or.complete") || method == "kendall") {
    cannot_compile("that choice of `use` or `method` does not compile")
  }
  is_plain <- is.null(dim(x)) && is.null(dim(y))
  x <- as.matrix(x)
  is_alone <- is.null(y)
  y <- if (is_alone) x else as.matrix(y)
  if (nrow(x) != nrow(y)) stop("incompatible dimensions")
  if (use != "everything" && !usually(!anyNA(x) && !anyNA(y))) {
    is_complete <- rowSums(is.na(x)) + rowSums(is.na(y)) == 0
    if (use == "complete.obs" && !any(is_complete)) stop("no complete element pairs")
    x <- x[is_complete, , drop = FALSE]
    y <- y[is_complete, , drop = FALSE]
  }
  x <- deviations(x, method)
  y <- if (is_alone) x else deviations(y, method)
  divisor <- if (nrow(x) < 2L) NA_real_ else nrow(x) - 1
  result <- crossprod(x, y) / divisor
  if (is_scaled) {
    spreads <- tcrossprod(sqrt(colSums(x^2)), sqrt(colSums(y^2))) / divisor
    result[] <- pmin(pmax(result / spreads, -1), 1)
    if (is_alone && nrow(x) > 1L) diag(result) <- 1
  }
  if (is_plain) result[[1L]] else result
}

# From each column's mean.
deviations <- function(x, method) {
  if (method == "spearman") x[] <- ifelse(is.na(x), NA, apply(x, 2L, rank))
  if (ncol(x) == 1L) centred(x) else sweep(x, 2L, colMeans(x))
}

# Measured from the first element, the deviations of equal numbers are exactly zero.
centred <- function(x) {
  shifted <- x - as.vector(x)[1L]
  shifted - mean(shifted)
}

variance_of <- function(x, na.rm) {
  x <- as.numeric(x)
  if (na.rm) x <- without_na(x)
  sum(centred(x)^2) / if (length(x) < 2L) NA_real_ else length(x) - 1
}

# Hyndman and Fan's nine definitions, each as a place among the order statistics.
quantiles_of <- function(x, probs, type) {
  count <- length(x)
  fuzz <- 4 * .Machine$double.eps
  offset <- switch(type,
    0, 0, -0.5, 0, 0.5, probs, 1 - probs, (probs + 1) / 3, probs / 4 + 3 / 8
  )
  place <- if (type == 7) 1 + (count - 1) * probs else count * probs + offset
  below <- floor(if (type == 7) place else place + fuzz * abs(place))
  past <- place - below
  if (type != 7) past <- ifelse(abs(past) <= fuzz * abs(place), 0, past)
  weight <- switch(min(type, 4),
    past > 0, ((past > 0) + 1) / 2, past > 0 | below %% 2 == 1, past
  )
  sorted <- x[order(x)]
  low <- sorted[pmax(pmin(below, count), 1)]
  high <- sorted[pmax(pmin(below + 1, count), 1)]
  # Interpolation would turn an infinite neighbour of no weight into NaN.
  mixed <- ifelse(weight == 1, high, (1 - weight) * low + weight * high)
  ifelse(weight == 0, low, mixed)
}

convolution_filter <- function(x, weights, sides, circular) {
  size <- length(weights)
  count <- length(x)
  if (size > count) stop("'filter' is longer than time series")
  if (!sides %in% 1:2) stop("argument 'sides' must be 1 or 2")
  ahead <- if (sides == 2) size %/% 2L else 0L
  behind <- size - 1L - ahead
  if (circular) x <- c(x[count - behind + seq_len(behind)], x, x[seq_len(ahead)])
  ends <- size - 1L + seq_len(length(x) - size + 1L)
  total <- numeric(length(ends))
  for (lag in seq_len(size)) total <- total + weights[lag] * x[ends - lag + 1L]
  if (circular) total else c(rep(NA_real_, behind), total, rep(NA_real_, ahead))
}

recursive_filter <- function(x, weights, init) {
  size <- length(weights)
  if (length(init) != size) stop("length of 'init' must equal length of 'filter'")
  recent <- as.numeric(init)
  for (at in seq_along(x)) {
    value <- x[[at]] + sum(weights * recent)
    recent <- c(value, recent)[seq_len(size)]
    x[[at]] <- value
  }
  x
}

# Between knots `x` that increase. `left` and `right` are the values beyond them.
interpolate <- function(x, y, at, is_linear, left, right, f) {
  last <- length(x)
  low <- pmax(findInterval(at, x), 1L)
  high <- pmin(low + 1L, last)
  between <- if (is_linear) {
    width <- ifelse(high > low, x[high] - x[low], 1)
    y[low] + (y[high] - y[low]) * ((at - x[low]) / width)
  } else {
    ifelse(at == x[low], y[low], (1 - f) * y[low] + f * y[high])
  }
  ifelse(at < x[1L], left, ifelse(at > x[last], right, between))
}

definitions_statistics <- list(
  "base::range" = function(..., na.rm = FALSE, finite = FALSE) {
    x <- c(..., recursive = TRUE, use.names = FALSE)
    if (finite) x <- ifelse(is.finite(x), x, NA)
    c(min(x, na.rm = na.rm || finite), max(x, na.rm = na.rm || finite))
  },
  "stats::var" = function(x, y = NULL, na.rm = FALSE,
                          use = if (na.rm) "na.or.complete" else "everything") {
    if (is.null(y) && is.null(dim(x)) && missing(use)) {
      return(variance_of(x, na.rm))
    }
    comovement(x, y, use, "pearson", FALSE)
  },
  "stats::sd" = function(x, na.rm = FALSE) sqrt(variance_of(x, na.rm)),
  "stats::cov" = function(x, y = NULL, use = "everything",
                          method = c("pearson", "kendall", "spearman")) {
    method <- match.arg(method)
    if (is.null(y) && is.null(dim(x))) stop("supply both 'x' and 'y' or a matrix-like 'x'")
    comovement(x, y, use, method, FALSE)
  },
  "stats::cor" = function(x, y = NULL, use = "everything",
                          method = c("pearson", "kendall", "spearman")) {
    method <- match.arg(method)
    if (is.null(y) && is.null(dim(x))) stop("supply both 'x' and 'y' or a matrix-like 'x'")
    comovement(x, y, use, method, TRUE)
  },
  "stats::cov2cor" = function(V) {
    if (!is.matrix(V) || nrow(V) != ncol(V)) stop("'V' is not a square numeric matrix")
    `diag<-`(V * tcrossprod(1 / sqrt(diag(V))), 1)
  },
  "stats::mahalanobis" = function(x, center, cov, inverted = FALSE) {
    x <- if (is.null(dim(x))) matrix(x, 1L) else as.matrix(x)
    if (!isFALSE(center)) x <- sweep(x, 2L, center)
    rowSums(x * (x %*% if (inverted) cov else solve(cov)))
  },
  "stats::weighted.mean" = function(x, w, ..., na.rm = FALSE) {
    if (missing(w)) {
      return(mean(x, na.rm = na.rm))
    }
    if (length(w) != length(x)) stop("'x' and 'w' must have the same length")
    x <- as.numeric(x)
    w <- as.numeric(w)
    if (na.rm) w <- ifelse(is.na(x), 0, w)
    sum(ifelse(w == 0 & !is.finite(x), 0, x * w)) / sum(w)
  },
  "stats::median" = function(x, na.rm = FALSE) {
    if (is.factor(x) || is.list(x)) stop("need numeric data")
    x <- as.vector(if (na.rm) without_na(x) else x)
    count <- length(x)
    if (count == 0L || anyNA(x)) {
      return(NA_real_)
    }
    middle <- x[order(x)[c((count + 1L) %/% 2L, count %/% 2L + 1L)]]
    middle[1L] / 2 + middle[2L] / 2
  },
  "stats::quantile" = function(x, probs = c(0, 0.25, 0.5, 0.75, 1), na.rm = FALSE, names = TRUE,
                               type = 7, digits = 7) {
    if (is.factor(x) || is.list(x)) cannot_compile("it is not given numbers")
    x <- as.numeric(if (na.rm) without_na(x) else x)
    if (anyNA(x)) stop("missing values and NaN's not allowed if 'na.rm' is FALSE")
    if (any(abs(probs - 0.5) > 0.5 + 2e-14, na.rm = TRUE)) stop("'probs' outside [0,1]")
    values <- quantiles_of(x, pmin(pmax(as.numeric(probs), 0), 1), type)
    if (!names) {
      return(values)
    }
    # Numbers that vary make names that compiled code cannot ask for.
    labels <- probs
    if (is_fixed(probs)) labels <- base::names(stats::quantile(0, probs, digits = digits))
    `names<-`(values, labels)
  },
  "stats::IQR" = function(x, na.rm = FALSE, type = 7) {
    diff(stats::quantile(x, c(0.25, 0.75), na.rm, names = FALSE, type = type))
  },
  "stats::mad" = function(x, center = stats::median(x), constant = 1.4826, na.rm = FALSE) {
    if (na.rm) x <- without_na(x)
    constant * stats::median(abs(x - center))
  },
  "stats::acf" = function(x, lag.max = NULL, type = c("correlation", "covariance", "partial"),
                          plot = TRUE, na.action = NULL, demean = TRUE) {
    type <- match.arg(type)
    if (!is.null(na.action)) cannot_compile("its argument `na.action` does not compile")
    if (plot) cannot_compile("it plots, unless `plot` is FALSE")
    if (type == "partial" || NCOL(x) > 1L) cannot_compile("it is partial, or of several series")
    x <- as.numeric(x)
    if (anyNA(x)) stop("missing values in object")
    if (demean) x <- centred(x)
    count <- length(x)
    lags <- 0:min(lag.max %||% floor(10 * log10(count)), count - 1L)
    sum_at <- function(lag) sum(x[seq_len(count - lag)] * x[lag + seq_len(count - lag)])
    sums <- vapply(lags, sum_at, 1)
    values <- sums / if (type == "correlation") sums[1L] else count
    list(acf = array(values, c(length(lags), 1L, 1L)), type = type, n.used = count)
  },
  "stats::filter" = function(x, filter, method = c("convolution", "recursive"), sides = 2L,
                             circular = FALSE, init = numeric(length(filter))) {
    method <- match.arg(method)
    if (NCOL(x) > 1L) cannot_compile("it is given several series")
    if (anyNA(filter)) stop("missing values in 'filter'")
    if (method == "recursive") {
      recursive_filter(as.numeric(x), as.numeric(filter), init)
    } else {
      convolution_filter(as.numeric(x), as.numeric(filter), sides, circular)
    }
  },
  "stats::approx" = function(x, y = NULL, xout, method = "linear", n = 50, yleft, yright, rule = 1,
                             f = 0) {
    if (is.null(y) || !method %in% c("linear", "constant")) {
      cannot_compile("it needs both `x` and `y`, and the full name of a method")
    }
    if (length(x) != length(y)) stop("'x' and 'y' lengths differ")
    y <- as.numeric(y)[order(x)]
    x <- as.numeric(x)[order(x)]
    only_if(
      !anyNA(x) && !anyNA(y) && !is.unsorted(x, strictly = TRUE) && length(x) > 1L,
      "its knots are tied, missing or too few"
    )
    if (missing(xout)) xout <- seq(x[1L], x[length(x)], length.out = n)
    if (missing(yleft)) yleft <- if (rule[1L] == 1) NA_real_ else y[1L]
    if (missing(yright)) yright <- if (rule[length(rule)] == 1) NA_real_ else y[length(y)]
    list(x = xout, y = interpolate(x, y, as.numeric(xout), method == "linear", yleft, yright, f))
  },
  # What the function that `approxfun()` makes calls, on knots that it has put in order.
  "stats::.approxfun" = function(x, y, v, method, yleft, yright, f, na.rm) {
    if (anyNA(y)) cannot_compile("its knots have missing values")
    interpolate(x, y, as.numeric(v), method == 1L, yleft, yright, f)
  },
  "matrixStats::logSumExp" = function(lx, idxs = NULL, na.rm = FALSE) {
    if (!is.null(idxs)) lx <- lx[idxs]
    log_sum_exp(if (na.rm) ifelse(is.na(lx), -Inf, lx) else lx)
  },
  "matrixStats::rowLogSumExps" = function(lx) apply(lx, 1L, log_sum_exp),
  "matrixStats::colLogSumExps" = function(lx) apply(lx, 2L, log_sum_exp)
)
# nolint end
