# A named list of updates over a shared state: one function for each parameter, which takes others
# by name. Rust's `updates.rs` reads the routines.

# Checks `updates` against `init` and `data`, and gives them with `parameters` and `init`. `others`
# are further functions that may take the data.
new_updates <- function(updates, init, data, others = NULL, is_named = TRUE) {
  check_given(updates, "updates", "a named list of functions")
  if (!is.list(updates) || is.object(updates) || !has_unique_names(updates)) {
    abort_argument("updates", "a list of functions, each named after its parameter", updates)
  }
  Map(check_function, updates, paste0("updates$", names(updates)))
  data <- check_data(data)
  check_data_used(data, c(updates, others))

  init <- check_init(init, "init")
  if (!is.list(init) && length(updates) == 1L && !identical(names(init), names(updates))) {
    init <- structure(list(init), names = names(updates))
  }
  if (!has_unique_names(init)) {
    abort_argument("init", paste("a list with a value for each of", code(names(updates))), init)
  }
  check_updates_match(names(updates), names(init))
  parameters <- new_parameters(as.list(init), updates, data, is_named = is_named)
  list(updates = updates, init = parameters$init, data = data, parameters = parameters)
}

check_updates_match <- function(updated, started) {
  if (!all(updated %in% started)) {
    abort(
      "argument", "`init` has no value for ", code(setdiff(updated, started)), ".\n",
      "Give one for each entry of `updates`."
    )
  }
  if (!all(started %in% updated)) {
    abort(
      "argument", "`updates` has no function for ", code(setdiff(started, updated)), ".\n",
      "Add one, or move a fixed value from `init` to `data`."
    )
  }
}

# A routine for each update, in their order, with the `block` of the state that it belongs to. Each
# is tried on the state that the earlier ones leave, since a start that is replaced before it is
# read may be any placeholder. The updates named in `densities` give a log density, not a value.
update_routines <- function(model, densities = character()) {
  parameters <- model$parameters
  routines <- list()
  for (name in names(model$updates)) {
    fn <- model$updates[[name]]
    label <- paste0("updates$", name)
    block <- list(
      name = name, offset = parameters$offsets[[name]], size = length(parameters$blocks[[name]])
    )
    args <- bind_state(fn, parameters, model$data, label)
    routine <- new_routine(fn, args, label)
    if (name %in% densities) {
      check_log_density_output(routine)
    } else {
      places <- block_places(parameters, name)
      start <- replace(parameters$start, places, check_update_output(routine, block))
      parameters <- restart_parameters(parameters, start)
    }
    routine$block <- block
    routines[[name]] <- routine
  }
  routines
}

# As `bind_parameters()`, but an argument with a default never stands for the whole state.
bind_state <- function(fn, parameters, data, label) {
  free <- free_arguments(fn, data)
  takes_state <- any(c(names(parameters$blocks), "...") %in% free) ||
    length(required_arguments(fn, free)) > 0L
  if (takes_state) bind_parameters(fn, parameters, data, label) else data_for(fn, data)
}

check_update_output <- function(routine, block) {
  mend <- paste0("Return a new value for all of ", code(block$name), ", shaped as in `init`.")
  value <- check_output(routine, block$size, mend)
  if (!all(is.finite(value))) {
    abort(
      "update", code(routine$label), " gave ", value[!is.finite(value)][1L], " at the start.\n",
      "Check the data for missing values, and choose an `init` where every update is defined."
    )
  }
  value
}
