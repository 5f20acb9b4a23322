//! Writing with `[<-`, `[[<-` and `$<-`. Each makes a changed copy, and the optimiser removes the
//! copying wherever the old value is not needed again.

use super::subscript::Positions;
use super::subset::subscripts;
use super::{Args, Builtin};
use crate::front::{Array, Attrs, Class, Context, Data, List, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Binary, Facts, Linear, NA, Op, Stmt, Var};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("[<-", "x ... value", replace),
    Builtin::pure("[[<-", "x ... value", replace_item),
    Builtin::pure("$<-", "x ... value", |cx, args| match args.value(cx, "x")? {
        Value::Null => set_item(cx, args, &List::new(Vec::new())),
        Value::List(list) => set_item(cx, args, list),
        _ => Err(cx.obstacle("it turns a vector into a list")),
    }),
];

fn replace(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, value, subscripts) = (args.value(cx, "x")?, args.value(cx, "value")?, subscripts(args));
    match (x, &subscripts[..]) {
        (Value::List(frame), [rows, columns]) if matches!(frame.class, Class::DataFrame) => {
            replace_in_frame(cx, frame, rows, columns, value)
        }
        (Value::List(list), [subscript]) => Ok(cx.replace_items(list, subscript, value)?.into()),
        _ => {
            let (array, value, zero) = (cx.atomic(x)?, cx.atomic(value)?, cx.int(0));
            // R leaves an empty vector alone if it is given nothing of its own type, whatever the
            // subscripts.
            let [has_some, gets_some] = [array.len, value.len].map(|len| cx.lt(zero, len));
            let converts = cx.bool(array.mode != value.mode && !matches!(x, Value::Null));
            let has_work = cx.or(has_some, gets_some);
            let has_work = cx.or(has_work, converts);
            cx.fork_likely(has_work, |cx, has_work| {
                if has_work {
                    Ok(cx.replace(&array, &subscripts, &value)?.into())
                } else {
                    Ok(x.clone())
                }
            })
        }
    }
}

fn replace_item(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, value) = (args.value(cx, "x")?, args.value(cx, "value")?);
    match x {
        Value::Null => set_item(cx, args, &List::new(Vec::new())),
        Value::List(list) => set_item(cx, args, list),
        _ => {
            let (x, value, one) = (cx.atomic(x)?, cx.atomic(value)?, cx.int(1));
            let mut subscripts = subscripts(args);
            for part in subscripts.iter().chain([&Value::Array(value.clone())]) {
                let len = cx.length(part)?;
                cx.insist_equal(len, one, "attempt to replace other than one element")?;
            }
            for subscript in &mut subscripts {
                if let Value::Array(index) = subscript
                    && index.mode != Mode::Text
                {
                    let position = cx.nth(index, 0);
                    *subscript = cx.sole_position(position, x.len)?.into();
                }
            }
            Ok(cx.replace(&x, &subscripts, &value)?.into())
        }
    }
}

fn set_item(cx: &mut Context, args: &Args, list: &List) -> Res<Value> {
    let [subscript] = &subscripts(args)[..] else {
        return Err(cx.obstacle("it gives a list two subscripts"));
    };
    let value = args.value(cx, "value")?;
    cx.set_item(list, subscript, value)
}

fn replace_in_frame(
    cx: &mut Context,
    frame: &List,
    rows: &Value,
    columns: &Value,
    value: &Value,
) -> Res<Value> {
    let (columns, extent) = (cx.list_indices(frame, columns)?, cx.frame_rows(frame));
    let rows = cx.positions(rows, extent, &Names::Unknown, false)?;
    if !rows.in_range || columns.iter().any(|at| at.is_none_or(|at| at >= frame.items.len())) {
        return Err(cx
            .obstacle("it may extend a data frame")
            .mend("Fill vectors or a matrix, and make the frame last."));
    }
    let mut frame = frame.clone();
    for (k, at) in columns.into_iter().flatten().enumerate() {
        let part = match value {
            Value::List(list) if !list.items.is_empty() => {
                (*cx.atomic(&list.items[k % list.items.len()])?).clone()
            }
            _ => {
                let (all, start) = (cx.atomic(value)?, cx.times_int(rows.array.len, k as i64));
                cx.check_replacement(&all, rows.array.len, false)?;
                cx.generate(all.mode, rows.array.len, |cx, row| {
                    let index = cx.add(start, row);
                    let index = cx.rem(index, all.len);
                    cx.at(&all, index)
                })
            }
        };
        let column = cx.atomic(&frame.items[at])?;
        frame.items[at] = cx.replace(&column, &[rows.array.clone().into()], &part)?.into();
    }
    Ok(frame.into())
}

impl Context<'_> {
    /// `x[...] <- value` for atomic vectors.
    pub fn replace(&mut self, x: &Array, subscripts: &[Value], value: &Array) -> Res<Array> {
        let (x, value) = (self.coerce(x, value.mode)?, self.coerce(value, x.mode)?);
        let x = x.with_attrs(x.attrs.unclassed());
        if subscripts.len() > 1 {
            let axes = self.axes(&x, subscripts)?;
            return self.overwrite(&x, &x.attrs.dim, &axes, &value);
        }
        let subscript = subscripts.first().unwrap_or(&Value::Empty);
        if let Some(replaced) = self.replace_where(&x, subscript, &value) {
            return Ok(replaced);
        }
        let x = self.with_new_names(x, subscript)?;
        let positions = self.flat_positions(&x, subscript, self.is_growing(&x))?;
        let x = match subscript {
            // A mask that is too long extends the vector, even where it is false.
            Value::Array(mask) if mask.mode == Mode::Logical => {
                let fits = self.le(mask.len, x.len);
                if self.assume(fits) { x } else { self.extended(&x, mask.len)? }
            }
            _ if positions.in_range => x,
            _ => self.furthest(&positions.array).and_then(|needed| self.extended(&x, needed))?,
        };
        self.overwrite(&x, &[x.len], &[positions], &value)
    }

    /// The subscript of `[[<-`, which must be positive unless it leaves one element of two.
    fn sole_position(&mut self, position: Var, len: Var) -> Res<Array> {
        let (one, minus_one, two) = (self.float(1.0), self.float(-1.0), self.int(2));
        let (is_negative, is_pair) = (self.le(position, minus_one), self.le(len, two));
        let excludes = self.and(is_negative, is_pair);
        let is_usual = self.not(excludes);
        self.restrict(is_usual, "the subscript of `[[<-` is negative")?;
        let is_positive = self.le(one, position);
        self.insist(is_positive, "attempt to select less than one element")?;
        let position = self.max(position, one);
        Ok(self.scalar(Mode::Double, position))
    }

    /// `x[mask] <- number` needs no positions: it is a selection for each element.
    fn replace_where(&mut self, x: &Array, subscript: &Value, value: &Array) -> Option<Array> {
        let Value::Array(mask) = subscript else { return None };
        if mask.mode != Mode::Logical || mask.len != x.len || !self.is_scalar(value) {
            return None;
        }
        let replaced = self.map(x.mode, &[x, mask, value], |cx, it| {
            let is_chosen = cx.is_surely(it[1], true);
            cx.select(is_chosen, it[2], it[0])
        });
        Some(replaced.with_attrs(x.attrs.clone()))
    }

    /// Whether a vector looks like one that is filled by assigning past its end.
    fn is_growing(&self, x: &Array) -> bool {
        let has_grown = Linear::of(x.len, self).terms.iter().any(|term| {
            matches!(self.op(term.0), Op::Bound | Op::Select(..) | Op::Binary(Binary::Max, ..))
        });
        x.attrs.dim.is_empty() && (has_grown || self.known(x.len).is_some_and(|len| len <= 1))
    }

    /// Appends an NA for each name in the subscript that the vector lacks.
    fn with_new_names(&mut self, x: Array, subscript: &Value) -> Res<Array> {
        let Value::Array(strings) = subscript else { return Ok(x) };
        if strings.mode != Mode::Text || !strings.attrs.dim.is_empty() {
            return Ok(x);
        }
        let (Some(wanted), Some(mut names)) =
            (self.constant_texts(strings), self.constant_names(&x))
        else {
            // Positions that are not found are NA, which must not pass for a new element.
            let found = self.positions(subscript, x.len, &x.attrs.names, false)?;
            return if found.in_range { Ok(x) } else { Err(self.unknown_names()) };
        };
        let old = names.len();
        for name in wanted {
            let Some(name) = name.filter(|name| !name.is_empty()) else {
                return Err(self.obstacle("it assigns to a name that is empty or NA"));
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.len() == old {
            return Ok(x);
        }
        let blanks = self.numbers(x.mode, &vec![NA; names.len() - old]);
        let attrs = Attrs::named(self.names_from(&names));
        Ok(self.concatenate(x.mode, &[&x, &blanks]).with_attrs(attrs))
    }

    /// The length that a vector needs to have all these positions.
    fn furthest(&mut self, positions: &Array) -> Res<Var> {
        let last = match self.constants(positions) {
            Some(values) => self.float(values.iter().copied().fold(0.0, f64::max)),
            None => self.reduce(Binary::Max, positions, true),
        };
        match self.exact_int(last) {
            Some(needed) => Ok(needed),
            None => {
                let zero = self.float(0.0);
                let last = self.max(last, zero);
                let last = self.double(last);
                self.length_from(&last, "invalid subscript")
            }
        }
    }

    /// The vector, with as many NAs after it as it takes to reach a length.
    fn extended(&mut self, x: &Array, needed: Var) -> Res<Array> {
        let (len, fits) = (self.max(x.len, needed), self.le(needed, x.len));
        if self.decided(fits) == Some(true) {
            return Ok(x.clone());
        }
        if !x.attrs.dim.is_empty() && self.known(len).is_none() {
            self.restrict(fits, "it assigns past the end of a matrix")?;
            return Ok(x.clone());
        }
        self.limit_length(len);
        let (na, added) = (self.float(NA), self.sub(len, x.len));
        let blanks = self.sequence(x.mode, na, 0, added);
        let names = match (self.constant_names(x), self.known(len)) {
            _ if x.attrs.names.is_none() => Names::None,
            (Some(mut names), Some(len)) => {
                names.resize(len, "".into());
                self.names_from(&names)
            }
            _ => Names::Unknown,
        };
        Ok(self.concatenate(x.mode, &[x, &blanks]).with_attrs(Attrs::named(names)))
    }

    fn check_replacement(&mut self, value: &Array, count: Var, must_divide: bool) -> Res<()> {
        if value.len == count {
            return Ok(());
        }
        let zero = self.int(0);
        let (has_values, needs_none) = (self.lt(zero, value.len), self.eq(count, zero));
        let suffices = self.or(has_values, needs_none);
        self.insist(suffices, "replacement has length zero")?;
        if must_divide {
            let left_over = self.rem(count, value.len);
            self.insist_equal(
                left_over,
                zero,
                "number of items to replace is not a multiple of replacement length",
            )?;
        }
        Ok(())
    }

    /// A copy of `x`, taken to have dimensions `dim`, with `value` recycled over the selected cells.
    fn overwrite(
        &mut self,
        x: &Array,
        dim: &[Var],
        axes: &[Positions],
        value: &Array,
    ) -> Res<Array> {
        let counts: Vec<_> = axes.iter().map(|axis| axis.array.len).collect();
        let count = self.area(&counts);
        self.check_replacement(value, count, axes.len() > 1)?;
        let one = self.int(1);
        let takes_na = self.eq(value.len, one);
        let source = |cx: &mut Self, at: &[Var]| {
            let (target, exists) = cx.selected_cell(dim, axes, at);
            let ok = cx.or(exists, takes_na);
            cx.require(ok, "NAs are not allowed in subscripted assignments");
            let index = cx.flat_index(&counts, at);
            (target, exists, cx.recycled(value, index, count))
        };
        if let (Some(mut vars), Some(_)) = (self.elements(x), self.short(count)) {
            self.each_cell(&counts, &mut |cx, at| {
                let (target, exists, element) = source(cx, at);
                let places = cx
                    .known(target)
                    .map_or(0..vars.len(), |place| place..vars.len().min(place + 1));
                for place in places {
                    let index = cx.int(place as i64);
                    let is_here = cx.eq(target, index);
                    let is_here = cx.and(exists, is_here);
                    vars[place] = cx.select(is_here, element, vars[place]);
                }
            });
            return Ok(self.vector(x.mode, vars).with_attrs(x.attrs.clone()));
        }
        let facts = self.facts_of(x).join(self.facts_of(value));
        let from = self.buffer_of(x);
        let buf = self.duplicate(from, x.len);
        self.each_cell(&counts, &mut |cx, at| {
            let (target, exists, element) = source(cx, at);
            cx.when(exists, |cx| cx.store(buf, target, element));
        });
        self.buf_mut(buf).facts = facts;
        Ok(self.buffered(x.mode, buf, x.len).with_attrs(x.attrs.clone()))
    }

    /// The arrays' elements, end to end. The first grows in place if it is not needed again.
    pub fn concatenate(&mut self, mode: Mode, parts: &[&Array]) -> Array {
        let parts: Vec<_> = parts.iter().filter(|part| self.known(part.len) != Some(0)).collect();
        let zero = self.int(0);
        let len = parts.iter().fold(zero, |len, part| self.add(len, part.len));
        if let [only] = parts[..] {
            return only.bare().with_mode(mode);
        }
        let scalars: Option<Vec<_>> = parts.iter().map(|part| self.elements(part)).collect();
        if let Some(scalars) = scalars {
            return self.vector(mode, scalars.concat());
        }
        self.limit_length(len);
        let facts = parts.iter().fold(Facts::NONE, |facts, part| facts.join(self.facts_of(part)));
        let (buf, mut offset, rest) = match parts[0].data {
            Data::Buffer(first) if self.known(parts[0].len).is_none() => {
                let buf = self.duplicate(first, parts[0].len);
                self.push(Stmt::Grow { buf, len });
                (buf, parts[0].len, &parts[1..])
            }
            _ => (self.allocate(len), zero, &parts[..]),
        };
        for part in rest {
            self.each(part.len, |cx, index| {
                let (element, index) = (cx.at(part, index), cx.add(offset, index));
                cx.store(buf, index, element);
            });
            offset = self.add(offset, part.len);
        }
        self.buf_mut(buf).facts = facts;
        self.buffered(mode, buf, len)
    }
}
