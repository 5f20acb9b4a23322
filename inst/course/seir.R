# A chain-binomial SEIR epidemic whose daily cases are reported with negative-binomial noise. The
# benchmark and the tests read it from here.

seir <- state_space(
  initial = function(n, population) {
    cbind(S = rep(population - 20, n), E = 10, I = 10, cases = 0)
  },
  transition = function(x, t, beta, gamma, population) {
    n <- nrow(x)
    exposed <- rbinom(n, x[, "S"], 1 - exp(-beta * x[, "I"] / population))
    onsets <- rbinom(n, x[, "E"], 1 - exp(-1 / 4))
    recoveries <- rbinom(n, x[, "I"], 1 - exp(-gamma))
    cbind(
      S = x[, "S"] - exposed, E = x[, "E"] + exposed - onsets,
      I = x[, "I"] + onsets - recoveries, cases = onsets
    )
  },
  log_lik = function(y, x, t, reporting, size) {
    dnbinom(y, size = size, mu = reporting * x[, "cases"] + 0.1, log = TRUE)
  },
  simulate = function(x, t, reporting, size) {
    rnbinom(nrow(x), size = size, mu = reporting * x[, "cases"] + 0.1)
  },
  data = list(population = 10000)
)

seir_truth <- list(beta = 0.5, gamma = 0.2, reporting = 0.4, size = 10)

seir_prior <- function(beta, gamma, reporting, size) {
  dlnorm(beta, log(0.4), 0.5, log = TRUE) + dlnorm(gamma, log(0.25), 0.3, log = TRUE) +
    dbeta(reporting, 2, 2, log = TRUE) + dlnorm(size, log(5), 1, log = TRUE)
}
