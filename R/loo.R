#' Leave-one-out cross-validation
#'
#' A method for [loo::loo()], which estimates how well a model would predict each observation from
#' the others, by Pareto-smoothed importance sampling. The likelihood of each observation at each
#' draw comes from compiled code, on the data that the fit was run on. [loo::waic()] takes a fit
#' too, but cannot tell as well when it fails.
#'
#' @param x A fit of a [bayes_model()] whose `log_lik` returns one term for each observation.
#' @param ... Passed on to [loo::loo()], such as `is_method`.
#' @param r_eff Each observation's relative efficiency. By default it is estimated from the draws.
#' @param save_psis,cores As for [loo::loo()].
#' @return What [loo::loo()] or [loo::waic()] gives, for [loo::loo_compare()].
#' @examples
#' y <- c(-0.6, 0.2, 1.1, 0.4, 2.0, -0.1, 0.9, 0.5)
#' prior <- function(mu) dnorm(mu, log = TRUE)
#' narrow <- bayes_model(function(mu) dnorm(y, mu, 1, log = TRUE), prior, init = 0)
#' wide <- bayes_model(function(mu) dnorm(y, mu, 3, log = TRUE), prior, init = 0)
#' loo::loo_compare(list(narrow = loo::loo(nuts(narrow)), wide = loo::loo(nuts(wide))))
#' @rawNamespace S3method(loo::loo, ergodic_fit)
loo.ergodic_fit <- function(x, ..., r_eff = NULL, # nolint: object_name_linter.
                            save_psis = FALSE, cores = getOption("mc.cores", 1)) {
  save_psis <- check_flag(save_psis, "save_psis")
  # loo would start a process for each.
  if (!missing(cores)) cores <- min(check_count(cores, "cores"), available_cores())
  terms <- pointwise_terms(x)
  size <- dim(terms)
  count <- count_draws(terms)
  efficiency <- if (!is.null(r_eff)) {
    check_scales(r_eff, "r_eff", size[3L])
  } else if (is_markov(x)) {
    unwrap(rust_relative_efficiencies(terms, count, as.double(size[2L])))
  } else {
    rep(min(1, x$ess / size[1L]), size[3L])
  }
  # loo's own way serves its other methods, and draws so few that they are mostly tail.
  if (...length() || count < 100) {
    terms <- matrix(terms, count)
    return(loo::loo(terms, ..., r_eff = efficiency, save_psis = save_psis, cores = cores))
  }
  loo_from_tails(terms, find_tails(terms, count, efficiency), efficiency, save_psis, cores)
}

#' @rdname loo.ergodic_fit
#' @rawNamespace S3method(loo::waic, ergodic_fit)
waic.ergodic_fit <- function(x, ...) { # nolint: object_name_linter.
  check_dots_empty(...)
  terms <- pointwise_terms(x)
  loo::waic(matrix(terms, count_draws(terms)))
}

# The log likelihood by iteration, chain and observation.
pointwise_terms <- function(fit) {
  log_lik <- if (inherits(fit$target, "ergodic_target")) fit$target$log_lik
  if (is.null(log_lik)) {
    abort(
      "argument", "The fit's model does not separate its likelihood from its prior.\n",
      "Fit a `bayes_model()` whose `log_lik` returns one term for each observation."
    )
  }
  engine <- if (fit$engine == "R") "R" else "auto"
  terms <- map_draws(fit, fit_draws(fit), log_lik, list(), engine, 1L, NULL, "log_lik")$values
  if (dim(terms)[3L] == 1L) {
    abort(
      "output", "`log_lik` returns one number, so its observations cannot be told apart.\n",
      "Remove its `sum()`, so that it returns one term for each observation."
    )
  }
  if (!rust_all_finite(terms)) {
    abort(
      "output", "`log_lik` is not finite at some draws.\n",
      "Give `lower` or `upper` for parameters that have bounds, and fit the model again."
    )
  }
  terms
}

# The `lengths` of the tails that loo smooths, and in each column of `places`, the positions in
# `terms` of an observation's heaviest weights: lightest first, and one more than any tail.
find_tails <- function(terms, count, efficiency) {
  lengths <- pareto_tail_length(count, efficiency)
  places <- unwrap(rust_heaviest_terms(terms, count, min(max(lengths) + 1, count)))
  list(lengths = lengths, places = matrix(places, ncol = length(lengths)))
}

# What `loo::loo()` gives for `terms` as a matrix. It would sort every column, and pass over each a
# dozen times, so it is given only the tails to smooth.
loo_from_tails <- function(terms, tails, efficiency, save_psis, cores) {
  size <- as.integer(c(length(terms) / length(efficiency), length(efficiency)))
  places <- tails$places
  # A tail is at most a fifth of what loo is given, so the lightest weight is repeated. The
  # efficiencies are those that make loo choose the same lengths.
  rows <- c(rep(1L, 4L * nrow(places)), seq_len(nrow(places)))
  psis <- suppressWarnings(loo::psis(
    matrix(-.subset(terms, c(places)), nrow(places))[rows, ],
    r_eff = 9 * length(rows) / (tails$lengths - 0.5)^2, cores = cores
  ))
  # Whether loo warns of a k over a half depends on the number of draws. It sees the worst in full.
  worst <- which.max(psis$diagnostics$pareto_k)
  if (isTRUE(psis$diagnostics$pareto_k[worst] > 0.5)) {
    column <- .subset(terms, (worst - 1) * size[1L] + seq_len(size[1L]))
    loo::psis(-column, r_eff = efficiency[worst], cores = 1)
  }
  smoothed <- psis$log_weights[4L * nrow(places) + seq_len(nrow(places)), ]
  found <- unwrap(rust_leave_out(terms, as.double(size[1L]), places, smoothed))

  psis$diagnostics$n_eff <- found$ess * efficiency
  if (!is.null(psis$diagnostics$r_eff)) psis$diagnostics$r_eff <- efficiency
  if (save_psis) {
    psis$log_weights <- replace(matrix(-as.double(terms), size[1L]), c(places), smoothed)
    attributes(psis)[c("norm_const_log", "r_eff", "dims")] <-
      list(found$log_total, efficiency, size)
  }
  new_psis_loo(found, efficiency, psis$diagnostics, if (save_psis) psis, size)
}

new_psis_loo <- function(found, efficiency, diagnostics, psis, size) {
  pointwise <- cbind(
    elpd_loo = found$log_density,
    # The error of a log, taking the estimate to be lognormal.
    mcse_elpd_loo = sqrt(log1p(found$relative_error^2 / efficiency)),
    p_loo = found$log_fitted - found$log_density, looic = -2 * found$log_density,
    influence_pareto_k = diagnostics$pareto_k
  )
  summed <- pointwise[, c("elpd_loo", "p_loo", "looic")]
  errors <- sqrt(size[2L] * apply(summed, 2L, stats::var))
  estimates <- cbind(Estimate = colSums(summed), SE = errors)
  result <- c(
    list(estimates = estimates, pointwise = pointwise, diagnostics = diagnostics),
    list(psis_object = psis),
    stats::setNames(as.list(estimates), c(colnames(summed), paste0("se_", colnames(summed))))
  )
  structure(result, dims = size, class = c("psis_loo", "importance_sampling_loo", "loo"))
}
