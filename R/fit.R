# The fit: a plain list, so that it survives `saveRDS()`.

# Raise this when a change to the fields would mislead code that reads an older fit.
fit_format <- 1L

# `method` is a title for `print()`. `...` are further fields; those that are `NULL` are left out.
new_fit <- function(draws, method, engine, ...) {
  fit <- list(draws = draws, method = method, engine = engine, ..., format = fit_format)
  structure(fit[!vapply(fit, is.null, NA)], class = "ergodic_fit")
}

# The attributes of a `posterior::draws_array`, for Rust's `host::allocate()`. Setting them directly
# avoids a copy, and the time that loading posterior takes.
draws_attributes <- function(draws, chains, variables) {
  check_result_size(
    as.double(draws) * chains * length(variables), "Keep fewer draws, with `thin` if need be."
  )
  reserved <- intersect(variables, c(".chain", ".iteration", ".draw", ".log_weight"))
  unusable <- c(reserved, variables[duplicated(variables)])
  if (length(unusable)) {
    abort("argument", "The name ", code(unusable), " is reserved or repeated.\nChoose another.")
  }
  list(
    dim = as.integer(c(draws, chains, length(variables))),
    # R makes these strings only when they are read.
    dimnames = list(
      iteration = as.character(seq_len(draws)), chain = as.character(seq_len(chains)),
      variable = variables
    ),
    class = c("draws_array", "draws", "array")
  )
}

fit_draws <- function(fit) {
  if (!isTRUE(fit$format <= fit_format)) {
    abort("format", "This fit was made by a newer version of ergodic.\nUpdate the package.")
  }
  fit$draws
}

#' Fits and their methods
#'
#' Every sampler returns an `ergodic_fit`: a plain list, which survives [saveRDS()].
#'
#' @section Fields:
#' * `draws`: a [posterior::draws_array()] on the scale of your function, with variables named as
#'   `mu`, `z[1]` and `L[2,1]`.
#' * `engine`: what really ran, `"native"`, `"interpreter"` or `"R"`.
#' * `acceptance`: the share of proposals accepted after warm-up, by chain.
#' * `undefined`: how many proposals after warm-up were rejected because the density was `NaN`, by
#'   chain.
#' * `evaluations`: all evaluations of the density, its gradient or the simulator, warm-up and
#'   searches included.
#' * `tuning`: the tuning values that were used, named as the sampler's arguments.
#' * `rescues`: how often warm-up restarted a stranded chain, if it did. See [adaptation].
#' * `state`: where each chain ended, with its random stream and the kernel.
#' * `target`: the model, with a snapshot of the variables and helpers that it read.
#' * `method`, `warmup`, `thin` and `seed`: how the draws were made.
#' * `modes`: if the search for missed modes found several, a data frame of each one's estimated
#'   `share` of the mass, whether it was `visited`, and its `place`, a matrix column.
#' * `problems`: what the automatic [diagnostics] warned of, if anything.
#' * `format`: the version of this layout.
#'
#' @param x,object A fit.
#' @param rows The most variables to print.
#' @param row.names A different name for each row, if wanted.
#' @param optional Ignored.
#' @param ... For `summary()`, what [posterior::summarise_draws()] should compute in place of the
#'   defaults. `print()` ignores them, and the other methods refuse them.
#' @return `summary()` gives a data frame with a row for each variable: its mean, standard deviation
#'   and three quantiles, the Monte Carlo standard error of each, R-hat and the effective sample
#'   sizes, all as the posterior package defines them. `print()` ends each estimate at the first
#'   digit of its error. `as.matrix()` gives a column for each variable, with one chain after
#'   another; `as.data.frame()` adds the columns `.chain`,
#'   `.iteration` and `.draw`. [posterior::as_draws()] and its relatives, and
#'   `coda::as.mcmc.list()`, give those packages' formats.
#' @examples
#' fit <- mh(function(x) -sum(x^2) / 2, init = c(a = 0, b = 0), seed = 1)
#' fit
#' summary(fit, "mean", "mcse_mean")
#' head(as.data.frame(fit))
#' posterior::as_draws_df(fit)
#' @name ergodic_fit
NULL

#' @rdname ergodic_fit
#' @export
print.ergodic_fit <- function(x, ..., rows = 10) {
  rows <- check_count(rows, "rows", max = Inf)
  draws <- fit_draws(x)
  size <- dim(draws)
  engine <- c(native = "as machine code", interpreter = "on the interpreter", R = "in R")
  cat(
    x$method, ", run ", engine[[x$engine]], "\n",
    if (size[2L] > 1L) c(count_of(size[2L], "chain"), " of "), count_of(size[1L], "draw"),
    if (isTRUE(x$thin > 1)) c(", one in every ", format_count(x$thin)),
    if (isTRUE(x$warmup > 0)) c(", after ", format_count(x$warmup), " of warm-up"),
    if (length(x$acceptance)) c("; acceptance ", format(mean(x$acceptance), digits = 3)), "\n",
    if (sum(x$undefined) > 0) {
      c(count_of(sum(x$undefined), "proposal"), " gave NaN and counted as rejected\n")
    },
    "\n",
    sep = ""
  )
  print(format_summary(summarise_fit(x, rows)), row.names = FALSE)
  if (size[3L] > rows) cat("and ", count_of(size[3L] - rows, "more variable"), "\n", sep = "")
  notes <- c(x$steps, if (length(x$problems)) paste("Warning:", x$problems))
  if (length(notes)) writeLines(c("", strwrap(notes, exdent = 2L)))
  invisible(x)
}

# Each estimate ends at the first digit of its Monte Carlo error.
format_summary <- function(table) {
  for (column in c("mean", "sd", "q5", "median", "q95")) {
    error <- table[[paste0("mcse_", column)]]
    table[[column]] <- mapply(format_estimate, table[[column]], error %||% table$mcse_mean)
  }
  table$mcse_mean <- formatC(table$mcse_mean, digits = 2L, format = "g")
  table$rhat <- sprintf("%.2f", table$rhat)
  table[c("ess_bulk", "ess_tail")] <- round(table[c("ess_bulk", "ess_tail")])
  table[!names(table) %in% c("mcse_sd", "mcse_q5", "mcse_median", "mcse_q95")]
}

format_estimate <- function(value, error) {
  place <- floor(log10(error))
  if (!is.finite(place) || !is.finite(value)) {
    return(format(value, digits = 4L))
  }
  # Adding zero drops the sign of a negative value that rounds to nothing.
  value <- round(value, -place) + 0
  digits <- max(floor(log10(abs(value))) - place, 0)
  if (abs(place) > 6) {
    sprintf("%.*e", min(digits, 15), value)
  } else {
    sprintf("%.*f", max(-place, 0), value)
  }
}

#' @rdname ergodic_fit
#' @export
summary.ergodic_fit <- function(object, ...) {
  if (!...length()) {
    return(summarise_fit(object))
  }
  check_summaries(list(...))
  table <- posterior::summarise_draws(fit_draws(object), ...)
  list2DF(lapply(table, function(column) as.vector(unclass(column))))
}

# Names that start with a dot are posterior's own options.
check_summaries <- function(summaries) {
  is_summary <- function(x) {
    is_name <- is.character(x) && isTRUE(nzchar(x, keepNA = TRUE))
    is_known <- is_name && exists(x, asNamespace("posterior"), mode = "function")
    is_known || is.function(x) || inherits(x, "formula")
  }
  names <- names(summaries) %||% character(length(summaries))
  for (given in summaries[!startsWith(names, ".")]) {
    if (!all(vapply(c(given), is_summary, NA))) {
      abort(
        "argument", "Each summary must be a function, its name or a formula, not ", describe(given),
        ".\nUse, say, `summary(fit, \"mean\", ~quantile(.x, c(0.1, 0.9)))`."
      )
    }
  }
}

# In the order that Rust's `rust_summarise()` gives them.
summary_columns <- c(
  "mean", "mcse_mean", "sd", "q5", "median", "q95", "rhat", "ess_bulk", "ess_tail",
  "mcse_sd", "mcse_q5", "mcse_median", "mcse_q95"
)

# The default summary of the first `rows` variables.
summarise_fit <- function(fit, rows = Inf) {
  draws <- fit_draws(fit)
  if (!is.null(fit$weighted)) {
    return(summarise_weighted(fit$weighted, rows))
  }
  size <- pmin(dim(draws), c(Inf, Inf, rows))
  threads <- if (prod(size) > 1e5) min(size[3L], default_cores()) else 0
  figures <- unwrap(rust_summarise(draws, size, threads))
  figures[is.nan(figures)] <- NA
  columns <- split(figures, factor(summary_columns, summary_columns))
  list2DF(c(list(variable = dimnames(draws)[[3L]][seq_len(size[3L])]), columns))
}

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
      "unused_argument", code(c(setdiff(...names(), c("", NA)), "...")[1L]), " is not used.\n",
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
  summary_column(object, "ess_bulk", pars, ...) / prod(dim(object$draws)[1:2])
}

summary_column <- function(fit, column, variables, ...) {
  check_no_options(...)
  variables <- choose_variables(fit_variables(fit), variables, Inf)
  table <- summarise_fit(fit)
  structure(table[[column]], names = table$variable)[variables]
}
