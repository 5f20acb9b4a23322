# Checks that reported Monte Carlo errors are calibrated: over many seeds, two of them should cover
# the exact value about 95% of the time. Run it from the top of the package, with `make bench`.

library(ergodic)
source("tests/testthat/helper-calibration.R")

seeds <- seq_len(as.numeric(c(commandArgs(TRUE), 1000)[1L]))
coverage <- sapply(gamma_samplers(4000), function(sampler) {
  rowMeans(abs(standardised_errors(sampler, seeds)) < 2)
})
error <- sqrt(0.95 * 0.05 / length(seeds))
cat("Coverage of two MCSEs over", length(seeds), "seeds, standard error", signif(error, 1), "\n")
print(t(coverage), digits = 3)
stopifnot(abs(coverage - 0.95) < 4 * error)

methods <- c(laplace_approx = laplace_approx, variational = variational)
corrected <- sapply(methods, function(method) {
  sapply(skewed_targets(), function(case) mean(abs(corrected_errors(method, case, seeds)) < 2))
})
cat("\nThe same for the mean of a skewed target, with `correct = TRUE`\n")
print(corrected, digits = 3)
stopifnot(abs(corrected - 0.95) < 4 * error)
