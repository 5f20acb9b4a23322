//! Gamma and beta densities in the saddle-point form of Loader (2000), "Fast and accurate
//! computation of binomial probabilities", in which nothing large cancels.

use super::elementary::log1p;
use super::gamma::lgamma1p;
use crate::coefficients::{EXP, LOG, STIRLING};
use crate::simd::Isa;

/// `log(2 pi) / 2`
pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_8;
/// Where the asymptotic forms of `lgamma` and `digamma` become exact.
pub const ASYMPTOTIC: f64 = 8.0;

/// `log(1 + x) - x`, accurate near zero.
pub fn log1pmx(x: f64) -> f64 {
    if !(-0.29..0.41).contains(&x) {
        return log1p(x) - x;
    }
    let s = x / (2.0 + x);
    s * (s * s * Isa::BASELINE.polynomial(s * s, &LOG) - x)
}

/// `lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2`, for `x >= ASYMPTOTIC`.
#[inline(always)]
pub fn stirling_error(isa: Isa, x: f64) -> f64 {
    let inverse = 1.0 / x;
    inverse * isa.polynomial(inverse * inverse, &STIRLING)
}

/// `log(a / b)` for positive numbers whose ratio may overflow or underflow.
pub fn log_ratio(a: f64, b: f64) -> f64 {
    let ratio = a / b;
    if ratio.is_normal() { ratio.ln() } else { a.ln() - b.ln() }
}

/// `k log(k / mean) + mean - k`, given also `excess = mean - k`.
pub fn deviance(k: f64, mean: f64, excess: f64) -> f64 {
    if excess.abs() < 0.29 * k { -k * log1pmx(excess / k) } else { k * log_ratio(k, mean) + excess }
}

/// `log(mean^k exp(-mean) / gamma(k + 1))`, for real `k >= 0` and positive `mean`.
pub fn log_poisson(k: f64, mean: f64) -> f64 {
    if k < ASYMPTOTIC {
        return k * mean.ln() - mean - lgamma1p(k);
    }
    -deviance(k, mean, mean - k) - stirling_error(Isa::BASELINE, k) - 0.5 * k.ln() - LN_SQRT_2PI
}

/// `exp(x) - 1 - x`, accurate near zero.
pub fn expm1mx(x: f64) -> f64 {
    if x.abs() < 0.34 { x * x * Isa::BASELINE.polynomial(x, &EXP) } else { x.exp_m1() - x }
}
