//! Cholesky factors and triangular systems. Small ones unroll. A large factor is a routine's. A large
//! system is solved in a workspace, so that its derivative takes no more memory than it does.

use super::matrix::Matrix;
use super::products::BLOCK;
use super::{Args, Builtin};
use crate::front::array::SHORT;
use crate::front::{Attrs, Context, Res, Value};
use crate::host::Mode;
use crate::ir::{Buf, Factoring, Facts, Routine, Stmt, Storage, Var};

/// Factors and systems up to this order unroll.
const UNROLLED_ORDER: usize = 12;

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("chol", "x pivot? LINPACK! tol!", |cx, args| {
        if args.flag(cx, "pivot", false)? {
            return Err(cx.obstacle("pivoting does not compile"));
        }
        let x = args.square(cx, "x", "'a' must be a square matrix")?;
        let zero = cx.int(0);
        let is_some = cx.lt(zero, x.rows);
        cx.insist(is_some, "'a' must have dims > 0")?;
        Ok(Matrix { names: x.names.clone(), ..cx.cholesky(&x, true) }.to_value(cx))
    }),
    Builtin::pure("chol2inv", "x size! LINPACK!", chol2inv),
    Builtin::pure("backsolve", "r x k upper.tri? transpose?", |cx, args| {
        solve(cx, args, "r", true)
    }),
    Builtin::pure("forwardsolve", "l x k upper.tri? transpose?", |cx, args| {
        solve(cx, args, "l", false)
    }),
    Builtin::pure("cholesky_or_nan", "x", |cx, args| {
        let x = args.square(cx, "x", "'a' must be a square matrix")?;
        Ok(cx.cholesky(&x, false).to_value(cx))
    })
    .from("ergodic"),
    Builtin::pure("squared_distances", "points centre factor", squared_distances).from("ergodic"),
];

impl Context<'_> {
    /// The upper factor, from the upper triangle. Where a pivot is not positive, it signals R's
    /// error if it `must_succeed`, and otherwise has NaN on the diagonal.
    fn cholesky(&mut self, x: &Matrix, must_succeed: bool) -> Matrix {
        let zero = self.float(0.0);
        let require_positive = |cx: &mut Self, pivot: Var, order: &str| {
            let is_positive = cx.lt(zero, pivot);
            if must_succeed {
                let message = format!("the leading minor of {order} is not positive definite");
                cx.require(is_positive, &message);
            }
            is_positive
        };
        let root = |cx: &mut Self, pivot: Var, order: &str| {
            let (is_positive, nan) = (require_positive(cx, pivot, order), cx.float(f64::NAN));
            let pivot = if must_succeed { pivot } else { cx.select(is_positive, pivot, nan) };
            cx.sqrt(pivot)
        };
        if let Some(order) = self.at_most(x.rows, UNROLLED_ORDER) {
            let mut factor = vec![zero; order * order];
            for (column, row) in (0..order).flat_map(|j| (0..=j).map(move |i| (j, i))) {
                let terms = (0..row).map(|at| [row, column].map(|it| factor[at + it * order]));
                let start = x.nth(self, row, column);
                let rest = self.less_products(start, terms);
                factor[row + column * order] = if row == column {
                    root(self, rest, &format!("order {}", row + 1))
                } else {
                    self.times_reciprocal(rest, factor[row + row * order])
                };
            }
            return Matrix::new(self.vector(Mode::Double, factor), [x.rows; 2]);
        }
        let len = self.area(&[x.rows; 2]);
        let out = self.factored(Factoring::Cholesky, x, len);
        if must_succeed {
            let last = self.plus_int(len, -1);
            let last = self.load(out, last);
            require_positive(self, last, "some order");
        }
        Matrix::new(self.buffered(Mode::Double, out, len), [x.rows; 2])
    }

    /// A buffer of this length with the routine's factors of a square matrix.
    pub fn factored(&mut self, kind: Factoring, x: &Matrix, out_len: Var) -> Buf {
        let elements = x.to_array(self);
        let (input, input_len) = (self.buffer_of(&elements), self.area(&[x.rows; 2]));
        let out = self.buffer(Storage::Scratch, Facts::UNKNOWN);
        self.push(Stmt::Routine { routine: Routine::Factor(kind), out, out_len, input, input_len });
        out
    }

    /// `start`, less the products of some pairs. Those with a constant zero are left out.
    pub fn less_products(&mut self, start: Var, pairs: impl IntoIterator<Item = [Var; 2]>) -> Var {
        pairs.into_iter().fold(start, |rest, pair| {
            if pair.iter().any(|&var| self.as_float(var) == Some(0.0)) {
                return rest;
            }
            let term = self.mul(pair[0], pair[1]);
            self.sub(rest, term)
        })
    }

    /// `start`, less the products of `count` pairs.
    pub fn less_dot(
        &mut self,
        start: Var,
        count: Var,
        mut pair: impl FnMut(&mut Self, Var) -> [Var; 2],
    ) -> Var {
        let dot = self.sum_over(count, |cx, at| {
            let [a, b] = pair(cx, at);
            cx.mul(a, b)
        });
        self.sub(start, dot)
    }

    /// A quotient whose division is shared with the others by the same divisor.
    pub fn times_reciprocal(&mut self, dividend: Var, divisor: Var) -> Var {
        if self.as_float(dividend) == Some(0.0) {
            return dividend;
        }
        let one = self.float(1.0);
        let reciprocal = self.div(one, divisor);
        self.mul(dividend, reciprocal)
    }

    /// Solves a small triangular system, given the elements of its right-hand side.
    fn substitute(&mut self, system: &Matrix, is_lower: bool, mut side: Vec<Var>) -> Vec<Var> {
        let order = side.len();
        for step in 0..order {
            let row = if is_lower { step } else { order - 1 - step };
            let solved = if is_lower { 0..row } else { row + 1..order };
            let mut terms: Vec<_> =
                solved.map(|at| [system.nth(self, row, at), side[at]]).collect();
            let pivot = system.nth(self, row, row);
            // Constants take the division at compile time, off the chain from row to row.
            side[row] = if self.has_constant_elements(&system.array) {
                terms.iter_mut().for_each(|term| term[0] = self.times_reciprocal(term[0], pivot));
                let start = self.times_reciprocal(side[row], pivot);
                self.less_products(start, terms)
            } else {
                let rest = self.less_products(side[row], terms);
                self.times_reciprocal(rest, pivot)
            };
        }
        side
    }

    /// Solves the system in a triangle of the first `order` rows, for each column of `sides`.
    pub fn solve_triangular(
        &mut self,
        system: &Matrix,
        is_lower: bool,
        order: Var,
        sides: &Matrix,
    ) -> Matrix {
        if let Some(order) = self.at_most(order, UNROLLED_ORDER) {
            let shape = (order, sides.columns);
            return self.by_columns(Mode::Double, shape, order * order / 2, |cx, column| {
                let side = sides.column(cx, column, order);
                cx.substitute(system, is_lower, side)
            });
        }
        let (system, band) = (system.laid_out(self, true), self.bandwidth(system));
        let last = self.plus_int(order, -1);
        // A step's row, and the first and the number of the solved rows that it depends on.
        let stage = |cx: &mut Self, step| {
            let row = if is_lower { step } else { cx.sub(last, step) };
            let count = band.map_or(step, |band| cx.min(step, band));
            [row, if is_lower { cx.sub(row, count) } else { cx.plus_int(row, 1) }, count]
        };
        if self.known(sides.columns).is_some_and(|columns| columns > SHORT) {
            return self.solve_across(&system, order, sides, stage);
        }
        let (buf, solution) = self.workspace([order, sides.columns]);
        let solve = |cx: &mut Self, column| {
            cx.rolled(order, |cx, step| {
                let [row, first, count] = stage(cx, step);
                let start = sides.at(cx, row, column);
                let rest = cx.less_dot(start, count, |cx, at| {
                    let at = cx.add(first, at);
                    [system.at(cx, row, at), solution.at(cx, at, column)]
                });
                let pivot = system.at(cx, row, row);
                let value = cx.div(rest, pivot);
                cx.store_cell(buf, order, [row, column], value);
            });
        };
        match self.at_most(sides.columns, 1) {
            Some(_) => self.each(sides.columns, solve),
            None => self.rolled(sides.columns, solve),
        }
        solution
    }

    /// Solves for many right-hand sides at once, with the innermost loops going across them.
    fn solve_across(
        &mut self,
        system: &Matrix,
        order: Var,
        sides: &Matrix,
        stage: impl FnOnce(&mut Self, Var) -> [Var; 3],
    ) -> Matrix {
        let (dim, sides) = ([sides.columns, order], sides.laid_out(self, true));
        let [(buf, solution), (sums_buf, sums)] = [(); 2].map(|()| self.workspace(dim));
        self.rolled(order, |cx, step| {
            let [row, first, count] = stage(cx, step);
            cx.in_blocks(count, BLOCK, |cx, block| {
                let solved: Vec<_> = block.iter().map(|&at| cx.add(first, at)).collect();
                let weights: Vec<_> = solved.iter().map(|&at| system.at(cx, row, at)).collect();
                cx.rolled(sides.columns, |cx, side| {
                    let xs: Vec<_> = solved.iter().map(|&at| solution.at(cx, side, at)).collect();
                    let (value, index) = (cx.dot(&xs, &weights), cx.flat_index(&dim, &[side, row]));
                    cx.push(Stmt::AddTo { buf: sums_buf, index, value });
                });
            });
            let pivot = system.at(cx, row, row);
            cx.rolled(sides.columns, |cx, side| {
                let (start, sum) = (sides.at(cx, row, side), sums.at(cx, side, row));
                let rest = cx.sub(start, sum);
                let value = cx.div(rest, pivot);
                cx.store_cell(buf, sides.columns, [side, row], value);
            });
        });
        solution.turned()
    }

    /// How far from the diagonal a constant matrix has anything but zeros, as an Int.
    fn bandwidth(&mut self, x: &Matrix) -> Option<Var> {
        let (values, run) =
            (self.constants(&x.array)?, self.known(x.dim()[usize::from(x.is_by_row)])?);
        let others = values.iter().enumerate().filter(|pair| *pair.1 != 0.0);
        let band = others.map(|(at, _)| (at % run).abs_diff(at / run)).max().unwrap_or(0);
        Some(self.int(band as i64))
    }

    /// Signals an R error with this message if one of the first `order` diagonal elements is zero.
    pub fn require_regular(&mut self, x: &Matrix, order: Var, message: &str) {
        if let Some((values, order)) = self.constants(&x.array).zip(self.known(order))
            && let Some(rows) = self.known(x.dim()[usize::from(x.is_by_row)])
            && values.iter().step_by(rows + 1).take(order).all(|&pivot| pivot != 0.0)
        {
            return;
        }
        let (zero, always) = (self.float(0.0), self.bool(true));
        let is_regular = self.accumulate(order, &[(always, Facts::UNKNOWN)], |cx, at, all| {
            let pivot = x.at(cx, at, at);
            let is_nonzero = cx.ne(pivot, zero);
            vec![cx.and(all[0], is_nonzero)]
        })[0];
        self.require(is_regular, message);
    }
}

fn solve(cx: &mut Context, args: &Args, formal: &str, is_upper: bool) -> Res<Value> {
    const INVALID: &str = "invalid 'k' argument";
    let (system, x) = (args.matrix(cx, formal)?, args.numeric(cx, "x")?);
    let sides = Matrix::of(cx, &x);
    let order = args.get("k").map_or(Ok(system.columns), |k| cx.length_from(k, INVALID))?;
    let one = cx.int(1);
    for (low, high) in
        [(one, order), (order, system.rows), (order, system.columns), (order, sides.rows)]
    {
        let fits = cx.le(low, high);
        cx.insist(fits, INVALID)?;
    }
    cx.require_regular(&system, order, "singular matrix in 'backsolve': a zero in the diagonal");
    let (is_upper, turns) =
        (args.flag(cx, "upper.tri", is_upper)?, args.flag(cx, "transpose", false)?);
    let system = if turns { system.turned() } else { system };
    let solution = cx.solve_triangular(&system, is_upper == turns, order, &sides);
    Ok(if x.matrix_dim().is_some() { solution.to_value(cx) } else { solution.array.bare().into() })
}

fn chol2inv(cx: &mut Context, args: &Args) -> Res<Value> {
    let factor = args.matrix(cx, "x")?;
    let order = factor.columns;
    let fits = cx.le(order, factor.rows);
    cx.insist(fits, "'size' cannot exceed nrow(x)")?;
    cx.require_regular(
        &factor,
        order,
        "a diagonal element is zero, so the inverse cannot be computed",
    );
    let identity = Matrix::identity(cx, order);
    let half = cx.solve_triangular(&factor.turned(), true, order, &identity);
    let inverse = cx.solve_triangular(&factor, false, order, &half);
    // One triangle serves for both, so that the result is exactly symmetric.
    let symmetric = cx.generate_matrix(Mode::Double, [order; 2], |cx, row, column| {
        let (row, column) = (cx.max(row, column), cx.min(row, column));
        inverse.at(cx, row, column)
    });
    Ok(symmetric.into())
}

/// The squared Mahalanobis distance of each row of `points`, given the covariance's upper factor.
fn squared_distances(cx: &mut Context, args: &Args) -> Res<Value> {
    let (points, centre) = (args.matrix(cx, "points")?, args.numeric(cx, "centre")?);
    let (lower, order) = (args.matrix(cx, "factor")?.turned(), points.columns);
    for extent in [centre.len, lower.rows, lower.columns] {
        cx.insist_equal(extent, order, "non-conformable arguments")?;
    }
    let centred = |cx: &mut Context, row, at| {
        let (x, centre) = (points.at(cx, row, at), cx.at(&centre, at));
        cx.sub(x, centre)
    };
    let distances = if let Some(order) = cx.at_most(order, UNROLLED_ORDER) {
        let distance = |cx: &mut Context, row| {
            let side = cx.indices(order).into_iter().map(|at| centred(cx, row, at)).collect();
            let white = cx.substitute(&lower, true, side);
            vec![cx.dot(&white, &white)]
        };
        cx.by_columns(Mode::Double, (1, points.rows), order * order, distance).array
    } else {
        let dim = [points.rows, order];
        let sides = Matrix::new(cx.generate_matrix(Mode::Double, dim, centred), dim).turned();
        let white = cx.solve_triangular(&lower, true, order, &sides);
        let array = cx.map(Mode::Double, &[&white.array.bare()], |cx, z| cx.mul(z[0], z[0]));
        cx.row_sums(&Matrix { array, ..white }.turned())
    };
    let names = points.names[0].clone();
    Ok(distances.with_attrs(Attrs::named(names)).into())
}
