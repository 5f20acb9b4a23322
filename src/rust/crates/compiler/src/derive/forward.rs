//! The forward half of a sweep: the source's own work, and the saving of what the way back cannot
//! compute again. Such values leave a branch through phis, and a loop through tapes.

use super::shadow::{new_cell, read_cell, reset_cell, write_cell};
use super::{Deriver, LastWrites};
use crate::ir::{
    Block, Buf, Builder, Facts, If, Loop, Op, Plain, Scalar, Stmt, Storage, Type, UNBOUNDED, Var,
    size, walk,
};

/// A value that takes more operations than this to compute again is saved.
const MAX_RECOMPUTED: u32 = 6;
/// Up to this length, a tape has room for the most iterations that its loops could make.
const MAX_STRIDED: f64 = (1 << 20) as f64;

/// Names a saved value. A loop goes by its index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Value(Var),
    /// How many times a loop with an exit ran.
    Trips(Var),
    /// Where a loop's iterations start on its tapes.
    Start(Var),
}

#[derive(Clone, Copy)]
pub enum Saved {
    Var(Var),
    Tape(Buf),
}

/// Where on its tapes a run of a loop starts.
#[derive(Clone, Copy)]
pub enum Layout {
    /// At this multiple of the place of the loop around it, or at 0 if there is none.
    Strided(i64),
    /// Where its previous run ended, which this cell holds.
    Running(Buf),
}

/// Positions, each of which is the end of the outermost loop if the write is in one.
#[derive(Clone, Copy, Default)]
pub struct LastWrite {
    pub any: usize,
    allocation: usize,
}

pub fn last_writes(block: &[Stmt], start: usize) -> LastWrites {
    fn visit(block: &[Stmt], position: &mut usize, last: &mut LastWrites) {
        for stmt in block {
            if matches!(stmt, Stmt::If(_)) {
                *position += 1;
                stmt.blocks().for_each(|nested| visit(nested, position, last));
                continue;
            }
            let whole = std::slice::from_ref(stmt);
            *position += size(whole);
            walk(whole, &mut |inner| {
                if let Some(buf) = inner.writes().filter(|_| !matches!(inner, Stmt::Grow { .. })) {
                    let write = last.entry(buf).or_default();
                    write.any = *position;
                    if inner.allocates().is_some() {
                        write.allocation = *position;
                    }
                }
            });
        }
    }
    let mut last = LastWrites::default();
    visit(block, &mut { start }, &mut last);
    last
}

/// What the statements of a taped block share.
struct Frame<'f> {
    last_writes: &'f LastWrites,
    /// The innermost taped loop's place on its tapes, and the most places that they can have.
    place: Option<(Var, f64)>,
    /// What is to be saved at the end of the block.
    exports: Vec<(Key, Var)>,
    /// The tapes with their lengths, and the cells, to set up before the outermost loop.
    tapes: Vec<(Buf, Var)>,
    cells: Vec<Buf>,
}

impl<'a> Deriver<'a> {
    /// Runs a statement of the swept block itself, whose variables stay in scope.
    pub(super) fn forward_outermost(&mut self, stmt: &'a Stmt, last_writes: &LastWrites) {
        let (exports, tapes, cells) = Default::default();
        let mut frame = Frame { last_writes, place: None, exports, tapes, cells };
        self.run(stmt, &mut frame);
        self.saved.extend(frame.exports.into_iter().map(|(key, var)| (key, Saved::Var(var))));
    }

    fn run(&mut self, stmt: &'a Stmt, frame: &mut Frame) {
        self.position += 1;
        match *stmt {
            Stmt::If(ref branch) => return self.run_branch(branch, frame),
            Stmt::Loop(ref repeat) if self.activity.touches(stmt) => {
                return self.run_loop(repeat, frame);
            }
            Stmt::Loop(ref repeat) => {
                // It has no reverse, so all that it would save is dropped.
                let carries = self.rewriter.open_loop(repeat);
                let (exports, tapes, cells) = Default::default();
                let mut unsaved = Frame { exports, tapes, cells, ..*frame };
                repeat.body.iter().for_each(|inner| self.run(inner, &mut unsaved));
                self.rewriter.close_loop(repeat, &carries, &[]);
                return;
            }
            Stmt::Store { buf, .. }
                if !self.with_value && matches!(self.source.buf(buf).storage, Storage::Output) =>
            {
                return;
            }
            Stmt::Probe { ref body, .. } => self.position += size(body),
            _ => {}
        }
        self.rewriter.replay(&mut Plain, stmt);
        self.save_factor(stmt);
        if let Some((buf, len)) = stmt.sizes() {
            let len = self.rewriter.var(len);
            self.shadows.resize(buf, len, &mut self.rewriter.builder);
        }
    }

    /// Runs a nested block, and lists what it must save.
    fn run_block(&mut self, block: &'a [Stmt], frame: &mut Frame) {
        for stmt in block {
            self.run(stmt, frame);
            let mut results = Vec::new();
            match *stmt {
                Stmt::Let(var) => results.extend(self.must_save(var, frame).then_some(var)),
                Stmt::Loop(ref repeat) => results.extend(repeat.carries.iter().map(|c| c.out)),
                _ => stmt.for_each_def(|var| results.push(var)),
            }
            frame
                .exports
                .extend(results.into_iter().map(|v| (Key::Value(v), self.rewriter.var(v))));
        }
    }

    fn must_save(&mut self, var: Var, frame: &Frame) -> bool {
        let (op, is_float) = (self.source.op(var), self.source.ty(var) == Type::Float);
        if let Op::Load(buf, _) = op {
            let last = frame.last_writes.get(&buf).copied().unwrap_or_default();
            let settled = if self.source.buf(buf).write_once { last.allocation } else { last.any };
            return self.position <= settled;
        }
        // Index arithmetic is always redone, so that the vectoriser can see through it.
        let cost = 1 + op.operands().map(|operand| self.costs[operand.at()]).sum::<u32>();
        let save = is_float && (op.is_costly() || cost > MAX_RECOMPUTED);
        self.costs[var.at()] = if save || !is_float { 0 } else { cost };
        save
    }

    fn run_branch(&mut self, branch: &'a If, frame: &mut Frame) {
        let test = self.rewriter.var(branch.test);
        let outer = std::mem::take(&mut frame.exports);
        let [(then, firsts, kept), (otherwise, seconds, others)] = [true, false].map(|taken| {
            self.rewriter.builder.open_block(Block::new());
            self.run_block(branch.arm(taken), frame);
            let arms: Vec<_> = branch.results(taken).map(|arm| self.rewriter.var(arm)).collect();
            (self.rewriter.builder.close_block(), arms, std::mem::take(&mut frame.exports))
        });
        let builder = &mut self.rewriter.builder;
        let mut pairs: Vec<_> = firsts.into_iter().zip(seconds).collect();
        let mut blank = |var| builder.constant(Scalar::zero(builder.ty(var)));
        pairs.extend(kept.iter().map(|&(_, var)| (var, blank(var))));
        pairs.extend(others.iter().map(|&(_, var)| (blank(var), var)));
        let mut outs = builder.join(test, then, otherwise, &pairs).into_iter();
        branch.phis.iter().zip(&mut outs).for_each(|(phi, out)| self.rewriter.bind(phi.out, out));
        frame.exports = outer;
        frame.exports.extend(kept.iter().chain(&others).map(|export| export.0).zip(outs));
    }

    fn run_loop(&mut self, repeat: &'a Loop, frame: &mut Frame) {
        let count = self.rewriter.var(repeat.count);
        let builder = &mut self.rewriter.builder;
        let (zero, most) = (builder.int(0), builder.facts(count).hi.max(0.0));
        let (outer_place, outer_room) = frame.place.unwrap_or((zero, 1.0));
        let room = outer_room * most;
        let exact = frame.place.is_none() && repeat.exit.is_none();
        let layout = if exact || room <= MAX_STRIDED {
            Layout::Strided(most as i64)
        } else {
            Layout::Running(new_cell(builder))
        };
        self.layouts.insert(repeat.index, layout);

        // The tapes are known only after the body, so the loop waits in a block of its own.
        builder.open_block(Block::new());
        let start = match layout {
            Layout::Strided(stride) => builder.times_int(outer_place, stride),
            Layout::Running(cell) => read_cell(builder, cell),
        };
        let head = builder.close_block();
        builder.open_block(Block::new());
        let carries = self.rewriter.open_loop(repeat);
        let index = self.rewriter.var(repeat.index);
        let builder = &mut self.rewriter.builder;
        let steps = Facts::whole(0.0, most.min(UNBOUNDED as f64));
        let counter = repeat.exit.map(|_| builder.carry(zero, steps));
        let place = builder.add(start, counter.unwrap_or(index));

        let outer = (frame.place.replace((place, room)), std::mem::take(&mut frame.exports));
        let carried = repeat.carries.iter().map(|carry| carry.var);
        frame.exports.extend(carried.map(|var| (Key::Value(var), self.rewriter.var(var))));
        self.run_block(&repeat.body, frame);
        let exports = std::mem::replace(&mut frame.exports, outer.1);
        frame.place = outer.0;

        let builder = &mut self.rewriter.builder;
        let growing = matches!(layout, Layout::Running(_));
        let mut tapes = Vec::new();
        for (key, var) in exports {
            let tape = record(builder, var, place, growing && counter.is_some());
            self.saved.insert(key, Saved::Tape(tape));
            tapes.push(tape);
        }
        let next = counter.map(|counter| builder.plus_int(counter, 1));
        let trips = self.rewriter.close_loop(repeat, &carries, next.as_slice()).pop();
        frame.exports.extend(trips.map(|trips| (Key::Trips(repeat.index), trips)));

        let builder = &mut self.rewriter.builder;
        let body = builder.close_block();
        let len = if exact { count } else { builder.int(if growing { 0 } else { room as i64 }) };
        frame.tapes.extend(tapes.iter().map(|&tape| (tape, len)));
        if let Layout::Running(cell) = layout {
            frame.cells.push(cell);
            frame.exports.push((Key::Start(repeat.index), start));
        }
        if frame.place.is_none() {
            frame.tapes.drain(..).for_each(|(buf, len)| builder.push(Stmt::New { buf, len }));
            frame.cells.drain(..).for_each(|cell| reset_cell(builder, cell));
        }
        builder.splice(head);
        if growing && trips.is_none() {
            let len = builder.add(start, count);
            tapes.into_iter().for_each(|buf| builder.push(Stmt::Grow { buf, len }));
        }
        builder.splice(body);
        if let Layout::Running(cell) = layout {
            let made = builder.max(trips.unwrap_or(count), zero);
            let end = builder.add(start, made);
            write_cell(builder, cell, end);
        }
    }
}

/// Stores the variable on a new tape.
fn record(builder: &mut Builder, var: Var, place: Var, grow: bool) -> Buf {
    let value = builder.encode(var);
    let tape = builder.buffer(Storage::Scratch, builder.facts(value));
    if grow {
        let len = builder.plus_int(place, 1);
        builder.push(Stmt::Grow { buf: tape, len });
    }
    builder.store(tape, place, value);
    tape
}
