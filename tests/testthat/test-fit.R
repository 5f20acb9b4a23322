fit <- mh(
  function(mu, z) -(mu^2 + sum(z^2)) / 2, list(mu = 0, z = c(0, 0)),
  chains = 2, draws = 200, warmup = 500, thin = 20, seed = 1, engine = "R"
)

test_that("draws are what posterior itself would build", {
  expect_identical(fit$draws, posterior::as_draws_array(array(
    c(fit$draws), c(200, 2, 3), list(NULL, NULL, c("mu", "z[1]", "z[2]"))
  )))
  expect_identical(posterior::as_draws(fit), fit$draws)
  expect_identical(posterior::as_draws_df(fit), posterior::as_draws_df(fit$draws))
})

test_that("matrices and data frames agree with posterior's", {
  expect_equal(c(as.matrix(fit)), c(posterior::as_draws_matrix(fit$draws)))
  expect_identical(dimnames(as.matrix(fit)), list(NULL, c("mu", "z[1]", "z[2]")))
  expect_equal(as.data.frame(fit), as.data.frame(posterior::as_draws_df(fit$draws)))
})

test_that("coda gets each chain with its iteration numbers", {
  skip_if_not_installed("coda")
  chains <- coda::as.mcmc.list(fit)
  expect_equal(c(chains[[2]][, "z[1]"]), c(unclass(fit$draws)[, 2, 2]), ignore_attr = TRUE)
  expect_equal(coda::mcpar(chains[[1]]), c(520, 4500, 20))
  expect_abort(coda::as.mcmc(fit), "argument")
})

test_that("the summary agrees with posterior's", {
  want <- posterior::summarise_draws(fit$draws)
  got <- summary(fit)
  expect_s3_class(got, "data.frame")
  for (column in setdiff(names(want), "mad")) {
    expect_equal(got[[column]], c(unclass(want[[column]])), ignore_attr = TRUE)
  }
  expect_named(summary(fit, "mad"), c("variable", "mad"))
})

test_that("printing says what ran, and stays short", {
  text <- capture.output(expect_invisible(print(fit, rows = 2)))
  expect_identical(text[1], "Metropolis-Hastings, run in R")
  expect_match(text[2], "2 chains of 200 draws, one in every 20, after 500 of warm-up")
  expect_identical(text[length(text)], "and 1 more variable")
  expect_output(print(mh(standard_normal, 0, chains = 1, draws = 1, engine = "R")), "1 draw,")
})

test_that("a fit survives saving, and a newer format is refused", {
  copy <- unserialize(serialize(fit, NULL))
  expect_identical(summary(copy), summary(fit))
  expect_identical(short_run(copy$target)$draws, short_run(fit$target)$draws)
  copy$format <- copy$format + 1L
  expect_abort(summary(copy), "format")
})

test_that("conversions name rows, and refuse an option that would seem to choose variables", {
  fit <- monte_carlo(2, function() c(a = 1, b = 2))
  expect_identical(rownames(as.data.frame(fit, row.names = c("x", "y"))), c("x", "y"))
  expect_identical(data.frame(fit), as.data.frame(fit))
  expect_abort(as.matrix(fit, pars = "a"), "unused_argument", "pars")
  expect_abort(summary(fit, probs = 0.1), "argument", "summary")
})
