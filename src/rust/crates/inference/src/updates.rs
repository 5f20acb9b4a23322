//! A list of updates over one shared state, each of which replaces a block of it. Gibbs sampling
//! draws the new values, and coordinate ascent computes them.

use std::ops::Range;

use ergodic_math::Rng;

use crate::vector::all_finite;
use crate::{Buffer, Error, Result};

pub trait StateFunction {
    fn evaluate(&mut self, state: &[f64], output: &mut [f64], rng: &mut Rng) -> Result<()>;
}

pub struct Update<F> {
    pub name: String,
    /// Where the block lies in the state.
    pub places: Range<usize>,
    pub function: F,
    output: Buffer,
}

impl<F: StateFunction> Update<F> {
    pub fn new(name: String, places: Range<usize>, function: F) -> Self {
        Self { output: Buffer::zeros(places.len()), name, places, function }
    }

    /// Replaces the block by the function's result, which must be finite.
    #[inline(always)]
    pub fn apply(&mut self, state: &mut [f64], rng: &mut Rng) -> Result<()> {
        self.apply_with(state, rng, |_, _| ())
    }

    /// As [`apply`](Self::apply), but first shows `compare` the old values and the new. A long
    /// block comes in parts, each of which is then replaced while it is in the cache.
    #[inline(always)]
    pub fn apply_with(
        &mut self,
        state: &mut [f64],
        rng: &mut Rng,
        mut compare: impl FnMut(&[f64], &[f64]),
    ) -> Result<()> {
        const PART: usize = 2048;

        self.function.evaluate(state, &mut self.output, rng)?;
        let block = &mut state[self.places.clone()];
        for (old, new) in block.chunks_mut(PART).zip(self.output.chunks(PART)) {
            compare(old, new);
            match (old, new) {
                ([value], [new]) if new.is_finite() => *value = *new,
                (old, new) if all_finite(new) => old.copy_from_slice(new),
                _ => return Err(self.not_finite()),
            }
        }
        Ok(())
    }

    #[cold]
    fn not_finite(&self) -> Error {
        let message = format!(
            "`updates${}` gave a value that is NA, NaN or infinite during the run.\nCheck for \
             missing data, and for invalid arguments such as a negative standard deviation.",
            self.name
        );
        Error::new("update", message)
    }
}
