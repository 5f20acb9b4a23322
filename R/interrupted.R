# The draws of chains that were stopped, by Ctrl-C or by an error.

#' @rdname extend_fit
#' @export
interrupted_fit <- function() {
  fit <- session$interrupted %||% abort(
    "interrupted", "No run has been stopped after its warm-up in this session.\n",
    "Only Markov chains keep their draws; see `?interrupted_fit`."
  )
  check_fit(fit, fit$state$kernel$kind %||% "stopped", must_move = FALSE)
}

# Evaluates `expr`, which runs the chains of `plan`. If that fails, `as_fit()` makes a fit of what
# Rust's `keep_draws()` sent. This waits until R is leaving: a jump that is still held would not
# survive another call of Rust.
keeping_draws <- function(expr, plan, as_fit) {
  on.exit({
    result <- session$unfinished
    session$unfinished <- NULL
    if (!is.null(result)) keep_interrupted(as_fit(trim_unfinished(result, plan)))
  })
  value <- expr
  # A failure that `unwrap()` mended has left its draws behind.
  session$unfinished <- NULL
  value
}

# For chains that cannot go on, and so keep only their draws.
draws_only <- function(method, routines, plan, target) {
  function(run) {
    new_fit(
      run$draws, method, routines_engine(routines),
      thin = plan$thin, seed = plan$seed, target = target
    )
  }
}

# Rust's array has room for all of the plan's draws. Only those that were filled are touched.
trim_unfinished <- function(result, plan) {
  variables <- plan$attributes$dimnames[[3L]]
  starts <- (seq_len(plan$chains * length(variables)) - 1) * plan$draws
  draws <- vapply(starts, FUN.VALUE = numeric(result$kept), function(start) {
    .subset(result$run$draws, start + seq_len(result$kept))
  })
  attributes(draws) <- draws_attributes(result$kept, plan$chains, variables)
  replace(result$run, c("draws", "warmup"), list(draws, result$warmup))
}

keep_interrupted <- function(fit) {
  session$interrupted <- fit
  if (wants_progress()) {
    inform(
      "interrupted", "The run stopped after ", count_of(nrow(fit$draws), "draw"),
      " of each chain.\n`interrupted_fit()` gives them."
    )
  }
}
