//! Keeps in the stack frame the Floats that wait long for a use, as an unrolled computation's do for
//! its derivative. The register allocator would spill them too, but only after a search whose time
//! grows with the square of their number.

use std::ops::Range;

use cranelift_codegen::ir::types::F64X2;
use cranelift_codegen::ir::{InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};

use super::emitter::Emitter;
use crate::ir::{Program, Stmt, Type, Var};

/// A use is far from its definition after this many statements.
const FAR: usize = 96;
/// With fewer far values, the allocator is quick and does better. More would take too much stack.
const MANY: Range<usize> = 128..8192;

pub struct Parking {
    /// The number of statements emitted so far.
    pub clock: usize,
    is_wanted: Vec<bool>,
    /// Where each variable was stored, and when.
    places: Vec<Option<(StackSlot, usize)>>,
}

impl Parking {
    pub fn new(program: &Program) -> Parking {
        let (mut is_wanted, mut defined) =
            (vec![false; program.vars.len()], vec![0; program.vars.len()]);
        find_far(program, &program.body, &mut defined, &mut is_wanted);
        if !MANY.contains(&is_wanted.iter().filter(|&&it| it).count()) {
            is_wanted.fill(false);
        }
        Parking { clock: 0, places: vec![None; is_wanted.len()], is_wanted }
    }
}

/// Marks the Floats with a use far from their definitions, which count from 1 in each block.
fn find_far(program: &Program, block: &[Stmt], defined: &mut [usize], is_far: &mut [bool]) {
    for (stmt, at) in block.iter().zip(1..) {
        stmt.for_each_use(program, |var| {
            is_far[var.at()] |= (1..at - FAR.min(at)).contains(&defined[var.at()]);
        });
        stmt.blocks().for_each(|nested| find_far(program, nested, defined, is_far));
        if let Stmt::Let(var) = *stmt
            && program.ty(var) == Type::Float
        {
            defined[var.at()] = at;
        }
    }
}

impl Emitter<'_> {
    /// Follows each definition of a variable.
    pub fn park(&mut self, var: Var, value: Value) {
        if self.parking.is_wanted[var.at()] {
            let size = F64X2.bytes();
            let data = StackSlotData::new(StackSlotKind::ExplicitSlot, size, size.ilog2() as u8);
            let slot = self.cursor.func.create_sized_stack_slot(data);
            self.ins().stack_store(value, slot, 0);
            self.parking.places[var.at()] = Some((slot, self.parking.clock));
        }
    }

    /// The variable's value, if it was parked long enough ago.
    pub fn fetch(&mut self, var: Var) -> Option<Value> {
        let (slot, when) = self.parking.places[var.at()]?;
        (self.parking.clock > when + FAR).then(|| self.ins().stack_load(F64X2, slot, 0))
    }
}
