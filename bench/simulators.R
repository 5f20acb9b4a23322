# Simulators and state-space models against hand-written C++, on one core. Our time is the whole
# call, compiling included. Run it from the top of the package, with `make bench`.

library(ergodic)
source("bench/common.R")
source(system.file("course", "seir.R", package = "ergodic"))
for (file in c("bench/baselines.cpp", "bench/simulators.cpp")) {
  Rcpp::sourceCpp(code = paste(readLines(file), collapse = "\n"))
}
set.seed(1)

timed <- function(expr) {
  time <- seconds(expr)
  list(value = expr, seconds = time)
}

# The two sides take turns, so that a busy machine slows both alike. Each gives named figures.
medians <- function(ours, theirs, rounds = 7) {
  ours()
  figures <- replicate(rounds, rbind(ergodic = ours(), cpp = theirs()), simplify = "array")
  apply(figures, 1:2, median)
}

cases <- simulate(seir, times = 100, params = seir_truth, seed = 1)$y
filter_figures <- function(run) c(ms = 1000 * run$seconds, log_lik = run$value)
filters <- medians(
  function() {
    filter_figures(timed(particle_filter(
      seir, cases, params = seir_truth, probs = NULL, engine = "native", cores = 1
    )$log_lik))
  },
  function() {
    filter_figures(timed(do.call(
      cpp_seir_filter, c(list(cases, 10000), seir_truth, seir$data)
    )))
  }
)
cat("SEIR filter, 10,000 particles, 100 days\n")
print(round(filters, 2))
cat("Speed-up:", round(filters["cpp", "ms"] / filters["ergodic", "ms"], 2), "\n\n")

# The C++ chain has the homework's proposal, and drops its first fiftieth.
abc_figures <- function(run) {
  ess <- posterior::ess_bulk(run$value)
  c(ms = 1000 * run$seconds, mean = mean(run$value), ess = ess, per_second = ess / run$seconds)
}
chains <- medians(
  function() abc_figures(timed(unclass(abc_sir(70, cores = 1)$draws)[, , 1])),
  function() abc_figures(timed(cpp_abc_mcmc(5e5, 70, 100, 1, 10, 3)$draws[-(1:1e4)]))
)
cat("ABC-MCMC for 70 cases in 100\n")
print(round(chains, 2))
cat("Speed-up:", round(chains["ergodic", "per_second"] / chains["cpp", "per_second"], 2), "\n\n")

unknown <- timed(pmmh(
  seir, cases, seir_prior, init = list(beta = 0.4, gamma = 0.25, reporting = 0.5, size = 5),
  lower = 0, upper = list(reporting = 1), engine = "native"
))
cat("PMMH for the SEIR model, on all cores:", round(unknown$seconds, 1), "s with",
    unknown$value$particles, "particles\n")
estimates <- summary(unknown$value)[c("variable", "q5", "median", "q95", "ess_bulk")]
print(cbind(estimates, truth = unlist(seir_truth)), digits = 3, row.names = FALSE)
