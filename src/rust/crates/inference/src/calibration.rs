//! Simulation-based calibration: the rank of each true value among a fit's draws.

use ergodic_math::Rng;

use crate::diagnostics::ess_below;
use crate::mcmc::{self, Chain, Kernel, Model, Plan};
use crate::{Density, Result, Workers};

/// How ranks are taken, whichever sampler made the draws.
pub struct Ranker {
    /// The number of draws to rank among.
    pub max_rank: usize,
    /// The effective draws that a run needs.
    pub least_ess: f64,
    /// For each variable, whether constant draws mean that it is stuck.
    pub must_move: Vec<bool>,
    /// No run is thinned by more than this.
    pub most_thin: u64,
}

impl Ranker {
    /// The draws of one variable that its truth is ranked among, spaced evenly over all of them.
    fn spaced<'a>(&self, column: &'a [f64]) -> impl Iterator<Item = f64> + use<'a> {
        let count = self.max_rank;
        (1..=count).map(move |index| column[(index * column.len()).div_ceil(count) - 1])
    }

    fn columns<'a>(&self, draws: &'a [f64]) -> impl Iterator<Item = &'a [f64]> + use<'a> {
        draws.chunks_exact(draws.len() / self.must_move.len())
    }

    /// Whether Markov chains are worth fewer than `least_ess` independent draws. A rank counts the
    /// draws below a value, so it is such counts that are measured: low, central and high.
    pub fn is_short(&self, draws: &[f64], chains: usize) -> bool {
        self.columns(draws).zip(&self.must_move).any(|(column, &must_move)| {
            let mut sample: Vec<f64> = self.spaced(column).collect();
            sample.sort_unstable_by(f64::total_cmp);
            let mut is_measured = false;
            for percent in [50, 5, 95] {
                let limit = sample[sample.len() * percent / 100];
                // Nothing is above the highest value of a discrete variable.
                let ess = ess_below(column, chains, limit)
                    .or_else(|| ess_below(column, chains, limit.next_down()));
                if ess.is_some_and(|ess| ess < self.least_ess) {
                    return true;
                }
                is_measured |= ess.is_some();
            }
            must_move && !is_measured
        })
    }

    /// The thinning to try after a run with `thin` was short, if there is any more.
    pub fn next_thin(&self, thin: u64) -> Option<u64> {
        thin.checked_mul(4).filter(|&next| next <= self.most_thin)
    }

    /// Fills `ranks`, breaking ties at random. `draws` are stored by variable.
    pub fn rank(&self, draws: &[f64], truth: &[f64], ranks: &mut [f64], rng: &mut Rng) {
        for ((column, &truth), rank) in self.columns(draws).zip(truth).zip(ranks) {
            let below = self.spaced(column).filter(|&draw| draw < truth).count();
            let ties = self.spaced(column).filter(|&draw| draw == truth).count();
            *rank = (below + rng.below(ties + 1)) as f64;
        }
    }

    /// As [`mcmc::run_with`], and then goes on with more thinning for as long as the draws are
    /// short. Says whether they still are.
    pub fn run<M: Density + Model + Send, K: Kernel<M> + Send>(
        &self,
        chains: &mut [Chain<M, K>],
        plan: Plan,
        stops_early: bool,
        draws: &mut [f64],
        workers: &Workers,
    ) -> Result<bool> {
        mcmc::run_with(chains, plan, stops_early, draws, workers)?;
        let mut thin = plan.thin;
        while self.is_short(draws, chains.len()) {
            let Some(next) = self.next_thin(thin) else { return Ok(true) };
            thin = next;
            mcmc::sample(chains, plan.draws, thin, draws, workers)?;
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranker(must_move: bool) -> Ranker {
        Ranker { max_rank: 99, least_ess: 99.0, must_move: vec![must_move], most_thin: 64 }
    }

    #[test]
    fn draws_are_short_if_they_repeat_or_stick() {
        let mut rng = Rng::new(1, 0);
        let fresh: Vec<f64> = (0..1000).map(|_| rng.normal()).collect();
        let held: Vec<f64> = (0..1000).map(|index| fresh[index / 40]).collect();
        let rare = |draws: &[f64]| draws.iter().map(|&x| f64::from(x < 1.0)).collect::<Vec<_>>();
        assert!(!ranker(true).is_short(&fresh, 2) && !ranker(true).is_short(&rare(&fresh), 2));
        assert!(ranker(true).is_short(&held, 2) && ranker(true).is_short(&rare(&held), 2));
        assert!(ranker(true).is_short(&[1.0; 200], 1) && !ranker(false).is_short(&[1.0; 200], 1));
    }

    #[test]
    fn a_rank_counts_evenly_spaced_draws() {
        let (draws, mut rank) = ((1..=990).map(f64::from).collect::<Vec<_>>(), [0.0]);
        ranker(true).rank(&draws, &[255.5], &mut rank, &mut Rng::new(1, 0));
        assert_eq!(rank, [25.0]);
    }
}
