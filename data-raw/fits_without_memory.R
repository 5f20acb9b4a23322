# Saves the kinds of fit that version 0.1.0 could not extend, for the test that they still open.
# Run it with that version installed.

library(ergodic)
stopifnot(packageVersion("ergodic") == "0.1.0")

short <- function(sampler, ...) sampler(..., chains = 1, draws = 10, warmup = 10, seed = 1)
walk <- state_space(
  function(n) rnorm(n), function(x, t, drift) x + rnorm(length(x), drift),
  function(y, x, t) dnorm(y, x, log = TRUE)
)
prior <- function(drift) -drift^2
fits <- list(
  short(tempering, function(x) -x^2 / 2, 0),
  short(gibbs, list(x = mh_step(function(x) -x^2 / 2)), list(x = 0)),
  short(pmmh, walk, c(0, 1), prior, list(drift = 0), particles = 50, trajectories = 2),
  short(abc_mcmc, function(drift) rnorm(1, drift), 0, prior, list(drift = 0), 1)
)
saveRDS(fits, "tests/testthat/fixtures/fits-without-memory.rds", compress = "xz")
