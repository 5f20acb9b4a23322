# Exploring a target away from its draws. Rust's `modes.rs` does the work; see `?diagnostics`.

# A mode with a smaller share of the mass may go unvisited by chance.
real_share <- 0.02

is_searchable <- function(fit, job) can_search(dim(fit$draws)[1L] * fit$thin, job)

# Beyond 300 dimensions a peak's correlations are ignored, and its mass is too rough to warn on.
can_search <- function(iterations, job) {
  iterations >= fewest_judged && !job$routines$log_density$is_random &&
    job$target$support$dimension <= 300
}

# Evaluates `run`, which gives a fit of `job`, and adds what a search for modes then finds.
with_search <- function(run, job) {
  started <- proc.time()[[3L]]
  fit <- run
  if (!is_searchable(fit, job)) {
    return(fit)
  }
  search <- plan_search(job, fit$draws, seconds = proc.time()[[3L]] - started)
  add_modes(fit, c(search, spent = fit$evaluations), job)
}

add_modes <- function(fit, search, job) {
  found <- explore(rust_search_modes, search)
  fit$evaluations <- fit$evaluations + found$evaluations
  fit$modes <- mode_table(found, job$target)
  fit
}

# Calls `entry` on a list with a lenient `routine`, such as a `plan_search()`. Code that assumed too
# much for a far-off point is compiled again. If it cannot be, R explores instead: only the user's
# own points may end a run.
explore <- function(entry, search, ...) {
  tryCatch(unwrap(entry(search, ...)), ergodic_error_compile = function(error) {
    search$routine$compiled <- NULL
    search$routine <- lenient_routine(search$routine)
    search$gradient <- FALSE
    unwrap(entry(search, ...))
  })
}

# What Rust's `Exploration` reads. `draws` has a column for each variable, and took `seconds`.
plan_search <- function(job, draws, seconds = 0) {
  c(search_settings(job, seconds), list(
    routine = lenient_routine(job$routines$log_density), draws = draws,
    constraints = job$target$support$constraints, seed = job$plan$seed, hints = numeric()
  ))
}

search_settings <- function(job, seconds = 0) {
  list(
    gradient = uses_gradient(job$kernel), seconds = 10 + seconds, climbs = 200,
    from_draws = min(job$plan$chains, 8)
  )
}

# A routine that, in R, gives NaN in place of an error, and no warnings. Rust's `Lenient` does the
# same for compiled code.
lenient_routine <- function(routine) {
  if (is.null(routine$compiled)) {
    routine$call <- bquote(tryCatch(suppressWarnings(.(routine$call)), error = function(error) NaN))
    if (!is.null(routine$gradient)) routine$gradient <- lenient_routine(routine$gradient)
  }
  routine
}

# `NULL` unless there is more than the one mode that the draws are in.
mode_table <- function(found, target) {
  if (length(found$share) < 2L && all(found$visited)) {
    return(NULL)
  }
  table <- list2DF(found[c("share", "visited")])
  table$place <- matrix(
    found$places, nrow(table),
    byrow = TRUE, dimnames = list(NULL, target$parameters$variables)
  )
  table
}

count_modes <- function(fit) sum(fit$modes$share >= real_share)

missed_modes <- function(fit) {
  if (!is.null(fit$modes)) which(!fit$modes$visited & fit$modes$share >= real_share)
}

describe_missed_modes <- function(fit) {
  missed <- missed_modes(fit)
  if (!length(missed)) {
    return(NULL)
  }
  place <- fit$modes$place[missed[1L], , drop = FALSE]
  shown <- seq_len(min(ncol(place), 4L))
  precision <- apply(unclass(fit$draws)[, , shown, drop = FALSE], 3L, stats::sd) / 5
  values <- mapply(format_estimate, place[shown], precision)
  place <- c(paste(colnames(place)[shown], "=", values), if (ncol(place) > 4L) "...")
  c(missed_mode = paste0(
    "The draws miss ", count_of(length(missed), "mode"), " with about ",
    round(100 * sum(fit$modes$share[missed])), "% of the mass, ",
    if (length(missed) > 1L) "the largest ", "near (", toString(place), ").\n",
    if (is.null(fit$round_trips)) {
      "Use `sample_posterior()`, which moves between modes."
    } else {
      "Start some chains there with `chain_inits`, and allow a longer `warmup`."
    }
  ))
}
