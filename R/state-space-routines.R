# The routines of a state-space model, for Rust's `Particles`. Their input slices are:
#   0  The state.
#   1  The time, followed by its observation.
#   2  The unknown parameters, under `pmmh()`.
#   3  The state that a guided proposal drew.

# `values` fill further arguments, and `reported` is a named list of functions to report beside the
# state. `log_lik` is left out if nothing is observed, and `initial` if the filter carries on from
# the `last` of an earlier one.
#
# A few particles are enough for examples, unless the model is written for a fixed number of them:
# then it fails on the few, and is tried with `particles`, where a true fault is raised.
state_space_routines <- function(model, y, values, particles, reported = list(), last = NULL) {
  build <- function(rows) build_state_space_routines(model, y, values, rows, reported, last)
  routines <- if (particles > few_particles) {
    tryCatch(suppressWarnings(build(few_particles)), error = function(error) NULL)
  }
  routines <- routines %||% build(particles)
  if (ncol(y) > 1L && !is.null(routines$log_lik)) check_observation_whole(routines$log_lik)
  routines
}

few_particles <- 37

# The times of the rows of `y`.
times_of <- function(y, last = NULL) (last$time %||% 0L) + seq_len(nrow(y))

# Slot 1 for each time, by columns.
series_of <- function(y, last = NULL) rbind(times_of(y, last), t(y))

build_state_space_routines <- function(model, y, values, rows, reported, last) {
  routine_of <- function(fn, label, ...) {
    new_routine(fn, bind_leading(fn, list(...), values, label), label)
  }
  times <- times_of(y, last)
  time_input <- function(row) new_input(times[row], slot = 1L, range = as.double(range(times)))

  routines <- list()
  if (is.null(last)) {
    count <- new_input(as.integer(rows), row_count = TRUE)
    routines$initial <- routine_of(model$initial, "initial", n = count)
    state <- particle_example(routines$initial, rows)
  } else {
    living <- rep_len(which(last$weights > 0), rows)
    state <- if (is.matrix(last$x)) last$x[living, , drop = FALSE] else last$x[living]
  }
  routines$transition <- transition_routine(state, function(x) {
    routine_of(model$transition, "transition", x = x, t = time_input(1L))
  })
  x <- new_input(routines$transition$state, by_row = TRUE)

  # Only a row of unequal values can show that `log_lik` recycles it.
  is_varied <- rowSums(y != y[, 1L], na.rm = TRUE) > 0
  first <- match(TRUE, if (any(is_varied)) is_varied else is_observed(y))
  if (!is.na(first)) {
    seen <- new_input(structure(y[first, ], names = colnames(y)), slot = 1L, offset = 1L)
    t <- time_input(first)
    routines$log_lik <- routine_of(model$log_lik, "log_lik", y = seen, x = x, t = t)
    check_particle_densities(routines$log_lik, rows)
    routines <- c(routines, guide_routines(model$proposal, routine_of, x, seen, t))
  }
  for (label in names(reported)) {
    routines[[label]] <- routine_of(reported[[label]], label, x = x, t = time_input(1L))
    check_particle_rows(routines[[label]], rows, allow_list = TRUE)
  }
  routines
}

# The routine that `build` makes from the particles' input, with an example of the `state` that it
# leaves. A logical state stays so only if the transition keeps it so.
transition_routine <- function(state, build) {
  transition <- build(new_input(state, by_row = TRUE))
  if (is.logical(state) && !is.logical(transition$example_output)) {
    state[] <- as.double(state)
    transition <- build(new_input(state, by_row = TRUE))
  }
  name <- c(setdiff(names(formals_of(transition$fn)), "..."), "x")[1L]
  transition <- keep_columns(transition, state)
  state[] <- as.vector(transition$example_output, typeof(state))
  if (is.matrix(state)) colnames(state) <- colnames(state) %||% colnames(transition$example_output)
  c(transition, list(state = state, state_name = name))
}

# A guided proposal's draw, and the log of the factor that corrects its weight; none for `NULL`.
guide_routines <- function(proposal, routine_of, x, y, t) {
  if (is.null(proposal)) {
    return(list())
  }
  draw <- keep_columns(routine_of(proposal$draw, "proposal$draw", x = x, y = y, t = t), x$example)
  drawn <- replace(x$example, TRUE, as.vector(draw$example_output, typeof(x$example)))
  to <- new_input(drawn, slot = 3L, by_row = TRUE)
  densities <- list(
    routine_of(proposal$log_transition, "proposal$log_transition", to = to, from = x, t = t),
    routine_of(proposal$log_density, "proposal$log_density", to = to, from = x, y = y, t = t)
  )
  for (density in densities) check_particle_densities(density, NROW(drawn))
  ratio <- compose_routines(
    densities, "proposal$log_transition - proposal$log_density",
    function(transition, proposal) bquote(c(.(transition)) - c(.(proposal)))
  )
  list(proposal_step = draw, proposal_ratio = ratio)
}

check_particle_densities <- function(routine, rows) {
  check_output(routine, rows, "Return one for each particle; `rowSums()` adds up the parts of one.")
}

# An example of the state, the number of `columns` that each reported function gives, and a name
# for each column of all these. Simulated observations are named as the columns of `y` are.
state_space_shapes <- function(routines, y) {
  column_names <- function(value, name) {
    columns <- seq_len(NCOL(value))
    fallback <- if (length(columns) == 1L) name else paste0(name, "[", columns, "]")
    own <- if (is.matrix(value)) colnames(value)
    if (name == "y" && length(columns) == ncol(y)) own <- own %||% colnames(y)
    if (is.null(own)) fallback else ifelse(is.na(own) | !nzchar(own), fallback, own)
  }
  part_names <- function(output, name) {
    parts <- if (is.list(output)) output else structure(list(output), names = name)
    labels <- if (has_unique_names(parts)) names(parts) else paste0(name, seq_along(parts))
    unlist(Map(column_names, parts, labels), use.names = FALSE)
  }
  labels <- c(derived = "derived", simulate = "y")
  labels <- labels[names(labels) %in% names(routines)]
  reported <- Map(function(routine, name) part_names(routine$example_output, name),
                  routines[names(labels)], labels)
  state <- routines$transition$state
  names <- c(column_names(state, routines$transition$state_name), unlist(reported))
  list(
    state = state, dimension = NCOL(state), columns = lapply(reported, length),
    variables = make.unique(unname(names))
  )
}

is_observed <- function(y) rowSums(!is.na(y)) > 0

# The `args` that give `fn` the `leading` inputs by position, and its share of `values` by name.
bind_leading <- function(fn, leading, values, label) {
  names <- names(formals_of(fn))
  # In `derived = plogis`, the second argument is an option of the package's, and not the time.
  if (isNamespace(environment(fn) %||% .BaseNamespaceEnv)) {
    names <- names[seq_along(names) == 1L | names %in% required_arguments(fn, names)]
  }
  dots <- match("...", names, 0L)
  if (dots) names <- c(names[seq_len(dots - 1L)], character(length(leading)))
  taken <- seq_len(min(length(names), length(leading)))
  clash <- match(TRUE, names[taken] %in% names(values))
  if (!is.na(clash)) {
    abort(
      "argument", code(names[clash]), " is in `params` or `data`, but ", code(label), " gets ",
      code(names(leading)[clash]), " in that place.\nStart its arguments with (",
      toString(names(leading)), "), and put ", code(names[clash]), " after them."
    )
  }
  args <- c(structure(leading[taken], names = names[taken]), data_for(fn, values))
  unfilled <- unfilled_arguments(fn, names(args))
  if (length(unfilled)) {
    abort(
      "argument", code(label), " has no value for ", code(unfilled), ".\n",
      "Give it in `params` or `data`, or as an unknown in the `init` of `pmmh()`."
    )
  }
  args
}

# Checks that the example output has one row for each particle.
check_particle_rows <- function(routine, rows, allow_list = FALSE) {
  output <- routine$example_output
  fits <- function(part) is_numbers(part) && length(dim(part)) <= 2L && NROW(part) == rows
  parts <- if (allow_list && is.list(output)) output else list(output)
  if (!length(unlist(parts, use.names = FALSE)) || !all(vapply(parts, fits, NA))) {
    abort(
      "output", code(routine$label), " returned ", describe(output), " for ",
      count_of(rows, "particle"), ".\nReturn a numeric vector with an element for each particle, ",
      "or a matrix with a row for each, as from `rep(0, n)` or `cbind()`."
    )
  }
}

# The state that `initial` drew, bare but for its columns. Whole numbers may not stay whole.
particle_example <- function(initial, rows) {
  check_particle_rows(initial, rows)
  output <- initial$example_output
  state <- as.vector(output, if (is.logical(output)) "logical" else "double")
  if (is.matrix(output)) matrix(state, rows, dimnames = list(NULL, colnames(output))) else state
}

# Checks that `transition` keeps the state's shape, and puts named columns back in their order.
keep_columns <- function(transition, state) {
  check_particle_rows(transition, NROW(state))
  output <- transition$example_output
  if (NCOL(output) != NCOL(state)) {
    abort(
      "output", code(transition$label), " returned ", count_of(NCOL(output), "column"),
      ", but `initial` returned ", NCOL(state), ".\nKeep the state's shape."
    )
  }
  order <- match(colnames(state), colnames(output))
  if (length(order) && !anyNA(order) && !anyDuplicated(order) && is.unsorted(order)) {
    reorder <- function(call) bquote(.(call)[, .(order), drop = FALSE])
    output <- output[, order, drop = FALSE]
    return(compose_routines(list(transition), transition$label, reorder, output))
  }
  transition
}

# R recycles a vector `y` down the particles without a word. Equal particles then differ in weight.
check_observation_whole <- function(log_lik) {
  if (log_lik$is_random) {
    return(invisible())
  }
  example <- function(input) {
    value <- input$example
    if (input$by_row) {
      value[] <- rep(as.matrix(value)[1L, ], each = NROW(value))
    } else if (input$offset > 0L) {
      value[is.na(value)] <- value[!is.na(value)][1L]
    }
    value
  }
  values <- lapply(log_lik$args, fill_inputs, example)
  result <- as.double(suppressWarnings(evaluate_routine(log_lik, values)))
  if (!isTRUE(all.equal(result, rep(result[1L], length(result))))) {
    abort(
      "output", "`log_lik` gives different values for equal particles: R is recycling the columns ",
      "of `y` along them.\nUse `y[1]`, `y[2]` and so on. If `y` is one series, give it as a vector."
    )
  }
}
