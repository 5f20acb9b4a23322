#' Plot a particle filter
#'
#' | `type` | shows |
#' |---|---|
#' | `"bands"` | Each variable's mean over time, between the outermost of the filter's `probs`. |
#' | `"particles"` | Histograms of the stages of one step, at a time in the filter's `keep`. |
#' | `"ess"` | The effective sample size over time, and the level that triggers resampling. |
#' | `"paths"` | Up to 100 of the smoothed `trajectories`. |
#'
#' The stages are the particles as predicted and as filtered, after those of the time before if you
#' kept that too. Without two `probs`, a band is two standard deviations each way. Bands over more
#' than 2,000 times show that many, evenly spaced.
#'
#' @param x,object The result of [particle_filter()].
#' @param type The kind of plot.
#' @param variables The variables to show, as for [plot.ergodic_fit()].
#' @param ... For `"particles"`, the `time`, which is by default the last one kept, and `bins`.
#' @return A ggplot.
#' @examples
#' level <- state_space(
#'   initial = function(n) rnorm(n, 1100, 100),
#'   transition = function(level, t) level + rnorm(length(level), 0, 38),
#'   log_lik = function(y, level, t) dnorm(y, level, 123, log = TRUE)
#' )
#' run <- particle_filter(level, Nile, keep = 28:29, seed = 1)
#' plot(run) + ggplot2::annotate("point", x = seq_along(Nile), y = c(Nile))
#' plot(run, "particles")
#' @export
plot.ergodic_filter <- function(x, type = "bands", variables = NULL, ...) {
  plots <- list(
    bands = plot_bands, particles = plot_particles, ess = plot_filter_ess, paths = plot_paths
  )
  plots[[check_choice(type, "type", names(plots))]](x, variables, ...)
}

#' @rdname plot.ergodic_filter
#' @method autoplot ergodic_filter
#' @rawNamespace S3method(ggplot2::autoplot, ergodic_filter)
autoplot.ergodic_filter <- function(object, ...) plot(object, ...) # nolint: object_name_linter.

plot_bands <- function(filter, variables, ...) {
  check_plot_options(...)
  states <- filter$states
  variables <- choose_variables(unique(states$variable), variables)
  probs <- filter$settings$probs
  if (length(probs) >= 2L) {
    ends <- 100 * range(probs)
    states[c("lower", "upper")] <- states[paste0("q", ends)]
    meaning <- paste0("The mean, between the ", ends[1L], "% and ", ends[2L], "% quantiles.")
  } else {
    states[c("lower", "upper")] <- list(states$mean - 2 * states$sd, states$mean + 2 * states$sd)
    meaning <- "The mean, with two standard deviations each way."
  }
  bands <- stack_frames(variables, "variable", function(variable) {
    rows <- which(states$variable == variable & !is.na(states$mean))
    states[rows[evenly_spaced(length(rows))], c("time", "mean", "lower", "upper")]
  })
  if (!nrow(bands)) abort_plot("bands", "a time with particles left", "Check the model.")
  new_plot(bands, "time", NULL, c(attr(variables, "caption"), meaning)) +
    ggplot2::geom_ribbon(
      columns_aes(x = "time", ymin = "lower", ymax = "upper"), fill = plot_colours[["light"]]
    ) +
    ggplot2::geom_line(columns_aes(x = "time", y = "mean"), colour = plot_colours[["main"]]) +
    facet_over_time(variables)
}

facet_over_time <- function(variables) {
  ggplot2::facet_wrap("variable", scales = "free_y", ncol = ceiling(length(variables) / 4))
}

plot_particles <- function(filter, variables, ..., time = NULL, bins = 40) {
  check_plot_options(...)
  bins <- check_bins(bins)
  kept <- filter$particles
  if (!length(kept)) abort_plot("particles", "kept particles", "Run the filter with `keep`.")
  times <- as.integer(names(kept))
  time <- time %||% max(times)
  if (!is_number(time) || !time %in% times) {
    abort_argument("time", paste("one that was kept:", toString(times, width = 60L)), time)
  }
  at <- function(time) kept[times == time][1L][[1L]]
  label <- function(time) if (time == 0) "prior" else paste("filtered at", format_count(time))
  stages <- list(at(time - 1)$filtered, if (time > 0) at(time)$predicted, at(time)$filtered)
  names(stages) <- c(label(time - 1), paste("predicted for", format_count(time)), label(time))

  names <- unique(filter$states$variable)
  variables <- choose_variables(names, variables, 4L)
  bars <- stack_frames(Filter(length, stages), "stage", function(stage) {
    values <- cbind(stage$x, stage$derived)
    # The prior has no derived quantities.
    known <- intersect(variables, names[seq_len(ncol(values))])
    if (!length(known)) {
      return(data.frame(histogram_frame(0), variable = factor(NA))[0L, ])
    }
    stack_frames(known, "variable", function(variable) {
      histogram_frame(values[, match(variable, names)], stage$weights, bins)
    })
  })
  if (!nrow(bars)) abort_plot("particles", "a variable of the state at time 0", "Choose another.")
  # A row of panels shares one axis, but its variables have different units.
  bars$height <- bars$density / stats::ave(bars$density, bars$variable, FUN = max)
  new_plot(bars, NULL, "density", c(attr(variables, "caption"), omitted_caption(bars))) +
    histogram_bars("height") +
    ggplot2::scale_y_continuous(limits = c(0, 1), breaks = NULL) +
    ggplot2::facet_grid(stage ~ variable, scales = "free_x")
}

plot_filter_ess <- function(filter, variables, ...) {
  check_plot_options(...)
  check_no_variables(variables)
  states <- filter$states[filter$states$variable == filter$states$variable[1L], c("time", "ess")]
  threshold <- filter$settings$resample_below * filter$settings$particles
  caption <- "Particles are resampled below the dashed line."
  new_plot(states[extremes_of_stretches(states$ess), ], "time", "effective sample size", caption) +
    ggplot2::geom_hline(yintercept = threshold, colour = plot_colours[["guide"]], linetype = 2L) +
    ggplot2::geom_line(
      columns_aes(x = "time", y = "ess"), colour = plot_colours[["main"]], na.rm = TRUE
    ) +
    ggplot2::scale_y_continuous(limits = c(0, NA), labels = format_counts)
}

# `result` is a filter, or a fit from `pmmh()`.
plot_paths <- function(result, variables, ...) {
  check_plot_options(...)
  paths <- result[["trajectories"]]
  if (!is.array(paths)) {
    abort_plot("paths", "paths of a state", "Run a filter or `pmmh()` with `trajectories`.")
  }
  variables <- choose_variables(dimnames(paths)$variable, variables)
  shown <- evenly_spaced(nrow(paths), 100L)
  times <- evenly_spaced(ncol(paths), 1000L)
  lines <- stack_frames(variables, "variable", function(variable) {
    data.frame(
      path = shown, time = rep(as.double(colnames(paths)[times]), each = length(shown)),
      value = c(paths[shown, times, variable])
    )
  })
  new_plot(lines, "time", NULL, attr(variables, "caption")) +
    ggplot2::geom_line(
      columns_aes(x = "time", y = "value", group = "path"), colour = plot_colours[["main"]],
      alpha = max(0.15, 1 / sqrt(length(shown))), linewidth = 0.3, na.rm = TRUE
    ) +
    facet_over_time(variables)
}
