//! Factors of matrices too large to unroll, and their derivatives.

mod cholesky;
mod lu;

use std::slice;

use ergodic_math::simd::dispatch_with;

use super::Fault;
use super::machine::Machine;
use super::memory::{LANES, WORK_SLOT};
use crate::ir::Factoring;
use crate::kernel::lanes::Vector;

/// Counts so many multiplications, and may stop the work.
type Spend<'a> = &'a mut dyn FnMut(usize) -> Result<(), Fault>;

impl Machine {
    /// Fills `out` with the factors of the square matrix `x`.
    pub fn factor(&mut self, kind: Factoring, x: &[f64], out: &mut [f64]) -> Result<(), Fault> {
        let order = x.len().isqrt();
        self.with_work(order, |work, spend| {
            dispatch_with(
                #[inline(always)]
                |isa| match kind {
                    Factoring::Cholesky => cholesky::factor(isa, x, out, work, spend),
                    Factoring::Lu => lu::factor(isa, x, out, work, spend),
                },
            )
        })
    }

    /// Fills `out` with the matrix's adjoint. `given` has its factors, and then their adjoint.
    pub fn pull_back(
        &mut self,
        kind: Factoring,
        given: &[f64],
        out: &mut [f64],
    ) -> Result<(), Fault> {
        let given = given.split_at(given.len() / 2);
        // Factors that went unused may be NaN.
        if given.1.iter().all(|&adjoint| adjoint == 0.0) {
            out.fill(0.0);
            return Ok(());
        }
        self.with_work(out.len().isqrt(), |work, spend| {
            dispatch_with(
                #[inline(always)]
                |isa| match kind {
                    Factoring::Cholesky => cholesky::pull_back(isa, given, out, work, spend),
                    Factoring::Lu => lu::pull_back(isa, given, out, work, spend),
                },
            )
        })
    }

    /// Lends room for two matrices of this order, and two vectors for each of their columns.
    fn with_work(
        &mut self,
        order: usize,
        job: impl FnOnce(&mut [f64], Spend) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let padded = order.next_multiple_of(LANES);
        let len = 2 * padded * (padded + LANES);
        let start = self.memory.reserve(WORK_SLOT, len, false)?.start;
        // SAFETY: no buffer of a program is in this slot, and polling does not touch it.
        let work = unsafe { slice::from_raw_parts_mut(start, len) };
        job(work, &mut |products| self.spend((products / LANES) as i64))
    }
}

/// A square matrix padded with zeros, held in strips of `LANES` rows, each column by column.
struct Strips<'a> {
    vectors: &'a mut [Vector],
    padded: usize,
}

impl<'a> Strips<'a> {
    /// A matrix of zeros, at the start of `work`.
    #[inline(always)]
    fn zeros(order: usize, work: &mut &'a mut [f64]) -> Self {
        let padded = order.next_multiple_of(LANES);
        let own = work.split_off_mut(..padded * padded).expect("working space");
        own.fill(0.0);
        Strips { vectors: own.as_chunks_mut().0, padded }
    }

    /// Sets the first elements of a row.
    #[inline(always)]
    fn set_row(&mut self, row: usize, values: &[f64]) {
        let pairs = self.strip(row).iter_mut().zip(values);
        pairs.for_each(|(vector, &value)| vector[row % LANES] = value);
    }

    #[inline(always)]
    fn get_row(&mut self, row: usize, values: &mut [f64]) {
        let pairs = values.iter_mut().zip(self.strip(row));
        pairs.for_each(|(value, vector)| *value = vector[row % LANES]);
    }

    /// The strip that holds this row.
    #[inline(always)]
    fn strip(&mut self, row: usize) -> &mut [Vector] {
        &mut self.vectors[row / LANES * self.padded..][..self.padded]
    }

    #[inline(always)]
    fn at(&mut self, row: usize, column: usize) -> &mut f64 {
        &mut self.vectors[row / LANES * self.padded + column][row % LANES]
    }

    /// The first rows of the strips from this row's on.
    #[inline(always)]
    fn strips_from(&self, row: usize) -> impl Iterator<Item = usize> + use<> {
        (row / LANES..self.padded / LANES).map(|strip| strip * LANES)
    }
}
