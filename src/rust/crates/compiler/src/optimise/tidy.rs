//! What the builder cannot do as it goes, for want of knowing what comes later in a loop: hoisting
//! invariant loads and checks, and passing values stored at constant indices on to their loads.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Buf, Loop, Op, Pass, Program, Rewriter, Stmt, Var, defined, rewrite, written};

pub fn tidy(program: &Program) -> Program {
    rewrite(program, &mut Tidy::default())
}

#[derive(Default)]
struct Tidy {
    /// The elements of each buffer that are known to be in variables.
    stored: FxHashMap<Buf, FxHashMap<i64, Var>>,
    /// How many elements each buffer is sure to have room for.
    sizes: FxHashMap<Buf, f64>,
}

impl<'a> Pass<'a> for Tidy {
    fn block(&mut self, rewriter: &mut Rewriter<'a>, block: &'a [Stmt]) {
        block.iter().for_each(|stmt| self.stmt(rewriter, stmt));
        self.forget(block);
    }

    fn stmt(&mut self, rewriter: &mut Rewriter<'a>, stmt: &'a Stmt) {
        match *stmt {
            Stmt::Loop(ref repeat) => return self.repeat(rewriter, stmt, repeat),
            Stmt::Let(var) => {
                if let Op::Load(buf, index) = rewriter.op(var)
                    && let Some(at) = rewriter.builder.as_int(index)
                    && let Some(&value) = self.stored.get(&buf).and_then(|known| known.get(&at))
                {
                    return rewriter.bind(var, value);
                }
            }
            Stmt::Store { buf, index, value } => {
                let index = rewriter.var(index);
                if let Some(at) = rewriter.builder.as_int(index) {
                    self.stored.entry(buf).or_default().insert(at, rewriter.var(value));
                } else {
                    self.stored.remove(&buf);
                }
            }
            _ => {
                stmt.writes().map(|buf| self.stored.remove(&buf));
                if let Some((buf, len)) = stmt.allocates() {
                    self.sizes.insert(buf, rewriter.source.facts(len).lo);
                }
            }
        }
        rewriter.replay(self, stmt);
    }
}

impl Tidy {
    /// Drops what the block may have changed.
    fn forget(&mut self, block: &[Stmt]) {
        crate::ir::walk(block, &mut |stmt| {
            stmt.writes().map(|buf| self.stored.remove(&buf));
            stmt.allocates().map(|(buf, _)| self.sizes.remove(&buf));
        });
    }

    fn repeat<'a>(&mut self, rewriter: &mut Rewriter<'a>, stmt: &'a Stmt, repeat: &'a Loop) {
        let source = rewriter.source;
        let count = rewriter.var(repeat.count);
        let trips = rewriter.builder.facts(count);
        if trips.hi < 1.0 {
            return rewriter.replay(self, stmt);
        }
        self.forget(&repeat.body);
        let changed = written(&repeat.body);
        let mut varying: FxHashSet<Var> = defined(std::slice::from_ref(stmt));
        // Whether the statement is sure to run.
        let mut certain = trips.lo >= 1.0;
        let mut rest = Vec::new();
        for inner in &repeat.body {
            let mut invariant = true;
            inner.for_each_use(source, |var| invariant &= !varying.contains(&var));
            let movable = match *inner {
                Stmt::Check { .. } => certain,
                Stmt::Let(var) => match source.op(var) {
                    Op::Load(buf, index) => {
                        let (at, size) = (source.facts(index), self.sizes.get(&buf));
                        let in_range = at.lo >= 0.0 && size.is_some_and(|&size| at.hi < size);
                        !changed.contains(&buf) && (certain || in_range)
                    }
                    _ => true,
                },
                _ => false,
            };
            if invariant && movable {
                inner.for_each_def(|var| _ = varying.remove(&var));
                self.stmt(rewriter, inner);
            } else {
                certain &= !inner.any(&Stmt::is_check);
                rest.push(inner);
            }
        }
        let carries = rewriter.open_loop(repeat);
        rest.into_iter().for_each(|inner| self.stmt(rewriter, inner));
        rewriter.close_loop(repeat, &carries, &[]);
        self.forget(&repeat.body);
    }
}
