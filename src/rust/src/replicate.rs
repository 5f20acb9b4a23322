//! Independent calls of one routine.

use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::routine::Routine;
use crate::{host, output};

// See R's `replicate_routine()`.
#[extendr]
fn rust_replicate(routine: Robj, inputs: &[f64], plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (n, input_width) = (plan.count("n"), plan.count("input_width"));
        let new_simulation = || {
            let mut routine = Routine::new(&routine, workers.interrupt());
            let is_shared = inputs.len() == input_width;
            move |index: usize, output: &mut [f64], rng: &mut Rng| {
                let start = if is_shared { 0 } else { index * input_width };
                routine.call(&[&inputs[start..][..input_width]], 1, output, rng)
            }
        };
        output::vector(n * plan.count("width"), &plan.list("attributes"), |values| {
            ergodic_inference::replicate(new_simulation, n, values, plan.seed(), &workers)
        })
    })
}

extendr_module! {
    mod replicate;
    fn rust_replicate;
}
