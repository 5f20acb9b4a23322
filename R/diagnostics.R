#' The checks of every Markov chain fit
#'
#' Each run of Markov chains is checked, and warns of what makes its draws untrustworthy. The
#' warnings have the class `ergodic_warning_<kind>`. A fit keeps them in `problems`, and prints
#' them.
#'
#' | kind | what was seen |
#' |---|---|
#' | `stuck` | A chain accepted nothing, or a continuous parameter never moved. |
#' | `rhat` | The chains, or their halves, disagree: R-hat is above 1.05. |
#' | `ess` | A variable has fewer than 100 effective draws, in its bulk or a tail. |
#' | `divergences` | Trajectories of [nuts()] broke down after warm-up. |
#' | `missed_mode` | A mode with an estimated 2% of the mass or more lies outside the draws. |
#'
#' These limits mark results that are unusable. For results that you publish, aim in [summary()] for
#' an R-hat below 1.01 and 400 effective draws, as [sample_posterior()] does. Chains of under 100
#' iterations are too short to judge, and are not checked.
#'
#' To stay cheap, the check thins long runs, screens all variables by batch means, and computes
#' R-hat and effective sizes for the most suspect. Its figures can differ a little from those of
#' `summary()`, which uses every draw.
#'
#' @section Missed modes:
#' R-hat cannot see a mode that no chain visited. So a sampler that tunes itself spends a few
#' percent more evaluations on climbing the density from widely dispersed starts. It estimates the
#' mass of each peak that it reaches from a normal approximation. An error that your function raises
#' at a point that only this search visits counts as zero density. With more than 300 parameters
#' there is no search.
#'
#' **No search finds every mode.** One that is narrow or very far away is easily missed, above all
#' in many dimensions, and so silence is no proof. If you know where other modes may be, start
#' chains there with `chain_inits`.
#' @references Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, folding,
#'   and localization: an improved R-hat for assessing convergence of MCMC. *Bayesian Analysis*, 16,
#'   667-718.
#' @name diagnostics
NULL

largest_rhat <- 1.05
fewest_effective <- 100
adequate_ess <- 400
fewest_judged <- 100

is_judged <- function(fit) dim(fit$draws)[1L] * fit$thin >= fewest_judged

# Warns of a fit's problems, and returns it with them.
check_fit <- function(fit, must_move = continuous_variables(fit$target), found = examine_fit(fit)) {
  kernel <- fit$state$kernel
  kind <- if (identical(kernel$family, "tempering")) "tempering" else kernel$kind
  report_problems(fit, find_problems(fit, kind, found, must_move))
}

report_problems <- function(fit, problems) {
  for (name in names(problems)) warn(name, problems[[name]])
  fit$problems <- c(fit$problems, problems)
  fit
}

# Which variables are `constant`, and the worst `rhat` and `ess` if any variable is suspect, each as
# its `variable` and `value`.
examine_fit <- function(fit, wanted_ess = fewest_effective) {
  unwrap(rust_examine(fit$draws, as.double(dim(fit$draws)), wanted_ess))
}

# For each of a model's variables, false if its constraint may fix it.
continuous_variables <- function(model) {
  sizes <- lengths(model$parameters$blocks)
  kinds <- model$support$kinds
  rep(kinds != "cholesky_corr" & (kinds != "simplex" | sizes > 1L), sizes)
}

# Messages, named by their kind. Only the gravest fault of mixing is given: it explains the others.
find_problems <- function(fit, kind, found, must_move) {
  if (!is_judged(fit)) {
    return(NULL)
  }
  mixing <- describe_stuck(fit, kind, found$constant, must_move) %||%
    describe_mixing(fit, kind, found)
  c(describe_missed_modes(fit), mixing, describe_divergences(fit, kind))
}

describe_stuck <- function(fit, kind, constant, must_move) {
  variables <- dimnames(fit$draws)[[3L]]
  if (length(constant) < length(variables)) constant <- constant[constant %in% which(must_move)]
  chains <- if (kind != "gibbs") which(fit$acceptance == 0)
  cause <- if (length(chains)) {
    paste0("No proposal was accepted in chain ", toString(chains), ", so it never moved.")
  } else if (length(constant) && dim(fit$draws)[1L] > 1L) {
    paste0("The draws of ", code(variables[constant]), " are all the same.")
  }
  if (is.null(cause)) {
    return(NULL)
  }
  mend <- switch(kind,
    gibbs = paste(
      "Check that the updates can leave the start. An `mh_step()` on whole numbers needs",
      "`discrete = TRUE`."
    ),
    nuts = "Use smaller steps, with a higher `target_accept`, or use `sample_posterior()`.",
    user = "Check that the proposal moves every parameter, and by steps that can be accepted.",
    "Use smaller steps, or leave the tuning values out and allow a longer `warmup`."
  )
  c(stuck = paste0(cause, "\n", mend))
}

describe_mixing <- function(fit, kind, found) {
  name <- function(worst) code(dimnames(fit$draws)[[3L]][worst$variable])
  suits_default <- inherits(fit$target, "ergodic_target") && !kind %in% c("user", "tempering") &&
    is.null(fit$steps)
  other <- if (suits_default) ", or use `sample_posterior()`" else ""
  if (isTRUE(found$rhat$value > largest_rhat)) {
    c(rhat = paste0(
      if (dim(fit$draws)[2L] > 1L) "The chains" else "The two halves of the chain",
      " disagree about ", name(found$rhat), " (R-hat is ", sprintf("%.2f", found$rhat$value),
      "), so the draws cannot be trusted.\nRun for longer, with a larger `warmup` and `thin`",
      other, "."
    ))
  } else if (isTRUE(found$ess$value < fewest_effective)) {
    c(ess = paste0(
      "The draws of ", name(found$ess), " are worth only about ", floor(found$ess$value),
      " independent ones, so estimates are rough.\nMultiply `draws` or `thin` by ",
      ceiling(adequate_ess / found$ess$value), " or more", other, "."
    ))
  }
}

describe_divergences <- function(fit, kind) {
  count <- sum(fit$divergences)
  # A step size that suits one mode may diverge in another, which swaps then serve.
  if (count == 0 || kind == "tempering" && count_modes(fit) > 1L) {
    return(NULL)
  }
  can_retry <- kind == "nuts" && is.null(fit$steps)
  c(divergences = paste0(
    format_count(count), " of ", format_count(count_draws(fit$draws) * fit$thin),
    " trajectories diverged, so part of the distribution may be missing from the draws.\n",
    if (can_retry) "Use `sample_posterior()` or a higher `target_accept`. ",
    "Declare any bounds with `lower` and `upper`, and write hierarchical effects as ",
    "`mu + tau * z`."
  ))
}
