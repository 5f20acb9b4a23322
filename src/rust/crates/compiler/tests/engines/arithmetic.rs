//! Single operations, at their edges.

use std::sync::Arc;

use ergodic_compiler::ir::{Binary, Builder, Compare, Facts, NA, Op, Storage, Type, Unary, Var};
use ergodic_compiler::{Code, Derivatives, Engine, Evaluation, Extent, Vectorising};
use ergodic_math::{Function, Rng};

use super::{WAYS, assert_gives, call, code, executable, fixed, instance, program};

const INF: f64 = f64::INFINITY;
const EDGES: [f64; 14] =
    [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -3.0, 5e-324, 1e300, -1e300, INF, -INF, f64::NAN, NA];

/// Applies `f` to each pair of neighbours in the input.
fn on_pairs(f: impl FnOnce(&mut Builder, Var, Var) -> Var) -> Code {
    code(Extent::per_row(2), Extent::per_row(1), |b, input, output| {
        let rows = b.emit(Op::Rows);
        b.repeat(rows, |b, i| {
            let first = b.times_int(i, 2);
            let second = b.plus_int(first, 1);
            let (x, y) = (b.load(input, first), b.load(input, second));
            let value = f(b, x, y);
            let float = match b.ty(value) {
                Type::Float => value,
                Type::Int => b.widen(value),
                Type::Bool => b.indicator(value),
            };
            b.store(output, i, float);
        });
    })
}

fn assert_on_edges(code: &Code, expected: impl Fn(f64, f64) -> f64) {
    let pairs: Vec<_> = EDGES.iter().flat_map(|&x| EDGES.map(|y| [x, y])).collect();
    let expected = pairs.iter().map(|&[x, y]| expected(x, y)).collect();
    assert_gives(code, pairs.as_flattened(), pairs.len(), &Ok(expected));
}

#[test]
fn operations_follow_their_definitions() {
    use Binary::{Add, Div, Max, Min, Mul, Scale, Sub};
    use Unary::{Abs, Ceil, Floor, IsNa, Neg, Round, Sqrt, ToInt, Trunc};
    for op in [Add, Sub, Mul, Div, Scale, Max, Min] {
        assert_on_edges(&on_pairs(|b, x, y| b.emit(Op::Binary(op, x, y))), |x, y| {
            op.on_floats(x, y)
        });
    }
    for op in [Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round, ToInt, IsNa] {
        let code = on_pairs(|b, x, _| b.emit(Op::Unary(op, x)));
        assert_on_edges(&code, |x, _| op.apply(x.into()).to_f64());
    }
    for op in [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le, Compare::Unordered] {
        let code = on_pairs(|b, x, y| b.emit(Op::Compare(op, x, y)));
        assert_on_edges(&code, |x, y| f64::from(op.holds(x, y)));
    }
}

#[test]
fn integers_divide_exactly() {
    for divisor in [0, 1, 2, 3, 7, 64, 1000, i32::MAX.into(), (1 << 40) + 1] {
        let near = [1, 2, 1000].into_iter().flat_map(|k| [k * divisor, k * divisor + divisor / 2]);
        let dividends: Vec<i64> =
            near.flat_map(|n: i64| [(n - 1).max(0), n]).chain([1 << 52]).collect();
        let input: Vec<_> = dividends.iter().flat_map(|&n| [n as f64, divisor as f64]).collect();
        for (op, is_constant) in [(Binary::Div, true), (Binary::Rem, true), (Binary::Rem, false)] {
            let code = on_pairs(|b, x, y| {
                let (x, y) =
                    (b.truncate(x), if is_constant { b.int(divisor) } else { b.truncate(y) });
                b.emit(Op::Binary(op, x, y))
            });
            let exact = if op == Binary::Div { i64::checked_div } else { i64::checked_rem };
            let expected =
                dividends.iter().map(|&n| exact(n, divisor).unwrap_or(0) as f64).collect();
            assert_gives(&code, &input, dividends.len(), &Ok(expected));
        }
    }
}

#[test]
fn inlined_functions_are_within_a_few_last_places_of_the_library() {
    let mut rng = Rng::new(3, 0);
    let mut points = EDGES.to_vec();
    points.extend([
        1.0,
        700.0,
        709.7,
        709.9,
        -700.0,
        -708.5,
        -745.0,
        -745.2,
        -746.0,
        -747.0,
        f64::MAX,
    ]);
    for _ in 0..20_000 {
        let z = rng.normal();
        points.extend([z, 300.0 * z, 1.0 + z / 100.0, 1.0 + z * 1e-9, (200.0 * z).exp()]);
    }
    let input: Vec<_> = points.iter().flat_map(|&x| [x, x]).collect();
    for (function, places) in [(Function::Exp, 2), (Function::Log, 2), (Function::Logistic, 4)] {
        let code = on_pairs(|b, x, _| b.call(function, &[x]));
        let mut native = instance(&code, (Engine::Native, Vectorising::Never));
        for (&x, got) in points.iter().zip(call(&mut native, &input, points.len()).unwrap()) {
            let exact = function.eval(&[x]);
            let places = if exact == exact.trunc() && exact.abs() <= 1.0 && x.abs() <= 1.0 {
                0
            } else {
                places
            };
            let is_close = got.to_bits().abs_diff(exact.to_bits()) <= places;
            assert!(
                is_close || (got.is_nan() && exact.is_nan()),
                "{function:?}({x}): {got}, {exact}"
            );
        }
    }
}

#[test]
fn each_program_of_a_function_gets_its_own_slices() {
    let square = |with_value, with_gradient| {
        program(|b, input, output| {
            let (first, gradient) = (b.int(0), b.buffer(Storage::Gradient, Facts::UNKNOWN));
            let x = b.load(input, first);
            for (is_wanted, buf, op) in
                [(with_value, output, Binary::Mul), (with_gradient, gradient, Binary::Add)]
            {
                if is_wanted {
                    let value = b.emit(Op::Binary(op, x, x));
                    b.store(buf, first, value);
                }
            }
        })
    };
    let derivatives =
        Some(Derivatives { with_value: square(true, true), alone: square(false, true) });
    let code = Code { value: square(true, false), derivatives, ..fixed(1, 1, |_, _, _| {}) };
    for way in WAYS {
        let (mut instance, mut gradient, rng) = (instance(&code, way), [0.0], &mut Rng::new(0, 0));
        assert_eq!(instance.value_and_gradient(&[&[3.0]], &mut gradient, rng), Ok(9.0));
        assert_eq!(gradient, [6.0]);
        instance.gradient(&[&[4.0]], &mut gradient, rng).unwrap();
        assert_eq!((gradient, call(&mut instance, &[5.0], 1)), ([8.0], Ok(vec![25.0])));
    }
}

#[test]
fn the_engine_is_native_only_with_the_jit_feature() {
    let code = fixed(0, 0, |_, _, _| {});
    let engine = |asked| executable(&code, (asked, Vectorising::Never)).engine();
    assert_eq!(engine(Engine::Native) == Engine::Native, cfg!(feature = "jit"));
    assert_eq!(engine(Engine::Interpreter), Engine::Interpreter);
}

#[test]
fn an_evaluation_leaves_its_buffers_to_be_read() {
    let mut b = Builder::new(Vec::new(), false);
    let len = b.int(100);
    let table = b.tabulate(len, |b, i| b.widen(i));
    let evaluation = Evaluation::of(&b.finish(), Arc::new(|| false)).unwrap();
    assert!(evaluation.buffer(table).iter().copied().eq((0..100).map(f64::from)));
}
