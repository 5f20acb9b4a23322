//! Which of a loop's values vary, and whether its iterations touch memory independently.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Buf, Linear, Loop, Op, Program, Stmt, Var, any_stmt, size, walk, written};

/// Longer bodies stay scalar: their registers would not fit in the cache.
const MAX_STATEMENTS: usize = 4000;

/// `offset + stride * index`, where neither part varies in the loop.
#[derive(Clone, PartialEq, Eq, Default)]
pub struct Affine {
    pub offset: Linear,
    pub stride: Linear,
}

pub struct Accesses<'a> {
    pub repeat: &'a Loop,
    pub program: &'a Program,
    varying: FxHashSet<Var>,
    /// The variables of the body that do not vary, in order.
    pub prelude: Vec<Var>,
    /// Elements that only one iteration touches, which can live in a register while it runs.
    /// Every other write is an addition or its buffer's only access, and so is done as it comes.
    pub cells: Vec<(Buf, Affine)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Load,
    Store,
    AddTo,
}

impl<'a> Accesses<'a> {
    /// `None` unless the loop is innermost, has no exit, and its iterations are independent.
    pub fn of(repeat: &'a Loop, program: &'a Program) -> Option<Self> {
        let body = &repeat.body;
        let is_obstacle = |stmt: &Stmt| match stmt {
            Stmt::Let(_) | Stmt::Store { .. } | Stmt::AddTo { .. } | Stmt::If(_) => false,
            // Kernels go upwards, which these would notice.
            Stmt::Draw { .. } | Stmt::Check { .. } => repeat.descending,
            _ => true,
        };
        if repeat.exit.is_some() || any_stmt(body, &is_obstacle) || size(body) > MAX_STATEMENTS {
            return None;
        }
        let varying = repeat.carries.iter().map(|carry| carry.var).chain([repeat.index]).collect();
        let mut accesses =
            Accesses { repeat, program, varying, prelude: Vec::new(), cells: Vec::new() };
        let written = written(body);
        let mut touches: FxHashMap<Buf, Vec<(Kind, Var)>> = FxHashMap::default();
        walk(body, &mut |stmt| {
            let mut touch = |buf, kind, index| touches.entry(buf).or_default().push((kind, index));
            match *stmt {
                Stmt::Let(var) => match program.op(var) {
                    Op::Load(buf, index) if written.contains(&buf) => touch(buf, Kind::Load, index),
                    op if op.operands().any(|operand| accesses.varies(operand)) => {}
                    _ => return accesses.prelude.push(var),
                },
                Stmt::Store { buf, index, .. } => touch(buf, Kind::Store, index),
                Stmt::AddTo { buf, index, .. } => touch(buf, Kind::AddTo, index),
                _ => {}
            }
            stmt.for_each_def(|var| accesses.varying.extend([var]));
        });
        for (buf, touches) in touches {
            if touches.iter().all(|touch| touch.0 == Kind::AddTo) {
                continue;
            }
            match accesses.disjoint_cells(&touches) {
                Some(cells) => accesses.cells.extend(cells.into_iter().map(|cell| (buf, cell))),
                None if touches.len() == 1 && !repeat.descending => {}
                None => return None,
            }
        }
        Some(accesses)
    }

    pub fn varies(&self, var: Var) -> bool {
        self.varying.contains(&var)
    }

    pub fn affine(&self, index: Var) -> Option<Affine> {
        let (program, linear) = (self.program, Linear::of(index, self.program));
        let mut affine = Affine::default();
        affine.offset.offset = linear.offset;
        for (term, factor) in linear.terms {
            match program.op(term) {
                _ if term == self.repeat.index => affine.stride.offset += factor,
                _ if !self.varies(term) => affine.offset.add(term, factor, program),
                Op::Binary(Binary::Mul, a, b) if !self.varies(a) || !self.varies(b) => {
                    let (scale, part) = if self.varies(a) { (b, a) } else { (a, b) };
                    let part = self.affine(part)?;
                    let (offset, stride) = (constant(&part.offset)?, constant(&part.stride)?);
                    affine.offset.add(scale, factor.checked_mul(offset)?, program);
                    affine.stride.add(scale, factor.checked_mul(stride)?, program);
                }
                _ => return None,
            }
        }
        Some(affine)
    }

    /// Whether no two iterations have the same index.
    pub fn is_moving(&self, affine: &Affine) -> bool {
        [1, -1].into_iter().any(|sign| {
            self.plus(Linear::default(), &affine.stride, sign).upper_bound(self.program) < 0.0
        })
    }

    fn plus(&self, mut sum: Linear, term: &Linear, sign: i64) -> Linear {
        sum.offset = sum.offset.wrapping_add(term.offset.wrapping_mul(sign));
        for &(var, factor) in &term.terms {
            sum.add(var, factor.wrapping_mul(sign), self.program);
        }
        sum
    }

    fn disjoint_cells(&self, touches: &[(Kind, Var)]) -> Option<Vec<Affine>> {
        let mut cells = Vec::new();
        for &(_, index) in touches {
            let cell = self.affine(index).filter(|cell| self.is_moving(cell))?;
            if !cells.contains(&cell) {
                cells
                    .iter()
                    .all(|other| self.never_meet(&cell, other))
                    .then(|| cells.push(cell.clone()))?;
            }
        }
        Some(cells)
    }

    /// Whether they interleave, or start further apart than either travels.
    fn never_meet(&self, a: &Affine, b: &Affine) -> bool {
        let Some(stride) = constant(&a.stride).filter(|_| a.stride == b.stride) else {
            return false;
        };
        let gap = self.plus(a.offset.clone(), &b.offset, -1);
        let mut travel = Linear { terms: Vec::new(), offset: -stride.abs() };
        travel.add(self.repeat.count, stride.abs(), self.program);
        let is_apart = |sign| self.plus(travel.clone(), &gap, sign).upper_bound(self.program) < 0.0;
        constant(&gap).is_some_and(|gap| gap % stride != 0) || is_apart(1) || is_apart(-1)
    }
}

fn constant(linear: &Linear) -> Option<i64> {
    linear.terms.is_empty().then_some(linear.offset)
}
