data {
  int N, K, C;
  matrix[N, K] X;
  array[N] int type;
}
transformed data {
  vector[K] base = rep_vector(0, K);
  vector[C] intercepts = rep_vector(0, C);
}
parameters {
  matrix[K, C - 1] beta;
}
model {
  type ~ categorical_logit_glm(X, intercepts, append_col(base, beta));
  to_vector(beta) ~ normal(0, 2);
}
