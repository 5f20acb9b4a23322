//! Moves each operation that only one arm of a branch needs into that arm. The builder hoists
//! whatever it can out of loops, the formulas for degenerate cases included.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Op, Program, Stmt, Var, walk};

/// A branch, by its position in its block, and one of its arms.
type Arm = (usize, usize);

pub fn sink(mut program: Program) -> Program {
    let uses = program.use_counts();
    let mut body = std::mem::take(&mut program.body);
    visit(&program, &uses, &mut body);
    Program { body, ..program }
}

fn visit(program: &Program, uses: &[u32], block: &mut Block) {
    // For each variable, the first arm that was seen to use it, and how often that does.
    let mut users: FxHashMap<Var, (Arm, u32)> = FxHashMap::default();
    let mut moved: FxHashMap<Arm, Block> = FxHashMap::default();
    let count = |users: &mut FxHashMap<Var, (Arm, u32)>, var, arm| {
        let entry = users.entry(var).or_insert((arm, 0));
        entry.1 += u32::from(entry.0 == arm);
    };
    let mut kept = Vec::with_capacity(block.len());
    for (at, stmt) in std::mem::take(block).into_iter().enumerate().rev() {
        if let Stmt::If(branch) = &stmt {
            for (side, arm) in stmt.blocks().enumerate() {
                walk(arm, &mut |it| {
                    it.for_each_use(program, |var| count(&mut users, var, (at, side)))
                });
            }
            for phi in &branch.phis {
                count(&mut users, phi.then, (at, 0));
                count(&mut users, phi.otherwise, (at, 1));
            }
        } else if let Stmt::Let(var) = stmt
            && let Some(&(arm, seen)) = users.get(&var)
            && seen == uses[var.at()]
            && !matches!(program.op(var), Op::Load(..))
        {
            program.op(var).operands().for_each(|operand| count(&mut users, operand, arm));
            moved.entry(arm).or_default().push(stmt);
            continue;
        }
        kept.push((at, stmt));
    }
    for (at, mut stmt) in kept.into_iter().rev() {
        for (side, nested) in stmt.blocks_mut().enumerate() {
            nested.splice(..0, moved.remove(&(at, side)).into_iter().flatten().rev());
            visit(program, uses, nested);
        }
        block.push(stmt);
    }
}
