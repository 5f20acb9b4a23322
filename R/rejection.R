#' Rejection sampling
#'
#' Gives exact, independent draws. A proposal `x` is accepted with probability
#' `exp(log_density(x) - log_proposal(x) - log_bound)`.
#'
#' @section The bound:
#' A proposal whose log ratio is more than `1e-8` above a given `log_bound` is an error, since the
#' draws would come from another distribution.
#'
#' Without `log_bound`, the ratio is maximised from the best of some trial proposals. If the run
#' then meets a higher ratio, it starts again with a higher bound. A ratio that has no maximum is an
#' error: use a proposal with heavier tails. The search relies on `log_proposal` being `-Inf` where
#' `draw` cannot reach, and can miss a peak that no proposal comes near.
#'
#' @param n The number of accepted draws.
#' @param log_density A function that gives the target's log density at one proposal, up to a
#'   constant. Where it is `-Inf` or `NaN`, the proposal counts for nothing. It may also be a
#'   [target()] or a [bayes_model()].
#' @param draw A function that returns one proposal: a number, a vector, a matrix or a named list.
#'   That reaches the other two functions as `init` would; see [target()].
#' @param log_proposal A function that gives the log density of one proposal.
#' @param log_bound The log of a bound on the target's density over the proposal's. By default it is
#'   found.
#' @param ... Unused. Later arguments must be named.
#' @param max_proposals The most proposals to make before giving up with an error. By default it is
#'   `1000 * n`, and at least ten million for compiled code or a million in R.
#' @param engine As for [target()]. By default `"auto"`, or a target's own.
#' @inheritParams target
#' @inheritParams hmc
#' @return An [ergodic_fit] with one chain of `n` draws, and also:
#' * `log_bound`: the bound that was used.
#' * `log_evidence` and `log_evidence_se`: the log of the target's integral, from the acceptance
#'   rate, and its standard error. They need a normalised `log_proposal`.
#' @seealso [importance_sample()], which keeps every proposal, and [rtruncnormal()].
#' @examples
#' semicircle <- function(x) log(2 * sqrt(1 - x^2) / pi)
#' uniform <- function(x) dunif(x, -1, 1, log = TRUE)
#' fit <- rejection_sample(10000, semicircle, function() runif(1, -1, 1), uniform, log(4 / pi))
#' c(fit$acceptance, pi / 4)
#'
#' # A normal from Cauchy proposals, with the bound found for you.
#' fit <- rejection_sample(
#'   10000, function(x) dnorm(x, log = TRUE),
#'   draw = function() rcauchy(1), log_proposal = function(x) dcauchy(x, log = TRUE)
#' )
#' c(fit$log_bound, log(sqrt(2 * pi / exp(1))))
#' @export
rejection_sample <- function(n, log_density, draw, log_proposal, log_bound = NULL, ...,
                             max_proposals = NULL, data = list(), engine = NULL, seed = NULL,
                             cores = NULL) {
  check_dots_empty(...)
  n <- check_draw_count(n)
  if (!is.null(log_bound)) log_bound <- check_number(log_bound, "log_bound")
  if (!is.null(max_proposals)) max_proposals <- check_count(max_proposals, "max_proposals", n, 2^53)
  cores <- check_cores(cores)
  force(data)
  seed <- resolve_seed(seed)

  with_seed(seed, {
    job <- prepare_proposals(log_density, draw, log_proposal, data, engine, seed, cores, n)
    engine <- routines_engine(job$routines)
    job$plan$n <- n
    job$plan$attributes <- draws_attributes(n, 1, job$target$parameters$variables)
    job$plan$max_proposals <- max_proposals %||% max(1000 * n, if (engine == "R") 1e6 else 1e7)
    run <- if (is.null(log_bound)) reject_under_found_bound(job) else reject_under(job, log_bound)
    if (!is.null(run$violation)) abort_violation(run$violation, log_bound)
  })
  acceptance <- n / run$proposals
  new_fit(
    run$draws, "Rejection sampling", engine,
    acceptance = acceptance, undefined = run$undefined, evaluations = run$evaluations,
    log_bound = run$log_bound, log_evidence = run$log_bound + log(acceptance) + job$log_scale,
    log_evidence_se = sqrt((1 - acceptance) / n), seed = seed, target = job$target
  )
}

# One run, which gives either `draws` or a `violation` of the bound.
reject_under <- function(job, log_bound) {
  plan <- c(job$plan, log_bound = log_bound)
  run <- unwrap(rust_rejection_sample(job$routines, plan))
  if (is.null(run$violation) && (is.null(run$draws) || run$proposals > plan$max_proposals)) {
    abort(
      "budget", "`max_proposals` ran out: ", format_count(run$accepted), " of ",
      count_of(run$proposals, "proposal"), " were accepted, and `n` is ", format_count(plan$n),
      ".\nUse a proposal that is closer to the target or a tighter `log_bound`, or raise ",
      "`max_proposals`."
    )
  }
  c(run, log_bound = log_bound, evaluations = run$proposals)
}

abort_violation <- function(violation, log_bound) {
  abort(
    "bound", "`log_density - log_proposal` is ", format(violation$log_ratio, digits = 10L), " at (",
    toString(signif(violation$point, 6L), width = 80L), "), which is above `log_bound`, ",
    format(log_bound, digits = 10L), ".\nRaise `log_bound`, or leave it out to have it found. ",
    "It is on the log scale.",
    fields = violation
  )
}

reject_under_found_bound <- function(job) {
  margin <- 1e-3
  trial_count <- if (routines_engine(job$routines) == "R") 1000 else 10000
  # The trials must be independent of the run that they set the bound for.
  trials <- weigh_proposals(job, trial_count, seed = -job$plan$seed - 1)$weighted
  trials <- matrix(trials, trial_count)
  ratios <- trials[, ncol(trials)]
  points <- trials[, -ncol(trials), drop = FALSE]
  # Whole numbers stay where they are.
  scales <- apply(points, 2L, function(x) if (all(x == round(x))) 0 else stats::mad(x))
  spent <- trial_count
  climb <- function(point) {
    peak <- suppressWarnings(unwrap(rust_climb_ratio(job$routines, job$plan, point, scales)))
    spent <<- spent + peak$evaluations
    peak$log_ratio
  }

  seen <- max(ratios)
  if (seen == -Inf) abort_no_weight(trial_count)
  best <- order(ratios, decreasing = TRUE)[seq_len(min(5, sum(ratios > -Inf)))]
  peak <- max(vapply(best, function(row) climb(points[row, ]), 0), na.rm = TRUE, seen)
  for (attempt in 1:10) {
    # Under a bound this far above every trial, next to nothing would be accepted.
    if (peak > seen + log(1000)) break
    run <- reject_under(job, peak + margin)
    if (is.null(run$violation)) {
      run$evaluations <- run$evaluations + spent
      return(run)
    }
    seen <- run$violation$log_ratio
    peak <- max(climb(run$violation$point), seen, na.rm = TRUE)
    margin <- 2 * margin
  }
  abort(
    "bound", "`log_density - log_proposal` has no usable bound: it goes on rising where proposals ",
    "are rare.\nUse a proposal with heavier tails than the target's, and make `log_proposal` ",
    "`-Inf` where `draw` cannot reach."
  )
}
