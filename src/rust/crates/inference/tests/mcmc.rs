//! Kernels, warm-up and threads on normal targets, whose answers are exact.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ergodic_inference::mcmc::{
    self, Chain, Hamiltonian, Kernel, Metric, Metropolis, Plan, RandomWalk, Start, State,
};
use ergodic_inference::{Constraint, Density, Error, Result, Transform, Transformed, Workers};
use ergodic_math::Rng;

/// Independent normals with these standard deviations.
struct Normal(Vec<f64>);

impl Density for Normal {
    fn value(&mut self, point: &[f64], _: &mut Rng) -> Result<f64> {
        Ok(point.iter().zip(&self.0).map(|(x, sd)| -0.5 * (x / sd).powi(2)).sum())
    }

    fn value_and_gradient(&mut self, point: &[f64], out: &mut [f64], rng: &mut Rng) -> Result<f64> {
        for ((out, x), sd) in out.iter_mut().zip(point).zip(&self.0) {
            *out = -x / (sd * sd);
        }
        self.value(point, rng)
    }
}

fn threads(count: usize) -> Workers {
    Workers::on_threads(count, || false).unwrap()
}

/// Takes exact draws of a standard normal through a few steps. Gives the error in their mean
/// square, in standard errors, and the share of steps accepted.
fn drift(n: usize, mut kernel: impl Kernel<Normal>, variance_seen: f64) -> (f64, f64) {
    const DRAWS: usize = 10_000;
    const STEPS: usize = 3;
    let (density, rng) = (&mut Normal(vec![variance_seen.sqrt(); n]), &mut Rng::new(1, 0));
    let (mut squares, mut accepted) = (0.0, 0.0);
    for _ in 0..DRAWS {
        let state = &mut State::new((0..n).map(|_| rng.normal()).collect());
        kernel.refresh(density, state, rng).unwrap();
        for _ in 0..STEPS {
            accepted += f64::from(kernel.step(density, state, rng).unwrap().accepted);
        }
        squares += state.position.iter().map(|x| x * x).sum::<f64>();
    }
    let count = (DRAWS * n) as f64;
    ((squares / count - 1.0) / (2.0 / count).sqrt(), accepted / (DRAWS * STEPS) as f64)
}

#[test]
fn kernels_keep_their_target_in_every_dimension() {
    let workers = threads(1);
    for n in [1, 2, 3, 4, 5, 11] {
        let element = |at: usize| match (at % n, at / n) {
            (row, column) if row < column => 0.0,
            (row, column) => 0.8 / (1 + 2 * (row - column)) as f64,
        };
        let dense = Metric::from_factor(&(0..n * n).map(element).collect::<Vec<_>>());
        for metric in [Metric::Diagonal(vec![0.8; n]), dense] {
            let hamiltonian = |steps| {
                let interrupt = workers.interrupt().clone();
                Hamiltonian::new(n, Some(1.0), steps, Some(metric.clone()), interrupt)
            };
            let walk = Metropolis::new(n, RandomWalk::new(n, Some(metric.clone())));
            let results = [Some(1), Some(3), None].map(|steps| drift(n, hamiltonian(steps), 1.0));
            for (error, acceptance) in results.into_iter().chain([drift(n, walk, 1.0)]) {
                assert!(error.abs() < 4.0 && acceptance > 0.1, "{n}: {error}, {acceptance}");
            }
        }
    }
}

#[test]
fn the_test_of_invariance_catches_a_wrong_ratio() {
    let walk = Metropolis::new(2, RandomWalk::new(2, Some(Metric::identity(2))));
    assert!(drift(2, walk, 1.25).0 > 4.0);
}

fn tuned_draws(scales: &[f64], draws: usize, workers: &Workers) -> Result<Vec<f64>> {
    let n = scales.len();
    let new_chain = |stream| {
        let model =
            Transformed::new(Normal(scales.into()), Transform::new([(Constraint::Free, n)]));
        let kernel = Hamiltonian::new(n, None, None, None, workers.interrupt().clone());
        Chain::new(model, kernel, vec![0.0; n], Rng::new(1, stream))
    };
    let mut chains: Vec<_> = (0..4).map(new_chain).collect();
    let plan = Plan { warmup: 1000, draws, thin: 1, start: Start::Dispersed };
    let mut output = vec![f64::NAN; draws * 4 * n];
    mcmc::run(&mut chains, plan, &mut output, workers).map(|()| output)
}

#[test]
fn warm_up_finds_scales_far_apart() {
    let scales = [1e-4, 1.0, 1e4];
    let output = tuned_draws(&scales, 1000, &threads(2)).unwrap();
    for (column, scale) in output.chunks(4000).zip(scales) {
        let square = column.iter().map(|x| (x / scale).powi(2)).sum::<f64>() / 4000.0;
        // Four standard errors at 1500 effective draws.
        assert!((square - 1.0).abs() < 4.0 * (2.0_f64 / 1500.0).sqrt(), "{scale}: {square}");
    }
}

#[test]
fn draws_do_not_depend_on_the_threads() {
    let draws = |workers| tuned_draws(&[1.0, 3.0], 50, &workers).unwrap();
    let in_place = draws(Workers::in_place(|| false));
    assert_eq!(in_place, draws(threads(1)));
    assert_eq!(in_place, draws(threads(3)));
}

#[test]
fn the_host_stops_endless_work_from_its_own_thread() {
    let host = std::thread::current().id();
    let poll = move || std::thread::current().id() == host;
    for workers in [Workers::in_place(poll), Workers::on_threads(2, poll).unwrap()] {
        let result = workers.for_each(&mut [(); 3], |_, ()| {
            loop {
                workers.interrupt().check()?;
            }
        });
        assert!(matches!(result, Err(Error::Interrupted)));
    }
}

#[test]
fn one_failure_stops_the_rest_and_is_the_one_reported() {
    let workers = threads(2);
    let has_started = AtomicBool::new(false);
    let result = workers.for_each(&mut [(); 2], |_, ()| {
        if has_started.swap(true, Relaxed) {
            return Err(Error::new("test", "failed"));
        }
        loop {
            workers.interrupt().check()?;
        }
    });
    assert!(matches!(result, Err(Error::Invalid { kind: "test", .. })));
}
