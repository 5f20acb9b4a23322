//! Splits a loop with a recurrence, which cannot be vectorised, in up to three. Costly work that
//! does not depend on the recurrence goes before it, and costly terms of sums go after it.

use rustc_hash::FxHashSet;

use super::loops::{LONG, Plan, replace_loops};
use super::shape::{has_loops, is_costly, slice, sums};
use crate::ir::{Binary, Buf, Carry, Loop, Op, Pass, Program, Rewriter, Stmt, Type, Var};
use crate::ir::{any_stmt, defined, walk, written};

/// The most elements in all the buffers that pass values between the parts of one loop.
const MAX_ELEMENTS: f64 = (1 << 24) as f64;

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
        let plan = plan(program, repeat, &uses)?;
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

fn plan(program: &Program, repeat: &Loop, uses: &[u32]) -> Option<Split> {
    let sums: Vec<_> = sums(program, repeat, uses).iter().map(|sum| sum.carry).collect();
    if !has_recurrence(program, repeat, uses, &sums) {
        return None;
    }
    // Serial values can be had only in the recurrence. Of the rest, some are worth a table.
    let changed = written(&repeat.body);
    let mut serial: FxHashSet<Var> = repeat.carries.iter().map(|carry| carry.var).collect();
    let (mut costly, mut movable) = (FxHashSet::default(), FxHashSet::default());
    for stmt in &repeat.body {
        match *stmt {
            Stmt::Let(var) if stmt.reads(program).is_none_or(|buf| !changed.contains(&buf)) => {
                let op = program.op(var);
                movable.insert(var);
                if op.operands().any(|operand| serial.contains(&operand)) {
                    serial.insert(var);
                } else if program.ty(var) == Type::Float
                    && (is_costly(op) || op.operands().any(|operand| costly.contains(&operand)))
                {
                    costly.insert(var);
                }
            }
            _ => serial.extend(defined(std::slice::from_ref(stmt))),
        }
    }

    let is_sum = |carry: &&Carry| sums.iter().any(|sum| sum.var == carry.var);
    let nexts = repeat.carries.iter().filter(|carry| !is_sum(carry)).map(|carry| carry.next);
    let core = slice(
        program,
        &repeat.body,
        nexts,
        |stmt| !matches!(*stmt, Stmt::Let(var) if movable.contains(&var)),
    );
    let mut in_core = FxHashSet::default();
    core.iter().for_each(|stmt| stmt.for_each_def(|var| in_core.extend([var])));

    let mut before = Vec::new();
    // A check may guard the loads that follow it.
    if !any_stmt(&repeat.body, &Stmt::is_check) {
        for stmt in
            core.iter().filter(|stmt| !matches!(stmt, Stmt::Let(var) if costly.contains(var)))
        {
            walk(std::slice::from_ref(stmt), &mut |inner| {
                inner.for_each_use(program, |var| before.extend(costly.get(&var)));
            });
        }
    }
    let is_passed =
        |var: Var| serial.contains(&var) && (in_core.contains(&var) || !movable.contains(&var));
    let (mut during, mut after) = (Vec::new(), Vec::new());
    for sum in &sums {
        let (mut pending, mut seen) = (vec![sum.next], FxHashSet::from_iter([sum.var]));
        let (mut passed, mut pays) = (Vec::new(), false);
        while let Some(var) = pending.pop() {
            if !seen.insert(var) || before.contains(&var) {
                continue;
            }
            if is_passed(var) {
                passed.push(var);
            } else if movable.contains(&var) {
                pays |= is_costly(program.op(var)) && !in_core.contains(&var);
                pending.extend(program.op(var).operands());
            }
        }
        if pays {
            during.extend(passed);
            after.push(*sum);
        }
    }
    for vars in [&mut before, &mut during] {
        vars.sort();
        vars.dedup();
    }
    Some(Split { before, during, after })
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
        replay(pass, rewriter, repeat, &before, |_| true);
        store(rewriter, repeat, &during);
        rewriter.close_loop(repeat, &carries, &[]);

        open(rewriter);
        let sums = rewriter.add_carries(&self.after);
        let passed: Passed = before.into_iter().chain(during).collect();
        let mut needed: FxHashSet<Var> = sums.iter().map(|sum| sum.next).collect();
        for stmt in repeat.body.iter().rev() {
            if let Stmt::Let(var) = *stmt
                && needed.contains(&var)
                && passed.iter().all(|entry| entry.0 != var)
            {
                needed.extend(source.op(var).operands());
            }
        }
        replay(
            pass,
            rewriter,
            repeat,
            &passed,
            |it| matches!(it, Stmt::Let(var) if needed.contains(var)),
        );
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

/// Emits the `wanted` statements of the body, with loads for the values that were passed.
fn replay<'a>(
    pass: &mut impl Pass<'a>,
    rewriter: &mut Rewriter<'a>,
    repeat: &'a Loop,
    passed: &Passed,
    wanted: impl Fn(&Stmt) -> bool,
) {
    for &(var, buf) in passed {
        let index = rewriter.var(repeat.index);
        let element = rewriter.builder.load(buf, index);
        let value = rewriter.builder.decode(element, rewriter.source.ty(var));
        rewriter.bind(var, value);
    }
    for stmt in repeat.body.iter().filter(|stmt| wanted(stmt)) {
        if !matches!(*stmt, Stmt::Let(var) if passed.iter().any(|entry| entry.0 == var)) {
            pass.stmt(rewriter, stmt);
        }
    }
}
