//! Where each buffer is written and loaded, and which buffers are tables.

use super::shape::{has_calls, has_loops};
use crate::ir::{Buf, Loop, Op, Program, Stmt, Var, walk};

/// A buffer that one `New` sizes and one loop fills, with one store, at the loop's index.
pub struct Table<'a> {
    pub buf: Buf,
    pub repeat: &'a Loop,
    pub value: Var,
    /// Its loop's place in [`Survey::loops`].
    pub number: usize,
    /// Where the block around its loop ends.
    pub scope_end: usize,
}

/// Positions number the statements in the order of a walk.
pub struct Span<'a> {
    pub repeat: &'a Loop,
    pub start: usize,
    pub end: usize,
    pub parent: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Load {
    pub var: Var,
    pub position: usize,
    /// The innermost loop around it.
    pub within: Option<usize>,
    /// It is at that loop's index.
    pub aligned: bool,
}

/// Whether a loop's body calls functions, and whether it holds other loops.
#[derive(Clone, Copy)]
pub struct Contents {
    pub calls: bool,
    pub loops: bool,
}

pub struct Survey<'a> {
    program: &'a Program,
    position: usize,
    pub loops: Vec<Span<'a>>,
    /// In program order.
    pub tables: Vec<Table<'a>>,
    pub loads: Vec<Vec<Load>>,
    writes: Vec<Vec<usize>>,
    /// Whether a copy or a routine takes the whole buffer.
    pub taken_whole: Vec<bool>,
    /// The position and length of each buffer's latest `New`.
    allocations: Vec<Option<(usize, Var)>>,
}

impl<'a> Survey<'a> {
    pub fn of(program: &'a Program) -> Survey<'a> {
        let bufs = program.bufs.len();
        let mut survey = Survey {
            program,
            position: 0,
            loops: Vec::new(),
            tables: Vec::new(),
            loads: vec![Vec::new(); bufs],
            writes: vec![Vec::new(); bufs],
            taken_whole: vec![false; bufs],
            allocations: vec![None; bufs],
        };
        survey.block(&program.body, None);
        survey.tables.retain(|table| survey.writes[table.buf.at()].len() == 2);
        survey.tables.sort_by_key(|table| table.number);
        survey
    }

    fn block(&mut self, block: &'a [Stmt], within: Option<usize>) {
        let start = self.position;
        let mut tables = Vec::new();
        for stmt in block {
            self.position += 1;
            let position = self.position;
            stmt.writes().inspect(|buf| self.writes[buf.at()].push(position));
            match *stmt {
                Stmt::Let(var) => {
                    if let Op::Load(buf, index) = self.program.op(var) {
                        let aligned = within.is_some_and(|at| self.loops[at].repeat.index == index);
                        self.loads[buf.at()].push(Load { var, position, within, aligned });
                    }
                }
                Stmt::New { buf, len } => self.allocations[buf.at()] = Some((position, len)),
                Stmt::Copy { from: buf, .. } | Stmt::Routine { input: buf, .. } => {
                    self.taken_whole[buf.at()] = true;
                }
                Stmt::Loop(ref repeat) => {
                    let number = self.loops.len();
                    self.loops.push(Span { repeat, start: position, end: 0, parent: within });
                    self.block(&repeat.body, Some(number));
                    self.loops[number].end = self.position;
                    tables.extend(filled(repeat).and_then(|(buf, value)| {
                        let (allocated, len) = self.allocations[buf.at()]?;
                        let table = Table { buf, repeat, value, number, scope_end: 0 };
                        (allocated > start && len == repeat.count).then_some(table)
                    }));
                }
                _ => stmt.blocks().for_each(|nested| self.block(nested, within)),
            }
        }
        self.tables.extend(tables.into_iter().map(|t| Table { scope_end: self.position, ..t }));
    }

    pub fn most_trips(&self, number: usize) -> f64 {
        self.program.facts(self.loops[number].repeat.count).hi
    }

    /// The loops around a load that are not around the table, innermost first.
    pub fn loops_apart(&self, load: &Load, table: &Table) -> impl Iterator<Item = &Span<'a>> {
        let start = self.loops[table.number].start;
        std::iter::successors(load.within, |&at| self.loops[at].parent)
            .map(|at| &self.loops[at])
            .take_while(move |span| span.start > start)
    }

    /// Whether the table's body would give the same value if it ran at each of these loads.
    pub fn can_move<'l>(&self, table: &Table, loads: impl Iterator<Item = &'l Load>) -> bool {
        let span = &self.loops[table.number];
        let mut last = span.end;
        for load in loads {
            if load.position <= span.end || load.position > table.scope_end {
                return false;
            }
            last = last.max(self.loops_apart(load, table).last().map_or(load.position, |s| s.end));
        }
        let mut undisturbed = true;
        walk(&table.repeat.body, &mut |stmt| {
            if let Some(buf) = stmt.reads(self.program) {
                let writes = &self.writes[buf.at()];
                let next = writes.get(writes.partition_point(|&at| at < span.start));
                undisturbed &= next.is_none_or(|&at| at > last);
            }
        });
        undisturbed
    }

    /// For each loop, what its body holds.
    pub fn contents(&self) -> Vec<Contents> {
        let of = |body| Contents { calls: has_calls(body, self.program), loops: has_loops(body) };
        self.loops.iter().map(|span| of(&span.repeat.body)).collect()
    }
}

/// The buffer and the value, if the loop does nothing but store at its index, and check.
fn filled(repeat: &Loop) -> Option<(Buf, Var)> {
    let mut effects = 0;
    walk(&repeat.body, &mut |stmt| effects += usize::from(stmt.writes().is_some() || stmt.draws()));
    if effects != 1 || !repeat.carries.is_empty() || repeat.exit.is_some() {
        return None;
    }
    repeat.body.iter().find_map(|stmt| match *stmt {
        Stmt::Store { buf, index, value } if index == repeat.index => Some((buf, value)),
        _ => None,
    })
}
