//! Splits a loop with a recurrence, which cannot be vectorised, in up to three. Costly work that
//! does not depend on the recurrence goes before it, and costly terms of sums go after it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::{LONG, Plan, replace_loops};
use super::shape::{has_loops, slice, slice_given, sums};
use crate::ir::{
    Binary, Buf, Carry, Loop, Op, Pass, Program, Rewriter, Stmt, Type, Var, any_stmt, walk, written,
};

/// The most elements in all the buffers that pass values between the parts of one loop.
const MAX_ELEMENTS: f64 = (1 << 24) as f64;
/// The most sums that are considered for the last loop.
const MAX_SUMS: usize = 16;

struct Split {
    /// What the first loop passes on, and what the recurrence does.
    before: Vec<Var>,
    during: Vec<Var>,
    /// The sums that move to the last loop.
    after: Vec<Carry>,
}

pub fn split(program: &Program) -> Option<Program> {
    let uses = program.use_counts();
    replace_loops(program, |repeat, _| {
        let trips = program.facts(repeat.count).hi;
        if trips < LONG || repeat.exit.is_some() || has_loops(&repeat.body) {
            return None;
        }
        let sums: Vec<_> = sums(program, repeat, &uses).iter().map(|sum| sum.carry).collect();
        let plan =
            has_recurrence(program, repeat, &uses, &sums).then(|| plan(program, repeat, &sums))?;
        let buffers = plan.before.len() + plan.during.len();
        (buffers > 0 && trips * buffers as f64 <= MAX_ELEMENTS).then_some(plan)
    })
}

/// Whether an iteration needs the one before it, other than to add to a running total or the like.
fn has_recurrence(program: &Program, repeat: &Loop, uses: &[u32], sums: &[Carry]) -> bool {
    let is_reduction = |carry: &Carry| {
        use Binary::{Add, And, Max, Min, Mul, Or};
        let combines = matches!(program.op(carry.next),
            Op::Binary(Add | Mul | Max | Min | And | Or, a, b) if a == carry.var || b == carry.var);
        sums.iter().any(|sum| sum.var == carry.var)
            || (combines && uses[carry.var.at()] == 1 && uses[carry.next.at()] == 1)
    };
    let mut stores = FxHashSet::default();
    walk(&repeat.body, &mut |stmt| {
        if let Stmt::Store { buf, index, .. } = *stmt {
            stores.insert((buf, index));
        }
    });
    let changed = written(&repeat.body);
    let looks_back = |stmt: &Stmt| {
        matches!(*stmt, Stmt::Let(var) if matches!(program.op(var),
            Op::Load(buf, index) if changed.contains(&buf) && !stores.contains(&(buf, index))))
    };
    !repeat.carries.iter().all(is_reduction) || any_stmt(&repeat.body, &looks_back)
}

fn for_each_input(program: &Program, stmt: &Stmt, mut visit: impl FnMut(Var)) {
    stmt.walk(&mut |inner| inner.for_each_use(program, &mut visit));
}

fn plan(program: &Program, repeat: &Loop, sums: &[Carry]) -> Split {
    let changed = written(&repeat.body);
    let is_pinned = |stmt: &Stmt| {
        stmt.any(&|inner| {
            !matches!(inner, Stmt::Let(_) | Stmt::If(_))
                || inner.reads(program).is_some_and(|buf| changed.contains(&buf))
        })
    };
    let costs = |stmt: &Stmt| {
        let costs = |inner: &Stmt| matches!(*inner, Stmt::Let(var) if program.op(var).is_costly());
        stmt.any(&costs)
    };
    // Serial values can be had only in the recurrence. Of the rest, some are worth a table.
    let carried = || repeat.carries.iter().map(|carry| carry.var);
    let (mut serial, mut costly) = (FxHashSet::from_iter(carried()), FxHashSet::default());
    for stmt in &repeat.body {
        let (mut is_serial, mut is_costly) = (is_pinned(stmt), costs(stmt));
        for_each_input(program, stmt, |var| {
            is_serial |= serial.contains(&var);
            is_costly |= costly.contains(&var);
        });
        stmt.for_each_def(|var| match is_serial {
            true => serial.extend([var]),
            false => costly.extend((is_costly && program.ty(var) == Type::Float).then_some(var)),
        });
    }

    let others = || repeat.carries.iter().filter(|it| sums.iter().all(|sum| sum.var != it.var));
    let core = slice(program, &repeat.body, others().map(|carry| carry.next), is_pinned);
    let (mut before, mut given) = (Vec::new(), FxHashSet::from_iter(others().map(|it| it.var)));
    for stmt in core {
        let mut stays = is_pinned(stmt);
        stmt.for_each_def(|var| stays |= serial.contains(&var));
        if stays {
            stmt.for_each_def(|var| given.extend([var]));
            for_each_input(program, stmt, |var| before.extend(costly.get(&var)));
        }
    }
    // A check may guard the loads that follow it.
    if any_stmt(&repeat.body, &Stmt::is_check) {
        before.clear();
    }
    given.extend(&before);

    let (mut during, mut after) = (Vec::new(), Vec::new());
    for sum in sums.iter().take(MAX_SUMS) {
        let terms = slice_given(program, &repeat.body, [sum.next], &given, |_| false);
        if terms.iter().any(|stmt| costs(stmt)) {
            let mut pass = |var| during.extend(given.get(&var).filter(|var| serial.contains(var)));
            terms.iter().for_each(|stmt| for_each_input(program, stmt, &mut pass));
            after.push(*sum);
        }
    }
    for vars in [&mut before, &mut during] {
        vars.sort();
        vars.dedup();
    }
    Split { before, during, after }
}

/// Variables of the source, each with the buffer that has its value at each index.
type Passed = Vec<(Var, Buf)>;

impl<'a> Plan<'a> for Split {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let (source, count) = (rewriter.source, rewriter.var(repeat.count));
        let [before, during] = [&self.before, &self.during].map(|vars| -> Passed {
            vars.iter().map(|&var| (var, rewriter.builder.allocate(count))).collect()
        });
        let open = |rewriter: &mut Rewriter| {
            let index = rewriter.builder.open_loop(count, false);
            rewriter.bind(repeat.index, index);
        };

        open(rewriter);
        for stmt in slice(source, &repeat.body, self.before.iter().copied(), |_| false) {
            pass.stmt(rewriter, stmt);
        }
        store(rewriter, repeat, &before);
        rewriter.builder.close_loop(&[], None);

        let carries = rewriter.open_loop(repeat);
        replay(pass, rewriter, repeat, &before, repeat.body.iter().collect());
        store(rewriter, repeat, &during);
        rewriter.close_loop(repeat, &carries, &[]);

        open(rewriter);
        let sums = rewriter.add_carries(&self.after);
        let passed: Passed = before.into_iter().chain(during).collect();
        let (given, nexts) =
            (passed.iter().map(|it| it.0).collect(), sums.iter().map(|it| it.next));
        let terms = slice_given(source, &repeat.body, nexts, &given, |_| false);
        replay(pass, rewriter, repeat, &passed, terms);
        rewriter.close_loop(repeat, &sums, &[]);
    }
}

fn store(rewriter: &mut Rewriter, repeat: &Loop, passed: &Passed) {
    for &(var, buf) in passed {
        let (index, value) = (rewriter.var(repeat.index), rewriter.var(var));
        let value = rewriter.builder.encode(value);
        rewriter.builder.store(buf, index, value);
        rewriter.builder.buf_mut(buf).facts = rewriter.builder.facts(value);
    }
}

/// Emits statements of the body, with loads standing for the values that were passed.
fn replay<'a>(
    pass: &mut impl Pass<'a>,
    rewriter: &mut Rewriter<'a>,
    repeat: &'a Loop,
    passed: &Passed,
    stmts: Vec<&'a Stmt>,
) {
    let index = rewriter.var(repeat.index);
    let mut loaded = FxHashMap::default();
    for &(var, buf) in passed {
        let element = rewriter.builder.load(buf, index);
        let value = rewriter.builder.decode(element, rewriter.source.ty(var));
        rewriter.bind(var, value);
        loaded.insert(var, value);
    }
    for stmt in stmts {
        pass.stmt(rewriter, stmt);
        stmt.for_each_def(|var| {
            loaded.get(&var).into_iter().for_each(|&it| rewriter.bind(var, it))
        });
    }
}
