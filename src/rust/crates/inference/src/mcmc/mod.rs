//! Markov chains. A [`Kernel`] maps state to state and reports; a [`Chain`] holds one with its
//! model and random stream; [`warm_up`] tunes chains together, and [`sample`] keeps their draws.

mod chain;
mod hamiltonian;
mod kernel;
mod leapfrog;
mod metric;
mod metropolis;
mod nuts;
mod run;
mod spread;
mod warmup;

pub use chain::{Chain, Tally, sample};
pub use hamiltonian::Hamiltonian;
pub use kernel::{Kernel, Model, State, Trajectory, Transition, accept};
pub use metric::Metric;
pub use metropolis::{Metropolis, Proposal, RandomWalk};
pub use nuts::Nuts;
pub use run::{Plan, Start, run};
pub use warmup::{Tuning, warm_up};
