# Tenants' satisfaction, on a scale of three, by an ordinal regression with proportional odds.
# The data are `housing` in MASS (Madsen, 1976), with a row for each tenant.
tenants <- MASS::housing[rep(seq_len(nrow(MASS::housing)), MASS::housing$Freq), ]
predictors <- model.matrix(~ Infl + Type + Cont, tenants)[, -1]
rating <- as.integer(tenants$Sat)

log_density <- function(beta, cuts) {
  eta <- drop(predictors %*% beta)
  edges <- c(-Inf, cuts, Inf)
  sum(log(plogis(edges[rating + 1] - eta) - plogis(edges[rating] - eta))) +
    sum(dnorm(beta, 0, 2.5, log = TRUE), dnorm(cuts, 0, 5, log = TRUE))
}

stan_data <- list(N = nrow(predictors), K = ncol(predictors), X = predictors, rating = rating)

list(
  log_density = log_density,
  init = list(beta = numeric(ncol(predictors)), cuts = c(-1, 1)),
  constraint = list(cuts = "ordered")
)
