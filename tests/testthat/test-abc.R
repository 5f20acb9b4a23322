# With a tolerance of 0, seven heads give the posterior Beta(9, 8).
coin <- function(..., observed = 7, simulate = function(p) rbinom(1, 10, p), init = 0.5,
                 engine = "native") {
  log_prior <- function(p) dbeta(p, 2, 5, log = TRUE)
  abc_mcmc(simulate, observed, log_prior, init, tolerance = 0, ..., engine = engine, seed = 1)
}

test_that("the prior is kept, with every kind of proposal and on every engine", {
  independent <- list(
    draw = function(from) rbeta(1, 3, 2),
    log_density = function(to, from) dbeta(to, 3, 2, log = TRUE)
  )
  fits <- list(
    coin(lower = 0, upper = 1), coin(), coin(proposal_sd = 0.2), coin(proposal = independent),
    coin(engine = "R"), coin(engine = "interpreter")
  )
  for (fit in fits) {
    expect_chain_mean(fit$draws, 9 / 17)
    expect_chain_mean((unclass(fit$draws) - 9 / 17)^2, 9 * 8 / (17^2 * 18))
  }
})

test_that("the homework's simulator and lopsided proposal give the exact posterior", {
  fit <- with(course_models(), abc_mcmc(
    outbreak, 70, exp_prior, init = 1, tolerance = 10, proposal = wide_proposal,
    draws = 2000, thin = 50, engine = "native", seed = 1
  ))
  expect_chain_mean(fit$draws, exact_sir_mean(70))
  # Most proposals fail on the prior, and are never simulated.
  expect_lt(fit$evaluations, 4 * 2000 * 50 / 2)
})

test_that("a run of its own length stops once posterior's effective size is adequate", {
  for (chains in c(1, 3)) {
    fit <- coin(chains = chains)
    draws <- matrix(fit$draws, ncol = chains)
    expect_equal(nrow(draws), ceiling(4000 / chains))
    expect_gte(posterior::ess_bulk(draws), 1000)
  }
  for (budget in c(1001, 2222, 7000, 20000)) {
    warning <- expect_warning(
      fit <- suppressWarnings(
        coin(max_simulations = budget),
        classes = c("ergodic_warning_rhat", "ergodic_warning_ess")
      ),
      class = "ergodic_warning_budget"
    )
    expect_equal(warning$ess, posterior::ess_bulk(matrix(fit$draws, ncol = 4)))
    expect_lte(fit$evaluations, budget)
  }
})

test_that("a left-out proposal finds parameters of any scale from a poor start", {
  for (scale in c(1e-5, 1e4)) {
    fit <- abc_mcmc(
      function(mu) rnorm(1, mu, scale), 30 * scale, function(mu) 0,
      init = 0, tolerance = scale / 2, engine = "native", seed = 1
    )
    expect_chain_mean(fit$draws, 30 * scale)
    expect_chain_mean((unclass(fit$draws) / scale - 30)^2, 1 + 1 / 12)
  }
})

test_that("summaries and distances see the data as simulated", {
  y <- c(0.3, 1.9, 1.2, 0.6)
  run <- function(..., simulate = function(mu, n) rnorm(n, mu), observed = y) {
    abc_mcmc(
      simulate, observed, function(mu) dnorm(mu, log = TRUE), list(mu = 0), 0.05, ...,
      data = list(n = 4), engine = "native", seed = 1
    )
  }
  mu <- seq(-3, 4, by = 0.01)
  exact <- weighted.mean(mu, dnorm(mu) * (pnorm(1.05, mu, 0.5) - pnorm(0.95, mu, 0.5)))
  fit <- run(summary = mean)
  expect_chain_mean(fit$draws, exact)
  by_distance <- run(distance = function(simulated, observed) abs(mean(simulated) - mean(observed)))
  expect_chain_mean(by_distance$draws, exact)
  by_name <- run(
    simulate = function(mu, n) c(a = mean(rnorm(n, mu)), b = 5), observed = c(b = 5, a = 1)
  )
  expect_chain_mean(by_name$draws, exact)
  expect_error(run(observed = 1:3), "not 3", class = "ergodic_error_output")
  expect_error(run(distance = `-`), class = "ergodic_error_output")
})

test_that("no state is kept before the first near simulation", {
  fit <- abc_mcmc(
    function(x) x, 10, function(x) dnorm(x, 0, 10, log = TRUE), init = 0, tolerance = 0.5,
    proposal_sd = 1, warmup = 0, draws = 20, seed = 1
  )
  expect_true(all(abs(fit$draws - 10) <= 0.5))
})

test_that("NaN simulations are rejected and counted", {
  fit <- coin(simulate = function(p) if (p > 0.6) NaN else rbinom(1, 10, p))
  expect_gt(fit$undefined_distances, 0)
  expect_chain_mean(fit$draws, 9 / 17 * pbeta(0.6, 10, 8) / pbeta(0.6, 9, 8))
})

test_that("an observation out of reach stops at the budget and says why", {
  expect_error(
    coin(observed = 11, max_simulations = 1e4), "distance 1", class = "ergodic_error_budget"
  )
  expect_error(coin(simulate = function(p) NaN, max_simulations = 1e4), "NA or NaN")
  never <- list(draw = function(from) from + 2, log_density = function(to, from) 0)
  expect_warning(
    expect_warning(coin(proposal = never, max_simulations = 4000), "ran out"),
    class = "ergodic_warning_stuck"
  )
})

test_that("draws do not depend on the number of cores", {
  expect_identical(coin(cores = 1)$draws, coin(cores = 2)$draws)
})

test_that("bad arguments are named", {
  expect_error(coin(init = 2), class = "ergodic_error_start")
  expect_error(coin(observed = NA), class = "ergodic_error_argument")
  expect_error(coin(observed = "7"), class = "ergodic_error_argument")
  expect_error(coin(steps = 5), class = "ergodic_error_unused_argument")
  expect_error(coin(data = list(n = 5)), class = "ergodic_error_unused_data")
  expect_error(abc_mcmc(identity, 1, dexp, 1, 1), class = "ergodic_error_bare_density")
  expect_error(abc_mcmc(identity, 1, identity, 1), "tolerance", class = "ergodic_error_argument")
  expect_error(abc_mcmc(identity, 1, identity, 1, -1), class = "ergodic_error_argument")
})
