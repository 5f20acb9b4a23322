course_file <- function(name) {
  values <- new.env(parent = globalenv())
  sys.source(system.file("course", name, package = "ergodic"), values)
  values
}

test_that("the vignettes' exact answers agree with finer grids", {
  exact <- course_file("exact.R")
  epidemic <- unlist(exact$exact_sir_posterior(90)[c("mean", "sd", "median")])
  expect_equal(epidemic, c(mean = 3.0819, sd = 1.1189, median = 2.808), tolerance = 1e-3)
  expect_equal(exact$exact_logit_filter(0.05)$log_lik, -256.8686, tolerance = 1e-6)
  variance <- exact$exact_logit_variance(function(variance) dexp(variance, 10, log = TRUE))
  expect_equal(variance, c(mean = 0.1136, sd = 0.0660), tolerance = 1e-3)
})

test_that("the homework's script is short, and finds the infection rate", {
  skip_on_cran()
  expect_lt(length(readLines(system.file("course", "homework.R", package = "ergodic"))), 60)
  withr::local_pdf(NULL)
  withr::local_preserve_seed()
  # The homework's own settings mix badly, and are told so.
  capture.output(script <- suppressWarnings(course_file("homework.R"), "ergodic_warning"))
  expect_chain_mean(as.matrix(script$scenarios[["70 of 100"]]), exact_sir_mean(70))
})
