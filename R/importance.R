#' Importance sampling
#'
#' Draws from a proposal, and weights each draw by the target's density over the proposal's.
#' [summary()] and [expected_value()] take their estimates and errors from those weights.
#'
#' The proposal must reach everywhere that the target does, and should have heavier tails. When it
#' does not, a few draws take most of the weight. The Pareto shape `k` of the largest weights shows
#' this: above 0.7 (less for under 2,200 draws) estimates and their errors cannot be trusted, and
#' there is a warning.
#'
#' @param n The number of proposals.
#' @param smooth Whether to replace the largest weights by the quantiles of a fitted Pareto tail,
#'   with [loo::psis()]. That lowers the variance, for a little bias.
#' @param draws The size of the equally weighted resample.
#' @inheritParams rejection_sample
#' @return An [ergodic_fit], whose `draws` are a resample, and also:
#' * `weighted`: the proposals, as a [posterior::draws_array()] that ends with `.log_weight`.
#' * `ess`: the effective sample size, `1 / sum(w^2)` for weights `w` that sum to 1.
#' * `pareto_k`: the shape of the weights' tail. It is `-Inf` if the largest are all equal, and `NA`
#'   if there are too few different ones to tell.
#' * `log_evidence` and `log_evidence_se`: the log of the target's integral, and its standard
#'   error. They need a normalised `log_proposal`.
#' @references Vehtari, Simpson, Gelman, Yao and Gabry (2024). Pareto smoothed importance sampling.
#'   *Journal of Machine Learning Research* 25(72).
#' @examples
#' # A gamma distribution, known up to a constant, from exponential proposals.
#' fit <- importance_sample(
#'   10000, function(x) 2 * log(x) - x,
#'   draw = function() rexp(1, 0.3), log_proposal = function(x) dexp(x, 0.3, log = TRUE), seed = 1
#' )
#' fit
#' expected_value(fit, function(x) x > 5)
#' c(fit$log_evidence, lgamma(3))
#' hist(weights(posterior::as_draws_df(fit$weighted)), main = "Weights")
#' @export
importance_sample <- function(n, log_density, draw, log_proposal, ..., smooth = FALSE, draws = n,
                              data = list(), engine = NULL, seed = NULL, cores = NULL) {
  check_dots_empty(...)
  n <- check_draw_count(n)
  draws <- check_count(draws, "draws")
  smooth <- check_flag(smooth, "smooth")
  cores <- check_cores(cores)
  force(data)
  seed <- resolve_seed(seed)

  with_seed(seed, {
    job <- prepare_proposals(log_density, draw, log_proposal, data, engine, seed, cores, n)
    run <- weigh_proposals(job, n)
  })
  weights <- examine_weights(run$weighted)
  fit <- resampled_fit(
    if (smooth) smooth_weights(run$weighted, weights) else run$weighted,
    "Importance sampling", routines_engine(job$routines), seed,
    pareto_k = weights$pareto_k, log_evidence = weights$log_mean + job$log_scale,
    log_evidence_se = weights$log_mean_mcse, undefined = run$undefined, evaluations = n,
    target = job$target, size = draws
  )
  mend <- "Use a proposal that is closer to the target, with heavier tails."
  report_problems(fit, describe_weights(weights, "the estimates and their errors", mend))
}

# Rust's summaries of the weights of `weighted`, with `pareto_k`, and the `smoothed` log weights of
# the `heaviest`, which are positions in it.
examine_weights <- function(weighted) {
  count <- as.double(nrow(weighted))
  # loo fits its tail to at most a fifth of what it is given. So five tails' worth give what the
  # whole sample would, without sorting it.
  weights <- unwrap(rust_weigh(weighted, count, min(count, 5 * pareto_tail_length(count))))
  if (!is.finite(weights$log_mean)) abort_no_weight(count)
  weights$count <- count
  weights$log_mean_mcse <- sqrt(max(count / weights$ess - 1, 0) / (count - 1))
  weights$heaviest <- weights$heaviest[.subset(weighted, weights$heaviest) > -Inf]
  c(weights, fit_pareto_tail(.subset(weighted, weights$heaviest)))
}

pareto_tail_length <- function(count, efficiency = 1) {
  ceiling(pmin(0.2 * count, 3 * sqrt(count / efficiency)))
}

fit_pareto_tail <- function(log_weights) {
  tail <- sort(log_weights, decreasing = TRUE)[seq_len(ceiling(length(log_weights) / 5))]
  if (length(tail) < 5L) {
    return(list(pareto_k = NA_real_, smoothed = log_weights))
  }
  # A tail fitted to rounding error, or to a few tied values, would mean nothing.
  is_level <- tail[1L] - tail[length(tail)] < 1e-6
  if (is_level || length(unique(tail)) < length(tail) / 2) {
    return(list(pareto_k = if (is_level) -Inf else NA_real_, smoothed = log_weights))
  }
  # A small `r_eff` lengthens the tail to loo's limit.
  smoothed <- suppressWarnings(loo::psis(log_weights, r_eff = 1e-12, cores = 1))
  list(pareto_k = loo::pareto_k_values(smoothed), smoothed = c(smoothed$log_weights))
}

smooth_weights <- function(weighted, weights) {
  oldClass(weighted) <- NULL
  weighted[weights$heaviest] <- weights$smoothed
  oldClass(weighted) <- c("draws_array", "draws", "array")
  weighted
}

# The problem with these weights, if any, named by its kind. `what` is what it puts in doubt.
describe_weights <- function(weights, what, mend, limit = 0.7) {
  limit <- min(limit, 1 - 1 / log10(weights$count))
  if (isTRUE(weights$pareto_k > limit)) {
    c(pareto_k = paste0(
      "The importance weights have a heavy tail (Pareto k is ", sprintf("%.2f", weights$pareto_k),
      "; the limit is ", signif(limit, 2L), "), so ", what, " cannot be trusted.\n", mend
    ))
  } else if (weights$ess < min(fewest_effective, weights$count / 10)) {
    c(ess = paste0(
      "By their importance weights, ", count_of(weights$count, "draw"), " are worth only about ",
      round(weights$ess), ", so ", what, " cannot be trusted.\n", mend
    ))
  }
}
