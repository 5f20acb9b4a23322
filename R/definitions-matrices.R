# Functions of matrices and arrays, written in the R that compiles.
# The arguments have R's names. The linter takes a whole table for one function.
# nolint start: object_name_linter, cyclocomp_linter.

# The compiler has its own version of this function, which serves for constants.
as_distances <- function(x, size, labels) structure(x, Size = size, Labels = labels, class = "dist")

extents_of <- function(x) if (is.null(dim(x))) length(x) else dim(x)

names_of_axes <- function(x) {
  if (is.null(dim(x))) list(names(x)) else dimnames(x) %||% vector("list", length(dim(x)))
}

outer_product <- function(X, Y, FUN = "*", ...) {
  cells <- if (missing(FUN)) {
    tcrossprod(as.vector(X), as.vector(Y))
  } else {
    match.fun(FUN)(rep(as.vector(X), length(Y)), rep(as.vector(Y), each = length(X)), ...)
  }
  dim(cells) <- c(extents_of(X), extents_of(Y))
  `dimnames<-`(cells, c(names_of_axes(X), names_of_axes(Y)))
}

kronecker_product <- function(X, Y, FUN = "*", ...) {
  if (length(dim(X)) > 2L || length(dim(Y)) > 2L) cannot_compile("it is given an array")
  shape <- c(NROW(X), NCOL(X), NROW(Y), NCOL(Y))
  blocks <- array(outer_product(as.vector(X), as.vector(Y), FUN, ...), shape)
  cells <- as.vector(aperm(blocks, c(3L, 1L, 4L, 2L)))
  if (is.matrix(X) || is.matrix(Y)) dim(cells) <- shape[1:2] * shape[3:4]
  cells
}

shares_of <- function(x, margin = NULL) {
  if (is.null(margin)) x / sum(x) else sweep(x, margin, apply(x, margin, sum), "/")
}

square_of_distances <- function(distances) {
  size <- round((1 + sqrt(1 + 8 * length(distances))) / 2)
  square <- matrix(0, size, size)
  square[lower.tri(square)] <- distances
  `dimnames<-`(square + t(square), list(seq_len(size), seq_len(size)))
}

definitions_matrices <- list(
  "base::nrow" = function(x) dim(x)[1L],
  "base::ncol" = function(x) dim(x)[2L],
  "base::NROW" = function(x) extents_of(x)[1L],
  "base::NCOL" = function(x) if (is.null(dim(x))) 1L else dim(x)[2L],
  "base::as.matrix" = function(x) {
    if (is.data.frame(x)) {
      if (any(vapply(x, is.factor, NA))) cannot_compile("its data frame has a factor")
      return(do.call(cbind, as.list(x)))
    }
    if (inherits(x, "dist")) {
      return(square_of_distances(as.numeric(x)))
    }
    if (is.matrix(x)) x else matrix(x, length(x), 1L, dimnames = list(names(x), NULL))
  },
  "base::as.data.frame" = function(x) {
    if (is.data.frame(x)) {
      return(x)
    }
    if (is.matrix(x)) {
      labels <- colnames(x) %||% paste0("V", seq_len(ncol(x)))
      x <- `names<-`(lapply(seq_len(ncol(x)), function(column) unname(x[, column])), labels)
    }
    if (!is.list(x)) cannot_compile("it is given neither a matrix nor a list")
    do.call(data.frame, x)
  },
  "base::lower.tri" = function(x, diag = FALSE) row(as.matrix(x)) + diag > col(as.matrix(x)),
  "base::upper.tri" = function(x, diag = FALSE) col(as.matrix(x)) + diag > row(as.matrix(x)),
  "base::outer" = outer_product,
  "base::%o%" = function(X, Y) outer_product(X, Y),
  "base::kronecker" = kronecker_product,
  "base::%x%" = function(X, Y) kronecker_product(X, Y),
  "base::sweep" = function(x, MARGIN, STATS, FUN = "-", check.margin = TRUE, ...) {
    axes <- c(MARGIN, seq_along(dim(x))[-MARGIN])
    spread <- if (!is.unsorted(axes)) {
      array(STATS, dim(x))
    } else if (length(axes) == 2L && length(MARGIN) == 1L) {
      matrix(STATS, nrow(x), ncol(x), byrow = TRUE)
    } else {
      aperm(array(STATS, dim(x)[axes]), order(axes))
    }
    match.fun(FUN)(x, spread, ...)
  },
  "base::scale" = function(x, center = TRUE, scale = TRUE) {
    x <- as.matrix(x)
    if (isTRUE(center)) center <- colMeans(x, na.rm = TRUE)
    if (!isFALSE(center)) {
      if (length(center) != ncol(x)) stop("length of 'center' must equal the number of columns")
      x <- sweep(x, 2L, center)
    }
    if (isTRUE(scale)) scale <- sqrt(colSums(x^2, na.rm = TRUE) / pmax(colSums(!is.na(x)) - 1, 1))
    if (!isFALSE(scale)) {
      if (length(scale) != ncol(x)) stop("length of 'scale' must equal the number of columns")
      x <- sweep(x, 2L, scale, "/")
    }
    x
  },
  "base::apply" = function(X, MARGIN, FUN, ..., simplify = TRUE) {
    FUN <- match.fun(FUN)
    if (is.null(dim(X))) stop("dim(X) must have a positive length")
    if (is.data.frame(X)) X <- as.matrix(X)
    if (!simplify) cannot_compile("its result is a list")
    shape <- dim(X)
    labels <- names_of_axes(X)
    inner <- seq_along(shape)[-MARGIN]
    count <- if (length(MARGIN) == 1L) shape[MARGIN] else prod(shape[MARGIN])
    only_if(count > 0L, "its array is empty")
    is_by_row <- length(shape) == 2L && length(MARGIN) == 1L && MARGIN == 1L
    if (!is_by_row && is.unsorted(c(inner, MARGIN))) X <- aperm(X, c(inner, MARGIN))
    X <- if (is_by_row) unname(X) else matrix(X, prod(shape[inner]), count)
    results <- sapply(seq_len(count), function(at) {
      part <- if (is_by_row) X[at, ] else X[, at]
      if (length(inner) > 1L) part <- array(part, shape[inner], labels[inner])
      if (length(inner) == 1L) names(part) <- labels[[inner]]
      FUN(part, ...)
    })
    if (is.list(results)) cannot_compile("its result is a list")
    if (is.matrix(results)) {
      array(results, c(nrow(results), shape[MARGIN]), c(list(rownames(results)), labels[MARGIN]))
    } else if (length(MARGIN) > 1L) {
      array(results, shape[MARGIN], labels[MARGIN])
    } else {
      `names<-`(results, labels[[MARGIN]])
    }
  },
  "base::rowsum" = function(x, group, reorder = TRUE, na.rm = FALSE) {
    if (is.data.frame(x)) cannot_compile("it is given a data frame")
    if (length(group) != NROW(x)) stop("incorrect length for 'group'")
    x <- as.matrix(x)
    if (na.rm) x[is.na(x)] <- 0L
    groups <- if (reorder) sort(unique(group), na.last = TRUE) else unique(group)
    codes <- match(group, groups)
    sums <- matrix(0L, length(groups), ncol(x))
    for (at in seq_along(codes)) sums[codes[at], ] <- sums[codes[at], ] + x[at, ]
    `dimnames<-`(sums, list(if (is_fixed(groups)) as.character(groups) else groups, colnames(x)))
  },
  "base::prop.table" = shares_of,
  "base::proportions" = shares_of,
  "base::max.col" = function(m, ties.method = c("random", "first", "last")) {
    ties.method <- match.arg(ties.method)
    if (ties.method == "random") {
      cannot_compile("it breaks ties at random, unless `ties.method` is \"first\" or \"last\"")
    }
    m <- unname(as.matrix(m))
    vapply(seq_len(nrow(m)), function(row) {
      values <- m[row, ]
      best <- max(values)
      if (ties.method == "first") {
        match(TRUE, values == best)
      } else {
        length(values) + 1L - match(TRUE, rev(values) == best)
      }
    }, 1L)
  },
  "base::norm" = function(x, type = "O") {
    if (!is.matrix(x) && type != "2") stop("'A' must be a numeric matrix")
    switch(toupper(type),
      O = , "1" = max(colSums(abs(x))),
      I = max(rowSums(abs(x))),
      F = , E = sqrt(sum(x^2)),
      M = max(abs(x)),
      "2" = if (NCOL(x) == 1L) sqrt(sum(x^2)) else cannot_compile("it needs singular values"),
      cannot_compile("that type of norm does not compile")
    )
  },
  "stats::toeplitz" = function(x) {
    matrix(x[abs(outer(seq_along(x), seq_along(x), "-")) + 1L], length(x))
  },
  "stats::embed" = function(x, dimension = 1) {
    require_vector(x)
    if (dimension < 1 || dimension > length(x)) stop("wrong embedding dimension")
    starts <- seq_len(length(x) - dimension + 1L)
    matrix(x[as.vector(outer(starts, dimension - seq_len(dimension), "+"))], length(starts))
  },
  "stats::dist" = function(x, method = "euclidean", diag = FALSE, upper = FALSE, p = 2) {
    x <- as.matrix(x)
    only_if(!anyNA(x), "its points have missing values")
    size <- nrow(x)
    first <- rep(seq_len(size), size - seq_len(size))
    second <- first + seq_along(first) - cumsum(c(0L, size - seq_len(size)))[first]
    gaps <- unname(x)[first, , drop = FALSE] - unname(x)[second, , drop = FALSE]
    distances <- switch(method,
      euclidean = sqrt(rowSums(gaps^2)),
      manhattan = rowSums(abs(gaps)),
      maximum = apply(abs(gaps), 1L, max),
      minkowski = rowSums(abs(gaps)^p)^(1 / p),
      cannot_compile("that method does not compile")
    )
    as_distances(distances, size, rownames(x))
  }
)
# nolint end
