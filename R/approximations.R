#' Normal approximations
#'
#' `laplace_approx()` finds a mode, and takes the normal distribution with the same curvature.
#' `variational()` finds the normal distribution that is closest in Kullback-Leibler divergence,
#' which is the one with the highest evidence lower bound (ELBO).
#'
#' Both work on the unconstrained scale, with the Jacobian, so their draws keep to the bounds and
#' constraints. Both describe the one mode that `init` leads to, and cannot see another.
#'
#' @section Checking and correcting:
#' The draws are weighed against the target, as in [importance_sample()]. A Pareto `k` above 0.7
#' means that the approximation misses part of the target, and gives a warning.
#'
#' `correct = TRUE` gives weighted draws of the target itself. The normal would be a poor proposal
#' for that, since most targets have longer tails. So up to eight pilot rounds move it to the
#' target's mean and covariance, and 20% to 45% of the draws come from t distributions around it.
#' `pareto_k` is then that of this mixture, and its limit is 0.5, beyond which the stated errors do
#' not hold. An error that your function raises at a draw from a t counts as zero density. Weights
#' cannot supply a mode, or a far ridge, that no draw reached.
#'
#' @section How the bound is maximised:
#' The ELBO is estimated on fixed noise, and maximised by L-BFGS, so there is no learning rate. The
#' noise is then replaced by four times as much, until that no longer changes the answer.
#' `"meanfield"` makes the parameters independent, and so is too narrow where they are correlated.
#'
#' @section Evidence:
#' For a [bayes_model()], `log_evidence` and `elbo` need a prior that is normalised within its
#' bounds. A prior of up to 20 independent, continuous variables is integrated and divided out;
#' they are `NA` if it is improper. Any other is taken to be normalised, unless bounds cut it short,
#' as `lower = 0` does to `dcauchy()`, or an `"ordered"` constraint does. Then they are `NA`: use
#' [smc()]. Use it too for a mixture prior with a part whose width is under a hundredth of its
#' distance from zero, which the integral can miss.
#'
#' @param family `"meanfield"` for independent normals, or `"fullrank"` for any covariance.
#' @param correct Whether to correct the approximation by importance sampling.
#' @param draws The number of independent draws.
#' @inheritParams hmc
#' @return An [ergodic_fit] with `pareto_k`. With `correct = TRUE` it has `weighted`, `ess`,
#'   `log_evidence` and `log_evidence_se`, as [importance_sample()] gives them.
#'
#' `laplace_approx()` adds the `mode` of your density as you wrote it, with no Jacobian, and the
#' inverse of its curvature there as `covariance`: what [optim()] would give. That is `NA`, with a
#' warning, if the mode is on a bound. Uncorrected, its `log_evidence` is Laplace's estimate. It
#' takes up to 2,000 parameters.
#'
#' `variational()` adds `elbo`, estimated from the draws, `converged`, and `elbo_history`: a data
#' frame of the `elbo` after each `step` uphill, and the number of `draws` of noise that it rests
#' on. `plot(fit, "elbo")` shows it. Where the fit's `elbo` is `NA`, it is right up to a constant.
#' `"fullrank"` takes up to 500 parameters.
#' @references Giordano, Ingram and Broderick (2024). Black box variational inference with a
#'   deterministic objective. *Journal of Machine Learning Research* 25(18).
#' @examples
#' rate <- target(function(x) dgamma(x, 20, 4, log = TRUE), init = 1, lower = 0)
#' fit <- laplace_approx(rate, correct = TRUE, seed = 1)
#' fit[c("mode", "covariance", "log_evidence")]
#'
#' # Each sd is 1. Factorising loses that, and says so.
#' sigma <- matrix(c(1, 0.9, 0.9, 1), 2)
#' tilted <- function(x) dmvnormal(x, sigma = sigma, log = TRUE)
#' variational(tilted, init = c(0, 0), seed = 1)
#' variational(tilted, init = c(0, 0), family = "fullrank", seed = 1)
#' @export
laplace_approx <- function(x, ..., correct = FALSE, draws = 4000, seed = NULL, cores = NULL) {
  target <- as_target(x, ...)
  check_dimension(target, 2000, "`laplace_approx()`")
  correct <- check_flag(correct, "correct")
  run <- run_approximation(target, correct, draws, seed, cores, function(routine, plan) {
    plan$coordinates <- coordinate_names(target)
    unwrap(rust_laplace(routine, plan))
  })
  variables <- target$parameters$variables
  size <- length(variables)
  fit <- new_approximate_fit(
    run, "Laplace approximation", correct, "Use `sample_posterior()`.", run$log_integral,
    mode = stats::setNames(run$mode, variables),
    covariance = matrix(run$covariance %||% NA_real_, size, size, FALSE, list(variables, variables))
  )
  if (is.null(run$covariance)) {
    fit <- report_problems(fit, c(mode = paste0(
      "The density has no rounded peak inside its bounds, so `covariance` is `NA`, and `mode` is ",
      "only the highest point found.\nThe draws are not affected: use their covariance."
    )))
  }
  fit
}

#' @rdname laplace_approx
#' @export
variational <- function(x, ..., family = "meanfield", correct = FALSE, draws = 4000, seed = NULL,
                        cores = NULL) {
  target <- as_target(x, ...)
  full_rank <- check_choice(family, "family", c("meanfield", "fullrank")) == "fullrank"
  check_dimension(target, if (full_rank) 500 else Inf, "`family = \"fullrank\"`")
  correct <- check_flag(correct, "correct")
  run <- run_approximation(target, correct, draws, seed, cores, function(routine, plan) {
    plan$most_draws <- if (routine$engine == "R") 1024 else 16384
    unwrap(rust_variational(routine, c(plan, full_rank = full_rank)))
  })
  if (run$elbo == -Inf) {
    abort(
      "support", "The density is zero or undefined at some draws of the approximation, so the ",
      "ELBO is `-Inf`.\nGive `lower` or `upper` for every parameter that has bounds."
    )
  }
  fit <- new_approximate_fit(
    run, paste(if (full_rank) "Full-rank" else "Mean-field", "variational inference"), correct,
    paste0("Use ", if (!full_rank) "`family = \"fullrank\"` or ", "`sample_posterior()`."),
    elbo = run$elbo + run$log_scale, converged = run$converged,
    elbo_history = list2DF(list(
      step = seq_along(run$history$elbo), draws = run$history$draws,
      elbo = run$history$elbo + if (is.na(run$log_scale)) 0 else run$log_scale
    ))
  )
  if (!run$converged) {
    fit <- report_problems(fit, c(convergence = paste0(
      "The ELBO was still rising when the search ended.\nCheck that every parameter is ",
      "identified, start nearer the answer, or use `sample_posterior()`."
    )))
  }
  fit
}

check_dimension <- function(target, most, method) {
  check_has_freedom(target$support)
  dimension <- target$support$dimension
  if (dimension > most) {
    abort(
      "argument", "The target has ", count_of(dimension, "parameter"), ", and ", method,
      " takes at most ", format_count(most), ".\nUse the mean-field `variational()`, or ",
      "`sample_posterior()`."
    )
  }
}

# A name for each unconstrained value: its variable's, or its parameter's under a constraint.
coordinate_names <- function(target) {
  parameters <- target$parameters
  names <- Map(function(name, kind) {
    if (kind == "bounds") {
      parameters$variables[block_places(parameters, name)]
    } else {
      alone <- new_parameters(parameters$blocks[name], list())
      rep(name, new_support(alone, constraint = kind)$dimension)
    }
  }, names(parameters$blocks), target$support$kinds)
  unlist(names, use.names = FALSE)
}

# `fit_normal(routine, plan)` calls Rust, which gives `weighted` draws. `log_scale` turns the log of
# an integral of the target into evidence.
run_approximation <- function(target, correct, draws, seed, cores, fit_normal) {
  draws <- check_count(draws, "draws")
  cores <- check_cores(cores)
  plan <- list(
    n = draws, attributes = weighted_attributes(draws, 1, target$parameters$variables),
    start = target$parameters$start, constraints = target$support$constraints,
    correct = correct, seed = resolve_seed(seed)
  )
  with_seed(plan$seed, {
    kept <- snapshot(target)
    density <- exact_target_routine(target)
    check_start_density(density)
    routines <- prepare_target(target, density, gradient = TRUE)
    plan$threads <- count_threads(routines, cores, Inf)
    plan$lenient <- lenient_routine(routines$log_density)
    run <- fit_normal(routines$log_density, plan)
    log_scale <- -log_prior_mass(target)
  })
  c(run, list(
    weights = examine_weights(run$weighted), engine = routines_engine(routines), seed = plan$seed,
    target = kept, log_scale = log_scale
  ))
}

# `log_integral` is the method's own estimate, if it has one. `...` are further fields.
new_approximate_fit <- function(run, method, correct, mend, log_integral = NULL, ...) {
  weights <- run$weights
  if (correct) log_integral <- weights$log_mean
  build <- function(new, draws, method, ...) {
    new(
      draws, method, run$engine,
      seed = run$seed, ..., pareto_k = weights$pareto_k,
      log_evidence = if (!is.null(log_integral)) log_integral + run$log_scale,
      evaluations = run$evaluations, target = run$target
    )
  }
  if (correct) {
    fit <- build(
      resampled_fit, run$weighted, paste0(method, ", reweighted"), ...,
      log_evidence_se = weights$log_mean_mcse
    )
    # Weights of infinite variance, in spite of the t's tails, mean a shape that no ellipse fits.
    return(report_problems(fit, describe_weights(weights, "the corrected draws", mend, 0.5)))
  }
  variables <- run$target$parameters$variables
  draws <- .subset(run$weighted, seq_len(weights$count * length(variables)))
  attributes(draws) <- draws_attributes(weights$count, 1, variables)
  problems <- describe_weights(weights, "the approximation", mend)
  if (weights$mean_log == -Inf) {
    problems <- c(problems, support = paste0(
      "The density is zero or undefined at some draws of the approximation.\n",
      "Give `lower` or `upper` for parameters that have bounds, or use `correct = TRUE`."
    ))
  }
  report_problems(build(new_fit, draws, method, ...), problems)
}
