//! A routine on a block of points, which are stored by columns, as its results are. See R/rows.R.

use ergodic_inference::{Buffer, Interrupt, Result, Transform};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::Fields;
use crate::routine::Routine;

pub struct Rows {
    routine: Routine,
    /// Whether the routine loops over the block itself.
    is_loop: bool,
    /// Outside this, the result is `-Inf` and the routine is not called.
    support: Option<Transform>,
    interrupt: Interrupt,
    point: Buffer,
    result: Buffer,
}

impl Rows {
    /// `routine` comes from R's `prepare_rows()`, and maps `inputs` numbers to `outputs`.
    pub fn new(routine: &Robj, inputs: usize, outputs: usize, interrupt: &Interrupt) -> Self {
        Self {
            routine: Routine::new(routine, interrupt),
            is_loop: routine.flag("is_loop"),
            support: None,
            interrupt: interrupt.clone(),
            point: Buffer::zeros(inputs),
            result: Buffer::zeros(outputs),
        }
    }

    /// For a log density that is not a loop.
    pub fn within(self, support: Transform) -> Self {
        Self { support: Some(support), ..self }
    }

    pub fn call(&mut self, points: &[f64], results: &mut [f64], rng: &mut Rng) -> Result<()> {
        let rows = results.len() / self.result.len();
        if self.is_loop {
            self.interrupt.check()?;
            return self.routine.call(&[points], rows, results, rng);
        }
        for row in 0..rows {
            self.interrupt.check()?;
            for (column, value) in self.point.iter_mut().enumerate() {
                *value = points[column * rows + row];
            }
            if self.support.as_ref().is_none_or(|support| support.contains(&self.point)) {
                self.routine.call(&[&self.point], 1, &mut self.result, rng)?;
            } else {
                self.result.fill(f64::NEG_INFINITY);
            }
            for (column, &value) in self.result.iter().enumerate() {
                results[column * rows + row] = value;
            }
        }
        Ok(())
    }
}
