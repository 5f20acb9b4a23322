data {
  int N;
  array[N] real decade;
  vector[N] flow;
}
transformed data {
  vector[N] zeros = rep_vector(0, N);
}
parameters {
  real<lower=0> height, width, sigma;
}
model {
  matrix[N, N] covariance = add_diag(gp_exp_quad_cov(decade, height, width), square(sigma));
  flow ~ multi_normal_cholesky(zeros, cholesky_decompose(covariance));
  width ~ lognormal(0.5, 0.5);
  height ~ exponential(1);
  sigma ~ exponential(1);
}
