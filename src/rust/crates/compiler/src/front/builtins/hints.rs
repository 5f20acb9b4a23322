//! What the definitions in R may ask of the compiler.

use super::Builtin;
use crate::front::{Attrs, Class, Value};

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
    Builtin::pure("as_distances", "x size labels", |cx, args| {
        let (x, labels) = (args.numeric(cx, "x")?, args.value(cx, "labels")?);
        if !matches!(labels, Value::Null) {
            return Err(cx.obstacle("its points have names").mend("Drop them with `unname()`."));
        }
        Ok(x.with_attrs(Attrs { class: Class::Distances, ..Attrs::default() }).into())
    })
    .from("ergodic"),
];
