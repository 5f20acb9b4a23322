# Simulated catches of 500 anglers, by a zero-inflated negative binomial regression.
set.seed(1)
predictors <- cbind(1, matrix(rnorm(1500), 500))
stayed_home <- rbinom(500, 1, plogis(predictors %*% c(-1, 0.8, 0, -0.5)))
catch <- (1 - stayed_home) * rnbinom(500, size = 2, mu = exp(predictors %*% c(1.5, 0.5, -0.3, 0)))

log_density <- function(beta, gamma, size) {
  mu <- exp(predictors %*% beta)
  zero <- plogis(predictors %*% gamma)
  likelihood <- ifelse(
    catch == 0,
    log(zero + (1 - zero) * dnbinom(0, size = size, mu = mu)),
    log(1 - zero) + dnbinom(catch, size = size, mu = mu, log = TRUE)
  )
  sum(likelihood) + sum(dnorm(c(beta, gamma), 0, 2.5, log = TRUE)) + dexp(size, 0.2, log = TRUE)
}

stan_data <- list(
  N = sum(catch > 0), M = sum(catch == 0), K = ncol(predictors),
  X_some = predictors[catch > 0, ], X_none = predictors[catch == 0, ], some = catch[catch > 0]
)

list(
  log_density = log_density,
  init = list(beta = numeric(4), gamma = numeric(4), size = 1),
  lower = list(size = 0)
)
