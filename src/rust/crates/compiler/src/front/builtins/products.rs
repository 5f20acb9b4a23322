//! Matrix products, and the sums of rows and columns, which are products with ones.
//!
//! Small products unroll. In the others, the innermost loop runs along memory and does several
//! rows' or columns' work at once, which is the form that the vectoriser wants.

use super::matrix::Matrix;
use super::{Args, Builtin};
use crate::front::array::SHORT;
use crate::front::{Array, Attrs, Context, Res, Value};
use crate::host::Mode;
use crate::ir::{Facts, Stmt, Var};

/// One loop may hold this many coefficients, or this many sums.
const WIDEST: usize = 64;
/// Wider products are done this many rows or columns at a time.
pub const BLOCK: usize = 8;

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("%*%", "x y", |cx, args| multiply(cx, args, [false, false])),
    Builtin::pure("crossprod", "x y", |cx, args| multiply(cx, args, [true, false])),
    Builtin::pure("tcrossprod", "x y", |cx, args| multiply(cx, args, [false, true])),
    Builtin::pure("rowSums", "x na.rm? dims", |cx, args| margin(cx, args, true, false)),
    Builtin::pure("colSums", "x na.rm? dims", |cx, args| margin(cx, args, false, false)),
    Builtin::pure("rowMeans", "x na.rm? dims", |cx, args| margin(cx, args, true, true)),
    Builtin::pure("colMeans", "x na.rm? dims", |cx, args| margin(cx, args, false, true)),
];

/// `turns` says which of the two factors are transposed first.
fn multiply(cx: &mut Context, args: &Args, turns: [bool; 2]) -> Res<Value> {
    if args.non_null("x").is_none() || args.non_null("y").is_none() && args.builtin.name == "%*%" {
        return cx.fail("requires numeric/complex matrix/vector arguments");
    }
    let x = args.numeric(cx, "x")?;
    let y = match args.non_null("y") {
        None if turns != [false; 2] => x.clone(),
        _ => args.numeric(cx, "y")?,
    };
    let [mut left, mut right] = [(&x, turns[0]), (&y, turns[1])].map(|(array, turns)| {
        let matrix = Matrix::of(cx, array);
        if turns && array.matrix_dim().is_some() { matrix.turned() } else { matrix }
    });
    // So far a vector is a column. It becomes a row where R takes it for one.
    let (left_is_row, right_is_row) = match (x.matrix_dim(), y.matrix_dim(), turns) {
        (Some(_), Some(_), _) => (false, false),
        (None, None, [_, true]) => (false, true),
        (None, None, _) if cx.is_scalar(&x) => (false, true),
        (None, None, _) => lies_along(cx, y.len, x.len).map(|_| (true, false))?,
        (None, Some(_), [true, _]) => (true, false),
        (None, Some(_), _) => (lies_along(cx, x.len, right.rows)?, false),
        (Some(_), None, [_, true]) => {
            let one = cx.int(1);
            let (is_row, is_column) = (cx.eq(left.rows, one), cx.eq(left.columns, one));
            let is_row = cx.decided(is_row).unwrap_or(cx.decided(is_column) != Some(true));
            if is_row {
                cx.insist_equal(left.rows, one, "non-conformable arguments")?;
            }
            (false, !is_row)
        }
        (Some(_), None, _) => (false, !lies_along(cx, y.len, left.columns)?),
    };
    if left_is_row {
        left = left.turned();
    }
    if right_is_row {
        right = right.turned();
    }
    cx.insist_equal(left.columns, right.rows, "non-conformable arguments")?;
    let names = [left.names[0].clone(), right.names[1].clone()];
    Ok(Matrix { names, ..cx.product(&left, &right) }.to_value(cx))
}

/// Whether a vector lies along the dimension that is summed over, as it does unless the other
/// factor's extent there is 1.
fn lies_along(cx: &mut Context, len: Var, extent: Var) -> Res<bool> {
    let one = cx.int(1);
    let (fits, is_outer) = (cx.eq(len, extent), cx.eq(extent, one));
    match cx.decided(is_outer) {
        Some(is_outer) => Ok(!is_outer),
        None => {
            let is_inner = cx.not(is_outer);
            let is_usual = cx.or(fits, is_inner);
            cx.restrict(is_usual, "it turns out to be an outer product").map(|()| true)
        }
    }
}

impl Context<'_> {
    /// The product of two matrices that conform.
    pub fn product(&mut self, a: &Matrix, b: &Matrix) -> Matrix {
        // The transposed product suits a row, and a small matrix times a long one that is by row.
        let is_small = self.short(a.rows).is_some() && self.short(a.columns).is_some();
        if (self.known(a.rows) == Some(1) || is_small && b.is_by_row)
            && self.short(b.columns).is_none()
        {
            return self.product(&b.turned(), &a.turned()).turned();
        }
        let inner = if self.known(a.columns).is_some() { a.columns } else { b.rows };
        if let (Some(rows), Some(inner)) = (self.short(a.rows), self.short(inner)) {
            return self.by_columns(Mode::Double, (rows, b.columns), rows * inner, |cx, column| {
                let weights = b.column(cx, column, inner);
                let rows = cx.indices(rows).into_iter();
                rows.map(|row| cx.row_times(a, row, &weights)).collect()
            });
        }
        let is_wide = self.at_most(inner, WIDEST).is_none();
        let prefers_dots =
            self.short(a.rows).is_some() || is_wide && self.at_most(a.rows, WIDEST).is_some();
        let a = &a.laid_out(self, prefers_dots);
        match self.at_most(inner, if a.is_by_row { SHORT } else { WIDEST }) {
            Some(inner) if !prefers_dots => self.narrow_product(a, b, inner),
            _ if prefers_dots || a.is_by_row => self.product_by_dots(a, b, inner),
            _ => self.product_by_updates(a, b, inner),
        }
    }

    /// The first elements of a row, times as many weights.
    fn row_times(&mut self, a: &Matrix, row: Var, weights: &[Var]) -> Var {
        let row = a.turned().column(self, row, weights.len());
        self.dot(&row, weights)
    }

    pub fn dot(&mut self, xs: &[Var], ys: &[Var]) -> Var {
        xs.iter().zip(ys).fold(self.float(0.0), |sum, (&x, &y)| {
            let term = self.mul(x, y);
            self.add(sum, term)
        })
    }

    /// Many rows of a few columns: each element is one expression.
    fn narrow_product(&mut self, a: &Matrix, b: &Matrix, inner: usize) -> Matrix {
        if let Some(columns) = self.at_most(b.columns, WIDEST / inner.max(1)) {
            let weights: Vec<_> =
                self.indices(columns).into_iter().map(|at| b.column(self, at, inner)).collect();
            return self.by_rows(Mode::Double, (a.rows, columns), |cx, row| {
                weights.iter().map(|weights| cx.row_times(a, row, weights)).collect()
            });
        }
        let dim = [a.rows, b.columns];
        let len = self.area(&dim);
        let buf = self.allocate(len);
        self.rolled(b.columns, |cx, column| {
            let weights = b.column(cx, column, inner);
            cx.rolled(a.rows, |cx, row| {
                let value = cx.row_times(a, row, &weights);
                cx.store_cell(buf, a.rows, [row, column], value);
            });
        });
        Matrix::new(self.buffered(Mode::Double, buf, len), dim)
    }

    /// The elements of the product in some cells, from one loop with a sum for each.
    fn cell_dots(&mut self, a: &Matrix, b: &Matrix, inner: Var, cells: &[[Var; 2]]) -> Vec<Var> {
        let sums = vec![(self.float(0.0), Facts::UNKNOWN); cells.len()];
        self.accumulate(inner, &sums, |cx, at, sums| {
            let next = |(&[row, column], &sum): (&[Var; 2], &Var)| {
                let (x, y) = (a.at(cx, row, at), b.at(cx, at, column));
                let term = cx.mul(x, y);
                cx.add(sum, term)
            };
            cells.iter().zip(sums).map(next).collect()
        })
    }

    fn product_by_dots(&mut self, a: &Matrix, b: &Matrix, inner: Var) -> Matrix {
        let (dim, b) = ([a.rows, b.columns], &b.laid_out(self, false));
        let len = self.area(&dim);
        if let (Some(rows), Some(columns), Some(_)) =
            (self.known(a.rows), self.known(b.columns), self.at_most(len, WIDEST))
        {
            let cell = |at: usize| [at % rows, at / rows].map(|at| self.int(at as i64));
            let cells: Vec<_> = (0..rows * columns).map(cell).collect();
            let sums = self.cell_dots(a, b, inner, &cells);
            return Matrix::new(self.vector(Mode::Double, sums), dim);
        }
        let buf = self.allocate(len);
        self.rolled(b.columns, |cx, column| {
            cx.in_blocks(a.rows, BLOCK, |cx, rows| {
                let cells: Vec<_> = rows.iter().map(|&row| [row, column]).collect();
                for (&cell, sum) in cells.iter().zip(cx.cell_dots(a, b, inner, &cells)) {
                    cx.store_cell(buf, a.rows, cell, sum);
                }
            });
        });
        Matrix::new(self.buffered(Mode::Double, buf, len), dim)
    }

    /// Each column of the product gathers multiples of the columns of `a`.
    fn product_by_updates(&mut self, a: &Matrix, b: &Matrix, inner: Var) -> Matrix {
        let dim = [a.rows, b.columns];
        let len = self.area(&dim);
        let buf = self.zeros(len);
        let fill = |cx: &mut Self, column| {
            cx.in_blocks(inner, BLOCK, |cx, block| {
                let weights: Vec<_> = block.iter().map(|&at| b.at(cx, at, column)).collect();
                cx.rolled(a.rows, |cx, row| {
                    let xs: Vec<_> = block.iter().map(|&at| a.at(cx, row, at)).collect();
                    let (value, index) =
                        (cx.dot(&xs, &weights), cx.flat_index(&dim, &[row, column]));
                    cx.push(Stmt::AddTo { buf, index, value });
                });
            });
        };
        match self.at_most(b.columns, 1) {
            Some(_) => self.each(b.columns, fill),
            None => self.rolled(b.columns, fill),
        }
        Matrix::new(self.buffered(Mode::Double, buf, len), dim)
    }

    pub fn row_sums(&mut self, x: &Matrix) -> Array {
        let one = self.float(1.0);
        let ones = self.sequence(Mode::Double, one, 0, x.columns);
        let ones = Matrix::of(self, &ones);
        self.product(x, &ones).array.bare()
    }
}

fn margin(cx: &mut Context, args: &Args, by_row: bool, averages: bool) -> Res<Value> {
    let x = args.value(cx, "x")?;
    let x = cx.frame_as_matrix(x, args.env)?;
    let (x, split) = (cx.numeric(&x)?, args.numeric_or(cx, "dims", 1.0)?);
    let rank = x.attrs.dim.len();
    if rank < 2 {
        return cx.fail("'x' must be an array of at least two dimensions");
    }
    let split = match cx.constants(&split).as_deref() {
        Some(&[split]) if (1.0..rank as f64).contains(&split) => split as usize,
        Some(_) => return cx.fail("invalid 'dims'"),
        None => return Err(cx.obstacle("its argument `dims` is only known at run time")),
    };
    let dim = [cx.area(&x.attrs.dim[..split]), cx.area(&x.attrs.dim[split..])];
    let sums_of = |cx: &mut Context, elements: Array| {
        let matrix = Matrix::new(elements, dim);
        cx.row_sums(&if by_row { matrix } else { matrix.turned() })
    };
    let removes_na = args.flag(cx, "na.rm", false)? && cx.facts_of(&x).nan;
    let where_present = |cx: &mut Context, value: Option<f64>| {
        cx.map(Mode::Double, &[&x], |cx, x| {
            let (is_na, zero) = (cx.is_nan(x[0]), cx.float(0.0));
            let value = value.map_or(x[0], |value| cx.float(value));
            cx.select(is_na, zero, value)
        })
    };
    let terms = if removes_na { where_present(cx, None) } else { x.bare() };
    let mut result = sums_of(cx, terms);
    if averages {
        let counts = if removes_na {
            let ones = where_present(cx, Some(1.0));
            sums_of(cx, ones)
        } else {
            let count = cx.widen(dim[usize::from(by_row)]);
            cx.scalar(Mode::Double, count)
        };
        result = cx.map(Mode::Double, &[&result, &counts], |cx, pair| cx.div(pair[0], pair[1]));
    }
    let kept = if by_row { 0..split } else { split..rank };
    let dimnames = kept.clone().map(|axis| x.attrs.dimnames(axis)).collect();
    Ok(result.with_attrs(Attrs::shaped(x.attrs.dim[kept].to_vec(), dimnames)).into())
}
