# tools/differential.R runs many more seeds, and shrinks the programs that fail.
test_that("random programs give R's values and errors, and the gradients of differences", {
  withr::local_preserve_seed()
  level <- compiler::enableJIT(0L)
  withr::defer(compiler::enableJIT(level))
  results <- lapply(1:1000, function(seed) check_program(random_program(seed)))
  status <- vapply(results, `[[`, "", "status")
  for (seed in utils::head(which(status == "fault"), 3L)) {
    fail(describe_program(shrink_program(random_program(seed))))
  }
  expect_gt(mean(status == "compiled"), 0.9)
  outcomes <- unlist(lapply(results, `[[`, "outcomes"))
  expect_true(all(c("value", "error", "gradient", "blocks") %in% outcomes))
  expect_lt(mean(grepl("^(excused|refused)", outcomes)), 0.02)
})

test_that("the comparison notices a wrong value and a wrong gradient", {
  program <- list(kind = "density", n = 3L, m = 2L, body = quote(exp(x) / 3))
  program$points <- list(list(1))
  fn <- program_function(program)
  want <- exp(1) / 3
  verdict <- function(expr) tryCatch(expr, program_ending = function(ending) ending$status)
  slope <- function(gradient) {
    judge_slope(list(output = want, gradient = gradient), want, fn, program, 1L)
  }
  expect_identical(verdict(judge_value(want + 1e-7, want, program, 1L)), "fault")
  expect_identical(verdict(judge_value(NULL, want, program, 1L)), "fault")
  expect_identical(verdict(slope(want + 1e-3)), "fault")
  expect_identical(verdict(slope(NaN)), "fault")
  expect_identical(verdict(slope(want)), "gradient")
})
