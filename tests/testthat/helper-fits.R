# Checks the mean and the standard deviation of each column of `transform(draws)` against exact
# values, to within four of their Monte Carlo standard errors. The floor on the effective size keeps
# a chain that hardly moves from passing on wide errors.
expect_moments <- function(fit, mean, sd = NULL, transform = identity) {
  values <- as.matrix(transform(as.matrix(fit)))
  # posterior warns when it caps the effective size of draws that are better than independent.
  figure <- function(f) {
    apply(values, 2L, function(x) suppressWarnings(f(matrix(x, nrow(fit$draws)))))
  }
  testthat::expect_length(mean, ncol(values))
  testthat::expect_gt(min(figure(posterior::ess_mean)), 200)
  testthat::expect_lt(max(abs(figure(base::mean) - mean) / figure(posterior::mcse_mean)), 4)
  if (!is.null(sd)) {
    testthat::expect_lt(max(abs(figure(stats::sd) - sd) / figure(posterior::mcse_sd)), 4)
  }
}

expect_within_errors <- function(estimate, exact, mcse) {
  testthat::expect_lt(max(abs(estimate - exact) / mcse), 4)
}

expect_abort <- function(expr, kind, text = NULL) {
  error <- testthat::expect_error(expr, class = paste0("ergodic_error_", kind))
  testthat::expect_s3_class(error, "ergodic_error")
  if (!is.null(text)) testthat::expect_match(conditionMessage(error), text, fixed = TRUE)
}

standard_normal <- function(x) -sum(x^2) / 2

# A run that is only as long as a test of its arguments or its layout needs.
short_run <- function(x, ..., sampler = mh, engine = "R") {
  sampler(x, ..., chains = 2, draws = 20, warmup = 20, seed = 1, engine = engine)
}

variables_of <- function(fit) dimnames(fit$draws)$variable
