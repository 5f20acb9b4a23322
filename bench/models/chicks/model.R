# Log weight of chicks, with an intercept and a growth rate for each: a hierarchy of 100 effects.
# The data are R's `ChickWeight` (Crowder and Hand, 1990).
weight <- log(datasets::ChickWeight$weight)
week <- datasets::ChickWeight$Time / 7
chick <- as.integer(datasets::ChickWeight$Chick)

log_density <- function(centre, spread, sigma, start, growth) {
  sum(dnorm(weight, start[chick] + growth[chick] * week, sigma, log = TRUE)) +
    sum(dnorm(start, centre[1], spread[1], log = TRUE)) +
    sum(dnorm(growth, centre[2], spread[2], log = TRUE)) +
    sum(dnorm(centre, 0, 10, log = TRUE), dexp(c(spread, sigma), 1, log = TRUE))
}

stan_data <- list(N = length(weight), J = max(chick), weight = weight, week = week, chick = chick)

list(
  log_density = log_density,
  init = list(
    centre = c(0, 0), spread = c(1, 1), sigma = 1,
    start = numeric(max(chick)), growth = numeric(max(chick))
  ),
  lower = list(spread = 0, sigma = 0)
)
