//! Computes a counter, such as `k <- k + 1`, from its loop's index. The iterations are then
//! independent, and what the counter indexes is known at compile time.

use super::loops::{Plan, replace_loops};
use crate::ir::{Binary, Builder, Carry, Loop, MAX_LEN, Op, Pass, Program, Rewriter, Type, Var};

/// With starts and steps up to this, a Float counter stays exact in a loop over any vector.
const MAX_EXACT: f64 = (1 << 20) as f64;

struct Counter {
    carry: Carry,
    step: Var,
}

pub fn derive_counters(program: &Program) -> Option<Program> {
    replace_loops(program, |repeat, _| {
        let is_small = |var| {
            let facts = program.facts(var);
            facts.whole && !facts.nan && -facts.lo <= MAX_EXACT && facts.hi <= MAX_EXACT
        };
        let counter = |&carry: &Carry| {
            let Op::Binary(Binary::Add, var, step) = program.op(carry.next) else { return None };
            let is_exact = program.ty(var) == Type::Int || (is_small(carry.init) && is_small(step));
            let counts = var == carry.var && matches!(program.op(step), Op::Const(_));
            (counts && is_exact).then_some(Counter { carry, step })
        };
        let counters: Vec<_> = repeat.carries.iter().filter_map(counter).collect();
        let is_plain = repeat.exit.is_none() && !repeat.descending;
        let is_bounded = program.facts(repeat.count).hi <= MAX_LEN as f64;
        (is_plain && is_bounded && !counters.is_empty()).then_some(counters)
    })
}

impl<'a> Plan<'a> for Vec<Counter> {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let advance = |rewriter: &mut Rewriter, steps: Var, var: fn(&Carry) -> Var| {
            for Counter { carry, step } in self {
                let (init, step) = (rewriter.var(carry.init), rewriter.var(*step));
                let value = after(&mut rewriter.builder, init, step, steps);
                rewriter.bind(var(carry), value);
            }
        };
        let carries = rewriter.open_loop(repeat);
        let index = rewriter.var(repeat.index);
        advance(rewriter, index, |carry| carry.var);
        pass.block(rewriter, &repeat.body);
        rewriter.close_loop(repeat, &carries, &[]);
        let (count, zero) = (rewriter.var(repeat.count), rewriter.builder.int(0));
        let trips = rewriter.builder.max(count, zero);
        advance(rewriter, trips, |carry| carry.out);
    }
}

fn after(builder: &mut Builder, init: Var, step: Var, steps: Var) -> Var {
    let steps = if builder.ty(init) == Type::Int { steps } else { builder.widen(steps) };
    let distance = builder.mul(steps, step);
    builder.add(init, distance)
}
