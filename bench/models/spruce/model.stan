data {
  int N, K, J;
  matrix[N, K] X;
  vector[N] time, y;
  array[N] int tree;
}
parameters {
  vector[K] beta;
  vector<lower=0>[2] spread;
  cholesky_factor_corr[2] root;
  matrix[2, J] z;
  real<lower=0> sigma;
}
model {
  matrix[J, 2] effects = (diag_pre_multiply(spread, root) * z)';
  y ~ normal_id_glm(X, effects[tree, 1] + effects[tree, 2] .* time, beta, sigma);
  to_vector(z) ~ std_normal();
  root ~ lkj_corr_cholesky(2);
  beta ~ normal(0, 5);
  spread ~ exponential(1);
  sigma ~ exponential(1);
}
