//! Estimates from the draws of one variable, and their Monte Carlo errors. What has no meaning,
//! such as the R-hat of a constant, is NaN.

use ergodic_math::{Function, simd};

use super::ess::ess;
use super::ranks::{Chains, mean_and_variance};

pub struct Variable {
    halves: Chains,
    /// Every draw, in an order that each quantile disturbs.
    values: Vec<f64>,
    pub mean: f64,
    pub sd: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Convergence {
    /// R-hat of the ranks, which compares the chains' locations.
    pub rhat_bulk: f64,
    /// R-hat of the ranks of distances from the median, which compares their scales.
    pub rhat_folded: f64,
    pub ess_bulk: f64,
    /// For the 5% and the 95% quantile.
    pub ess_tails: [f64; 2],
}

impl Variable {
    /// `draws` holds `chains` chains of one length, end to end, and is not empty.
    pub fn new(draws: &[f64], chains: usize) -> Self {
        let (mean, variance) = mean_and_variance(draws);
        let chains: Vec<_> = draws.chunks(draws.len() / chains).collect();
        Self { halves: Chains::split(&chains), values: draws.to_vec(), mean, sd: variance.sqrt() }
    }

    /// The value at `index` if the draws were sorted.
    fn order_statistic(&mut self, index: usize) -> f64 {
        *self.values.select_nth_unstable_by(index, f64::total_cmp).1
    }

    /// R's default quantile, of type 7.
    pub fn quantile(&mut self, probability: f64) -> f64 {
        if self.values.iter().any(|value| value.is_nan()) {
            return f64::NAN;
        }
        let place = 1.0 + (self.values.len() - 1) as f64 * probability;
        let (index, share) = (place as usize - 1, place.fract());
        let below = self.order_statistic(index);
        let above = if share > 0.0 { simd::min(&self.values[index + 1..]) } else { below };
        if above == below { below } else { (1.0 - share) * below + share * above }
    }

    fn ess_quantile(&mut self, probability: f64) -> f64 {
        if !self.mean.is_finite() {
            return f64::NAN;
        }
        let quantile = self.quantile(probability);
        ess(self.halves.map(|value| f64::from(value <= quantile)))
    }

    pub fn mcse_mean(&self) -> f64 {
        self.sd / ess(self.halves.clone()).sqrt()
    }

    /// By the delta method, from the error of the mean squared deviation.
    pub fn mcse_sd(&self) -> f64 {
        let square = |value: f64| (value - self.mean).powi(2);
        let squares: Vec<f64> = self.values.iter().map(|&value| square(value)).collect();
        let (mean, variance) = mean_and_variance(&squares);
        let variance = variance * (1.0 - 1.0 / squares.len() as f64);
        (variance / ess(self.halves.map(square)) / mean / 4.0).sqrt()
    }

    /// Half the width of the interval that holds the quantile with a normal's one-sd probability.
    pub fn mcse_quantile(&mut self, probability: f64) -> f64 {
        let ess = self.ess_quantile(probability);
        if ess.is_nan() {
            return f64::NAN;
        }
        let (a, b) = (ess * probability + 1.0, ess * (1.0 - probability) + 1.0);
        let count = self.values.len();
        let [low, high] = [0.158_655_3_f64, 0.841_344_7]
            .map(|level| Function::Qbeta.eval(&[level.ln(), a, b, 0.0]) * count as f64);
        let [low, high] = [low.floor(), high.ceil()].map(|rank| (rank as usize).clamp(1, count));
        (self.order_statistic(high - 1) - self.order_statistic(low - 1)) / 2.0
    }

    pub fn convergence(&mut self) -> Convergence {
        let ess_tails = [0.05, 0.95].map(|probability| self.ess_quantile(probability));
        if self.halves.is_degenerate() {
            let none = f64::NAN;
            return Convergence { rhat_bulk: none, rhat_folded: none, ess_bulk: none, ess_tails };
        }
        let median = self.quantile(0.5);
        let scores = self.halves.rank_normalised();
        Convergence {
            rhat_bulk: rhat(scores.clone()),
            rhat_folded: rhat(self.halves.map(|value| (value - median).abs()).rank_normalised()),
            ess_bulk: ess(scores),
            ess_tails,
        }
    }
}

fn rhat(mut chains: Chains) -> f64 {
    if chains.is_degenerate() {
        return f64::NAN;
    }
    let (length, draws) = (chains.length as f64, chains.values.len() as f64);
    let between = chains.centre();
    let within = simd::dot(&chains.values, &chains.values) / draws * length / (length - 1.0);
    (between / within + (length - 1.0) / length).sqrt()
}
