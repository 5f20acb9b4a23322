data {
  int N;
  vector[N] y;
}
transformed data {
  matrix[N - 2, 2] lags = append_col(y[2:(N - 1)], y[1:(N - 2)]);
  vector[N - 2] later = y[3:N];
}
parameters {
  real level;
  vector[2] phi;
  real<lower=0> sigma;
}
model {
  later ~ normal_id_glm(lags, level, phi, sigma);
  level ~ normal(0, 10);
  phi ~ normal(0, 10);
  sigma ~ exponential(1);
}
