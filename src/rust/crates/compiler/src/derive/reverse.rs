//! The backward half of a sweep.

use super::Deriver;
use super::adjoint::{Adjoint, Adjoints};
use super::forward::{Key, Layout, Saved};
use super::rules::pull_back;
use crate::ir::{
    Binary, Block, Buf, Builder, Facts, If, Loop, Op, Plain, Stmt, Storage, Type, Var,
};
use crate::optimise::sums;

/// The innermost taped loop's place on its tapes.
type Place = Option<Var>;

impl<'a> Deriver<'a> {
    /// Takes the adjoints of what the statement defines, and adds to those of what it uses.
    pub(super) fn reverse(&mut self, stmt: &'a Stmt, place: Place, adjoints: &mut Adjoints) {
        match *stmt {
            Stmt::Let(var) if !self.activity.is_parameter(var) => {
                if let Some(adjoint) = adjoints.take(var) {
                    self.reverse_operation(var, adjoint, adjoints);
                }
            }
            Stmt::Store { buf, index, value } | Stmt::AddTo { buf, index, value } => {
                let overwrites = matches!(stmt, Stmt::Store { .. });
                if let Some(adjoint) = self.take_element(buf, index, overwrites) {
                    self.credit(value, adjoint, adjoints);
                }
            }
            Stmt::Copy { to, from, len } => self.reverse_fill(to, Some(from), len),
            Stmt::Routine { out, out_len, .. } => {
                self.reverse_factoring(stmt);
                self.reverse_fill(out, None, out_len);
            }
            Stmt::If(ref branch) if self.activity.touches(stmt) => {
                self.reverse_branch(branch, place, adjoints);
            }
            Stmt::Loop(ref repeat) if self.activity.touches(stmt) => {
                self.reverse_loop(repeat, place, adjoints);
            }
            _ => {}
        }
    }

    pub(super) fn credit(&mut self, var: Var, term: Adjoint, adjoints: &mut Adjoints) {
        if self.activity.has(var) {
            adjoints.add(var, term, &mut self.rewriter.builder);
        }
    }

    fn reverse_operation(&mut self, var: Var, mut adjoint: Adjoint, adjoints: &mut Adjoints) {
        let (written, op, result) =
            (self.source.op(var), self.rewriter.op(var), self.rewriter.var(var));
        let builder = &mut self.rewriter.builder;
        if let Op::Load(buf, index) = op {
            let buf = self.shadows.of(buf).expect("a shadow for an active buffer");
            let value = adjoint.masked(builder);
            return builder.push(Stmt::AddTo { buf, index, value });
        }
        if let Op::Binary(Binary::Add | Binary::Sub, a, b) = written
            && self.activity.has(a)
            && self.activity.has(b)
        {
            adjoint = adjoint.before_sharing(builder);
        }
        let is_square = matches!(written, Op::Binary(Binary::Mul, a, b) if a == b);
        if is_square {
            adjoint = adjoint.times(builder.float(2.0), builder);
        }
        for (number, operand) in written.operands().enumerate().skip(is_square.into()) {
            if self.activity.has(operand) {
                adjoints.add(operand, pull_back(builder, op, result, number, adjoint), builder);
            }
        }
    }

    /// The adjoint of an element that is being written.
    fn take_element(&mut self, buf: Buf, old_index: Var, overwrites: bool) -> Option<Adjoint> {
        let index = self.rewriter.var(old_index);
        let builder = &mut self.rewriter.builder;
        if matches!(self.source.buf(buf).storage, Storage::Output) {
            let (zero, one) = (builder.int(0), builder.float(1.0));
            let is_first = builder.eq(index, zero);
            return match builder.as_bool(is_first) {
                Some(is_first) => is_first.then_some(Adjoint::dense(one)),
                None => Some(Adjoint::dense(one).only_if(is_first, true, builder)),
            };
        }
        let shadow = self.shadows.of(buf)?;
        let (value, zero) = (builder.load(shadow, index), builder.float(0.0));
        if overwrites && !self.shadows.is_last_use(buf, old_index) {
            builder.store(shadow, index, zero);
        }
        Some(Adjoint::sparse(value))
    }

    fn reverse_fill(&mut self, to: Buf, from: Option<Buf>, len: Var) {
        let Some(shadow) = self.shadows.of(to) else { return };
        let (from, len) = (from.and_then(|from| self.shadows.of(from)), self.rewriter.var(len));
        self.rewriter.builder.repeat(len, |builder, index| {
            let (value, zero) = (builder.load(shadow, index), builder.float(0.0));
            builder.store(shadow, index, zero);
            from.into_iter().for_each(|buf| builder.push(Stmt::AddTo { buf, index, value }));
        });
    }

    fn restore(&mut self, key: Key, ty: Type, place: Place) -> Option<Var> {
        let builder = &mut self.rewriter.builder;
        let value = match *self.saved.get(&key)? {
            Saved::Var(var) => return Some(var),
            Saved::Tape(tape) => builder.load(tape, place.expect("a loop around a taped value")),
        };
        Some(builder.decode(value, ty))
    }

    /// Gives the variable the value that it had, if that was saved.
    fn recall(&mut self, var: Var, place: Place) -> bool {
        let value = self.restore(Key::Value(var), self.source.ty(var), place);
        value.inspect(|&value| self.rewriter.bind(var, value)).is_some()
    }

    /// Brings back a nested block's values, and goes through it backwards.
    fn reverse_block(&mut self, block: &'a [Stmt], place: Place, adjoints: &mut Adjoints) {
        for stmt in block {
            match *stmt {
                Stmt::Let(var) if !self.recall(var, place) => {
                    self.rewriter.replay(&mut Plain, stmt)
                }
                Stmt::Let(_) => {}
                Stmt::Loop(ref repeat) => {
                    repeat.carries.iter().for_each(|carry| _ = self.recall(carry.out, place));
                }
                _ => stmt.for_each_def(|var| _ = self.recall(var, place)),
            }
        }
        block.iter().rev().for_each(|stmt| self.reverse(stmt, place, adjoints));
    }

    fn reverse_branch(&mut self, branch: &'a If, place: Place, adjoints: &mut Adjoints) {
        let outs: Vec<_> = branch.phis.iter().map(|phi| adjoints.take(phi.out)).collect();
        let test = self.rewriter.var(branch.test);
        let (_, terms) = self.both_arms(test, |deriver, taken| {
            let mut inside = deriver.seed_arm(branch, taken, &outs);
            deriver.reverse_block(branch.arm(taken), place, &mut inside);
            (Vec::new(), inside)
        });
        adjoints.extend(terms, &mut self.rewriter.builder);
    }

    /// The adjoints of one arm's results, given those of the phis.
    pub(super) fn seed_arm(
        &mut self,
        branch: &If,
        taken: bool,
        outs: &[Option<Adjoint>],
    ) -> Adjoints {
        let mut seeds = Adjoints::default();
        for (result, out) in branch.results(taken).zip(outs) {
            if let Some(adjoint) = *out {
                self.credit(result, adjoint, &mut seeds);
            }
        }
        seeds
    }

    /// Branches, and brings out the values and the adjoints that each arm gives.
    pub(super) fn both_arms(
        &mut self,
        test: Var,
        mut arm: impl FnMut(&mut Self, bool) -> (Vec<Var>, Adjoints),
    ) -> (Vec<Var>, Vec<(Var, Adjoint)>) {
        let [(then, firsts, kept), (otherwise, seconds, others)] = [true, false].map(|taken| {
            self.rewriter.builder.open_block(Block::new());
            let (values, adjoints) = arm(self, taken);
            let builder = &mut self.rewriter.builder;
            let unmasked = |(var, adjoint): (Var, Adjoint)| {
                (var, (adjoint.masked(builder), adjoint.may_be_unused()))
            };
            let terms: std::collections::BTreeMap<_, _> =
                adjoints.into_sorted().into_iter().map(unmasked).collect();
            (self.rewriter.builder.close_block(), values, terms)
        });
        let builder = &mut self.rewriter.builder;
        let absent = (builder.float(0.0), true);
        let vars = kept.keys().chain(others.keys().filter(|var| !kept.contains_key(var)));
        let terms: Vec<_> = vars
            .map(|var| (*var, [&kept, &others].map(|arm| *arm.get(var).unwrap_or(&absent))))
            .collect();
        let values = firsts.len();
        let mut pairs: Vec<_> = firsts.into_iter().zip(seconds).collect();
        pairs.extend(terms.iter().map(|(_, [a, b])| (a.0, b.0)));
        let mut outs = builder.join(test, then, otherwise, &pairs);
        let joined = terms.iter().zip(outs.split_off(values));
        let joined = joined.map(|(&(var, [a, b]), value)| (var, Adjoint::new(value, a.1 || b.1)));
        (outs, joined.collect())
    }

    fn reverse_loop(&mut self, repeat: &'a Loop, outer: Place, adjoints: &mut Adjoints) {
        let count = self.rewriter.var(repeat.count);
        let trips = self.restore(Key::Trips(repeat.index), Type::Int, outer);
        let start = match (self.layouts[&repeat.index], outer) {
            (Layout::Running(_), _) => self.restore(Key::Start(repeat.index), Type::Int, outer),
            (Layout::Strided(stride), _) => {
                outer.map(|place| self.rewriter.builder.times_int(place, stride))
            }
        };
        // A sum's adjoint is the same in every iteration. Any other carry's is itself carried.
        let sums = sums(self.source, repeat, &self.uses);
        let (mut inside, mut carried, mut inits) = (Adjoints::default(), Vec::new(), Vec::new());
        for carry in &repeat.carries {
            let out = adjoints.take(carry.out);
            if !sums.iter().any(|sum| sum.carry.var == carry.var) {
                let builder = &mut self.rewriter.builder;
                let last = out.map(|out| out.masked(builder)).unwrap_or_else(|| builder.float(0.0));
                carried.extend(self.activity.has(carry.var).then_some((carry, last)));
            } else if let Some(out) = out {
                self.credit(carry.next, out, &mut inside);
                inits.push((carry.init, out));
            }
        }

        let builder = &mut self.rewriter.builder;
        let step = builder.open_loop(trips.unwrap_or(count), trips.is_some() || !repeat.descending);
        let index = if trips.is_some() && repeat.descending {
            let last = builder.plus_int(count, -1);
            builder.sub(last, step)
        } else {
            step
        };
        let place = Some(start.map_or(step, |start| builder.add(start, step)));
        self.rewriter.bind(repeat.index, index);
        for &(carry, last) in &carried {
            let var = self.rewriter.builder.carry(last, Facts::UNKNOWN);
            self.credit(carry.next, Adjoint::sparse(var), &mut inside);
        }
        repeat.carries.iter().for_each(|carry| _ = self.recall(carry.var, place));
        self.reverse_block(&repeat.body, place, &mut inside);

        let builder = &mut self.rewriter.builder;
        let zero = builder.float(0.0);
        let earlier = carried.iter().map(|(carry, _)| inside.take(carry.var));
        let mut nexts: Vec<_> = earlier.map(|a| a.map_or(zero, |a| a.masked(builder))).collect();
        sums.iter().for_each(|sum| _ = inside.take(sum.carry.var));
        let totals = Totals::open(builder, inside, count, &mut nexts);
        let outs = builder.close_loop(&nexts, None);
        adjoints.extend(totals.close(&outs[carried.len()..]), builder);
        inits.extend(carried.iter().zip(outs).map(|((c, _), out)| (c.init, Adjoint::sparse(out))));
        inits.into_iter().for_each(|(init, adjoint)| self.credit(init, adjoint, adjoints));
    }
}

/// The carries that sum what a loop's iterations add to the adjoints of variables outside it.
pub struct Totals(Vec<(Var, bool)>);

impl Totals {
    /// Adds the carries to the innermost loop, and their next values to `nexts`.
    pub fn open(
        builder: &mut Builder,
        terms: Adjoints,
        count: Var,
        nexts: &mut Vec<Var>,
    ) -> Totals {
        let (zero, may_skip) = (builder.float(0.0), builder.facts(count).lo < 1.0);
        let total = |(var, term): (Var, Adjoint)| {
            let (total, value) = (builder.carry(zero, Facts::UNKNOWN), term.masked(builder));
            nexts.push(builder.add(total, value));
            (var, may_skip || term.may_be_unused())
        };
        Totals(terms.into_sorted().into_iter().map(total).collect())
    }

    pub fn close(self, outs: &[Var]) -> Vec<(Var, Adjoint)> {
        let totals = self.0.into_iter().zip(outs);
        totals.map(|((var, sparse), &value)| (var, Adjoint::new(value, sparse))).collect()
    }
}
