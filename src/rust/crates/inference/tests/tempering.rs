//! A scan must leave every rung's distribution as it was.

use ergodic_inference::mcmc::{Chain, Kernel, Metric, Metropolis, Nuts, RandomWalk};
use ergodic_inference::modes::Gaussian;
use ergodic_inference::tempering::{Ladder, Level, NormalMixture, Scan};
use ergodic_inference::{Density, Result, Workers};
use ergodic_math::Rng;

const LADDERS: u64 = 3000;
/// Each rung's `beta`, and its reference's mean and standard deviation.
const RUNGS: [(f64, f64, f64); 5] =
    [(0.0, 1.0, 4.0), (0.2, 1.0, 4.0), (1.0, 1.0, 4.0), (0.5, -1.0, 0.8), (0.0, -1.0, 0.8)];

/// A standard normal, raised to a power.
struct Normal(f64);

impl Density for Normal {
    fn value(&mut self, point: &[f64], _: &mut Rng) -> Result<f64> {
        Ok(-0.5 * self.0 * point[0] * point[0])
    }
}

/// Starts ladders at exact draws, scans them, and gives the largest z-score of any rung's first two
/// moments. The references' rungs see the target raised to `power`, which changes only their swaps.
fn largest_error<K: Kernel<Level<Normal>>>(power: f64, new_kernel: impl Fn() -> K) -> f64 {
    let interrupt = Workers::in_place(|| false).interrupt().clone();
    let exact = RUNGS.map(|(beta, mean, sd)| {
        let weight = (1.0 - beta) / (sd * sd);
        (weight * mean / (beta + weight), (beta + weight).powf(-0.5))
    });
    let (mut sums, mut round_trips) = ([[0.0; 2]; RUNGS.len()], 0);
    for seed in 0..LADDERS {
        let mut rng = Rng::new(seed, 9);
        let rungs = RUNGS.iter().zip(exact).zip(0..).map(|((&(beta, mean, sd), own), stream)| {
            let reference =
                NormalMixture::new(vec![(1.0, Gaussian::independent(vec![mean], vec![sd]))]);
            let target = Normal(if beta == 0.0 { power } else { 1.0 });
            let model = Level::new(target, reference, beta, 1);
            let start = vec![own.0 + own.1 * rng.normal()];
            Chain::new(model, new_kernel(), start, Rng::new(seed, stream))
        });
        let scan = Scan { moves: 1, interrupt: interrupt.clone() };
        let mut chain = Chain::new(Ladder::new(rungs.collect()), scan, Vec::new(), rng);
        chain.refresh().unwrap();
        for _ in 0..8 {
            chain.step(&interrupt).unwrap();
        }
        round_trips += chain.model.round_trips;
        for ((sums, rung), (mean, sd)) in sums.iter_mut().zip(&chain.model.rungs).zip(exact) {
            let score = (rung.state.position[0] - mean) / sd;
            sums[0] += score;
            sums[1] += (score * score - 1.0) / 2.0_f64.sqrt();
        }
    }
    assert!(round_trips > LADDERS / 10, "states must travel for the test to mean anything");
    sums.as_flattened().iter().map(|sum| sum.abs() / (LADDERS as f64).sqrt()).fold(0.0, f64::max)
}

fn short_walk() -> Metropolis<RandomWalk> {
    Metropolis::new(1, RandomWalk::new(1, Some(Metric::Diagonal(vec![0.5]))))
}

#[test]
fn scans_keep_exact_draws_exact() {
    assert!(largest_error(1.0, short_walk) < 4.0);
    let interrupt = Workers::in_place(|| false).interrupt().clone();
    assert!(largest_error(1.0, || Nuts::new(1, 0.8, 5, interrupt.clone())) < 4.0);
}

#[test]
fn a_wrong_swap_rule_is_caught() {
    assert!(largest_error(0.5, short_walk) > 6.0);
}
