# Six types of glass from nine measurements, by a multinomial logit whose first type is the base.
# The data are `fgl` in MASS (collected by B. German).
predictors <- cbind(1, scale(MASS::fgl[1:9]))
type <- as.integer(MASS::fgl$type)

log_density <- function(beta) {
  eta <- cbind(0, predictors %*% beta)
  sum(eta[cbind(seq_along(type), type)] - log(rowSums(exp(eta)))) +
    sum(dnorm(beta, 0, 2, log = TRUE))
}

stan_data <- list(N = length(type), K = ncol(predictors), C = 6, X = predictors, type = type)

list(log_density = log_density, init = list(beta = matrix(0, ncol(predictors), 5)))
