//! The chains' whole state as plain R data, from which they go on as if they had never stopped.

use ergodic_inference::mcmc::{Chain, Kernel, Metric, Tuning};
use ergodic_inference::{Error, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::chains::read_metric;
use crate::entry::Fields;

/// A fit's `state`. Warm-up leaves all chains with the same tuning, so one copy of it serves.
pub fn save<M, K: Kernel<M>>(chains: &mut [Chain<M, K>]) -> List {
    let tuning =
        chains[0].kernel.tuning().map_or_else(Robj::default, |own| save_tuning(own).into());
    let chains = chains.iter().map(|Chain { state, rng, .. }| {
        list!(position = state.position.to_vec(), log_density = state.log_density, rng = rng.save())
    });
    list!(chains = List::from_values(chains), tuning = tuning)
}

/// The metric is laid out as [`read_metric`] reads it.
fn save_tuning(tuning: &Tuning) -> List {
    let n = tuning.metric.dimension();
    let matrix = |values: &[f64]| {
        Robj::from(RMatrix::new_matrix(n, values.len() / n, |row, column| values[column * n + row]))
    };
    let (factor, left, right) = match &tuning.metric {
        Metric::Diagonal(scales) => (scales.into(), Robj::default(), Robj::default()),
        Metric::Dense { lower, .. } => (matrix(lower), Robj::default(), Robj::default()),
        Metric::LowRank { scales, left, right } => (scales.into(), matrix(left), matrix(right)),
    };
    let Tuning { step_size, reach, clearance, .. } = *tuning;
    list!(
        step_size = step_size,
        reach = reach,
        clearance = clearance,
        factor = factor,
        left = left,
        right = right
    )
}

/// Puts new chains, of the same model and kernel, in the state that [`save`] described.
pub fn restore<M, K: Kernel<M>>(chains: &mut [Chain<M, K>], saved: &Robj) -> Result<()> {
    let damaged = || Error::new("format", "This fit's `state` is damaged.\nRun the sampler again.");
    let (states, tuning) = (saved.list("chains"), saved.field("tuning"));
    if states.len() != chains.len() {
        return Err(damaged());
    }
    for (chain, state) in chains.iter_mut().zip(states.values()) {
        let position = state.numbers("position");
        if position.len() != chain.state.position.len() {
            return Err(damaged());
        }
        chain.state.position.copy_from_slice(&position);
        chain.refresh()?;
        // A density that is estimated would give another value, and would use the stream.
        chain.state.log_density = state.number("log_density");
        chain.rng = Rng::restore(&state.numbers("rng")).ok_or_else(damaged)?;
        if let Some(own) = chain.kernel.tuning() {
            let metric = read_metric(&tuning).filter(|metric| metric.dimension() == position.len());
            own.metric = metric.ok_or_else(damaged)?;
            [own.step_size, own.reach, own.clearance] =
                ["step_size", "reach", "clearance"].map(|name| tuning.number(name));
        }
    }
    Ok(())
}
