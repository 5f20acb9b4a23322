//! Special functions, SIMD kernels and random streams.
//!
//! Parameterisations and edge cases are R's. Nothing here calls R, so all of it runs on any thread.

mod coefficients;
pub mod random;
pub mod simd;
mod special;

pub use random::{Distribution, Rng, Standard};
pub use simd::log_sum_exp;
