data {
  int N;
  real population;
  array[N] int cases;
}
transformed data {
  real h = 0.25;
}
parameters {
  real<lower=0> contact, recovery;
  real<lower=0, upper=1> seeded;
}
model {
  // Scalars are quicker here than vectors of two.
  real s = 1 - seeded;
  real i = seeded;
  vector[N] sick;
  for (day in 1:N) {
    for (quarter in 1:4) {
      real a1 = contact * s * i;
      real b1 = a1 - recovery * i;
      real i2 = i + h / 2 * b1;
      real a2 = contact * (s - h / 2 * a1) * i2;
      real b2 = a2 - recovery * i2;
      real i3 = i + h / 2 * b2;
      real a3 = contact * (s - h / 2 * a2) * i3;
      real b3 = a3 - recovery * i3;
      real i4 = i + h * b3;
      real a4 = contact * (s - h * a3) * i4;
      real b4 = a4 - recovery * i4;
      s -= h / 6 * (a1 + 2 * (a2 + a3) + a4);
      i += h / 6 * (b1 + 2 * (b2 + b3) + b4);
    }
    sick[day] = i;
  }
  cases ~ poisson(population * sick);
  contact ~ lognormal(-1, 1);
  recovery ~ lognormal(-1, 1);
  seeded ~ beta(1, 50);
}
