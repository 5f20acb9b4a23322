//! Moving a matrix's elements about: transposes, diagonals, and binding rows or columns.

use std::rc::Rc;

use super::matrix::Matrix;
use super::{Args, Builtin};
use crate::front::scope::Env;
use crate::front::{Array, Attrs, Class, Context, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Facts, Var};
use crate::syntax::Arg;

/// Up to this many long columns are bound by one loop over the rows.
const BOUND_AT_ONCE: usize = 32;

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("t", "x", |cx, args| {
        let x = args.value(cx, "x")?;
        let x = cx.frame_as_matrix(x, args.env)?;
        let x = cx.atomic(&x)?;
        if x.attrs.dim.len() > 2 {
            return cx.fail("argument is not a matrix");
        }
        Ok(named_column(cx, &x).turned().to_value(cx))
    }),
    Builtin::pure("aperm", "a perm", aperm),
    Builtin::pure("row", "x", |cx, args| numbered(cx, args, 0)),
    Builtin::pure("col", "x", |cx, args| numbered(cx, args, 1)),
    Builtin::pure("diag", "x nrow ncol names?", diag),
    Builtin::pure("diag<-", "x value", set_diag),
    Builtin::pure("cbind", "...= deparse.level!", |cx, args| bind(cx, args, false)),
    Builtin::pure("rbind", "...= deparse.level!", |cx, args| bind(cx, args, true)),
];

impl Context<'_> {
    /// A data frame as a matrix, and anything else as it is.
    pub fn frame_as_matrix(&mut self, x: &Value, env: Env) -> Res<Value> {
        if !matches!(x.class(), Class::DataFrame) {
            return Ok(x.clone());
        }
        let convert = self.lookup(&"as.matrix".into(), Env::Host(self.base_env), true)?;
        self.call_value(&convert, &[Arg::positional(x.clone())], env)
    }
}

/// A matrix as it is, and anything else as a column whose rows have its names.
fn named_column(cx: &mut Context, x: &Array) -> Matrix {
    let mut matrix = Matrix::of(cx, x);
    if x.matrix_dim().is_none() {
        matrix.names[0] = x.attrs.names.clone();
    }
    matrix
}

fn aperm(cx: &mut Context, args: &Args) -> Res<Value> {
    let a = args.atomic(cx, "a")?;
    let rank = a.attrs.dim.len();
    if rank == 0 {
        return Err(cx.obstacle("it is not given an array"));
    }
    let mut axes: Vec<_> = (0..rank).rev().collect();
    if let Some(perm) = args.non_null("perm") {
        let perm = cx.numeric(perm)?;
        let perm = cx
            .constants(&perm)
            .ok_or_else(|| cx.obstacle("its argument `perm` is only known at run time"))?;
        axes = perm.iter().map(|&axis| (axis as usize).wrapping_sub(1)).collect();
    }
    if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
        return cx.fail("invalid 'perm' argument");
    }
    let dim: Vec<_> = axes.iter().map(|&axis| a.attrs.dim[axis]).collect();
    let elements = cx.generate_cells(a.mode, &dim, |cx, at| {
        let mut source = at.to_vec();
        axes.iter().zip(at).for_each(|(&axis, &index)| source[axis] = index);
        let index = cx.flat_index(&a.attrs.dim, &source);
        cx.at(&a, index)
    });
    let dimnames = axes.iter().map(|&axis| a.attrs.dimnames(axis)).collect();
    Ok(elements.with_attrs(Attrs::shaped(dim, dimnames)).into())
}

/// Each cell's row or column. It is a constant wherever the dimensions are.
fn numbered(cx: &mut Context, args: &Args, axis: usize) -> Res<Value> {
    /// Past this many cells, a table of constants is not worth its memory.
    const MOST_TABULATED: usize = 1 << 20;
    let x = args.atomic(cx, "x")?;
    let Some(dim) = x.matrix_dim() else {
        return cx.fail("a matrix-like object is required as argument to 'row'/'col'");
    };
    if let (Some(rows), Some(len)) = (cx.known(dim[0]), cx.at_most(x.len, MOST_TABULATED)) {
        let numbers: Vec<_> =
            (0..len).map(|at| [at % rows, at / rows][axis] as f64 + 1.0).collect();
        return Ok(cx.numbers(Mode::Integer, &numbers).with_dim(&dim).into());
    }
    let numbers = cx.generate_matrix(Mode::Integer, dim, |cx, row, column| {
        let number = cx.plus_int([row, column][axis], 1);
        cx.widen(number)
    });
    Ok(numbers.into())
}

fn diag(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, keeps_names) = (args.numeric_or(cx, "x", 1.0)?, args.flag(cx, "names", true)?);
    let mut extent = |formal| {
        let message = format!("invalid '{formal}' value (< 0)");
        args.get(formal).map(|extent| cx.length_from(extent, &message)).transpose()
    };
    let (rows, columns) = (extent("nrow")?, extent("ncol")?);
    let is_alone = rows.or(columns).is_none();
    if x.matrix_dim().is_some() {
        if !is_alone {
            return cx.fail("'nrow' or 'ncol' cannot be specified when 'x' is a matrix");
        }
        let matrix = Matrix::of(cx, &x);
        let names = if keeps_names { diagonal_names(cx, &matrix) } else { Names::None };
        return Ok(cx.diagonal_of(&matrix).with_attrs(Attrs::named(names)).into());
    }
    if !x.attrs.dim.is_empty() {
        return cx.fail("'x' is an array, but not one-dimensional.");
    }
    let one = cx.int(1);
    let (is_single, is_alone) = (cx.eq(x.len, one), cx.bool(is_alone));
    let is_order = cx.and(is_single, is_alone);
    cx.fork(is_order, |cx, is_order| {
        if is_order {
            let order = cx.length_from(&x.bare().into(), "invalid 'nrow' value (< 0)")?;
            return Ok(Matrix::identity(cx, order).to_value(cx));
        }
        let rows = rows.unwrap_or(x.len);
        let dim = [rows, columns.unwrap_or(rows)];
        let (zero, count) = (cx.int(0), cx.min(dim[0], dim[1]));
        let (has_some, needs_none) = (cx.lt(zero, x.len), cx.eq(count, zero));
        let suffices = cx.or(has_some, needs_none);
        cx.insist(suffices, "'x' must have positive length")?;
        Ok(cx.diagonal_matrix(&x, dim).with_dim(&dim).into())
    })
}

/// A diagonal has names where those of its rows and columns agree.
fn diagonal_names(cx: &mut Context, x: &Matrix) -> Names {
    let [rows, columns] = match &x.names {
        [Names::None, _] | [_, Names::None] => return Names::None,
        [Names::Known(rows), Names::Known(columns)] => [rows, columns].map(|it| cx.constants(it)),
        _ => return Names::Unknown,
    };
    let Some((rows, columns)) = rows.zip(columns) else { return Names::Unknown };
    let count = rows.len().min(columns.len());
    if rows[..count] != columns[..count] {
        return Names::None;
    }
    Names::Known(Rc::new(cx.numbers(Mode::Text, &rows[..count])))
}

fn set_diag(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, value) = (args.numeric(cx, "x")?, args.numeric(cx, "value")?);
    let Some(dim) = x.matrix_dim() else { return cx.fail("only matrix diagonals can be replaced") };
    let (one, count) = (cx.int(1), cx.min(dim[0], dim[1]));
    let (is_single, is_whole) = (cx.eq(value.len, one), cx.eq(value.len, count));
    let fits = cx.or(is_single, is_whole);
    cx.insist(fits, "replacement diagonal has wrong length")?;
    Ok(cx.with_diagonal(&x, dim, &value).with_attrs(x.attrs.clone()).into())
}

/// The code speaks of columns. For `rbind()`, the parts and the result are turned.
fn bind(cx: &mut Context, args: &Args, binds_rows: bool) -> Res<Value> {
    let mut given = Vec::new();
    for arg in args.dots() {
        given.push(arg.with(match &arg.value {
            Value::Array(factor) if factor.is_factor() => {
                Rc::new(factor.with_attrs(factor.attrs.unclassed()))
            }
            value => cx.atomic(value)?,
        }));
    }
    if args.dots().iter().all(|arg| matches!(arg.value, Value::Null)) {
        return Ok(Value::Null);
    }
    let mode = given.iter().map(|part| part.value.mode).max().unwrap_or(Mode::Logical);
    let rows = bound_rows(cx, &given, binds_rows)?;
    let (mut parts, zero) = (Vec::new(), cx.int(0));
    for part in &given {
        let array = cx.coerce(&part.value, mode)?;
        if let Some(dim) = array.matrix_dim() {
            let matrix = Matrix::new(array, dim);
            parts.push(if binds_rows { matrix.turned() } else { matrix });
            continue;
        }
        // An empty vector is left out, unless the result has no rows.
        if array.len != rows {
            let is_empty = cx.known(array.len) == Some(0);
            let is_some = cx.lt(zero, if is_empty { rows } else { array.len });
            let has_no_rows = cx.eq(rows, zero);
            let is_usual = if is_empty { is_some } else { cx.or(is_some, has_no_rows) };
            if cx.known(rows) != Some(0) {
                cx.restrict(is_usual, "some of its vectors are empty")?;
            }
            if is_empty {
                continue;
            }
        }
        let (column, fits) = (cx.cycle(&array, rows), cx.eq(array.len, rows));
        let row_names = match cx.decided(fits) {
            Some(true) => array.attrs.names.clone(),
            None if !array.attrs.names.is_none() => Names::Unknown,
            _ => Names::None,
        };
        let name = part.name.as_ref().map_or(Names::None, |name| cx.names_from(&[name]));
        parts.push(Matrix { names: [row_names, name], ..Matrix::of(cx, &column) });
    }
    let row_names = parts.iter().map(|part| &part.names[0]).find(|names| !names.is_none());
    let names = [row_names.cloned().unwrap_or_default(), bound_names(cx, &parts)];
    let whole = Matrix { names, ..side_by_side(cx, mode, rows, &parts, binds_rows) };
    Ok(if binds_rows { whole.turned() } else { whole }.to_value(cx))
}

/// The matrices' number of rows, or with none of those the length of the longest vector.
fn bound_rows(cx: &mut Context, parts: &[Arg<Rc<Array>>], binds_rows: bool) -> Res<Var> {
    let dims = parts.iter().filter_map(|part| part.value.matrix_dim());
    let extents: Vec<_> = dims.map(|dim| dim[usize::from(binds_rows)]).collect();
    let Some(&rows) = extents.iter().min_by_key(|&&extent| cx.known(extent).is_none()) else {
        return Ok(parts.iter().fold(cx.int(0), |longest, part| cx.max(longest, part.value.len)));
    };
    let message = format!(
        "number of {} of matrices must match",
        ["rows", "columns"][usize::from(binds_rows)]
    );
    extents.iter().try_for_each(|&extent| cx.insist_equal(extent, rows, &message))?;
    Ok(rows)
}

fn bound_names(cx: &mut Context, parts: &[Matrix]) -> Names {
    if parts.iter().all(|part| part.names[1].is_none()) {
        return Names::None;
    }
    let blank = cx.code("");
    let codes = parts.iter().map(|part| match &part.names[1] {
        Names::None => Some(vec![blank; cx.known(part.columns)?]),
        Names::Known(names) => Some(cx.constants(names)?.to_vec()),
        Names::Unknown => None,
    });
    match codes.collect::<Option<Vec<_>>>() {
        Some(codes) => Names::Known(Rc::new(cx.numbers(Mode::Text, &codes.concat()))),
        None => Names::Unknown,
    }
}

fn side_by_side(cx: &mut Context, mode: Mode, rows: Var, parts: &[Matrix], by_row: bool) -> Matrix {
    let columns = parts.iter().fold(cx.int(0), |sum, part| cx.add(sum, part.columns));
    let (dim, len) = ([rows, columns], cx.area(&[rows, columns]));
    let widths: Option<Vec<_>> = parts.iter().map(|part| cx.known(part.columns)).collect();
    if let Some((widths, count)) = widths.zip(cx.at_most(columns, BOUND_AT_ONCE)) {
        let turned: Vec<_> = parts.iter().map(Matrix::turned).collect();
        let row = |cx: &mut Context, at| -> Vec<Var> {
            turned.iter().zip(&widths).flat_map(|(part, &n)| part.column(cx, at, n)).collect()
        };
        return if by_row || cx.short(len).is_some() {
            cx.by_columns(mode, (count, rows), count, row).turned()
        } else {
            cx.by_rows(mode, (rows, count), row)
        };
    }
    let (buf, mut start, mut facts) = (cx.allocate(len), cx.int(0), Facts::NONE);
    for part in parts {
        let extents = if by_row { [part.columns, rows] } else { [rows, part.columns] };
        cx.each_cell(&extents, &mut |cx, at| {
            let (row, column) = if by_row { (at[1], at[0]) } else { (at[0], at[1]) };
            let (value, column) = (part.at(cx, row, column), cx.add(start, column));
            if by_row {
                cx.store_cell(buf, columns, [column, row], value);
            } else {
                cx.store_cell(buf, rows, [row, column], value);
            }
        });
        (start, facts) = (cx.add(start, part.columns), facts.join(cx.facts_of(&part.array)));
    }
    cx.buf_mut(buf).facts = facts;
    Matrix { is_by_row: by_row, ..Matrix::new(cx.buffered(mode, buf, len), dim) }
}
