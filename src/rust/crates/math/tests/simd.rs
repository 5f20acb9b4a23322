//! Vector kernels against the scalar functions, and reductions against plain loops.

use ergodic_math::simd::{self, Isa};
use ergodic_math::{Function, Rng, log_sum_exp};

/// Special values, then numbers of ordinary and of all sizes.
fn inputs() -> Vec<f64> {
    let mut rng = Rng::new(2, 0);
    let mut x = vec![0.0, 5e-324, 1e-310, 1.0, 2.0, 709.7, 710.0, 720.0, 745.0, 746.0];
    x.extend([f64::MAX, f64::INFINITY, f64::NAN]);
    for _ in 0..1000 {
        x.extend([
            12.0 * rng.uniform(),
            (5.0 * rng.normal()).exp(),
            f64::from_bits(rng.bits() >> 1),
        ]);
    }
    x.iter().flat_map(|&x| [x, -x]).collect()
}

fn is_within_ulps(actual: f64, expected: f64, ulps: u64) -> bool {
    actual == expected
        || (actual.is_nan() && expected.is_nan())
        || actual.to_bits().abs_diff(expected.to_bits()) <= ulps
}

fn mapped(function: Function, x: &[f64], y: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; x.len()];
    function.map(&mut out, &[x, y]);
    out
}

fn vectorised() -> impl Iterator<Item = Function> {
    Function::ALL.iter().copied().filter(|function| function.is_vectorised())
}

#[test]
fn kernels_agree_with_scalar_functions() {
    let x = inputs();
    let y: Vec<f64> = x.iter().rev().copied().collect();
    for function in vectorised() {
        for (i, actual) in mapped(function, &x, &y).into_iter().enumerate() {
            let expected = function.eval(&[x[i], y[i]]);
            // Both forms err. Near their zeros, these two are differences of larger terms.
            let cancels = matches!(function, Function::Lgamma | Function::Digamma);
            let is_sum = matches!(function, Function::Pnorm | Function::LogPnorm);
            let ulps = if cancels || is_sum { 8 } else { 3 };
            assert!(
                is_within_ulps(actual, expected, ulps)
                    || cancels && (actual - expected).abs() < 1e-15,
                "{function:?}({:e}): {actual:e} against {expected:e}",
                x[i]
            );
        }
    }
}

#[test]
fn kernels_hold_without_fused_multiply_add() {
    let isa = Isa::BASELINE;
    for x in inputs() {
        for (actual, function) in [
            (isa.exp(x), Function::Exp),
            (isa.expm1(x), Function::Expm1),
            (isa.log(x), Function::Log),
            (isa.log1p(x), Function::Log1p),
            (isa.softplus(x), Function::Softplus),
            (isa.logistic(x), Function::Logistic),
            (isa.tanh(x), Function::Tanh),
            (isa.log1m_exp(x), Function::Log1mExp),
        ] {
            assert!(is_within_ulps(actual, function.eval(&[x]), 3), "{function:?}({x:e})");
        }
    }
}

#[test]
fn results_do_not_depend_on_position_or_neighbours() {
    let x = &inputs()[..100];
    for function in vectorised() {
        let whole = mapped(function, x, &[1.7; 100]);
        for length in 0..36 {
            for start in [0, 7, 26] {
                let part = mapped(function, &x[start..][..length], &[1.7]);
                assert!(
                    part.iter().zip(&whole[start..]).all(|(&a, &b)| is_within_ulps(a, b, 0)),
                    "{function:?}"
                );
            }
        }
    }
}

#[test]
fn whole_powers_are_exact() {
    assert_eq!(
        mapped(Function::Pow, &[3.0, 10.0, -2.0, 49.0], &[3.0, 5.0, 3.0, 0.5]),
        [27.0, 1e5, -8.0, 7.0]
    );
}

#[test]
fn reductions_see_every_element_once() {
    for n in 0..110 {
        let x: Vec<f64> = (0..n).map(|i| f64::from(i * 37 % 101 - 50)).collect();
        assert_eq!(simd::sum(&x), x.iter().sum::<f64>());
        assert_eq!(simd::dot(&x, &x), x.iter().map(|x| x * x).sum::<f64>());
        assert_eq!(simd::max(&x), x.iter().copied().fold(f64::NEG_INFINITY, f64::max));
        assert_eq!(simd::min(&x), x.iter().copied().fold(f64::INFINITY, f64::min));
        let mut y = x.clone();
        simd::axpy(&mut y, 2.0, &x);
        assert!(y.iter().zip(&x).all(|(&y, &x)| y == 3.0 * x));
        for i in 0..x.len() {
            let mut x = x.clone();
            x[i] = f64::NAN;
            assert!(simd::max(&x).is_nan() && simd::min(&x).is_nan());
        }
    }
}

#[test]
fn log_sum_exp_neither_overflows_nor_underflows() {
    for level in [-1e4, 0.0, 1e4] {
        assert!((log_sum_exp(&[level; 3000]) - level - 3000f64.ln()).abs() < 1e-11);
    }
    assert_eq!(log_sum_exp(&[]), f64::NEG_INFINITY);
    assert_eq!(log_sum_exp(&[f64::NEG_INFINITY; 2]), f64::NEG_INFINITY);
    assert_eq!(log_sum_exp(&[f64::NEG_INFINITY, 2.0]), 2.0);
    assert_eq!(log_sum_exp(&[f64::INFINITY, 2.0]), f64::INFINITY);
    assert!(log_sum_exp(&[f64::NAN, 2.0]).is_nan());
}
