# How any Markov chains run. A *job* is a model's prepared `routines`, with its `kernel` and `plan`.
# It runs in pieces, each of which starts afresh or from the `state` that the last one left. So a
# run can be stopped, extended, or shared among a `future::plan()`'s workers, with the same draws.
#
# A fit keeps the kernel, which must hold every setting that its chains need in order to go on.

# What differs between the families of samplers, which a kernel's `family` names.
#   prepare  Takes the job and the user's model, and adds the `routines`.
#   run      Takes the job, and runs one piece in Rust's `run_piece()`.
#   check    Takes the job and, unevaluated, its `run`. Gives the checked fit.
#   label    Optional. Takes a piece's fit, Rust's result and the job, and adds fields to the fit.
#   tally    Optional. Takes a fit, and sets the fields that come from its `chain_totals()`.
family_of <- function(kernel) {
  switch(kernel$family %||% "density",
    density = list(prepare = prepare_density, run = run_on_density, check = check_on_density),
    tempering = list(
      prepare = prepare_density, run = run_ladders, check = check_ladders, tally = tally_ladders
    ),
    gibbs = list(
      prepare = prepare_gibbs, run = run_gibbs, check = check_gibbs, tally = tally_gibbs
    ),
    pmmh = list(prepare = prepare_pmmh, run = run_pmmh, check = check_pmmh, label = label_pmmh),
    abc = list(
      prepare = prepare_abc, run = run_abc, check = check_abc, label = label_abc, tally = tally_abc
    )
  )
}

# Prepares a job for `target`, which may be any family's model, and gives the checked fit that
# `conduct` makes of it. If anything stops that, the pieces in the job's `work` become the
# `interrupted_fit()`.
run_chains <- function(target, method, kernel, plan, seed, cores, conduct = run_and_check) {
  force(kernel)
  force(plan)
  cores <- check_cores(cores)
  check_has_freedom(target$support)
  # `sbc()` runs one plan on many data sets.
  if (isTRUE(target[["only_plans"]])) {
    return(list(target = target, kernel = kernel, plan = plan, cores = cores))
  }
  plan$seed <- resolve_seed(seed)
  job <- list(method = method, kernel = kernel, plan = plan, cores = cores, work = new.env())
  with_seed(plan$seed, conduct_job(job, target, conduct))
}

conduct_job <- function(job, model, conduct) {
  job$target <- snapshot(model)
  job <- family_of(job$kernel)$prepare(job, model)
  job$plan$threads <- count_job_threads(job, job$plan$chains, job$cores)
  on.exit(if (length(job$work$pieces)) keep_interrupted(join_pieces(job$work$pieces)))
  fit <- conduct(job)
  on.exit()
  fit
}

run_and_check <- function(job) family_of(job$kernel)$check(job, run_job(job))

count_job_threads <- function(job, chains, cores = NULL) {
  count_threads(job$routines, cores, chains * (job$plan$threads_a_chain %||% 1))
}

# One run of a job's chains, as a fit that is yet to be checked.
run_job <- function(job) {
  draws <- job$plan$draws
  # Chains pool what they learn in warm-up, so they part only after it.
  first <- if (is_shared_out(job)) 1 else draws
  job$work$pieces <- NULL
  add_piece(job, run_piece(with_draws(job, first)))
  fit <- joined_work(job)
  if (draws > first) continue_chains(fit, job, draws - first) else fit
}

# `fit`, with `draws` more from each of the job's chains.
continue_chains <- function(fit, job, draws) {
  job$work$pieces <- list(fit)
  if (is_shared_out(job)) {
    continue_on_plan(job, fit$state, draws)
  } else {
    add_piece(job, run_piece(with_draws(job, draws, fit$state)))
  }
  joined_work(job)
}

add_piece <- function(job, piece) {
  force(piece)
  job$work$pieces <- c(job$work$pieces, list(piece))
}

joined_work <- function(job) {
  fit <- join_pieces(job$work$pieces)
  job$work$pieces <- list(fit)
  fit
}

# If Rust fails, the job's work gains the draws that came with the failure. That waits until R is
# leaving: a jump that is still held would not survive another call of Rust.
run_piece <- function(job) {
  on.exit({
    stopped <- session$unfinished
    session$unfinished <- NULL
    if (!is.null(stopped)) add_piece(job, new_piece(trim_unfinished(stopped, job$plan), job))
  })
  run <- family_of(job$kernel)$run(job)
  # A failure that `unwrap()` mended has left its draws behind.
  session$unfinished <- NULL
  new_piece(run, job)
}

# The fit of a piece. `run` comes from Rust's `run_piece()`.
new_piece <- function(run, job) {
  kernel <- job$kernel
  kernel$family <- kernel$family %||% "density"
  fit <- new_fit(
    run$draws, job$method, routines_engine(job$routines),
    acceptance = run$acceptance, undefined = run$undefined, evaluations = sum(run$evaluations),
    divergences = run$trajectories$divergences, max_depth_hits = run$trajectories$cut_short,
    trajectories = if (!is.null(run$trajectories)) list2DF(run$trajectories$columns),
    tuning = report_tuning(run$state$tuning, kernel), warmup = run$warmup,
    rescues = run$rescues, thin = job$plan$thin, seed = job$plan$seed,
    state = c(run$state, list(kernel = snapshot(kernel))), target = job$target
  )
  for (chain in seq_along(run$totals)) fit$state$chains[[chain]]$totals <- run$totals[[chain]]
  fit$state$shared <- run$shared
  label <- family_of(kernel)$label
  if (is.null(label)) fit else label(fit, run, job)
}

# What Rust summed under `name` over all of a fit's pieces, one chain after another.
chain_totals <- function(fit, name) {
  unlist(lapply(fit$state$chains, function(chain) chain$totals[[name]]))
}
