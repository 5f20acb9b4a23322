//! Finding peaks, and weighing them against a run's draws.

use ergodic_math::{Rng, log_sum_exp};

use super::climb::{Peak, climb};
use super::surface::between;
use super::{Gaussian, Surface};
use crate::diagnostics::mean_and_variance;
use crate::{Density, Result};

/// A dip in log density that makes two peaks separate modes.
const VALLEY: f64 = 0.1;
const WEIGHING_DRAWS: usize = 32;

#[derive(Clone, Debug)]
pub struct Mode {
    pub shape: Gaussian,
    /// Its estimated share of all the mass that is known.
    pub share: f64,
    /// Whether any draw lies in its basin.
    pub is_visited: bool,
}

pub struct Effort {
    /// No dispersed climb begins after this many evaluations, or climbs.
    pub evaluations: u64,
    pub climbs: usize,
    /// How many climbs start at draws.
    pub from_draws: usize,
    /// Further places to climb from.
    pub hints: Vec<Vec<f64>>,
    /// Without this, a single visited peak gives no modes, which saves fitting its shape.
    pub fits_lone_peak: bool,
}

impl Effort {
    /// The `evaluations` for the search that follows every tuned run, which made `spent` itself.
    pub fn share_of(spent: f64, dimension: usize, has_gradient: bool) -> u64 {
        let share = (0.03 * spent).max((0.1 * spent).min(1000.0));
        // Without a compiled gradient, each slope takes two values for each dimension.
        (if has_gradient { share } else { 2.0 * share / (2 * dimension + 1) as f64 }) as u64
    }
}

struct Found {
    peak: Peak,
    is_visited: bool,
}

struct Search<'a, 'b, D> {
    surface: &'a mut Surface<'b, D>,
    draws: &'a [Vec<f64>],
    mean: Vec<f64>,
    scales: Vec<f64>,
    found: Vec<Found>,
}

/// The modes, heaviest first. `draws` is a sample of a run's positions, chain after chain.
pub fn search<D: Density>(
    surface: &mut Surface<D>,
    draws: &[Vec<f64>],
    effort: &Effort,
    rng: &mut Rng,
) -> Result<Vec<Mode>> {
    let (mean, scales) = super::spread(draws);
    let mut search = Search { surface, draws, mean, scales, found: Vec::new() };
    for index in 1..=effort.from_draws {
        search.visit(draws[(index * draws.len()).div_ceil(effort.from_draws) - 1].clone(), true)?;
        if search.surface.evaluations > effort.evaluations / 2 {
            break;
        }
    }
    for hint in &effort.hints {
        search.visit(hint.clone(), false)?;
    }
    search.explore(effort, rng)?;
    if search.found.iter().all(|found| found.is_visited)
        && search.found.len() < 2
        && !effort.fits_lone_peak
    {
        return Ok(Vec::new());
    }
    search.weigh(effort, rng)
}

impl<D: Density> Search<'_, '_, D> {
    /// Climbs from starts in opposite pairs. Most are from 3 to 100 standard deviations from a known
    /// peak. The others ignore the draws, whose scale says little about where else mass may be.
    fn explore(&mut self, effort: &Effort, rng: &mut Rng) -> Result<()> {
        // Signs that the data cannot tell apart are a common source of modes.
        self.visit(self.mean.iter().map(|value| -value).collect(), false)?;
        for pair in 0..effort.climbs / 2 {
            // Steps of the golden ratio cover the radii evenly, however few there are.
            let place = (0.35 + 0.618_034 * pair as f64).fract();
            let (centre, scales, radius) = if pair % 3 == 2 {
                (vec![0.0; self.mean.len()], None, 30.0_f64.powf(place))
            } else {
                let known = self.found.get(rng.below(self.found.len().max(1)));
                let centre = known.map_or(&self.mean, |found| &found.peak.position);
                (centre.clone(), Some(&self.scales), 3.0 * 33.0_f64.powf(place))
            };
            let far = centre.iter().enumerate().map(|(index, centre)| {
                centre + radius * scales.map_or(1.0, |scales| scales[index]) * rng.normal()
            });
            let far: Vec<f64> = far.collect();
            for side in [1.0, -1.0] {
                if self.surface.evaluations >= effort.evaluations {
                    return Ok(());
                }
                for share in [1.0, 0.4, 0.15] {
                    if self.visit(between(&centre, &far, side * share), false)? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Records the peak above `start`, and says whether the density is positive there.
    fn visit(&mut self, start: Vec<f64>, is_draw: bool) -> Result<bool> {
        let peak = climb(self.surface, start, &self.scales)?;
        if !peak.is_top {
            return Ok(peak.height.is_finite());
        }
        let distances = self.found.iter().map(|found| self.distance(&found.peak, &peak));
        match distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((index, _)) if self.are_joined(&self.found[index].peak.clone(), &peak)? => {
                let known = &mut self.found[index];
                known.is_visited |= is_draw;
                if peak.height > known.peak.height {
                    known.peak = peak;
                }
            }
            _ => self.found.push(Found { peak, is_visited: is_draw }),
        }
        Ok(true)
    }

    fn distance(&self, a: &Peak, b: &Peak) -> f64 {
        let gaps = a.position.iter().zip(&b.position).zip(&self.scales);
        gaps.map(|((a, b), scale)| ((a - b) / scale).powi(2)).sum::<f64>().sqrt()
    }

    fn are_joined(&mut self, a: &Peak, b: &Peak) -> Result<bool> {
        if self.distance(a, b) < 0.01 {
            return Ok(true);
        }
        // Uneven shares, since modes are often evenly spaced.
        for share in [0.47, 0.21, 0.82] {
            let height = self.surface.height(&between(&a.position, &b.position, share))?;
            if height < a.height.min(b.height) - VALLEY {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn weigh(mut self, effort: &Effort, rng: &mut Rng) -> Result<Vec<Mode>> {
        let n = self.mean.len();
        let mut found = std::mem::take(&mut self.found);
        found.sort_by(|a, b| b.peak.height.total_cmp(&a.peak.height));
        let typical = self.typical_height()?;
        // A peak this far below the draws would have to be enormously wider to matter.
        found.retain(|found| found.peak.height > typical - 20.0 - 2.0 * n as f64);
        let mut affordable = (effort.evaluations as usize / (6 * n + 60)).clamp(2, 64);
        // In a funnel the peak towers over the draws, and says nothing of their mass.
        let is_regular = found
            .iter()
            .any(|found| found.is_visited && found.peak.height - typical < 4.0 + 1.5 * n as f64);

        let mut weighed = Vec::new();
        for Found { peak, is_visited } in found {
            if !is_visited && affordable == 0 {
                continue;
            }
            affordable -= usize::from(!is_visited);
            let Some(shape) = Gaussian::at_peak(self.surface, &peak, &self.scales)? else {
                continue;
            };
            let is_visited = is_visited || self.has_draw_below(&peak, &shape)?;
            let (log_mass, error) = (peak.height - shape.log_peak, self.error(&peak, &shape, rng)?);
            weighed.push((Mode { shape, share: 0.0, is_visited }, log_mass, error));
        }
        // A mode is marked down by as much as its approximation is worse than the visited ones'.
        let visited = weighed.iter().filter(|(mode, ..)| mode.is_visited);
        let usual = visited.map(|(.., error)| *error).reduce(f64::max).unwrap_or(0.0).min(0.0);
        let mut masses: Vec<f64> = weighed
            .iter()
            .map(|(_, log_mass, error)| log_mass + (error - usual).min(0.0))
            .collect();
        if !is_regular {
            let cloud = Gaussian::independent(self.mean, self.scales);
            masses.push(typical + 0.5 * n as f64 - cloud.log_peak);
        }
        let total = log_sum_exp(&masses);
        let modes = weighed.into_iter().zip(masses);
        let modes = modes.map(|((mode, ..), mass)| Mode { share: (mass - total).exp(), ..mode });
        let mut modes: Vec<_> = modes.filter(|mode| mode.share > 1e-4).collect();
        modes.sort_by(|a, b| b.share.total_cmp(&a.share));
        Ok(modes)
    }

    /// The mean log density of some of the draws.
    fn typical_height(&mut self) -> Result<f64> {
        let some = self.draws.iter().step_by(self.draws.len().div_ceil(16));
        let heights: Vec<f64> =
            some.map(|draw| self.surface.height(draw)).collect::<Result<_>>()?;
        Ok(mean_and_variance(&heights).0)
    }

    /// Whether the draw nearest to a peak is on it, or leads up to it.
    fn has_draw_below(&mut self, peak: &Peak, shape: &Gaussian) -> Result<bool> {
        let mut scores = self.mean.clone();
        let nearness = self.draws.iter().map(|draw| (shape.log_density(draw, &mut scores), draw));
        let mut nearness: Vec<_> = nearness.collect();
        nearness.sort_by(|a, b| b.0.total_cmp(&a.0));
        // A climb may stray at a ledge, so a draw as near as the mode's own would be is enough.
        let n = self.mean.len() as f64;
        let floor = shape.log_peak - 0.5 * (n + 3.0 * (2.0 * n).sqrt());
        for &(_, draw) in nearness.iter().take(8).filter(|near| near.0 > floor) {
            let height = self.surface.height(draw)?;
            if self.are_joined(peak, &Peak { position: draw.clone(), height, is_top: false })? {
                return Ok(true);
            }
        }
        let nearest = nearness[0].1;
        let reached = climb(self.surface, nearest.clone(), &self.scales)?;
        self.are_joined(peak, &reached)
    }

    /// The log of a mode's mass by importance sampling, less that of its normal approximation.
    fn error(&mut self, peak: &Peak, shape: &Gaussian, rng: &mut Rng) -> Result<f64> {
        let (mut point, mut scores) = (self.mean.clone(), self.mean.clone());
        let mut weights = [0.0; WEIGHING_DRAWS];
        for weight in &mut weights {
            shape.draw(&mut point, rng);
            let expected = shape.log_density(&point, &mut scores) - shape.log_peak;
            *weight = self.surface.height(&point)? - peak.height - expected;
        }
        Ok(log_sum_exp(&weights) - (WEIGHING_DRAWS as f64).ln())
    }
}
