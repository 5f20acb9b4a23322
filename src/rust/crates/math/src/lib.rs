//! Special functions, SIMD kernels and random streams.
//!
//! Parameterisations and edge cases are R's. Nothing here calls R, so all of it runs on any thread.

mod coefficients;
mod function;
pub mod random;
pub mod simd;
mod special;

pub use function::Function;
pub use random::{Distribution, Rng, Standard};
pub use simd::log_sum_exp;
