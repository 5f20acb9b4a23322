#' The truncated normal distribution
#'
#' Its density, and random draws. Both stay accurate in far tails and narrow intervals, recycle
#' their arguments, and compile inside your functions. [set.seed()] reproduces the draws.
#'
#' @param x The values.
#' @param n The number of draws, or a vector of that length.
#' @param mean,sd Those of the normal distribution before it is truncated.
#' @param lower,upper The ends of the interval, which may be infinite.
#' @param log Whether to return the log of the density.
#' @return A numeric vector. As for R's own distributions, it holds `NaN`, with a warning, where the
#'   parameters are invalid.
#' @references Robert (1995). Simulation of truncated normal variables. *Statistics and Computing*
#'   5, 121-125.
#' @examples
#' # Rejection from the whole normal would accept one proposal in 10^349.
#' x <- rtruncnormal(10000, lower = 40)
#' hist(x, freq = FALSE)
#' curve(dtruncnormal(x, lower = 40), add = TRUE)
#' @export
dtruncnormal <- function(x, mean = 0, sd = 1, lower = -Inf, upper = Inf, log = FALSE) {
  check_given(x, "x", "numbers")
  if (!is_numbers(x)) abort_argument("x", "numeric", x)
  parameters <- check_truncation(mean, sd, lower, upper)
  log <- check_flag(log, "log")
  density <- with(parameters, truncated_log_density(as.double(x), mean, sd, lower, upper))
  if (length(density) == length(x)) attributes(density) <- attributes(x)
  if (log) density else exp(density)
}

#' @rdname dtruncnormal
#' @export
rtruncnormal <- function(n, mean = 0, sd = 1, lower = -Inf, upper = Inf) {
  check_given(n, "n", "the number of draws")
  n <- if (length(n) == 1L) check_count(n, "n", min = 0) else length(n)
  check_result_size(8 * n, "Ask for fewer draws.")
  parameters <- check_truncation(mean, sd, lower, upper)
  if (isTRUE(session$is_replaying)) {
    each <- do.call(cbind, lapply(parameters, rep_len, n))
    return(vapply(seq_len(n), function(row) replay_truncated_normal(each[row, ]), 0))
  }
  draw_truncated_normals(n, parameters)
}

draw_truncated_normals <- function(n, parameters) {
  unwrap(rust_truncated_normals(n, parameters, floor(stats::runif(2L) * 2^32)))
}

# One draw for the judge, which must get the same from compiled code and from R. Compiled code
# draws one at a time, and does not tell `rtruncnormal()` from truncnorm's function.
replay_truncated_normal <- function(parameters) {
  parameters <- as.list(unname(parameters))
  if (isNamespaceLoaded("truncnorm")) {
    do.call(getExportedValue("truncnorm", "rtruncnorm"), c(1, parameters))
  } else {
    draw_truncated_normals(1, parameters)
  }
}

# The parameters as plain doubles, in the order of Rust's `Distribution::TruncatedNormal`.
check_truncation <- function(mean, sd, lower, upper) {
  parameters <- list(lower = lower, upper = upper, mean = mean, sd = sd)
  for (name in names(parameters)) {
    value <- parameters[[name]]
    if (!is_numbers(value) || !length(value)) abort_argument(name, "one or more numbers", value)
    parameters[[name]] <- as.double(value)
  }
  causes <- c(
    "`lower` is not below `upper`" = any(parameters$lower >= parameters$upper, na.rm = TRUE),
    "`sd` is not positive and finite" = any(sd <= 0 | sd == Inf, na.rm = TRUE),
    "`mean` is infinite" = any(is.infinite(mean))
  )
  if (any(causes)) {
    warn("nan", names(which(causes))[1L], ", which gives NaN.\nCheck the arguments' order.")
    parameters$sd[parameters$sd == 0] <- NaN
  }
  parameters
}

# Written in the R that compiles. Everything is measured from the point of the interval that is
# nearest the mean, so that no two large terms cancel.
truncated_log_density <- function(x, mean, sd, lower, upper) {
  count <- max(length(mean), length(sd), length(lower), length(upper))
  if (count > 1L) count <- max(count, length(x))
  mean <- rep_len(mean, count)
  sd <- rep_len(sd, count)
  lower <- rep_len(lower, count)
  upper <- rep_len(upper, count)
  sd <- ifelse(lower < upper & sd > 0 & sd < Inf & abs(mean) < Inf, sd, NaN)

  # `pmin()` and `abs()` would give derivatives from different sides of a tie.
  is_past <- mean > upper
  nearest <- ifelse(is_past, upper, ifelse(mean < lower, lower, mean))
  start <- (nearest - mean) / sd
  # An infinite end has no derivative with respect to `sd`.
  below <- ifelse(lower == -Inf, Inf, (nearest - lower) / sd)
  above <- ifelse(upper == Inf, Inf, (upper - nearest) / sd)
  constant <- log(sd * truncated_mass(
    ifelse(is_past, -start, start), ifelse(is_past, above, below), ifelse(is_past, below, above)
  ))
  step <- (x - nearest) / sd
  density <- step * (-0.5 * step - start) - constant
  density + log(x >= lower & x <= upper)
}

# Integrates `exp(-start * t - t^2 / 2)` from `-behind` to `ahead`. `start` or `behind` is 0.
truncated_mass <- function(start, behind, ahead) {
  log_tail <- stats::pnorm(-start, log.p = TRUE)
  share <- ifelse(
    ahead == Inf, 1, -expm1(stats::pnorm(-start - ahead, log.p = TRUE) - log_tail)
  ) + ifelse(behind == Inf, 1, 1 - 2 * stats::pnorm(-behind))
  usual <- share * exp(log_tail - stats::dnorm(start, log = TRUE))

  # Over so short a range `t^2` hardly counts, and what is left is an exponential.
  width <- behind + ahead
  slope <- start + ifelse(start > 1e3, 1 / start, 0)
  exponential <- ifelse(
    width == Inf, 1 / slope,
    ifelse(slope * width < 1e-8, width * (1 - slope * width / 2), -expm1(-slope * width) / slope)
  )
  ifelse(width < 1e-5 | start > 1e3, exponential, usual)
}

definitions_truncated_normal <- list(
  "ergodic::dtruncnormal" = function(x, mean = 0, sd = 1, lower = -Inf, upper = Inf, log = FALSE) {
    density <- truncated_log_density(x, mean, sd, lower, upper)
    if (log) density else exp(density)
  }
)
