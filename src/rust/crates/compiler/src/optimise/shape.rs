//! Questions about loops and blocks that several passes ask.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Carry, Loop, Op, Program, Stmt, Type, Var, any_stmt};

pub fn has_calls(block: &[Stmt], program: &Program) -> bool {
    any_stmt(block, &|stmt| match *stmt {
        Stmt::Let(var) => matches!(program.op(var), Op::Call(..) | Op::Partial(..)),
        _ => false,
    })
}

pub fn has_loops(block: &[Stmt]) -> bool {
    any_stmt(block, &|stmt| matches!(stmt, Stmt::Loop(_)))
}

/// The statements of the block that are `wanted`, or that those or the `results` depend on.
pub fn slice<'a>(
    program: &Program,
    block: &'a [Stmt],
    results: impl IntoIterator<Item = Var>,
    wanted: impl Fn(&Stmt) -> bool,
) -> Vec<&'a Stmt> {
    slice_given(program, block, results, &FxHashSet::default(), wanted)
}

/// As [`slice`], where the `given` variables need no statement.
pub fn slice_given<'a>(
    program: &Program,
    block: &'a [Stmt],
    results: impl IntoIterator<Item = Var>,
    given: &FxHashSet<Var>,
    wanted: impl Fn(&Stmt) -> bool,
) -> Vec<&'a Stmt> {
    let mut needed: FxHashSet<Var> = results.into_iter().collect();
    let mut kept = Vec::new();
    for stmt in block.iter().rev() {
        let mut keep = wanted(stmt);
        stmt.for_each_def(|var| keep |= needed.contains(&var) && !given.contains(&var));
        if keep {
            stmt.walk(&mut |inner| {
                inner.for_each_use(program, |var| needed.extend([var]));
            });
            kept.push(stmt);
        }
    }
    kept.reverse();
    kept
}

/// A carry that the body only adds to: nothing else sees its running total.
pub struct Sum {
    pub carry: Carry,
    /// What each iteration adds, and whether it is subtracted.
    pub terms: Vec<(Var, bool)>,
}

/// The loop's sums. `uses` is from [`Program::use_counts`].
pub fn sums(program: &Program, repeat: &Loop, uses: &[u32]) -> Vec<Sum> {
    let mut additions = FxHashMap::default();
    for stmt in &repeat.body {
        if let Stmt::Let(var) = *stmt
            && let Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) = program.op(var)
        {
            additions.insert(a, (var, b, op == Binary::Sub));
            if op == Binary::Add {
                additions.insert(b, (var, a, false));
            }
        }
    }
    let sum = |carry: &Carry| {
        let (mut total, mut terms) = (carry.var, Vec::new());
        while uses[total.at()] == 1 && total != carry.next {
            let &(next, term, subtracted) = additions.get(&total)?;
            terms.push((term, subtracted));
            total = next;
        }
        (uses[total.at()] == 1 && total == carry.next).then_some(Sum { carry: *carry, terms })
    };
    let floats = repeat.carries.iter().filter(|carry| program.ty(carry.var) == Type::Float);
    floats.filter_map(sum).collect()
}
