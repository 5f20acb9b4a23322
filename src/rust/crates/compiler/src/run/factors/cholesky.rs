//! The Cholesky factor, and its derivative.
//!
//! Both work on the lower factor `L`, four columns at a time, and spend their time in one step:
//! taking multiples of some columns from others.

use std::ops::Range;

use ergodic_math::simd::Isa;

use super::{Fault, LANES, Spend, Strips, Vector};
use crate::kernel::lanes::across;

/// The columns that share one pass over the others.
const PANEL: usize = 4;

impl<'a> Strips<'a> {
    /// The transpose of the upper triangle of `upper`.
    #[inline(always)]
    fn of_upper(upper: &[f64], order: usize, work: &mut &'a mut [f64]) -> Self {
        let mut strips = Strips::zeros(order, work);
        for row in 0..order {
            strips.set_row(row, &upper[row * order..][..=row]);
        }
        strips
    }

    /// The other way, with zeros below the diagonal.
    #[inline(always)]
    fn write_upper(&mut self, upper: &mut [f64], order: usize) {
        upper.fill(0.0);
        for row in 0..order {
            self.get_row(row, &mut upper[row * order..][..=row]);
        }
    }

    /// From each of the `N` columns from `first`, takes the `others` times their weights. It
    /// leaves the strips above the diagonal alone.
    #[inline(always)]
    fn subtract<const N: usize>(
        &mut self,
        isa: Isa,
        first: usize,
        others: Range<usize>,
        weights: &[[f64; N]],
    ) {
        for row in self.strips_from(first) {
            let strip = self.strip(row);
            let mut rests: [Vector; N] = *strip[first..].first_chunk().expect("padded columns");
            for (other, weights) in strip[others.clone()].iter().zip(weights) {
                for k in 0..N {
                    for lane in 0..LANES {
                        rests[k][lane] = isa.mul_add(-other[lane], weights[k], rests[k][lane]);
                    }
                }
            }
            strip[first..first + N].copy_from_slice(&rests);
        }
    }

    /// Scales a column, from the diagonal's strip down.
    #[inline(always)]
    fn scale(&mut self, column: usize, by: f64) {
        for row in self.strips_from(column) {
            self.strip(row)[column].iter_mut().for_each(|value| *value *= by);
        }
    }
}

/// The upper factor, from the upper triangle of `x`. From the first pivot that is not positive,
/// the diagonal is NaN.
#[inline(always)]
pub fn factor(
    isa: Isa,
    x: &[f64],
    out: &mut [f64],
    mut work: &mut [f64],
    spend: Spend,
) -> Result<(), Fault> {
    let order = out.len().isqrt();
    let mut lower = Strips::of_upper(x, order, &mut work);
    let weights = work.as_chunks_mut::<PANEL>().0;
    for first in (0..order).step_by(PANEL) {
        for (weights, vector) in weights.iter_mut().zip(&lower.strip(first)[..first]) {
            *weights = *vector[first % LANES..].first_chunk().expect("part of a strip");
        }
        lower.subtract(isa, first, 0..first, weights);
        for column in first..order.min(first + PANEL) {
            let mut weights = [[0.0]; PANEL];
            (first..column).for_each(|at| weights[at - first] = [*lower.at(column, at)]);
            lower.subtract(isa, column, first..column, &weights);
            let pivot = *lower.at(column, column);
            let root = if pivot > 0.0 { pivot.sqrt() } else { f64::NAN };
            lower.scale(column, root.recip());
            *lower.at(column, column) = root;
        }
        spend(PANEL * (first + 1) * (order - first))?;
    }
    lower.write_upper(out, order);
    Ok(())
}

/// The adjoint of the upper triangle of `x`, given its `factor` and the `adjoint` of that.
///
/// Let `S` be the result made symmetric, with its diagonal doubled. Then `S L` equals the adjoint
/// of `L` on and below the diagonal, which gives each column of `S` from those after it.
#[inline(always)]
pub fn pull_back(
    isa: Isa,
    (factor, adjoint): (&[f64], &[f64]),
    out: &mut [f64],
    mut work: &mut [f64],
    spend: Spend,
) -> Result<(), Fault> {
    let order = out.len().isqrt();
    let mut lower = Strips::of_upper(factor, order, &mut work);
    let mut result = Strips::of_upper(adjoint, order, &mut work);
    let weights = work.as_chunks_mut::<PANEL>().0;
    for first in (0..order.div_ceil(PANEL)).rev().map(|panel| panel * PANEL) {
        let past = order.min(first + PANEL);
        for (weights, row) in weights.iter_mut().zip(past..order) {
            (0..PANEL).for_each(|k| weights[k] = *lower.at(row, first + k));
        }
        // The panel's own rows of the later columns are still 0, so `dot` stands in.
        result.subtract(isa, first, past..order, weights);
        for column in (first..past).rev() {
            let mut weights = [[0.0]; PANEL];
            let later = column + 1..past;
            later.clone().zip(&mut weights).for_each(|(at, it)| *it = [*lower.at(at, column)]);
            result.subtract(isa, column, later.clone(), &weights);
            for row in later.clone() {
                *result.at(row, column) -= dot(isa, (&result, row), (&lower, column), past);
            }
            let (by, own) = (lower.at(column, column).recip(), *result.at(column, column));
            result.scale(column, by);
            let rest = dot(isa, (&result, column), (&lower, column), column + 1);
            *result.at(column, column) = (own - rest) * by;
            later.for_each(|row| *result.at(column, row) = *result.at(row, column));
        }
        for row in past..order {
            (first..past).for_each(|at| *result.at(at, row) = *result.at(row, at));
        }
        spend(PANEL * (order - first).pow(2))?;
    }
    (0..order).for_each(|at| *result.at(at, at) *= 0.5);
    result.write_upper(out, order);
    Ok(())
}

/// The inner product of two columns, over the rows from `from` on.
#[inline(always)]
fn dot(isa: Isa, (a, i): (&Strips, usize), (b, j): (&Strips, usize), from: usize) -> f64 {
    let mut sums = [0.0; LANES];
    for row in a.strips_from(from) {
        let start = row / LANES * a.padded;
        let (x, y) = (a.vectors[start + i], b.vectors[start + j]);
        for lane in 0..LANES {
            let sum = isa.mul_add(x[lane], y[lane], sums[lane]);
            sums[lane] = if row + lane >= from { sum } else { sums[lane] };
        }
    }
    across(std::hint::black_box(sums), |a, b| a + b)
}
