//! Making vectors, ranges and arrays.

use super::{Args, Builtin};
use crate::front::{Array, Attrs, Context, Data, List, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Binary, Facts, MAX_LEN, NA, Var};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure(":", "from to", range),
    Builtin::pure("seq_len", "length.out", |cx, args| {
        let len = args.value(cx, "length.out")?;
        let len = cx
            .length_from(len, "argument of length 0, or not coercible to a non-negative integer")?;
        Ok(cx.one_to(len).into())
    }),
    Builtin::pure("seq_along", "along.with", |cx, args| {
        let x = args.value(cx, "along.with")?;
        let len = cx.length(x)?;
        Ok(cx.one_to(len).into())
    }),
    Builtin::pure("numeric", "length", |cx, args| blank(cx, args, Some(Mode::Double))),
    Builtin::pure("double", "length", |cx, args| blank(cx, args, Some(Mode::Double))),
    Builtin::pure("integer", "length", |cx, args| blank(cx, args, Some(Mode::Integer))),
    Builtin::pure("logical", "length", |cx, args| blank(cx, args, Some(Mode::Logical))),
    Builtin::pure("character", "length", |cx, args| blank(cx, args, Some(Mode::Text))),
    Builtin::pure("vector", "mode length", |cx, args| match args.text(cx, "mode")?.as_deref() {
        Some("list") => blank(cx, args, None),
        Some("numeric" | "double") => blank(cx, args, Some(Mode::Double)),
        Some("integer") => blank(cx, args, Some(Mode::Integer)),
        Some("logical") | None => blank(cx, args, Some(Mode::Logical)),
        Some(_) => Err(cx.obstacle("that type of vector does not compile")),
    }),
    Builtin::pure("rep", "x times length.out each", rep),
    Builtin::pure("rep.int", "x times", |cx, args| {
        let (x, times) = (args.atomic(cx, "x")?, args.numeric(cx, "times")?);
        Ok(repeat_times(cx, &x, &times)?.into())
    }),
    Builtin::pure("rep_len", "x length.out", |cx, args| {
        let (x, len) = (args.atomic(cx, "x")?, args.value(cx, "length.out")?);
        let len = cx.length_from(len, "invalid 'length.out' value")?;
        Ok(cx.cycle(&x, len).into())
    }),
    Builtin::pure("rev", "x", |cx, args| {
        let x = args.value(cx, "x")?;
        let len = cx.length(x)?;
        let last = cx.widen(len);
        let backwards = cx.sequence(Mode::Integer, last, -1, len).into();
        match x {
            Value::Null => Ok(Value::Null),
            Value::List(list) => Ok(cx.sublist(list, &backwards)?.into()),
            _ => cx.atomic(x).and_then(|x| Ok(cx.subvector(&x, &backwards)?.into())),
        }
    }),
    Builtin::pure("matrix", "data nrow ncol byrow? dimnames", matrix),
    Builtin::pure("array", "data dim dimnames", |cx, args| {
        let data = data_or_na(cx, args)?;
        let dim = match args.get("dim") {
            Some(dim) => cx.extents(dim)?,
            None => vec![data.len],
        };
        let len = cx.area(&dim);
        let array = cx.cycle(&data, len).with_attrs(Attrs::shaped(dim, Vec::new()));
        Ok(cx.with_dimnames(&array, args.get("dimnames").unwrap_or(&Value::Null))?.into())
    }),
];

impl Context<'_> {
    pub fn one_to(&mut self, len: Var) -> Array {
        let one = self.float(1.0);
        self.sequence(Mode::Integer, one, 1, len)
    }

    /// The elements, recycled or cut to a length. With none to recycle, they are NA.
    pub fn cycle(&mut self, x: &Array, len: Var) -> Array {
        match x.data {
            _ if x.len == len => x.bare(),
            Data::Sequence { from, by: 0 } if self.facts(x.len).lo >= 1.0 => {
                self.sequence(x.mode, from, 0, len)
            }
            _ if self.is_scalar(x) => {
                let only = self.nth(x, 0);
                self.sequence(x.mode, only, 0, len)
            }
            _ => self.generate(x.mode, len, |cx, index| cx.recycled_or_na(x, index, len)),
        }
    }

    /// A `dim` given by the user, as Ints.
    pub fn extents(&mut self, dim: &Value) -> Res<Vec<Var>> {
        let dim = self.numeric(dim)?;
        let extents = self
            .elements(&dim)
            .ok_or_else(|| self.obstacle("its number of dimensions is not fixed"))?;
        let extent = |extent| {
            let extent = self.double(extent);
            self.length_from(&extent, "invalid extents")
        };
        extents.into_iter().map(extent).collect()
    }
}

fn range(cx: &mut Context, args: &Args) -> Res<Value> {
    let mut end = |formal| {
        let (end, zero) = (args.numeric(cx, formal)?, cx.int(0));
        let is_some = cx.lt(zero, end.len);
        cx.insist(is_some, "argument of length 0")?;
        let end = cx.nth(&end, 0);
        let is_nan = cx.is_nan(end);
        let is_number = cx.not(is_nan);
        cx.insist(is_number, "NA/NaN argument")?;
        Ok(cx.detach(end))
    };
    let (from, to) = (end("from")?, end("to")?);
    let whole = cx.exact_int(from).zip(cx.exact_int(to));
    let (low, high) = whole.unwrap_or((from, to));
    let (ascends, descends) = (cx.le(low, high), cx.le(high, low));
    let step =
        if cx.decided(descends) == Some(true) { Some(-1) } else { cx.assume(ascends).then_some(1) };
    let distance = match step {
        Some(1) => cx.sub(high, low),
        Some(_) => cx.sub(low, high),
        None => {
            let (up, down) = (cx.sub(high, low), cx.sub(low, high));
            cx.max(up, down)
        }
    };
    let steps = if whole.is_some() {
        distance
    } else {
        // R's allowance for rounding error in the ends.
        let fuzz = cx.float(f64::from(f32::EPSILON));
        let distance = cx.add(distance, fuzz);
        let distance = cx.double(distance);
        cx.length_from(&distance, "result would be too long a vector")?
    };
    let (len, limit) = (cx.plus_int(steps, 1), cx.int(MAX_LEN));
    let fits = cx.le(len, limit);
    cx.insist(fits, "result would be too long a vector")?;
    let mode = if cx.facts(from).whole { Mode::Integer } else { Mode::Double };
    // Unless it is whole, the start has a derivative.
    let from = if mode == Mode::Integer {
        from
    } else {
        args.numeric(cx, "from").map(|from| cx.nth(&from, 0))?
    };
    let Some(step) = step else {
        let elements = cx.generate(mode, len, |cx, index| {
            let offset = cx.widen(index);
            let (up, down) = (cx.add(from, offset), cx.sub(from, offset));
            cx.select(ascends, up, down)
        });
        return Ok(elements.into());
    };
    Ok(cx.sequence(mode, from, step, len).into())
}

/// Zeros of a type, or a list of `NULL`s.
fn blank(cx: &mut Context, args: &Args, mode: Option<Mode>) -> Res<Value> {
    let len = match args.get("length") {
        Some(len) => cx.length_from(len, "invalid 'length' argument")?,
        None => cx.int(0),
    };
    let Some(mode) = mode else {
        return Ok(List::new(vec![Value::Null; cx.list_length(len)?]).into());
    };
    let zero = if mode == Mode::Text { cx.text_var("") } else { cx.float(0.0) };
    Ok(cx.sequence(mode, zero, 0, len).into())
}

fn rep(cx: &mut Context, args: &Args) -> Res<Value> {
    let x = args.value(cx, "x")?;
    if let Value::Null = x {
        return Ok(Value::Null);
    }
    if let Value::List(list) = x {
        let len = cx.length(x)?;
        let positions = cx.one_to(len);
        let positions = repeat(cx, args, &positions)?.into();
        return Ok(cx.sublist(list, &positions)?.into());
    }
    let x = cx.atomic(x)?;
    let names = match &x.attrs.names {
        Names::Known(names) => Names::Known(repeat(cx, args, names)?.into()),
        names => names.clone(),
    };
    Ok(repeat(cx, args, &x)?.with_attrs(Attrs::named(names)).into())
}

fn repeat(cx: &mut Context, args: &Args, x: &Array) -> Res<Array> {
    let mut x = x.bare();
    if let Some(each) = args.get("each") {
        let (each, one) = (cx.only_number(each, "invalid 'each' argument")?, cx.float(1.0));
        let is_na = cx.is_nan(each);
        let each = cx.select(is_na, one, each);
        let each = cx.double(each);
        let dim = [cx.length_from(&each, "invalid 'each' argument")?, x.len];
        x = cx.generate_cells(x.mode, &dim, |cx, at| cx.at(&x, at[1]));
    }
    let times = args.numeric_or(cx, "times", 1.0)?;
    let Some(len) = args.get("length.out") else { return repeat_times(cx, &x, &times) };
    const INVALID: &str = "invalid 'length.out' argument";
    // R takes a length of NA as none.
    let number = cx.only_number(len, INVALID)?;
    let is_na = cx.is_nan(number);
    let is_given = cx.not(is_na);
    let repeated = cx.fork_likely(is_given, |cx, is_given| {
        if !is_given {
            return Ok(repeat_times(cx, &x, &times)?.into());
        }
        let len = cx.length_from(len, INVALID)?;
        Ok(cx.cycle(&x, len).into())
    })?;
    Ok(cx.atomic(&repeated)?.bare())
}

fn repeat_times(cx: &mut Context, x: &Array, times: &Array) -> Res<Array> {
    const INVALID: &str = "invalid 'times' argument";
    if cx.is_scalar(times) {
        let times = cx.length_from(&times.bare().into(), INVALID)?;
        if cx.is_scalar(x) {
            return Ok(cx.cycle(x, times));
        }
        return Ok(cx.generate_cells(x.mode, &[x.len, times], |cx, at| cx.at(x, at[0])));
    }
    let (one, matches) = (cx.int(1), cx.eq(times.len, x.len));
    let is_single = cx.eq(times.len, one);
    let is_several = cx.not(is_single);
    let is_plain = cx.or(matches, is_several);
    cx.restrict(is_plain, "a vector `times` turns out to have one element")?;
    cx.insist(matches, INVALID)?;
    let counts = cx.map(Mode::Integer, &[times], |cx, count| {
        let zero = cx.float(0.0);
        let is_valid = cx.le(zero, count[0]);
        cx.require(is_valid, INVALID);
        cx.floor(count[0])
    });
    let len = cx.reduce(Binary::Add, &counts, false);
    let len = cx.double(len);
    let len = cx.length_from(&len, INVALID)?;
    let (buf, zero) = (cx.allocate(len), cx.int(0));
    cx.accumulate(x.len, &[(zero, Facts::whole(0.0, f64::INFINITY))], |cx, index, start| {
        let (element, count) = (cx.at(x, index), cx.at(&counts, index));
        let count = cx.truncate(count);
        cx.each(count, |cx, copy| {
            let index = cx.add(start[0], copy);
            cx.store(buf, index, element);
        });
        vec![cx.add(start[0], count)]
    });
    cx.buf_mut(buf).facts = cx.facts_of(x);
    Ok(cx.buffered(x.mode, buf, len))
}

fn data_or_na(cx: &mut Context, args: &Args) -> Res<Array> {
    Ok(match args.get("data") {
        Some(data) => cx.atomic(data)?.bare(),
        None => cx.numbers(Mode::Logical, &[NA]),
    })
}

fn matrix(cx: &mut Context, args: &Args) -> Res<Value> {
    let data = data_or_na(cx, args)?;
    let mut extent = |formal| {
        args.get(formal)
            .map(|it| cx.length_from(it, &format!("invalid '{formal}' value")))
            .transpose()
    };
    let (rows, columns) = (extent("nrow")?, extent("ncol")?);
    if let Some(given) = rows.xor(columns) {
        let zero = cx.int(0);
        let (has_room, is_empty) = (cx.lt(zero, given), cx.eq(data.len, zero));
        let fits = cx.or(has_room, is_empty);
        cx.insist(fits, "data is too long")?;
    }
    let mut other = |given: Var| {
        if let Some(quotient) = cx.exact_quotient(data.len, given) {
            return quotient;
        }
        let padded = cx.add(data.len, given);
        let padded = cx.plus_int(padded, -1);
        cx.div(padded, given)
    };
    let dim = match (rows, columns) {
        (Some(rows), Some(columns)) => [rows, columns],
        (Some(rows), None) => [rows, other(rows)],
        (None, Some(columns)) => [other(columns), columns],
        (None, None) => [data.len, cx.int(1)],
    };
    let len = cx.area(&dim);
    let matrix = if args.flag(cx, "byrow", false)? && !cx.is_scalar(&data) {
        cx.generate_matrix(data.mode, dim, |cx, row, column| {
            if data.len == dim[1] {
                return cx.at(&data, column);
            }
            let index = cx.flat_index(&[dim[1], dim[0]], &[column, row]);
            cx.recycled_or_na(&data, index, len)
        })
    } else {
        cx.cycle(&data, len).with_dim(&dim)
    };
    Ok(cx.with_dimnames(&matrix, args.get("dimnames").unwrap_or(&Value::Null))?.into())
}
