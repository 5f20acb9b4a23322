#' Hamiltonian Monte Carlo and the Langevin algorithm
#'
#' `hmc()` follows the gradient of the log density for `n_steps` leapfrog steps, and then accepts or
#' rejects. `mala()`, the Metropolis-adjusted Langevin algorithm, is the case of one step: with the
#' identity as `mass`, it proposes from a normal with mean `x + step_size^2 / 2 * gradient` and
#' standard deviation `step_size`. The gradient is derived from your function.
#'
#' A tuning value that you give is used exactly. One that you leave out is chosen during warm-up,
#' except that with a `step_size` and no `mass`, the mass is the identity. Tuning values are on the
#' unconstrained scale.
#'
#' Both samplers make local moves, and can stay in the mode nearest to their start.
#'
#' @param x A [target()] or [bayes_model()], or a log density function.
#' @param ... With a function, `init` and the other arguments of [target()]. With a target, another
#'   `init` or `engine`. Only `init` may go without its name.
#' @param step_size The length of a leapfrog step.
#' @param n_steps The number of leapfrog steps in each iteration.
#' @param mass The covariance of the momentum: a matrix, its diagonal, or a low-rank one from a
#'   fit's `tuning` (see [adaptation]).
#' @param chains The number of chains; by default 4, or as many as there are `chain_inits`.
#' @param draws The number of draws that each chain keeps.
#' @param warmup The number of iterations before those, which are dropped. By default 1000, or fewer
#'   if the [adaptation] settles.
#' @param thin One iteration in every `thin` is kept.
#' @param chain_inits A list with a start for each chain, or a matrix with a row for each. By
#'   default the first chain starts at `init`, and the others at random points around it.
#' @param seed A whole number, which leaves R's own random stream untouched. `NULL` takes one from
#'   that stream, so that [set.seed()] works.
#' @param cores The most threads to use; by default `getOption("mc.cores")`, or else
#'   [parallelly::availableCores()]. The draws do not depend on it. Functions that run in R use one.
#' @return An [ergodic_fit].
#' @seealso [mh()], which needs no gradient.
#' @examples
#' # The rate of a Poisson sample, under an exponential prior.
#' counts <- c(2, 4, 3, 0, 5)
#' log_posterior <- function(rate) sum(dpois(counts, rate, log = TRUE)) + dexp(rate, log = TRUE)
#' hmc(log_posterior, init = 1, lower = 0, seed = 1)
#'
#' fit <- mala(log_posterior, init = 1, lower = 0, step_size = 0.4, chains = 1, seed = 1)
#' fit$acceptance
#' @export
hmc <- function(x, ..., step_size = NULL, n_steps = NULL, mass = NULL, chains = NULL, draws = 1000,
                warmup = NULL, thin = 1, chain_inits = NULL, seed = NULL, cores = NULL) {
  target <- as_target(x, ...)
  if (!is.null(n_steps)) n_steps <- check_count(n_steps, "n_steps")
  kernel <- hamiltonian_kernel(step_size, n_steps, mass, target)
  kernel$given_steps <- n_steps
  plan <- plan_chains(target, chains, draws, warmup, thin, chain_inits)
  run_chains(target, "Hamiltonian Monte Carlo", kernel, plan, seed, cores)
}

#' @rdname hmc
#' @export
mala <- function(x, ..., step_size = NULL, mass = NULL, chains = NULL, draws = 1000, warmup = NULL,
                 thin = 1, chain_inits = NULL, seed = NULL, cores = NULL) {
  target <- as_target(x, ...)
  kernel <- hamiltonian_kernel(step_size, 1, mass, target)
  plan <- plan_chains(target, chains, draws, warmup, thin, chain_inits)
  run_chains(target, "Metropolis-adjusted Langevin algorithm", kernel, plan, seed, cores)
}

#' Metropolis-Hastings
#'
#' Samples with a normal random walk, or with a proposal of your own and its Hastings ratio. If you
#' describe no proposal, the random walk's covariance is chosen during warm-up.
#'
#' A proposal where the log density is `-Inf` or `NaN` is rejected. The fit counts the second kind
#' in `undefined`.
#'
#' @inheritParams hmc
#' @param proposal_sd The random walk's standard deviation on the unconstrained scale: one number,
#'   or one for each variable.
#' @param proposal_cov The random walk's covariance matrix on the unconstrained scale.
#' @param proposal Your own proposal, as
#'   `list(draw = function(from), log_density = function(to, from))`, where `from` and `to` are
#'   shaped like `init`. It works on your own scale, where bounds only reject, so parameters may be
#'   discrete.
#' @param warmup The number of iterations before the draws, which are dropped. By default 1000, or
#'   more when the random walk must be tuned: 500 for each variable, from 2000 to 50,000.
#' @return An [ergodic_fit].
#' @seealso [hmc()] and [mala()], which scale better to many parameters.
#' @examples
#' log_gamma <- function(x) dgamma(x, shape = 3, log = TRUE)
#' mh(log_gamma, init = 1, lower = 0, seed = 1)
#'
#' multiply <- list(
#'   draw = function(from) rlnorm(1, log(from), 1),
#'   log_density = function(to, from) dlnorm(to, log(from), 1, log = TRUE)
#' )
#' mh(log_gamma, init = 1, proposal = multiply, seed = 1)
#' @export
mh <- function(x, ..., proposal_sd = NULL, proposal_cov = NULL, proposal = NULL, chains = NULL,
               draws = 1000, warmup = NULL, thin = 1, chain_inits = NULL, seed = NULL,
               cores = NULL) {
  target <- as_target(x, ...)
  kernel <- proposal_kernel(proposal_sd, proposal_cov, proposal, target)
  adapts <- kernel$kind == "random_walk" && is.null(kernel$factor)
  warmup <- warmup %||% if (adapts) min(max(500 * target$support$dimension, 2000), 50000) else 1000
  plan <- plan_chains(target, chains, draws, warmup, thin, chain_inits)
  run_chains(target, "Metropolis-Hastings", kernel, plan, seed, cores)
}
