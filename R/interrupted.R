# The draws of chains that were stopped, by Ctrl-C or by an error.

#' @rdname extend_fit
#' @export
interrupted_fit <- function() {
  fit <- session$interrupted %||% abort(
    "interrupted", "No run has been stopped after its warm-up in this session.\n",
    "Only Markov chains keep their draws; see `?interrupted_fit`."
  )
  check_fit(fit, must_move = FALSE)
}

# Rust's array has room for all of the plan's draws. Only those that were filled are touched.
trim_unfinished <- function(run, plan) {
  variables <- plan$attributes$dimnames[[3L]]
  starts <- (seq_len(plan$chains * length(variables)) - 1) * plan$draws
  draws <- vapply(starts, FUN.VALUE = numeric(run$kept), function(start) {
    .subset(run$draws, start + seq_len(run$kept))
  })
  attributes(draws) <- draws_attributes(run$kept, plan$chains, variables)
  replace(run, "draws", list(draws))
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
