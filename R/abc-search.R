#' ABC by rejection and by sequential Monte Carlo
#'
#' Both find parameters whose simulations are near the observed data, starting from the prior.
#' `abc_rejection()` draws every proposal from it, and gives independent draws. `abc_smc()` lowers
#' the tolerance generation by generation, and proposes around the last one. That takes far fewer
#' simulations when the posterior is much narrower than the prior.
#'
#' A simulation whose distance is `NA` or `NaN` is never near. `abc_smc()` treats a parameter as a
#' whole number if all its draws from the prior are.
#'
#' @section When the budget runs out:
#' You get a warning, and the fit's `tolerance` is the one that was reached. `abc_smc()` gives its
#' last complete generation. `abc_rejection()` gives the near draws that it found or, if there were
#' none, the nearest.
#'
#' @section Regression adjustment:
#' With `adjust = TRUE`, each draw moves to where a linear regression on the summaries says it would
#' be had its simulation matched exactly. That removes much of the error of a wide tolerance, where
#' the regression holds. Give `lower` and `upper` to keep the draws where the prior allows.
#'
#' @param simulate A function of the parameters that returns one simulated data set. It takes them
#'   in the form that `draw_prior` returns, as [target()] describes for `init`.
#' @param draw_prior A function that returns one draw from the prior: a numeric vector, or a named
#'   list. Draws outside `lower` and `upper` are dropped.
#' @param log_prior A function of the parameters that returns the log density of `draw_prior`.
#' @param keep In place of `tolerance`, the share of simulations to keep: the nearest `draws` out of
#'   `draws / keep`.
#' @param draws,particles The number of draws.
#' @param adjust Whether to adjust the draws by regression. See below.
#' @param max_simulations The most simulations to run.
#' @inheritParams abc_mcmc
#' @return An [ergodic_fit], whose `evaluations` counts simulations. It also has:
#' * `tolerance`, and each draw's `distances`. For `abc_smc()` these go with the `weighted` draws.
#' * `undefined_distances`: the number of simulations whose distance was `NA` or `NaN`.
#' * `unadjusted`: with `adjust`, a matrix of the draws as they were.
#' * `generations`: for `abc_smc()`, a data frame of each one's `tolerance`, `simulations` and
#'   effective sample size.
#' @references Beaumont, Zhang and Balding (2002). Approximate Bayesian computation in population
#'   genetics. *Genetics*, 162, 2025-2035.
#'
#' Beaumont, Cornuet, Marin and Robert (2009). Adaptive approximate Bayesian computation.
#' *Biometrika*, 96, 983-990.
#' @examples
#' # Seven heads in ten tosses. With a tolerance of 0 this is the exact posterior, Beta(9, 8).
#' abc_rejection(function(p) rbinom(1, 10, p), 7, function() rbeta(1, 2, 5), 0, seed = 1)
#'
#' sample_of <- function(mu, sigma) rnorm(20, mu, sigma)
#' moments <- function(y) c(mean(y), sd(y))
#' draw_prior <- function() list(mu = rnorm(1, 0, 5), sigma = rexp(1, 0.5))
#' abc_rejection(
#'   sample_of, sleep$extra, draw_prior, keep = 0.02,
#'   summary = moments, scale = TRUE, adjust = TRUE, lower = list(sigma = 0), seed = 1
#' )
#'
#' fit <- abc_smc(
#'   sample_of, sleep$extra,
#'   function(mu, sigma) dnorm(mu, 0, 5, log = TRUE) + dexp(sigma, 0.5, log = TRUE),
#'   draw_prior, tolerance = 0.2, summary = moments, lower = list(sigma = 0), seed = 1
#' )
#' fit
#' fit$generations
#' @export
abc_rejection <- function(simulate, observed, draw_prior, tolerance, ..., keep = NULL, draws = 4000,
                          summary = NULL, distance = NULL, scale = FALSE, adjust = FALSE,
                          data = list(), lower = NULL, upper = NULL, constraint = NULL,
                          max_simulations = 1e7, engine = "auto", seed = NULL, cores = NULL) {
  check_dots_empty(...)
  model <- new_search_model(
    simulate, observed, list(draw_prior = check_function(draw_prior, "draw_prior")),
    summary, distance, scale, check_data(data), list(lower, upper, constraint), engine
  )
  plan <- list(draws = check_count(draws, "draws"), max_simulations = check_budget(max_simulations))
  if (is.null(keep)) {
    plan$tolerance <- check_tolerance(tolerance)
  } else {
    if (!missing(tolerance)) {
      abort("argument", "`tolerance` and `keep` each say what is near.\nGive only one.")
    }
    plan <- plan_nearest_share(plan, check_number(check_positive(keep, "keep"), "keep", max = 1))
  }
  run <- run_abc_search(model, plan, adjust, seed, cores)

  # Rust may give them in order of distance, which diagnostics would take for a drift.
  count <- length(run$distances)
  rows <- with_seed(run$seed, sample.int(count))
  values <- run$values[rows, , drop = FALSE]
  attributes(values) <- draws_attributes(count, 1, model$parameters$variables)
  run$fields$unadjusted <- run$fields$unadjusted[rows, , drop = FALSE]
  do.call(new_fit, quote = TRUE, c(run$fields, list(
    draws = values, method = "ABC by rejection", seed = run$seed,
    acceptance = count / run$simulations, distances = run$distances[rows]
  )))
}

#' @rdname abc_rejection
#' @export
abc_smc <- function(simulate, observed, log_prior, draw_prior, tolerance, ..., particles = 4000,
                    summary = NULL, distance = NULL, scale = FALSE, adjust = FALSE, data = list(),
                    lower = NULL, upper = NULL, constraint = NULL, max_simulations = 1e7,
                    engine = "auto", seed = NULL, cores = NULL) {
  check_dots_empty(...)
  data <- check_data(data)
  prior <- list(
    log_prior = check_log_density(log_prior, "log_prior", data),
    draw_prior = check_function(draw_prior, "draw_prior")
  )
  model <- new_search_model(
    simulate, observed, prior, summary, distance, scale, data, list(lower, upper, constraint),
    engine
  )
  plan <- list(
    draws = check_count(particles, "particles", min = 10), tolerance = check_tolerance(tolerance),
    max_simulations = check_budget(max_simulations)
  )
  run <- run_abc_search(model, plan, adjust, seed, cores)
  fit <- do.call(new_weighted_fit, quote = TRUE, c(run$fields, list(
    values = run$values, log_weights = run$log_weights, variables = model$parameters$variables,
    method = "ABC-SMC", seed = run$seed, distances = run$distances,
    generations = list2DF(run$generations)
  )))
  if (fit$ess < length(run$distances) / 10) {
    warn(
      "weights", "The weights are so uneven that ", count_of(length(run$distances), "particle"),
      " are worth ", floor(fit$ess), ".\nCheck that `log_prior` is the density of `draw_prior`, ",
      "give `lower` and `upper` for parameters that have bounds, or use `abc_mcmc()`."
    )
  }
  fit
}

# A draw from the prior stands in for `init`: the first that is within the `limits`, which are the
# bounds and constraints.
new_search_model <- function(simulate, observed, prior, summary, distance, scale, data, limits,
                             engine) {
  for (seed in 1:1000) {
    init <- init_from_prior(prior$draw_prior, data, seed)
    model <- new_abc_model(simulate, observed, prior, init, summary, distance, scale, data)
    model$engine <- check_engine(engine)
    model$support <- tryCatch(
      do.call(new_support, c(list(model$parameters), limits)),
      ergodic_error_start = function(error) NULL
    )
    if (!is.null(model$support)) {
      return(model)
    }
  }
  abort(
    "prior", "`draw_prior` hardly ever gives values within the bounds and constraints.\n",
    "Make it draw from the prior as they restrict it."
  )
}

# With no tolerance, Rust keeps the nearest of all the simulations that the budget allows.
plan_nearest_share <- function(plan, keep) {
  needed <- round(plan$draws / keep)
  if (needed > plan$max_simulations) {
    abort(
      "budget", "`draws / keep` is ", count_of(needed, "simulation"), ", over `max_simulations`.\n",
      "Raise that or `keep`, or ask for fewer `draws`."
    )
  }
  plan$max_simulations <- needed
  plan
}

# Gives Rust's result, with the `fields` that both kinds of fit have.
run_abc_search <- function(model, plan, adjust, seed, cores) {
  plan$adjust <- check_flag(adjust, "adjust")
  if (plan$adjust && !is.null(model$distance)) abort_own_distance("adjust")
  cores <- check_cores(cores)
  plan$seed <- resolve_seed(seed)
  variables <- model$parameters$variables
  with_seed(plan$seed, {
    kept <- snapshot(model)
    check_data_used(model$data, Filter(is.function, model))
    routines <- abc_routines(model)
    # The search holds up to four times the draws, each with its summaries and some overhead.
    width <- 2 * length(variables) + length(routines$simulator$observed) + 20
    check_result_size(4 * plan$draws * width, "Ask for fewer draws, or compare fewer summaries.")
    routines <- scale_summaries(prepare_routines(routines, model$engine), model, cores)
    plan$remote <- remote_simulator(routines$simulator, length(variables), plan$seed)
    plan$threads <- if (is.null(plan$remote)) count_threads(routines, cores, 64) else 0
    run <- unwrap(rust_abc_search(routines, model$support$constraints, plan))
  })
  tolerance <- reached_tolerance(run, plan)
  labels <- list(NULL, variables)
  as_matrix <- function(values) matrix(values, ncol = length(variables), dimnames = labels)
  run$values <- as_matrix(run$values)
  unadjusted <- if (plan$adjust) as_matrix(run$unadjusted)
  if (plan$adjust) warn_of_extrapolation(run$values, unadjusted)
  c(run, list(seed = plan$seed, fields = list(
    engine = routines_engine(routines), evaluations = run$simulations + routines$simulator$spent,
    tolerance = tolerance, scale = scales_used(routines, model),
    undefined_distances = run$undefined, unadjusted = unadjusted, target = kept
  )))
}

# The tolerance that the draws meet. It warns if that, or their number, is not what was asked for.
reached_tolerance <- function(run, plan) {
  count <- length(run$distances)
  if (count == 0L) {
    abort(
      "budget", "In ", count_of(run$simulations, "simulation"), ", every distance was NA or NaN.\n",
      "Check what `simulate` and `summary` return for draws from the prior."
    )
  }
  reached <- max(run$distances, plan$tolerance, utils::tail(run$generations$tolerance, 1L))
  is_short <- reached > (plan$tolerance %||% Inf)
  if (is_short || count < plan$draws) {
    warn(
      "budget", "The budget ran out after ", count_of(run$simulations, "simulation"), ", with ",
      count_of(count, "draw"), " at a tolerance of ", signif(reached, 4L),
      if (is_short) c(", short of ", plan$tolerance), ". The nearest was at distance ",
      signif(min(run$distances), 4L), ".\nCheck that the simulator can give what was observed; ",
      "then raise `tolerance` or `max_simulations`.",
      fields = list(tolerance = reached)
    )
  }
  reached
}

# Adjustment should draw the values together. Beyond all of them, the prior may not even reach.
warn_of_extrapolation <- function(adjusted, unadjusted) {
  outside <- vapply(seq_len(ncol(adjusted)), function(column) {
    limits <- range(unadjusted[, column])
    mean(adjusted[, column] < limits[1L] | adjusted[, column] > limits[2L])
  }, 0)
  is_far <- outside > max(0.01, 5 / nrow(adjusted))
  if (any(is_far)) {
    warn(
      "adjust", "Adjustment moved ", round(100 * max(outside)), "% of the draws of ",
      code(colnames(adjusted)[is_far]), " beyond all that were simulated, where the regression ",
      "may not hold.\nCheck that the model can give what was observed, and give `lower` and ",
      "`upper` for parameters that have bounds."
    )
  }
}
