data {
  int N, J, K;
  array[N] int person, question, correct;
}
parameters {
  vector[J] ability;
  vector[K] difficulty;
  real<lower=0> spread;
}
model {
  correct ~ bernoulli_logit(ability[person] - difficulty[question]);
  ability ~ normal(0, spread);
  difficulty ~ normal(0, 3);
  spread ~ exponential(1);
}
