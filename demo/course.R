# The course's five main jobs, with our figures beside the course's.
library(ergodic)
source(system.file("course", "models.R", package = "ergodic"))
set.seed(1)

# Runs `job`, and prints the `figure()` of its result beside the course's and the exact value.
report <- function(name, job, figure, course, exact = NA) {
  seconds <- system.time(result <- job, gcFirst = FALSE)[["elapsed"]]
  ours <- figure(result)
  cat(sprintf("\n%s (engine: %s, %.2f s)\n", name, result$engine, seconds))
  print(round(cbind(ours, course, exact), 4), na.print = "")
}

# One chain of 25,000 iterations from each of the homework's starts, the first 5,000 dropped.
mixture_job <- function(name, sampler, course, ...) {
  starts <- list(c(-1, -1), c(6, 6))
  for (i in 1:2) {
    report(
      paste0(name, " on the three-mode mixture, from (", toString(starts[[i]]), ")"),
      sampler(mixture, init = starts[[i]], ..., chains = 1, warmup = 5000, draws = 20000),
      function(fit) c(acceptance = fit$acceptance, mean = colMeans(as.matrix(fit))),
      course = c(course[i], NA, NA), exact = c(NA, 2 / 3, 2 / 3)
    )
  }
}
mixture_job("HMC", hmc, c(0.9826, 0.8780), step_size = 0.5, n_steps = 50, mass = momentum)
mixture_job("MALA", mala, c(0.8665, 0.7020), step_size = 0.5)
mixture_job("MH", mh, c(0.0634, 0.0591), proposal_sd = 5)
cat("\nHMC and MALA miss the exact means: they stay in the modes that they start near.\n")

report(
  "ABC-MCMC for an epidemic that infected 70 of 100",
  abc_mcmc(outbreak, 70, exp_prior, init = 1, tolerance = 10, proposal = wide_proposal,
           chains = 1, warmup = 10000, draws = 40000),
  function(fit) c(acceptance = fit$acceptance, mean = mean(fit$draws), median = median(fit$draws)),
  course = c(0.0121, 1.804, 1.747), exact = c(NA, 1.7829, 1.758)
)

report(
  "Particle filter for the dynamic logistic model",
  particle_filter(drifting_logit, dynamic_logit$y, params = list(variance = 0.05)),
  function(run) c(`log likelihood` = run$log_lik),
  course = NA, exact = -256.8686
)
