# Tells a fault from a result that R itself does not pin down. Only R is asked: the program runs
# again with its arithmetic disturbed at the level of rounding error, and watched for overflow.

spread_functions <- c("var", "sd", "cor", "scale")
factoring_functions <- c("det", "solve", "chol", "crossprod", "tcrossprod")
saturating_functions <- c(
  "^", "exp", "expm1", "sinh", "gamma", "prod", "cumprod", "dnorm", "dlogis", "dcauchy", "dgamma",
  "dweibull", "dlnorm", "dexp", "dpois", "dbinom", "pnorm", "plogis", "pcauchy"
)
inexact_functions <- c(
  "+", "-", "*", "/", "%%", "%/%", "%*%", "log", "log1p", "log2", "log10", "sqrt", "sin", "cos",
  "tan", "asin", "atan", "atan2", "tanh", "acosh", "lgamma", "digamma", "beta", "choose", "lchoose",
  "factorial", "signif", "sum", "mean", "cumsum", "cov", "quantile", "median", "weighted.mean",
  "rowSums", "colSums", "rowMeans", "colMeans", "norm", spread_functions, factoring_functions,
  saturating_functions
)

# The program's `results` under several disturbances, and the `hazards` that it met.
disturbed_runs <- function(program, index) {
  hazards <- character()
  watch <- function(...) hazards <<- union(hazards, hazards_of(...))
  results <- list()
  # Trial 0 moves nothing, so it meets the hazards of the real run.
  for (trial in 0:6) {
    masks <- sapply(inexact_functions, disturbed_function, trial, if (trial == 0L) watch)
    results[trial + 1L] <- list(program_in_r(program_function(program, masks), program, index))
    if ("overflow" %in% hazards) break
  }
  list(results = results, hazards = hazards)
}

# R's function of this name, with errors in its arguments and result that depend on `trial`.
disturbed_function <- function(name, trial, watch) {
  exact <- match.fun(name)
  force(trial)
  force(watch)
  calls <- 0
  function(...) {
    args <- list(...)
    value <- exact(...)
    if (!is.double(value)) {
      return(value)
    }
    numbers <- unlist(args[vapply(args, is.numeric, NA)], use.names = FALSE)
    if (!is.null(watch)) watch(name, numbers, value)
    # Compiled code does not keep the sign of a zero, which shows only in `1 / 0`.
    if (all(name == "/", trial > 4L)) args[[2L]][which(args[[2L]] == 0)] <- c(0, -0)[trial - 4L]
    # R's spread of equal numbers is exactly 0, but only thanks to long doubles.
    if (all(trial > 0L, name %in% spread_functions, lengths(args)[1L] > 0L)) {
      args[[1L]][1L] <- args[[1L]][1L] * (1 + 1e-15)
      return(disturb(do.call(exact, args), trial))
    }
    # Arithmetic on small dyadic numbers is exact, in any order.
    all <- c(numbers, value)
    if (all(all %% 2^-8 == 0 & abs(all) < 1e12, na.rm = TRUE)) {
      return(do.call(exact, args))
    }
    # A kernel may differ from R in the last bit, so in one trial no two calls agree.
    if (trial == 4L) calls <<- calls + 1
    disturb(do.call(exact, lapply(args, disturb, trial, keeps_whole = TRUE)), trial + calls)
  }
}

# Equal numbers move alike, so that `x == max(x)` keeps its meaning.
disturb <- function(x, trial, keeps_whole = FALSE) {
  if (!is.double(x)) {
    return(x)
  }
  moves <- is.finite(x) & !(keeps_whole & x == round(x))
  x[moves] <- x[moves] * (1 + 1e-14 * sin(1e4 * atan(x[moves]) * trial + 2 * trial))
  x
}

# After an "overflow", the result depends on how a formula is arranged. At a "singularity", a
# derivative may be infinite.
hazards_of <- function(name, numbers, value) {
  sizes <- abs(c(numbers, value))
  has_root <- name %in% c("sqrt", "^", "sd", "norm", "acosh", "asin")
  hazards <- c(
    overflow = overflows(name, numbers, value),
    singularity = Inf %in% sizes | has_root & (0 %in% value | 1 %in% sizes)
  )
  names(which(hazards))
}

overflows <- function(name, numbers, value) {
  sizes <- abs(c(numbers, value))
  sizes <- sizes[is.finite(sizes) & sizes > 0]
  is_smooth <- name %in% saturating_functions & (name == "exp" | !0 %in% numbers)
  any(
    sizes > 1e150, sizes < 1e-150, name == "%%" & sizes > 1e15,
    is_smooth & sizes > 30 & any(value %in% c(0, Inf, -Inf)),
    name %in% c("plogis", "pnorm") & sizes > 8 & 1 %in% value,
    name %in% factoring_functions & !all(is.finite(numbers))
  )
}

# Why `got` may differ from `want`, or `NULL` if it may not.
excuse_value <- function(got, want, program, index) {
  runs <- disturbed_runs(program, index)
  if ("overflow" %in% runs$hazards) {
    return("excused: overflow")
  }
  if (any(lengths(runs$results) != length(want))) {
    return("excused: rounding")
  }
  if (length(got) != length(want)) {
    return(NULL)
  }
  # An element that jumps, or is only sometimes finite, could be anything.
  move <- function(result) ifelse(mismatches(result, want), Inf, abs(result - want))
  moved <- do.call(pmax, c(lapply(runs$results, move), 0, na.rm = TRUE))
  if (!any(mismatches(got, want, 100 * moved) & is.finite(moved))) "excused: rounding"
}

# The chain rule gives NaN for `sqrt(x - x)`, and differences are no judge of a noisy value.
excuse_slope <- function(slope, want, program, index) {
  runs <- disturbed_runs(program, index)
  is_steady <- function(result) isTRUE(abs(result - want) <= 1e-10 * (1 + abs(want)))
  if ("overflow" %in% runs$hazards) {
    "excused: overflow"
  } else if (!is.finite(slope) && "singularity" %in% runs$hazards) {
    "excused: singularity"
  } else if (!all(vapply(runs$results, is_steady, NA))) {
    "excused: rounding"
  }
}
