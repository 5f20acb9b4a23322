# Checks of users' arguments. Each returns its argument in the one form that later code expects.

`%||%` <- function(x, otherwise) if (is.null(x)) otherwise else x

abort_argument <- function(name, wanted, x) {
  abort("argument", code(name), " must be ", wanted, ", not ", describe(x), ".")
}

check_given <- function(x, name, wanted) {
  if (missing(x)) abort("argument", code(name), " is missing.\nGive ", wanted, ".")
}

is_numbers <- function(x) is.numeric(x) || is.logical(x)

is_number <- function(x) is.numeric(x) && length(x) == 1L && !is.na(x)

has_unique_names <- function(x) {
  names <- names(x)
  !is.null(names) && !is.environment(x) && !anyNA(names) && all(nzchar(names)) &&
    !anyDuplicated(names)
}

# A whole number, returned as a double so that products of counts cannot overflow.
check_count <- function(x, name, min = 1, max = .Machine$integer.max) {
  check_given(x, name, "a whole number")
  if (!is_number(x) || x != trunc(x) || x < min || x > max) {
    range <- paste("from", format_count(min), "to", format_count(max))
    abort_argument(name, paste("a whole number", range), x)
  }
  as.double(x)
}

# A finite number from `min` to `max`.
check_number <- function(x, name, min = -Inf, max = Inf) {
  if (!is_number(x) || !is.finite(x) || x < min || x > max) {
    limits <- c(if (min > -Inf) paste("at least", min), if (max < Inf) paste("at most", max))
    limits <- if (length(limits)) paste0(" of ", paste(limits, collapse = " and "))
    abort_argument(name, paste0("a finite number", limits), x)
  }
  as.double(x)
}

check_positive <- function(x, name) {
  if (!is_number(x) || !is.finite(x) || x <= 0) abort_argument(name, "a positive number", x)
  as.double(x)
}

check_flag <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) abort_argument(name, "`TRUE` or `FALSE`", x)
  isTRUE(x)
}

check_choice <- function(x, name, choices) {
  if (!is.character(x) || length(x) != 1L || !x %in% choices) {
    abort_argument(name, paste("one of", toString(paste0("\"", choices, "\""))), x)
  }
  as.vector(x)
}

check_engine <- function(engine) {
  check_choice(engine, "engine", c("auto", "native", "interpreter", "R"))
}

check_function <- function(x, name) {
  check_given(x, name, "a function")
  if (!is.function(x)) abort_argument(name, "a function", x)
  x
}

# A function that should give a log density. `dexp` itself would run, and be silently wrong.
check_log_density <- function(x, name, data = list()) {
  check_function(x, name)
  default <- formals(x)["log"]
  if ((identical(default[[1L]], FALSE) || identical(default[[1L]], as.name("F"))) &&
        !isTRUE(data[["log"]])) {
    abort(
      "bare_density", code(name), " has `log = FALSE` by default, so it gives a density and not ",
      "its log.\nWrap it, as in `function(x) dexp(x, log = TRUE)`."
    )
  }
  x
}

# A list of a function `draw`, and of log densities with these names.
check_proposal <- function(proposal, densities, wanted) {
  if (!is.list(proposal) || !identical(sort(names(proposal)), c("draw", densities))) {
    abort_argument("proposal", wanted, proposal)
  }
  check_function(proposal$draw, "proposal$draw")
  for (name in densities) check_log_density(proposal[[name]], paste0("proposal$", name))
  proposal
}

# For a function whose `...` only forces the later arguments to be named.
check_dots_empty <- function(...) {
  if (...length()) abort_unused(...names() %||% "")
}

# How a message names the first option among `...`.
first_option <- function(...) code(c(setdiff(...names(), c("", NA)), "...")[1L])

abort_unused <- function(names) {
  named <- names[!is.na(names) & nzchar(names)]
  if (!length(named)) {
    abort("unused_argument", "An argument without a name was not used.\nGive it by name.")
  }
  abort(
    "unused_argument", code(named), if (length(named) == 1L) " is" else " are", " not used.\n",
    "Check the spelling. Values for your own functions go in `data = list(...)`."
  )
}

# A named list; `NULL` is an empty one.
check_data <- function(data, name = "data") {
  if (is.environment(data)) data <- as.list(data, sorted = TRUE)
  if (!is.null(data) && !is.list(data) || length(data) && !has_unique_names(data)) {
    abort_argument(name, "a list with a different name for each entry", data)
  }
  as.list(data)
}

# Two lists, from the `arguments` of these names, that may not share a name.
check_disjoint <- function(first, second, arguments) {
  clash <- intersect(names(first), names(second))
  if (length(clash)) {
    abort(
      "argument", code(clash), " is in both ", code(arguments), ".\nRemove it from one of them."
    )
  }
}

# Refuses a result too large to hold, before any of it is allocated. Linux would grant the memory,
# and end R once it was used.
check_result_size <- function(values, mend) {
  # Any machine has this much, and asking takes milliseconds.
  if (values <= 1e7) {
    return(invisible())
  }
  # A fifth is left for R itself, and for everything else.
  bytes <- getOption("ergodic.memory") %||% (0.8 * ps::ps_system_memory()$total)
  limit <- min(check_positive(bytes, "options(ergodic.memory)") / 8, .Machine$integer.max)
  if (values > limit) {
    size <- function(values) paste(format_count(signif(values * 8 / 1e9, 3L)), "GB")
    abort(
      "memory", "This would hold ", count_of(values), " (", size(values), "), and the limit here ",
      "is ", size(limit), ".\n", mend
    )
  }
}

# The upper Cholesky factor of a covariance matrix of this order.
check_covariance <- function(x, name, order) {
  if (is.data.frame(x) || is_number(x)) x <- as.matrix(x)
  has_order <- identical(unname(dim(x)), rep(as.integer(order), 2L))
  if (!is.numeric(x) || !has_order || !all(is.finite(x))) {
    abort_argument(name, paste("a", order, "x", order, "matrix of finite numbers"), x)
  }
  x <- matrix(as.double(x), order)
  is_symmetric <- all(abs(x - t(x)) <= 1e-7 * sqrt(abs(tcrossprod(diag(x)))))
  factor <- if (is_symmetric) tryCatch(chol(x), error = function(error) NULL)
  factor %||% abort(
    "argument", code(name), " is not ", if (is_symmetric) "positive definite" else "symmetric",
    ".\nGive a covariance matrix."
  )
}
