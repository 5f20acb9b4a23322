#' Markov chain Monte Carlo for models that can only be simulated
#'
#' Approximate Bayesian computation (ABC) needs no likelihood. A chain proposes parameters, and
#' moves to them only if they pass the Metropolis-Hastings test on the prior and then simulate data
#' near those observed. The draws are from the posterior given that nearness.
#'
#' Each chain first walks from its start to a near simulation, and keeps no state before it. A
#' simulation whose distance is `NA` or `NaN` is never near.
#'
#' @section The length of a run:
#' With `draws` left out, the run is doubled and thinned until every variable has a bulk effective
#' sample size of 1000. It keeps 1000 draws a chain, and at least 4000 in all. If `max_simulations`
#' runs out first, you get the draws so far with a warning.
#'
#' A `draws` or `warmup` that you give is exact, whatever it costs.
#'
#' @param simulate A function of the parameters that returns one simulated data set. It takes them
#'   as `init` describes: see [target()].
#' @param observed The observed data, in the form that `simulate` returns.
#' @param log_prior A function of the parameters that returns their log prior density.
#' @param tolerance A simulation is near if its distance is at most this.
#' @param ... Unused. Later arguments must be named.
#' @param summary A function that reduces a data set to the numbers that are compared. It is applied
#'   to `observed` too. By default, the data themselves.
#' @param distance A function of the simulated and the observed summary that returns one number. By
#'   default, the Euclidean distance.
#' @param scale What to divide each summary's difference by, so that large summaries do not swamp
#'   small ones. `TRUE` takes their median absolute deviations over 1000 further simulations: from
#'   the prior where there is a `draw_prior`, and otherwise at `init`. The fit's `scale` has them.
#' @param proposal_sd,proposal_cov A normal random walk's standard deviations or covariance, on the
#'   unconstrained scale. With no proposal given, it follows the covariance of the warm-up's draws.
#' @param draws The number of draws that each chain keeps. By default, see below.
#' @param warmup The number of iterations that are dropped after the first near simulation. By
#'   default, enough for a few hundred moves.
#' @param thin One iteration in every `thin` is kept; with `draws` left out, at most that many.
#' @param max_simulations The most simulations, over all chains, to spend on finding a start and on
#'   a `warmup` or `draws` that is left out.
#' @inheritParams target
#' @inheritParams mh
#' @return An [ergodic_fit], whose `evaluations` counts simulations. It also has `tolerance`, and
#'   `undefined_distances`: the number of simulations whose distance was `NA` or `NaN`.
#' @references Marjoram, Molitor, Plagnol and Tavaré (2003). Markov chain Monte Carlo without
#'   likelihoods. *PNAS*, 100, 15324-15328.
#' @seealso [abc_rejection()] and [abc_smc()], which need no start, and [abc_sir()]
#'   for a ready-made epidemic.
#' @examples
#' # Seven heads in ten tosses. With a tolerance of 0 this is the exact posterior, Beta(9, 8).
#' abc_mcmc(
#'   function(p) rbinom(1, 10, p), observed = 7,
#'   log_prior = function(p) dbeta(p, 2, 5, log = TRUE),
#'   init = 0.5, tolerance = 0, lower = 0, upper = 1, seed = 1
#' )
#'
#' # Two parameters, compared through two summaries.
#' abc_mcmc(
#'   function(mu, sigma) rnorm(20, mu, sigma), observed = sleep$extra,
#'   log_prior = function(mu, sigma) dnorm(mu, 0, 5, log = TRUE) + dexp(sigma, 0.5, log = TRUE),
#'   init = list(mu = 0, sigma = 1), tolerance = 0.5, lower = list(sigma = 0),
#'   summary = function(y) c(mean(y), sd(y)), seed = 1
#' )
#' @export
abc_mcmc <- function(simulate, observed, log_prior, init = NULL, tolerance, ..., summary = NULL,
                     distance = NULL, scale = FALSE, proposal = NULL, proposal_sd = NULL,
                     proposal_cov = NULL, data = list(), lower = NULL, upper = NULL,
                     constraint = NULL, chains = NULL, draws = NULL, warmup = NULL, thin = 1,
                     chain_inits = NULL, max_simulations = 1e7, engine = "auto", seed = NULL,
                     cores = NULL) {
  check_dots_empty(...)
  data <- check_data(data)
  prior <- list(log_prior = check_log_density(log_prior, "log_prior", data))
  model <- new_abc_model(simulate, observed, prior, init, summary, distance, scale, data)
  model$tolerance <- check_tolerance(tolerance)
  model$support <- new_support(model$parameters, lower, upper, constraint)
  model$engine <- check_engine(engine)
  kernel <- proposal_kernel(proposal_sd, proposal_cov, proposal, model)
  plan <- plan_chains(model, chains, draws %||% 1000, warmup %||% 0, thin, chain_inits)
  # Rust chooses a warm-up that is left out.
  if (is.null(warmup)) plan["warmup"] <- list(NULL)
  kernel$family <- "abc"
  kernel$tolerance <- model$tolerance
  kernel$budget <- check_budget(max_simulations, plan$chains) %/% plan$chains
  run_chains(model, "ABC-MCMC", kernel, plan, seed, cores, function(job) {
    check_fit(if (is.null(draws)) sample_until_adequate(job) else run_job(job))
  })
}

prepare_abc <- function(job, model) {
  proposal <- job$kernel[["proposal"]]
  check_data_used(model$data, c(Filter(is.function, model), proposal))
  routines <- c(
    abc_routines(model, check_start = job$plan$disperse),
    proposal_routines(proposal, model$parameters, model$data)
  )
  job$routines <- prepare_routines(routines, model$engine)
  if (is.null(job$kernel$scaling)) {
    simulator <- scale_summaries(job$routines, model, job$cores)$simulator
    job$kernel$scaling <- simulator[c("factors", "spent")]
  }
  job$routines$simulator$factors <- job$kernel$scaling$factors
  job$plan$budget <- job$kernel$budget
  job
}

run_abc <- function(job) {
  unwrap(rust_abc_mcmc(job$routines, job$target$support$constraints, job$kernel, job$plan))
}

label_abc <- function(fit, run, job) {
  if (is.null(job$plan$resume)) fit$evaluations <- fit$evaluations + job$kernel$scaling$spent
  fit$tolerance <- job$kernel$tolerance
  fit$scale <- scales_used(job$routines, job$target)
  fit
}

tally_abc <- function(fit) {
  fit$undefined_distances <- sum(chain_totals(fit, "undefined"))
  fit
}

check_abc <- function(job, run) check_fit(run)

# Multiplies the run and its thinning by powers of two, until every variable has an effective sample
# size of `wanted` or the budget might not last.
sample_until_adequate <- function(job, wanted = 1000) {
  quarter <- job$plan$budget %/% 4
  draws <- max(min(max(1000, ceiling(4000 / job$plan$chains)), quarter %/% job$plan$thin), 1)
  # Warm-up must leave enough for the first draws.
  first <- with_draws(job, draws)
  first$plan$budget <- job$plan$budget - min(draws * job$plan$thin, quarter)
  fit <- run_job(first)
  repeat {
    ess <- unwrap(rust_least_ess(fit$draws, draws, job$plan$chains))
    affordable <- min(chain_totals(fit, "left")) %/% (draws * fit$thin)
    if (ess >= wanted || affordable < 1) break
    # The cap bounds the memory of the draws that thinning then drops.
    factor <- 2^min(ceiling(log2(wanted / ess)), floor(log2(1 + affordable)), 4)
    attributes <- attributes(fit$draws)
    fit <- continue_chains(fit, job, (factor - 1) * draws)
    fit$draws <- `attributes<-`(.subset(fit$draws, seq_len(factor) == factor), attributes)
    fit$thin <- job$plan$thin <- factor * fit$thin
  }
  if (ess < wanted) {
    warn(
      "budget", "`max_simulations` ran out with an effective sample size of ", floor(ess),
      ", short of ", format_count(wanted), ".\n",
      "Raise it or `tolerance`, or compare fewer summaries.",
      fields = list(ess = ess)
    )
  }
  fit
}
