# What all plots share. Each reduces its result to a small data frame first, so ggplot2's work does
# not grow with the run. None draws a random number, and ggplot2 loads only when one is made.

usual_panels <- 12L
most_points <- 2000L
plot_colours <- c(main = "#2c6e9b", light = "#9dc3dd", alarm = "#d1361f", guide = "grey35")

# Mappings belong to the layers, so that a user's own layer inherits none.
new_plot <- function(data, x, y, caption = NULL, ...) {
  caption <- if (length(caption)) paste(caption, collapse = " ")
  ggplot2::ggplot(data) +
    ggplot2::labs(x = x, y = y, caption = caption, ...) +
    ggplot2::theme_bw() +
    ggplot2::theme(
      panel.grid = ggplot2::element_blank(), legend.position = "bottom",
      strip.background = ggplot2::element_rect(fill = "grey94")
    )
}

# A mapping from aesthetics to the columns that these strings name.
columns_aes <- function(...) ggplot2::aes(!!!lapply(c(...), as.name))

# A panel for each `variable`, and for each `fit` if there are several. Fits share the scale along
# `value_axis`, which is "x" or "y", so that they can be compared.
facet_variables <- function(data, value_axis) {
  if (nlevels(data$fit) <= 1L) {
    ggplot2::facet_wrap("variable", scales = if (value_axis == "x") "free" else "free_y")
  } else if (nlevels(data$variable) == 1L) {
    ggplot2::facet_wrap("fit", scales = if (value_axis == "x") "free_y" else "free_x")
  } else {
    ggplot2::facet_grid(if (value_axis == "x") fit ~ variable else variable ~ fit, scales = "free")
  }
}

# The axis is named for a lone variable where the panels are named for fits.
value_label <- function(data) {
  if (nlevels(data$fit) > 1L && nlevels(data$variable) == 1L) levels(data$variable)
}

# The names among `available` that a user asks for, or else the first `usual`, with a "caption" that
# says so. Whole parameters may stand for hundreds, so they give at most three times as many.
choose_variables <- function(available, variables, usual = usual_panels) {
  first <- function(names, most) {
    caption <- if (length(names) > most) {
      paste0("Showing ", format_count(most), " of ", count_of(length(names), "variable"), ".")
    }
    structure(names[seq_len(min(length(names), most))], caption = caption)
  }
  if (is.null(variables)) {
    return(first(available, usual))
  }
  if (is.numeric(variables) && length(variables) && all(variables %in% seq_along(available))) {
    return(unique(available[variables]))
  }
  if (!is.character(variables) || !length(variables)) {
    wanted <- paste("names, or positions from 1 to", length(available))
    abort_argument("variables", wanted, variables)
  }
  parameters <- sub("[[].*", "", available)
  unknown <- setdiff(variables, c(available, parameters))
  if (length(unknown)) {
    abort(
      "argument", "There is no variable ", code(unknown), ".\nChoose from ", code(available), "."
    )
  }
  called <- function(name) available[available == name | parameters == name]
  first(unique(unlist(lapply(variables, called))), max(3L * usual, length(variables)))
}

choose_fit_variables <- function(fits, variables, usual = usual_panels) {
  shared <- Reduce(intersect, lapply(fits, fit_variables))
  if (!length(shared)) {
    abort("argument", "These fits have no variable in common.\nPlot them one at a time.")
  }
  choose_variables(shared, variables, usual)
}

# One variable's draws, with a column for each chain.
variable_draws <- function(fit, variable) {
  values <- draws_column(fit$draws, match(variable, fit_variables(fit)))
  matrix(values, ncol = ncol(fit$draws))
}

# A variable's `values`, and their `weights` if the fit has them.
variable_sample <- function(fit, variable) {
  weighted <- fit[["weighted"]]
  list(
    values = draws_column(weighted %||% fit$draws, match(variable, fit_variables(fit))),
    weights = if (!is.null(weighted)) weights_of(weighted)
  )
}

# Binds the data frames `make(item)`, with a factor `column` that holds each item's name.
stack_frames <- function(items, column, make) {
  labels <- as.character(names(items) %||% items)
  frames <- lapply(unname(items), make)
  stacked <- list2DF(do.call(Map, c(list(c), frames)))
  stacked[[column]] <- factor(rep(labels, vapply(frames, nrow, 0L)), labels)
  stacked
}

# The same for `make(fit, variable)`.
stack_variables <- function(fits, variables, make) {
  stack_frames(fits, "fit", function(fit) {
    stack_frames(variables, "variable", function(variable) make(fit, variable))
  })
}

# Labels such as "20k", which fit under narrow panels.
format_counts <- function(counts) {
  power <- findInterval(max(counts, 0, na.rm = TRUE), c(1e4, 1e6))
  paste0(counts / 1000^power, ifelse(counts == 0, "", c("", "k", "M")[power + 1L]))
}

evenly_spaced <- function(count, most = most_points) {
  if (count <= most) seq_len(count) else round(seq(1, count, length.out = most))
}

# Bars `from` and `to`, whose `density` is a share of all the finite values, so that bars which
# leave out far outliers are still to scale. `omitted` is the share that they leave out.
histogram_frame <- function(values, weights = NULL, bins = 40) {
  weights <- weights %||% rep(1, length(values))
  is_kept <- is.finite(values) & weights > 0
  undefined <- sum(weights[!is_kept]) / sum(weights)
  if (!any(is_kept)) {
    return(data.frame(from = 0, to = 1, density = 0, omitted = 1))
  }
  values <- values[is_kept]
  weights <- proportions(weights[is_kept])
  breaks <- histogram_breaks(values, weights, bins)
  cells <- findInterval(values, breaks, rightmost.closed = TRUE)
  # Cell 0 is below the bars, and the last is above them.
  shares <- c(rowsum(c(weights, numeric(length(breaks) + 1L)), c(cells, 0:length(breaks))))
  ends <- c(1L, length(shares))
  data.frame(
    from = breaks[-length(breaks)], to = breaks[-1L], density = shares[-ends] / diff(breaks),
    omitted = undefined + (1 - undefined) * sum(shares[ends])
  )
}

histogram_breaks <- function(values, weights, bins) {
  order <- order(values)
  reach <- cumsum(weights[order])
  central <- function(tail) values[order[findInterval(c(tail, 1 - tail), reach) + 1L]]
  # Draws of next to no weight should not stretch the axis.
  limits <- central(1e-5)
  bulk <- central(0.005)
  if (diff(bulk) > 0) {
    is_far <- abs(limits - bulk) > diff(bulk)
    limits[is_far] <- bulk[is_far]
  }
  if (all(values == round(values)) && max(abs(limits)) < 1e15) {
    # Bars that held unequal counts of whole numbers would show a pattern that is not there.
    width <- ceiling((diff(limits) + 1) / bins)
    return(limits[1L] - 0.5 + width * 0:ceiling((diff(limits) + 1) / width))
  }
  if (diff(limits) == 0) {
    return(limits + c(-1, 1) * abs(limits) / 100)
  }
  unique(seq(limits[1L], limits[2L], length.out = bins + 1))
}

histogram_bars <- function(height = "density") {
  ggplot2::geom_rect(
    columns_aes(xmin = "from", xmax = "to", ymax = height), ymin = 0,
    fill = plot_colours[["light"]], colour = plot_colours[["main"]], linewidth = 0.15
  )
}

omitted_caption <- function(bars) {
  most <- max(bars$omitted)
  if (most >= 1e-4) {
    paste0("Up to ", signif(100 * most, 2L), "% of the draws are far outliers or not finite.")
  }
}

check_bins <- function(bins) check_count(bins, "bins", max = 10000)

abort_plot <- function(type, lacks, mend) {
  abort("argument", "A plot of type \"", type, "\" needs ", lacks, ".\n", mend)
}

# `...` holds what the plot has not taken, which is often an argument of base graphics.
check_plot_options <- function(...) {
  if (...length()) {
    abort(
      "unused_argument", first_option(...), " is not used by this plot.\n",
      "To change its look, add to the result, as in `plot(fit) + ggplot2::labs(title = \"Mine\")`."
    )
  }
}

check_no_variables <- function(variables) {
  if (!is.null(variables)) check_plot_options(variables = variables)
}
