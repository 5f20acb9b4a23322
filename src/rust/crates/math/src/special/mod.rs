//! Scalar special functions.

pub mod stirling;
