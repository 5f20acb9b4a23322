//! Every way of running a random program gives the same results.

use ergodic_compiler::ir::Source;
use ergodic_compiler::{Fault, Instance, Replay};
use ergodic_math::Rng;

use super::generator::{COLUMNS, MAX_ROWS, numbers, random_code};
use super::{WAYS, assert_same, call, instance};

/// Its draws show their order and their arguments.
struct Counter(f64);

impl Replay for Counter {
    fn draw(&mut self, _: Source, args: &[f64]) -> f64 {
        self.0 += 1.0;
        self.0.sin() + args.iter().sum::<f64>()
    }

    fn sample(&mut self, _: usize, _: bool, _: Option<&[f64]>, _: &mut [f64]) {
        unreachable!("the generator does not sample");
    }
}

fn replay(instance: &mut Instance, input: &[f64], rows: usize) -> Result<Vec<f64>, Fault> {
    let mut output = vec![f64::NAN; instance.executable().signature().output.len(rows)];
    instance.replay(&[input], rows, &mut output, &mut Counter(0.0)).map(|()| output)
}

/// `ERGODIC_PROGRAMS` sets how many are tried.
#[test]
fn engines_agree_on_random_programs() {
    let count = std::env::var("ERGODIC_PROGRAMS").map_or(40, |count| count.parse().unwrap());
    let (mut finished, mut raised) = (0, 0);
    for seed in 0..count {
        let (code, mut rng) = (random_code(seed), Rng::new(seed, 1));
        code.value.verify().unwrap();
        let mut instances = WAYS.map(|way| instance(&code, way));
        for rows in [1 + rng.below(MAX_ROWS), 1, 8 + 8 * rng.below(3), 2 + rng.below(40)] {
            let input = numbers(&mut rng, COLUMNS * rows, seed % 2 == 0);
            let replayed = instances.each_mut().map(|instance| replay(instance, &input, rows));
            let drawn = instances.each_mut().map(|instance| call(instance, &input, rows));
            for (at, way) in WAYS.iter().enumerate() {
                let context = format!("seed {seed}, {rows} rows, {way:?}");
                assert_same(&replayed[at], &replayed[0], &context);
                assert_same(&drawn[at], &drawn[at - at % 2], &context);
            }
            *if replayed[0].is_ok() { &mut finished } else { &mut raised } += 1;
        }
    }
    assert!(finished > 2 * count && raised > 0, "{finished} finished and {raised} raised");
}
