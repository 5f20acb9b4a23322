#' Derived quantities and predictions
#'
#' Calls a function on each draw of a fit, as compiled code. It may draw random numbers, as a
#' posterior prediction does.
#'
#' @param fit An [ergodic_fit].
#' @param f A function of the parameters, or of some of them by name, as for the fit's own model. It
#'   also gets the entries of the model's `data` that it has arguments for. It returns numbers or
#'   logical values, as many each time: a vector, a matrix, or a list of them.
#' @param ... Unused. Later arguments must be named.
#' @param data A named list of further arguments for `f`, such as new covariates. They replace the
#'   model's entries of the same names.
#' @param engine As for [target()]. By default `"auto"`, or `"R"` if the model asked for that.
#' @inheritParams hmc
#' @return A [posterior::draws_array()] with the iterations and chains of the fit's `draws`.
#'   Variables take their names from the result, or else are called `value`.
#' @seealso [expected_value()] for a mean with its Monte Carlo error.
#' @examples
#' y <- c(4.1, 5.3, 3.8, 6.0, 4.9)
#' normal <- function(mu, sigma) sum(dnorm(y, mu, sigma, log = TRUE)) + dexp(sigma, log = TRUE)
#' fit <- nuts(normal, init = list(mu = 5, sigma = 1), lower = list(sigma = 0), seed = 1)
#' more <- generate_draws(fit, function(mu, sigma) list(cv = sigma / mu, y = rnorm(2, mu, sigma)))
#' posterior::summarise_draws(more)
#' @export
generate_draws <- function(fit, f, ..., data = list(), engine = NULL, seed = NULL, cores = NULL) {
  check_dots_empty(...)
  check_is_fit(fit)
  map_draws(fit, fit_draws(fit), check_function(f, "f"), data, engine, seed, cores)$values
}

# Gives the `values` of `f` for each of `draws`, which are the fit's own or its `weighted`, and an
# `example` of its result.
map_draws <- function(fit, draws, f, data = list(), engine = NULL, seed = NULL, cores = NULL,
                      label = "f") {
  data <- check_data(data)
  check_data_used(data, list(f))
  engine <- check_engine(engine %||% if (identical(fit$target$engine, "R")) "R" else "auto")
  cores <- check_cores(cores)
  parameters <- fit_parameters(fit, f)
  known <- as.list(fit$target[["data"]])
  data <- c(data, known[!names(known) %in% c(names(data), names(parameters$blocks))])
  size <- dim(draws)
  plan <- list(
    count = count_draws(draws), width = parameters$size,
    is_weighted = size[3L] > dim(fit$draws)[3L], seed = resolve_seed(seed)
  )

  with_seed(plan$seed, {
    routine <- new_routine(f, bind_parameters(f, parameters, data, label), label)
    plan$outputs <- length(check_output(routine))
    example <- routine$example_output
    plan$attributes <- draws_attributes(size[1L], size[2L], output_names(example, "value"))
    routines <- prepare_rows(list(f = routine), engine, plan$count, parameters$start)
    plan$threads <- count_threads(routines, cores, plan$count)
    values <- unwrap(rust_map_draws(routines$f, draws, plan))
  })
  list(values = values, example = example)
}

# The fit's variables as parameters for `f`, started at its first draw.
fit_parameters <- function(fit, f) {
  draws <- fit_draws(fit)
  variables <- dimnames(draws)[[3L]]
  first <- .subset(draws, 1 + count_draws(draws) * (seq_along(variables) - 1))
  parameters <- fit$target[["parameters"]]
  if (!identical(parameters$variables, variables)) {
    # The name `value` for one simulated number is ours, and would spread to the results of `f`.
    is_bare <- identical(variables, "value") && isTRUE(fit$target[["is_bare"]])
    parameters <- new_parameters(if (is_bare) 0 else shape_of_variables(variables), list(f))
  }
  # The elements of a named vector may be taken by name too.
  init <- parameters$init
  if (!is.list(init) && !parameters$by_name && any(names(init) %in% names(formals_of(f)))) {
    parameters <- new_parameters(as.list(init), list(f))
  }
  restart_parameters(parameters, first)
}

# Zeros in the shape that these names describe, as `variable_names()` would give them.
shape_of_variables <- function(variables) {
  stems <- sub("\\[[0-9,]+\\]$", "", variables)
  blocks <- lapply(split(variables, factor(stems, unique(stems))), function(names) {
    last <- names[length(names)]
    extents <- regmatches(last, regexpr("(?<=\\[)[0-9,]+(?=\\]$)", last, perl = TRUE))
    extents <- as.numeric(unlist(strsplit(extents, ",", fixed = TRUE)))
    is_array <- length(extents) > 1L && prod(extents) == length(names)
    if (is_array) array(0, extents) else numeric(length(names))
  })
  if (!identical(variable_names(blocks), variables) || identical(stems, variables)) {
    stats::setNames(numeric(length(variables)), variables)
  } else if (length(blocks) == 1L) {
    blocks[[1L]]
  } else {
    blocks
  }
}
