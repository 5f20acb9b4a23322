//! R's binomial coefficients: `n` is any real number, and `k` is rounded to a whole one.

use super::gamma::{digamma_rise, lbeta, lgamma, log_rising};
use std::f64::consts::PI;

/// Up to this many factors, a product is faster and more exact than logarithms.
const FEW: f64 = 30.0;

/// `n` as a whole number, if it is one to R's tolerance.
fn whole(n: f64) -> Option<f64> {
    let nearest = n.round_ties_even();
    ((n - nearest).abs() <= 1e-7 * n.abs().max(1.0)).then_some(nearest)
}

/// The sign of the product of the `k` factors `n`, `n - 1` and so on.
fn sign(n: f64, k: f64) -> f64 {
    let negative_factors = (k - 1.0 - n.floor()).max(0.0).min(k);
    if negative_factors % 2.0 == 1.0 { -1.0 } else { 1.0 }
}

/// `log|choose(n, k)|`.
pub fn lchoose(n: f64, k: f64) -> f64 {
    let k = k.round_ties_even();
    if k < 2.0 {
        return match k {
            0.0 => 0.0,
            1.0 => n.abs().ln(),
            _ => f64::NEG_INFINITY,
        };
    }
    if n < 0.0 {
        return lchoose(k - n - 1.0, k);
    }
    match whole(n) {
        Some(n) if n - k < 2.0 => lchoose(n, n - k),
        None if n < k - 1.0 => {
            ((PI * (n - n.round())).sin().abs() / PI).ln() + lbeta(n + 1.0, k - n)
        }
        rounded => {
            let n = rounded.unwrap_or(n);
            -(n + 1.0).ln() - lbeta(n - k + 1.0, k + 1.0)
        }
    }
}

pub fn choose(n: f64, k: f64) -> f64 {
    let rounded = whole(n);
    let k = match (rounded, k.round_ties_even()) {
        (Some(n), k) if n >= 0.0 => k.min(n - k),
        (_, k) => k,
    };
    let value = if k < 0.0 {
        0.0
    } else if k < FEW {
        (0..k as u32).map(f64::from).fold(1.0, |product, i| product * ((n - i) / (i + 1.0)))
    } else {
        sign(n, k) * lchoose(n, k).exp()
    };
    if rounded.is_some() { value.round_ties_even() } else { value }
}

/// The derivative of [`lchoose`] in `n`.
pub fn lchoose_slope(n: f64, k: f64) -> f64 {
    let k = k.round_ties_even();
    if k <= 0.0 {
        0.0
    } else if n < 0.0 {
        -digamma_rise(-n, k)
    } else {
        digamma_rise(n - k + 1.0, k)
    }
}

/// The derivative of [`choose`] in `n`.
pub fn choose_slope(n: f64, k: f64) -> f64 {
    let k = k.round_ties_even();
    match whole(n) {
        // One factor vanishes, and the derivative is the product of the others.
        Some(n) if n >= 0.0 && n < k => {
            sign(n, k) * (lgamma(n + 1.0) - log_rising(k - n, n + 1.0)).exp()
        }
        _ => choose(n, k) * lchoose_slope(n, k),
    }
}
