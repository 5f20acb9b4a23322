data {
  int N, J;
  vector[N] weight, week;
  array[N] int chick;
}
parameters {
  vector[2] centre;
  vector<lower=0>[2] spread;
  real<lower=0> sigma;
  vector[J] start, growth;
}
model {
  weight ~ normal(start[chick] + growth[chick] .* week, sigma);
  start ~ normal(centre[1], spread[1]);
  growth ~ normal(centre[2], spread[2]);
  centre ~ normal(0, 10);
  spread ~ exponential(1);
  sigma ~ exponential(1);
}
