//! What each statement uses, defines, reads and writes, and walks over nested blocks.

use rustc_hash::FxHashSet;

use super::{Block, Buf, Op, Program, Routine, Stmt, Var};

/// Calls `visit` on each statement, before those nested in it.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().for_each(|nested| walk(nested, visit));
    }
}

/// Whether `test` holds of any statement, at any depth.
pub fn any_stmt(block: &[Stmt], test: &impl Fn(&Stmt) -> bool) -> bool {
    block.iter().any(|stmt| test(stmt) || stmt.blocks().any(|nested| any_stmt(nested, test)))
}

/// The number of statements, at any depth.
pub fn size(block: &[Stmt]) -> usize {
    let mut count = 0;
    walk(block, &mut |_| count += 1);
    count
}

/// The buffers that are written or sized, at any depth.
pub fn written(block: &[Stmt]) -> FxHashSet<Buf> {
    let mut bufs = FxHashSet::default();
    walk(block, &mut |stmt| bufs.extend(stmt.writes()));
    bufs
}

/// The buffers that are read, at any depth.
pub fn read(block: &[Stmt], program: &Program) -> FxHashSet<Buf> {
    let mut bufs = FxHashSet::default();
    walk(block, &mut |stmt| bufs.extend(stmt.reads(program)));
    bufs
}

/// The variables that are defined, at any depth.
pub fn defined(block: &[Stmt]) -> FxHashSet<Var> {
    let mut vars = FxHashSet::default();
    walk(block, &mut |stmt| stmt.for_each_def(|var| vars.extend([var])));
    vars
}

impl Program {
    /// For each variable, how many times statements use it.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.vars.len()];
        walk(&self.body, &mut |stmt| stmt.for_each_use(self, |var| counts[var.at()] += 1));
        counts
    }
}

impl Var {
    /// Its position in a table with an entry for each variable.
    pub fn at(self) -> usize {
        self.0 as usize
    }
}

impl Buf {
    /// Its position in a table with an entry for each buffer.
    pub fn at(self) -> usize {
        self.0 as usize
    }
}

impl Stmt {
    /// As [`walk`], from this statement.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        walk(std::slice::from_ref(self), visit);
    }

    /// Whether `test` holds of it, or of any statement inside it.
    pub fn any(&self, test: &impl Fn(&Stmt) -> bool) -> bool {
        any_stmt(std::slice::from_ref(self), test)
    }

    /// The blocks directly inside it.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = &Block> {
        let blocks = match self {
            Stmt::If(branch) => [Some(&branch.then), Some(&branch.otherwise)],
            Stmt::Loop(repeat) => [Some(&repeat.body), None],
            Stmt::Probe { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match self {
            Stmt::If(branch) => [Some(&mut branch.then), Some(&mut branch.otherwise)],
            Stmt::Loop(repeat) => [Some(&mut repeat.body), None],
            Stmt::Probe { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// The variables that it uses itself, phis' and carries' included, but not nested statements'.
    pub fn for_each_use(&self, program: &Program, mut visit: impl FnMut(Var)) {
        match self {
            Stmt::Let(var) => program.op(*var).operands().for_each(visit),
            Stmt::Draw { args, .. } => args.iter().copied().for_each(visit),
            Stmt::New { len, .. } | Stmt::Grow { len, .. } | Stmt::Copy { len, .. } => visit(*len),
            Stmt::Store { index, value, .. } | Stmt::AddTo { index, value, .. } => {
                [*index, *value].into_iter().for_each(visit);
            }
            Stmt::Routine { out_len, input_len, .. } => {
                [*out_len, *input_len].into_iter().for_each(visit);
            }
            Stmt::Check { ok, values, .. } => values.iter().chain([ok]).copied().for_each(visit),
            Stmt::If(branch) => {
                visit(branch.test);
                branch.phis.iter().flat_map(|phi| [phi.then, phi.otherwise]).for_each(visit);
            }
            Stmt::Loop(repeat) => {
                let carried = repeat.carries.iter().flat_map(|carry| [carry.init, carry.next]);
                carried.chain([repeat.count]).chain(repeat.exit).for_each(visit);
            }
            Stmt::Probe { .. } => {}
        }
    }

    /// The variables that it defines itself. A loop's index and carries are among them.
    pub fn for_each_def(&self, mut visit: impl FnMut(Var)) {
        match self {
            Stmt::Let(var) | Stmt::Draw { out: var, .. } | Stmt::Probe { failed: var, .. } => {
                visit(*var);
            }
            Stmt::If(branch) => branch.phis.iter().for_each(|phi| visit(phi.out)),
            Stmt::Loop(repeat) => {
                visit(repeat.index);
                repeat.carries.iter().flat_map(|carry| [carry.var, carry.out]).for_each(visit);
            }
            _ => {}
        }
    }

    /// The buffer whose elements it takes. `AddTo` and `Grow` count only as writes.
    pub fn reads(&self, program: &Program) -> Option<Buf> {
        match *self {
            Stmt::Let(var) => match program.op(var) {
                Op::Load(buf, _) => Some(buf),
                _ => None,
            },
            Stmt::Routine { routine: Routine::Sample { weighted: false, .. }, .. } => None,
            Stmt::Copy { from: buf, .. } | Stmt::Routine { input: buf, .. } => Some(buf),
            _ => None,
        }
    }

    /// The buffer whose elements or size it changes.
    pub fn writes(&self) -> Option<Buf> {
        match *self {
            Stmt::New { buf, .. }
            | Stmt::Grow { buf, .. }
            | Stmt::Copy { to: buf, .. }
            | Stmt::Store { buf, .. }
            | Stmt::AddTo { buf, .. }
            | Stmt::Routine { out: buf, .. } => Some(buf),
            _ => None,
        }
    }

    /// The buffer whose contents it discards, and its new length.
    pub fn allocates(&self) -> Option<(Buf, Var)> {
        match *self {
            Stmt::New { buf, len }
            | Stmt::Copy { to: buf, len, .. }
            | Stmt::Routine { out: buf, out_len: len, .. } => Some((buf, len)),
            _ => None,
        }
    }

    /// The buffer that it makes room in, with or without its contents, and the length.
    pub fn sizes(&self) -> Option<(Buf, Var)> {
        match *self {
            Stmt::Grow { buf, len } => Some((buf, len)),
            _ => self.allocates(),
        }
    }

    /// Whether it takes from the random stream itself.
    pub fn draws(&self) -> bool {
        matches!(self, Stmt::Draw { .. } | Stmt::Routine { routine: Routine::Sample { .. }, .. })
    }

    pub fn is_check(&self) -> bool {
        matches!(self, Stmt::Check { .. })
    }
}
