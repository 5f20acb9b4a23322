# These run on the default engine, whichever that turns out to be, unless they name one.
sample_quietly <- function(sampler, ..., seed = 1) {
  suppressMessages(sampler(..., seed = seed), classes = "ergodic_fallback")
}
samplers <- list(nuts = nuts, hmc = hmc, mala = mala, mh = mh)

sigma <- matrix(c(4, 1.6, 1.6, 1), 2)
precision <- solve(sigma)
tilted <- function(x) -sum((x - c(1, -2)) * (precision %*% (x - c(1, -2)))) / 2
with_product <- function(x) cbind(x, (x[, 1] - 1) * (x[, 2] + 2))

test_that("each sampler finds a correlated normal, with its own tuning or ours", {
  settings <- list(
    list(nuts), list(nuts, max_depth = 2), list(hmc), list(mala), list(mh),
    list(hmc, step_size = 0.4, n_steps = 7), list(hmc, step_size = 0.4), list(hmc, n_steps = 4),
    list(hmc, step_size = 0.5, n_steps = 3, mass = precision), list(hmc, mass = c(0.25, 1)),
    list(mala, step_size = 1.2, mass = precision), list(mala, step_size = 0.7, thin = 5),
    list(mh, proposal_sd = c(2, 1), thin = 3), list(mh, proposal_cov = 2 * sigma)
  )
  for (setting in settings) {
    fit <- do.call(sample_quietly, c(setting[1], list(tilted, c(0, 0), draws = 2000), setting[-1]))
    expect_moments(fit, c(1, -2, 1.6), c(2, 1, sqrt(4 + 1.6^2)), with_product)
  }
})

test_that("each sampler gives the same draws on R's engine", {
  for (sampler in samplers) {
    run <- function(...) sample_quietly(sampler, tilted, c(0, 0), draws = 30, warmup = 0, ...)
    expect_equal(run(engine = "R")$draws, run()$draws, tolerance = 1e-4)
  }
})

test_that("given tuning values are used exactly", {
  # On a standard normal, a walk of sd s accepts at the rate 2 atan(2 / s) / pi, and Langevin moves
  # at the rate 2 atan(8 / s^3) / pi. The standard error is under 0.004.
  rate <- function(...) mean(sample_quietly(..., standard_normal, 0, draws = 10000)$acceptance)
  expect_lt(abs(rate(mh, proposal_sd = 3) - 2 * atan(2 / 3) / pi), 0.016)
  expect_lt(abs(rate(mh, proposal_cov = 9) - 2 * atan(2 / 3) / pi), 0.016)
  expect_lt(abs(rate(mala, step_size = 1.6) - 2 * atan(8 / 1.6^3) / pi), 0.016)
  expect_lt(abs(rate(mala, step_size = 3.2, mass = 4) - 2 * atan(8 / 1.6^3) / pi), 0.016)

  # Three steps of length 1 are exactly half a turn, whatever the momentum.
  fit <- sample_quietly(
    hmc, standard_normal, 0.7,
    step_size = 1, n_steps = 3, chains = 1, warmup = 1, draws = 4, thin = 3
  )
  expect_equal(c(fit$draws), c(0.7, -0.7, 0.7, -0.7), tolerance = 1e-6)
  expect_equal(fit$evaluations, 1 + 3 * (1 + 4 * 3))
  expect_equal(fit$tuning, list(step_size = 1, mass = 1, n_steps = 3))
})

test_that("a fit's tuning can be given to another run", {
  for (sampler in list(hmc, mala, mh)) {
    first <- sample_quietly(sampler, tilted, c(0, 0))
    again <- do.call(sample_quietly, c(list(sampler, tilted, c(0, 0), seed = 2), first$tuning))
    expect_equal(again$tuning, first$tuning)
    expect_lt(abs(mean(again$acceptance - first$acceptance)), 0.05)
  }
})

test_that("a user's proposal gets its Hastings ratio, and bounds only reject", {
  log_gamma <- function(x) 2 * log(x) - x
  multiply <- list(
    draw = function(from) rlnorm(1, log(from), 1),
    log_density = function(to, from) dlnorm(to, log(from), 1, log = TRUE)
  )
  expect_moments(sample_quietly(mh, log_gamma, 1, proposal = multiply, draws = 3000), 3, sqrt(3))

  independent <- list(
    draw = function(rate) rexp(1, rate), log_density = function(to, rate) dexp(to, rate, log = TRUE)
  )
  fit <- sample_quietly(mh, log_gamma, 1, proposal = independent, data = list(rate = 0.3))
  expect_moments(fit, 3, sqrt(3))

  hop <- list(
    draw = function(from) from + if (runif(1) < 0.5) -1 else 1, log_density = function(to, from) 0
  )
  weights <- c(1, 2, 3, 4)
  fit <- sample_quietly(
    mh, function(k) log(weights[k]), 1L,
    lower = 1, upper = 4, proposal = hop, draws = 3000
  )
  expect_setequal(c(fit$draws), 1:4)
  expect_moments(fit, 3, 1)
})

test_that("a proposal may return named parameters in any order", {
  proposal <- list(
    draw = function(from) list(b = rnorm(1, from$b, 2), a = rnorm(1, from$a, 2)),
    log_density = function(to, from) 0
  )
  apart <- function(a, b) -(a - 10)^2 / 2 - b^2 / 2
  fit <- sample_quietly(mh, apart, list(a = 10, b = 0), proposal = proposal, draws = 2000)
  expect_moments(fit, c(10, 0), c(1, 1))
})

test_that("a proposal that contradicts its density is an error", {
  wrong <- list(
    draw = function(from) from + runif(1, -1, 1),
    log_density = function(to, from) dunif(to, from, from + 1, log = TRUE)
  )
  expect_abort(short_run(standard_normal, 0, proposal = wrong), "proposal")
})

test_that("a branch is taken afresh at each point", {
  for (sampler in samplers) {
    fit <- sample_quietly(sampler, function(x) if (x < 0) -x^2 / 8 else -x^2 / 2, 1, draws = 2000)
    expect_moments(fit, -0.797885)
  }
})

test_that("NaN is rejected and counted, and is no place to start", {
  log_gamma <- function(x) log(x) - x
  fit <- suppressWarnings(sample_quietly(mh, log_gamma, 1, proposal_sd = 3, draws = 3000))
  expect_moments(fit, 2, sqrt(2))
  expect_true(all(fit$undefined > 500))
  expect_output(print(fit), "proposals gave NaN")

  expect_abort(suppressWarnings(short_run(log_gamma, -1)), "start", "NaN at the start")
  suppressWarnings(expect_abort(short_run(log_gamma, 1, chain_inits = 1:0), "start", "chain 2"))
})

test_that("gradient samplers stay within a wall of -Inf", {
  half_normal <- function(x) if (x < 0) -Inf else -x^2 / 2
  for (sampler in list(hmc, mala)) {
    fit <- sample_quietly(sampler, half_normal, 1, step_size = 0.5, draws = 4000)
    expect_moments(fit, sqrt(2 / pi), sqrt(1 - 2 / pi))
  }
})

test_that("an infinite, negated or flat density is an error about its sign", {
  for (sampler in samplers) {
    expect_abort(sample_quietly(sampler, function(x) sum(x^2), c(1, 1)), "improper", "sign")
    expect_abort(sample_quietly(sampler, function(x) 0 * x, 1), "improper")
    expect_abort(sample_quietly(sampler, function(x) 0 * x, 1, lower = 0), "improper")
    expect_abort(sample_quietly(sampler, function(x) if (x > 2) Inf else -x^2 / 2, 0), "improper")
  }
  expect_abort(sample_quietly(mh, function(x) sum(x^2), c(1, 1), proposal_sd = 1), "improper")
  expect_abort(sample_quietly(mala, function(x) sum(x^2), c(1, 1), step_size = 1), "improper")
  expect_abort(sample_quietly(hmc, function(x) x^2, 1, step_size = 0.5, n_steps = 9), "improper")
})

test_that("a chain that is still on its way in is not called improper", {
  expect_warning(
    fit <- sample_quietly(mh, standard_normal, 1000, proposal_sd = 1, warmup = 0, draws = 100),
    class = "ergodic_warning_rhat"
  )
  expect_true(all(fit$draws > 900))
})

test_that("tuning survives poor starts and scales", {
  for (sampler in samplers) {
    expect_moments(sample_quietly(sampler, standard_normal, c(0, 1e-12)), c(0, 0), c(1, 1))
    fit <- sample_quietly(sampler, function(x) 3 * x - exp(x), 30, draws = 2000)
    expect_moments(fit, 0.922784, sqrt(0.394934))
    fit <- sample_quietly(sampler, function(x) -sum((x / c(1e-6, 1e6))^2) / 2, c(0, 0))
    expect_moments(fit, c(0, 0), c(1e-6, 1e6))
  }
})

test_that("a chain that never moves warns", {
  expect_warning(
    sample_quietly(mala, standard_normal, 0, step_size = 1000),
    class = "ergodic_warning_stuck"
  )
})

test_that("the first chain starts at init, and the others apart or where they are told", {
  first_draws <- function(...) {
    fit <- sample_quietly(mh, standard_normal, ..., proposal_sd = 1e-9, warmup = 0, draws = 1)
    unname(round(as.matrix(fit), 6))
  }
  starts <- first_draws(c(1, 2))
  expect_equal(starts[1, ], c(1, 2))
  expect_gt(min(dist(starts)), 0.05)

  given <- rbind(c(1, 2), c(3, 4))
  expect_equal(first_draws(c(0, 0), chain_inits = given), given)
  named <- list(c(b = 2, a = 1), list(a = 3, b = 4))
  expect_equal(first_draws(c(a = 9, b = 9), lower = 0, chain_inits = named), given)
  expect_abort(first_draws(c(0, 0), chain_inits = given, chains = 3), "argument", "3 starts")
})

test_that("tuning values go by name where they have names", {
  fit <- short_run(standard_normal, c(a = 0, b = 0), proposal_sd = c(b = 2, a = 1))
  expect_equal(fit$tuning$proposal_sd, c(1, 2))
  expect_abort(short_run(standard_normal, c(a = 0, b = 0), proposal_sd = c(b = 2)), "argument")
})

test_that("bad settings are refused by name", {
  bad <- list(
    chains = 0, chains = 1.5, draws = NA, draws = "9", warmup = -1, thin = 0, seed = "a",
    seed = 1:2, cores = 0, step_size = 0, step_size = Inf, n_steps = 0, mass = -1, mass = diag(3),
    mass = matrix(c(1, 2, 2, 1), 2), mass = matrix(c(2, 1, 0, 2), 2), engine = "fast",
    chain_inits = "here"
  )
  for (i in seq_along(bad)) {
    expect_abort(do.call(hmc, c(list(standard_normal, c(0, 0)), bad[i])), "argument", names(bad)[i])
  }
  expect_abort(mh(standard_normal, 0, proposal_sd = 1, proposal_cov = 1), "argument", "only one")
  expect_abort(mh(standard_normal, 0, proposal = rnorm), "argument", "`proposal`")
  expect_abort(mh(standard_normal, 0, draws = 2e9), "memory")
  expect_abort(mh(standard_normal, 0, iterations = 10), "unused_argument", "`iterations`")
  expect_abort(mh(target(standard_normal, 0), n = 10), "unused_argument", "`n`")
  expect_abort(mh(standard_normal, 0, 10), "unused_argument")
  expect_abort(mh("f", 0), "argument", "`x`")
  expect_abort(mh(standard_normal), "argument", "`init`")
})
