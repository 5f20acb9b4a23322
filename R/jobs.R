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
    density = list(prepare = prepare_density, run = run_on_density, check = run_and_check),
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

run_on_density <- function(job) {
  unwrap(rust_run_chains(job$routines, job$target$support$constraints, job$kernel, job$plan))
}

# Prepares a job for `model`, and gives what `conduct` makes of it. If anything stops that, the
# pieces in the job's `work` become the `interrupted_fit()`. Call it inside `with_seed()`.
conduct_job <- function(job, model, cores, conduct) {
  job[c("target", "cores", "work")] <- list(snapshot(model), cores, new.env())
  job <- family_of(job$kernel)$prepare(job, model)
  job$plan$threads <- count_job_threads(job, job$plan$chains, cores)
  on.exit(if (length(job$work$pieces)) keep_interrupted(join_pieces(job$work$pieces)))
  fit <- conduct(job)
  on.exit()
  fit
}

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

is_shared_out <- function(job) job$plan$chains > 1 && uses_futures()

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

continue_on_plan <- function(job, state, draws) {
  sent <- job[c("method", "kernel", "plan")]
  sent$routines <- lapply(job$routines, without_code)
  sent$target <- unclass(job$target)[c("parameters", "support")]
  parcel <- pack(sent)
  parcel$contents$state <- state[!names(state) %in% c("chains", "kernel")]
  chains <- state$chains
  in_rounds("Sampling", draws, least = 10, function(count) {
    parcel$contents$draws <<- count
    fits <- on_workers(chains, continue_on_worker, parcel)
    piece <- join_chains(fits)
    add_piece(job, piece)
    chains <<- piece$state$chains
    # Otherwise the workers would start each round on code that assumes too much.
    learned <- unlist(lapply(fits, `[[`, "general"))
    for (name in setdiff(learned, general_routines(job))) {
      generalise(job$routines[[name]])
      parcel$contents$routines[[name]]$recipe$general <<- TRUE
    }
  })
}

continue_on_worker <- function(chains, job) {
  with_seed(job$plan$seed, {
    job$routines <- lapply(job$routines, with_code)
    job$plan$threads <- count_job_threads(job, length(chains))
    fit <- run_piece(with_draws(job, job$draws, c(list(chains = chains), job$state)))
  })
  fit$target <- NULL
  fit$state <- fit$state["chains"]
  fit$general <- general_routines(job)
  list(fit)
}

# The names of the routines that have been compiled without assumptions.
general_routines <- function(job) {
  names(Filter(function(routine) isTRUE(routine$compiled$state$settings$general), job$routines))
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

# The job, for this many draws of each chain. With a `state`, it goes on from there.
with_draws <- function(job, draws, state = NULL) {
  parameters <- job$target$parameters
  if (!is.null(state)) {
    chains <- length(state$chains)
    starts <- rep(job$plan$starts[seq_len(parameters$size)], chains)
    job$plan[c("resume", "chains", "starts", "warmup")] <- list(state, chains, starts, 0)
  }
  job$plan$draws <- draws
  job$plan$attributes <- draws_attributes(draws, job$plan$chains, parameters$variables)
  job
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

new_piece <- function(run, job) {
  kernel <- job$kernel
  kernel$family <- kernel$family %||% "density"
  fit <- new_chain_fit(run, job$method, job$routines, snapshot(kernel), job$plan, job$target)
  for (chain in seq_along(run$totals)) fit$state$chains[[chain]]$totals <- run$totals[[chain]]
  fit$state$shared <- run$shared
  label <- family_of(kernel)$label
  if (is.null(label)) fit else label(fit, run, job)
}

# What Rust summed under `name` over all of a fit's pieces, one chain after another.
chain_totals <- function(fit, name) {
  unlist(lapply(fit$state$chains, function(chain) chain$totals[[name]]))
}
