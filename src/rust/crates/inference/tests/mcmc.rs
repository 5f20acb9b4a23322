//! Warm-up and threads on normal targets, whose answers are exact.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ergodic_inference::mcmc::{self, Chain, Hamiltonian, Kernel, Nuts, Plan, Start, State, Tuner};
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

#[test]
fn a_tuner_fits_a_kernel_that_its_caller_steps() {
    let (scales, rng) = ([1e-3, 1.0, 1e3], &mut Rng::new(1, 0));
    let (density, state) = (&mut Normal(scales.into()), &mut State::new(vec![0.0; 3]));
    let mut kernel = Nuts::new(3, 0.8, 10, threads(1).interrupt().clone());
    let mut tuner = Tuner::new::<Normal>(&mut kernel, 300);
    kernel.refresh(density, state, rng).unwrap();
    let mut tuning_after = |steps| {
        for _ in 0..steps {
            let transition = kernel.step(density, state, rng).unwrap();
            tuner.observe::<Normal>(&mut kernel, state, &transition).unwrap();
        }
        Kernel::<Normal>::tuning(&mut kernel).unwrap().clone()
    };
    let tuned = tuning_after(300);
    for (variance, scale) in tuned.metric.variances().into_iter().zip(scales) {
        // Gradients make the estimate exact for a normal.
        assert!((variance.sqrt() / scale - 1.0).abs() < 1e-3, "{variance}");
    }
    assert_eq!(tuning_after(100).step_size, tuned.step_size);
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
        assert!(result.is_err_and(|error| error.is_interrupt()));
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
    assert!(result.is_err_and(|error| error.is_of_kind("test")));
}

#[test]
fn threads_that_stay_awake_share_out_every_pass() {
    for count in 1..=4 {
        let workers = threads(4);
        for _ in 0..50 {
            let mut items = [0; 9];
            workers.run_awake(count, || {
                (0..3).for_each(|_| workers.up_to(count).for_each(&mut items, |item| *item += 1));
            });
            assert_eq!(items, [3; 9]);
        }
    }
}
