#' Parallel tempering
#'
#' Samples a distribution whose modes are too far apart for a chain to cross. Each chain is a ladder
#' of rungs, whose densities lead from the target to a reference that can be drawn exactly.
#' Neighbouring rungs swap states, so fresh draws travel up to the target.
#'
#' A short pilot run and a search for modes give two references, each with its own leg of the
#' ladder: a wide normal, and a mixture of normals at the modes that were found. Warm-up chooses the
#' number of rungs and spaces them so that all swaps are rejected equally often. Even and odd pairs
#' swap in turn, which is non-reversible, and keeps a state moving in one direction.
#'
#' A mode that neither the search nor the wide leg reaches is still missed: no method finds every
#' mode. On every rung but the target's, an error in your function counts as zero density.
#' Divergences warn only if there is one mode, since a step size need not suit them all.
#'
#' @inheritParams hmc
#' @param kernel What moves each rung: `"nuts"`, `"hmc"`, `"mala"`, or `"mh"`, which needs no
#'   gradient. Its tuning values are chosen for each rung during warm-up.
#' @param warmup The number of iterations between the pilot run and the draws, which are dropped.
#' @param chain_inits Starts for the pilot run's chains, as a list or a matrix with a row for each.
#'   Modes that you know of belong here.
#' @return An [ergodic_fit], with these fields too:
#' * `round_trips`: for each chain, how many states went from a reference to the target and back.
#' * `schedule`: a data frame with each rung's `reference`, its `beta`, which is the power on the
#'   target, and the `rejection` rate of swaps with the next rung up.
#' * `log_evidence`: the log of the integral of your density. For a [bayes_model()] it is divided
#'   by the prior's integral within the bounds, as [smc()] estimates it. That gives the marginal
#'   likelihood, if the likelihood keeps its constants.
#' @references Syed, Bouchard-Côté, Deligiannidis and Doucet (2022). Non-reversible parallel
#'   tempering: a scalable highly parallel MCMC scheme. *JRSS B*, 84, 321-350.
#' @seealso [sample_posterior()], which tempers only when it must.
#' @examples
#' two_modes <- function(x) log(0.3 * dnorm(x, -10, 0.5) + 0.7 * dnorm(x, 10, 2))
#' fit <- tempering(two_modes, init = 10, seed = 1)
#' mean(as.matrix(fit) < 0)
#' fit$log_evidence
#' fit$schedule
#' @export
tempering <- function(x, ..., kernel = "nuts", chains = NULL, draws = 1000, warmup = 1000, thin = 1,
                      chain_inits = NULL, seed = NULL, cores = NULL) {
  target <- as_target(x, ...)
  kernel <- switch(check_choice(kernel, "kernel", c("nuts", "hmc", "mala", "mh")),
    nuts = nuts_kernel(),
    hmc = hamiltonian_kernel(NULL, NULL, NULL, target),
    mala = hamiltonian_kernel(NULL, 1, NULL, target),
    mh = list(kind = "random_walk")
  )
  plan <- plan_chains(target, chains, draws, warmup %||% 1000, thin, chain_inits)
  run_chains(target, "Pilot run", kernel, plan, seed, cores, function(job) {
    moves <- count_moves(job)
    pilot <- resize_job(job, draws = 200, warmup = 500 * moves, thin = moves)
    # The pilot's draws may miss modes, so they are never an `interrupted_fit()`.
    pilot$work <- new.env()
    pilot <- run_job(pilot)
    fit <- temper(job, pilot)
    fit$evaluations <- fit$evaluations + pilot$evaluations
    check_fit(normalise_evidence(fit, job))
  })
}

# An unchecked fit by tempering, which starts from the draws and the modes of the fit `pilot`.
temper <- function(job, pilot) {
  if (job$routines$log_density$is_random) {
    abort("argument", "Tempering cannot use a log density that draws random numbers.\nUse `mh()`.")
  }
  # A run that was found wanting is no `interrupted_fit()`.
  job$work$pieces <- NULL
  search <- plan_search(job, pilot$draws, seconds = 600)
  search[c("evaluations", "climbs", "from_draws", "is_thorough")] <- list(2e4, 600, 32, TRUE)
  if (!is.null(pilot$modes)) search$hints <- c(pilot$modes$place)
  ladder <- explore(rust_plan_ladder, search, job$plan$chains)
  job$method <- "Parallel tempering"
  job$kernel <- c(job$kernel, ladder[c("references", "positions")], list(
    family = "tempering", moves = count_moves(job),
    known_modes = as.double(mode_table(ladder$search, job$target)$place)
  ))
  # A step that suits a narrow mode would make endless trajectories in a wide one.
  if (job$kernel$kind == "nuts") job$kernel$max_depth <- 7
  fit <- survey_ladders(run_job(job), job)
  fit$evaluations <- fit$evaluations + ladder$search$evaluations
  fit
}

run_ladders <- function(job) {
  density <- job$routines$log_density
  routines <- list(log_density = density, lenient = lenient_routine(density))
  constraints <- job$target$support$constraints
  unwrap(rust_temper(routines, constraints, job$kernel, job$plan))
}

check_ladders <- function(job, run) check_fit(normalise_evidence(survey_ladders(run, job), job))

tally_ladders <- function(fit) {
  for (field in c("acceptance", "undefined", "round_trips")) {
    fit[[field]] <- chain_totals(fit, field)
  }
  if (fit$state$kernel$kind == "nuts") fit$divergences <- chain_totals(fit, "divergent")
  betas <- fit$state$shared$betas
  rates <- by_leg(fit, "rejection", function(sums) mean(sums) / (nrow(fit$draws) * fit$thin))
  fit$schedule <- list2DF(list(
    reference = rep(c("wide", "modes")[seq_along(betas)], lengths(betas)), beta = unlist(betas),
    rejection = unlist(lapply(rates, c, NA))
  ))
  fit
}

# For each leg, and each of its pairs from the reference up, `pool()` of the chains' totals.
by_leg <- function(fit, name, pool) {
  pooled <- apply(matrix(chain_totals(fit, name), ncol = ncol(fit$draws)), 1L, pool)
  first <- seq_len(length(fit$state$shared$betas[[1L]]) - 1L)
  Filter(length, list(pooled[first], rev(pooled[-first])))
}

# Adds the density's integral, by the leg that rejects least, and which modes the draws are in.
survey_ladders <- function(fit, job) {
  best <- which.min(vapply(by_leg(fit, "rejection", sum), sum, 0))
  bridge <- function(end) sum(by_leg(fit, end, log_sum_exp)[[best]])
  fit$log_evidence <- bridge("up") - bridge("down")
  if (is_searchable(fit, job)) {
    search <- plan_search(job, fit$draws, seconds = 600)
    search[c("evaluations", "climbs", "hints")] <- list(2e4, 0, job$kernel$known_modes)
    fit <- add_modes(fit, search, job)
  }
  fit
}

# A prior that is cut off by bounds, or written without its constant, does not integrate to 1.
normalise_evidence <- function(fit, job) {
  target <- job$target
  if (is.null(target$log_prior) || is.null(fit$log_evidence)) {
    return(fit)
  }
  plan <- list(
    chains = 400, length = 50, starts = target$parameters$start, seed = job$plan$seed,
    gradient = fit$engine != "R" && uses_gradient(job$kernel), threads = job$plan$threads
  )
  prior <- list(log_density = smc_routines(target)$log_prior)
  prior <- prepare_routines(prior, fit$engine, if (plan$gradient) "log_density")
  fit <- divide_by_prior(fit, function() unwrap(rust_smc(prior, target$support$constraints, plan)))
  fit$log_evidence_se <- NULL
  fit
}
