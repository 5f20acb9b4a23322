#' Coordinate ascent variational inference
#'
#' The deterministic twin of [gibbs()]. Each update gives the best value of one variational
#' parameter, given the others. They are applied in turn, until they change nothing.
#'
#' @param updates A named list with a function for each variational parameter. It takes the latest
#'   values of others by name, and returns the new value of its own.
#' @param init A named list of starting values.
#' @param ... Unused. Later arguments must be named.
#' @param elbo Optionally, a function of the parameters that gives the evidence lower bound. Right
#'   updates never lower it, so there is a warning if it falls.
#' @param tolerance The run has converged when a sweep changes no value by more than this share of
#'   its size.
#' @param max_iterations The most sweeps to make before giving up with a warning.
#' @inheritParams target
#' @return An `ergodic_cavi`: a list of the final `values`, shaped like `init`, `converged`, the
#'   number of `iterations`, the `engine` that ran and, if asked for, the `elbo` after each sweep.
#' @examples
#' # Normal data with flat priors on the mean and the log precision. The mean's factor is normal,
#' # and the precision's is a gamma of shape n / 2.
#' y <- c(4.1, 5.3, 3.8, 6.0, 4.9)
#' n <- length(y)
#' cavi(
#'   list(
#'     variance = function(rate) 1 / (n * (n / 2) / rate),
#'     rate = function(variance) (sum((y - mean(y))^2) + n * variance) / 2
#'   ),
#'   init = list(variance = 1, rate = 1),
#'   elbo = function(variance, rate) {
#'     (log(variance) - n * log(rate) - n / rate * (sum((y - mean(y))^2) + n * variance) / 2) / 2
#'   }
#' )
#' @export
cavi <- function(updates, init = NULL, data = list(), ..., elbo = NULL, tolerance = 1e-10,
                 max_iterations = 10000, engine = "auto") {
  check_dots_empty(...)
  data <- check_data(data)
  if (!is.null(elbo)) check_function(elbo, "elbo")
  model <- new_updates(updates, init, data, others = elbo, is_named = FALSE)
  plan <- list(
    start = model$parameters$start, tolerance = check_positive(tolerance, "tolerance"),
    max_iterations = check_count(max_iterations, "max_iterations")
  )
  engine <- check_engine(engine)

  with_seed(1L, {
    routines <- unname(update_routines(model))
    count <- length(routines)
    if (!is.null(elbo)) {
      bound <- new_routine(elbo, bind_parameters(elbo, model$parameters, data, "elbo"), "elbo")
      check_output(bound, 1L, "Add its terms up with `sum()`.")
      routines <- c(routines, list(bound))
    }
    for (routine in routines) check_deterministic(routine)
    names(routines) <- seq_along(routines)
    routines <- prepare_routines(routines, engine)
    plan$threads <- count_threads(routines, 1, 1)
    bound <- if (!is.null(elbo)) routines[[count + 1L]]
    run <- unwrap(rust_cavi(routines[seq_len(count)], bound, plan))
  })
  warn_about_ascent(run)
  result <- list(
    values = shape_parameters(run$values, model$parameters), converged = run$converged,
    iterations = run$iterations, engine = routines_engine(routines)
  )
  if (!is.null(elbo)) result$elbo <- run$elbo
  structure(result, class = "ergodic_cavi")
}

check_deterministic <- function(routine) {
  if (routine$is_random) {
    abort(
      "argument", code(routine$label), " draws random numbers, so the updates cannot settle.\n",
      "Return the factor's parameters, or use `gibbs()`."
    )
  }
}

warn_about_ascent <- function(run) {
  if (!run$converged) {
    warn(
      "convergence", "The values were still changing after ", count_of(run$iterations, "sweep"),
      ".\nCheck the updates, or raise `max_iterations`."
    )
  }
  falls <- which(diff(run$elbo) < -1e-8 * (1 + abs(run$elbo[-1L])))
  if (length(falls)) {
    warn(
      "elbo", "The ELBO fell in sweep ", falls[1L] + 1L, ", which right updates cannot make it do.",
      "\nCheck the updates, and `elbo`."
    )
  }
}

#' @export
print.ergodic_cavi <- function(x, ...) {
  cat(
    "Coordinate ascent, ", if (!x$converged) "not ", "converged after ",
    count_of(x$iterations, "sweep"),
    if (length(x$elbo)) c("; ELBO ", format(x$elbo[length(x$elbo)])), "\n\n",
    sep = ""
  )
  print(x$values)
  invisible(x)
}
