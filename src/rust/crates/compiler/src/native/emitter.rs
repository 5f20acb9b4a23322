//! The state of one translation to Cranelift's IR, and what every part of it uses: blocks, the
//! addresses of buffers, and calls of helpers.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{F64, F64X2, I8, I32, I64};
use cranelift_codegen::ir::{
    self as clif, Block, BlockArg, InstBuilder, MemFlags, SigRef, StackSlot, StackSlotData,
    StackSlotKind, UserFuncName, Value,
};
use rustc_hash::FxHashMap;

use super::helpers::Helper;
use super::host::{Host, SAVING, signature};
use super::pages::Pages;
use super::parking::Parking;
use super::scalar::deferrable;
use crate::ir::{Binary, Buf, Op, Program, Type, Var};
use crate::run::memory::{Place, Span};
use crate::run::plan::Plan;

pub const TRUSTED: MemFlags = MemFlags::trusted();
const WORD: usize = size_of::<i64>();

/// A constant Float, in both lanes.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Literal([u64; 2]);

/// The code, and the literals that it reads.
pub fn compile(program: &Program, plan: &Plan, host: &Host) -> Option<(Pages, Vec<Literal>)> {
    let own = signature(host.convention(), &[I64; 2], &[I32]);
    let mut function = clif::Function::with_name_signature(UserFuncName::default(), own);
    let literals = Emitter::new(&mut function, program, plan, host).body();
    Some((host.assemble(function)?, literals))
}

/// A variable's value. A Bool comes both as a flag, in `value`, and as a mask for blends;
/// Cranelift drops whichever is not used.
#[derive(Clone, Copy)]
pub struct Held {
    pub value: Value,
    pub mask: Option<Value>,
}

impl From<Value> for Held {
    fn from(value: Value) -> Self {
        Held { value, mask: None }
    }
}

pub struct Emitter<'a> {
    pub cursor: FuncCursor<'a>,
    pub program: &'a Program,
    pub plan: &'a Plan,
    pub host: &'a Host,
    pub machine: Value,
    slots: Value,
    pub held: Vec<Option<Held>>,
    pub parking: Parking,
    /// The place of each literal's bits in their table, whose address is filled in at the end.
    pub literals: FxHashMap<u64, usize>,
    pub literals_start: Value,
    /// For each variable, whether only code that seldom runs needs it, and so computes it there.
    pub deferred: Vec<bool>,
    /// The addresses of slots that never move, as far as the blocks around us have loaded them.
    pub starts: Vec<(usize, Value)>,
    /// Whether the code being emitted seldom runs.
    pub is_cold: bool,
    pub inlines_elementary: bool,
    /// Returns from the function, once a helper has said why.
    pub stop: Block,
    /// Where a failed check goes, inside a probe.
    pub probe: Option<Block>,
    words: StackSlot,
    direct_call: SigRef,
    saving_call: SigRef,
}

impl<'a> Emitter<'a> {
    fn new(
        func: &'a mut clif::Function,
        program: &'a Program,
        plan: &'a Plan,
        host: &'a Host,
    ) -> Self {
        let (entry, stop) = (func.dfg.make_block(), func.dfg.make_block());
        let [machine, slots] = [I64; 2].map(|ty| func.dfg.append_block_param(entry, ty));
        let words = StackSlotData::new(StackSlotKind::ExplicitSlot, 2 * WORD as u32, 3);
        func.layout.append_block(entry);
        let literals_start = FuncCursor::new(func).at_bottom(entry).ins().iconst(I64, 0);
        Emitter {
            program,
            plan,
            host,
            machine,
            slots,
            held: vec![None; program.vars.len()],
            parking: Parking::new(program),
            literals: FxHashMap::default(),
            literals_start,
            deferred: deferrable(program),
            starts: Vec::new(),
            is_cold: false,
            inlines_elementary: host.has_fma() && super::elementary::is_worth_inlining(program),
            stop,
            probe: None,
            words: func.create_sized_stack_slot(words),
            direct_call: func.import_signature(signature(host.convention(), &[I64; 2], &[])),
            saving_call: func.import_signature(signature(SAVING, &[I64; 3], &[])),
            cursor: FuncCursor::new(func).at_bottom(entry),
        }
    }

    fn body(mut self) -> Vec<Literal> {
        self.statements(&self.program.body);
        let done = self.ins().iconst(I32, 0);
        self.ins().return_(&[done]);
        self.is_cold = true;
        self.enter(self.stop);
        let stopped = self.ins().iconst(I32, 1);
        self.ins().return_(&[stopped]);

        let mut table = vec![Literal::default(); self.literals.len()];
        self.literals.iter().for_each(|(&bits, &at)| table[at] = Literal([bits; 2]));
        let dfg = &mut self.cursor.func.dfg;
        let placeholder = dfg.value_def(self.literals_start).unwrap_inst();
        dfg.replace(placeholder).iconst(I64, table.as_ptr().expose_provenance() as i64);
        table
    }

    pub fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.ins().iconst(I64, value)
    }

    /// The address of something that outlives the code.
    pub fn address<T>(&mut self, pointer: *const T) -> Value {
        self.int(pointer.expose_provenance() as i64)
    }

    /// A block that takes values of these types.
    pub fn block(&mut self, types: impl IntoIterator<Item = Type>) -> Block {
        let dfg = &mut self.cursor.func.dfg;
        let block = dfg.make_block();
        for ty in types {
            let ty = match ty {
                Type::Float => F64X2,
                Type::Int => I64,
                Type::Bool => I8,
            };
            dfg.append_block_param(block, ty);
        }
        block
    }

    /// Goes on at the start of `block`, and gives its parameters.
    pub fn enter(&mut self, block: Block) -> Vec<Value> {
        self.cursor.func.layout.append_block(block);
        if self.is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        self.cursor.goto_bottom(block);
        self.cursor.func.dfg.block_params(block).to_vec()
    }

    /// Emits `block`, which the code after it need not pass through. `body` must end it.
    pub fn aside(&mut self, block: Block, is_cold: bool, body: impl FnOnce(&mut Self)) {
        let (was_cold, starts) = (self.is_cold, self.starts.len());
        self.is_cold |= is_cold;
        self.enter(block);
        body(self);
        self.is_cold = was_cold;
        self.starts.truncate(starts);
    }

    pub fn jump(&mut self, block: Block, args: &[Value]) {
        self.ins().jump(block, &block_args(args));
    }

    pub fn fork(&mut self, flag: Value, then: (Block, &[Value]), otherwise: (Block, &[Value])) {
        self.ins().brif(flag, then.0, &block_args(then.1), otherwise.0, &block_args(otherwise.1));
    }

    /// Runs `body` in the rare case that `flag` is set.
    pub fn rarely(&mut self, flag: Value, body: impl FnOnce(&mut Self)) {
        let (rare, after) = (self.block([]), self.block([]));
        self.fork(flag, (rare, &[]), (after, &[]));
        self.aside(rare, true, |emitter| {
            body(emitter);
            emitter.jump(after, &[]);
        });
        self.enter(after);
    }

    /// The Float from `usual`, or in the rare case that `flag` is set, the one from `rare`.
    pub fn unless_rare(
        &mut self,
        flag: Value,
        usual: impl FnOnce(&mut Self) -> Value,
        rare: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (cold, hot, after) = (self.block([]), self.block([]), self.block([Type::Float]));
        self.fork(flag, (cold, &[]), (hot, &[]));
        self.aside(hot, false, |emitter| {
            let value = usual(emitter);
            emitter.jump(after, &[value]);
        });
        self.aside(cold, true, |emitter| {
            let value = rare(emitter);
            emitter.jump(after, &[value]);
        });
        self.enter(after)[0]
    }

    /// The address of a buffer's first element.
    pub fn start(&mut self, buf: Buf) -> Value {
        let slot = match self.plan.place(buf) {
            Place::Constant(span) => return self.address(span.start),
            Place::Slot(slot) => slot,
        };
        if let Some(&(_, start)) = self.starts.iter().rev().take(16).find(|known| known.0 == slot) {
            return start;
        }
        let start = self.slot_field(slot, std::mem::offset_of!(Span, start));
        if self.plan.is_fixed(slot) {
            self.starts.push((slot, start));
        }
        start
    }

    pub fn capacity(&mut self, buf: Buf) -> Value {
        match self.plan.place(buf) {
            Place::Constant(span) => self.int(span.capacity as i64),
            Place::Slot(slot) => self.slot_field(slot, std::mem::offset_of!(Span, capacity)),
        }
    }

    fn slot_field(&mut self, slot: usize, offset: usize) -> Value {
        self.load_word(self.slots, slot * size_of::<Span>() + offset)
    }

    pub fn load_word(&mut self, address: Value, offset: usize) -> Value {
        self.ins().load(I64, TRUSTED, address, offset as i32)
    }

    pub fn load_float(&mut self, address: Value, offset: i32) -> Value {
        let scalar = self.ins().load(F64, TRUSTED, address, offset);
        self.ins().splat(F64X2, scalar)
    }

    /// The address of an array's element.
    pub fn indexed(&mut self, start: Value, index: Value) -> Value {
        let bytes = self.ins().ishl_imm(index, i64::from(WORD.ilog2()));
        self.ins().iadd(start, bytes)
    }

    /// The address of a buffer's element, and a displacement to add to it.
    pub fn element(&mut self, buf: Buf, index: Var) -> (Value, i32) {
        let program = self.program;
        let displacement = |var| i32::try_from(program.as_int(var)?.checked_mul(WORD as i64)?).ok();
        let start = self.start(buf);
        let (index, displacement) = match (program.op(index), displacement(index)) {
            (_, Some(displacement)) => return (start, displacement),
            (Op::Binary(Binary::Add, a, b), _) => displacement(b).map_or((index, 0), |b| (a, b)),
            _ => (index, 0),
        };
        let index = self.value(index);
        (self.indexed(start, index), displacement)
    }

    /// The address of the words that helpers work on.
    pub fn words(&mut self) -> Value {
        let words = self.words;
        self.ins().stack_addr(I64, words, 0)
    }

    /// Calls a helper with these Ints and Floats, and gives its status.
    pub fn help(&mut self, helper: Helper, args: &[Value]) -> Value {
        let words = self.words;
        let size = &mut self.cursor.func.sized_stack_slots[words].size;
        *size = (*size).max(((1 + args.len()) * WORD) as u32);
        for (at, &arg) in args.iter().enumerate() {
            let is_float = self.cursor.func.dfg.value_type(arg) == F64X2;
            let word = if is_float { self.lane(arg) } else { arg };
            self.ins().stack_store(word, words, ((1 + at) * WORD) as i32);
        }
        let args = [self.address(helper as *const u8), self.machine, self.words()];
        let (signature, callee, args) = if self.is_cold {
            (self.saving_call, self.address(self.host.saving_call.start()), &args[..])
        } else {
            (self.direct_call, args[0], &args[1..])
        };
        self.ins().call_indirect(signature, callee, args);
        self.ins().stack_load(I64, words, 0)
    }

    /// Calls a helper, and stops if it says so.
    pub fn help_or_stop(&mut self, helper: Helper, args: &[Value]) {
        let status = self.help(helper, args);
        let after = self.block([]);
        self.fork(status, (self.stop, &[]), (after, &[]));
        self.enter(after);
    }

    /// A Float that the last helper left in its words.
    pub fn result(&mut self, at: usize) -> Value {
        let words = self.words();
        self.load_float(words, ((1 + at) * WORD) as i32)
    }
}

fn block_args(values: &[Value]) -> Vec<BlockArg> {
    values.iter().copied().map(BlockArg::Value).collect()
}
