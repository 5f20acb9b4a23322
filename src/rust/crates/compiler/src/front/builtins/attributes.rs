//! Lengths, dimensions, names and types: asking for them and changing them.

use std::rc::Rc;

use super::{Args, Builtin};
use crate::front::{Array, Attrs, Class, Context, List, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Op, Unary};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("length", "x", |cx, args| {
        let x = args.value(cx, "x")?;
        let len = cx.length(x)?;
        Ok(cx.count_value(len))
    }),
    Builtin::pure("dim", "x", dim),
    Builtin::pure("dim<-", "x value", set_dim),
    Builtin::pure("names", "x", |cx, args| {
        let x = args.value(cx, "x")?;
        let names = cx.names(x)?;
        cx.names_value(&names)
    }),
    Builtin::pure("names<-", "x value", set_names),
    Builtin::pure("dimnames", "x", |cx, args| {
        let x = args.atomic(cx, "x")?;
        let each =
            x.attrs.dimnames.iter().map(|names| cx.names_value(names)).collect::<Res<Vec<_>>>()?;
        Ok(if each.is_empty() { Value::Null } else { List::new(each).into() })
    }),
    Builtin::pure("dimnames<-", "x value", |cx, args| {
        let (x, value) = (args.atomic(cx, "x")?, args.value(cx, "value")?);
        Ok(cx.with_dimnames(&x, value)?.into())
    }),
    Builtin::pure("rownames", "x", |cx, args| axis_names(cx, args, 0)),
    Builtin::pure("colnames", "x", |cx, args| axis_names(cx, args, 1)),
    Builtin::pure("rownames<-", "x value", |cx, args| set_axis_names(cx, args, 0)),
    Builtin::pure("colnames<-", "x value", |cx, args| set_axis_names(cx, args, 1)),
    Builtin::pure("unname", "obj", |cx, args| match args.value(cx, "obj")? {
        Value::List(list) if list.class.is_plain() => Ok(List::new(list.items.clone()).into()),
        Value::Null => Ok(Value::Null),
        x => cx.atomic(x).map(|x| x.with_dim(&x.attrs.dim).into()),
    }),
    Builtin::pure("levels", "x", |cx, args| match args.value(cx, "x")?.class() {
        Class::Factor(levels) => Ok(Value::Array(levels)),
        _ => args.atomic(cx, "x").map(|_| Value::Null),
    }),
    Builtin::pure("as.numeric", "x", |cx, args| convert(cx, args, Mode::Double)),
    Builtin::pure("as.double", "x", |cx, args| convert(cx, args, Mode::Double)),
    Builtin::pure("as.integer", "x", |cx, args| convert(cx, args, Mode::Integer)),
    Builtin::pure("as.logical", "x", |cx, args| convert(cx, args, Mode::Logical)),
    Builtin::pure("as.character", "x", |cx, args| convert(cx, args, Mode::Text)),
    Builtin::pure("as.vector", "x mode", |cx, args| match args.text(cx, "mode")?.as_deref() {
        Some("numeric" | "double") => convert(cx, args, Mode::Double),
        Some("integer") => convert(cx, args, Mode::Integer),
        None | Some("any") => match args.value(cx, "x")? {
            x @ (Value::Null | Value::List(_)) if x.class().is_plain() => Ok(x.clone()),
            x => Ok(cx.atomic(x)?.bare().into()),
        },
        Some(_) => Err(cx.obstacle("that type of vector does not compile")),
    }),
    Builtin::pure("is.null", "x", |cx, args| {
        let is_null = matches!(args.value(cx, "x")?, Value::Null);
        Ok(cx.truth_value(is_null))
    }),
    Builtin::pure("is.function", "x", |cx, args| is(cx, args, |kind| kind.is_function)),
    Builtin::pure("is.list", "x", |cx, args| is(cx, args, |kind| kind.is_list)),
    Builtin::pure("is.atomic", "x", |cx, args| is(cx, args, |kind| kind.mode.is_some())),
    Builtin::pure("is.numeric", "x", |cx, args| {
        is(cx, args, |kind| {
            matches!(kind.mode, Some(Mode::Integer | Mode::Double)) && kind.class != Some("factor")
        })
    }),
    Builtin::pure("is.logical", "x", |cx, args| {
        is(cx, args, |kind| kind.mode == Some(Mode::Logical))
    }),
    Builtin::pure("is.character", "x", |cx, args| {
        is(cx, args, |kind| kind.mode == Some(Mode::Text))
    }),
    Builtin::pure("is.complex", "x", |cx, args| is(cx, args, |_| false)),
    Builtin::pure("is.matrix", "x", |cx, args| is(cx, args, |kind| kind.rank == 2)),
    Builtin::pure("is.array", "x", |cx, args| is(cx, args, |kind| kind.rank > 0)),
    Builtin::pure("is.vector", "x", |cx, args| {
        is(cx, args, |kind| {
            (kind.is_list || kind.mode.is_some()) && kind.rank == 0 && kind.class.is_none()
        })
    }),
    Builtin::pure("is.factor", "x", |cx, args| is(cx, args, |kind| kind.class == Some("factor"))),
    Builtin::pure("is.data.frame", "x", |cx, args| {
        is(cx, args, |kind| kind.class == Some("data.frame"))
    }),
    Builtin::pure("class", "x", |cx, args| {
        let classes = kind(cx, args)?.classes();
        Ok(cx.texts(&classes).into())
    }),
    Builtin::pure("inherits", "x what", |cx, args| {
        let (classes, what) = (kind(cx, args)?.classes(), args.atomic(cx, "what")?);
        let what = cx
            .constant_texts(&what)
            .ok_or_else(|| cx.obstacle("the class is not a fixed string"))?;
        Ok(cx.truth_value(what.iter().flatten().any(|class| classes.contains(&&**class))))
    }),
];

/// What the `is.*` functions can ask of a value.
struct Kind {
    mode: Option<Mode>,
    rank: usize,
    is_list: bool,
    is_function: bool,
    class: Option<&'static str>,
}

impl Kind {
    fn classes(&self) -> Vec<&'static str> {
        match (self.class, self.rank, self.mode) {
            (Some(class), ..) => vec![class],
            (_, 2, _) => vec!["matrix", "array"],
            (_, 3.., _) => vec!["array"],
            (.., Some(Mode::Logical)) => vec!["logical"],
            (.., Some(Mode::Integer)) => vec!["integer"],
            (.., Some(Mode::Double)) => vec!["numeric"],
            (.., Some(Mode::Text)) => vec!["character"],
            _ if self.is_list => vec!["list"],
            _ if self.is_function => vec!["function"],
            _ => vec!["NULL"],
        }
    }
}

fn kind(cx: &mut Context, args: &Args) -> Res<Kind> {
    let x = args.value(cx, "x")?;
    let class = match (x, x.class()) {
        (Value::Foreign(_), _) | (_, Class::Other) => {
            return Err(cx.obstacle("only R knows what it is"));
        }
        (_, Class::Factor(_)) => Some("factor"),
        (_, Class::DataFrame) => Some("data.frame"),
        (_, Class::Distances) => Some("dist"),
        (_, Class::TryError) => Some("try-error"),
        (_, Class::Plain | Class::Decorated | Class::Stack) => None,
    };
    let is_list = x.is_list();
    let (mode, rank) = match x {
        Value::Array(array) if !is_list => (Some(array.mode), array.attrs.dim.len()),
        _ => (None, 0),
    };
    Ok(Kind { mode, rank, is_list, is_function: matches!(x, Value::Function(_)), class })
}

fn is(cx: &mut Context, args: &Args, test: impl Fn(&Kind) -> bool) -> Res<Value> {
    let holds = test(&kind(cx, args)?);
    Ok(cx.truth_value(holds))
}

fn dim(cx: &mut Context, args: &Args) -> Res<Value> {
    let dim = match args.value(cx, "x")? {
        Value::List(frame) if matches!(frame.class, Class::DataFrame) => {
            vec![cx.frame_rows(frame), cx.int(frame.items.len() as i64)]
        }
        Value::Array(array) if kind(cx, args)?.rank > 0 => array.attrs.dim.clone(),
        _ => return kind(cx, args).map(|_| Value::Null),
    };
    let extents = dim.into_iter().map(|extent| cx.widen(extent)).collect();
    Ok(cx.vector(Mode::Integer, extents).into())
}

fn set_dim(cx: &mut Context, args: &Args) -> Res<Value> {
    let x = args.atomic(cx, "x")?;
    let Some(dim) = args.non_null("value") else {
        return Ok(x.with_attrs(Attrs::named(x.attrs.names.clone())).into());
    };
    let dim = cx.extents(dim)?;
    let area = cx.area(&dim);
    cx.insist_equal(area, x.len, "dims do not match the length of object")?;
    Ok(cx.cycle(&x, area).with_attrs(Attrs::shaped(dim, Vec::new())).into())
}

fn set_names(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, value) = (args.value(cx, "x")?, args.value(cx, "value")?);
    let len = cx.length(x)?;
    let names = cx.names_for(value, len)?;
    match x {
        Value::List(list) => Ok(List { names: cx.list_names(&names)?, ..(**list).clone() }.into()),
        _ => cx.atomic(x).map(|x| x.with_attrs(Attrs { names, ..x.attrs.clone() }).into()),
    }
}

fn axis_names(cx: &mut Context, args: &Args, axis: usize) -> Res<Value> {
    let x = args.value(cx, "x")?;
    let names = match (x.class(), axis) {
        (Class::DataFrame, 1) => cx.names(x)?,
        _ => cx.atomic(x)?.attrs.dimnames(axis),
    };
    cx.names_value(&names)
}

fn set_axis_names(cx: &mut Context, args: &Args, axis: usize) -> Res<Value> {
    if let (Class::DataFrame, 1) = (args.value(cx, "x")?.class(), axis) {
        return set_names(cx, args);
    }
    let (x, value) = (args.atomic(cx, "x")?, args.value(cx, "value")?);
    let Some(&extent) = x.attrs.dim.get(axis) else {
        return cx.fail("attempt to set names on a dimension that the object does not have");
    };
    let mut dimnames: Vec<_> = (0..x.attrs.dim.len()).map(|axis| x.attrs.dimnames(axis)).collect();
    dimnames[axis] = cx.names_for(value, extent)?;
    Ok(x.with_attrs(Attrs::shaped(x.attrs.dim.clone(), dimnames)).into())
}

fn convert(cx: &mut Context, args: &Args, mode: Mode) -> Res<Value> {
    let x = match args.value(cx, "x")? {
        Value::Array(factor) if factor.is_factor() && mode != Mode::Logical => {
            Rc::new(if mode == Mode::Text { cx.labels(factor) } else { factor.bare() })
        }
        x if x.is_list() => {
            let (flat, len) = (
                cx.combine(&[crate::syntax::Arg::positional(x.clone())], true, false)?,
                cx.length(x)?,
            );
            let flat = cx.numeric(&flat)?;
            cx.insist_equal(flat.len, len, "'list' object cannot be coerced to a number")?;
            flat
        }
        Value::Array(x) if matches!(x.attrs.class, Class::Distances) => x.clone(),
        x if mode == Mode::Text => cx.atomic(x)?,
        x => cx.numeric(x)?,
    };
    if mode >= x.mode {
        return Ok(cx.coerce(&x.bare(), mode)?.into());
    }
    let narrowed = cx.map(mode, &[&x], |cx, x| {
        if mode == Mode::Logical {
            let (is_na, holds) = cx.truth(x[0]);
            return cx.three_valued(is_na, holds);
        }
        let whole = cx.emit(Op::Unary(Unary::Trunc, x[0]));
        cx.integer_result(whole)
    });
    Ok(narrowed.into())
}

impl Context<'_> {
    pub fn names_value(&mut self, names: &Names) -> Res<Value> {
        match names {
            Names::None => Ok(Value::Null),
            Names::Known(names) => Ok(Value::Array(names.clone())),
            Names::Unknown => Err(self.unknown_names()),
        }
    }

    /// Names given by the user for `len` elements.
    fn names_for(&mut self, value: &Value, len: crate::ir::Var) -> Res<Names> {
        if matches!(value, Value::Null) {
            return Ok(Names::None);
        }
        let given = self.atomic(value)?;
        let fits = self.eq(given.len, len);
        self.restrict(fits, "it is not given one name for each element")?;
        Ok(self
            .coerce(&given.bare(), Mode::Text)
            .map_or(Names::Unknown, |names| Names::Known(Rc::new(names))))
    }

    pub fn with_dimnames(&mut self, x: &Array, value: &Value) -> Res<Array> {
        let each = self.as_list(value)?.items;
        if each.is_empty() {
            return Ok(x.with_attrs(Attrs { dimnames: Vec::new(), ..x.attrs.clone() }));
        }
        if each.len() > x.attrs.dim.len() {
            return Err(
                self.obstacle("it is given names for dimensions that the array does not have")
            );
        }
        let mut dimnames = Vec::new();
        for (axis, &extent) in x.attrs.dim.iter().enumerate() {
            dimnames.push(self.names_for(each.get(axis).unwrap_or(&Value::Null), extent)?);
        }
        Ok(x.with_attrs(Attrs::shaped(x.attrs.dim.clone(), dimnames)))
    }
}
