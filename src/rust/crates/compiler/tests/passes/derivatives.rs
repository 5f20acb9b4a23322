//! Derivatives against closed forms, at the points where a careless one is NaN.

use ergodic_compiler::derive::gradient;
use ergodic_compiler::optimise::optimise;
use ergodic_math::Function;

use crate::model::{Model, assert_result, count_buffers, count_loops};

const LEN: usize = 20;

#[test]
fn unselected_elements_contribute_nothing() {
    let program = Model::program(|m| {
        let (x, zero) = (m.input, m.float(0.0));
        let roots = m.map(LEN, [x], |b, [x]| b.sqrt(x));
        let chosen = m.map(LEN, [x, roots], |b, [x, root]| {
            let (test, square) = (b.lt(zero, x), b.mul(x, x));
            let other = b.neg(square);
            b.select(test, root, other)
        });
        // A second reader keeps the roots in their buffer.
        let (total, first) = (m.sum(LEN, chosen), m.int(0));
        let root = m.load(roots, first);
        m.add(total, root)
    });
    let mut slopes = [0.25, 2.0].repeat(LEN / 2);
    slopes[0] = 0.5;
    assert_result(&program, &[4.0, -1.0].repeat(LEN / 2), 12.0, &slopes);
}

#[test]
fn zero_counts_at_zero_rates_are_flat() {
    let program = Model::program(|m| {
        let (rate, y) = (m.parameter(0), m.data(&[0.0, 2.0].repeat(LEN / 2)));
        let exposure = m.data(&[0.0, 1.0].repeat(LEN / 2));
        let terms = m.map(LEN, [y, exposure], |b, [y, exposure]| {
            let mean = b.mul(rate, exposure);
            let log = b.log(mean);
            let term = b.scale(y, log);
            b.sub(term, mean)
        });
        m.sum(LEN, terms)
    });
    assert_result(&program, &[1.5], 10.0 * (2.0 * 1.5f64.ln() - 1.5), &[10.0 / 3.0]);
}

#[test]
fn a_root_of_a_constant_zero_is_flat() {
    let program = Model::program(|m| {
        let (scale, power) = (m.parameter(0), m.parameter(1));
        let distances = m.data(&[0.0, 4.0].repeat(LEN / 2));
        let terms = m.map(LEN, [distances], |b, [distance]| {
            let ratio = b.div(distance, scale);
            let (root, raised) = (b.sqrt(ratio), b.call(Function::Pow, &[ratio, power]));
            b.add(root, raised)
        });
        m.sum(LEN, terms)
    });
    assert_result(&program, &[1.0, 0.5], 40.0, &[-20.0, 20.0 * 4f64.ln()]);
}

#[test]
fn a_zeroth_power_is_flat_in_its_base() {
    let program = Model::program(|m| {
        let (base, power) = (m.parameter(0), m.parameter(1));
        let power = m.detach(power);
        m.call(Function::Pow, &[base, power])
    });
    assert_result(&program, &[0.0, 0.0], 1.0, &[0.0, 0.0]);
    assert_result(&program, &[0.0, 1.0], 0.0, &[1.0, 0.0]);
}

#[test]
fn each_function_has_its_own_partial_derivatives() {
    for &function in Function::ALL {
        let at = &[0.7, 1.3, 2.1, 0.0][..function.arity()];
        let program = Model::program(|m| {
            let args: Vec<_> = (0..at.len() as i64).map(|k| m.parameter(k)).collect();
            m.call(function, &args)
        });
        let slopes: Vec<_> = (0..at.len()).map(|k| function.partial(k, at)).collect();
        if function.eval(at).is_finite() {
            assert_result(&program, at, function.eval(at), &slopes);
        }
    }
}

#[test]
fn a_sum_is_differentiated_in_its_own_loop() {
    let y: Vec<_> = (0..LEN).map(|i| i as f64 / 10.0).collect();
    // The outer logarithm hides the sum's adjoint until the loop has run.
    for is_logged in [false, true] {
        let program = Model::program(|m| {
            let (rate, y) = (m.parameter(0), m.data(&y));
            let terms = m.map(LEN, [y], |b, [y]| {
                let product = b.mul(rate, y);
                b.call(Function::Cosh, &[product])
            });
            let total = m.sum(LEN, terms);
            if is_logged { m.log(total) } else { total }
        });
        let total: f64 = y.iter().map(|y| (0.3 * y).cosh()).sum();
        let slope: f64 = y.iter().map(|y| y * (0.3 * y).sinh()).sum();
        let (value, slope) = if is_logged { (total.ln(), slope / total) } else { (total, slope) };
        assert_result(&program, &[0.3], value, &[slope]);
        let derivative = gradient(&optimise(program), 1, true);
        assert_eq!((count_loops(&derivative), count_buffers(&derivative)), (1, 0), "{derivative}");
    }
}
