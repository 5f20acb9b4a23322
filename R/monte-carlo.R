#' Repeat a simulation
#'
#' Does what `replicate(n, simulate())` does, as compiled code and on threads.
#'
#' @param n The number of replications.
#' @param simulate A function that returns numbers, as many each time: a vector, a matrix, or a list
#'   of them. Logical values become 0 and 1, so that their mean is a probability.
#' @param data A named list of arguments for `simulate`.
#' @param ... Unused. Later arguments must be named.
#' @inheritParams target
#' @inheritParams hmc
#' @return An [ergodic_fit] with one chain of `n` independent draws. Variables take their names from
#'   the result, or else are called `value`.
#' @examples
#' # The chance that four dice show at least one six.
#' any_six <- function(dice) any(sample(6, dice, replace = TRUE) == 6)
#' monte_carlo(10000, any_six, data = list(dice = 4), seed = 1)
#'
#' walk <- function() {
#'   path <- cumsum(rnorm(100))
#'   c(end = path[100], highest = max(path))
#' }
#' head(as.matrix(monte_carlo(1000, walk, seed = 1)))
#' @export
monte_carlo <- function(n, simulate, data = list(), ..., engine = "auto", seed = NULL,
                        cores = NULL) {
  check_dots_empty(...)
  check_given(n, "n", "the number of replications")
  n <- check_count(n, "n")
  check_function(simulate, "simulate")
  data <- check_data(data)
  check_data_used(data, list(simulate))
  check_arguments_filled(simulate, names(data), "simulate")
  engine <- check_engine(engine)
  cores <- check_cores(cores)
  seed <- resolve_seed(seed)

  with_seed(seed, {
    kept <- snapshot(list(simulate = simulate, data = data))
    routine <- new_routine(simulate, data, "simulate")
    check_output(routine)
    kept$is_bare <- is.null(names(routine$example_output))
    attributes <- draws_attributes(n, 1, output_names(routine$example_output, "value"))
    run <- replicate_routine(routine, n, attributes, engine, seed, cores)
  })
  new_fit(
    run$values, "Monte Carlo simulation", run$engine,
    evaluations = n, seed = seed, target = kept
  )
}

# Calls `routine` `n` times, giving its `engine`, and its `values` with a row for each call and
# these `attributes`. Slot 0 is a column of `inputs`, which has one, or one for each call.
replicate_routine <- function(routine, n, attributes, engine, seed, cores, inputs = matrix(0)) {
  routines <- prepare_routines(list(routine = routine), engine)
  values <- replicate_prepared(routines$routine, n, attributes, seed, cores, inputs)
  list(values = values, engine = routines_engine(routines))
}

replicate_prepared <- function(routine, n, attributes, seed, cores, inputs) {
  plan <- list(
    n = n, width = length(check_output(routine)), input_width = nrow(inputs),
    attributes = attributes, seed = seed, threads = count_threads(list(routine), cores, n)
  )
  unwrap(rust_replicate(routine, inputs, plan))
}

# A name for each number in `unlist(output)`: its own where all have one, or else indexed.
output_names <- function(output, name) {
  if (is.list(output)) {
    labels <- names(output)
    if (!has_unique_names(output)) labels <- paste0(name, seq_along(output))
    parts <- lapply(output, unlist)
    return(variable_names(structure(parts, names = labels)))
  }
  if (length(dim(output)) < 2L && has_unique_names(output)) {
    return(names(output))
  }
  variable_names(structure(list(output), names = name))
}
