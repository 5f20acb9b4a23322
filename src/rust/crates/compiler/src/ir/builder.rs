//! Builds programs. Every operation is simplified, shared with an equal one in scope, and placed
//! outside any loop that it does not depend on.

use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    Block, Buf, BufDef, Carry, Facts, If, Loop, Op, Phi, Program, Scalar, Site, Source, Stmt,
    Storage, Type, Unary, Var, VarDef,
};

/// A branch of at most this many cheap operations always runs, and its results are selected.
const SPECULATED_OPS: usize = 8;

/// What makes two computations equal.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Op(Op),
    /// A load from a mutable buffer, with the buffer's version and the innermost loop's index:
    /// a later store in that loop may change what a load from outside it saw.
    Load(Buf, Var, u32, Option<Var>),
    Check(Var),
    Spill(Vec<Var>),
}

#[derive(Default)]
struct Region {
    block: Block,
    keys: Vec<Key>,
}

struct OpenLoop {
    /// Where its body is in `Builder::regions`.
    region: usize,
    count: Var,
    index: Var,
    descending: bool,
    /// Each carry's variable and initial value.
    carries: Vec<(Var, Var)>,
}

pub struct Builder {
    program: Program,
    /// The blocks under construction, outermost first.
    regions: Vec<Region>,
    loops: Vec<OpenLoop>,
    /// For each variable, the number of loops around its definition.
    levels: Vec<u32>,
    /// For each buffer, the number of writes so far.
    versions: Vec<u32>,
    /// The number of the variable (or for a spill, the buffer) that holds each computation.
    available: FxHashMap<Key, u32>,
}

impl Deref for Builder {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl Builder {
    /// Starts an empty program with these buffers, so that a rewrite can keep their numbers.
    pub fn new(bufs: Vec<BufDef>, literal: bool) -> Self {
        Builder {
            versions: vec![0; bufs.len()],
            program: Program { bufs, literal, ..Program::default() },
            regions: vec![Region::default()],
            loops: Vec::new(),
            levels: Vec::new(),
            available: FxHashMap::default(),
        }
    }

    /// Makes room for about this many variables.
    pub fn reserve(&mut self, vars: usize) {
        self.program.vars.reserve(vars);
        self.available.reserve(vars);
    }

    /// From here on, formulas stay as they are written.
    pub fn keep_literal(&mut self) {
        self.program.literal = true;
    }

    pub fn finish(mut self) -> Program {
        debug_assert_eq!(self.regions.len(), 1);
        self.program.body = self.close_block();
        self.program
    }

    /// The simplest variable that equals the operation's result.
    pub fn emit(&mut self, op: Op) -> Var {
        self.simplify(op).unwrap_or_else(|| self.intern(op))
    }

    /// As `emit`, without simplifying.
    pub(super) fn intern(&mut self, op: Op) -> Var {
        let key = match op {
            Op::Load(buf, index) if !self.is_read_only(buf) => self.load_key(buf, index),
            _ => Key::Op(op),
        };
        if let Some(&var) = self.available.get(&key) {
            return Var(var);
        }
        let ty = self.type_of(op);
        let facts = Facts::of_op(op, ty, self);
        if matches!(op, Op::Const(_) | Op::Rows) {
            let var = self.define(VarDef { ty, op, facts }, 0);
            self.available.insert(key, var.0);
            return var;
        }
        let level = match op {
            Op::Load(buf, index) if !self.can_always_load(buf, index) => self.loop_depth(),
            _ => op.operands().map(|var| self.level(var)).max().unwrap_or(0),
        };
        let var = self.define(VarDef { ty, op, facts }, level);
        let region = self.region_at(level);
        self.regions[region].block.push(Stmt::Let(var));
        self.remember(key, var.0, region);
        var
    }

    fn type_of(&self, op: Op) -> Type {
        match op {
            Op::Const(scalar) => scalar.ty(),
            Op::Rows | Op::Index(_) | Op::Unary(Unary::ToInt, _) => Type::Int,
            Op::Compare(..) | Op::Unary(Unary::IsNa | Unary::Not | Unary::Rare, _) => Type::Bool,
            Op::Binary(_, a, b) | Op::Select(_, a, b) => {
                assert_eq!(self.ty(a), self.ty(b), "operands of {op:?}");
                self.ty(a)
            }
            Op::Unary(..) | Op::Call(..) | Op::Partial(..) | Op::Load(..) | Op::Bound => {
                Type::Float
            }
        }
    }

    fn define(&mut self, def: VarDef, level: usize) -> Var {
        self.program.vars.push(def);
        self.levels.push(level as u32);
        Var(self.levels.len() as u32 - 1)
    }

    /// A variable for a statement in the current block to define.
    pub fn bound(&mut self, ty: Type, facts: Facts) -> Var {
        self.define(VarDef { ty, op: Op::Bound, facts }, self.loop_depth())
    }

    fn remember(&mut self, key: Key, number: u32, region: usize) {
        self.regions[region].keys.push(key.clone());
        self.available.insert(key, number);
    }

    /// The number of loops around the variable's definition.
    pub fn level(&self, var: Var) -> usize {
        self.levels[var.0 as usize] as usize
    }

    pub fn loop_depth(&self) -> usize {
        self.loops.len()
    }

    /// The innermost open block that has only `level` loops around it.
    fn region_at(&self, level: usize) -> usize {
        self.loops.get(level).map_or(self.regions.len(), |open| open.region) - 1
    }

    fn is_read_only(&self, buf: Buf) -> bool {
        matches!(self.buf(buf).storage, Storage::Constant(_) | Storage::Input(_))
    }

    /// Whether the load is in range even where the checks before it would have failed.
    fn can_always_load(&self, buf: Buf, index: Var) -> bool {
        let facts = self.facts(index);
        match &self.buf(buf).storage {
            Storage::Constant(values) => facts.lo >= 0.0 && facts.hi < values.len() as f64,
            _ => false,
        }
    }

    fn load_key(&self, buf: Buf, index: Var) -> Key {
        let innermost = self.loops.last().map(|open| open.index);
        Key::Load(buf, index, self.versions[buf.0 as usize], innermost)
    }

    pub fn buffer(&mut self, storage: Storage, facts: Facts) -> Buf {
        self.program.bufs.push(BufDef { storage, facts, write_once: false });
        self.versions.push(0);
        Buf(self.versions.len() as u32 - 1)
    }

    pub fn constant_buffer(&mut self, values: Arc<[f64]>) -> Buf {
        let facts = Facts::of_all(&values);
        self.buffer(Storage::Constant(values), facts)
    }

    pub fn buf_mut(&mut self, buf: Buf) -> &mut BufDef {
        &mut self.program.bufs[buf.0 as usize]
    }

    /// A buffer that holds these Floats, filled outside any loop that they do not depend on.
    /// Nothing else may write to it.
    pub fn spill(&mut self, values: &[Var]) -> Buf {
        let key = Key::Spill(values.to_vec());
        if let Some(&buf) = self.available.get(&key) {
            return Buf(buf);
        }
        let constants: Option<Vec<f64>> = values.iter().map(|&var| self.as_float(var)).collect();
        if let Some(constants) = constants {
            let buf = self.constant_buffer(constants.into());
            self.available.insert(key, buf.0);
            return buf;
        }
        let facts = values.iter().fold(Facts::NONE, |facts, &var| facts.join(self.facts(var)));
        let buf = self.buffer(Storage::Scratch, facts);
        let mut stmts = vec![Stmt::New { buf, len: self.int(values.len() as i64) }];
        for (at, &value) in values.iter().enumerate() {
            stmts.push(Stmt::Store { buf, index: self.int(at as i64), value });
        }
        let region = self.region_at(values.iter().map(|&var| self.level(var)).max().unwrap_or(0));
        self.regions[region].block.extend(stmts);
        self.remember(key, buf.0, region);
        buf
    }

    /// Appends a statement to the current block. Lets, branches and loops have their own methods.
    pub fn push(&mut self, stmt: Stmt) {
        let region = self.regions.len() - 1;
        match stmt {
            Stmt::Check { ok, .. } => {
                if self.as_bool(ok) == Some(true) || self.available.contains_key(&Key::Check(ok)) {
                    return;
                }
                self.remember(Key::Check(ok), 0, region);
            }
            Stmt::AddTo { buf, index, value }
                if self.available.contains_key(&self.load_key(buf, index)) =>
            {
                let old = self.load(buf, index);
                let sum = self.add(old, value);
                return self.store(buf, index, sum);
            }
            Stmt::Store { buf, index, value } => {
                self.versions[buf.0 as usize] += 1;
                self.remember(self.load_key(buf, index), value.0, region);
            }
            Stmt::New { buf, .. }
            | Stmt::AddTo { buf, .. }
            | Stmt::Copy { to: buf, .. }
            | Stmt::Routine { out: buf, .. } => self.versions[buf.0 as usize] += 1,
            _ => {}
        }
        self.regions[region].block.push(stmt);
    }

    pub fn check(&mut self, ok: Var, site: Site, values: Vec<Var>) {
        self.push(Stmt::Check { ok, site, values });
    }

    pub fn draw(&mut self, source: Source, args: Vec<Var>, facts: Facts) -> Var {
        let out = self.bound(Type::Float, facts);
        self.push(Stmt::Draw { out, source, args });
        out
    }

    /// Starts a block (a branch, or a probe's body), or goes on with one that was closed.
    pub fn open_block(&mut self, block: Block) {
        self.regions.push(Region { block, keys: Vec::new() });
    }

    pub fn close_block(&mut self) -> Block {
        let region = self.regions.pop().expect("an open block");
        for key in &region.keys {
            self.available.remove(key);
        }
        region.block
    }

    /// Closes the current block, and makes its statements part of the one around it.
    pub fn merge_block(&mut self) {
        let Region { block, keys } = self.regions.pop().expect("an open block");
        let parent = self.regions.last_mut().expect("a block around it");
        parent.block.extend(block);
        parent.keys.extend(keys);
    }

    /// Appends a closed block to the current one.
    pub fn splice(&mut self, block: Block) {
        self.regions.last_mut().expect("an open block").block.extend(block);
    }

    /// The number of open blocks, for [`Builder::abandon`].
    pub fn depth(&self) -> usize {
        self.regions.len()
    }

    /// Drops the blocks and loops that were opened since the depth was `depth`.
    pub fn abandon(&mut self, depth: usize) {
        while self.regions.len() > depth {
            self.close_block();
        }
        self.loops.retain(|open| open.region < depth);
    }

    /// Appends a branch between two closed blocks. Each pair holds a value from `then` and one
    /// from `otherwise`; the result holds the one whose branch ran.
    pub fn join(
        &mut self,
        test: Var,
        then: Block,
        otherwise: Block,
        pairs: &[(Var, Var)],
    ) -> Vec<Var> {
        if let Some(taken) = self.as_bool(test) {
            self.splice(if taken { then } else { otherwise });
            return pairs.iter().map(|pair| if taken { pair.0 } else { pair.1 }).collect();
        }
        if self.is_cheap(&then) && self.is_cheap(&otherwise) {
            self.splice(then);
            self.splice(otherwise);
            return pairs.iter().map(|&(a, b)| self.select(test, a, b)).collect();
        }
        let is_constant = |builder: &Builder, var| matches!(builder.op(var), Op::Const(_));
        let mut phis = Vec::new();
        let mut outs = Vec::new();
        for &(a, b) in pairs {
            outs.push(if a == b || (is_constant(self, a) && is_constant(self, b)) {
                self.select(test, a, b)
            } else {
                assert_eq!(self.ty(a), self.ty(b), "the arms of a phi");
                let out = self.bound(self.ty(a), self.facts(a).join(self.facts(b)));
                phis.push(Phi { out, then: a, otherwise: b });
                out
            });
        }
        self.push(Stmt::If(Box::new(If { test, then, otherwise, phis })));
        outs
    }

    fn is_cheap(&self, block: &Block) -> bool {
        let is_cheap = |stmt: &Stmt| match *stmt {
            Stmt::Let(var) => !self.op(var).is_costly() && stmt.reads(self).is_none(),
            _ => false,
        };
        block.len() <= SPECULATED_OPS && block.iter().all(is_cheap)
    }

    /// Starts a loop's body, and gives its index.
    pub fn open_loop(&mut self, count: Var, descending: bool) -> Var {
        let op = Op::Index(count);
        let def = VarDef { ty: Type::Int, op, facts: Facts::of_op(op, Type::Int, self) };
        let index = self.define(def, self.loop_depth() + 1);
        let region = self.regions.len();
        self.loops.push(OpenLoop { region, count, index, descending, carries: Vec::new() });
        self.open_block(Block::new());
        index
    }

    /// Adds a carry to the innermost loop. `init` comes from outside it, and `facts` must hold
    /// of that and of every next value.
    pub fn carry(&mut self, init: Var, facts: Facts) -> Var {
        let var = self.bound(self.ty(init), facts);
        self.loops.last_mut().expect("an open loop").carries.push((var, init));
        var
    }

    /// Ends the innermost loop, given each carry's next value. Gives their values after it.
    pub fn close_loop(&mut self, nexts: &[Var], exit: Option<Var>) -> Vec<Var> {
        let body = self.close_block();
        let OpenLoop { count, index, descending, carries: open, .. } =
            self.loops.pop().expect("an open loop");
        assert_eq!(open.len(), nexts.len(), "one next value for each carry");
        let trips = self.facts(count);
        if trips.hi < 1.0 {
            return open.iter().map(|&(_, init)| init).collect();
        }
        let mut carries = Vec::new();
        let mut outs = Vec::new();
        for (&(var, init), &next) in open.iter().zip(nexts) {
            assert_eq!(self.ty(var), self.ty(next), "a carry's next value");
            let last = self.facts(next);
            let facts = if trips.lo >= 1.0 { last } else { last.join(self.facts(init)) };
            let out = self.bound(self.ty(var), facts);
            carries.push(Carry { var, init, next, out });
            outs.push(if next == var || next == init {
                init
            } else if trips.lo >= 1.0 && self.level(next) <= self.loop_depth() {
                next
            } else {
                out
            });
        }
        let exit = exit.filter(|&exit| self.as_bool(exit) != Some(false));
        self.push(Stmt::Loop(Box::new(Loop { count, index, descending, carries, body, exit })));
        outs
    }

    pub fn constant(&mut self, scalar: Scalar) -> Var {
        self.intern(Op::Const(scalar))
    }
}
