//! The check of a whole run. One pass of comparisons over each variable's thinned draws picks the
//! suspects, and only the worst of those get the exact diagnostics, which need sorting.

use std::borrow::Cow;

use ergodic_math::simd;

use super::{Variable, mean_and_variance};

/// Thinning to this many times the wanted effective size hardly changes one that falls short.
const KEPT_PER_WANTED: f64 = 20.0;
/// Batch means are noisy, and flatter a slow chain, so the screen asks for this many times more.
const MARGIN: f64 = 4.0;
/// The share of an indicator's variance between half chains that goes with an R-hat near 1.02.
const SUSPECT_SHARE: f64 = 0.03;
const BATCHES: usize = 48;
const SAMPLE: usize = 32;

/// The worst of a run. Variables are given by their index.
#[derive(Clone, Debug, Default)]
pub struct Examination {
    /// Those whose draws are all the same.
    pub constant: Vec<usize>,
    /// The largest R-hat among the suspects.
    pub rhat: Option<(usize, f64)>,
    /// The smallest effective sample size among them, in the bulk or a tail.
    pub ess: Option<(usize, f64)>,
}

/// Looks for variables with an R-hat of 1.05 or more, or fewer than `wanted_ess` effective draws.
/// `draws` is laid out as R's array of `length` iterations by `chains` by variable.
pub fn examine(draws: &[f64], length: usize, chains: usize, wanted_ess: f64) -> Examination {
    // Short halves would make R-hat noisy, however many chains there are.
    let kept = ((KEPT_PER_WANTED * wanted_ess) as usize / chains).max(1000);
    let stride = (length / kept).max(1);
    let columns: Vec<_> = draws.chunks_exact(length * chains).collect();

    let mut result = Examination::default();
    let mut suspects = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        if column.iter().all(|&value| value == column[0]) {
            result.constant.push(index);
            continue;
        }
        let suspicion = suspicion(&thin(column, length, stride), chains, wanted_ess);
        suspects.extend((suspicion > 1.0).then_some((index, suspicion)));
    }
    suspects.sort_by(|a, b| b.1.total_cmp(&a.1));

    for &(index, _) in suspects.iter().take(3 + columns.len() / 64) {
        let found = Variable::new(&thin(columns[index], length, stride), chains).convergence();
        // These skip NaN, as for the upper tail of a binary variable.
        let rhat = found.rhat_bulk.max(found.rhat_folded);
        let ess = found.ess_tails.into_iter().fold(found.ess_bulk, f64::min);
        if rhat > result.rhat.map_or(0.0, |worst| worst.1) {
            result.rhat = Some((index, rhat));
        }
        if ess < result.ess.map_or(f64::INFINITY, |worst| worst.1) {
            result.ess = Some((index, ess));
        }
        if rhat > 1.05 {
            break;
        }
    }
    result
}

fn thin(column: &[f64], length: usize, stride: usize) -> Cow<'_, [f64]> {
    if stride == 1 {
        return column.into();
    }
    let mut kept = Vec::with_capacity(column.len() / length * length.div_ceil(stride));
    column.chunks(length).for_each(|chain| kept.extend(chain.iter().step_by(stride)));
    kept.into()
}

/// Above 1 if the share of draws below a low, middle or high value varies too much from batch to
/// batch, or between half chains. Like ranks, such shares are indifferent to heavy tails.
fn suspicion(draws: &[f64], chains: usize, wanted_ess: f64) -> f64 {
    let length = draws.len() / chains;
    let per_half = (BATCHES / (2 * chains)).max(1);
    let size = length / (2 * per_half);
    if size < 4 {
        return f64::INFINITY;
    }
    let mut sample: [f64; SAMPLE] =
        std::array::from_fn(|index| draws[(2 * index + 1) * draws.len() / (2 * SAMPLE)]);
    sample.sort_unstable_by(f64::total_cmp);

    let suspicions = [2, SAMPLE / 2, SAMPLE - 3].map(|rank| {
        let batches = draws.chunks(length).flat_map(|x| x.chunks_exact(size).take(2 * per_half));
        let shares: Vec<f64> = batches.map(|batch| share_below(batch, sample[rank])).collect();
        let halves: Vec<f64> =
            shares.chunks(per_half).map(|half| simd::sum(half) / per_half as f64).collect();
        let (mean, between_batches) = mean_and_variance(&shares);
        let variance = mean * (1.0 - mean);
        let ess = shares.len() as f64 * variance / between_batches;
        (MARGIN * wanted_ess / ess).max(mean_and_variance(&halves).1 / variance / SUSPECT_SHARE)
    });
    suspicions.into_iter().fold(0.0, f64::max)
}

fn share_below(values: &[f64], limit: f64) -> f64 {
    let count = simd::dispatch(
        #[inline(always)]
        || values.iter().map(|&value| u64::from(value <= limit)).sum::<u64>(),
    );
    count as f64 / values.len() as f64
}
