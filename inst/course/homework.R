# The whole homework, as a student could hand it in.
library(ergodic)
set.seed(1)

centres <- list(c(-4, -6), c(0, 0), c(6, 8))
spreads <- lapply(c(0.9, 0, -0.9), function(r) matrix(c(1, r, r, 1), 2))
mixture <- function(x) {
  log_sum_exp(sapply(1:3, function(k) dmvnormal(x, centres[[k]], spreads[[k]], log = TRUE)))
}
for (start in list(c(-1, -1), c(6, 6))) {
  run <- function(sampler, ...) sampler(mixture, start, ..., chains = 1, warmup = 5000, draws = 2e4)
  fits <- list(
    HMC = run(hmc, step_size = 0.5, n_steps = 50, mass = matrix(c(3, -2, -2, 4), 2)),
    MALA = run(mala, step_size = 0.5),
    MH = run(mh, proposal_sd = 5)
  )
  print(sapply(fits, `[[`, "acceptance"))
  for (type in c("trace", "contour", "hist")) print(plot_fits(fits, type))
}

wide <- list(
  draw = function(from) rlnorm(1, from, 3),
  log_density = function(to, from) dlnorm(to, from, 3, log = TRUE)
)
infer <- function(...) {
  abc_sir(..., init = 1, proposal = wide, chains = 1, warmup = 10000, draws = 40000)
}
scenarios <- list(
  "70 of 100" = infer(70),
  "log-normal prior" = infer(70, log_prior = function(beta) dlnorm(beta, 2, 1, log = TRUE)),
  "90 of 100" = infer(90),
  "70 of 200" = infer(70, population = 200),
  "slower recovery" = infer(70, gamma = 0.5)
)
print(scenarios)
for (type in c("trace", "hist")) print(plot_fits(scenarios, type))
