//! Compiles R functions, with their gradients, to machine code.

pub mod ir;
