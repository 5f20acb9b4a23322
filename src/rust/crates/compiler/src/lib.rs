//! Compiles R functions, with their gradients, to machine code.

pub mod derive;
pub mod front;
pub mod host;
pub mod ir;
pub mod optimise;
mod pipeline;
mod run;
pub mod syntax;

pub use pipeline::{Goal, compile};
pub use run::{
    Code, Derivatives, Engine, Evaluation, Executable, Extent, Fault, Instance, Interrupt,
    MEMORY_LIMIT, Replay, Signature,
};
