//! State-space models, and the particle filter on them.

use ergodic_inference::smc::pmmh::Parameterised;
use ergodic_inference::smc::{self, FeynmanKac, Report, Resampling, Settings, StateSpace};
use ergodic_inference::{Interrupt, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::output::into_r;
use crate::routine::Routine;

/// One thread's copy of the routines of R's `state_space_routines()`, which says what their input
/// slices hold.
pub struct Particles<'a> {
    initial: Option<Routine>,
    transition: Routine,
    /// `None` if nothing is observed.
    log_lik: Option<Routine>,
    guide: Option<Guide>,
    /// What is reported beside the state, each with its number of columns.
    derived: Vec<(Routine, usize)>,
    dimension: usize,
    parameters: Vec<f64>,
    /// For each time, that time followed by its observation.
    series: &'a [f64],
    width: usize,
}

/// A proposal that looks at the observation.
struct Guide {
    draw: Routine,
    /// The log of the transition's density over the proposal's.
    log_ratio: Routine,
    /// Its values for the block that was last moved, which is always the next to be weighed.
    log_ratios: Vec<f64>,
}

impl<'a> Particles<'a> {
    pub fn new(routines: &Robj, series: &'a [f64], plan: &Robj, interrupt: &Interrupt) -> Self {
        let routine = |name: &str| routines.optional(name).map(|own| Routine::new(&own, interrupt));
        let guide = routine("proposal_step").zip(routine("proposal_ratio"));
        let derived = ["derived", "simulate"]
            .into_iter()
            .filter_map(|name| Some((routine(name)?, plan.field("columns").count(name))));
        Self {
            initial: routine("initial"),
            transition: routine("transition").expect("every model has a transition"),
            log_lik: routine("log_lik"),
            guide: guide.map(|(draw, log_ratio)| Guide { draw, log_ratio, log_ratios: Vec::new() }),
            derived: derived.collect(),
            dimension: plan.count("dimension"),
            parameters: Vec::new(),
            series,
            width: series.len() / plan.count("times"),
        }
    }

    fn at(&self, time: usize) -> &'a [f64] {
        &self.series[(time - self.series[0] as usize) * self.width..][..self.width]
    }
}

fn is_observed(now: &[f64]) -> bool {
    now[1..].iter().any(|value| !value.is_nan())
}

impl FeynmanKac for Particles<'_> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn is_row_wise(&self) -> bool {
        let guide = self.guide.iter().flat_map(|guide| [&guide.draw, &guide.log_ratio]);
        let derived = self.derived.iter().map(|(routine, _)| routine);
        let own = self.initial.iter().chain([&self.transition]).chain(&self.log_lik);
        own.chain(guide).chain(derived).all(Routine::is_row_wise)
    }

    fn initial(&mut self, state: &mut [f64], rng: &mut Rng) -> Result<()> {
        let initial = self.initial.as_mut().expect("only a filter that resumes has no `initial`");
        initial.call(&[&[], &[], &self.parameters], state.len() / self.dimension, state, rng)
    }

    fn transition(
        &mut self,
        time: usize,
        from: &[f64],
        to: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()> {
        let (now, rows) = (self.at(time), from.len() / self.dimension);
        let Some(guide) = self.guide.as_mut().filter(|_| is_observed(now)) else {
            return self.predict(time, from, to, rng);
        };
        guide.draw.call(&[from, now, &self.parameters], rows, to, rng)?;
        guide.log_ratios.resize(rows, 0.0);
        guide.log_ratio.call(&[from, now, &self.parameters, to], rows, &mut guide.log_ratios, rng)
    }

    fn log_potential(
        &mut self,
        time: usize,
        state: &[f64],
        out: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()> {
        let now = self.at(time);
        let Some(log_lik) = self.log_lik.as_mut().filter(|_| is_observed(now)) else {
            out.fill(0.0);
            return Ok(());
        };
        log_lik.call(&[state, now, &self.parameters], out.len(), out, rng)?;
        if let Some(guide) = &self.guide {
            out.iter_mut().zip(&guide.log_ratios).for_each(|(own, log_ratio)| *own += log_ratio);
        }
        Ok(())
    }
}

impl StateSpace for Particles<'_> {
    fn derived_columns(&self) -> usize {
        self.derived.iter().map(|(_, columns)| columns).sum()
    }

    fn derive(&mut self, time: usize, state: &[f64], out: &mut [f64], rng: &mut Rng) -> Result<()> {
        let (inputs, rows) =
            ([state, self.at(time), &self.parameters], state.len() / self.dimension);
        let mut start = 0;
        for (routine, columns) in &mut self.derived {
            routine.call(&inputs, rows, &mut out[start..][..rows * *columns], rng)?;
            start += rows * *columns;
        }
        Ok(())
    }

    fn predict(&mut self, time: usize, from: &[f64], to: &mut [f64], rng: &mut Rng) -> Result<()> {
        let inputs = [from, self.at(time), &self.parameters];
        self.transition.call(&inputs, from.len() / self.dimension, to, rng)
    }
}

impl Parameterised for Particles<'_> {
    fn set_parameters(&mut self, parameters: &[f64]) {
        parameters.clone_into(&mut self.parameters);
    }
}

/// Reads R's `filter_settings()`.
pub fn read_settings(settings: &Robj) -> Settings {
    Settings {
        particles: settings.count("particles"),
        resample_below: settings.number("resample_below"),
        resampling: match settings.text("resampling").as_str() {
            "multinomial" => Resampling::Multinomial,
            "stratified" => Resampling::Stratified,
            "residual" => Resampling::Residual,
            _ => Resampling::Systematic,
        },
    }
}

// `state` and `weights` are the particles to resume from, or empty.
#[extendr]
fn rust_particle_filter(
    routines: Robj,
    series: &[f64],
    state: &[f64],
    weights: &[f64],
    plan: Robj,
) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let keep: Vec<_> = plan.numbers("keep").into_iter().map(|time| time as usize).collect();
        let first = series[0] as usize;
        let report = Report {
            times: first..=first + plan.count("times") - 1,
            resume: (first > 1).then_some((state, weights)),
            predicts: plan.flag("predicts"),
            probs: &plan.numbers("probs"),
            keep: &keep,
            trajectories: plan.count("trajectories"),
        };
        let new_model = || Particles::new(&routines, series, &plan, workers.interrupt());
        let run = smc::filter(new_model, read_settings(&plan), &report, plan.seed(), &workers)?;

        let snapshots = run.snapshots.into_iter().map(|snapshot| {
            let (state, derived) = (into_r(snapshot.state)?, into_r(snapshot.derived)?);
            let predicted = into_r(snapshot.predicted_weights)?;
            let filtered = into_r(snapshot.filtered_weights)?;
            Ok(list!(
                time = snapshot.time,
                state = state,
                derived = derived,
                predicted = predicted,
                filtered = filtered
            ))
        });
        let snapshots = List::from_values(snapshots.collect::<Result<Vec<_>>>()?);
        let (ess, summaries) = (into_r(run.ess)?, into_r(run.summaries)?);
        let (state, weights) = (into_r(run.last_state)?, into_r(run.last_weights)?);
        let (log_liks, trajectories) = (into_r(run.log_likelihoods)?, into_r(run.trajectories)?);
        Ok(list!(
            log_liks = log_liks,
            collapsed_at = run.collapsed_at.map(|time| time as f64),
            undefined = run.undefined as f64,
            ess = ess,
            summaries = summaries,
            snapshots = snapshots,
            state = state,
            weights = weights,
            trajectories = trajectories,
            founders = run.founders as f64
        ))
    })
}

extendr_module! {
    mod filter;
    fn rust_particle_filter;
}
