//! One trajectory of the no-U-turn sampler (Hoffman and Gelman, 2014), with a multinomial draw from
//! it (Betancourt, 2017). The tree is built by a loop over a fixed stack, and never allocates.

use ergodic_math::{Rng, simd};

use super::kernel::refuse_infinity;
use super::leapfrog::Particle;
use super::{Metric, State};
use crate::vector::{Block, total};
use crate::{Buffer, Density, Interrupt, Result};

/// An error in energy beyond this means that the integrator has come off the trajectory.
const DIVERGENCE: f64 = 1000.0;
/// Weights are rescaled before their logs pass this.
const LARGEST_LOG_WEIGHT: f64 = 300.0;

/// How to build a trajectory.
pub struct Rules<'a> {
    pub metric: &'a Metric,
    pub step_size: f64,
    pub max_depth: u32,
    /// A U-turn ends nothing until it is part of this many points.
    pub fewest_points: u64,
    /// A step that changes the energy by more breaks the trajectory.
    pub tolerance: f64,
}

/// Why a trajectory ended. It would have ended alike from any of its points that has any weight.
pub enum Ending {
    Turned,
    CutShort,
    /// At a density of zero, which is no fault of the integrator.
    Wall,
    /// The integrator lost the energy.
    Broken,
    /// At a point where the density is NaN, which a step may have reached only by overshooting.
    Undefined,
}

/// What came of a trajectory.
pub struct Growth {
    pub ending: Ending,
    pub has_moved: bool,
    /// The Hamiltonian at the point that was drawn.
    pub energy: f64,
    pub depth: u32,
    pub steps: u32,
    /// The sum of the points' acceptance probabilities.
    pub acceptance: f64,
    /// Its last point has a density that is zero or undefined.
    pub met_wall: bool,
}

#[derive(Clone)]
pub struct Tree {
    /// The ends that move forwards and backwards in time. Each one's momentum is half a step out.
    ends: [Particle; 2],
    /// The momentum at the newest point.
    momentum: Buffer,
    /// The trajectory so far, and then the finished parts of its extension, from large to small.
    spans: Vec<Span>,
    /// The draw from the extension.
    candidate: Particle,
    interrupt: Interrupt,
}

/// The momenta of consecutive points, as far as U-turns depend on them.
#[derive(Clone)]
struct Span {
    first: Buffer,
    last: Buffer,
    sum: Buffer,
    /// Whether the span, or any that it was joined from, makes a U-turn.
    has_turned: bool,
}

/// The running totals of one trajectory. A point's weight is `exp(reference - energy)`.
struct Totals {
    start_energy: f64,
    end_energies: [f64; 2],
    reference: f64,
    weight: f64,
    extension_weight: f64,
    candidate_energy: f64,
}

impl Tree {
    pub fn new(dimension: usize, max_depth: u32, interrupt: Interrupt) -> Self {
        let (particle, zeros) = (Particle::new(dimension), Buffer::zeros(dimension));
        let [first, last, sum] = [(); 3].map(|()| zeros.clone());
        let span = Span { first, last, sum, has_turned: false };
        Self {
            ends: [particle.clone(), particle.clone()],
            candidate: particle,
            momentum: zeros,
            spans: vec![span; max_depth as usize + 1],
            interrupt,
        }
    }

    /// Builds a trajectory through `state` and `momentum`, and moves them to a draw from it.
    pub fn grow(
        &mut self,
        (state, momentum): (&mut State, &mut Buffer),
        rules: &Rules,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<Growth> {
        simd::dispatch(
            #[inline(always)]
            || {
                let energy = self.begin(state, momentum, rules);
                let (mut totals, mut growth) = (Totals::new(energy), Growth::new(energy));
                let (sides, mut previous_side) = (rng.bits(), 0);
                while growth.depth < rules.max_depth {
                    let side = (sides >> (63 - growth.depth) & 1) as usize;
                    if side != std::mem::replace(&mut previous_side, side) {
                        let Span { first, last, .. } = &mut self.spans[0];
                        std::mem::swap(first, last);
                    }
                    let tallies = (&mut totals, &mut growth);
                    if let Some(ending) = self.extend(side, tallies, rules, density, rng)? {
                        return Ok(Growth { ending, ..growth });
                    }
                    growth.depth += 1;
                    // Favouring the extension over the rest carries the draw further from the start.
                    if rng.uniform() * totals.weight < totals.extension_weight {
                        state.copy_from(momentum.len(), &self.candidate.state);
                        momentum.copy_blocks(&self.candidate.momentum);
                        (growth.energy, growth.has_moved) = (totals.candidate_energy, true);
                    }
                    totals.weight += totals.extension_weight;
                    if self.join_turns(0) && 1 << growth.depth >= rules.fewest_points {
                        return Ok(Growth { ending: Ending::Turned, ..growth });
                    }
                }
                Ok(growth)
            },
        )
    }

    /// Makes one point the whole trajectory, and gives its energy.
    #[inline(always)]
    fn begin(&mut self, state: &State, momentum: &Buffer, rules: &Rules) -> f64 {
        let n = state.position.len();
        self.spans[0].begin(momentum);
        let [forwards, backwards] = &mut self.ends;
        forwards.state.copy_from(n, state);
        backwards.state.copy_from(n, state);
        forwards.momentum.copy_blocks(momentum);
        forwards.kick(n, rules.metric, 0.5 * rules.step_size);

        let mut squares = Block::default();
        let halves = forwards.momentum.blocks().iter().zip(backwards.momentum.blocks_mut());
        for (momentum, (ahead, behind)) in momentum.blocks().iter().zip(halves) {
            *behind = *momentum + (*momentum - *ahead);
            squares += *momentum * *momentum;
        }
        0.5 * total(squares) - state.log_density
    }

    /// Takes one leapfrog step from an end, and gives the energy there.
    #[inline(always)]
    fn advance(
        &mut self,
        side: usize,
        rules: &Rules,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<f64> {
        let (metric, time) = (rules.metric, rules.time(side));
        let (end, n) = (&mut self.ends[side], self.momentum.len());
        self.interrupt.check()?;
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

    /// Builds an extension of `2^depth` points in `spans[1]`, and draws `candidate` from it. If it
    /// gives an ending, the extension must be dropped.
    #[inline(always)]
    fn extend(
        &mut self,
        side: usize,
        (totals, growth): (&mut Totals, &mut Growth),
        rules: &Rules,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<Option<Ending>> {
        totals.extension_weight = 0.0;
        let mut top = 0;
        for point in 0..1_u32 << growth.depth {
            growth.steps += 1;
            let energy = match self.advance(side, rules, density, rng) {
                Ok(energy) => energy,
                Err(error) if error.is_in_model() => {
                    let (end, time) = (&mut self.ends[side], rules.time(side));
                    let has_overshot = end.has_overshot(rules.metric, time, density, rng)?;
                    return if has_overshot { Ok(Some(Ending::Broken)) } else { Err(error) };
                }
                Err(error) => return Err(error),
            };
            refuse_infinity(-energy)?;
            let is_kept = (energy - totals.end_energies[side]).abs() <= rules.tolerance
                && energy - totals.start_energy <= DIVERGENCE;
            if !is_kept {
                growth.met_wall = !self.ends[side].state.log_density.is_finite();
                return Ok(Some(match energy {
                    f64::INFINITY => Ending::Wall,
                    _ if growth.met_wall && !self.ends[side].is_thrown() => Ending::Undefined,
                    _ => Ending::Broken,
                }));
            }
            let weight = totals.add(energy);
            totals.end_energies[side] = energy;
            growth.acceptance += if energy <= totals.start_energy { 1.0 } else { weight };
            if point == 0 || rng.uniform() * totals.extension_weight < weight {
                self.candidate.state.copy_from(self.momentum.len(), &self.ends[side].state);
                self.candidate.momentum.copy_blocks(&self.momentum);
                totals.candidate_energy = energy;
            }

            top += 1;
            self.spans[top].begin(&self.momentum);
            // Each carry in the binary count of points completes a span of twice the length.
            for joined in 0..point.trailing_ones() {
                top -= 1;
                if self.join_turns(top) && 2 << joined >= rules.fewest_points {
                    return Ok(Some(Ending::Turned));
                }
            }
        }
        Ok(None)
    }

    /// Appends the next span to the one at `index`, and says whether they hold a U-turn: within
    /// either, as a whole, or either with the nearest point of the other, which catches a full circle.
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
        let mut has_turned = old.has_turned | new.has_turned;
        for product in products {
            has_turned |= total(product) <= 0.0;
        }
        old.has_turned = has_turned;
        has_turned
    }
}

impl Rules<'_> {
    #[inline(always)]
    fn time(&self, side: usize) -> f64 {
        if side == 0 { self.step_size } else { -self.step_size }
    }
}

impl Growth {
    fn new(energy: f64) -> Self {
        Self {
            ending: Ending::CutShort,
            has_moved: false,
            energy,
            depth: 0,
            steps: 0,
            acceptance: 0.0,
            met_wall: false,
        }
    }
}

impl Span {
    #[inline(always)]
    fn begin(&mut self, momentum: &Buffer) {
        self.first.copy_blocks(momentum);
        self.last.copy_blocks(momentum);
        self.sum.copy_blocks(momentum);
        self.has_turned = false;
    }
}

impl Totals {
    fn new(energy: f64) -> Self {
        Self {
            start_energy: energy,
            end_energies: [energy; 2],
            reference: energy,
            weight: 1.0,
            extension_weight: 0.0,
            candidate_energy: energy,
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
