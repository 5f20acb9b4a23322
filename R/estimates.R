#' Estimates with their Monte Carlo errors
#'
#' `expected_value()` estimates the mean of a function of the parameters, or the probability of an
#' event. `draws_needed()` says how many draws would make a mean or a quantile as precise as you
#' want.
#'
#' The Monte Carlo standard error (MCSE) suits the kind of draws. It allows for the autocorrelation
#' of Markov chains, and for the weights of weighted draws. It does not cover the error of an
#' approximation such as [variational()].
#'
#' An event that never happens in the draws gives a warning with a 95% upper bound on its
#' probability, and an `mcse` of half that bound. So does the opposite of one that always happens.
#'
#' @param f A function, as for [generate_draws()]. By default the fit's variables themselves.
#' @param mcse The standard error that you want.
#' @param probs The probabilities of quantiles to plan for, in place of the mean.
#' @param relative Whether `mcse` is a share of the estimate, as suits a rare event.
#' @inheritParams generate_draws
#' @return A data frame with a row for each `variable`, or each number that `f` returns, and its
#'   `estimate` and `mcse`. `draws_needed()` has a row for each `quantity` of each, and adds
#'   `draws`: how many of the same kind would be needed, over all chains. For a quantile among
#'   tied values, which shows no error, it is the number that the fit has.
#' @examples
#' fit <- monte_carlo(10000, function() rnorm(1), seed = 1)
#' expected_value(fit, function(x) c(square = x^2, large = x > 2))
#' draws_needed(fit, mcse = 0.01, probs = c(0.5, 0.975))
#' draws_needed(fit, mcse = 0.05, function(x) x > 3, relative = TRUE)
#'
#' # A rare event is better averaged as a conditional probability: here that x + noise > 6.
#' expected_value(fit, function(x) pnorm(6 - x, lower.tail = FALSE))
#' @export
expected_value <- function(fit, f = NULL, ..., data = list(), engine = NULL, seed = NULL,
                           cores = NULL) {
  check_dots_empty(...)
  check_is_fit(fit)
  estimate_means(fit, sample_of(fit, f, data, engine, seed, cores))
}

#' @rdname expected_value
#' @export
draws_needed <- function(fit, mcse, f = NULL, probs = NULL, ..., relative = FALSE, data = list(),
                         engine = NULL, seed = NULL, cores = NULL) {
  check_dots_empty(...)
  check_is_fit(fit)
  check_given(mcse, "mcse", "the standard error that you want")
  mcse <- check_positive(mcse, "mcse")
  relative <- check_flag(relative, "relative")
  are_probabilities <- is.numeric(probs) && length(probs) && isTRUE(all(probs > 0 & probs < 1))
  if (!is.null(probs) && !are_probabilities) {
    abort_argument("probs", "probabilities between 0 and 1", probs)
  }
  sample <- sample_of(fit, f, data, engine, seed, cores)
  table <- if (is.null(probs)) {
    list2DF(c(estimate_means(fit, sample), list(quantity = rep("mean", length(sample$variables)))))
  } else {
    estimate_quantiles(sample, as.double(probs))
  }
  wanted <- if (relative) mcse * abs(table$estimate) else mcse
  table$draws <- pmax(ceiling(sample$count * (table$mcse / wanted)^2), 1)
  # A quantile among tied values shows no error to scale. All that is known is that these sufficed.
  if (!is.null(probs)) table$draws[which(table$mcse == 0)] <- sample$count
  table[c("variable", "quantity", "estimate", "mcse", "draws")]
}

# The `values` to estimate from, `count` of each of `variables`, in `chains` runs. They have
# `weights`, or are `independent`, or else are Markov chains. `f` gave an `example` of its result.
sample_of <- function(fit, f, data, engine, seed, cores) {
  draws <- fit[["weighted"]] %||% fit_draws(fit)
  sample <- list(
    values = draws, variables = dimnames(fit$draws)[[3L]], count = count_draws(draws),
    chains = as.double(ncol(draws)), independent = !is_markov(fit)
  )
  if (!is.null(fit[["weighted"]])) sample$weights <- weights_of(draws)
  if (is.null(f)) {
    check_data_used(check_data(data), list())
    return(sample)
  }
  mapped <- map_draws(fit, draws, check_function(f, "f"), data, engine, seed, cores)
  sample[names(mapped)] <- mapped
  sample$variables <- dimnames(mapped$values)[[3L]]
  sample
}

estimate_means <- function(fit, sample) {
  figures <- if (is.null(sample$weights)) {
    unwrap(rust_means(sample$values, sample$count, if (sample$independent) 0 else sample$chains))
  } else {
    unwrap(rust_weighted_means(sample$values, sample$weights, sample$chains))
  }
  places <- 2L * seq_along(sample$variables)
  table <- list2DF(list(
    variable = sample$variables, estimate = figures[places - 1L], mcse = figures[places]
  ))
  is_undefined <- !is.finite(table$estimate)
  if (any(is_undefined)) {
    warn(
      "nan", code(table$variable[is_undefined]), " is NA, NaN or infinite at some draws, so it ",
      "has no mean.\nMake it finite for every value that the parameters can take."
    )
  }
  allow_for_unseen(table, fit, sample)
}

# An event that the draws never show would otherwise have a probability of 0, with no error.
allow_for_unseen <- function(table, fit, sample) {
  example <- sample$example
  # A constraint may fix a parameter at zero.
  if (is.null(example) && !is.null(fit$target[["parameters"]])) {
    return(table)
  }
  is_logical <- unlist(rapply(list(example), function(x) rep(is.logical(x), length(x))))
  is_certain <- abs(table$estimate - 1) < 1e-9 & (if (length(is_logical)) is_logical else FALSE)
  unseen <- which(table$mcse < 1e-12 & (table$estimate == 0 & table$mcse == 0 | is_certain))
  if (!length(unseen)) {
    return(table)
  }
  effective <- if (is.null(sample$weights) && sample$independent) {
    sample$count
  } else {
    min(summary(fit)$ess_bulk, sample$count, na.rm = TRUE)
  }
  upper <- -expm1(log(0.05) / effective)
  table$mcse[unseen] <- upper / 2
  warn(
    "unseen", code(table$variable[unseen]), " took one value at every draw. With 95% confidence, ",
    "the probability of any other has an upper bound of ", signif(upper, 2L), ".\nUse more draws ",
    "or `importance_sample()`, or average the event's conditional probability.",
    fields = list(upper = upper)
  )
  table
}

estimate_quantiles <- function(sample, probs) {
  figures <- if (is.null(sample$weights)) {
    unwrap(rust_quantiles(sample$values, sample$count, sample$chains, probs))
  } else {
    vapply(seq_along(sample$variables), function(index) {
      x <- draws_column(sample$values, index)
      c(weighted_quantiles(x, sample$weights, sample$chains, probs)[c("quantile", "mcse"), ])
    }, numeric(2L * length(probs)))
  }
  beyond <- sample$count * pmin(probs, 1 - probs)
  if (any(beyond < 10)) {
    warn(
      "unseen", "Fewer than 10 draws lie beyond the quantile at ", probs[which.min(beyond)],
      ", so its error is understated.\nPlan from a run of at least ",
      count_of(ceiling(10 * sample$count / min(beyond)), "draw"), "."
    )
  }
  figures <- matrix(figures, 2L)
  data.frame(
    variable = rep(sample$variables, each = length(probs)), quantity = paste0("q", 100 * probs),
    estimate = figures[1L, ], mcse = figures[2L, ]
  )
}
