#' Predict and simulate from a state-space model
#'
#' `predict()` forecasts the times after a [particle_filter()]'s last observation. `fitted()` gives
#' the one-step predictions: each time so far, given only the observations before it. `simulate()`
#' draws whole paths, of the future from a filter, or from time 1 from a [state_space()] model.
#'
#' All cover the state, a filter's `derived` quantities, and the observations if the model has a
#' `simulate` function. `fitted()` runs the filter again.
#'
#' @param object The result of [particle_filter()], or for `simulate()` a [state_space()] model too.
#' @param horizon How many times to look ahead.
#' @param nsim The number of paths.
#' @param times The length of each path.
#' @param data Entries that replace those of the model's `data`, such as covariates that reach the
#'   end of the `horizon`. They must still start at time 1.
#' @inheritParams particle_filter
#' @return `predict()` and `fitted()` give a data frame like a filter's `states`. `simulate()` gives
#'   one with the columns `sim` and `time`, and one for each variable.
#' @examples
#' level <- state_space(
#'   initial = function(n) rnorm(n, 1100, 100),
#'   transition = function(x, t) x + rnorm(length(x), 0, 38),
#'   log_lik = function(y, x, t) dnorm(y, x, 123, log = TRUE),
#'   simulate = function(x, t) rnorm(length(x), x, 123)
#' )
#' simulate(level, times = 5, seed = 1)
#'
#' run <- particle_filter(level, Nile, seed = 1)
#' predict(run, horizon = 3, seed = 1)
#' simulate(run, nsim = 2, horizon = 3, seed = 1)
#'
#' # The share of years whose flow was within the 95% interval predicted the year before.
#' with(subset(fitted(run), variable == "y"), mean(q2.5 < Nile & Nile < q97.5))
#' @importFrom stats predict
#' @export
predict.ergodic_filter <- function(object, horizon = 1, ..., probs = object$settings$probs,
                                   data = list(), seed = NULL, cores = NULL) {
  check_dots_empty(...)
  job <- following_job(object, unobserved(horizon, "horizon", object$y), data)
  job$settings$probs <- check_probs(probs)
  run <- run_filter(job, list(simulates = TRUE), seed, cores)
  warn_of_undefined_paths(run$summaries)
  states_frame(run)
}

#' @rdname predict.ergodic_filter
#' @importFrom stats fitted
#' @export
fitted.ergodic_filter <- function(object, ..., probs = object$settings$probs, cores = NULL) {
  check_dots_empty(...)
  job <- unclass(object)[c("model", "y", "params", "derived", "settings")]
  job$settings$probs <- check_probs(probs)
  states_frame(run_filter(job, list(predicts = TRUE, simulates = TRUE), object$seed, cores))
}

#' @rdname predict.ergodic_filter
#' @importFrom stats simulate
#' @export
simulate.ergodic_filter <- function(object, nsim = 1, seed = NULL, ..., horizon = 1, data = list(),
                                    cores = NULL) {
  check_dots_empty(...)
  nsim <- check_particles(nsim, "nsim")
  job <- following_job(object, unobserved(horizon, "horizon", object$y), data)
  seed <- resolve_seed(seed)
  # Paths that start from one particle must still part, so each gets a particle of its own.
  job$settings$particles <- count <- max(nsim, few_particles)
  rows <- with_seed(seed, resample_rows(job$last$weights, count))
  job$last$x <- if (is.matrix(job$last$x)) job$last$x[rows, , drop = FALSE] else job$last$x[rows]
  job$last$weights <- rep(1 / count, count)
  simulate_paths(job, nsim, seed, cores)
}

#' @rdname predict.ergodic_filter
#' @importFrom stats simulate
#' @export
simulate.ergodic_state_space <- function(object, nsim = 1, seed = NULL, ..., times,
                                         params = list(), engine = NULL, cores = NULL) {
  check_dots_empty(...)
  nsim <- check_particles(nsim, "nsim")
  check_given(times, "times", "the length of each path")
  settings <- filter_settings(max(nsim, few_particles), 0, "systematic")
  settings$engine <- check_engine(engine %||% object$engine)
  job <- list(
    model = object, y = unobserved(times, "times"), params = check_params(params, object),
    derived = NULL, settings = settings
  )
  simulate_paths(job, nsim, seed, cores)
}

# Missing observations for `times` times, with the columns of `y`.
unobserved <- function(times, name, y = cbind(NA)) {
  matrix(NA_real_, check_count(times, name, max = 1e7), ncol(y), dimnames = dimnames(y))
}

# With nothing observed the weights stay equal, so a filter's trajectories are independent paths.
simulate_paths <- function(job, nsim, seed, cores) {
  job$settings[c("resample_below", "probs")] <- list(0, numeric())
  run <- run_filter(job, list(trajectories = nsim, simulates = TRUE), seed, cores)
  warn_of_undefined_paths(run$trajectories)
  paths <- aperm(paths_array(run$trajectories, run$times, run$plan$variables), c(2L, 1L, 3L))
  columns <- lapply(seq_along(run$plan$variables), function(index) as.vector(paths[, , index]))
  columns <- c(list(rep(seq_len(nsim), each = length(run$times)), rep(run$times, nsim)), columns)
  list2DF(structure(columns, names = make.unique(c("sim", "time", run$plan$variables))))
}

warn_of_undefined_paths <- function(values) {
  if (anyNA(values)) {
    warn(
      "undefined", "The model gave NA or NaN at some of these times.\n",
      "If it reads covariates, give ones that reach that far in `data`."
    )
  }
}
