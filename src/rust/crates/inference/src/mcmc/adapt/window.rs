//! What one chain does and sees in one window of warm-up.

use super::schedule::Stage;
use super::step_size::DualAveraging;
use super::{Tuning, implausible_change};
use crate::mcmc::{State, Trajectory, Transition};
use crate::{Error, Result};

/// No proper distribution that doubles can hold sends a chain this far.
const ESCAPED: f64 = 1e50;
/// All chains together keep about this many states of a window, and about this many numbers.
const MOST_STATES: usize = 2048;
const MOST_VALUES: usize = 1 << 21;
const FEWEST_STATES: usize = 8;

// The alignment keeps neighbouring chains off each other's cache lines.
#[repr(align(128))]
pub struct Window {
    pub length: u64,
    pub steps: u64,
    /// One state in this many is kept, if any are.
    stride: Option<u64>,
    pub step_size: Option<DualAveraging>,
    pub clearance: f64,
    /// The states that were kept, one after another.
    pub positions: Vec<f64>,
    pub gradients: Vec<f64>,
    /// The expected number of accepted steps.
    pub moves: f64,
    /// Steps that ended where the density is zero or undefined.
    pub walls: u64,
    /// The sums of the log density over each half of the window.
    levels: [f64; 2],
}

impl Window {
    pub fn new(tuning: &Tuning, stage: Stage, length: u64, chains: usize) -> Self {
        let room = MOST_STATES.min(MOST_VALUES / tuning.metric.dimension()) / chains;
        let keeps_states =
            stage != Stage::Finish && (tuning.adapts_metric || tuning.measures_reach);
        // Only these windows can start from a step size that is known to be close.
        let is_close = stage != Stage::Explore && tuning.has_gradient;
        let boldness = if is_close { 5.0 } else { 10.0 };
        Self {
            length,
            steps: 0,
            stride: keeps_states.then(|| length.div_ceil(room.max(FEWEST_STATES) as u64)),
            step_size: tuning
                .adapts_step_size
                .then(|| DualAveraging::new(tuning.step_size, boldness)),
            clearance: tuning.clearance,
            positions: Vec::new(),
            gradients: Vec::new(),
            moves: 0.0,
            walls: 0,
            levels: [0.0; 2],
        }
    }

    pub fn observe(
        &mut self,
        state: &State,
        transition: &Transition,
        trajectory: Option<&Trajectory>,
        tuning: &mut Tuning,
    ) -> Result<()> {
        self.levels[usize::from(2 * self.steps >= self.length)] += state.log_density;
        self.steps += 1;
        if self.stride.is_some_and(|stride| self.steps.is_multiple_of(stride)) {
            self.positions.extend_from_slice(&state.position);
            if tuning.has_gradient {
                self.gradients.extend_from_slice(&state.gradient);
            }
        }
        let acceptance = transition.probability();
        let met_wall = trajectory.map_or(!transition.log_ratio.is_finite(), |last| last.met_wall);
        self.moves += acceptance;
        self.walls += u64::from(met_wall);

        if tuning.measures_reach {
            // No step size gets a trajectory past a wall, so its length gives way instead. These
            // factors balance when one trajectory in three meets one.
            let is_too_long = met_wall && transition.evaluations > 1;
            self.clearance = (self.clearance * if is_too_long { 0.9 } else { 1.054 }).min(1.0);
            tuning.clearance = self.clearance;
            if is_too_long {
                return Ok(());
            }
        }
        if let Some(search) = &mut self.step_size {
            tuning.step_size = search.update(acceptance - tuning.target_acceptance);
            if state.position.iter().any(|value| value.abs() > ESCAPED) {
                return Err(Error::improper("The log density let a chain run off to infinity"));
            }
        }
        Ok(())
    }

    /// The mean log density.
    pub fn level(&self) -> f64 {
        (self.levels[0] + self.levels[1]) / self.steps as f64
    }

    /// How much higher the log density was in the second half than in the first.
    pub fn rise(&self) -> f64 {
        let late = self.steps / 2;
        self.levels[1] / late as f64 - self.levels[0] / (self.steps - late) as f64
    }

    /// Whether this chain is where there is next to no mass, compared with where `leader` is. A low
    /// density alone does not show that, since a wide mode makes up for it in volume.
    pub fn lags(&self, leader: &Self, dimension: usize) -> bool {
        let deficit = leader.level() - self.level() - 2.0 * implausible_change(dimension);
        deficit > 0.0 && {
            let (own, other) = (self.log_spreads(dimension), leader.log_spreads(dimension));
            deficit > own.zip(other).map(|(own, other)| (own - other).max(0.0)).sum()
        }
    }

    /// The log of each coordinate's range.
    fn log_spreads(&self, dimension: usize) -> impl Iterator<Item = f64> {
        (0..dimension).map(move |at| {
            let values = self.positions.iter().skip(at).step_by(dimension).copied();
            (values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)).ln()
        })
    }
}
