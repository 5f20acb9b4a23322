#' Sample a posterior, with nothing to tune
#'
#' Runs [nuts()], checks the draws, searches for modes that they missed, and runs again with a mend
#' for whatever it finds. Each change is announced in a message of class `ergodic_progress`.
#'
#' | what it finds | what it does |
#' |---|---|
#' | A missed mode, or chains that keep disagreeing | Moves to [tempering()], with those modes. |
#' | Divergent trajectories | Takes smaller steps, with `target_accept` 0.95 and then 0.99. |
#' | Under 400 effective draws, or R-hat above 1.01 | Runs for longer, up to twice. |
#' | Jumps in the density, with up to 30 parameters | Uses a thinned random walk, as in [mh()]. |
#'
#' The draws come from the last run alone. What it could not mend gives a warning: see
#' [diagnostics]. No search finds every mode, so if you know where others may be, start chains there
#' with `chain_inits`.
#'
#' @inheritParams hmc
#' @param draws The number of draws that each chain keeps. By default 1000, or more if need be. If
#'   you give it, a longer run is thinned.
#' @param warmup The number of iterations before those, which are dropped. By default it suits each
#'   run.
#' @param thin One iteration in every `thin` is kept, or fewer if a run must be thinned further.
#' @return An [ergodic_fit], whose `steps` says what was changed and why. Its `evaluations` count
#'   every run.
#' @examples
#' y <- c(28, 8, -3, 7, -1, 1, 18, 12)
#' se <- c(15, 10, 16, 11, 9, 11, 10, 18)
#' schools <- function(mu, tau, z) {
#'   sum(dnorm(y, mu + tau * z, se, log = TRUE), dnorm(z, log = TRUE)) +
#'     dnorm(mu, 0, 5, log = TRUE) + dcauchy(tau, 0, 5, log = TRUE)
#' }
#' start <- list(mu = 0, tau = 1, z = numeric(8))
#' sample_posterior(schools, init = start, lower = list(tau = 0), seed = 1)
#'
#' two_modes <- function(x) log(0.3 * dnorm(x, -10, 0.5) + 0.7 * dnorm(x, 10, 2))
#' sample_posterior(two_modes, init = 10, seed = 1)
#' @export
sample_posterior <- function(x, ..., chains = NULL, draws = NULL, warmup = NULL, thin = 1,
                             chain_inits = NULL, seed = NULL, cores = NULL) {
  target <- as_target(x, ...)
  plan <- plan_chains(target, chains, draws %||% 1000, warmup, thin, chain_inits)
  run_chains(target, "No-U-turn sampler", nuts_kernel(), plan, seed, cores, function(job) {
    job$is_fixed <- c(draws = !is.null(draws), warmup = !is.null(warmup))
    sample_until_sound(c(job, list(steps = character(), spent = 0, lengthened = 0)))
  })
}

# A random walk takes too long beyond this dimension. Gradients still give a valid chain there.
largest_walk <- 30

# A job gains the `steps` taken, the evaluations `spent`, how often it was `lengthened`, and a
# `pilot` once it tempers.
sample_until_sound <- function(job) {
  if (job$routines$log_density$is_random) {
    job <- use_walk(job, "The log density draws random numbers")
  } else if (job$target$support$dimension <= largest_walk) {
    breaks <- find_breaks(job, job$target$parameters$start)
    job$spent <- breaks$evaluations
    if (breaks$jump) job <- use_walk(job, "The log density has jumps")
  }
  repeat {
    fit <- if (is.null(job$pilot)) with_search(run_job(job), job) else temper(job, job$pilot)
    job$spent <- job$spent + fit$evaluations
    wanted <- min(adequate_ess, count_draws(fit$draws) / 4)
    found <- examine_fit(fit, wanted)
    mended <- if (is_judged(fit)) mend_job(job, fit, found, wanted)
    if (is.null(mended)) break
    job <- mended
  }
  fit$evaluations <- job$spent
  fit$steps <- job$steps
  # Nobody asked for the evidence here, so an improper prior just leaves it NA.
  fit <- suppressWarnings(normalise_evidence(fit, job), classes = "ergodic_warning_evidence")
  check_fit(fit, found = found)
}

# The job to run next, or `NULL` if `fit` is sound or nothing is left to try.
mend_job <- function(job, fit, found, wanted) {
  rhat <- found$rhat$value %||% 1
  # An R-hat of 1.01 is usual at 400 effective draws, and is looser when fewer are wanted.
  is_short <- any(found$ess$value < wanted, rhat > 1 + 0.01 * adequate_ess / wanted)
  mended <- if (is.null(job$pilot) && !job$routines$log_density$is_random) {
    mend_kernel(job, fit, found, is_short)
  }
  can_lengthen <- all(any(is_short, length(missed_modes(fit)) > 0L), job$lengthened < 2)
  mended %||% if (can_lengthen) lengthen(job, fit, found, wanted)
}

mend_kernel <- function(job, fit, found, is_short) {
  missed <- length(missed_modes(fit))
  if (missed) {
    return(use_tempering(job, fit, paste("The chains missed", count_of(missed, "mode"))))
  }
  if (all(is_short, count_modes(fit) > 1L)) {
    cause <- paste("The chains rarely move between", count_modes(fit), "modes")
    return(use_tempering(job, fit, cause))
  }
  # On a smooth density, a quarter of the draws of NUTS are effective as a rule.
  struggles <- any(is_short, found$ess$value < count_draws(fit$draws) / 4, fit$divergences > 0)
  mended <- if (all(job$kernel$kind == "nuts", struggles)) mend_trajectories(job, fit)
  if (all(is.null(mended), isTRUE(found$rhat$value > largest_rhat), job$lengthened > 0)) {
    job[c("plan", "lengthened")] <- list(job$short_plan, 0)
    mended <- use_tempering(job, fit, "The chains still disagree")
  }
  mended
}

mend_trajectories <- function(job, fit) {
  if (job$target$support$dimension <= largest_walk) {
    breaks <- find_breaks(job, fit$draws)
    job$spent <- job$spent + breaks$evaluations
    # Overflow in a funnel looks like a wall, but a wall stops trajectories without a divergence.
    if (breaks$jump || breaks$wall && sum(fit$divergences) == 0) {
      cause <- if (breaks$jump) "has jumps" else "ends at an edge that `lower` and `upper` miss"
      return(use_walk(job, paste("The log density", cause)))
    }
  }
  count <- sum(fit$divergences)
  if (count > 0 && job$kernel$target_accept < 0.99) {
    job$kernel$target_accept <- if (job$kernel$target_accept < 0.95) 0.95 else 0.99
    take_step(
      job, "There ", if (count == 1) "was " else "were ", count_of(count, "divergence"),
      ", so taking smaller steps, with `target_accept = ", job$kernel$target_accept, "`."
    )
  }
}

find_breaks <- function(job, points) explore(rust_find_breaks, plan_search(job, points))

take_step <- function(job, ...) {
  step <- paste0(...)
  inform("progress", step)
  job$steps <- c(job$steps, step)
  job
}

use_walk <- function(job, cause) {
  job[c("method", "kernel")] <- list("Metropolis-Hastings", list(kind = "random_walk"))
  moves <- count_moves(job)
  job$unthinned_plan <- job$plan
  job <- resize_job(
    job,
    warmup = if (job$is_fixed[["warmup"]]) job$plan$warmup else 1000 * moves,
    thin = job$plan$thin * 2 * moves
  )
  take_step(job, cause, ", which misleads gradients, so using a random walk.")
}

use_tempering <- function(job, fit, cause) {
  # Tempering counts a walk's many steps as one iteration.
  job$plan <- job$unthinned_plan %||% job$plan
  if (!job$is_fixed[["warmup"]]) job$plan$warmup <- 1000
  job$pilot <- fit
  take_step(job, cause, ", so moving to parallel tempering.")
}

lengthen <- function(job, fit, found, wanted) {
  factor <- min(max(ceiling(2 * wanted / (found$ess$value %||% wanted)), 2), 8)
  plan <- job$plan
  if (job$lengthened == 0) job$short_plan <- plan
  job$lengthened <- job$lengthened + 1
  if (!is.null(job$pilot)) job$pilot <- fit
  # Beyond ten million values, more draws would cost memory and add little.
  thins <- job$is_fixed[["draws"]] || factor * length(fit$draws) > 1e7
  job <- resize_job(
    job,
    draws = plan$draws * if (thins) 1 else factor, thin = plan$thin * if (thins) factor else 1,
    warmup = plan$warmup * if (job$is_fixed[["warmup"]]) 1 else 2
  )
  cause <- if (length(missed_modes(fit))) {
    "A mode was still missed"
  } else if (isTRUE(found$ess$value < wanted)) {
    paste("There were only about", floor(found$ess$value), "effective draws")
  } else {
    sprintf("R-hat was %.3f", found$rhat$value)
  }
  take_step(job, cause, ", so running ", factor, " times as long.")
}
