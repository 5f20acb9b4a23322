# Compiling a routine, and what becomes of the errors that its compiled code reaches.

# Gives `engine` and `handle`, or else `obstacle`: what is in the way, in words. The code has been
# compared with R. It assumes the likely case, such as an index in range, unless it is `general`.
compile_routine <- function(routine, engine, gradient = FALSE, general = FALSE) {
  settings <- list(native = engine != "interpreter", gradient = gradient, general = general)
  compiled <- translate_routine(routine, settings)
  if (!is.null(compiled$obstacle)) {
    return(list(obstacle = describe_obstacle(compiled$obstacle)))
  }
  if (engine == "native" && compiled$engine != "native") {
    abort(
      "compile", "This build or system cannot run machine code.\n",
      "Use `engine = \"auto\"`, which runs the compiled program on an interpreter."
    )
  }
  verdict <- judge_compiled(compiled, routine, settings)
  if (identical(verdict, "assumption") && !general) {
    return(compile_routine(routine, engine, gradient, general = TRUE))
  }
  if (is.list(verdict)) {
    return(list(obstacle = describe_obstacle(verdict)))
  }
  if (!is.null(verdict)) {
    return(list(obstacle = paste0(
      "Its compiled form disagrees with R: ", verdict, ".\n",
      "Unless the function reads something that changes, this is a bug. Please report it."
    )))
  }
  # What a later, general version replaces is in an environment, so that all copies see it.
  state <- list2env(list(failures = compiled$failures, settings = settings, engine = engine))
  list(engine = compiled$engine, handle = compiled$handle, state = state)
}

translate_routine <- function(routine, settings) {
  length <- output_length(routine)
  rows <- example_rows(routine)
  extent <- if (is.null(rows)) c(length, 0) else c(0, length %/% rows)
  unwrap(rust_compile(
    routine, c(settings, list(fixed = extent[1L], per_row = extent[2L], helpers = topenv()))
  ))
}

# The number of rows in the examples, or `NULL` if the routine does not work on rows.
example_rows <- function(routine) {
  for (input in inputs_of(routine$args)) {
    if (input$row_count) {
      return(as.double(input$example))
    }
    if (input$by_row) {
      return(NROW(input$example))
    }
  }
}

describe_obstacle <- function(obstacle) {
  call <- obstacle$call
  where <- if (is.null(call)) "The cause" else paste("In", code(one_line(call, 120L)))
  paste0(
    where, ": ", obstacle$reason, ".\n",
    obstacle$mend %||% "See `?compilation` for the R that compiles."
  )
}

one_line <- function(expr, width = Inf) {
  text <- paste(trimws(deparse(expr, width.cutoff = 500L, nlines = 10L)), collapse = " ")
  if (nchar(text) > width) paste0(substr(text, 1L, width - 3L), "...") else text
}

# Signals what R would have, at the check that failed with these values. If it was only an
# assumption that failed, this compiles the routine again without any, and returns.
raise_compiled_error <- function(routine, site, values) {
  failure <- routine$compiled$state$failures[[site + 1L]]
  switch(failure$kind,
    assumption = generalise(routine),
    unsupported = abort_unsupported(routine, describe_obstacle(failure)),
    message = stop(r_error(failure$message, failure$call)),
    condition = stop(failure$condition),
    call = signal_from(failure$caller %||% routine$call, fill_placeholders(failure$call, values)),
    length = abort_output_length(routine, values[1L], values[2L])
  )
}

r_error <- function(message, call) {
  is_bounds <- message == "subscript out of bounds"
  class <- if (is_bounds) "subscriptOutOfBoundsError" else "simpleError"
  errorCondition(message, class = class, call = call)
}

generalise <- function(routine) {
  state <- routine$compiled$state
  general <- with_seed(1L, compile_routine(routine, state$engine, state$settings$gradient, TRUE))
  if (!is.null(general$obstacle)) abort_unsupported(routine, general$obstacle)
  rust_replace_compiled(routine$compiled$handle, general$handle)
  state$failures <- general$state$failures
  state$settings$general <- TRUE
}

abort_unsupported <- function(routine, obstacle) {
  abort(
    "compile", code(routine$label), " reached a case that cannot be compiled. ", obstacle,
    "\nOr use `engine = \"R\"`."
  )
}

fill_placeholders <- function(call, values) {
  fill <- function(part) {
    if (is.call(part)) {
      return(as.call(lapply(part, fill)))
    }
    if (!inherits(part, "ergodic_placeholder")) {
      return(part)
    }
    filled <- part[[1L]]
    taken <- seq_along(filled)
    filled[] <- as.vector(values[taken], typeof(filled))
    values <<- values[seq_along(values) > length(taken)]
    filled
  }
  fill(call)
}

# Evaluates a call such as `stop(...)`, so that its condition names `caller` as R's own would.
signal_from <- function(caller, call) {
  frame <- as.function(list(call))
  condition <- tryCatch(frame(), error = identity)
  if (identical(conditionCall(condition), quote(frame()))) condition$call <- caller
  stop(condition)
}

# For the package's definitions of R's functions: `reason` is why this case does not compile.
cannot_compile <- function(reason) abort("compile", "This case is not handled: ", reason, ".")

# Prints the programs that a target compiles to. For the package's developers.
show_compiled <- function(target, gradient = TRUE) {
  routine <- target_routine(target)
  compiled <- translate_routine(routine, list(gradient = gradient))
  if (!is.null(compiled$obstacle)) abort("compile", describe_obstacle(compiled$obstacle))
  writeLines(rust_show_compiled(compiled$handle))
}
