# Chains in pieces: extended, saved, stopped early, and on other processes.

# What two fits of the same chains must share.
essence <- function(fit) {
  apart <- c("target", "state", "evaluations", "steps")
  c(unclass(fit)[sort(setdiff(names(fit), apart))], fit$state["chains"])
}

# Defines `others(draws, engine)`, a run of each sampler that keeps more than a position. Its models
# read variables from where this is evaluated, and call `visit()` as they run.
other_samplers <- quote({
  gap <- 4
  visit <- function(x) 0
  two_modes <- function(x) log(dnorm(x[1], -gap) + dnorm(x[1], gap)) - (x[2] - x[1])^2 + visit(x)
  updates <- list(
    a = function(b) rnorm(1, b[1] / gap) + visit(b),
    b = mh_step(function(a, b) -sum((log(b) - a / gap)^2)),
    k = mh_step(function(k) dpois(k, gap, log = TRUE), discrete = TRUE)
  )
  prior <- function(drift) -drift^2 / gap + visit(drift)
  noisy <- function(drift) if (drift > 1) c(NaN, 0) else rnorm(2, drift, c(1, gap))
  others <- function(draws, engine = "auto", which = 1:5, ...) {
    walk <- state_space(
      function(n) rnorm(n), function(x, t, drift) x + rnorm(length(x), drift, gap),
      function(y, x, t) dnorm(y, x, log = TRUE)
    )
    run <- function(sampler, ...) {
      sampler(..., engine = engine, chains = 3, draws = draws, warmup = 20, seed = 1)
    }
    runs <- alist(
      run(tempering, two_modes, c(4, 4), kernel = "mh", ...),
      run(gibbs, updates, list(a = 0, b = c(1, 1), k = 1), lower = list(b = 0, k = 0), ...),
      run(pmmh, walk, c(0, 1, 3), prior, list(drift = 0), trajectories = TRUE, ...),
      run(abc_mcmc, noisy, c(0, 0), prior, list(drift = 0), 1, scale = TRUE, ...),
      run(tempering, two_modes, c(4, 4), ...)
    )
    lapply(runs[which], eval, environment())
  }
})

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

test_that("so is one of tempering, Gibbs, particle MCMC or ABC", {
  eval(other_samplers)
  expect_extends <- function(...) {
    extended <- lapply(others(5, thin = 2, ...), function(fit) extend_fit(extend_fit(fit), 20))
    long <- others(30, thin = 2, ...)
    expect_identical(lapply(extended, essence), lapply(long, essence))
    expect_identical(lapply(extended, `[[`, "evaluations"), lapply(long, `[[`, "evaluations"))
  }
  expect_extends("native")
  expect_extends("R", which = 2:4)
})

test_that("a method that chose its own course goes on with it", {
  two_modes <- function(x) log(0.3 * dnorm(x, -10, 0.5) + 0.7 * dnorm(x, 10, 2))
  model <- bayes_model(two_modes, function(x) 0, init = 10, lower = -50, upper = 50)
  first <- suppressMessages(sample_posterior(model, seed = 1))
  extended <- extend_fit(first)
  expect_identical(extended$method, "Parallel tempering")
  expect_chain_mean(unclass(extended$draws) < 0, 0.3)
  expect_equal(extended$log_evidence, -log(100), tolerance = 0.02)
  expect_gt(sum(extended$round_trips), 1.5 * sum(first$round_trips))

  first <- abc_sir(70, seed = 1)
  long <- abc_sir(70, draws = 1100, thin = first$thin, seed = 1)
  expect_gt(first$thin, 1)
  expect_identical(essence(extend_fit(first, 100)), essence(long))
})

test_that("new paths are as far apart as the old", {
  run <- function(draws) {
    walk <- call_scope()$walk
    pmmh(
      walk, c(0, 1), function(drift) -drift^2, list(drift = 0),
      draws = draws, trajectories = draws * 4 / 5, warmup = 10, seed = 1
    )
  }
  expect_identical(extend_fit(extend_fit(run(10), 3), 7)$trajectories, run(20)$trajectories)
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
  long <- in_child(path, other_samplers, fn = function(path, other_samplers) {
    eval(other_samplers, globalenv())
    eval(envir = globalenv(), quote({
      centre <- 3
      reach <- 2
      density <- function(x) -(x - centre)^2 / 2
      step <- list(draw = function(from) rnorm(1, from, reach), log_density = function(to, from) 0)
      shape <- structure(0, class = "shape")
      mean.shape <- function(x, ...) centre # nolint: object_name_linter.
      width <- function(x) UseMethod("width")
      width.default <- function(x) reach # nolint: object_name_linter.
      dispatching <- function(x) dnorm(x, mean(shape), width(shape), log = TRUE)
    }))
    run <- function(draws) {
      c(others(draws), list(
        nuts(density, 0, draws = draws, seed = 1),
        mh(density, 0, proposal = step, draws = draws, seed = 1),
        mh(dispatching, 0, proposal_sd = 4, warmup = 0, draws = draws, engine = "R", seed = 1)
      ))
    }
    saveRDS(run(10), path)
    run(40)
  })
  extended <- in_child(function(path) lapply(readRDS(path), extend_fit, 30), path)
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

test_that("fits from 0.1.0 that kept too little to go on still open whole", {
  # data-raw/fits_without_memory.R made them.
  for (saved in readRDS(test_path("fixtures", "fits-without-memory.rds"))) {
    expect_equal(summary(saved)$mean, mean(saved$draws))
    expect_output(print(saved), saved$method)
    expect_s3_class(plot(saved), "ggplot")
    expect_abort(extend_fit(saved), "extend", "0.1.0")
  }
})

test_that("fits with no chains, or a damaged state, are refused", {
  expect_abort(extend_fit(monte_carlo(5, function() runif(1))), "extend")
  fit <- short_run(standard_normal, 0, sampler = tempering)
  fit$state$chains[[2]]$memory <- 1
  expect_abort(extend_fit(fit), "format")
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

test_that("a run that fails keeps the draws before the failure, and goes on from them", {
  eval(other_samplers)
  # A fit's snapshot would freeze a variable, but not an option.
  visit <- function(x) getOption("visit")()
  calls <- 0
  most <- Inf
  withr::local_options(visit = function() if ((calls <<- calls + 1) > most) stop("too late") else 0)
  scope <- call_scope(visit, "R")
  runs <- c(
    lapply(methods_table[c("mh", "nuts")], function(entry) function() eval(entry$call, scope)),
    lapply(1:4, function(which) function() others(20, "R", which)[[1]])
  )
  for (run in runs) {
    calls <- 0
    whole <- withr::with_seed(1, suppressWarnings(run()))
    # A hot rung forgives an error, so a ladder must have time to reach the target's.
    most <- calls - if (is.null(whole$round_trips)) 3 else 200
    calls <- 0
    expect_error(withr::with_seed(1, run()), "too late")
    most <- Inf
    kept <- interrupted_fit()
    expect_identical(essence(extend_fit(kept, 20 - nrow(kept$draws))), essence(whole))
  }
})

test_that("a run that is stopped in its checks keeps all its draws", {
  run <- function() mh(standard_normal, 0, proposal_sd = 1e-3, seed = 1)
  expect_s3_class(tryCatch(run(), warning = identity), "ergodic_warning")
  suppressWarnings(expect_identical(interrupted_fit()$draws, run()$draws))
})

test_that("every kind of chain gives the same on a plan's workers", {
  skip_if_not_installed("future")
  results <- in_child(other_samplers, fn = function(samplers) {
    eval(samplers, globalenv())
    runs <- function() {
      # Compiled code assumes at first that a subscript is positive.
      rare <- function(x) -x^2 / 2 + 0 * sum(c(0, 1, 2)[if (x > 2.5) round(-x / 3) else 1])
      more <- list(abc_sir(5, 10, seed = 1), tempering(rare, 0, draws = 9, warmup = 50, seed = 1))
      c(others(12, which = 2:5), others(5, "R", 1:4), more)
    }
    here <- runs()
    future::plan("multisession", workers = 2)
    on.exit(future::plan("sequential"))
    there <- runs()
    main <- Sys.getpid()
    assign("visit", function(x) if (Sys.getpid() != main) stop("far away") else 0, globalenv())
    away <- lapply(1:4, function(which) tryCatch(others(2, "R", which), error = conditionMessage))
    list(here = here, there = there, away = unlist(away))
  })
  expect_identical(lapply(results$there, essence), lapply(results$here, essence))
  expect_identical(results$away, rep("far away", 4))
})

test_that("a future plan changes where the work is done, and not its results", {
  skip_if_not_installed("future")
  results <- in_child(withr::local_tempdir(), fn = function(folder) {
    eval(envir = globalenv(), quote({
      y <- c(1, 3)
      spread <- 2
      options(shift = 3)
      misfit <- function(mu) {
        log_sum_exp(sum(dnorm(y, mu + getOption("shift", 0), spread, log = TRUE)))
      }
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
        sbc(model, signed("sbc", fake), sampler = laplace_approx, replications = 10, seed = 1),
        sbc(model, fake, replications = 20, seed = 1)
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
  expect_identical(lapply(results$there[4:7], figures), lapply(results$here[4:7], figures))
  expect_identical(c(results$processes), c(abc = 3L, chain = 3L, sbc = 3L))
  expect_identical(results$error[1], "own")
  expect_identical(dim(results$kept$draws), c(1L, 4L, 1L))
})
