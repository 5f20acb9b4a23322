//! Runs, at compile time, the outermost statements that depend on no input or draw, such as a
//! loop in the user's function that only prepares its data.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashSet;

use super::shape::has_loops;
use crate::Evaluation;
use crate::ir::{Buf, Facts, Graph, Op, Plain, Program, Rewriter, Stmt, Storage, read, written};

/// The work is given up after this many polls for an interrupt, which are milliseconds apart.
const MAX_POLLS: usize = 2;
const MAX_LEN: f64 = (1 << 22) as f64;

pub fn precompute(program: &Program) -> Option<Program> {
    let fixed = fixed_statements(program)?;
    let pairs = || program.body.iter().zip(&fixed);
    let body: Vec<_> = pairs().filter(|pair| *pair.1).map(|pair| pair.0.clone()).collect();
    let filled = written(&body);
    // What is left to run must see each buffer as it ends up.
    let mut seen = FxHashSet::default();
    for (stmt, &is_fixed) in pairs() {
        let stmt = std::slice::from_ref(stmt);
        if !is_fixed {
            seen.extend(read(stmt, program));
        } else if !written(stmt).is_disjoint(&seen) {
            return None;
        }
    }
    let polls = AtomicUsize::new(0);
    let interrupt = Arc::new(move || polls.fetch_add(1, Ordering::Relaxed) >= MAX_POLLS);
    let evaluation = Evaluation::of(&Program { body, ..program.clone() }, interrupt).ok()?;

    let mut rewriter = Rewriter::new(program);
    for &buf in filled.intersection(&seen) {
        let values = evaluation.buffer(buf);
        let def = rewriter.builder.buf_mut(buf);
        (def.facts, def.storage) = (Facts::of_all(&values), Storage::Constant(values));
    }
    for (stmt, &is_fixed) in pairs() {
        if !is_fixed {
            rewriter.replay(&mut Plain, stmt);
            continue;
        }
        stmt.for_each_def(|var| {
            let value = rewriter.builder.constant(evaluation.scalar(var));
            rewriter.bind(var, value);
        });
    }
    Some(rewriter.builder.finish())
}

/// Which outermost statements do the same in every call, if any of those is a loop.
fn fixed_statements(program: &Program) -> Option<Vec<bool>> {
    let mut graph = Graph::new(program);
    let changing = graph.node();
    for (number, def) in program.bufs.iter().enumerate() {
        if !matches!(def.storage, Storage::Constant(_) | Storage::Scratch) {
            graph.edge(changing, Buf(number as u32));
        }
    }
    let link = |stmt: &Stmt| {
        let node = graph.node();
        stmt.for_each_def(|var| graph.edge(node, var));
        stmt.walk(&mut |inner| {
            let is_huge = inner.allocates().is_some_and(|(_, len)| program.facts(len).lo > MAX_LEN);
            if inner.draws() || is_huge {
                graph.edge(changing, node);
            }
            inner.for_each_use(program, |var| match program.op(var) {
                Op::Rows => graph.edge(changing, node),
                _ => graph.edge(var, node),
            });
            inner
                .reads(program)
                .into_iter()
                .chain(inner.writes())
                .for_each(|b| graph.edge(b, node));
            inner.writes().into_iter().for_each(|buf| graph.edge(node, buf));
        });
        node
    };
    let nodes: Vec<_> = program.body.iter().map(link).collect();
    graph.search(changing);
    let fixed: Vec<_> = nodes.into_iter().map(|node| !graph.reached(node)).collect();
    let mut pairs = program.body.iter().zip(&fixed);
    pairs.any(|(stmt, &fixed)| fixed && has_loops(std::slice::from_ref(stmt))).then_some(fixed)
}
