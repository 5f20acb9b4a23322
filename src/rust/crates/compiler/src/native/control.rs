//! Code for branches, loops, checks and probes.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::emitter::{Emitter, TRUSTED};
use super::helpers::{self, RAISED};
use crate::ir::{Binary, If, Loop, Op, Site, Stmt, Type, UNBOUNDED, Unary, Var};
use crate::kernel::Kernel;
use crate::run::machine::Machine;

impl<'a> Emitter<'a> {
    /// Ends the block with a branch on `test`.
    fn fork_on(&mut self, test: Var, then: (Block, &[Value]), otherwise: (Block, &[Value])) {
        match self.program.op(test) {
            Op::Unary(Unary::Not, test) => self.fork_on(test, otherwise, then),
            _ => {
                let flag = self.value(test);
                self.fork(flag, then, otherwise);
            }
        }
    }

    pub fn check(&mut self, ok: Var, site: Site, values: &[Var]) {
        let (passed, failed) = (self.block([]), self.probe.unwrap_or_else(|| self.block([])));
        // Two branches that are never taken cost less than combining their flags.
        let (first, last) = match self.program.op(ok) {
            Op::Binary(Binary::And, a, b) => (Some(a), b),
            _ => (None, ok),
        };
        if let Some(first) = first {
            let halfway = self.block([]);
            self.fork_on(first, (halfway, &[]), (failed, &[]));
            self.enter(halfway);
        }
        self.fork_on(last, (passed, &[]), (failed, &[]));
        if self.probe.is_none() {
            self.aside(failed, true, |emitter| {
                let mut words = vec![emitter.int(site.0.into()), emitter.int(values.len() as i64)];
                words.extend(values.iter().map(|&value| emitter.as_float(value)));
                emitter.help(helpers::raise, &words);
                emitter.jump(emitter.stop, &[]);
            });
        }
        self.enter(passed);
    }

    pub fn probe(&mut self, body: &'a [Stmt], failed: Var) {
        let (inside, caught, after) = (self.block([]), self.block([]), self.block([Type::Bool]));
        let outer = self.probe.replace(caught);
        self.jump(inside, &[]);
        for (block, body, is_caught) in [(inside, body, false), (caught, &[], true)] {
            self.aside(block, is_caught, |emitter| {
                emitter.statements(body);
                let flag = emitter.ins().iconst(I8, i64::from(is_caught));
                emitter.jump(after, &[flag]);
            });
        }
        self.probe = outer;
        let flag = self.enter(after);
        self.bind([failed], &flag);
    }

    pub fn branch(&mut self, branch: &'a If) {
        let (program, phis) = (self.program, &branch.phis);
        let (then, otherwise) = (self.block([]), self.block([]));
        let after = self.block(phis.iter().map(|phi| program.ty(phi.out)));
        self.fork_on(branch.test, (then, &[]), (otherwise, &[]));
        for (block, taken) in [(then, true), (otherwise, false)] {
            self.aside(block, program.is_usually(!taken, branch.test), |emitter| {
                emitter.statements(branch.arm(taken));
                let values = emitter.values(branch.results(taken));
                emitter.jump(after, &values);
            });
        }
        let values = self.enter(after);
        self.bind(phis.iter().map(|phi| phi.out), &values);
    }

    pub fn repeat(&mut self, repeat: &'a Loop) {
        let (program, carries) = (self.program, &repeat.carries);
        let after = self.block(carries.iter().map(|carry| program.ty(carry.var)));
        let count = self.value(repeat.count);
        match self.plan.of_loop(repeat).kernel.as_deref() {
            None => self.scalar_loop(repeat, count, after),
            Some(kernel) if program.facts(repeat.count).lo >= kernel.min_count as f64 => {
                self.kernel(repeat, kernel, count, after);
            }
            Some(kernel) => {
                let (short, long) = (self.block([]), self.block([]));
                let is_short = self.ins().icmp_imm(IntCC::SignedLessThan, count, kernel.min_count);
                self.fork(is_short, (short, &[]), (long, &[]));
                self.aside(short, false, |emitter| emitter.scalar_loop(repeat, count, after));
                self.aside(long, false, |emitter| emitter.kernel(repeat, kernel, count, after));
            }
        }
        let values = self.enter(after);
        self.bind(carries.iter().map(|carry| carry.out), &values);
    }

    /// Ends by jumping to `after` with the carries.
    fn scalar_loop(&mut self, repeat: &'a Loop, count: Value, after: Block) {
        let (program, carries) = (self.program, &repeat.carries);
        let types = carries.iter().map(|carry| program.ty(carry.var));
        let (body, starts) = (self.block(types.chain([Type::Int])), self.starts.len());

        let mut firsts = self.values(carries.iter().map(|carry| carry.init));
        firsts.push(if repeat.descending { self.ins().iadd_imm(count, -1) } else { self.int(0) });
        if program.facts(repeat.count).lo >= 1.0 {
            self.jump(body, &firsts);
        } else {
            let runs = self.ins().icmp_imm(IntCC::SignedGreaterThan, count, 0);
            self.fork(runs, (body, &firsts), (after, &firsts[..carries.len()]));
        }

        let values = self.enter(body);
        self.bind(carries.iter().map(|carry| carry.var).chain([repeat.index]), &values);
        if let Some(work) = self.plan.of_loop(repeat).charge {
            self.spend(work);
        }
        self.statements(&repeat.body);

        let lasts = self.values(carries.iter().map(|carry| carry.next));
        let index =
            self.ins().iadd_imm(values[carries.len()], if repeat.descending { -1 } else { 1 });
        let nexts = [&lasts[..], &[index]].concat();
        match repeat.exit {
            Some(exit) if program.as_int(repeat.count) == Some(UNBOUNDED) => {
                self.fork_on(exit, (after, &lasts), (body, &nexts));
            }
            exit => {
                if let Some(exit) = exit {
                    let latch = self.block([]);
                    self.fork_on(exit, (after, &lasts), (latch, &[]));
                    self.enter(latch);
                }
                let goes_on = if repeat.descending {
                    self.ins().icmp_imm(IntCC::SignedGreaterThanOrEqual, index, 0)
                } else {
                    self.ins().icmp(IntCC::SignedLessThan, index, count)
                };
                self.fork(goes_on, (body, &nexts), (after, &lasts));
            }
        }
        self.starts.truncate(starts);
    }

    /// As `Machine::spend`.
    fn spend(&mut self, work: i64) {
        let (machine, offset) = (self.machine, offset_of!(Machine, fuel));
        let fuel = self.load_word(machine, offset);
        let left = self.ins().iadd_imm(fuel, -work);
        self.ins().store(TRUSTED, left, machine, offset as i32);
        let is_spent = self.ins().icmp_imm(IntCC::SignedLessThan, left, 0);
        self.rarely(is_spent, |emitter| emitter.help_or_stop(helpers::poll, &[]));
    }

    /// Ends by jumping to `after` with the carries.
    fn kernel(&mut self, repeat: &Loop, kernel: &'a Kernel, count: Value, after: Block) {
        for &var in &kernel.prelude {
            let Op::Load(buf, index) = self.program.op(var) else {
                self.define(var);
                continue;
            };
            let (start, index, spare) = (self.start(buf), self.value(index), self.words());
            let (address, capacity) = (self.indexed(start, index), self.capacity(buf));
            let is_inside = self.ins().icmp(IntCC::UnsignedLessThan, index, capacity);
            let address = self.ins().select(is_inside, address, spare);
            let value = self.load_float(address, 0);
            self.bind([var], &[value]);
        }
        let mut words = vec![self.address(kernel), count];
        words.extend(kernel.inputs.iter().map(|&input| self.as_float(input)));
        let status = self.help(helpers::kernel, &words);
        let (failed, passed) = (self.block([]), self.block([]));
        self.fork(status, (failed, &[]), (passed, &[]));
        self.aside(failed, true, |emitter| {
            let is_raised = emitter.ins().icmp_imm(IntCC::Equal, status, RAISED);
            let stop = emitter.stop;
            emitter.fork(is_raised, (emitter.probe.unwrap_or(stop), &[]), (stop, &[]));
        });
        self.enter(passed);
        let mut lasts = Vec::new();
        for (at, carry) in repeat.carries.iter().enumerate() {
            let result = self.result(2 + at);
            lasts.push(self.convert(result, self.program.ty(carry.out)));
        }
        self.jump(after, &lasts);
    }
}
