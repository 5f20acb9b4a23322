# Fits whose draws carry weights, and estimates from those weights.

# `values` has a row for each draw and a column for each of `variables`; `log_weights` need not be
# normalised, but one must be finite. The rows are independent, or else form `chains` independent
# runs of equal length, one after another. The fit's `draws` are a resample of `size` rows, which
# `seed` fixes. `...` are further fields.
new_weighted_fit <- function(values, log_weights, variables, method, engine, seed, ...,
                             chains = 1, size = length(log_weights)) {
  weighted <- c(values, log_weights)
  attributes(weighted) <- weighted_attributes(length(log_weights) / chains, chains, variables)
  resampled_fit(weighted, method, engine, seed, ..., size = size)
}

# The same, for draws that already have the layout of `weighted_attributes()`.
resampled_fit <- function(weighted, method, engine, seed, ..., size = count_draws(weighted)) {
  variables <- utils::head(dimnames(weighted)[[3L]], -1L)
  plan <- list(attributes = draws_attributes(size, 1, variables), seed = seed)
  run <- unwrap(rust_resample(weighted, count_draws(weighted), plan))
  new_fit(run$draws, method, engine, weighted = weighted, ess = run$ess, seed = seed, ...)
}

weighted_attributes <- function(draws, chains, variables) {
  layout <- draws_attributes(draws, chains, variables)
  layout$dim[3L] <- layout$dim[3L] + 1L
  layout$dimnames$variable <- c(variables, ".log_weight")
  layout
}

# `size` positions, in proportion to their `weights`.
resample_rows <- function(weights, size) {
  plan <- list(attributes = list(dim = as.integer(size)), seed = resolve_seed(NULL))
  c(unwrap(rust_resample(c(seq_along(weights), log(weights)), length(weights), plan))$draws)
}

# The weights of a fit's `weighted`, which sum to 1.
weights_of <- function(weighted) unwrap(rust_weights(weighted, count_draws(weighted)))

# The self-normalised mean of `x`, and its standard error by the delta method. Several `chains`
# count as that many independent units. A value of weight zero is ignored, even if it is NaN.
weighted_estimate <- function(x, weights, chains = 1) {
  figures <- unwrap(rust_weighted_means(as.double(x), weights, chains))
  c(estimate = figures[1L], mcse = figures[2L])
}

# The default summary of the first `rows` variables of a fit's `weighted`.
summarise_weighted <- function(weighted, rows = Inf) {
  size <- dim(weighted)
  weights <- weights_of(weighted)
  shown <- seq_len(min(size[3L] - 1L, rows))
  figures <- lapply(shown, function(index) {
    weighted_figures(draws_column(weighted, index), weights, size[2L])
  })
  data.frame(variable = dimnames(weighted)[[3L]][shown], do.call(rbind, figures))
}

weighted_figures <- function(x, weights, chains) {
  mean <- weighted_estimate(x, weights, chains)
  variance <- weighted_estimate((x - mean[[1L]])^2, weights, chains)
  sd <- sqrt(variance[[1L]])
  probs <- c(q5 = 0.05, median = 0.5, q95 = 0.95)
  found <- weighted_quantiles(x, weights, chains, probs)
  # The independent draws that would be as precise, but no more than the weights allow: a few
  # heavy draws hide their own error.
  effective <- function(variance, mcse) pmin(variance / mcse^2, 1 / sum(weights^2))
  tails <- effective(found["below", ] * (1 - found["below", ]), found["below_mcse", ])[-2L]
  figures <- c(
    mean = mean[[1L]], mcse_mean = mean[[2L]], sd = sd, found["quantile", ], rhat = NA,
    ess_bulk = effective(sd^2, mean[[2L]]), ess_tail = min(tails),
    mcse_sd = variance[[2L]] / (2 * sd),
    stats::setNames(found["mcse", ], paste0("mcse_", names(probs)))
  )
  replace(figures, is.nan(figures), NA)
}

# A column for each of `probs`. A quantile's error comes from that of the weight `below` it.
weighted_quantiles <- function(x, weights, chains, probs) {
  quantile_at <- weighted_quantile_function(x, weights)
  quantiles <- stats::setNames(quantile_at(probs), names(probs))
  below <- vapply(quantiles, function(q) weighted_estimate(x <= q, weights, chains), numeric(2L))
  errors <- (quantile_at(probs + below[2L, ]) - quantile_at(probs - below[2L, ])) / 2
  rbind(quantile = quantiles, mcse = errors, below = below[1L, ], below_mcse = below[2L, ])
}

# Gives, for each probability, the least value at or below which that share of the weight lies.
weighted_quantile_function <- function(x, weights) {
  x <- x[weights > 0]
  order <- order(x)
  reach <- cumsum(weights[weights > 0][order])
  sorted <- if (anyNA(x)) NA_real_ else x[order]
  function(probs) sorted[pmin(findInterval(probs, reach, left.open = TRUE) + 1L, length(x))]
}
