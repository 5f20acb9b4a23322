//! Draws, sampling and sorting.

use std::collections::HashSet;

use ergodic_compiler::ir::{Facts, MAX_LEN, Routine, Source, Stmt, Storage};
use ergodic_compiler::{Code, Replay};
use ergodic_math::{Rng, Standard};

use super::{WAYS, assert_gives, call, fixed, instance};

/// Gives `count` results of a routine on `len` elements, of which the input holds `given`.
fn routine(routine: Routine, given: usize, len: i64, count: usize) -> Code {
    fixed(given, count, |b, input, output| {
        let out = b.buffer(Storage::Scratch, Facts::UNKNOWN);
        let (out_len, input_len) = (b.int(count as i64), b.int(len));
        b.push(Stmt::Routine { routine, out, out_len, input, input_len });
        b.repeat(out_len, |b, i| {
            let x = b.load(out, i);
            b.store(output, i, x);
        });
    })
}

#[test]
fn draws_are_those_of_the_generator_itself() {
    let code = fixed(0, 1000, |b, _, output| {
        let (count, always) = (b.int(1000), b.bool(true));
        b.repeat(count, |b, i| {
            let x = b.draw(Source::Standard(Standard::Normal), vec![always], Facts::UNKNOWN);
            b.store(output, i, x);
        });
    });
    let mut rng = Rng::new(1, 0);
    assert_gives(&code, &[], 1, &Ok((0..1000).map(|_| rng.normal()).collect()));
}

#[test]
fn order_is_stable_with_nan_last() {
    let input = [2.0, f64::NAN, 0.0, -0.0, 2.0, -f64::NAN, f64::NEG_INFINITY];
    let expected = vec![6.0, 2.0, 3.0, 0.0, 4.0, 1.0, 5.0];
    assert_gives(&routine(Routine::Order, 7, 7, 7), &input, 1, &Ok(expected));
}

#[test]
fn samples_have_the_right_probabilities() {
    const TRIALS: usize = 10_000;
    let weights = [0.0, 1.0, 3.0, 0.0, 4.0, 0.0];
    for (replace, weighted, count) in
        [(true, true, 1), (true, true, 2), (false, true, 2), (true, false, 2), (false, false, 2)]
    {
        let code = routine(Routine::Sample { replace, weighted }, 6, 6, count);
        let (mut instance, mut rng, mut out) = (instance(&code, WAYS[5]), Rng::new(7, 0), [0.0; 2]);
        let mut seen = [[0.0; 6]; 6];
        for _ in 0..TRIALS {
            instance.call(&[&weights], 1, &mut out[..count], &mut rng).unwrap();
            seen[out[0] as usize][out[1] as usize] += 1.0 / TRIALS as f64;
        }
        let p = weights.map(|weight| if weighted { weight / 8.0 } else { 1.0 / 6.0 });
        for (i, j) in (0..36).map(|at| (at / 6, at % 6)) {
            let second = match (count, replace) {
                (1, _) => f64::from(j == 0),
                (_, true) => p[j],
                (_, false) => f64::from(i != j) * p[j] / (1.0 - p[i]),
            };
            let exact = p[i] * second;
            let error = (exact * (1.0 - exact) / TRIALS as f64).sqrt();
            assert!((seen[i][j] - exact).abs() <= 4.0 * error, "{replace} {weighted} {i} {j}");
        }
    }
}

#[test]
fn a_small_sample_is_the_start_of_a_large_one_and_needs_no_long_buffer() {
    let sample = |len, count| {
        let code = routine(Routine::Sample { replace: false, weighted: false }, 0, len, count);
        call(&mut instance(&code, WAYS[5]), &[], 1).unwrap()
    };
    assert_eq!(sample(20_000, 600), sample(20_000, 20_000)[..600]);
    let distinct: HashSet<_> = sample(MAX_LEN, 1000).into_iter().map(|x| x as i64).collect();
    assert_eq!(distinct.len(), 1000);
}

#[test]
fn a_replay_supplies_samples() {
    struct Echo;
    impl Replay for Echo {
        fn draw(&mut self, _: Source, _: &[f64]) -> f64 {
            unreachable!("the program only samples")
        }

        fn sample(&mut self, len: usize, replace: bool, weights: Option<&[f64]>, out: &mut [f64]) {
            out.copy_from_slice(&[len as f64, f64::from(replace), weights.unwrap()[1]]);
        }
    }
    let code = routine(Routine::Sample { replace: true, weighted: true }, 2, 2, 3);
    for way in WAYS {
        let mut out = [0.0; 3];
        instance(&code, way).replay(&[&[1.0, 5.0]], 1, &mut out, &mut Echo).unwrap();
        assert_eq!(out, [2.0, 1.0, 5.0]);
    }
}
