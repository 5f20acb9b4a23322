# Years of survival after surgery, by a Weibull regression with right censoring.
# The data are `Melanoma` in MASS (Andersen, Borgan, Gill and Keiding, 1993).
years <- MASS::Melanoma$time / 365.25
died <- MASS::Melanoma$status == 1
predictors <- model.matrix(~ sex + scale(age) + log(thickness) + ulcer, MASS::Melanoma)

log_density <- function(beta, shape) {
  scale <- exp(drop(predictors %*% beta))
  sum(dweibull(years[died], shape, scale[died], log = TRUE)) +
    sum(pweibull(years[!died], shape, scale[!died], lower.tail = FALSE, log.p = TRUE)) +
    sum(dnorm(beta, 0, 5, log = TRUE)) + dgamma(shape, 2, 1, log = TRUE)
}

stan_data <- list(
  N = sum(died), M = sum(!died), K = ncol(predictors),
  X_died = predictors[died, ], X_censored = predictors[!died, ],
  died = years[died], censored = years[!died]
)

list(
  log_density = log_density,
  init = list(beta = numeric(ncol(predictors)), shape = 1),
  lower = list(shape = 0)
)
