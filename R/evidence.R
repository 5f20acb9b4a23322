# A model's evidence needs a prior that is normalised within its bounds. `-mu^2 / 2` is not, and nor
# is `dcauchy()` with `lower = 0`. Here that is done by quadrature, for methods whose own error is
# small. `smc()` can afford a second run on the prior instead, which serves any prior.

# The log evidence, from the log of the target's integral. Call it inside `with_seed()`.
evidence_from <- function(log_integral, target) {
  if (is.null(target$log_prior)) log_integral else log_integral - log_prior_mass(target)
}

prior_routine <- function(target) {
  args <- bind_parameters(target$log_prior, target$parameters, target$data, "log_prior")
  new_routine(target$log_prior, args, "log_prior")
}

# A prior that cannot be integrated here is taken at its word, unless bounds cut it short. That
# gives `NA`, as does one that has no integral.
log_prior_mass <- function(target) {
  most_variables <- 20L
  support <- target$support
  start <- target$parameters$start
  prior <- prior_routine(target)
  peak <- as.double(prior$example_output)
  change <- function(index, step) {
    value_in_r(prior, replace(start, index, start[index] + step)) - peak
  }
  ends <- cbind(support$lower, support$upper) - start

  can_integrate <- length(start) <= most_variables && all(support$kinds == "bounds") &&
    is.finite(peak) && is_separable(change, ends)
  if (can_integrate) {
    masses <- vapply(seq_along(start), function(index) {
      along <- function(steps) vapply(steps, change, 0, index = index)
      mass_towards(along, ends[index, 1L]) + mass_towards(along, ends[index, 2L])
    }, 0)
    total <- peak + sum(log(masses))
    return(if (!is.finite(total)) NA_real_ else if (abs(total) < 1e-3) 0 else total)
  }
  is_cut <- function(index) {
    beyond <- (1 + 1e-6) * ends[index, is.finite(ends[index, ])]
    any(is.finite(vapply(beyond, change, 0, index = index)))
  }
  if (is.null(Find(is_cut, seq_along(start)))) 0 else NA_real_
}

# Whether moving all the variables changes the log prior by the sum of moving each, so that its
# integral is the product of those along each axis.
is_separable <- function(change, ends) {
  all <- seq_len(nrow(ends))
  agrees_along <- function(steps) {
    steps <- steps * (0.1 + 0.8 * spread(all))
    isTRUE(all.equal(change(all, steps), sum(mapply(change, all, steps)), tolerance = 1e-8))
  }
  length(all) == 1L || agrees_along(pmin(ends[, 2L], 1)) && agrees_along(pmax(ends[, 1L], -10))
}

# The integral of `exp(along(step))` from 0 to `end`, or `NA`. It is split where the density has
# fallen away, so that the quadrature cannot miss a narrow or a distant peak.
mass_towards <- function(along, end) {
  if (end == 0) {
    return(0)
  }
  density <- function(steps) pmax(exp(along(sign(end) * steps)), 0, na.rm = TRUE)
  has_fallen <- function(step) step >= abs(end) || density(step) < 0.01
  reach <- 1
  while (reach > 1e-30 && has_fallen(reach / 4)) reach <- reach / 4
  while (reach < 1e30 && !has_fallen(reach)) reach <- reach * 4
  if (reach >= 1e30) {
    return(NA_real_)
  }
  reach <- min(reach, abs(end))
  integral <- function(f, to) {
    tryCatch(stats::integrate(f, 0, to)$value, error = function(error) NA_real_)
  }
  # The tail is mapped to a finite range, by the reciprocal of the step.
  near <- integral(function(share) density(share * reach), 1)
  far <- integral(function(u) density(reach / (1 - u)) / (1 - u)^2, 1 - reach / abs(end))
  reach * (near + far)
}

# R's own value for a routine of one number at a flat point of our choosing, or `NaN` if it fails.
value_in_r <- function(routine, point) {
  tryCatch(
    as.double(suppressWarnings(evaluate_routine(routine, arguments_at(routine$args, point)))),
    error = function(error) NaN
  )
}
