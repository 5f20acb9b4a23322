//! The no-U-turn sampler (Hoffman and Gelman, 2014), with multinomial draws from the trajectory
//! (Betancourt, 2017). The tree is built by a loop over a fixed stack, and never allocates.

use std::f64::consts::TAU;

use ergodic_math::{Rng, simd};

use super::halving::{Halving, stands};
use super::kernel::refuse_infinity;
use super::leapfrog::Particle;
use super::{Kernel, State, Trajectory, Transition, Tuning};
use crate::vector::{Block, fill_normal, total};
use crate::{Buffer, Density, Interrupt, Result};

/// An error in energy beyond this means that the integrator has come off the trajectory.
const DIVERGENCE: f64 = 1000.0;
/// Shorter steps only put off meeting a wall, so it counts as this share of the target acceptance.
const WALL_CREDIT: f64 = 0.7;
/// A wide direction has no say in U-turns once the others' variances sum to this many times its own.
const OUTWEIGHED: f64 = 10.0;
/// Weights are rescaled before their logs pass this.
const LARGEST_LOG_WEIGHT: f64 = 300.0;

#[derive(Clone)]
pub struct Nuts {
    tuning: Tuning,
    max_depth: u32,
    /// The ends that move forwards and backwards in time. Each one's momentum is half a step out.
    ends: [Particle; 2],
    /// The momentum at the newest point.
    momentum: Buffer,
    /// The trajectory so far, and then the finished parts of its extension, from large to small.
    spans: Vec<Span>,
    /// The draw from the extension.
    candidate: State,
    halving: Halving,
    last: Trajectory,
    interrupt: Interrupt,
}

/// The momenta of consecutive points, as far as U-turns depend on them.
#[derive(Clone)]
struct Span {
    first: Buffer,
    last: Buffer,
    sum: Buffer,
}

/// The running totals of one trajectory. A point's weight is `exp(reference - energy)`.
struct Totals {
    start_energy: f64,
    end_energies: [f64; 2],
    reference: f64,
    weight: f64,
    extension_weight: f64,
    candidate_energy: f64,
    /// The sum of the points' acceptance probabilities, and the number of points.
    acceptance: f64,
    points: f64,
    /// U-turns of fewer points than this are ignored.
    fewest_points: u64,
}

impl Nuts {
    pub const TARGET_ACCEPTANCE: f64 = 0.8;
    pub const MAX_DEPTH: u32 = 10;

    /// A trajectory has at most `2^max_depth` points. Warm-up tunes the step size and the metric.
    pub fn new(
        dimension: usize,
        target_acceptance: f64,
        max_depth: u32,
        interrupt: Interrupt,
    ) -> Self {
        let first_step = (dimension as f64).powf(-0.25);
        let (particle, zeros) = (Particle::new(dimension), Buffer::zeros(dimension));
        let span = Span { first: zeros.clone(), last: zeros.clone(), sum: zeros.clone() };
        let tuning = Tuning::new(dimension, None, None, first_step, target_acceptance);
        Self {
            tuning: Tuning { has_gradient: true, ..tuning },
            max_depth,
            candidate: particle.state.clone(),
            ends: [particle.clone(), particle],
            momentum: zeros,
            spans: vec![span; max_depth as usize + 1],
            halving: Halving::new(dimension, interrupt.clone()),
            last: Trajectory::default(),
            interrupt,
        }
    }

    /// Draws a momentum, and makes `state` the whole trajectory. Gives its energy.
    #[inline(always)]
    fn begin(&mut self, state: &State, rng: &mut Rng) -> f64 {
        let n = state.position.len();
        fill_normal(&mut self.momentum, rng);
        self.spans[0].begin(&self.momentum);
        let [forwards, backwards] = &mut self.ends;
        forwards.state.copy_from(n, state);
        backwards.state.copy_from(n, state);
        forwards.momentum.copy_blocks(&self.momentum);
        forwards.kick(n, &self.tuning.metric, 0.5 * self.tuning.step_size);

        let mut squares = Block::default();
        let halves = forwards.momentum.blocks().iter().zip(backwards.momentum.blocks_mut());
        for (momentum, (ahead, behind)) in self.momentum.blocks().iter().zip(halves) {
            *behind = *momentum + (*momentum - *ahead);
            squares += *momentum * *momentum;
        }
        0.5 * total(squares) - state.log_density
    }

    /// Among many directions, the rest turn back before a few wide ones have moved, and leave those
    /// to diffuse. A floor on the length prevents that. Being fixed, it keeps the move reversible.
    fn fewest_points(&self) -> u64 {
        let Tuning { reach, step_size, clearance, most_doublings, .. } = self.tuning;
        let is_outweighed = self.momentum.len() as f64 > OUTWEIGHED * reach * reach;
        if !is_outweighed || most_doublings < u32::MAX {
            return 0;
        }
        let wanted = (TAU * (reach - 1.0) * clearance / step_size) as u64;
        wanted.min(1 << self.max_depth.saturating_sub(2))
    }

    fn time(&self, side: usize) -> f64 {
        if side == 0 { self.tuning.step_size } else { -self.tuning.step_size }
    }

    /// Takes one leapfrog step from an end, and gives the energy there.
    #[inline(always)]
    fn advance(&mut self, side: usize, density: &mut impl Density, rng: &mut Rng) -> Result<f64> {
        let (metric, time) = (&self.tuning.metric, self.time(side));
        let (end, n) = (&mut self.ends[side], self.momentum.len());
        self.halving.origin.state.copy_from(n, &end.state);
        self.interrupt.check()?;
        self.last.steps += 1;
        if !end.drift(n, metric, time) {
            return Ok(f64::NAN);
        }
        end.state.differentiate(density, rng)?;
        if !end.state.log_density.is_finite() {
            return Ok(-end.state.log_density);
        }
        self.momentum.copy_blocks(&end.momentum);
        end.kick(n, metric, time);
        let mut squares = Block::default();
        for (momentum, after) in self.momentum.blocks_mut().iter_mut().zip(end.momentum.blocks()) {
            *momentum = (*momentum + *after) * 0.5;
            squares += *momentum * *momentum;
        }
        Ok(0.5 * total(squares) - end.state.log_density)
    }

    /// Takes the last step again, in pieces. It began at the last point of `spans[top]`.
    #[cold]
    fn retake(
        &mut self,
        side: usize,
        top: usize,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<Option<f64>> {
        let (metric, time, end) = (&self.tuning.metric, self.time(side), &mut self.ends[side]);
        self.halving.origin.momentum.copy_blocks(&self.spans[top].last);
        let energy =
            self.halving.retake(end, (metric, time), &mut self.last.steps, density, rng)?;
        self.momentum.copy_blocks(&end.momentum);
        end.kick(self.momentum.len(), metric, 0.5 * time);
        Ok(energy)
    }

    /// Builds an extension of `2^depth` points in `spans[1]`, and draws `candidate` from it. False
    /// if it must be dropped, because it turned back on itself or left the trajectory.
    #[inline(always)]
    fn extend(
        &mut self,
        side: usize,
        totals: &mut Totals,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<bool> {
        totals.extension_weight = 0.0;
        // Chains on their way in lose energy fast, and halving would only slow them.
        let is_exploring = self.tuning.most_doublings < u32::MAX;
        let mut top = 0;
        for point in 0..1_u32 << self.last.depth {
            totals.points += 1.0;
            let whole = self.advance(side, density, rng);
            let is_whole = stands(&whole, totals.end_energies[side]) || is_exploring;
            let taken = if is_whole { Some(whole?) } else { self.retake(side, top, density, rng)? };
            let Some(energy) = taken else { return Ok(false) };
            refuse_infinity(-energy)?;
            if energy.is_nan() || energy - totals.start_energy > DIVERGENCE {
                // A wall of zero density ends a trajectory, but is no fault of the integrator.
                self.last.is_divergent = energy != f64::INFINITY;
                if !self.last.is_divergent && !is_exploring {
                    totals.acceptance += WALL_CREDIT * self.tuning.target_acceptance;
                }
                self.last.met_wall = !self.ends[side].state.log_density.is_finite();
                return Ok(false);
            }
            let weight = totals.add(energy);
            totals.end_energies[side] = energy;
            // A halved step counts as rejected, so that warm-up keeps such steps rare.
            if is_whole {
                totals.acceptance += if energy <= totals.start_energy { 1.0 } else { weight };
            }
            if point == 0 || rng.uniform() * totals.extension_weight < weight {
                self.candidate.copy_from(self.momentum.len(), &self.ends[side].state);
                totals.candidate_energy = energy;
            }

            top += 1;
            self.spans[top].begin(&self.momentum);
            // Each carry in the binary count of points completes a span of twice the length.
            for joined in 0..point.trailing_ones() {
                top -= 1;
                if self.join_turns(top) && 2 << joined >= totals.fewest_points {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Appends the next span to the one at `index`, and says whether they make a U-turn: as a whole,
    /// or either with the nearest point of the other, which catches a turn of a full circle.
    #[inline(always)]
    fn join_turns(&mut self, index: usize) -> bool {
        let [old, new] = &mut self.spans[index..index + 2] else { unreachable!() };
        let count = old.sum.blocks().len();
        let (old_first, new_first) = (&old.first.blocks()[..count], &new.first.blocks()[..count]);
        let (new_last, new_sum) = (&new.last.blocks()[..count], &new.sum.blocks()[..count]);
        let (old_last, old_sum) = (&mut old.last.blocks_mut()[..count], old.sum.blocks_mut());
        let mut products = [Block::default(); 6];
        for at in 0..count {
            let whole = old_sum[at] + new_sum[at];
            let (early, late) = (old_sum[at] + new_first[at], old_last[at] + new_sum[at]);
            products[0] += whole * old_first[at];
            products[1] += whole * new_last[at];
            products[2] += early * old_first[at];
            products[3] += early * new_first[at];
            products[4] += late * old_last[at];
            products[5] += late * new_last[at];
            (old_sum[at], old_last[at]) = (whole, new_last[at]);
        }
        let mut turns = false;
        for product in products {
            turns |= total(product) <= 0.0;
        }
        turns
    }

    #[inline(always)]
    fn grow(
        &mut self,
        density: &mut impl Density,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        let energy = self.begin(state, rng);
        let mut totals = Totals::new(energy, self.fewest_points());
        self.last = Trajectory { energy, step_size: self.tuning.step_size, ..Default::default() };
        let (sides, mut previous_side, mut accepted) = (rng.bits(), 0, false);
        loop {
            let side = (sides >> (63 - self.last.depth) & 1) as usize;
            if side != std::mem::replace(&mut previous_side, side) {
                let Span { first, last, .. } = &mut self.spans[0];
                std::mem::swap(first, last);
            }
            if !self.extend(side, &mut totals, density, rng)? {
                break;
            }
            self.last.depth += 1;
            // Favouring the extension over the rest carries the draw further from the start.
            if rng.uniform() * totals.weight < totals.extension_weight {
                state.copy_from(self.momentum.len(), &self.candidate);
                (self.last.energy, accepted) = (totals.candidate_energy, true);
            }
            totals.weight += totals.extension_weight;
            if self.join_turns(0) && 1 << self.last.depth >= totals.fewest_points {
                break;
            }
            if self.last.depth == self.max_depth.min(self.tuning.most_doublings) {
                self.last.is_cut_short = true;
                break;
            }
        }
        self.last.log_density = state.log_density;
        self.last.acceptance = totals.acceptance / totals.points;
        let evaluations = self.last.steps.into();
        Ok(Transition { accepted, log_ratio: self.last.acceptance.ln(), evaluations })
    }
}

impl Span {
    #[inline(always)]
    fn begin(&mut self, momentum: &Buffer) {
        self.first.copy_blocks(momentum);
        self.last.copy_blocks(momentum);
        self.sum.copy_blocks(momentum);
    }
}

impl Totals {
    fn new(energy: f64, fewest_points: u64) -> Self {
        Self {
            start_energy: energy,
            end_energies: [energy; 2],
            reference: energy,
            weight: 1.0,
            extension_weight: 0.0,
            candidate_energy: energy,
            acceptance: 0.0,
            points: 0.0,
            fewest_points,
        }
    }

    /// Adds a point to the extension, and gives its weight.
    #[inline(always)]
    fn add(&mut self, energy: f64) -> f64 {
        if self.reference - energy > LARGEST_LOG_WEIGHT {
            let shrinkage = (energy - self.reference).exp();
            self.weight *= shrinkage;
            self.extension_weight *= shrinkage;
            self.reference = energy;
        }
        let weight = (self.reference - energy).exp();
        self.extension_weight += weight;
        weight
    }
}

impl<D: Density> Kernel<D> for Nuts {
    fn refresh(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<()> {
        state.differentiate(density, rng)
    }

    /// `accepted` says that the state moved, and `log_ratio` is the log of the mean acceptance
    /// probability along the trajectory.
    fn step(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<Transition> {
        simd::dispatch(
            #[inline(always)]
            || self.grow(density, state, rng),
        )
    }

    fn tuning(&mut self) -> Option<&mut Tuning> {
        Some(&mut self.tuning)
    }

    #[inline(always)]
    fn trajectory(&self) -> Option<&Trajectory> {
        Some(&self.last)
    }
}
