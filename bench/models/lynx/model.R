# Yearly lynx trappings as an autoregression of order 2 on the log scale, written as a loop.
# The data are R's `lynx` (Campbell and Walker, 1977).
y <- log(as.numeric(datasets::lynx))

log_density <- function(level, phi, sigma) {
  total <- sum(dnorm(c(level, phi), 0, 10, log = TRUE)) + dexp(sigma, 1, log = TRUE)
  for (t in 3:length(y)) {
    total <- total + dnorm(y[t], level + phi[1] * y[t - 1] + phi[2] * y[t - 2], sigma, log = TRUE)
  }
  total
}

stan_data <- list(N = length(y), y = y)

list(
  log_density = log_density,
  init = list(level = 0, phi = c(0, 0), sigma = 1),
  lower = list(sigma = 0)
)
