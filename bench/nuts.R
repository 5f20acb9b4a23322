# Effective draws of `nuts()` with its defaults, per second and per gradient.
# Usage: Rscript bench/nuts.R [FOLDER ...]
#
# It runs bench/models, and each further folder of models. A model is a folder whose `model.R` ends
# with the list of arguments for `target()`, and may read an optional `data.json` as `data`. The
# time is the whole call on one core, and the gradients include warm-up and searches. The effective
# size is the least bulk one of any variable. Each figure is the median over the seeds.
library(ergodic)

seeds <- 1:3
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))

read_model <- function(folder) {
  scope <- new.env()
  data_file <- file.path(folder, "data.json")
  if (file.exists(data_file)) scope$data <- jsonlite::fromJSON(data_file)
  do.call(target, source(file.path(folder, "model.R"), local = scope)$value)
}

measure <- function(seed, model) {
  start <- Sys.time()
  fit <- suppressWarnings(nuts(model, engine = "native", seed = seed, cores = 1))
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  by_variable <- function(figure) suppressWarnings(apply(unclass(fit$draws), 3L, figure))
  ess <- min(by_variable(posterior::ess_bulk), na.rm = TRUE)
  c(
    variables = dim(fit$draws)[3L], warmup = fit$warmup, divergences = sum(fit$divergences),
    rhat = max(by_variable(posterior::rhat), na.rm = TRUE), seconds = seconds, ess = ess,
    ess_per_second = ess / seconds, ess_per_1000_gradients = 1000 * ess / fit$evaluations
  )
}

folders <- list.dirs(c(file.path(here, "models"), commandArgs(TRUE)), recursive = FALSE)
rows <- lapply(folders, function(folder) {
  apply(sapply(seeds, measure, model = read_model(folder)), 1L, median)
})
results <- data.frame(model = basename(folders), signif(do.call(rbind, rows), 3L))
print(format(results, scientific = FALSE, drop0trailing = TRUE), row.names = FALSE, width = 120L)
