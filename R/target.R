#' Describe a distribution to sample
#'
#' `target()` takes a log density, and `bayes_model()` a log likelihood and a log prior. Neither
#' need be normalised. A target is a recipe: every run compiles it afresh, and so sees the current
#' values of the variables that it reads.
#'
#' @section How `init` reaches your function:
#' A numeric vector or matrix goes, with its names and dimensions, to the first argument that `data`
#' does not fill. A named list goes element by element to the arguments of those names, or whole to
#' a function of one such argument. A vector whose names all match arguments is spread like a list.
#'
#' @section Constraints:
#' Write the density for the parameters as you see them. Samplers move on an unconstrained scale,
#' and the package adds the Jacobian.
#'
#' | `constraint` | the parameter | the density is that of |
#' |---|---|---|
#' | `"simplex"` | positive values that sum to 1 | all but the last value |
#' | `"ordered"` | increasing values | all values |
#' | `"positive_ordered"` | positive, increasing values | all values |
#' | `"cholesky_corr"` | the lower Cholesky factor of a correlation | what is below the diagonal |
#' | `"covariance"` | a positive definite matrix | the lower triangle |
#'
#' @param log_density A function of the parameters that returns one number. Outside the support it
#'   may return `-Inf` or `NaN`.
#' @param log_lik A function of the parameters that returns the log likelihood: one number, or one
#'   for each observation. It is not called where the prior is zero.
#' @param log_prior A function of the parameters, or of some of them, that returns one number.
#' @param init A starting value, which also gives the parameters' shapes and names: a numeric vector
#'   or matrix, or a named list of them.
#' @param draw_prior A function that returns one draw from the prior, shaped like `init`. Without
#'   `init`, one of its draws is the start.
#' @param data A named list. Each of your functions gets the entries that it has arguments for, and
#'   an entry that none takes is an error. Globals and closures work as they do in R.
#' @param lower,upper Bounds. If named, they go by parameter, as in `list(sigma = 0)`. Otherwise
#'   they are recycled along a vector `init`.
#' @param constraint Constraints by parameter, as in `list(p = "simplex")`. See below.
#' @param gradient Optionally, the gradient of `log_density`, with the same arguments. It is checked
#'   against finite differences, and used only when the target runs in R.
#' @param engine `"auto"` compiles your functions, or else runs them in R with a message of class
#'   `ergodic_fallback` that names the call in the way. `"native"` (machine code) and
#'   `"interpreter"` compile or raise an error. `"R"` never compiles.
#' @return An `ergodic_target`, for [hmc()], [mala()], [mh()] or
#'   [as.function()][as.function.ergodic_target].
#' @examples
#' y <- c(4.1, 5.3, 3.8, 6.0, 4.9)
#' normal <- bayes_model(
#'   log_lik = function(mu, sigma) dnorm(y, mu, sigma, log = TRUE),
#'   log_prior = function(mu, sigma) dnorm(mu, 0, 10, log = TRUE) + dexp(sigma, log = TRUE),
#'   init = list(mu = 0, sigma = 1), lower = list(sigma = 0)
#' )
#' normal
#' mh(normal, seed = 1)
#'
#' shares <- target(
#'   function(p, counts) sum(counts * log(p)),
#'   init = rep(1 / 3, 3), data = list(counts = c(12, 5, 3)), constraint = "simplex"
#' )
#' mala(shares, seed = 1)
#' @export
target <- function(log_density, init = NULL, data = list(), lower = NULL, upper = NULL,
                   constraint = NULL, gradient = NULL, engine = "auto") {
  data <- check_data(data)
  densities <- list(log_density = check_log_density(log_density, "log_density", data))
  others <- if (!is.null(gradient)) list(gradient = check_function(gradient, "gradient"))
  new_target(densities, others, init, data, lower, upper, constraint, engine)
}

#' @rdname target
#' @export
bayes_model <- function(log_lik, log_prior, init = NULL, draw_prior = NULL, data = list(),
                        lower = NULL, upper = NULL, constraint = NULL, engine = "auto") {
  data <- check_data(data)
  densities <- list(
    log_lik = check_log_density(log_lik, "log_lik", data),
    log_prior = check_log_density(log_prior, "log_prior", data)
  )
  others <- if (!is.null(draw_prior)) list(draw_prior = check_function(draw_prior, "draw_prior"))
  if (is.null(init) && !is.null(draw_prior)) init <- init_from_prior(draw_prior, data)
  new_target(densities, others, init, data, lower, upper, constraint, engine)
}

new_target <- function(densities, others, init, data, lower, upper, constraint, engine) {
  parameters <- new_parameters(init, densities, data)
  structure(
    c(densities, others, list(
      init = parameters$init, data = data, parameters = parameters,
      support = new_support(parameters, lower, upper, constraint), engine = check_engine(engine)
    )),
    class = "ergodic_target"
  )
}

target_functions <- function(target) Filter(is.function, unclass(target))

# A sampler's `x` and `...` as a target.
as_target <- function(x, ...) {
  check_given(x, "x", "a log density function, or a target")
  given <- list(...)
  names <- names(given) %||% character(length(given))
  if (!"init" %in% names) names[match("", names, 0L)] <- "init"
  is_unused <- !names %in% names(formals(target))[-1L] | duplicated(names)
  if (any(is_unused)) abort_unused(names[is_unused])
  names(given) <- names

  if (inherits(x, "ergodic_target")) {
    return(update_target(x, given))
  }
  if (!is.function(x)) abort_argument("x", "a log density function or a target", x)
  do.call(target, c(list(x), given), quote = TRUE)
}

# A run may give a target another `engine` or another `init` of the same shape.
update_target <- function(target, given) {
  fixed <- setdiff(names(given), c("init", "engine"))
  if (length(fixed)) {
    abort(
      "unused_argument", code(fixed), " cannot be given with a target.\n",
      "Give it to `target()` or `bayes_model()`."
    )
  }
  if (!is.null(given$engine)) target$engine <- check_engine(given$engine)
  if (!is.null(given$init)) {
    start <- check_start(given$init, target$parameters, target$support, "init")
    target$parameters <- restart_parameters(target$parameters, start)
    target$init <- target$parameters$init
  }
  target
}

# The target's log density as a routine. `others` are further functions that may take the data.
target_routine <- function(target, others = list()) {
  check_data_used(target$data, c(target_functions(target), others))
  bound <- bind_model(target, c("log_density", "log_prior", "log_lik"))
  labels <- names(bound)

  first <- new_routine(target[[labels[1L]]], bound[[1L]], labels[1L])
  value <- check_log_density_output(first)
  if (length(labels) == 1L) {
    return(first)
  }
  # Where the prior is zero, the likelihood need not be defined.
  likelihood <- new_routine(target$log_lik, bound$log_lik, "log_lik", if (!is.finite(value)) 0)
  if (is.list(likelihood$example_output)) check_log_density_output(likelihood)
  value <- value + sum(check_output(likelihood))
  compose_routines(
    list(first, likelihood), "log_lik + log_prior",
    function(prior, likelihood) {
      bquote({
        prior <- .(prior)
        if (is.finite(prior)) prior + sum(.(likelihood)) else prior
      })
    },
    example_output = value
  )
}

# Fails before anything is compiled. Rust checks every other start.
check_start_density <- function(density) {
  value <- as.double(density$example_output)
  if (!is.finite(value)) {
    abort(
      "start", code(density$label), " is ", value, " at the start, `init`.\n",
      if (is.na(value)) "Check the data for missing values. ",
      "Choose an `init` where it is finite, and give `lower` or `upper` for parameters that have ",
      "bounds."
    )
  }
}

# The target's routine, for a method that takes each value of it at its word.
exact_target_routine <- function(target) {
  density <- target_routine(target)
  if (density$is_random) {
    abort(
      "argument", code(density$label), " draws random numbers, and this method needs its exact ",
      "value.\nUse `mh()` or `importance_sample()`."
    )
  }
  density
}

# Prepares the target's routine, as `log_density`, together with `routines`.
prepare_target <- function(target, density, routines = list(), gradient = FALSE) {
  routines <- c(list(log_density = density), routines)
  routines <- prepare_routines(routines, target$engine, if (gradient) "log_density")
  if (gradient && !is.null(target[["gradient"]])) {
    own <- gradient_routine(target, density)
    if (routines$log_density$engine == "R") routines$log_density$gradient <- own
  }
  routines
}

#' @export
print.ergodic_target <- function(x, ...) {
  parameters <- x$parameters
  support <- x$support
  kind <- if (is.null(x$log_lik)) "A target" else "A Bayesian model"
  cat(kind, " with ", count_of(parameters$size, "variable"), "\n", sep = "")
  for (index in seq_along(parameters$blocks)) {
    block <- parameters$blocks[[index]]
    places <- block_places(parameters, index)
    limits <- unique(cbind(support$lower[places], support$upper[places]))
    notes <- c(
      if (length(block) > 1L) paste(dim(block) %||% length(block), collapse = " x "),
      setdiff(support$kinds[index], "bounds"),
      if (nrow(limits) > 1L) "bounded",
      if (nrow(limits) == 1L && any(is.finite(limits))) paste("from", limits[1L], "to", limits[2L])
    )
    cat("  ", names(parameters$blocks)[index], if (length(notes)) ": ", toString(notes), "\n",
      sep = ""
    )
  }
  if (length(x$data)) cat("Data: ", toString(names(x$data)), "\n", sep = "")
  invisible(x)
}
