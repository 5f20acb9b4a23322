# A job's chains, shared among the workers of a `future::plan()`: see R/jobs.R and R/futures.R.

is_shared_out <- function(job) job$plan$chains > 1 && uses_futures()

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
