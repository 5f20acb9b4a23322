# What every ABC method shares: the model, and the routines that simulate from it and compare.

new_abc_model <- function(simulate, observed, log_prior, init, tolerance, summary, distance, data) {
  data <- check_data(data)
  check_function(simulate, "simulate")
  if (missing(observed)) {
    abort("argument", "`observed` is missing.\nGive the data that simulations should resemble.")
  }
  check_log_density(log_prior, "log_prior", data)
  if (missing(tolerance)) {
    abort("argument", "`tolerance` is missing.\nGive the largest distance that counts as near.")
  }
  if (!is_number(tolerance) || tolerance < 0) {
    abort_argument("tolerance", "a number of at least 0", tolerance)
  }
  parameters <- new_parameters(init, list(simulate = simulate, log_prior = log_prior), data)
  list(
    simulate = simulate, observed = observed, log_prior = log_prior,
    summary = if (!is.null(summary)) check_function(summary, "summary"),
    distance = if (!is.null(distance)) check_function(distance, "distance"),
    tolerance = as.double(tolerance), init = parameters$init, data = data, parameters = parameters
  )
}

# The routines `log_prior` and `simulator`. With `check_start`, the prior must allow `init`.
abc_routines <- function(model, check_start) {
  bound <- sapply(c("log_prior", "simulate"), simplify = FALSE, function(label) {
    bind_parameters(model[[label]], model$parameters, model$data, label)
  })
  check_parameters_used(model$parameters, bound)
  prior <- new_routine(model$log_prior, bound$log_prior, "log_prior")
  check_log_density_output(prior)
  if (check_start) check_start_density(prior)
  list(log_prior = prior, simulator = simulator_routine(model, bound$simulate))
}

# Simulates and summarises in one routine, so that the data may have any type and length. It gives
# the user's distance, or else the summary, and then has the `observed` one for Rust to compare.
simulator_routine <- function(model, args) {
  stage <- function(label, ...) {
    new_routine(model[[label]], c(list(...), data_for(model[[label]], model$data)), label)
  }
  stages <- list(simulate = new_routine(model$simulate, args, "simulate"))
  simulated <- stages$simulate$example_output
  observed <- model$observed
  if (!is.null(model$summary)) {
    observed <- stage("summary", observed)$example_output
    stages$summary <- stage("summary", simulated)
    simulated <- stages$summary$example_output
  }
  if (is.null(model$distance)) {
    observed <- check_observed(observed, stages[[length(stages)]])
  } else {
    stages$distance <- stage("distance", simulated, observed)
    check_output(stages$distance, 1L, "Combine the differences into one distance.")
    observed <- NULL
  }
  routine <- pipe_routines(stages)
  routine$observed <- observed
  routine
}

# One routine that feeds the output of each to the first argument of the next.
pipe_routines <- function(routines) {
  if (length(routines) == 1L) {
    return(routines[[1L]])
  }
  feed <- function(inner, outer) {
    outer[[2L]] <- inner
    outer
  }
  labels <- names(routines)
  compose_routines(
    routines, Reduce(function(inner, outer) paste0(outer, "(", inner, ")"), labels),
    function(...) Reduce(feed, list(...)),
    example_output = routines[[length(routines)]]$example_output
  )
}

# The observed summary as flat numbers, in the order in which `routine` gives the simulated one.
check_observed <- function(observed, routine) {
  name <- if (routine$label == "summary") "summary(observed)" else "observed"
  simulated <- routine$example_output
  if (has_unique_names(observed) && setequal(names(observed), names(simulated))) {
    observed <- observed[names(simulated)]
  }
  flat <- unlist(observed, use.names = FALSE)
  if (!is_numbers(flat) || !length(flat)) abort_argument(name, "numbers", observed)
  if (!all(is.finite(flat))) {
    abort(
      "argument", code(name), " holds ", flat[!is.finite(flat)][1L], ", so nothing can be near it.",
      "\nGive a `summary` that leaves such values out."
    )
  }
  mend <- paste0("Make it match ", code(name), ", or give a `summary` of fixed length.")
  check_output(routine, length(flat), mend)
  as.double(flat)
}
