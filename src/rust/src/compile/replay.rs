//! Answers compiled code's draws from R's own generator, so that the two can be compared.

use ergodic_compiler::Replay;
use ergodic_compiler::ir::Source;
use ergodic_math::Standard;
use extendr_api::prelude::*;
use extendr_ffi::R_NilValue;

use super::objects::{ask, numbers};
use crate::host;

unsafe extern "C" {
    fn GetRNGstate();
    fn PutRNGstate();
    fn unif_rand() -> f64;
    fn norm_rand() -> f64;
    fn exp_rand() -> f64;
}

pub struct RStream {
    helpers: Robj,
    /// Multiplies each standard draw, to show how far rounding error can move the result.
    factor: f64,
    /// Whether the generator's state is in C, where `.Random.seed` does not follow it.
    is_open: bool,
}

impl RStream {
    pub fn new(helpers: Robj, factor: f64) -> Self {
        RStream { helpers, factor, is_open: false }
    }

    fn set_open(&mut self, is_open: bool) {
        if std::mem::replace(&mut self.is_open, is_open) != is_open {
            // SAFETY: the closure owns nothing. If R jumps, the entry point reports that.
            drop(unsafe {
                host::guarded(|| {
                    if is_open {
                        GetRNGstate()
                    } else {
                        PutRNGstate()
                    }
                    R_NilValue
                })
            });
        }
    }

    fn ask(&mut self, name: &str, args: impl IntoIterator<Item = Robj>) -> Vec<f64> {
        self.set_open(false);
        ask(&self.helpers, name, args).map(|draws| numbers(&draws).to_vec()).unwrap_or_default()
    }
}

impl Drop for RStream {
    fn drop(&mut self) {
        self.set_open(false);
    }
}

impl Replay for RStream {
    fn draw(&mut self, source: Source, args: &[f64]) -> f64 {
        let standard = match source {
            Source::Standard(standard) => standard,
            Source::Distribution(distribution) => {
                let draws = self
                    .ask("replay_draw", [format!("{distribution:?}").into(), args.to_vec().into()]);
                // After Ctrl-C the run goes on to its next poll, on draws that keep its facts true.
                return draws
                    .first()
                    .copied()
                    .unwrap_or_else(|| distribution.draw(&mut ergodic_math::Rng::new(0, 0), args));
            }
        };
        self.set_open(true);
        // SAFETY: compiled code is replayed on R's thread, and these functions only read and
        // write the generator's state.
        let draw = unsafe {
            match standard {
                Standard::Uniform => unif_rand(),
                Standard::Normal => norm_rand(),
                Standard::Exponential => exp_rand(),
            }
        };
        draw * self.factor
    }

    fn sample(&mut self, len: usize, replace: bool, weights: Option<&[f64]>, out: &mut [f64]) {
        let weights = weights.map_or(Robj::from(()), |weights| weights.to_vec().into());
        let positions =
            self.ask("sample.int", [len.into(), out.len().into(), replace.into(), weights]);
        out.fill(0.0);
        out.iter_mut().zip(positions).for_each(|(out, position)| *out = position - 1.0);
    }
}
