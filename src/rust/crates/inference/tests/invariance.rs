//! Exact draws go through each kernel, and must come out with the same distribution.

use ergodic_inference::mcmc::{
    Hamiltonian, Kernel, Metric, Metropolis, Nuts, RandomWalk, State, Transition,
};
use ergodic_inference::{Density, Result, Workers};
use ergodic_math::Rng;

const DRAWS: usize = 20_000;
/// In standard errors.
const LIMIT: f64 = 4.0;

/// Independent logs of exponential draws: skewed, and stiff on the right. Those above `wall` are
/// cut off. The value, but not the gradient, is multiplied by `power`, so any but 1 leaves
/// proposals as they were and breaks only the rule that chooses among them.
#[derive(Clone, Copy)]
struct Skewed {
    wall: f64,
    power: f64,
}

const SOUND: Skewed = Skewed { wall: f64::INFINITY, power: 1.0 };

impl Skewed {
    fn probability_below(&self, x: f64) -> f64 {
        (-x.exp()).exp_m1() / (-self.wall.exp()).exp_m1()
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        std::iter::repeat_with(|| rng.exponential().ln()).find(|&x| x < self.wall).unwrap()
    }
}

impl Density for Skewed {
    fn value(&mut self, point: &[f64], _: &mut Rng) -> Result<f64> {
        let term = |&x: &f64| if x < self.wall { x - x.exp() } else { f64::NEG_INFINITY };
        Ok(self.power * point.iter().map(term).sum::<f64>())
    }

    fn value_and_gradient(&mut self, point: &[f64], out: &mut [f64], rng: &mut Rng) -> Result<f64> {
        out.iter_mut().zip(point).for_each(|(out, x)| *out = 1.0 - x.exp());
        self.value(point, rng)
    }
}

/// The largest error, in standard errors, in the first three moments of the draws' probabilities,
/// which should be independent and uniform.
fn error(n: usize, mut density: Skewed, mut kernel: impl Kernel<Skewed>) -> f64 {
    const STEPS: usize = 3;

    let (rng, points) = (&mut Rng::new(1, n as u64), DRAWS / n);
    let (mut sums, mut moves) = ([0.0; 3], 0);
    for _ in 0..points {
        let state = &mut State::new((0..n).map(|_| density.draw(rng)).collect());
        kernel.refresh(&mut density, state, rng).unwrap();
        for _ in 0..STEPS {
            moves += usize::from(kernel.step(&mut density, state, rng).unwrap().accepted);
        }
        for &x in state.position.iter() {
            // Legendre polynomials, scaled to unit variance.
            let u = 2.0 * density.probability_below(x) - 1.0;
            sums[0] += 3_f64.sqrt() * u;
            sums[1] += 5_f64.sqrt() * (1.5 * u * u - 0.5);
            sums[2] += 7_f64.sqrt() * (2.5 * u * u - 1.5) * u;
        }
    }
    assert!(moves > points * STEPS / 20, "a kernel that stays put proves nothing: {n}, {moves}");
    sums.iter().fold(0.0, |worst, sum| (sum.abs() / ((points * n) as f64).sqrt()).max(worst))
}

/// For a random walk, Langevin moves, fixed and random trajectories, deep and shallow trees, and a
/// tree whose steps are so long that many trajectories break.
fn errors(density: Skewed, metric: &Metric) -> [f64; 7] {
    let (n, interrupt) = (metric.dimension(), Workers::in_place(|| false).interrupt().clone());
    let step_size = (n as f64).powf(-0.25);
    let hamiltonian = |steps| {
        Hamiltonian::new(n, Some(step_size), steps, Some(metric.clone()), interrupt.clone())
    };
    let nuts = |max_depth, stretch: f64| {
        let mut kernel = Nuts::new(n, 0.8, max_depth, interrupt.clone());
        let tuning = Kernel::<Skewed>::tuning(&mut kernel).unwrap();
        (tuning.step_size, tuning.metric) = (stretch * step_size, metric.clone());
        kernel
    };
    [
        error(n, density, Metropolis::new(n, RandomWalk::new(n, Some(metric.clone())))),
        error(n, density, hamiltonian(Some(1))),
        error(n, density, hamiltonian(Some(3))),
        error(n, density, hamiltonian(None)),
        error(n, density, nuts(10, 1.0)),
        error(n, density, nuts(2, 1.0)),
        error(n, density, nuts(10, 2.5)),
    ]
}

fn metrics(n: usize) -> [Metric; 3] {
    let element = |at: usize| match (at % n, at / n) {
        (row, column) if row < column => 0.0,
        (row, column) => 0.8 / (1 + 2 * (row - column)) as f64,
    };
    let wave = |rate: f64| (0..2 * n).map(|at| (rate * at as f64).cos() / (2 + n) as f64).collect();
    [
        Metric::Diagonal(vec![0.8; n]),
        Metric::from_factor(&(0..n * n).map(element).collect::<Vec<_>>()),
        Metric::LowRank { scales: vec![0.8; n], left: wave(1.0), right: wave(2.5) },
    ]
}

#[test]
fn kernels_keep_their_target_under_every_metric() {
    for n in [1, 2, 3, 4, 5, 11] {
        for metric in metrics(n) {
            let errors = errors(SOUND, &metric);
            assert!(errors.iter().all(|&error| error < LIMIT), "{metric:?}: {errors:?}");
        }
    }
}

#[test]
fn kernels_keep_a_target_with_a_wall() {
    let errors = errors(Skewed { wall: 0.3, ..SOUND }, &Metric::identity(2));
    assert!(errors.iter().all(|&error| error < LIMIT), "{errors:?}");
}

#[test]
fn a_floor_on_the_length_of_trajectories_keeps_the_target() {
    let (n, interrupt) = (100, Workers::in_place(|| false).interrupt().clone());
    let mut kernel = Nuts::new(n, 0.8, 10, interrupt);
    Kernel::<Skewed>::tuning(&mut kernel).unwrap().reach = 3.0;
    let (mut density, rng, state) = (SOUND, &mut Rng::new(1, 0), &mut State::new(vec![0.0; n]));
    kernel.refresh(&mut density, state, rng).unwrap();
    let depths = [(); 200].map(|()| {
        kernel.step(&mut density, state, rng).unwrap();
        Kernel::<Skewed>::trajectory(&kernel).unwrap().depth
    });
    // The floor is 39 points, by which every trajectory has turned.
    assert!(depths.iter().sum::<u32>() > 200 * 5 && depths.iter().all(|&depth| depth <= 6));
    assert!(error(n, SOUND, kernel) < LIMIT);
}

#[test]
fn finer_trajectories_keep_the_target() {
    let interrupt = Workers::in_place(|| false).interrupt().clone();
    for (n, step_size) in [(1, 4.0), (1, 12.0), (3, 3.0), (3, 6.0)] {
        let mut kernel = Nuts::new(n, 0.8, 10, interrupt.clone());
        Kernel::<Skewed>::tuning(&mut kernel).unwrap().step_size = step_size;
        assert!(error(n, SOUND, kernel) < LIMIT, "{n}, {step_size}");
    }
}

#[test]
fn a_wrong_ratio_is_caught_in_every_kernel() {
    let errors = errors(Skewed { power: 0.7, ..SOUND }, &Metric::identity(2));
    assert!(errors.iter().all(|&error| error > LIMIT), "{errors:?}");
}

/// Tries again after a rejection, as a sampler does that forgets to keep repeated states.
struct Persistent<K>(K);

impl<K: Kernel<Skewed>> Kernel<Skewed> for Persistent<K> {
    fn refresh(&mut self, density: &mut Skewed, state: &mut State, rng: &mut Rng) -> Result<()> {
        self.0.refresh(density, state, rng)
    }

    fn step(
        &mut self,
        density: &mut Skewed,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        let first = self.0.step(density, state, rng)?;
        if first.accepted { Ok(first) } else { self.step(density, state, rng) }
    }
}

#[test]
fn a_rule_that_never_rejects_is_caught() {
    let walk = Metropolis::new(1, RandomWalk::new(1, Some(Metric::Diagonal(vec![3.0]))));
    assert!(error(1, SOUND, Persistent(walk)) > LIMIT);
}

#[test]
fn a_metric_and_its_transpose_give_its_variances() {
    for metric in [1, 7, 8, 19].into_iter().flat_map(metrics) {
        let n = metric.dimension();
        for (at, variance) in metric.variances().into_iter().enumerate() {
            let (mut axis, mut row, mut column) = (vec![0.0; n], vec![0.0; n], vec![0.0; n]);
            axis[at] = 1.0;
            metric.add_transposed_product(&mut row, 2.0, &axis);
            metric.add_product(&mut column, 0.5, &row);
            assert!((column[at] - variance).abs() < 1e-14, "{metric:?}");
        }
    }
}
