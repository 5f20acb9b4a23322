//! The start of an ABC-MCMC run: finding near simulations, and warming up.

use super::kernel::AbcChain;
use super::start::Pilot;
use super::{Abc, PROPOSALS_PER_SIMULATION, Simulator};
use crate::mcmc::{Model, Proposal, Start, warm_up};
use crate::{Density, Error, Result, Workers};

/// The simulations that one chain may spend on work whose length the user has not fixed.
#[derive(Clone, Copy, Debug)]
pub struct Budget(u64);

impl Budget {
    /// Equal shares keep each chain's draws independent of the others' progress.
    pub fn each(simulations: u64) -> Self {
        Self(simulations)
    }

    pub fn left<D, S>(self, model: &Abc<D, S>) -> u64 {
        self.0.saturating_sub(model.simulations.max(model.proposals / PROPOSALS_PER_SIMULATION))
    }

    fn least_left<D, S, P>(self, chains: &[AbcChain<D, S, P>]) -> u64 {
        chains.iter().map(|chain| self.left(&chain.model)).min().unwrap_or(0)
    }
}

/// Takes every chain to a near simulation and warms it up, so that it is ready to sample.
/// Gives the length of the warm-up, which if left out is enough for a set number of moves.
pub fn prepare<D, S, P>(
    chains: &mut [AbcChain<D, S, P>],
    start: Start,
    warmup: Option<u64>,
    budget: Budget,
    workers: &Workers,
) -> Result<u64>
where
    D: Density + Model + Send,
    S: Simulator + Send,
    P: Proposal + Send,
{
    workers.progress().begin("Finding a start", 0);
    find_near_starts(chains, start, budget, workers)?;
    let is_free = chains[0].free_tuning().is_some();
    let mut pilots: Vec<_> = chains.iter_mut().map(|chain| (chain, Pilot::default())).collect();
    if is_free || warmup.is_none() {
        workers.for_each(&mut pilots, |_, (chain, pilot)| {
            let quarter = Budget(budget.0 - budget.left(&chain.model) / 4 * 3);
            *pilot = chain.pilot(quarter, workers.interrupt())?;
            Ok(())
        })?;
    }
    let median = |figure: fn(&Pilot) -> f64| {
        let mut figures: Vec<_> = pilots.iter().map(|(_, pilot)| figure(pilot)).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    let (scale, steps_per_move) = (median(|p| p.scale), median(|p| p.steps_per_move));
    chains.iter_mut().for_each(|chain| chain.set_scale(scale));

    let warmup = warmup.unwrap_or_else(|| {
        // Learning a covariance takes more moves than forgetting the start does.
        let moves = if is_free { 200 + 100 * chains[0].state.position.len() } else { 100 };
        ((moves as f64 * steps_per_move) as u64).min(budget.least_left(chains) / 4)
    });
    workers.progress().begin("Warming up", warmup.saturating_mul(chains.len() as u64));
    warm_up(chains, warmup, workers)?;
    // The chains' own counts miss the simulations of the search for a start.
    chains.iter_mut().for_each(|chain| chain.tally.evaluations = chain.model.simulations);
    Ok(warmup)
}

fn find_near_starts<D, S, P>(
    chains: &mut [AbcChain<D, S, P>],
    start: Start,
    budget: Budget,
    workers: &Workers,
) -> Result<()>
where
    D: Density + Model + Send,
    S: Simulator + Send,
    P: Proposal + Send,
{
    let mut searches: Vec<_> = chains.iter_mut().map(|chain| (chain, f64::NAN)).collect();
    workers.for_each(&mut searches, |index, (chain, nearest)| {
        chain.refresh()?;
        if !chain.state.log_density.is_finite() {
            let message = "The log prior is not finite at the start of a chain.\nChoose an `init` \
                           that the prior allows.";
            return Err(Error::new("start", message));
        }
        if index > 0 && start == Start::Dispersed {
            chain.disperse()?;
        }
        *nearest = chain.approach(budget, workers.interrupt())?;
        Ok(())
    })?;

    let tolerance = searches[0].0.model.tolerance;
    if searches.iter().all(|&(_, nearest)| nearest <= tolerance) {
        return Ok(());
    }
    let lost = searches.iter().filter(|&&(_, nearest)| nearest > tolerance || nearest.is_nan());
    let nearest = lost.clone().map(|&(_, nearest)| nearest).fold(f64::NAN, f64::min);
    let simulations: u64 = lost.map(|(chain, _)| chain.model.simulations).sum();
    let evidence = if nearest.is_nan() {
        "every distance was NA or NaN.\nCheck what `simulate` and `summary` return at `init`."
            .into()
    } else {
        format!(
            "the nearest was at distance {nearest:.4}.\nCheck that the simulator can give what was \
             observed; then raise `tolerance` or `max_simulations`, or start from a better `init`."
        )
    };
    let message = format!(
        "A chain spent its share of `max_simulations` without coming within the tolerance of \
         {tolerance}. In {simulations} simulations, {evidence}"
    );
    Err(Error::new("budget", message))
}
