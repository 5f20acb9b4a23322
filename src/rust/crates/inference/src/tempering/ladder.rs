//! One chain of parallel tempering, and its step: move every rung, then swap neighbours.

use ergodic_math::Rng;

use super::Level;
use crate::mcmc::{Chain, Kernel, Memory, Model, State, Tally, Transition, accept};
use crate::{Density, Interrupt, Result, Tempered};

pub type Rung<D, K> = Chain<Level<D>, K>;

/// Rungs in order: from one reference up to the target, and then perhaps down to another.
pub struct Ladder<D, K> {
    pub rungs: Vec<Rung<D, K>>,
    /// The index of the target's rung.
    pub top: usize,
    /// Each is between the rung of its index and the next.
    pub pairs: Vec<Pair>,
    /// How far the state now on each rung has come.
    journeys: Vec<Journey>,
    /// Journeys from a reference to the target and back.
    pub round_trips: u64,
    pub scans: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Journey {
    Unstarted,
    Rising,
    Falling,
}

/// Sums over scans.
#[derive(Clone, Copy)]
pub struct Pair {
    pub rejection: f64,
    /// The log of the sum of the square root of the ratio of the two densities, for the states of
    /// the hotter rung, and of its inverse for the cooler. Their difference estimates the log ratio
    /// of the normalising constants, and always has a finite variance (Meng and Wong, 1996).
    pub bridge: [f64; 2],
}

impl Pair {
    const UNSEEN: Self = Self { rejection: 0.0, bridge: [f64::NEG_INFINITY; 2] };
}

impl<D: Density, K: Kernel<Level<D>>> Ladder<D, K> {
    pub fn new(rungs: Vec<Rung<D, K>>) -> Self {
        let top = rungs.iter().position(|rung| rung.model.beta == 1.0);
        Self {
            top: top.expect("a ladder reaches the target"),
            pairs: vec![Pair::UNSEEN; rungs.len() - 1],
            journeys: vec![Journey::Unstarted; rungs.len()],
            round_trips: 0,
            scans: 0,
            rungs,
        }
    }

    /// Forgets the scans so far.
    pub(super) fn restart(&mut self) {
        self.rungs.iter_mut().for_each(|rung| rung.tally.restart());
        *self = Self::new(std::mem::take(&mut self.rungs));
    }

    /// Returns the evaluations made since the last call.
    pub(super) fn take_evaluations(&mut self) -> u64 {
        self.rungs.iter_mut().map(|rung| std::mem::take(&mut rung.tally.evaluations)).sum()
    }

    /// Updates a pair's sums, and gives the log acceptance ratio of its swap.
    fn compare(&mut self, pair: usize) -> f64 {
        let [left, right] = self.rungs.get_disjoint_mut([pair, pair + 1]).expect("two rungs");
        let (hot, cool) = if pair < self.top { (left, right) } else { (right, left) };
        let Tempered { reference, beta, .. } = &mut hot.model;
        // The log of the target over the reference, recovered from what the rung holds.
        let [hot_excess, cool_excess] =
            [(&hot.state, *beta), (&cool.state, cool.model.beta)].map(|(state, beta)| {
                let excess = state.log_density - reference.log_density(&state.position, None);
                if beta == 0.0 { excess } else { excess / beta }
            });
        let gap = cool.model.beta - *beta;
        let log_ratio = gap * (hot_excess - cool_excess);
        let sums = &mut self.pairs[pair];
        sums.rejection -= log_ratio.min(0.0).exp_m1();
        for (sum, term) in sums.bridge.iter_mut().zip([hot_excess, -cool_excess]) {
            *sum = log_add(*sum, 0.5 * gap * term);
        }
        log_ratio
    }

    fn swap(&mut self, pair: usize) -> Result<()> {
        let [left, right] = self.rungs.get_disjoint_mut([pair, pair + 1]).expect("two rungs");
        std::mem::swap(&mut left.state, &mut right.state);
        self.journeys.swap(pair, pair + 1);
        [left, right].into_iter().filter(|rung| rung.model.beta > 0.0).try_for_each(Chain::refresh)
    }
}

fn log_add(a: f64, b: f64) -> f64 {
    let (low, high) = (a.min(b), a.max(b));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

impl<D: Model, K> Model for Ladder<D, K> {
    /// The ladder keeps its own states, so the chain around it has an empty one.
    fn record<'a>(&'a mut self, _: &'a [f64]) -> &'a [f64] {
        let top = &mut self.rungs[self.top];
        top.model.record(&top.state.position)
    }
}

/// The kernel of a ladder. Even and odd pairs swap in turn, so that states keep their direction.
pub struct Scan {
    /// How many steps each rung takes between swaps.
    pub moves: u64,
    pub interrupt: Interrupt,
}

impl<D: Density, K: Kernel<Level<D>>> Kernel<Ladder<D, K>> for Scan {
    fn refresh(&mut self, ladder: &mut Ladder<D, K>, _: &mut State, _: &mut Rng) -> Result<()> {
        ladder.rungs.iter_mut().filter(|rung| rung.model.beta > 0.0).try_for_each(Chain::refresh)
    }

    fn step(
        &mut self,
        ladder: &mut Ladder<D, K>,
        _: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        for (rung, journey) in ladder.rungs.iter_mut().zip(&mut ladder.journeys) {
            if rung.model.beta > 0.0 {
                (0..self.moves).try_for_each(|_| rung.step(&self.interrupt).map(drop))?;
                continue;
            }
            // This rung alone holds the target's own log density, which its `beta` would erase.
            rung.model.reference.draw(&mut rung.state.position, rng);
            let value = rung.model.target.value(&rung.state.position, rng)?;
            rung.state.log_density = if value.is_finite() { value } else { f64::NEG_INFINITY };
            rung.tally.evaluations += 1;
            ladder.round_trips += u64::from(*journey == Journey::Falling);
            *journey = Journey::Rising;
        }
        let log_ratios: Vec<f64> = (0..ladder.pairs.len()).map(|at| ladder.compare(at)).collect();
        for pair in ((ladder.scans % 2) as usize..log_ratios.len()).step_by(2) {
            if accept(log_ratios[pair].min(0.0), rng)? {
                ladder.swap(pair)?;
            }
        }
        if ladder.journeys[ladder.top] == Journey::Rising {
            ladder.journeys[ladder.top] = Journey::Falling;
        }
        ladder.scans += 1;
        Ok(Transition { accepted: true, log_ratio: 0.0, evaluations: ladder.take_evaluations() })
    }

    fn remember(&mut self, ladder: &mut Ladder<D, K>, memory: &mut Memory) {
        memory.counts([&mut ladder.scans, &mut ladder.round_trips]);
        let Tally { steps, accepted, undefined, divergent, .. } =
            &mut ladder.rungs[ladder.top].tally;
        memory.counts([steps, accepted, undefined, divergent]);
        for (Chain { state, rng, .. }, journey) in ladder.rungs.iter_mut().zip(&mut ladder.journeys)
        {
            memory.numbers(&mut state.position);
            memory.numbers(&mut state.gradient);
            memory.number(&mut state.log_density);
            memory.stream(rng);
            let mut stage = *journey as u64;
            memory.counts([&mut stage]);
            *journey =
                [Journey::Unstarted, Journey::Rising, Journey::Falling][stage.min(2) as usize];
        }
        for pair in &mut ladder.pairs {
            memory.number(&mut pair.rejection);
            memory.numbers(&mut pair.bridge);
        }
    }
}
