# Parameters: how `init` gives their shapes and names, and how they and `data` reach the arguments
# of users' functions. Everywhere else they are one flat vector, in the order of `unlist(init)`.

# Describes `init`, for the named list of `functions` that will take it.
#   init       As given, but plain doubles.
#   blocks     A named list of the parameters. A vector that goes whole is one block.
#   by_name    Whether blocks go to the arguments of their names.
#   start      The flat values, `size` of them; `offsets` says where each block starts, from 0.
#   variables  A name for each flat value, if `is_named`. Making many takes long.
new_parameters <- function(init, functions, data = list(), name = "init", is_named = TRUE) {
  init <- check_init(init, name)
  free <- lapply(functions, free_arguments, data)
  by_name <- is.list(init) ||
    is.null(dim(init)) && has_unique_names(init) && all(names(init) %in% unlist(free))
  if (by_name) {
    blocks <- as.list(init)
    check_disjoint(blocks, data, c("init", "data"))
  } else {
    blocks <- list(init)
    names(blocks) <- c(setdiff(unlist(free), "..."), "x")[1L]
  }
  is_labelled <- !by_name && length(dim(init)) < 2L && has_unique_names(init)
  sizes <- lengths(blocks)
  list(
    init = init, blocks = blocks, by_name = by_name, start = unlist(blocks, use.names = FALSE),
    size = sum(sizes), offsets = cumsum(sizes) - sizes,
    variables = if (is_labelled) names(init) else if (is_named) variable_names(blocks)
  )
}

# The flat positions of a block, which is given by name or by position.
block_places <- function(parameters, block) {
  flat_places(parameters$blocks[[block]], parameters$offsets[[block]])
}

check_init <- function(init, name) {
  if (is.null(init)) {
    abort("argument", code(name), " is missing.\nGive a starting value for the parameters.")
  }
  if (!is.list(init)) {
    return(check_parameter(init, name))
  }
  if (!has_unique_names(init)) {
    abort_argument(name, "numbers, or a list with a different name for each parameter", init)
  }
  Map(check_parameter, as.list(init), paste0(name, "$", names(init)))
}

check_parameter <- function(x, name) {
  if (!is_numbers(x) || !length(x)) abort_argument(name, "a numeric vector, matrix or array", x)
  if (!all(is.finite(x))) {
    abort("argument", code(name), " holds ", x[!is.finite(x)][1L], ".\nGive finite numbers.")
  }
  plain <- as.double(x)
  if (length(dim(x)) < 2L) {
    names(plain) <- names(x)
  } else {
    attributes(plain) <- list(dim = dim(x), dimnames = dimnames(x))
  }
  plain
}

# `mu`, `z[1]` and `L[2,1]`, for a named list of values.
variable_names <- function(blocks) {
  names <- Map(function(value, name) {
    if (length(dim(value)) > 1L) {
      indices <- asplit(arrayInd(seq_along(value), dim(value)), 2L)
      paste0(name, "[", do.call(paste, c(indices, sep = ",")), "]", recycle0 = TRUE)
    } else if (length(value) == 1L) {
      name
    } else {
      paste0(name, "[", seq_along(value), "]", recycle0 = TRUE)
    }
  }, blocks, names(blocks))
  unlist(names, use.names = FALSE)
}

formals_of <- function(fn) if (is.primitive(fn)) formals(args(fn) %||% c) else formals(fn)

free_arguments <- function(fn, data) {
  names <- names(formals_of(fn))
  names[!names %in% names(data)]
}

# The arguments among `names` that have no default.
required_arguments <- function(fn, names) {
  names <- names[names != "..."]
  names[vapply(formals_of(fn)[names], function(x) is.name(x) && !nzchar(x), NA)]
}

# The entries of `data` that `fn` has arguments for.
data_for <- function(fn, data) data[names(data) %in% names(formals_of(fn))]

check_data_used <- function(data, functions, name = "data") {
  unused <- setdiff(names(data), unlist(lapply(functions, function(fn) names(formals_of(fn)))))
  if (length(unused)) {
    abort(
      "unused_data", "No function has an argument for ", code(unused), " in ", code(name), ".\n",
      "Add the argument, or remove the entry."
    )
  }
}

# All the parameters as one argument, shaped like `init`.
whole_input <- function(parameters, slot = 0L) {
  if (is.list(parameters$init)) block_inputs(parameters, slot) else new_input(parameters$init, slot)
}

block_inputs <- function(parameters, slot = 0L) {
  Map(new_input, parameters$blocks, offset = parameters$offsets, MoreArgs = list(slot = slot))
}

# The `args` of a routine in which `fn` takes the parameters and its share of `data`. A function
# that names only some parameters, as a prior may, gets only those.
bind_parameters <- function(fn, parameters, data, label, slot = 0L) {
  free <- free_arguments(fn, data)
  names <- names(parameters$blocks)
  named <- names[names %in% free]
  inputs <- if (!length(free)) {
    list()
  } else if (parameters$by_name && takes_by_name(fn, free, names)) {
    block_inputs(parameters, slot)[if ("..." %in% free) names else named]
  } else {
    structure(list(whole_input(parameters, slot)), names = if (free[1L] != "...") free[1L])
  }
  args <- c(inputs, data_for(fn, data))
  check_arguments_filled(fn, names(args), label, if (parameters$by_name) names)
  args
}

# `bind_parameters()` for each of these functions that the model has. Between them they must take
# every parameter.
bind_model <- function(model, labels) {
  bound <- sapply(intersect(labels, names(model)), simplify = FALSE, function(label) {
    bind_parameters(model[[label]], model$parameters, model$data, label)
  })
  check_parameters_used(model$parameters, bound)
  bound
}

takes_by_name <- function(fn, free, names) {
  # In `function(p, sd = 1)`, a parameter that happens to be called `sd` is still part of `p`.
  awaits_whole <- !all(names %in% free) && !free[1L] %in% names &&
    identical(required_arguments(fn, free), free[1L])
  free[1L] == "..." || any(names %in% free) && !awaits_whole
}

# R allows an argument to be missing if the function never reads it, or asks `missing()` first.
unfilled_arguments <- function(fn, filled) {
  unfilled <- required_arguments(fn, setdiff(names(formals_of(fn)), filled))
  mentioned <- if (length(unfilled)) all.names(body(fn))
  if (!"missing" %in% mentioned) intersect(unfilled, mentioned)
}

check_arguments_filled <- function(fn, filled, label, parameter_names = NULL) {
  unfilled <- unfilled_arguments(fn, filled)
  if (length(unfilled)) {
    abort(
      "argument", code(label), " has no value for ", code(unfilled), ".\n",
      "Give each argument by name, in `data` or in a list as `init`",
      if (length(parameter_names)) c(", which now has ", code(parameter_names)), "."
    )
  }
}

# A parameter that no function takes would have a flat, improper distribution. `bound` is a list of
# results of `bind_parameters()`.
check_parameters_used <- function(parameters, bound) {
  inputs <- inputs_of(do.call(c, unname(bound)))
  is_used <- logical(parameters$size)
  for (input in inputs) is_used[input_places(input)] <- TRUE
  unused <- names(parameters$blocks)[!is_used[parameters$offsets + 1L]]
  if (length(unused)) {
    abort(
      "argument", "No function has an argument for ", code(unused), " in `init`.\n",
      "Add the argument, or remove the parameter."
    )
  }
}

# Flat values for a value shaped like `init`, or flat already. Names in another order are matched.
flatten_parameters <- function(value, parameters, name) {
  order <- parameter_order(value, parameters, name)
  flat <- as.double(unlist(value, use.names = FALSE))
  if (is.null(order)) flat else flat[order]
}

# The permutation that puts `unlist(value)` in the parameters' order, or `NULL` if it is in order.
parameter_order <- function(value, parameters, name) {
  flat <- unlist(value, use.names = FALSE)
  order <- if (is_numbers(flat) && length(flat) == parameters$size) match_names(value, parameters)
  if (is.null(order)) {
    abort(
      "shape", code(name), " gives ", describe(value),
      if (has_unique_names(value)) c(" named ", code(names(value))), ", which does not match ",
      "`init`.\nGive ", count_of(parameters$size), ", for ", code(parameters$variables), "."
    )
  }
  if (is.unsorted(order)) order
}

# Where each flat parameter is in `unlist(value)`, or `NULL` if its names or lengths rule that out.
match_names <- function(value, parameters) {
  init <- parameters$init
  is_named <- function(names) {
    has_unique_names(value) && length(value) == length(names) && setequal(names(value), names)
  }
  if (is_named(names(init))) {
    owners <- rep(factor(names(value), names(init)), lengths(value))
    if (all(lengths(value)[names(init)] == lengths(init))) order(owners)
  } else if (is_named(parameters$variables)) {
    match(parameters$variables, names(value))
  } else if (!is.list(value) || is.null(names(value)) || is.null(names(init))) {
    seq_len(parameters$size)
  }
}

# For a routine whose output is parameters, such as a proposal or a draw from the prior.
in_parameter_order <- function(routine, parameters) {
  order <- parameter_order(routine$example_output, parameters, routine$label)
  if (is.null(order)) {
    return(routine)
  }
  compose_routines(list(routine), routine$label, function(call) {
    bquote(unlist(.(call), use.names = FALSE)[.(order)])
  })
}

# Flat values in the shape of `init`.
shape_parameters <- function(flat, parameters) {
  fill <- function(value, offset) {
    `attributes<-`(as.double(flat[flat_places(value, offset)]), attributes(value))
  }
  init <- parameters$init
  if (is.list(init)) Map(fill, init, parameters$offsets) else fill(init, 0L)
}

restart_parameters <- function(parameters, start) {
  init <- shape_parameters(start, parameters)
  parameters$blocks[] <- if (parameters$by_name) as.list(init) else list(init)
  parameters$init <- init
  parameters$start <- start
  parameters
}
