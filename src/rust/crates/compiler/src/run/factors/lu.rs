//! LU factors with partial pivoting, and their derivative. Matrices come and go row by row.
//!
//! Passing through `black_box` shows the compiler which lanes make a vector.

use std::hint::black_box;

use ergodic_math::simd::Isa;

use super::{Fault, LANES, Spend, Strips, Vector};
use crate::kernel::lanes::{across, as_written};

impl<'a> Strips<'a> {
    #[inline(always)]
    fn of_rows(rows: &[f64], order: usize, work: &mut &'a mut [f64]) -> Self {
        let mut strips = Strips::zeros(order, work);
        for row in 0..order {
            strips.set_row(row, &rows[row * order..][..order]);
        }
        strips
    }

    /// What to divide by for this pivot. Below a zero there are only zeros, which any leaves so.
    #[inline(always)]
    fn divisor(&mut self, step: usize) -> f64 {
        let pivot = *self.at(step, step);
        if pivot == 0.0 { 1.0 } else { pivot }
    }
}

/// `below` in those lanes of the strip from `top` that are past the row `step`, and else `above`.
#[inline(always)]
fn past(step: usize, top: usize, below: Vector, above: Vector) -> Vector {
    std::array::from_fn(|lane| if top + lane > step { below[lane] } else { above[lane] })
}

/// See [`crate::ir::Factoring::Lu`].
#[inline(always)]
pub fn factor(
    isa: Isa,
    x: &[f64],
    out: &mut [f64],
    mut work: &mut [f64],
    spend: Spend,
) -> Result<(), Fault> {
    let order = x.len().isqrt();
    let mut matrix = Strips::of_rows(x, order, &mut work);
    let (factors, rest) = out.split_at_mut(x.len());
    let (sign, origins) = rest.split_last_mut().expect("a sign");
    let displaced = &mut work[..order];
    origins.iter_mut().enumerate().for_each(|(row, origin)| *origin = row as f64);
    *sign = 1.0;
    for step in 0..order {
        let (mut best, mut largest) = (step, -1.0);
        for row in step..order {
            let size = matrix.at(row, step).abs();
            if size > largest {
                (best, largest) = (row, size);
            }
        }
        let finished = &mut factors[step * order..][..order];
        matrix.get_row(best, finished);
        if best != step {
            matrix.get_row(step, displaced);
            matrix.set_row(best, displaced);
            *matrix.at(step, step) = finished[step];
            origins.swap(step, best);
            *sign = -*sign;
        }
        // Rows up to `step` have been written out, so what becomes of them here does not matter.
        let divisor = matrix.divisor(step);
        for top in matrix.strips_from(step + 1) {
            let (own, later) = matrix.strip(top)[step..order].split_first_mut().expect("a column");
            // A true division makes the difference of two equal rows exactly zero.
            *own = past(step, top, own.map(|value| value / divisor), [0.0; LANES]);
            let multiples = black_box(*own);
            for (rest, &weight) in later.iter_mut().zip(&finished[step + 1..]) {
                *rest = std::array::from_fn(|at| isa.mul_add(-multiples[at], weight, rest[at]));
                as_written();
            }
        }
        spend((order - step).pow(2))?;
    }
    Ok(())
}

/// The adjoint of the matrix, given its `factors` and the `adjoint` of those.
///
/// Let `G` be the result in the factors' order of rows. Below the diagonal `G t(U)` equals the
/// adjoint of `L`, and elsewhere `t(L) G` equals that of `U`. That gives each column and row of `G`
/// from those after it.
#[inline(always)]
pub fn pull_back(
    isa: Isa,
    (factors, adjoint): (&[f64], &[f64]),
    out: &mut [f64],
    mut work: &mut [f64],
    spend: Spend,
) -> Result<(), Fault> {
    let order = out.len().isqrt();
    let mut both = Strips::of_rows(factors, order, &mut work);
    let mut result = Strips::of_rows(adjoint, order, &mut work);
    let sums = &mut work.as_chunks_mut::<LANES>().0[..order];
    for step in (0..order).rev() {
        let (upper, divisor) = (&factors[step * order..][step + 1..order], both.divisor(step));
        sums[step..].fill([0.0; LANES]);
        let (own_sum, later_sums) = sums[step..].split_first_mut().expect("a column");
        for top in result.strips_from(step + 1) {
            let lower = black_box(past(step, top, both.strip(top)[step], [0.0; LANES]));
            let (own, later) = result.strip(top)[step..order].split_first_mut().expect("a column");
            let mut rest = *own;
            for ((&known, &weight), sum) in later.iter().zip(upper).zip(&mut *later_sums) {
                rest = std::array::from_fn(|at| rest[at] - known[at] * weight);
                *sum = std::array::from_fn(|at| isa.mul_add(known[at], lower[at], sum[at]));
                as_written();
            }
            *own = past(step, top, black_box(rest).map(|value| value / divisor), *own);
            *own_sum = std::array::from_fn(|at| isa.mul_add(own[at], lower[at], own_sum[at]));
        }
        for (vector, &sum) in result.strip(step)[step..].iter_mut().zip(&sums[step..]) {
            vector[step % LANES] -= across(sum, |a, b| a + b);
        }
        spend(2 * (order - step).pow(2))?;
    }
    for (row, &origin) in factors[out.len()..][..order].iter().enumerate() {
        result.get_row(row, &mut out[origin as usize * order..][..order]);
    }
    Ok(())
}
