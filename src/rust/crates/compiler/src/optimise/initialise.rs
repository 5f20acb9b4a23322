//! Drops the zeroing of a buffer whose next use adds once to every element, and stores there.

use crate::ir::{Block, Buf, Loop, Program, Stmt, Var, walk};

/// How many statements ahead the next use is looked for.
const MAX_LOOKAHEAD: usize = 256;

pub fn initialise(mut program: Program) -> Program {
    let mut body = std::mem::take(&mut program.body);
    visit(&program, &mut body);
    Program { body, ..program }
}

fn visit(program: &Program, block: &mut Block) {
    for at in 0..block.len() {
        let (stmt, later) = block[at..].split_first_mut().expect("a statement");
        stmt.blocks_mut().for_each(|nested| visit(program, nested));
        if let Stmt::Loop(repeat) = stmt
            && let Some(buf) = zeroed(program, repeat)
            && first_additions(program, later, buf, repeat.count, false)
        {
            first_additions(program, later, buf, repeat.count, true);
            repeat.body.clear();
        }
    }
}

fn zeroed(program: &Program, repeat: &Loop) -> Option<Buf> {
    let [Stmt::Store { buf, index, value }] = repeat.body[..] else { return None };
    let is_whole = index == repeat.index && repeat.exit.is_none();
    (is_whole && program.as_float(value) == Some(0.0)).then_some(buf)
}

/// Whether, on every path, the buffer's first use is a loop of `count` additions at its index.
/// With `convert`, turns those into stores.
fn first_additions(
    program: &Program,
    block: &mut [Stmt],
    buf: Buf,
    count: Var,
    convert: bool,
) -> bool {
    let mentions = |stmt: &Stmt| stmt.writes() == Some(buf) || stmt.reads(program) == Some(buf);
    let mut ahead = block.iter_mut().take(MAX_LOOKAHEAD);
    match ahead.find(|stmt| stmt.any(&mentions)) {
        Some(stmt @ Stmt::If(_)) => {
            stmt.blocks_mut().all(|arm| first_additions(program, arm, buf, count, convert))
        }
        Some(Stmt::Loop(repeat)) if repeat.count == count && repeat.exit.is_none() => {
            let mut uses = 0;
            walk(&repeat.body, &mut |stmt| uses += usize::from(mentions(stmt)));
            let Some(stmt) = repeat.body.iter_mut().find(|stmt| mentions(stmt)) else {
                return false;
            };
            let Stmt::AddTo { index, value, .. } = *stmt else { return false };
            if convert {
                *stmt = Stmt::Store { buf, index, value };
            }
            uses == 1 && index == repeat.index
        }
        _ => false,
    }
}
