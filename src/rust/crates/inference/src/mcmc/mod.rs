//! Markov chains. A [`Kernel`] maps state to state and reports; a [`Chain`] holds one with its
//! model and random stream; [`warm_up`] tunes chains together, and [`sample`] keeps their draws.

mod adapt;
mod chain;
mod hamiltonian;
mod kernel;
mod leapfrog;
mod memory;
mod metric;
mod metropolis;
mod nuts;
mod run;
mod sampling;
mod tree;

pub use adapt::{Tuner, Tuning, WarmUp, Warmed, warm_up};
pub use chain::{Chain, Tally};
pub use hamiltonian::Hamiltonian;
pub use kernel::{Kernel, Model, State, Trajectory, Transition, accept};
pub use memory::Memory;
pub use metric::Metric;
pub use metropolis::{Metropolis, Proposal, RandomWalk};
pub use nuts::Nuts;
pub use run::{Plan, Start, check_proper, prepare, run, run_with};
pub use sampling::sample;
