//! Shortens sums of squares that are linear in a few invariants, as a normal linear model's is.
//!
//! If the data's columns are `D = Q R` and the invariants are `w`, then `|D w|^2 = |R w|^2`, and
//! `R` has only as many rows as columns. Unlike the normal equations, that loses no digits.

use super::columns::Columns;
use super::loops::{LONG, Plan, replace_loops, varying};
use super::monomial::{Expander, Factor, Monomial, accumulate, multiply, scan_products};
use super::shape::{Sum, slice, sums};
use super::triangle::Triangle;
use crate::ir::{
    Binary, Builder, Carry, Facts, Loop, Op, Pass, Program, Rewriter, Stmt, Unary, Var,
};

/// The most multiplications that the decomposition may take.
const MAX_WORK: usize = 1 << 27;
/// Up to this many columns, `R w` is written out.
const MAX_UNROLLED: usize = 12;
/// Invariants whose squares sum to less than this cannot overflow in the short form.
const SAFE_SQUARES: f64 = 1e100;

struct Squares {
    sum: Carry,
    subtracted: bool,
    /// What multiplies the whole residual.
    scale: Vec<Factor>,
    /// The monomials whose invariants weigh each column. The first column is of ones.
    weights: Vec<Vec<Monomial>>,
    /// What was subtracted from each column, so that a large mean costs no digits.
    shifts: Vec<f64>,
    triangle: Triangle,
}

pub fn shorten(program: &Program) -> Option<Program> {
    let uses = program.use_counts();
    replace_loops(program, |repeat, _| {
        let is_plain =
            repeat.body.iter().all(|stmt| matches!(stmt, Stmt::Let(_) | Stmt::Check { .. }));
        let sums = sums(program, repeat, &uses);
        let is_long = program.as_int(repeat.count).is_some_and(|count| count as f64 >= LONG);
        if !is_plain || !is_long || repeat.exit.is_some() || sums.is_empty() {
            return None;
        }
        let (varying, columns) = (varying(repeat), Columns::of(program, repeat));
        let expander = Expander { program, varying: &varying, columns: &columns };
        let plans: Vec<_> = sums.iter().filter_map(|sum| plan(&expander, sum)).collect();
        (!plans.is_empty()).then_some(plans)
    })
}

fn plan(expander: &Expander, sum: &Sum) -> Option<Squares> {
    let program = expander.program;
    let [(term, subtracted)] = sum.terms[..] else { return None };
    let Op::Binary(Binary::Mul, mut residual, same) = program.op(term) else { return None };
    if residual != same || program.facts(sum.carry.out).whole {
        return None;
    }
    let mut scale = Vec::new();
    loop {
        let is_invariant = |var| !expander.varying.contains(&var);
        let (inner, var, op) = match program.op(residual) {
            Op::Unary(Unary::Neg, inner) => (inner, None, Binary::Mul),
            Op::Binary(op @ (Binary::Mul | Binary::Div), a, b) if is_invariant(b) => {
                (a, Some(b), op)
            }
            Op::Binary(op @ Binary::Mul, a, b) if is_invariant(a) => (b, Some(a), op),
            _ => break,
        };
        scale.extend(var.map(|var| Factor { var, divides: op == Binary::Div }));
        residual = inner;
    }
    let (mut products, mut weights) = (vec![Vec::new()], vec![Vec::new()]);
    for monomial in expander.expand(residual, true, |_| true)? {
        if monomial.rest.is_some() {
            return None;
        }
        let at = products.iter().position(|data| *data == monomial.data).unwrap_or_else(|| {
            products.push(monomial.data.clone());
            weights.push(Vec::new());
            products.len() - 1
        });
        weights[at].push(monomial);
    }
    let (rows, width) = (expander.columns.rows, products.len());
    if rows < 3 * width || rows * width * width > MAX_WORK {
        return None;
    }
    let (mut triangle, mut shifts) = (Triangle::new(width), Vec::new());
    let products: Vec<_> = products.iter().map(Vec::as_slice).collect();
    scan_products(expander.columns, &products, |blocks| {
        if shifts.is_empty() {
            shifts.extend(blocks.iter().map(|it| it.iter().sum::<f64>() / it.len() as f64));
            shifts[0] = 0.0;
        }
        for (block, shift) in blocks.iter_mut().zip(&shifts) {
            block.iter_mut().for_each(|x| *x -= shift);
        }
        triangle.absorb(blocks);
    })?;
    let is_sound = triangle.is_sound() && shifts.iter().all(|shift| shift * shift < SAFE_SQUARES);
    is_sound.then_some(Squares { sum: sum.carry, subtracted, scale, weights, shifts, triangle })
}

impl<'a> Plan<'a> for Vec<Squares> {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        // This keeps the loop's checks and its other results.
        rewriter.copy_loop(pass, repeat);
        for squares in self {
            let (init, total) =
                (rewriter.var(squares.sum.init), squares.total(pass, rewriter, repeat));
            let total = accumulate(rewriter, init, total, squares.subtracted);
            rewriter.bind(squares.sum.out, total);
        }
    }
}

impl Squares {
    fn total<'a>(
        &self,
        pass: &mut impl Pass<'a>,
        rewriter: &mut Rewriter<'a>,
        repeat: &'a Loop,
    ) -> Var {
        let (zero, one) = (rewriter.builder.float(0.0), rewriter.builder.float(1.0));
        let scale = multiply(rewriter, one, &self.scale);
        let mut weigh = |monomials: &Vec<Monomial>| {
            monomials.iter().fold(zero, |weight, monomial| {
                let term = multiply(rewriter, one, &monomial.invariant);
                accumulate(rewriter, weight, term, monomial.negated)
            })
        };
        let weights: Vec<_> = self.weights.iter().map(&mut weigh).collect();
        let builder = &mut rewriter.builder;
        let squares = weights.iter().chain([&scale]).map(|&w| builder.mul(w, w)).collect();
        let (size, limit) = (add_up(builder, squares), builder.float(SAFE_SQUARES));
        let is_safe = builder.lt(size, limit);
        let is_extreme = builder.rarely_not(is_safe);
        rewriter.branch(is_extreme, |rewriter, is_extreme| {
            if !is_extreme {
                return vec![self.short_form(&mut rewriter.builder, weights.clone(), scale)];
            }
            let count = rewriter.var(repeat.count);
            let index = rewriter.builder.open_loop(count, false);
            let total = rewriter.builder.carry(zero, Facts::UNKNOWN);
            rewriter.bind(repeat.index, index);
            rewriter.bind(self.sum.var, total);
            let body: Vec<&Stmt> = slice(rewriter.source, &repeat.body, [self.sum.next], |_| false);
            body.into_iter().for_each(|stmt| pass.stmt(rewriter, stmt));
            let next = rewriter.var(self.sum.next);
            let total = rewriter.builder.close_loop(&[next], None)[0];
            vec![accumulate(rewriter, zero, total, self.subtracted)]
        })[0]
    }

    fn short_form(&self, builder: &mut Builder, mut weights: Vec<Var>, scale: Var) -> Var {
        let weigh = |builder: &mut Builder, pairs: &mut dyn Iterator<Item = (Var, f64)>| {
            let terms = pairs.filter(|pair| pair.1 != 0.0).map(|(weight, x)| {
                let x = builder.float(x);
                builder.mul(weight, x)
            });
            let terms = terms.collect();
            add_up(builder, terms)
        };
        let shifts = [1.0].iter().chain(&self.shifts[1..]).copied();
        weights[0] = weigh(builder, &mut weights.iter().copied().zip(shifts));
        let square = |builder: &mut Builder, residual| {
            let scaled = builder.mul(residual, scale);
            builder.mul(scaled, scaled)
        };
        let width = weights.len();
        if width <= MAX_UNROLLED {
            let rows = (0..width).map(|row| {
                let entries = (0..width).map(|column| self.triangle.column(column)[row]);
                let residual = weigh(builder, &mut weights.iter().copied().zip(entries));
                square(builder, residual)
            });
            let rows = rows.collect();
            return add_up(builder, rows);
        }
        let (count, zero) = (builder.int(width as i64), builder.float(0.0));
        builder.fold(count, &[(zero, Facts::UNKNOWN)], |builder, row, total| {
            let residual = weights.iter().enumerate().fold(zero, |sum, (column, &weight)| {
                let entries = builder.constant_buffer(self.triangle.column(column).into());
                let entry = builder.load(entries, row);
                let term = builder.mul(entry, weight);
                builder.add(sum, term)
            });
            let term = square(builder, residual);
            vec![builder.add(total[0], term)]
        })[0]
    }
}

/// Adds in pairs, so that few additions wait on each other.
fn add_up(builder: &mut Builder, mut terms: Vec<Var>) -> Var {
    while terms.len() > 1 {
        let pair = |pair: &[Var]| pair.get(1).map_or(pair[0], |&other| builder.add(pair[0], other));
        terms = terms.chunks(2).map(pair).collect();
    }
    terms.pop().unwrap_or_else(|| builder.float(0.0))
}
