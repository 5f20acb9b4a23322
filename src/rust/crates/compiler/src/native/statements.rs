//! Code for statements that touch memory or the random stream.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use ergodic_math::Rng;
use ergodic_math::random::{POOL, Pool};

use super::emitter::{Emitter, TRUSTED};
use super::helpers;
use crate::ir::{Buf, Source, Stmt, Var};
use crate::run::machine::Machine;

impl<'a> Emitter<'a> {
    pub fn statements(&mut self, block: &'a [Stmt]) {
        block.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        self.parking.clock += 1;
        match *stmt {
            Stmt::Let(var) => self.define(var),
            Stmt::Draw { out, ref source, ref args } => {
                let value = self.draw(source, args);
                self.bind([out], &[value]);
            }
            Stmt::New { buf, len } => self.reserve(buf, len, false),
            Stmt::Grow { buf, len } => self.reserve(buf, len, true),
            Stmt::Copy { to, from, len } => {
                let words = [self.slot(to), self.value(len), self.start(from), self.capacity(from)];
                self.help_or_stop(helpers::copy, &words);
            }
            Stmt::Store { buf, index, value } | Stmt::AddTo { buf, index, value } => {
                let mut value = self.value(value);
                let (address, displacement) = self.element(buf, index);
                if matches!(stmt, Stmt::AddTo { .. }) {
                    let old = self.load_float(address, displacement);
                    value = self.ins().fadd(old, value);
                }
                let lane = self.lane(value);
                self.ins().store(TRUSTED, lane, address, displacement);
            }
            Stmt::Routine { ref routine, out, out_len, input_len, .. } => {
                let mut words = vec![self.address(routine), self.slot(out)];
                words.extend(self.values([out_len, input_len]));
                let input = stmt.reads(self.program).unwrap_or(out);
                words.extend([self.start(input), self.capacity(input)]);
                self.help_or_stop(helpers::routine, &words);
            }
            Stmt::Check { ok, site, ref values } => self.check(ok, site, values),
            Stmt::If(ref branch) => self.branch(branch),
            Stmt::Loop(ref repeat) => self.repeat(repeat),
            Stmt::Probe { ref body, failed } => self.probe(body, failed),
        }
    }

    fn slot(&mut self, buf: Buf) -> Value {
        self.int(self.plan.slot(buf) as i64)
    }

    fn reserve(&mut self, buf: Buf, len: Var, keep: bool) {
        if self.plan.is_fixed(self.plan.slot(buf)) {
            return;
        }
        let (len, capacity) = (self.value(len), self.capacity(buf));
        let is_short = self.ins().icmp(IntCC::SignedLessThan, capacity, len);
        self.rarely(is_short, |emitter| {
            let words = [emitter.slot(buf), len, emitter.int(keep.into())];
            emitter.help_or_stop(helpers::reserve, &words);
        });
    }

    /// A standard draw comes straight from its pool, unless that is empty.
    fn draw(&mut self, source: &'a Source, args: &[Var]) -> Value {
        let ask = |emitter: &mut Self| {
            let mut words = vec![emitter.address(source), emitter.int(args.len() as i64)];
            words.extend(args.iter().map(|&arg| emitter.as_float(arg)));
            emitter.help_or_stop(helpers::draw, &words);
            emitter.result(0)
        };
        let Source::Standard(kind) = *source else { return ask(self) };
        let pool = offset_of!(Rng, pools) + kind as usize * size_of::<Pool>();
        let counter = pool + offset_of!(Pool, next);
        let rng = self.load_word(self.machine, offset_of!(Machine, rng));
        let next = self.load_word(rng, counter);
        let is_empty = self.ins().icmp_imm(IntCC::UnsignedGreaterThanOrEqual, next, POOL as i64);
        let take = |emitter: &mut Self| {
            let after = emitter.ins().iadd_imm(next, 1);
            emitter.ins().store(TRUSTED, after, rng, counter as i32);
            let address = emitter.indexed(rng, next);
            emitter.load_float(address, (pool + offset_of!(Pool, values)) as i32)
        };
        self.unless_rare(is_empty, take, ask)
    }
}
