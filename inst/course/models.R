# The course's models, in the plain R that a student would write. The demo, the vignette, the
# benchmark and the tests all read them from here.

## ---- mixture
centres <- list(c(-4, -6), c(0, 0), c(6, 8))
spreads <- list(matrix(c(1, 0.9, 0.9, 1), 2), diag(2), matrix(c(1, -0.9, -0.9, 1), 2))

mixture <- function(x) {
  parts <- numeric(3)
  for (k in 1:3) {
    parts[k] <- mvtnorm::dmvnorm(x, mean = centres[[k]], sigma = spreads[[k]], log = TRUE)
  }
  parts <- parts + log(1 / 3)
  top <- max(parts)
  top + log(sum(exp(parts - top)))
}

## ---- momentum
momentum <- matrix(c(3, -2, -2, 4), 2)

## ---- outbreak
outbreak <- function(beta, gamma = 1, population = 100) {
  susceptible <- population - 1
  infectious <- 1
  while (infectious > 0) {
    spread <- beta * susceptible * infectious / population
    if (runif(1) < spread / (spread + gamma * infectious)) {
      susceptible <- susceptible - 1
      infectious <- infectious + 1
    } else {
      infectious <- infectious - 1
    }
  }
  population - susceptible
}

## ---- abc-settings
exp_prior <- function(beta) dexp(beta, 1, log = TRUE)

wide_proposal <- list(
  draw = function(from) rlnorm(1, meanlog = from, sdlog = 3),
  log_density = function(to, from) dlnorm(to, meanlog = from, sdlog = 3, log = TRUE)
)

## ---- drifting-logit
drifting_logit <- state_space(
  initial = function(n) rnorm(n, 0, 4),
  transition = function(beta, t, variance) beta + rnorm(length(beta), 0, sqrt(variance)),
  log_lik = function(y, beta, t, x) dbinom(y, 1, plogis(beta * x[t]), log = TRUE),
  data = list(x = dynamic_logit$x)
)
