//! Proves that each row (particle) of a result depends on that row of the inputs alone, so that
//! blocks of rows can run apart.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Buf, Compare, Loop, MAX_LEN, Op, Program, Stmt, Storage, Var, any_stmt};
use crate::{Extent, Signature};

/// How a variable depends on the number of rows `n`, and on the number of the current row.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// On neither, though it may depend on the row's data.
    Plain,
    /// It is `k * n`, for a plain `k`.
    Columns,
    /// It is `row + k * n`.
    OwnRow,
    /// It tests that whole columns fit in a buffer, which a block's do if all the rows' do.
    Fits,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    ByRow,
    /// The same for every row.
    Shared,
    /// Allocated and used within one row's work.
    Private,
}

/// Whether any block of rows can be run by itself. The signature says which inputs have rows:
/// without it, the first particle could not be told from the first parameter.
pub fn row_wise(program: &Program, signature: &Signature) -> bool {
    let kind = |extent: Extent| match extent {
        Extent { per_row: 0, .. } => Some(Kind::Shared),
        Extent { fixed: 0, .. } => Some(Kind::ByRow),
        _ => None,
    };
    let known = program.bufs.iter().enumerate().filter_map(|(number, def)| {
        let kind = match def.storage {
            Storage::Input(at) => kind(signature.inputs[at])?,
            Storage::Output => Kind::ByRow,
            Storage::Constant(_) => Kind::Shared,
            Storage::Scratch | Storage::Gradient => return None,
        };
        Some((Buf(number as u32), kind))
    });
    let class = |op| if op == Op::Rows { Class::Columns } else { Class::Plain };
    let classes = program.vars.iter().map(|def| class(def.op)).collect();
    let mut proof = Proof { program, classes, kinds: known.collect(), private: None };
    kind(signature.output) == Some(Kind::ByRow) && proof.block(&program.body)
}

struct Proof<'a> {
    program: &'a Program,
    classes: Vec<Class>,
    kinds: FxHashMap<Buf, Kind>,
    /// Inside a loop over rows, the buffers that this iteration is sure to have allocated.
    private: Option<FxHashSet<Buf>>,
}

impl Proof<'_> {
    fn class(&self, var: Var) -> Class {
        self.classes[var.at()]
    }

    fn plain(&self, var: Var) -> bool {
        self.class(var) == Class::Plain
    }

    fn either(&self, a: Var, b: Var) -> Class {
        if self.class(a) == self.class(b) { self.class(a) } else { Class::Other }
    }

    fn classify(&self, op: Op) -> Class {
        use Class::{Columns, Fits, Other, OwnRow, Plain};
        let pair = |a, b| (self.class(a), self.class(b));
        match op {
            _ if op.operands().all(|var| self.plain(var)) => Plain,
            Op::Load(..) => Plain,
            Op::Select(test, a, b) if self.plain(test) => self.either(a, b),
            Op::Binary(op, a, b) => match (op, pair(a, b)) {
                (Binary::Mul, (Columns, Plain) | (Plain, Columns)) => Columns,
                (Binary::Div, (Columns | OwnRow, Columns)) => Plain,
                (Binary::Add | Binary::Sub | Binary::Rem, (OwnRow, Columns))
                | (Binary::Add, (Columns, OwnRow)) => OwnRow,
                (Binary::Mul, _) => Other,
                (_, (Columns, Columns)) => Columns,
                _ => Other,
            },
            Op::Compare(op, a, b) => match (op, pair(a, b)) {
                (_, (Columns, Columns))
                | (Compare::Lt, (OwnRow, Columns))
                | (Compare::Le, (Columns, OwnRow)) => Plain,
                (Compare::Le, (Plain, OwnRow)) if self.program.as_int(a) == Some(0) => Plain,
                (Compare::Le, (Columns, Plain)) if self.program.as_int(b) == Some(MAX_LEN) => Fits,
                _ => Other,
            },
            _ => Other,
        }
    }

    fn readable(&self, buf: Buf) -> Option<Kind> {
        let is_fresh = self.private.as_ref().is_some_and(|private| private.contains(&buf));
        self.kinds.get(&buf).copied().filter(|&kind| kind != Kind::Private || is_fresh)
    }

    fn accesses(&self, buf: Buf, index: Var, writes: bool) -> bool {
        match self.readable(buf) {
            Some(Kind::ByRow) => self.class(index) == Class::OwnRow,
            Some(Kind::Shared) => self.plain(index) && !(writes && self.private.is_some()),
            Some(Kind::Private) => self.plain(index),
            None => false,
        }
    }

    /// The kind of a buffer that is given this length here.
    fn sized(&self, len: Var) -> Option<Kind> {
        match (self.class(len), &self.private) {
            (Class::Columns, None) => Some(Kind::ByRow),
            (Class::Plain, None) => Some(Kind::Shared),
            (Class::Plain, Some(_)) => Some(Kind::Private),
            _ => None,
        }
    }

    fn allocates(&mut self, buf: Buf, len: Var) -> bool {
        self.private.iter_mut().for_each(|private| private.extend([buf]));
        self.sized(len).is_some_and(|kind| *self.kinds.entry(buf).or_insert(kind) == kind)
    }

    /// Whether the first `len` elements of the buffer mean the same in any block of rows.
    fn takes(&self, buf: Buf, len: Var) -> bool {
        match self.readable(buf) {
            Some(Kind::ByRow) => self.class(len) == Class::Columns,
            kind => kind.is_some() && self.plain(len),
        }
    }

    fn block(&mut self, block: &[Stmt]) -> bool {
        block.iter().all(|stmt| (self.private.is_some() || !stmt.draws()) && self.stmt(stmt))
    }

    /// For a block that may not run. Gives what is private at its end.
    fn conditional(&mut self, block: &[Stmt]) -> Option<FxHashSet<Buf>> {
        let before = self.private.clone();
        let holds = self.block(block);
        holds.then_some(std::mem::replace(&mut self.private, before).unwrap_or_default())
    }

    fn stmt(&mut self, stmt: &Stmt) -> bool {
        match *stmt {
            Stmt::Let(var) => {
                let op = self.program.op(var);
                self.classes[var.at()] = self.classify(op);
                !matches!(op, Op::Load(buf, index) if !self.accesses(buf, index, false))
            }
            Stmt::Draw { ref args, .. } => args.iter().all(|&arg| self.plain(arg)),
            Stmt::New { buf, len } => self.allocates(buf, len),
            Stmt::Grow { buf, len } => {
                self.sized(len).is_some_and(|kind| self.readable(buf) == Some(kind))
            }
            Stmt::Copy { to, from, len } => self.takes(from, len) && self.allocates(to, len),
            Stmt::Store { buf, index, value } | Stmt::AddTo { buf, index, value } => {
                self.plain(value) && self.accesses(buf, index, true)
            }
            Stmt::Routine { out, out_len, input, input_len, .. } => {
                let unread = stmt.reads(self.program).is_none();
                (self.plain(input_len) && self.plain(out_len))
                    && (unread || self.takes(input, input_len))
                    && self.allocates(out, out_len)
            }
            Stmt::Check { ok, .. } => matches!(self.class(ok), Class::Plain | Class::Fits),
            Stmt::If(ref branch) => {
                let Some(then) = self.conditional(&branch.then) else { return false };
                let Some(otherwise) = self.conditional(&branch.otherwise) else { return false };
                self.private.iter_mut().for_each(|set| set.extend(then.intersection(&otherwise)));
                for phi in &branch.phis {
                    self.classes[phi.out.at()] = self.either(phi.then, phi.otherwise);
                }
                self.plain(branch.test)
            }
            Stmt::Loop(ref repeat) => self.repeat(repeat),
            // One row's failure would be seen by all.
            Stmt::Probe { ref body, .. } => {
                self.conditional(body).is_some()
                    && !any_stmt(body, &|stmt| match *stmt {
                        Stmt::Loop(ref repeat) => !self.plain(repeat.count),
                        Stmt::Check { ok, .. } => !self.plain(ok),
                        _ => false,
                    })
            }
        }
    }

    fn repeat(&mut self, repeat: &Loop) -> bool {
        if self.class(repeat.count) == Class::Columns && self.private.is_none() {
            self.classes[repeat.index.at()] = Class::OwnRow;
            self.private = Some(FxHashSet::default());
            let holds = self.block(&repeat.body);
            self.private = None;
            return holds && repeat.carries.is_empty() && repeat.exit.is_none();
        }
        for carry in &repeat.carries {
            self.classes[carry.var.at()] = self.class(carry.init);
            self.classes[carry.out.at()] = self.class(carry.init);
        }
        self.conditional(&repeat.body).is_some()
            && repeat.exit.iter().chain([&repeat.count]).all(|&var| self.plain(var))
            && repeat.carries.iter().all(|carry| self.class(carry.next) == self.class(carry.var))
    }
}
