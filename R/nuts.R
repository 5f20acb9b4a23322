#' The no-U-turn sampler
#'
#' Hamiltonian Monte Carlo that ends each trajectory where it starts to turn back, and draws the
#' next state from along it. It needs no tuning values, and is the sampler to try first on a smooth
#' density. It makes local moves, and can stay in the mode nearest to its start.
#'
#' With many parameters, a few wide directions have little say in when a trajectory turns back. If
#' warm-up finds such directions, trajectories get a least length that lets them move too.
#'
#' Where the density curves too sharply for the step size, as in the neck of a funnel, the whole
#' trajectory is tried again with steps of half the size, down to a sixteenth. If even those lose
#' the energy by 1000, it *diverges*, and the draws may miss that region. Raise `target_accept`, or
#' write the model so that the scale of one parameter does not depend on another.
#'
#' A trajectory that meets a log density of `-Inf` just ends. One that meets `NaN` is tried once
#' more, and then diverges. An error in your function ends the run, unless the function is compiled
#' and the step had overshot to where the density has died away.
#'
#' @inheritParams hmc
#' @param target_accept The mean acceptance probability that the step size is tuned to. A higher one
#'   gives smaller steps.
#' @param max_depth A trajectory doubles at most this many times, and once more for each halving of
#'   its steps.
#' @return An [ergodic_fit], with these further fields:
#' * `divergences` and `max_depth_hits`: how many iterations after warm-up diverged, and how many
#'   were cut short by `max_depth`, by chain. An iteration's last trajectory decides.
#' * `trajectories`: a data frame with a row for each draw, one chain after another, and Stan's
#'   columns `accept_stat__`, `stepsize__`, `treedepth__`, `n_leapfrog__`, `divergent__`, `energy__`
#'   and `lp__`. `bayesplot::nuts_params()` and `bayesplot::log_posterior()` read it from the fit.
#'   The first three describe an iteration's first trajectory, and `n_leapfrog__` counts them all.
#' @references Hoffman and Gelman (2014), "The No-U-Turn Sampler", *Journal of Machine Learning
#'   Research* 15. Betancourt (2017), "A Conceptual Introduction to Hamiltonian Monte Carlo",
#'   arXiv:1701.02434. Modi, Barnett and Carpenter (2024), "Delayed rejection Hamiltonian Monte
#'   Carlo for sampling multiscale distributions", *Bayesian Analysis* 19.
#' @seealso [adaptation], for what warm-up does.
#' @examples
#' stopping <- function(a, b, sigma) sum(dnorm(cars$dist, a + b * cars$speed, sigma, log = TRUE))
#' fit <- nuts(stopping, init = list(a = 0, b = 0, sigma = 1), lower = list(sigma = 0), seed = 1)
#' fit
#' fit$divergences
#' @export
nuts <- function(x, ..., target_accept = 0.8, max_depth = 10, chains = NULL, draws = 1000,
                 warmup = NULL, thin = 1, chain_inits = NULL, seed = NULL, cores = NULL) {
  target <- as_target(x, ...)
  kernel <- nuts_kernel(target_accept, max_depth)
  plan <- plan_chains(target, chains, draws, warmup, thin, chain_inits)
  run_chains(target, "No-U-turn sampler", kernel, plan, seed, cores)
}
