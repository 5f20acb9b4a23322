//! A whole run: rounds of warm-up that tune each rung's kernel and then move the rungs, so that
//! every pair rejects equally often.

use ergodic_math::Rng;

use super::{Ladder, Level, NormalMixture, Scan};
use crate::mcmc::{Chain, Kernel, Model, warm_up};
use crate::{Density, Interrupt, Result, Workers};

/// Where each round ends, in percent of the warm-up.
const ROUNDS: [u64; 5] = [10, 20, 35, 55, 100];
const MOST_PAIRS: f64 = 48.0;

/// The rungs between one reference and the target.
pub struct Leg {
    reference: NormalMixture,
    /// Increasing from 0 to 1.
    pub betas: Vec<f64>,
    /// How often each pair's swap was rejected.
    rejections: Vec<f64>,
}

impl Leg {
    /// The first schedule has `pairs` gaps, which widen as the power `pairs / 2`.
    pub fn new(reference: NormalMixture, pairs: u32) -> Self {
        let beta = |index| (f64::from(index) / f64::from(pairs)).powf(f64::from(pairs) / 2.0);
        let betas = (0..=pairs).map(beta).collect();
        Self { reference, betas, rejections: Vec::new() }
    }

    /// The sum of the rejection rates, which measures how far the reference is from the target.
    fn barrier(&self) -> f64 {
        self.rejections.iter().sum()
    }

    /// Spaces rungs evenly along the barrier. About two for each unit of it make trips cheapest.
    fn reschedule(&mut self) {
        let barrier = self.barrier();
        let pairs = (2.2 * barrier + 0.5).ceil().clamp(1.0, MOST_PAIRS) as usize;
        let (mut pair, mut passed) = (0, 0.0);
        let inner = (1..pairs).map(|index| {
            let wanted = barrier * index as f64 / pairs as f64;
            while pair + 1 < self.rejections.len() && passed + self.rejections[pair] < wanted {
                passed += self.rejections[pair];
                pair += 1;
            }
            let (rate, low, high) = (self.rejections[pair], self.betas[pair], self.betas[pair + 1]);
            let share = (wanted - passed) / rate;
            // A first pair that nearly always rejects may need a `beta` smaller by many orders.
            let beta = match pair {
                0 => high * share.powf(1.0 + 6.0 * rate.powi(4)),
                _ => low * (high / low).powf(share),
            };
            beta.clamp(1e-12, 1.0 - 1e-12)
        });
        self.betas = [0.0].into_iter().chain(inner).chain([1.0]).collect();
    }
}

/// One ladder for each start, with all its rungs there. `new_rung` gives a copy of the target and a
/// kernel for a `beta`; it is only called on this thread.
pub fn new_chains<D: Density, K: Kernel<Level<D>>>(
    legs: &[Leg],
    starts: &[Vec<f64>],
    moves: u64,
    seed: u64,
    interrupt: &Interrupt,
    new_rung: &impl Fn(f64) -> (D, K),
) -> Vec<Chain<Ladder<D, K>, Scan>> {
    let chains = starts.iter().zip(0..).map(|(start, stream)| {
        let mut rng = Rng::new(seed, stream);
        let ladder = new_ladder(legs, start, &mut rng, new_rung);
        Chain::new(ladder, Scan { moves, interrupt: interrupt.clone() }, Vec::new(), rng)
    });
    chains.collect()
}

/// Chains from [`new_chains`], with their legs.
pub struct Tempering<'a, D, K> {
    /// One or two.
    pub legs: &'a mut [Leg],
    pub chains: &'a mut [Chain<Ladder<D, K>, Scan>],
}

impl<D: Density + Model + Send, K: Kernel<Level<D>> + Send> Tempering<'_, D, K> {
    /// Takes `iterations` turns on every rung, half of them without swaps to tune its kernel.
    pub fn warm_up(
        mut self,
        iterations: u64,
        workers: &Workers,
        new_rung: &impl Fn(f64) -> (D, K),
    ) -> Result<()> {
        // The number of rungs, and so of steps, changes from round to round.
        workers.progress().begin("Warming up", 0);
        let mut done = 0;
        for end in ROUNDS.map(|percent| iterations * percent / 100) {
            if self.chains[0].model.scans > 0 {
                self.measure();
                self.legs.iter_mut().for_each(Leg::reschedule);
                self.rebuild(new_rung);
            }
            let tuning = (end - done) / 2;
            workers.run(|| {
                self.chains.iter_mut().try_for_each(Chain::refresh)?;
                self.tune_rungs(tuning, workers)?;
                workers.for_each(self.chains, |_, chain| {
                    (done + tuning..end).try_for_each(|_| chain.step(workers.interrupt()).map(drop))
                })
            })?;
            done = end;
        }
        self.chains.iter_mut().for_each(|chain| chain.model.restart());
        Ok(())
    }

    /// Warms up each rung together with its counterparts in the other ladders.
    fn tune_rungs(&mut self, iterations: u64, workers: &Workers) -> Result<()> {
        let steps = iterations * self.chains[0].kernel.moves;
        for index in 0..self.chains[0].model.rungs.len() {
            if self.chains[0].model.rungs[index].model.beta > 0.0 {
                let ladders = self.chains.iter_mut();
                let mut peers: Vec<_> = ladders.map(|own| own.model.rungs.remove(index)).collect();
                warm_up(&mut peers, steps, workers)?;
                for (chain, rung) in self.chains.iter_mut().zip(peers) {
                    chain.model.rungs.insert(index, rung);
                }
            }
        }
        Ok(())
    }

    /// Moves to the legs' schedules. Each new rung takes over from the nearest old one of its leg.
    fn rebuild(&mut self, new_rung: &impl Fn(f64) -> (D, K)) {
        for Chain { model: old, rng, .. } in &mut *self.chains {
            let mut ladder = new_ladder(self.legs, &old.rungs[0].state.position, rng, new_rung);
            for (index, rung) in ladder.rungs.iter_mut().enumerate() {
                let leg =
                    if index <= ladder.top { 1..=old.top } else { old.top..=old.pairs.len() - 1 };
                let gap = |beta: f64| (beta / rung.model.beta).ln().abs();
                let nearest = old.rungs[leg]
                    .iter_mut()
                    .min_by(|a, b| gap(a.model.beta).total_cmp(&gap(b.model.beta)))
                    .expect("every leg has the target's rung");
                rung.state.clone_from(&nearest.state);
                if let (Some(own), Some(known)) = (rung.kernel.tuning(), nearest.kernel.tuning()) {
                    own.clone_from(known);
                }
            }
            *old = ladder;
        }
    }

    /// Sets each leg's `rejections` from the scans since the last restart.
    fn measure(&mut self) {
        let scans = self.chains.iter().map(|chain| chain.model.scans).sum::<u64>() as f64;
        let last = self.chains[0].model.pairs.len() - 1;
        for (side, leg) in self.legs.iter_mut().enumerate() {
            let rejections = (0..leg.betas.len() - 1).map(|step| {
                let index = if side == 0 { step } else { last - step };
                let sums = self.chains.iter().map(|chain| chain.model.pairs[index].rejection);
                sums.sum::<f64>() / scans
            });
            leg.rejections = rejections.collect();
        }
    }
}

fn new_ladder<D: Density, K: Kernel<Level<D>>>(
    legs: &[Leg],
    start: &[f64],
    rng: &mut Rng,
    new_rung: &impl Fn(f64) -> (D, K),
) -> Ladder<D, K> {
    let up = legs[0].betas.iter().map(|beta| (&legs[0], beta));
    let down = legs[1..]
        .iter()
        .flat_map(|leg| leg.betas.iter().rev().skip(1).map(move |beta| (leg, beta)));
    let rungs = up.chain(down).map(|(leg, &beta)| {
        let (target, kernel) = new_rung(beta);
        let model = Level::new(target, leg.reference.clone(), beta, start.len());
        Chain::new(model, kernel, start.to_vec(), Rng::new(rng.bits(), 0))
    });
    Ladder::new(rungs.collect())
}
