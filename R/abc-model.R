# What every ABC method shares: the model, and the routines that simulate from it and compare.

# `prior` is a named list of `log_prior`, `draw_prior` or both. `scale` is as the user gave it.
new_abc_model <- function(simulate, observed, prior, init, summary, distance, scale, data) {
  check_function(simulate, "simulate")
  check_given(observed, "observed", "the data that simulations should resemble")
  scale <- scale %||% FALSE
  if (!isFALSE(scale) && !is.null(distance)) abort_own_distance("scale")
  takers <- c(list(simulate = simulate), prior[names(prior) == "log_prior"])
  parameters <- new_parameters(init, takers, data)
  c(list(simulate = simulate, observed = observed), prior, list(
    summary = if (!is.null(summary)) check_function(summary, "summary"),
    distance = if (!is.null(distance)) check_function(distance, "distance"),
    scale = scale, init = parameters$init, data = data, parameters = parameters
  ))
}

abort_own_distance <- function(name) {
  abort(
    "argument", code(name), " works on the summaries, which your `distance` hides.\n",
    "Leave out one of the two."
  )
}

check_tolerance <- function(tolerance) {
  check_given(tolerance, "tolerance", "the largest distance that counts as near")
  if (!is_number(tolerance) || tolerance < 0) {
    abort_argument("tolerance", "a number of at least 0", tolerance)
  }
  as.double(tolerance)
}

check_budget <- function(max_simulations, least = 1) {
  if (identical(max_simulations, Inf)) max_simulations <- 2^53
  check_count(max_simulations, "max_simulations", least, 2^53)
}

# The routines `simulator`, and `log_prior` and `draw_prior` where the model has them. With
# `check_start`, the prior must allow `init`.
abc_routines <- function(model, check_start = FALSE) {
  bound <- bind_model(model, c("log_prior", "simulate"))
  routines <- list()
  if (!is.null(model$log_prior)) {
    routines$log_prior <- prior_routine(model)
    if (check_start) check_start_density(routines$log_prior)
  }
  routines$draw_prior <- prior_draw_routine(model)
  c(routines, list(simulator = simulator_routine(model, bound$simulate)))
}

# Gives the prepared `simulator` the `factors` that multiply each summary's difference, and the
# number of simulations that this `spent`.
scale_summaries <- function(routines, model, cores) {
  simulator <- routines$simulator
  count <- length(simulator$observed)
  scale <- if (isFALSE(model$scale)) 1 else model$scale
  spent <- 0
  if (isTRUE(scale)) {
    spent <- pilot_simulations
    scale <- pilot_scales(routines, model, cores)
  } else if (has_unique_names(scale) && setequal(names(scale), names(simulator$example_output))) {
    scale <- rep(scale[names(simulator$example_output)], lengths(simulator$example_output))
  }
  factors <- if (count) 1 / check_scales(scale, "scale", count)
  routines$simulator <- c(simulator, list(factors = factors, spent = spent))
  routines
}

pilot_simulations <- 1000

# The spread of each summary over simulations from the prior, or else at the start.
pilot_scales <- function(routines, model, cores) {
  repeated <- function(routine, inputs) {
    n <- pilot_simulations
    matrix(replicate_prepared(routine, n, list(), resolve_seed(NULL), cores, inputs), n)
  }
  inputs <- cbind(model$parameters$start)
  if (!is.null(routines$draw_prior)) {
    inputs <- t(repeated(routines$draw_prior, matrix(0)))
    outside <- colSums(inputs < model$support$lower | inputs > model$support$upper)
    inputs <- cbind(inputs[, which(outside == 0), drop = FALSE], model$parameters$start)
    inputs <- inputs[, rep_len(seq_len(ncol(inputs)), pilot_simulations), drop = FALSE]
  }
  apply(repeated(routines$simulator, inputs), 2L, function(summary) {
    summary <- summary[is.finite(summary)]
    # The median deviation is zero if over half the values are equal, as counts often are.
    spreads <- c(stats::mad(summary), stats::sd(summary), 1)
    spreads[is.finite(spreads) & spreads > 0][1L]
  })
}

# What a fit reports of the scales, which a later run may take as its `scale`.
scales_used <- function(routines, model) if (!isFALSE(model$scale)) 1 / routines$simulator$factors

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
