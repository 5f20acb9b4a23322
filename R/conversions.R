# A fit in the formats of base R and of other packages.

#' @rdname ergodic_fit
#' @export
as.matrix.ergodic_fit <- function(x, ...) {
  check_no_options(...)
  draws <- fit_draws(x)
  size <- dim(draws)
  attributes(draws) <- list(
    dim = c(size[1L] * size[2L], size[3L]), dimnames = list(NULL, dimnames(draws)[[3L]])
  )
  draws
}

#' @rdname ergodic_fit
#' @export
as.array.ergodic_fit <- function(x, ...) {
  check_no_options(...)
  unclass(fit_draws(x))
}

#' @rdname ergodic_fit
#' @export
as.data.frame.ergodic_fit <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint
  size <- dim(fit_draws(x))
  frame <- as.data.frame(as.matrix(x))
  frame$.chain <- rep(seq_len(size[2L]), each = size[1L])
  frame$.iteration <- rep(seq_len(size[1L]), size[2L])
  frame$.draw <- seq_len(nrow(frame))
  name_rows(frame, row.names, ...)
}

# For methods of `as.data.frame()`, to which `data.frame()` passes `stringsAsFactors`.
name_rows <- function(frame, names, ..., stringsAsFactors) { # nolint: object_name_linter.
  check_no_options(...)
  if (!is.null(names)) {
    if (!is.atomic(names) || length(names) != nrow(frame) || anyNA(names) || anyDuplicated(names)) {
      abort_argument("row.names", count_of(nrow(frame), "different name"), names)
    }
    rownames(frame) <- as.character(names)
  }
  frame
}

# Other packages' conversions take such options as `pars`. To ignore one would give every variable
# where a few were meant.
check_no_options <- function(...) {
  if (...length()) {
    abort(
      "unused_argument", first_option(...), " is not used.\n",
      "Convert the whole result, and then take the part that you want."
    )
  }
}

# R registers the methods below when their packages load, which ours need not wait for.

#' @rawNamespace S3method(posterior::as_draws, ergodic_fit)
as_draws.ergodic_fit <- function(x, ...) { # nolint: object_name_linter.
  check_no_options(...)
  fit_draws(x)
}

#' @exportS3Method coda::as.mcmc.list
as.mcmc.list.ergodic_fit <- function(x, ...) { # nolint: object_name_linter.
  size <- dim(fit_draws(x))
  values <- as.matrix(x, ...)
  thin <- x$thin %||% 1
  coda::mcmc.list(lapply(seq_len(size[2L]), function(chain) {
    rows <- (chain - 1L) * size[1L] + seq_len(size[1L])
    coda::mcmc(values[rows, , drop = FALSE], start = (x$warmup %||% 0) + thin, thin = thin)
  }))
}

#' @exportS3Method coda::as.mcmc
as.mcmc.ergodic_fit <- function(x, ...) { # nolint: object_name_linter.
  chains <- as.mcmc.list.ergodic_fit(x, ...)
  if (length(chains) > 1L) {
    abort("argument", "An `mcmc` object holds one chain.\nUse `coda::as.mcmc.list()`.")
  }
  chains[[1L]]
}

#' @rawNamespace S3method(bayesplot::rhat, ergodic_fit)
rhat.ergodic_fit <- function(object, pars = NULL, ...) { # nolint: object_name_linter.
  summary_column(object, "rhat", pars, ...)
}

#' @exportS3Method bayesplot::neff_ratio
neff_ratio.ergodic_fit <- function(object, pars = NULL, ...) { # nolint: object_name_linter.
  summary_column(object, "ess_bulk", pars, ...) / count_draws(object$draws)
}

summary_column <- function(fit, column, variables, ...) {
  check_no_options(...)
  variables <- choose_variables(fit_variables(fit), variables, Inf)
  table <- summarise_fit(fit)
  structure(table[[column]], names = table$variable)[variables]
}

# One row for each draw of each of the `columns` of a fit's `trajectories`, as bayesplot wants them.
trajectory_table <- function(fit, columns) {
  if (!is.data.frame(fit$trajectories)) {
    abort("argument", "This fit has no record of trajectories.\nUse one from `nuts()`.")
  }
  if (!is.character(columns) || !all(columns %in% names(fit$trajectories))) {
    abort_argument("pars", paste("among", toString(names(fit$trajectories))), columns)
  }
  size <- dim(fit_draws(fit))
  data.frame(
    Chain = rep(seq_len(size[2L]), each = size[1L]), Iteration = seq_len(size[1L]),
    Parameter = factor(rep(columns, each = size[1L] * size[2L]), unique(columns)),
    Value = unlist(fit$trajectories[columns], use.names = FALSE)
  )
}

#' @exportS3Method bayesplot::nuts_params
nuts_params.ergodic_fit <- function(object, pars = NULL, ...) { # nolint: object_name_linter.
  check_no_options(...)
  trajectory_table(object, pars %||% setdiff(names(object$trajectories), "lp__"))
}

#' @exportS3Method bayesplot::log_posterior
log_posterior.ergodic_fit <- function(object, ...) { # nolint: object_name_linter.
  check_no_options(...)
  trajectory_table(object, "lp__")[c("Chain", "Iteration", "Value")]
}
