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

check_is_fit <- function(fit) {
  check_given(fit, "fit", "the result of a sampler")
  if (!inherits(fit, "ergodic_fit")) abort_argument("fit", "the result of a sampler", fit)
}

fit_variables <- function(fit) dimnames(fit_draws(fit))[[3L]]

is_markov <- function(fit) !is.null(fit[["warmup"]])

# Over all chains. Like the next, it takes a fit's `draws` or its `weighted`.
count_draws <- function(draws) prod(dim(draws)[1:2])

# One variable, by position, with one chain after another. It copies no other.
draws_column <- function(draws, index) {
  count <- count_draws(draws)
  .subset(draws, (index - 1) * count + seq_len(count))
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
#' @order 1
NULL

#' @rdname ergodic_fit
#' @order 1
#' @export
print.ergodic_fit <- function(x, ..., rows = 10) {
  rows <- check_count(rows, "rows", max = Inf)
  draws <- fit_draws(x)
  size <- dim(draws)
  engine <- c(native = "as machine code", interpreter = "on the interpreter", R = "in R")
  undefined <- sum(x[["undefined"]], x[["undefined_distances"]])
  cat(
    x$method, ", run ", engine[[x$engine]], "\n",
    if (size[2L] > 1L) c(count_of(size[2L], "chain"), " of "), count_of(size[1L], "draw"),
    if (isTRUE(x$thin > 1)) c(", one in every ", format_count(x$thin)),
    if (isTRUE(x$warmup > 0)) c(", after ", format_count(x$warmup), " of warm-up"),
    if (length(x$acceptance)) c("; acceptance ", format(mean(x$acceptance), digits = 3)), "\n",
    if (undefined > 0) c(count_of(undefined, "proposal"), " gave NaN and counted as rejected\n"),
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
#' @order 1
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
