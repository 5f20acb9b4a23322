//! Shares work among `softplus(x)`, `softplus(-x)`, `plogis(x)` and `plogis(-x)`, which binomial
//! likelihoods, bounded parameters and their derivatives all bring together.

use ergodic_math::Function::{self, Log1p, Logistic, Softplus};
use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::loops::{Substitute, for_each_hot_loop};
use crate::ir::{Binary, Op, Pass, Program, Rewriter, Stmt, Unary, Var, rewrite, walk};

/// The variable without any minus sign, and whether it had one.
fn unsigned(program: &Program, var: Var) -> (Var, bool) {
    match program.op(var) {
        Op::Unary(Unary::Neg, x) => (x, true),
        _ => (var, false),
    }
}

/// The function, and its argument as `unsigned` gives it.
fn member(program: &Program, var: Var) -> Option<(Function, Var, bool)> {
    let Op::Call(function @ (Softplus | Logistic), [x, ..]) = program.op(var) else { return None };
    let (x, negated) = unsigned(program, x);
    Some((function, x, negated))
}

/// `±(plus * softplus(x) + minus * softplus(-x))`.
struct Pair {
    x: Var,
    plus: Var,
    minus: Var,
    negated: bool,
}

fn pair(program: &Program, var: Var) -> Option<Pair> {
    let Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) = program.op(var) else { return None };
    let ((a, negated), (b, other)) = (unsigned(program, a), unsigned(program, b));
    let weighted = |var| {
        let Op::Binary(Binary::Scale | Binary::Mul, a, b) = program.op(var) else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(weight, call)| match member(program, call)? {
            (Softplus, x, negated) => Some((weight, x, negated)),
            _ => None,
        })
    };
    let ((first, x, flipped), (second, same, opposite)) = (weighted(a)?, weighted(b)?);
    let (plus, minus) = if flipped { (second, first) } else { (first, second) };
    let matches = x == same && flipped != opposite && negated == (other ^ (op == Binary::Sub));
    matches.then_some(Pair { x, plus, minus, negated })
}

/// Needs only one softplus for a pair in which the data make one weight 0 in every row, as
/// binary outcomes do.
pub fn merge_pairs(program: &Program) -> Option<Program> {
    let mut pairs = FxHashMap::default();
    for_each_hot_loop(program, &mut |repeat, _| {
        let mut columns = None;
        for stmt in &repeat.body {
            let Stmt::Let(var) = *stmt else { continue };
            let Some(pair) = pair(program, var) else { continue };
            let columns = columns.get_or_insert_with(|| Columns::of(program, repeat));
            let mut exclusive = columns.has(pair.plus) && columns.has(pair.minus);
            let scanned = exclusive.then(|| {
                columns.scan(&[pair.plus, pair.minus], |_, it| {
                    exclusive &= it[0].iter().zip(it[1]).all(|(&a, &b)| a == 0.0 || b == 0.0);
                })
            });
            pairs.extend(scanned.flatten().filter(|()| exclusive).map(|()| (var, pair)));
        }
    });
    let mut pass = Substitute(|rewriter: &mut Rewriter, var| {
        let pair = pairs.get(&var)?;
        let [x, plus, minus] = [pair.x, pair.plus, pair.minus].map(|var| rewriter.var(var));
        let builder = &mut rewriter.builder;
        let [zero, up, down] = [0.0, 1.0, -1.0].map(|value| builder.float(value));
        let is_minus = builder.eq(plus, zero);
        let (sign, weight) = (builder.select(is_minus, down, up), builder.add(plus, minus));
        let signed = builder.mul(x, sign);
        let softplus = builder.call(Softplus, &[signed]);
        let term = builder.scale(weight, softplus);
        Some(if pair.negated { builder.neg(term) } else { term })
    });
    (!pairs.is_empty()).then(|| rewrite(program, &mut pass))
}

/// How many calls each argument has.
fn count_members(
    program: &Program,
    stmt: &Stmt,
    counts: &mut FxHashMap<Var, u32>,
    only_softplus: bool,
) {
    if let Stmt::Let(var) = *stmt
        && let Some((function, x, _)) = member(program, var)
        && (function == Softplus || !only_softplus)
    {
        *counts.entry(x).or_default() += 1;
    }
}

/// In loops, gets `softplus(x)` and `softplus(-x)` from `softplus(-|x|)`. It selects, where `abs`
/// and `max` would do, so that the derivative is still right at 0.
pub fn share_softplus(program: &Program) -> Option<Program> {
    let mut counts = FxHashMap::default();
    for_each_hot_loop(program, &mut |repeat, _| {
        repeat.body.iter().for_each(|stmt| count_members(program, stmt, &mut counts, true));
    });
    counts.retain(|_, count| *count > 1);
    let mut pass = Substitute(|rewriter: &mut Rewriter, var| {
        let (Softplus, x, negated) = member(program, var)? else { return None };
        counts.get(&x)?;
        let x = rewriter.var(x);
        let builder = &mut rewriter.builder;
        let (zero, minus) = (builder.float(0.0), builder.neg(x));
        let is_negative = builder.lt(x, zero);
        let small = builder.select(is_negative, x, minus);
        let (below, above) = if negated { (minus, zero) } else { (zero, x) };
        let (ramp, rest) =
            (builder.select(is_negative, below, above), builder.call(Softplus, &[small]));
        Some(builder.add(ramp, rest))
    });
    (!counts.is_empty()).then(|| rewrite(program, &mut pass))
}

/// Gets all four functions from `exp(-|x|)`. The result is not for differentiating, and is
/// `literal`, or the builder would put them together again.
pub fn share_exponentials(program: &Program) -> Option<Program> {
    let mut counts = FxHashMap::default();
    walk(&program.body, &mut |stmt| count_members(program, stmt, &mut counts, false));
    counts.retain(|_, count| *count > 1);
    if counts.is_empty() {
        return None;
    }
    let mut pass = Substitute(|rewriter: &mut Rewriter, var| {
        let (function, x, negated) =
            member(program, var).filter(|it| counts.contains_key(&it.1))?;
        let x = rewriter.var(x);
        let builder = &mut rewriter.builder;
        let (zero, one, size) = (builder.float(0.0), builder.float(1.0), builder.abs(x));
        let small = builder.neg(size);
        let odds = builder.exp(small);
        if function == Softplus {
            let signed = if negated { builder.neg(x) } else { x };
            let (ramp, rest) = (builder.max(signed, zero), builder.call(Log1p, &[odds]));
            return Some(builder.add(ramp, rest));
        }
        let (total, is_negative) = (builder.add(odds, one), builder.lt(x, zero));
        let (below, above) = if negated { (one, odds) } else { (odds, one) };
        let share = builder.select(is_negative, below, above);
        Some(builder.div(share, total))
    });
    let mut rewriter = Rewriter::new(program);
    rewriter.builder.keep_literal();
    pass.block(&mut rewriter, &program.body);
    Some(rewriter.builder.finish())
}
