#' Use a target as a function
#'
#' Compiles a target once, and returns its log density as a function for [optim()] or for a sampler
#' of your own. There is no Jacobian, and bounds are not applied: the value is what your own
#' functions give.
#'
#' @param x A [target()] or [bayes_model()].
#' @param ... Unused.
#' @return A function of `at` and `gradient = FALSE`. `at` is shaped like the target's `init`, or is
#'   a flat vector in the order of `unlist(init)`. With `gradient = TRUE`, the value has the
#'   gradient as a flat vector in its attribute `"gradient"`. The function keeps the values that the
#'   target's variables had when it was made, unless it changes some of them with `<<-`.
#' @examples
#' banana <- target(function(a, b) -(1 - a)^2 - 10 * (b - a^2)^2, init = list(a = 0, b = 0))
#' f <- as.function(banana)
#' f(list(a = 0.5, b = 0.5), gradient = TRUE)
#'
#' slope <- function(at) attr(f(at, gradient = TRUE), "gradient")
#' optim(c(0, 0), f, slope, method = "BFGS", control = list(fnscale = -1))$par
#' @export
as.function.ergodic_target <- function(x, ...) {
  check_dots_empty(...)
  density_function(snapshot(x, keep_effects = TRUE))
}

density_function <- function(target) {
  parameters <- target$parameters
  size <- parameters$size
  own_names <- names(parameters$init) %||% parameters$variables
  routine <- cache <- NULL
  seed <- 1L
  compile <- function() {
    with_seed(1L, {
      density <- target_routine(target)
      routine <<- prepare_target(target, density, gradient = TRUE)$log_density
    })
    # Only a density that is estimated by simulation takes a seed from R's stream.
    if (density$is_random) seed <<- resolve_seed(NULL)
    cache <<- rust_new_cache()
  }
  compile()

  log_density <- function(at, gradient = FALSE) {
    if (missing(at)) check_given(at, "at", "the parameters' values")
    # Users call this in their own loops, so the usual cases take the shortest way.
    is_flat <- is.double(at) && length(at) == size &&
      (is.null(names(at)) || identical(names(at), own_names))
    if (!is_flat) at <- flatten_point(at, parameters)
    if (!missing(gradient)) gradient <- check_flag(gradient, "gradient")
    value <- .Call(wrap__rust_evaluate, cache, routine, at, gradient, seed)
    if (is.double(value)) {
      return(value)
    }
    if (value$kind == "stale") compile() else raise_failure(value)
    log_density(at, gradient)
  }
  log_density
}

flatten_point <- function(at, parameters) {
  init <- parameters$init
  if (is.list(at) && is.list(init) && identical(lengths(at), lengths(init))) {
    flat <- unlist(at, use.names = FALSE)
    if (is.double(flat) && length(flat) == parameters$size) {
      return(flat)
    }
  }
  flatten_parameters(at, parameters, "at")
}

# The user's own gradient as a routine, checked against differences of `density`. The check also
# covers a point beside `init`, since many mistakes vanish at zero.
gradient_routine <- function(target, density) {
  parameters <- target$parameters
  args <- bind_parameters(target$gradient, parameters, target$data, "gradient")
  routine <- in_parameter_order(new_routine(target$gradient, args, "gradient"), parameters)

  support <- target$support
  start <- parameters$start
  room <- pmin(pmax(abs(start), 1), start - support$lower, support$upper - start)
  # One value of a constrained parameter cannot move alone.
  room[rep(support$kinds != "bounds", lengths(parameters$blocks))] <- 0
  movable <- which(room > 0)
  checked <- movable[unique(round(seq(1, length(movable), length.out = min(length(movable), 50))))]
  for (point in list(start, start + 0.05 * room * stats::runif(length(start), 0.5, 1))) {
    value <- evaluate_at(density, point)
    if (!is.finite(value)) next
    given <- evaluate_at(routine, point)
    for (index in checked) {
      beside <- function(step) evaluate_at(density, replace(point, index, point[index] + step))
      check_slope(given[index], value, beside, 1e-5 * room[index], parameters$variables[index])
    }
  }
  routine
}

# `beside(step)` is the density a step away along one variable.
check_slope <- function(given, value, beside, step, variable) {
  sides <- c(value - beside(-step), beside(step) - value) / step
  slope <- mean(sides)
  # The two sides differ by the curvature, or by a kink, which bounds the error of their mean.
  tolerance <- 1e-4 * abs(slope) + abs(diff(sides)) + 1e-13 * (1 + abs(value)) / step
  if (is.finite(slope) && !isTRUE(abs(given - slope) <= tolerance)) {
    abort(
      "gradient", "`gradient` gives ", signif(given, 6L), " for ", code(variable), " near `init`, ",
      "but differences of `log_density` give ", signif(slope, 6L), ".\n",
      "Correct it, or leave it out: it is not needed."
    )
  }
}
