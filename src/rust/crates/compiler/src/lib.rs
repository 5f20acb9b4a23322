//! Compiles R functions, with their gradients, to machine code.

pub mod ir;
mod run;

pub use run::{
    Code, Derivatives, Engine, Evaluation, Executable, Extent, Fault, Instance, Interrupt,
    MEMORY_LIMIT, Replay, Signature,
};
