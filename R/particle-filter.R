#' The bootstrap particle filter
#'
#' Follows the hidden state of a [state_space()] model through a series of observations, and
#' estimates their likelihood without bias. At each time the particles move by `transition`, and
#' their weights are multiplied by the likelihood. They are resampled when the weights are uneven.
#'
#' Memory grows with the number of particles, and not with the number of times, unless you `keep`
#' them.
#'
#' @section When the particles fail:
#' A log likelihood of `NaN` gives its particle a weight of zero, with a warning. If every weight is
#' zero, the filter stops with a warning that names the time, `log_lik` is `-Inf`, and `states` is
#' `NA` from then on. It also warns when nearly all the weight falls on one particle.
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
#' @param engine By default, the model's. See [target()].
#' @inheritParams hmc
#' @return An `ergodic_filter`, which is a list of:
#' * `log_lik`: the log of the estimated likelihood.
#' * `states`: a data frame with a row for each variable at each time from 1, given the observations
#'   up to then. Its columns are `time`, `variable`, `mean`, `sd`, the weights' `ess`, and a
#'   quantile for each of `probs`, named as `q2.5` is.
#' * `particles`: a list named by the times in `keep`. Each entry has `predicted` and `filtered`,
#'   before and after that time's observation, and each of these has the state `x`, the `derived`
#'   quantities and `weights` that sum to 1.
#' * `collapsed_at`: the time at which every weight was zero, or `NA`.
#' * `undefined`: how many log likelihoods were `NaN`.
#' * `engine`: what really ran, `"native"`, `"interpreter"` or `"R"`.
#' * `model`, `y`, `params`, `settings` and `seed`: how it was run.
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
#' @export
particle_filter <- function(model, y, ..., particles = 10000, params = list(), resample_below = 0.5,
                            resampling = "systematic", probs = c(0.025, 0.5, 0.975), keep = NULL,
                            derived = NULL, engine = NULL, seed = NULL, cores = NULL) {
  check_dots_empty(...)
  if (missing(model) || !inherits(model, "ergodic_state_space")) {
    abort("argument", "`model` is not a state-space model.\nMake one with `state_space()`.")
  }
  y <- check_observations(y)
  settings <- filter_settings(particles, resample_below, resampling)
  report <- list(probs = check_probs(probs), keep = check_keep(keep, nrow(y)))
  if (!is.null(derived)) check_function(derived, "derived")
  params <- check_params(params, model, derived)
  engine <- check_engine(engine %||% model$engine)
  cores <- check_cores(cores)
  seed <- resolve_seed(seed)

  with_seed(seed, {
    kept <- snapshot(model)
    routines <- state_space_routines(model, y, c(params, model$data), derived, settings$particles)
    shapes <- filter_shapes(routines)
    check_filter_size(settings$particles, length(shapes$variables), length(report$keep))
    routines <- prepare_routines(routines, engine)
    # Rust gives a thread no fewer particles than this.
    threads <- count_threads(routines, cores, settings$particles %/% 4096)
    plan <- c(settings, report, shapes, list(seed = seed, threads = threads, times = nrow(y)))
    run <- unwrap(rust_particle_filter(routines, rbind(seq_len(nrow(y)), t(y)), plan))
  })
  warn_of_failed_particles(run, settings$particles)
  structure(
    list(
      log_lik = run$log_lik, states = states_frame(run, shapes$variables, report$probs, nrow(y)),
      particles = kept_particles(run$snapshots, shapes),
      collapsed_at = as.integer(run$collapsed_at), undefined = run$undefined,
      engine = routines_engine(routines), model = kept, y = y, params = params,
      settings = settings, seed = seed
    ),
    class = "ergodic_filter"
  )
}

filter_settings <- function(particles, resample_below, resampling) {
  schemes <- c("systematic", "stratified", "residual", "multinomial")
  list(
    particles = check_count(particles, "particles"),
    resample_below = check_number(resample_below, "resample_below", 0, 1),
    resampling = check_choice(resampling, "resampling", schemes)
  )
}

check_probs <- function(probs) {
  if (length(probs) && (!is.numeric(probs) || anyNA(probs) || any(probs < 0 | probs > 1))) {
    abort_argument("probs", "probabilities, or `NULL`", probs)
  }
  unique(as.double(probs))
}

check_keep <- function(keep, times) {
  if (length(keep) && (!is.numeric(keep) || !all(keep %in% 0:times))) {
    abort_argument("keep", paste("times from 0 to", format_count(times)), keep)
  }
  unique(as.double(keep))
}

check_params <- function(params, model, derived) {
  params <- check_data(if (is.numeric(params)) as.list(params) else params, "params")
  clash <- intersect(names(params), names(model$data))
  if (length(clash)) {
    abort("argument", code(clash), " is in both `params` and `data`.\nRemove it from one of them.")
  }
  functions <- Filter(is.function, c(unclass(model), derived))
  check_data_used(params, functions, "params")
  check_data_used(model$data, functions)
  params
}

# Refuses at once a filter whose particles, with their weights and copies, could not be held.
check_filter_size <- function(particles, variables, kept_times) {
  values <- particles * (3 * variables + 4 + 2 * kept_times * (variables + 2))
  check_result_size(values, "Use fewer `particles`, or `keep` fewer times.")
}

# The columns of the state and of the derived quantities, and a name for each.
filter_shapes <- function(routines) {
  column_names <- function(value, name) {
    columns <- seq_len(NCOL(value))
    fallback <- if (length(columns) == 1L) name else paste0(name, "[", columns, "]")
    own <- if (is.matrix(value)) colnames(value)
    if (is.null(own)) fallback else ifelse(is.na(own) | !nzchar(own), fallback, own)
  }
  state <- routines$initial$state
  derived <- routines$derived$example_output
  parts <- if (is.list(derived)) derived else if (!is.null(derived)) list(derived = derived)
  labels <- if (has_unique_names(parts)) names(parts) else paste0("derived", seq_along(parts))
  derived_names <- unlist(Map(column_names, parts, labels[seq_along(parts)]), use.names = FALSE)
  list(
    state = state, dimension = NCOL(state), derived_columns = length(derived_names),
    variables = make.unique(c(column_names(state, routines$initial$state_name), derived_names))
  )
}

warn_of_failed_particles <- function(run, particles) {
  undefined <- if (run$undefined > 0) {
    c("`log_lik` gave NA or NaN ", count_of(run$undefined, "time"), ", each a weight of zero.")
  }
  # With few particles, one of them often has half the weight by chance.
  lonely <- if (particles >= 100) which(run$ess < 2)
  if (!is.na(run$collapsed_at)) {
    warn(
      "collapse", "Every particle had a weight of zero at time ", format_count(run$collapsed_at),
      ", so `log_lik` is -Inf. ", undefined,
      "\nCheck that the model can give that observation, or use more `particles`.",
      fields = list(time = run$collapsed_at)
    )
    return(invisible())
  }
  if (length(undefined)) {
    warn(
      "undefined", undefined,
      "\nKeep the state where the likelihood is defined, or return -Inf where it is not."
    )
  }
  if (length(lonely)) {
    warn(
      "degenerate", "Nearly all the weight fell on one particle at ",
      count_of(length(lonely), "time"), ", first at time ", format_count(lonely[1L]),
      ", so the estimates are unreliable.\n",
      "Look for an outlier there, or use more `particles` or a higher `resample_below`.",
      fields = list(time = lonely[1L])
    )
  }
}

# One variable after another, each over all times. Times from a collapse on are NA.
states_frame <- function(run, variables, probs, times) {
  figures <- c("mean", "sd", paste0("q", 100 * probs, recycle0 = TRUE))
  values <- array(NA_real_, c(length(figures), length(variables), times))
  values[seq_along(run$summaries)] <- run$summaries
  columns <- lapply(seq_along(figures), function(figure) {
    c(t(matrix(values[figure, , ], ncol = times)))
  })
  names(columns) <- figures
  list2DF(c(
    list(time = rep(seq_len(times), length(variables)), variable = rep(variables, each = times)),
    columns[1:2], list(ess = rep(run$ess[seq_len(times)], length(variables))), columns[-(1:2)]
  ))
}

kept_particles <- function(snapshots, shapes) {
  kept <- lapply(snapshots, function(snapshot) {
    rows <- length(snapshot$filtered)
    x <- as.vector(snapshot$state, typeof(shapes$state))
    if (is.matrix(shapes$state)) x <- matrix(x, rows, dimnames = dimnames(shapes$state))
    derived <- if (length(snapshot$derived)) {
      names <- shapes$variables[-seq_len(shapes$dimension)]
      matrix(snapshot$derived, rows, dimnames = list(NULL, names))
    }
    lapply(snapshot[c("predicted", "filtered")], function(weights) {
      list(x = x, derived = derived, weights = weights)
    })
  })
  names(kept) <- vapply(snapshots, function(snapshot) as.integer(snapshot$time), 0L)
  kept
}

#' @export
print.ergodic_filter <- function(x, ...) {
  times <- nrow(x$y)
  cat(
    "Bootstrap particle filter (engine: ", x$engine, ")\n",
    count_of(x$settings$particles, "particle"), " over ", count_of(times, "time"),
    "; log likelihood ", sprintf("%.2f", x$log_lik), "\n\n",
    sep = ""
  )
  if (is.na(x$collapsed_at)) {
    print(x$states[x$states$time == times, ], digits = 3, row.names = FALSE)
  } else {
    cat("Every particle had a weight of zero at time ", x$collapsed_at, ".\n", sep = "")
  }
  invisible(x)
}

#' @export
as.data.frame.ergodic_filter <- function(x, ...) x$states
