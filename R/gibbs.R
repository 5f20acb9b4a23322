#' Gibbs sampling
#'
#' Draws each parameter in turn from its distribution given the others. Where you have no direct
#' draw, `mh_step()` moves the parameter by Metropolis steps on its log conditional density.
#'
#' Parameters may be vectors or matrices, and discrete. An update that draws nothing keeps a derived
#' quantity. Every chain starts at `init`, since only you know where the updates are defined: give
#' `chain_inits` far apart to make R-hat a stronger test.
#'
#' `mh_step()` is a normal random walk that moves one value at a time. Each chain tunes a step size
#' for each value during warm-up.
#'
#' @param updates A named list with one function for each parameter, run in this order. Each takes
#'   the current values of any parameters by name, and returns the new value of its own.
#' @param init A named list with a starting value for each parameter.
#' @param ... Unused. Later arguments must be named.
#' @param lower,upper,constraint As for [target()]. `mh_step()` stays within them, and adds the
#'   Jacobian. A direct draw is used as it is.
#' @param chain_inits A list with a start for each chain, or a matrix with a row for each.
#' @param warmup The number of sweeps to discard at the start of each chain.
#' @inheritParams target
#' @inheritParams hmc
#' @return `gibbs()` gives an [ergodic_fit]. Its `acceptance` is that of all Metropolis steps, or 1
#'   if there are none, and `step_acceptance` has a row for each `mh_step()` and a column for each
#'   chain. `mh_step()` gives an entry for `updates`.
#' @examples
#' # A normal sample with unknown mean and precision.
#' y <- sleep$extra
#' draw_mu <- function(precision) rnorm(1, mean(y), 1 / sqrt(length(y) * precision))
#' draw_precision <- function(mu) rgamma(1, 1 + length(y) / 2, 1 + sum((y - mu)^2) / 2)
#' gibbs(list(mu = draw_mu, precision = draw_precision), list(mu = 0, precision = 1), seed = 1)
#'
#' # Under a log-normal prior, the precision has no direct draw.
#' step <- mh_step(function(precision, mu) {
#'   sum(dnorm(y, mu, 1 / sqrt(precision), log = TRUE)) + dlnorm(precision, log = TRUE)
#' })
#' gibbs(
#'   list(mu = draw_mu, precision = step), list(mu = 0, precision = 1),
#'   lower = list(precision = 0), seed = 1
#' )
#' @export
gibbs <- function(updates, init = NULL, data = list(), ..., lower = NULL, upper = NULL,
                  constraint = NULL, chains = NULL, draws = 1000, warmup = 1000, thin = 1,
                  chain_inits = NULL, engine = "auto", seed = NULL, cores = NULL) {
  check_dots_empty(...)
  steps <- list()
  if (!missing(updates) && is.list(updates) && !is.object(updates)) {
    is_step <- vapply(updates, inherits, NA, "ergodic_mh_step")
    steps <- updates[is_step]
    updates[is_step] <- lapply(steps, `[[`, "log_conditional")
  }
  model <- new_updates(updates, init, data)
  model$support <- new_support(model$parameters, lower, upper, constraint)
  model$engine <- check_engine(engine)
  model$discrete <- vapply(steps, `[[`, NA, "discrete")
  plan <- plan_chains(model, chains, draws, warmup %||% 1000, thin, chain_inits)
  walks <- Map(function(name) plan_walk(steps[[name]], name, model, plan), names(updates))
  kernel <- list(family = "gibbs", kind = "gibbs", walks = walks)
  run_chains(model, "Gibbs sampling", kernel, plan, seed, cores)
}

#' @rdname gibbs
#' @param log_conditional A function of the parameter itself, and of any others, by name. It returns
#'   the log density of the parameter given the others, up to a constant.
#' @param proposal_sd The random walk's standard deviation on the unconstrained scale, if it is not
#'   to be tuned: one number, or one for each value.
#' @param discrete Whether the parameter holds whole numbers. Steps are then rounded away from zero,
#'   and bounds only reject.
#' @export
mh_step <- function(log_conditional, ..., proposal_sd = NULL, discrete = FALSE) {
  check_dots_empty(...)
  if (!is.null(proposal_sd)) check_scales(proposal_sd, "proposal_sd", max(length(proposal_sd), 1L))
  step <- list(
    log_conditional = check_log_density(log_conditional, "log_conditional"),
    proposal_sd = proposal_sd, discrete = check_flag(discrete, "discrete")
  )
  structure(step, class = "ergodic_mh_step")
}

# What Rust's `read_walk()` reads for the `mh_step()` of the parameter `name`, if it has one.
plan_walk <- function(step, name, model, plan) {
  if (is.null(step)) {
    return(NULL)
  }
  parameters <- model$parameters
  places <- block_places(parameters, name)
  kind <- model$support$kinds[names(parameters$blocks) == name]
  starts <- matrix(plan$starts, parameters$size)[places, ]
  if (step$discrete && (any(starts != round(starts)) || kind != "bounds")) {
    abort(
      "argument", code(name), " is `discrete`, but has a `constraint` or a start that is not ",
      "whole.\nStart it at whole numbers, and limit it with `lower` and `upper`."
    )
  }
  support <- new_support(
    new_parameters(parameters$blocks[name], list()),
    model$support$lower[places], model$support$upper[places], if (kind != "bounds") kind
  )
  scales <- step$proposal_sd
  list(
    constraints = support$constraints, discrete = step$discrete,
    scales = if (!is.null(scales)) check_scales(scales, "proposal_sd", support$dimension)
  )
}

check_conditional <- function(routine) {
  block <- routine$block
  if (!block$offset %in% vapply(inputs_of(routine$args), `[[`, 0, "offset")) {
    abort(
      "argument", "The `mh_step()` for ", code(block$name), " has no argument of that name.\n",
      "Its function must take the parameter whose log density it gives."
    )
  }
  check_start_density(routine)
}

prepare_gibbs <- function(job, model) {
  stepped <- names(model$discrete)
  routines <- update_routines(model, densities = stepped)
  for (routine in routines[stepped]) check_conditional(routine)
  job$routines <- prepare_routines(routines, model$engine)
  job
}

run_gibbs <- function(job) unwrap(rust_gibbs(job$routines, job$kernel$walks, job$plan))

tally_gibbs <- function(fit) {
  stepped <- names(fit$target$discrete)
  if (length(stepped)) {
    count <- function(name) {
      matrix(chain_totals(fit, name), length(stepped), dimnames = list(stepped, NULL))
    }
    fit$step_acceptance <- count("accepted") / count("proposed")
    fit$acceptance <- colSums(count("accepted")) / colSums(count("proposed"))
    fit$undefined <- colSums(count("undefined"))
  }
  fit
}

check_gibbs <- function(job, run) {
  model <- job$target
  routines <- job$routines
  # A derived quantity may be constant, and so may a discrete parameter whose value is certain.
  start <- model$parameters$blocks
  moves <- vapply(names(start), function(name) {
    value <- unlist(routines[[name]]$example_output)
    if (name %in% names(model$discrete)) {
      !model$discrete[[name]]
    } else {
      routines[[name]]$is_random && all(value != round(value))
    }
  }, NA)
  check_fit(run, must_move = rep(moves, lengths(start)) & continuous_variables(model))
}
