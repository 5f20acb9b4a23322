data {
  int N, M, K;
  matrix[N, K] X_some;
  matrix[M, K] X_none;
  array[N] int some;
}
parameters {
  vector[K] beta, gamma;
  real<lower=0> size;
}
model {
  vector[M] odds = X_none * gamma;
  vector[M] log_none = -size * log1p_exp(X_none * beta - log(size));
  target += sum(log1p_exp(log_none - odds) + log_inv_logit(odds));
  0 ~ bernoulli_logit_glm(X_some, 0, gamma);
  some ~ neg_binomial_2_log_glm(X_some, 0, beta, size);
  beta ~ normal(0, 2.5);
  gamma ~ normal(0, 2.5);
  size ~ exponential(0.2);
}
