# Work on the user's `future::plan()`. Every piece has its own random stream, so results do not
# depend on the plan. Nobody can have set one without loading future, so we never load it.

uses_futures <- function() {
  isNamespaceLoaded("future") && !inherits(future::plan("next"), "sequential")
}

# What another process needs in order to use `x`: a snapshot, the attached packages that its
# functions name, in the order that they were attached in, and the options if they read any.
pack <- function(x) {
  job <- new.env()
  contents <- snapshot(x, job = job)
  is_named <- function(name) any(job$names %in% names(as.environment(paste0("package:", name))))
  settings <- if (any(c("getOption", "options") %in% job$names)) Filter(is_plain_data, options())
  list(contents = contents, packages = rev(Filter(is_named, .packages())), options = settings)
}

is_plain_data <- function(x) is.atomic(x) || is.list(x) && all(vapply(x, is_plain_data, NA))

do_work <- function(work) {
  before <- options(as.list(work$options))
  on.exit(options(before))
  work$task(work$items, work$contents)
}

# Shares `items` among the workers, each of which calls `task(some_items, contents)` for a list of
# results. `task` is one of our own functions, and `parcel` comes from `pack()`.
on_workers <- function(items, task, parcel) {
  shares <- parallel::splitIndices(length(items), min(length(items), future::nbrOfWorkers()))
  futures <- lapply(shares, function(share) {
    work <- c(parcel, list(task = task, items = items[share], run = do_work))
    future::future(
      work$run(work), globals = list(work = work), packages = parcel$packages, seed = NULL
    )
  })
  do.call(c, lapply(futures, future::value))
}

# Machine code cannot be sent, so a prepared routine travels with the settings that made it.
without_code <- function(routine) {
  state <- routine$compiled$state
  routine$compiled <- NULL
  routine$recipe <- if (!is.null(state)) c(state$settings, engine = state$engine)
  routine
}

# Call it inside `with_seed()`.
with_code <- function(routine) {
  recipe <- routine$recipe
  if (!is.null(recipe)) {
    routine$compiled <- compile_routine(routine, recipe$engine, recipe$gradient, recipe$general)
    if (!is.null(routine$compiled$obstacle)) abort_unsupported(routine, routine$compiled$obstacle)
  }
  routine
}

# Calls `step(count)` with counts that add up to `total`, and shows progress between the calls.
# Rounds take about `seconds`, so that workers are soon free again after Ctrl-C, but never under a
# fiftieth of the run so far, so that they seldom wait for each other.
in_rounds <- function(stage, total, step, least = 1, seconds = 5) {
  start <- proc.time()[["elapsed"]]
  done <- 0
  count <- least
  while (done < total) {
    count <- min(count, total - done)
    step(count)
    done <- done + count
    elapsed <- proc.time()[["elapsed"]] - start
    show_progress(stage, done / total, elapsed, environment())
    count <- max(least, floor(done * min(max(seconds / elapsed, 0.02), 100)))
  }
}

# The list that `task(items, contents)` gives, made here or by the plan's workers, with progress.
map_on_plan <- function(stage, items, task, contents) {
  parcel <- if (uses_futures()) pack(contents)
  results <- list()
  step <- function(count) {
    some <- items[length(results) + seq_len(count)]
    made <- if (is.null(parcel)) task(some, contents) else on_workers(some, task, parcel)
    results <<- c(results, made)
  }
  if (is.null(parcel)) {
    in_rounds(stage, length(items), step, seconds = 0.2)
  } else {
    in_rounds(stage, length(items), step, least = min(future::nbrOfWorkers(), length(items)))
  }
  results
}

# Where Rust's ABC search sends its batches, or `NULL` if it should run them itself.
remote_simulator <- function(simulator, width, seed) {
  if (!uses_futures()) {
    return(NULL)
  }
  parcel <- pack(list(simulator = without_code(simulator), seed = seed))
  list2env(list(simulate = function(batches, stream, cut) {
    plans <- Map(batches, stream + seq_along(batches) - 1, f = function(parameters, stream) {
      list(parameters = parameters, width = width, seed = seed, stream = stream, cut = cut)
    })
    on_workers(plans, simulate_batches, parcel)
  }))
}

simulate_batches <- function(plans, contents) {
  with_seed(contents$seed, {
    simulator <- with_code(contents$simulator)
    lapply(plans, function(plan) unwrap(rust_abc_batch(simulator, plan)))
  })
}
