# Yearly flow of the Nile as a Gaussian process with noise, whose latent curve is integrated out.
# The data are R's `Nile` (Cobb, 1978).
flow <- as.numeric(scale(datasets::Nile))
decade <- seq_along(flow) / 10
squared_gaps <- outer(decade, decade, "-")^2

log_density <- function(height, width, sigma) {
  covariance <- height^2 * exp(-squared_gaps / (2 * width^2)) + diag(sigma^2, length(flow))
  mvtnorm::dmvnorm(flow, sigma = covariance, log = TRUE) +
    dlnorm(width, 0.5, 0.5, log = TRUE) + sum(dexp(c(height, sigma), 1, log = TRUE))
}

stan_data <- list(N = length(flow), decade = decade, flow = flow)

list(
  log_density = log_density,
  init = list(height = 1, width = 1, sigma = 1),
  lower = list(height = 0, width = 0, sigma = 0)
)
