//! Reading what R describes for many methods: constraints, starts, kernels and proposals.

use ergodic_inference::mcmc::{Hamiltonian, Metric, Metropolis, Nuts, Proposal, RandomWalk, Start};
use ergodic_inference::{Constraint, Error, Interrupt, Result, Transform};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::Fields;
use crate::routine::Routine;

/// Reads the `constraints` of R's `new_support()`.
pub fn read_transform(constraints: &Robj) -> Transform {
    let kinds = constraints.field("kind");
    let kinds = kinds.as_str_iter().expect("kinds are strings");
    let [lower, upper, length] = ["lower", "upper", "length"].map(|name| constraints.numbers(name));
    Transform::new(kinds.enumerate().map(|(index, kind)| {
        let constraint = match kind {
            "simplex" => Constraint::Simplex,
            "ordered" => Constraint::Ordered,
            "positive_ordered" => Constraint::PositiveOrdered,
            "cholesky_corr" => Constraint::CholeskyCorr,
            "covariance" => Constraint::Covariance,
            _ => Constraint::bounds(lower[index], upper[index]),
        };
        (constraint, length[index] as usize)
    }))
}

/// Reads a kernel's `factor`: standard deviations, or a lower Cholesky factor, or `NULL`. With
/// `left` and `right`, it is the diagonal part of a low-rank factor.
pub fn read_metric(kernel: &Robj) -> Option<Metric> {
    let is_dense = kernel.optional("factor")?.is_matrix();
    let factor = kernel.numbers("factor");
    Some(if is_dense {
        Metric::from_factor(&factor)
    } else if kernel.optional("left").is_some() {
        let [left, right] = ["left", "right"].map(|name| kernel.numbers(name));
        Metric::LowRank { scales: factor, left, right }
    } else {
        Metric::Diagonal(factor)
    })
}

pub fn read_start(plan: &Robj) -> Start {
    if plan.flag("disperse") { Start::Dispersed } else { Start::Given }
}

/// Each chain's first position, from the `starts` of R's `plan_chains()`.
pub fn read_starts(plan: &Robj, transform: &Transform) -> Result<Vec<Vec<f64>>> {
    let starts = plan.numbers("starts");
    let positions = starts.chunks(transform.width()).enumerate().map(|(index, start)| {
        transform.unconstrain(start).ok_or_else(|| {
            let message = format!(
                "The start of chain {} is on the edge of its bounds or constraints.\n\
                 Move it strictly inside them.",
                index + 1
            );
            Error::new("start", message)
        })
    });
    positions.collect()
}

/// A maker of the `n`-dimensional kernel that R describes. Like the next two, any thread may call
/// it.
pub fn hamiltonians(
    kernel: &Robj,
    n: usize,
    interrupt: &Interrupt,
) -> impl Fn() -> Hamiltonian + Sync {
    let (step_size, metric) = (kernel.optional_number("step_size"), read_metric(kernel));
    let n_steps = kernel.optional_number("n_steps").map(|steps| steps as u64);
    move || Hamiltonian::new(n, step_size, n_steps, metric.clone(), interrupt.clone())
}

pub fn no_u_turns(kernel: &Robj, n: usize, interrupt: &Interrupt) -> impl Fn() -> Nuts + Sync {
    let (target_accept, max_depth) = (kernel.number("target_accept"), kernel.count("max_depth"));
    move || Nuts::new(n, target_accept, max_depth as u32, interrupt.clone())
}

pub fn random_walks(kernel: &Robj, n: usize) -> impl Fn() -> Metropolis<RandomWalk> + Sync {
    let metric = read_metric(kernel);
    move || Metropolis::new(n, RandomWalk::new(n, metric.clone()))
}

/// The user's own proposal, from the routines of R's `proposal_routines()`.
pub struct UserProposal {
    draw: Routine,
    /// Takes `to`, then `from`.
    log_density: Routine,
}

impl UserProposal {
    pub fn new(routines: &Robj, interrupt: &Interrupt) -> Self {
        Self {
            draw: Routine::new(&routines.field("proposal_draw"), interrupt),
            log_density: Routine::new(&routines.field("proposal_density"), interrupt),
        }
    }
}

impl Proposal for UserProposal {
    #[inline]
    fn draw(&mut self, from: &[f64], to: &mut [f64], rng: &mut Rng) -> Result<()> {
        self.draw.call(&[from], 1, to, rng)
    }

    #[inline]
    fn log_correction(&mut self, from: &[f64], to: &[f64], rng: &mut Rng) -> Result<f64> {
        let forward = self.log_density.scalar(&[to, from], rng)?;
        if forward == f64::NEG_INFINITY {
            let message = "`proposal$log_density` is -Inf at a point that `proposal$draw` gave.\n\
                           Make them describe one distribution, with arguments `(to, from)`.";
            return Err(Error::new("proposal", message));
        }
        // An infinite density of the way back is rounding at the edge of the proposal's support.
        let back = self.log_density.scalar(&[from, to], rng)?;
        Ok(if back == f64::INFINITY { f64::NAN } else { back - forward })
    }
}
