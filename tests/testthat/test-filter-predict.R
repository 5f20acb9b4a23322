series <- c(0.5, 1.2, NA, -0.3, 0.8)
walk_filter <- function(seed, y = series, model = drifting_walk, particles = 4000, ...) {
  particle_filter(model, y, particles = particles, probs = NULL, seed = seed, ...)
}

# The best proposal for this walk, which is the state's law given the last one and the observation.
guided_walk <- drifting_walk
guided_walk$proposal <- list(
  draw = function(x, y, t) rnorm(length(x), (x + y) / 2, sqrt(0.5)),
  log_density = function(to, from, y, t) dnorm(to, (from + y) / 2, sqrt(0.5), log = TRUE),
  log_transition = function(to, from, t) dnorm(to, from, log = TRUE)
)

test_that("trajectories have the Kalman smoother's moments", {
  exact <- exact_smoother(series)
  for (resample_below in c(0, 1)) {
    moments <- by_seed(function(seed) {
      run <- walk_filter(seed, trajectories = 2000, resample_below = resample_below)
      c(colMeans(run$trajectories[, , "x"]), apply(run$trajectories[, , "x"], 2, sd))
    })
    expect_unbiased(moments, c(exact$mean[1:5], exact$sd[1:5]))
  }
})

test_that("a long history keeps each path whole, and warns when the paths coalesce", {
  counting <- state_space(
    function(n) cbind(step = rep(0, n), total = 0),
    function(x) {
      step <- rnorm(nrow(x))
      cbind(step = step, total = x[, "total"] + step)
    },
    function(y, x) dnorm(y, x[, "total"], 0.05, log = TRUE)
  )
  expect_warning(
    run <- walk_filter(1, numeric(600), counting, 1500, trajectories = TRUE, derived = rowSums),
    class = "ergodic_warning_coalesced"
  )
  paths <- run$trajectories
  expect_identical(dim(paths), c(100L, 600L, 3L))
  expect_equal(t(apply(paths[, , "step"], 1, cumsum)), paths[, , "total"], ignore_attr = TRUE)
  expect_equal(paths[, , "derived"], paths[, , "step"] + paths[, , "total"])
})

test_that("a guided proposal keeps the likelihood and the means, with less noise", {
  exact <- exact_kalman(series)
  for (engine in c("native", "R")) {
    figures <- by_seed(function(seed) {
      run <- walk_filter(seed, model = guided_walk, engine = engine)
      c(exp(run$log_lik), run$states$mean)
    })
    expect_unbiased(figures, c(exp(exact$log_lik), exact$mean))
  }
  # From a known start, the best proposal gives every particle the exact likelihood.
  first <- walk_filter(1, 0.5, guided_walk, keep = 1)
  expect_equal(first$log_lik, dnorm(0.5, 0, sqrt(2), log = TRUE))
  expect_named(first$particles[["1"]], "filtered")
  expect_abort(state_space(rnorm, identity, identity, proposal = list(draw = identity)), "argument")
})

test_that("one-step predictions and forecasts are the Kalman filter's", {
  exact <- exact_kalman(c(series, NA, NA))
  centre <- c(0, exact$mean[1:6])
  variance <- c(0, exact$sd[1:6])^2 + 1
  for (model in list(drifting_walk, guided_walk)) {
    figures <- by_seed(seeds = 1:8, function(seed) {
      run <- walk_filter(seed, model = model)
      both <- rbind(fitted(run), predict(run, 2, seed = seed))
      both <- both[order(both$variable, both$time), ]
      c(both$mean, both$sd^2, run$log_predictive[-c(1, 3)])
    })
    scores <- dnorm(series, centre[1:5], sqrt(variance[1:5] + 1), log = TRUE)[-c(1, 3)]
    expect_unbiased(figures, c(centre, centre, variance, variance + 1, scores))
  }
})

test_that("a filter that is carried on is one filter, even with one seed throughout", {
  exact <- exact_kalman(series)
  figures <- by_seed(function(seed) {
    run <- walk_filter(seed, series[1:2])
    for (y in series[3:5]) run <- update(run, y, seed = seed)
    expect_identical(run$states$time, 1:5)
    expect_equal(sum(run$log_predictive), run$log_lik)
    c(exp(run$log_lik), run$states$mean, run$states$sd)
  })
  expect_unbiased(figures, c(exp(exact$log_lik), exact$mean, exact$sd))
})

test_that("later times reach the model, with new covariates and columns in any order", {
  model <- state_space(
    function(n) cbind(a = rep(0, n), b = 0),
    function(x, t, push) cbind(a = x[, "a"] + push[t], b = t),
    function(y, x) dnorm(y[["u"]], x[, "a"], log = TRUE) + 0 * y[["v"]],
    data = list(push = 1:2), engine = "native"
  )
  run <- walk_filter(1, cbind(u = c(1, 3), v = 9), model, 50)
  later <- update(run, c(v = 9, u = 13), data = list(push = c(1, 2, 10, 20)), keep = 3)
  expect_equal(later$states$mean, c(1, 3, 13, 1:3))
  expect_equal(later$log_lik, 3 * dnorm(0, log = TRUE))
  expect_named(later$particles, "3")
  expect_equal(predict(later)$mean, c(33, 4))
  expect_warning(predict(later, 2), class = "ergodic_warning_undefined")
  expect_abort(update(run, cbind(u = 1, w = 2)), "argument", "`u` and `v`")
  expect_abort(update(suppressWarnings(update(run, c(Inf, 1))), c(1, 1)), "collapse", "time 3")
})

test_that("simulated paths have the model's law, from the start or from a filter", {
  paths <- simulate(drifting_walk, 4000, seed = 1, times = 3, params = list(drift = 2))
  expect_named(paths, c("sim", "time", "x", "y"))
  x <- matrix(paths$x, 3)
  noise <- rbind(diff(rbind(0, x)) - 2, matrix(paths$y, 3) - x)
  expect_unbiased(rbind(noise, noise^2, noise[1, ] * noise[2, ]), rep(c(0, 1, 0), c(6, 6, 1)))
  expect_identical(nrow(simulate(drifting_walk, times = 4)), 4L)

  exact <- exact_kalman(series)
  future <- simulate(walk_filter(1, particles = 1e5), 2000, seed = 1, horizon = 2)
  gaps <- matrix(future$x, 2) - exact$mean[5]
  expect_identical(future$time[1:2], 6:7)
  expect_unbiased(rbind(gaps, gaps^2), c(0, 0, exact$sd[5]^2 + 1:2))
})
