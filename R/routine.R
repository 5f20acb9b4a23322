# The routine: the one seam between users' functions and every algorithm. It describes one call of
# a function, whose varying arguments come from flat input slices and whose output is flat, in the
# order of `unlist()`. Rust's `Routine` runs it, as compiled code or in R.

# Marks an argument that varies.
#   example    A valid value, whose type, names and dimensions every value shares.
#   slot       Which input slice holds it, and `offset` where it starts there, both from 0.
#   by_row     It is the particles: a vector or matrix whose rows are counted at each call.
#   row_count  It is that number of rows.
#   range      Its values are whole numbers from `range[1]` to `range[2]`.
new_input <- function(example, slot = 0L, offset = 0L, by_row = FALSE, row_count = FALSE,
                      range = NULL) {
  input <- list(
    example = example, slot = slot, offset = offset, by_row = by_row, row_count = row_count,
    range = range
  )
  class(input) <- "ergodic_input"
  input
}

is_input <- function(x) inherits(x, "ergodic_input")

# Where `value` lies in a flat vector, after `offset` others. R holds such a range without writing
# it out.
flat_places <- function(value, offset) seq.int(offset + 1L, length.out = length(value))

input_places <- function(input) flat_places(input$example, input$offset)

# `args` are the call's arguments, named as in the call: constants, inputs, or plain lists of both.
# `label` names the function in messages and tracebacks. The function runs once, on the examples,
# to give `example_output`, and to see whether it `is_slow` or `is_random` there.
new_routine <- function(fn, args, label, example_output = NULL) {
  # The call refers to its arguments by name, so that an error in it does not print all the data.
  names <- names(args) %||% character(length(args))
  names(args) <- names
  names[!nzchar(names) | startsWith(names, "..")] <- "input"
  symbols <- lapply(make.unique(c(label, names), sep = "_"), as.name)
  call <- as.call(symbols)
  names(call) <- c("", names(args))
  frame <- new.env(hash = FALSE, parent = baseenv())
  frame[[label]] <- fn

  routine <- list(
    fn = fn, args = args, label = label, call = call, frame = frame, symbols = symbols[-1L],
    is_slow = FALSE, is_random = FALSE
  )
  bind_in_frame(routine, lapply(args, fill_inputs))
  if (is.null(example_output)) {
    start <- unclass(Sys.time())
    stream <- globalenv()$.Random.seed
    example_output <- evaluate_routine(routine)
    routine$is_random <- !identical(stream, globalenv()$.Random.seed)
    routine$is_slow <- unclass(Sys.time()) - start > 0.05
  }
  routine["example_output"] <- list(example_output)
  routine
}

# An argument with `value_of(input)` in place of each input.
fill_inputs <- function(arg, value_of = function(input) input$example) {
  if (is_input(arg)) {
    return(value_of(arg))
  }
  if (is.list(arg) && !is.object(arg)) {
    varies <- vapply(arg, is_input, NA)
    arg[varies] <- lapply(arg[varies], value_of)
  }
  arg
}

# Every input among `args`, as one list.
inputs_of <- function(args) {
  lists <- Filter(function(arg) is.list(arg) && !is.object(arg), args)
  Filter(is_input, c(args, unlist(unname(lists), recursive = FALSE, use.names = FALSE)))
}

bind_in_frame <- function(routine, values) {
  for (i in seq_along(values)) {
    assign(as.character(routine$symbols[[i]]), values[[i]], envir = routine$frame)
  }
}

# R's own result for `values`, a list like `args` with values in place of inputs; by default, for
# the last ones given. R's byte-code compiler takes tens of milliseconds, which only a slow function
# repays.
evaluate_routine <- function(routine, values = NULL) {
  bind_in_frame(routine, values)
  if (!routine$is_slow) {
    level <- compiler::enableJIT(0L)
    on.exit(compiler::enableJIT(level))
  }
  eval(routine$call, routine$frame)
}

# R's own flat result for a routine of one input slice, at a flat `point`.
evaluate_at <- function(routine, point) {
  values <- lapply(routine$args, fill_inputs, function(input) {
    replace(input$example, TRUE, point[input_places(input)])
  })
  as.double(unlist(evaluate_routine(routine, values)))
}

# The same for a point of our own choosing, where a failure gives `NaN`.
value_in_r <- function(routine, point) {
  tryCatch(suppressWarnings(evaluate_at(routine, point)), error = function(error) NaN)
}

# One routine from several. `combine` takes their calls and returns the body of the new function.
compose_routines <- function(routines, label, combine, example_output = NULL) {
  scope <- new.env(parent = baseenv())
  args <- list()
  calls <- lapply(unname(routines), function(routine) {
    scope[[routine$label]] <- routine$fn
    call <- routine$call
    for (i in seq_along(routine$args)) {
      # An argument that the routines share is passed once.
      index <- Position(function(arg) identical(arg, routine$args[[i]]), args)
      if (is.na(index)) {
        index <- length(args) + 1L
        args[[paste0("argument_", index)]] <<- NA
        args[index] <<- routine$args[i]
      }
      call[[i + 1L]] <- as.name(names(args)[index])
    }
    call
  })
  formals <- rep(as.list(formals(identity)), length(args))
  names(formals) <- names(args)
  fn <- as.function(c(formals, list(do.call(combine, calls, quote = TRUE))), envir = scope)
  composed <- new_routine(fn, args, label, example_output)
  for (flag in c("is_slow", "is_random")) composed[[flag]] <- any(vapply(routines, `[[`, NA, flag))
  composed
}

output_length <- function(routine) length(unlist(routine$example_output, use.names = FALSE))

# Checks that the example output is numbers, `length` of them if that is given, and returns them
# flat. `mend` ends the message about a wrong length.
check_output <- function(routine, length = NULL, mend = "") {
  output <- routine$example_output
  flat <- unlist(output, use.names = FALSE)
  if (!is_numbers(flat) || !length(flat)) {
    abort(
      "output", code(routine$label), " returned ", describe(output), ".\n",
      "Make its last expression the numbers to return."
    )
  }
  if (!is.null(length) && length(flat) != length) {
    abort(
      "output", code(routine$label), " returned ", count_of(length(flat)), ", not ",
      format_count(length), ".\n", mend
    )
  }
  as.double(flat)
}

check_log_density_output <- function(routine) {
  output <- routine$example_output
  if (is.list(output) || is.logical(output) && !anyNA(output)) {
    abort(
      "output", code(routine$label), " returned ", describe(output), ".\n",
      "Make it return the log density, as one number."
    )
  }
  check_output(routine, 1L, "If they are the terms of a log density, add them up with `sum()`.")
}

# Compiles a named list of routines, giving each its `engine` and, unless that is "R", `compiled`.
# `gradient` names those that need one. Whatever must stay in R is reported in one message.
prepare_routines <- function(routines, engine, gradient = character()) {
  obstacles <- character()
  for (name in names(routines)) {
    routine <- routines[[name]]
    compiled <- if (engine != "R") compile_routine(routine, engine, gradient = name %in% gradient)
    if (!is.null(compiled$obstacle)) {
      obstacle <- paste0(code(routine$label), " cannot be compiled. ", compiled$obstacle)
      if (engine != "auto") {
        abort("compile", obstacle, "\nWith `engine = \"auto\"` it would run in R.")
      }
      obstacles <- c(obstacles, obstacle)
      compiled <- NULL
    }
    routine$compiled <- compiled
    routine$engine <- compiled$engine %||% "R"
    routines[[name]] <- routine
  }
  if (length(obstacles)) {
    inform(
      "fallback", paste0(obstacles, "\n"),
      "Running it in R instead, which is slower. `engine = \"R\"` does so without this message."
    )
  }
  routines
}

# The prepared routine, or `NULL` if it does not compile.
prepare_if_compiles <- function(routine, engine, gradient = FALSE) {
  routine$compiled <- compile_routine(routine, engine, gradient)
  if (is.null(routine$compiled$obstacle)) c(routine, engine = routine$compiled$engine)
}

# What a fit reports: the slowest engine that any of its prepared routines ran on.
routines_engine <- function(routines) {
  engines <- c("R", "interpreter", "native")
  engines[min(match(vapply(routines, `[[`, "", "engine"), engines), 3L)]
}
