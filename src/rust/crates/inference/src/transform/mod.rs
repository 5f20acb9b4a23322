//! The change of variables between the unconstrained scale, where kernels move, and the user's.

mod constraint;
mod matrix;

use std::ops::Range;

use ergodic_math::Rng;

pub use constraint::Constraint;

use crate::mcmc::Model;
use crate::{Buffer, Density, Result, differences};

/// A constraint for each run of consecutive values.
#[derive(Clone, Debug)]
pub struct Transform {
    blocks: Vec<Block>,
    /// Kernels move on the user's scale, and constraints only reject.
    only_rejects: bool,
}

#[derive(Clone, Debug)]
struct Block {
    constraint: Constraint,
    free: Range<usize>,
    user: Range<usize>,
}

impl Transform {
    /// Each constraint comes with the number of values that it covers on the user's scale.
    pub fn new(constraints: impl IntoIterator<Item = (Constraint, usize)>) -> Self {
        let (mut free, mut user) = (0..0, 0..0);
        let blocks = constraints.into_iter().map(|(constraint, length)| {
            free = free.end..free.end + constraint.free_length(length);
            user = user.end..user.end + length;
            Block { constraint, free: free.clone(), user: user.clone() }
        });
        Self { blocks: blocks.collect(), only_rejects: false }
    }

    /// The same support with no change of variables, for proposals made on the user's scale.
    pub fn only_rejecting(self) -> Self {
        Self { only_rejects: true, ..self }
    }

    /// The dimension of the space in which kernels move.
    pub fn dimension(&self) -> usize {
        if self.only_rejects {
            return self.width();
        }
        self.blocks.last().map_or(0, |block| block.free.end)
    }

    /// The number of values on the user's scale.
    pub fn width(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.user.end)
    }

    /// Whether values on the user's scale are in the support, edges included.
    pub fn contains(&self, user: &[f64]) -> bool {
        self.blocks.iter().all(|block| block.constraint.contains(&user[block.user.clone()]))
    }

    /// Maps `position` to the user's scale and returns the log Jacobian. That is `-Inf` outside
    /// the support, and where rounding lands on its edge.
    pub fn constrain(&self, position: &[f64], user: &mut [f64]) -> f64 {
        if self.only_rejects {
            user.copy_from_slice(position);
            return if self.contains(user) { 0.0 } else { f64::NEG_INFINITY };
        }
        let log_jacobians = self.blocks.iter().map(|block| {
            block.constraint.constrain(&position[block.free.clone()], &mut user[block.user.clone()])
        });
        let total: f64 = log_jacobians.sum();
        if total.is_finite() { total } else { f64::NEG_INFINITY }
    }

    /// The inverse of [`constrain`](Self::constrain), or `None` unless `user` is strictly inside
    /// the support.
    pub fn unconstrain(&self, user: &[f64]) -> Option<Vec<f64>> {
        let mut position = vec![0.0; self.dimension()];
        for Block { constraint, free, user: range } in &self.blocks {
            let values = &user[range.clone()];
            if !constraint.contains(values) {
                return None;
            } else if self.only_rejects {
                position[range.clone()].copy_from_slice(values);
            } else {
                constraint.unconstrain(values, &mut position[free.clone()]);
            }
        }
        position.iter().all(|value| value.is_finite()).then_some(position)
    }

    /// The chain rule, with the gradient of the log Jacobian added.
    fn pull_back(&self, position: &[f64], user: &[f64], slope: &[f64], gradient: &mut [f64]) {
        if self.only_rejects {
            return gradient.copy_from_slice(slope);
        }
        for Block { constraint, free, user: range } in &self.blocks {
            let (user, slope) = (&user[range.clone()], &slope[range.clone()]);
            constraint.pull_back(&position[free.clone()], user, slope, &mut gradient[free.clone()]);
        }
    }
}

/// A density on the user's scale, as kernels see it. With no constraints it costs one branch.
pub struct Transformed<D> {
    inner: D,
    transform: Transform,
    is_identity: bool,
    user: Buffer,
    slope: Buffer,
}

impl<D: Density> Transformed<D> {
    pub fn new(inner: D, transform: Transform) -> Self {
        let is_identity = transform.blocks.iter().all(|block| block.constraint == Constraint::Free);
        let user = Buffer::zeros(transform.width());
        Self { inner, transform, is_identity, slope: user.clone(), user }
    }

    pub fn inner(&self) -> &D {
        &self.inner
    }

    pub fn inner_mut(&mut self) -> &mut D {
        &mut self.inner
    }

    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// Whether no value is constrained.
    pub fn is_identity(&self) -> bool {
        self.is_identity
    }

    #[inline(never)]
    fn constrained_value(&mut self, position: &[f64], rng: &mut Rng) -> Result<f64> {
        let log_jacobian = self.transform.constrain(position, &mut self.user);
        if log_jacobian == f64::NEG_INFINITY {
            return Ok(log_jacobian);
        }
        Ok(log_jacobian + self.inner.value(&self.user, rng)?)
    }

    #[inline(never)]
    fn constrained_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        if !self.inner.has_exact_gradient() {
            return differences(position, gradient, |at| self.constrained_value(at, rng));
        }
        let log_jacobian = self.transform.constrain(position, &mut self.user);
        if log_jacobian == f64::NEG_INFINITY {
            gradient.fill(f64::NAN);
            return Ok(log_jacobian);
        }
        let value = self.inner.value_and_gradient(&self.user, &mut self.slope, rng)?;
        self.transform.pull_back(position, &self.user, &self.slope, gradient);
        Ok(log_jacobian + value)
    }
}

impl<D: Density> Density for Transformed<D> {
    #[inline(always)]
    fn value(&mut self, position: &[f64], rng: &mut Rng) -> Result<f64> {
        if self.is_identity {
            return self.inner.value(position, rng);
        }
        self.constrained_value(position, rng)
    }

    #[inline(always)]
    fn value_and_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        if self.is_identity {
            return self.inner.value_and_gradient(position, gradient, rng);
        }
        self.constrained_gradient(position, gradient, rng)
    }

    #[inline(always)]
    fn gradient(&mut self, position: &[f64], gradient: &mut [f64], rng: &mut Rng) -> Result<()> {
        if self.is_identity {
            return self.inner.gradient(position, gradient, rng);
        }
        self.constrained_gradient(position, gradient, rng).map(drop)
    }

    fn has_exact_gradient(&self) -> bool {
        self.inner.has_exact_gradient()
    }
}

impl<D: Density> Model for Transformed<D> {
    #[inline(always)]
    fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64] {
        if self.is_identity || self.transform.only_rejects {
            return position;
        }
        self.transform.constrain(position, &mut self.user);
        &self.user
    }
}
