# Functions of vectors and lists, written in the R that compiles.
# The arguments have R's names. The linter takes a whole table for one function.
# nolint start: object_name_linter, cyclocomp_linter.

# The compiler has its own versions of the next four functions. These serve for constants.

# Whether `x` is known at compile time.
is_fixed <- function(x) TRUE

# A test that is nearly always true. Code is compiled for that case alone, until it proves false.
usually <- function(test) test

# Only the case in which `test` holds is compiled. Any other stops the run, with this reason.
only_if <- function(test, reason) if (!test) cannot_compile(reason)

# How many elements of `sorted` are below each of `x`.
count_below <- function(x, sorted, or_equal) findInterval(x, sorted, left.open = !or_equal)

# Unless something is missing, the length stays known at compile time.
without_na <- function(x) if (usually(!any(is.na(x)))) x else x[!is.na(x)]

require_vector <- function(x) {
  if (!is.null(dim(x))) cannot_compile("it is given a matrix or a data frame")
}

# The mean difference among the elements that differ: relative, unless those of `x` are tiny.
mean_gap <- function(x, y, tolerance) {
  differs <- (x != y) %in% TRUE
  count <- max(sum(differs), 1L)
  size <- sum(ifelse(differs, abs(x), 0)) / count
  gap <- sum(ifelse(differs, abs(x - y), 0)) / count
  if (is.finite(size) && size > tolerance) gap / size else gap
}

regular_sequence <- function(from = 1, to = 1, by, length.out = NULL, along.with = NULL, ...) {
  if (!missing(along.with)) length.out <- length(along.with)
  if (missing(to) && missing(by) && is.null(length.out)) {
    return(if (length(from) == 1L && is.numeric(from)) 1L:from else seq_along(from))
  }
  if (length(from) != 1L || length(to) != 1L) stop("'from' and 'to' must be of length 1")
  if (!is.finite(from) || !is.finite(to)) stop("'from' and 'to' must be finite numbers")
  start <- as.vector(from)
  end <- as.vector(to)
  if (is.null(length.out)) {
    return(if (missing(by)) start:end else sequence_by(start, end, as.vector(by)))
  }
  steps <- seq_len(ceiling(length.out)) - 1L
  last <- length(steps) - 1L
  if (missing(from) || missing(to)) {
    by <- if (missing(by)) 1L else as.vector(by)
    return(if (missing(to)) start + steps * by else end - (last - steps) * by)
  }
  if (!missing(by)) stop("too many arguments")
  ifelse(steps == last & last > 0L, end, start + steps * ((end - start) / max(last, 1L)))
}

sequence_by <- function(from, to, by) {
  if (length(by) != 1L) stop("'by' must be of length 1")
  steps <- if (from == to) 0 else (to - from) / by
  if (!is.finite(steps)) stop("invalid '(to - from)/by' in seq(.)")
  if (steps < 0) stop("wrong sign in 'by' argument")
  values <- from + (seq_len(floor(steps + 1e-10) + 1) - 1L) * by
  # Rounding error must not carry the last one past the end.
  ifelse((values - to) * by > 0, to, values)
}

# The first or last `n` items or rows, or with a negative `n` all but the others.
end_of <- function(x, n, is_tail) {
  if (length(n) != 1L || length(dim(x)) > 2L) cannot_compile("it cuts more than one dimension")
  size <- NROW(x)
  count <- if (n < 0) max(size + n, 0) else min(n, size)
  at <- seq_len(count) + if (is_tail) size - floor(count) else 0L
  if (is.null(dim(x))) {
    return(x[at])
  }
  rows <- x[at, , drop = FALSE]
  if (is_tail && is.matrix(x) && is.null(rownames(x))) {
    rownames(rows) <- if (is_fixed(at)) format(sprintf("[%d,]", at), justify = "right") else at
  }
  rows
}

sorted_vector <- function(x, decreasing = FALSE, na.last = NA, ...) {
  if (...length() > 0L) cannot_compile("only its arguments `decreasing` and `na.last` compile")
  if (is.na(na.last)) x <- without_na(x)
  x[order(x, decreasing = decreasing, na.last = is.na(na.last) || na.last)]
}

is_repeat <- function(x, incomparables = FALSE, fromLast = FALSE) {
  require_vector(x)
  if (!isFALSE(incomparables)) cannot_compile("its argument `incomparables` does not compile")
  if (fromLast) x <- rev(x)
  repeats <- match(x, x) != seq_along(x)
  if (fromLast) rev(repeats) else repeats
}

# The positions in each group, which must be known at compile time.
group_positions <- function(count, groups, drop = FALSE) {
  if (!is_fixed(groups) || !is_fixed(count)) cannot_compile("its groups are only known at run time")
  split(seq_len(count), groups, drop = drop)
}

# A function's body. What `Vectorize()` makes reads its own call, so it gets one that does not.
plain_body <- function(fn) {
  if (!identical(body(fn), body(Vectorize(identity)))) {
    return(body(fn))
  }
  given <- function(names) {
    lapply(names, function(name) {
      item <- as.call(c(quote(base::list), stats::setNames(list(as.name(name)), name)))
      if (name == "...") quote(base::list(...)) else bquote(if (!missing(.(as.name(name)))) .(item))
    })
  }
  names <- names(formals(fn))
  is_spread <- names %in% environment(fn)$vectorize.args
  bquote(splice = TRUE, do.call(mapply, base::c(
    base::list(FUN = FUN, SIMPLIFY = SIMPLIFY, USE.NAMES = USE.NAMES),
    ..(given(names[is_spread])), base::list(MoreArgs = base::c(..(given(names[!is_spread]))))
  )))
}

definitions_vectors <- list(
  "base::seq" = regular_sequence,
  "base::seq.int" = regular_sequence,
  "utils::head" = function(x, n = 6L) end_of(x, n, FALSE),
  "utils::tail" = function(x, n = 6L) end_of(x, n, TRUE),
  "base::diff" = function(x, lag = 1L, differences = 1L) {
    if (lag < 1L || differences < 1L) stop("'lag' and 'differences' must be integers >= 1")
    if (is.matrix(x) && usually(lag * differences < dim(x)[1L])) {
      for (pass in seq_len(differences)) {
        at <- seq_len(dim(x)[1L] - lag)
        x <- x[at + lag, , drop = FALSE] - x[at, , drop = FALSE]
      }
      return(x)
    }
    if (is.matrix(x)) x <- x[0L]
    for (pass in seq_len(differences)) {
      at <- seq_len(max(length(x) - lag, 0L))
      x <- x[at + lag] - x[at]
    }
    x
  },
  "base::append" = function(x, values, after = length(x)) {
    if (missing(after)) {
      return(c(x, values))
    }
    after <- min(after, length(x))
    c(x[seq_len(after)], values, x[after + seq_len(length(x) - after)])
  },
  "base::replace" = function(x, list, values) `[<-`(x, list, value = values),
  "base::length<-" = function(x, value) {
    resized <- x[seq_len(value)]
    if (!is.null(names(x))) names(resized) <- c(names(x), character(value))[seq_len(value)]
    resized
  },
  "base::lengths" = function(x, use.names = TRUE) {
    require_vector(x)
    counts <- vapply(x, length, 1L, USE.NAMES = FALSE)
    if (use.names) names(counts) <- names(x)
    counts
  },
  "base::nlevels" = function(x) length(levels(x)),
  "base::anyNA" = function(x, recursive = FALSE) {
    any(is.na(if (is.data.frame(x) || recursive) unlist(x, use.names = FALSE) else x))
  },
  "stats::na.omit" = function(object) {
    require_vector(object)
    without_na(object)
  },
  "base::isTRUE" = function(x) if (is.logical(x) && length(x) == 1L) x[[1L]] %in% TRUE else FALSE,
  "base::isFALSE" = function(x) if (is.logical(x) && length(x) == 1L) x[[1L]] %in% FALSE else FALSE,
  "base::all.equal" = function(target, current, tolerance = sqrt(.Machine$double.eps)) {
    is_plain <- function(x) is.numeric(x) && is.null(names(x)) && is.null(dim(x))
    if (!is_plain(target) || !is_plain(current)) {
      cannot_compile("it compares something other than numbers without names or dimensions")
    }
    is_near <- length(target) == length(current) && all(is.na(target) == is.na(current)) &&
      mean_gap(target, current, tolerance) <= tolerance
    if (isTRUE(is_near)) TRUE else "They differ"
  },
  "base::xor" = function(x, y) (!x) != (!y),
  "stats::setNames" = function(object = nm, nm) `names<-`(object, nm),
  "base::cospi" = function(x) ifelse(x %% 1 == 0.5, 0, 1) * cos(pi * (x %% 2)),
  "base::sinpi" = function(x) {
    # The nearest whole number takes the exact zeros, and leaves the slope.
    whole <- round(x)
    (1 - 2 * (whole %% 2)) * sin(pi * (x - whole))
  },
  "base::sort" = sorted_vector,
  "base::is.unsorted" = function(x, na.rm = FALSE, strictly = FALSE) {
    x <- as.vector(if (na.rm) without_na(x) else x)
    at <- seq_len(max(length(x) - 1L, 0L))
    falls <- if (strictly) x[at + 1L] <= x[at] else x[at + 1L] < x[at]
    sum(falls) > 0L
  },
  "base::rank" = function(x, na.last = TRUE,
                          ties.method = c("average", "first", "last", "random", "max", "min")) {
    ties.method <- match.arg(ties.method)
    if (!isTRUE(na.last) || ties.method == "random") {
      cannot_compile("only `na.last = TRUE`, and ties that are not broken at random, compile")
    }
    places <- seq_along(x)
    ordering <- order(x)
    sorted <- as.vector(x)[ordering]
    # Each run of ties goes from `low` to `high`. A missing value ties with nothing.
    low <- cummax(places * !(sorted == c(NA, sorted)[places]) %in% TRUE)
    high <- rev(cummin(rev(ifelse((sorted == sorted[places + 1L]) %in% TRUE, Inf, places))))
    ranks <- places
    ranks[ordering] <- switch(ties.method,
      average = (low + high) / 2, first = places, last = low + high - places, max = high, min = low
    )
    `names<-`(ranks, names(x))
  },
  "base::duplicated" = is_repeat,
  "base::unique" = function(x, incomparables = FALSE, fromLast = FALSE) {
    `names<-`(x, NULL)[!is_repeat(x, incomparables, fromLast)]
  },
  "base::anyDuplicated" = function(x) match(TRUE, is_repeat(x), 0L),
  "base::%in%" = function(x, table) match(x, table, 0L) != 0L,
  "base::is.element" = function(el, table) el %in% table,
  "base::union" = function(x, y) unique(c(as.vector(x), as.vector(y))),
  "base::intersect" = function(x, y) unique(as.vector(x)[x %in% y]),
  "base::setdiff" = function(x, y) unique(as.vector(x)[!x %in% y]),
  "base::tabulate" = function(bin, nbins = max(1L, bin, na.rm = TRUE)) {
    bin <- as.integer(bin)
    counts <- integer(nbins)
    for (at in bin) {
      if (!is.na(at) && at >= 1L && at <= length(counts)) counts[[at]] <- counts[[at]] + 1L
    }
    counts
  },
  "base::findInterval" = function(x, vec, rightmost.closed = FALSE, all.inside = FALSE,
                                  left.open = FALSE) {
    if (anyNA(vec) || is.unsorted(vec)) {
      stop("'vec' must be sorted non-decreasingly and not contain NAs")
    }
    x <- as.vector(x)
    last <- length(vec)
    found <- count_below(x, vec, !left.open)
    if (rightmost.closed && last > 0L) {
      found <- if (left.open) found + (x == vec[[1L]]) else found - (x == vec[[last]])
    }
    if (all.inside) pmax(pmin(found, last - 1L), 1L) else found
  },
  "base::rle" = function(x) {
    require_vector(x)
    places <- seq_along(x)
    ends <- which(!as.vector(x == x[places + 1L]) %in% TRUE)
    if (!is.null(names(x))) cannot_compile("its vector has names")
    list(lengths = diff(c(0L, ends)), values = x[ends])
  },
  "base::split" = function(x, f, drop = FALSE) {
    if (is.data.frame(x)) {
      return(lapply(group_positions(NROW(x), f, drop), function(at) x[at, , drop = FALSE]))
    }
    lapply(group_positions(length(x), f, drop), function(at) x[at])
  },
  "base::tapply" = function(X, INDEX, FUN, ..., default = NA, simplify = TRUE) {
    FUN <- match.fun(FUN)
    groups <- unname(group_positions(length(X), INDEX))
    is_filled <- lengths(groups) > 0L
    values <- unlist(lapply(groups[is_filled], function(at) FUN(X[at], ...)), use.names = FALSE)
    if (!simplify || length(values) != sum(is_filled)) cannot_compile("its result is a list")
    shape <- tapply(seq_along(X), INDEX, length)
    cells <- replace(rep(default, length(groups)), is_filled, values)
    if (is.null(names(shape))) array(cells, dim(shape), dimnames(shape)) else
      `names<-`(cells, names(shape))
  },
  "stats::ave" = function(x, ..., FUN = mean) {
    groups <- if (...length() == 0L) 1L else list(...)
    for (at in unname(group_positions(length(x), groups, drop = TRUE))) x[at] <- FUN(x[at])
    x
  },
  "base::Vectorize" = function(FUN) function(...) mapply(FUN, ...),
  "base::Map" = function(f, ...) mapply(match.fun(f), ..., SIMPLIFY = FALSE),
  "base::Filter" = function(f, x) x[which(as.logical(unlist(lapply(x, f), use.names = FALSE)))],
  "base::Reduce" = function(f, x, init, right = FALSE, accumulate = FALSE, simplify = TRUE) {
    f <- match.fun(f)
    count <- length(x)
    if (missing(init) && !usually(count > 0L)) {
      return(if (accumulate) list())
    }
    item <- function(at) x[[if (right) count + 1L - at else at]]
    used <- if (missing(init)) 1L else 0L
    state <- if (missing(init)) item(1L) else init
    advance <- function(step) {
      # `f` may keep its arguments unevaluated, so they must not change under it.
      current <- state
      following <- item(used + step)
      state <<- if (right) f(following, current) else f(current, following)
    }
    if (!accumulate) {
      for (step in seq_len(count - used)) advance(step)
      return(state)
    }
    state_at <- function(at) if (at > 1L) advance(at - 1L) else state
    states <- lapply(seq_len(count - used + 1L), state_at)
    if (right) states <- states[rev(seq_along(states))]
    if (simplify && all(lengths(states) == 1L)) unlist(states, recursive = FALSE) else states
  }
)
# nolint end
