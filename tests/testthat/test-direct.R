semicircle <- function(x) log(2 * sqrt(1 - x^2) / pi)
draw_uniform <- function() runif(1, -1, 1)
log_uniform <- function(x) dunif(x, -1, 1, log = TRUE)
draw_normal <- function() rnorm(1)
log_normal <- function(x) dnorm(x, log = TRUE)

test_that("rejection sampling is exact on every engine, and on any number of cores", {
  run <- function(...) {
    rejection_sample(5000, semicircle, draw_uniform, log_uniform, log(4 / pi), ..., seed = 1)
  }
  for (engine in c(compiled_engines(), "R")) {
    fit <- run(engine = engine)
    expect_identical(fit$engine, engine)
    expect_moments(fit, 0, 0.5)
    expect_within_errors(fit$log_evidence, 0, fit$log_evidence_se)
    expect_equal(fit$acceptance, 5000 / fit$evaluations)
  }
  fields <- c("draws", "acceptance")
  expect_identical(run(cores = 1)[fields], run(cores = 2)[fields])
})

test_that("a violated bound and a spent budget are errors", {
  run <- function(...) rejection_sample(1000, semicircle, draw_uniform, log_uniform, ..., seed = 1)
  expect_abort(run(0), "bound", "above `log_bound`")
  expect_abort(run(20, max_proposals = 1e4), "budget", "max_proposals")
  expect_abort(run(log(4 / pi), max_proposals = 1000), "budget")
  # The lecture's bound for a normal above 1 divides by the wrong tail.
  above <- function(x) if (x > 1) dnorm(x, log = TRUE) - log(1 - pnorm(1)) else -Inf
  expect_abort(rejection_sample(100, above, draw_normal, log_normal, -log(pnorm(1))), "bound")
  fit <- rejection_sample(2000, above, draw_normal, log_normal, -log(1 - pnorm(1)), seed = 1)
  expect_moments(fit, dnorm(1) / pnorm(-1))
})

test_that("the bound is found, for discrete proposals too, or shown not to exist", {
  fit <- rejection_sample(
    5000, log_normal, function() rcauchy(1), function(x) dcauchy(x, log = TRUE), seed = 1
  )
  expect_equal(fit$log_bound, log(sqrt(2 * pi / exp(1))) + 1e-3, tolerance = 1e-4)
  expect_moments(fit, 0, 1)
  fit <- rejection_sample(
    5000, function(k) dpois(k, 3, log = TRUE), function() rgeom(1, 0.25),
    function(k) dgeom(k, 0.25, log = TRUE),
    seed = 1
  )
  expect_moments(fit, 3, sqrt(3))
  wide <- function(x) dnorm(x, 0, 1.1, log = TRUE)
  expect_abort(rejection_sample(100, wide, draw_normal, log_normal, seed = 1), "bound", "heavier")
})

test_that("importance sampling gives weights, evidence and a resample", {
  run <- function(...) {
    importance_sample(
      20000, function(x) 2 * log(x) - x, function() rexp(1, 0.3),
      function(x) dexp(x, 0.3, log = TRUE), ..., seed = 1
    )
  }
  fit <- run(cores = 2)
  expect_identical(fit$weighted, run(cores = 1)$weighted)
  x <- c(unclass(fit$weighted)[, , "x"])
  log_weights <- c(unclass(fit$weighted)[, , ".log_weight"])
  expect_equal(log_weights, 2 * log(x) - x - dexp(x, 0.3, log = TRUE))
  expect_equal(fit$ess, 1 / sum(proportions(exp(log_weights))^2))
  expect_within_errors(fit$log_evidence, lgamma(3), fit$log_evidence_se)
  expect_moments(fit, 3, sqrt(3))
  expect_equal(expected_value(fit)$estimate, weighted.mean(x, exp(log_weights)))
  expect_equal(summary(fit)$mean, expected_value(fit)$estimate)
  expect_identical(dim(run(draws = 50)$draws), c(50L, 1L, 1L))
})

test_that("Pareto k and smoothed weights are loo's, and a heavy tail warns", {
  run <- function(...) {
    importance_sample(5000, function(x) -x / 100, function() rexp(1), function(x) -x, ...)
  }
  expect_warning(raw <- run(seed = 2), class = "ergodic_warning_pareto_k")
  smooth <- suppressWarnings(run(smooth = TRUE, seed = 2))
  want <- suppressWarnings(loo::psis(c(unclass(raw$weighted)[, , 2]), r_eff = 1))
  expect_equal(raw$pareto_k, loo::pareto_k_values(want))
  expect_equal(weights_of(smooth$weighted), c(weights(want, log = FALSE)))

  expect_silent(same <- importance_sample(1000, log_normal, draw_normal, log_normal, seed = 1))
  expect_equal(c(same$pareto_k, same$ess), c(-Inf, 1000))
})

test_that("proposals may be lists, and the target a model with bounds", {
  draw <- function() list(b = rnorm(1, 0, 2), a = rnorm(1, 0, 2))
  wide <- function(a, b) sum(dnorm(c(a, b), 0, 2, log = TRUE))
  model <- target(
    function(a, b, m) dnorm(a, log = TRUE) + dnorm(b, m, log = TRUE),
    init = list(a = 1, b = 0), lower = list(a = 0), data = list(m = 1)
  )
  means <- expected_value(importance_sample(10000, model, draw, wide, seed = 1))
  expect_identical(means$variable, c("a", "b"))
  expect_within_errors(means$estimate, c(sqrt(2 / pi), 1), means$mcse)

  fit <- importance_sample(5000, function(x) log(x) - x^2 / 2, function() rnorm(1, 1, 2),
                           function(x) dnorm(x, 1, 2, log = TRUE), seed = 1) |> suppressWarnings()
  expect_gt(fit$undefined, 1000)
  root <- expected_value(fit, function(x) if (x < 0) stop("negative") else x)
  expect_within_errors(root$estimate, sqrt(pi / 2), root$mcse)
})

test_that("proposals that cannot be weighed are errors", {
  expect_abort(importance_sample(50, function(x) -Inf, draw_normal, log_normal), "weights")
  expect_abort(importance_sample(500, log_normal, draw_normal, log_uniform, seed = 1), "proposal")
  expect_abort(importance_sample(50, log_normal, rnorm, log_normal), "argument", "one proposal")
  expect_abort(importance_sample(50, log_normal, draw_normal, dnorm), "bare_density")
})

test_that("a grid gives marginals, draws and evidence", {
  density <- function(a, b, c) {
    dnorm(a, 1, log = TRUE) + dnorm(b, a, log = TRUE) + dbeta(c, 2, 3, log = TRUE) + 7
  }
  expect_silent(fit <- grid_approx(
    density,
    from = c(a = -6, b = -9, c = 0), to = c(a = 8, b = 11, c = 1), points = c(60, 70, 50), seed = 1
  ))
  expect_equal(fit$log_evidence, 7, tolerance = 1e-4)
  expect_identical(dim(fit$probability), c(60L, 70L, 50L))
  with(fit$marginals$b, expect_equal(density, dnorm(value, 1, sqrt(2)), tolerance = 1e-6))
  expect_moments(fit, c(1, 1, 0.4), c(1, sqrt(2), 0.2))

  expect_silent(fit <- grid_approx(function(p) dbeta(p, 1, 3, log = TRUE), lower = 0, upper = 1))
  with(fit$marginals$p, expect_equal(sum(value * probability), 0.25, tolerance = 1e-5))
  expect_silent(fit <- grid_approx(function(p, q) dbeta(p, 1, 3, log = TRUE) + dunif(q, log = TRUE),
                                   from = c(0, 0), to = 1))
  expect_named(fit$marginals, c("p", "q"))
})

test_that("a grid warns of its edges and its coarseness, and refuses to be huge", {
  expect_warning(grid_approx(log_normal, from = -6, to = 2), "past `to` for `x`, so")
  expect_warning(grid_approx(log_normal, from = -900, to = 900), class = "ergodic_warning_coarse")
  expect_abort(grid_approx(standard_normal, numeric(9), from = -3, to = 3, points = 100), "memory")
  expect_abort(grid_approx(log_normal, 0, from = 0), "argument", "no finite ends")
  expect_abort(grid_approx(log_uniform, from = 2, to = 3), "grid", "every point")
})

test_that("the evidence allows for a prior that is not normalised within its bounds", {
  evidence <- function(log_prior) {
    model <- bayes_model(function(s) -s, log_prior, init = 1, lower = 0)
    grid_approx(model, to = 12, seed = 1)$log_evidence
  }
  exact <- log(2) + 0.5 + pnorm(-1, log.p = TRUE)
  expect_equal(evidence(function(s) dnorm(s, log = TRUE)), exact, tolerance = 1e-4)
  expect_equal(evidence(function(s) log(2) + dnorm(s, log = TRUE)), exact, tolerance = 1e-4)
  expect_equal(evidence(function(s) -s^2 / 2), exact, tolerance = 1e-4)
  expect_identical(evidence(function(s) 0), NA_real_)

  mass <- function(log_prior, ...) {
    log_prior_mass(bayes_model(function(a, b) 0, log_prior, list(a = 0, b = 1), ...))
  }
  expect_identical(mass(function(a, b) sum(dnorm(c(a, b), 0:1, c(1e-5, 1e6), log = TRUE))), 0)
  expect_identical(mass(function(a, b) dunif(a, -3, 7, log = TRUE) + dexp(b, log = TRUE)), 0)
  half_cauchy <- function(a, b) dnorm(a, 20, log = TRUE) + dcauchy(b, log = TRUE)
  expect_equal(mass(half_cauchy, lower = list(b = 0)), log(0.5), tolerance = 1e-3)
  nested <- function(a, b) dnorm(a, 0, abs(b), log = TRUE) + dcauchy(b, log = TRUE)
  expect_identical(c(mass(nested), mass(nested, lower = list(b = 0))), c(0, NA))

  alone <- function(log_prior, init, ...) {
    log_prior_mass(bayes_model(function(x) 0, log_prior, init, ...))
  }
  for (init in c(0.3, 5)) {
    expect_identical(alone(function(x) log(mean(dnorm(x, 0, c(0.001, 10)))), init), 0)
    expect_identical(alone(function(x) log(mean(dnorm(x, c(0, 100)))), init), 0)
    expect_identical(alone(function(x) log(mean(dnorm(x, c(0, -49), c(20, 0.5)))), init), 0)
    expect_identical(alone(function(x) log(mean(dunif(x, c(-9, 48), c(9, 50)))), init), 0)
    expect_identical(alone(function(x) dgamma(x, 0.001, 0.001, log = TRUE), init, lower = 0), 0)
    expect_identical(alone(function(x) log(log1p(x^-2) / (2 * pi)), init), 0)
    expect_identical(alone(function(x) -log(x), init, lower = 0, upper = 10), NA_real_)
  }
  for (engine in c("R", compiled_engines())) {
    guarded <- function(x) if (x < 0) stop("negative") else -x / 3
    expect_equal(alone(guarded, 1, engine = engine), log(3), tolerance = 1e-3)
  }
  # Below the first knot this takes a case that does not compile.
  heights <- cbind(1:3, 0)
  stepped <- function(x) dnorm(x, log = TRUE) - sum(heights[cbind(findInterval(x, 0:2), 1)])
  exact <- log(sum(diff(pnorm(c(-Inf, 0:2, Inf))) * exp(-(0:3))))
  expect_equal(alone(stepped, 1.5), exact, tolerance = 1e-3)
  arcsine <- function(x) -log(x * (1 - x)) / 2
  expect_equal(alone(arcsine, 0.3, lower = 0, upper = 1), log(pi), tolerance = 1e-4)
  normals <- function(x) sum(dnorm(x, log = TRUE))
  expect_identical(alone(normals, 1:3, constraint = "ordered"), NA_real_)

  poisson <- function(k) dpois(k, 3, log = TRUE)
  counts <- bayes_model(function(k) -1, poisson, init = 1)
  expect_equal(importance_sample(100, counts, function() rpois(1, 3), poisson)$log_evidence, -1)
})

test_that("a loop over many points gives what single calls give", {
  n <- 20000
  shifted <- function(p, m) sum(dnorm(c(p$a["y"], p$b[2, 1]), m, log = TRUE))
  draw <- function() list(a = c(x = runif(1), y = rnorm(1)), b = matrix(rnorm(4), 2))
  for (engine in compiled_engines()) {
    fit <- importance_sample(n, shifted, draw, function(a, b) sum(dnorm(c(a[2], b[2]), log = TRUE)),
                             data = list(m = 0.5), engine = engine, seed = 1)
    x <- matrix(fit$weighted, n)
    expect_equal(x[, 7], 0.5 * (x[, 2] + x[, 4]) - 0.25)
    got <- generate_draws(fit, function(b) list(top = b[1, ], up = b[4] > 0), engine = engine)
    x <- unname(as.matrix(fit))
    expect_equal(matrix(got, n), cbind(x[, c(3, 5)], x[, 6] > 0))
  }
  routine <- new_routine(function(x) x^2, list(x = new_input(1)), "f")
  expect_true(prepare_rows(list(routine), "auto", n, 1)[[1]]$is_loop)

  fit <- rejection_sample(n, semicircle, draw_uniform, log_uniform, seed = 1)
  expect_moments(fit, 0, 0.5)
  expect_error(expected_value(fit, function(x) if (x > 0.99) stop("too far") else x), "too far")
  expect_abort(expected_value(fit, function(x) if (x > 0.99) c(x, x) else x), "output")
  expect_message(expected_value(fit, function(x) besselI(x + 1, 0)), class = "ergodic_fallback")
})
