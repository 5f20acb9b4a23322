# Simulated daily counts of the sick, from the SIR equations, solved by Runge-Kutta steps of a
# quarter of a day.
population <- 1000

solve_sir <- function(contact, recovery, seeded, days, h = 0.25) {
  slope <- function(state) {
    infections <- contact * state[1] * state[2]
    c(-infections, infections - recovery * state[2])
  }
  state <- c(1 - seeded, seeded)
  sick <- numeric(days)
  for (day in 1:days) {
    for (step in 1:(1 / h)) {
      k1 <- slope(state)
      k2 <- slope(state + h / 2 * k1)
      k3 <- slope(state + h / 2 * k2)
      k4 <- slope(state + h * k3)
      state <- state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    }
    sick[day] <- population * state[2]
  }
  sick
}

set.seed(1)
cases <- rpois(40, solve_sir(0.6, 0.2, 0.005, 40))

log_density <- function(contact, recovery, seeded) {
  sum(dpois(cases, solve_sir(contact, recovery, seeded, length(cases)), log = TRUE)) +
    sum(dlnorm(c(contact, recovery), -1, 1, log = TRUE)) + dbeta(seeded, 1, 50, log = TRUE)
}

stan_data <- list(N = length(cases), population = population, cases = cases)

list(
  log_density = log_density,
  init = list(contact = 0.5, recovery = 0.3, seeded = 0.01),
  lower = list(contact = 0, recovery = 0, seeded = 0),
  upper = list(seeded = 1)
)
