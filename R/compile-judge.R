# R is the judge: before compiled code runs, it is compared with R's own evaluation.

# `NULL` if they agree, "assumption" if the code must be compiled again without assumptions, an
# obstacle if it reaches a case that it does not handle, and otherwise the disagreement in words.
judge_compiled <- function(compiled, routine, settings) {
  is_random <- compiled$is_random || routine$is_random
  trials <- trial_points(routine, is_random)
  for (index in seq_along(trials)) {
    verdict <- judge_value(compiled, routine, settings, trials[[index]], index, is_random)
    if (!is.null(verdict)) {
      return(verdict)
    }
  }
  if (settings$gradient && !is_random) {
    judge_gradient(compiled, routine, nearby(trials[[1L]], routine, 1L))
  }
}

judge_value <- function(compiled, routine, settings, inputs, index, is_random) {
  # Both sides start from the same state of R's generator.
  replayed <- function(expr) if (is_random) replaying(index, expr) else expr
  run <- function(code, noise = 0) replayed(try_compiled(code, routine, inputs, noise = noise))
  tried <- run(compiled)
  if (!is.null(tried$site) && compiled$failures[[tried$site + 1L]]$kind == "assumption") {
    return("assumption")
  }
  got <- tried$output
  want <- if (index == 1L && !is_random) routine$example_output else replayed(in_r(routine, inputs))
  want <- if (!inherits(want, "error")) as.double(unlist(want, use.names = FALSE))
  if (!agrees(got, want) && !is_excused(got, want, run, compiled, routine, settings)) {
    paste("it gives", show_result(got, want), "where R gives", show_result(want, got))
  }
}

# Evaluates `expr` from this seed, with our own generators drawing as `replay_draw()` does.
replaying <- function(seed, expr) {
  before <- session$is_replaying
  session$is_replaying <- TRUE
  on.exit(session$is_replaying <- before)
  with_seed(seed, expr)
}

# Each trial is a list of input slices: first the examples, then points near them. A simulator is
# tried only on the examples, as it might never end on others, but on several random streams.
trial_points <- function(routine, is_random) {
  slices <- list()
  for (input in inputs_of(routine$args)) {
    if (input$row_count) next
    slot <- input$slot + 1L
    while (length(slices) < slot) slices <- c(slices, list(numeric()))
    slices[[slot]][input_places(input)] <- as.double(input$example)
  }
  count <- if (routine$is_slow) 0L else 2L
  near <- lapply(seq_len(count), function(k) nearby(slices, routine, k, !is_random))
  # Where nothing can move, and nothing is drawn, R would only repeat itself.
  c(list(slices), Filter(function(trial) is_random || !identical(trial, slices), near))
}

# The `k`th of some points near `slices`. Unless it `moves`, only whole numbers in a range change.
nearby <- function(slices, routine, k, moves = TRUE) {
  can_move <- function(input) !is.null(input$range) || moves && is.double(input$example)
  inputs <- Filter(function(input) !input$row_count && can_move(input), inputs_of(routine$args))
  slots <- vapply(inputs, `[[`, 0, "slot") + 1
  for (slot in unique(slots)) {
    slices[[slot]] <- unwrap(rust_nearby(slices[[slot]], inputs[slots == slot], as.double(k)))
  }
  slices
}

# Irregular numbers in (0, 1) that take nothing from R's generator.
spread <- function(count, first = 1) rust_spread(as.double(first), as.double(count))

try_compiled <- function(compiled, routine, inputs, noise = 0, gradient = FALSE) {
  settings <- list(
    rows = example_rows(routine) %||% 1, noise = noise, gradient = gradient, helpers = topenv()
  )
  unwrap(rust_try_compiled(compiled$handle, inputs, settings))
}

# R's result or error. Its warnings would be about points that the user never chose.
in_r <- function(routine, slices) {
  values <- lapply(routine$args, fill_inputs, function(input) {
    value <- input$example
    if (!input$row_count) {
      numbers <- slices[[input$slot + 1L]][input_places(input)]
      value <- `attributes<-`(as.vector(numbers, typeof(value)), attributes(value))
    }
    value
  })
  on.exit(bind_in_frame(routine, lapply(routine$args, fill_inputs)))
  tryCatch(suppressWarnings(evaluate_routine(routine, values)), error = identity)
}

# `NULL` stands for an error. Compiled code takes a result of the wrong length for one too.
agrees <- function(got, want, slack = 0) {
  if (is.null(got) || is.null(want)) {
    return(is.null(got) && is.null(want))
  }
  length(got) == length(want) && rust_first_difference(got, want, slack) == 0
}

# Rounding explains a disagreement if the result is that sensitive to it, as a chaotic simulator's
# is, or if the formulas as written do agree, so that it is R that overflowed or cancelled.
is_excused <- function(got, want, run, compiled, routine, settings) {
  if (is.null(got) && !is.null(want) && length(want) != output_length(routine)) {
    return(TRUE)
  }
  shaken <- run(compiled, noise = 1e-14)$output
  if (!is.null(got) && !is.null(shaken)) {
    moved <- abs(shaken - got)
    if (agrees(got, want, 1e3 * max(0, moved[is.finite(moved)]))) {
      return(TRUE)
    }
  }
  literal <- translate_routine(routine, list(literal = TRUE, general = settings$general))
  is.null(literal$obstacle) && agrees(run(literal)$output, want)
}

show_result <- function(result, other) {
  if (is.null(result)) {
    return("an error")
  }
  at <- if (length(result) == length(other)) max(rust_first_difference(result, other, 0), 1) else 1L
  paste0(format(result[at], digits = 10L), if (length(result) > 1L) paste0(" (element ", at, ")"))
}

# Compares the derivative along one direction with differences of the compiled value.
judge_gradient <- function(compiled, routine, inputs) {
  at <- try_compiled(compiled, routine, inputs, gradient = TRUE)
  if (!isTRUE(is.finite(at$output))) {
    return(NULL)
  }
  point <- inputs[[1L]]
  direction <- point * (spread(length(point), 12) - 0.4)
  terms <- at$gradient * direction[seq_along(at$gradient)]
  beside <- function(step) {
    inputs[[1L]] <- point + step * direction
    try_compiled(compiled, routine, inputs)$output %||% NA
  }
  for (step in c(1e-5, 1e-3, 1e-7)) {
    sides <- c(at$output - beside(-step), beside(step) - at$output) / step
    # The sides differ by the curvature, or by a kink, which bounds the error of their mean.
    tolerance <- 1e-5 * sum(abs(terms)) + abs(diff(sides)) + 1e-13 * (1 + abs(at$output)) / step
    if (!all(is.finite(sides)) || isTRUE(abs(sum(terms) - mean(sides)) <= tolerance)) {
      return(NULL)
    }
  }
  slopes <- signif(c(sum(terms), mean(sides)), 6L)
  paste("its derivative is", slopes[1L], "where differences give", slopes[2L])
}

# One draw as R makes it, for a `Distribution` of the math crate with these parameters.
replay_draw <- function(distribution, parameters) {
  draw <- switch(distribution,
    Gamma = function(n, shape, scale) stats::rgamma(n, shape, scale = scale),
    NegativeBinomialMean = function(n, size, mu) stats::rnbinom(n, size, mu = mu),
    Index = function(n, count) if (isTRUE(count >= 1)) sample.int(count, n) else NaN,
    TruncatedNormal = function(n, ...) replay_truncated_normal(c(...)),
    Beta = stats::rbeta,
    Binomial = stats::rbinom,
    Poisson = stats::rpois,
    NegativeBinomial = stats::rnbinom,
    Geometric = stats::rgeom,
    Hypergeometric = stats::rhyper,
    ChiSquared = stats::rchisq,
    StudentT = stats::rt,
    F = stats::rf,
    Cauchy = stats::rcauchy,
    Logistic = stats::rlogis,
    Weibull = stats::rweibull
  )
  suppressWarnings(do.call(draw, as.list(c(1, parameters))))
}
