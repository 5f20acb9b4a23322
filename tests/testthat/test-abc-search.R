# With a tolerance of 0, seven heads give the posterior Beta(9, 8).
toss <- function(p) rbinom(1, 10, p)
draw_p <- function() rbeta(1, 2, 5)
coin_rejection <- function(..., observed = 7, simulate = toss, engine = "native") {
  abc_rejection(simulate, observed, draw_p, ..., engine = engine, seed = 1)
}
coin_smc <- function(..., observed = 7, simulate = toss, engine = "native") {
  log_prior <- function(p) dbeta(p, 2, 5, log = TRUE)
  abc_smc(simulate, observed, log_prior, draw_p, 0, ..., engine = engine, seed = 1)
}
beta_sd <- sqrt(9 * 8 / (17^2 * 18))

test_that("both keep the prior, on every engine", {
  expect_moments(coin_rejection(0), 9 / 17, beta_sd)
  expect_moments(coin_rejection(0, draws = 400, engine = "R"), 9 / 17, beta_sd)
  fits <- list(coin_smc(), coin_smc(lower = 0, upper = 1), coin_smc(particles = 1000, engine = "R"))
  for (fit in fits) {
    expect_weighted_moments(fit, 9 / 17, beta_sd)
    expect_identical(fit$tolerance, 0)
  }
})

test_that("bounds cut the prior off", {
  mean <- 9 / 17 * pbeta(0.6, 10, 8, lower.tail = FALSE) / pbeta(0.6, 9, 8, lower.tail = FALSE)
  expect_moments(coin_rejection(0, lower = 0.6, draws = 1000), mean)
  expect_moments(coin_smc(lower = 0.6, particles = 1000), mean)
})

test_that("ABC-SMC gives the epidemic's exact posterior, with honest errors", {
  models <- course_models()
  runs <- by_seed(seeds = 1:20, function(seed) {
    table <- summary(abc_smc(
      models$outbreak, 70, models$exp_prior, function() rexp(1), 2, particles = 400, seed = seed
    ))
    c(table$mean, table$mcse_mean)
  })
  expect_unbiased(runs[1, ], exact_sir_mean(70, tolerance = 2))
  expect_lt(abs(log(sd(runs[1, ]) / mean(runs[2, ]))), 3.5 / sqrt(2 * 19))
})

test_that("ABC-SMC needs far fewer simulations than rejection under a wide prior", {
  fit <- abc_smc(
    function(mu) rnorm(2, mu), c(3, -3), function(mu) sum(dnorm(mu, 0, 1000, log = TRUE)),
    function() rnorm(2, 0, 1000), tolerance = 0.5, particles = 1000, seed = 1
  )
  # A uniform disc of radius r adds r^2 / 4 to each variance.
  expect_weighted_moments(fit, c(3, -3), rep(sqrt(1 + 0.5^2 / 4), 2))
  expect_lt(fit$evaluations, 1e6)
  expect_false(is.unsorted(rev(fit$generations$tolerance), strictly = TRUE))
  expect_equal(sum(fit$generations$simulations), fit$evaluations)
})

test_that("ABC-SMC keeps whole numbers whole", {
  fit <- abc_smc(
    function(n) rbinom(1, n, 0.5), 9, function(n) dpois(n, 8, log = TRUE), function() rpois(1, 8),
    tolerance = 0, engine = "native", seed = 1
  )
  expect_gt(nrow(fit$generations), 1)
  expect_weighted_moments(fit, 9 + 4, 2)
})

test_that("the nearest share is kept, and regression removes the error of its tolerance", {
  run <- function(...) {
    abc_rejection(
      function(mu) c(rnorm(1, mu), 5), c(2, 5), function() rnorm(1), keep = 0.5, seed = 1, ...
    )
  }
  plain <- run()
  expect_identical(c(plain$evaluations, max(plain$distances)), c(8000, plain$tolerance))
  share <- diff(pnorm(2 + c(-1, 1) * plain$tolerance, 0, sqrt(2)))
  expect_lt(abs(share - 0.5), 4 * sqrt(0.25 / 8000))
  expect_lt(mean(plain$draws), 0.7)
  adjusted <- run(adjust = TRUE)
  expect_equal(adjusted$unadjusted, as.matrix(plain))
  estimates <- by_seed(function(seed) {
    x <- as.matrix(abc_rejection(
      function(mu) rnorm(1, mu), 2, function() rnorm(1), keep = 0.5, adjust = TRUE, seed = seed
    ))
    c(mean(x), var(x))
  })
  expect_unbiased(estimates, c(1, 0.5))
})

test_that("adjustment respects bounds, and warns when it extrapolates", {
  run <- function(observed, ...) {
    abc_rejection(
      function(rate) rnorm(1, rate, 0.1), observed, function() rexp(1), keep = 0.5, draws = 500,
      adjust = TRUE, seed = 1, ...
    )
  }
  expect_warning(run(-0.1), class = "ergodic_warning_adjust")
  expect_gt(min(suppressWarnings(run(-0.1, lower = 0))$draws), 0)
  expect_abort(run(1, distance = function(a, b) abs(a - b)), "argument", "`adjust`")
})

test_that("scaling stops a large summary from swamping a small one", {
  simulate <- function(mu) c(signal = rnorm(1, mu, 0.1), noise = rnorm(1, 0, 1000))
  run <- function(...) {
    abc_rejection(simulate, c(1, 0), function() rnorm(1), keep = 0.01, draws = 500, seed = 1, ...)
  }
  expect_gt(sd(run()$draws), 0.8)
  scaled <- run(scale = TRUE)
  expect_lt(sd(scaled$draws), 0.2)
  expect_equal(scaled$scale / c(1, 1000), c(1, 1), tolerance = 0.15)
  by_name <- c(noise = scaled$scale[2], signal = scaled$scale[1])
  expect_equal(run(scale = by_name)$draws, scaled$draws)
  chain <- abc_mcmc(simulate, c(1, 0), function(mu) 0, 1, tolerance = 1, scale = TRUE, seed = 1)
  expect_equal(chain$scale / c(0.1, 1000), c(1, 1), tolerance = 0.15)
  expect_abort(run(scale = c(1, 2, 3)), "argument", "`scale`")
})

test_that("a spent budget gives what there is, with the tolerance reached", {
  for (method in list(function(...) coin_rejection(0, ...), coin_smc)) {
    expect_warning(
      fit <- method(observed = 11, max_simulations = 50001), "nearest was at distance 1",
      class = "ergodic_warning_budget"
    )
    expect_lte(fit$evaluations, 50001)
    expect_gte(fit$tolerance, 1)
    expect_identical(max(fit$distances), fit$tolerance)
    expect_warning(fit <- method(max_simulations = 100), class = "ergodic_warning_budget")
    expect_identical(fit$evaluations, 100)
    expect_abort(method(simulate = function(p) NaN, max_simulations = 100), "budget", "NA or NaN")
  }
  expect_warning(fit <- coin_rejection(0, max_simulations = 20000), "tolerance of 0.")
  expect_moments(fit, 9 / 17)
})

test_that("NaN simulations are rejected and counted", {
  simulate <- function(p) if (p > 0.6) NaN else rbinom(1, 10, p)
  for (fit in list(coin_rejection(0, simulate = simulate), coin_smc(simulate = simulate))) {
    expect_gt(fit$undefined_distances, 0)
    expect_moments(fit, 9 / 17 * pbeta(0.6, 10, 8) / pbeta(0.6, 9, 8))
  }
})

test_that("draws do not depend on the number of cores", {
  expect_identical(coin_rejection(0, cores = 1)$draws, coin_rejection(0, cores = 2)$draws)
  expect_identical(coin_smc(cores = 1)$weighted, coin_smc(cores = 2)$weighted)
})

test_that("bad arguments are named", {
  expect_abort(coin_rejection(), "argument", "`tolerance`")
  expect_abort(coin_rejection(0, keep = 0.1), "argument", "only one")
  expect_abort(coin_rejection(keep = 2), "argument", "`keep`")
  expect_abort(coin_rejection(keep = 1e-6), "budget")
  expect_abort(coin_rejection(0, draws = 1e9), "memory")
  expect_abort(abc_smc(toss, 7, dexp, draw_p, 0), "bare_density")
  fixed <- function() list(p = draw_p(), size = 0.5)
  expect_abort(abc_smc(function(p, size) toss(p), 7, function(p) 0, fixed, 0), "degenerate")
})
