fake_normals <- function(mu) list(y = rnorm(8, mu))

# Fails the test if a replication is fitted from R.
compiled_sbc <- function(...) {
  general <- rank_replications
  assignInNamespace("rank_replications", function(...) stop("not compiled"), "ergodic")
  on.exit(assignInNamespace("rank_replications", general, "ergodic"))
  sbc(..., seed = 1)
}

test_that("sbc() passes a right model and fails a wrong one", {
  run <- function(sd) {
    sbc(normal_mean_model(), function(mu, y) list(y = rnorm(length(y), mu, sd)),
        chains = 1, warmup = 100, draws = 600, replications = 50, seed = 1)
  }
  right <- run(1)
  expect_identical(dimnames(right$ranks), list(NULL, "mu"))
  expect_true(all(right$ranks %in% 0:99))
  expect_gt(right$p_value, 1e-3)
  expect_output(print(run(3)), "`mu` are not uniform")
  expect_abort(sbc(normal_mean_model(), function(mu) rnorm(8, mu)), "output", "named list")
  expect_abort(sbc(normal_mean_model(), function(mu) list(z = mu)), "unused_data", "`z`")
})

test_that("sbc() thins a slow chain, and breaks ties at random", {
  thinnings <- numeric()
  slow <- function(model, thin = 1) {
    thinnings <<- c(thinnings, thin)
    mh(model, proposal_sd = 0.1, chains = 1, draws = 200, warmup = 0, thin = thin, cores = 1)
  }
  sbc(normal_mean_model(), fake_normals,
      sampler = slow, replications = 10, max_rank = 49, seed = 1)
  expect_gte(max(thinnings), 16)

  coin <- bayes_model(
    function(k, y) 0, function(k) 0,
    draw_prior = function() rbinom(1, 1, 0.5), data = list(y = 0)
  )
  exact <- function(model) monte_carlo(99, function() c(k = rbinom(1, 1, 0.5)), engine = "R")
  ties <- sbc(coin, function(k) list(y = 0), sampler = exact, replications = 100, seed = 1)
  expect_gt(ties$p_value, 1e-3)
})

test_that("each chain sampler is compiled once, and gives the same ranks on any cores", {
  model <- bayes_model(
    function(rate, slope, y, x) dpois(y, rate * exp(slope * x[, 2]), log = TRUE),
    function(rate, slope) dgamma(rate, 4, log = TRUE) + dnorm(slope, log = TRUE),
    init = list(rate = 1, slope = 0), lower = list(rate = 0),
    draw_prior = function() list(slope = rnorm(1), rate = rgamma(1, 4))
  )
  simulate <- function(rate, slope, bias = 1) {
    x <- cbind(1, runif(20))
    list(x = x, y = rpois(20, bias * rate * exp(slope * x[, 2])))
  }
  for (sampler in list(nuts, hmc, mala, mh)) {
    run <- function(...) compiled_sbc(model, ..., sampler = sampler, replications = 100)
    right <- run(simulate, cores = 2)
    expect_gt(min(right$p_value), 1e-3)
    expect_false(any(right$warned))
    expect_identical(run(simulate, cores = 1), right)
    expect_lt(min(run(function(rate, slope) simulate(rate, slope, 1.5))$p_value), 1e-6)
  }
})

test_that("compiled replications thin, warn, and start where they are told", {
  run <- function(...) {
    compiled_sbc(normal_mean_model(), fake_normals, ..., sampler = mh, chains = 1, warmup = 0)
  }
  slow <- run(proposal_sd = 0.1, draws = 400, replications = 300)
  expect_true(slow$p_value > 1e-3 && !any(slow$warned))
  for (start in list(list(init = list(mu = 50)), list(chain_inits = 50))) {
    settings <- c(start, proposal_sd = 1e-3, draws = 100, replications = 10)
    expect_warning(far <- do.call(run, settings), class = "ergodic_warning_ess")
    expect_true(all(far$ranks == 0 & far$warned))
  }
  expect_abort(run(draws = 20), "argument", "`max_rank`")
  expect_abort(run(max_rank = 2e9), "memory", "`max_rank`")
  expect_abort(run(step = 1), "unused_argument", "`step`")

  # A chain that stays in the true value's mode has uniform ranks, so only the search can tell.
  mirrored <- bayes_model(
    function(mu, y) dnorm(y, abs(mu), 0.1, log = TRUE), function(mu) dnorm(mu, 0, 5, log = TRUE),
    draw_prior = function() rnorm(1, 0, 5)
  )
  simulate <- function(mu) list(y = rnorm(1, abs(mu), 0.1))
  one_sided <- suppressWarnings(compiled_sbc(mirrored, simulate, chains = 1, replications = 30))
  expect_gt(mean(one_sided$warned), 0.5)
})

test_that("compiled replications take missing values, simulators in R, and raise errors", {
  model <- bayes_model(
    function(mu, y) sum(dpois(y, exp(mu), log = TRUE), na.rm = TRUE),
    function(mu) dnorm(mu, log = TRUE), draw_prior = function() rnorm(1)
  )
  calls <- 0
  gappy <- function(mu) list(y = ifelse(runif(3) < 0.1, NA_integer_, rpois(3, exp(mu))))
  counted <- function(mu) {
    calls <<- calls + 1
    gappy(mu)
  }
  expect_gt(compiled_sbc(model, gappy, replications = 500)$p_value, 1e-3)
  expect_silent(in_r <- compiled_sbc(model, counted, replications = 50))
  expect_true(in_r$p_value > 1e-3 && calls >= 50)
  failing <- function(mu) if (mu > 2) stop("too large") else gappy(mu)
  expect_error(compiled_sbc(model, failing, replications = 1000), "too large")
})

test_that("data whose form varies, or that shape the model, are fitted one set at a time", {
  model <- bayes_model(
    function(mu, y, z) c(dnorm(y, mu, log = TRUE), dnorm(z, -mu, log = TRUE)),
    function(mu) dnorm(mu, log = TRUE), draw_prior = function() rnorm(1)
  )
  # The total is fixed, so only the lengths of the parts show the change.
  split <- function(mu) {
    n <- sample(9, 1)
    list(y = rnorm(n, mu), z = rnorm(10 - n, -mu))
  }
  expect_error(compiled_sbc(model, split, replications = 10), "not compiled")
  expect_gt(sbc(model, split, draws = 200, replications = 30, seed = 1)$p_value, 1e-3)

  model$log_lik <- function(mu, y, z) dnorm(c(y, z), mu, length(spline(z)$y) / 9, TRUE)
  same <- function(mu) list(y = rnorm(2, mu), z = rnorm(3, mu))
  expect_error(compiled_sbc(model, same, replications = 10), "not compiled")
  expect_silent(sbc(model, same, draws = 200, replications = 10, seed = 1))
})

test_that("Ctrl-C stops compiled replications, in a chain or in a simulator that never ends", {
  skip_on_os("windows")
  stopped <- in_child(fn = function() {
    model <- bayes_model(
      function(mu, y) dnorm(y, mu, log = TRUE), function(mu) dnorm(mu, log = TRUE),
      draw_prior = function() rnorm(1)
    )
    simulate <- function(mu, limit = Inf) {
      while (mu > limit) mu <- mu + runif(1)
      list(y = rnorm(1, mu))
    }
    interrupted <- function(...) {
      tryCatch(interrupt = function(condition) TRUE, {
        system2("sh", c("-c", shQuote(paste("sleep 0.4; kill -INT", Sys.getpid()))), wait = FALSE)
        sbc(model, ..., replications = 5000, seed = 1)
      })
    }
    sbc(model, simulate, replications = 10)
    c(interrupted(simulate, thin = 1e8), interrupted(function(mu) simulate(mu, 3)))
  })
  expect_identical(stopped, c(TRUE, TRUE))
})

test_that("fake data that the model rules out are blamed on the simulator", {
  model <- bayes_model(
    function(p, y) dbinom(y, 5, p, log = TRUE), function(p) 0,
    draw_prior = function() list(p = runif(1)), data = list(y = 1), lower = 0, upper = 1
  )
  expect_error(
    sbc(model, function(p) list(y = rbinom(1, 6, p)), seed = 1), "`simulate` give only data",
    class = "ergodic_error_start"
  )
})
