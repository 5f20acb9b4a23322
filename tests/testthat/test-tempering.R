test_that("mixtures of unequal weights and scales get their shares and their integral", {
  for (mixture in mixtures) {
    fit <- expect_silent(tempering(mixture$log_density, mixture$centres[1, ], seed = 1))
    expect_moments(fit, mixture$weights, transform = mixture$membership)
    expect_lt(abs(fit$log_evidence - 2), 0.05)
    expect_gt(min(fit$round_trips), 100)
  }
})

test_that("every kernel serves, with bounds and their Jacobian", {
  positive <- function(x) log(0.4 * dlnorm(x, -4, 0.3) + 0.6 * dlnorm(x, 3, 0.5))
  for (kernel in c("nuts", "hmc", "mala", "mh")) {
    fit <- tempering(positive, 20, lower = 0, kernel = kernel, seed = 1)
    expect_moments(fit, 0.2, sqrt(0.4 * 16.09 + 0.6 * 9.25 - 0.04), transform = log)
    expect_lt(abs(fit$log_evidence), 0.05)
  }
})

test_that("the schedule equalises rejections, and the evidence is a conjugate model's", {
  y <- c(3, 0, 5, 2, 4, 1)
  model <- bayes_model(
    function(rate) dpois(y, rate, log = TRUE), function(rate) 3 - sum(rate),
    init = rep(1, 6), lower = 0
  )
  fit <- tempering(model, seed = 1)
  expect_moments(fit, (y + 1) / 2, sqrt(y + 1) / 2)
  # The prior is not normalised, and its integral has an error of about 0.03.
  expect_lt(abs(fit$log_evidence - sum(dgeom(y, 0.5, log = TRUE))), 4 * 0.03)
  rejections <- stats::na.omit(fit$schedule$rejection[fit$schedule$reference == "wide"])
  expect_gt(length(rejections), 3)
  expect_lt(diff(range(rejections)), 0.15)
})

test_that("flat modes with nothing between them get their shares", {
  boxes <- function(x) if (abs(x - 4) < 1) log(0.1) else if (abs(x + 5) < 2) log(0.2) else -Inf
  fit <- tempering(boxes, 4, kernel = "mh", seed = 1)
  expect_moments(fit, 0.8, transform = is_negative)
})

test_that("results do not depend on cores", {
  run <- function(cores) {
    tempering(two_modes, 10, draws = 300, seed = 2, cores = cores)[c("draws", "log_evidence")]
  }
  expect_identical(run(1), run(2))
})

test_that("errors far from the target count as zero density, in R too", {
  fussy <- function(x) if (abs(x) > 40) stop("too far") else two_modes(x)
  for (engine in c("native", "R")) {
    fit <- tempering(
      fussy, 10,
      kernel = "mala", chains = 2, warmup = 300, engine = engine, seed = 1
    )
    expect_moments(fit, 0.3, transform = is_negative)
  }
  expect_abort(tempering(two_modes, 10, kernel = "gibbs"), "argument", "`kernel`")
})
