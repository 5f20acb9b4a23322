//! Arithmetic on one point, written once for every dimension.
//!
//! Inside [`for_dimension`], loops over slices cut to `[..n]` become straight-line code for small
//! `n` and SIMD for large. That needs everything inlined, hence the attributes.

use ergodic_math::{Rng, simd};

const LANES: usize = 8;

/// Calls `body(n)`, compiled separately for each small `n` and for each instruction set.
#[inline(always)]
pub fn for_dimension<T>(n: usize, body: impl FnOnce(usize) -> T) -> T {
    match n {
        1 => body(1),
        2 => body(2),
        3 => body(3),
        4 => body(4),
        _ => simd::dispatch(
            #[inline(always)]
            || body(n),
        ),
    }
}

/// The sum of `term` over `values`, in an order that is the same on every instruction set.
#[inline(always)]
fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let total = rest.iter().map(|&value| term(value)).sum();
    if blocks.is_empty() {
        return total;
    }
    let mut lanes = [0.0; LANES];
    for block in blocks {
        for (lane, &value) in lanes.iter_mut().zip(block) {
            *lane += term(value);
        }
    }
    total + lanes.iter().sum::<f64>()
}

#[inline(always)]
pub fn squared_norm(values: &[f64]) -> f64 {
    sum_of(values, |value| value * value)
}

#[inline(always)]
pub fn all_finite(values: &[f64]) -> bool {
    // Zero times an infinity or a NaN is NaN.
    sum_of(values, |value| value * 0.0) == 0.0
}

#[inline(always)]
pub fn fill_normal(values: &mut [f64], rng: &mut Rng) {
    for value in values {
        *value = rng.normal();
    }
}
