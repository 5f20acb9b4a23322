# Log size of 79 spruces, each with its own intercept and slope, which are correlated. The effects
# are not centred, and the correlation has an LKJ(2) prior.
# The data are `Sitka` in MASS (Diggle, Liang and Zeger, 1994).
size <- MASS::Sitka$size
time <- (MASS::Sitka$Time - 200) / 100
tree <- MASS::Sitka$tree
predictors <- model.matrix(~ time * treat, MASS::Sitka)

log_density <- function(beta, spread, root, z, sigma) {
  effects <- t(diag(spread) %*% root %*% z)
  fitted <- predictors %*% beta + effects[tree, 1] + effects[tree, 2] * time
  sum(dnorm(size, fitted, sigma, log = TRUE)) + sum(dnorm(z, log = TRUE)) + 2 * log(root[2, 2]) +
    sum(dnorm(beta, 0, 5, log = TRUE), dexp(c(spread, sigma), 1, log = TRUE))
}

stan_data <- list(
  N = length(size), K = ncol(predictors), J = max(tree),
  X = predictors, time = time, tree = tree, y = size
)

list(
  log_density = log_density,
  init = list(
    beta = numeric(ncol(predictors)), spread = c(1, 1), root = diag(2),
    z = matrix(0, 2, max(tree)), sigma = 1
  ),
  lower = list(spread = 0, sigma = 0),
  constraint = list(root = "cholesky_corr")
)
