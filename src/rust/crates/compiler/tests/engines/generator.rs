//! Seeded random programs. Whatever is summed, or comes from an approximate function, is first
//! put on a coarse grid, so that every engine must give exactly the same results.

use ergodic_compiler::ir::{
    Binary, Block, Buf, Builder, Compare, Facts, Op, Site, Source, Stmt, Type, UNBOUNDED, Unary,
    Var,
};
use ergodic_compiler::{Code, Extent};
use ergodic_math::{Distribution, Function, Rng, Standard};

/// Every buffer has this many columns of `rows` elements.
pub const COLUMNS: usize = 3;
pub const MAX_ROWS: usize = 600;
const SCRATCH_BUFFERS: usize = 3;
const SPECIAL: [f64; 4] = [0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

pub fn numbers(rng: &mut Rng, len: usize, with_special: bool) -> Vec<f64> {
    let number = |_| match rng.below(200) {
        pick if with_special && pick < SPECIAL.len() => SPECIAL[pick],
        ..60 => rng.below(7) as f64 - 3.0,
        _ => 2.0 * rng.normal(),
    };
    (0..len).map(number).collect()
}

pub fn random_code(seed: u64) -> Code {
    let output = Extent { fixed: 8, per_row: COLUMNS * SCRATCH_BUFFERS };
    super::code(Extent::per_row(COLUMNS), output, |b, input, output| {
        let mut rng = Rng::new(seed, 0);
        let rows = b.emit(Op::Rows);
        let len = b.times_int(rows, COLUMNS as i64);
        let data = b.constant_buffer(numbers(&mut rng, COLUMNS * MAX_ROWS, false).into());
        let mut generator =
            Generator { b, rng, rows, len, scope: Scope::default(), bufs: Vec::new(), sites: 0 };
        generator.bufs = vec![input, data];
        generator.program(output);
    })
}

#[derive(Clone, Default)]
struct Scope {
    floats: Vec<Var>,
    /// Of the loops around us. Each is below the number of rows.
    indices: Vec<Var>,
    in_probe: bool,
}

struct Generator<'a> {
    b: &'a mut Builder,
    rng: Rng,
    rows: Var,
    len: Var,
    scope: Scope,
    /// The input, constant data, and then scratch buffers, of which the last is only added to.
    bufs: Vec<Buf>,
    sites: u32,
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.rng.below(among.len())]
    }

    fn one_in(&mut self, n: usize) -> bool {
        self.rng.below(n) == 0
    }

    fn program(&mut self, output: Buf) {
        for _ in 1..SCRATCH_BUFFERS {
            let buf = self.b.duplicate(self.bufs[0], self.len);
            self.bufs.push(buf);
        }
        let sums = self.b.tabulate(self.len, |b, _| b.float(0.0));
        self.b.buf_mut(sums).facts = Facts::UNKNOWN;
        self.bufs.push(sums);
        for _ in 0..4 {
            self.statements(2, 2);
            self.repeat(2);
        }
        for at in 0..8 {
            let (index, floats) = (self.b.int(at as i64), &self.scope.floats);
            let value = floats.iter().rev().nth(at).copied().unwrap_or_else(|| self.b.float(0.0));
            self.b.store(output, index, value);
        }
        for (at, &buf) in self.bufs[2..].iter().enumerate() {
            let skipped = self.b.times_int(self.len, at as i64);
            let start = self.b.plus_int(skipped, 8);
            self.b.repeat(self.len, |b, i| {
                let (index, value) = (b.add(start, i), b.load(buf, i));
                b.store(output, index, value);
            });
        }
    }

    fn grid(&mut self, x: Var) -> Var {
        let (steps, low, high) = (self.b.float(8.0), self.b.float(-64.0), self.b.float(64.0));
        let (scaled, is_nan) = (self.b.mul(x, steps), self.b.is_nan(x));
        let above = self.b.max(scaled, low);
        let within = self.b.min(above, high);
        let whole = self.b.floor(within);
        self.b.select(is_nan, steps, whole)
    }

    fn on_grid(&mut self) -> Var {
        let x = self.float(1);
        self.grid(x)
    }

    fn index(&mut self) -> Var {
        let Some(&i) = self.scope.indices.last() else { return self.irregular_index() };
        let column = self.rng.below(COLUMNS) as i64;
        match self.rng.below(12) {
            0 => self.irregular_index(),
            1 => self.b.int(column),
            2 => {
                let start = self.b.times_int(i, COLUMNS as i64);
                self.b.plus_int(start, column)
            }
            3 => {
                let last = self.b.plus_int(self.len, -1);
                self.b.sub(last, i)
            }
            4 => {
                let three = self.b.int(3);
                let stride = self.b.rem(self.rows, three);
                self.b.mul(i, stride)
            }
            5 => self.scope.indices[0],
            _ => {
                let start = self.b.times_int(self.rows, column);
                self.b.add(start, i)
            }
        }
    }

    fn irregular_index(&mut self) -> Var {
        let first = self.scope.indices.last().copied().unwrap_or_else(|| self.b.int(0));
        let x = self.b.load(self.bufs[0], first);
        let x = self.grid(x);
        let size = self.b.abs(x);
        let (int, divisor) = (self.b.truncate(size), self.rng.below(4) as i64);
        let divisor = self.b.int(divisor);
        let quotient = self.b.div(int, divisor);
        self.b.rem(quotient, self.len)
    }

    fn float(&mut self, depth: usize) -> Var {
        use Binary::{Add, Div, Max, Min, Mul, Scale, Sub};
        use Function::{Atan, Exp, Lgamma, Log, Logistic, Pow, Softplus};
        use Unary::{Abs, Ceil, Floor, Neg, Round, Sqrt, Trunc};
        let op = match self.rng.below(if depth == 0 { 6 } else { 22 }) {
            0 => Op::Const(self.pick(&[0.0, 1.0, -1.0, 0.3, 2.5, -7.0]).into()),
            1 | 2 if !self.scope.floats.is_empty() => return self.pick(&self.scope.floats.clone()),
            3 if self.one_in(3) => Op::Unary(Unary::ToFloat, self.index()),
            1..6 => {
                let among = if self.one_in(4) { 4 } else { 2 };
                let buf = self.rng.below(among);
                Op::Load(self.bufs[buf], self.index())
            }
            6 => Op::Unary(
                self.pick(&[Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round]),
                self.float(depth - 1),
            ),
            7 | 8 => Op::Select(self.test(depth - 1), self.float(depth - 1), self.float(depth - 1)),
            9 => {
                let (function, x) =
                    (self.pick(&[Exp, Log, Logistic, Softplus, Lgamma]), self.on_grid());
                let shift = self.b.float(0.3);
                let x = self.b.mul(x, shift);
                let x = self.b.sub(x, shift);
                let value = self.b.call(function, &[x]);
                let value = self.b.add(value, shift);
                return self.grid(value);
            }
            10 if self.one_in(2) => Op::Call(Atan, [self.float(depth - 1); 4]),
            10 => {
                let (base, power) = (self.on_grid(), self.b.float(2.0));
                Op::Partial(Pow, 0, [base, power, base, base])
            }
            11 => {
                // The sign of a zero is not kept, so none may be divided by.
                let (bottom, tiny) = (self.float(depth - 1), self.b.float(1e-300));
                Op::Binary(Div, self.float(depth - 1), self.b.add(bottom, tiny))
            }
            12 => {
                let mut sum = self.float(0);
                for _ in 0..self.rng.below(7) {
                    let (x, factor) = (self.float(0), self.rng.normal());
                    let factor = self.b.float(factor);
                    let term = self.b.mul(x, factor);
                    sum = self.b.add(sum, term);
                }
                return sum;
            }
            _ => {
                let op = self.pick(&[Add, Add, Sub, Sub, Mul, Mul, Scale, Max, Min]);
                Op::Binary(op, self.float(depth - 1), self.float(depth - 1))
            }
        };
        self.b.emit(op)
    }

    fn test(&mut self, depth: usize) -> Var {
        use Compare::{Eq, Le, Lt, Ne, Unordered};
        let op = match self.rng.below(if depth == 0 { 5 } else { 10 }) {
            0 => Op::Compare(self.pick(&[Eq, Ne, Lt, Le]), self.index(), self.index()),
            1..5 => Op::Compare(
                self.pick(&[Eq, Ne, Lt, Lt, Le, Unordered]),
                self.float(depth),
                self.float(0),
            ),
            5 | 6 => Op::Unary(self.pick(&[Unary::Not, Unary::Rare]), self.test(depth - 1)),
            7 => Op::Select(self.test(0), self.test(0), self.test(0)),
            _ => Op::Binary(
                self.pick(&[Binary::And, Binary::Or]),
                self.test(depth - 1),
                self.test(0),
            ),
        };
        self.b.emit(op)
    }

    /// `loops` is how many more may nest.
    fn statements(&mut self, depth: usize, loops: usize) {
        for _ in 0..=self.rng.below(3) {
            let value = match self.rng.below(if depth == 0 { 9 } else { 13 }) {
                0..4 if !self.scope.in_probe => {
                    self.write();
                    continue;
                }
                4 => {
                    self.check();
                    continue;
                }
                5 if !self.scope.in_probe => self.draw(),
                9 | 10 => self.branch(|generator| {
                    generator.statements(depth - 1, loops);
                    generator.float(1)
                }),
                11 if loops > 0 => {
                    self.repeat(loops);
                    continue;
                }
                12 if loops > 0 => self.probe(loops),
                _ => self.float(2),
            };
            self.scope.floats.push(value);
        }
    }

    fn write(&mut self) {
        let (index, at) = (self.index(), 2 + self.rng.below(SCRATCH_BUFFERS));
        let buf = self.bufs[at];
        if at + 1 == self.bufs.len() {
            let value = self.on_grid();
            return self.b.push(Stmt::AddTo { buf, index, value });
        }
        let value = self.float(2);
        let old = self.one_in(3).then(|| self.b.load(buf, index));
        self.b.store(buf, index, value);
        self.scope.floats.extend(old);
    }

    /// Fails only at far values, or in a probe.
    fn check(&mut self) {
        let limit = self.b.float(if self.scope.in_probe { 4.0 } else { 6.0 });
        let index = self.index();
        let x = self.b.load(self.bufs[0], index);
        let (is_far, values) = (self.b.lt(limit, x), vec![self.float(1), self.b.widen(index)]);
        let ok = self.b.not(is_far);
        self.sites += 1;
        self.b.check(ok, Site(self.sites), values);
    }

    fn draw(&mut self) -> Var {
        if self.one_in(3) {
            let mean = self.on_grid();
            return self.b.draw(
                Source::Distribution(Distribution::Poisson),
                vec![mean],
                Facts::UNKNOWN,
            );
        }
        let (kind, is_taken) = (self.pick(&[Standard::Uniform, Standard::Normal]), self.test(0));
        self.b.draw(Source::Standard(kind), vec![is_taken], Facts::UNKNOWN)
    }

    fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = self.scope.clone();
        self.b.open_block(Block::new());
        let result = body(self);
        self.scope = outer;
        (self.b.close_block(), result)
    }

    fn branch(&mut self, arm: impl Fn(&mut Self) -> Var) -> Var {
        let test = self.test(1);
        let ((then, a), (otherwise, b)) = (self.scoped(&arm), self.scoped(&arm));
        self.b.join(test, then, otherwise, &[(a, b)])[0]
    }

    fn probe(&mut self, loops: usize) -> Var {
        let (body, ()) = self.scoped(|generator| {
            generator.scope.in_probe = true;
            generator.statements(1, loops);
            generator.repeat(loops);
        });
        let failed = self.b.bound(Type::Bool, Facts::whole(0.0, 1.0));
        self.b.push(Stmt::Probe { body, failed });
        self.b.indicator(failed)
    }

    fn repeat(&mut self, loops: usize) {
        let is_nest = loops > 1 && self.one_in(4);
        let (limit, fewer) = (self.b.int(if is_nest { 3 } else { UNBOUNDED }), self.rng.below(2));
        let most = self.b.min(self.rows, limit);
        let count = self.b.plus_int(most, -(fewer as i64));
        let kinds = [Binary::Add, Binary::Add, Binary::Mul, Binary::Max, Binary::Min, Binary::Or];
        let ops: Vec<_> = (0..self.rng.below(4)).map(|_| self.pick(&kinds)).collect();
        let init = |&op| if op == Binary::Or { self.test(0) } else { self.on_grid() };
        let inits: Vec<_> = ops.iter().map(init).collect();

        let (outer, descending) = (self.scope.clone(), self.one_in(5));
        self.scope.indices.push(self.b.open_loop(count, descending));
        let carries: Vec<_> =
            inits.iter().map(|&init| self.b.carry(init, Facts::UNKNOWN)).collect();
        if self.one_in(8) {
            self.scope.floats.extend(carries.first().filter(|_| ops[0] != Binary::Or));
        }
        self.statements(2, if is_nest { loops - 1 } else { 0 });
        let nexts: Vec<_> =
            ops.iter().zip(carries).map(|(&op, carry)| self.gather(op, carry, 2)).collect();
        let exit = self.one_in(10).then(|| self.test(1));
        self.scope = outer;
        for out in self.b.close_loop(&nexts, exit) {
            let float = if self.b.ty(out) == Type::Bool { self.b.indicator(out) } else { out };
            self.scope.floats.push(float);
        }
    }

    /// A reduction's next value.
    fn gather(&mut self, op: Binary, mut carry: Var, depth: usize) -> Var {
        let shared = self.on_grid();
        for _ in 0..self.rng.below(5) {
            carry = match (op, self.rng.below(6)) {
                (_, 0) if depth > 0 => {
                    self.branch(|generator| generator.gather(op, carry, depth - 1))
                }
                (Binary::Add, 1..4) => {
                    let kinds = [Binary::Mul, Binary::Mul, Binary::Scale];
                    let product = Op::Binary(self.pick(&kinds), shared, self.on_grid());
                    let term = self.b.emit(product);
                    let op = self.pick(&[Binary::Add, Binary::Sub]);
                    self.b.emit(Op::Binary(op, carry, term))
                }
                _ => {
                    let term = match op {
                        Binary::Or => self.test(1),
                        Binary::Add => self.on_grid(),
                        Binary::Mul => {
                            let choice =
                                Op::Select(self.test(0), self.b.float(-1.0), self.b.float(1.0));
                            self.b.emit(choice)
                        }
                        _ => self.float(1),
                    };
                    self.b.emit(Op::Binary(op, term, carry))
                }
            };
        }
        carry
    }
}
