//! Shadows: the buffers that hold the adjoints of other buffers' elements.
//!
//! A shadow starts as zeros. The reverse of a store takes an element's adjoint and leaves 0, so a
//! shadow is clear again by the time that the sweep has gone back to its buffer's allocation.

use super::activity::Activity;
use crate::ir::{Buf, Builder, Facts, Loop, Program, Stmt, Storage, Var};

/// A shadow up to this long is made at its greatest possible length.
const MAX_PADDED: f64 = 1024.0;

#[derive(Clone, Copy)]
enum Sizing {
    /// Before the program starts.
    Fixed,
    /// Along with its buffer, which is allocated once.
    Once,
    /// Whenever its buffer outgrows it. This cell holds its length.
    Growing(Buf),
}

/// How the program uses one buffer.
#[derive(Clone, Default)]
struct Usage {
    sizings: usize,
    sized_in_loop: bool,
    longest: f64,
    /// Its length is not known within a narrow range.
    open_ended: bool,
    /// The positions of its first and last mentions.
    mentions: Option<(usize, usize)>,
    /// Where the block ends, if the first mention allocates it.
    scope_end: Option<usize>,
    filled: bool,
    /// The index of a loop that fills each element at most once, before any other store.
    first_fill: Option<Var>,
}

pub struct Shadows {
    shadows: Vec<Option<(Buf, Sizing)>>,
    usages: Vec<Usage>,
}

impl Shadows {
    pub fn new(
        source: &Program,
        activity: &Activity,
        gradient: Buf,
        builder: &mut Builder,
    ) -> Self {
        let mut usages = vec![Usage::default(); source.bufs.len()];
        survey(source, &source.body, &mut Vec::new(), &mut 0, &mut usages);
        let shadow = |(number, usage): (usize, &Usage)| {
            let buf = Buf(number as u32);
            if !activity.has(buf) || matches!(source.buf(buf).storage, Storage::Output) {
                return None;
            }
            if activity.is_input(buf) {
                return Some((gradient, Sizing::Fixed));
            }
            if usage.sizings == 1 && !usage.sized_in_loop {
                return Some((builder.buffer(Storage::Scratch, Facts::UNKNOWN), Sizing::Once));
            }
            let len = builder.int(if usage.open_ended { 0 } else { usage.longest as i64 });
            let shadow = builder.allocate(len);
            clear(builder, shadow, None, len);
            let sizing =
                if usage.open_ended { Sizing::Growing(cell(builder)) } else { Sizing::Fixed };
            Some((shadow, sizing))
        };
        Shadows { shadows: usages.iter().enumerate().map(shadow).collect(), usages }
    }

    pub fn of(&self, buf: Buf) -> Option<Buf> {
        self.shadows[buf.at()].map(|(shadow, _)| shadow)
    }

    /// Follows a statement that has given the buffer room for `len` elements.
    pub fn resize(&self, buf: Buf, len: Var, builder: &mut Builder) {
        match self.shadows[buf.at()] {
            None | Some((_, Sizing::Fixed)) => {}
            Some((buf, Sizing::Once)) => {
                builder.push(Stmt::New { buf, len });
                clear(builder, buf, None, len);
            }
            Some((buf, Sizing::Growing(cell))) => {
                let old = read_cell(builder, cell);
                let len = builder.max(old, len);
                builder.push(Stmt::Grow { buf, len });
                clear(builder, buf, Some(old), len);
                write_cell(builder, cell, len);
            }
        }
    }

    /// Whether nothing sees the shadow after the reverse of a store at this index of the source.
    pub fn is_last_use(&self, buf: Buf, index: Var) -> bool {
        matches!(self.shadows[buf.at()], Some((_, Sizing::Once)))
            && self.usages[buf.at()].first_fill == Some(index)
    }

    /// Whether the buffer's contents are made and used within one pass over the statements
    /// after position `start`, up to `end`.
    pub fn is_local(&self, buf: Buf, start: usize, end: usize) -> bool {
        let Usage { mentions: Some((first, last)), scope_end: Some(scope_end), .. } =
            self.usages[buf.at()]
        else {
            return false;
        };
        first > start && last <= scope_end && scope_end <= end
    }
}

fn survey<'a>(
    source: &Program,
    block: &'a [Stmt],
    loops: &mut Vec<&'a Loop>,
    position: &mut usize,
    usages: &mut [Usage],
) {
    let mut opened = Vec::new();
    for stmt in block {
        *position += 1;
        if let Some((buf, len)) = stmt.sizes() {
            let (usage, len) = (&mut usages[buf.at()], source.facts(len));
            usage.sizings += 1;
            usage.sized_in_loop |= !loops.is_empty();
            usage.longest = usage.longest.max(len.hi);
            usage.open_ended |= len.hi > MAX_PADDED && len.lo != len.hi;
            opened.extend((usage.mentions.is_none() && stmt.allocates().is_some()).then_some(buf));
        }
        for buf in stmt.reads(source).into_iter().chain(stmt.writes()) {
            usages[buf.at()].mentions.get_or_insert((*position, 0)).1 = *position;
        }
        if let Some(buf) = stmt.writes().filter(|_| !matches!(stmt, Stmt::New { .. })) {
            let usage = &mut usages[buf.at()];
            let outermost = loops.first().map(|repeat| repeat.index);
            if !std::mem::replace(&mut usage.filled, true) {
                let aligned =
                    matches!(*stmt, Stmt::Store { index, .. } if Some(index) == outermost);
                usage.first_fill = outermost.filter(|_| aligned && loops.len() == 1);
            } else if usage.first_fill == outermost {
                usage.first_fill = None;
            }
        }
        let depth = loops.len();
        if let Stmt::Loop(repeat) = stmt {
            loops.push(repeat);
        }
        stmt.blocks().for_each(|nested| survey(source, nested, loops, position, usages));
        loops.truncate(depth);
    }
    opened.into_iter().for_each(|buf| usages[buf.at()].scope_end = Some(*position));
}

/// Stores 0 from `start` (or the beginning) up to `end`.
pub fn clear(builder: &mut Builder, buf: Buf, start: Option<Var>, end: Var) {
    let start = start.unwrap_or_else(|| builder.int(0));
    let (count, zero) = (builder.sub(end, start), builder.float(0.0));
    builder.repeat(count, |builder, step| {
        let index = builder.add(start, step);
        builder.store(buf, index, zero);
    });
}

/// A buffer that holds one length, at first 0. It saves threading a carry through every loop.
pub fn cell(builder: &mut Builder) -> Buf {
    let cell = new_cell(builder);
    reset_cell(builder, cell);
    cell
}

pub fn new_cell(builder: &mut Builder) -> Buf {
    builder.buffer(Storage::Scratch, Facts::whole(0.0, crate::ir::UNBOUNDED as f64))
}

pub fn reset_cell(builder: &mut Builder, cell: Buf) {
    let (len, zero) = (builder.int(1), builder.int(0));
    builder.push(Stmt::New { buf: cell, len });
    write_cell(builder, cell, zero);
}

pub fn read_cell(builder: &mut Builder, cell: Buf) -> Var {
    let zero = builder.int(0);
    let value = builder.load(cell, zero);
    builder.truncate(value)
}

pub fn write_cell(builder: &mut Builder, cell: Buf, value: Var) {
    let (zero, value) = (builder.int(0), builder.widen(value));
    builder.store(cell, zero, value);
}
