//! The Rust that generated code calls. Each helper takes the machine and an array of words on the
//! caller's stack. The first word receives a status, and arguments and results follow it.
//!
//! No panic may unwind through generated frames, so each is caught and handed to the entry.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use ergodic_math::Function;

use crate::ir::{Routine, Source};
use crate::kernel::Kernel;
use crate::run::Fault;
use crate::run::machine::{Machine, length};
use crate::run::memory::{Place, Span};

/// A status, as `OK` and `FATAL` are: a check failed, which a probe may absorb.
pub const RAISED: i64 = 1;
const OK: i64 = 0;
const FATAL: i64 = 2;

pub type Helper = extern "C" fn(&mut Machine, Words);

/// The emitter and each helper agree on the types of the words, which is what makes these reads
/// sound. They count from the word after the status.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Words(*mut i64);

/// A small value of Rust's, such as an enum, as a word that [`Words::get`] gives back.
pub fn pack<T: Copy>(value: T) -> i64 {
    const { assert!(size_of::<T>() <= size_of::<i64>()) };
    let mut word = 0;
    // SAFETY: it fits. The types that we pack have no padding.
    unsafe { (&raw mut word).cast::<T>().write(value) };
    word
}

impl Words {
    fn get<T: Copy>(self, at: usize) -> T {
        // SAFETY: see the type.
        unsafe { self.0.add(1 + at).cast::<T>().read() }
    }

    fn length(self, at: usize) -> usize {
        length(self.get(at))
    }

    /// A buffer that is only read.
    fn place(self, at: usize) -> Place {
        Place::Constant(self.get::<Span>(at))
    }

    fn floats<'a>(self, at: usize, len: usize) -> &'a mut [f64] {
        // SAFETY: see the type. No helper holds two of these at once.
        unsafe { slice::from_raw_parts_mut(self.0.add(1 + at).cast(), len) }
    }
}

macro_rules! helpers {
    ($($(#[$doc:meta])* fn $name:ident($machine:pat, $words:ident) $body:block)*) => {$(
        $(#[$doc])*
        pub extern "C" fn $name(machine: &mut Machine, $words: Words) {
            guard(machine, $words, |$machine| $body);
        }
    )*};
}

#[inline(always)]
fn guard(
    machine: &mut Machine,
    words: Words,
    body: impl FnOnce(&mut Machine) -> Result<(), Fault>,
) {
    let stopped = match catch_unwind(AssertUnwindSafe(|| body(machine))) {
        Ok(outcome) => outcome.err().map(Ok),
        Err(panic) => Some(Err(panic)),
    };
    let status = stopped.map_or(OK, |stopped| {
        let status = if matches!(stopped, Ok(Fault::Raised { .. })) { RAISED } else { FATAL };
        machine.stopped = Some(stopped);
        status
    });
    // SAFETY: there is always a first word.
    unsafe { words.0.write(status) };
}

helpers! {
    fn poll(machine, _words) {
        machine.poll()
    }

    /// Takes the site, the number of values, and the values.
    fn raise(_, words) {
        Err(Fault::Raised { site: words.get(0), values: words.floats(2, words.get(1)).to_vec() })
    }

    /// Takes the slot, the length, and whether to keep the contents.
    fn reserve(machine, words) {
        machine.memory.reserve(words.get(0), words.length(1), words.get(2)).map(drop)
    }

    /// Takes the target's slot, the length, and the source's span.
    fn copy(machine, words) {
        machine.copy(words.get(0), words.place(2), words.length(1))
    }

    /// Takes the routine's address, the output's slot and length, and the input's length and span.
    fn routine(machine, words) {
        let (routine, out) = (*words.get::<&Routine>(0), (words.get(1), words.length(2)));
        machine.routine(routine, out, (words.place(4), words.length(3)))
    }

    /// Takes the source's address, the number of arguments, and the arguments. Gives the draw.
    fn draw(machine, words) {
        let value = machine.draw(*words.get::<&Source>(0), words.floats(2, words.get(1)));
        words.floats(0, 1)[0] = value;
        Ok(())
    }

    /// Takes the function and its arguments. Gives its value.
    fn evaluate(_, words) {
        let function: Function = words.get(0);
        let value = function.eval(words.floats(1, function.arity()));
        words.floats(0, 1)[0] = value;
        Ok(())
    }

    /// Takes the function, the number of an argument, and the arguments. Gives the derivative.
    fn partial(_, words) {
        let function: Function = words.get(0);
        let value = function.partial(words.get(1), words.floats(2, function.arity()));
        words.floats(0, 1)[0] = value;
        Ok(())
    }

    /// Takes the kernel's address, the trip count, and the kernel's inputs, which it updates.
    fn kernel(machine, words) {
        let kernel: &Kernel = words.get(0);
        kernel.run(machine, words.length(1), words.floats(2, kernel.inputs.len()))
    }
}
