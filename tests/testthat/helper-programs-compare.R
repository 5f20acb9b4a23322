# Runs a random program on each engine and in R. It calls the compiler directly, because the check
# that precedes a real run would turn a fault into a fallback.

# Gives the program's `status` ("compiled", "obstacle" or "fault") with a `detail`, and a word in
# `outcomes` for each comparison.
check_program <- function(program) {
  outcomes <- character()
  note <- function(outcome) outcomes <<- c(outcomes, outcome)
  ending <- tryCatch(
    {
      compare_program(program, note)
      list(status = "compiled", detail = "")
    },
    program_ending = function(ending) ending[c("status", "detail")],
    error = function(error) list(status = "fault", detail = paste("panic:", error$message))
  )
  c(ending, list(outcomes = outcomes))
}

end_program <- function(status, ...) {
  ending <- list(status = status, detail = paste(...), message = status)
  stop(structure(ending, class = c("program_ending", "condition")))
}

compare_program <- function(program, note) {
  fn <- program_function(program)
  wants <- lapply(seq_along(program$points), function(index) program_in_r(fn, program, index))
  # One compilation has results of one length, or for particles of one width.
  rows <- vapply(program$points, function(point) NROW(point[2L][[1L]]), 0L)
  widths <- lengths(wants) / pmax(rows, 1L)
  width <- if (program$kind == "density") 1 else c(widths[widths >= 1 & widths %% 1 == 0], 1)[1L]
  # The interpreter goes first, as it reports an access out of range where machine code would crash.
  engines <- lapply(rev(compiled_engines()), program_runner, program, fn, width)
  for (index in seq_along(wants)) {
    compare_point(engines, if (widths[index] == width) wants[[index]], fn, program, index, note)
  }
}

compare_point <- function(engines, want, fn, program, index, note) {
  point <- program$points[[index]]
  has_slope <- all(program$kind == "density", index < 4L, isTRUE(is.finite(want)))
  judged <- NULL
  for (run in engines) {
    got <- run(point, index)
    slope <- if (has_slope && !is.null(got$output)) run(point, index, gradient = TRUE)
    # Judging is the costly part, so an engine that agrees with the last shares its outcomes.
    numbers <- c(got$output, slope$output, slope$gradient)
    if (is.null(judged) || any(mismatches(numbers, judged$numbers))) {
      judged <- list(numbers = numbers, outcomes = judge_run(got, slope, want, fn, program, index))
    }
    note(judged$outcomes)
    is_right <- judged$outcomes[1L] == "value"
    if (is_right && got$is_row_wise) note(judge_blocks(got$output, run, program, index))
  }
}

judge_run <- function(got, slope, want, fn, program, index) {
  outcome <- got$refusal %||% judge_value(got$output, want, program, index)
  has_slope <- !is.null(slope) && outcome == "value"
  c(outcome, if (has_slope) judge_slope(slope, want, fn, program, index))
}

# The flat result, or `NULL` for an error.
program_in_r <- function(fn, program, index, point = program$points[[index]]) {
  set.seed(index)
  tryCatch(suppressWarnings(as.double(unlist(do.call(fn, point)))), error = function(error) NULL)
}

# A function that runs the program at a point. As in a real run, a failed assumption leads to
# the general compilation.
program_runner <- function(engine, program, fn, width) {
  routine_at <- function(point) {
    args <- list(new_input(point[[1L]]))
    if (length(point) > 1L) args[[2L]] <- new_input(point[[2L]], slot = 1L, by_row = TRUE)
    list(fn = fn, args = args, example_output = numeric(width * max(1L, NROW(point[2L][[1L]]))))
  }
  # Unless it is literal, `ifelse()` draws for an arm that R would skip, and leaves R's stream.
  is_literal <- program$kind == "simulator" && "ifelse" %in% mentioned_names(program$body)
  translate <- function(general) {
    translate_routine(routine_at(program$points[[1L]]), list(
      native = engine == "native", gradient = program$kind == "density", general = general,
      literal = is_literal
    ))
  }
  usual <- translate(program$is_general)
  if (!is.null(usual$obstacle)) {
    end_program("obstacle", usual$obstacle$reason, "@", one_line(usual$obstacle$call, 100L))
  }
  general <- NULL
  function(point, index, gradient = FALSE) {
    attempt <- function(code) {
      if (program$kind == "simulator") set.seed(index)
      got <- try_compiled(code, routine_at(point), lapply(point, as.double), gradient = gradient)
      failure <- if (!is.null(got$site)) code$failures[[got$site + 1L]]
      if (!is.null(failure$reason)) got$refusal <- paste("refused:", failure$reason)
      c(got, list(failure = failure$kind %||% "", is_row_wise = code$is_row_wise))
    }
    got <- attempt(usual)
    if (got$failure == "assumption") {
      general <<- general %||% translate(TRUE)
      if (!is.null(general$obstacle)) {
        return(list(refusal = paste("refused:", general$obstacle$reason)))
      }
      got <- attempt(general)
      if (got$failure == "assumption") end_program("fault", "assumption: general code made one")
    }
    got
  }
}

# Which elements differ, by more than rounding and `slack`. NA and NaN are alike.
mismatches <- function(got, want, slack = 0) {
  if (length(got) != length(want) || !length(want)) {
    return(length(got) != length(want))
  }
  error <- abs(got - want)
  is_close <- got == want | is.finite(error) & error <= 1e-9 * (1 + abs(want)) + slack
  is.na(got) != is.na(want) | !is.na(is_close) & !is_close
}

judge_value <- function(got, want, program, index) {
  if (!any(mismatches(got, want))) {
    return(if (is.null(want)) "error" else "value")
  }
  excuse_value(got, want, program, index) %||% end_program(
    "fault", if (is.null(got)) "raises:" else if (is.null(want)) "misses error:" else "value:",
    "at point", index, "it gives", toString(got, width = 100), "and R", toString(want, width = 100)
  )
}

# Compares the derivative along a direction with differences of R's own values.
judge_slope <- function(got, want, fn, program, index) {
  if (any(mismatches(got$output, want))) {
    return(judge_value(got$output, want, program, index))
  }
  x <- program$points[[index]][[1L]]
  direction <- spread(length(x), index + 1) - 0.4
  slope <- sum(got$gradient * direction)
  is_smooth <- FALSE
  for (step in c(1e-6, 1e-4, 1e-8)) {
    beside <- function(by) c(program_in_r(fn, program, index, list(x + by * direction)), NA)[1L]
    sides <- c(want - beside(-step), beside(step) - want) / step
    # The sides differ by the curvature, or by a kink, which bounds the error of their mean.
    doubt <- abs(diff(sides)) + 1e-14 * (1 + abs(want)) / step
    if (!is.finite(doubt) || doubt > 1e-3 * (1 + abs(mean(sides)))) next
    is_smooth <- TRUE
    if (isTRUE(abs(slope - mean(sides)) <= doubt + 1e-6 * (1 + sum(abs(got$gradient))))) {
      return("gradient")
    }
    difference <- mean(sides)
  }
  if (!is_smooth) {
    return("excused: no differences")
  }
  excuse_slope(slope, want, program, index) %||%
    end_program("fault", "gradient: at point", index, "it is", slope, "and differences", difference)
}

# Code that claims to work row by row must give the same for blocks of rows as for the whole.
judge_blocks <- function(whole, run, program, index) {
  point <- program$points[[index]]
  rows <- seq_len(nrow(point[[2L]]))
  blocks <- lapply(split(rows, findInterval(rows, c(2L, 5L))), function(block) {
    got <- run(list(point[[1L]], point[[2L]][block, , drop = FALSE]), index)
    matrix(got$output %||% rep(-99, length(whole) / length(rows) * length(block)), length(block))
  })
  joined <- c(do.call(rbind, blocks))
  if (!any(mismatches(joined, whole))) {
    return("blocks")
  }
  excuse_value(joined, whole, program, index) %||% end_program("fault", "blocks: at point", index)
}
