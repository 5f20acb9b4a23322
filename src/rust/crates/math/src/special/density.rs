//! Log densities for any arguments: degenerate, infinite, or so large that the textbook formulas
//! cancel. Compiled code has those formulas inline, and comes here when they would not do.
//!
//! A count is a whole number that is finite and not negative.

use super::elementary::log1p;
use super::gamma::{digamma_rise, log_minus_digamma};
use super::incomplete_beta::Point;
use super::stirling::{log_poisson, log_ratio};

const INF: f64 = f64::INFINITY;

/// The log density of a point mass on the real line.
fn spike(is_at: bool) -> f64 {
    if is_at { INF } else { -INF }
}

/// The log probability of a count that cannot vary.
fn certain(is_at: bool) -> f64 {
    if is_at { 0.0 } else { -INF }
}

/// The derivative of `power * log(x)` in `x`.
fn power_slope(power: f64, x: f64) -> f64 {
    if power == 0.0 { 0.0 } else { power / x }
}

/// Nothing moves an infinite log density.
fn slopes_of<const N: usize>(value: f64, slopes: [f64; N]) -> [f64; N] {
    if value.is_finite() { slopes } else { [if value.is_nan() { value } else { 0.0 }; N] }
}

pub fn gamma(x: f64, shape: f64, scale: f64) -> f64 {
    let z = x / scale;
    if shape < 0.0 || scale <= 0.0 {
        f64::NAN
    } else if x == 0.0 {
        if shape == 1.0 { -scale.ln() } else { spike(shape < 1.0) }
    } else if shape > 0.0 && shape < INF && z > 0.0 && z < INF {
        log_poisson(shape, z) + log_ratio(shape, x)
    } else {
        -INF
    }
}

pub fn gamma_slopes(x: f64, shape: f64, scale: f64) -> [f64; 3] {
    let z = x / scale;
    let in_x = power_slope(shape - 1.0, x) - 1.0 / scale;
    slopes_of(gamma(x, shape, scale), [in_x, log_minus_digamma(z, shape), (z - shape) / scale])
}

pub fn beta(x: f64, a: f64, b: f64) -> f64 {
    if a < 0.0 || b < 0.0 {
        f64::NAN
    } else if !(0.0..=1.0).contains(&x) {
        -INF
    } else if a == 0.0 && b == 0.0 {
        spike(x == 0.0 || x == 1.0)
    } else if a == 0.0 || b == 0.0 || a == INF || b == INF {
        spike(x == if a == b { 0.5 } else { f64::from(a > b) })
    } else if x == 0.0 || x == 1.0 {
        let (near, far) = if x == 0.0 { (a, b) } else { (b, a) };
        if near == 1.0 { far.ln() } else { spike(near < 1.0) }
    } else {
        Point::new(x).log_kernel(a, b) - x.ln() - log1p(-x)
    }
}

pub fn beta_slopes(x: f64, a: f64, b: f64) -> [f64; 3] {
    let in_x = power_slope(a - 1.0, x) - power_slope(b - 1.0, 1.0 - x);
    slopes_of(beta(x, a, b), [in_x, x.ln() + digamma_rise(a, b), log1p(-x) + digamma_rise(b, a)])
}

pub fn poisson(count: f64, mean: f64) -> f64 {
    match mean {
        0.0 => certain(count == 0.0),
        ..0.0 => f64::NAN,
        INF => -INF,
        _ => log_poisson(count, mean),
    }
}

pub fn poisson_slope(count: f64, mean: f64) -> f64 {
    slopes_of(poisson(count, mean), [power_slope(count, mean) - 1.0])[0]
}

pub fn binomial(count: f64, size: f64, prob: f64) -> f64 {
    let failures = size - count;
    if size < 0.0 || !(0.0..=1.0).contains(&prob) {
        f64::NAN
    } else if prob == 0.0 || size == 0.0 {
        certain(count == 0.0)
    } else if failures < 0.0 || size == INF {
        -INF
    } else if count == 0.0 {
        size * log1p(-prob)
    } else if failures == 0.0 {
        size * prob.ln()
    } else {
        Point::new(prob).log_kernel(count, failures) - (failures / size * count).ln()
    }
}

pub fn binomial_slope(count: f64, size: f64, prob: f64) -> f64 {
    let slope = power_slope(count, prob) - power_slope(size - count, 1.0 - prob);
    slopes_of(binomial(count, size, prob), [slope])[0]
}

pub fn negative_binomial(count: f64, size: f64, mean: f64) -> f64 {
    if size < 0.0 || mean < 0.0 {
        f64::NAN
    } else if size == 0.0 {
        certain(count == 0.0)
    } else if size == INF || mean == 0.0 || mean == INF {
        poisson(count, mean)
    } else if count == 0.0 {
        -size * log_inflation(size, mean)
    } else {
        Point::from_odds(size / mean, log_ratio(size, mean)).log_kernel(size, count) - count.ln()
    }
}

/// `log(1 + mean / size)`, whose ratio may overflow.
fn log_inflation(size: f64, mean: f64) -> f64 {
    if mean / size < INF { log1p(mean / size) } else { log_ratio(mean, size) }
}

/// In the size and the mean.
pub fn negative_binomial_slopes(count: f64, size: f64, mean: f64) -> [f64; 2] {
    let surprise = (mean - count) / (size + mean);
    let in_size = match size {
        INF => 0.0,
        _ => digamma_rise(size, count) - log_inflation(size, mean) + surprise,
    };
    let in_mean = power_slope(count, mean) - 1.0 + surprise;
    slopes_of(negative_binomial(count, size, mean), [in_size, in_mean])
}
