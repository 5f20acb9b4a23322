//! The routine: the one seam between users' functions and every algorithm. It is a call of an R
//! function whose inputs and output are flat slices, run as compiled code or in R. See R/routine.R.

mod callback;
mod compiled;
mod lenient;
mod stream;

use ergodic_compiler::Fault;
use ergodic_inference::{Density, Error, Interrupt, Result, differences};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::compile::Code;
use crate::entry::Fields;
use crate::host::Borrowed;
use callback::Callback;
use compiled::Compiled;
pub use lenient::Lenient;
use stream::Stream;

/// One thread's copy of a routine. One that runs in R needs `host::workers(0)`.
pub struct Routine {
    source: Borrowed,
    engine: Engine,
}

#[allow(clippy::large_enum_variant, reason = "a box would cost every call a load")]
enum Engine {
    Compiled(Compiled),
    /// Without a `stream`, the function draws from the session's generator as it finds it.
    R {
        function: Callback,
        stream: Option<Stream>,
        gradient: Option<Box<Routine>>,
    },
}

impl Routine {
    /// `routine` comes from R's `prepare_routines()`, and must be among the arguments of each entry
    /// point that uses the result, which keeps it alive.
    pub fn new(routine: &Robj, interrupt: &Interrupt) -> Self {
        // SAFETY: R holds an entry point's arguments, and never changes a shared list in place.
        let source = unsafe { Borrowed::new(routine) };
        let engine = match Code::of(routine) {
            Some(code) => Engine::Compiled(Compiled::new(&code, interrupt)),
            None => Engine::R {
                // SAFETY: as above.
                function: unsafe { Callback::new(routine) },
                stream: Some(Stream::new(routine.flag("is_random"))),
                gradient: routine.optional("gradient").map(|own| Self::new(&own, interrupt).into()),
            },
        };
        Self { source, engine }
    }

    /// For calls outside R's `with_seed()`, which must not set the user's generator.
    pub fn use_session_stream(&mut self) {
        if let Engine::R { stream, gradient, .. } = &mut self.engine {
            *stream = None;
            gradient.iter_mut().for_each(|own| own.use_session_stream());
        }
    }

    /// Whether any block of rows may be run by itself.
    pub fn is_row_wise(&self) -> bool {
        match &self.engine {
            Engine::Compiled(code) => code.instance.executable().is_row_wise(),
            Engine::R { .. } => false,
        }
    }

    /// `rows` matters only to routines with inputs by row. `output` has the expected length.
    #[inline(always)]
    pub fn call(
        &mut self,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()> {
        match &mut self.engine {
            Engine::Compiled(code) => {
                code.call(inputs, rows, output, rng).map_err(|fault| raise(self.source, fault))
            }
            Engine::R { function, stream, .. } => {
                match function.call_on(stream.as_mut(), inputs, rows, output, rng)? {
                    Some(length) if length == output.len() => Ok(()),
                    length => {
                        Err(fail(self.source, Cause::Output { length, expected: output.len() }))
                    }
                }
            }
        }
    }

    /// Calls a routine that gives one number.
    #[inline(always)]
    pub fn scalar(&mut self, inputs: &[&[f64]], rng: &mut Rng) -> Result<f64> {
        let mut value = [0.0];
        self.call(inputs, 1, &mut value, rng)?;
        Ok(value[0])
    }

    /// The value of compiled code, and its gradient in the first of its inputs.
    #[inline(always)]
    pub fn differentiate(
        &mut self,
        inputs: &[&[f64]],
        slope: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        let Engine::Compiled(code) = &mut self.engine else { unreachable!("the code is compiled") };
        code.instance
            .value_and_gradient(inputs, slope, rng)
            .map_err(|fault| raise(self.source, fault))
    }

    #[inline(never)]
    fn gradient_in_r(&mut self, point: &[f64], gradient: &mut [f64], rng: &mut Rng) -> Result<f64> {
        if !self.has_exact_gradient() {
            return differences(point, gradient, |point| self.value(point, rng));
        }
        // The user's gradient need not be defined outside the support.
        let value = self.value(point, rng)?;
        match &mut self.engine {
            Engine::R { gradient: Some(own), .. } if value.is_finite() => {
                own.call(&[point], 1, gradient, rng)?;
            }
            _ => gradient.fill(f64::NAN),
        }
        Ok(value)
    }
}

/// A routine of one input slice that gives one number. For gradients it must have been prepared
/// with one, and take the whole slice.
impl Density for Routine {
    #[inline(always)]
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        self.scalar(&[point], rng)
    }

    #[inline(always)]
    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        match &mut self.engine {
            Engine::Compiled(code) => code
                .instance
                .value_and_gradient(&[point], gradient, rng)
                .map_err(|fault| raise(self.source, fault)),
            Engine::R { .. } => self.gradient_in_r(point, gradient, rng),
        }
    }

    #[inline(always)]
    fn gradient(&mut self, point: &[f64], gradient: &mut [f64], rng: &mut Rng) -> Result<()> {
        match &mut self.engine {
            Engine::Compiled(code) => code
                .instance
                .gradient(&[point], gradient, rng)
                .map_err(|fault| raise(self.source, fault)),
            Engine::R { .. } => self.gradient_in_r(point, gradient, rng).map(drop),
        }
    }

    fn has_exact_gradient(&self) -> bool {
        !matches!(self.engine, Engine::R { gradient: None, .. })
    }
}

/// A routine's failure, on its way back to R inside an [`Error`].
pub struct Failure {
    routine: Borrowed,
    cause: Cause,
}

enum Cause {
    /// Compiled code reached what would be an error in R.
    Raised { site: usize, values: Vec<f64> },
    /// A callback's result had another length, or was not numbers at all.
    Output { length: Option<usize>, expected: usize },
}

#[cold]
fn fail(routine: Borrowed, cause: Cause) -> Error {
    Error::in_model(Failure { routine, cause })
}

#[cold]
fn raise(routine: Borrowed, fault: Fault) -> Error {
    match fault {
        Fault::Interrupted => Error::interrupted(),
        Fault::OutOfMemory => {
            let mend = "Check for a vector that grows without end, or ask for a smaller run.";
            Error::new("memory", format!("The run stopped because {fault}.\n{mend}"))
        }
        Fault::Raised { site, values } => fail(routine, Cause::Raised { site, values }),
    }
}

impl Failure {
    /// The check that compiled code failed.
    fn site(&self) -> Option<usize> {
        match self.cause {
            Cause::Raised { site, .. } => Some(site),
            Cause::Output { .. } => None,
        }
    }

    /// What R's `raise_failure()` reads.
    pub fn describe(self) -> List {
        let routine = self.routine.open();
        match self.cause {
            Cause::Raised { site, values } => {
                list!(kind = "raised", routine = routine, site = site, values = values)
            }
            Cause::Output { length, expected } => {
                list!(kind = "output", routine = routine, length = length, expected = expected)
            }
        }
    }
}
