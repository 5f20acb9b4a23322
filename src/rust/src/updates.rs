//! A named list of updates over a shared state. See R/updates.R.

use ergodic_inference::updates::{StateFunction, Update};
use ergodic_inference::{Interrupt, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::Fields;
use crate::routine::Routine;

impl StateFunction for Routine {
    #[inline(always)]
    fn evaluate(&mut self, state: &[f64], output: &mut [f64], rng: &mut Rng) -> Result<()> {
        self.call(&[state], 1, output, rng)
    }
}

/// One thread's copy of the prepared routines of R's `update_routines()`.
pub fn read_updates(routines: &List, interrupt: &Interrupt) -> Vec<Update<Routine>> {
    let updates = routines.values().map(|routine| {
        let block = routine.field("block");
        let places = block.count("offset")..block.count("offset") + block.count("size");
        Update::new(block.text("name"), places, Routine::new(&routine, interrupt))
    });
    updates.collect()
}
