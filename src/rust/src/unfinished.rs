//! The draws of chains that were stopped, for R's `interrupted_fit()`.

use ergodic_inference::Result;
use ergodic_inference::mcmc::{Chain, Kernel};
use extendr_api::prelude::*;

use crate::chains::report;
use crate::entry::keep_unfinished;

/// Passes on the `outcome` of sampling into `draws`. A failure takes the draws so far with it.
pub fn keep_draws<T, M, K: Kernel<M>>(
    outcome: Result<T>,
    draws: &Robj,
    chains: &mut [Chain<M, K>],
) -> Result<T> {
    let (kept, warmup) = (chains[0].kept as f64, chains[0].tally.forgotten as f64);
    if outcome.is_err() && kept > 0.0 {
        keep_unfinished(list!(run = report(draws.clone(), chains), kept = kept, warmup = warmup));
    }
    outcome
}
