//! The chains' whole state as plain R data, from which they go on as if they had never stopped.

use ergodic_inference::mcmc::{Chain, Kernel, Metric, Tuning};
use ergodic_inference::{Error, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::Fields;
use crate::read::read_metric;

pub fn damaged() -> Error {
    Error::new("format", "This fit's `state` is damaged.\nRun the sampler again.")
}

/// A fit's `state`. Warm-up leaves all chains with the same tuning, so one copy of it serves.
pub fn save<M, K: Kernel<M>>(chains: &mut [Chain<M, K>]) -> List {
    let tuning = save_tuning(&mut chains[0]);
    let chains = chains.iter_mut().map(|chain| {
        let (memory, Chain { state, rng, .. }) = (chain.memory(), chain);
        let (position, log_density) = (state.position.to_vec(), state.log_density);
        list!(position = position, log_density = log_density, rng = rng.save(), memory = memory)
    });
    list!(chains = List::from_values(chains), tuning = tuning)
}

/// `NULL` if the kernel has none. The metric is laid out as [`read_metric`] reads it.
pub fn save_tuning<M, K: Kernel<M>>(chain: &mut Chain<M, K>) -> Robj {
    let Some(tuning) = chain.kernel.tuning() else { return Robj::default() };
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
    .into()
}

pub fn restore_tuning<M, K: Kernel<M>>(chain: &mut Chain<M, K>, saved: &Robj) -> Result<()> {
    if let Some(own) = chain.kernel.tuning() {
        let metric = read_metric(saved).filter(|new| new.dimension() == own.metric.dimension());
        own.metric = metric.ok_or_else(damaged)?;
        [own.step_size, own.reach, own.clearance] =
            ["step_size", "reach", "clearance"].map(|name| saved.number(name));
    }
    Ok(())
}

/// Puts new chains, of the same model and kernel, in the state that [`save`] described.
pub fn restore<M, K: Kernel<M>>(chains: &mut [Chain<M, K>], saved: &Robj) -> Result<()> {
    let (states, tuning) = (saved.list("chains"), saved.field("tuning"));
    if states.len() != chains.len() {
        return Err(damaged());
    }
    for (chain, state) in chains.iter_mut().zip(states.values()) {
        let position = state.numbers("position");
        // Fits from before any chain had a memory have no such field.
        let memory = state.field("memory").as_real_vector().unwrap_or_default();
        if position.len() != chain.state.position.len() || !chain.recall(&memory) {
            return Err(damaged());
        }
        chain.state.position.copy_from_slice(&position);
        if chain.kernel.tuning().is_some_and(|own| own.has_gradient) {
            chain.refresh()?;
            // One long run would not have made that evaluation.
            chain.tally.evaluations = 0;
        }
        // A density that is estimated would give another value, and would use the stream.
        chain.state.log_density = state.number("log_density");
        chain.rng = Rng::restore(&state.numbers("rng")).ok_or_else(damaged)?;
        restore_tuning(chain, &tuning)?;
    }
    Ok(())
}
