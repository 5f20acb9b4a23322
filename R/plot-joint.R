# Plots of one variable against another.

# The draws of `x` and `y` to show, with the divergent ones last so that they lie on top.
scatter_frame <- function(fit, x, y) {
  divergent <- divergent_draws(fit)
  rows <- c(setdiff(evenly_spaced(count_draws(fit$draws)), divergent), divergent)
  data.frame(
    x = variable_draws(fit, x)[rows], y = variable_draws(fit, y)[rows],
    divergent = rows %in% divergent
  )
}

scatter_points <- function(points) {
  layer <- function(rows, ...) {
    mapping <- columns_aes(x = "x", y = "y")
    ggplot2::geom_point(mapping, points[rows, ], shape = 16, na.rm = TRUE, ...)
  }
  list(
    layer(!points$divergent, colour = plot_colours[["main"]], alpha = 0.35, size = 0.8),
    layer(points$divergent, colour = plot_colours[["alarm"]], size = 1.3)
  )
}

divergence_caption <- function(points) if (any(points$divergent)) "Red draws diverged."

plot_pairs <- function(fit, variables, ...) {
  check_plot_options(...)
  variables <- choose_variables(fit_variables(fit), variables, 4L)
  if (!length(variables) %in% 2:12) abort_plot("pairs", "2 to 12 variables", "Give `variables`.")
  pairs <- utils::combn(as.vector(variables), 2L)
  points <- stack_frames(seq_len(ncol(pairs)), "pair", function(pair) {
    scatter_frame(fit, pairs[1L, pair], pairs[2L, pair])
  })
  points$across <- factor(pairs[1L, points$pair], variables)
  points$down <- factor(pairs[2L, points$pair], variables)
  # Only the panels below the diagonal are used, so only they get a frame.
  used <- points[!duplicated(points$pair), ]
  new_plot(points, NULL, NULL, c(attr(variables, "caption"), divergence_caption(points))) +
    ggplot2::geom_rect(
      data = used, xmin = -Inf, xmax = Inf, ymin = -Inf, ymax = Inf, fill = NA, colour = "grey20"
    ) +
    scatter_points(points) +
    ggplot2::facet_grid(down ~ across, scales = "free", switch = "both") +
    ggplot2::theme(
      panel.border = ggplot2::element_blank(), strip.background = ggplot2::element_blank(),
      strip.placement = "outside"
    )
}

plot_contours <- function(fits, variables, ..., limits = NULL) {
  check_plot_options(...)
  for (fit in fits) check_planar_target(fit[["target"]])
  variables <- choose_fit_variables(fits, variables)
  if (length(variables) != 2L) abort_plot("contour", "both variables", "Leave `variables` out.")
  points <- stack_frames(fits, "fit", function(fit) {
    scatter_frame(fit, variables[1L], variables[2L])
  })
  limits <- check_limits(limits %||% contour_limits(fits, variables), variables)
  lines <- stack_frames(fits, "fit", function(fit) contour_frame(fit, variables, limits))
  caption <- c("Contours hold 50%, 90% and 99% of the mass in view.", divergence_caption(points))
  new_plot(points, variables[1L], variables[2L], caption) +
    scatter_points(points) +
    ggplot2::geom_path(columns_aes(x = "x", y = "y", group = "piece"), lines, linewidth = 0.3) +
    ggplot2::coord_cartesian(limits[[1L]], limits[[2L]]) +
    if (length(fits) > 1L) ggplot2::facet_wrap("fit")
}

# With more variables, a slice through the density would not be the density of the plotted draws.
check_planar_target <- function(target) {
  is_planar <- inherits(target, "ergodic_target") && target$parameters$size == 2L &&
    all(target$support$kinds == "bounds")
  if (!is_planar) {
    abort_plot(
      "contour", "a log density of exactly two variables, with no `constraint`",
      "Use `type = \"pairs\"`."
    )
  }
}

check_limits <- function(limits, variables) {
  is_range <- function(x) is.numeric(x) && length(x) == 2L && all(is.finite(x)) && x[1L] < x[2L]
  if (!is.list(limits) || length(limits) != 2L || !all(vapply(limits, is_range, NA))) {
    abort_argument("limits", "a list of two ranges, such as `list(c(-3, 3), c(0, 10))`", limits)
  }
  if (setequal(names(limits), variables)) limits[variables] else limits
}

# Wide enough for nearly all draws of every fit, and for any mode that a search found.
contour_limits <- function(fits, variables) {
  lapply(variables, function(variable) {
    reach <- range(unlist(lapply(fits, function(fit) {
      draws <- variable_draws(fit, variable)
      modes <- fit[["modes"]]$place[, match(variable, fit_variables(fit))]
      c(stats::quantile(draws, c(0.001, 0.999), na.rm = TRUE), modes)
    })))
    reach + c(-1, 1) * if (diff(reach) > 0) 0.15 * diff(reach) else max(abs(reach), 1)
  })
}

# The outlines of the target's highest-density regions within `limits`.
contour_frame <- function(fit, variables, limits) {
  target <- fit$target
  order <- match(variables, fit_variables(fit))
  cells <- if (fit$engine == "R") 40L else 120L
  axes <- Map(function(limits, index) {
    from <- max(limits[1L], target$support$lower[index])
    to <- min(limits[2L], target$support$upper[index])
    from + (to - from) * (seq_len(cells) - 0.5) / cells
  }, limits, order)
  is_inside <- !any(vapply(axes, is.unsorted, NA, strictly = TRUE))
  heights <- if (is_inside) grid_log_densities(target, fit$engine, axes, order)
  pieces <- if (any(is.finite(heights))) {
    density <- exp(heights - max(heights))
    sorted <- sort(density, decreasing = TRUE)
    levels <- sorted[findInterval(c(0.5, 0.9, 0.99), cumsum(proportions(sorted))) + 1L]
    # A flat density has no contours, which is no cause for a warning.
    suppressWarnings(grDevices::contourLines(axes[[1L]], axes[[2L]], density, levels = levels))
  }
  along <- function(axis) as.double(unlist(lapply(pieces, `[[`, axis)))
  sizes <- lengths(lapply(pieces, `[[`, "x"))
  data.frame(x = along("x"), y = along("y"), piece = rep(seq_along(pieces), sizes))
}

# The grid reaches where no chain went, so an error or `NaN` there counts as zero density.
grid_log_densities <- function(target, engine, axes, order) {
  target$engine <- engine
  points <- unname(as.matrix(expand.grid(axes)))[, order]
  heights <- with_seed(1L, suppressWarnings({
    log_density <- density_function(target)
    apply(points, 1L, function(at) tryCatch(log_density(at), error = function(error) -Inf))
  }))
  matrix(replace(heights, !is.finite(heights), -Inf), length(axes[[1L]]))
}
