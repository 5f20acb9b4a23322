//! Keeps `h[t - 1]` in a carry when the previous iteration stored it. The chain of dependence then
//! stays out of memory, in the derivative too.

use rustc_hash::FxHashMap;

use super::loops::{Plan, replace_loops, varying};
use crate::ir::{Buf, Linear, Loop, Op, Pass, Program, Rewriter, Stmt, Var};

/// A load whose element the previous iteration stored.
struct Forwarded {
    load: Var,
    buf: Buf,
    index: Linear,
    stored: Var,
}

pub fn carry_elements(program: &Program) -> Option<Program> {
    replace_loops(program, |repeat, _| {
        let plans = plan(program, repeat);
        (program.facts(repeat.count).lo >= 1.0 && !plans.is_empty()).then_some(plans)
    })
}

fn plan(program: &Program, repeat: &Loop) -> Vec<Forwarded> {
    // For each buffer that only unconditional stores write: each one's index and value.
    let mut stores: FxHashMap<Buf, Option<Vec<(Linear, Var)>>> = FxHashMap::default();
    for stmt in &repeat.body {
        if let Stmt::Store { buf, index, value } = *stmt {
            let entry = stores.entry(buf).or_insert(Some(Vec::new()));
            entry.iter_mut().for_each(|all| all.push((Linear::of(index, program), value)));
        } else {
            stmt.walk(&mut |it| stores.extend(it.writes().map(|buf| (buf, None))));
        }
    }
    if stores.is_empty() {
        return Vec::new();
    }
    let varying = varying(repeat);
    let forwarded = |stmt: &Stmt| {
        let Stmt::Let(load) = *stmt else { return None };
        let Op::Load(buf, index) = program.op(load) else { return None };
        let (stores, index) = (stores.get(&buf)?.as_ref()?, Linear::of(index, program));
        let moving: Vec<_> = index.terms.iter().filter(|term| varying.contains(&term.0)).collect();
        let [&(var, stride)] = moving[..] else { return None };
        let step = if repeat.descending { -stride } else { stride };
        let apart =
            |(other, _): &(Linear, Var)| other.terms == index.terms && other.offset != index.offset;
        let (_, stored) = stores.iter().rfind(|(other, _)| other.offset == index.offset + step)?;
        (var == repeat.index && stores.iter().all(apart)).then_some(Forwarded {
            load,
            buf,
            index,
            stored: *stored,
        })
    };
    // The first iteration's element is loaded before the loop, where no check guards it.
    let unguarded = |stmt: &&Stmt| !stmt.any(&Stmt::is_check);
    repeat.body.iter().take_while(unguarded).filter_map(forwarded).collect()
}

impl<'a> Plan<'a> for Vec<Forwarded> {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let count = rewriter.var(repeat.count);
        let builder = &mut rewriter.builder;
        let first = if repeat.descending { builder.plus_int(count, -1) } else { builder.int(0) };
        rewriter.bind(repeat.index, first);
        let mut inits = Vec::new();
        for Forwarded { buf, index, .. } in self {
            let mut start = Linear { terms: Vec::new(), offset: index.offset };
            for &(var, factor) in &index.terms {
                start.add(rewriter.var(var), factor, &rewriter.builder);
            }
            let start = rewriter.builder.linear(&start);
            inits.push(rewriter.builder.load(*buf, start));
        }
        let carries = rewriter.open_loop(repeat);
        for (plan, init) in self.iter().zip(inits) {
            // The buffer's facts say nothing of what the last iteration stores, if it is not loaded.
            let facts = rewriter.source.facts(plan.load).join(rewriter.source.facts(plan.stored));
            let var = rewriter.builder.carry(init, facts);
            rewriter.bind(plan.load, var);
        }
        for stmt in &repeat.body {
            if !matches!(*stmt, Stmt::Let(var) if self.iter().any(|plan| plan.load == var)) {
                pass.stmt(rewriter, stmt);
            }
        }
        let nexts: Vec<_> = self.iter().map(|plan| rewriter.var(plan.stored)).collect();
        rewriter.close_loop(repeat, &carries, &nexts);
    }
}
