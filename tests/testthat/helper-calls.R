# A small valid call of every export, for the tests of faults. Each model adds `fault(x)`, which is
# zero until a test puts something else in its place. `long` are arguments that make a run endless.

# The calls are evaluated here. It has no path to the tests' environment, so it can go to a child.
call_scope <- function(fault = function(x) 0, engine = "auto") {
  scope <- list2env(list(fault = fault, engine = engine), parent = globalenv())
  eval(envir = scope, quote({
    density <- function(x) -sum(x^2) / 2 + fault(x)
    prior <- function(x) -sum(x^2) / 2 - log(2 * pi) / 2
    draw <- function() rnorm(1)
    noisy <- function(x) rnorm(1, x[1]) + fault(x)
    likelihood <- function(x, y = 0) -sum((x - y)^2) / 2 + fault(x)
    start <- function(n) rnorm(n)
    move <- function(x, t, drift = 0) x + rnorm(length(x), drift) + fault(x)
    weigh <- function(y, x, t) dnorm(y, x, log = TRUE)
    delayedAssign("model", bayes_model(likelihood, prior, draw_prior = draw, engine = engine))
    delayedAssign("walk", state_space(start, move, weigh, engine = engine))
    delayedAssign("fit", mh(prior, 0, draws = 50, warmup = 20, engine = engine, seed = 1))
    delayedAssign("stalled", {
      still <- list(draw = function(from) from + 0.1, log_density = function(to, from) 0)
      mh(density, 0, proposal = still, draws = 1, warmup = 0, chains = 1, engine = engine, seed = 1)
    })
    delayedAssign("trees", nuts(prior, c(0, 0), chains = 1, draws = 20, warmup = 20, seed = 1))
    delayedAssign("weighed", importance_sample(50, prior, draw, prior, seed = 1))
    delayedAssign("filter", particle_filter(walk, c(0, 1, 2), particles = 20, keep = 1:2, seed = 1))
    delayedAssign("ascent", cavi(list(x = function(x) x / 2), list(x = 1), engine = engine))
    delayedAssign("ranks", {
      sampler <- function(model) laplace_approx(model, draws = 50, engine = "R")
      fake <- function(x) list(y = rnorm(1, x))
      sbc(model, fake, sampler = sampler, replications = 10, max_rank = 9, seed = 1)
    })
    delayedAssign("pointwise", {
      terms <- function(x, y) dnorm(y, x, log = TRUE)
      nuts(bayes_model(terms, prior, init = 0, data = list(y = c(0, 1, 0))), draws = 50, seed = 1)
    })
    delayedAssign("compiled", as.function(model))
  }))
  scope
}

entry <- function(call, ...) list(call = substitute(call), long = list(...))

chain_entry <- function(sampler) {
  call <- substitute(sampler(density, init = 0, draws = 20, warmup = 20, engine = engine))
  list(call = call, long = list(thin = 1e8))
}

# nolint start: object_usage_linter.
methods_table <- list(
  chain_entry(mh), chain_entry(mala), chain_entry(hmc), chain_entry(nuts), chain_entry(tempering),
  chain_entry(sample_posterior),
  entry(extend_fit(fit = stalled, draws = 200), draws = 1e7),
  entry(
    gibbs(updates = list(x = noisy), init = list(x = 0), draws = 20, warmup = 20, engine = engine),
    thin = 1e8
  ),
  entry(monte_carlo(n = 50, simulate = function() noisy(rnorm(1)), engine = engine), n = 1e7),
  entry(
    abc_mcmc(
      noisy, 0, prior,
      init = 0, tolerance = 2, draws = 20, warmup = 20, max_simulations = 500, engine = engine
    ),
    thin = 1e8, max_simulations = 1e15
  ),
  entry(
    abc_rejection(noisy, 0, draw, 2, draws = 20, max_simulations = 500, engine = engine),
    tolerance = 0, max_simulations = 1e15
  ),
  entry(
    abc_smc(noisy, 0, prior, draw, 1, particles = 20, max_simulations = 500, engine = engine),
    tolerance = 0, max_simulations = 1e15
  ),
  entry(particle_filter(walk, y = c(0, 1, 2), particles = 20), y = numeric(1e6), particles = 1e4),
  entry(
    pmmh(
      walk, c(0, 1), function(drift) -drift^2,
      init = list(drift = 0), particles = 10, draws = 10, warmup = 10
    ),
    thin = 1e8
  ),
  entry(smc(model, particles = 500), particles = 1e6),
  entry(
    rejection_sample(50, density, draw, prior, log_bound = 1, max_proposals = 500, engine = engine),
    n = 1e7, max_proposals = 1e9
  ),
  entry(importance_sample(50, density, draw, prior, engine = engine), n = 1e7),
  entry(grid_approx(model, from = -5, to = 5, points = 50, draws = 50), points = 1e6),
  entry(laplace_approx(model, draws = 50), draws = 1e7),
  entry(variational(model, draws = 50), draws = 1e7),
  entry(
    cavi(list(x = function(x) 2 - x + fault(x)), list(x = 0), max_iterations = 20, engine = engine),
    max_iterations = 1e9
  ),
  entry(expected_value(fit, density)),
  entry(generate_draws(fit, density)),
  entry(draws_needed(fit, mcse = 0.1, f = density)),
  entry(
    sbc(
      model, function(x) list(y = rnorm(1, x)),
      sampler = function(model) laplace_approx(model, draws = 50, engine = "R"),
      replications = 10, max_rank = 9
    ),
    replications = 1e5
  )
)

others_table <- list(
  entry(target(density, init = 0)),
  entry(bayes_model(likelihood, prior, init = 0)),
  entry(state_space(start, move, weigh)),
  entry(mh_step(density)),
  entry(interrupted_fit()),
  entry(abc_sir(3, population = 10, draws = 20, warmup = 20, max_simulations = 1e4)),
  entry(sir_final_size(5, beta = 2)),
  entry(sir_events(5, beta = 2)),
  entry(dsir_final_size(5, beta = 2)),
  entry(log_sum_exp(c(1, 2))),
  entry(dmvnormal(c(1, 2))),
  entry(rmvnormal(2, c(1, 2))),
  entry(dtruncnormal(1)),
  entry(rtruncnormal(2)),
  entry(plot_fits(list(a = fit, b = fit)))
)

# A call of every S3 method, by its class. Arguments that a method takes through `...` are named.
generics_table <- list(
  ergodic_fit = alist(
    print(fit), summary(fit), as.matrix(fit), as.array(fit), as.data.frame(fit),
    posterior::as_draws(fit), coda::as.mcmc.list(fit), coda::as.mcmc(trees), loo::loo(pointwise),
    loo::waic(pointwise),
    bayesplot::nuts_params(trees), bayesplot::log_posterior(trees), bayesplot::rhat(fit),
    bayesplot::neff_ratio(fit),
    ggplot2::autoplot(fit, type = "trace"), plot(fit, "hist", bins = 5),
    plot(fit, "acf", lags = 5), plot(trees, "contour", limits = NULL), plot(trees, "pairs"),
    plot(weighed, "weights", bins = 5)
  ),
  ergodic_filter = alist(
    print(filter), as.data.frame(filter), predict(filter), fitted(filter), simulate(filter),
    update(filter, y = 1), ggplot2::autoplot(filter, type = "ess"),
    plot(filter, "particles", time = 2, bins = 5)
  ),
  ergodic_state_space = alist(print(walk), simulate(walk, times = 2)),
  ergodic_target = alist(print(model), as.function(model)),
  ergodic_cavi = alist(print(ascent), plot(ascent), ggplot2::autoplot(ascent)),
  ergodic_sbc = alist(print(ranks), plot(ranks), ggplot2::autoplot(ranks))
)
# nolint end

bad_values <- list(
  text = "100%s {x}", na = NA, nan = NaN, null = NULL, empty = numeric(), negative = -1,
  zero = 0, half = 0.5, infinite = Inf, huge = 1e300, pair = c(2, 3), list = list(list()),
  factor = factor("a"), environment = emptyenv(), missing = "left out"
)

names(methods_table) <- vapply(methods_table, function(entry) as.character(entry$call[[1L]]), "")
names(others_table) <- vapply(others_table, function(entry) as.character(entry$call[[1L]]), "")

# Calls `fn(...)` in a new R process with the package attached, so that a crash or a hang fails one
# test. There, `outcome(call, scope, changes)` evaluates a call with some arguments changed, and
# gives its error or else `NULL`.
in_child <- function(fn, ...) {
  testthat::skip_if_not_installed("callr")
  outcome <- function(call, scope, changes = list()) {
    call <- as.list(match.call(get(as.character(call[[1L]])), call))
    call[names(changes)] <- changes
    call <- call[!vapply(call, identical, NA, "left out")]
    set.seed(1)
    # A hang becomes an error that names its call.
    setTimeLimit(cpu = 30)
    on.exit(setTimeLimit())
    quiet <- function(expr) suppressMessages(suppressWarnings(expr, "ergodic_warning"))
    tryCatch(error = identity, {
      quiet(eval(as.call(call), scope))
      NULL
    })
  }
  functions <- lapply(list(fn = fn, outcome = outcome, call_scope = call_scope), function(fn) {
    `environment<-`(utils::removeSource(fn), globalenv())
  })
  callr::r(timeout = 240, args = list(functions, list(...)), function(functions, args) {
    library(ergodic)
    options(mc.cores = 2)
    list2env(functions[-1L], globalenv())
    do.call(functions$fn, args, quote = TRUE)
  })
}
