//! Special functions against R's values, and their derivatives against differences.

use ergodic_math::{Function, Function::*, Rng};

fn agrees(actual: f64, expected: f64, tolerance: f64) -> bool {
    actual == expected
        || (actual.is_nan() && expected.is_nan())
        || (expected.is_finite() && (actual - expected).abs() <= tolerance * expected.abs())
}

/// Calls a function as generated code does.
fn call(function: Function, a: &[f64]) -> f64 {
    use std::mem::transmute;
    type Code = *const u8;
    let code = function.pointer();
    // SAFETY: `pointer` promises a C function of `arity` doubles.
    unsafe {
        match function.arity() {
            1 => transmute::<Code, extern "C" fn(f64) -> f64>(code)(a[0]),
            2 => transmute::<Code, extern "C" fn(f64, f64) -> f64>(code)(a[0], a[1]),
            3 => transmute::<Code, extern "C" fn(f64, f64, f64) -> f64>(code)(a[0], a[1], a[2]),
            _ => transmute::<Code, extern "C" fn(f64, f64, f64, f64) -> f64>(code)(
                a[0], a[1], a[2], a[3],
            ),
        }
    }
}

#[test]
fn values_agree_with_r_however_they_are_called() {
    let mut untested = Function::ALL.to_vec();
    let mut failures = Vec::new();
    for line in include_str!("reference/values.txt").lines() {
        let (name, numbers) = line.split_once(' ').unwrap();
        let function = *Function::ALL.iter().find(|f| format!("{f:?}") == name).unwrap();
        untested.retain(|&f| f != function);
        let mut at: Vec<f64> = numbers.split(' ').map(|x| x.parse().unwrap()).collect();
        let expected = at.pop().unwrap();
        let mut mapped = [0.0];
        function.map(&mut mapped, &at.chunks(1).collect::<Vec<_>>());
        for actual in [function.eval(&at), call(function, &at), mapped[0]] {
            if !agrees(actual, expected, 2e-12) {
                failures.push(format!("{line}: {actual:e}"));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert_eq!(untested, []);
}

/// Points where a function is smooth, chosen to reach each of its methods.
fn smooth_points(function: Function) -> Vec<Vec<f64>> {
    let both_tails = |points: &[&[f64]]| {
        points.iter().flat_map(|at| [0.0, 1.0].map(|upper| [at, &[upper][..]].concat())).collect()
    };
    let points: &[&[f64]] = match function {
        Log1mExp | QnormLog => &[&[-0.01], &[-1.0], &[-40.0]],
        Asin | Acos | Atanh | Qnorm => &[&[0.02], &[0.6]],
        Log | Log2 | Log10 | Acosh => &[&[1.3], &[50.0]],
        Log1p | Tan | Tanh | Logistic | Pnorm => &[&[-0.4], &[2.3]],
        LogPnorm => &[&[-300.0], &[-1.0], &[6.0]],
        Atan2 | Pow | Mod | IntDiv => &[&[2.3, 0.7], &[0.4, -1.7]],
        RoundDigits | Signif => &[&[2.71, 1.0]],
        Lbeta | LogRising => &[&[0.3, 0.1], &[2.5, 40.0], &[1e12, 3.0]],
        Choose => &[&[7.3, 3.0], &[2.0, 5.0], &[-2.6, 4.0], &[60.3, 35.0], &[3.3, 33.0]],
        Lchoose => &[&[7.3, 3.0], &[-2.6, 4.0], &[60.3, 35.0], &[3.3, 33.0]],
        LogDgamma => &[&[0.4, 0.3, 2.0], &[90.0, 40.0, 3.0]],
        LogDbeta => &[&[0.2, 0.3, 2.0], &[0.6, 40.0, 90.0]],
        LogDpois => &[&[0.0, 2.5], &[40.0, 31.0]],
        LogDbinom => &[&[0.0, 5.0, 0.3], &[5.0, 5.0, 0.3], &[40.0, 90.0, 0.6]],
        LogDnbinom => &[&[0.0, 0.4, 3.0], &[40.0, 25.0, 31.0]],
        LogPt => &[&[-45.0, 0.6], &[0.0, 4.0], &[0.3, 2.0], &[5.0, 80.0]],
        Qt => &[&[-30.0, 2.5], &[-0.2, 9.0]],
        LogPgamma => {
            return both_tails(&[
                &[0.4, 1e-6],
                &[2.0, 3.0],
                &[9.0, 2.0],
                &[140.0, 150.0],
                &[300.0, 150.0],
            ]);
        }
        LogPbeta => {
            return both_tails(&[
                &[0.1, 1e-4, 2.0],
                &[0.3, 2.0, 3.0],
                &[0.9, 4.5, 0.5],
                &[0.42, 200.0, 300.0],
            ]);
        }
        Qgamma => return both_tails(&[&[-0.4, 0.5], &[-20.0, 200.0]]),
        Qbeta => return both_tails(&[&[-0.4, 0.5, 2.0], &[-9.0, 30.0, 8.0]]),
        Qpois => return both_tails(&[&[-1.0, 4.0]]),
        Qbinom | Qnbinom => return both_tails(&[&[-1.0, 9.0, 0.3]]),
        _ => &[&[-2.6], &[0.3], &[5.2], &[20.0]],
    };
    points.iter().map(|at| at.to_vec()).collect()
}

#[test]
fn partials_agree_with_differences() {
    for &function in Function::ALL {
        for at in smooth_points(function) {
            for i in 0..at.len() {
                let actual = function.partial(i, &at);
                let is_discrete = match function {
                    LogDgamma | LogDbeta => false,
                    LogDpois | LogDnbinom => i == 0,
                    LogDbinom => i < 2,
                    // The other functions of three or more arguments end with a flag.
                    _ => at.len() > 2 && i == at.len() - 1,
                };
                if is_discrete {
                    assert_eq!(actual, 0.0);
                    continue;
                }
                let step = 3e-5 * if at[i] == 0.0 { 1.0 } else { at[i].abs() };
                let moved = |steps: f64| {
                    let mut at = at.clone();
                    at[i] += steps * step;
                    function.eval(&at)
                };
                let expected =
                    (8.0 * (moved(1.0) - moved(-1.0)) - (moved(2.0) - moved(-2.0))) / (12.0 * step);
                assert!(
                    agrees(actual, expected, 1e-8),
                    "{function:?}{at:?} in {i}: {actual} against {expected}"
                );
            }
        }
    }
}

#[test]
fn derivatives_survive_far_tails() {
    // The exponential distribution's log survival is -x, and its shape derivative log(x) + gamma.
    assert!(agrees(LogPgamma.partial(0, &[1e15, 1.0, 1.0]), -1.0, 1e-13));
    assert!(agrees(
        LogPgamma.partial(1, &[1e15, 1.0, 1.0]),
        1e15f64.ln() + 0.577_215_664_901_533,
        1e-13
    ));
    assert!(agrees(LogPnorm.partial(0, &[-1e100]), 1e100, 1e-13));
    assert!(agrees(LogPt.partial(0, &[-1e200, 3.0]), 3e-200, 1e-12));
}

#[test]
fn quantiles_invert_distribution_functions() {
    for shape in [0.3, 2.5, 99.0, 1e5] {
        for log_p in [-1e-50, -0.3, -5.0, -100.0] {
            for upper in [0.0, 1.0] {
                let x = Qgamma.eval(&[log_p, shape, upper]);
                assert!(agrees(LogPgamma.eval(&[x, shape, upper]), log_p, 1e-11));
            }
            assert!(agrees(LogPt.eval(&[Qt.eval(&[log_p, shape]), shape]), log_p, 1e-11));
        }
    }
    for k in (0..40).map(f64::from) {
        assert_eq!(Qpois.eval(&[LogPgamma.eval(&[4.0, k + 1.0, 1.0]), 4.0, 0.0]), k);
    }
    assert!(agrees(LogPnorm.eval(&[QnormLog.eval(&[-1e6])]), -1e6, 1e-15));
}

#[test]
fn missing_values_keep_their_payload() {
    let missing = f64::from_bits(f64::NAN.to_bits() | 1954);
    for &function in Function::ALL {
        for i in 0..function.arity() {
            let mut at = [0.5; 4];
            at[i] = missing;
            let value = function.eval(&at);
            assert!(value.is_nan() && value.to_bits() as u32 == 1954, "{function:?}");
        }
    }
}

/// A panic would abort R, and a loop without end would hang it.
#[test]
fn wild_arguments_give_valid_results_or_nan() {
    let sizes =
        [0.0, 5e-324, 1e-300, 1e-17, 0.5, 1.0, 3.0, 100.0, 1e17, 1e300, f64::MAX, f64::INFINITY];
    let mut rng = Rng::new(1, 0);
    for &function in Function::ALL {
        for _ in 0..400 {
            let at = [0; 4].map(|_| sizes[rng.below(sizes.len())] * [1.0, 1.0, -1.0][rng.below(3)]);
            let value = function.eval(&at);
            function.partial(rng.below(function.arity()), &at);
            let range = match function {
                LogPgamma | LogPbeta | LogPt | LogPnorm => f64::NEG_INFINITY..=0.0,
                Qbeta | Pnorm | Logistic => 0.0..=1.0,
                Qgamma | Qpois | Qbinom | Qnbinom => 0.0..=f64::INFINITY,
                _ => continue,
            };
            assert!(value.is_nan() || range.contains(&value), "{function:?}{at:?} is {value}");
        }
    }
}
