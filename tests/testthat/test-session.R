# Seeds, cores, conditions and interrupts: how a run behaves within an R session.

noisy <- function(x) -x^2 / 2 + rnorm(1, sd = 0.1)
stream <- function() globalenv()$.Random.seed

test_that("set.seed() reproduces a fit on any number of cores", {
  for (sampler in list(hmc, mala, mh)) {
    run <- function(cores) {
      suppressMessages(sampler(standard_normal, c(0, 0), warmup = 200, draws = 50, cores = cores))
    }
    set.seed(7)
    one <- run(1)
    set.seed(7)
    expect_identical(run(2)$draws, one$draws)
    expect_false(identical(run(2)$draws, one$draws))
    expect_length(unique(c(unclass(one$draws)[50, , 1])), 4)
  }
})

test_that("a seed governs a callback's draws, and leaves R's stream alone", {
  set.seed(1)
  before <- stream()
  first <- short_run(noisy, 0)
  expect_identical(stream(), before)
  expect_error(short_run(function(x) stop(runif(1)), 0))
  expect_identical(stream(), before)

  rm(".Random.seed", envir = globalenv())
  expect_identical(short_run(noisy, 0)$draws, first$draws)
  expect_null(stream())
})

test_that("a fit records the seed that repeats it", {
  first <- mh(noisy, 0, warmup = 10, draws = 10, engine = "R")
  again <- mh(noisy, 0, warmup = 10, draws = 10, engine = "R", seed = first$seed)
  expect_identical(again$draws, first$draws)
})

test_that("an error in a user's function arrives as that same condition", {
  own <- errorCondition("100% {wrong} %*%", class = "own_error", value = 7)
  for (engine in c("R", "auto")) {
    run <- function(f) suppressMessages(mh(f, 0, proposal_sd = 2, seed = 1, engine = engine))
    error <- tryCatch(run(function(x) if (x > 3) stop(own) else -x^2), error = identity)
    expect_identical(error, own)
    error <- expect_error(run(function(x) if (x > 3) stop("100% {wrong}") else -x^2), "100%")
    expect_s3_class(error, "simpleError")
    expect_identical(conditionMessage(error), "100% {wrong}")
  }
})

test_that("warnings, messages and restarts reach the caller's handlers", {
  count <- 0
  chatty <- function(x) {
    count <<- count + 1
    warning("careful")
    message("hello")
    -x^2
  }
  seen <- character()
  muffle <- function(restart) {
    function(condition) {
      seen <<- c(seen, conditionMessage(condition))
      invokeRestart(restart)
    }
  }
  withCallingHandlers(
    short_run(chatty, 0),
    warning = muffle("muffleWarning"), message = muffle("muffleMessage")
  )
  expect_identical(seen, rep(c("careful", "hello\n"), count))

  leaves <- function(x) if (x == 0) 0 else invokeRestart("leave", "left")
  expect_identical(withRestarts(short_run(leaves, 0), leave = identity), "left")
})

test_that("a result that changes shape during the run is an error", {
  expect_abort(short_run(function(x) if (x == 0) 0 else c(1, 2), 0), "output", "2 numbers")
  expect_abort(short_run(function(x) if (x == 0) 0, 0), "output", "0 numbers")
  expect_abort(short_run(function(x) if (x == 0) 0 else "a", 0), "output", "other than numbers")
})

test_that("a callback may keep its arguments, and call the package again", {
  kept <- list()
  inner <- as.function(target(standard_normal, 0, engine = "R"))
  outer <- function(x) {
    kept[[length(kept) + 1]] <<- x
    try(inner("wrong"), silent = TRUE)
    try(short_run(function(y) if (y == 0) 0 else stop("inner"), 0), silent = TRUE)
    inner(x)
  }
  fit <- short_run(outer, 0)
  expect_identical(fit$draws, short_run(standard_normal, 0)$draws)
  expect_true(all(c(fit$draws) %in% unlist(kept)))
})

test_that("callbacks survive a collection at every allocation", {
  init <- list(a = c(u = 0), b = matrix(0, 1, 2))
  f <- as.function(target(function(p) p$a[["u"]] + 2 * p$b[1, 2], init, engine = "R"))
  level <- compiler::enableJIT(0)
  gctorture(TRUE)
  value <- f(c(1, 2, 3))
  gctorture(FALSE)
  compiler::enableJIT(level)
  expect_identical(value, 7)
})

test_that("a forked child can sample after a threaded run", {
  skip_on_os("windows")
  run <- function(seed) suppressMessages(mh(standard_normal, 0, seed = seed, cores = 2))$draws
  expect_identical(lapply(1:2, run), parallel::mclapply(1:2, run, mc.cores = 2))
})

test_that("Ctrl-C stops a run at once, and the next one works", {
  skip_if_not_installed("callr")
  skip_on_os("windows")
  child <- callr::r_session$new()
  on.exit(child$close())
  endless <- function(engine, cores, started) {
    # The file appears when the run has had time to get under way.
    system2("sh", c("-c", shQuote(paste("sleep 0.3; touch", shQuote(started)))), wait = FALSE)
    result <- tryCatch(
      ergodic::hmc(
        function(x) -x^2 / 2, 0,
        step_size = 0.1, n_steps = 1e9, engine = engine, cores = cores
      ),
      interrupt = function(condition) "interrupted"
    )
    list(result, dim(ergodic::mh(function(x) -x^2 / 2, 0, warmup = 0, draws = 5)$draws))
  }
  for (setting in list(list("R", 1), list("auto", 1), list("auto", 2))) {
    started <- tempfile()
    child$call(endless, c(setting, started))
    for (wait in 1:600) if (!file.exists(started)) Sys.sleep(0.05)
    child$interrupt()
    expect_identical(child$poll_process(10000), "ready")
    expect_identical(child$read()$result, list("interrupted", c(5L, 4L, 1L)))
  }
})
