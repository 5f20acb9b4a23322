//! State-space models, and the particle filter on them.

use ergodic_inference::smc::{self, FeynmanKac, Report, Resampling, Settings, StateSpace};
use ergodic_inference::{Interrupt, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::routine::Routine;

/// One thread's copy of the routines of R's `state_space_routines()`.
pub struct Particles<'a> {
    initial: Routine,
    transition: Routine,
    /// `None` if nothing is observed.
    log_lik: Option<Routine>,
    derived: Option<Routine>,
    dimension: usize,
    derived_columns: usize,
    /// For each time, that time followed by its observation.
    series: &'a [f64],
    width: usize,
}

impl<'a> Particles<'a> {
    pub fn new(routines: &Robj, series: &'a [f64], plan: &Robj, interrupt: &Interrupt) -> Self {
        let routine = |routine: Robj| Routine::new(&routine, interrupt);
        Self {
            initial: routine(routines.field("initial")),
            transition: routine(routines.field("transition")),
            log_lik: routines.optional("log_lik").map(routine),
            derived: routines.optional("derived").map(routine),
            dimension: plan.count("dimension"),
            derived_columns: plan.count("derived_columns"),
            series,
            width: series.len() / plan.count("times"),
        }
    }

    fn at(&self, time: usize) -> &'a [f64] {
        &self.series[(time - 1) * self.width..][..self.width]
    }
}

impl FeynmanKac for Particles<'_> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn is_row_wise(&self) -> bool {
        let optional = self.log_lik.iter().chain(&self.derived);
        [&self.initial, &self.transition].into_iter().chain(optional).all(Routine::is_row_wise)
    }

    fn initial(&mut self, state: &mut [f64], rng: &mut Rng) -> Result<()> {
        self.initial.call(&[], state.len() / self.dimension, state, rng)
    }

    fn transition(
        &mut self,
        time: usize,
        from: &[f64],
        to: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()> {
        self.transition.call(&[from, self.at(time)], from.len() / self.dimension, to, rng)
    }

    fn log_potential(
        &mut self,
        time: usize,
        state: &[f64],
        out: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()> {
        let now = self.at(time);
        match &mut self.log_lik {
            Some(log_lik) if now[1..].iter().any(|value| !value.is_nan()) => {
                log_lik.call(&[state, now], out.len(), out, rng)
            }
            _ => {
                out.fill(0.0);
                Ok(())
            }
        }
    }
}

impl StateSpace for Particles<'_> {
    fn derived_columns(&self) -> usize {
        self.derived_columns
    }

    fn derive(&mut self, time: usize, state: &[f64], out: &mut [f64], rng: &mut Rng) -> Result<()> {
        let (inputs, rows) = ([state, self.at(time)], state.len() / self.dimension);
        self.derived.as_mut().map_or(Ok(()), |derived| derived.call(&inputs, rows, out, rng))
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

/// Moves what may be a large vector into R, whose allocation may fail.
fn into_r(values: Vec<f64>) -> Result<Robj> {
    let mut vector = host::allocate(values.len(), &List::new(0))?;
    if !values.is_empty() {
        vector.as_real_slice_mut().expect("it is of doubles").copy_from_slice(&values);
    }
    Ok(vector)
}

#[extendr]
fn rust_particle_filter(routines: Robj, series: &[f64], plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let keep: Vec<_> = plan.numbers("keep").into_iter().map(|time| time as usize).collect();
        let report =
            Report { times: plan.count("times"), probs: &plan.numbers("probs"), keep: &keep };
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
        Ok(list!(
            log_lik = run.log_likelihood,
            collapsed_at = run.collapsed_at.map(|time| time as f64),
            undefined = run.undefined as f64,
            ess = ess,
            summaries = summaries,
            snapshots = snapshots
        ))
    })
}

extendr_module! {
    mod filter;
    fn rust_particle_filter;
}
