//! Reading with `[`, `[[` and `$`.

use std::rc::Rc;

use super::language::exprs;
use super::subscript::Positions;
use super::{Args, Builtin};
use crate::front::scope::Env;
use crate::front::{Array, Attrs, Class, Context, List, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Op, Var};
use crate::syntax::{Call, Expr, Name};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("[", "x ... drop?", subset),
    Builtin::pure("[[", "x ... exact!", |cx, args| {
        let x = args.value(cx, "x")?;
        cx.extract(x, &subscripts(args))
    }),
    Builtin::syntax("$", dollar),
    Builtin::pure("drop", "x", |cx, args| {
        let x = args.atomic(cx, "x")?;
        cx.drop_dimensions(&x)
    }),
];

pub fn subscripts(args: &Args) -> Vec<Value> {
    args.dots().into_iter().map(|arg| arg.value).collect()
}

fn subset(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, subscripts) = (args.value(cx, "x")?, subscripts(args));
    let drops = args.flag(cx, "drop", true)?;
    match (x, &subscripts[..]) {
        (Value::Null, _) | (_, [] | [Value::Empty]) => Ok(x.clone()),
        (Value::List(frame), [rows, columns]) if matches!(frame.class, Class::DataFrame) => {
            subset_frame(cx, frame, rows, columns, drops)
        }
        (Value::List(list), [subscript]) => Ok(cx.sublist(list, subscript)?.into()),
        (Value::Array(stack), [_]) if stack.is_stack() => {
            let mut all = vec![Value::Empty; stack.attrs.dim.len() - 1];
            all.extend(subscripts);
            let axes = cx.axes(stack, &all)?;
            if !axes.iter().all(|axis| axis.in_range) {
                return Err(cx.obstacle("it may read past the end of a long list"));
            }
            let part = cx.subarray(stack, &axes);
            Ok(part.with_attrs(Attrs { class: Class::Stack, ..part.attrs.clone() }).into())
        }
        (Value::Array(factor), [subscript]) if factor.is_factor() => {
            let part = cx.subvector(factor, subscript)?;
            Ok(part
                .with_attrs(Attrs { class: factor.attrs.class.clone(), ..part.attrs.clone() })
                .into())
        }
        (Value::Function(_), _) => cx.fail("object of type 'closure' is not subsettable"),
        (_, [subscript]) => {
            let x = cx.atomic(x)?;
            Ok(cx.subvector(&x, subscript)?.into())
        }
        _ => {
            let x = cx.atomic(x)?;
            let axes = cx.axes(&x, &subscripts)?;
            let part = cx.subarray(&x, &axes);
            if drops { cx.drop_dimensions(&part) } else { Ok(part.into()) }
        }
    }
}

fn subset_frame(
    cx: &mut Context,
    frame: &List,
    rows: &Value,
    columns: &Value,
    drops: bool,
) -> Res<Value> {
    let mut part = cx.sublist(frame, columns)?;
    if !matches!(rows, Value::Empty) {
        let extent = cx.frame_rows(frame);
        let rows = cx.positions(rows, extent, &Names::Unknown, false)?;
        for item in &mut part.items {
            let column = match item {
                Value::Array(column)
                    if column.attrs.dim.is_empty()
                        && !matches!(column.attrs.class, Class::Other) =>
                {
                    column
                }
                _ => {
                    return Err(
                        cx.obstacle("the data frame has a column that is not a plain vector")
                    );
                }
            };
            let attrs = Attrs { class: column.attrs.class.clone(), ..Attrs::default() };
            *item = cx.gather(column, &rows).with_attrs(attrs).into();
        }
    }
    Ok(if drops && part.items.len() == 1 { part.items.remove(0) } else { part.into() })
}

fn dollar(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let [x, field] = exprs(cx, call)?;
    let field = match field {
        Expr::Symbol(name) => Some(name.clone()),
        _ => cx.eval(field, env).map(|text| cx.constant_text(&text))?,
    };
    let Some(field) = field else { return cx.fail("invalid subscript type") };
    let x = cx.operand(x, env)?;
    cx.for_each_kind(x, |cx, x| {
        if matches!(x, Value::Foreign(_)) || matches!(x.class(), Class::Other) {
            let args = [x, cx.texts(&[&field]).into()].map(crate::syntax::Arg::positional);
            return cx
                .fold_syntax(call, &args, env)
                .unwrap_or_else(|| Err(cx.obstacle("only R can look inside it")));
        }
        cx.field(&x, &field)
    })
}

impl Context<'_> {
    /// `x$name`, which takes a unique prefix too.
    pub fn field(&mut self, x: &Value, name: &Name) -> Res<Value> {
        let list = match x {
            Value::Null => return Ok(Value::Null),
            Value::List(list) => list,
            Value::Function(_) => return self.fail("object of type 'closure' is not subsettable"),
            _ => {
                self.atomic(x)?;
                return self.fail("$ operator is invalid for atomic vectors");
            }
        };
        let longer: Vec<_> = (0..list.items.len())
            .filter(|&at| list.name(at).is_some_and(|it| it.starts_with(&**name)))
            .collect();
        let unique = if let [only] = longer[..] { Some(only) } else { None };
        Ok(list.position(name).or(unique).map_or(Value::Null, |at| list.items[at].clone()))
    }

    /// `x[subscript]` for an atomic vector.
    pub fn subvector(&mut self, x: &Array, subscript: &Value) -> Res<Array> {
        let positions = self.flat_positions(x, subscript, false)?;
        let names = self.selected_names(&x.attrs.names, &positions);
        Ok(self.gather(x, &positions).with_attrs(Attrs::named(names)))
    }

    /// What a single subscript selects. A matrix with a column for each dimension names cells.
    pub fn flat_positions(
        &mut self,
        x: &Array,
        subscript: &Value,
        may_extend: bool,
    ) -> Res<Positions> {
        let dim = &x.attrs.dim;
        if let Value::Array(cells) = subscript
            && let Some([count, columns]) =
                cells.matrix_dim().filter(|_| !dim.is_empty() && cells.mode != Mode::Logical)
            && self.known(columns).is_none_or(|columns| columns == dim.len())
        {
            if self.known(columns).is_none() || cells.mode == Mode::Text {
                return Err(self.obstacle("it is indexed by a matrix of text, or of unknown width"));
            }
            let is_blank = self.any(cells, |cx, position| {
                let (size, one) = (cx.abs(position), cx.float(1.0));
                let is_whole = cx.le(one, size);
                cx.not(is_whole)
            });
            let is_usual = self.not(is_blank);
            self.restrict(is_usual, "it is indexed by a matrix that holds a zero or NA")?;
            let array = self.generate(Mode::Integer, count, |cx, row| {
                let index = |(axis, &extent): (usize, &Var)| {
                    let axis = cx.int(axis as i64);
                    let position = cx.cell(cells, count, row, axis);
                    let (index, exists) = cx.locate(position, extent);
                    cx.require(exists, "subscript out of bounds");
                    index
                };
                let indices: Vec<_> = dim.iter().enumerate().map(index).collect();
                let flat = cx.flat_index(dim, &indices);
                let position = cx.plus_int(flat, 1);
                cx.widen(position)
            });
            return Ok(Positions { array, in_range: true, is_all: false });
        }
        self.positions(subscript, x.len, &x.attrs.names, may_extend)
    }

    /// What each subscript selects along its dimension. Only NA is left to be out of range.
    pub fn axes(&mut self, x: &Array, subscripts: &[Value]) -> Res<Vec<Positions>> {
        if subscripts.len() != x.attrs.dim.len() {
            return self.fail("incorrect number of dimensions");
        }
        let mut axes = Vec::new();
        for (axis, (subscript, &extent)) in subscripts.iter().zip(&x.attrs.dim).enumerate() {
            if let Value::Array(mask) = subscript
                && mask.mode == Mode::Logical
            {
                let fits = self.le(mask.len, extent);
                self.insist(fits, "(subscript) logical subscript too long")?;
            }
            let positions = self.positions(subscript, extent, &x.attrs.dimnames(axis), false)?;
            if !positions.in_range {
                let is_text = matches!(subscript, Value::Array(array) if array.mode == Mode::Text);
                let is_outside = self.any(&positions.array, |cx, position| {
                    let (exists, is_na) = (cx.locate(position, extent).1, cx.is_nan(position));
                    let is_allowed = if is_text { exists } else { cx.or(exists, is_na) };
                    cx.not(is_allowed)
                });
                let ok = self.not(is_outside);
                self.insist(ok, "subscript out of bounds")?;
            }
            axes.push(positions);
        }
        Ok(axes)
    }

    /// The flat index in `x` of a selected cell, and a Bool: whether no subscript of it is NA.
    pub fn selected_cell(&mut self, dim: &[Var], axes: &[Positions], at: &[Var]) -> (Var, Var) {
        let (mut indices, mut exists) = (Vec::new(), self.bool(true));
        for ((axis, &at), &extent) in axes.iter().zip(at).zip(dim) {
            let (index, is_present) = self.selected(axis, at, extent);
            indices.push(index);
            exists = self.and(exists, is_present);
        }
        (self.flat_index(dim, &indices), exists)
    }

    /// The selected cells, with all their dimensions.
    pub fn subarray(&mut self, x: &Array, axes: &[Positions]) -> Array {
        let dim: Vec<_> = axes.iter().map(|axis| axis.array.len).collect();
        let cells = self.generate_cells(x.mode, &dim, |cx, at| {
            let (index, exists) = cx.selected_cell(&x.attrs.dim, axes, at);
            cx.at_or_na(x, index, exists)
        });
        let dimnames =
            x.attrs.dimnames.iter().zip(axes).map(|(names, axis)| self.selected_names(names, axis));
        cells.with_attrs(Attrs::shaped(dim, dimnames.collect()))
    }

    /// R's `drop()`. If an extent is only known at run time, so is the number of dimensions.
    pub fn drop_dimensions(&mut self, x: &Array) -> Res<Value> {
        if x.attrs.dim.is_empty() {
            return Ok(x.clone().into());
        }
        let one = self.int(1);
        let mut kept = Vec::new();
        let mut unsure = None;
        for (axis, &extent) in x.attrs.dim.iter().enumerate() {
            let is_one = self.eq(extent, one);
            // A block of one particle must behave as the whole population does.
            match if self.op(extent) == Op::Rows { Some(false) } else { self.decided(is_one) } {
                Some(true) => {}
                Some(false) => kept.push(axis),
                None => {
                    kept.push(axis);
                    unsure = Some(is_one);
                }
            }
        }
        let has_names = |axis: &usize| !x.attrs.dimnames(*axis).is_none();
        let named: Vec<_> = (0..x.attrs.dim.len()).filter(has_names).collect();
        if let (Some(is_one), true) = (unsure, kept.len() > 1) {
            return self.fork(is_one, |cx, _| cx.drop_dimensions(x));
        }
        let attrs = match (&kept[..], &named[..]) {
            // A single cell keeps a name only if just one dimension has any.
            ([], [only]) => Attrs::named(x.attrs.dimnames(*only)),
            ([axis], _) if unsure.is_some() && named.iter().any(|named| named != axis) => {
                Attrs::named(Names::Unknown)
            }
            _ => {
                let dim = kept.iter().map(|&axis| x.attrs.dim[axis]).collect();
                Attrs::shaped(dim, kept.iter().map(|&axis| x.attrs.dimnames(axis)).collect())
            }
        };
        Ok(x.with_attrs(attrs).into())
    }

    /// `x[[...]]`.
    pub fn extract(&mut self, x: &Value, subscripts: &[Value]) -> Res<Value> {
        match (x, subscripts) {
            (Value::Null, _) => Ok(Value::Null),
            (Value::Function(_), _) => self.fail("object of type 'closure' is not subsettable"),
            (Value::List(frame), [row, column]) if matches!(frame.class, Class::DataFrame) => {
                let column = self.extract(x, std::slice::from_ref(column))?;
                self.extract(&column, std::slice::from_ref(row))
            }
            (Value::List(list), [subscript]) if self.constant_text(subscript).is_some() => {
                let at = self.constant_text(subscript).and_then(|name| list.position(&name));
                Ok(at.map_or(Value::Null, |at| list.items[at].clone()))
            }
            (_, [subscript]) => {
                let (extent, names) = (self.length(x)?, self.names(x)?);
                // A list gives NULL for NA, where a vector gives an error.
                let is_list = x.is_list();
                let is_na = match subscript {
                    Value::Array(index) if is_list && self.is_scalar(index) => {
                        let position = self.nth(index, 0);
                        self.is_nan(position)
                    }
                    _ => self.bool(false),
                };
                let is_known = self.not(is_na);
                self.fork_likely(is_known, |cx, is_known| {
                    if !is_known {
                        return Ok(Value::Null);
                    }
                    let index = cx.only_index(subscript, extent, &names)?;
                    cx.item(x, index)
                })
            }
            _ => {
                let x = self.atomic(x)?;
                if subscripts.len() != x.attrs.dim.len() {
                    return self.fail("incorrect number of subscripts");
                }
                let mut indices = Vec::new();
                for (axis, subscript) in subscripts.iter().enumerate() {
                    indices.push(self.only_index(
                        subscript,
                        x.attrs.dim[axis],
                        &x.attrs.dimnames(axis),
                    )?);
                }
                let index = self.flat_index(&x.attrs.dim, &indices);
                self.item(&Value::Array(x), index)
            }
        }
    }

    /// The 0-based Int that a subscript of `[[` selects.
    pub fn only_index(&mut self, subscript: &Value, extent: Var, names: &Names) -> Res<Var> {
        let subscript = match subscript {
            Value::Array(array) if array.mode == Mode::Logical => {
                array.bare().with_mode(Mode::Integer).into()
            }
            Value::Array(array) if self.known(array.len).is_some_and(|len| len > 1) => {
                return Err(self.obstacle("it indexes recursively"));
            }
            _ => subscript.clone(),
        };
        let positions = self.positions(&subscript, extent, names, false)?;
        let (zero, one) = (self.int(0), self.int(1));
        self.insist_equal(positions.array.len, one, "attempt to select other than one element")?;
        let (index, exists) = self.selected(&positions, zero, extent);
        self.insist(exists, "subscript out of bounds")?;
        Ok(index)
    }
}
