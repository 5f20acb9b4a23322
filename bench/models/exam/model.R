# Simulated marks of 200 pupils on 15 items, by a two-parameter item response model, as matrices.
set.seed(1)
chance <- plogis(sweep(outer(rnorm(200), rnorm(15), "-"), 2, rlnorm(15, 0, 0.3), "*"))
marks <- matrix(rbinom(3000, 1, chance), 200)

log_density <- function(ability, difficulty, sharpness) {
  odds <- sweep(outer(ability, difficulty, "-"), 2, sharpness, "*")
  sum(dbinom(marks, 1, plogis(odds), log = TRUE)) + sum(dnorm(ability, log = TRUE)) +
    sum(dnorm(difficulty, 0, 2, log = TRUE), dlnorm(sharpness, 0, 0.5, log = TRUE))
}

stan_data <- list(J = nrow(marks), K = ncol(marks), marks = t(marks))

list(
  log_density = log_density,
  init = list(ability = numeric(200), difficulty = numeric(15), sharpness = rep(1, 15)),
  lower = list(sharpness = 0)
)
