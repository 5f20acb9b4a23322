//! `solve()` and determinants, by LU factors with partial pivoting.

use super::matrix::Matrix;
use super::{Args, Builtin};
use crate::front::{Attrs, Context, List, Res, Value};
use crate::host::Mode;
use crate::ir::{Binary, Buf, Factoring, Facts, Var};

/// Factors up to this order unroll, and choose their pivots by selections.
const UNROLLED_ORDER: usize = 5;
/// A matrix of such an order is far from singular if its determinant, relative to that of the
/// identity times its norm, is above R's tolerance times this.
const SURELY_REGULAR: f64 = 1e4;

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("solve", "a b tol", solve),
    Builtin::pure("det", "x", |cx, args| {
        let factors = factors_of_x(cx, args)?;
        let pivots = cx.diagonal_of(&factors.upper);
        let (size, sign) = if matches!(factors.exchanges, Exchanges::Few(_)) {
            (cx.reduce(Binary::Mul, &pivots, false), factors.sign)
        } else {
            let (log, sign) = factors.log_determinant(cx);
            (cx.exp(log), sign)
        };
        let determinant = cx.mul(size, sign);
        Ok(cx.double(determinant))
    }),
    Builtin::pure("determinant", "x logarithm?", |cx, args| {
        let (log, sign) = factors_of_x(cx, args)?.log_determinant(cx);
        let modulus = if args.flag(cx, "logarithm", true)? { log } else { cx.exp(log) };
        let items = vec![cx.double(modulus), cx.scalar(Mode::Integer, sign).into()];
        Ok(List { names: Some(vec!["modulus".into(), "sign".into()]), ..List::new(items) }.into())
    }),
];

/// How the rows were reordered.
enum Exchanges {
    /// Pairs of rows in turn, each with a Bool that says whether they changed places.
    Few(Vec<(usize, usize, Var)>),
    /// The 0-based row that came to each place.
    Order(Buf),
}

struct Factors {
    lower: Matrix,
    upper: Matrix,
    exchanges: Exchanges,
    /// 1 or -1, for an even or an odd number of exchanges.
    sign: Var,
}

fn exchange(cx: &mut Context, column: &mut [Var], &(a, b, test): &(usize, usize, Var)) {
    (column[a], column[b]) =
        (cx.select(test, column[b], column[a]), cx.select(test, column[a], column[b]));
}

/// Below a pivot of zero there are only zeros, and any divisor leaves them so.
fn divisor(cx: &mut Context, pivot: Var) -> Var {
    let (zero, one) = (cx.float(0.0), cx.float(1.0));
    let is_zero = cx.eq(pivot, zero);
    cx.select(is_zero, one, pivot)
}

fn negated_if(cx: &mut Context, test: Var, x: Var) -> Var {
    let negated = cx.neg(x);
    cx.select(test, negated, x)
}

fn row_in(cx: &mut Context, order: Buf, place: Var) -> Var {
    let row = cx.load(order, place);
    cx.truncate(row)
}

impl Factors {
    fn of(cx: &mut Context, a: &Matrix) -> Factors {
        match cx.at_most(a.rows, UNROLLED_ORDER) {
            Some(order) => Factors::unrolled(cx, a, order),
            None => Factors::by_routine(cx, a),
        }
    }

    fn unrolled(cx: &mut Context, a: &Matrix, order: usize) -> Factors {
        let mut columns: Vec<_> =
            cx.indices(order).into_iter().map(|at| a.column(cx, at, order)).collect();
        let (zero, one) = (cx.float(0.0), cx.float(1.0));
        let (mut exchanges, mut sign) = (Vec::new(), one);
        for step in 0..order {
            for row in step + 1..order {
                let [pivot, rival] = [step, row].map(|row| cx.abs(columns[step][row]));
                let pair = (step, row, cx.lt(pivot, rival));
                columns.iter_mut().for_each(|column| exchange(cx, column, &pair));
                sign = negated_if(cx, pair.2, sign);
                exchanges.push(pair);
            }
            let pivot = divisor(cx, columns[step][step]);
            for row in step + 1..order {
                // A true division makes the difference of two equal rows exactly zero.
                let multiple = cx.div(columns[step][row], pivot);
                columns[step][row] = multiple;
                for column in &mut columns[step + 1..] {
                    column[row] = cx.less_products(column[row], [[multiple, column[step]]]);
                }
            }
        }
        let [lower, upper] = [true, false].map(|is_lower| {
            let element = |at: usize| match (at % order, at / order) {
                (row, column) if is_lower == (row > column) => columns[column][row],
                (row, column) if row == column => one,
                _ => zero,
            };
            let elements = (0..order * order).map(element).collect();
            Matrix::new(cx.vector(Mode::Double, elements), [a.rows; 2])
        });
        Factors { lower, upper, exchanges: Exchanges::Few(exchanges), sign }
    }

    fn by_routine(cx: &mut Context, a: &Matrix) -> Factors {
        let (n, one) = (a.rows, cx.float(1.0));
        let area = cx.area(&[n; 2]);
        let last = cx.add(area, n);
        let len = cx.plus_int(last, 1);
        let both = cx.factored(Factoring::Lu, &a.turned(), len);
        let order = cx.tabulate(n, |builder, place| {
            let index = builder.add(area, place);
            let row = builder.load(both, index);
            builder.detach(row)
        });
        let sign = cx.load(both, last);
        let unit = cx.duplicate(both, area);
        cx.rolled(n, |cx, at| cx.store_cell(unit, n, [at, at], one));
        // Whatever uses them reads only their own triangles.
        let [lower, upper] = [unit, both]
            .map(|buf| Matrix::new(cx.buffered(Mode::Double, buf, area), [n; 2]).turned());
        Factors { lower, upper, exchanges: Exchanges::Order(order), sign: cx.detach(sign) }
    }

    /// The matrix with its rows in the order of the factors'.
    fn reordered(&self, cx: &mut Context, b: &Matrix) -> Matrix {
        let n = self.upper.rows;
        match &self.exchanges {
            Exchanges::Few(pairs) => {
                let order = cx.known(n).expect("a known order");
                cx.by_columns(Mode::Double, (order, b.columns), order * order, |cx, at| {
                    let mut column = b.column(cx, at, order);
                    pairs.iter().for_each(|pair| exchange(cx, &mut column, pair));
                    column
                })
            }
            &Exchanges::Order(order) => {
                let dim = [n, b.columns];
                let elements = cx.generate_matrix(Mode::Double, dim, |cx, place, column| {
                    let row = row_in(cx, order, place);
                    b.at(cx, row, column)
                });
                Matrix::new(elements, dim)
            }
        }
    }

    /// The log of the determinant's size, and its sign, which is 1 for a singular matrix.
    fn log_determinant(&self, cx: &mut Context) -> (Var, Var) {
        let zero = cx.float(0.0);
        let inits = [(zero, Facts::UNKNOWN), (self.sign, Facts::whole(-1.0, 1.0))];
        let totals = cx.accumulate(self.upper.rows, &inits, |cx, at, totals| {
            let pivot = self.upper.at(cx, at, at);
            let (size, is_negative) = (cx.abs(pivot), cx.lt(pivot, zero));
            let log = cx.log(size);
            vec![cx.add(totals[0], log), negated_if(cx, is_negative, totals[1])]
        });
        let (lowest, one) = (cx.float(f64::NEG_INFINITY), cx.float(1.0));
        let is_singular = cx.eq(totals[0], lowest);
        (totals[0], cx.select(is_singular, one, totals[1]))
    }

    /// A lower bound on the 1-norm of the inverse, by one step of Hager's method. It is close
    /// wherever the matrix is nearly singular, as the inverse is then nearly of rank one.
    fn inverse_norm(&self, cx: &mut Context) -> Var {
        let n = self.upper.rows;
        let solve = |cx: &mut Context, lower: &Matrix, upper: &Matrix, side| {
            let side = Matrix::of(cx, &side);
            let half = cx.solve_triangular(lower, true, n, &side);
            cx.solve_triangular(upper, false, n, &half).array
        };
        // No pattern in a matrix is likely to be orthogonal to this vector.
        let start = cx.generate(Mode::Double, n, |cx, at| {
            let (at, offset) = (cx.widen(at), cx.float(std::f64::consts::PI));
            let shifted = cx.add(at, offset);
            cx.sqrt(shifted)
        });
        let direction = solve(cx, &self.lower, &self.upper, start);
        let signs = cx.map(Mode::Double, &[&direction], |cx, x| {
            let (zero, one) = (cx.float(0.0), cx.float(1.0));
            let is_negative = cx.lt(x[0], zero);
            negated_if(cx, is_negative, one)
        });
        let sums = solve(cx, &self.upper.turned(), &self.lower.turned(), signs);
        let sizes = cx.map(Mode::Double, &[&sums], |cx, x| cx.abs(x[0]));
        cx.reduce(Binary::Max, &sizes, false)
    }

    /// Signals R's error if the reciprocal of the condition number of `a` is below `tolerance`.
    fn require_conditioned(&self, cx: &mut Context, a: &Matrix, tolerance: Var) {
        let sizes = cx.map(Mode::Double, &[&a.array], |cx, x| cx.abs(x[0]));
        let sums = cx.row_sums(&Matrix { array: sizes, ..a.turned() });
        let norm = cx.reduce(Binary::Max, &sums, false);
        let (zero, one) = (cx.float(0.0), cx.float(1.0));
        let mut is_in_doubt = cx.lt(zero, tolerance);
        if let Exchanges::Few(_) = self.exchanges {
            let pivots = cx.diagonal_of(&self.upper);
            let shares = cx.map(Mode::Double, &[&pivots], |cx, x| cx.times_reciprocal(x[0], norm));
            let (volume, margin) =
                (cx.reduce(Binary::Mul, &shares, false), cx.float(SURELY_REGULAR));
            let (volume, least) = (cx.abs(volume), cx.mul(tolerance, margin));
            let is_regular = cx.lt(least, volume);
            let is_thin = cx.rarely_not(is_regular);
            is_in_doubt = cx.and(is_in_doubt, is_thin);
        }
        cx.when(is_in_doubt, |cx| {
            let inverse_norm = self.inverse_norm(cx);
            let condition = cx.mul(norm, inverse_norm);
            let share = cx.mul(condition, tolerance);
            let is_conditioned = cx.le(share, one);
            cx.require(is_conditioned, "system is computationally singular");
        });
    }
}

fn factors_of_x(cx: &mut Context, args: &Args) -> Res<Factors> {
    if args.numeric(cx, "x")?.matrix_dim().is_none() {
        return cx.fail("no applicable method for 'determinant' applied to a vector");
    }
    let x = args.square(cx, "x", "'x' must be a square matrix")?;
    Ok(Factors::of(cx, &x))
}

fn solve(cx: &mut Context, args: &Args) -> Res<Value> {
    let a = args.square(cx, "a", "'a' must be square")?;
    let zero = cx.int(0);
    let is_some = cx.lt(zero, a.rows);
    cx.insist(is_some, "'a' is 0-diml")?;
    let b = args.get("b").map(|b| cx.numeric(b)).transpose()?;
    let (sides, column_names) = match &b {
        Some(b) => (Matrix::of(cx, b), b.attrs.dimnames(1)),
        None => (Matrix::identity(cx, a.rows), a.names[0].clone()),
    };
    cx.insist_equal(sides.rows, a.rows, "'b' must be compatible with 'a'")?;
    let tolerance = args.numeric_or(cx, "tol", f64::EPSILON)?;
    let tolerance = cx.only_number(&Value::Array(tolerance), "invalid 'tol' argument")?;

    let factors = Factors::of(cx, &a);
    cx.require_regular(&factors.upper, a.rows, "system is exactly singular");
    factors.require_conditioned(cx, &a, tolerance);
    let sides = factors.reordered(cx, &sides);
    let half = cx.solve_triangular(&factors.lower, true, a.rows, &sides);
    let solution = cx.solve_triangular(&factors.upper, false, a.rows, &half);
    let row_names = a.names[1].clone();
    Ok(match b.filter(|b| b.matrix_dim().is_none()) {
        Some(_) => solution.array.with_attrs(Attrs::named(row_names)).into(),
        None => Matrix { names: [row_names, column_names], ..solution }.to_value(cx),
    })
}
