//! A compiled function, and the state that each thread needs to call it.

use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use ergodic_math::Rng;

use super::interpreter::Frame;
use super::machine::Machine;
use super::memory::{GRADIENT_SLOT, INPUT_SLOTS, OUTPUT_SLOT, Span};
use super::plan::{Constants, Plan};
use super::{Code, Engine, Fault, Interrupt, Replay, Signature};
use crate::ir::{MAX_LEN, Program, Stmt, any_stmt};
use crate::kernel::Vectorising;
#[cfg(feature = "jit")]
use crate::native;

/// Which of a function's programs to run.
#[derive(Clone, Copy)]
enum Job {
    Value,
    ValueAndGradient,
    Gradient,
}

/// A program that is ready to run.
struct Lowered {
    plan: Plan,
    /// Absent if the program is to be interpreted.
    #[cfg(feature = "jit")]
    native: Option<native::Compiled>,
}

/// A function that any thread can run. Each program is lowered when it is first called.
pub struct Executable {
    code: Code,
    engine: Engine,
    vectorising: Vectorising,
    constants: Constants,
    lowered: [OnceLock<Lowered>; 3],
}

impl Executable {
    pub fn new(code: Code, engine: Engine) -> Self {
        Self::with_vectorising(code, engine, Vectorising::WhereFaster)
    }

    pub fn with_vectorising(code: Code, engine: Engine, vectorising: Vectorising) -> Self {
        let engine = match engine {
            #[cfg(feature = "jit")]
            Engine::Native if native::is_available() => Engine::Native,
            _ => Engine::Interpreter,
        };
        Executable {
            code,
            engine,
            vectorising,
            constants: Constants::default(),
            lowered: Default::default(),
        }
    }

    /// What really runs, which is the interpreter where machine code cannot be had.
    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn code(&self) -> &Code {
        &self.code
    }

    #[inline]
    pub fn signature(&self) -> &Signature {
        &self.code.signature
    }

    pub fn is_random(&self) -> bool {
        any_stmt(&self.code.value.body, &Stmt::draws)
    }

    pub fn is_row_wise(&self) -> bool {
        self.code.row_wise
    }

    pub fn instance(self: &Arc<Self>, interrupt: Interrupt) -> Instance {
        let mut machine = Machine::new(interrupt);
        machine.memory.ensure_slots(INPUT_SLOTS + self.signature().inputs.len());
        let signature = self.signature().clone();
        Instance { executable: Arc::clone(self), signature, machine, runners: Default::default() }
    }

    fn program(&self, job: Job) -> &Program {
        let derivatives = || self.code.derivatives.as_ref().expect("a function with a gradient");
        match job {
            Job::Value => &self.code.value,
            Job::ValueAndGradient => &derivatives().with_value,
            Job::Gradient => &derivatives().alone,
        }
    }

    fn lowered(&self, job: Job) -> &Lowered {
        self.lowered[job as usize].get_or_init(|| {
            let (program, inputs) = (self.program(job), self.signature().inputs.len());
            let plan = Plan::new(program, inputs, &self.constants, self.vectorising);
            Lowered {
                #[cfg(feature = "jit")]
                native: (self.engine == Engine::Native)
                    .then(|| native::Compiled::new(program, &plan))
                    .flatten(),
                plan,
            }
        })
    }
}

#[derive(Default)]
enum Runner {
    #[default]
    Unprepared,
    Interpreter(Box<Frame>),
    #[cfg(feature = "jit")]
    Native(native::Entry),
}

/// One thread's handle on an [`Executable`], with scratch space that it keeps between calls.
///
/// Its methods panic unless the slices have the lengths that the signature gives.
pub struct Instance {
    executable: Arc<Executable>,
    /// The executable's, kept at hand for the checks of each call.
    signature: Signature,
    machine: Machine,
    runners: [Runner; 3],
}

impl Instance {
    pub fn executable(&self) -> &Arc<Executable> {
        &self.executable
    }

    #[inline(always)]
    pub fn call(
        &mut self,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        self.machine.replay = None;
        self.value(inputs, rows, output, rng)
    }

    /// As [`Instance::call`], with every draw taken from `replay`, in the program's order.
    pub fn replay(
        &mut self,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        replay: &mut dyn Replay,
    ) -> Result<(), Fault> {
        type Unbounded = NonNull<dyn Replay + 'static>;
        // SAFETY: this only erases a lifetime. Every call sets the field before it runs.
        let replay =
            unsafe { std::mem::transmute::<NonNull<dyn Replay + '_>, Unbounded>(replay.into()) };
        self.machine.replay = Some(replay);
        self.value(inputs, rows, output, &mut Rng::new(0, 0))
    }

    /// The value at one row, and its derivative in the first input.
    #[inline(always)]
    pub fn value_and_gradient(
        &mut self,
        inputs: &[&[f64]],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64, Fault> {
        self.differentiate(Job::ValueAndGradient, inputs, gradient, rng)
    }

    #[inline(always)]
    pub fn gradient(
        &mut self,
        inputs: &[&[f64]],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        self.differentiate(Job::Gradient, inputs, gradient, rng).map(drop)
    }

    #[inline(always)]
    fn value(
        &mut self,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        // Programs rely on this: it is the fact that removes their checks.
        assert!((1..=MAX_LEN as usize).contains(&rows), "the number of rows");
        assert!(output.len() == self.signature.output.len(rows), "the output");
        self.run(Job::Value, inputs, rows, output, None, rng)
    }

    #[inline(always)]
    fn differentiate(
        &mut self,
        job: Job,
        inputs: &[&[f64]],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64, Fault> {
        assert!(gradient.len() == inputs[0].len(), "the gradient");
        let mut value = [f64::NAN];
        self.machine.replay = None;
        self.run(job, inputs, 1, &mut value, Some(gradient), rng)?;
        Ok(value[0])
    }

    #[inline(always)]
    fn run(
        &mut self,
        job: Job,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        gradient: Option<&mut [f64]>,
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        let extents = &self.signature.inputs[..];
        assert!(inputs.len() == extents.len(), "the number of inputs");
        let slots = &mut self.machine.memory.slots[..INPUT_SLOTS + inputs.len()];
        slots[OUTPUT_SLOT] = Span::of_mut(output);
        if let Some(gradient) = gradient {
            slots[GRADIENT_SLOT] = Span::of_mut(gradient);
        }
        for ((slot, input), extent) in slots[INPUT_SLOTS..].iter_mut().zip(inputs).zip(extents) {
            assert!(input.len() == extent.len(rows), "an input");
            *slot = Span::of(input);
        }
        (self.machine.rows, self.machine.rng) = (rows as i64, rng);
        self.start(job)
    }

    /// Runs a job on the slices that are in the slots.
    #[inline(always)]
    fn start(&mut self, job: Job) -> Result<(), Fault> {
        match self.runners[job as usize] {
            // SAFETY: we hold the executable, `start_slowly` has prepared the memory, and the
            // caller has checked the slices.
            #[cfg(feature = "jit")]
            Runner::Native(entry) => unsafe { entry.run(&mut self.machine) },
            _ => self.start_slowly(job),
        }
    }

    #[inline(never)]
    fn start_slowly(&mut self, job: Job) -> Result<(), Fault> {
        let (program, lowered) = (self.executable.program(job), self.executable.lowered(job));
        if let Runner::Interpreter(frame) = &mut self.runners[job as usize] {
            return frame.run(program, &lowered.plan, &mut self.machine);
        }
        lowered.plan.prepare(&mut self.machine.memory)?;
        self.runners[job as usize] = match lowered {
            #[cfg(feature = "jit")]
            Lowered { native: Some(code), .. } => Runner::Native(code.entry()),
            _ => Runner::Interpreter(Box::new(Frame::new(program))),
        };
        self.start(job)
    }
}
