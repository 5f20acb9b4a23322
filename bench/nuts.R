# Effective draws of `nuts()` with its defaults, per second and per gradient.
# Usage: Rscript bench/nuts.R [FOLDER ...]
#
# It runs bench/models, and each further folder of models. The time is the whole call on one core,
# and the gradients include warm-up and searches. The effective size is the least bulk one of any
# variable. Each figure is the median over the seeds. Where a model has a `model.stan`, and
# ERGODIC_PYTHON names a Python for bench/stan_nuts.py, the best Stan back end is shown beside ours.
library(ergodic)
source("bench/common.R")

seeds <- 1:3

measure <- function(seed, model) {
  time <- seconds(fit <- suppressWarnings(nuts(model, seed = seed, cores = 1)))
  by_variable <- function(figure) suppressWarnings(apply(unclass(fit$draws), 3L, figure))
  ess <- min(by_variable(posterior::ess_bulk), na.rm = TRUE)
  c(
    variables = dim(fit$draws)[3L], warmup = fit$warmup, divergences = sum(fit$divergences),
    rhat = max(by_variable(posterior::rhat), na.rm = TRUE), seconds = time, ess = ess,
    ess_per_second = ess / time, ess_per_1000_gradients = 1000 * ess / fit$evaluations
  )
}

race <- function(folder) {
  ours <- apply(sapply(seeds, measure, model = read_model(folder)), 1L, median)
  stan <- ask_about_twin("bench/stan_nuts.py", folder)
  data.frame(
    model = basename(folder), as.list(ours), stan = stan$name, stan_per_second = stan$figure,
    speed_up = ours[["ess_per_second"]] / stan$figure
  )
}

print_models(do.call(rbind, lapply(model_folders(), race)))
