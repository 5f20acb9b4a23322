//! Compiles R functions, with their gradients, to machine code.

pub mod derive;
pub mod front;
pub mod host;
pub mod ir;
mod kernel;
#[cfg(feature = "jit")]
mod native;
pub mod optimise;
mod pipeline;
mod run;
pub mod syntax;

pub use kernel::Vectorising;
pub use pipeline::{Goal, compile};
pub use run::{
    Code, Derivatives, Engine, Evaluation, Executable, Extent, Fault, Instance, Interrupt,
    MEMORY_LIMIT, Replay, Signature,
};
