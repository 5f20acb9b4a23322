# Exact answers for simulators and state-space models, found without Monte Carlo.

course_models <- function() {
  models <- new.env(parent = environment())
  sys.source(system.file("course", "models.R", package = "ergodic"), models)
  models
}

# The chance of each final size, 1 to `population`, after one first case: a row for each `beta`.
exact_final_sizes <- function(beta, gamma = 1, population = 100) {
  chances <- matrix(0, length(beta), population)
  # `reach[, r + 1]` is the chance of passing through `cases` ever infected and r recovered.
  reach <- matrix(0, length(beta), population + 1)
  reach[, 1] <- 1
  for (cases in seq_len(population)) {
    force <- beta * (population - cases)
    infect <- force / (force + gamma * population)
    for (r in seq_len(cases)) reach[, r + 1] <- reach[, r + 1] + reach[, r] * (1 - infect)
    chances[, cases] <- reach[, cases + 1]
    reach[, cases + 1] <- 0
    reach[, seq_len(cases)] <- reach[, seq_len(cases)] * infect
  }
  chances
}

# The mean of `beta` given a final size within `tolerance` of `observed`.
exact_sir_mean <- function(observed, population = 100, gamma = 1, tolerance = 10, prior = dexp) {
  beta <- seq(0.02, 20, by = 0.04)
  is_near <- abs(seq_len(population) - observed) <= tolerance
  chances <- exact_final_sizes(beta, gamma, population)[, is_near, drop = FALSE]
  weighted.mean(beta, prior(beta) * rowSums(chances))
}

# The Kalman filter for x[t] = move x[t-1] + N(0, I) from x[0] = 0, and y[t] = x[t] + N(0, I).
# Missing parts of an observation are left out.
exact_kalman <- function(y, move = diag(NCOL(y))) {
  y <- as.matrix(y)
  unit <- diag(ncol(y))
  centre <- numeric(ncol(y))
  spread <- 0 * unit
  exact <- list(log_lik = 0, mean = y, sd = y)
  for (time in seq_len(nrow(y))) {
    centre <- move %*% centre
    spread <- move %*% spread %*% t(move) + unit
    seen <- !is.na(y[time, ])
    if (any(seen)) {
      total <- (spread + unit)[seen, seen, drop = FALSE]
      gap <- y[time, seen] - centre[seen]
      exact$log_lik <- exact$log_lik + mvtnorm::dmvnorm(gap, sigma = total, log = TRUE)
      gain <- spread[, seen, drop = FALSE] %*% solve(total)
      centre <- centre + gain %*% gap
      spread <- spread - gain %*% spread[seen, , drop = FALSE]
    }
    exact$mean[time, ] <- centre
    exact$sd[time, ] <- sqrt(diag(spread))
  }
  exact
}

# Each row of `estimates` holds independent estimates of one element of `exact`.
expect_unbiased <- function(estimates, exact) {
  estimates <- matrix(estimates, length(exact))
  error <- apply(estimates, 1, sd) / sqrt(ncol(estimates))
  limit <- qt(1 - 1e-4 / length(exact), ncol(estimates) - 1)
  testthat::expect_lte(max(abs(rowMeans(estimates) - exact) - limit * error), 0)
}

# `draws` has a column for each chain.
expect_chain_mean <- function(draws, exact) {
  draws <- matrix(draws, nrow(draws))
  testthat::expect_lt(abs(mean(draws) - exact), 4 * posterior::mcse_mean(draws))
}
