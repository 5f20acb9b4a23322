//! Machine code, made by Cranelift.
//!
//! A Float lives in both lanes of a two-lane vector, of which only the first counts. That costs
//! nothing, and lets selections be blends, where Cranelift's scalar ones would branch.

mod control;
mod elementary;
mod emitter;
mod helpers;
mod host;
mod pages;
mod parking;
mod scalar;
mod statements;

use std::panic::resume_unwind;

use crate::ir::Program;
use crate::run::Fault;
use crate::run::machine::Machine;
use crate::run::memory::Span;
use crate::run::plan::Plan;
use host::Host;
use pages::Pages;

/// Whether this process can make and run machine code.
pub fn is_available() -> bool {
    Host::get().is_some()
}

/// A program's machine code, which is freed on drop.
pub struct Compiled {
    pages: Pages,
    _literals: Vec<emitter::Literal>,
}

impl Compiled {
    /// The code holds addresses from the plan, and so is valid only while that lives.
    pub fn new(program: &Program, plan: &Plan) -> Option<Self> {
        let (pages, _literals) = emitter::compile(program, plan, Host::get()?)?;
        Some(Self { pages, _literals })
    }

    pub fn entry(&self) -> Entry {
        // SAFETY: the pages start with a function that the emitter gave this signature.
        Entry(unsafe { std::mem::transmute::<*const u8, Function>(self.pages.start()) })
    }
}

/// Takes the machine and its slots. Unless it gives 0, a helper has set `Machine::stopped`.
type Function = unsafe extern "C" fn(*mut Machine, *const Span) -> u32;

#[derive(Clone, Copy)]
pub struct Entry(Function);

impl Entry {
    /// # Safety
    /// The code and its plan must be alive, the plan must have prepared the machine's memory, and
    /// the machine must point to slices that fit the signature.
    #[inline]
    pub unsafe fn run(self, machine: &mut Machine) -> Result<(), Fault> {
        let slots = machine.memory.slots.as_ptr();
        // SAFETY: given the above, the program's own checks keep its accesses in range.
        if unsafe { self.0(machine, slots) } == 0 { Ok(()) } else { Err(reason(machine)) }
    }
}

#[cold]
fn reason(machine: &mut Machine) -> Fault {
    machine.stopped.take().expect("a reason to stop").unwrap_or_else(|panic| resume_unwind(panic))
}
