//! Multiplies by a reciprocal in place of dividing, in long sums, where the reciprocal is
//! invariant, is data, or is computed anyway. That can change a quotient's last bit, so it is not
//! done where a rounding or a comparison could turn the bit into more.

use ergodic_math::Function;
use rustc_hash::FxHashSet;

use super::columns::Columns;
use super::loops::{LONG, Substitute, for_each_hot_loop, varying};
use crate::ir::{Binary, Compare, Graph, Op, Program, Rewriter, Stmt, Type, Unary, rewrite, walk};

pub fn share_reciprocals(program: &Program) -> Option<Program> {
    let mut quotients = FxHashSet::default();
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
        for (var, _, bottom) in divisions.into_iter().filter(|it| !columns.has(it.0)) {
            let is_free =
                !varying.contains(&bottom) || columns.has(bottom) || inverted.contains(&bottom);
            quotients.extend(is_free.then_some(var));
        }
    });
    if quotients.is_empty() {
        return None;
    }
    let exact = must_be_exact(program);
    quotients.retain(|&var| !exact.reached(var));
    let mut pass = Substitute(|rewriter: &mut Rewriter, var| {
        let Op::Binary(_, top, bottom) = rewriter.op(*quotients.get(&var)?) else { return None };
        let one = rewriter.builder.float(1.0);
        let inverse = rewriter.builder.div(one, bottom);
        Some(rewriter.builder.mul(top, inverse))
    });
    (!quotients.is_empty()).then(|| rewrite(program, &mut pass))
}

/// Marks all that flows into a step.
fn must_be_exact(program: &Program) -> Graph {
    let mut graph = Graph::new(program);
    let steps = graph.node();
    let is_infinite = |var| program.as_float(var).is_some_and(f64::is_infinite);
    let is_sign_test = |x, zero| {
        program.as_float(zero) == Some(0.0)
            && !matches!(program.op(x), Op::Binary(Binary::Add | Binary::Sub, ..))
    };
    walk(&program.body, &mut |stmt| match *stmt {
        Stmt::Let(var) => {
            let op = program.op(var);
            let is_step = match op {
                // Nothing before these need be exact, whatever follows them.
                Op::Compare(Compare::Unordered, ..) | Op::Unary(Unary::IsNa, _) => return,
                Op::Compare(_, a, b) if is_infinite(a) || is_infinite(b) => return,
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
            if is_step {
                graph.edge(steps, var);
            }
            op.operands().for_each(|operand| graph.edge(var, operand));
            stmt.reads(program).into_iter().for_each(|buf| graph.edge(var, buf));
        }
        Stmt::Store { buf, value, .. } | Stmt::AddTo { buf, value, .. } => graph.edge(buf, value),
        Stmt::Copy { to, from, .. } => graph.edge(to, from),
        Stmt::Routine { input, .. } => graph.edge(steps, input),
        Stmt::Draw { ref args, .. } => args.iter().for_each(|&arg| graph.edge(steps, arg)),
        Stmt::If(ref branch) => {
            for phi in &branch.phis {
                graph.edge(phi.out, phi.then);
                graph.edge(phi.out, phi.otherwise);
            }
        }
        Stmt::Loop(ref repeat) => {
            for carry in &repeat.carries {
                graph.edge(carry.out, carry.var);
                graph.edge(carry.var, carry.init);
                graph.edge(carry.var, carry.next);
            }
        }
        _ => {}
    });
    graph.search(steps);
    graph
}
