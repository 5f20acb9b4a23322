# Simulated cases in a 15 by 15 grid of districts, whose log risks have an intrinsic conditional
# autoregressive prior. A tight normal holds their sum near zero.
set.seed(1)
cells <- expand.grid(x = 1:15, y = 1:15)
pairs <- which(as.matrix(dist(cells)) == 1 & upper.tri(diag(225)), arr.ind = TRUE)
expected <- runif(225, 5, 30)
cases <- rpois(225, expected * exp(0.4 * sin(cells$x / 3) + 0.3 * cos(cells$y / 2)))

log_density <- function(level, spread, field) {
  sum(dpois(cases, expected * exp(level + spread * field), log = TRUE)) -
    0.5 * sum((field[pairs[, 1]] - field[pairs[, 2]])^2) +
    dnorm(mean(field), 0, 0.01, log = TRUE) +
    dnorm(level, 0, 5, log = TRUE) + dexp(spread, 1, log = TRUE)
}

stan_data <- list(
  N = 225, E = nrow(pairs), from = pairs[, 1], to = pairs[, 2], expected = expected, cases = cases
)

list(
  log_density = log_density,
  init = list(level = 0, spread = 1, field = numeric(225)),
  lower = list(spread = 0)
)
