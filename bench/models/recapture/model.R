# Simulated sightings of 300 marked birds in 8 years, by a Cormack-Jolly-Seber model, as loops.
# Survival depends on the year and the bird's weight.
set.seed(1)
years <- 8
weight <- rnorm(300)
first <- sample(years - 1, 300, replace = TRUE)
seen <- t(sapply(1:300, function(bird) {
  later <- years - first[bird]
  alive <- cumprod(rbinom(later, 1, plogis(1 + 0.5 * weight[bird])))
  c(numeric(first[bird] - 1), 1, rbinom(later, 1, 0.6 * alive))
}))
last <- apply(seen, 1, function(history) max(which(history == 1)))

log_density <- function(level, slope, detection) {
  total <- sum(dnorm(c(level, slope), 0, 1.5, log = TRUE))
  for (bird in seq_along(first)) {
    survival <- plogis(level + slope * weight[bird])
    never_again <- 1
    for (year in (years - 1):first[bird]) {
      if (year >= last[bird]) {
        never_again <- 1 - survival[year] + survival[year] * (1 - detection) * never_again
      } else {
        total <- total + log(survival[year]) +
          dbinom(seen[bird, year + 1], 1, detection, log = TRUE)
      }
    }
    total <- total + log(never_again)
  }
  total
}

stan_data <- list(N = 300, T = years, weight = weight, first = first, last = last, seen = seen)

list(
  log_density = log_density,
  init = list(level = numeric(years - 1), slope = 0, detection = 0.5),
  lower = list(detection = 0),
  upper = list(detection = 1)
)
