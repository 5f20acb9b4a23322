test_that("only a long run shows progress, and only when it is wanted", {
  results <- in_child(function() {
    shown <- character()
    run <- function(pause) {
      slow <- function(x) {
        Sys.sleep(pause)
        -x^2 + runif(1)
      }
      withCallingHandlers(
        mh(slow, 0, chains = 1, draws = 50, warmup = 0, engine = "R", seed = 1)$draws,
        message = function(message) shown <<- c(shown, conditionMessage(message))
      )
    }
    by_default <- ergodic:::wants_progress()
    options(ergodic.progress = TRUE)
    quick <- run(0)
    list(
      by_default = by_default, loads_cli = isNamespaceLoaded("cli"),
      is_same = identical(run(0.05), quick), shown = shown, left = cli::cli_progress_num()
    )
  })
  expect_false(results$by_default)
  expect_false(results$loads_cli)
  expect_match(results$shown, "Sampling.*[0-9]+%.*left", all = FALSE)
  expect_true(results$is_same)
  expect_identical(results$left, 0L)
})

test_that("durations are given in a unit that suits them", {
  expect_identical(
    vapply(c(0.2, 100, 150, 3 * 3600, 1e6), format_duration, ""),
    c("1 second", "100 seconds", "3 minutes", "3 hours", "12 days")
  )
})
