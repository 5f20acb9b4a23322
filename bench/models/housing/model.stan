data {
  int N, K;
  matrix[N, K] X;
  array[N] int rating;
}
parameters {
  vector[K] beta;
  ordered[2] cuts;
}
model {
  rating ~ ordered_logistic_glm(X, beta, cuts);
  beta ~ normal(0, 2.5);
  cuts ~ normal(0, 5);
}
