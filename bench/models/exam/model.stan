data {
  int J, K;
  array[K, J] int marks;
}
parameters {
  vector[J] ability;
  vector[K] difficulty;
  vector<lower=0>[K] sharpness;
}
model {
  for (k in 1:K) {
    marks[k] ~ bernoulli_logit(sharpness[k] * (ability - difficulty[k]));
  }
  ability ~ std_normal();
  difficulty ~ normal(0, 2);
  sharpness ~ lognormal(0, 0.5);
}
