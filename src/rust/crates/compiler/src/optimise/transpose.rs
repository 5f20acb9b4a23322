//! Reads a transposed copy of a matrix of data where an inner loop would go along a row, as that
//! of `sum(X[i, ] * beta)` does.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::loops::{LONG, Substitute, for_each_hot_loop, varying};
use super::shape::has_loops;
use crate::ir::{Buf, Linear, Loop, Op, Program, Rewriter, Stmt, Storage, Var, rewrite, walk};

/// Larger data are not copied.
const MAX_ELEMENTS: usize = 1 << 24;

/// A load of the element in `row` and at the loop's index, of a matrix with so many `rows`.
struct Along {
    buf: Buf,
    values: Arc<[f64]>,
    rows: usize,
    row: Linear,
    column: Var,
}

pub fn transpose(program: &Program) -> Option<Program> {
    let mut loads = FxHashMap::default();
    for_each_hot_loop(program, &mut |repeat, outer| {
        if outer.is_none() || program.facts(repeat.count).hi < LONG || has_loops(&repeat.body) {
            return;
        }
        walk(&repeat.body, &mut |stmt| {
            if let Stmt::Let(var) = *stmt {
                loads.extend(along_a_row(program, repeat, var).map(|along| (var, along)));
            }
        });
    });
    let mut copies = FxHashMap::default();
    let mut pass = Substitute(|rewriter: &mut Rewriter, var| {
        let Along { buf, values, rows, row, column } = loads.get(&var)?;
        let copy = *copies.entry((*buf, *rows)).or_insert_with(|| {
            let across = (0..*rows).flat_map(|row| values[row..].iter().step_by(*rows).copied());
            rewriter.builder.constant_buffer(across.collect())
        });
        let columns = (values.len() / rows) as i64;
        let mut index = Linear { terms: Vec::new(), offset: row.offset * columns };
        let terms = row.terms.iter().map(|&(var, factor)| (var, factor * columns));
        for (var, factor) in terms.chain([(*column, 1)]) {
            let var = rewriter.var(var);
            index.add(var, factor, &rewriter.builder);
        }
        let index = rewriter.builder.linear(&index);
        Some(rewriter.builder.load(copy, index))
    });
    (!loads.is_empty()).then(|| rewrite(program, &mut pass))
}

fn along_a_row(program: &Program, repeat: &Loop, var: Var) -> Option<Along> {
    let Op::Load(buf, index) = program.op(var) else { return None };
    let Storage::Constant(values) = &program.buf(buf).storage else { return None };
    let mut row = Linear::of(index, program);
    let rows = row.terms.extract_if(.., |term| term.0 == repeat.index).next()?.1;
    if rows < 2 || values.len() > MAX_ELEMENTS || !values.len().is_multiple_of(rows as usize) {
        return None;
    }
    let terms = row.terms.iter().map(|&(var, factor)| (var, -factor)).collect();
    let negated = Linear { terms, offset: -row.offset };
    let varying = varying(repeat);
    let is_row = row.terms.iter().all(|term| !varying.contains(&term.0))
        && negated.upper_bound(program) <= 0.0
        && row.clone().upper_bound(program) < rows as f64;
    let (rows, column) = (rows as usize, repeat.index);
    is_row.then(|| Along { buf, values: values.clone(), rows, row, column })
}
