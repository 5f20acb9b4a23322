# Writes each of bench/models to a folder of its own, with the `data.json` for its twin in Stan.
# Usage: Rscript bench/twins.R FOLDER
#
# If ERGODIC_PYTHON names a Python that has stanli, it also checks at some posterior draws that the
# two log densities differ by a constant.
library(ergodic)
source("bench/common.R")

parent <- commandArgs(TRUE)
stopifnot("Give the folder to write to." = length(parent) == 1L)

for (folder in list.dirs("bench/models", recursive = FALSE)) {
  copy <- export_model(folder, parent)
  if (!nzchar(stan_python)) next
  model <- read_model(folder)
  fit <- suppressWarnings(nuts(model, chains = 1, warmup = 100, draws = 20, seed = 1))
  points <- unname(unclass(fit$draws)[, 1L, ])
  points_file <- tempfile()
  jsonlite::write_json(points, points_file, digits = NA)
  ours <- apply(points, 1L, as.function(model))
  theirs <- as.numeric(ask_python("bench/stan_density.py", copy, points_file))
  gap <- diff(range(ours - theirs))
  cat(sprintf("%-10s differs from its twin by a constant, to %.0e\n", basename(copy), gap))
  stopifnot("The twins differ." = gap < 1e-6)
}
