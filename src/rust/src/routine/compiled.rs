//! Running a routine as compiled code.

use std::sync::Arc;

use ergodic_compiler::{Fault, Instance};
use ergodic_inference::Interrupt;
use ergodic_math::Rng;

use crate::compile::Code;

/// The most input slices that an algorithm gives a routine.
const MOST_INPUTS: usize = 8;

pub struct Compiled {
    pub instance: Instance,
    /// Whether the code reads to the end of every input, as the first call showed. A prior on some
    /// of the parameters does not, nor does a proposal that ignores `from`.
    reads_all: bool,
}

impl Compiled {
    pub fn new(code: &Code, interrupt: &Interrupt) -> Self {
        let interrupt = interrupt.clone();
        let instance = code.executable.instance(Arc::new(move || interrupt.is_requested()));
        Self { instance, reads_all: false }
    }

    #[inline(always)]
    pub fn call(
        &mut self,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        if self.reads_all {
            return self.instance.call(inputs, rows, output, rng);
        }
        self.call_trimmed(inputs, rows, output, rng)
    }

    #[inline(never)]
    fn call_trimmed(
        &mut self,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        let extents = &self.instance.executable().signature().inputs;
        let mut trimmed = [&[][..]; MOST_INPUTS];
        let trimmed = &mut trimmed[..extents.len()];
        for ((trimmed, input), extent) in trimmed.iter_mut().zip(inputs).zip(extents) {
            *trimmed = &input[..extent.len(rows)];
        }
        let length = |input: &&[f64]| input.len();
        self.reads_all = trimmed.iter().map(length).eq(inputs.iter().map(length));
        self.instance.call(trimmed, rows, output, rng)
    }
}
