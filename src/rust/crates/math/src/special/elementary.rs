//! Compounds of the platform's `exp` and `log`. All pass NaN through.

use crate::simd::elementary::at_least;
use std::f64::consts::LN_2;

/// `log(1 + x)`, from the logarithm of the rounded sum: faster than the platform's `log1p`.
#[inline]
pub fn log1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    if sum == 1.0 {
        x
    } else if sum > 0.0 && sum < 1e15 {
        (x - (sum - 1.0)) / sum + sum.ln()
    } else {
        sum.ln()
    }
}

/// `log(1 + e^x)`.
#[inline]
pub fn softplus(x: f64) -> f64 {
    at_least(x, 0.0) + log1p((-x.abs()).exp())
}

/// `1 / (1 + e^-x)`.
#[inline]
pub fn logistic(x: f64) -> f64 {
    if x < -700.0 { x.exp() } else { 1.0 / (1.0 + (-x).exp()) }
}

/// `log(1 - e^x)`, after Mächler (2012).
pub fn log1m_exp(x: f64) -> f64 {
    if x > -LN_2 { (-x.exp_m1()).ln() } else { log1p(-x.exp()) }
}
