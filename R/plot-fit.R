#' Plot a fit
#'
#' `plot()` and [ggplot2::autoplot()] give a ggplot, to which you can add layers, scales and themes.
#' Inside a loop or a function, `print()` it. `plot_fits()` sets several fits side by side.
#'
#' @section Types:
#' | `type` | shows | for |
#' |---|---|---|
#' | `"trace"` | Each chain in order, with ticks at divergences. | any fit |
#' | `"hist"` | Marginal histograms, from the weights if there are any. | any fit |
#' | `"intervals"` | Medians, with central 50% and 90% intervals. | any fit |
#' | `"acf"` | Each chain's autocorrelation. | any fit |
#' | `"contour"` | Draws over the contours of the target. | a target of two variables |
#' | `"pairs"` | Each variable against each other, with divergences. | two or more variables |
#' | `"weights"` | A histogram of the weights. | a fit with `weighted` draws |
#' | `"tolerance"` | The estimates at narrower tolerances. | [abc_rejection()], [abc_smc()] |
#' | `"stages"` | The tolerances or temperatures used. | [abc_smc()], [smc()], [tempering()] |
#' | `"elbo"` | The bound after each step of its search. | [variational()] |
#' | `"paths"` | Trajectories of the state. | [pmmh()] with `trajectories` |
#'
#' The default is `"trace"` for Markov chains and `"hist"` for other draws, or `"intervals"` if
#' there are more than 12 variables. `plot_fits()` takes the first five types.
#'
#' The contours enclose 50%, 90% and 99% of the mass within the plot. A mode outside it is not seen:
#' widen `limits` to look for one.
#'
#' @section Large fits:
#' Unless you choose `variables`, a plot shows the first 12, or 4 for `"pairs"` and 1,000 for
#' `"intervals"`, and its caption says so. Names of whole parameters give up to three times as
#' many; to see more, give each variable's name or position.
#'
#' A long trace keeps the lowest and highest draw of each short stretch, so no spike is lost. A
#' scatter plot shows 2,000 evenly spaced draws, and up to 2,000 divergent ones. A histogram leaves
#' out far outliers, up to 0.5% at each end, and says so.
#'
#' @section bayesplot:
#' Its `mcmc_*()` functions take a fit as it is, through `as.array()`. So do its
#' `rhat()` and `neff_ratio()`, which uses the bulk effective size, and for a fit from [nuts()] its
#' `nuts_params()` and `log_posterior()`.
#'
#' @param x,object An [ergodic_fit].
#' @param fits A named list of fits, which all have the `variables` that are plotted.
#' @param type The kind of plot. See below.
#' @param variables The variables to show, by name or position. A parameter's name, such as `"z"`,
#'   stands for all of `z[1]`, `z[2]` and so on.
#' @param ... Options for the type of plot: `bins` (40) for `"hist"` and `"weights"`, `lags` (40)
#'   for `"acf"`, and for `"contour"` the `limits`, a list of the two variables' ranges.
#' @return A ggplot, whose `data` are the figures that it draws.
#' @seealso [plot.ergodic_filter()], [plot.ergodic_sbc()] and [plot.ergodic_cavi()].
#' @examples
#' banana <- function(a, b) dnorm(a, log = TRUE) + dnorm(b, a^2, 0.5, log = TRUE)
#' fit <- mh(banana, init = list(a = 0, b = 0), draws = 5000, seed = 1)
#' plot(fit)
#' plot(fit, "contour")
#' plot(fit, "hist", "a") + ggplot2::geom_function(fun = dnorm)
#'
#' thinned <- mh(banana, init = list(a = 0, b = 0), thin = 10, seed = 1)
#' plot_fits(list(all = fit, thinned = thinned), "acf", "b")
#' @export
plot.ergodic_fit <- function(x, type = NULL, variables = NULL, ...) {
  fits <- list(fit = x)
  type <- type %||% default_plot_type(fits, variables)
  own <- single_fit_plots()
  if (check_choice(type, "type", names(c(draws_plots(), own))) %in% names(own)) {
    own[[type]](x, variables, ...)
  } else {
    draws_plots()[[type]](fits, variables, ...)
  }
}

#' @rdname plot.ergodic_fit
#' @method autoplot ergodic_fit
#' @rawNamespace S3method(ggplot2::autoplot, ergodic_fit)
autoplot.ergodic_fit <- function(object, ...) plot(object, ...) # nolint: object_name_linter.

#' @rdname plot.ergodic_fit
#' @export
plot_fits <- function(fits, type = NULL, variables = NULL, ...) {
  check_given(fits, "fits", "a named list of fits")
  are_fits <- is.list(fits) && length(fits) && all(vapply(fits, inherits, NA, "ergodic_fit"))
  if (!are_fits || !has_unique_names(fits)) {
    abort_argument("fits", "a list of fits with a different name for each", fits)
  }
  type <- check_choice(type %||% default_plot_type(fits, variables), "type", names(draws_plots()))
  draws_plots()[[type]](fits, variables, ...)
}

# Each takes a named list of fits, the `variables` asked for, and its own options.
draws_plots <- function() {
  list(
    trace = plot_traces, hist = plot_histograms, intervals = plot_intervals,
    acf = plot_autocorrelations, contour = plot_contours
  )
}

# Each takes one fit in place of that list.
single_fit_plots <- function() {
  list(
    pairs = plot_pairs, weights = plot_weights, tolerance = plot_tolerances, stages = plot_stages,
    elbo = plot_elbo, paths = plot_paths
  )
}

default_plot_type <- function(fits, variables) {
  if (length(choose_fit_variables(fits, variables, Inf)) > usual_panels) {
    "intervals"
  } else if (all(vapply(fits, is_markov, NA))) {
    "trace"
  } else {
    "hist"
  }
}
