# Waiting times of a geyser as a mixture of two normals, whose means are ordered.
# The data are R's `faithful` (Azzalini and Bowman, 1990).
waiting <- datasets::faithful$waiting

log_density <- function(mu, sigma, share) {
  short <- dnorm(waiting, mu[1], sigma[1])
  long <- dnorm(waiting, mu[2], sigma[2])
  sum(log(share * short + (1 - share) * long)) +
    sum(dnorm(mu, 70, 20, log = TRUE), dlnorm(sigma, 2, 0.5, log = TRUE))
}

stan_data <- list(N = length(waiting), waiting = waiting)

list(
  log_density = log_density,
  init = list(mu = c(60, 75), sigma = c(10, 10), share = 0.5),
  lower = list(sigma = 0, share = 0),
  upper = list(share = 1),
  constraint = list(mu = "ordered")
)
