//! Multiplies by a reciprocal in place of dividing, in long sums, where the reciprocal is
//! invariant, is data, or is computed anyway. That can change a quotient's last bit, so it is not
//! done where a rounding or a comparison could turn the bit into more.

use ergodic_math::Function;
use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::Columns;
use super::loops::{LONG, Substitute, for_each_hot_loop, varying};
use crate::ir::{
    Binary, Compare, Graph, Op, Program, Rewriter, Routine, Stmt, Type, Unary, rewrite, walk,
};

/// The reciprocal of a number below this may overflow, as that of a sum of tiny weights does.
const TINY: f64 = 1e-300;

/// What both sides of such a quotient are multiplied by first. It is a power of two, so is exact.
const BOOST: f64 = (1u128 << 100) as f64;

pub fn share_reciprocals(program: &Program) -> Option<Program> {
    // Each quotient, with whether a tiny divisor must be boosted.
    let mut quotients = FxHashMap::default();
    for_each_hot_loop(program, &mut |repeat, _| {
        let divisions = repeat.body.iter().filter_map(|stmt| match *stmt {
            Stmt::Let(var) if program.ty(var) == Type::Float => match program.op(var) {
                Op::Binary(Binary::Div, top, bottom) => Some((var, top, bottom)),
                _ => None,
            },
            _ => None,
        });
        let (inverses, divisions): (Vec<_>, Vec<_>) =
            divisions.partition(|&(_, top, _)| program.as_float(top) == Some(1.0));
        if divisions.is_empty()
            || repeat.carries.is_empty()
            || program.facts(repeat.count).hi < LONG
        {
            return;
        }
        let inverted: FxHashSet<_> = inverses.iter().map(|&(.., bottom)| bottom).collect();
        let (varying, columns) = (varying(repeat), Columns::of(program, repeat));
        // Data and residuals are not tiny, so there the true quotient is as good as infinite too.
        let is_sizeable = |top| match program.op(top) {
            Op::Binary(Binary::Sub, a, b) => columns.has(a) || columns.has(b),
            _ => columns.has(top),
        };
        for (var, top, bottom) in divisions.into_iter().filter(|it| !columns.has(it.0)) {
            if !varying.contains(&bottom) {
                quotients.insert(var, !is_sizeable(top));
            } else if columns.has(bottom) || inverted.contains(&bottom) {
                quotients.insert(var, false);
            }
        }
    });
    if quotients.is_empty() {
        return None;
    }
    let exact = must_be_exact(program);
    quotients.retain(|&var, _| !exact.reached(var));
    let mut pass = Substitute(|rewriter: &mut Rewriter, var| {
        let &boosts = quotients.get(&var)?;
        let Op::Binary(_, mut top, mut bottom) = rewriter.op(var) else { return None };
        let builder = &mut rewriter.builder;
        let one = builder.float(1.0);
        if boosts {
            let (size, tiny, boost) =
                (builder.abs(bottom), builder.float(TINY), builder.float(BOOST));
            let is_tiny = builder.lt(size, tiny);
            let factor = builder.select(is_tiny, boost, one);
            (top, bottom) = (builder.mul(top, factor), builder.mul(bottom, factor));
        }
        let inverse = builder.div(one, bottom);
        Some(builder.mul(top, inverse))
    });
    (!quotients.is_empty()).then(|| rewrite(program, &mut pass))
}

/// Marks all that flows into a step.
fn must_be_exact(program: &Program) -> Graph {
    let is_infinite = |var| program.as_float(var).is_some_and(f64::is_infinite);
    // Nothing before these need be exact, whatever follows them.
    let is_coarse = |op| match op {
        Op::Compare(Compare::Unordered, ..) | Op::Unary(Unary::IsNa, _) => true,
        Op::Compare(_, a, b) => is_infinite(a) || is_infinite(b),
        _ => false,
    };
    let is_sign_test = |x, zero| {
        program.as_float(zero) == Some(0.0)
            && !matches!(program.op(x), Op::Binary(Binary::Add | Binary::Sub, ..))
    };
    let is_step = |op| match op {
        Op::Compare(_, a, b) => !is_sign_test(a, b) && !is_sign_test(b, a),
        Op::Unary(op, _) => {
            use Unary::{Ceil, Floor, Round, ToInt, Trunc};
            matches!(op, Floor | Ceil | Trunc | Round | ToInt)
        }
        Op::Call(function, _) => {
            use Function::{IntDiv, Mod, RoundDigits, Signif};
            matches!(function, Mod | IntDiv | RoundDigits | Signif)
        }
        _ => false,
    };
    let mut graph = Graph::of_sources(program, |op| !is_coarse(op));
    walk(&program.body, &mut |stmt| match *stmt {
        Stmt::Let(var) if is_step(program.op(var)) => graph.search(var),
        Stmt::Routine { routine: Routine::Order | Routine::Sample { .. }, input, .. } => {
            graph.search(input)
        }
        Stmt::Draw { ref args, .. } => args.iter().for_each(|&arg| graph.search(arg)),
        _ => {}
    });
    graph
}
