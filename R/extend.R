#' Continue a run, or recover one that was stopped
#'
#' `extend_fit()` carries chains on from where they ended, with no new warm-up. The result has the
#' very draws that one longer run would have given, also after [saveRDS()] and in a new R process.
#'
#' `interrupted_fit()` gives the draws of the last run that was stopped while sampling, by Ctrl-C or
#' by an error. It holds all but about the last half second of them, or the last fiftieth of a long
#' run. A run that was stopped during warm-up has none. It has no search for missed modes, and no
#' `log_evidence`, until it is extended.
#'
#' Both work for every Markov chain method: [nuts()], [hmc()], [mala()], [mh()], [tempering()],
#' [sample_posterior()], [gibbs()], [pmmh()], [abc_mcmc()] and [abc_sir()]. New draws keep the fit's
#' `thin`, and [pmmh()] keeps new `trajectories` as far apart as before.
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
  check_is_fit(fit)
  size <- dim(fit_draws(fit))
  kernel <- resumable_kernel(fit)
  plan <- plan_chains(fit$target, size[2L], draws %||% size[1L], 0, fit$thin, NULL)
  plan$disperse <- FALSE
  # Joining holds the pieces and the whole at once.
  check_result_size(3 * (size[1L] + plan$draws) * prod(size[2:3]), "Ask for fewer `draws`.")
  # An improper prior has had its warning.
  told <- if (anyNA(fit$log_evidence)) "ergodic_warning_evidence" else character()
  fit[c("problems", "modes", "log_evidence")] <- NULL
  run_chains(fit$target, fit$method, kernel, plan, fit$seed, cores, function(job) {
    suppressWarnings(family_of(kernel)$check(job, continue_chains(fit, job, plan$draws)), told)
  })
}

resumable_kernel <- function(fit) {
  if (is.null(fit$state)) {
    abort(
      "extend", "A fit of this kind (", fit$method, ") has no Markov chains to extend.\n",
      "Run its method again, and ask for more draws."
    )
  }
  # Version 0.1.0 named no family, and marked the fits that could go on.
  if (is.null(fit$state$kernel$family) && !isTRUE(fit$state$can_resume)) {
    abort(
      "extend", "This fit (", fit$method, ") is from ergodic 0.1.0, which kept too little to ",
      "extend it.\nRun its sampler again, and ask for more draws."
    )
  }
  fit$state$kernel
}
