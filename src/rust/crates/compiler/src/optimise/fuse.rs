//! Computes a table's elements where they are loaded, in place of storing them.

use ergodic_math::Function;
use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::slice;
use super::survey::{Contents, Load, Survey, Table};
use crate::ir::{
    Binary, Buf, Op, Pass, Program, Rewriter, Stmt, Storage, Type, Unary, Var, defined, rewrite,
    walk,
};

/// The longest chain of tables that one round fuses. It bounds the recursion.
const MAX_DEPTH: usize = 48;
/// The most places that repeat a cheap body, unless it reads only data and inputs.
const MAX_REPEATS: usize = 8;
/// The most statements in a cheap body.
const CHEAP_SIZE: usize = 8;

/// Where a load ends up once the tables after it have been fused.
#[derive(Clone, Copy)]
struct Destination {
    load: Load,
    /// How many times it runs there, owing to loops in fused bodies.
    repeats: f64,
    depth: usize,
}

/// One round of fusion, or `None` if there is nothing to fuse.
pub fn fuse(program: &Program) -> Option<Program> {
    let survey = Survey::of(program);
    let mut contents = survey.contents();
    // For each fused table's loop, where its body goes.
    let mut moved: FxHashMap<usize, Vec<Destination>> = FxHashMap::default();
    // Loads in fused bodies that checks, which stay behind, still need.
    let mut left_behind = FxHashSet::default();
    let mut fusion = Fusion::default();
    for table in survey.tables.iter().rev().filter(|table| !survey.taken_whole[table.buf.at()]) {
        let mut places = Vec::new();
        for load in &survey.loads[table.buf.at()] {
            let onward = follow(&survey, &moved, load);
            if onward.is_none() || left_behind.contains(&load.var) {
                places.push(Destination { load: *load, repeats: 1.0, depth: 0 });
            }
            places.extend(onward.into_iter().flatten());
        }
        if places.iter().any(|place| place.depth >= MAX_DEPTH)
            || !survey.can_move(table, places.iter().map(|place| &place.load))
        {
            continue;
        }
        // Loads at one loop's index share one evaluation.
        let shared = |place: &Destination| place.load.aligned.then_some(place.load.within);
        places.sort_by_key(|place| std::cmp::Reverse((place.load.position, place.depth)));
        places.dedup_by(|a, b| shared(a).is_some() && shared(a) == shared(b));
        match places[..] {
            _ if is_cheap(program, table, places.len()) => {}
            [place] if runs_no_more(program, &survey, table, &place) => {
                if let Some(home) = place.load.within {
                    // Only innermost loops are vectorised, which matters most to calls.
                    let (own, home) = (contents[table.number], &mut contents[home]);
                    let apart = survey.loops_apart(&place.load, table).next().is_some();
                    let spoils = |a: Contents, b: Contents| a.loops && b.calls && !b.loops;
                    if apart && (spoils(own, *home) || spoils(*home, own)) {
                        continue;
                    }
                    home.calls |= own.calls;
                    home.loops |= own.loops;
                }
            }
            _ => continue,
        }
        for stmt in checks_of(program, table) {
            left_behind.extend(defined(std::slice::from_ref(stmt)));
        }
        moved.insert(table.number, places);
        fusion.removed.insert(table.repeat.index, table);
        fusion.inlined.extend(survey.loads[table.buf.at()].iter().map(|load| (load.var, table)));
    }
    (!fusion.removed.is_empty()).then(|| rewrite(program, &mut fusion))
}

/// Where a load goes, if it is in the body of a fused table.
fn follow(
    survey: &Survey,
    moved: &FxHashMap<usize, Vec<Destination>>,
    load: &Load,
) -> Option<Vec<Destination>> {
    let (mut number, mut repeats) = (load.within?, 1.0);
    while !moved.contains_key(&number) {
        repeats *= survey.most_trips(number);
        number = survey.loops[number].parent?;
    }
    let aligned = load.aligned && load.within == Some(number);
    let onward = moved[&number].iter().map(|place| Destination {
        load: Load { aligned: aligned && place.load.aligned, ..place.load },
        repeats: repeats * place.repeats,
        depth: place.depth + 1,
    });
    Some(onward.collect())
}

fn runs_no_more(program: &Program, survey: &Survey, table: &Table, place: &Destination) -> bool {
    let mut counts: Vec<_> =
        survey.loops_apart(&place.load, table).map(|span| span.repeat.count).collect();
    let mut allowed = program.facts(table.repeat.count).lo.max(1.0);
    if let Some(same) = counts.iter().position(|&count| count == table.repeat.count) {
        counts.swap_remove(same);
        allowed = 1.0;
    }
    counts.iter().map(|&count| program.facts(count).hi).product::<f64>() * place.repeats <= allowed
}

/// Whether computing an element costs about what loading it does.
fn is_cheap(program: &Program, table: &Table, places: usize) -> bool {
    let (mut loads, mut arithmetic, mut read_only) = (0, 0, true);
    let body = slice(program, &table.repeat.body, [table.value], |_| false);
    for stmt in &body {
        let Stmt::Let(var) = **stmt else { return false };
        match program.op(var) {
            op if op.is_costly() => return false,
            Op::Load(buf, _) => {
                loads += 1;
                read_only &= !matches!(program.buf(buf).storage, Storage::Scratch);
            }
            Op::Unary(Unary::ToFloat, _) => {}
            _ => arithmetic += usize::from(program.ty(var) == Type::Float),
        }
    }
    body.len() <= CHEAP_SIZE
        && loads <= 1
        && arithmetic <= 1
        && (read_only || places <= MAX_REPEATS)
}

/// The table's checks, with all that they need.
fn checks_of<'a>(program: &Program, table: &Table<'a>) -> Vec<&'a Stmt> {
    let checks = |stmt: &Stmt| stmt.any(&Stmt::is_check);
    slice(program, &table.repeat.body, [], checks)
}

/// Recomputes an element wherever that lets the builder see a formula that it can stabilise, such
/// as the logarithm of a table of `plogis(x)`, though the table stays for its other readers.
pub fn expose(program: &Program) -> Option<Program> {
    let mut wanted = FxHashSet::default();
    walk(&program.body, &mut |stmt| {
        let Stmt::Let(var) = *stmt else { return };
        match program.op(var) {
            Op::Call(Function::Log | Function::Log1p, [x, ..]) => terms(program, x, 2, &mut wanted),
            Op::Binary(Binary::Div, top, bottom) => {
                if let Op::Binary(Binary::Add, x, one) = program.op(bottom)
                    && program.as_float(one) == Some(1.0)
                {
                    wanted.extend([top, x]);
                }
            }
            _ => {}
        }
    });
    if !wanted.iter().any(|&var| matches!(program.op(var), Op::Load(..))) {
        return None;
    }
    let survey = Survey::of(program);
    let mut fusion = Fusion::default();
    for table in &survey.tables {
        let mut parts = FxHashSet::default();
        terms(program, table.value, 1, &mut parts);
        let hazardous = |&var: &Var| {
            use Function::{Exp, Logistic, Pnorm};
            matches!(program.op(var), Op::Call(Exp | Logistic | Pnorm, _))
        };
        if parts.iter().any(hazardous) {
            for load in survey.loads[table.buf.at()].iter().filter(|l| wanted.contains(&l.var)) {
                if survey.can_move(table, std::iter::once(load)) {
                    fusion.inlined.insert(load.var, table);
                }
            }
        }
    }
    let few = fusion.inlined.len() <= MAX_DEPTH;
    (few && !fusion.inlined.is_empty()).then(|| rewrite(program, &mut fusion))
}

/// Collects what is added or subtracted to give `var`, down to a depth.
fn terms(program: &Program, var: Var, depth: usize, found: &mut FxHashSet<Var>) {
    match program.op(var) {
        op @ (Op::Binary(Binary::Add | Binary::Sub, ..) | Op::Unary(Unary::Neg, _))
            if depth > 0 =>
        {
            op.operands().for_each(|operand| terms(program, operand, depth - 1, found));
        }
        _ => found.extend([var]),
    }
}

#[derive(Default)]
struct Fusion<'a> {
    /// The loads to replace.
    inlined: FxHashMap<Var, &'a Table<'a>>,
    /// The tables to stop filling, by their loops' indices.
    removed: FxHashMap<Var, &'a Table<'a>>,
    /// The elements that are in scope, and the order in which they were computed.
    elements: FxHashMap<(Buf, Var), Var>,
    computed: Vec<(Buf, Var)>,
    /// Inside a moved body, whose checks have passed already.
    moving: bool,
}

impl<'a> Fusion<'a> {
    fn scoped(&mut self, emit: impl FnOnce(&mut Self)) {
        let start = self.computed.len();
        emit(self);
        self.computed.drain(start..).for_each(|key| _ = self.elements.remove(&key));
    }

    fn element(&mut self, rewriter: &mut Rewriter<'a>, table: &Table<'a>, index: Var) -> Var {
        if let Some(&value) = self.elements.get(&(table.buf, index)) {
            return value;
        }
        let was_moving = std::mem::replace(&mut self.moving, true);
        rewriter.bind(table.repeat.index, index);
        for stmt in table.repeat.body.iter().filter(|stmt| stmt.writes().is_none()) {
            self.stmt(rewriter, stmt);
        }
        self.moving = was_moving;
        let value = rewriter.var(table.value);
        self.elements.insert((table.buf, index), value);
        self.computed.push((table.buf, index));
        value
    }
}

impl<'a> Pass<'a> for Fusion<'a> {
    fn block(&mut self, rewriter: &mut Rewriter<'a>, block: &'a [Stmt]) {
        self.scoped(|fusion| block.iter().for_each(|stmt| fusion.stmt(rewriter, stmt)));
    }

    fn stmt(&mut self, rewriter: &mut Rewriter<'a>, stmt: &'a Stmt) {
        match stmt {
            Stmt::Check { .. } if self.moving => {}
            // A probe's own checks decide its result.
            Stmt::Probe { .. } => {
                let was_moving = std::mem::take(&mut self.moving);
                rewriter.replay(self, stmt);
                self.moving = was_moving;
            }
            Stmt::Let(var) if self.inlined.contains_key(var) => {
                let Op::Load(_, index) = rewriter.op(*var) else { unreachable!("not a load") };
                let value = self.element(rewriter, self.inlined[var], index);
                rewriter.bind(*var, value);
            }
            Stmt::Loop(repeat) if self.removed.contains_key(&repeat.index) => {
                let checks = checks_of(rewriter.source, self.removed[&repeat.index]);
                if !checks.is_empty() {
                    rewriter.open_loop(repeat);
                    self.scoped(|fusion| checks.iter().for_each(|s| fusion.stmt(rewriter, s)));
                    rewriter.close_loop(repeat, &[], &[]);
                }
            }
            _ => rewriter.replay(self, stmt),
        }
    }
}
