data {
  int N, E;
  array[E] int from, to;
  vector[N] expected;
  array[N] int cases;
}
transformed data {
  vector[N] log_expected = log(expected);
}
parameters {
  real level;
  real<lower=0> spread;
  vector[N] field;
}
model {
  cases ~ poisson_log(log_expected + level + spread * field);
  target += -0.5 * dot_self(field[from] - field[to]);
  mean(field) ~ normal(0, 0.01);
  level ~ normal(0, 5);
  spread ~ exponential(1);
}
