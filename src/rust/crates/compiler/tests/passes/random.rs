//! Random programs keep their results when optimised, and their gradients match differences.

use ergodic_compiler::ir::{Stmt, any_stmt};
use ergodic_compiler::optimise::optimise;
use ergodic_math::{Rng, Standard};

use crate::generate::{PARAMETERS, program};
use crate::{Function, close};

/// `ERGODIC_SEEDS=1000..50000` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("ERGODIC_SEEDS").unwrap_or("0..150".into());
    let (start, end) = range.split_once("..").expect("a range");
    start.parse().unwrap()..end.parse().unwrap()
}

fn point(rng: &mut Rng) -> Vec<f64> {
    (0..PARAMETERS).map(|_| 2.0 * rng.standard(Standard::Uniform) - 1.0).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The central difference along a direction, unless there is a jump, a kink or a failed check.
fn difference(
    x: &[f64],
    direction: &[f64],
    mut value: impl FnMut(&[f64]) -> Option<f64>,
) -> Option<f64> {
    let mut along = |step: f64| {
        let moved: Vec<_> = x.iter().zip(direction).map(|(x, d)| x + step * d).collect();
        value(&moved).unwrap_or(f64::NAN)
    };
    let [coarse, fine] = [1e-5, 1e-6].map(|step| (along(step) - along(-step)) / (2.0 * step));
    let one_sided = (along(1e-7) - along(0.0)) / 1e-7;
    (close(coarse, fine, 1e-6) && close(one_sided, fine, 1e-5)).then_some(fine)
}

#[test]
fn optimising_keeps_values_and_errors() {
    for seed in seeds() {
        let source = program(seed);
        let optimised = optimise(source.clone());
        let [mut plain, mut fast] =
            [&source, &optimised].map(|program| Function::new(program.clone(), PARAMETERS, None));
        let mut rng = Rng::new(seed, 1);
        for x in [point(&mut rng), point(&mut rng)] {
            let (expected, found) = (plain.value(&x), fast.value(&x));
            // An iterated map may be chaotic, and then any change of rounding shows.
            let nudged = plain.value(&x.iter().map(|x| x + 1e-14).collect::<Vec<_>>());
            if matches!((&expected, nudged), (Ok(a), Ok(b)) if (a - b).abs() > 1e-10) {
                continue;
            }
            let agree = match (&expected, &found) {
                (Ok(a), Ok(b)) => close(*a, *b, 1e-9) || (a.is_nan() && b.is_nan()),
                _ => expected == found,
            };
            assert!(agree, "seed {seed}: {expected:?} became {found:?}\n{source}\n{optimised}");
        }
    }
}

#[test]
fn gradients_match_central_differences() {
    let mut compared = 0;
    for seed in seeds() {
        let source = program(seed);
        let fast = Function::with_gradient(optimise(source.clone()), PARAMETERS);
        let mut plain = Function::with_gradient(source.clone(), PARAMETERS);
        let mut rng = Rng::new(seed, 2);
        let (x, direction) = (point(&mut rng), point(&mut rng));
        let Some(fine) = difference(&x, &direction, |x| plain.value(x).ok()) else { continue };
        let expected = plain.value(&x).unwrap();
        compared += 1;
        let mut functions = Vec::new();
        if !any_stmt(&source.body, &Stmt::draws) {
            functions.extend([("vectorised", plain.vectorised()), ("both", fast.vectorised())]);
        }
        for (name, mut function) in
            [("plain", plain), ("optimised", fast)].into_iter().chain(functions)
        {
            // The second call meets whatever the first left in its buffers.
            for (value, gradient) in [function.gradient(&x), function.gradient(&x)] {
                let slope = dot(&gradient, &direction);
                assert!(close(value, expected, 1e-9), "seed {seed}, {name}: {value} {expected}");
                assert!(close(slope, fine, 1e-5), "seed {seed}, {name}: {slope} {fine}\n{source}");
            }
        }
    }
    assert!(10 * compared >= 9 * seeds().count(), "only {compared} programs were smooth");
}

/// Kernels draw a block at a time, so two programs of different shapes put a stream's draws to
/// different uses. A gradient answers to the value that is computed with it.
#[test]
fn kernels_that_draw_give_the_gradient_of_their_own_value() {
    // In these, the program with the gradient draws differently from the one without.
    let sources = seeds().chain([2616, 7745, 10504]).map(|seed| (seed, program(seed)));
    for (seed, source) in sources.filter(|it| any_stmt(&it.1.body, &Stmt::draws)) {
        let mut function = Function::with_gradient(optimise(source), PARAMETERS).vectorised();
        let mut rng = Rng::new(seed, 2);
        let (x, direction) = (point(&mut rng), point(&mut rng));
        let value = |x: &[f64]| Some(function.with_value(x).ok()?.0);
        let Some(expected) = difference(&x, &direction, value) else { continue };
        let slope = dot(&function.with_value(&x).unwrap().1, &direction);
        assert!(close(slope, expected, 1e-5), "seed {seed}: {slope} {expected}");
    }
}
