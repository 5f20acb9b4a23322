//! What the definitions in R may ask of the compiler.

use ergodic_math::Standard;

use super::matrix::Matrix;
use super::{Args, Builtin};
use crate::front::{Attrs, Class, Context, Res, Value};
use crate::host::Mode;

/// One loop draws rows of up to this many normals.
const WIDEST_ROW: usize = 64;

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("is_fixed", "x", |cx, args| {
        let x = args.value(cx, "x")?;
        Ok(cx.truth_value(cx.is_constant(x)))
    })
    .from("ergodic"),
    Builtin::pure("usually", "test", |cx, args| {
        let test = args.value(cx, "test")?;
        let test = cx.condition(test)?;
        Ok(if cx.assume(test) { cx.truth_value(true) } else { cx.logical(test) })
    })
    .from("ergodic"),
    Builtin::syntax("only_if", |cx, call, env| {
        let [test, reason] = super::language::exprs(cx, call)?;
        let (test, reason) = (cx.operand(test, env)?, cx.operand(reason, env)?);
        let (test, reason) = (cx.condition(&test)?, cx.constant_text(&reason).unwrap_or_default());
        cx.restrict(test, &reason).map(|()| Value::Null)
    })
    .from("ergodic"),
    Builtin::pure("as_distances", "x size labels", |cx, args| {
        let (x, labels) = (args.numeric(cx, "x")?, args.value(cx, "labels")?);
        if !matches!(labels, Value::Null) {
            return Err(cx.obstacle("its points have names").mend("Drop them with `unname()`."));
        }
        Ok(x.with_attrs(Attrs { class: Class::Distances, ..Attrs::default() }).into())
    })
    .from("ergodic"),
    Builtin::random("normal_rows", "n size", normal_rows).from("ergodic"),
];

/// Each row is drawn by one iteration, so that blocks of particles can run apart.
fn normal_rows(cx: &mut Context, args: &Args) -> Res<Value> {
    let mut extent = |formal| {
        let extent = args.value(cx, formal)?;
        cx.length_from(extent, "invalid arguments")
    };
    let dim @ [rows, columns] = [extent("n")?, extent("size")?];
    cx.effects.draws += 1;
    let draw = |cx: &mut Context| {
        let is_used = cx.bool(true);
        cx.standard_draw(Standard::Normal, is_used)
    };
    let len = cx.area(&dim);
    let draws =
        match cx.at_most(columns, WIDEST_ROW).filter(|_| cx.short(len).is_none()) {
            Some(size) => cx
                .by_rows(Mode::Double, (rows, size), |cx, _| (0..size).map(|_| draw(cx)).collect()),
            None => Matrix::new(cx.generate(Mode::Double, len, |cx, _| draw(cx)), [columns, rows])
                .turned(),
        };
    Ok(draws.to_value(cx))
}
