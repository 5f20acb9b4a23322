//! The optimiser reaches the shapes that speed depends on, and keeps the results.

use ergodic_compiler::derive::gradient;
use ergodic_compiler::ir::{Facts, Program, Stmt};
use ergodic_compiler::optimise::optimise;
use ergodic_math::Function::{Exp, Lgamma, Log, Log1p, Logistic, Softplus};

use crate::Function;
use crate::model::{Model, assert_result, count, count_buffers, count_calls, count_loops};

const LEN: usize = 200;

fn series(frequency: f64, offset: f64) -> Vec<f64> {
    (0..LEN).map(|i| offset + (frequency * i as f64).sin()).collect()
}

#[test]
fn work_on_data_is_done_once() {
    let y: Vec<_> = (0..LEN).map(|i| (i % 4) as f64).collect();
    let program = Model::program(|m| {
        let (log_mean, y, one) = (m.parameter(0), m.data(&y), m.float(1.0));
        let shifted = m.map(LEN, [y], |b, [y]| b.add(y, one));
        let terms = m.map(LEN, [y, shifted], |b, [y, shifted]| {
            let (linear, mean) = (b.mul(y, log_mean), b.exp(log_mean));
            let (kernel, constant) = (b.sub(linear, mean), b.call(Lgamma, &[shifted]));
            b.sub(kernel, constant)
        });
        m.sum(LEN, terms)
    });
    let mean = 0.5f64.exp();
    let value = 150.0 - 200.0 * mean - 50.0 * 12f64.ln();
    assert_result(&program, &[0.5], value, &[300.0 - 200.0 * mean]);
    assert_eq!(count_loops(&optimise(program)), 0);
}

#[test]
fn a_table_with_other_readers_is_still_stabilised() {
    let program = Model::program(|m| {
        let (x, one) = (m.input, m.float(1.0));
        let p = m.map(LEN, [x], |b, [x]| b.call(Logistic, &[x]));
        let q = m.map(LEN, [p], |b, [p]| b.sub(one, p));
        let logs = m.map(LEN, [q], |b, [q]| b.log(q));
        let (first, second) = (m.sum(LEN, logs), m.sum(LEN, p));
        m.add(first, second)
    });
    assert_result(&program, &[800.0; LEN], -799.0 * LEN as f64, &[-1.0; LEN]);
}

#[test]
fn binary_outcomes_take_one_exponential() {
    let (x, y) = (series(1.0, 0.0), series(2.0, 0.0).iter().map(|y| y.ceil()).collect::<Vec<_>>());
    let program = Model::program(|m| {
        let (slope, x, y, one) = (m.parameter(0), m.data(&x), m.data(&y), m.float(1.0));
        let eta = m.map(LEN, [x], |b, [x]| b.mul(x, slope));
        let p = m.map(LEN, [eta], |b, [eta]| b.call(Logistic, &[eta]));
        let terms = m.map(LEN, [y, p], |b, [y, p]| {
            let (q, misses) = (b.sub(one, p), b.sub(one, y));
            let (log_p, log_q) = (b.log(p), b.log(q));
            let (first, second) = (b.scale(y, log_p), b.scale(misses, log_q));
            b.add(first, second)
        });
        m.sum(LEN, terms)
    });
    let slope = x.iter().zip(&y).map(|(x, y)| x * (y - 0.5)).sum();
    assert_result(&program, &[0.0], 0.5f64.ln() * LEN as f64, &[slope]);
    let value = optimise(program);
    assert_eq!(count_calls(&value, Softplus), 1);
    let derivative = gradient(&value, 1, true);
    let calls = [Exp, Log1p, Softplus, Logistic].map(|f| count_calls(&derivative, f));
    assert_eq!(calls, [1, 1, 0, 0]);
}

fn squared_residuals(columns: &[Vec<f64>], y: &[f64]) -> Program {
    Model::program(|m| {
        let mut residuals = m.data(y);
        for (k, column) in columns.iter().enumerate() {
            let (weight, column) = (m.parameter(k as i64), m.data(column));
            residuals = m.map(LEN, [residuals, column], |b, [residual, x]| {
                let term = b.mul(x, weight);
                b.sub(residual, term)
            });
        }
        let squares = m.map(LEN, [residuals], |b, [residual]| b.mul(residual, residual));
        m.sum(LEN, squares)
    })
}

#[test]
fn a_linear_model_is_shortened_without_losing_digits() {
    for width in [3, 20] {
        // An intercept, a copy of it, and a response far from 0.
        let mut columns = vec![vec![1.0; LEN]; 2];
        columns.extend((2..width).map(|k| series(k as f64, 0.0)));
        let (y, mut x) = (series(0.1, 1e9), vec![0.0; width]);
        x[0] = 1e9;
        let residuals: Vec<_> = y.iter().map(|y| y - 1e9).collect();
        let dot =
            |column: &Vec<f64>| column.iter().zip(&residuals).map(|(a, b)| a * b).sum::<f64>();
        let slopes: Vec<_> = columns.iter().map(|column| -2.0 * dot(column)).collect();
        let program = squared_residuals(&columns, &y);
        assert_result(&program, &x, dot(&residuals), &slopes);

        // Only the branch for extreme weights still visits each observation.
        let short = optimise(program);
        assert!(short.body.iter().all(|stmt| !matches!(stmt, Stmt::Loop(_))), "{short}");
        x[0] = f64::INFINITY;
        assert_eq!(Function::new(short, width, None).value(&x), Ok(f64::INFINITY));
    }
}

#[test]
fn a_linear_model_keeps_its_loop_for_extreme_data() {
    for extreme in [f64::INFINITY, 1e200] {
        let mut y = series(0.1, 0.0);
        y[7] = extreme;
        let program = optimise(squared_residuals(&[series(1.0, 0.0)], &y));
        assert_eq!(Function::new(program, 1, None).value(&[1.0]), Ok(f64::INFINITY));
    }
}

#[test]
fn a_recurrence_runs_in_place_and_leaves_its_logarithms_to_another_loop() {
    let program = Model::program(|m| {
        let (growth, one, zero) = (m.parameter(0), m.float(1.0), m.float(0.0));
        let (len, steps, h) =
            (m.int(LEN as i64), m.int(LEN as i64 - 1), m.map(LEN, [], |_, []| one));
        let h = m.duplicate(h, len);
        m.fold(steps, &[(zero, Facts::UNKNOWN)], |b, t, total| {
            let (previous, next) = (b.load(h, t), b.plus_int(t, 1));
            let (value, copy) = (b.mul(previous, growth), b.duplicate(h, len));
            b.store(copy, next, value);
            b.push(Stmt::Copy { to: h, from: copy, len });
            let log = b.log(value);
            vec![b.add(total[0], log)]
        })[0]
    });
    let exponent = (LEN * (LEN - 1) / 2) as f64;
    assert_result(&program, &[1.01], exponent * 1.01f64.ln(), &[exponent / 1.01]);
    let optimised = optimise(program);
    assert_eq!(count(&optimised, |stmt| matches!(stmt, Stmt::Copy { .. })), 0);
    let last = optimised.body.iter().rfind(|stmt| matches!(stmt, Stmt::Loop(_))).unwrap().clone();
    let last = Program { body: vec![last], ..optimised };
    assert_eq!((count_calls(&last, Log), count(&last, |stmt| stmt.writes().is_some())), (1, 0));
}

#[test]
fn a_linear_recurrence_gives_the_same_in_strides() {
    let u = series(0.7, 0.2);
    let program = Model::program(|m| {
        let (decay, start, len, u) =
            (m.parameter(0), m.parameter(1), m.int(LEN as i64 - 1), m.data(&u));
        m.fold(len, &[(start, Facts::UNKNOWN)], |b, t, h| {
            let (kept, term) = (b.mul(h[0], decay), b.load(u, t));
            vec![b.sub(term, kept)]
        })[0]
    });
    for decay in [0.0, 0.98, -1.01] {
        let step = |(h, slope): (f64, f64), u: &f64| (u - decay * h, -h - decay * slope);
        let (value, slope) = u[..LEN - 1].iter().fold((0.5, 0.0), step);
        assert_result(&program, &[decay, 0.5], value, &[slope, (-decay).powi(LEN as i32 - 1)]);
    }
}

#[test]
fn a_loop_on_data_alone_runs_at_compile_time() {
    let program = Model::program(|m| {
        let (len, zero, y) = (m.int(LEN as i64), m.float(0.0), m.data(&[0.5; LEN]));
        let totals = m.allocate(len);
        m.fold(len, &[(zero, Facts::UNKNOWN)], |b, index, total| {
            let element = b.load(y, index);
            let total = b.add(total[0], element);
            b.store(totals, index, total);
            vec![total]
        });
        let x = m.input;
        let terms = m.map(LEN, [x, totals], |b, [x, total]| b.mul(x, total));
        m.sum(LEN, terms)
    });
    let totals: Vec<_> = (1..=LEN).map(|i| 0.5 * i as f64).collect();
    assert_result(&program, &[1.0; LEN], totals.iter().sum(), &totals);
    let optimised = optimise(program);
    assert_eq!((count_loops(&optimised), count_buffers(&optimised)), (1, 0));
}

#[test]
fn a_long_chain_of_vectors_does_not_overflow_the_stack() {
    let program = Model::program(|m| {
        let (x, step) = (m.input, m.float(0.25));
        let last = (0..4000).fold(x, |x, _| m.map(20, [x], |b, [x]| b.add(x, step)));
        m.sum(20, last)
    });
    assert_result(&program, &[1.0; 20], 20.0 * 1001.0, &[1.0; 20]);
}
