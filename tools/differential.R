# Compares compiled code with R on random programs. Run it from the package's root:
#
#   Rscript tools/differential.R run 1 100000 build/differential.tsv   # check, then report
#   Rscript tools/differential.R report build/differential.tsv
#   Rscript tools/differential.R show 17 4242                          # shrink and print
#
# A run adds a line to the log for each seed, and goes on from where the log ends. Programs run in
# another process, so that a crash or a hang costs one seed.

patience_seconds <- 120

# The tests' helpers, inside the installed package's namespace.
load_helpers <- function() {
  helpers <- new.env(parent = asNamespace("ergodic"))
  for (file in Sys.glob("tests/testthat/helper-*.R")) sys.source(file, helpers)
  # Byte code speeds up the helpers, but would cost each program more than running it does.
  compiler::enableJIT(0L)
  for (name in ls(helpers)) {
    if (is.function(helpers[[name]])) helpers[[name]] <- compiler::cmpfun(helpers[[name]])
  }
  helpers
}

log_result <- function(log, seed, result, seconds) {
  outcomes <- paste(result$outcomes, collapse = "|")
  fields <- c(seed, result$status, result$detail, outcomes, round(seconds, 3L))
  cat(paste(gsub("\\s+", " ", fields), collapse = "\t"), "\n", sep = "", file = log, append = TRUE)
}

read_log <- function(log) {
  columns <- list(seed = 0L, status = "", detail = "", outcomes = "", seconds = 0)
  scan(log, columns, sep = "\t", quote = "", quiet = TRUE)
}

work <- function(first, last, log) {
  helpers <- load_helpers()
  cpu <- function() sum(proc.time()[1:2])
  for (seed in as.integer(first):as.integer(last)) {
    start <- cpu()
    result <- helpers$check_program(helpers$random_program(seed))
    log_result(log, seed, result, cpu() - start)
  }
}

run <- function(first, last, log) {
  cat("", file = log, append = TRUE)
  next_seed <- function() max(as.integer(first), read_log(log)$seed + 1L)
  while (next_seed() <= as.integer(last)) {
    worker <- callr::rscript_process$new(callr::rscript_process_options(
      script = "tools/differential.R", cmdargs = c("work", next_seed(), last, log),
      stderr = NULL, stdout = NULL
    ))
    size <- -1
    while (worker$is_alive() && file.size(log) > size) {
      size <- file.size(log)
      worker$wait(1000 * patience_seconds)
    }
    ending <- if (worker$kill()) "hang" else paste("crash: exit status", worker$get_exit_status())
    result <- list(status = "fault", detail = ending)
    if (next_seed() <= as.integer(last)) log_result(log, next_seed(), result, 0)
  }
  if (report(log)) quit(status = 1L)
}

# Prints the counts, and gives the number of faults.
report <- function(log) {
  results <- read_log(log)
  tally <- function(title, words) {
    counts <- sort(table(words), decreasing = TRUE)
    cat("\n", title, "\n", sprintf("%9d  %s\n", counts, names(counts)), sep = "")
  }
  cat(sprintf("%d programs, %.1f ms each\n", length(results$seed), 1000 * mean(results$seconds)))
  tally("Programs", results$status)
  tally("Comparisons, counting each engine", unlist(strsplit(results$outcomes, "|", fixed = TRUE)))
  tally("Obstacles", sub(" @.*", "", results$detail[results$status == "obstacle"]))
  is_fault <- results$status == "fault"
  lines <- sprintf("%9d  %s\n", results$seed, strtrim(results$detail, 90L))
  cat("\nFaults, by seed\n", lines[is_fault], sep = "")
  invisible(sum(is_fault))
}

show <- function(...) {
  helpers <- load_helpers()
  for (seed in as.integer(c(...))) {
    program <- helpers$shrink_program(helpers$random_program(seed))
    writeLines(c(helpers$describe_program(program), ""))
  }
}

arguments <- commandArgs(trailingOnly = TRUE)
command <- match.arg(arguments[1L], c("run", "work", "report", "show"))
invisible(do.call(command, as.list(arguments[-1L])))
