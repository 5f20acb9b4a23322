//! Methods that need no Markov chain: rejection and importance sampling, and grids.

mod grid;
pub mod leave_out;
mod proposals;
pub mod weights;

pub use grid::Grid;
pub use proposals::{Budget, Proposer, Rejection, Tally, weigh};
