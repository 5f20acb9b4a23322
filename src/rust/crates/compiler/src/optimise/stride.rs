//! Lets a linear recurrence take several steps at once.
//!
//! `h = a h + u[t]` waits on a product and a sum at every step. Four steps are
//! `h = a^4 h + (what they add to 0)`, where the second term does not wait for `h`.

use rustc_hash::FxHashSet;

use super::loops::{Plan, replace_loops, varying};
use crate::ir::{Binary, Builder, Carry, Loop, Op, Pass, Program, Rewriter, Stmt, Unary, Var};

const STEPS: i64 = 4;
const MIN_TRIPS: i64 = 16;
/// A longer body is not held up by its recurrence.
const MAX_BODY: usize = 32;
/// A slope below this size has a power that cannot overflow.
const SAFE_SLOPE: f64 = 1e50;

struct Strided {
    trips: i64,
    carry: Carry,
    /// The operations from the carry to its next value, each of which takes the one before.
    chain: Vec<Var>,
}

pub fn stride(program: &Program) -> Option<Program> {
    replace_loops(program, |repeat, _| {
        let trips = program.as_int(repeat.count).filter(|&trips| trips >= MIN_TRIPS)?;
        let is_plain =
            |stmt: &Stmt| matches!(stmt, Stmt::Let(_) | Stmt::Store { .. } | Stmt::AddTo { .. });
        if repeat.exit.is_some()
            || repeat.body.len() > MAX_BODY
            || !repeat.body.iter().all(is_plain)
        {
            return None;
        }
        let mut plans = repeat.carries.iter().filter(|carry| !program.facts(carry.var).whole);
        plans.find_map(|&carry| {
            Some(Strided { trips, carry, chain: chain(program, repeat, carry)? })
        })
    })
}

fn chain(program: &Program, repeat: &Loop, carry: Carry) -> Option<Vec<Var>> {
    let mut dependent = FxHashSet::from_iter([carry.var]);
    for stmt in &repeat.body {
        if let Stmt::Let(var) = *stmt
            && program.op(var).operands().any(|operand| dependent.contains(&operand))
        {
            dependent.insert(var);
        }
    }
    let varying = varying(repeat);
    let (mut chain, mut var, mut products) = (Vec::new(), carry.next, 0);
    while var != carry.var {
        chain.push(var);
        let op = program.op(var);
        let (linked, others): (Vec<_>, Vec<_>) =
            op.operands().partition(|it| dependent.contains(it));
        let [previous] = linked[..] else { return None };
        match op {
            Op::Unary(Unary::Neg, _) | Op::Binary(Binary::Add | Binary::Sub, ..) => {}
            Op::Binary(Binary::Scale, _, second) if second == previous => return None,
            Op::Binary(Binary::Mul | Binary::Scale, ..) if !varying.contains(&others[0]) => {
                products += 1
            }
            _ => return None,
        }
        var = previous;
    }
    chain.reverse();
    (products > 0).then_some(chain)
}

impl Strided {
    /// One step from `start`, with this iteration's terms, or with none to get the slope.
    fn step(&self, rewriter: &mut Rewriter, start: Var, with_terms: bool) -> Var {
        let (mut previous, mut value) = (self.carry.var, start);
        for &var in &self.chain {
            let op = rewriter.source.op(var);
            let is_dropped = !with_terms && matches!(op, Op::Binary(Binary::Add | Binary::Sub, ..));
            let op = op.map_operands(|operand| match operand == previous {
                true => value,
                false if is_dropped => rewriter.builder.float(0.0),
                false => rewriter.var(operand),
            });
            (previous, value) = (var, rewriter.builder.emit(op));
        }
        value
    }

    /// The loop's index in the numbered iteration.
    fn index(&self, builder: &mut Builder, repeat: &Loop, number: Var) -> Var {
        let last = builder.int(self.trips - 1);
        if repeat.descending { builder.sub(last, number) } else { number }
    }

    fn stride<'a>(
        &self,
        pass: &mut impl Pass<'a>,
        rewriter: &mut Rewriter<'a>,
        repeat: &'a Loop,
        slope: Var,
    ) -> Vec<Var> {
        let at = repeat.carries.iter().position(|it| it.var == self.carry.var).expect("its carry");
        let power = (1..STEPS).fold(slope, |power, _| rewriter.builder.mul(power, slope));
        let inits: Vec<_> = repeat.carries.iter().map(|carry| rewriter.var(carry.init)).collect();
        let builder = &mut rewriter.builder;
        let count = builder.int(self.trips / STEPS);
        let round = builder.open_loop(count, false);
        let first = builder.times_int(round, STEPS);
        let facts = repeat.carries.iter().map(|carry| rewriter.source.facts(carry.var));
        let mut values: Vec<_> =
            inits.into_iter().zip(facts).map(|(init, facts)| builder.carry(init, facts)).collect();
        let (start, mut added) = (values[at], builder.float(0.0));
        for step in 0..STEPS {
            let number = rewriter.builder.plus_int(first, step);
            let index = self.index(&mut rewriter.builder, repeat, number);
            values = rewriter.iterate(pass, repeat, index, &values);
            added = self.step(rewriter, added, true);
        }
        let kept = rewriter.builder.mul(start, power);
        values[at] = rewriter.builder.add(kept, added);
        let mut values = rewriter.builder.close_loop(&values, None);
        for number in self.trips / STEPS * STEPS..self.trips {
            let number = rewriter.builder.int(number);
            let index = self.index(&mut rewriter.builder, repeat, number);
            values = rewriter.iterate(pass, repeat, index, &values);
        }
        values
    }
}

impl<'a> Plan<'a> for Strided {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let (one, limit) = (rewriter.builder.float(1.0), rewriter.builder.float(SAFE_SLOPE));
        let slope = self.step(rewriter, one, false);
        let builder = &mut rewriter.builder;
        let size = builder.abs(slope);
        let is_safe = builder.lt(size, limit);
        let is_extreme = builder.rarely_not(is_safe);
        let outs = rewriter.branch(is_extreme, |rewriter, is_extreme| {
            if !is_extreme {
                return self.stride(pass, rewriter, repeat, slope);
            }
            rewriter.copy_loop(pass, repeat);
            repeat.carries.iter().map(|carry| rewriter.var(carry.out)).collect()
        });
        repeat.carries.iter().zip(outs).for_each(|(carry, out)| rewriter.bind(carry.out, out));
    }
}
