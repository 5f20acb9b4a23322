# The model of `exact_kalman()` in one dimension, with a `drift` added at each step.
drifting_walk <- state_space(
  initial = function(n) rep(0, n),
  transition = function(x, t, drift = 0) x + drift + rnorm(length(x)),
  log_lik = function(y, x, t) dnorm(y, x, log = TRUE),
  simulate = function(x, t) rnorm(length(x), x),
  engine = "native"
)

# The mean and the standard deviation of that walk at each time, and last of its drift, given all of
# `y`. The drift's prior is normal around 0. All are jointly normal, so this is one conditioning.
exact_smoother <- function(y, drift_sd = 0) {
  times <- seq_along(y)
  joint <- rbind(cbind(outer(times, times, pmin), 0), 0) + drift_sd^2 * tcrossprod(c(times, 1))
  seen <- which(!is.na(y))
  gain <- joint[, seen] %*% solve(joint[seen, seen] + diag(length(seen)))
  list(mean = drop(gain %*% y[seen]), sd = sqrt(diag(joint - gain %*% joint[seen, ])))
}

# A column of `figures(seed)` for each of several independent runs.
by_seed <- function(figures, seeds = 1:10) sapply(seeds, figures)

# The weighted mean and standard deviation of each variable are within four of their own errors.
expect_weighted_moments <- function(fit, mean, sd) {
  table <- summarise_weighted(fit$weighted)
  testthat::expect_gt(min(table$ess_bulk), 200)
  testthat::expect_lt(max(abs(table$mean - mean) / table$mcse_mean), 4)
  testthat::expect_lt(max(abs(table$sd - sd) / table$mcse_sd), 4)
}
