//! Loops over slices. Reductions add in a fixed order, whatever the width of the CPU's vectors.

use super::{Isa, dispatch, dispatch_with};
use std::ops::RangeInclusive;

/// Doubles in the widest vector.
const WIDTH: usize = 8;
/// Independent accumulators: enough to hide the latency of an addition.
const ACCUMULATORS: usize = 4 * WIDTH;

/// A function of its own, so that the compiler knows that the slices do not overlap.
#[inline(always)]
fn apply_flat(out: &mut [f64], x: &[f64], isa: Isa, kernel: &impl Fn(Isa, f64) -> f64) {
    let x = &x[..out.len()];
    for i in 0..out.len() {
        out[i] = kernel(isa, x[i]);
    }
}

/// `out[i] = kernel(x[i])`. A last partial vector overlaps the one before, so that it costs one.
#[inline(always)]
pub(crate) fn apply(out: &mut [f64], x: &[f64], kernel: impl Fn(Isa, f64) -> f64) {
    let run = |out: &mut [f64], x: &[f64]| {
        dispatch_with(
            #[inline(always)]
            |isa| apply_flat(out, x, isa, &kernel),
        )
    };
    let n = out.len();
    if n < WIDTH || n % WIDTH <= 1 {
        run(out, x);
    } else {
        run(&mut out[..n - n % WIDTH], x);
        run(&mut out[n - WIDTH..], &x[n - WIDTH..]);
    }
}

/// Whether every element is in `range`, so that a cheaper kernel will do.
#[inline(always)]
pub(crate) fn all_within(x: &[f64], range: RangeInclusive<f64>) -> bool {
    let (low, high) = range.into_inner();
    dispatch(
        #[inline(always)]
        move || x.iter().fold(true, |all, &x| all & (x >= low) & (x <= high)),
    )
}

/// Folds `step` over pairs of elements in interleaved accumulators, then joins them by `merge`.
#[inline(always)]
fn fold(
    (x, y): (&[f64], &[f64]),
    start: f64,
    step: impl Fn(f64, f64, f64) -> f64,
    merge: impl Fn(f64, f64) -> f64,
) -> f64 {
    let (x_blocks, x) = x.as_chunks::<ACCUMULATORS>();
    let (y_blocks, y) = y.as_chunks::<ACCUMULATORS>();
    let (x_vectors, x) = x.as_chunks::<WIDTH>();
    let (y_vectors, y) = y.as_chunks::<WIDTH>();
    let mut total = start;
    if !(x_blocks.is_empty() && x_vectors.is_empty()) {
        let mut lanes = [start; WIDTH];
        if !x_blocks.is_empty() {
            let mut wide = [start; ACCUMULATORS];
            for (x, y) in x_blocks.iter().zip(y_blocks) {
                for i in 0..ACCUMULATORS {
                    wide[i] = step(wide[i], x[i], y[i]);
                }
            }
            for i in 0..WIDTH {
                lanes[i] = merge(merge(wide[i], wide[i + 8]), merge(wide[i + 16], wide[i + 24]));
            }
        }
        for (x, y) in x_vectors.iter().zip(y_vectors) {
            for i in 0..WIDTH {
                lanes[i] = step(lanes[i], x[i], y[i]);
            }
        }
        // Without this barrier the compiler narrows the loops above to suit the merge below.
        let [a, b, c, d, e, f, g, h] = std::hint::black_box(lanes);
        total = merge(merge(merge(a, b), merge(c, d)), merge(merge(e, f), merge(g, h)));
    }
    for (&x, &y) in x.iter().zip(y) {
        total = step(total, x, y);
    }
    total
}

/// The sum of `x`.
pub fn sum(x: &[f64]) -> f64 {
    dispatch(
        #[inline(always)]
        || fold((x, x), 0.0, |total, x, _| total + x, |a, b| a + b),
    )
}

/// The inner product of two slices of the same length.
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    dispatch_with(
        #[inline(always)]
        |isa| fold((x, y), 0.0, |total, x, y| isa.mul_add(x, y, total), |a, b| a + b),
    )
}

#[inline(always)]
fn extreme(x: &[f64], start: f64, beats: impl Fn(f64, f64) -> bool) -> f64 {
    let pick = |best: f64, x: f64| if beats(x, best) | x.is_nan() { x } else { best };
    dispatch(
        #[inline(always)]
        || fold((x, x), start, |best, x, _| pick(best, x), pick),
    )
}

/// The largest element. As in R, it is NaN if any is, and `-Inf` if there is none.
pub fn max(x: &[f64]) -> f64 {
    extreme(x, f64::NEG_INFINITY, |a, b| a > b)
}

/// The smallest element. As in R, it is NaN if any is, and `Inf` if there is none.
pub fn min(x: &[f64]) -> f64 {
    extreme(x, f64::INFINITY, |a, b| a < b)
}

/// `y += a * x`, for slices of the same length.
pub fn axpy(y: &mut [f64], a: f64, x: &[f64]) {
    assert_eq!(x.len(), y.len());
    dispatch_with(
        #[inline(always)]
        move |isa| {
            for (y, &x) in y.iter_mut().zip(x) {
                *y = isa.mul_add(a, x, *y);
            }
        },
    )
}

/// Writes `exp(x - shift)` to `out`, of the same length, and returns its sum.
pub fn exp_shifted(out: &mut [f64], x: &[f64], shift: f64) -> f64 {
    /// Short enough to be summed from the first-level cache.
    const BLOCK: usize = 1024;
    assert_eq!(x.len(), out.len());
    let mut total = 0.0;
    for (out, x) in out.chunks_mut(BLOCK).zip(x.chunks(BLOCK)) {
        apply(
            out,
            x,
            #[inline(always)]
            move |isa, x| isa.exp(x - shift),
        );
        total += sum(out);
    }
    total
}

/// `log(sum(exp(x)))` without overflow; `-Inf` for an empty slice.
pub fn log_sum_exp(x: &[f64]) -> f64 {
    const BLOCK: usize = 128;
    let largest = max(x);
    if !largest.is_finite() {
        return largest;
    }
    let mut scratch = [0.0; BLOCK];
    let total: f64 =
        x.chunks(BLOCK).map(|x| exp_shifted(&mut scratch[..x.len()], x, largest)).sum();
    largest + total.ln()
}
