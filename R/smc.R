#' Sequential Monte Carlo, with the model's evidence
#'
#' Moves a population of particles from the prior to the posterior through tempered distributions,
#' each as far from the last as halves the effective sample size. It needs no good start, weighs
#' separate modes against each other, and estimates the evidence (the marginal likelihood).
#'
#' It is waste-free: at each stage a fiftieth of the particles start Markov chains, and every state
#' of those is kept. The chains use the kernel of [hmc()] for a compiled target of more than two
#' dimensions, and otherwise that of [mh()].
#'
#' @section Where the particles start:
#' Give a [bayes_model()] with a `draw_prior` if you can. The evidence is then that of the prior
#' from which it draws, cut off at any bounds, and `log_prior` need not be normalised. The two are
#' checked against each other.
#'
#' Without `draw_prior`, particles start from a normal distribution around the mode nearest `init`,
#' with a standard deviation of at least 10 on the unconstrained scale. Modes beyond its reach are
#' missed. For a [target()], the evidence is the integral of its density. For a [bayes_model()], a
#' second run finds the integral of the prior and divides by it; if that has none, the evidence is
#' `NA`, with a warning.
#'
#' @param particles The number of particles, which is rounded up to a multiple of 50.
#' @inheritParams hmc
#' @return An [ergodic_fit] with `weighted` draws. It also has:
#' * `log_evidence`, and its standard error `log_evidence_se`.
#' * `stages`: a data frame of each stage's `exponent`, with the `acceptance` of the moves that led
#'   to it and their number of `steps` from one particle to the next.
#' @references Dau and Chopin (2022). Waste-free sequential Monte Carlo. *Journal of the Royal
#'   Statistical Society B*, 84, 114-148.
#' @examples
#' counts <- c(3, 7, 4, 6, 2, 5)
#' model <- bayes_model(
#'   log_lik = function(rate) dpois(counts, rate, log = TRUE),
#'   log_prior = function(rate) dgamma(rate, 2, 0.5, log = TRUE),
#'   draw_prior = function() list(rate = rgamma(1, 2, 0.5)), lower = list(rate = 0)
#' )
#' fit <- smc(model, seed = 1)
#' fit
#' fit[c("log_evidence", "log_evidence_se")]
#'
#' # Two modes far apart, with a quarter of the mass in the first.
#' apart <- function(x) log(0.25 * dnorm(x, -8) + 0.75 * dnorm(x, 8))
#' mean(as.matrix(smc(apart, init = 8, seed = 1)) < 0)
#' @export
smc <- function(x, ..., particles = 20000, seed = NULL, cores = NULL) {
  target <- as_target(x, ...)
  parameters <- target$parameters
  check_has_freedom(target$support)
  length <- 50
  chains <- ceiling(check_count(particles, "particles", min = 10 * length) / length)
  check_result_size(6 * chains * length * (parameters$size + 1), "Use fewer `particles`.")
  cores <- check_cores(cores)
  seed <- resolve_seed(seed)
  plan <- list(chains = chains, length = length, starts = parameters$start, seed = seed)

  with_seed(seed, {
    kept <- snapshot(target)
    routines <- smc_routines(target)
    plan$gradient <- target$support$dimension > 2
    densities <- if (plan$gradient) c("log_density", "log_prior")
    routines <- prepare_routines(routines, target$engine, densities)
    plan$gradient <- plan$gradient && routines_engine(routines) != "R"
    plan$threads <- count_threads(routines, cores, chains)
    temper <- function(routines) unwrap(rust_smc(routines, target$support$constraints, plan))
    run <- temper(routines)
    if (!is.null(routines$log_prior) && is.null(routines$draw_prior)) {
      plan$seed <- resolve_seed(NULL)
      run <- divide_by_prior(run, function() temper(list(log_density = routines$log_prior)))
    }
  })
  warn_of_sticky_chains(run)
  new_weighted_fit(
    run$values, run$log_weights, parameters$variables, "Sequential Monte Carlo",
    routines_engine(routines), seed,
    log_evidence = run$log_evidence, log_evidence_se = run$log_evidence_se,
    stages = list2DF(run$stages), evaluations = run$evaluations, undefined = run$undefined,
    target = kept, chains = chains
  )
}

# The routines `log_density` and, where the target has them, `log_prior` and `draw_prior`.
smc_routines <- function(target) {
  density <- target_routine(target)
  if (is.null(target$draw_prior)) check_start_density(density)
  routines <- list(log_density = density)
  if (!is.null(target$log_prior)) {
    prior <- prior_routine(target)
    # A gradient needs a routine that takes all the parameters, as a prior may not.
    only_prior <- function(prior, density) prior
    routines$log_prior <- compose_routines(list(prior, density), "log_prior", only_prior)
  }
  routines$draw_prior <- prior_draw_routine(target)
  routines
}

# Normalises the evidence by the integral of the prior, which `temper_prior()` estimates.
divide_by_prior <- function(run, temper_prior) {
  give_up <- function(error) NULL
  prior <- tryCatch(
    temper_prior(), ergodic_error_improper = give_up, ergodic_error_degenerate = give_up
  )
  if (is.null(prior)) {
    warn(
      "evidence", "The prior has no finite integral, so `log_evidence` is NA.\n",
      "For the evidence, give every parameter a proper prior. The draws do not need one."
    )
    prior <- list(log_evidence = NA_real_, log_evidence_se = NA_real_, evaluations = 0)
  }
  run$log_evidence <- run$log_evidence - prior$log_evidence
  run$log_evidence_se <- sqrt(run$log_evidence_se^2 + prior$log_evidence_se^2)
  run$evaluations <- run$evaluations + prior$evaluations
  run
}

warn_of_sticky_chains <- function(run) {
  if (isTRUE(run$stickiness > 0.7)) {
    warn(
      "stuck", "The particles hardly moved at some stage, so the draws and the evidence may be ",
      "further off than their errors say.\nCompare runs with other seeds. Parameters must be ",
      "continuous; rewriting a funnel in its non-centred form helps."
    )
  }
}
