# Chains in pieces: extended, saved, stopped early, and on other processes.

# What two fits of the same chains must share.
essence <- function(fit) {
  fields <- c("draws", "acceptance", "undefined", "divergences", "trajectories", "tuning", "warmup")
  c(unclass(fit)[intersect(fields, names(fit))], fit$state["chains"])
}

drift <- list(
  draw = function(from) rnorm(2, from / 2),
  log_density = function(to, from) sum(dnorm(to, from / 2, log = TRUE))
)

test_that("an extended fit is one long run", {
  own <- function(...) mh(..., proposal = drift)
  for (sampler in list(nuts, hmc, mala, mh, own)) {
    for (engine in c("native", "R")) {
      normal <- target(standard_normal, c(0, 0), engine = engine)
      run <- function(draws) sampler(normal, draws = draws, thin = 2, warmup = 60, seed = 1)
      long <- run(40)
      extended <- extend_fit(extend_fit(run(10)), 20)
      expect_identical(essence(extended), essence(long))
      expect_identical(extended$evaluations, long$evaluations)
    }
  }
})

test_that("a callback that only sometimes draws extends exactly too", {
  sometimes <- function(x) -x^2 / 2 + if (x > 1) rnorm(1, sd = 0.1) else 0
  run <- function(draws) mh(sometimes, 0, draws = draws, warmup = 10, engine = "R", seed = 1)
  expect_identical(extend_fit(run(5), 60)$draws, run(65)$draws)
})

test_that("callbacks draw independent numbers, whatever the session's generator", {
  run <- function() as.matrix(monte_carlo(2000, function() rnorm(3), engine = "R", seed = 1))
  draws <- run()
  expect_gt(ks.test(draws, pnorm)$p.value, 0.001)
  expect_lt(max(abs(cor(cbind(draws[-1, ], draws[-2000, ])) - diag(6))), 4 / sqrt(2000))
  withr::local_seed(1, .rng_kind = "L'Ecuyer-CMRG")
  expect_identical(run(), draws)
  expect_identical(RNGkind()[1], "L'Ecuyer-CMRG")
})

test_that("a saved fit goes on in a new process, without the globals that it read", {
  path <- withr::local_tempfile()
  long <- in_child(path, fn = function(path) {
    eval(envir = globalenv(), quote({
      centre <- 3
      reach <- 2
      density <- function(x) -(x - centre)^2 / 2
      step <- list(draw = function(from) rnorm(1, from, reach), log_density = function(to, from) 0)
    }))
    run <- function(draws) {
      list(
        nuts(density, 0, draws = draws, seed = 1),
        mh(density, 0, proposal = step, draws = draws, seed = 1)
      )
    }
    saveRDS(run(30), path)
    run(80)
  })
  extended <- in_child(function(path) lapply(readRDS(path), extend_fit, 50), path)
  expect_identical(lapply(extended, essence), lapply(long, essence))
})

test_that("a fit saved in format 1 is still read, and a later format is refused", {
  # data-raw/fit_format.R made it, from a normal with means 1 and -1.
  saved <- readRDS(test_path("fixtures", "fit-format-1.rds"))
  expect_identical(summary(saved)$variable, c("x[1]", "x[2]"))
  extended <- extend_fit(saved, 1000)
  expect_identical(unclass(extended$draws)[1:20, , ], unclass(saved$draws)[, , ])
  expect_moments(extended, mean = c(1, -1), sd = c(1, 1))

  saved$format <- fit_format + 1L
  expect_abort(extend_fit(saved), "format")
  expect_abort(summary(saved), "format")
})

test_that("other kinds of fit are refused", {
  expect_abort(extend_fit(monte_carlo(5, function() runif(1))), "extend")
  expect_abort(extend_fit(short_run(standard_normal, 0, sampler = tempering)), "extend")
})

test_that("an interrupted run keeps its draws, and goes on as if never stopped", {
  skip_on_os("windows")
  results <- in_child(function() {
    normal <- function(x) -sum(x^2) / 2
    run <- function(draws) mh(normal, c(0, 0), draws = draws, thin = 200, warmup = 100, seed = 1)
    none <- tryCatch(interrupted_fit(), error = class)
    run(1)
    # The signal must wait for the first draws, however busy the machine is.
    for (seconds in 2^(-2:4)) {
      tryCatch(interrupt = identity, {
        signal <- paste("sleep", seconds, "; kill -INT", Sys.getpid())
        system2("sh", c("-c", shQuote(signal)), wait = FALSE)
        run(5e6)
      })
      stopped <- try(interrupted_fit(), silent = TRUE)
      if (is.list(stopped)) break
    }
    list(none, extend_fit(stopped, 10), run(nrow(stopped$draws) + 10))
  })
  expect_identical(results[[1]][1], "ergodic_error_interrupted")
  expect_identical(essence(results[[2]]), essence(results[[3]]))
})

test_that("a run that fails keeps the draws before the failure", {
  calls <- 0
  most <- Inf
  fault <- function(x) if ((calls <<- calls + 1) > most) stop("too late") else 0
  scope <- call_scope(fault, "R")
  for (entry in methods_table[c("mh", "nuts", "gibbs", "abc_mcmc", "pmmh")]) {
    run <- function() withr::with_seed(1, suppressWarnings(eval(entry$call, scope)))
    calls <- 0
    whole <- unclass(run()$draws)
    most <- calls - 3
    calls <- 0
    expect_error(run(), "too late")
    most <- Inf
    kept <- unclass(interrupted_fit()$draws)
    expect_identical(kept, whole[seq_len(nrow(kept)), , , drop = FALSE])
  }
})

test_that("a future plan changes where the work is done, and not its results", {
  skip_if_not_installed("future")
  results <- in_child(withr::local_tempdir(), fn = function(folder) {
    eval(envir = globalenv(), quote({
      y <- c(1, 3)
      spread <- 2
      misfit <- function(mu) log_sum_exp(sum(dnorm(y, mu, spread, log = TRUE)))
      density <- function(mu) misfit(mu)
      draw <- function() rnorm(1, 0, spread)
      prior <- function(mu) dnorm(mu, 0, spread, log = TRUE)
      simulate <- function(mu) rnorm(2, mu, spread)
      log_lik <- function(mu, y) dnorm(y, mu, spread, log = TRUE)
      model <- bayes_model(log_lik, prior, draw_prior = draw)
      signed <- function(name, fn) {
        function(mu) {
          file.create(file.path(folder, paste(name, Sys.getpid())))
          fn(mu)
        }
      }
    }))
    assign("folder", folder, globalenv())
    runs <- function() {
      fake <- function(mu) list(y = simulate(mu))
      list(
        nuts(density, 0, draws = 40, seed = 1),
        extend_fit(hmc(density, 0, chains = 3, draws = 5, seed = 1), 15),
        mh(signed("chain", function(mu) density(mu) + runif(1)), 0, draws = 20, seed = 1),
        abc_rejection(signed("abc", simulate), y, draw, 3, draws = 30, seed = 1),
        abc_smc(simulate, y, prior, draw, 2, particles = 100, adjust = TRUE, seed = 1),
        sbc(model, signed("sbc", fake), sampler = laplace_approx, replications = 10, seed = 1)
      )
    }
    here <- runs()
    future::plan("multisession", workers = 2)
    on.exit(future::plan("sequential"))
    main <- Sys.getpid()
    own <- errorCondition("far away", class = "own")
    failing <- function(x) if (Sys.getpid() != main) stop(own) else -x^2
    list(
      here = here, there = runs(), processes = table(sub(" .*", "", list.files(folder))),
      error = tryCatch(mh(failing, 0, engine = "R"), error = class), kept = interrupted_fit()
    )
  })
  expect_identical(lapply(results$there[1:3], essence), lapply(results$here[1:3], essence))
  figures <- function(fit) unclass(fit)[names(fit) != "target"]
  expect_identical(lapply(results$there[4:6], figures), lapply(results$here[4:6], figures))
  expect_identical(c(results$processes), c(abc = 3L, chain = 3L, sbc = 3L))
  expect_identical(results$error[1], "own")
  expect_identical(dim(results$kept$draws), c(1L, 4L, 1L))
})
