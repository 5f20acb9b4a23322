//! Streams are reproducible, and draws follow their distribution functions.

use ergodic_math::Distribution::{self, *};
use ergodic_math::{Function, Rng, Standard};
use rand::RngExt;
use std::f64::consts::PI;

const KINDS: [Standard; 3] = [Standard::Uniform, Standard::Normal, Standard::Exponential];
const INF: f64 = f64::INFINITY;

fn draws(rng: &mut Rng, kind: Standard, n: usize) -> Vec<f64> {
    let mut out = vec![0.0; n];
    rng.fill(kind, &mut out);
    out
}

/// Compares the share of draws at or below many points with `cdf`, to 4.5 standard errors.
fn assert_follows(label: &str, mut draws: Vec<f64>, cdf: impl Fn(f64) -> f64) {
    draws.sort_unstable_by(f64::total_cmp);
    let n = draws.len() as f64;
    for level in (1..20).map(|i| f64::from(i) / 20.0).chain([0.003, 0.997]) {
        let point = draws[(level * n) as usize];
        let (share, p) = (draws.partition_point(|&x| x <= point) as f64 / n, cdf(point));
        let allowed = 4.5 * (p * (1.0 - p) / n).abs().sqrt() + 1.0 / n;
        assert!((share - p).abs() <= allowed, "{label} at {point}: {share} against {p}");
    }
}

fn check(distribution: Distribution, parameters: &[f64], cdf: impl Fn(f64) -> f64) {
    let mut rng = Rng::new(parameters[0].to_bits(), distribution as u64);
    let draws = (0..30_000).map(|_| distribution.draw(&mut rng, parameters)).collect();
    assert_follows(&format!("{distribution:?}{parameters:?}"), draws, cdf);
}

fn pnorm(z: f64) -> f64 {
    Function::Pnorm.eval(&[z])
}

fn pgamma(x: f64, shape: f64) -> f64 {
    Function::LogPgamma.eval(&[x, shape, 0.0]).exp()
}

fn pbeta(x: f64, a: f64, b: f64) -> f64 {
    Function::LogPbeta.eval(&[x, a, b, 0.0]).exp()
}

#[test]
fn bulk_draws_equal_single_draws() {
    let (mut bulk, mut single) = (Rng::new(1, 2), Rng::new(1, 2));
    for n in [0, 1, 127, 128, 5, 700] {
        for kind in KINDS {
            assert!(draws(&mut bulk, kind, n).into_iter().all(|x| x == single.standard(kind)));
        }
    }
}

#[test]
fn a_restored_stream_continues_exactly() {
    let mut rng = Rng::new(3, 4);
    Gamma.draw(&mut rng, &[0.5, 1.0]);
    let state = rng.save();
    let mut restored = Rng::restore(&state).unwrap();
    for kind in KINDS {
        assert_eq!(draws(&mut rng, kind, 300), draws(&mut restored, kind, 300));
    }
    assert_eq!(rng.bits(), restored.bits());
    assert!(Rng::restore(&state[1..]).is_none());
    assert!(Rng::restore(&vec![0.0; state.len()]).is_none());
}

#[test]
fn standard_draws_follow_their_distributions() {
    let mut rng = Rng::new(5, 0);
    assert_follows("uniform", draws(&mut rng, Standard::Uniform, 100_000), |x| x);
    assert_follows("exponential", draws(&mut rng, Standard::Exponential, 100_000), |x| {
        1.0 - (-x).exp()
    });
    let normals = draws(&mut rng, Standard::Normal, 200_000);
    // A lag of 8 pairs the steps of a lane, and one of 64 the halves of a Box-Muller pair.
    for lag in [1, 8, 64] {
        let sums =
            normals.chunks_exact(2 * lag).flat_map(|z| (0..lag).map(move |i| z[i] + z[i + lag]));
        assert_follows("sum of normals", sums.collect(), |x| pnorm(x / 2f64.sqrt()));
    }
    assert_follows("normal", normals, pnorm);
    assert_follows(
        "rand_distr",
        (0..30_000).map(|_| rng.sample(rand_distr::StandardNormal)).collect(),
        pnorm,
    );
}

#[test]
fn neighbouring_seeds_and_streams_are_independent() {
    let first = |seed, stream| Rng::new(seed, stream).uniform();
    let triangular = |x: f64| 0.5 + x - 0.5 * x * x.abs();
    assert_follows(
        "streams",
        (0..5000).map(|i| first(7, 2 * i) - first(7, 2 * i + 1)).collect(),
        triangular,
    );
    assert_follows("swapped", (1..5000).map(|i| first(i, 0) - first(0, i)).collect(), triangular);
}

#[test]
fn continuous_draws_follow_their_distributions() {
    for shape in [0.01, 0.5, 1.0, 4.0, 1e8, 1e18] {
        check(Gamma, &[shape, 2.0], |x| pgamma(x / 2.0, shape));
    }
    for (a, b) in [(0.02, 0.3), (0.5, 3.0), (2.0, 5.0), (1e6, 0.5)] {
        check(Beta, &[a, b], |x| pbeta(x, a, b));
    }
    check(ChiSquared, &[3.0], |x| pgamma(x / 2.0, 1.5));
    for df in [0.5, 6.0, INF] {
        check(StudentT, &[df], |x| Function::LogPt.eval(&[x, df]).exp());
    }
    check(F, &[3.0, 7.0], |x| pbeta(3.0 * x / (3.0 * x + 7.0), 1.5, 3.5));
    check(Cauchy, &[1.0, 2.0], |x| 0.5 + ((x - 1.0) / 2.0).atan() / PI);
    check(Logistic, &[1.0, 2.0], |x| 1.0 / (1.0 + ((1.0 - x) / 2.0).exp()));
    check(Weibull, &[1.5, 2.0], |x| 1.0 - (-(x / 2.0).powf(1.5)).exp());
}

#[test]
fn truncated_normals_are_exact_in_tails_and_narrow_intervals() {
    let log_upper = |z: f64| Function::LogPnorm.eval(&[-z]);
    for (a, b) in [
        (-INF, 1.0),
        (-1.0, 1.0),
        (0.0, INF),
        (0.5, 0.9),
        (2.0, 2.6),
        (40.0, INF),
        (1e3, 1e3 + 1e-4),
    ] {
        let cdf =
            |z| (log_upper(z) - log_upper(a)).exp_m1() / (log_upper(b) - log_upper(a)).exp_m1();
        check(TruncatedNormal, &[1.0 + 2.0 * a, 1.0 + 2.0 * b, 1.0, 2.0], |x| cdf((x - 1.0) / 2.0));
        check(TruncatedNormal, &[-b, -a, 0.0, 1.0], |x| 1.0 - cdf(-x));
    }
}

#[test]
fn counts_follow_their_distributions() {
    for (n, p) in [
        (1.0, 0.3),
        (3.0, 0.5),
        (39.0, 0.5),
        (41.0, 0.51),
        (5e3, 0.9),
        (1e8, 0.3),
        (1e9, 2e-9),
        (1e20, 1e-18),
    ] {
        check(Binomial, &[n, p], |k| 1.0 - pbeta(p, k + 1.0, n - k));
    }
    for mean in [0.05, 3.0, 19.9, 20.0, 3000.0, 1e12] {
        check(Poisson, &[mean], |k| 1.0 - pgamma(mean, k + 1.0));
    }
    check(NegativeBinomial, &[0.5, 0.1], |k| pbeta(0.1, 0.5, k + 1.0));
    check(NegativeBinomialMean, &[3.0, 9.0], |k| pbeta(0.25, 3.0, k + 1.0));
    check(NegativeBinomialMean, &[INF, 9.0], |k| 1.0 - pgamma(9.0, k + 1.0));
    check(Geometric, &[0.2], |k| 1.0 - 0.8f64.powf(k + 1.0));
    check(Index, &[7.0], |k| k / 7.0);
    let lchoose = |n, k| Function::Lchoose.eval(&[n, k]);
    for (m, n, k) in
        [(10.0, 7.0, 8.0), (500.0, 200.0, 600.0), (40.0, 900.0, 50.0), (1e6, 2e6, 300.0)]
    {
        let mass = |i| (lchoose(m, i) + lchoose(n, k - i) - lchoose(m + n, k)).exp();
        check(Hypergeometric, &[m, n, k], |x| (0..=x as u32).map(f64::from).map(mass).sum());
    }
}

#[test]
fn degenerate_and_invalid_parameters_follow_r() {
    let mut rng = Rng::new(6, 0);
    let degenerate: [(Distribution, &[f64], f64); 9] = [
        (Gamma, &[0.0, 1.0], 0.0),
        (Gamma, &[INF, 1.0], INF),
        (Beta, &[INF, INF], 0.5),
        (Beta, &[2.0, 0.0], 1.0),
        (Binomial, &[0.0, 0.5], 0.0),
        (Binomial, &[9.0, 1.0], 9.0),
        (Poisson, &[0.0], 0.0),
        (Geometric, &[1.0], 0.0),
        (NegativeBinomial, &[2.0, 1.0], 0.0),
    ];
    for (distribution, parameters, expected) in degenerate {
        assert_eq!(distribution.draw(&mut rng, parameters), expected, "{distribution:?}");
    }
    let invalid: [(Distribution, &[f64]); 7] = [
        (Binomial, &[-3.0, 0.5]),
        (Binomial, &[2.5, 0.5]),
        (Binomial, &[3.0, 1.1]),
        (Poisson, &[INF]),
        (Gamma, &[-1.0, 1.0]),
        (Hypergeometric, &[2.0, 2.0, 5.0]),
        (TruncatedNormal, &[2.0, 1.0, 0.0, 1.0]),
    ];
    for (distribution, parameters) in invalid {
        assert!(distribution.draw(&mut rng, parameters).is_nan(), "{distribution:?}");
    }
}

#[test]
fn wild_parameters_never_hang_and_counts_stay_whole() {
    let values = [
        -INF,
        -f64::MAX,
        -1.0,
        0.0,
        5e-324,
        1e-290,
        1e-20,
        0.5,
        1.0,
        40.0,
        1e15,
        1e21,
        1e30,
        1e300,
        f64::MAX,
        INF,
        f64::NAN,
    ];
    let mut rng = Rng::new(7, 0);
    for distribution in Distribution::ALL {
        for _ in 0..20_000 {
            let parameters = [0; 4].map(|_| values[rng.below(values.len())]);
            let x = distribution.draw(&mut rng, &parameters[..distribution.arity()]);
            if matches!(distribution, Binomial | Poisson | Hypergeometric | NegativeBinomial) {
                assert!(
                    x.is_nan() || (x >= 0.0 && x == x.floor()),
                    "{distribution:?}{parameters:?} gave {x}"
                );
            }
        }
    }
}

#[test]
fn binomials_in_bulk_follow_their_own_distributions() {
    let cases = [
        [1.0, 0.3],
        [12.0, 0.9],
        [9000.0, 0.0021],
        [39.0, 0.5],
        [40.0, 0.5],
        [9000.0, 0.0023],
        [700.0, 0.8],
        [1e9, 3e-8],
        [1e7, 0.4],
        [3e9, 1e-8],
    ];
    // A batch mixes all the cases, or is full of one.
    for (copies, cases) in cases.chunks(1).map(|one| (256, one)).chain([(23, &cases[..])]) {
        let column = |k: usize| cases.iter().map(|case| case[k]).collect::<Vec<_>>().repeat(copies);
        let (sizes, probs, mut rng) = (column(0), column(1), Rng::new(8, copies as u64));
        let mut draws = vec![0.0; sizes.len() * (30_000 / copies)];
        draws.chunks_mut(sizes.len()).for_each(|out| rng.binomials(&sizes, &probs, out));
        for (index, &[n, p]) in cases.iter().enumerate() {
            let own = draws[index..].iter().step_by(cases.len()).copied().collect();
            let cdf = |k: f64| if k >= n { 1.0 } else { 1.0 - pbeta(p, k + 1.0, n - k) };
            assert_follows(&format!("{n}, {p}"), own, cdf);
        }
    }
}

#[test]
fn binomials_in_bulk_have_the_edge_cases_of_single_draws() {
    let sizes = [0.0, 7.0, 7.0, -3.0, 2.5, 4.0, f64::NAN, INF, 5.0];
    let probs = [0.4, 0.0, 1.0, 0.5, 0.5, 1.5, 0.5, 0.5, f64::NAN];
    let mut out = [0.0; 9];
    Rng::new(9, 0).binomials(&sizes, &probs, &mut out);
    assert_eq!(out[..3], [0.0, 0.0, 7.0]);
    assert!(out[3..].iter().all(|count| count.is_nan()));
}
