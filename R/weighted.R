# Fits whose draws carry weights, and estimates from those weights.

# `values` has a row for each draw and a column for each of `variables`; `log_weights` need not be
# normalised, but one must be finite. The rows are independent, or else form `chains` independent
# runs of equal length, one after another. The fit's `draws` are a resample of `size` rows, which
# `seed` fixes. `...` are further fields.
new_weighted_fit <- function(values, log_weights, variables, method, engine, seed, ...,
                             chains = 1, size = length(log_weights)) {
  count <- length(log_weights)
  weights <- normalise_weights(log_weights)
  dim(values) <- c(count, length(variables))
  draws <- values[with_seed(seed, resample_rows(weights, size)), , drop = FALSE]
  attributes(draws) <- draws_attributes(size, 1, variables)

  layout <- draws_attributes(count / chains, chains, variables)
  layout$dim[3L] <- layout$dim[3L] + 1L
  layout$dimnames$variable <- c(variables, ".log_weight")
  weighted <- c(values, log_weights)
  attributes(weighted) <- layout
  new_fit(draws, method, engine, weighted = weighted, ess = 1 / sum(weights^2), seed = seed, ...)
}

normalise_weights <- function(log_weights) proportions(exp(log_weights - max(log_weights)))

# Systematic resampling, which adds the least noise, shuffled so that any part is a sample too.
resample_rows <- function(weights, size) {
  reach <- cumsum(weights)
  points <- (sample.int(size) - stats::runif(1L)) / size * reach[length(reach)]
  findInterval(points, reach, left.open = TRUE) + 1L
}

# One variable of a fit's `weighted`, by position, with one chain after another.
weighted_column <- function(weighted, index) {
  count <- prod(dim(weighted)[1:2])
  .subset(weighted, (index - 1) * count + seq_len(count))
}

# The weights of a fit's `weighted`, which sum to 1.
weights_of <- function(weighted) normalise_weights(weighted_column(weighted, dim(weighted)[3L]))

# The self-normalised mean of `x`, and its standard error by the delta method. Several `chains`
# count as that many independent units. A value of weight zero is ignored, even if it is NaN.
weighted_estimate <- function(x, weights, chains = 1) {
  x[weights == 0] <- 0
  estimate <- sum(weights * x)
  errors <- weights * (x - estimate)
  if (chains > 1) errors <- colSums(matrix(errors, ncol = chains)) * sqrt(chains / (chains - 1))
  c(estimate = estimate, mcse = sqrt(sum(errors^2)))
}

# The default summary of the first `rows` variables of a fit's `weighted`.
summarise_weighted <- function(weighted, rows = Inf) {
  size <- dim(weighted)
  weights <- weights_of(weighted)
  shown <- seq_len(min(size[3L] - 1L, rows))
  figures <- lapply(shown, function(index) {
    weighted_figures(weighted_column(weighted, index), weights, size[2L])
  })
  data.frame(variable = dimnames(weighted)[[3L]][shown], do.call(rbind, figures))
}

weighted_figures <- function(x, weights, chains) {
  mean <- weighted_estimate(x, weights, chains)
  variance <- weighted_estimate((x - mean[[1L]])^2, weights, chains)
  sd <- sqrt(variance[[1L]])
  quantile_at <- weighted_quantile_function(x, weights)
  probs <- c(q5 = 0.05, median = 0.5, q95 = 0.95)
  quantiles <- stats::setNames(quantile_at(probs), names(probs))
  # A quantile's error comes from that of the share of the weight below it.
  below <- vapply(quantiles, function(q) weighted_estimate(x <= q, weights, chains), mean)
  errors <- (quantile_at(probs + below[2L, ]) - quantile_at(probs - below[2L, ])) / 2
  # The independent draws that would be as precise, but no more than the weights allow: a few
  # heavy draws hide their own error.
  effective <- function(variance, mcse) pmin(variance / mcse^2, 1 / sum(weights^2))
  tails <- effective(below[1L, ] * (1 - below[1L, ]), below[2L, ])[-2L]
  figures <- c(
    mean = mean[[1L]], mcse_mean = mean[[2L]], sd = sd, quantiles, rhat = NA,
    ess_bulk = effective(sd^2, mean[[2L]]), ess_tail = min(tails),
    mcse_sd = variance[[2L]] / (2 * sd), stats::setNames(errors, paste0("mcse_", names(probs)))
  )
  replace(figures, is.nan(figures), NA)
}

# Gives, for each probability, the least value at or below which that share of the weight lies.
weighted_quantile_function <- function(x, weights) {
  x <- x[weights > 0]
  order <- order(x)
  reach <- cumsum(weights[weights > 0][order])
  sorted <- if (anyNA(x)) NA_real_ else x[order]
  function(probs) sorted[pmin(findInterval(probs, reach, left.open = TRUE) + 1L, length(x))]
}
