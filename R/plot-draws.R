# Plots of one variable at a time, for a named list of fits.

plot_traces <- function(fits, variables, ...) {
  check_plot_options(...)
  variables <- choose_fit_variables(fits, variables)
  lines <- stack_variables(fits, variables, function(fit, variable) {
    stack_chains(variable_draws(fit, variable), function(values) {
      kept <- extremes_of_stretches(values)
      data.frame(draw = kept, value = values[kept])
    })
  })
  ticks <- stack_frames(fits, "fit", function(fit) {
    data.frame(draw = (divergent_draws(fit) - 1L) %% nrow(fit$draws) + 1L)
  })
  caption <- c(attr(variables, "caption"), if (nrow(ticks)) "Red ticks mark divergences.")
  new_plot(lines, "draw", value_label(lines), caption) +
    chain_lines(lines, "draw", "value", linewidth = 0.25, alpha = 0.8) +
    ggplot2::geom_rug(
      columns_aes(x = "draw"), ticks, colour = plot_colours[["alarm"]],
      length = ggplot2::unit(2, "mm")
    ) +
    ggplot2::scale_x_continuous(n.breaks = 4L, labels = format_counts) +
    facet_variables(lines, "y")
}

stack_chains <- function(draws, make) {
  stack_frames(seq_len(ncol(draws)), "chain", function(chain) make(draws[, chain]))
}

# The positions of the lowest and highest value of each stretch. At a screen's resolution, a line
# through these looks like a line through them all.
extremes_of_stretches <- function(values, stretches = 500L) {
  count <- length(values)
  if (count <= 2L * stretches) {
    return(seq_len(count))
  }
  ends <- round(seq(0, count, length.out = stretches + 1L))
  extremes <- lapply(seq_len(stretches), function(stretch) {
    part <- values[(ends[stretch] + 1):ends[stretch + 1L]]
    ends[stretch] + c(which.min(part), which.max(part))
  })
  sort(unique(c(1, unlist(extremes), count)))
}

# Rows of `as.matrix(fit)`. The `trajectories` of `pmmh()` are something else.
divergent_draws <- function(fit) {
  record <- fit[["trajectories"]]
  rows <- if (is.data.frame(record)) which(record$divergent__ > 0) else integer()
  rows[evenly_spaced(length(rows))]
}

chain_lines <- function(data, x, y, ...) {
  chains <- nlevels(data$chain)
  colours <- if (chains == 1L) plot_colours[["main"]] else grDevices::hcl.colors(chains + 1L)
  legend <- ggplot2::guide_legend(nrow = 1L, override.aes = list(linewidth = 1, alpha = 1))
  list(
    ggplot2::geom_line(columns_aes(x = x, y = y, colour = "chain"), na.rm = TRUE, ...),
    ggplot2::scale_colour_manual(values = colours, guide = if (chains %in% 2:8) legend else "none")
  )
}

plot_histograms <- function(fits, variables, ..., bins = 40) {
  check_plot_options(...)
  bins <- check_bins(bins)
  variables <- choose_fit_variables(fits, variables)
  bars <- stack_variables(fits, variables, function(fit, variable) {
    sample <- variable_sample(fit, variable)
    histogram_frame(sample$values, sample$weights, bins)
  })
  caption <- c(attr(variables, "caption"), omitted_caption(bars))
  new_plot(bars, value_label(bars), "density", caption) +
    histogram_bars() +
    ggplot2::expand_limits(y = 0) +
    facet_variables(bars, "x")
}

plot_intervals <- function(fits, variables, ...) {
  check_plot_options(...)
  variables <- choose_fit_variables(fits, variables, 1000L)
  probs <- c(q5 = 0.05, q25 = 0.25, median = 0.5, q75 = 0.75, q95 = 0.95)
  ranges <- stack_variables(fits, variables, function(fit, variable) {
    quantiles <- stats::quantile(variable_draws(fit, variable), probs, na.rm = TRUE, names = FALSE)
    list2DF(as.list(stats::setNames(quantiles, names(probs))))
  })
  count <- length(variables) * length(fits)
  weight <- max(min(1, 40 / count), 0.15)
  apart <- ggplot2::position_dodge(0.6)
  interval <- function(from, to, width) {
    ggplot2::geom_linerange(
      columns_aes(y = "variable", xmin = from, xmax = to, colour = "fit"),
      linewidth = width, position = apart, na.rm = TRUE
    )
  }
  is_one <- length(fits) == 1L
  colours <- if (is_one) plot_colours[["main"]] else grDevices::hcl.colors(length(fits), "Dark 3")
  caption <- c(attr(variables, "caption"), "Medians, with 50% and 90% intervals.")
  new_plot(ranges, NULL, NULL, caption, colour = NULL) +
    interval("q5", "q95", 0.5 * weight) +
    interval("q25", "q75", 1.6 * weight) +
    ggplot2::geom_point(
      columns_aes(x = "median", y = "variable", group = "fit"),
      size = 1.8 * weight, stroke = 0.3, position = apart, na.rm = TRUE
    ) +
    ggplot2::scale_y_discrete(
      limits = rev(variables), breaks = variables[evenly_spaced(length(variables), 20L)],
      expand = ggplot2::expansion(0.01, 0.6)
    ) +
    ggplot2::scale_colour_manual(values = colours, guide = if (is_one) "none" else "legend")
}

plot_autocorrelations <- function(fits, variables, ..., lags = 40) {
  check_plot_options(...)
  lags <- check_count(lags, "lags", max = 10000)
  variables <- choose_fit_variables(fits, variables)
  lines <- stack_variables(fits, variables, function(fit, variable) {
    stack_chains(variable_draws(fit, variable), function(values) {
      found <- c(stats::acf(values, lags, plot = FALSE, na.action = stats::na.pass)$acf)
      # A chain that never moves has no variance to divide by, and forgets nothing.
      if (isTRUE(all(values == values[1L]))) found[] <- 1
      data.frame(lag = seq_along(found) - 1L, autocorrelation = found)
    })
  })
  label <- paste(c("autocorrelation", value_label(lines)), collapse = " of ")
  new_plot(lines, "lag", label, attr(variables, "caption")) +
    ggplot2::geom_hline(yintercept = 0, colour = plot_colours[["guide"]], linewidth = 0.3) +
    chain_lines(lines, "lag", "autocorrelation") +
    facet_variables(lines, "y")
}
