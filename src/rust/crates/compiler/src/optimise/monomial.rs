//! Multiplies out a formula in a loop, to part what is invariant from what is data and the rest.

use rustc_hash::FxHashSet;

use super::columns::Columns;
use crate::ir::{Binary, Op, Program, Rewriter, Unary, Var};

/// The most operations that are multiplied out.
const MAX_STEPS: usize = 512;
const MAX_FACTORS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Factor {
    pub var: Var,
    pub divides: bool,
}

/// A signed product. An empty list of factors is 1, as is a missing `rest`.
#[derive(Clone, Default)]
pub struct Monomial {
    pub negated: bool,
    pub invariant: Vec<Factor>,
    pub data: Vec<Factor>,
    pub rest: Option<Var>,
}

pub struct Expander<'e> {
    pub program: &'e Program,
    pub varying: &'e FxHashSet<Var>,
    pub columns: &'e Columns<'e>,
}

impl Expander<'_> {
    /// Monomials whose sum is `var`. Only operations that `opens` allows are looked into, and a
    /// factor of data is multiplied in only `through_data`.
    pub fn expand(
        &self,
        var: Var,
        through_data: bool,
        opens: impl Fn(Var) -> bool,
    ) -> Option<Vec<Monomial>> {
        let (mut pending, mut monomials) = (vec![(var, Monomial::default())], Vec::new());
        for _ in 0..MAX_STEPS {
            let Some((var, mut outer)) = pending.pop() else { return Some(monomials) };
            let factor = |var, op| Factor { var, divides: op == Binary::Div };
            if self.absorb(&mut outer, factor(var, Binary::Mul), true) {
                monomials.push(outer);
                continue;
            }
            let flipped = Monomial { negated: !outer.negated, ..outer.clone() };
            let is_open = opens(var) && outer.invariant.len() + outer.data.len() < MAX_FACTORS;
            match Some(self.program.op(var)).filter(|_| is_open) {
                Some(Op::Unary(Unary::Neg, a)) => pending.push((a, flipped)),
                Some(Op::Binary(Binary::Add, a, b)) => {
                    pending.extend([(b, outer.clone()), (a, outer)])
                }
                Some(Op::Binary(Binary::Sub, a, b)) => pending.extend([(b, flipped), (a, outer)]),
                Some(Op::Binary(op @ (Binary::Mul | Binary::Div), a, b))
                    if self.absorb(&mut outer, factor(b, op), through_data) =>
                {
                    pending.push((a, outer));
                }
                Some(Op::Binary(op @ Binary::Mul, a, b))
                    if self.absorb(&mut outer, factor(a, op), through_data) =>
                {
                    pending.push((b, outer));
                }
                _ => monomials.push(Monomial { rest: Some(var), ..outer }),
            }
        }
        None
    }

    /// Multiplies the monomial by a factor, if that is invariant or data.
    fn absorb(&self, monomial: &mut Monomial, factor: Factor, data: bool) -> bool {
        let list = match self.varying.contains(&factor.var) {
            false => &mut monomial.invariant,
            true if data && self.columns.has(factor.var) => &mut monomial.data,
            true => return false,
        };
        list.insert(list.partition_point(|&other| other < factor), factor);
        true
    }
}

/// `value` times the factors, which are the source's.
pub fn multiply(rewriter: &mut Rewriter, value: Var, factors: &[Factor]) -> Var {
    factors.iter().fold(value, |product, factor| {
        let op = if factor.divides { Binary::Div } else { Binary::Mul };
        let factor = rewriter.var(factor.var);
        rewriter.builder.emit(Op::Binary(op, product, factor))
    })
}

/// `total` with `term` added or subtracted.
pub fn accumulate(rewriter: &mut Rewriter, total: Var, term: Var, negated: bool) -> Var {
    rewriter.builder.emit(Op::Binary(if negated { Binary::Sub } else { Binary::Add }, total, term))
}

/// Passes `visit` each product of data, a block of rows at a time, to use up as it likes.
pub fn scan_products(
    columns: &Columns,
    products: &[&[Factor]],
    mut visit: impl FnMut(&mut [Vec<f64>]),
) -> Option<()> {
    let vars: Vec<_> = products.iter().copied().flatten().map(|factor| factor.var).collect();
    let mut blocks = vec![Vec::new(); products.len()];
    columns.scan(&vars, |rows, values| {
        let mut values = values.iter();
        for (block, product) in blocks.iter_mut().zip(products) {
            block.clear();
            block.resize(rows, 1.0);
            for (factor, &column) in product.iter().zip(&mut values) {
                let pairs = block.iter_mut().zip(column);
                match factor.divides {
                    true => pairs.for_each(|(product, x)| *product /= x),
                    false => pairs.for_each(|(product, x)| *product *= x),
                }
            }
        }
        visit(&mut blocks);
    })
}
