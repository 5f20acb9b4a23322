//! Evaluates, at compile time, what depends only on constant data and a loop's index.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Loop, Op, Program, Scalar, Stmt, Storage, Type, Unary, Var};

/// The rows that are evaluated together, so that they stay in cache.
const BLOCK: usize = 256;
/// The longest loop to evaluate if it loads no data. With data, the work is in proportion to what
/// the user already holds, and is done once in place of at every call.
const MAX_ROWS_WITHOUT_DATA: usize = 1 << 14;
/// The most operations that one evaluation may take.
const MAX_WORK: usize = 1 << 26;

/// What it takes to compute a variable from the index.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub loads: bool,
    pub arithmetic: bool,
    pub costly: bool,
}

/// The variables of one loop that have a known value in each iteration.
pub struct Columns<'a> {
    program: &'a Program,
    pub rows: usize,
    efforts: FxHashMap<Var, Effort>,
}

impl<'a> Columns<'a> {
    /// There are none unless the loop's count is constant.
    pub fn of(program: &'a Program, repeat: &Loop) -> Self {
        let rows = program.as_int(repeat.count).map_or(0, |count| count.max(0) as usize);
        let mut columns = Columns { program, rows, efforts: FxHashMap::default() };
        if rows > 0 {
            columns.efforts.insert(repeat.index, Effort::default());
            columns.find(&repeat.body);
        }
        columns
    }

    fn find(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(var) => {
                    let effort = self.effort_of(var);
                    self.efforts.extend(effort.map(|effort| (var, effort)));
                }
                Stmt::If(_) => stmt.blocks().for_each(|nested| self.find(nested)),
                _ => {}
            }
        }
    }

    fn effort_of(&self, var: Var) -> Option<Effort> {
        let (op, is_float) = (self.program.op(var), self.program.ty(var) == Type::Float);
        let own = match op {
            Op::Load(buf, _) if matches!(self.program.buf(buf).storage, Storage::Constant(_)) => {
                Effort { loads: true, ..Effort::default() }
            }
            Op::Load(..) | Op::Unary(Unary::Rare, _) => return None,
            Op::Unary(Unary::ToFloat | Unary::Detach, _) => Effort::default(),
            _ => Effort { loads: false, arithmetic: is_float, costly: is_float && op.is_costly() },
        };
        let mut operands =
            op.operands().filter(|&var| !matches!(self.program.op(var), Op::Const(_)));
        let effort = operands.try_fold(own, |sum, operand| {
            let other = self.efforts.get(&operand)?;
            Some(Effort {
                loads: sum.loads || other.loads,
                arithmetic: sum.arithmetic || other.arithmetic,
                costly: sum.costly || other.costly,
            })
        })?;
        Some(effort)
    }

    pub fn effort(&self, var: Var) -> Option<Effort> {
        self.efforts.get(&var).copied()
    }

    pub fn has(&self, var: Var) -> bool {
        self.efforts.contains_key(&var)
    }

    /// Passes `visit` the variables' values, a block of rows at a time, with Ints and Bools as
    /// numbers. Gives `None` at once if that would take too long.
    pub fn scan(&self, vars: &[Var], mut visit: impl FnMut(usize, &[&[f64]])) -> Option<()> {
        let (mut needed, mut pending) = (FxHashMap::default(), vars.to_vec());
        while let Some(var) = pending.pop() {
            if needed.insert(var, 0).is_none() {
                pending.extend(self.program.op(var).operands());
            }
        }
        let loads = vars.iter().any(|&var| self.effort(var).is_some_and(|effort| effort.loads));
        if self.rows * needed.len() > MAX_WORK || (self.rows > MAX_ROWS_WITHOUT_DATA && !loads) {
            return None;
        }
        // An operand's number is below its user's.
        let mut order: Vec<Var> = needed.keys().copied().collect();
        order.sort();
        needed.extend(order.iter().enumerate().map(|(slot, &var)| (var, slot)));
        let width = BLOCK.min(self.rows);
        let mut values = vec![0.0; order.len() * width];
        for start in (0..self.rows).step_by(BLOCK) {
            let rows = start..self.rows.min(start + BLOCK);
            for (slot, &var) in order.iter().enumerate() {
                let (done, rest) = values.split_at_mut(slot * width);
                let column = |var: Var| &done[needed[&var] * width..][..rows.len()];
                self.evaluate(var, rows.clone(), column, &mut rest[..rows.len()]);
            }
            let column = |var: &Var| &values[needed[var] * width..][..rows.len()];
            visit(rows.len(), &vars.iter().map(column).collect::<Vec<_>>());
        }
        Some(())
    }

    fn evaluate<'v>(
        &self,
        var: Var,
        rows: Range<usize>,
        column: impl Fn(Var) -> &'v [f64],
        out: &mut [f64],
    ) {
        fn combine(out: &mut [f64], a: &[f64], b: &[f64], f: impl Fn(f64, f64) -> f64) {
            out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = f(a, b));
        }
        match self.program.op(var) {
            Op::Const(scalar) => out.fill(scalar.to_f64()),
            Op::Index(_) => out.iter_mut().zip(rows).for_each(|(out, row)| *out = row as f64),
            Op::Load(buf, index) => {
                let Storage::Constant(data) = &self.program.buf(buf).storage else {
                    unreachable!("a column loads only constants")
                };
                // A row whose index is out of range never reaches the load.
                let (index, spare) = (column(index), data.first().unwrap_or(&0.0));
                combine(out, index, index, |at, _| *data.get(at as i64 as usize).unwrap_or(spare));
            }
            Op::Unary(Unary::ToInt, a) => {
                combine(out, column(a), column(a), |a, _| a as i64 as f64)
            }
            Op::Unary(Unary::ToFloat | Unary::Detach, a) => out.copy_from_slice(column(a)),
            Op::Binary(Binary::Add, a, b) => combine(out, column(a), column(b), |a, b| a + b),
            Op::Binary(Binary::Sub, a, b) => combine(out, column(a), column(b), |a, b| a - b),
            Op::Binary(Binary::Mul, a, b) => combine(out, column(a), column(b), |a, b| a * b),
            Op::Binary(Binary::And, a, b) => combine(out, column(a), column(b), |a, b| a * b),
            Op::Binary(Binary::Or, a, b) => combine(out, column(a), column(b), f64::max),
            Op::Compare(op, a, b) => {
                combine(out, column(a), column(b), |a, b| op.holds(a, b).into())
            }
            op => {
                let operands: Vec<_> = op.operands().map(|var| (var, column(var))).collect();
                for (row, out) in out.iter_mut().enumerate() {
                    let scalar = |var| {
                        let x = operands.iter().find(|it| it.0 == var).map_or(0.0, |it| it.1[row]);
                        Scalar::from_f64(x, self.program.ty(var))
                    };
                    *out = op.apply(scalar).expect("an operation on its operands alone").to_f64();
                }
            }
        }
    }
}
