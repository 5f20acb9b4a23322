# Routines in a loop over many points. The compiler turns that loop into SIMD passes, which is
# several times faster than a call for each point. Rust's `rows.rs` runs either form.

# As `prepare_routines()`, for routines that will be called about `calls` times on flat points like
# `point`. Where it pays, and compiles, a routine is replaced by its loop.
prepare_rows <- function(routines, engine, calls, point) {
  is_looped <- logical(length(routines))
  if (engine != "R" && calls >= 20000 && length(point) <= 16L) {
    for (index in seq_along(routines)) {
      loop <- compile_loop(routines[[index]], engine, point)
      is_looped[index] <- !is.null(loop)
      if (is_looped[index]) routines[[index]] <- loop
    }
  }
  routines[!is_looped] <- prepare_routines(routines[!is_looped], engine)
  routines
}

compile_loop <- function(routine, engine, point) {
  if (routine$is_slow || output_length(routine) > 16L) {
    return(NULL)
  }
  prepare_if_compiles(c(loop_routine(routine, point), is_loop = TRUE), engine)
}

# A routine that takes a matrix with a row for each point, and gives one with a row for each result.
loop_routine <- function(routine, point) {
  from_row <- function(input) {
    values <- bquote(.points[.row, .(input$offset + seq_along(input$example))])
    if (is.null(attributes(input$example))) values else call("replace", input$example, TRUE, values)
  }
  call <- routine$call
  scope <- new.env(parent = baseenv())
  scope[[routine$label]] <- routine$fn
  for (index in seq_along(routine$args)) {
    arg <- routine$args[[index]]
    if (!length(inputs_of(list(arg)))) {
      assign(as.character(routine$symbols[[index]]), arg, envir = scope)
    } else {
      filled <- fill_inputs(arg, from_row)
      call[[index + 1L]] <- if (is_input(arg)) filled else as.call(c(quote(list), filled))
    }
  }
  width <- output_length(routine)
  scope$.abort <- abort
  changed <- paste0(
    code(routine$label), " returned another length during the run, where ", count_of(width),
    " should be.\nMake every branch of it return numbers of the same length."
  )
  body <- bquote({
    .results <- matrix(0, .count, .(width))
    for (.row in seq_len(.count)) {
      .result <- unlist(.(call), use.names = FALSE)
      if (length(.result) != .(width)) .abort("output", .(changed))
      .results[.row, ] <- .result
    }
    .results
  })
  fn <- as.function(c(formals(function(.points, .count) NULL), body), envir = scope)
  args <- list(
    .points = new_input(rbind(point, point, deparse.level = 0L), by_row = TRUE),
    .count = new_input(2L, row_count = TRUE)
  )
  if (!length(inputs_of(routine$args))) args$.points <- NULL
  new_routine(fn, args, routine$label)
}
