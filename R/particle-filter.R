#' The particle filter
#'
#' Follows the hidden state of a [state_space()] model through a series of observations, and
#' estimates their likelihood without bias. At each time the particles move by `transition`, or by
#' the model's guided `proposal`, and their weights are multiplied by the likelihood. They are
#' resampled when the weights are uneven. `update()` carries a filter on as new observations arrive.
#'
#' Memory grows with the number of particles, and not with the number of times, unless you `keep`
#' them.
#'
#' @section When the particles fail:
#' A log likelihood of `NaN` gives its particle a weight of zero, with a warning. If every weight is
#' zero, the filter stops with a warning that names the time, `log_lik` is `-Inf`, and `states` is
#' `NA` from then on. It also warns when nearly all the weight falls on one particle.
#'
#' @section Smoothing:
#' `states` describes each time given the observations up to then. `trajectories` are paths of the
#' state given all of them, found by following the last particles' ancestors. The further back they
#' go, the more of them coincide: the filter warns if they start from fewer than ten particles.
#'
#' @param model A [state_space()] model.
#' @param y The observations: a vector, or a matrix or data frame with a row for each time. A row
#'   reaches `log_lik` as a named vector. One that is all `NA` is skipped; if only some of it is,
#'   `log_lik` must deal with that.
#' @param ... Unused. Later arguments must be named.
#' @param particles The number of particles.
#' @param params A named list of values for the further arguments of the model's functions.
#' @param resample_below Resample when the effective sample size falls below this share of the
#'   particles: 0 is never, and 1 is at every step.
#' @param resampling `"systematic"`, `"stratified"`, `"residual"` or `"multinomial"`.
#' @param probs The probabilities of the quantiles to report, or `NULL` for none.
#' @param keep The times at which to keep the particles. Time 0 is the prior.
#' @param derived Optionally, `function(x, t)`, which gives further quantities to report for each
#'   particle: a vector, a matrix with named columns, or a named list of vectors.
#' @param trajectories The number of smoothed paths to draw; `TRUE` is 100.
#' @param engine By default, the model's. See [target()].
#' @inheritParams hmc
#' @return An `ergodic_filter`, which is a list of:
#' * `log_lik`: the log of the estimated likelihood.
#' * `log_predictive`: its terms, the log density of each observation given those before it.
#' * `states`: a data frame with a row for each variable at each time from 1, given the observations
#'   up to then. Its columns are `time`, `variable`, `mean`, `sd`, the weights' `ess`, and a
#'   quantile for each of `probs`, named as `q2.5` is.
#' * `particles`: a list named by the times in `keep`. Each entry has `predicted` and `filtered`,
#'   before and after that time's observation, and each of these has the state `x`, the `derived`
#'   quantities and `weights` that sum to 1. With a guided proposal there is no `predicted`.
#' * `trajectories`: an array of path by time by variable, if asked for. `update()` drops it.
#' * `last`: the `time`, the state `x` and the `weights` at the end.
#' * `collapsed_at`: the time at which every weight was zero, or `NA`.
#' * `undefined`: how many log likelihoods were `NaN`.
#' * `engine`: what really ran, `"native"`, `"interpreter"` or `"R"`.
#' * `model`, `y`, `params`, `derived`, `settings` and `seed`: how it was run.
#' @seealso [predict()][predict.ergodic_filter] for forecasts, and [pmmh()] for unknown parameters.
#' @examples
#' drifting <- state_space(
#'   initial = function(n) rnorm(n, 0, 4),
#'   transition = function(beta, t, variance) beta + rnorm(length(beta), 0, sqrt(variance)),
#'   log_lik = function(y, beta, t, x) dbinom(y, 1, plogis(beta * x[t]), log = TRUE),
#'   data = list(x = dynamic_logit$x)
#' )
#' run <- particle_filter(
#'   drifting, dynamic_logit$y,
#'   params = list(variance = 0.05), keep = 1, seed = 1
#' )
#' run
#' matplot(run$states[c("q2.5", "mean", "q97.5")], type = "l", ylab = "beta")
#' with(run$particles[["1"]]$filtered, weighted.mean(x, weights))
#'
#' # The first 100 observations, smoothed, and then one more.
#' early <- particle_filter(
#'   drifting, dynamic_logit$y[1:100],
#'   params = list(variance = 0.05), trajectories = 50, seed = 1
#' )
#' matplot(t(early$trajectories[, , "beta"]), type = "l", ylab = "beta")
#' update(early, dynamic_logit$y[101], seed = 1)
#' @export
particle_filter <- function(model, y, ..., particles = 10000, params = list(), resample_below = 0.5,
                            resampling = "systematic", probs = c(0.025, 0.5, 0.975), keep = NULL,
                            derived = NULL, trajectories = 0, engine = NULL, seed = NULL,
                            cores = NULL) {
  check_dots_empty(...)
  check_state_space(model)
  y <- check_observations(y)
  settings <- filter_settings(particles, resample_below, resampling)
  settings$probs <- check_probs(probs)
  settings$engine <- check_engine(engine %||% model$engine)
  report <- list(
    keep = check_keep(keep, 0:nrow(y)), trajectories = check_trajectories(trajectories, 100)
  )
  if (!is.null(derived)) check_function(derived, "derived")
  params <- check_params(params, model, derived)
  job <- list(model = model, y = y, params = params, derived = derived, settings = settings)
  new_filter(job, run_filter(job, report, seed, cores))
}

#' @rdname particle_filter
#' @param object The result of `particle_filter()`.
#' @param data Entries that replace those of the model's `data`, such as covariates that now reach
#'   further. Times count on from the last one, so covariates must still start at time 1.
#' @importFrom stats update
#' @export
update.ergodic_filter <- function(object, y, ..., data = list(), keep = NULL, seed = NULL,
                                  cores = NULL) {
  check_dots_empty(...)
  job <- following_job(object, check_later_observations(y, object$y), data)
  report <- list(keep = check_keep(keep, times_of(job$y, job$last)))
  later <- new_filter(job, run_filter(job, report, seed, cores))
  for (field in c("log_lik", "undefined")) later[[field]] <- object[[field]] + later[[field]]
  for (field in c("log_predictive", "particles")) {
    later[[field]] <- c(object[[field]], later[[field]])
  }
  later$y <- rbind(object$y, later$y)
  states <- list2DF(Map(c, object$states, later$states))
  by_variable <- order(match(states$variable, states$variable))
  later$states <- list2DF(lapply(states, `[`, by_variable))
  later
}

# New observations, with the columns of the `earlier` ones. A vector as long as a row is one row.
check_later_observations <- function(y, earlier) {
  check_given(y, "y", "the new observations")
  is_row <- is.atomic(y) && is.null(dim(y)) && length(y) == ncol(earlier)
  match_columns(check_observations(if (is_row) t(y) else y), earlier)
}

match_columns <- function(y, earlier) {
  names <- colnames(earlier)
  is_named <- ncol(y) > 1L && !is.null(names) && !is.null(colnames(y))
  if (ncol(y) != ncol(earlier) || is_named && !setequal(colnames(y), names)) {
    abort(
      "argument", "`y` does not have the columns of the observations so far.\nGive ",
      if (is.null(names)) count_of(ncol(earlier), "column") else code(names), "."
    )
  }
  if (is_named && !identical(colnames(y), names)) y <- y[, names, drop = FALSE]
  structure(y, dimnames = list(NULL, names))
}

filter_settings <- function(particles, resample_below, resampling) {
  schemes <- c("systematic", "stratified", "residual", "multinomial")
  list(
    particles = check_particles(particles, "particles"),
    resample_below = check_number(resample_below, "resample_below", 0, 1),
    resampling = check_choice(resampling, "resampling", schemes)
  )
}

# R may make a few numbers for each particle before the size of a state is known.
check_particles <- function(count, name) {
  count <- check_count(count, name)
  check_result_size(7 * count, paste0("Use a smaller ", code(name), "."))
  count
}

check_probs <- function(probs) {
  if (!is.null(probs) && (!is.numeric(probs) || anyNA(probs) || any(probs < 0 | probs > 1))) {
    abort_argument("probs", "probabilities, or `NULL`", probs)
  }
  unique(as.double(probs))
}

check_keep <- function(keep, times) {
  if (!is.null(keep) && (!is.numeric(keep) || !all(keep %in% times))) {
    wanted <- paste("times from", format_count(min(times)), "to", format_count(max(times)))
    abort_argument("keep", wanted, keep)
  }
  sort(unique(as.double(keep)))
}

# A count, where `TRUE` stands for `usual`.
check_trajectories <- function(trajectories, usual, max = .Machine$integer.max) {
  if (isTRUE(trajectories) || isFALSE(trajectories)) trajectories <- usual * trajectories
  check_count(trajectories, "trajectories", 0, max)
}
