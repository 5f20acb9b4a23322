//! Tuning a kernel from what its chains see.
//!
//! Chains run in windows. Each tunes its own step size within a `Window`, and at the end an
//! `Adaptation` pools what they saw into one [`Tuning`] for all. Windows end at fixed points, so
//! threads cannot change the result.
//!
//! [`warm_up`] drives whole chains. A [`Tuner`] serves one kernel that its caller steps.

mod directions;
mod schedule;
mod shape;
mod step_size;
mod warmup;
mod window;

pub use warmup::{Tuner, WarmUp, Warmed, warm_up};

use super::Metric;

/// The values that shape a kernel's moves, and which of them warm-up may change.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub step_size: f64,
    pub metric: Metric,
    /// The target's largest standard deviation, in units of the metric.
    pub reach: f64,
    /// The share of that which trajectories may cover, since walls of zero density end long ones.
    pub clearance: f64,
    /// Limits trajectories while the metric is still too poor to repay long ones.
    pub most_doublings: u32,
    pub target_acceptance: f64,
    /// About how many steps a well-tuned kernel takes to make an independent draw.
    pub pace: f64,
    /// Whether the kernel keeps the state's gradient up to date.
    pub has_gradient: bool,
    pub adapts_step_size: bool,
    pub adapts_metric: bool,
    pub measures_reach: bool,
}

impl Tuning {
    /// A step size means nothing under another metric, so giving one fixes both.
    pub fn new(
        dimension: usize,
        step_size: Option<f64>,
        metric: Option<Metric>,
        first_step_size: f64,
        target_acceptance: f64,
    ) -> Self {
        Self {
            adapts_step_size: step_size.is_none(),
            adapts_metric: step_size.is_none() && metric.is_none(),
            measures_reach: false,
            has_gradient: false,
            step_size: step_size.unwrap_or(first_step_size),
            metric: metric.unwrap_or_else(|| Metric::identity(dimension)),
            reach: 1.0,
            clearance: 1.0,
            most_doublings: u32::MAX,
            pace: 1.0,
            target_acceptance,
        }
    }

    /// Whether warm-up is still in its first stage, in which it limits trajectories.
    pub fn is_exploring(&self) -> bool {
        self.most_doublings < u32::MAX
    }

    /// Whether warm-up has anything to change.
    pub fn is_free(&self) -> bool {
        self.adapts_step_size || self.adapts_metric || self.measures_reach
    }
}

/// A difference in log density that chains at equilibrium would hardly ever show.
pub(super) fn implausible_change(dimension: usize) -> f64 {
    10.0 + 2.0 * dimension as f64
}
