# Seeds and cores.

session <- new.env(parent = emptyenv())

# Call this after forcing every other argument, as those may draw random numbers too.
resolve_seed <- function(seed) {
  limit <- .Machine$integer.max
  if (is.null(seed)) sample.int(limit, 1L) else as.integer(check_count(seed, "seed", -limit))
}

# Evaluates `expr` with R's generator set from `seed`, and puts the generator back however that
# ends. Whatever calls a user's function in R belongs inside, from `new_routine()` to the run.
with_seed <- function(seed, expr) {
  force(seed)
  home <- globalenv()
  saved <- home$.Random.seed
  on.exit(if (is.null(saved)) rm(".Random.seed", envir = home) else home$.Random.seed <- saved)
  # The whole of a method's work is in here, so its progress bar counts from now.
  outer <- session$began
  on.exit(session$began <- outer, add = TRUE)
  session$began <- proc.time()[["elapsed"]]
  # Otherwise data simulated after `set.seed(1)` would share their noise with a run of `seed = 1`.
  # The kinds are fixed, so that a seed means the same in every process.
  set.seed(
    bitwXor(abs(seed), 1597334677L) - (seed < 0L), "Mersenne-Twister", "Inversion", "Rejection"
  )
  expr
}

check_cores <- function(cores) if (!is.null(cores)) check_count(cores, "cores")

# How many threads should share `jobs` pieces of work on these prepared routines. It is 0 if any
# runs in R, which keeps the work on R's own thread.
count_threads <- function(routines, cores, jobs) {
  if (routines_engine(routines) == "R") {
    return(0)
  }
  if (jobs <= 1) 1 else min(jobs, cores %||% default_cores(), 1024)
}

default_cores <- function() {
  option <- getOption("mc.cores")
  if (is.null(option)) {
    return(available_cores())
  }
  check_count(suppressWarnings(as.numeric(option)), "options(mc.cores)")
}

available_cores <- function() {
  # Asking takes milliseconds, so the answer is kept. A forked child asks again.
  if (!identical(session$process, Sys.getpid())) {
    session$cores <- as.double(parallelly::availableCores())
    session$process <- Sys.getpid()
  }
  session$cores
}
