data {
  int N, T;
  vector[N] weight;
  array[N] int first, last;
  array[N, T] int seen;
}
transformed data {
  // The years that a bird is known to have survived are independent trials.
  int M = sum(last) - sum(first);
  array[M] int known_year;
  vector[M] known_weight;
  int sightings = 0;
  {
    int m = 0;
    for (n in 1:N) {
      for (t in first[n]:(last[n] - 1)) {
        m += 1;
        known_year[m] = t;
        known_weight[m] = weight[n];
        sightings += seen[n, t + 1];
      }
    }
  }
}
parameters {
  vector[T - 1] level;
  real slope;
  real<lower=0, upper=1> detection;
}
model {
  1 ~ bernoulli_logit(level[known_year] + slope * known_weight);
  sightings ~ binomial(M, detection);
  for (n in 1:N) {
    real never_again = 1;
    for (back in 1:(T - last[n])) {
      real survival = inv_logit(level[T - back] + slope * weight[n]);
      never_again = 1 - survival * (1 - (1 - detection) * never_again);
    }
    target += log(never_again);
  }
  level ~ normal(0, 1.5);
  slope ~ normal(0, 1.5);
}
