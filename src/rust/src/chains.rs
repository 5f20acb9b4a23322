//! Markov chains on a target, and the pieces of them that other samplers share.

use ergodic_inference::mcmc::{
    self, Chain, Hamiltonian, Kernel, Metric, Metropolis, Model, Nuts, Proposal, RandomWalk, State,
    Warmed,
};
use ergodic_inference::{
    Constraint, Density, Error, Interrupt, Result, Transform, Transformed, Workers,
};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::checkpoint;
use crate::entry::{Fields, respond};
use crate::host;
use crate::piece::{Family, read_start, run_piece};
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

/// The columns of a fit's `trajectories`, one chain after another, and counts by chain that include
/// the iterations that thinning dropped. `NULL` unless the kernel builds trees.
fn report_trajectories<M, K>(chains: &[Chain<M, K>]) -> Robj {
    if chains[0].trajectories.is_empty() {
        return Robj::default();
    }
    let column = |figure: fn(&mcmc::Trajectory) -> f64| -> Vec<f64> {
        chains.iter().flat_map(|chain| &chain.trajectories).map(figure).collect()
    };
    let by_chain = |count: fn(&mcmc::Tally) -> u64| -> Vec<f64> {
        chains.iter().map(|chain| count(&chain.tally) as f64).collect()
    };
    let columns = list!(
        accept_stat__ = column(|step| step.acceptance),
        stepsize__ = column(|step| step.step_size),
        treedepth__ = column(|step| step.depth.into()),
        n_leapfrog__ = column(|step| step.steps.into()),
        divergent__ = column(|step| step.is_divergent.into()),
        energy__ = column(|step| step.energy),
        lp__ = column(|step| step.log_density)
    );
    let (divergences, cut_short) = (by_chain(|all| all.divergent), by_chain(|all| all.cut_short));
    list!(columns = columns, divergences = divergences, cut_short = cut_short).into()
}

/// What R's `new_chain_fit()` reads.
pub fn report<M, K: Kernel<M>>(draws: Robj, chains: &mut [Chain<M, K>]) -> List {
    let by_chain = |figure: fn(&mcmc::Tally) -> f64| -> Vec<f64> {
        chains.iter().map(|chain| figure(&chain.tally)).collect()
    };
    let acceptance = by_chain(mcmc::Tally::acceptance);
    let undefined = by_chain(|tally| tally.undefined as f64);
    let evaluations = by_chain(|tally| tally.evaluations as f64);
    list!(
        draws = draws,
        acceptance = acceptance,
        undefined = undefined,
        evaluations = evaluations,
        trajectories = report_trajectories(chains),
        state = checkpoint::save(chains)
    )
}

fn run<K: Kernel<Transformed<Routine>> + Send>(
    routine: &Robj,
    transform: &Transform,
    plan: &Robj,
    workers: &Workers,
    new_kernel: impl Fn() -> K,
) -> Result<List> {
    let mut chains = Vec::new();
    for (position, stream) in read_starts(plan, transform)?.into_iter().zip(0..) {
        let model = Transformed::new(Routine::new(routine, workers.interrupt()), transform.clone());
        chains.push(Chain::new(model, new_kernel(), position, Rng::new(plan.seed(), stream)));
    }
    run_piece(&mut chains, OnDensity { plan, workers, starts: Vec::new() }, plan, workers)
}

/// Chains on a density, which is checked for being proper against where they started.
struct OnDensity<'a> {
    plan: &'a Robj,
    workers: &'a Workers,
    starts: Vec<State>,
}

impl<M: Density + Model + Send, K: Kernel<M> + Send> Family<M, K> for OnDensity<'_> {
    fn warm_up(&mut self, chains: &mut [Chain<M, K>], workers: &Workers) -> Result<Warmed> {
        let (start, warmup) = (read_start(self.plan), self.plan.number("warmup") as u64);
        let stops_early = self.plan.flag("stops_early");
        let warmed;
        (warmed, self.starts) = mcmc::prepare(chains, start, warmup, stops_early, workers)?;
        Ok(warmed)
    }

    fn check(&mut self, chains: &mut [Chain<M, K>]) -> Result<()> {
        mcmc::check_proper(chains, &self.starts, self.workers)
    }
}

#[extendr]
fn rust_run_chains(routines: Robj, constraints: Robj, kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (density, interrupt) = (routines.field("log_density"), workers.interrupt());
        let transform = read_transform(&constraints);
        let n = transform.dimension();
        match kernel.text("kind").as_str() {
            "hamiltonian" => {
                run(&density, &transform, &plan, &workers, hamiltonians(&kernel, n, interrupt))
            }
            "nuts" => run(&density, &transform, &plan, &workers, no_u_turns(&kernel, n, interrupt)),
            "random_walk" => run(&density, &transform, &plan, &workers, random_walks(&kernel, n)),
            _ => run(&density, &transform.clone().only_rejecting(), &plan, &workers, || {
                Metropolis::new(transform.width(), UserProposal::new(&routines, interrupt))
            }),
        }
    })
}

// Whether `values` satisfy `constraints`, edges included.
#[extendr]
fn rust_in_support(constraints: Robj, values: &[f64]) -> Robj {
    respond(|| Ok(read_transform(&constraints).only_rejecting().unconstrain(values).is_some()))
}

extendr_module! {
    mod chains;
    fn rust_run_chains;
    fn rust_in_support;
}
