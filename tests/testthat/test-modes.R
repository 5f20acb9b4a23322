test_that("samplers that tune themselves warn of a missed mode, and say where it is", {
  apart <- normal_mixture(c(0.3, 0.7), cbind(c(-150, 10)), c(2, 1))$log_density
  for (sampler in list(nuts, hmc, mala, mh)) {
    expect_warning(
      fit <- sampler(apart, 10, seed = 1),
      "1 mode with about 30% of the mass, near \\(x = -150.0\\).*sample_posterior",
      class = "ergodic_warning_missed_mode"
    )
    expect_identical(fit$modes$visited, c(TRUE, FALSE))
  }
  expect_silent(mh(apart, 10, proposal_sd = 2, seed = 1))
})

test_that("the search weighs modes of unequal scale", {
  for (mixture in mixtures) {
    fit <- suppressWarnings(nuts(mixture$log_density, mixture$centres[1, ], seed = 1))
    order <- order(-mixture$weights)
    expect_named(fit$problems, "missed_mode")
    expect_equal(fit$modes$share, mixture$weights[order], tolerance = 1e-3)
    expect_equal(fit$modes$place, mixture$centres[order, ], tolerance = 1e-3, ignore_attr = TRUE)
  }
})

test_that("modes that are slight or visited, ridges and heavy tails raise no alarm", {
  sound <- list(
    slight = function(x) log(0.999 * dnorm(x[1]) + 0.001 * dnorm(x[1], 20)) - x[2]^2,
    visited = function(x) log(dnorm(x[1], -1.5) + dnorm(x[1], 1.5)) - x[2]^2,
    ring = function(x) -(sqrt(sum(x^2)) - 3)^2,
    heavy = function(x) sum(dt(x, 3, log = TRUE)),
    kinked = function(x) -sum(abs(x))
  )
  for (name in names(sound)) {
    fit <- suppressWarnings(nuts(sound[[name]], c(1, 1), seed = 1))
    expect_false("missed_mode" %in% names(fit$problems), label = name)
  }
})

test_that("errors and warnings at points that only the search visits do not end the run", {
  fussy <- function(x) {
    if (x > 40) stop("too far")
    log(0.3 * dnorm(x, -10, 0.5) + 0.7 * dnorm(x, 10, 1)) + 0 * sqrt(x + 40)
  }
  for (engine in c("native", "R")) {
    warnings <- capture_warnings(mala(fussy, 10, warmup = 300, seed = 1, engine = engine))
    expect_match(warnings, "The draws miss 1 mode")
  }
})

test_that("the search sees modes where compiled code had assumed too much", {
  two_modes <- function(x) log(0.3 * dnorm(x, -10) + 0.7 * dnorm(x, 10))
  # Code assumes at first that a subscript is positive. Only with that can it follow these names.
  picked <- function(x) c(1, 2, 3)[if (x > 0) 1 else round(x / 100) - 1]
  recompiled <- function(x) two_modes(x) + 0 * sum(picked(x))
  left_to_r <- function(x) two_modes(x) + 0 * c(a = picked(x), b = 2)[["b"]]
  for (density in list(recompiled, left_to_r)) {
    expect_warning(
      fit <- nuts(density, 10, seed = 1, engine = "native"), class = "ergodic_warning_missed_mode"
    )
    expect_equal(fit$modes$share, c(0.7, 0.3), tolerance = 1e-3)
  }
})

test_that("the search is a small part of the evaluations, and is counted", {
  fit <- nuts(standard_normal, numeric(20), warmup = 500, seed = 1)
  plan <- plan_chains(fit$target, NULL, 1000, 500, 1, NULL)
  bare <- run_chains(fit$target, "", nuts_kernel(), plan, 1, 1, run_job)
  expect_identical(fit$draws, bare$draws)
  expect_gt(fit$evaluations, bare$evaluations)
  expect_lt(fit$evaluations, 1.05 * bare$evaluations)
})

test_that("peaks on a ledge among the draws are not missed", {
  ledge <- function(x) -x[1]^2 / 2 - 2 * (x[2] - x[1]^2)^2 + (x[2] > 1) / 2
  for (seed in 1:5) {
    fit <- suppressWarnings(mh(ledge, c(0, 0), thin = 20, seed = seed))
    expect_false("missed_mode" %in% names(fit$problems))
  }
})

test_that("a case that was not compiled is not taken for zero density", {
  # Below the first knot the subscript is zero, which compiled code does not handle.
  heights <- cbind(c(0, 0), 0)
  two_modes <- function(x) {
    log(dnorm(x, 5, 0.3) + dnorm(x, -5, 0.3)) + sum(heights[cbind(findInterval(x, 0:1), 1)])
  }
  expect_warning(nuts(two_modes, 5, seed = 1), class = "ergodic_warning_missed_mode")
  expect_abort(tempering(two_modes, 5, seed = 1), "compile", "engine = \"R\"")
})
