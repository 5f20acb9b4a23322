//! The effective sample size of Markov chains.

use ergodic_math::simd;
use realfft::RealFftPlanner;

use super::ranks::Chains;

/// The effective sample size for the bulk of one variable, from chains of equal length.
///
/// It is `None` where it has no meaning: for chains of under six draws, constant draws, or NaN.
pub fn ess_bulk(chains: &[&[f64]]) -> Option<f64> {
    let mut halves = Chains::split(chains);
    let values = &halves.values;
    let is_constant = values.iter().all(|&value| value == values[0]);
    if halves.length < 3 || is_constant || values.iter().any(|value| value.is_nan()) {
        return None;
    }
    halves.rank_normalise();
    let draws = halves.values.len() as f64;
    // Antithetic chains can give a time near zero, which is too noisy to believe.
    let time = autocorrelation_time(&autocorrelations(&halves)).max(1.0 / draws.log10());
    Some(draws / time)
}

/// The autocorrelation at every lag, pooled so that disagreement between chains raises it.
fn autocorrelations(chains: &Chains) -> Vec<f64> {
    let length = chains.length as f64;
    let means: Vec<f64> =
        chains.values.chunks(chains.length).map(|chain| simd::sum(chain) / length).collect();
    let count = means.len() as f64;
    let centre = simd::sum(&means) / count;
    let between = means.iter().map(|mean| (mean - centre).powi(2)).sum::<f64>() / (count - 1.0);

    let mut lags = mean_autocovariances(chains, &means);
    let within = lags[0] * length / (length - 1.0);
    let variance = lags[0] + between;
    for lag in &mut lags {
        *lag = 1.0 - (within - *lag) / variance;
    }
    lags[0] = 1.0;
    lags
}

/// The chains' mean autocovariance at every lag: the inverse transform of their mean power.
fn mean_autocovariances(chains: &Chains, means: &[f64]) -> Vec<f64> {
    // Padding with zeros keeps a chain's end from wrapping round to its start.
    let padded = (2 * chains.length).next_power_of_two();
    let mut planner = RealFftPlanner::new();
    let forward = planner.plan_fft_forward(padded);
    let mut series = forward.make_input_vec();
    let mut spectrum = forward.make_output_vec();
    let mut power = forward.make_output_vec();
    for (chain, mean) in chains.values.chunks(chains.length).zip(means) {
        series.clear();
        series.extend(chain.iter().map(|value| value - mean));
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
fn autocorrelation_time(correlations: &[f64]) -> f64 {
    let pair = |lag: usize| correlations[lag] + correlations[lag + 1];
    let (mut lag, mut total, mut ceiling) = (0, 0.0, f64::INFINITY);
    while lag + 5 < correlations.len() && pair(lag) > 0.0 {
        ceiling = ceiling.min(pair(lag));
        total += ceiling;
        lag += 2;
    }
    if lag == 0 {
        // No pair could be used, and posterior then counts lag 0 twice.
        return 2.0;
    }
    // Half of the next even lag steadies the estimate for antithetic chains.
    let next = if pair(lag) >= 0.0 { correlations[lag] } else { correlations[lag].max(0.0) };
    2.0 * total - 1.0 + next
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
