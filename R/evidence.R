# A model's evidence needs a prior that is normalised within its bounds. `-mu^2 / 2` is not, and nor
# is `dcauchy()` with `lower = 0`. Here that is done by quadrature, for methods whose own error is
# small. `smc()` can afford a second run on the prior instead, which serves any prior.

# What to subtract from the log of a target's integral for its evidence. A prior that cannot be
# integrated here is taken at its word, unless bounds or an order cut it short. That gives `NA`, as
# does one that has no integral. Call it inside `with_seed()`.
log_prior_mass <- function(target) {
  if (is.null(target$log_prior)) {
    return(0)
  }
  most_variables <- 20L
  support <- target$support
  start <- target$parameters$start
  prior <- prior_routine(target)
  peak <- as.double(prior$example_output)
  change <- function(index, step) {
    value_in_r(prior, replace(start, index, start[index] + step)) - peak
  }
  ends <- cbind(support$lower, support$upper) - start

  is_plain <- all(length(start) <= most_variables, support$kinds == "bounds", is.finite(peak))
  if (is_plain && is_separable(change, ends)) {
    integrate_axes <- function(search) {
      vapply(seq_along(start), function(index) {
        along <- function(steps) {
          unwrap(rust_evaluate_along(search$routine, start, index, start[[index]] + steps)) - peak
        }
        log_mass_along(along, ends[index, ], -start[index])
      }, 0)
    }
    # The points are our own, so a prior that does not compile stays in R, quietly.
    compiled <- if (target$engine != "R") prepare_if_compiles(prior, target$engine)
    masses <- explore(integrate_axes, list(routine = lenient_routine(compiled %||% prior)))
    total <- peak + sum(masses)
    return(if (!is.finite(total)) NA_real_ else if (abs(total) < 1e-3) 0 else total)
  }
  if (is_cut_short(target, change, ends)) NA_real_ else 0
}

# Whether the prior is still positive beyond a bound, or with an ordered parameter reversed.
is_cut_short <- function(target, change, ends) {
  start <- target$parameters$start
  is_cut <- function(index) {
    beyond <- (1 + 1e-6) * ends[index, is.finite(ends[index, ])]
    any(is.finite(vapply(beyond, change, 0, index = index)))
  }
  is_sorted <- function(block) {
    index <- block_places(target$parameters, block)
    length(index) > 1L && is.finite(change(index, rev(start[index]) - start[index]))
  }
  ordered <- which(target$support$kinds %in% c("ordered", "positive_ordered"))
  length(c(Find(is_cut, seq_along(start)), Find(is_sorted, ordered))) > 0L
}

# Whether moving all the variables changes the log prior by the sum of moving each, so that its
# integral is the product of those along each axis.
is_separable <- function(change, ends) {
  all <- seq_len(nrow(ends))
  agrees_along <- function(steps) {
    steps <- steps * (0.1 + 0.8 * spread(length(all)))
    isTRUE(all.equal(change(all, steps), sum(mapply(change, all, steps)), tolerance = 1e-8))
  }
  length(all) == 1L || agrees_along(pmin(ends[, 2L], 1)) && agrees_along(pmax(ends[, 1L], -10))
}

# The log of the integral of `exp(along(step))` between the `ends`, taken outwards from each peak.
log_mass_along <- function(along, ends, zero) {
  peaks <- find_peaks(along, ends, zero)
  edges <- c(ends[1L], peaks[-1L] - diff(peaks) / 2, ends[2L])
  is_bound <- is.finite(edges) & edges %in% ends
  from_peak <- function(peak, edge) {
    height <- along(peak)
    around <- function(steps) along(peak + steps) - height
    end <- edges[edge] - peak
    rises <- is_bound[edge] && isTRUE(around((1 - sliver) * end) > 0)
    height + if (rises) log_mass_to_bound(around, end) else log(mass_towards(around, end))
  }
  log_sum_exp(mapply(from_peak, rep(peaks, 2L), c(seq_along(peaks), seq_along(peaks) + 1L)))
}

# The steps to the peaks that show on a fine logarithmic grid around the variable's `zero`, where
# the spike of a mixture usually is. With none, the start serves.
find_peaks <- function(along, ends, zero) {
  most_peaks <- 50L
  distances <- 10^seq(-4, 6, by = 1 / 128)
  steps <- zero + c(-rev(distances), 0, distances)
  steps <- steps[steps > ends[1L] & steps < ends[2L] & abs(steps) > 1e-12 * abs(zero)]
  steps <- c(steps[steps < 0], 0, steps[steps > 0])
  heights <- along(steps)
  # A pole, such as a horseshoe's, is left between two peaks.
  heights[!is.finite(heights)] <- -Inf
  # Heights that differ by rounding are one level, which is a peak if both its neighbours are lower.
  lasts <- cumsum(rle(floor(1e8 * heights))$lengths)
  rises <- diff(heights[lasts]) > 0
  tops <- which(rises[-length(rises)] & !rises[-1L]) + 1L
  tops <- sort(utils::head(tops[order(-heights[lasts[tops]])], most_peaks))
  peaks <- vapply(tops, function(level) {
    top <- (lasts[level - 1L] + 1L + lasts[level]) %/% 2L
    sides <- c(lasts[level - 1L], lasts[level] + 1L)
    if (!all(is.finite(heights[sides]))) {
      return(steps[top])
    }
    best <- suppressWarnings(stats::optimize(along, steps[sides], maximum = TRUE))
    if (isTRUE(best$objective > heights[top])) best$maximum else steps[top]
  }, 0)
  if (length(peaks)) peaks else 0
}

# The share of the way to a bound within which a density is taken to be a power of the distance.
sliver <- 1e-10

# The log of `mass_towards()`, for a density that rises to a bound, perhaps without limit as
# `dgamma(x, 0.5)` does. It is integrated over the log of the distance from the bound.
log_mass_to_bound <- function(along, end) {
  log_density <- function(u) along(end * (1 - exp(u))) + u
  heights <- log_density(log(sliver) + 0:1)
  power <- diff(heights)
  if (!isTRUE(power > 1e-4)) {
    return(NA_real_)
  }
  density <- function(u) pmax(exp(log_density(u) - heights[1L]), 0, na.rm = TRUE)
  heights[1L] + log(abs(end) * (1 / power + integral(density, log(sliver), 0)))
}

integral <- function(f, from, to) {
  if (from == to) {
    return(0)
  }
  tryCatch(stats::integrate(f, from, to)$value, error = function(error) NA_real_)
}

# The integral of `exp(along(step))` from 0 to `end`, or `NA`. It is split where the density has
# fallen away, so that the quadrature cannot miss a narrow or a distant peak.
mass_towards <- function(along, end) {
  if (end == 0) {
    return(0)
  }
  density <- function(steps) pmax(exp(along(sign(end) * steps)), 0, na.rm = TRUE)
  has_fallen <- function(step) step >= abs(end) || density(step) < 0.01
  reach <- 1
  while (reach > 1e-30 && has_fallen(reach / 4)) reach <- reach / 4
  while (reach < 1e30 && !has_fallen(reach)) reach <- reach * 4
  if (reach >= 1e30) {
    return(NA_real_)
  }
  reach <- min(reach, abs(end))
  # The tail is mapped to a finite range, by the reciprocal of the step.
  near <- integral(function(share) density(share * reach), 0, 1)
  far <- integral(function(u) density(reach / (1 - u)) / (1 - u)^2, 0, 1 - reach / abs(end))
  reach * (near + far)
}
