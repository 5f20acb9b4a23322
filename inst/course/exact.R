# Exact answers to the course's examples, by sums over fine grids. The vignettes set them beside
# the simulated ones.

# The posterior of the infection rate, given a final size within `tolerance` of `observed`.
exact_sir_posterior <- function(observed, population = 100, gamma = 1, tolerance = 10,
                                log_prior = function(beta) dexp(beta, log = TRUE)) {
  width <- 0.02
  beta <- seq(width / 2, 25, by = width)
  near <- intersect(observed + -tolerance:tolerance, seq_len(population))
  chances <- dsir_final_size(near, rep(beta, each = length(near)), gamma, population)
  mass <- proportions(exp(log_prior(beta)) * colSums(matrix(chances, length(near))))
  mean <- sum(mass * beta)
  list(
    mean = mean, sd = sqrt(sum(mass * (beta - mean)^2)),
    median = approx(cumsum(mass), beta + width / 2, 0.5, ties = min)$y,
    curve = data.frame(beta = beta, density = mass / width)
  )
}

# The mean of a normal distribution that is cut off below `lower`.
exact_truncated_mean <- function(mean, sd, lower) {
  z <- (lower - mean) / sd
  mean + sd * exp(dnorm(z, log = TRUE) - pnorm(z, lower.tail = FALSE, log.p = TRUE))
}

# The filter for `dynamic_logit`: each time's mean and sd, and the log likelihood.
exact_logit_filter <- function(variance, data = ergodic::dynamic_logit) {
  width <- min(sqrt(variance), 0.2)
  beta <- seq(-30, 30, by = width)
  reach <- ceiling(7 * sqrt(variance) / width)
  step <- proportions(dnorm(width * -reach:reach, 0, sqrt(variance)))
  mass <- proportions(dnorm(beta, 0, 4))
  mean <- sd <- evidence <- numeric(nrow(data))
  for (t in seq_along(mean)) {
    # No mass comes near the ends of the grid, so it does no harm to join them.
    mass <- c(stats::filter(mass, step, circular = TRUE))
    mass <- mass * plogis((2 * data$y[t] - 1) * data$x[t] * beta)
    evidence[t] <- sum(mass)
    mass <- mass / evidence[t]
    mean[t] <- sum(mass * beta)
    sd[t] <- sqrt(sum(mass * (beta - mean[t])^2))
  }
  list(mean = mean, sd = sd, log_lik = sum(log(evidence)))
}

# The posterior mean and sd of that model's step variance, on a grid that is even in its log.
exact_logit_variance <- function(log_prior) {
  variance <- exp(seq(log(0.004), log(1.5), length.out = 15))
  log_lik <- vapply(variance, function(value) exact_logit_filter(value)$log_lik, 0)
  mass <- proportions(exp(log_lik - max(log_lik) + log_prior(variance)) * variance)
  mean <- sum(mass * variance)
  c(mean = mean, sd = sqrt(sum(mass * (variance - mean)^2)))
}
