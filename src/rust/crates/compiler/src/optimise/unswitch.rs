//! Tests once, before a loop, for the degenerate cases that do not change within it. The usual
//! copy of the loop is then a plain formula.

use super::loops::{LONG, Plan, replace_loops, varying};
use super::shape::{has_loops, sums};
use crate::ir::{Binary, Carry, Facts, Loop, Op, Pass, Program, Rewriter, Unary, Var, walk};

/// The most operations of one test that are looked through.
const MAX_PARTS: usize = 32;

struct Unswitched {
    /// Bools from outside the loop that are rarely true.
    tests: Vec<Var>,
    /// These start from 0 in both copies, so that what came before is added in one place, where
    /// the derivative can see its adjoint.
    sums: Vec<Carry>,
}

pub fn unswitch(program: &Program) -> Option<Program> {
    let uses = program.use_counts();
    replace_loops(program, |repeat, _| {
        if program.facts(repeat.count).hi < LONG || has_loops(&repeat.body) {
            return None;
        }
        let varying = varying(repeat);
        let mut tests = Vec::new();
        let mut collect = |used: Var| {
            let mut pending = vec![(used, false)];
            for _ in 0..MAX_PARTS {
                let Some((var, rare)) = pending.pop() else { break };
                match (program.op(var), varying.contains(&var)) {
                    (Op::Const(_), _) => {}
                    (Op::Unary(Unary::Rare, _), false) => tests.push(var),
                    (_, false) if rare => tests.push(var),
                    (Op::Unary(Unary::Rare, test), true) => pending.push((test, true)),
                    (Op::Binary(Binary::Or, a, b), true) if rare => {
                        pending.extend([(a, true), (b, true)]);
                    }
                    _ => {}
                }
            }
        };
        walk(&repeat.body, &mut |stmt| {
            stmt.for_each_use(program, |var| {
                if matches!(program.op(var), Op::Unary(Unary::Rare, _)) {
                    collect(var);
                }
            });
        });
        tests.sort();
        tests.dedup();
        let sums = sums(program, repeat, &uses).into_iter().map(|sum| sum.carry);
        let sums = sums.filter(|carry| program.as_float(carry.init).is_none()).collect();
        (!tests.is_empty()).then_some(Unswitched { tests, sums })
    })
}

impl<'a> Plan<'a> for Unswitched {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let (tests, count) = (rewriter.vars(&self.tests), rewriter.var(repeat.count));
        let builder = &mut rewriter.builder;
        let (never, zero) = (builder.bool(false), builder.float(0.0));
        let any = tests.iter().fold(never, |any, &test| builder.or(any, test));
        let any = builder.rare(any);
        let is_sum = |carry: &Carry| self.sums.iter().any(|sum| sum.var == carry.var);
        let inits: Vec<_> = repeat.carries.iter().map(|carry| rewriter.var(carry.init)).collect();
        let outs = rewriter.branch(any, |rewriter, degenerate| {
            if !degenerate {
                self.tests.iter().for_each(|&test| rewriter.bind(test, never));
            }
            let index = rewriter.builder.open_loop(count, repeat.descending);
            rewriter.bind(repeat.index, index);
            for (carry, &init) in repeat.carries.iter().zip(&inits) {
                let var = match is_sum(carry) {
                    true => rewriter.builder.carry(zero, Facts::UNKNOWN),
                    false => rewriter.builder.carry(init, rewriter.source.facts(carry.var)),
                };
                rewriter.bind(carry.var, var);
            }
            pass.block(rewriter, &repeat.body);
            rewriter.close_loop(repeat, &repeat.carries, &[]);
            repeat.carries.iter().map(|carry| rewriter.var(carry.out)).collect()
        });
        self.tests.iter().zip(tests).for_each(|(&old, new)| rewriter.bind(old, new));
        for ((carry, init), out) in repeat.carries.iter().zip(inits).zip(outs) {
            let out = if is_sum(carry) { rewriter.builder.add(init, out) } else { out };
            rewriter.bind(carry.out, out);
        }
    }
}
