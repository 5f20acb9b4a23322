# Plots of how a method worked: its weights, tolerances, stages, bound or ranks.

plot_weights <- function(fit, variables, ..., bins = 40) {
  check_plot_options(...)
  check_no_variables(variables)
  bins <- check_bins(bins)
  if (is.null(fit[["weighted"]])) {
    abort_plot("weights", "weighted draws", "Use `importance_sample()`, or `correct = TRUE`.")
  }
  weights <- weights_of(fit$weighted)
  relative <- weights * length(weights)
  # The heaviest are the point of this plot, so none is left out.
  breaks <- seq(0, max(relative), length.out = bins + 1)
  counts <- tabulate(findInterval(relative, breaks, all.inside = TRUE), bins)
  bars <- data.frame(from = breaks[-length(breaks)], to = breaks[-1L], draws = counts)
  heaviest <- data.frame(weight = utils::tail(sort(relative), 20L))
  caption <- c(
    paste0(count_of(length(weights), "draw"), " are worth ", format_count(round(fit$ess)), "."),
    if (isTRUE(is.finite(fit[["pareto_k"]]))) sprintf("Pareto k is %.2f.", fit$pareto_k),
    "Ticks mark the heaviest."
  )
  new_plot(bars, "weight over the mean weight", "draws", caption) +
    histogram_bars("draws") +
    ggplot2::geom_rug(columns_aes(x = "weight"), heaviest, colour = plot_colours[["alarm"]]) +
    ggplot2::scale_y_continuous(limits = c(0, NA), labels = format_counts)
}

# The draws within a narrower tolerance are a sample at that tolerance, so no new run is needed.
plot_tolerances <- function(fit, variables, ...) {
  check_plot_options(...)
  distances <- fit[["distances"]] %||% abort_plot(
    "tolerance", "each draw's distance", "Use `abc_rejection()` or `abc_smc()`."
  )
  variables <- choose_variables(fit_variables(fit), variables)
  tolerances <- unique(stats::quantile(distances, 1:25 / 25, names = FALSE, type = 1L))
  bands <- stack_frames(variables, "variable", function(variable) {
    sample <- variable_sample(fit, variable)
    values <- if (is.null(fit[["unadjusted"]])) sample$values else fit$unadjusted[, variable]
    figures <- vapply(tolerances, function(tolerance) {
      weights <- proportions((sample$weights %||% 1) * (distances <= tolerance))
      mean <- sum(weights * values)
      c(mean, sqrt(sum(weights * (values - mean)^2)))
    }, numeric(2L))
    data.frame(
      tolerance = tolerances, mean = figures[1L, ],
      lower = figures[1L, ] - figures[2L, ], upper = figures[1L, ] + figures[2L, ]
    )
  })
  caption <- c(
    attr(variables, "caption"), "The mean and one sd of the draws within each tolerance.",
    if (!is.null(fit[["unadjusted"]])) "They are unadjusted."
  )
  new_plot(bands, "tolerance", NULL, caption) +
    ggplot2::geom_pointrange(
      columns_aes(x = "tolerance", y = "mean", ymin = "lower", ymax = "upper"),
      colour = plot_colours[["main"]], size = 0.2
    ) +
    facet_variables(bands, "y")
}

plot_stages <- function(fit, variables, ...) {
  check_plot_options(...)
  check_no_variables(variables)
  if (!is.null(fit[["generations"]])) {
    stages <- cbind(generation = seq_len(nrow(fit$generations)), fit$generations)
    plot_steps(stages[is.finite(stages$tolerance), ], "generation", "tolerance") +
      ggplot2::scale_y_sqrt(limits = c(0, NA))
  } else if (!is.null(fit[["stages"]])) {
    plot_steps(cbind(stage = seq_len(nrow(fit$stages)), fit$stages), "stage", "exponent")
  } else if (!is.null(fit[["schedule"]])) {
    rung <- stats::ave(fit$schedule$beta, fit$schedule$reference, FUN = seq_along)
    plot_steps(cbind(rung, fit$schedule), "rung", "beta") +
      ggplot2::facet_wrap("reference", scales = "free_x", labeller = "label_both")
  } else {
    abort_plot("stages", "a run in stages", "Use `abc_smc()`, `smc()` or `tempering()`.")
  }
}

plot_elbo <- function(fit, variables, ...) {
  check_plot_options(...)
  check_no_variables(variables)
  history <- fit[["elbo_history"]] %||% abort_plot(
    "elbo", "the history of a bound", "Use a new fit from `variational()`."
  )
  # A poor start can be so low that all the rest would look level.
  gaps <- max(history$elbo) - history$elbo
  is_shown <- gaps <= max(100, 100 * stats::median(gaps))
  caption <- c(
    "The estimate may drop with new noise.",
    if (!all(is_shown)) paste0("Not shown: ", count_of(sum(!is_shown), "low step"), ".")
  )
  history <- history[is_shown, ]
  history <- history[evenly_spaced(nrow(history)), ]
  history$draws <- factor(history$draws)
  series <- columns_aes(x = "step", y = "elbo", colour = "draws")
  new_plot(history, "step", if (is.na(fit$elbo)) "ELBO, up to a constant" else "ELBO", caption) +
    ggplot2::geom_line(columns_aes(x = "step", y = "elbo"), colour = "grey70") +
    ggplot2::geom_point(series) +
    ggplot2::scale_colour_viridis_d("draws of noise", end = 0.85) +
    ggplot2::scale_x_continuous(breaks = whole_breaks)
}

whole_breaks <- function(limits) unique(round(pretty(limits)))

# Column `y` against the whole numbers in column `x`.
plot_steps <- function(data, x, y, label = y) {
  new_plot(data, x, label) +
    ggplot2::geom_line(columns_aes(x = x, y = y), colour = plot_colours[["main"]]) +
    ggplot2::geom_point(columns_aes(x = x, y = y), colour = plot_colours[["main"]]) +
    ggplot2::scale_x_continuous(breaks = whole_breaks)
}

#' Plot coordinate ascent
#'
#' @param x,object The result of [cavi()].
#' @param type `"elbo"` for the bound after each sweep, which is the default if [cavi()] was given
#'   one, or `"values"` for the final values.
#' @param ... Unused.
#' @return A ggplot.
#' @examples
#' # The means of a mean-field approximation to a normal with correlation 0.8.
#' run <- cavi(
#'   list(a = function(b) 0.8 * b, b = function(a) 0.8 * a), init = list(a = 3, b = 3),
#'   elbo = function(a, b) -(a^2 - 1.6 * a * b + b^2) / 0.72
#' )
#' plot(run)
#' @export
plot.ergodic_cavi <- function(x, type = NULL, ...) {
  check_plot_options(...)
  type <- type %||% if (length(x$elbo)) "elbo" else "values"
  if (check_choice(type, "type", c("elbo", "values")) == "elbo") {
    if (!length(x$elbo)) abort_plot("elbo", "the bound", "Give `elbo` to `cavi()`.")
    sweeps <- evenly_spaced(length(x$elbo))
    return(plot_steps(data.frame(sweep = sweeps, elbo = x$elbo[sweeps]), "sweep", "elbo", "ELBO"))
  }
  names <- variable_names(as.list(x$values))
  values <- data.frame(variable = factor(names, rev(names)), value = unname(unlist(x$values)))
  new_plot(values, "value", NULL) +
    ggplot2::geom_point(columns_aes(x = "value", y = "variable"), colour = plot_colours[["main"]]) +
    ggplot2::scale_y_discrete(breaks = names[evenly_spaced(length(names), 20L)])
}

#' @rdname plot.ergodic_cavi
#' @method autoplot ergodic_cavi
#' @rawNamespace S3method(ggplot2::autoplot, ergodic_cavi)
autoplot.ergodic_cavi <- function(object, ...) plot(object, ...) # nolint: object_name_linter.

#' Plot the ranks of a calibration
#'
#' A histogram of each variable's ranks, over the band in which each bar has a 99% chance of ending
#' if they are uniform. A U shape means that the posterior is too narrow, a hump that it is too
#' wide, and a slope that it is shifted.
#'
#' @param x,object The result of [sbc()].
#' @param type `"ranks"`, the only type.
#' @param variables The variables to show, as for [plot.ergodic_fit()]. By default, the 12 with the
#'   lowest p-values.
#' @param ... Unused. Later arguments must be named.
#' @param bins The number of bars. By default 5, 10 or 20, to suit the number of replications.
#' @return A ggplot.
#' @examples
#' model <- bayes_model(
#'   function(mu, y) dnorm(y, mu, log = TRUE), function(mu) dnorm(mu, log = TRUE),
#'   draw_prior = function() list(mu = rnorm(1)), data = list(y = numeric(8))
#' )
#' plot(sbc(model, function(mu) list(y = rnorm(8, mu, 3)), replications = 50, seed = 1))
#' @export
plot.ergodic_sbc <- function(x, type = "ranks", variables = NULL, ..., bins = NULL) {
  check_plot_options(...)
  check_choice(type, "type", "ranks")
  count <- nrow(x$ranks)
  bins <- check_bins(bins %||% c(5, 10, 20)[findInterval(count, c(0, 100, 400))])
  names <- colnames(x$ranks)
  if (is.null(variables) && length(names) > usual_panels) names <- names[order(x$p_value)]
  variables <- choose_variables(names, variables)
  breaks <- unique(round(seq(0, x$max_rank + 1, length.out = bins + 1))) - 0.5
  # Bars may span unequal numbers of ranks, so each has its own band.
  chances <- diff(breaks) / (x$max_rank + 1)
  bars <- stack_frames(variables, "variable", function(variable) {
    data.frame(
      from = breaks[-length(breaks)], to = breaks[-1L],
      replications = tabulate(findInterval(x$ranks[, variable], breaks), length(chances)),
      lower = stats::qbinom(0.005, count, chances), upper = stats::qbinom(0.995, count, chances)
    )
  })
  caption <- c(attr(variables, "caption"), "With uniform ranks, 99% of bars end in the grey band.")
  new_plot(bars, "rank of the true value", "replications", caption) +
    histogram_bars("replications") +
    ggplot2::geom_rect(
      columns_aes(xmin = "from", xmax = "to", ymin = "lower", ymax = "upper"), alpha = 0.2
    ) +
    ggplot2::expand_limits(y = 0) +
    ggplot2::facet_wrap("variable")
}

#' @rdname plot.ergodic_sbc
#' @method autoplot ergodic_sbc
#' @rawNamespace S3method(ggplot2::autoplot, ergodic_sbc)
autoplot.ergodic_sbc <- function(object, ...) plot(object, ...) # nolint: object_name_linter.
