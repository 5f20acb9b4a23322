# Where parameters may lie: `lower`, `upper` and `constraint`.

constraint_kinds <- c("simplex", "ordered", "positive_ordered", "cholesky_corr", "covariance")

# Checks them against the parameters and their start.
#   lower, upper  One bound for each flat value.
#   kinds         Each block's constraint, or "bounds".
#   constraints   What Rust's `read_transform()` reads: runs of values that are treated alike.
#   dimension     The number of values on the unconstrained scale.
new_support <- function(parameters, lower = NULL, upper = NULL, constraint = NULL) {
  lower <- expand_bound(lower, "lower", -Inf, parameters)
  upper <- expand_bound(upper, "upper", Inf, parameters)
  if (any(lower >= upper)) {
    abort(
      "argument", "`lower` is not below `upper` for ", code(parameters$variables[lower >= upper]),
      ".\nTo fix a value, move it from `init` to `data`."
    )
  }
  kinds <- expand_constraint(constraint, parameters)
  sizes <- lengths(parameters$blocks, use.names = FALSE)
  block <- rep(seq_along(sizes), sizes)
  is_both <- kinds[block] != "bounds" & (lower > -Inf | upper < Inf)
  if (any(is_both)) {
    abort(
      "argument", code(names(parameters$blocks)[unique(block[is_both])]),
      " has both a `constraint` and bounds.\nKeep one of them."
    )
  }

  changes <- function(x) x[-1L] != x[-length(x)]
  first <- which(c(TRUE, changes(block) | changes(lower) | changes(upper)))
  constraints <- list(
    kind = kinds[block[first]], lower = lower[first], upper = upper[first],
    length = c(first[-1L], parameters$size + 1) - first
  )
  lost <- (kinds == "simplex") + (kinds == "cholesky_corr") * (sizes + sqrt(sizes)) / 2 +
    (kinds == "covariance") * (sizes - sqrt(sizes)) / 2
  support <- list(
    lower = lower, upper = upper, kinds = kinds, constraints = constraints,
    dimension = parameters$size - sum(lost)
  )
  check_in_support(parameters$start, parameters, support, "init")
  support
}

expand_bound <- function(bound, name, default, parameters) {
  flat <- rep(default, parameters$size)
  if (!length(bound)) {
    return(flat)
  }
  if (is.null(names(bound))) {
    if (is.list(parameters$init) && length(parameters$init) > 1L && length(unlist(bound)) > 1L) {
      abort(
        "argument", code(name), " has no names, but `init` is a list.\n",
        "Name the parameters that it bounds, as in `", name, " = list(sigma = 0)`."
      )
    }
    return(recycle_bound(unlist(bound), name, parameters$size))
  }
  if (!has_unique_names(bound)) abort_argument(name, "named once for each parameter", bound)
  for (parameter in names(bound)) {
    places <- places_of(parameter, parameters, name)
    flat[places] <- recycle_bound(bound[[parameter]], paste0(name, "$", parameter), length(places))
  }
  flat
}

# The flat positions of a parameter, or of one variable such as `z[2]`.
places_of <- function(parameter, parameters, name) {
  if (parameter %in% parameters$variables) {
    return(match(parameter, parameters$variables))
  }
  if (!parameter %in% names(parameters$blocks)) {
    known <- if (is.list(parameters$init)) names(parameters$init) else parameters$variables
    abort(
      "argument", code(name), " names ", code(parameter), ", which is not a parameter.\n",
      "The parameters are ", code(known), "."
    )
  }
  block_places(parameters, parameter)
}

recycle_bound <- function(bound, name, size) {
  if (!is.numeric(bound) || !length(bound) || anyNA(bound) || size %% length(bound) != 0L) {
    wanted <- if (size == 1L) "a number" else paste("1 or", size, "numbers")
    abort_argument(name, paste(wanted, "(infinite for no bound)"), bound)
  }
  rep_len(as.double(bound), size)
}

expand_constraint <- function(constraint, parameters) {
  blocks <- parameters$blocks
  kinds <- rep("bounds", length(blocks))
  if (length(constraint) == 1L && length(blocks) == 1L && is.null(names(constraint))) {
    names(constraint) <- names(blocks)
  }
  if (length(constraint) && !(has_unique_names(constraint) && is.vector(constraint))) {
    abort_argument("constraint", "named by parameter, as in `list(p = \"simplex\")`", constraint)
  }
  for (name in names(constraint)) {
    if (!name %in% names(blocks)) {
      abort(
        "argument", "`constraint` names ", code(name), ", which is not a parameter.\n",
        "The parameters are ", code(names(blocks)), "."
      )
    }
    kind <- check_choice(constraint[[name]], paste0("constraint$", name), constraint_kinds)
    check_constraint_shape(kind, blocks[[name]], name)
    kinds[names(blocks) == name] <- kind
  }
  kinds
}

check_constraint_shape <- function(kind, value, name) {
  needs_matrix <- kind %in% c("cholesky_corr", "covariance")
  is_square <- is.matrix(value) && nrow(value) == ncol(value)
  if (if (needs_matrix) !is_square else sum(dim(value) > 1L) > 1L) {
    abort(
      "argument", code(name), " is ", describe(value), ", but \"", kind, "\" is for ",
      if (needs_matrix) "a square matrix" else "a vector", ".\nChange its shape in `init`."
    )
  }
}

check_has_freedom <- function(support) {
  if (support$dimension == 0) {
    abort("argument", "The constraints leave nothing to sample.\nMove fixed values to `data`.")
  }
}

# `values` are flat, and came from the argument `name`.
check_in_support <- function(values, parameters, support, name) {
  is_outside <- values < support$lower | values > support$upper
  if (any(is_outside)) {
    abort(
      "start", code(name), " is outside the bounds of ", code(parameters$variables[is_outside]),
      ".\nStart between `lower` and `upper`."
    )
  }
  for (index in which(support$kinds != "bounds")) {
    kind <- support$kinds[index]
    block <- values[block_places(parameters, index)]
    constraint <- list(kind = kind, lower = -Inf, upper = Inf, length = as.double(length(block)))
    if (!unwrap(rust_in_support(constraint, block))) {
      abort(
        "start", "In ", code(name), ", ", code(names(parameters$blocks)[index]),
        " breaks its constraint \"", kind, "\".\nGive ", switch(kind,
          simplex = "positive values that sum to 1",
          ordered = "increasing values",
          positive_ordered = "positive, increasing values",
          cholesky_corr = "a lower triangular matrix with rows of length 1, such as `diag(k)`",
          covariance = "a symmetric, positive definite matrix"
        ), "."
      )
    }
  }
}

# Another start for these parameters, as flat values.
check_start <- function(start, parameters, support, name) {
  flat <- check_parameter(flatten_parameters(start, parameters, name), name)
  check_in_support(flat, parameters, support, name)
  flat
}
