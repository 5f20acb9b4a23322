test_that("two MCSEs cover the exact value, for each kind of draws", {
  seeds <- 1:80
  for (sampler in gamma_samplers(2000)) {
    errors <- standardised_errors(sampler, seeds)
    expect_gte(min(rowSums(abs(errors) < 2)), qbinom(1e-3, length(seeds), 0.95))
    # Errors that were reported too large would cover too.
    expect_within_errors(sqrt(rowMeans(errors^2)), 1, 1 / sqrt(2 * length(seeds)))
  }
})

test_that("a chain's errors are posterior's, and draws_needed() scales them", {
  fit <- mh(function(a, b) -(a^2 + sum(b^2)) / 2, list(a = 0, b = c(0, 0)), seed = 1)
  a <- unclass(fit$draws)[, , "a"]
  square <- expected_value(fit, function(a) a^2)
  expect_equal(c(square$estimate, square$mcse), c(mean(a^2), posterior::mcse_mean(a^2)))
  expect_identical(expected_value(fit)$variable, c("a", "b[1]", "b[2]"))
  expect_equal(draws_needed(fit, square$mcse / 3.001, function(a) a^2)$draws, 36025)
  tail <- draws_needed(fit, 0.01, probs = c(0.5, 0.9))[2, ]
  expect_identical(tail$quantity, "q90")
  expect_equal(tail$mcse, unname(posterior::mcse_quantile(a, 0.9)))
})

test_that("draws_needed() agrees with theory for means, quantiles and rare events", {
  fit <- monte_carlo(1e5, function() rnorm(1), seed = 1)
  expect_within_errors(draws_needed(fit, 0.01)$draws / 1e4, 1, sqrt(2 / 1e5))
  rare <- draws_needed(fit, 0.1, function(x) x > 2.5, relative = TRUE)$draws
  expect_within_errors(rare / (100 * pnorm(2.5) / pnorm(-2.5)), 1, 1 / sqrt(1e5 * pnorm(-2.5)))
  # The error of the median comes from the spread of the sqrt(n) draws around it.
  normal <- function(x) dnorm(x, log = TRUE)
  for (fit in list(fit, importance_sample(1e5, normal, function() rnorm(1), normal, seed = 1))) {
    median <- draws_needed(fit, 0.01, probs = 0.5)$draws
    expect_within_errors(median / (1e4 * pi / 2), 1, 2 / 1e5^0.25)
  }
  expect_abort(draws_needed(fit, 0.1, probs = 1), "argument", "`probs`")
})

test_that("an event that is never seen warns, with an upper bound", {
  fit <- monte_carlo(1000, function() rnorm(1), seed = 1)
  warning <- expect_warning(never <- expected_value(fit, function(x) x > 8), "upper bound")
  expect_equal(warning$upper, binom.test(0, 1000, alternative = "less")$conf.int[2])
  expect_equal(c(never$estimate, 2 * never$mcse), c(0, warning$upper))
  expect_warning(expected_value(fit, function(x) x < 8), class = "ergodic_warning_unseen")
  expect_warning(expected_value(fit, function(x) if (x > 2) NaN else x), "has no mean")
})

test_that("generate_draws() keeps the layout, and predicts with noise of its own", {
  fit <- nuts(normal_mean_model(), seed = 1)
  more <- generate_draws(
    fit, function(mu, y, shift) list(gap = mu - mean(y), new = rnorm(2, mu + shift)),
    data = list(shift = 0:1), seed = 1
  )
  expect_identical(posterior::variables(more), c("gap", "new[1]", "new[2]"))
  expect_equal(unclass(more)[, , 1], unclass(fit$draws)[, , 1] - mean(normal_sample))
  predicted <- new_fit(more, "", "R")
  means <- sum(normal_sample) / 9 + c(-mean(normal_sample), 0, 1)
  expect_moments(predicted, means, sqrt(1 / 9 + c(0, 1, 1)))

  fit <- monte_carlo(2000, function() rnorm(1), seed = 1)
  sums <- generate_draws(fit, function(x) x + rnorm(1), seed = 1)
  expect_moments(new_fit(sums, "", "R"), 0, sqrt(2))
})

test_that("a simulation's results reach `f` in their own shapes", {
  fit <- monte_carlo(20, function() list(m = matrix(runif(6), 2), k = runif(1)), seed = 1)
  x <- as.matrix(fit)
  for (engine in c("auto", "R")) {
    got <- generate_draws(fit, function(m, k) m[2, 3] * k, engine = engine)
    expect_equal(c(got), x[, "m[2,3]"] * x[, "k"])
  }
  fit <- monte_carlo(20, function() c(a = runif(1), b = runif(1)), seed = 1)
  expect_equal(c(generate_draws(fit, function(b) b)), as.matrix(fit)[, "b"])
  expect_equal(c(generate_draws(fit, function(p) p["b"])), as.matrix(fit)[, "b"])
  fit <- monte_carlo(20, function() runif(1), seed = 1)
  expect_identical(expected_value(fit, function(x) c(mean = x, b = x^2))$variable, c("mean", "b"))
  fit <- monte_carlo(20, function() c(value = runif(1)), seed = 1)
  expect_equal(c(generate_draws(fit, function(p) p["value"])), c(as.matrix(fit)))
  expect_abort(generate_draws(as.matrix(fit), identity), "argument", "`fit`")
})

test_that("loo() is right, compares models, and uses the data of the fit", {
  result <- loo::loo(nuts(normal_mean_model(), seed = 1))
  y <- normal_sample
  exact <- dnorm(y, (sum(y) - y) / 8, sqrt(1 + 1 / 8), log = TRUE)
  expect_within_errors(result$pointwise[, "elpd_loo"], exact, result$pointwise[, "mcse_elpd_loo"])

  wide <- bayes_model(function(mu) dnorm(y, mu, 5, log = TRUE), function(mu) -mu^2 / 2, init = 0)
  fit <- laplace_approx(wide, seed = 1)
  y <- y[1:3]
  expect_identical(rownames(loo::loo_compare(list(a = loo::loo(fit), b = result))), c("b", "a"))

  expect_abort(loo::loo(laplace_approx(standard_normal, 0)), "argument", "bayes_model")
  summed <- bayes_model(function(mu) sum(dnorm(y, mu, log = TRUE)), function(mu) 0, init = 0)
  expect_abort(loo::loo(laplace_approx(summed)), "output", "sum()")
})

test_that("waic() follows its definition", {
  y <- c(-0.6, 0.2, 1.1, 0.4)
  model <- bayes_model(function(mu) dnorm(y, mu, log = TRUE), function(mu) -mu^2 / 2, init = 0)
  fit <- nuts(model, seed = 1)
  terms <- outer(c(as.matrix(fit)), y, dnorm, log = TRUE)
  expected <- log(colMeans(exp(terms))) - apply(terms, 2, var)
  expect_equal(loo::waic(fit)$pointwise[, "elpd_waic"], expected)
})

test_that("loo() gives all that loo gives for the matrix of terms", {
  y <- c(normal_sample, 9)
  # The last term is far out, and one more never moves.
  model <- bayes_model(function(mu) c(dnorm(y, mu, log = TRUE), -1), function(mu) 0, init = 0)
  fits <- list(
    mh(model, seed = 1), nuts(model, chains = 1, draws = 500, seed = 1),
    laplace_approx(model, draws = 200, seed = 1), laplace_approx(model, draws = 50, seed = 1)
  )
  for (fit in fits) {
    terms <- cbind(t(dnorm(y, matrix(as.matrix(fit), 9, length(fit$draws), TRUE), log = TRUE)), -1)
    efficiency <- rep(1, 10)
    if (is_markov(fit)) {
      likelihoods <- array(exp(terms), c(dim(fit$draws)[1:2], 9))
      efficiency[1:9] <- apply(likelihoods, 3L, posterior::ess_mean) / nrow(terms)
    }
    for (save_psis in c(TRUE, FALSE)) {
      got <- evaluate_promise(loo::loo(fit, save_psis = save_psis))
      want <- evaluate_promise(loo::loo(terms, r_eff = efficiency, save_psis = save_psis))
      # Earlier versions of loo approximate the same error by another formula.
      errors <- want$result$pointwise[, "mcse_elpd_loo"]
      expect_equal(got$result$pointwise[1:8, "mcse_elpd_loo"], errors[1:8], tolerance = 0.02)
      if (packageVersion("loo") < "2.7") got$result$pointwise[, "mcse_elpd_loo"] <- errors
      expect_equal(unclass(got$result), unclass(want$result))
      expect_identical(class(got$result), class(want$result))
      expect_identical(got$warnings, want$warnings)
    }
  }
  given <- suppressWarnings(loo::loo(fits[[1]], r_eff = 0.5, save_psis = TRUE))
  expect_equal(attr(given$psis_object, "r_eff"), rep(0.5, 10))
  expect_s3_class(suppressWarnings(loo::loo(fits[[1]], is_method = "tis")), "tis_loo")
})

test_that("a quantile among tied values is not said to need a single draw", {
  counts <- monte_carlo(4000, function() rpois(1, 3), seed = 1)
  expect_equal(draws_needed(counts, 0.1, probs = 0.5)$draws, 4000)
})
