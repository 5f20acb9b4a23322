#' Grid approximation
#'
#' Cuts a box into equal cells, evaluates the density at the centre of each, and normalises. The
#' work is `points` to the power of the dimension, so this suits up to about four parameters. A grid
#' may have 250 million cells, which take 2 GB.
#'
#' There is a warning if more than about 0.1% of the distribution seems to lie beyond the box, and
#' if the cells are about as wide as the distribution.
#'
#' @param ... `init` and the other arguments of [target()], if `x` is a function. `init` gives only
#'   the parameters' shapes and names, and is by default the middle of the box.
#' @param from,to The ends of the box: a number for each variable, or named as `lower` and `upper`
#'   are. By default they are those bounds.
#' @param points The number of cells along each axis: one number, or one for each variable. By
#'   default at most 1,000, for up to 250,000 cells.
#' @param draws The number of independent draws. Each takes a cell by its probability, and then a
#'   uniform point in the cell.
#' @inheritParams hmc
#' @return An [ergodic_fit], with also:
#' * `marginals`: for each variable, a data frame of each cell's `value`, `probability` and
#'   `density`. These have no Monte Carlo error.
#' * `probability`: an array with a dimension for each variable.
#' * `log_evidence`: the log of the density's integral over the box. See [laplace_approx()] for what
#'   that needs of a prior.
#' @examples
#' # A dose-response curve, from five animals at each of four doses.
#' dose <- c(-0.86, -0.3, -0.05, 0.73)
#' deaths <- c(0, 1, 3, 5)
#' bioassay <- function(a, b) sum(dbinom(deaths, 5, plogis(a + b * dose), log = TRUE))
#' fit <- grid_approx(bioassay, from = c(a = -5, b = -10), to = c(a = 10, b = 60), points = 200)
#' fit
#' contour(fit$marginals$a$value, fit$marginals$b$value, fit$probability)
#' with(fit$marginals$b, sum(value * probability))
#' @export
grid_approx <- function(x, ..., from = NULL, to = NULL, points = NULL, draws = 4000, seed = NULL,
                        cores = NULL) {
  names <- ...names() %||% character(...length())
  has_init <- missing(x) || !is.function(x) || any(names %in% c("init", "", NA))
  target <- if (has_init) {
    as_target(x, ...)
  } else {
    given <- list(...)
    init <- box_middle(from %||% given[["lower"]], to %||% given[["upper"]])
    # With a number for each argument, the box needs no names.
    arguments <- required_arguments(x, free_arguments(x, given[["data"]]))
    if (is.null(names(init)) && length(init) > 1L && length(arguments) == length(init)) {
      names(init) <- arguments
    }
    as_target(x, init = init, ...)
  }
  plan <- plan_grid(target, from, to, points)
  draws <- check_count(draws, "draws")
  plan$attributes <- draws_attributes(draws, 1, target$parameters$variables)
  cells <- prod(lengths(plan$axes))
  cores <- check_cores(cores)
  plan$seed <- resolve_seed(seed)

  with_seed(plan$seed, {
    kept <- snapshot(target)
    routines <- prepare_target(target, exact_target_routine(target))
    plan$threads <- count_threads(routines, cores, cells)
    run <- unwrap(rust_grid(routines, plan))
    problems <- c(describe_grid_edges(run, plan, routines), describe_coarse_grid(run, plan))
    log_evidence <- run$log_integral - log_prior_mass(target)
  })
  marginals <- Map(function(value, probability, width) {
    list2DF(list(value = value, probability = probability, density = probability / width))
  }, plan$axes, run$marginals, plan$widths)
  fit <- new_fit(
    run$draws, "Grid approximation", routines_engine(routines),
    marginals = marginals, probability = run$probability, log_evidence = log_evidence,
    evaluations = cells + draws, seed = plan$seed, target = kept
  )
  report_problems(fit, problems)
}

# A start in the shape of `from`, or of `to` if that says more.
box_middle <- function(from, to) {
  if (!is.numeric(unlist(from)) || !is.numeric(unlist(to))) abort_no_box()
  if (has_unique_names(from) && setequal(names(from), names(to))) to <- to[names(from)]
  shape <- if (length(from) >= length(to)) from else to
  middle <- Map(function(from, to) (from + to) / 2, from, to)
  names(middle) <- names(shape)
  if (!all(is.finite(unlist(middle)))) abort_no_box()
  if (is.list(shape) && has_unique_names(shape)) middle else unlist(middle)
}

abort_no_box <- function(variables = NULL) {
  abort(
    "argument", "The grid has no finite ends", if (length(variables)) c(" for ", code(variables)),
    ".\nGive `from` and `to`, with `from` the lower, and within any bounds."
  )
}

plan_grid <- function(target, from, to, points) {
  most_cells <- 2.5e8
  parameters <- target$parameters
  support <- target$support
  if (support$dimension < parameters$size) {
    abort(
      "argument", "A grid cannot follow a simplex or a matrix constraint.\n",
      "Write the density in terms of its free values."
    )
  }
  from <- pmax(by_variable(from, "from", -Inf, parameters), support$lower)
  to <- pmin(by_variable(to, "to", Inf, parameters), support$upper)
  is_open <- !is.finite(to - from) | from >= to
  if (any(is_open)) abort_no_box(parameters$variables[is_open])

  usual <- max(2, min(1000, floor(250000^(1 / parameters$size) + 1e-9)))
  points <- vapply(by_variable(points, "points", usual, parameters), check_count, 0, "points", 2)
  if (prod(points) > most_cells) {
    abort(
      "memory", "The grid would have ", count_of(prod(points), "cell"), ", and the limit is ",
      format_count(most_cells), ".\nUse fewer `points`, or `sample_posterior()`."
    )
  }
  # Each axis has its values and its marginals, which in one dimension outweigh the cells.
  check_result_size(prod(points) + 5 * sum(points), "Use fewer `points`.")
  widths <- (to - from) / points
  axes <- Map(function(from, width, n) from + width * (seq_len(n) - 0.5), from, widths, points)
  list(
    axes = stats::setNames(axes, parameters$variables), widths = widths,
    cell_attributes = list(dim = as.integer(points)), constraints = support$constraints
  )
}

# As bounds are given, or else one number for each variable in turn.
by_variable <- function(values, name, default, parameters) {
  if (is.numeric(values) && is.null(names(values))) {
    return(recycle_bound(values, name, parameters$size))
  }
  expand_bound(values, name, default, parameters)
}

describe_grid_edges <- function(run, plan, routines) {
  is_cut <- function(axis, side) {
    marginal <- run$marginals[[axis]]
    edge <- if (side < 0) 1L else length(marginal)
    # The tail beyond the edge, if it went on falling at the same rate.
    ratio <- min(marginal[edge] / marginal[edge - side], 1, na.rm = TRUE)
    if (marginal[edge] * min(ratio / (1 - ratio), length(marginal)) < 1e-3) {
      return(FALSE)
    }
    # It is no fault if the support ends there too.
    slices <- replace(lapply(plan$axes, seq_along), axis, edge)
    face <- do.call(`[`, c(list(run$probability), unname(slices)))
    cell <- replace(arrayInd(which.max(face), lengths(slices)), axis, edge)
    beyond <- unname(mapply(`[`, plan$axes, cell))
    beyond[axis] <- beyond[axis] + side * plan$widths[axis] * 0.51
    unwrap(rust_in_support(plan$constraints, beyond)) &&
      is.finite(value_in_r(routines$log_density, beyond))
  }
  ends <- lapply(c(from = -1L, to = 1L), function(side) {
    names(plan$axes)[vapply(seq_along(plan$axes), is_cut, NA, side)]
  })
  ends <- ends[lengths(ends) > 0L]
  if (length(ends)) {
    c(edge = paste0(
      "The distribution goes on beyond the grid, past ",
      paste0("`", names(ends), "` for ", vapply(ends, code, ""), collapse = ", and "),
      ", so the results leave part of it out.\nWiden the grid, or give `lower` and `upper` if the ",
      "parameters end there."
    ))
  }
}

describe_coarse_grid <- function(run, plan) {
  is_coarse <- vapply(run$marginals, max, 0) > 0.3
  if (any(is_coarse)) {
    c(coarse = paste0(
      "One cell holds over 30% of the probability of ", code(names(plan$axes)[is_coarse]),
      ", so the grid is too coarse for it.\nUse more `points`, or narrow `from` and `to`."
    ))
  }
}
