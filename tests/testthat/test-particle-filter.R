random_walk <- state_space(
  initial = function(n) rep(0, n),
  transition = function(x, t) x + rnorm(length(x)),
  log_lik = function(y, x, t) dnorm(y, x, log = TRUE),
  engine = "native"
)
series <- c(0.5, 1.2, -0.3, 0.8)

# A column of `figures(run)` for each of several independent runs.
over_seeds <- function(figures, ..., seeds = 1:12) {
  sapply(seeds, function(seed) figures(particle_filter(..., seed = seed)))
}

test_that("means, sds, quantiles and the likelihood are the Kalman filter's", {
  exact <- exact_kalman(series)
  quantiles <- qnorm(rep(c(0.1, 0.975), each = 4), exact$mean, exact$sd)
  figures <- function(run) c(run$log_lik, unlist(run$states[c("mean", "sd", "q10", "q97.5")]))
  for (engine in c("native", "interpreter", "R")) {
    expect_unbiased(
      over_seeds(figures, random_walk, series, probs = c(0.1, 0.975), engine = engine),
      c(exact$log_lik, exact$mean, exact$sd, quantiles)
    )
  }
})

test_that("weights are carried over steps that do not resample, under every scheme", {
  expect_equal(exact_kalman(series)$log_lik, -6.008787, tolerance = 1e-7)
  for (resampling in c("systematic", "stratified", "residual", "multinomial")) {
    for (resample_below in c(0, 0.5, 1)) {
      likelihoods <- over_seeds(
        function(run) exp(run$log_lik), random_walk, series,
        particles = 5000, resampling = resampling, resample_below = resample_below, probs = NULL
      )
      expect_unbiased(likelihoods, exp(-6.008787))
    }
  }
})

test_that("missing observations are skipped", {
  likelihoods <- over_seeds(function(run) exp(run$log_lik), random_walk, c(0.5, NA, -0.3))
  expect_unbiased(likelihoods, exp(-2.916546))
  expect_identical(particle_filter(random_walk, c(NA, NA), seed = 1)$log_lik, 0)
  expect_true(is.finite(particle_filter(random_walk, c(NA, 1), seed = 1)$log_lik))
})

test_that("a matrix state keeps its columns, and partly missing observations reach log_lik", {
  model <- state_space(
    initial = function(n) cbind(level = rep(0, n), slope = 0),
    # The columns come back in the other order.
    transition = function(x, t, damping) {
      n <- nrow(x)
      cbind(slope = damping * x[, "slope"] + rnorm(n), level = rowSums(x) + rnorm(n))
    },
    log_lik = function(y, x, t) {
      level <- dnorm(y[["a"]], x[, "level"], log = TRUE)
      if (is.na(y[["b"]])) level else level + dnorm(y[["b"]], x[, "slope"], log = TRUE)
    }
  )
  y <- data.frame(a = c(0.5, 1, NA, 2), b = c(-1, NA, NA, 0.5))
  exact <- exact_kalman(y, rbind(c(1, 1), c(0, 0.5)))
  for (engine in c("native", "R")) {
    estimates <- over_seeds(
      function(run) c(run$log_lik, run$states$mean), model, y,
      params = list(damping = 0.5), particles = 5000, engine = engine
    )
    expect_unbiased(estimates, c(exact$log_lik, exact$mean))
  }
  run <- particle_filter(model, y, params = c(damping = 0.5), keep = 4, engine = "native", seed = 1)
  expect_identical(run$states$variable, rep(c("level", "slope"), each = 4))
  with(run$particles[["4"]]$filtered, {
    expect_equal(colSums(x * weights), c(level = run$states$mean[4], slope = run$states$mean[8]))
  })
})

test_that("the lecture's model compiles and has its exact likelihood", {
  estimates <- over_seeds(
    function(run) exp(run$log_lik + 256.8686), course_models()$drifting_logit, dynamic_logit$y,
    params = list(variance = 0.05), particles = 3000, probs = NULL, engine = "native"
  )
  expect_unbiased(estimates, 1)
})

test_that("a seed gives one result on any number of cores, whatever is reported", {
  run <- function(...) particle_filter(random_walk, series, particles = 20000, seed = 1, ...)
  one <- run(cores = 1, keep = 3)
  expect_identical(run(cores = 2, keep = 3)[1:3], one[1:3])
  expect_identical(run(derived = function(x) rnorm(length(x), x))$log_lik, one$log_lik)
  set.seed(1)
  first <- particle_filter(random_walk, series)$log_lik
  expect_false(identical(particle_filter(random_walk, series)$log_lik, first))
  set.seed(1)
  expect_identical(particle_filter(random_walk, series)$log_lik, first)
})

test_that("code that looks across particles sees all of them", {
  centred <- state_space(
    function(n) rnorm(n), function(x) x - mean(x), function(y, x) 0 * x, engine = "native"
  )
  x <- particle_filter(centred, 1, particles = 5000, keep = 0:1, seed = 1)$particles
  expect_equal(x[["1"]]$filtered$x, x[["0"]]$filtered$x - mean(x[["0"]]$filtered$x))
})

test_that("a model may be written for a fixed number of particles", {
  size <- 3000
  fixed <- state_space(
    function(n) numeric(size), function(x, t) x + rnorm(size), random_walk$log_lik
  )
  likelihoods <- suppressMessages(
    over_seeds(function(run) exp(run$log_lik), fixed, series, particles = size)
  )
  expect_unbiased(likelihoods, exp(-6.008787))
  expect_error(particle_filter(fixed, series, particles = 50), class = "ergodic_error_output")
})

test_that("a state that starts as integers is not rounded later", {
  halving <- state_space(function(n) rep(1L, n), function(x) x / 2, function(y, x) 0 * x)
  expect_equal(particle_filter(halving, 1:2, engine = "R")$states$mean, c(0.5, 0.25))
})

test_that("kept particles have predicted and filtered weights, and derived quantities", {
  run <- particle_filter(
    random_walk, series,
    particles = 3000, resample_below = 0, probs = 0.3, keep = c(2, 0, 1), seed = 1,
    derived = function(x, t) list(double = 2 * x, time = rep(t, length(x)))
  )
  expect_named(run$particles, c("0", "1", "2"))
  expect_equal(run$particles[["0"]]$filtered$x, numeric(3000))
  second <- run$particles[["2"]]
  expect_equal(second$predicted$weights, run$particles[["1"]]$filtered$weights)
  x <- second$filtered$x
  weights <- proportions(second$predicted$weights * dnorm(series[2], x))
  expect_equal(second$filtered$weights, weights)
  expect_equal(second$filtered$derived, cbind(double = 2 * x, time = 2))

  states <- run$states[run$states$time == 2, ]
  expect_identical(states$variable, c("x", "double", "time"))
  expect_equal(states$mean, c(sum(weights * x) * 1:2, 2))
  expect_equal(states$ess, rep(1 / sum(weights^2), 3))
  expect_equal(states$q30[1], sort(x)[cumsum(weights[order(x)]) >= 0.3][1])
})

test_that("a collapse gives -Inf and names its time", {
  model <- state_space(
    function(n, theta) runif(n, 0, theta), function(x, t) x,
    function(y, x, t) dunif(y, x - 0.1, x + 0.1, log = TRUE)
  )
  expect_warning(
    run <- particle_filter(model, c(0.5, 5, 0.5), params = list(theta = 1), seed = 1),
    "at time 2", class = "ergodic_warning_collapse"
  )
  expect_identical(run$log_lik, -Inf)
  expect_identical(run$collapsed_at, 2L)
  expect_identical(is.na(run$states$mean), c(FALSE, TRUE, TRUE))
  expect_output(print(run), "weight of zero at time 2")
})

test_that("NaN, infinite and degenerate weights are reported", {
  with_log_lik <- function(log_lik) state_space(function(n) rnorm(n), identity, log_lik)
  half_defined <- with_log_lik(function(y, x) ifelse(x > 0, 0, NaN))
  expect_warning(
    run <- particle_filter(half_defined, 1, keep = 1, seed = 1),
    class = "ergodic_warning_undefined"
  )
  x <- run$particles[["1"]]$filtered$x
  expect_equal(c(run$undefined, run$log_lik), c(sum(x <= 0), log(mean(x > 0))))
  expect_error(
    particle_filter(with_log_lik(function(y, x) x + Inf), 1), "time 1",
    class = "ergodic_error_infinite_weight"
  )
  expect_warning(
    run <- particle_filter(random_walk, c(0, 1e4), seed = 1),
    "time 2", class = "ergodic_warning_degenerate"
  )
  expect_true(is.finite(run$log_lik))
})

test_that("observations may be held in any usual form", {
  log_lik <- function(y) particle_filter(random_walk, y, particles = 100, seed = 1)$log_lik
  y <- c(1, 0, NA, 1)
  forms <- list(as.integer(y), y == 1, ts(y), cbind(y), data.frame(y), as.list(y), setNames(y, 1:4))
  for (form in forms) expect_identical(log_lik(form), log_lik(y))
  for (wide in list(rbind(y), rbind(seq(0, 1, length.out = 50)), cbind(c(1, 2), c(1, 3)))) {
    expect_error(log_lik(wide), "recycling", class = "ergodic_error_output")
  }
  expect_error(log_lik(factor(y)), class = "ergodic_error_argument")
  expect_error(log_lik(numeric()), class = "ergodic_error_argument")
})

test_that("faults in the model or the arguments are named", {
  run <- function(..., model = random_walk) particle_filter(model, series, ...)
  changed <- function(...) modifyList(random_walk, list(...))
  expect_error(run(model = list()), "state_space", class = "ergodic_error_argument")
  expect_error(run(particles = 0), class = "ergodic_error_argument")
  expect_error(run(particles = 2e9), class = "ergodic_error_memory")
  expect_error(run(keep = 5), class = "ergodic_error_argument")
  expect_error(run(probs = 2), class = "ergodic_error_argument")
  expect_error(run(resampling = "best"), class = "ergodic_error_argument")
  expect_error(run(params = list(noise = 1)), "noise", class = "ergodic_error_unused_data")
  expect_error(run(params = list(t = 1)), "in that place", class = "ergodic_error_argument")
  expect_error(run(model = changed(transition = function(x, t, w) x * w)), "no value for `w`")
  expect_error(run(model = changed(initial = function(n) 0)), class = "ergodic_error_output")
  expect_error(run(model = changed(transition = function(x) cbind(x, x))), "2 columns")
  expect_error(run(model = changed(log_lik = function(y, x) sum(x))), "each particle")
  expect_error(state_space(rnorm, identity, dnorm), class = "ergodic_error_bare_density")

  failing <- changed(transition = function(x, t) if (t == 3) stop("100% {lost}") else x)
  for (engine in c("native", "R")) {
    expect_error(run(model = failing, engine = engine), "100% {lost}", fixed = TRUE)
  }
})
