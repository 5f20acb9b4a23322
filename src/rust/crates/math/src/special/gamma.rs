//! The gamma function, its derivatives, and their differences without cancellation.

use super::elementary::log1p;
use super::stirling::{ASYMPTOTIC, LN_SQRT_2PI, log_ratio, log1pmx, stirling_error};
use crate::coefficients::{DIGAMMA_TAIL, STIRLING};
use crate::simd::Isa;
use crate::simd::elementary::ROUNDER;
use std::f64::consts::PI;

const ISA: Isa = Isa::BASELINE;
/// The Bernoulli numbers `B_2`, `B_4` and so on.
const BERNOULLI: [f64; 7] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

fn is_pole(x: f64) -> bool {
    x <= 0.0 && x == x.floor()
}

/// `pi cot(pi x)`, with the period removed exactly.
fn pi_cot_pi(x: f64) -> f64 {
    let t = x - x.round();
    if t.abs() > 0.25 { PI * (PI * (0.5f64.copysign(t) - t)).tan() } else { PI / (PI * t).tan() }
}

pub fn gamma(x: f64) -> f64 {
    if is_pole(x) { f64::NAN } else { libm::tgamma(x) }
}

/// `log|gamma(x)|`; passes NaN through.
#[inline]
pub fn lgamma(x: f64) -> f64 {
    if x >= ASYMPTOTIC {
        ISA.lgamma_large(x, x.ln())
    } else if x >= 1.5 {
        let rounded = x + ROUNDER;
        let t = x - (rounded - ROUNDER);
        // The recurrence from 2 + t up to x; a look-up, as a loop's exit would be mispredicted.
        let mut products = [1.0; 8];
        for i in 1..7 {
            products[i] = products[i - 1] * (t + (i + 1) as f64);
        }
        ISA.lgamma_near_two(t) + products[(rounded.to_bits() - 2) as usize % 8].ln()
    } else if x >= 0.5 {
        ISA.lgamma_near_two(x - 1.0) - x.ln()
    } else if x > 0.0 {
        ISA.lgamma_near_two(x) - (x * x + x).ln()
    } else {
        libm::lgamma(x)
    }
}

/// `lgamma(1 + a)` for `a >= 0`, accurate for tiny `a`.
pub fn lgamma1p(a: f64) -> f64 {
    if a < 0.5 { ISA.lgamma_near_two(a) - log1p(a) } else { lgamma(1.0 + a) }
}

/// Passes NaN through.
pub fn digamma(x: f64) -> f64 {
    if x.is_nan() || x == f64::INFINITY {
        x
    } else if x > 1e-300 {
        ISA.digamma_positive(x)
    } else if is_pole(x) {
        f64::NAN
    } else {
        ISA.digamma_positive(1.0 - x) - pi_cot_pi(x)
    }
}

/// The first and second derivatives of `digamma`.
pub fn polygammas(mut x: f64) -> (f64, f64) {
    if is_pole(x) {
        return (f64::INFINITY, f64::NAN);
    }
    if x < 0.0 {
        let (cot, (first, second)) = (pi_cot_pi(x), polygammas(1.0 - x));
        let csc_squared = PI * PI + cot * cot;
        return (csc_squared - first, second - 2.0 * cot * csc_squared);
    }
    let (mut first, mut second) = (0.0, 0.0);
    while x < 14.0 {
        let r = 1.0 / x;
        first += r * r;
        second -= 2.0 * r * r * r;
        x += 1.0;
    }
    let r = 1.0 / x;
    let z = r * r;
    let weighted: [f64; 7] = std::array::from_fn(|i| BERNOULLI[i] * (2 * i + 3) as f64);
    (
        first + (r + z * (0.5 + r * ISA.polynomial(z, &BERNOULLI))),
        second - z * (1.0 + r + z * ISA.polynomial(z, &weighted)),
    )
}

/// `log(x) - digamma(a)`, accurate when both are huge and close.
pub fn log_minus_digamma(x: f64, a: f64) -> f64 {
    if a < ASYMPTOTIC {
        return x.ln() - digamma(a);
    }
    let log = if (x - a).abs() < 0.5 * a { log1p((x - a) / a) } else { log_ratio(x, a) };
    log + ISA.digamma_deficit(a)
}

/// A polynomial's value at `v` and its divided difference between `u` and `v`.
fn divided_difference(u: f64, v: f64, coefficients: &[f64]) -> (f64, f64) {
    coefficients
        .iter()
        .rev()
        .fold((0.0, 0.0), |(value, slope), c| (value * v + c, slope * u + value))
}

/// `log(1 + n / a)`, whose ratio may overflow.
fn log_growth(a: f64, n: f64) -> f64 {
    if n > 1e20 * a { log_ratio(n, a) } else { log1p(n / a) }
}

/// `lgamma(a + n) - lgamma(a)`, accurate however small `n` is beside `a`.
pub fn log_rising(mut a: f64, n: f64) -> f64 {
    if n == 0.0 {
        return 0.0;
    }
    if a == f64::INFINITY && n.is_finite() {
        return a * n;
    }
    if a <= 0.0 || a + n <= 0.0 || !(a + n).is_finite() || (a < ASYMPTOTIC && n >= 0.25) {
        return lgamma(a + n) - lgamma(a);
    }
    if n < 0.0 {
        return -log_rising(a + n, -n);
    }
    let mut steps = 0.0;
    while a < ASYMPTOTIC {
        steps += log_growth(a, n);
        a += 1.0;
    }
    let (u, v) = (1.0 / a, 1.0 / (a + n));
    let (value, slope) = divided_difference(u * u, v * v, &STIRLING);
    let errors = -(n * v) * u * (value + u * (u + v) * slope);
    let main =
        if n < a { a * log1pmx(n * u) - 0.5 * log1p(n * u) } else { (a - 0.5) * log1p(n * u) - n };
    n * (a + n).ln() + main + errors - steps
}

/// `digamma(a + n) - digamma(a)`, accurate however small `n` is beside `a`.
pub fn digamma_rise(mut a: f64, n: f64) -> f64 {
    if n == 0.0 {
        return 0.0;
    }
    if a <= 0.0 || a + n <= 0.0 || !n.is_finite() {
        return digamma(a + n) - digamma(a);
    }
    if n < 0.0 {
        return -digamma_rise(a + n, -n);
    }
    let mut steps = 0.0;
    while a < ASYMPTOTIC {
        steps += n / (a + n) / a;
        a += 1.0;
    }
    let (u, v) = (1.0 / a, 1.0 / (a + n));
    let (value, slope) = divided_difference(u * u, v * v, &DIGAMMA_TAIL);
    steps + log1p(n * u) + (n * v) * u * (0.5 + (u + v) * (value + u * u * slope))
}

pub fn lbeta(a: f64, b: f64) -> f64 {
    let (small, large) = (a.min(b), a.max(b));
    if small < 0.0 {
        f64::NAN
    } else if small == 0.0 {
        f64::INFINITY
    } else if large == f64::INFINITY {
        f64::NEG_INFINITY
    } else if small < ASYMPTOTIC {
        lgamma(small) - log_rising(large, small)
    } else {
        let ratio = small / large;
        LN_SQRT_2PI - 0.5 * large.ln() + beta_stirling_error(a, b) - large * log1p(ratio)
            + (small - 0.5) * (ratio / (1.0 + ratio)).ln()
    }
}

/// What Stirling's formula leaves out of `lbeta(a, b)`.
pub fn beta_stirling_error(a: f64, b: f64) -> f64 {
    stirling_error(ISA, a) + stirling_error(ISA, b) - stirling_error(ISA, a + b)
}
