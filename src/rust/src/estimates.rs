//! Work on a fit's draws and weights, read in place. Draws are stored by variable, `count` of each,
//! and weighted ones end with their log weights. See R/weighted.R and R/estimates.R.

use ergodic_inference::diagnostics::{Variable, mean_and_variance};
use ergodic_inference::direct::weights::{self, Weights};
use ergodic_inference::{Buffer, block_rows, replicate_batches};
use ergodic_math::{Rng, simd};
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::output;
use crate::rows::Rows;

/// The values, and their log weights.
fn split_weights(weighted: &[f64], count: f64) -> (&[f64], &[f64]) {
    weighted.split_at(weighted.len() - count as usize)
}

// Summaries of the weights, with the positions in `weighted` of the `heaviest`, counted from 1.
#[extendr]
fn rust_weigh(weighted: &[f64], count: f64, heaviest: f64) -> Robj {
    respond(|| {
        let (values, log_weights) = split_weights(weighted, count);
        let positions = weights::heaviest(log_weights.iter().copied(), heaviest as usize);
        let Weights { log_total, ess } = Weights::of(log_weights);
        Ok(list!(
            log_mean = log_total - count.ln(),
            mean_log = simd::sum(log_weights) / count,
            ess = ess,
            heaviest = positions.iter().map(|at| (values.len() + at + 1) as f64).collect_robj()
        ))
    })
}

#[extendr]
fn rust_weights(weighted: &[f64], count: f64) -> Robj {
    respond(|| {
        output::vector(count as usize, &List::new(0), |shares| {
            weights::normalise(split_weights(weighted, count).1, shares);
            Ok(())
        })
    })
}

#[extendr]
fn rust_resample(weighted: &[f64], count: f64, plan: Robj) -> Robj {
    respond(|| {
        /// Far from the streams that made the draws.
        const STREAM: u64 = u64::MAX - 1;

        let (values, log_weights) = split_weights(weighted, count);
        let draws = output::array(&plan.list("attributes"), |output| {
            weights::resample(values, log_weights, output, &mut Rng::new(plan.seed(), STREAM));
            Ok(())
        })?;
        Ok(list!(draws = draws, ess = Weights::of(log_weights).ess))
    })
}

// The mean and its standard error, for each variable of `values` in turn.
#[extendr]
fn rust_weighted_means(values: &[f64], shares: &[f64], chains: f64) -> Robj {
    respond(|| {
        let mean = |column| weights::weighted_mean(column, shares, chains as usize);
        Ok(values.chunks(shares.len()).flat_map(mean).collect::<Vec<_>>())
    })
}

// As above, for draws of equal weight. `chains` is 0 if they are independent.
#[extendr]
fn rust_means(values: &[f64], count: f64, chains: f64) -> Robj {
    respond(|| {
        let workers = host::workers(0)?;
        let mut figures = Vec::new();
        for column in values.chunks(count as usize) {
            workers.interrupt().check()?;
            let (mean, variance) = mean_and_variance(column);
            let error = if chains == 0.0 || variance == 0.0 {
                (variance / count).sqrt()
            } else {
                Variable::new(column, chains as usize).mcse_mean()
            };
            figures.extend([mean, error]);
        }
        Ok(figures)
    })
}

// Each of the quantiles at `probs` and its standard error, for each variable in turn.
#[extendr]
fn rust_quantiles(values: &[f64], count: f64, chains: f64, probs: &[f64]) -> Robj {
    respond(|| {
        let workers = host::workers(0)?;
        let mut figures = Vec::new();
        for column in values.chunks(count as usize) {
            workers.interrupt().check()?;
            let mut variable = Variable::new(column, chains as usize);
            for &probability in probs {
                figures
                    .extend([variable.quantile(probability), variable.mcse_quantile(probability)]);
            }
        }
        Ok(figures)
    })
}

// Calls `routine` on the first `width` variables of each draw. With `is_weighted`, a draw of weight
// zero gives zeros instead: the function need not be defined there.
#[extendr]
fn rust_map_draws(routine: Robj, draws: &[f64], plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (count, width) = (plan.count("count"), plan.count("width"));
        let log_weights = plan.flag("is_weighted").then(|| split_weights(draws, count as f64).1);
        let outputs = plan.count("outputs");
        let block = block_rows(width.max(outputs));
        let new_call = || {
            let mut function = Rows::new(&routine, width, outputs, workers.interrupt());
            let [mut points, mut results] = [width, outputs].map(|n| Buffer::zeros(n * block));
            move |first: usize, pieces: &mut [&mut [f64]], rng: &mut Rng| {
                let (mut start, end) = (first, first + pieces[0].len());
                while start < end {
                    // A run of draws that all have weight, or that all have none.
                    let mut rows = block.min(end - start);
                    let is_dead = |weight: &f64| *weight == f64::NEG_INFINITY;
                    let mut is_skipped = false;
                    if let Some(run) = log_weights.map(|all| &all[start..][..rows]) {
                        is_skipped = is_dead(&run[0]);
                        rows = run.iter().take_while(|&own| is_dead(own) == is_skipped).count();
                    }
                    let (points, results) =
                        (&mut points[..rows * width], &mut results[..rows * outputs]);
                    if is_skipped {
                        results.fill(0.0);
                    } else {
                        for (column, all) in points.chunks_mut(rows).zip(draws.chunks(count)) {
                            column.copy_from_slice(&all[start..][..rows]);
                        }
                        function.call(points, results, rng)?;
                    }
                    for (piece, column) in pieces.iter_mut().zip(results.chunks(rows)) {
                        piece[start - first..][..rows].copy_from_slice(column);
                    }
                    start += rows;
                }
                Ok(())
            }
        };
        // Draws that were made from the same seed must not share their noise with these.
        let seed = plan.seed() ^ (0x5eed << 40);
        output::array(&plan.list("attributes"), |output| {
            replicate_batches(new_call, count, output, seed, &workers)
        })
    })
}

extendr_module! {
    mod estimates;
    fn rust_weigh;
    fn rust_weights;
    fn rust_resample;
    fn rust_weighted_means;
    fn rust_means;
    fn rust_quantiles;
    fn rust_map_draws;
}
