# Saves a fit in the current format, for the test that later versions still read it. Run it once
# after raising `fit_format`, and keep the older files.

centre <- c(1, -1)
fit <- ergodic::nuts(function(x) -sum((x - centre)^2) / 2, c(0, 0), draws = 20, seed = 1)
saveRDS(fit, paste0("tests/testthat/fixtures/fit-format-", fit$format, ".rds"), compress = "xz")
