//! Sweeps inside sums and branches, which need no tape.
//!
//! That takes the adjoint of the statement's results before it runs. Usually the result reaches
//! the output through a few additions and factors, so its adjoint is plain to see. Failing that,
//! a statement with one result can be swept with an adjoint of 1, and its findings scaled later.

use rustc_hash::FxHashMap;

use super::adjoint::{Adjoint, Adjoints};
use super::reverse::Totals;
use super::{Deriver, LastWrites};
use crate::ir::{Binary, If, Loop, Op, Stmt, Storage, Unary, Var, size, walk};
use crate::optimise::{has_loops, sums};

/// The most steps that are followed from the output back to a variable.
const MAX_STEPS: usize = 8;
/// How deep a factor's formula may be, if it is to be computed ahead of its place.
const MAX_LOOKAHEAD: usize = 4;

#[derive(Clone, Copy)]
enum Step {
    Negate,
    Times(Var),
    Over(Var),
    OnlyIf(Var, bool),
}

/// A variable's adjoint, as a seed of the sweep (or 1) and steps that name source variables.
#[derive(Clone, Default)]
pub struct Path {
    seed: Option<Adjoint>,
    steps: Vec<Step>,
}

/// Has `None` for a variable with no single path, and nothing for one with no adjoint.
pub type Flows = FxHashMap<Var, Option<Path>>;

/// What an early sweep found for the variables outside the statement.
pub struct Early {
    terms: Vec<(Var, Adjoint)>,
    /// The result whose adjoint they are still to be multiplied by.
    unscaled: Option<Var>,
}

impl<'a> Deriver<'a> {
    pub(super) fn flows(&self, block: &[Stmt], seeds: &Adjoints) -> Flows {
        let start = |(var, seed)| (var, Some(Path { seed: Some(seed), steps: Vec::new() }));
        let mut flows: Flows = seeds.iter().map(start).collect();
        let Some(first) = block.iter().position(|stmt| stmt.blocks().next().is_some()) else {
            return flows;
        };
        for stmt in block[first..].iter().rev() {
            let mut passed: Vec<(Var, Option<Path>)> = Vec::new();
            match *stmt {
                Stmt::Let(var) => {
                    let Some(path) = flows.get(&var) else { continue };
                    let op = self.source.op(var);
                    let onward = |number| path.as_ref().and_then(|path| extend(path, op, number));
                    passed.extend(op.operands().enumerate().map(|(at, var)| (var, onward(at))));
                }
                Stmt::Store { buf, index, value }
                    if matches!(self.source.buf(buf).storage, Storage::Output)
                        && self.source.as_int(index) == Some(0) =>
                {
                    passed.push((value, Some(Path::default())));
                }
                _ if !self.activity.touches(stmt) => {}
                _ => {
                    stmt.walk(&mut |inner| {
                        inner.for_each_use(self.source, |var| passed.push((var, None)));
                    });
                    let Stmt::Loop(repeat) = stmt else {
                        self.pass_on(passed, &mut flows);
                        continue;
                    };
                    for sum in sums(self.source, repeat, &self.uses) {
                        let init = passed.iter_mut().find(|entry| entry.0 == sum.carry.init);
                        init.expect("a use").1 = flows.get(&sum.carry.out).cloned().flatten();
                    }
                }
            }
            self.pass_on(passed, &mut flows);
        }
        flows
    }

    fn pass_on(&self, passed: Vec<(Var, Option<Path>)>, flows: &mut Flows) {
        for (var, path) in passed.into_iter().filter(|entry| self.activity.has(entry.0)) {
            flows.entry(var).and_modify(|other| *other = None).or_insert(path);
        }
    }

    /// Runs the statement with a sweep inside it, if it can have one.
    pub(super) fn eagerly(
        &mut self,
        stmt: &'a Stmt,
        flows: &Flows,
        last_writes: &LastWrites,
    ) -> Option<Early> {
        let results: Vec<Var> = match stmt {
            Stmt::If(branch) => branch.phis.iter().map(|phi| phi.out).collect(),
            Stmt::Loop(repeat) => {
                let sums = sums(self.source, repeat, &self.uses);
                let active = repeat.carries.iter().filter(|carry| self.activity.has(carry.var));
                let summed = sums.iter().filter(|sum| self.activity.has(sum.carry.var));
                if active.count() != summed.count() {
                    return None;
                }
                repeat.carries.iter().map(|carry| carry.out).collect()
            }
            _ => return None,
        };
        if !self.activity.touches(stmt) {
            return None;
        }
        let uses_memory = self.shares_memory(stmt, last_writes)?;
        let wanted: Vec<_> = results.iter().filter(|var| flows.contains_key(var)).collect();
        let known: Option<Vec<_>> = results
            .iter()
            .map(|var| flows.get(var).map_or(Some(None), |p| self.follow(p.as_ref()?).map(Some)))
            .collect();
        let is_constant = |seed: &Adjoint| seed.is_constant(&self.rewriter.builder);
        let scalable = wanted.len() == 1 && !uses_memory && has_loops(std::slice::from_ref(stmt));
        let (seeds, unscaled) = match known {
            Some(seeds) if !scalable || seeds.iter().flatten().all(is_constant) => (seeds, None),
            _ if scalable => {
                let one = Adjoint::dense(self.rewriter.builder.float(1.0));
                let seeds = results.iter().map(|var| (var == wanted[0]).then_some(one));
                (seeds.collect(), Some(*wanted[0]))
            }
            _ => return None,
        };
        self.position += 1;
        let terms = match stmt {
            Stmt::If(branch) => self.sweep_branch(branch, &seeds),
            Stmt::Loop(repeat) => self.sweep_loop(repeat, &seeds),
            _ => unreachable!("only branches and loops have results"),
        };
        Some(Early { terms, unscaled })
    }

    /// Whether the statement's reverse touches a shadow or the output outside it, or `None` if
    /// what comes later would disturb that.
    fn shares_memory(&self, stmt: &Stmt, last_writes: &LastWrites) -> Option<bool> {
        let whole = std::slice::from_ref(stmt);
        let (start, end) = (self.position, self.position + size(whole));
        let (mut shares, mut disturbed) = (false, false);
        walk(whole, &mut |inner| {
            let is_outer = |&buf: &_| !self.shadows.is_local(buf, start + 1, end);
            if let Some(buf) = inner.writes().filter(|&buf| self.activity.has(buf)).filter(is_outer)
            {
                shares = true;
                disturbed |= !matches!(self.source.buf(buf).storage, Storage::Output);
            }
            if let Some(buf) = self.activity.reads_array(inner).filter(is_outer) {
                shares = true;
                disturbed |= last_writes.get(&buf).is_some_and(|last| last.any > start);
            }
        });
        (!disturbed).then_some(shares)
    }

    /// The adjoint at the end of the path, if all that it takes can be had already.
    fn follow(&mut self, path: &Path) -> Option<Adjoint> {
        let one = self.rewriter.builder.float(1.0);
        path.steps.iter().try_fold(path.seed.unwrap_or(Adjoint::dense(one)), |adjoint, &step| {
            let (Step::Times(var) | Step::Over(var) | Step::OnlyIf(var, _)) = step else {
                return Some(adjoint.negated(&mut self.rewriter.builder));
            };
            let value = self.ahead(var, MAX_LOOKAHEAD)?;
            let builder = &mut self.rewriter.builder;
            Some(match step {
                Step::OnlyIf(_, holds) => adjoint.only_if(value, holds, builder),
                Step::Over(_) => adjoint.times(builder.div(one, value), builder),
                _ => adjoint.times(value, builder),
            })
        })
    }

    fn ahead(&mut self, var: Var, depth: usize) -> Option<Var> {
        if self.rewriter.knows(var) {
            return Some(self.rewriter.var(var));
        }
        let op = self.source.op(var);
        if depth == 0 || matches!(op, Op::Bound | Op::Load(..)) {
            return None;
        }
        let operands =
            op.operands().map(|operand| Some((operand, self.ahead(operand, depth - 1)?)));
        let operands: FxHashMap<_, _> = operands.collect::<Option<_>>()?;
        Some(self.rewriter.builder.emit(op.map_operands(|operand| operands[&operand])))
    }

    fn sweep_branch(&mut self, branch: &'a If, seeds: &[Option<Adjoint>]) -> Vec<(Var, Adjoint)> {
        let test = self.rewriter.var(branch.test);
        let (outs, terms) = self.both_arms(test, |deriver, taken| {
            let seeds = deriver.seed_arm(branch, taken, seeds);
            let found = deriver.sweep(branch.arm(taken), seeds);
            (branch.results(taken).map(|arm| deriver.rewriter.var(arm)).collect(), found)
        });
        branch.phis.iter().zip(outs).for_each(|(phi, out)| self.rewriter.bind(phi.out, out));
        terms
    }

    fn sweep_loop(&mut self, repeat: &'a Loop, seeds: &[Option<Adjoint>]) -> Vec<(Var, Adjoint)> {
        let count = self.rewriter.var(repeat.count);
        let carries = self.rewriter.open_loop(repeat);
        let mut inside = Adjoints::default();
        for (carry, seed) in repeat.carries.iter().zip(seeds) {
            seed.iter().for_each(|&seed| self.credit(carry.next, seed, &mut inside));
        }
        let mut found = self.sweep(&repeat.body, inside);
        repeat.carries.iter().for_each(|carry| _ = found.take(carry.var));
        let mut nexts = Vec::new();
        let totals = Totals::open(&mut self.rewriter.builder, found, count, &mut nexts);
        totals.close(&self.rewriter.close_loop(repeat, &carries, &nexts))
    }

    /// Stands in for the reverse of a statement that was swept early.
    pub(super) fn settle(&mut self, stmt: &Stmt, early: Early, adjoints: &mut Adjoints) {
        let Early { mut terms, unscaled } = early;
        let mut outs = FxHashMap::default();
        stmt.for_each_def(|var| outs.extend(adjoints.take(var).map(|adjoint| (var, adjoint))));
        let builder = &mut self.rewriter.builder;
        match unscaled.map(|result| outs.get(&result)) {
            None => {}
            Some(None) => terms.clear(),
            Some(Some(scale)) => {
                for (_, term) in &mut terms {
                    let found = term.masked(builder);
                    let scaled = scale.times(found, builder);
                    *term = if term.sparse { scaled.made_sparse(builder) } else { scaled };
                }
            }
        }
        adjoints.extend(terms, builder);
        if let Stmt::Loop(repeat) = stmt {
            for carry in &repeat.carries {
                outs.get(&carry.out).inspect(|&&out| self.credit(carry.init, out, adjoints));
            }
        }
    }
}

/// The path to an operation's numbered operand, if the operation is linear in it.
fn extend(path: &Path, op: Op, operand: usize) -> Option<Path> {
    let step = match (op, operand) {
        (Op::Binary(Binary::Add, ..), _) | (Op::Binary(Binary::Sub, ..), 0) => None,
        (Op::Binary(Binary::Sub, ..) | Op::Unary(Unary::Neg, _), _) => Some(Step::Negate),
        (Op::Binary(Binary::Mul, _, factor), 0) | (Op::Binary(Binary::Mul, factor, _), _) => {
            Some(Step::Times(factor))
        }
        (Op::Binary(Binary::Div, _, divisor), 0) => Some(Step::Over(divisor)),
        (Op::Select(test, ..), 1 | 2) => Some(Step::OnlyIf(test, operand == 1)),
        _ => return None,
    };
    let mut path = path.clone();
    path.steps.extend(step);
    (path.steps.len() <= MAX_STEPS).then_some(path)
}
