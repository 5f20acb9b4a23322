# Running a filter: for `particle_filter()`, and for the methods that go on from one.

# The job of running on from the end of a filter, over the rows of `y`.
following_job <- function(filter, y, data) {
  if (!is.na(filter$collapsed_at)) {
    abort(
      "collapse", "This filter lost every particle at time ", format_count(filter$collapsed_at),
      ", so it cannot go on.\nRun it again with more `particles`, or another model."
    )
  }
  job <- unclass(filter)[c("model", "params", "derived", "settings", "last")]
  data <- check_data(data)
  job$model$data[names(data)] <- data
  check_params(job$params, job$model, job$derived)
  c(job, list(y = y))
}

# Runs a `job`: a `model` with its `params` and `derived`, over `y`, with these `settings`, and from
# the `last` particles of an earlier filter if it has them. `report` may have `keep`,
# `trajectories`, and the flags `predicts` and `simulates`.
run_filter <- function(job, report, seed, cores) {
  cores <- check_cores(cores)
  given_seed <- resolve_seed(seed)
  last <- job$last
  # One seed given at every update must not repeat the same noise.
  seed <- given_seed
  if (!is.null(last)) seed <- as.integer((seed + 1000003 * last$time) %% .Machine$integer.max)
  reported <- c(derived = job$derived, simulate = if (isTRUE(report$simulates)) job$model$simulate)
  plan <- c(job$settings, list(
    keep = report$keep %||% numeric(), trajectories = report$trajectories %||% 0,
    predicts = report$predicts, seed = seed, times = nrow(job$y)
  ))

  with_seed(seed, {
    kept <- snapshot(job[c("model", "derived")])
    values <- c(job$params, job$model$data)
    routines <- state_space_routines(job$model, job$y, values, plan$particles, reported, last)
    plan <- c(plan, state_space_shapes(routines, job$y))
    check_filter_size(plan)
    routines <- prepare_routines(routines, plan$engine)
    plan$threads <- count_threads(routines, cores, plan$particles %/% particles_a_thread)
    run <- unwrap(rust_particle_filter(
      routines, series_of(job$y, last), as.double(last$x), as.double(last$weights), plan
    ))
  })
  times <- times_of(job$y, last)
  warn_of_failed_particles(run, plan$particles, times)
  engine <- routines_engine(routines)
  c(run, list(plan = plan, times = times, kept = kept, engine = engine, seed = given_seed))
}

# Rust gives a thread no fewer particles than this.
particles_a_thread <- 4096

# Refuses at once a filter whose particles, with their weights and copies, could not be held.
# Without resampling no line of descent dies out, so trajectories need the whole past.
check_filter_size <- function(plan) {
  width <- length(plan$variables)
  past <- if (plan$trajectories > 0 && plan$resample_below == 0) plan$times else 0
  values <- plan$particles * (3 * width + 4 + (2 * length(plan$keep) + past) * (width + 2)) +
    (2 * plan$trajectories + 3 * (4 + length(plan$probs))) * plan$times * width
  check_result_size(values, "Use fewer `particles`, `trajectories` or times, or `keep` fewer.")
}
