//! Non-reversible parallel tempering (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022).
//!
//! Each chain is a [`Ladder`] of rungs that ordinary kernels move, on densities between the target
//! and a reference, a [`NormalMixture`]. There are up to two legs, which meet at the target (Surjanovic
//! and others, 2022). A wide reference can lead anywhere; one fitted to known modes leads to them
//! quickly. References and schedules change only how fast chains mix, never what they converge to.

mod ladder;
mod reference;
mod schedule;

pub use ladder::{Ladder, Pair, Rung, Scan};
pub use reference::NormalMixture;
pub use schedule::{Leg, Tempering, new_chains};

/// The density of one rung.
pub type Level<D> = crate::Tempered<D, NormalMixture>;
