#' Describe a state-space model
#'
#' A hidden state moves at random from one time to the next, and each observation depends only on
#' the state at its time. Your functions act on all particles at once: the state `x` is a vector
#' with an element for each particle, or a matrix with a row for each. Column names are kept.
#'
#' The leading arguments shown below are filled by position, under any name, and a function may
#' leave out the last of them if it has no others. Further arguments are filled by name, from `data`
#' and from the `params` of [particle_filter()].
#'
#' Compiled functions that treat each particle by itself run in blocks and on threads. One that
#' looks across particles, as `mean(x)` does, gets them all at once.
#'
#' @param initial `function(n)`, which draws the state at time 0 for `n` particles.
#' @param transition `function(x, t)`, which draws the state at time `t` from the state before it.
#' @param log_lik `function(y, x, t)`, which gives the log density of observation `t` for each
#'   particle.
#' @param simulate Optionally, `function(x, t)`, which draws an observation for each particle. It is
#'   kept with the model; the filter does not need it.
#' @inheritParams target
#' @return An `ergodic_state_space`, for [particle_filter()].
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
#' @export
state_space <- function(initial, transition, log_lik, simulate = NULL, data = list(),
                        engine = "auto") {
  data <- check_data(data)
  model <- list(
    initial = check_function(initial, "initial"),
    transition = check_function(transition, "transition"),
    log_lik = check_log_density(log_lik, "log_lik", data),
    simulate = if (!is.null(simulate)) check_function(simulate, "simulate"),
    data = data, engine = check_engine(engine)
  )
  structure(model, class = "ergodic_state_space")
}

#' @export
print.ergodic_state_space <- function(x, ...) {
  functions <- Filter(is.function, unclass(x))
  arguments <- vapply(functions, function(fn) toString(names(formals_of(fn))), "")
  cat("A state-space model\n", paste0("  ", names(functions), "(", arguments, ")\n"), sep = "")
  if (length(x$data)) cat("Data: ", toString(names(x$data)), "\n", sep = "")
  invisible(x)
}

# The observations as doubles, with a row for each time.
check_observations <- function(y) {
  if (missing(y)) abort("argument", "`y` is missing.\nGive the observations.")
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

# The routines of a model, for Rust's `Particles`. Slot 0 is the state, and slot 1 the time followed
# by the observation. `values` fill further arguments. `log_lik` is left out if nothing is observed.
#
# A few particles are enough for examples, unless the model is written for a fixed number of them:
# then it fails on the few, and is tried with `particles`, where a true fault is raised.
state_space_routines <- function(model, y, values, derived, particles) {
  few <- 37
  build <- function(rows) build_state_space_routines(model, y, values, derived, rows)
  routines <- if (particles > few) {
    tryCatch(suppressWarnings(build(few)), error = function(error) NULL)
  }
  if (is.null(routines)) {
    return(build(particles))
  }
  if (ncol(y) > 1L && !is.null(routines$log_lik)) check_observation_whole(routines$log_lik)
  routines
}

build_state_space_routines <- function(model, y, values, derived, rows) {
  routine_of <- function(fn, label, ...) {
    new_routine(fn, bind_leading(fn, list(...), values, label), label)
  }
  time_input <- function(time) new_input(time, slot = 1L, range = c(1, nrow(y)))

  count <- new_input(as.integer(rows), row_count = TRUE)
  initial <- routine_of(model$initial, "initial", n = count)
  state <- particle_example(initial, rows)
  transition_from <- function(state) {
    x <- new_input(state, by_row = TRUE)
    routine_of(model$transition, "transition", x = x, t = time_input(1L))
  }
  transition <- transition_from(state)
  if (is.logical(state) && !is.logical(transition$example_output)) {
    state[] <- as.double(state)
    transition <- transition_from(state)
  }
  transition <- keep_columns(transition, state)
  state[] <- as.vector(transition$example_output, typeof(state))
  if (is.matrix(state)) colnames(state) <- colnames(state) %||% colnames(transition$example_output)
  routines <- list(initial = initial, transition = transition)
  routines$initial$state <- state
  routines$initial$state_name <- c(setdiff(names(formals_of(model$transition)), "..."), "x")[1L]

  x <- new_input(state, by_row = TRUE)
  first <- match(TRUE, is_observed(y))
  if (!is.na(first)) {
    observation <- new_input(structure(y[first, ], names = colnames(y)), slot = 1L, offset = 1L)
    routines$log_lik <- routine_of(
      model$log_lik, "log_lik", y = observation, x = x, t = time_input(first)
    )
    mend <- "Return one for each particle; `rowSums()` adds up the parts of an observation."
    check_output(routines$log_lik, rows, mend)
  }
  if (!is.null(derived)) {
    routines$derived <- routine_of(derived, "derived", x = x, t = time_input(1L))
    check_particle_rows(routines$derived, rows, allow_list = TRUE)
  }
  routines
}

is_observed <- function(y) rowSums(!is.na(y)) > 0

# The `args` that give `fn` the `leading` inputs by position, and its share of `values` by name.
bind_leading <- function(fn, leading, values, label) {
  names <- names(formals_of(fn))
  # In `derived = plogis`, the second argument is an option of the package's, and not the time.
  if (isNamespace(environment(fn) %||% .BaseNamespaceEnv)) {
    names <- names[seq_along(names) == 1L | names %in% required_arguments(fn, names)]
  }
  dots <- match("...", names, 0L)
  if (dots) names <- c(names[seq_len(dots - 1L)], character(length(leading)))
  taken <- seq_len(min(length(names), length(leading)))
  clash <- match(TRUE, names[taken] %in% names(values))
  if (!is.na(clash)) {
    abort(
      "argument", code(names[clash]), " is in `params` or `data`, but ", code(label), " gets ",
      code(names(leading)[clash]), " in that place.\nStart its arguments with (",
      toString(names(leading)), "), and put ", code(names[clash]), " after them."
    )
  }
  args <- c(structure(leading[taken], names = names[taken]), data_for(fn, values))
  unfilled <- required_arguments(fn, setdiff(names(formals_of(fn)), names(args)))
  unfilled <- intersect(unfilled, all.names(body(fn)))
  if (length(unfilled)) {
    abort(
      "argument", code(label), " has no value for ", code(unfilled), ".\n",
      "Give it in `params` or `data`."
    )
  }
  args
}

# Checks that the example output has one row for each particle.
check_particle_rows <- function(routine, rows, allow_list = FALSE) {
  output <- routine$example_output
  fits <- function(part) is_numbers(part) && length(dim(part)) <= 2L && NROW(part) == rows
  parts <- if (allow_list && is.list(output)) output else list(output)
  if (!length(unlist(parts, use.names = FALSE)) || !all(vapply(parts, fits, NA))) {
    abort(
      "output", code(routine$label), " returned ", describe(output), " for ",
      count_of(rows, "particle"), ".\nReturn a numeric vector with an element for each particle, ",
      "or a matrix with a row for each, as from `rep(0, n)` or `cbind()`."
    )
  }
}

# The state that `initial` drew, bare but for its columns. Whole numbers may not stay whole.
particle_example <- function(initial, rows) {
  check_particle_rows(initial, rows)
  output <- initial$example_output
  state <- as.vector(output, if (is.logical(output)) "logical" else "double")
  if (is.matrix(output)) matrix(state, rows, dimnames = list(NULL, colnames(output))) else state
}

# Checks that `transition` keeps the state's shape, and puts named columns back in their order.
keep_columns <- function(transition, state) {
  check_particle_rows(transition, NROW(state))
  output <- transition$example_output
  if (NCOL(output) != NCOL(state)) {
    abort(
      "output", "`transition` returned ", count_of(NCOL(output), "column"), ", but `initial` ",
      "returned ", NCOL(state), ".\nKeep the state's shape."
    )
  }
  order <- match(colnames(state), colnames(output))
  if (length(order) && !anyNA(order) && !anyDuplicated(order) && is.unsorted(order)) {
    reorder <- function(call) bquote(.(call)[, .(order), drop = FALSE])
    return(compose_routines(list(transition), "transition", reorder, output[, order, drop = FALSE]))
  }
  transition
}

# R recycles a vector `y` down the particles without a word. Equal particles then differ in weight.
check_observation_whole <- function(log_lik) {
  if (log_lik$is_random) {
    return(invisible())
  }
  example <- function(input) {
    value <- input$example
    if (input$by_row) {
      value[] <- rep(as.matrix(value)[1L, ], each = NROW(value))
    } else if (input$offset > 0L) {
      value[is.na(value)] <- value[!is.na(value)][1L]
    }
    value
  }
  values <- lapply(log_lik$args, fill_inputs, example)
  result <- as.double(suppressWarnings(evaluate_routine(log_lik, values)))
  if (!isTRUE(all.equal(result, rep(result[1L], length(result))))) {
    abort(
      "output", "`log_lik` gives different values for equal particles: R is recycling the columns ",
      "of `y` along them.\nUse `y[1]`, `y[2]` and so on. If `y` is one series, give it as a vector."
    )
  }
}
