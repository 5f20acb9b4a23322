# Progress bars. Rust's `host::workers()` calls `show_progress()` a few times a second. It waits
# until a method has run for two seconds, over all its stages, so a shorter one never loads cli.

wants_progress <- function() {
  isTRUE(getOption(
    "ergodic.progress",
    interactive() && !isTRUE(getOption("knitr.in.progress")) && !parallelly::isForkedChild()
  ))
}

# `share` of the `stage` is done, or `NA`, after `seconds`. The bar belongs to `frame`, by default
# that of the entry point's wrapper, and cli removes it however that ends.
show_progress <- function(stage, share, seconds, frame = sys.frame(sys.nframe() - 1L)) {
  force(frame)
  is_long <- max(seconds, proc.time()[["elapsed"]] - session$began) > 2
  # Ctrl-C in the middle of drawing would leave cli unable to draw again.
  suspendInterrupts(if (is_long && wants_progress()) draw_progress(stage, share, seconds, frame))
}

draw_progress <- function(stage, share, seconds, frame) {
  is_measured <- isTRUE(share > 0)
  if (!identical(frame$.progress, list(stage, is_measured))) {
    frame$.progress <- list(stage, is_measured)
    format <- c(
      "{cli::pb_spin} {cli::pb_extra$stage}",
      if (is_measured) "{cli::pb_bar} {cli::pb_percent}", "| {cli::pb_status}"
    )
    cli::cli_progress_bar(
      total = 1000, format = paste(format, collapse = " "), extra = list(stage = stage),
      auto_terminate = FALSE, .envir = frame
    )
  }
  # cli's own estimate would take the work before the bar appeared to have cost no time.
  status <- if (is_measured) {
    paste(format_duration(seconds * (1 - share) / share), "left")
  } else {
    paste(format_duration(seconds), "so far")
  }
  done <- if (is_measured) 1000 * share else 0
  cli::cli_progress_update(set = done, status = status, force = TRUE, .envir = frame)
}

format_duration <- function(seconds) {
  units <- c(second = 1, minute = 60, hour = 3600, day = 86400)
  unit <- units[max(1L, which(seconds >= 2 * units))]
  count_of(ceiling(seconds / unit[[1L]]), names(unit))
}
