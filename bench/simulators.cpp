// The baseline of simulators.R: the SEIR model's bootstrap filter, as a careful Rcpp user would
// write it. Constants are hoisted, no loop allocates, and the negative binomial's gamma functions
// are evaluated once a day.
#include <Rcpp.h>
#include <cmath>
using namespace Rcpp;

struct People {
  double susceptible, exposed, infectious;
};

// Systematic resampling when ESS < n / 2.
// [[Rcpp::export]]
double cpp_seir_filter(NumericVector y, int n, double beta, double gamma, double reporting,
                       double size, double population) {
  std::vector<People> state(n, People{population - 20, 10, 10}), spare(n);
  std::vector<double> weight(n, 1.0 / n);
  const double onset = 1 - std::exp(-0.25), recovery = 1 - std::exp(-gamma);
  double log_lik = 0;
  for (double seen : y) {
    const double constant = std::lgamma(seen + size) - std::lgamma(size) - std::lgamma(seen + 1) +
                            size * std::log(size);
    double total = 0, squares = 0;
    for (int i = 0; i < n; i++) {
      People& p = state[i];
      double exposed = R::rbinom(p.susceptible, 1 - std::exp(-beta * p.infectious / population));
      double onsets = R::rbinom(p.exposed, onset), recoveries = R::rbinom(p.infectious, recovery);
      p.susceptible -= exposed, p.exposed += exposed - onsets, p.infectious += onsets - recoveries;
      double mu = reporting * onsets + 0.1;
      double log_mass = constant + seen * std::log(mu) - (seen + size) * std::log(mu + size);
      total += weight[i] *= std::exp(log_mass);
    }
    log_lik += std::log(total);
    for (double& w : weight) w /= total, squares += w * w;
    if (1 / squares >= n / 2.0) continue;
    double u = unif_rand(), reach = weight[0];
    for (int i = 0, j = 0; i < n; i++) {
      while (reach < (i + u) / n && j < n - 1) reach += weight[++j];
      spare[i] = state[j];
    }
    state.swap(spare);
    std::fill(weight.begin(), weight.end(), 1.0 / n);
  }
  return log_lik;
}
