# Employment on six nearly collinear predictors, none of them centred: a test of the dense metric.
# The data are R's `longley` (Longley, 1967).
predictors <- model.matrix(Employed ~ ., datasets::longley)
employed <- datasets::longley$Employed

log_density <- function(beta, sigma) {
  sum(dnorm(employed, predictors %*% beta, sigma, log = TRUE)) + dexp(sigma, 1, log = TRUE)
}

stan_data <- list(N = nrow(predictors), K = ncol(predictors), X = predictors, y = employed)

list(
  log_density = log_density,
  init = list(beta = numeric(ncol(predictors)), sigma = 1),
  lower = list(sigma = 0)
)
