//! Gives the two ends of a `Copy` one buffer when their contents are never needed at once. That
//! turns R's copy on assignment into an update in place.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::ir::{Buf, Pass, Plain, Program, Rewriter, Stmt, Storage};

type Live = FxHashSet<Buf>;

pub fn coalesce(program: Program) -> Program {
    let mut copies = Vec::new();
    find_copies(&program, &program.body, 0, &mut copies);
    if copies.is_empty() {
        return program;
    }
    let mut related = Groups::new(&program);
    copies.iter().for_each(|&(_, to, from)| related.merge(to, from));
    let conflicts = vec![Live::default(); program.bufs.len()];
    let mut liveness = Liveness { program: &program, related, conflicts };
    liveness.block(&program.body, &mut Live::default(), true);
    let mut conflicts = liveness.conflicts;

    let mut merged = Groups::new(&program);
    copies.sort_by_key(|&(depth, ..)| Reverse(depth));
    for (_, to, from) in copies {
        let mut pair = [merged.leader(to), merged.leader(from)];
        pair.sort_by_key(|buf| conflicts[buf.at()].len());
        let [small, large] = pair;
        if small != large && conflicts[small.at()].iter().all(|&buf| merged.leader(buf) != large) {
            let inherited = std::mem::take(&mut conflicts[small.at()]);
            conflicts[large.at()].extend(inherited);
            merged.merge(small, large);
        }
    }

    let mut rewriter = Rewriter::new(&program);
    for (number, def) in program.bufs.iter().enumerate() {
        let buf = Buf(number as u32);
        let leader = merged.leader(buf);
        if leader != buf {
            rewriter.rename(buf, leader);
            let shared = rewriter.builder.buf_mut(leader);
            shared.facts = shared.facts.join(def.facts);
            shared.write_once = false;
        }
    }
    Plain.block(&mut rewriter, &program.body);
    rewriter.builder.finish()
}

/// Each copy between scratch buffers, with the number of loops around it.
fn find_copies(program: &Program, block: &[Stmt], depth: usize, all: &mut Vec<(usize, Buf, Buf)>) {
    for stmt in block {
        if let Stmt::Copy { to, from, .. } = *stmt
            && matches!(program.buf(from).storage, Storage::Scratch)
        {
            all.push((depth, to, from));
        }
        let depth = depth + usize::from(matches!(stmt, Stmt::Loop(_)));
        stmt.blocks().for_each(|nested| find_copies(program, nested, depth, all));
    }
}

/// Disjoint sets of buffers.
struct Groups {
    parents: Vec<Buf>,
    /// Whether the buffer shares its set.
    grouped: Vec<bool>,
}

impl Groups {
    fn new(program: &Program) -> Groups {
        let count = program.bufs.len();
        Groups { parents: (0..count as u32).map(Buf).collect(), grouped: vec![false; count] }
    }

    fn leader(&mut self, mut buf: Buf) -> Buf {
        while self.parents[buf.at()] != buf {
            self.parents[buf.at()] = self.parents[self.parents[buf.at()].at()];
            buf = self.parents[buf.at()];
        }
        buf
    }

    fn merge(&mut self, from: Buf, into: Buf) {
        self.grouped[from.at()] = true;
        self.grouped[into.at()] = true;
        let from = self.leader(from);
        self.parents[from.at()] = self.leader(into);
    }
}

/// Finds the pairs of buffers of which one is written while the other is live.
struct Liveness<'a> {
    program: &'a Program,
    /// Only buffers that a chain of copies links can merge, so only those are tracked.
    related: Groups,
    conflicts: Vec<Live>,
}

impl Liveness<'_> {
    /// Takes `live` from after the block to before it.
    fn block(&mut self, block: &[Stmt], live: &mut Live, record: bool) {
        for stmt in block.iter().rev() {
            match stmt {
                Stmt::If(branch) => {
                    let mut other = live.clone();
                    self.block(&branch.then, live, record);
                    self.block(&branch.otherwise, &mut other, record);
                    live.extend(other);
                }
                // Either body may be cut short, and a loop's may run again.
                Stmt::Loop(_) | Stmt::Probe { .. } => {
                    for body in stmt.blocks() {
                        let mut exposed = Live::default();
                        self.block(body, &mut exposed, false);
                        live.extend(exposed);
                        if record {
                            self.block(body, &mut live.clone(), true);
                        }
                    }
                }
                _ => self.simple(stmt, live, record),
            }
        }
    }

    fn simple(&mut self, stmt: &Stmt, live: &mut Live, record: bool) {
        let read = stmt.reads(self.program).filter(|buf| self.related.grouped[buf.at()]);
        if let Some(buf) = stmt.writes().filter(|buf| self.related.grouped[buf.at()]) {
            let is_copy = matches!(stmt, Stmt::Copy { .. });
            // A routine reads its input while it writes.
            for &other in live.iter().chain(&read).filter(|_| record) {
                let equal = other == buf || (is_copy && Some(other) == read);
                if !equal && self.related.leader(other) == self.related.leader(buf) {
                    self.conflicts[buf.at()].insert(other);
                    self.conflicts[other.at()].insert(buf);
                }
            }
            // A store needs the buffer's size, even if nothing loads the element.
            if stmt.allocates().is_some() {
                live.remove(&buf);
            } else {
                live.insert(buf);
            }
        }
        live.extend(read);
    }
}
