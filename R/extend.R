# Chains that run in pieces: extended, or shared among a `future::plan()`'s workers.
# A fit's `state` is all that they need to go on, so the pieces join into what one run would give.

#' Continue a run, or recover one that was stopped
#'
#' `extend_fit()` carries chains on from where they ended, with no new warm-up. The result has the
#' very draws that one longer run would have given, also after [saveRDS()] and in a new R process.
#'
#' `interrupted_fit()` gives the draws of the last run that was stopped while sampling, by Ctrl-C or
#' by an error. It holds all but about the last half second of them, or the last fiftieth of a long
#' run. A run that was stopped during warm-up has none.
#'
#' Fits of [nuts()], [hmc()], [mala()] and [mh()] can be recovered and extended, and so can those of
#' [sample_posterior()] unless it used tempering. Those of [tempering()], [gibbs()], [pmmh()], and
#' [abc_mcmc()] with a given number of `draws`, can only be recovered.
#'
#' @param fit An [ergodic_fit]. Its own snapshot of the model is used, whatever has become of the
#'   variables that the model read. Packages whose functions the model calls must be attached.
#' @param draws How many more draws each chain should keep. By default, as many again.
#' @param ... Unused. Later arguments must be named.
#' @inheritParams hmc
#' @return An [ergodic_fit], with the earlier draws first.
#' @seealso [long_runs]
#' @examples
#' normal <- function(x) -x^2 / 2
#' fit <- extend_fit(nuts(normal, 0, draws = 1000, seed = 1), 500)
#' identical(fit$draws, nuts(normal, 0, draws = 1500, seed = 1)$draws)
#'
#' # A run that fails part of the way through.
#' fragile <- function(x) if (x > 6) stop("too far") else -x^2 / 2
#' try(mh(fragile, 0, proposal_sd = 1, warmup = 0, draws = 1e5, seed = 1))
#' dim(interrupted_fit()$draws)
#' @export
extend_fit <- function(fit, draws = NULL, ..., cores = NULL) {
  check_dots_empty(...)
  check_given(fit, "fit", "the result of a sampler")
  if (!inherits(fit, "ergodic_fit")) abort_argument("fit", "the result of a sampler", fit)
  size <- dim(fit_draws(fit))
  if (!isTRUE(fit$state$can_resume)) {
    abort(
      "extend", "A fit of this kind (", fit$method, ") cannot be extended.\n",
      "Run its sampler again, and ask for more draws."
    )
  }
  plan <- plan_chains(fit$target, size[2L], draws %||% size[1L], 0, fit$thin, NULL)
  # Joining holds the pieces and the whole at once.
  check_result_size(3 * (size[1L] + plan$draws) * prod(size[2:3]), "Ask for fewer `draws`.")
  fit[c("problems", "modes")] <- NULL
  run_chains(fit$target, fit$method, fit$state$kernel, plan, fit$seed, cores, function(job) {
    run_and_check(job, continue_chains(fit, job, plan$draws))
  })
}

# One run of a job's chains, as a fit that is yet to be checked.
run_job <- function(job) {
  draws <- job$plan$draws
  if (!is_shared_out(job) || draws == 1) {
    return(run_job_here(job))
  }
  # Chains pool what they learn in warm-up, so they part only after it.
  continue_chains(run_job_here(with_draws(job, 1)), job, draws - 1)
}

is_shared_out <- function(job) job$plan$chains > 1 && uses_futures()

# `earlier` is the fit that this run follows on from, if any.
run_job_here <- function(job, earlier = NULL) {
  as_fit <- function(run) {
    fit <- new_chain_fit(
      run, job$method, job$routines, job$kernel, job$plan,
      target = job$target, checks = FALSE
    )
    fit$state[c("kernel", "can_resume")] <- list(snapshot(job$kernel), TRUE)
    # Restoring a chain evaluates its density, which one long run would not have done.
    if (!is.null(job$plan$resume)) fit$evaluations <- fit$evaluations - job$plan$chains
    if (is.null(earlier)) fit else join_pieces(list(earlier, fit))
  }
  constraints <- job$target$support$constraints
  as_fit(keeping_draws(
    unwrap(rust_run_chains(job$routines, constraints, job$kernel, job$plan)), job$plan, as_fit
  ))
}

# The job, for this many draws of each chain. With a `state`, it goes on from there.
with_draws <- function(job, draws, state = NULL) {
  parameters <- job$target$parameters
  if (!is.null(state)) {
    chains <- length(state$chains)
    job$plan[c("resume", "chains", "starts")] <- list(state, chains, rep(parameters$start, chains))
  }
  job$plan$draws <- draws
  job$plan$attributes <- draws_attributes(draws, job$plan$chains, parameters$variables)
  job
}

# `fit`, with `draws` more from each of the job's chains.
continue_chains <- function(fit, job, draws) {
  if (!is_shared_out(job)) {
    return(run_job_here(with_draws(job, draws, fit$state), earlier = fit))
  }
  job$routines <- lapply(job$routines, without_code)
  job$target <- unclass(job$target)[c("parameters", "support")]
  parcel <- pack(job[c("target", "method", "routines", "kernel", "plan")])
  pieces <- list(fit)
  on.exit(keep_interrupted(join_pieces(pieces)))
  in_rounds("Sampling", draws, least = 10, function(count) {
    state <- pieces[[length(pieces)]]$state
    round <- parcel
    round$contents[c("draws", "tuning")] <- list(count, state$tuning)
    piece <- join_chains(on_workers(state$chains, continue_on_worker, round))
    pieces[[length(pieces) + 1L]] <<- piece
  })
  on.exit()
  join_pieces(pieces)
}

continue_on_worker <- function(chains, job) {
  with_seed(job$plan$seed, {
    job$routines <- lapply(job$routines, with_code)
    job$plan$threads <- count_threads(job$routines, NULL, length(chains))
    fit <- run_job_here(with_draws(job, job$draws, list(chains = chains, tuning = job$tuning)))
  })
  fit$target <- fit$state$kernel <- NULL
  list(fit)
}

# The fields of a fit that count something for each chain.
chain_counts <- c("undefined", "divergences", "max_depth_hits")

# One fit from those of the same chains, one after another.
join_pieces <- function(pieces) {
  each <- function(field) lapply(pieces, `[[`, field)
  fit <- pieces[[1L]]
  lengths <- vapply(each("draws"), nrow, 0)
  # Each of `parts` holds one chain after another, and so does the result.
  stack <- function(parts) c(do.call(rbind, Map(matrix, parts, lengths)))

  attributes <- draws_attributes(sum(lengths), ncol(fit$draws), dimnames(fit$draws)[[3L]])
  fit$draws <- `attributes<-`(stack(each("draws")), attributes)
  for (field in intersect(c(chain_counts, "evaluations"), names(fit))) {
    fit[[field]] <- Reduce(`+`, each(field))
  }
  steps <- lengths * fit$thin
  fit$acceptance <- Reduce(`+`, lapply(Map(`*`, each("acceptance"), steps), round)) / sum(steps)
  if (!is.null(fit$trajectories)) {
    fit$trajectories <- list2DF(lapply(do.call(Map, c(list, each("trajectories"))), stack))
  }
  fit$state$chains <- pieces[[length(pieces)]]$state$chains
  fit
}

# One fit from those of different chains, side by side.
join_chains <- function(fits) {
  each <- function(field) lapply(fits, `[[`, field)
  fit <- fits[[1L]]
  attributes <- draws_attributes(
    nrow(fit$draws), sum(vapply(each("draws"), ncol, 0)), dimnames(fit$draws)[[3L]]
  )
  fit$draws <- `attributes<-`(do.call(rbind, lapply(fits, as.matrix)), attributes)
  for (field in intersect(c(chain_counts, "acceptance"), names(fit))) {
    fit[[field]] <- unlist(each(field))
  }
  fit$evaluations <- sum(unlist(each("evaluations")))
  fit$trajectories <- do.call(rbind, each("trajectories"))
  fit$state$chains <- do.call(c, lapply(each("state"), `[[`, "chains"))
  fit
}
