//! Turns a loop's body into a draft of a kernel: straight-line steps in single assignment.
//! Both arms of a branch run, with their effects under a mask.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::access::{Accesses, Affine};
use super::pattern::Pattern;
use super::reduction::Running;
use super::{Action, Id, Offset, Sink, Slice, Step, Total, Uniform};
use crate::ir::{Binary, Buf, Compare, Facts, If, Linear, Op, Stmt, Type, Unary, Var, walk};
use crate::optimise::Columns;
use crate::run::memory::Place;
use crate::run::plan::work;

#[derive(Default)]
pub struct Draft {
    pub prelude: Vec<Var>,
    pub inputs: Vec<Var>,
    pub steps: Vec<Step>,
    pub totals: Vec<Total>,
    /// The `Skip`s of branches that almost never run.
    pub rare: Vec<Id>,
    /// The work of one iteration of the scalar loop.
    pub scalar_work: i64,
}

#[derive(Clone)]
pub enum Value {
    Plain(Id),
    Running(Running),
}

pub struct Vectoriser<'a> {
    accesses: &'a Accesses<'a>,
    place: &'a dyn Fn(Buf) -> Place,
    pub draft: Draft,
    values: FxHashMap<Var, Value>,
    uniforms: FxHashMap<Uniform, Id>,
    input_numbers: FxHashMap<Var, usize>,
    /// What each of `Accesses::cells` holds by now.
    cells: Vec<Id>,
    /// Whether each is sure to be touched.
    sure_cells: Vec<bool>,
    /// The elements that reach the statement in hand, unless all do.
    mask: Option<Id>,
    /// What data decide, if the loop is hot.
    columns: Option<OnceCell<Columns<'a>>>,
    patterns: FxHashMap<Var, Option<Arc<Pattern>>>,
}

pub fn draft<'a>(
    accesses: &'a Accesses,
    place: &'a dyn Fn(Buf) -> Place,
    is_hot: bool,
) -> Option<Draft> {
    let (repeat, program) = (accesses.repeat, accesses.program);
    let mut draft = Draft { prelude: accesses.prelude.clone(), scalar_work: 2, ..Draft::default() };
    draft.inputs.extend(repeat.carries.iter().map(|carry| carry.init));
    walk(&repeat.body, &mut |stmt| draft.scalar_work += work(stmt, program));
    let mut vectoriser = Vectoriser {
        accesses,
        place,
        draft,
        values: FxHashMap::default(),
        uniforms: FxHashMap::default(),
        input_numbers: FxHashMap::default(),
        cells: Vec::new(),
        sure_cells: vec![false; accesses.cells.len()],
        mask: None,
        columns: is_hot.then(OnceCell::new),
        patterns: FxHashMap::default(),
    };
    vectoriser.body()?;
    Some(vectoriser.draft)
}

impl Vectoriser<'_> {
    fn body(&mut self) -> Option<()> {
        let Accesses { repeat, cells, .. } = self.accesses;
        let index = self.push(Action::Index, []);
        self.values.insert(repeat.index, Value::Plain(index));
        for (at, carry) in repeat.carries.iter().enumerate() {
            self.values.insert(carry.var, Value::Running(Running::of(at)));
        }
        let slices: Vec<_> = cells.iter().map(|(buf, cell)| self.slice(*buf, cell)).collect();
        let read = |slice: &Slice| Action::Read(Slice { is_sure: false, ..slice.clone() });
        let olds: Vec<_> = slices.iter().map(|slice| self.push(read(slice), [])).collect();
        self.cells.clone_from(&olds);

        self.block(&repeat.body)?;

        for (at, carry) in repeat.carries.iter().enumerate() {
            let next = self.value(carry.next);
            self.reduce_carry(at, next)?;
        }
        let mut writes = Vec::new();
        for (at, slice) in slices.into_iter().enumerate() {
            let (old, mut new) = (olds[at], self.cells[at]);
            if new == old {
                continue;
            }
            // A write takes a whole block, and one that the writes before it cannot change.
            if olds.contains(&new) || self.draft.steps[new].action.is_uniform() {
                new = self.push(Action::Unary(Unary::Detach), [new]);
            }
            let slice = Slice { is_sure: self.sure_cells[at], ..slice };
            writes.push((Action::Write { slice, old }, new));
        }
        for (write, new) in writes {
            self.push(write, [new]);
        }
        Some(())
    }

    pub fn push(&mut self, action: Action, args: impl Into<Vec<Id>>) -> Id {
        let out = self.draft.steps.len();
        self.draft.steps.push(Step { action, args: args.into(), out, target: None });
        out
    }

    fn uniform(&mut self, uniform: Uniform) -> Id {
        if let Some(&id) = self.uniforms.get(&uniform) {
            return id;
        }
        let id = self.push(Action::Uniform(uniform), []);
        *self.uniforms.entry(uniform).or_insert(id)
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.uniform(Uniform::Bits(value.to_bits()))
    }

    fn input(&mut self, var: Var) -> usize {
        *self.input_numbers.entry(var).or_insert_with(|| {
            self.draft.inputs.push(var);
            self.draft.inputs.len() - 1
        })
    }

    fn value(&mut self, var: Var) -> Value {
        match self.accesses.program.op(var) {
            _ if self.accesses.varies(var) => self.values[&var].clone(),
            Op::Const(scalar) => Value::Plain(self.constant(scalar.to_f64())),
            _ => {
                let input = self.input(var);
                Value::Plain(self.uniform(Uniform::Input(input)))
            }
        }
    }

    /// `None` if it depends on a carry.
    fn plain(&mut self, var: Var) -> Option<Id> {
        match self.value(var) {
            Value::Plain(id) => Some(id),
            Value::Running(_) => None,
        }
    }

    fn plains(&mut self, vars: impl IntoIterator<Item = Var>) -> Option<Vec<Id>> {
        vars.into_iter().map(|var| self.plain(var)).collect()
    }

    fn block(&mut self, block: &[Stmt]) -> Option<()> {
        for stmt in block {
            match *stmt {
                Stmt::Let(var) if !self.accesses.varies(var) => {}
                Stmt::Let(var) => {
                    let value = self.compute(var)?;
                    self.values.insert(var, value);
                }
                Stmt::Draw { out, source, ref args } => {
                    let args = [vec![self.mask()], self.plains(args.iter().copied())?].concat();
                    let draw = self.push(Action::Draw(source), args);
                    self.values.insert(out, Value::Plain(draw));
                }
                Stmt::Store { buf, index, value } => self.write(buf, index, value, false)?,
                Stmt::AddTo { buf, index, value } => self.write(buf, index, value, true)?,
                Stmt::Check { ok, site, ref values } => {
                    let mut args = self.plains([ok].iter().chain(values).copied())?;
                    args[0] = self.masked(args[0], 1.0);
                    self.push(Action::Check(site), args);
                }
                Stmt::If(ref branch) => self.branch(branch)?,
                _ => return None,
            }
        }
        Some(())
    }

    fn mask(&mut self) -> Id {
        self.mask.unwrap_or_else(|| self.constant(1.0))
    }

    /// The value at the elements that get here, and a constant at the others.
    fn masked(&mut self, value: Id, elsewhere: f64) -> Id {
        let Some(mask) = self.mask else { return value };
        let elsewhere = self.constant(elsewhere);
        self.select(mask, value, elsewhere)
    }

    fn branch(&mut self, branch: &If) -> Option<()> {
        let test = self.plain(branch.test)?;
        let (outer, before) = (self.mask, self.cells.clone());
        let mut afters = Vec::new();
        for taken in [true, false] {
            let (around, none) = (self.mask(), self.constant(0.0));
            let (then, otherwise) = if taken { (around, none) } else { (none, around) };
            let mask = self.select(test, then, otherwise);
            let skip = self.push(Action::Skip(0), [mask]);
            self.mask = Some(mask);
            self.block(branch.arm(taken))?;
            self.mask = outer;
            self.draft.steps[skip].action = Action::Skip(self.draft.steps.len());
            if self.accesses.program.is_usually(!taken, branch.test) {
                self.draft.rare.push(skip);
            }
            afters.push(std::mem::replace(&mut self.cells, before.clone()));
        }
        for (at, (&then, &otherwise)) in afters[0].iter().zip(&afters[1]).enumerate() {
            self.cells[at] = self.select(test, then, otherwise);
        }
        for phi in &branch.phis {
            let value = self.choose(test, phi.then, phi.otherwise)?;
            self.values.insert(phi.out, value);
        }
        Some(())
    }

    fn choose(&mut self, test: Id, a: Var, b: Var) -> Option<Value> {
        match (self.value(a), self.value(b)) {
            (Value::Plain(a), Value::Plain(b)) => Some(Value::Plain(self.select(test, a, b))),
            (Value::Running(a), Value::Running(b)) => {
                self.select_running(test, a, b).map(Value::Running)
            }
            _ => None,
        }
    }

    /// A test that is a comparison is made again, which costs less than storing and loading it.
    pub fn select(&mut self, test: Id, a: Id, b: Id) -> Id {
        let (one, zero) = (self.constant(1.0), self.constant(0.0));
        let Step { action, args, .. } = &self.draft.steps[test];
        match (action, &args[..]) {
            _ if a == b => a,
            _ if (a, b) == (one, zero) => test,
            (&Action::Select(op), &[x, y, then, otherwise])
                if [(one, zero), (zero, one)].contains(&(then, otherwise)) =>
            {
                self.push(Action::Select(op), if then == one { [x, y, a, b] } else { [x, y, b, a] })
            }
            _ => self.push(Action::Select(Compare::Ne), [test, zero, a, b]),
        }
    }

    fn compute(&mut self, var: Var) -> Option<Value> {
        let program = self.accesses.program;
        let (one, zero) = (self.constant(1.0), self.constant(0.0));
        Some(Value::Plain(match program.op(var) {
            Op::Unary(Unary::Detach | Unary::Rare, a) => return Some(self.value(a)),
            Op::Unary(op, a) => {
                let (x, facts) = (self.plain(a)?, program.facts(a));
                match op {
                    Unary::ToInt => self.truncate(x, facts),
                    Unary::ToFloat if facts.lo > 0.0 || matches!(program.op(a), Op::Index(_)) => x,
                    // An Int has no -0.
                    Unary::ToFloat => self.push(Action::Binary(Binary::Add), [x, zero]),
                    Unary::Not => self.select(x, zero, one),
                    _ => self.unary(op, x),
                }
            }
            Op::Binary(op, a, b) => match (self.value(a), self.value(b)) {
                (Value::Plain(x), Value::Plain(y)) => self.binary(op, program.ty(a), x, y),
                (Value::Running(x), Value::Plain(y)) => return x.with(op, y).map(Value::Running),
                (Value::Plain(x), Value::Running(y)) if op != Binary::Sub => {
                    return y.with(op, x).map(Value::Running);
                }
                _ => return None,
            },
            Op::Compare(op, a, b) => {
                let args = [self.plain(a)?, self.plain(b)?, one, zero];
                self.push(Action::Select(op), args)
            }
            Op::Select(test, a, b) => {
                let test = self.plain(test)?;
                return self.choose(test, a, b);
            }
            op @ Op::Call(function, _) => {
                let args = self.plains(op.operands())?;
                self.push(Action::Call(function), args)
            }
            op @ Op::Partial(function, k, _) => {
                let args = self.plains(op.operands())?;
                self.push(Action::Partial(function, k), args)
            }
            Op::Load(buf, index) => self.load(buf, index)?,
            Op::Const(_) | Op::Rows | Op::Index(_) | Op::Bound => return None,
        }))
    }

    pub fn unary(&mut self, op: Unary, x: Id) -> Id {
        if op != Unary::Neg {
            return self.push(Action::Unary(op), [x]);
        }
        // As a product it can fuse with what uses it.
        let minus_one = self.constant(-1.0);
        self.push(Action::Binary(Binary::Mul), [x, minus_one])
    }

    /// `ToInt`, less the steps that the facts rule out.
    fn truncate(&mut self, mut x: Id, facts: Facts) -> Id {
        const LARGEST: f64 = i64::MAX as f64;
        if !facts.whole {
            x = self.unary(Unary::Trunc, x);
        }
        if facts.nan {
            let zero = self.constant(0.0);
            x = self.push(Action::Select(Compare::Unordered), [x, x, zero, x]);
        }
        for (op, bound, limit) in
            [(Binary::Max, facts.lo, -LARGEST), (Binary::Min, facts.hi, LARGEST)]
        {
            if bound.abs() > LARGEST {
                let limit = self.constant(limit);
                x = self.push(Action::Binary(op), [x, limit]);
            }
        }
        x
    }

    fn binary(&mut self, op: Binary, ty: Type, x: Id, y: Id) -> Id {
        let (one, zero) = (self.constant(1.0), self.constant(0.0));
        match op {
            Binary::And => self.select(x, y, zero),
            Binary::Or => self.select(x, one, y),
            Binary::Div | Binary::Rem if ty == Type::Int => {
                let ratio = self.push(Action::Binary(Binary::Div), [x, y]);
                let mut result = self.unary(Unary::Floor, ratio);
                if op == Binary::Rem {
                    let multiple = self.push(Action::Binary(Binary::Mul), [result, y]);
                    result = self.push(Action::Binary(Binary::Sub), [x, multiple]);
                }
                self.push(Action::Select(Compare::Eq), [y, zero, zero, result])
            }
            _ => self.push(Action::Binary(op), [x, y]),
        }
    }

    fn offset(&mut self, linear: &Linear) -> Offset {
        let terms = linear.terms.iter().map(|&(var, factor)| (self.input(var), factor)).collect();
        Offset { constant: linear.offset, terms }
    }

    fn slice(&mut self, buf: Buf, affine: &Affine) -> Slice {
        let (offset, stride) = (self.offset(&affine.offset), self.offset(&affine.stride));
        Slice { place: (self.place)(buf), offset, stride, is_sure: self.mask.is_none() }
    }

    /// Splits an irregular index into a slice's offset and the positions past it.
    fn positions(&mut self, buf: Buf, index: Var) -> (Slice, Var) {
        let mut offset = Linear::of(index, self.accesses.program);
        let varying: Vec<_> =
            offset.terms.extract_if(.., |term| self.accesses.varies(term.0)).collect();
        let (positions, offset) = match varying[..] {
            [(positions, 1)] => (positions, offset),
            _ => (index, Linear::default()),
        };
        (self.slice(buf, &Affine { offset, ..Affine::default() }), positions)
    }

    fn pattern(&mut self, positions: Var) -> Option<Arc<Pattern>> {
        let Accesses { program, repeat, .. } = self.accesses;
        let columns = self.columns.as_ref()?.get_or_init(|| Columns::of(program, repeat));
        let study = || Pattern::of(columns, positions).map(Arc::new);
        self.patterns.entry(positions).or_insert_with(study).clone()
    }

    fn cell(&mut self, buf: Buf, affine: Option<&Affine>) -> Option<usize> {
        let at =
            self.accesses.cells.iter().position(|cell| (cell.0, Some(&cell.1)) == (buf, affine))?;
        self.sure_cells[at] |= self.mask.is_none();
        Some(at)
    }

    fn load(&mut self, buf: Buf, index: Var) -> Option<Id> {
        let affine = self.accesses.affine(index);
        if let Some(cell) = self.cell(buf, affine.as_ref()) {
            return Some(self.cells[cell]);
        }
        Some(if let Some(affine) = affine {
            let slice = self.slice(buf, &affine);
            self.push(Action::Read(slice), [])
        } else {
            let (slice, positions) = self.positions(buf, index);
            if let Some(pattern) = self.pattern(positions) {
                return Some(self.push(Action::GatherBy(slice, pattern), []));
            }
            let positions = self.plain(positions)?;
            self.push(Action::Gather(slice), [positions])
        })
    }

    fn write(&mut self, buf: Buf, index: Var, value: Var, adds: bool) -> Option<()> {
        let (affine, value) = (self.accesses.affine(index), self.plain(value)?);
        if let Some(cell) = self.cell(buf, affine.as_ref()) {
            let old = self.cells[cell];
            self.cells[cell] =
                if adds { self.push(Action::Binary(Binary::Add), [old, value]) } else { value };
            return Some(());
        }
        match affine.filter(|_| adds) {
            Some(affine) if affine.stride == Linear::default() => {
                let sink = Sink::Element((self.place)(buf), self.offset(&affine.offset));
                let term = self.masked(value, 0.0);
                self.reduce(Total { op: Binary::Add, sink }, term);
            }
            Some(affine) if self.accesses.is_moving(&affine) => {
                let (slice, term) = (self.slice(buf, &affine), self.masked(value, -0.0));
                self.push(Action::Accumulate(slice, None), [term]);
            }
            _ => {
                let (slice, positions) = self.positions(buf, index);
                let is_plain =
                    adds && self.mask.is_none() && !self.draft.steps[value].action.is_uniform();
                if let Some(pattern) = is_plain.then(|| self.pattern(positions)).flatten() {
                    self.push(Action::AddBy(slice, pattern), [value]);
                } else {
                    let args = [self.plain(positions)?, value, self.mask()];
                    self.push(Action::Scatter { slice, adds }, args);
                }
            }
        }
        Some(())
    }
}
