# Times plain R through ergodic against the hand-written C++ of baselines.cpp, on one core.
# Our time is the whole call: compiling the model, running it and building the result.
# Run it from the top of the package, with `make bench`.

library(ergodic)
source("bench/common.R")
source(system.file("course", "models.R", package = "ergodic"))
Rcpp::sourceCpp(code = paste(readLines("bench/baselines.cpp"), collapse = "\n"))
set.seed(1)

# The two sides take turns, so that a busy machine slows both alike.
race <- function(job, chains, ours, theirs, rounds = 5) {
  engine <- ours()$engine
  times <- replicate(rounds, c(
    ours = seconds(ours()),
    theirs = seconds(for (chain in seq_len(max(chains, 1, na.rm = TRUE))) theirs())
  ))
  data.frame(
    job, chains, engine,
    ergodic_ms = round(1000 * median(times["ours", ]), 1),
    cpp_ms = round(1000 * median(times["theirs", ]), 1),
    speed_up = round(median(times["theirs", ] / times["ours", ]), 2)
  )
}

race_chains <- function(chains) {
  start <- c(-1, -1)
  run <- function(method, ...) {
    suppressWarnings(method(..., chains = chains, warmup = 0, cores = 1))
  }
  rbind(
    race(
      "HMC, 25,000 draws of 50 steps", chains,
      function() {
        run(hmc, mixture, init = start, step_size = 0.5, n_steps = 50, mass = momentum,
            draws = 25000)
      },
      function() cpp_hmc(start, 25000, 0.5, 50, momentum)
    ),
    race(
      "MALA, 1,000,000 draws", chains,
      function() run(mala, mixture, init = start, step_size = 0.5, draws = 1e6),
      function() cpp_mala(start, 1e6, 0.5)
    ),
    race(
      "MH, 1,000,000 draws", chains,
      function() run(mh, mixture, init = start, proposal_sd = 5, draws = 1e6),
      function() cpp_mh(start, 1e6, 5)
    ),
    race(
      "ABC-MCMC, 500,000 draws", chains,
      function() {
        run(abc_mcmc, outbreak, 70, exp_prior, init = 1, tolerance = 10, proposal = wide_proposal,
            draws = 5e5)
      },
      function() cpp_abc_mcmc(5e5, 70, 100, 1, 10, 3)
    )
  )
}

filter_race <- race(
  "Filter, 10,000 particles, 500 steps", NA,
  function() {
    particle_filter(drifting_logit, dynamic_logit$y, params = list(variance = 0.05), probs = NULL,
                    cores = 1)
  },
  function() cpp_filter(dynamic_logit$y, dynamic_logit$x, 10000, sqrt(0.05))
)

print(rbind(race_chains(1), race_chains(4), filter_race), row.names = FALSE, right = FALSE)
