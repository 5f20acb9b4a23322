# What a filter reports: its results, laid out for R, and its warnings.

new_filter <- function(job, run) {
  plan <- run$plan
  is_whole <- is.na(run$collapsed_at)
  if (is_whole && run$founders < min(10, plan$trajectories / 2)) {
    warn(
      "coalesced", "The trajectories all start from ", count_of(run$founders, "particle"),
      ", so at early times they understate what is unknown.\n",
      "Use more `particles`, or the trajectories of `pmmh()`."
    )
  }
  last <- if (is_whole) {
    list(time = max(run$times), x = shape_state(run$state, plan$state), weights = run$weights)
  }
  structure(
    list(
      log_lik = run$log_liks[length(run$log_liks)], states = states_frame(run),
      particles = kept_particles(run$snapshots, plan, is_guided = !is.null(job$model$proposal)),
      log_predictive = diff(c(0, run$log_liks))[seq_along(run$times)],
      trajectories = if (is_whole) paths_array(run$trajectories, run$times, plan$variables),
      last = last, collapsed_at = as.integer(run$collapsed_at), undefined = run$undefined,
      engine = run$engine, model = run$kept$model, y = job$y, params = job$params,
      derived = run$kept$derived, settings = job$settings, seed = run$seed
    ),
    class = "ergodic_filter"
  )
}

# One variable after another, each over all times. Times from a collapse on are NA.
states_frame <- function(run) {
  variables <- run$plan$variables
  times <- length(run$times)
  figures <- c("mean", "sd", paste0("q", 100 * run$plan$probs, recycle0 = TRUE))
  values <- array(NA_real_, c(length(figures), length(variables), times))
  values[seq_along(run$summaries)] <- run$summaries
  columns <- lapply(seq_along(figures), function(figure) {
    c(t(matrix(values[figure, , ], ncol = times)))
  })
  names(columns) <- figures
  list2DF(c(
    list(time = rep(run$times, length(variables)), variable = rep(variables, each = times)),
    columns[1:2], list(ess = rep(run$ess[seq_len(times)], length(variables))), columns[-(1:2)]
  ))
}

# Particles by columns, with the type and the columns of the `example` state.
shape_state <- function(values, example) {
  x <- as.vector(values, typeof(example))
  if (is.matrix(example)) matrix(x, ncol = ncol(example), dimnames = dimnames(example)) else x
}

# An array of path by time by variable, or `NULL` if there are no `values`.
paths_array <- function(values, times, variables) {
  if (length(values)) {
    size <- c(length(values) / length(times) / length(variables), length(times), length(variables))
    structure(values, dim = size, dimnames = list(path = NULL, time = times, variable = variables))
  }
}

# Guided particles have seen the observation, so they are no prediction of it.
kept_particles <- function(snapshots, shapes, is_guided) {
  kept <- lapply(snapshots, function(snapshot) {
    rows <- length(snapshot$filtered)
    x <- shape_state(snapshot$state, shapes$state)
    derived <- if (length(snapshot$derived)) {
      names <- shapes$variables[-seq_len(shapes$dimension)]
      matrix(snapshot$derived, rows, dimnames = list(NULL, names))
    }
    lapply(snapshot[c(if (!is_guided) "predicted", "filtered")], function(weights) {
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
    if (is.null(x$model$proposal)) "Bootstrap" else "Guided",
    " particle filter (engine: ", x$engine, ")\n",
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
as.data.frame.ergodic_filter <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint
  name_rows(x$states, row.names, ...)
}

warn_of_failed_particles <- function(run, particles, times) {
  # With few particles, one of them often has half the weight by chance.
  lonely <- if (particles >= 100) times[which(run$ess < 2)]
  if (!is.na(run$collapsed_at)) {
    warn(
      "collapse", "Every particle had a weight of zero at time ", format_count(run$collapsed_at),
      ", so `log_lik` is -Inf. ", if (run$undefined > 0) describe_undefined(run$undefined),
      "\nCheck that the model can give that observation, or use more `particles`.",
      fields = list(time = run$collapsed_at)
    )
    return(invisible())
  }
  if (run$undefined > 0) warn_of_undefined_weights(run$undefined)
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

describe_undefined <- function(count) {
  c("`log_lik` gave NA or NaN ", count_of(count, "time"), ", each a weight of zero.")
}

warn_of_undefined_weights <- function(count) {
  warn(
    "undefined", describe_undefined(count),
    "\nKeep the state where the likelihood is defined, or return -Inf where it is not."
  )
}
