// The baselines of versus_cpp.R: the five main jobs wholly in C++, as a careful Rcpp user would
// write them. Constants are hoisted, no loop allocates, and gradients are derived by hand.
#include <Rcpp.h>
#include <cmath>
using namespace Rcpp;

static const double MEAN[3][2] = {{-4, -6}, {0, 0}, {6, 8}};
static const double RHO[3] = {0.9, 0.0, -0.9};
static const double LOG_NORM[3] = {-std::log(6 * M_PI) - 0.5 * std::log(0.19), -std::log(6 * M_PI),
                                   -std::log(6 * M_PI) - 0.5 * std::log(0.19)};
static const double PRECISION[3] = {1 / 0.19, 1, 1 / 0.19};

// Log density of the three-mode mixture; fills `grad` when it is not null.
static inline double mixture(const double* x, double* grad) {
  double term[3], pull[3][2], top = -INFINITY;
  for (int k = 0; k < 3; k++) {
    double a = x[0] - MEAN[k][0], b = x[1] - MEAN[k][1];
    pull[k][0] = PRECISION[k] * (a - RHO[k] * b);
    pull[k][1] = PRECISION[k] * (b - RHO[k] * a);
    term[k] = LOG_NORM[k] - 0.5 * (a * pull[k][0] + b * pull[k][1]);
    top = std::max(top, term[k]);
  }
  double total = 0, g0 = 0, g1 = 0;
  for (int k = 0; k < 3; k++) {
    double w = std::exp(term[k] - top);
    total += w, g0 -= w * pull[k][0], g1 -= w * pull[k][1];
  }
  if (grad) grad[0] = g0 / total, grad[1] = g1 / total;
  return top + std::log(total);
}

// [[Rcpp::export]]
List cpp_hmc(NumericVector init, int n, double step, int n_steps, NumericMatrix mass) {
  double det = mass(0, 0) * mass(1, 1) - mass(0, 1) * mass(0, 1);
  double i00 = mass(1, 1) / det, i01 = -mass(0, 1) / det, i11 = mass(0, 0) / det;
  double l00 = std::sqrt(mass(0, 0)), l10 = mass(0, 1) / l00, l11 = std::sqrt(mass(1, 1) - l10 * l10);
  auto kinetic = [&](double* p) { return 0.5 * (i00 * p[0] * p[0] + 2 * i01 * p[0] * p[1] + i11 * p[1] * p[1]); };
  NumericMatrix out(n, 2);
  double x[2] = {init[0], init[1]}, gx[2], lx = mixture(x, gx), accepted = 0;
  for (int i = 0; i < n; i++) {
    double z0 = norm_rand(), z1 = norm_rand(), p[2] = {l00 * z0, l10 * z0 + l11 * z1};
    double y[2] = {x[0], x[1]}, g[2] = {gx[0], gx[1]}, start = lx - kinetic(p), ly = lx;
    for (int l = 0; l < n_steps; l++) {
      p[0] += 0.5 * step * g[0], p[1] += 0.5 * step * g[1];
      y[0] += step * (i00 * p[0] + i01 * p[1]), y[1] += step * (i01 * p[0] + i11 * p[1]);
      ly = mixture(y, g);
      p[0] += 0.5 * step * g[0], p[1] += 0.5 * step * g[1];
    }
    if (std::log(unif_rand()) < ly - kinetic(p) - start)
      x[0] = y[0], x[1] = y[1], gx[0] = g[0], gx[1] = g[1], lx = ly, accepted++;
    out(i, 0) = x[0], out(i, 1) = x[1];
  }
  return List::create(_["draws"] = out, _["acceptance"] = accepted / n);
}

// [[Rcpp::export]]
List cpp_mala(NumericVector init, int n, double step) {
  NumericMatrix out(n, 2);
  double x[2] = {init[0], init[1]}, gx[2], lx = mixture(x, gx), accepted = 0, h = step * step / 2;
  for (int i = 0; i < n; i++) {
    double z[2] = {norm_rand(), norm_rand()}, gy[2];
    double y[2] = {x[0] + h * gx[0] + step * z[0], x[1] + h * gx[1] + step * z[1]}, ly = mixture(y, gy);
    double b0 = (x[0] - y[0] - h * gy[0]) / step, b1 = (x[1] - y[1] - h * gy[1]) / step;
    if (std::log(unif_rand()) < ly - lx - 0.5 * (b0 * b0 + b1 * b1 - z[0] * z[0] - z[1] * z[1]))
      x[0] = y[0], x[1] = y[1], gx[0] = gy[0], gx[1] = gy[1], lx = ly, accepted++;
    out(i, 0) = x[0], out(i, 1) = x[1];
  }
  return List::create(_["draws"] = out, _["acceptance"] = accepted / n);
}

// [[Rcpp::export]]
List cpp_mh(NumericVector init, int n, double sd) {
  NumericMatrix out(n, 2);
  double x[2] = {init[0], init[1]}, lx = mixture(x, nullptr), accepted = 0;
  for (int i = 0; i < n; i++) {
    double y[2] = {x[0] + sd * norm_rand(), x[1] + sd * norm_rand()}, ly = mixture(y, nullptr);
    if (std::log(unif_rand()) < ly - lx) x[0] = y[0], x[1] = y[1], lx = ly, accepted++;
    out(i, 0) = x[0], out(i, 1) = x[1];
  }
  return List::create(_["draws"] = out, _["acceptance"] = accepted / n);
}

// [[Rcpp::export]]
int cpp_final_size(double beta, double gamma, int population) {
  int susceptible = population - 1, infectious = 1;
  while (infectious > 0) {
    double force = beta * susceptible;
    if (unif_rand() * (force + gamma * population) < force) susceptible--, infectious++;
    else infectious--;
  }
  return population - susceptible;
}

// ABC-MCMC under an Exp(1) prior with the proposal LogNormal(meanlog = beta, sdlog = sd).
// [[Rcpp::export]]
List cpp_abc_mcmc(int n, int observed, int population, double gamma, double tolerance, double sd) {
  NumericVector out(n);
  double beta = 1, accepted = 0;
  for (int i = 0; i < n; i++) {
    double next = R::rlnorm(beta, sd);
    if (std::abs(cpp_final_size(next, gamma, population) - observed) <= tolerance &&
        std::log(unif_rand()) < beta - next + R::dlnorm(beta, next, sd, 1) - R::dlnorm(next, beta, sd, 1))
      beta = next, accepted++;
    out[i] = beta;
  }
  return List::create(_["draws"] = out, _["acceptance"] = accepted / n);
}

// Bootstrap filter for the dynamic logistic model, with systematic resampling when ESS < n / 2.
// [[Rcpp::export]]
List cpp_filter(NumericVector y, NumericVector x, int n, double step_sd) {
  std::vector<double> state(n), spare(n), weight(n, 1.0 / n);
  NumericVector mean(y.size());
  double log_lik = 0;
  for (auto& s : state) s = 4 * norm_rand();
  for (int t = 0; t < y.size(); t++) {
    double total = 0, squares = 0, slope = y[t] ? -x[t] : x[t];
    for (int i = 0; i < n; i++) {
      state[i] += step_sd * norm_rand();
      total += weight[i] /= 1 + std::exp(slope * state[i]);
    }
    log_lik += std::log(total);
    double centre = 0;
    for (int i = 0; i < n; i++) weight[i] /= total, squares += weight[i] * weight[i], centre += weight[i] * state[i];
    mean[t] = centre;
    if (1 / squares >= n / 2.0) continue;
    double u = unif_rand(), reach = weight[0];
    for (int i = 0, j = 0; i < n; i++) {
      while (reach < (i + u) / n && j < n - 1) reach += weight[++j];
      spare[i] = state[j];
    }
    state.swap(spare);
    std::fill(weight.begin(), weight.end(), 1.0 / n);
  }
  return List::create(_["mean"] = mean, _["log_lik"] = log_lik);
}
