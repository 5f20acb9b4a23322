# What the benchmarks share.

seconds <- function(expr) {
  start <- Sys.time()
  force(expr)
  as.numeric(Sys.time() - start, units = "secs")
}

# The project's own models, and those in each folder on the command line.
model_folders <- function() list.dirs(c("bench/models", commandArgs(TRUE)), recursive = FALSE)

# A model is a folder whose `model.R` ends with the list of arguments for `target()`, and may read
# an optional `data.json` as `data`. A twin in `model.stan` reads that file too, or else the list
# that `model.R` names `stan_data`.
source_model <- function(folder) {
  scope <- new.env()
  data_file <- file.path(folder, "data.json")
  if (file.exists(data_file)) scope$data <- jsonlite::fromJSON(data_file)
  recipe <- source(file.path(folder, "model.R"), local = scope)$value
  list(recipe = recipe, stan_data = scope$stan_data)
}

read_model <- function(folder) {
  do.call(ergodic::target, c(source_model(folder)$recipe, engine = "native"))
}

# Copies a model into `parent`, with the `data.json` that its twin reads. Gives the new folder.
export_model <- function(folder, parent = tempfile()) {
  dir.create(parent, showWarnings = FALSE, recursive = TRUE)
  file.copy(folder, parent, recursive = TRUE, copy.mode = FALSE)
  copy <- file.path(parent, basename(folder))
  stan_data <- source_model(folder)$stan_data
  if (!is.null(stan_data)) {
    jsonlite::write_json(stan_data, file.path(copy, "data.json"), auto_unbox = TRUE, digits = NA)
  }
  copy
}

# A Python that has stanli, nutpie and arviz, or "".
stan_python <- Sys.getenv("ERGODIC_PYTHON")

# The words of the last line that a Python script prints.
ask_python <- function(script, ...) {
  arguments <- shQuote(c("-B", script, ...))
  lines <- system2(stan_python, arguments, stdout = TRUE, env = "OPENBLAS_NUM_THREADS=1")
  if (!is.null(attr(lines, "status"))) stop(script, " failed.")
  strsplit(lines[length(lines)], " ")[[1]]
}

# The back end and the figure that a script gives for a model's twin, if both can be had.
ask_about_twin <- function(script, folder) {
  if (!nzchar(stan_python) || !file.exists(file.path(folder, "model.stan"))) {
    return(list(name = NA, figure = NA))
  }
  words <- ask_python(script, export_model(folder))
  list(name = words[1], figure = as.numeric(words[2]))
}

# Prints a table of models, and the geometric mean of any `speed_up`.
print_models <- function(table) {
  table <- table[!vapply(table, function(column) all(is.na(column)), NA)]
  shown <- lapply(table, function(column) if (is.numeric(column)) signif(column, 3) else column)
  shown <- format(list2DF(shown), scientific = FALSE, drop0trailing = TRUE)
  print(shown, row.names = FALSE, width = 160L)
  if (!is.null(table$speed_up)) {
    cat("Geometric mean:", signif(exp(mean(log(table$speed_up), na.rm = TRUE)), 3), "\n")
  }
}
