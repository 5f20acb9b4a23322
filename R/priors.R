# The routines of a prior, for any model that has `parameters`, `data`, and `log_prior` or
# `draw_prior`.

prior_routine <- function(model) {
  args <- bind_parameters(model$log_prior, model$parameters, model$data, "log_prior")
  routine <- new_routine(model$log_prior, args, "log_prior")
  check_log_density_output(routine)
  routine
}

# `NULL` if the model has no `draw_prior`.
prior_draw_routine <- function(model) {
  if (!is.null(model$draw_prior)) {
    in_parameter_order(bare_draw_routine(model$draw_prior, model$data), model$parameters)
  }
}

bare_draw_routine <- function(draw_prior, data) {
  args <- data_for(draw_prior, data)
  check_arguments_filled(draw_prior, names(args), "draw_prior")
  new_routine(draw_prior, args, "draw_prior")
}

# A draw that stands in for `init`. Its seed is fixed, so that building a model neither uses nor
# moves R's stream.
init_from_prior <- function(draw_prior, data, seed = 1L) {
  check_init(with_seed(seed, bare_draw_routine(draw_prior, data))$example_output, "draw_prior()")
}
