# Times compiling each model, and one evaluation of its log density and gradient.
# Usage: Rscript bench/gradients.R [FOLDER ...]
#
# It runs bench/models, and each further folder of models. Where a model has a `model.stan`, and
# ERGODIC_PYTHON names a Python that has stanli, Stan's time is shown beside ours.
library(ergodic)
source("bench/common.R")

# MALA evaluates the density, its Jacobian and the gradient once a step. So a whole step, with its
# draws and accept rule, bounds our time from above.
seconds_per_gradient <- function(model) {
  run <- function(steps) {
    seconds(suppressWarnings(
      mala(model, step_size = 1e-6, chains = 1, warmup = 0, draws = 2, thin = steps / 2, seed = 1)
    ))
  }
  fixed <- min(replicate(3, run(2)))
  steps <- 2 * ceiling(0.05 / max(run(2e4) - fixed, 1e-3) * 2e4)
  (min(replicate(5, run(steps))) - fixed) / steps
}

measure <- function(folder) {
  model <- read_model(folder)
  # This includes making the machine code, and the comparison with R.
  compile <- median(replicate(3, seconds(as.function(model))))
  stan <- ask_about_twin("bench/stan_gradient.py", folder)
  ours <- 1e6 * seconds_per_gradient(model)
  data.frame(
    model = basename(folder), compile_ms = 1000 * compile, ergodic_us = ours, stan = stan$name,
    stan_us = stan$figure, speed_up = stan$figure / ours
  )
}

print_models(do.call(rbind, lapply(model_folders(), measure)))

# A long loop is compiled as a loop. What grows is R's own evaluation, which checks the result.
for (n in c(100, 1e6)) {
  recursion <- function(x) {
    level <- 0
    for (i in 1:n) level <- 0.5 * level + sin(x * i)
    level
  }
  whole <- seconds(as.function(target(recursion, init = 1, engine = "native")))
  alone <- seconds({
    routine <- ergodic:::new_routine(recursion, list(ergodic:::new_input(1)), "recursion", 0)
    ergodic:::translate_routine(routine, list(native = TRUE, gradient = TRUE))
  })
  cat(sprintf("A loop of %.0f: %.1f ms to translate, %.1f in all\n", n, 1e3 * alone, 1e3 * whole))
}
