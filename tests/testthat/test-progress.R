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

test_that("a stage shows progress at once if earlier ones took long, as a search may", {
  withr::local_options(ergodic.progress = TRUE, cli.dynamic = FALSE)
  expect_silent(with_seed(1, show_progress("Sampling", 0.5, 0.2, environment())))
  is_searching <- function() "rust_search_modes" %in% unlist(lapply(sys.calls(), all.names))
  pause <- 0.3
  slow <- function(x) {
    if (pause > 0 && is_searching()) {
      session$began <- session$began - 2
      Sys.sleep(pause)
      pause <<- 0
    }
    -x^2
  }
  shown <- capture_messages(mh(slow, 0, draws = 500, warmup = 100, engine = "R", seed = 1))
  expect_match(shown, "Exploring the density", all = FALSE)
})

test_that("durations are given in a unit that suits them", {
  expect_identical(
    vapply(c(0.2, 100, 150, 3 * 3600, 1e6), format_duration, ""),
    c("1 second", "100 seconds", "3 minutes", "3 hours", "12 days")
  )
})
