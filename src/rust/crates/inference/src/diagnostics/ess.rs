//! The effective sample size of Markov chains.

use ergodic_math::simd;
use realfft::RealFftPlanner;

use super::ranks::Chains;

/// Up to this lag, products cost less than a Fourier transform. Most chains need far fewer.
const DIRECT_LAGS: usize = 128;

/// The effective sample size for the bulk of one variable, from chains of equal length.
///
/// It is `None` where it has no meaning: for chains of under six draws, constant draws, or NaN.
pub fn ess_bulk(chains: &[&[f64]]) -> Option<f64> {
    let halves = Chains::split(chains);
    let ess = if halves.is_degenerate() { f64::NAN } else { ess(halves.rank_normalised()) };
    (!ess.is_nan()).then_some(ess)
}

/// That of the mean, from `chains` chains end to end.
pub fn ess_mean(draws: &[f64], chains: usize) -> Option<f64> {
    Some(ess(halves(draws, chains))).filter(|ess| !ess.is_nan())
}

/// That of the share of draws at or below `limit`.
pub fn ess_below(draws: &[f64], chains: usize, limit: f64) -> Option<f64> {
    let mut halves = halves(draws, chains);
    halves.values.iter_mut().for_each(|value| *value = f64::from(*value <= limit));
    Some(ess(halves)).filter(|ess| !ess.is_nan())
}

fn halves(draws: &[f64], chains: usize) -> Chains {
    Chains::split(&draws.chunks(draws.len() / chains).collect::<Vec<_>>())
}

/// The effective sample size for the mean, or NaN.
pub(super) fn ess(mut chains: Chains) -> f64 {
    if chains.length < 3 || chains.is_degenerate() {
        return f64::NAN;
    }
    let (length, draws) = (chains.length as f64, chains.values.len() as f64);
    let between = chains.centre();
    let variance = simd::dot(&chains.values, &chains.values) / draws;
    let mut transformed = None;
    // Pooled so that disagreement between chains raises it.
    let correlation = |lag: usize| {
        let covariance = match lag {
            0 => return 1.0,
            1..DIRECT_LAGS => {
                let products = chains.iter().map(|x| simd::dot(&x[lag..], &x[..x.len() - lag]));
                products.sum::<f64>() / draws
            }
            _ => transformed.get_or_insert_with(|| mean_autocovariances(&chains))[lag],
        };
        1.0 - (variance * length / (length - 1.0) - covariance) / (variance + between)
    };
    // Antithetic chains can give a time near zero, which is too noisy to believe.
    draws / autocorrelation_time(chains.length, correlation).max(1.0 / draws.log10())
}

/// Centred chains' mean autocovariance at every lag: the inverse transform of their mean power.
fn mean_autocovariances(chains: &Chains) -> Vec<f64> {
    // Padding with zeros keeps a chain's end from wrapping round to its start.
    let padded = (2 * chains.length).next_power_of_two();
    let mut planner = RealFftPlanner::new();
    let forward = planner.plan_fft_forward(padded);
    let mut series = forward.make_input_vec();
    let mut spectrum = forward.make_output_vec();
    let mut power = forward.make_output_vec();
    for chain in chains.iter() {
        series.clear();
        series.extend(chain);
        series.resize(padded, 0.0);
        forward.process(&mut series, &mut spectrum).expect("the plan made these buffers");
        for (total, term) in power.iter_mut().zip(&spectrum) {
            total.re += term.norm_sqr();
        }
    }
    let inverse = planner.plan_fft_inverse(padded);
    inverse.process(&mut power, &mut series).expect("the plan made these buffers");
    let scale = padded as f64 * chains.values.len() as f64;
    series[..chains.length].iter().map(|total| total / scale).collect()
}

/// Geyer's initial monotone sequence: sums pairs of autocorrelations for as long as they are
/// positive, with no pair counted above the one before it.
fn autocorrelation_time(lags: usize, mut correlation: impl FnMut(usize) -> f64) -> f64 {
    let (mut lag, mut total, mut ceiling) = (0, 0.0, f64::INFINITY);
    let (mut even, mut odd) = (correlation(0), correlation(1));
    while lag + 5 < lags && even + odd > 0.0 {
        ceiling = ceiling.min(even + odd);
        total += ceiling;
        lag += 2;
        (even, odd) = (correlation(lag), correlation(lag + 1));
    }
    if lag == 0 {
        // No pair could be used, and posterior then counts lag 0 twice.
        return 2.0;
    }
    // Half of the next even lag steadies the estimate for antithetic chains.
    2.0 * total - 1.0 + if even + odd >= 0.0 { even } else { even.max(0.0) }
}

#[cfg(test)]
mod tests {
    use ergodic_math::Rng;

    use super::*;

    #[test]
    fn an_autoregression_has_its_known_effective_size() {
        let mut rng = Rng::new(1, 0);
        let mut state = 0.0;
        let mut step = || {
            state = 0.5 * state + rng.normal();
            state
        };
        let chain: Vec<f64> = (0..90_000).map(|_| step()).collect();
        // The estimate's relative standard error is about 2% at this length.
        assert!((ess_bulk(&[&chain]).unwrap() / 30_000.0 - 1.0).abs() < 0.08);
    }

    #[test]
    fn degenerate_draws_have_none() {
        assert_eq!(ess_bulk(&[]), None);
        assert_eq!(ess_bulk(&[&[1.0, 2.0, 3.0, 4.0, 5.0]]), None);
        assert_eq!(ess_bulk(&[&[1.0; 20], &[1.0; 20]]), None);
        assert_eq!(ess_bulk(&[&[1.0, 2.0, 3.0, 4.0, 5.0, f64::NAN]]), None);
    }

    #[test]
    fn chains_stuck_apart_have_almost_no_effective_draws() {
        assert!(ess_bulk(&[&[1.0; 500], &[2.0; 500]]).unwrap() < 3.0);
    }
}
