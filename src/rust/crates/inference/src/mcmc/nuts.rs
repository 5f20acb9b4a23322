//! The no-U-turn sampler, with shorter steps where the density curves too sharply for its own.
//!
//! A trajectory that breaks still gives a draw, from its sound part. Another follows from that draw
//! and its momentum, with steps of half the size, and so on until one is sound. This is delayed
//! rejection (Modi and others, 2024): the sound one's draw is accepted only if all the coarser
//! trajectories break from there too. Whole trajectories are judged, since a single step's error is
//! too noisy to tell alike in both directions.

use std::f64::consts::TAU;

use ergodic_math::Rng;

use super::leapfrog::Particle;
use super::tree::{Ending, Growth, Rules, Tree};
use super::{Kernel, State, Trajectory, Transition, Tuning};
use crate::vector::fill_normal;
use crate::{Buffer, Density, Interrupt, Result};

const MOST_HALVINGS: u32 = 4;
/// Deeper trees would overflow their counts of steps.
const DEEPEST: u32 = 30;
/// A step that changes the energy by more is unstable. Smaller errors only weigh points down.
const TOLERANCE: f64 = 10.0;
/// Shorter steps only put off meeting a wall, so it counts as this share of the target acceptance.
const WALL_CREDIT: f64 = 0.7;
/// A wide direction has no say in U-turns once the others' variances sum to this many times its own.
const OUTWEIGHED: f64 = 10.0;

#[derive(Clone)]
pub struct Nuts {
    tuning: Tuning,
    max_depth: u32,
    tree: Tree,
    momentum: Buffer,
    /// The draw from a finer trajectory, and a copy of it for the coarser ones to move.
    proposal: Particle,
    probe: Particle,
    last: Trajectory,
}

impl Nuts {
    pub const TARGET_ACCEPTANCE: f64 = 0.8;
    pub const MAX_DEPTH: u32 = 10;

    /// A trajectory spans at most `2^max_depth` steps. Warm-up tunes their size, and the metric.
    pub fn new(
        dimension: usize,
        target_acceptance: f64,
        max_depth: u32,
        interrupt: Interrupt,
    ) -> Self {
        let first_step = (dimension as f64).powf(-0.25);
        let tuning = Tuning::new(dimension, None, None, first_step, target_acceptance);
        Self {
            tuning: Tuning { has_gradient: true, ..tuning },
            max_depth,
            tree: Tree::new(dimension, max_depth + MOST_HALVINGS, interrupt),
            momentum: Buffer::zeros(dimension),
            proposal: Particle::new(dimension),
            probe: Particle::new(dimension),
            last: Trajectory::default(),
        }
    }

    /// Follows a broken trajectory with finer ones, and gives the last. `state` moves if it says so.
    #[cold]
    fn refine(
        &mut self,
        density: &mut impl Density,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Growth> {
        let mut grow = |point: &mut Particle, from: (&State, &Buffer), halvings| -> Result<_> {
            point.state.copy_from(from.1.len(), from.0);
            point.momentum.copy_blocks(from.1);
            let rules = rules(&self.tuning, self.max_depth, halvings);
            let growth =
                self.tree.grow((&mut point.state, &mut point.momentum), &rules, density, rng)?;
            self.last.steps += growth.steps;
            Ok(growth)
        };
        let mut halvings = 1;
        let mut growth = grow(&mut self.proposal, (state, &self.momentum), halvings)?;
        while needs_finer(&growth, halvings) {
            halvings += 1;
            growth = grow(&mut self.proposal, (state, &self.momentum), halvings)?;
        }
        let drawn = (&self.proposal.state, &self.proposal.momentum);
        for fewer in 0..halvings {
            growth.has_moved =
                growth.has_moved && needs_finer(&grow(&mut self.probe, drawn, fewer)?, fewer);
        }
        if growth.has_moved {
            state.copy_from(self.momentum.len(), &self.proposal.state);
        }
        Ok(growth)
    }
}

/// Whether another trajectory follows one whose steps were halved this often.
fn needs_finer(growth: &Growth, halvings: u32) -> bool {
    match growth.ending {
        Ending::Broken => halvings < MOST_HALVINGS,
        // Met twice, it is most likely a bound that was not declared, which no step size avoids.
        Ending::Undefined => halvings == 0,
        Ending::Turned | Ending::CutShort | Ending::Wall => false,
    }
}

/// For steps that are halved this often, in a trajectory that may last as long as ever.
fn rules(tuning: &Tuning, max_depth: u32, halvings: u32) -> Rules<'_> {
    let is_last = halvings == MOST_HALVINGS || tuning.is_exploring();
    Rules {
        metric: &tuning.metric,
        step_size: tuning.step_size / f64::from(1 << halvings),
        max_depth: (max_depth.min(tuning.most_doublings) + halvings).min(DEEPEST),
        fewest_points: fewest_points(tuning, max_depth) << halvings,
        tolerance: if is_last { f64::INFINITY } else { TOLERANCE },
    }
}

/// Among many directions, the rest turn back before a few wide ones have moved, and leave those to
/// diffuse. A floor on the length prevents that. Being fixed, it keeps the move reversible.
fn fewest_points(tuning: &Tuning, max_depth: u32) -> u64 {
    let Tuning { reach, step_size, clearance, .. } = *tuning;
    let is_outweighed = tuning.metric.dimension() as f64 > OUTWEIGHED * reach * reach;
    if !is_outweighed || tuning.is_exploring() {
        return 0;
    }
    let wanted = (TAU * (reach - 1.0) * clearance / step_size) as u64;
    wanted.min(1 << max_depth.saturating_sub(2))
}

impl<D: Density> Kernel<D> for Nuts {
    fn refresh(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<()> {
        state.differentiate(density, rng)
    }

    /// `accepted` says that the state moved, and `log_ratio` is the log of the mean acceptance
    /// probability along the first trajectory.
    fn step(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<Transition> {
        fill_normal(&mut self.momentum, rng);
        let rules = rules(&self.tuning, self.max_depth, 0);
        let mut growth = self.tree.grow((state, &mut self.momentum), &rules, density, rng)?;
        let Growth { energy, depth, steps, met_wall, mut acceptance, .. } = growth;
        self.last = Trajectory { energy, depth, steps, met_wall, ..Default::default() };
        let mut accepted = growth.has_moved;
        // Chains on their way in lose energy fast, and finer steps would only slow them.
        if !self.tuning.is_exploring() {
            if needs_finer(&growth, 0) {
                growth = self.refine(density, state, rng)?;
                if growth.has_moved {
                    (self.last.energy, accepted) = (growth.energy, true);
                }
            } else if matches!(growth.ending, Ending::Wall) {
                acceptance += WALL_CREDIT * self.tuning.target_acceptance;
            }
        }
        self.last.is_divergent = matches!(growth.ending, Ending::Broken | Ending::Undefined);
        self.last.is_cut_short = matches!(growth.ending, Ending::CutShort);
        self.last.step_size = self.tuning.step_size;
        self.last.log_density = state.log_density;
        self.last.acceptance = acceptance / f64::from(steps);
        let evaluations = self.last.steps.into();
        Ok(Transition { accepted, log_ratio: self.last.acceptance.ln(), evaluations })
    }

    fn tuning(&mut self) -> Option<&mut Tuning> {
        Some(&mut self.tuning)
    }

    #[inline(always)]
    fn trajectory(&self) -> Option<&Trajectory> {
        Some(&self.last)
    }
}
