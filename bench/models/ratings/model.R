# Simulated answers of 300 people to 20 questions, with an ability for each person and a difficulty
# for each question. Only their differences are well known: a test of the low-rank metric.
set.seed(1)
person <- rep(1:300, 20)
question <- rep(1:20, each = 300)
correct <- rbinom(6000, 1, plogis(rnorm(300)[person] - rnorm(20)[question]))

log_density <- function(ability, difficulty, spread) {
  sum(dbinom(correct, 1, plogis(ability[person] - difficulty[question]), log = TRUE)) +
    sum(dnorm(ability, 0, spread, log = TRUE), dnorm(difficulty, 0, 3, log = TRUE)) +
    dexp(spread, 1, log = TRUE)
}

stan_data <- list(
  N = length(correct), J = 300, K = 20, person = person, question = question, correct = correct
)

list(
  log_density = log_density,
  init = list(ability = numeric(300), difficulty = numeric(20), spread = 1),
  lower = list(spread = 0)
)
