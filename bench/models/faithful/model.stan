data {
  int N;
  vector[N] waiting;
}
parameters {
  ordered[2] mu;
  vector<lower=0>[2] sigma;
  real<lower=0, upper=1> share;
}
model {
  for (n in 1:N) {
    target += log_mix(share, normal_lpdf(waiting[n] | mu[1], sigma[1]),
                      normal_lpdf(waiting[n] | mu[2], sigma[2]));
  }
  mu ~ normal(70, 20);
  sigma ~ lognormal(2, 0.5);
}
