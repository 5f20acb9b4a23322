#' Describe a state-space model
#'
#' A hidden state moves at random from one time to the next, and each observation depends only on
#' the state at its time. Your functions act on all particles at once: the state `x` is a vector
#' with an element for each particle, or a matrix with a row for each. Column names are kept.
#'
#' The leading arguments shown below are filled by position, under any name, and a function may
#' leave out the last of them if it has no others. Further arguments are filled by name from `data`,
#' the `params` of [particle_filter()] and the unknowns of [pmmh()].
#'
#' Compiled functions that treat each particle by itself run in blocks and on threads. One that
#' looks across particles, as `mean(x)` does, gets them all at once.
#'
#' @section Guided proposals:
#' When observations are precise, few particles from `transition` land near them. A `proposal` that
#' looks at the observation wastes fewer. It is a list of three functions:
#' * `draw = function(x, y, t)` draws the state at time `t`, in place of `transition`;
#' * `log_density = function(to, from, y, t)` is the log density of that draw;
#' * `log_transition = function(to, from, t)` is the log density of `transition`'s draw.
#'
#' Both densities must be normalised, and give one value for each particle. Where an observation is
#' missing, the particles move by `transition`.
#'
#' @param initial `function(n)`, which draws the state at time 0 for `n` particles.
#' @param transition `function(x, t)`, which draws the state at time `t` from the state before it.
#' @param log_lik `function(y, x, t)`, which gives the log density of observation `t` for each
#'   particle.
#' @param simulate Optionally, `function(x, t)`, which draws an observation for each particle, for
#'   [predictions and simulations][predict.ergodic_filter].
#' @param proposal Optionally, a guided proposal. See below.
#' @inheritParams target
#' @return An `ergodic_state_space`, for [particle_filter()], [pmmh()] and
#'   [simulate()][simulate.ergodic_state_space].
#' @examples
#' # A level and a slope, of which the level is seen with noise.
#' trend <- state_space(
#'   initial = function(n) cbind(level = rnorm(n, 580, 5), slope = rnorm(n, 0, 0.1)),
#'   transition = function(x, t, noise) {
#'     n <- nrow(x)
#'     cbind(x[, "level"] + x[, "slope"] + rnorm(n, 0, noise), x[, "slope"] + rnorm(n, 0, 0.01))
#'   },
#'   log_lik = function(y, x, t) dnorm(y, x[, "level"], 0.5, log = TRUE)
#' )
#' trend
#' particle_filter(trend, LakeHuron, params = list(noise = 0.7), seed = 1)
#'
#' # A random walk that is seen almost exactly, with a proposal around the observation.
#' precise <- state_space(
#'   initial = function(n) rnorm(n, 580, 1),
#'   transition = function(x, t) rnorm(length(x), x),
#'   log_lik = function(y, x, t) dnorm(y, x, 0.01, log = TRUE),
#'   proposal = list(
#'     draw = function(x, y, t) rnorm(length(x), y, 0.01),
#'     log_density = function(to, from, y, t) dnorm(to, y, 0.01, log = TRUE),
#'     log_transition = function(to, from, t) dnorm(to, from, log = TRUE)
#'   )
#' )
#' particle_filter(precise, LakeHuron, particles = 100, seed = 1)
#' @export
state_space <- function(initial, transition, log_lik, simulate = NULL, data = list(),
                        engine = "auto", proposal = NULL) {
  data <- check_data(data)
  model <- list(
    initial = check_function(initial, "initial"),
    transition = check_function(transition, "transition"),
    log_lik = check_log_density(log_lik, "log_lik", data),
    simulate = if (!is.null(simulate)) check_function(simulate, "simulate"),
    proposal = if (!is.null(proposal)) check_guide(proposal),
    data = data, engine = check_engine(engine)
  )
  structure(model, class = "ergodic_state_space")
}

check_guide <- function(proposal) {
  densities <- c("log_density", "log_transition")
  check_proposal(proposal, densities, paste("a list of the functions", code(c("draw", densities))))
}

check_state_space <- function(model) {
  if (missing(model) || !inherits(model, "ergodic_state_space")) {
    abort("argument", "`model` is not a state-space model.\nMake one with `state_space()`.")
  }
}

model_functions <- function(model) {
  guide <- as.list(model$proposal)
  names(guide) <- paste0("proposal$", names(guide), recycle0 = TRUE)
  c(Filter(is.function, unclass(model)), guide)
}

# `others` are further functions that may take `params` or the model's data.
check_params <- function(params, model, others = NULL) {
  params <- check_data(if (is.numeric(params)) as.list(params) else params, "params")
  check_disjoint(params, model$data, c("params", "data"))
  functions <- c(model_functions(model), others)
  check_data_used(params, functions, "params")
  check_data_used(model$data, functions)
  params
}

#' @export
print.ergodic_state_space <- function(x, ...) {
  functions <- model_functions(x)
  arguments <- vapply(functions, function(fn) toString(names(formals_of(fn))), "")
  cat("A state-space model\n", paste0("  ", names(functions), "(", arguments, ")\n"), sep = "")
  if (length(x$data)) cat("Data: ", toString(names(x$data)), "\n", sep = "")
  invisible(x)
}

# The observations as doubles, with a row for each time.
check_observations <- function(y) {
  check_given(y, "y", "the observations")
  values <- y
  if (is.data.frame(y)) {
    values <- as.matrix(y)
  } else if (is.list(y) && all(vapply(y, is_numbers, NA))) {
    # A lone NA stands for a whole observation.
    widths <- lengths(y)[!vapply(y, function(value) all(is.na(value)) && length(value) == 1L, NA)]
    if (all(widths == widths[1L])) values <- do.call(rbind, unname(y))
  }
  if (!is_numbers(values) || !length(values) || length(dim(values)) > 2L) {
    wanted <- "numbers: a vector, or a matrix or data frame with a row for each time"
    abort_argument("y", wanted, y)
  }
  names <- if (is.matrix(values)) colnames(values)
  matrix(as.double(values), NROW(values), dimnames = list(NULL, names))
}
