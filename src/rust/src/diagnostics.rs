//! Diagnostics of a `draws_array`, whose `size` is its `dim()` as doubles.

use ergodic_inference::diagnostics::{Variable, ess_bulk, examine};
use extendr_api::prelude::*;

use crate::entry::respond;
use crate::host;

// The worst variables, counted from 1, each with its figure. See R's `examine_fit()`.
#[extendr]
fn rust_examine(draws: &[f64], size: &[f64], wanted_ess: f64) -> Robj {
    respond(|| {
        let found = examine(draws, size[0] as usize, size[1] as usize, wanted_ess);
        let worst = |worst: Option<(usize, f64)>| {
            worst.map_or_else(Robj::default, |(index, value)| {
                list!(variable = index + 1, value = value).into()
            })
        };
        let constant: Vec<f64> = found.constant.iter().map(|&index| index as f64 + 1.0).collect();
        Ok(list!(constant = constant, rhat = worst(found.rhat), ess = worst(found.ess)))
    })
}

// The figures of R's `summary_columns`, for each of the first `size[2]` variables in turn.
#[extendr]
fn rust_summarise(draws: &[f64], size: &[f64], threads: f64) -> Robj {
    respond(|| {
        let [length, chains, variables] = [0, 1, 2].map(|index| size[index] as usize);
        let workers = host::workers(threads as usize)?;
        let mut rows = vec![[0.0; 13]; variables];
        workers.for_each(&mut rows, |index, row| {
            workers.interrupt().check()?;
            let mut x = Variable::new(&draws[index * length * chains..][..length * chains], chains);
            let [q5, median, q95] = [0.05, 0.5, 0.95].map(|p| x.quantile(p));
            let [mcse_q5, mcse_median, mcse_q95] = [0.05, 0.5, 0.95].map(|p| x.mcse_quantile(p));
            let found = x.convergence();
            // As in R, the worse of two figures is undefined if either is.
            let worse = |pick: fn(f64, f64) -> f64, [a, b]: [f64; 2]| {
                if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) }
            };
            *row = [
                x.mean,
                x.mcse_mean(),
                x.sd,
                q5,
                median,
                q95,
                worse(f64::max, [found.rhat_bulk, found.rhat_folded]),
                found.ess_bulk,
                worse(f64::min, found.ess_tails),
                x.mcse_sd(),
                mcse_q5,
                mcse_median,
                mcse_q95,
            ];
            Ok(())
        })?;
        Ok(rows.concat())
    })
}

// The least bulk effective sample size of any variable; 0 if one never changed.
#[extendr]
fn rust_least_ess(values: &[f64], draws: f64, chains: f64) -> Robj {
    respond(|| {
        let (draws, chains) = (draws as usize, chains as usize);
        let sizes = values
            .chunks(draws * chains)
            .map(|variable| ess_bulk(&variable.chunks(draws).collect::<Vec<_>>()).unwrap_or(0.0));
        Ok(sizes.fold(f64::INFINITY, f64::min))
    })
}

extendr_module! {
    mod diagnostics;
    fn rust_examine;
    fn rust_summarise;
    fn rust_least_ess;
}
