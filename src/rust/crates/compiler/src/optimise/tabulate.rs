//! Replaces work on data inside a loop, such as `lgamma(y[i] + 1)`, with a constant table. A test
//! that all the data pass becomes a constant.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::loops::{Substitute, for_each_hot_loop};
use crate::ir::{Loop, Op, Program, Scalar, Stmt, Type, Var, rewrite, walk};

/// In a longer loop, memory is slower than plain arithmetic.
const MAX_CACHED_ROWS: usize = 1 << 16;
/// The most elements in all the tables together.
const MAX_ELEMENTS: usize = 1 << 24;

enum Known {
    Always(Scalar),
    /// By this loop index.
    Table(Var, Arc<[f64]>),
}

pub fn tabulate(program: &Program) -> Option<Program> {
    let (mut known, mut room) = (FxHashMap::default(), MAX_ELEMENTS);
    for_each_hot_loop(program, &mut |repeat, _| evaluate(program, repeat, &mut known, &mut room));
    if known.is_empty() {
        return None;
    }
    let mut pass = Substitute(|rewriter: &mut crate::ir::Rewriter, var| {
        let (index, values) = match known.get(&var)? {
            Known::Always(scalar) => return Some(rewriter.builder.constant(*scalar)),
            Known::Table(index, values) => (rewriter.var(*index), values.clone()),
        };
        let builder = &mut rewriter.builder;
        let table = builder.constant_buffer(values);
        let element = builder.load(table, index);
        Some(builder.decode(element, program.ty(var)))
    });
    Some(rewrite(program, &mut pass))
}

fn evaluate(program: &Program, repeat: &Loop, known: &mut FxHashMap<Var, Known>, room: &mut usize) {
    let columns = Columns::of(program, repeat);
    if columns.rows == 0 {
        return;
    }
    // What the rest of the loop takes from its columns.
    let mut taken: Vec<Var> = repeat.carries.iter().map(|carry| carry.next).collect();
    walk(&repeat.body, &mut |stmt| {
        if !matches!(*stmt, Stmt::Let(var) if columns.has(var)) {
            stmt.for_each_use(program, |var| taken.extend(columns.has(var).then_some(var)));
        }
    });
    taken.sort();
    taken.dedup();

    let mut wanted = Vec::new();
    for var in taken {
        let Some(effort) = columns.effort(var) else { continue };
        let is_gather = matches!(program.op(var),
            Op::Load(_, index) if columns.effort(index).is_some_and(|effort| effort.loads));
        let is_cached = columns.rows <= MAX_CACHED_ROWS;
        let pays = effort.costly || is_gather || (effort.loads && effort.arithmetic && is_cached);
        let stored = pays && columns.rows <= *room;
        *room -= if stored { columns.rows } else { 0 };
        if stored || program.ty(var) == Type::Bool {
            wanted.push((var, stored));
        }
    }
    let vars: Vec<_> = wanted.iter().map(|&(var, _)| var).collect();
    // For each variable: its first value, whether all are that, and its table.
    let mut found = vec![(None, true, Vec::new()); vars.len()];
    let scanned = columns.scan(&vars, |_, blocks| {
        for (((first, same, table), block), (_, stored)) in
            found.iter_mut().zip(blocks).zip(&wanted)
        {
            let first = first.get_or_insert(block[0]).to_bits();
            *same = *same && block.iter().all(|x| x.to_bits() == first);
            table.extend_from_slice(if *stored { block } else { &[] });
        }
    });
    for (var, (first, same, table)) in vars.into_iter().zip(found).filter(|_| scanned.is_some()) {
        if let Some(first) = first.filter(|_| same) {
            known.insert(var, Known::Always(Scalar::from_f64(first, program.ty(var))));
        } else if !table.is_empty() {
            known.insert(var, Known::Table(repeat.index, table.into()));
        }
    }
}
