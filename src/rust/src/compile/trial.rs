//! The passes over long vectors that comparing compiled code with R takes. See R/compile-judge.R.

use std::borrow::Cow;
use std::sync::Arc;

use ergodic_compiler::Fault;
use ergodic_inference::Error;
use ergodic_math::Rng;
use extendr_api::prelude::*;

use super::replay::RStream;
use super::{Code, range_of};
use crate::entry::{Fields, respond};
use crate::{host, output};

// A point near `slice`, which is different for each `trial`. `inputs` are those in it to move.
// Numbers shrink a little, and zeros become small and positive, which stays within most supports.
#[extendr]
fn rust_nearby(slice: &[f64], inputs: List, trial: f64) -> Robj {
    respond(|| {
        output::vector(slice.len(), &List::new(0), |moved| {
            moved.copy_from_slice(slice);
            for input in inputs.values().filter_map(|input| input.as_list()) {
                let (offset, range) = (input.count("offset"), range_of(&input));
                let first = 1.0 + offset as f64 + 7.0 * trial + 3.0 * input.number("slot");
                let values = &mut moved[offset..][..input.field("example").len()];
                for (at, x) in values.iter_mut().enumerate() {
                    let share = spread(first + at as f64);
                    *x = match range {
                        Some((low, high)) => (low + share * (high - low)).round_ties_even(),
                        None if *x == 0.0 => 0.1 * share,
                        None => *x * (1.0 - 0.1 * share),
                    };
                }
            }
            Ok(())
        })
    })
}

/// An irregular number between 0 and 1 for each positive index, with no generator.
fn spread(index: f64) -> f64 {
    let turns = index * 0.618_033_988_749_894_9;
    turns - turns as i64 as f64
}

#[extendr]
fn rust_spread(first: f64, count: f64) -> Vec<f64> {
    (0..count as usize).map(|at| spread(first + at as f64)).collect()
}

// The first place, from 1, where the two differ by more than rounding and `slack`; or else 0.
// Values that are not finite all count as alike.
#[extendr]
fn rust_first_difference(got: &[f64], want: &[f64], slack: f64) -> f64 {
    let differs = |(got, want): (&f64, &f64)| match (got - want).abs() {
        gap if gap.is_finite() => gap > 1e-7 * (1.0 + want.abs()) + slack,
        _ => got.is_finite() || want.is_finite(),
    };
    got.iter().zip(want).position(differs).map_or(0.0, |at| at as f64 + 1.0)
}

// Runs compiled code once, with R's generator answering its draws. Gives its `output` (and its
// `gradient`), or the `site` of the check that failed. `noise` is a relative error to add to each
// input and continuous draw.
#[extendr]
fn rust_try_compiled(handle: Robj, inputs: List, settings: List) -> Robj {
    respond(|| {
        let (executable, rows) = (&Code::behind(&handle).executable, settings.count("rows"));
        let signature = executable.signature();
        let factor = 1.0 + settings.number("noise");
        let given: Vec<Robj> = inputs.values().collect();
        let slices = given.iter().zip(&signature.inputs).map(|(input, extent)| {
            let values = &input.as_real_slice().expect("a slice is doubles")[..extent.len(rows)];
            if factor == 1.0 {
                Cow::from(values)
            } else {
                values.iter().map(|x| x * factor).collect()
            }
        });
        let inputs: Vec<_> = slices.collect();
        let inputs: Vec<&[f64]> = inputs.iter().map(Cow::as_ref).collect();
        let interrupt = host::interrupt();
        let mut instance = executable.instance(Arc::new(move || interrupt.is_requested()));
        let (mut gradient, mut outcome) = (Vec::new(), Ok(()));
        let output = output::vector(signature.output.len(rows), &List::new(0), |output| {
            outcome = if settings.flag("gradient") {
                gradient.resize(inputs[0].len(), 0.0);
                let value =
                    instance.value_and_gradient(&inputs, &mut gradient, &mut Rng::new(0, 0));
                value.map(|value| output[0] = value)
            } else {
                let mut stream = RStream::new(settings.field("helpers"), factor);
                instance.replay(&inputs, rows, output, &mut stream)
            };
            Ok(())
        })?;
        match outcome {
            Ok(()) => Ok(list!(output = output, gradient = gradient)),
            Err(Fault::Raised { site, .. }) => Ok(list!(site = site)),
            Err(Fault::Interrupted) => Err(Error::interrupted()),
            Err(Fault::OutOfMemory) => Err(Error::out_of_memory()),
        }
    })
}

extendr_module! {
    mod trial;
    fn rust_nearby;
    fn rust_spread;
    fn rust_first_difference;
    fn rust_try_compiled;
}
