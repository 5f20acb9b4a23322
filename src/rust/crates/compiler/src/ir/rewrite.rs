//! Replays a program through a fresh [`Builder`], which simplifies, shares and hoists again.
//! A [`Pass`] steps in wherever it has something better to emit.

use super::{Block, Buf, Builder, Carry, If, Loop, Op, Program, Stmt, Var};

/// Stands for a variable that has not been replayed.
const UNSET: Var = Var(u32::MAX);

/// The hooks of a rewrite. Each default emits what the source has.
pub trait Pass<'a>: Sized {
    fn block(&mut self, rewriter: &mut Rewriter<'a>, block: &'a [Stmt]) {
        block.iter().for_each(|stmt| self.stmt(rewriter, stmt));
    }

    fn stmt(&mut self, rewriter: &mut Rewriter<'a>, stmt: &'a Stmt) {
        rewriter.replay(self, stmt);
    }
}

/// The pass that changes nothing.
pub struct Plain;

impl Pass<'_> for Plain {}

pub fn rewrite<'a>(source: &'a Program, pass: &mut impl Pass<'a>) -> Program {
    let mut rewriter = Rewriter::new(source);
    pass.block(&mut rewriter, &source.body);
    rewriter.builder.finish()
}

/// A block may be replayed many times: each time, its variables get new meanings.
pub struct Rewriter<'a> {
    pub source: &'a Program,
    pub builder: Builder,
    vars: Vec<Var>,
    bufs: Vec<Buf>,
}

impl<'a> Rewriter<'a> {
    /// Buffers keep their numbers, unless they are renamed.
    pub fn new(source: &'a Program) -> Self {
        Self::keeping(source, |_| true)
    }

    /// Leaves out some buffers, which the replay must not mention.
    pub fn keeping(source: &'a Program, keep: impl Fn(Buf) -> bool) -> Self {
        let (mut defs, mut bufs) = (Vec::new(), Vec::new());
        for (number, def) in source.bufs.iter().enumerate() {
            bufs.push(Buf(defs.len() as u32));
            defs.extend(keep(Buf(number as u32)).then(|| def.clone()));
        }
        let mut builder = Builder::new(defs, source.literal);
        builder.reserve(source.vars.len());
        Rewriter { source, builder, vars: vec![UNSET; source.vars.len()], bufs }
    }

    /// The new variable for one of the source.
    pub fn var(&mut self, old: Var) -> Var {
        if self.vars[old.at()] == UNSET {
            let op = self.source.op(old);
            assert!(matches!(op, Op::Const(_) | Op::Rows), "{old:?} is used before it is defined");
            self.vars[old.at()] = self.builder.emit(op);
        }
        self.vars[old.at()]
    }

    /// Whether the source variable has a meaning yet.
    pub fn knows(&self, old: Var) -> bool {
        self.vars[old.at()] != UNSET || matches!(self.source.op(old), Op::Const(_) | Op::Rows)
    }

    pub fn vars(&mut self, old: &[Var]) -> Vec<Var> {
        old.iter().map(|&var| self.var(var)).collect()
    }

    pub fn bind(&mut self, old: Var, new: Var) {
        self.vars[old.at()] = new;
    }

    pub fn buf(&self, old: Buf) -> Buf {
        self.bufs[old.at()]
    }

    pub fn rename(&mut self, old: Buf, new: Buf) {
        self.bufs[old.at()] = new;
    }

    /// The operation of a source variable, on new operands.
    pub fn op(&mut self, old: Var) -> Op {
        match self.source.op(old).map_operands(|var| self.var(var)) {
            Op::Load(buf, index) => Op::Load(self.buf(buf), index),
            op => op,
        }
    }

    /// Gives a `Bound` variable of the source a new one in the current block.
    fn rebind(&mut self, old: Var) -> Var {
        let new = self.builder.bound(self.source.ty(old), self.source.facts(old));
        self.bind(old, new);
        new
    }

    /// Emits the statement. The pass sees the blocks inside it.
    pub fn replay(&mut self, pass: &mut impl Pass<'a>, stmt: &'a Stmt) {
        let new = match *stmt {
            Stmt::Let(var) => {
                let op = self.op(var);
                let new = self.builder.emit(op);
                return self.bind(var, new);
            }
            Stmt::If(ref branch) => return self.replay_branch(pass, branch),
            Stmt::Loop(ref repeat) => return self.replay_loop(pass, repeat),
            Stmt::Draw { out, source, ref args } => {
                Stmt::Draw { args: self.vars(args), source, out: self.rebind(out) }
            }
            Stmt::New { buf, len } => Stmt::New { buf: self.buf(buf), len: self.var(len) },
            Stmt::Grow { buf, len } => Stmt::Grow { buf: self.buf(buf), len: self.var(len) },
            Stmt::Copy { to, from, .. } if self.buf(to) == self.buf(from) => return,
            Stmt::Copy { to, from, len } => {
                Stmt::Copy { to: self.buf(to), from: self.buf(from), len: self.var(len) }
            }
            Stmt::Store { buf, index, value } => {
                Stmt::Store { buf: self.buf(buf), index: self.var(index), value: self.var(value) }
            }
            Stmt::AddTo { buf, index, value } => {
                Stmt::AddTo { buf: self.buf(buf), index: self.var(index), value: self.var(value) }
            }
            Stmt::Routine { routine, out, out_len, input, input_len } => Stmt::Routine {
                routine,
                out: self.buf(out),
                out_len: self.var(out_len),
                input: self.buf(input),
                input_len: self.var(input_len),
            },
            Stmt::Check { ok, site, ref values } => {
                Stmt::Check { ok: self.var(ok), site, values: self.vars(values) }
            }
            Stmt::Probe { ref body, failed } => {
                self.builder.open_block(Block::new());
                pass.block(self, body);
                Stmt::Probe { body: self.builder.close_block(), failed: self.rebind(failed) }
            }
        };
        self.builder.push(new);
    }

    fn replay_branch(&mut self, pass: &mut impl Pass<'a>, branch: &'a If) {
        let test = self.var(branch.test);
        let outs = self.branch(test, |rewriter, taken| {
            pass.block(rewriter, branch.arm(taken));
            branch.results(taken).map(|arm| rewriter.var(arm)).collect()
        });
        branch.phis.iter().zip(outs).for_each(|(phi, out)| self.bind(phi.out, out));
    }

    /// As [`Builder::branch`], with one closure that is told which arm to emit.
    pub fn branch(
        &mut self,
        test: Var,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Var>,
    ) -> Vec<Var> {
        if let Some(taken) = self.builder.as_bool(test) {
            return arm(self, taken);
        }
        let [(firsts, then), (seconds, otherwise)] = [true, false].map(|taken| {
            self.builder.open_block(Block::new());
            (arm(self, taken), self.builder.close_block())
        });
        let pairs: Vec<_> = firsts.into_iter().zip(seconds).collect();
        self.builder.join(test, then, otherwise, &pairs)
    }

    fn replay_loop(&mut self, pass: &mut impl Pass<'a>, repeat: &'a Loop) {
        let count = self.var(repeat.count);
        if self.builder.facts(count).hi < 1.0 {
            for carry in &repeat.carries {
                let init = self.var(carry.init);
                self.bind(carry.out, init);
            }
            return;
        }
        self.copy_loop(pass, repeat);
    }

    /// Emits the loop's counterpart. The pass sees its body.
    pub fn copy_loop(&mut self, pass: &mut impl Pass<'a>, repeat: &'a Loop) {
        let carries = self.open_loop(repeat);
        pass.block(self, &repeat.body);
        self.close_loop(repeat, &carries, &[]);
    }

    /// Emits the body once, given the index and the carries. Gives the carries' next values.
    pub fn iterate(
        &mut self,
        pass: &mut impl Pass<'a>,
        repeat: &'a Loop,
        index: Var,
        values: &[Var],
    ) -> Vec<Var> {
        self.bind(repeat.index, index);
        repeat.carries.iter().zip(values).for_each(|(carry, &value)| self.bind(carry.var, value));
        pass.block(self, &repeat.body);
        repeat.carries.iter().map(|carry| self.var(carry.next)).collect()
    }

    /// Opens the loop's counterpart. Gives the carries that it keeps: those that can change.
    pub fn open_loop(&mut self, repeat: &Loop) -> Vec<Carry> {
        let count = self.var(repeat.count);
        let index = self.builder.open_loop(count, repeat.descending);
        self.bind(repeat.index, index);
        self.add_carries(&repeat.carries)
    }

    /// Adds counterparts of those carries that can change to the innermost loop, and gives them.
    pub fn add_carries(&mut self, carries: &[Carry]) -> Vec<Carry> {
        let mut kept = Vec::new();
        for carry in carries {
            let init = self.var(carry.init);
            if carry.next == carry.var || carry.next == carry.init {
                self.bind(carry.var, init);
                self.bind(carry.out, init);
            } else {
                let var = self.builder.carry(init, self.source.facts(carry.var));
                self.bind(carry.var, var);
                kept.push(*carry);
            }
        }
        kept
    }

    /// Closes the loop. `extra` has the next values of any carries that were added after the
    /// source's; the result has their values after the loop.
    pub fn close_loop(&mut self, repeat: &Loop, carries: &[Carry], extra: &[Var]) -> Vec<Var> {
        let mut nexts: Vec<_> = carries.iter().map(|carry| self.var(carry.next)).collect();
        nexts.extend(extra);
        let exit = repeat.exit.map(|exit| self.var(exit));
        let mut outs = self.builder.close_loop(&nexts, exit);
        carries.iter().zip(&outs).for_each(|(carry, &out)| self.bind(carry.out, out));
        outs.split_off(carries.len())
    }
}
