test_that("final sizes have their exact distribution", {
  exact <- drop(exact_final_sizes(1.5, 0.75, 12))
  for (engine in c("native", "R")) {
    sizes <- sir_final_size(10000, 1.5, 0.75, population = 12, engine = engine, seed = 1)
    expect_gt(chisq.test(tabulate(sizes, 12), p = exact)$p.value, 1e-4)
  }
  # The immune only dilute contacts: 12 people at risk among 24 need twice the rate.
  sizes <- sir_final_size(10000, 3, 0.75, population = 24, recovered = 12, seed = 1)
  expect_gt(chisq.test(tabulate(sizes, 12), p = exact)$p.value, 1e-4)
})

test_that("each epidemic may have its own rates", {
  sizes <- sir_final_size(3000, beta = rep(0:1, 1500), gamma = rep(1:0, 1500), infected = 3)
  expect_identical(sizes, rep(c(3, 100), 1500))
  expect_identical(sir_final_size(1, 0), 1)
  expect_identical(sir_final_size(0, 1), numeric())
})

test_that("abc_sir() gives the exact posterior of the homework's scenarios", {
  scenarios <- list(
    list(observed = 70), list(observed = 90), list(observed = 70, population = 200),
    list(observed = 70, gamma = 0.5)
  )
  for (scenario in scenarios) {
    fit <- do.call(abc_sir, c(scenario, engine = "native", seed = 1))
    expect_chain_mean(fit$draws, do.call(exact_sir_mean, scenario))
  }
  fit <- abc_sir(70, log_prior = function(rate) dlnorm(rate, 2, 1, log = TRUE), seed = 1)
  expect_identical(posterior::variables(fit$draws), "beta")
  expect_chain_mean(fit$draws, exact_sir_mean(70, prior = function(beta) dlnorm(beta, 2, 1)))
})

test_that("a simulator that calls sir_final_size() compiles", {
  fit <- monte_carlo(10000, function() sir_final_size(1, rexp(1) + 1), engine = "native", seed = 1)
  beta <- seq(0.01, 15, by = 0.02)
  expect_unbiased(c(fit$draws), weighted.mean(exact_final_sizes(beta + 1) %*% 1:100, dexp(beta)))
})

test_that("impossible epidemics are refused", {
  expect_error(sir_final_size(5, -1), "beta", class = "ergodic_error_argument")
  expect_error(sir_final_size(5, 1:2), "beta", class = "ergodic_error_argument")
  expect_error(sir_final_size(5, 1, gamma = NA), "gamma", class = "ergodic_error_argument")
  expect_error(sir_final_size(5, 1, recovered = 100), "recovered", class = "ergodic_error_argument")
  expect_error(abc_sir(101), "observed", class = "ergodic_error_argument")
})

test_that("exact chances equal closed forms and an independent recursion", {
  expect_equal(dsir_final_size(1:100, 1.8), drop(exact_final_sizes(1.8)))
  beta <- c(2, 0.5, 2, 0)
  expect_equal(dsir_final_size(1, beta, log = TRUE), log(100 / (100 + 99 * beta)))
  # Both first cases recover before either reaches the one person at risk.
  expect_equal(dsir_final_size(0:4, 5, 1, 5, infected = 2, recovered = 2), c(0, 0, 1, 3, 0) / 4)
  expect_equal(sum(dsir_final_size(1:3000, 3, population = 3000)), 1)
  expect_identical(dsir_final_size(c(0, 1.5, -1, NA, Inf), 1, infected = 0), c(1, 0, 0, NA, 0))
  expect_abort(dsir_final_size(1e6, 1, population = 1e6), "argument", "50,000")
})

test_that("events come at their rates, and end at the exact final sizes", {
  events <- sir_events(4000, 1.5, 0.75, 14, 2, recovered = 2, engine = "native", seed = 1)
  expect_true(all(events$susceptible + events$infected + events$recovered == 14))
  is_last <- !duplicated(events$epidemic, fromLast = TRUE)
  expect_identical(events$infected == 0, is_last)
  exact <- dsir_final_size(2:12, 1.5, 0.75, 14, infected = 2, recovered = 2)
  expect_gt(chisq.test(tabulate(11 - events$susceptible[is_last], 11), p = exact)$p.value, 1e-4)
  rates <- with(events, infected * (1.5 * susceptible / 14 + 0.75))
  waits <- (c(diff(events$time), NA) * rates)[!is_last]
  expect_gt(ks.test(waits, "pexp")$p.value, 1e-4)
  expect_identical(nrow(sir_events(1, 0, 0)), 1L)
})
