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
