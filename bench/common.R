# What the benchmarks share.

seconds <- function(expr) {
  start <- Sys.time()
  force(expr)
  as.numeric(Sys.time() - start, units = "secs")
}

# The project's own models, and those in each folder on the command line.
model_folders <- function() list.dirs(c("bench/models", commandArgs(TRUE)), recursive = FALSE)

# A model is a folder whose `model.R` ends with the list of arguments for `target()`, and may read
# an optional `data.json` as `data`.
read_model <- function(folder) {
  scope <- new.env()
  data_file <- file.path(folder, "data.json")
  if (file.exists(data_file)) scope$data <- jsonlite::fromJSON(data_file)
  recipe <- source(file.path(folder, "model.R"), local = scope)$value
  do.call(ergodic::target, c(recipe, engine = "native"))
}
