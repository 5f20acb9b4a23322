# What a second core gains, for chains, particles and ABC. Each time is the whole call.
# Run it from the top of the package, with `make bench`.

library(ergodic)
source("bench/common.R")
source(system.file("course", "models.R", package = "ergodic"))
source(system.file("course", "seir.R", package = "ergodic"))
set.seed(1)

x <- matrix(rnorm(5000 * 20), 5000)
y <- rbinom(5000, 1, plogis(x %*% rnorm(20, 0, 0.3)))
logistic <- function(b) sum(dbinom(y, 1, plogis(x %*% b), log = TRUE)) + sum(dnorm(b, log = TRUE))
cases <- simulate(seir, times = 100, params = seir_truth, seed = 1)$y

jobs <- list(
  "nuts(), 5,000 observations" = function(...) nuts(logistic, numeric(20), ...),
  "hmc(), the mixture" = function(...) {
    hmc(mixture, c(-1, -1), step_size = 0.5, n_steps = 50, mass = momentum, draws = 1e5, ...)
  },
  "The lecture's filter, 10,000 particles" = function(...) {
    particle_filter(drifting_logit, dynamic_logit$y, params = list(variance = 0.05), ...)
  },
  "The lecture's filter, 200,000 particles" = function(...) {
    particle_filter(
      drifting_logit, dynamic_logit$y, params = list(variance = 0.05), particles = 2e5, ...
    )
  },
  "SEIR filter, 100,000 particles" = function(...) {
    particle_filter(seir, cases, params = seir_truth, particles = 1e5, ...)
  },
  "abc_mcmc(), 500,000 draws" = function(...) {
    abc_mcmc(outbreak, 70, exp_prior, init = 1, tolerance = 10, draws = 5e5, ...)
  },
  "abc_rejection(), 100,000 draws" = function(...) {
    abc_rejection(outbreak, 70, function() rexp(1), 10, draws = 1e5, ...)
  },
  "abc_smc(), 50,000 particles" = function(...) {
    abc_smc(outbreak, 70, exp_prior, function() rexp(1), 10, lower = 0, particles = 5e4, ...)
  }
)

# One and two cores take turns, so that a busy machine slows both alike.
rows <- lapply(jobs, function(job) {
  once <- function(cores) seconds(suppressWarnings(job(cores = cores, seed = 1)))
  times <- replicate(5, c(once(1), once(2)))
  ms <- round(1000 * apply(times, 1L, median))
  data.frame(one_core_ms = ms[1L], two_cores_ms = ms[2L], speed_up = round(ms[1L] / ms[2L], 2))
})
print(do.call(rbind, rows))
