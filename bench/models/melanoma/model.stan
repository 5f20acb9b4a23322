data {
  int N, M, K;
  matrix[N, K] X_died;
  matrix[M, K] X_censored;
  vector[N] died;
  vector[M] censored;
}
parameters {
  vector[K] beta;
  real<lower=0> shape;
}
model {
  died ~ weibull(shape, exp(X_died * beta));
  target += weibull_lccdf(censored | shape, exp(X_censored * beta));
  beta ~ normal(0, 5);
  shape ~ gamma(2, 1);
}
