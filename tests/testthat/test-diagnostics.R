# A fit whose variables are these matrices of iterations by chains.
fit_of <- function(...) {
  variables <- list(...)
  draws <- as.double(unlist(variables))
  size <- dim(variables[[1]])
  attributes(draws) <- draws_attributes(size[1], size[2], names(variables))
  new_fit(draws, "Test", "R", thin = 1)
}

series <- function(rho = 0, length = 1000, chains = 4) {
  replicate(chains, c(stats::filter(rnorm(length, 0, sqrt(1 - rho^2)), rho, "r", init = rnorm(1))))
}

problems_of <- function(fit, must_move = TRUE) {
  find_problems(fit, "nuts", examine_fit(fit), rep_len(must_move, dim(fit$draws)[3]))
}

test_that("every figure equals posterior's", {
  set.seed(1)
  for (size in list(c(1000, 4), c(333, 1), c(21, 3), c(7, 2), c(4, 2))) {
    x <- function(rho) series(rho, size[1], size[2])
    fit <- fit_of(
      independent = x(0), slow = x(0.995), antithetic = x(-0.8), heavy = x(0.5) / x(0),
      apart = x(0.3) + col(x(0)), counts = round(exp(x(0.6))), binary = x(0.6) > 0.5,
      far = 1e6 + x(0.5), constant = x(0) * 0 + 0.1, one_stuck = x(0) * (col(x(0)) > 1),
      missing = replace(x(0), 2, NA)
    )
    want <- suppressWarnings(posterior::summarise_draws(
      fit$draws, "mean", "sd", "median", "rhat", "ess_bulk", "ess_tail", "mcse_mean", "mcse_sd",
      "mcse_median", posterior::mcse_quantile, posterior::quantile2
    ))
    got <- summary(fit)
    expect_setequal(names(got), names(want))
    for (column in names(want)[-1]) {
      error <- abs(got[[column]] / c(unclass(want[[column]])) - 1)
      expect_identical(is.na(got[[column]]), is.na(c(unclass(want[[column]]))), label = column)
      expect_lt(max(error, 0, na.rm = TRUE), 1e-7, label = column)
    }
  }
})

test_that("printed digits follow the Monte Carlo error", {
  errors <- c(0.03, 0.0004, 20, 3e-9, NA)
  shown <- mapply(format_estimate, c(-0.001, 1.23456, 1234.5, 1.234e-7, 1), errors)
  expect_identical(shown, c("0.00", "1.2346", "1230", "1.23e-07", "1"))
  set.seed(1)
  expect_output(print(fit_of(x = 5 + series())), "x 5.00 +0.017 ")
})

test_that("degenerate draws never have an R-hat near 1", {
  set.seed(1)
  flat <- matrix(1, 1000, 4)
  fit <- fit_of(same = flat, apart = col(flat), one_stuck = series() * (col(flat) > 1))
  expect_identical(summary(fit)$rhat[1], NA_real_)
  expect_true(all(summary(fit)$rhat[2:3] > 1.2))
  expect_named(problems_of(fit_of(x = col(flat))), "rhat")
  expect_named(problems_of(fit_of(x = series() * (col(flat) > 1))), "rhat")
  expect_named(problems_of(fit_of(x = flat), must_move = FALSE), "stuck")
  expect_match(problems_of(fit_of(x = series(), y = flat))[["stuck"]], "`y`")
  expect_null(problems_of(fit_of(x = series(), y = flat), must_move = c(TRUE, FALSE)))
})

test_that("the fixed entries of a Cholesky factor are not stuck", {
  expect_silent(hmc(function(x) 2 * log(x[2, 2]), diag(2), constraint = "cholesky_corr", seed = 1))
})

test_that("500 sound variables raise no alarm, and one fault among them is found", {
  set.seed(1)
  sound <- lapply(stats::setNames(runif(500, -0.3, 0.8), paste0("x", 1:500)), series)
  expect_null(problems_of(do.call(fit_of, sound)))
  first <- col(series()) == 1
  faults <- list(
    shifted = series() + first, wider = series() * (1 + 3 * first), slow = series(0.98),
    drifting = series() + 2 * row(first) / 1000, heavy = series() / series() + 4 * first
  )
  for (fault in names(faults)) {
    fit <- do.call(fit_of, append(sound, faults[fault], 250))
    expect_match(problems_of(fit), paste0("`", fault, "`"))
  }
})

test_that("thinning a long run keeps its effective size", {
  set.seed(1)
  fit <- fit_of(x = series(0.9995, 1e5, 2))
  expect_equal(examine_fit(fit)$ess$value, summary(fit)$ess_bulk, tolerance = 0.05)
  expect_null(problems_of(fit_of(x = series(0.99, 1e5, 2))))
})

test_that("samplers warn with a mend, and fits remember", {
  expect_warning(
    fit <- mh(standard_normal, 0, proposal_sd = 0.02, seed = 1),
    "disagree about `x`.*sample_posterior",
    class = "ergodic_warning_rhat"
  )
  expect_output(print(fit), "Warning: The chains disagree")
  expect_warning(
    mh(standard_normal, 0, proposal_sd = 2.4, chains = 1, draws = 200, seed = 1),
    "Multiply `draws`",
    class = "ergodic_warning_ess"
  )
})

test_that("checking, summarising and printing do not load posterior", {
  skip_if_not_installed("callr")
  expect_false(callr::r(function() {
    fit <- ergodic::mh(function(x) -x^2 / 2, 0)
    print(fit)
    summary(fit)
    isNamespaceLoaded("posterior")
  }))
})
