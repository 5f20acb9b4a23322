//! Rejection sampling, importance sampling and grids. See R/proposals.R and R/grid.R.

use ergodic_inference::direct::{Budget, Grid, Proposer, Rejection, weigh};
use ergodic_inference::optimise::{Ending, maximise};
use ergodic_inference::{
    Buffer, Error, Interrupt, Result, Transformed, Workers, block_rows, differences,
    replicate_batches,
};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::read::read_transform;
use crate::routine::Routine;
use crate::rows::Rows;
use crate::{host, output};

struct UserProposer {
    draw: Rows,
    target: Rows,
    log_proposal: Rows,
    proposals: Buffer,
}

impl UserProposer {
    fn new(routines: &Robj, plan: &Robj, interrupt: &Interrupt) -> Self {
        let support = read_transform(&plan.field("constraints"));
        let width = support.width();
        let rows =
            |name, inputs, outputs| Rows::new(&routines.field(name), inputs, outputs, interrupt);
        let target = rows("log_density", width, 1);
        Self {
            draw: rows("draw", 0, width),
            target: if plan.flag("is_constrained") { target.within(support) } else { target },
            log_proposal: rows("log_proposal", width, 1),
            proposals: Buffer::zeros(block_rows(width)),
        }
    }
}

impl Proposer for UserProposer {
    fn propose(&mut self, points: &mut [f64], log_ratios: &mut [f64], rng: &mut Rng) -> Result<()> {
        let rows = log_ratios.len();
        let proposals = &mut self.proposals[..rows];
        self.draw.call(&[], points, rng)?;
        self.target.call(points, log_ratios, rng)?;
        self.log_proposal.call(points, proposals, rng)?;
        for (row, (ratio, &proposal)) in log_ratios.iter_mut().zip(&*proposals).enumerate() {
            if proposal.is_nan() || proposal == f64::NEG_INFINITY || *ratio == f64::INFINITY {
                return Err(unweighable(points[row..].iter().step_by(rows), proposal));
            }
            *ratio -= proposal;
        }
        Ok(())
    }
}

#[cold]
fn unweighable<'a>(point: impl Iterator<Item = &'a f64>, proposal: f64) -> Error {
    let shown: Vec<_> = point.take(6).map(|value| format!("{value:.6e}")).collect();
    let place = format!("at ({}), which `draw` gave", shown.join(", "));
    if proposal > f64::NEG_INFINITY {
        let mend = "Transform the parameter, so that its density is finite.";
        return Error::new("improper", format!("`log_density` is Inf {place}.\n{mend}"));
    }
    let value = if proposal.is_nan() { "NaN" } else { "-Inf" };
    let mend = "Make the two describe one distribution.";
    Error::new("proposal", format!("`log_proposal` is {value} {place}.\n{mend}"))
}

/// `n` proposals with their log weights as the last variable, and how many of those were NaN.
pub fn weighted_draws<P: Proposer + Send>(
    new_proposer: impl Fn() -> P,
    plan: &Robj,
    workers: &Workers,
) -> Result<(Robj, f64)> {
    let mut undefined = 0;
    let weighted = output::array(&plan.list("attributes"), |output| {
        undefined = weigh(new_proposer, plan.count("n"), output, plan.seed(), workers)?;
        Ok(())
    })?;
    Ok((weighted, undefined as f64))
}

#[extendr]
fn rust_importance_sample(routines: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let new_proposer = || UserProposer::new(&routines, &plan, workers.interrupt());
        let (weighted, undefined) = weighted_draws(new_proposer, &plan, &workers)?;
        Ok(list!(weighted = weighted, undefined = undefined))
    })
}

// `draws` is `NULL` unless all were accepted under the bound.
#[extendr]
fn rust_rejection_sample(routines: Robj, plan: Robj) -> Robj {
    respond(|| {
        let (workers, n) = (host::workers(plan.count("threads"))?, plan.count("n"));
        let budget = Budget::new(plan.number("log_bound"), plan.number("max_proposals") as u64);
        let width = read_transform(&plan.field("constraints")).width();
        let new_batch = || {
            let proposer = UserProposer::new(&routines, &plan, workers.interrupt());
            let mut sampler = Rejection::new(proposer, width, &budget);
            move |first: usize, pieces: &mut [&mut [f64]], rng: &mut Rng| {
                sampler.sample(first, pieces, rng)
            }
        };
        let draws = output::array(&plan.list("attributes"), |output| {
            replicate_batches(new_batch, n, output, plan.seed(), &workers)
        });
        let draws = match draws {
            Err(error) if error.is_of_kind("budget") => None,
            draws => Some(draws?),
        };
        let tally = budget.into_tally();
        let violation = tally.violation.map(|(ratio, at)| list!(log_ratio = ratio, point = at));
        Ok(list!(
            draws = draws.filter(|_| violation.is_none()).unwrap_or_default(),
            proposals = tally.proposals as f64,
            accepted = tally.accepted as f64,
            undefined = tally.undefined as f64,
            violation = violation.map_or_else(Robj::default, Robj::from)
        ))
    })
}

// The largest log ratio of target to proposal near `start`, moving each value by its `scales`.
#[extendr]
fn rust_climb_ratio(routines: Robj, plan: Robj, start: &[f64], scales: &[f64]) -> Robj {
    respond(|| {
        let workers = host::workers(0)?;
        let mut proposer = UserProposer::new(&routines, &plan, workers.interrupt());
        let (mut point, mut rng, mut evaluations) = (start.to_vec(), Rng::new(plan.seed(), 0), 0.0);
        let mut ratio = |moves: &[f64]| {
            evaluations += 1.0;
            for (index, value) in point.iter_mut().enumerate() {
                *value = start[index] + scales[index] * moves[index];
            }
            // The target need not be defined where nothing is proposed.
            let (mut target, mut proposal) = ([f64::NAN], [0.0]);
            proposer.log_proposal.call(&point, &mut proposal, &mut rng)?;
            if proposal[0].is_finite() {
                proposer.target.call(&point, &mut target, &mut rng)?;
            }
            Ok(target[0] - proposal[0])
        };
        let mut objective = |at: &[f64], slope: &mut [f64]| differences(at, slope, &mut ratio);
        let climb = maximise(&mut objective, &mut vec![0.0; start.len()], 100, 1e-6)?;
        let value = if climb.ending == Ending::Unbounded { f64::INFINITY } else { climb.value };
        Ok(list!(log_ratio = value, evaluations = evaluations))
    })
}

#[extendr]
fn rust_grid(routines: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let axes = plan.list("axes").values().map(|axis| axis.as_real_vector().expect("centres"));
        let grid = Grid { axes: axes.collect(), widths: plan.numbers("widths") };
        let support = read_transform(&plan.field("constraints")).only_rejecting();
        let routine = routines.field("log_density");
        let new_density =
            || Transformed::new(Routine::new(&routine, workers.interrupt()), support.clone());

        let mut log_integral = 0.0;
        let probability = output::array(&plan.list("cell_attributes"), |cells| {
            grid.evaluate(new_density, cells, plan.seed(), &workers)?;
            log_integral = grid.normalise(cells)?;
            Ok(())
        })?;
        let cells = probability.as_real_slice().expect("the cells are doubles");
        let draws = output::array(&plan.list("attributes"), |output| {
            grid.draw(new_density, cells, output, !plan.seed(), &workers)
        })?;
        Ok(list!(
            marginals = List::from_values(grid.marginals(cells)),
            probability = probability,
            draws = draws,
            log_integral = log_integral
        ))
    })
}

extendr_module! {
    mod direct;
    fn rust_importance_sample;
    fn rust_rejection_sample;
    fn rust_climb_ratio;
    fn rust_grid;
}
