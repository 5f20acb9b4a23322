//! Random programs in the shapes that the front end makes.

use ergodic_compiler::ir::{
    Buf, Builder, Facts, Program, Site, Source, Stmt, Storage, UNBOUNDED, Var,
};
use ergodic_math::{Function, Rng, Standard};

pub const PARAMETERS: usize = 24;

/// A vector with at least one element.
#[derive(Clone, Copy)]
struct Vector {
    buf: Buf,
    len: Var,
}

/// What is in scope.
#[derive(Clone, Default)]
struct Scope {
    scalars: Vec<Var>,
    indices: Vec<Var>,
    vectors: Vec<Vector>,
}

struct Generator {
    b: Builder,
    rng: Rng,
    scope: Scope,
    depth: usize,
}

pub fn program(seed: u64) -> Program {
    let b = Builder::new(Vec::new(), false);
    let mut g = Generator { b, rng: Rng::new(seed, 0), scope: Scope::default(), depth: 0 };
    let input = g.b.buffer(Storage::Input(0), Facts::UNKNOWN);
    let output = g.b.buffer(Storage::Output, Facts::UNKNOWN);
    for at in 0..4 {
        let index = g.b.int(at);
        g.scope.scalars.push(g.b.load(input, index));
    }
    let len = g.b.int(20);
    let buf = g.b.tabulate(len, |b, index| {
        let index = b.plus_int(index, 4);
        b.load(input, index)
    });
    let data = g.data(len);
    g.scope.vectors.extend([data, Vector { buf, len }]);
    let count = 2 + g.below(7);
    g.statements(count);
    let vector = *g.scope.vectors.last().unwrap();
    let mut total = g.sum(vector);
    for &term in g.scope.scalars.iter().rev().take(4) {
        total = g.b.add(total, term);
    }
    let zero = g.b.int(0);
    g.b.store(output, zero, total);
    g.b.finish()
}

impl Generator {
    fn uniform(&mut self) -> f64 {
        self.rng.standard(Standard::Uniform)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.uniform() * bound as f64) as usize
    }

    /// A position in a list, more often near its end.
    fn recent(&mut self, len: usize) -> usize {
        len - 1 - (self.uniform().powi(3) * len as f64) as usize
    }

    fn scalar(&mut self) -> Var {
        let at = self.recent(self.scope.scalars.len());
        self.scope.scalars[at]
    }

    fn vector(&mut self) -> Vector {
        let at = self.recent(self.scope.vectors.len());
        self.scope.vectors[at]
    }

    fn number(&mut self) -> Var {
        let value = 2.0 * self.uniform() - 1.0;
        self.b.float(value)
    }

    fn data(&mut self, len: Var) -> Vector {
        let binary = self.below(3) == 0;
        let values = (0..100).map(|_| if binary { self.uniform().round() } else { self.uniform() });
        let values = values.collect();
        let most = self.b.int(100);
        Vector { buf: self.b.constant_buffer(values), len: self.b.min(len, most) }
    }

    fn index(&mut self, len: Var) -> Var {
        let offset = if self.below(2) == 0 { 0 } else { self.below(30) as i64 };
        let base = match self.scope.indices.len() {
            0 => self.b.int(0),
            count => {
                let at = self.recent(count);
                self.scope.indices[at]
            }
        };
        let shifted = self.b.plus_int(base, offset);
        self.b.rem(shifted, len)
    }

    fn element(&mut self, vector: Vector) -> Var {
        let index = self.index(vector.len);
        self.b.load(vector.buf, index)
    }

    fn positive(&mut self, x: Var) -> Var {
        let (square, half) = (self.b.mul(x, x), self.b.float(0.5));
        self.b.add(square, half)
    }

    /// A formula of moderate size and slope.
    fn formula(&mut self, depth: usize) -> Var {
        if depth == 0 {
            return match self.below(8) {
                0 => self.number(),
                1..4 => self.scalar(),
                _ => {
                    let vector = self.vector();
                    self.element(vector)
                }
            };
        }
        let other = self.below(depth);
        let (x, y) = (self.formula(depth - 1), self.formula(other));
        let (zero, one, positive) = (self.b.float(0.0), self.b.float(1.0), self.positive(y));
        let bounded = self.b.call(Function::Sin, &[x]);
        match self.below(17) {
            0 | 1 => self.b.add(x, y),
            2 => self.b.sub(x, y),
            3 => self.b.mul(bounded, y),
            4 => self.b.div(x, positive),
            5 => self.b.log(positive),
            6 => self.b.exp(bounded),
            7 => self.b.max(x, y),
            8 => self.b.abs(x),
            9 => {
                use Function::{Atan, Cos, Logistic, Pnorm, Softplus, Tanh};
                let function = [Atan, Cos, Logistic, Pnorm, Softplus, Tanh][self.below(6)];
                self.b.call(function, &[x])
            }
            10 => self.b.call(Function::Pow, &[positive, bounded]),
            11 => {
                // The arm that is not selected is NaN.
                let (test, shifted) = (self.b.lt(zero, x), self.b.add(x, one));
                let root = self.b.sqrt(shifted);
                self.b.select(test, root, y)
            }
            12 => {
                let (scalar, bound) = (self.scalar(), self.number());
                let test = self.b.lt(scalar, bound);
                let rare = self.b.rare(test);
                self.b.select(rare, x, y)
            }
            13 => {
                let len = self.b.int(100);
                let data = self.data(len);
                let (successes, p) = (self.element(data), self.b.call(Function::Logistic, &[x]));
                let (failures, q) = (self.b.sub(one, successes), self.b.sub(one, p));
                let (log_p, log_q) = (self.b.log(p), self.b.log(q));
                let (hits, misses) =
                    (self.b.scale(successes, log_p), self.b.scale(failures, log_q));
                self.b.add(hits, misses)
            }
            14 => {
                let factor = self.scalar();
                let factor = self.b.call(Function::Cos, &[factor]);
                self.b.mul(x, factor)
            }
            15 => {
                let shifted = self.b.add(bounded, one);
                let logged = self.b.log(positive);
                self.b.scale(shifted, logged)
            }
            _ => x,
        }
    }

    fn value(&mut self) -> Var {
        let depth = self.below(4);
        self.formula(depth)
    }

    fn nested<T>(&mut self, index: Option<Var>, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        self.scope.indices.extend(index);
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        self.scope = outer;
        result
    }

    fn statements(&mut self, count: usize) {
        for _ in 0..count {
            match self.below(if self.depth < 3 { 15 } else { 5 }) {
                0 => {
                    let value = self.value();
                    self.scope.scalars.push(value);
                }
                1 | 2 => self.assign(),
                3 => self.append(),
                4 => self.effect(),
                5..8 => self.tabulate(),
                8 => {
                    let vector = self.vector();
                    let total = self.sum(vector);
                    self.scope.scalars.push(total);
                }
                9 | 10 => self.branch(),
                11 | 12 => self.repeat(),
                13 => self.recurrence(),
                _ => self.regression(),
            }
        }
    }

    fn effect(&mut self) {
        if self.below(2) == 0 {
            let (consumes, source) = (self.b.bool(true), Source::Standard(Standard::Uniform));
            let draw = self.b.draw(source, vec![consumes], Facts::within(0.0, 1.0));
            self.scope.scalars.push(draw);
        } else {
            let (value, bound) = (self.value(), self.b.float(4.0));
            let ok = self.b.lt(value, bound);
            self.b.check(ok, Site(self.b.vars.len() as u32), Vec::new());
        }
    }

    fn few_statements(&mut self) {
        let count = self.below(5).saturating_sub(2);
        self.statements(count);
    }

    fn assign(&mut self) {
        let (vector, value) = (self.vector(), self.value());
        let (buf, index) = (self.b.duplicate(vector.buf, vector.len), self.index(vector.len));
        let stmt = match self.below(4) {
            0 => Stmt::AddTo { buf, index, value },
            _ => Stmt::Store { buf, index, value },
        };
        self.b.push(stmt);
        self.scope.vectors.push(Vector { buf, ..vector });
    }

    fn append(&mut self) {
        let (vector, value) = (self.vector(), self.value());
        let (buf, len) = (self.b.duplicate(vector.buf, vector.len), self.b.plus_int(vector.len, 1));
        self.b.push(Stmt::Grow { buf, len });
        self.b.store(buf, vector.len, value);
        let most = self.b.int(23);
        self.scope.vectors.push(Vector { buf, len: self.b.min(len, most) });
    }

    fn tabulate(&mut self) {
        let len = if self.depth > 0 { self.b.int(3) } else { self.vector().len };
        let buf = self.b.allocate(len);
        let index = self.b.open_loop(len, false);
        let value = self.nested(Some(index), |g| {
            g.few_statements();
            g.value()
        });
        self.b.store(buf, index, value);
        self.b.buf_mut(buf).facts = self.b.facts(value);
        self.b.close_loop(&[], None);
        self.scope.vectors.push(Vector { buf, len });
    }

    fn sum(&mut self, vector: Vector) -> Var {
        let init = self.scalar();
        let index = self.b.open_loop(vector.len, false);
        let total = self.b.carry(init, Facts::UNKNOWN);
        let term = self.nested(Some(index), |g| {
            g.scope.scalars.push(g.b.load(vector.buf, index));
            g.few_statements();
            let (element, other) = (g.b.load(vector.buf, index), g.value());
            g.b.sub(element, other)
        });
        let next = self.b.add(total, term);
        let (total, len) = (self.b.close_loop(&[next], None)[0], self.b.widen(vector.len));
        self.b.div(total, len)
    }

    /// Copies a vector to the buffer that stands for it after a branch or an iteration.
    fn hand_over(&mut self, to: Buf) -> [Var; 2] {
        let Vector { buf: from, len } = self.vector();
        let value = self.value();
        if from != to {
            self.b.push(Stmt::Copy { to, from, len });
        }
        [self.b.call(Function::Atan, &[value]), len]
    }

    fn branch(&mut self) {
        let (x, y) = (self.value(), self.number());
        let (test, buf) = (self.b.lt(x, y), self.b.buffer(Storage::Scratch, Facts::UNKNOWN));
        let [(then, firsts), (otherwise, seconds)] = [(); 2].map(|()| {
            self.b.open_block(Vec::new());
            let results = self.nested(None, |g| {
                let count = g.below(3);
                g.statements(count);
                g.hand_over(buf)
            });
            (self.b.close_block(), results)
        });
        let pairs: Vec<_> = firsts.into_iter().zip(seconds).collect();
        let outs = self.b.join(test, then, otherwise, &pairs);
        self.scope.scalars.push(outs[0]);
        self.scope.vectors.push(Vector { buf, len: outs[1] });
    }

    fn repeat(&mut self) {
        let (kind, vector, init) = (self.below(5), self.vector(), self.scalar());
        let (five, buf) = (self.b.int(5), self.b.duplicate(vector.buf, vector.len));
        let count = match kind {
            0 => self.b.int(UNBOUNDED),
            1 => self.index(five),
            _ if self.depth == 0 => self.b.int(17),
            _ => self.b.int(2),
        };
        let descending = kind > 0 && self.below(3) == 0;
        let index = self.b.open_loop(count, descending);
        let carried = self.b.carry(init, Facts::UNKNOWN);
        let len = self.b.carry(vector.len, Facts::whole(1.0, 1e9));
        let total = self.b.carry(init, Facts::UNKNOWN);
        let (one, whole) = (self.b.float(1.0), Facts::whole(1.0, f64::INFINITY));
        let counter = self.b.carry(one, whole);
        let (nexts, exit) = self.nested(Some(index), |g| {
            g.scope.scalars.extend([g.b.log(counter), carried]);
            g.scope.vectors.push(Vector { buf, len });
            let count = g.below(4);
            g.statements(count);
            let (term, x, y) = (g.value(), g.value(), g.number());
            let (early, late) = (g.b.lt(x, y), g.b.le(five, index));
            let exit = (kind % 4 == 0).then(|| if kind == 0 { g.b.or(early, late) } else { early });
            let [next, len] = g.hand_over(buf);
            ([next, len, g.b.add(total, term), g.b.add(counter, one)], exit)
        });
        let outs = self.b.close_loop(&nexts, exit);
        self.scope.scalars.extend([
            self.b.log(outs[3]),
            outs[0],
            self.b.call(Function::Asinh, &[outs[2]]),
        ]);
        self.scope.vectors.push(Vector { buf, len: outs[1] });
    }

    /// `h[t + 1] <- f(h[t], ...)`, with a sum beside it.
    fn recurrence(&mut self) {
        let (vector, init) = (self.vector(), self.scalar());
        let buf = self.b.duplicate(vector.buf, vector.len);
        let count = self.b.plus_int(vector.len, -1);
        let index = self.b.open_loop(count, false);
        let total = self.b.carry(init, Facts::UNKNOWN);
        let next = self.nested(Some(index), |g| {
            let (previous, later) = (g.b.load(buf, index), g.b.plus_int(index, 1));
            let (shock, decay) = (g.value(), g.number());
            let kept = g.b.mul(previous, decay);
            let value = g.b.add(kept, shock);
            let copy = g.b.duplicate(buf, vector.len);
            g.b.store(copy, later, value);
            g.b.push(Stmt::Copy { to: buf, from: copy, len: vector.len });
            g.scope.scalars.push(value);
            let term = g.value();
            g.b.add(total, term)
        });
        let total = self.b.close_loop(&[next], None)[0];
        self.scope.scalars.push(self.b.call(Function::Asinh, &[total]));
        self.scope.vectors.push(Vector { buf, ..vector });
    }

    /// A sum of squares of scaled residuals.
    fn regression(&mut self) {
        let (len, zero) = (self.b.int(if self.depth == 0 { 100 } else { 4 }), self.b.float(0.0));
        let columns: Vec<_> =
            (0..1 + self.below(4)).map(|_| (self.data(len).buf, self.scalar())).collect();
        let (intercept, spread, response) = (self.value(), self.scalar(), self.data(len).buf);
        let spread = self.positive(spread);
        let total = self.b.fold(len, &[(zero, Facts::UNKNOWN)], |b, index, total| {
            let fitted = columns.iter().fold(intercept, |sum, &(column, weight)| {
                let x = b.load(column, index);
                let term = b.mul(x, weight);
                b.add(sum, term)
            });
            let y = b.load(response, index);
            let residual = b.sub(y, fitted);
            let z = b.div(residual, spread);
            let (square, log) = (b.mul(z, z), b.log(spread));
            let term = b.add(square, log);
            vec![b.sub(total[0], term)]
        });
        self.scope.scalars.push(self.b.call(Function::Asinh, &total));
    }
}
