//! Runs programs: as machine code where the host allows it, and otherwise on an interpreter.
//!
//! Both engines work on one [`machine::Machine`] and follow one [`plan::Plan`], so they vectorise
//! the same loops and take the same draws.

mod executable;
mod factors;
mod interpreter;
pub(crate) mod machine;
pub(crate) mod memory;
pub(crate) mod plan;
mod routines;

pub use executable::{Executable, Instance};
pub use interpreter::Evaluation;
pub use memory::MEMORY_LIMIT;

use std::sync::Arc;

use crate::ir::{Program, Source};

/// The length of a slice, which may depend on the number of rows (particles) in a call.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Extent {
    pub fixed: usize,
    pub per_row: usize,
}

impl Extent {
    pub const fn fixed(len: usize) -> Self {
        Extent { fixed: len, per_row: 0 }
    }

    pub const fn per_row(len: usize) -> Self {
        Extent { fixed: 0, per_row: len }
    }

    #[inline]
    pub const fn len(self, rows: usize) -> usize {
        self.fixed + self.per_row * rows
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Signature {
    pub inputs: Vec<Extent>,
    pub output: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Engine {
    Native,
    Interpreter,
}

/// All the programs that one function compiles to.
#[derive(Clone, Debug)]
pub struct Code {
    pub signature: Signature,
    pub value: Program,
    pub derivatives: Option<Derivatives>,
    /// Each row of the output depends on that row of the inputs alone.
    pub row_wise: bool,
}

/// Programs that write the `Gradient` buffer, which is as long as the first input.
#[derive(Clone, Debug)]
pub struct Derivatives {
    /// It also stores the value, as the output's one element.
    pub with_value: Program,
    pub alone: Program,
}

/// Why a run ended early.
#[derive(Clone, PartialEq, Debug, thiserror::Error)]
pub enum Fault {
    #[error("the run was interrupted")]
    Interrupted,
    #[error("compiled code ran out of memory (its limit is {} GiB)", MEMORY_LIMIT >> 30)]
    OutOfMemory,
    /// A check failed, where R would have signalled an error.
    #[error("check {site} failed")]
    Raised { site: usize, values: Vec<f64> },
}

/// Says whether to stop. Long runs ask every few milliseconds.
pub type Interrupt = Arc<dyn Fn() -> bool + Send + Sync>;

/// A source of draws in place of our own generator, such as R's stream.
pub trait Replay {
    /// One draw. A standard draw has no arguments, and is asked for only where R would take one.
    fn draw(&mut self, source: Source, args: &[f64]) -> f64;

    /// Fills `out` with 0-based positions below `len`.
    fn sample(&mut self, len: usize, replace: bool, weights: Option<&[f64]>, out: &mut [f64]);
}
