//! The passes over every draw that `loo()` needs, on either side of loo's own smoothing of the
//! tails. `terms` has the log likelihood of each observation at `count` draws. See R/loo.R.

use ergodic_inference::diagnostics::ess_mean;
use ergodic_inference::direct::leave_out::{LeftOut, leave_out, tail};
use ergodic_math::simd;
use extendr_api::prelude::*;

use crate::entry::respond;
use crate::host;

/// What `job` gives for each observation's index and terms.
fn by_observation<T>(
    terms: &[f64],
    count: f64,
    mut job: impl FnMut(usize, &[f64]) -> T,
) -> ergodic_inference::Result<Vec<T>> {
    let interrupt = host::interrupt();
    let columns = terms.chunks(count as usize).enumerate();
    columns.map(|(index, column)| interrupt.check().map(|()| job(index, column))).collect()
}

// As `loo::relative_eff()` of the likelihoods. A term that no parameter moves has an efficiency of
// 1.
#[extendr]
fn rust_relative_efficiencies(terms: &[f64], count: f64, chains: f64) -> Robj {
    respond(|| {
        by_observation(terms, count, |_, column| {
            let mut likelihoods = vec![0.0; column.len()];
            simd::exp_shifted(&mut likelihoods, column, simd::max(column));
            ess_mean(&likelihoods, chains as usize).map_or(1.0, |ess| ess / count)
        })
    })
}

#[extendr]
fn rust_all_finite(terms: &[f64]) -> bool {
    simd::sum(terms).is_finite()
}

// The positions in `terms`, counted from 1, of each observation's `length` heaviest weights.
#[extendr]
fn rust_heaviest_terms(terms: &[f64], count: f64, length: f64) -> Robj {
    respond(|| {
        let tails = by_observation(terms, count, |index, column| {
            let place = |at: usize| (index * column.len() + at + 1) as f64;
            tail(column, length as usize).into_iter().map(place).collect::<Vec<_>>()
        })?;
        Ok(tails.concat())
    })
}

// `smoothed` are the log weights at the `heaviest` positions.
#[extendr]
fn rust_leave_out(terms: &[f64], count: f64, heaviest: &[f64], smoothed: &[f64]) -> Robj {
    respond(|| {
        let length = heaviest.len() / (terms.len() / count as usize);
        let mut scratch = vec![0.0; count as usize];
        let found = by_observation(terms, count, |index, column| {
            let own = index * length..(index + 1) * length;
            let place = |&at: &f64| at as usize - 1 - index * column.len();
            let tail: Vec<_> = heaviest[own.clone()].iter().map(place).collect();
            leave_out(column, &tail, &smoothed[own], &mut scratch)
        })?;
        let column = |figure: fn(&LeftOut) -> f64| found.iter().map(figure).collect_robj();
        Ok(list!(
            log_density = column(|own| own.log_density),
            log_fitted = column(|own| own.log_fitted),
            relative_error = column(|own| own.relative_error),
            log_total = column(|own| own.log_total),
            ess = column(|own| own.ess)
        ))
    })
}

extendr_module! {
    mod leave_out;
    fn rust_relative_efficiencies;
    fn rust_all_finite;
    fn rust_heaviest_terms;
    fn rust_leave_out;
}
