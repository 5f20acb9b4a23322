# Tells a fault from a result that R itself does not pin down. Only R is asked: the program runs
# again with its arithmetic disturbed at the level of rounding error, and watched for overflow.

inexact_functions <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "%*%", "exp", "expm1", "log", "log1p", "log2", "log10", "sqrt",
  "sin", "cos", "tan", "asin", "atan", "atan2", "sinh", "tanh", "acosh", "gamma", "lgamma",
  "digamma", "beta", "choose", "lchoose", "factorial", "signif", "sum", "prod", "mean", "cumsum",
  "cumprod", "var", "sd", "cov", "cor", "scale", "quantile", "median", "weighted.mean", "rowSums",
  "colSums", "rowMeans", "colMeans", "crossprod", "tcrossprod", "solve", "chol", "det", "norm",
  "dnorm", "dlogis", "dcauchy", "dgamma", "dweibull", "dlnorm", "dexp", "dpois", "dbinom", "pnorm",
  "plogis", "pcauchy"
)

# The program's `results` under several disturbances, and the `hazards` that it met.
disturbed_runs <- function(program, index) {
  hazards <- character()
  results <- lapply(1:6, function(trial) {
    masks <- lapply(inexact_functions, function(name) {
      exact <- match.fun(name)
      function(...) {
        args <- list(...)
        numbers <- unlist(Filter(is.numeric, args))
        value <- exact(...)
        if (!is.double(value)) {
          return(value)
        }
        hazards <<- union(hazards, hazards_of(name, numbers, value))
        # Arithmetic on small dyadic numbers is exact, in any order.
        is_exact <- all(c(numbers, value) %% 2^-8 == 0 & abs(c(numbers, value)) < 1e12, na.rm = TRUE)
        if (is_exact) {
          return(if (name == "/") exact(args[[1L]], flip_zeros(args[[2L]], trial)) else value)
        }
        if (name == "/") args[[2L]] <- flip_zeros(args[[2L]], trial)
        # R's spread of equal numbers is exactly 0, thanks to long doubles.
        if (name %in% c("var", "sd", "cor", "scale")) args[[1L]][1L] <- args[[1L]][1L] * (1 + 1e-15)
        disturb(do.call(exact, lapply(args, disturb, trial = trial, keeps_whole = TRUE)), trial)
      }
    })
    program_in_r(program_function(program, stats::setNames(masks, inexact_functions)), program, index)
  })
  list(results = results, hazards = hazards)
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

# Compiled code does not keep the sign of a zero, which shows only in `1 / 0`.
flip_zeros <- function(x, trial) if (trial > 4L) replace(x, which(x == 0), c(0, -0)[trial - 4L]) else x

hazards_of <- function(name, numbers, value) {
  sizes <- abs(c(numbers, value))
  is_extreme <- any(is.finite(sizes) & (sizes > 1e150 | sizes > 0 & sizes < 1e-150))
  saturates <- grepl("^(exp|expm1|sinh|gamma|prod|cumprod|\\^|[dp][a-z]{3,})$", name) &&
    all(numbers != 0 | name == "exp", na.rm = TRUE) && any(abs(numbers) > 30 & is.finite(numbers)) &&
    any(value == 0 | is.infinite(value), na.rm = TRUE)
  is_singular <- any(is.infinite(sizes)) ||
    name %in% c("sqrt", "^", "sd", "norm", "acosh", "asin") && any(c(value == 0, sizes == 1), na.rm = TRUE)
  # Where an infinity turns into NaN in a factorisation depends on its order of work.
  is_extreme <- is_extreme || name %in% c("det", "solve", "chol", "crossprod", "tcrossprod") && !all(is.finite(numbers))
  c(if (is_extreme || saturates) "overflow", if (is_singular) "singularity")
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
  moves <- lapply(runs$results, function(result) ifelse(mismatches(result, want), Inf, abs(result - want)))
  moved <- do.call(pmax, c(moves, 0, na.rm = TRUE))
  if (!any(mismatches(got, want, 100 * moved) & is.finite(moved))) "excused: rounding"
}

# The chain rule gives NaN for `sqrt(x - x)`, and differences are no judge of a noisy value.
excuse_slope <- function(slope, want, program, index) {
  runs <- disturbed_runs(program, index)
  is_noisy <- function(result) length(result) != 1L || !isTRUE(abs(result - want) <= 1e-10 * (1 + abs(want)))
  if ("overflow" %in% runs$hazards) {
    "excused: overflow"
  } else if (!is.finite(slope) && "singularity" %in% runs$hazards) {
    "excused: singularity"
  } else if (any(vapply(runs$results, is_noisy, NA))) {
    "excused: rounding"
  }
}
