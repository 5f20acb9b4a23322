//! Gives each column of a tall, narrow matrix a buffer of its own.
//!
//! `exp(outer(y, m)) / rowSums(...)` is written by columns, mapped as one long vector and read by
//! rows, so no part of it is a table. Cut into *stripes*, all are, and fusion does the rest.

use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::{has_loops, slice};
use crate::ir::{
    Buf, Linear, Loop, Op, Pass, Program, Rewriter, Stmt, Storage, Var, read, size, walk,
};

/// A shorter column does not repay a loop of its own.
const SHORTEST: i64 = 128;
const MOST_STRIPES: i64 = 8;
/// The most statements that cutting may turn one loop into.
const MAX_CUT: usize = 400;
/// The most statements that are repeated to give each stripe its own loop.
const MAX_REPEATED: usize = 4;

/// An element that is a constant `offset` from the index of a loop of constant length.
struct Access<'a> {
    repeat: &'a Loop,
    trips: i64,
    offset: i64,
}

/// A scratch buffer of one length, with all its accesses.
#[derive(Default)]
struct Candidate<'a> {
    len: i64,
    accesses: Vec<Access<'a>>,
}

/// The trips of each piece of the loops that are cut, by their indices.
type Cuts = FxHashMap<Var, i64>;

pub fn stripe(program: &Program) -> Option<Program> {
    let (candidates, mut cuts) = (candidates(program), Cuts::default());
    // Cutting a loop for one buffer offers stripes to the others that it touches.
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (_, candidate) in &candidates {
            let Some(height) = candidate.height(&cuts) else { continue };
            for access in candidate.accesses.iter().filter(|access| access.trips > height) {
                has_changed |= cuts.insert(access.repeat.index, height) != Some(height);
            }
        }
    }
    let striped = candidates.iter().filter_map(|(buf, candidate)| {
        candidate.height(&cuts).map(|height| (*buf, height, candidate.len / height))
    });
    let striped: Vec<_> = striped.collect();
    if striped.is_empty() {
        return None;
    }
    let (mut rewriter, mut stripes) = (Rewriter::new(program), FxHashMap::default());
    for (buf, height, count) in striped {
        let new = |_| rewriter.builder.buffer(Storage::Scratch, program.buf(buf).facts);
        stripes.insert(buf, (height, (0..count).map(new).collect()));
    }
    Striping { cuts, stripes }.block(&mut rewriter, &program.body);
    Some(rewriter.builder.finish())
}

/// In the order of their numbers.
fn candidates(program: &Program) -> Vec<(Buf, Candidate<'_>)> {
    let mut loops = FxHashMap::default();
    let (mut found, mut unfit) = (FxHashMap::<Buf, Candidate>::default(), FxHashSet::default());
    walk(&program.body, &mut |stmt| match (stmt, element(program, stmt)) {
        (Stmt::Loop(repeat), _) => _ = loops.insert(repeat.index, &**repeat),
        (&Stmt::New { buf, len }, _) => {
            let candidate = found.entry(buf).or_default();
            match program.as_int(len) {
                Some(len) if candidate.len == 0 && len >= 2 * SHORTEST => candidate.len = len,
                _ => unfit.extend([buf]),
            }
        }
        (_, Some((buf, index))) if !unfit.contains(&buf) => {
            let access = || {
                let Linear { terms, offset } = Linear::of(index, program);
                let [(index, 1)] = terms[..] else { return None };
                let repeat: &Loop = loops.get(&index)?;
                Some(Access { repeat, trips: program.as_int(repeat.count)?, offset })
            };
            match found.get_mut(&buf).and_then(|candidate| Some((candidate, access()?))) {
                Some((candidate, access)) => candidate.accesses.push(access),
                None => unfit.extend([buf]),
            }
        }
        _ => {
            unfit.extend(stmt.reads(program).into_iter().chain(stmt.writes()));
            if let Stmt::Routine { input, .. } = *stmt {
                unfit.insert(input);
            }
        }
    });
    let mut found: Vec<_> = found.into_iter().filter(|(buf, _)| !unfit.contains(buf)).collect();
    found.sort_by_key(|&(buf, _)| buf);
    found
}

/// The buffer and the index that the statement loads or changes.
fn element(program: &Program, stmt: &Stmt) -> Option<(Buf, Var)> {
    match *stmt {
        Stmt::Store { buf, index, .. } | Stmt::AddTo { buf, index, .. } => Some((buf, index)),
        Stmt::Let(var) => match program.op(var) {
            Op::Load(buf, index) => Some((buf, index)),
            _ => None,
        },
        _ => None,
    }
}

impl Candidate<'_> {
    /// The length of its stripes, if every access can be kept within one.
    fn height(&self, cuts: &Cuts) -> Option<i64> {
        let piece = |access: &Access| *cuts.get(&access.repeat.index).unwrap_or(&access.trips);
        let height = self.accesses.iter().map(piece).min().filter(|&least| least >= SHORTEST)?;
        let fits = |access: &Access| {
            let Access { repeat, trips, offset } = *access;
            let can_cut = repeat.exit.is_none()
                && !repeat.descending
                && !has_loops(&repeat.body)
                && size(&repeat.body) * (trips / height) as usize <= MAX_CUT;
            (0..=self.len - trips).contains(&offset)
                && offset % height == 0
                && (trips == height || piece(access) % height == 0 && can_cut)
        };
        let is_narrow = self.len % height == 0 && (2..=MOST_STRIPES).contains(&(self.len / height));
        (is_narrow && self.accesses.iter().all(fits)).then_some(height)
    }
}

struct Striping {
    cuts: Cuts,
    /// For each buffer that is replaced, the length of its stripes, and their buffers.
    stripes: FxHashMap<Buf, (i64, Vec<Buf>)>,
}

impl<'a> Pass<'a> for Striping {
    fn stmt(&mut self, rewriter: &mut Rewriter<'a>, stmt: &'a Stmt) {
        match (stmt, element(rewriter.source, stmt)) {
            (Stmt::New { buf, .. }, _) if self.stripes.contains_key(buf) => {
                let (height, stripes) = &self.stripes[buf];
                let len = rewriter.builder.int(*height);
                stripes.iter().for_each(|&buf| rewriter.builder.push(Stmt::New { buf, len }));
            }
            (Stmt::Loop(repeat), _) if self.cuts.contains_key(&repeat.index) => {
                self.cut(rewriter, repeat);
            }
            (Stmt::Loop(repeat), _) if self.fills_stripes(rewriter.source, repeat) => {
                for own in repeat.body.iter().filter(|stmt| stmt.writes().is_some()) {
                    rewriter.open_loop(repeat);
                    let needed = needs(rewriter.source, repeat, own);
                    needed.into_iter().for_each(|stmt| self.stmt(rewriter, stmt));
                    rewriter.close_loop(repeat, &[], &[]);
                }
            }
            (_, Some((buf, index))) if self.stripes.contains_key(&buf) => {
                self.access(rewriter, stmt, buf, index);
            }
            _ => rewriter.replay(self, stmt),
        }
    }
}

impl Striping {
    /// Emits the loop as consecutive ones, which hand its carries on.
    fn cut<'a>(&mut self, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let (source, height) = (rewriter.source, self.cuts[&repeat.index]);
        let trips = source.as_int(repeat.count).expect("a constant length");
        let mut values: Vec<_> = repeat.carries.iter().map(|it| rewriter.var(it.init)).collect();
        for start in (0..trips).step_by(height as usize) {
            let builder = &mut rewriter.builder;
            let count = builder.int(height);
            let within = builder.open_loop(count, false);
            for (value, carry) in values.iter_mut().zip(&repeat.carries) {
                *value = builder.carry(*value, source.facts(carry.var));
            }
            let index = builder.plus_int(within, start);
            let nexts = rewriter.iterate(self, repeat, index, &values);
            values = rewriter.builder.close_loop(&nexts, None);
        }
        repeat.carries.iter().zip(values).for_each(|(carry, out)| rewriter.bind(carry.out, out));
    }

    /// Whether the loop only stores cheap values in several stripes, as an outer product does.
    fn fills_stripes(&self, program: &Program, repeat: &Loop) -> bool {
        let stores: Vec<_> = repeat.body.iter().filter(|it| !matches!(it, Stmt::Let(_))).collect();
        let loaded = read(&repeat.body, program);
        let is_cheap = |store: &&Stmt| {
            let is_costly =
                |stmt: &&Stmt| matches!(**stmt, Stmt::Let(it) if program.op(it).is_costly());
            let needed = needs(program, repeat, store);
            matches!(store, Stmt::Store { buf, .. }
                if self.stripes.contains_key(buf) && !loaded.contains(buf))
                && needed.len() <= MAX_REPEATED
                && !needed.iter().any(is_costly)
        };
        let is_plain = repeat.carries.is_empty() && repeat.exit.is_none();
        is_plain
            && (2..=MOST_STRIPES as usize).contains(&stores.len())
            && stores.iter().all(is_cheap)
    }

    fn access(&self, rewriter: &mut Rewriter, stmt: &Stmt, buf: Buf, index: Var) {
        let (height, stripes) = &self.stripes[&buf];
        let index = rewriter.var(index);
        let Linear { terms, offset } = Linear::of(index, &rewriter.builder);
        let (buf, index) = (stripes[(offset / height) as usize], terms[0].0);
        let new = match *stmt {
            Stmt::Store { value, .. } => Stmt::Store { buf, index, value: rewriter.var(value) },
            Stmt::AddTo { value, .. } => Stmt::AddTo { buf, index, value: rewriter.var(value) },
            Stmt::Let(var) => {
                let value = rewriter.builder.load(buf, index);
                return rewriter.bind(var, value);
            }
            _ => unreachable!("not an access"),
        };
        rewriter.builder.push(new);
    }
}

/// One statement of the loop's body, after those that it needs.
fn needs<'a>(program: &Program, repeat: &'a Loop, stmt: &Stmt) -> Vec<&'a Stmt> {
    slice(program, &repeat.body, [], |other| std::ptr::eq(other, stmt))
}
