#' Infer the parameters of a state-space model
#'
#' Particle marginal Metropolis-Hastings runs a [particle_filter()] at each proposal, and uses its
#' estimate in place of the likelihood. The draws are from the exact posterior with any number of
#' particles, but with too few the chains stick. A proposal at which the filter loses every
#' particle is rejected.
#'
#' The unknowns reach the model's functions by name, as `params` do.
#'
#' @section What is chosen for you:
#' Warm-up sets the number of particles so that the log likelihood's estimate has a standard
#' deviation of about 1 where the chains are, using at most 16,384. It also fits the proposal to the
#' covariance of its draws. You get a warning if that standard deviation ends up above 2.5.
#'
#' @param log_prior A function of the unknowns that returns their log prior density.
#' @param init Starting values of the unknowns, as a named list.
#' @param params A named list of values for the model's other arguments.
#' @param particles The number of particles. By default, see below.
#' @param trajectories How many paths of the state to keep, spread evenly over the draws. `TRUE`
#'   keeps one for each draw.
#' @param proposal_sd,proposal_cov A normal random walk's standard deviations or covariance, on the
#'   unconstrained scale.
#' @param warmup The number of iterations that are dropped. By default, 500 and another 250 for each
#'   unknown.
#' @param thin One iteration in every `thin` is kept. By default, twice the number of unknowns.
#' @inheritParams particle_filter
#' @inheritParams target
#' @inheritParams mh
#' @return An [ergodic_fit], whose `evaluations` counts filters. It also has:
#' * `particles`, and `log_lik_sd`: the standard deviation of the estimate with that many.
#' * `trajectories`, if asked for: an array of path by time by variable. These are draws from the
#'   state's posterior given all the observations, each named by its row of `as.matrix(fit)`.
#' @references Andrieu, Doucet and Holenstein (2010). Particle Markov chain Monte Carlo methods.
#'   *Journal of the Royal Statistical Society B*, 72, 269-342.
#' @examples
#' # How fast does the level of the Nile drift?
#' level <- state_space(
#'   initial = function(n) rnorm(n, 1100, 100),
#'   transition = function(x, t, drift) x + rnorm(length(x), 0, drift),
#'   log_lik = function(y, x, t, noise) dnorm(y, x, noise, log = TRUE)
#' )
#' fit <- pmmh(
#'   level, Nile, log_prior = function(drift) dexp(drift, 1 / 50, log = TRUE),
#'   init = list(drift = 30), lower = list(drift = 0), params = list(noise = 123),
#'   trajectories = 50, seed = 1
#' )
#' fit
#' matplot(time(Nile), t(fit$trajectories[, , "x"]), type = "l", xlab = "year", ylab = "level")
#' @export
pmmh <- function(model, y, log_prior, init = NULL, ..., params = list(), particles = NULL,
                 trajectories = 0, lower = NULL, upper = NULL, constraint = NULL, proposal = NULL,
                 proposal_sd = NULL, proposal_cov = NULL, resample_below = 0.5,
                 resampling = "systematic", chains = NULL, draws = 1000, warmup = NULL,
                 thin = NULL, chain_inits = NULL, engine = NULL, seed = NULL, cores = NULL) {
  check_dots_empty(...)
  check_state_space(model)
  problem <- new_pmmh_problem(model, check_observations(y), log_prior, init, params, proposal)
  problem$support <- new_support(problem$parameters, lower, upper, constraint)
  problem$engine <- check_engine(engine %||% model$engine)
  unknowns <- problem$support$dimension
  kernel <- proposal_kernel(proposal_sd, proposal_cov, proposal, problem)
  warmup <- warmup %||% (500 + 250 * unknowns)
  plan <- plan_chains(problem, chains, draws, warmup, thin %||% (2 * unknowns), chain_inits)
  settings <- filter_settings(particles %||% 256, resample_below, resampling)
  total <- plan$chains * plan$draws
  wanted <- check_trajectories(trajectories, total, total)
  kernel$family <- "pmmh"
  # Each chain keeps so many `paths` in every so many draws.
  kernel$settings <- c(settings, list(
    chooses_particles = is.null(particles), times = nrow(problem$y),
    paths = ceiling(wanted / plan$chains), paths_in = plan$draws
  ))
  method <- "Particle marginal Metropolis-Hastings"
  fit <- run_chains(problem, method, kernel, plan, seed, cores)
  # Chains give equally many, so a few may be left over.
  if (NROW(fit$trajectories) > wanted) {
    fit$trajectories <- fit$trajectories[seq_len(wanted), , , drop = FALSE]
  }
  fit
}

prepare_pmmh <- function(job, problem) {
  plan <- c(job$plan, job$kernel$settings)
  routines <- pmmh_routines(problem, plan, job$kernel[["proposal"]])
  job$plan <- c(plan, state_space_shapes(routines, problem$y), list(
    series = series_of(problem$y), threads_a_chain = max(plan$particles %/% particles_a_thread, 1)
  ))
  check_pmmh_size(job$plan)
  job$routines <- prepare_routines(routines, problem$engine)
  job
}

run_pmmh <- function(job) {
  constraints <- job$target$support$constraints
  unwrap(rust_pmmh(job$routines, job$plan$series, constraints, job$kernel, job$plan))
}

# `data` holds all the fixed values that the prior, the proposal and the model may take.
new_pmmh_problem <- function(model, y, log_prior, init, params, proposal) {
  check_log_density(log_prior, "log_prior")
  params <- check_params(params, model, c(log_prior, Filter(is.function, as.list(proposal))))
  check_disjoint(init, params, c("init", "params"))
  data <- c(params, model$data)
  parameters <- new_parameters(init, c(log_prior, model_functions(model)), data)
  list(
    model = model, y = y, log_prior = log_prior, init = parameters$init, data = data,
    parameters = parameters
  )
}

pmmh_routines <- function(problem, plan, proposal) {
  parameters <- problem$parameters
  prior <- prior_routine(problem)
  if (plan$disperse) check_start_density(prior)

  # If the prior takes the unknowns whole, the model's functions may too, under the same name.
  unknowns <- block_inputs(parameters, slot = 2L)
  whole <- setdiff(names(prior$args), c(names(unknowns), names(problem$data), ""))
  unknowns[whole] <- list(whole_input(parameters, slot = 2L))
  values <- c(unknowns, problem$data)
  routines <- state_space_routines(problem$model, problem$y, values, plan$particles)

  taken <- lapply(routines, function(routine) {
    Filter(function(input) input$slot == 2L, inputs_of(routine$args))
  })
  if (!any(lengths(taken)) && any(is_observed(problem$y))) {
    abort(
      "argument", "No function of `model` has an argument for ", code(names(unknowns)), ".\n",
      "Name the unknowns in `init` as the model's functions name them."
    )
  }
  check_parameters_used(parameters, c(list(prior$args), taken))
  c(routines, list(log_prior = prior), proposal_routines(proposal, parameters, problem$data))
}

check_pmmh_size <- function(plan) {
  path <- if (plan$paths > 0) plan$times * plan$dimension else 0
  filter <- plan$particles * (3 * plan$dimension + 4 + (plan$resample_below == 0) * path)
  # Rust holds the paths until it copies them to R.
  values <- plan$chains * (2 * plan$draws * plan$paths / plan$paths_in * path + filter)
  check_result_size(values, "Use fewer `particles` or `trajectories`.")
}

# Names each path by its draw.
label_pmmh <- function(fit, run, job) {
  fit[names(run$shared)] <- run$shared
  paths <- paths_array(run$paths, seq_len(job$plan$times), job$plan$variables)
  if (!is.null(paths)) {
    rownames(paths) <- as.integer(outer(run$stops, (seq_len(ncol(run$draws)) - 1) * run$kept, "+"))
    fit$trajectories <- paths
  }
  fit
}

check_pmmh <- function(job, run) {
  warn_of_noisy_filter(run)
  undefined <- sum(chain_totals(run, "undefined"))
  if (undefined > 0) warn_of_undefined_weights(undefined)
  check_fit(run)
}

warn_of_noisy_filter <- function(fit) {
  if (fit$log_lik_sd > 2.5) {
    warn(
      "noisy", "With ", count_of(fit$particles, "particle"), ", the log likelihood's estimate ",
      "has a standard deviation of ", signif(fit$log_lik_sd, 2L), ", so the chains stick.\n",
      "Use more `particles` or a guided proposal, or look for observations that the model misses."
    )
  }
}
