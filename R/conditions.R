# Errors, warnings and messages. Their text is pasted and never used as a template, so `%` and `{}`
# in users' code and names survive. Each names the cause and then, on a new line, the mend.

# `kind` gives the narrower class `ergodic_error_<kind>`; `fields` go into the condition.
abort <- function(kind, ..., fields = list()) {
  stop(new_condition(c(paste0("ergodic_error_", kind), "ergodic_error", "error"), fields, ...))
}

warn <- function(kind, ..., fields = list()) {
  classes <- c(paste0("ergodic_warning_", kind), "ergodic_warning", "warning")
  warning(new_condition(classes, fields, ...))
}

# `kind` gives the class `ergodic_<kind>`.
inform <- function(kind, ..., fields = list()) {
  classes <- c(paste0("ergodic_", kind), "ergodic_message", "message")
  message(new_condition(classes, fields, ..., "\n"))
}

new_condition <- function(classes, fields, ...) {
  condition <- c(list(message = paste(c(...), collapse = ""), call = NULL), fields)
  structure(condition, class = c(classes, "condition"))
}

# Takes a call of any Rust entry point, and raises its result if that is a failure.
unwrap <- function(result) {
  call <- substitute(result)
  while (inherits(result, "ergodic_failure")) {
    raise_failure(result)
    result <- eval.parent(call)
  }
  result
}

# It returns only if it has mended the cause, so that the entry point can be called again.
raise_failure <- function(failure) {
  # For `run_piece()`.
  session$unfinished <- attr(failure, "unfinished")
  switch(failure$kind,
    # R was already on its way out, with a condition from a callback or with Ctrl-C.
    jump = rust_resume_jump(),
    raised = raise_compiled_error(failure$routine, failure$site, failure$values),
    output = abort_output_length(failure$routine, failure$length, failure$expected),
    abort(failure$kind, failure$message)
  )
}

abort_output_length <- function(routine, length, expected) {
  abort(
    "output", code(routine$label), " returned ",
    if (is.na(length)) "something other than numbers" else count_of(length),
    " during the run, where ", count_of(expected), " should be.\n",
    "Make every branch of it return numbers of the same length."
  )
}

# Names as a message shows them: `a`, `b` and `c`.
code <- function(names, most = 6L) {
  shown <- paste0("`", names[seq_len(min(length(names), most))], "`")
  if (length(names) > most) shown <- c(shown, paste(length(names) - most, "more"))
  last <- length(shown)
  if (last == 1L) shown else paste(toString(shown[-last]), "and", shown[last])
}

count_of <- function(n, noun = "number") {
  paste0(format_count(n), " ", noun, if (n != 1) "s")
}

format_count <- function(n) format(n, big.mark = ",", scientific = n >= 1e15, trim = TRUE)

# What a user gave, in a few words.
describe <- function(x) {
  if (is.null(x)) {
    "`NULL`"
  } else if (is.function(x)) {
    "a function"
  } else if (is.object(x) || !is.vector(x) && !is.array(x)) {
    paste("an object of class", code(class(x)[1L]))
  } else if (is.array(x)) {
    paste("a", paste(dim(x), collapse = " x "), mode(x), if (is.matrix(x)) "matrix" else "array")
  } else if (is.atomic(x) && length(x) == 1L) {
    if (is.character(x)) encodeString(x, quote = "\"") else format(x)
  } else {
    paste("a", if (is.list(x)) "list" else paste(mode(x), "vector"), "of length", length(x))
  }
}
