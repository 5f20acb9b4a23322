//! The gamma distribution function on the log scale. Formulas are numbered as in the DLMF.

use super::dual::Dual;
use super::gamma::{digamma, lgamma1p, log_minus_digamma};
use super::stirling::{expm1mx, log_poisson};
use super::tail::{LARGE_SHAPE, Tail, continued_fraction, integrate_decay, series};

/// Whichever tail at `x` can be computed without losing the other.
fn either_tail<const N: usize>(x: f64, shape: Dual<N>) -> Tail<N> {
    let a = shape.value;
    if a < 0.0 || a.is_nan() || x.is_nan() {
        return Tail::invalid();
    } else if x <= 0.0 || (a == f64::INFINITY && x < a) {
        return Tail::empty(false);
    } else if x == f64::INFINITY || a == 0.0 {
        return Tail::empty(true);
    }
    let log_density = shape.chain(log_poisson(a, x) + a.ln(), || log_minus_digamma(x, a));
    if a >= LARGE_SHAPE {
        let direction = if x > a { 1.0 } else { -1.0 };
        let rate = (shape - x) * -direction;
        let ratio = integrate_decay(rate.value, x, |s| rate * s + x * expm1mx(direction * s));
        Tail::from_ratio(x > a, log_density, ratio.ln())
    } else if x >= a + 1.0 {
        // The even part of 8.9.2.
        let term = |n: f64| ((shape - n) * n, shape * -1.0 + (x + 2.0 * n + 1.0));
        let fraction = continued_fraction(shape * -1.0 + (x + 1.0), term);
        Tail::from_ratio(true, log_density, fraction.ln() * -1.0)
    } else if a >= 1.0 {
        // 8.7.1, with positive terms.
        let mut term = Dual::from(1.0);
        let sum = series(|n| {
            term = term * x / (shape + n);
            term
        });
        Tail::from_ratio(false, log_density, ((sum + 1.0) / shape).ln())
    } else {
        // 8.7.1, with alternating terms. Every part vanishes with the shape, as the upper tail does.
        let mut power = 1.0;
        let sum = series(|n| {
            power *= -x / n;
            shape / (shape + n) * power
        });
        let log_p = shape * x.ln() - shape.chain(lgamma1p(a), || digamma(1.0 + a)) + sum.log1p();
        Tail { upper: false, log_p, log_hazard: log_density.value - log_p.value }
    }
}

pub fn tail(x: f64, shape: f64, upper: bool) -> Tail<0> {
    either_tail(x, shape.into()).side(upper)
}

pub fn log_cdf(x: f64, shape: f64, upper: bool) -> f64 {
    tail(x, shape, upper).log_p.value
}

pub fn x_slope(x: f64, shape: f64, upper: bool) -> f64 {
    tail(x, shape, upper).slope(x.ln())
}

pub fn shape_slope(x: f64, shape: f64, upper: bool) -> f64 {
    either_tail(x, Dual::variable(shape)).side(upper).log_p.slopes[0]
}
