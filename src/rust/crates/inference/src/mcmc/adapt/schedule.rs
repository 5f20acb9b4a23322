//! How warm-up is cut into windows, and when it may stop.

use super::Tuning;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Short windows, in which chains come in and scales change by orders of magnitude.
    Explore,
    /// Windows of doubling length, which trust only what the draws have covered.
    Refine,
    /// The metric is final, and the step size settles.
    Finish,
}

/// How far along a window found the chains.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Steadiness {
    /// The log density or the metric is still on the move.
    Moving,
    Calm,
    /// And the metric rests on enough independent draws.
    Settled,
}

/// The shares of the budget by which exploring and refining end, in percent.
const EXPLORED: u64 = 40;
const REFINED: u64 = 85;
/// Lengths of windows with gradients, in a schedule's units.
const FIRST_EXPLORING: f64 = 8.0;
const FIRST_REFINING: f64 = 25.0;
const SHORTEST_FINISH: f64 = 30.0;
/// In fewer steps, a step size is not settled, and a window without gradients shows nothing.
const FEWEST_STEPS: u64 = 20;

pub struct Schedule {
    pub stage: Stage,
    /// Of the current window; 0 once warm-up is over.
    pub length: u64,
    pub done: u64,
    windows: u32,
    budget: u64,
    stops_early: bool,
    has_gradient: bool,
    /// The steps of each chain in which all together make about four independent draws.
    unit: f64,
}

impl Schedule {
    pub fn new(tuning: &Tuning, chains: usize, budget: u64, stops_early: bool) -> Self {
        let mut schedule = Self {
            stage: Stage::Explore,
            length: 0,
            done: 0,
            windows: 0,
            budget,
            stops_early,
            has_gradient: tuning.has_gradient,
            unit: tuning.pace * (4.0 / chains as f64).max(1.0).sqrt(),
        };
        schedule.length = if tuning.has_gradient {
            schedule.units(FIRST_EXPLORING)
        } else {
            let wanted = 12 * tuning.metric.dimension() as u64;
            wanted.clamp(schedule.percent(1), schedule.percent(3)).max(FEWEST_STEPS)
        };
        if schedule.length > schedule.percent(EXPLORED) {
            (schedule.stage, schedule.length) = (Stage::Finish, budget);
        }
        schedule
    }

    fn units(&self, count: f64) -> u64 {
        (count * self.unit).ceil() as u64
    }

    fn percent(&self, share: u64) -> u64 {
        self.budget * share / 100
    }

    /// The limit on trajectories in the current window.
    pub fn most_doublings(&self) -> u32 {
        if self.stage == Stage::Explore && self.length > 0 {
            3 + self.windows / 2
        } else {
            u32::MAX
        }
    }

    /// Whether chains have had a fair chance to find their step sizes and start on their way.
    pub fn has_begun(&self) -> bool {
        self.windows >= 5 || self.stage != Stage::Explore
    }

    /// Whether chains that are still on their way in have had all the time that can be spared.
    pub fn is_late(&self) -> bool {
        self.done + self.length >= self.percent(EXPLORED)
    }

    /// Moves on to the next window.
    pub fn advance(&mut self, steadiness: Steadiness) {
        self.done += self.length;
        self.windows += 1;
        let left = self.budget - self.done;
        let finish = (self.budget - self.percent(REFINED)).max(FEWEST_STEPS);
        let left_to_refine = left.saturating_sub(finish);
        // A window takes what is left if the next, twice as long, would not fit.
        let refine = |length: u64| match left_to_refine {
            room if room < self.length.min(FEWEST_STEPS) => (Stage::Finish, left),
            room if room < 3 * length => (Stage::Refine, room),
            _ => (Stage::Refine, length),
        };
        (self.stage, self.length) = match self.stage {
            Stage::Explore if self.has_gradient => {
                let length = self.length + self.length / 5;
                if steadiness == Steadiness::Moving && self.done + length <= self.percent(EXPLORED)
                {
                    (Stage::Explore, length)
                } else {
                    refine(length.max(self.units(FIRST_REFINING)))
                }
            }
            Stage::Explore if self.done + self.length <= self.percent(EXPLORED) => {
                (Stage::Explore, self.length)
            }
            Stage::Explore => refine(self.percent(15).max(FEWEST_STEPS)),
            Stage::Refine if self.stops_early && steadiness == Steadiness::Settled => {
                (Stage::Finish, left.min(self.units(SHORTEST_FINISH).max(self.done / 5)))
            }
            Stage::Refine => refine(2 * self.length),
            Stage::Finish => (Stage::Finish, 0),
        };
    }
}
