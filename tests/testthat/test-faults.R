# Faults in every method, each tried in a child process. The calls are in helper-calls.R.

test_that("the table has every export", {
  expect_setequal(c(names(methods_table), names(others_table)), getNamespaceExports("ergodic"))
})

test_that("every method passes on a callback's errors and warnings, and lets it call the package", {
  results <- in_child(methods_table, fn = function(table) {
    own <- errorCondition("100%s {wrong} %*%", class = "own")
    lapply(table, function(entry) {
      # An option holds the fault, because a fit's snapshot would freeze a variable.
      scope <- call_scope(function(x) getOption("fault", function() 0)(), "R")
      if ("stalled" %in% all.names(entry$call)) force(scope$stalled)
      run <- function(action) {
        # It waits for a call from Rust. Searches for modes and edges take failure as an answer.
        options(fault = function() {
          callers <- vapply(sys.calls(), function(call) deparse(call[[1L]])[1L], "")
          callers <- setdiff(callers, c("rust_find_breaks", "rust_search_modes"))
          if (any(startsWith(callers, "rust_"))) {
            options(fault = NULL)
            action()
          }
          0
        })
        outcome(entry$call, scope)
      }
      warnings <- character()
      inner <- NULL
      failure <- withCallingHandlers(
        run(function() {
          warning("50% {careful}")
          try(mh(function(y) if (y == 0) 0 else stop("inner"), 0, engine = "R"), silent = TRUE)
          inner <<- dim(mh(function(y) -y^2, 0, draws = 5, warmup = 5)$draws)
        }),
        warning = function(warning) {
          warnings <<- c(warnings, conditionMessage(warning))
          invokeRestart("muffleWarning")
        }
      )
      list(identical(run(function() stop(own)), own), failure, warnings, inner)
    })
  })
  for (name in names(results)) {
    expect_identical(results[[name]], list(TRUE, NULL, "50% {careful}", c(5L, 4L, 1L)), info = name)
  }
})

test_that("an index out of range in compiled code is R's error in every method", {
  results <- in_child(methods_table, fn = function(table) {
    scope <- call_scope(function(x) c(0, 0)[[if (abs(x[1]) > 0.7) 7 else 1]], "native")
    lapply(table, function(entry) conditionMessage(outcome(entry$call, scope)))
  })
  for (name in names(results)) expect_match(results[[name]], "out of bounds", info = name)
})

test_that("Ctrl-C stops every method, and the next run works", {
  skip_on_os("windows")
  endless <- Filter(function(entry) length(entry$long), methods_table)
  results <- in_child(endless, fn = function(table) {
    scope <- call_scope(function(x) 1e-99 * sum(sin(x[1] + seq_len(5000))))
    lapply(table, function(entry) {
      # The first run loads and compiles what is needed, so that the signal finds the second busy.
      before <- outcome(entry$call, scope)
      stopped <- tryCatch(interrupt = function(condition) "interrupted", {
        system2("sh", c("-c", shQuote(paste("sleep 0.2; kill -INT", Sys.getpid()))), wait = FALSE)
        outcome(entry$call, scope, entry$long)
      })
      list(before, stopped, dim(mh(function(x) -x^2, 0, draws = 5, warmup = 0)$draws))
    })
  })
  for (name in names(results)) {
    expect_identical(results[[name]], list(NULL, "interrupted", c(5L, 4L, 1L)), info = name)
  }
})

test_that("every method works in a forked child after a threaded run", {
  skip_on_os("windows")
  results <- in_child(methods_table, fn = function(table) {
    scope <- call_scope()
    run <- function(entry) {
      set.seed(1)
      result <- suppressMessages(suppressWarnings(eval(entry$call, scope)))
      unclass(result)[intersect(c("draws", "log_lik", "values", "ranks", "mcse"), names(result))]
    }
    list(lapply(table, run), parallel::mclapply(table, run, mc.cores = 2))
  })
  expect_identical(results[[2]], results[[1]])
})

test_that("bad arguments give a classed error or a result", {
  results <- in_child(c(methods_table, others_table), bad_values, fn = function(table, bad) {
    scope <- call_scope(engine = "R")
    # A result takes far longer than a refusal, so the arguments that all methods share, and check
    # in one place, get the values that may pass only from the first.
    shared <- c("cores", "seed", "engine", "data", "lower", "upper", "constraint", "chains")
    seen <- character()
    unlist(lapply(names(table), function(name) {
      call <- match.call(get(name), table[[name]]$call)
      arguments <- setdiff(c(names(formals(name)), names(call)), c("...", ""))
      lapply(arguments, function(argument) {
        kinds <- if (argument %in% intersect(shared, seen)) c("text", "na", "list") else names(bad)
        seen <<- c(seen, argument)
        lapply(kinds, function(kind) {
          error <- outcome(call, scope, `names<-`(bad[kind], argument))
          is_fault <- if (is.null(error)) {
            kind == "text"
          } else {
            !inherits(error, "ergodic_error") || inherits(error, "ergodic_error_internal")
          }
          if (is_fault) paste0(name, "(", argument, " = ", kind, "): ", error$message)
        })
      })
    }))
  })
  expect_null(results, info = paste(results, collapse = "\n"))
})

test_that("the table of generics has every S3 method", {
  names <- Map(generics_table, names(generics_table), f = function(calls, class) {
    paste0(sub(".*::", "", vapply(calls, function(call) deparse(call[[1L]]), "")), ".", class)
  })
  expect_setequal(unlist(names), getNamespaceInfo("ergodic", "S3methods")[, 3L])
})

test_that("bad arguments of S3 methods give a classed error or a result", {
  for (package in c("bayesplot", "coda")) skip_if_not_installed(package)
  bad <- c(bad_values[names(bad_values) != "missing"], list(many = 2e9, true = TRUE))
  results <- in_child(generics_table, bad, fn = function(table, bad) {
    options(ergodic.memory = 1e9)
    scope <- call_scope(engine = "R")
    fault <- function(call, must_fail) {
      error <- tryCatch(is.null(suppressWarnings(eval(call, scope))), error = identity)
      is_classed <- inherits(error, "ergodic_error") && !inherits(error, "ergodic_error_internal")
      if (if (is.list(error)) !is_classed else must_fail) paste(deparse1(call), error[1L])
    }
    unlist(Map(table, names(table), f = function(calls, class) {
      lapply(calls, function(call) {
        generic <- sub(".*::", "", deparse(call[[1L]]))
        method <- getS3method(generic, class, envir = environment(eval(call[[1L]])))
        suppressWarnings(eval(call, scope))
        call <- as.list(match.call(method, call))
        arguments <- c(names(formals(method))[-1L], names(call)[-(1:2)], "misspelt")
        # R passes options that these have no use for, and `loo()` passes its own on.
        ignored <- c("optional", if (generic %in% c("print", "loo")) "misspelt")
        lapply(setdiff(arguments, c("...", "", ignored)), function(argument) {
          Map(names(bad), f = function(kind) {
            fault(as.call(replace(call, argument, bad[kind])), must_fail = kind == "text")
          })
        })
      })
    }))
  })
  expect_null(results, info = paste(results, collapse = "\n"))
})

test_that("sizes that would exhaust memory are refused", {
  sizes <- c("n", "draws", "particles", "points", "trajectories")
  results <- in_child(c(methods_table, others_table), sizes, fn = function(table, sizes) {
    options(ergodic.memory = 1e9)
    scope <- call_scope()
    unlist(lapply(names(table), function(name) {
      sapply(intersect(sizes, names(formals(name))), function(size) {
        class(outcome(table[[name]]$call, scope, `names<-`(list(5e8), size)))[1L]
      })
    }))
  })
  expect_gt(length(results), 20)
  is_refused <- results %in% c("ergodic_error_memory", "ergodic_error_argument")
  expect_identical(results[!is_refused], results[0])

  expect_abort(check_result_size(ps::ps_system_memory()$total / 8, "Ask for less."), "memory")
})

test_that("what is held beside the draws counts towards the limit on memory", {
  withr::local_options(ergodic.memory = 1e8)
  expect_abort(nuts(standard_normal, 0, draws = 1e6), "memory", "fewer draws")
  expect_abort(grid_approx(standard_normal, from = -5, to = 5, points = 1e7), "memory", "`points`")
  expect_abort(dmvnormal(numeric(5000)), "memory", "`dnorm()`")
  expect_abort(rmvnormal(1, mean = numeric(5000)), "memory", "`rnorm()`")
  wide <- bayes_model(function(x, y) 0, standard_normal, draw_prior = function() rnorm(100))
  expect_abort(sbc(wide, function(x) list(y = 0), replications = 1e6), "memory", "`replications`")
})

test_that("`%` and `{}` in names and code survive every message", {
  odd <- function(`100%s {x}`) -`100%s {x}`^2 # nolint: object_name_linter.
  start <- list(`100%s {x}` = 0)
  fit <- short_run(odd, start, engine = "native")
  expect_output(print(fit), "100%s {x}", fixed = TRUE)
  expect_abort(mh(odd, start, `%d{y}` = 1), "unused_argument", "%d{y}")
  expect_warning(mh(odd, start, proposal_sd = 1e-4, seed = 1), "100%s {x}", fixed = TRUE)
  obstacle <- function(x) -x^2 + 0 * nchar(sprintf("%s{%d}", x, 1L))
  expect_abort(mh(obstacle, 0, engine = "native"), "compile", "%s{%d}")
})

test_that("compiling and sampling survive frequent collections", {
  results <- in_child(function() {
    compiler::enableJIT(0)
    run <- function(engine) {
      noisy <- function(p) -sum(p$a^2, p$b^2) + runif(1)
      start <- list(a = c(u = 0), b = matrix(0, 1, 2))
      fit <- mh(noisy, start, chains = 1, draws = 2, warmup = 2, engine = engine, seed = 1)
      extend_fit(fit, 1)$draws
    }
    calm <- lapply(c("R", "native"), run)
    gctorture2(50)
    on.exit(gctorture(FALSE))
    list(calm, lapply(c("R", "native"), run))
  })
  expect_identical(results[[2]], results[[1]])
})

# `ERGODIC_COMPILES=10000` makes it a longer trial.
test_that("memory does not grow with the number of compiles", {
  growth <- in_child(as.numeric(Sys.getenv("ERGODIC_COMPILES", 1000)), fn = function(compiles) {
    resident <- function(count) {
      for (scale in seq_len(count)) {
        as.function(target(function(x) -x^2 * scale, 0, engine = "native"))(1, gradient = TRUE)
        if (scale %% 100 == 0) gc(full = FALSE)
      }
      gc()
      ps::ps_memory_info()[["rss"]]
    }
    before <- resident(500)
    (resident(compiles) - before) / compiles
  })
  # A compile that kept its code would hold at least a page.
  expect_lt(growth, 2048)
})
