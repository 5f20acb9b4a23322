# How each method's whole call grows with its input, on one core and under each engine. Small sizes
# show the fixed costs. Names on the command line choose among the jobs.
# Run it from the top of the package, with `make bench`.

library(ergodic)
source("bench/common.R")
options(mc.cores = 1)
set.seed(1)

regression <- function(size, engine, style = "vectorised") {
  x <- rnorm(size)
  y <- rpois(size, exp(0.3 + 0.5 * x))
  log_lik <- if (style == "loop") {
    function(a, b) {
      total <- 0
      for (i in seq_along(y)) total <- total + dpois(y[i], exp(a + b * x[i]), log = TRUE)
      total
    }
  } else {
    function(a, b) dpois(y, exp(a + b * x), log = TRUE)
  }
  bayes_model(
    log_lik, function(a, b) dnorm(a, log = TRUE) + dnorm(b, log = TRUE),
    init = list(a = 0, b = 0), draw_prior = function() list(a = rnorm(1), b = rnorm(1)),
    engine = engine
  )
}

many_means <- function(size, engine) {
  y <- rbinom(size, 20, 0.4)
  bayes_model(
    function(mu) dbinom(y, 20, plogis(mu), log = TRUE), function(mu) sum(dnorm(mu, log = TRUE)),
    init = list(mu = numeric(size)), draw_prior = function() list(mu = rnorm(size)), engine = engine
  )
}

volatility <- function(engine) {
  state_space(
    function(n) rnorm(n), function(x, t, rho) rnorm(length(x), rho * x, 0.3),
    function(y, x, t) dnorm(y, 0, exp(x / 2), log = TRUE), engine = engine
  )
}

# A job makes a function that runs it, for a size and an engine. R gets the first `in_r` sizes.
job <- function(name, unit, sizes, in_r, prepare) {
  list(name = name, unit = unit, sizes = sizes, in_r = in_r, prepare = prepare)
}

on_model <- function(name, new_model, unit, sizes, in_r, ...) {
  job(name, unit, sizes, in_r, function(size, engine) {
    model <- new_model(size, engine)
    function() get(sub(",.*", "", name))(model, ...)
  })
}
by_parameters <- function(name, largest, ...) {
  on_model(name, many_means, "parameters", 10^(0:largest), 1, ...)
}
by_count <- function(name, unit, sizes, run, in_r = 1) {
  job(name, unit, sizes, in_r, function(size, engine) function() run(size, engine))
}

simulate_mean <- function(mu) mean(rnorm(10, mu))
normal <- function(mu) dnorm(mu, log = TRUE)
draw_normal <- function() rnorm(1)
wide <- function(mu) dnorm(mu, 0, 2, log = TRUE)
returns <- rnorm(100)
counts <- 10^c(2, 4, 5, 6)

jobs <- list(
  on_model("nuts", regression, "observations", 10^c(1, 3, 5, 6), 1, chains = 1, draws = 200),
  on_model(
    "nuts, a loop", function(size, engine) regression(size, engine, "loop"), "observations",
    10^c(1, 3, 5, 6), 1, chains = 1, draws = 200
  ),
  on_model("laplace_approx", regression, "observations", 10^c(1, 3, 5, 6), 2, draws = 500),
  on_model("variational", regression, "observations", 10^c(1, 3, 4, 5), 1, draws = 500),
  on_model("smc", regression, "observations", 10^(1:4), 1),
  by_parameters("nuts", 4), by_parameters("hmc", 4), by_parameters("mala", 4),
  by_parameters("mh", 4), by_parameters("sample_posterior", 4), by_parameters("tempering", 2),
  by_parameters("smc", 2), by_parameters("laplace_approx", 3), by_parameters("variational", 4),
  by_count("gibbs", "parameters", 10^(0:4), function(size, engine) {
    updates <- list(
      mu = function(tau) rnorm(size, 0, 1 / sqrt(1 + tau)),
      tau = function(mu) rgamma(1, 2 + size / 2, 2 + size + sum(mu^2) / 2)
    )
    gibbs(updates, list(mu = numeric(size), tau = 1), engine = engine)
  }),
  by_count("particle_filter", "particles", counts, in_r = 2, function(size, engine) {
    particle_filter(volatility(engine), returns, params = list(rho = 0.9), particles = size)
  }),
  by_count("particle_filter", "times", 10^(2:5), function(size, engine) {
    particle_filter(volatility(engine), rnorm(size), params = list(rho = 0.9), particles = 100)
  }),
  by_count("pmmh", "particles", 10^(2:4), function(size, engine) {
    pmmh(
      volatility(engine), returns, function(rho) dnorm(rho, log = TRUE), init = list(rho = 0.5),
      particles = size, chains = 1, draws = 100, warmup = 100
    )
  }),
  by_count("smc", "particles", 10^(3:6), function(size, engine) {
    smc(regression(10, engine), particles = size)
  }),
  by_count("abc_rejection", "draws", counts, function(size, engine) {
    abc_rejection(simulate_mean, 0.5, draw_normal, 0.2, draws = size, engine = engine)
  }),
  by_count("abc_mcmc", "draws", counts, function(size, engine) {
    abc_mcmc(simulate_mean, 0.5, normal, init = 0, tolerance = 0.2, draws = size, engine = engine)
  }),
  by_count("abc_smc", "particles", counts, function(size, engine) {
    abc_smc(simulate_mean, 0.5, normal, draw_normal, 0.2, particles = size, engine = engine)
  }),
  by_count("abc_sir", "people", 10^(2:4), in_r = 0, function(size, engine) {
    abc_sir(0.7 * size, population = size, tolerance = size / 10, draws = 1000)
  }),
  by_count("monte_carlo", "draws", counts, in_r = 2, function(size, engine) {
    monte_carlo(size, function() max(rnorm(5)), engine = engine)
  }),
  by_count("rejection_sample", "draws", counts, in_r = 2, function(size, engine) {
    rejection_sample(size, normal, function() rnorm(1, 0, 2), wide, engine = engine)
  }),
  by_count("importance_sample", "draws", counts, in_r = 2, function(size, engine) {
    importance_sample(size, normal, function() rnorm(1, 0, 2), wide, engine = engine)
  }),
  by_count("grid_approx", "cells", counts, in_r = 2, function(size, engine) {
    grid_approx(regression(10, engine), from = -3, to = 3, points = round(sqrt(size)))
  }),
  by_count("sir_final_size", "outbreaks", counts, in_r = 0, function(size, engine) {
    sir_final_size(size, beta = 2)
  }),
  by_count("sir_events", "people", counts, in_r = 0, function(size, engine) {
    sir_events(10, beta = 2, population = size)
  }),
  by_count("dsir_final_size", "people", 10^(2:4), in_r = 0, function(size, engine) {
    dsir_final_size(seq_len(size), beta = 2, population = size)
  }),
  by_count("rmvnormal, dmvnormal", "draws", counts, in_r = 0, function(size, engine) {
    log_sum_exp(dmvnormal(rmvnormal(size, numeric(5)), log = TRUE))
  }),
  job("summary", "parameters", 10^(0:3), 0, function(size, engine) {
    fit <- nuts(many_means(size, engine))
    function() summary(fit)
  }),
  job("extend_fit", "draws", counts, 1, function(size, engine) {
    fit <- mala(regression(10, engine))
    function() extend_fit(fit, size)
  })
)

# A quick job is repeated, and its best time counts.
milliseconds <- function(job, size, engine) {
  run <- suppressWarnings(job$prepare(size, engine))
  once <- function() seconds(suppressMessages(suppressWarnings(run())))
  first <- once()
  signif(1000 * if (first < 0.3) min(first, once(), once()) else first, 3)
}

chosen <- commandArgs(TRUE)
for (job in jobs) {
  if (length(chosen) && !sub(",.*", "", job$name) %in% chosen) next
  cells <- function(sizes, engine) {
    times <- vapply(sizes, milliseconds, 0, job = job, engine = engine)
    paste0(format(sizes, big.mark = ",", scientific = FALSE, trim = TRUE), ": ", times, " ms")
  }
  in_r <- if (job$in_r) c("; in R, ", toString(cells(job$sizes[seq_len(job$in_r)], "R")))
  cat(job$name, " by ", job$unit, ", ", toString(cells(job$sizes, "native")), in_r, "\n", sep = "")
}
