//! The frame of the passes that replace one loop at a time.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Loop, Op, Pass, Program, Rewriter, Stmt, Unary, Var, defined, rewrite};

/// A loop with fewer iterations than this is not worth vectorising.
pub const LONG: f64 = 12.0;

/// Visits each loop, with the loop around it, except where a `Rare` test leads. Code there is
/// kept as it was written.
pub fn for_each_hot_loop<'a>(
    program: &'a Program,
    visit: &mut impl FnMut(&'a Loop, Option<&'a Loop>),
) {
    fn block<'a>(
        program: &Program,
        stmts: &'a [Stmt],
        outer: Option<&'a Loop>,
        visit: &mut impl FnMut(&'a Loop, Option<&'a Loop>),
    ) {
        for stmt in stmts {
            match stmt {
                Stmt::Loop(repeat) => {
                    visit(repeat, outer);
                    block(program, &repeat.body, Some(repeat), visit);
                }
                Stmt::If(branch) if is_rare(program, branch.test) => {
                    block(program, &branch.otherwise, outer, visit);
                }
                _ => stmt.blocks().for_each(|nested| block(program, nested, outer, visit)),
            }
        }
    }
    block(program, &program.body, None, visit);
}

pub fn is_rare(program: &Program, test: Var) -> bool {
    matches!(program.op(test), Op::Unary(Unary::Rare, _))
}

/// The variables that may change from one iteration to the next.
pub fn varying(repeat: &Loop) -> FxHashSet<Var> {
    let mut vars = defined(&repeat.body);
    vars.extend(repeat.carries.iter().map(|carry| carry.var).chain([repeat.index]));
    vars
}

/// What to emit for a loop.
pub trait Plan<'a> {
    /// `pass` replays nested statements, with the plans for their own loops.
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop);
}

/// Replaces each hot loop for which there is a plan. Gives `None` if there is none.
pub fn replace_loops<'a, P: Plan<'a>>(
    program: &'a Program,
    mut plan: impl FnMut(&'a Loop, Option<&'a Loop>) -> Option<P>,
) -> Option<Program> {
    let mut plans = FxHashMap::default();
    for_each_hot_loop(program, &mut |repeat, outer| {
        plans.extend(plan(repeat, outer).map(|plan| (repeat.index, plan)));
    });
    (!plans.is_empty()).then(|| rewrite(program, &mut Planned(&plans)))
}

struct Planned<'p, P>(&'p FxHashMap<Var, P>);

impl<'a, P: Plan<'a>> Pass<'a> for Planned<'_, P> {
    fn stmt(&mut self, rewriter: &mut Rewriter<'a>, stmt: &'a Stmt) {
        if let Stmt::Loop(repeat) = stmt
            && let Some(plan) = self.0.get(&repeat.index)
        {
            return plan.emit(self, rewriter, repeat);
        }
        rewriter.replay(self, stmt);
    }
}

/// Replaces each operation for which `replacement` emits something.
pub struct Substitute<F>(pub F);

impl<'a, F: FnMut(&mut Rewriter<'a>, Var) -> Option<Var>> Pass<'a> for Substitute<F> {
    fn stmt(&mut self, rewriter: &mut Rewriter<'a>, stmt: &'a Stmt) {
        if let Stmt::Let(var) = *stmt
            && let Some(new) = self.0(rewriter, var)
        {
            return rewriter.bind(var, new);
        }
        rewriter.replay(self, stmt);
    }
}
