series <- c(0.5, 1.2, NA, 2.7, 3.8, 3.1)
normal_prior <- function(drift) dnorm(drift, log = TRUE)
walk_fit <- function(..., init = list(drift = 0), log_prior = normal_prior) {
  pmmh(drifting_walk, series, log_prior, init, ..., seed = 1)
}

test_that("the drift and the paths have their exact posterior, even with few particles", {
  exact <- exact_smoother(series, drift_sd = 1)
  independent <- list(
    draw = function(from) list(drift = rnorm(1, 1)),
    log_density = function(to, from) dnorm(to$drift, 1, log = TRUE)
  )
  fits <- list(
    walk_fit(trajectories = TRUE),
    walk_fit(trajectories = TRUE, particles = 5, thin = 20, resample_below = 1),
    walk_fit(trajectories = TRUE, proposal = independent, particles = 40),
    walk_fit(trajectories = TRUE, engine = "R", particles = 40, warmup = 300)
  )
  for (fit in fits) {
    with_paths <- function(drift) cbind(fit$trajectories[, , "x"], drift)
    expect_moments(fit, exact$mean, exact$sd, with_paths)
    # Each path goes with its own draw: given the path, the drift is normal around its last value.
    residual <- function(drift) drift - fit$trajectories[, 6, "x"] / 7
    expect_moments(fit, 0, sqrt(1 / 7), residual)
  }
})

test_that("the number of particles brings the estimate's noise near 1", {
  y <- simulate(drifting_walk, times = 150, seed = 1)$y
  run <- function(...) {
    suppressWarnings(classes = "ergodic_warning", pmmh(
      drifting_walk, y, normal_prior, list(drift = 1), draws = 10, warmup = 300, seed = 1, ...
    ))
  }
  particles <- run()$particles
  estimates <- by_seed(seeds = 1:30, function(seed) {
    suppressWarnings(particle_filter(drifting_walk, y, particles = particles, seed = seed))$log_lik
  })
  expect_gt(sd(estimates), 0.6)
  expect_lt(sd(estimates), 1.7)
  expect_gt(run(particles = 4)$log_lik_sd, 2.5)
  expect_warning(warn_of_noisy_filter(list(log_lik_sd = 3, particles = 4, undefined = 0)), "stick")
})

test_that("a proposal that loses every particle is rejected, and a start that does is named", {
  model <- state_space(
    function(n, theta) runif(n, 0, theta), function(x, t) x,
    function(y, x, t, width) dunif(y, x - width, x + width, log = TRUE)
  )
  run <- function(theta, ...) {
    pmmh(
      model, 5, function(theta) dexp(theta, 0.5, log = TRUE), list(theta = theta), ...,
      lower = list(theta = 0), params = list(width = 0.1), engine = "native", seed = 1
    )
  }
  theta <- seq(4.9005, 50, by = 0.001)
  weights <- dexp(theta, 0.5) * (pmin(theta, 5.1) - 4.9) / theta
  expect_moments(run(6, thin = 5), weighted.mean(theta, weights))
  expect_abort(run(1), "start", "at time 1")
})

test_that("an SEIR epidemic compiles, and its four unknowns are recovered", {
  sys.source(system.file("course", "seir.R", package = "ergodic"), models <- new.env())
  cases <- simulate(models$seir, times = 100, params = models$seir_truth, seed = 1)$y
  fit <- suppressWarnings(classes = "ergodic_warning", pmmh(
    models$seir, cases, models$seir_prior,
    list(beta = 0.4, gamma = 0.25, reporting = 0.5, size = 5),
    lower = 0, upper = list(reporting = 1), particles = 64, chains = 2, warmup = 600, draws = 600,
    thin = 1, engine = "native", seed = 1
  ))
  logs <- log(as.matrix(fit))
  spread <- apply(logs, 2, sd)
  expect_lt(max(abs(colMeans(logs) - log(unlist(models$seir_truth))) / spread), 3.5)
  # The priors of these have standard deviations of 0.5 and over.
  expect_lt(max(spread[c("beta", "reporting")]), 0.25)
})

test_that("unknowns may go whole, and draws do not depend on the number of cores", {
  short <- function(model, ...) {
    suppressWarnings(classes = "ergodic_warning", pmmh(
      model, series, ..., draws = 20, warmup = 50, trajectories = 4, seed = 1
    ))
  }
  by_name <- short(drifting_walk, normal_prior, c(drift = 0), cores = 1)
  expect_identical(rownames(by_name$trajectories), c("20", "40", "60", "80"))
  whole <- drifting_walk
  whole$transition <- function(x, t, p) x + p$drift + rnorm(length(x))
  fit <- short(whole, function(p) normal_prior(p$drift), list(drift = 0), cores = 2)
  expect_identical(fit[c("draws", "trajectories")], by_name[c("draws", "trajectories")])
  many <- function(cores) {
    short(drifting_walk, normal_prior, 0, chains = 1, particles = 8192, cores = cores)$draws
  }
  expect_identical(many(1), many(2))
})

test_that("faults in the unknowns are named", {
  expect_abort(walk_fit(init = 0, log_prior = function(mu) -mu^2), "argument", "`mu`")
  expect_abort(walk_fit(init = list(drift = 0, spare = 1)), "argument", "`spare`")
  expect_abort(walk_fit(params = list(drift = 1)), "argument", "both")
  expect_abort(walk_fit(log_prior = dnorm), "bare_density")
  expect_abort(walk_fit(log_prior = function(drift) log(drift)), "start")
  expect_abort(walk_fit(trajectories = 1e6), "argument", "trajectories")
})
