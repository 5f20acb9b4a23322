# Calibration of the package's own chain samplers. The prior, the simulator and the model are
# compiled once, with the fake data as an input, and Rust's `calibration.rs` runs the replications.

# The rows of `rank_replications()` as a matrix, or `NULL` if the study must go that general way.
rank_compiled <- function(seeds, study) {
  job <- plan_calibration(study, length(seeds))
  if (is.null(job)) {
    return(NULL)
  }
  tryCatch(
    if (uses_futures()) {
      job$routines <- lapply(job$routines, without_code)
      do.call(rbind, map_on_plan("Calibrating", seeds, calibrate_elsewhere, job))
    } else {
      calibrate(seeds, job)
    },
    # Some fake data had another shape than the first, or needed code that cannot be compiled.
    ergodic_error_output = function(error) NULL,
    ergodic_error_compile = function(error) NULL
  )
}

calibrate <- function(seeds, job) {
  plan <- c(job$plan, list(
    seeds = as.double(seeds), threads = count_threads(job$routines, job$cores, length(seeds))
  ))
  size <- length(plan$ranker$must_move)
  check_result_size(
    max(plan$threads, 1) * plan$draws * plan$chains * size, "Lower `max_rank`, `draws` or `cores`."
  )
  plan$attributes <- list(dim = c(length(seeds), size + 2L))
  unwrap(rust_calibrate(job$routines, job$kernel, plan))
}

calibrate_elsewhere <- function(seeds, job) {
  with_seed(1L, {
    job$routines <- lapply(job$routines, with_code)
    asplit(calibrate(seeds, job), 1L)
  })
}

plan_calibration <- function(study, replications) {
  if (!any(vapply(list(nuts, hmc, mala, mh), identical, NA, study$sampler))) {
    return(NULL)
  }
  example <- fake_model(study$model, study$simulate)
  job <- plan_replication(example$model, study, replications)
  if (job$kernel$kind == "user" || job$target$engine == "R") {
    return(NULL)
  }
  fake <- example$simulator$example_output
  density <- posterior_routine(job$target, fake, uses_gradient(job$kernel))
  if (is.null(density)) {
    return(NULL)
  }
  makers <- list(
    draw_prior = prior_draw_routine(study$model), simulate = flat_simulator(example$simulator)
  )
  # Each is called once in a replication, so it matters little if they run in R.
  engine <- if (job$target$engine == "interpreter") "interpreter" else "auto"
  makers <- tryCatch(
    suppressMessages(prepare_routines(makers, engine), "ergodic_fallback"),
    ergodic_error_compile = function(error) prepare_routines(makers, "R")
  )
  job$routines <- c(list(log_density = density), makers)
  job$plan$data_size <- sum(lengths(fake))
  job$plan$constraints <- job$target$support$constraints
  if (is_searchable_job(job)) job$plan$search <- c(search_settings(job), real_share = real_share)
  job[c("routines", "kernel", "plan", "cores")]
}

is_searchable_job <- function(job) {
  tunes_itself(job$kernel) && can_search(job$plan$draws * job$plan$thin, job)
}

# What the study's sampler would run on `model`, which starts at the truth.
plan_replication <- function(model, study, replications) {
  model$only_plans <- TRUE
  job <- do.call(function(...) study$sampler(model, ...), study$settings, quote = TRUE)
  plan <- job$plan
  ranker <- study$ranker
  given <- match.call(study$sampler, as.call(c(quote(sampler), quote(x), study$settings)))
  # Thinning then makes up for a shorter first run wherever that is not enough.
  if (is.null(given[["draws"]])) {
    # More replications would notice less dependence, which falls exponentially with the spacing.
    ranker$least_ess <- ranker$max_rank * (1 + max(log(replications / 1000), 0) / 2)
    draws <- max(ceiling(4 * ranker$least_ess / plan$chains), 100)
    ranker$most_thin <- ranker$most_thin * 4^max(ceiling(log(plan$draws / draws, 4)), 0)
    plan$draws <- draws
  }
  check_enough_draws(plan$draws * plan$chains, ranker$max_rank)
  if (plan$disperse && identical(job$target$init, model$init)) plan$starts <- NULL
  job$plan <- c(plan, list(ranker = ranker))
  job
}

# The model's compiled density, with the `fake` entries of its data as a second input, or `NULL`.
posterior_routine <- function(model, fake, gradient) {
  is_plain <- function(x) {
    is_numbers(x) && length(x) && all(names(attributes(x)) %in% c("names", "dim", "dimnames"))
  }
  if (!all(vapply(fake, is_plain, NA))) {
    return(NULL)
  }
  check_start_density(target_routine(model))
  offsets <- cumsum(lengths(fake)) - lengths(fake)
  model$data[names(fake)] <- Map(new_input, fake, 1L, offsets)
  prepare_if_compiles(target_routine(model), model$engine, gradient)
}

# The simulator with a flat result, which is empty unless the data have the form of its example.
flat_simulator <- function(simulator) {
  example <- simulator$example_output
  entries <- lapply(names(example), function(name) bquote(fake[[.(name)]]))
  same_form <- function(entry, x) {
    c(
      bquote(length(.(entry)) == .(length(x))),
      bquote(length(dim(.(entry))) == .(length(dim(x)))),
      lapply(seq_along(dim(x)), function(k) bquote(dim(.(entry))[.(k)] == .(dim(x)[k]))),
      call(if (is.double(x)) "is.numeric" else paste0("is.", typeof(x)), entry),
      if (!is.null(names(x))) bquote(identical(names(.(entry)), .(names(x)))),
      if (!is.null(dimnames(x))) bquote(identical(dimnames(.(entry)), .(dimnames(x))))
    )
  }
  checks <- c(bquote(length(fake) == .(length(example))), Map(same_form, entries, example))
  compose_routines(list(simulator), "simulate", function(call) {
    bquote({
      fake <- .(call)
      if (.(Reduce(function(a, b) call("&&", a, b), unlist(checks)))) c(..(entries)) else numeric()
    }, splice = TRUE)
  }, example_output = unlist(example, use.names = FALSE))
}
