//! Short names for what [`Builder::emit`] and [`Builder::push`] can do.

use ergodic_math::{Function, Standard};

use super::{
    Binary, Block, Buf, Builder, Compare, Facts, Op, Scalar, Source, Stmt, Storage, Type, Unary,
    Var,
};

macro_rules! shorthands {
    ($($name:ident($($arg:ident),*) = $op:expr;)*) => {
        impl Builder {
            $(pub fn $name(&mut self, $($arg: Var),*) -> Var {
                self.emit($op)
            })*
        }
    };
}

shorthands! {
    neg(a) = Op::Unary(Unary::Neg, a);
    abs(a) = Op::Unary(Unary::Abs, a);
    sqrt(a) = Op::Unary(Unary::Sqrt, a);
    floor(a) = Op::Unary(Unary::Floor, a);
    detach(a) = Op::Unary(Unary::Detach, a);
    truncate(a) = Op::Unary(Unary::ToInt, a);
    widen(a) = Op::Unary(Unary::ToFloat, a);
    not(a) = Op::Unary(Unary::Not, a);
    rare(a) = Op::Unary(Unary::Rare, a);
    add(a, b) = Op::Binary(Binary::Add, a, b);
    sub(a, b) = Op::Binary(Binary::Sub, a, b);
    mul(a, b) = Op::Binary(Binary::Mul, a, b);
    div(a, b) = Op::Binary(Binary::Div, a, b);
    rem(a, b) = Op::Binary(Binary::Rem, a, b);
    scale(a, b) = Op::Binary(Binary::Scale, a, b);
    max(a, b) = Op::Binary(Binary::Max, a, b);
    min(a, b) = Op::Binary(Binary::Min, a, b);
    and(a, b) = Op::Binary(Binary::And, a, b);
    or(a, b) = Op::Binary(Binary::Or, a, b);
    eq(a, b) = Op::Compare(Compare::Eq, a, b);
    ne(a, b) = Op::Compare(Compare::Ne, a, b);
    lt(a, b) = Op::Compare(Compare::Lt, a, b);
    le(a, b) = Op::Compare(Compare::Le, a, b);
    is_nan(a) = Op::Compare(Compare::Unordered, a, a);
    select(test, a, b) = Op::Select(test, a, b);
    exp(a) = Op::Call(Function::Exp, [a; 4]);
    log(a) = Op::Call(Function::Log, [a; 4]);
}

impl Builder {
    pub fn float(&mut self, value: f64) -> Var {
        self.constant(value.into())
    }

    pub fn int(&mut self, value: i64) -> Var {
        self.constant(Scalar::Int(value))
    }

    pub fn bool(&mut self, value: bool) -> Var {
        self.constant(Scalar::Bool(value))
    }

    pub fn plus_int(&mut self, a: Var, offset: i64) -> Var {
        let offset = self.int(offset);
        self.add(a, offset)
    }

    pub fn times_int(&mut self, a: Var, factor: i64) -> Var {
        let factor = self.int(factor);
        self.mul(a, factor)
    }

    /// 1 or 0, as a Float.
    pub fn indicator(&mut self, test: Var) -> Var {
        let (one, zero) = (self.float(1.0), self.float(0.0));
        self.select(test, one, zero)
    }

    /// The negation of a Bool that almost always holds.
    pub fn rarely_not(&mut self, usual: Var) -> Var {
        let unusual = self.not(usual);
        self.rare(unusual)
    }

    /// A standard draw, for which R advances its stream only if the Bool `is_used`.
    pub fn standard_draw(&mut self, kind: Standard, is_used: Var) -> Var {
        let facts = match kind {
            Standard::Uniform => Facts::within(f64::MIN_POSITIVE, 1f64.next_down()),
            Standard::Normal => Facts::within(-1e3, 1e3),
            Standard::Exponential => Facts::within(f64::MIN_POSITIVE, 1e3),
        };
        self.draw(Source::Standard(kind), vec![is_used], facts)
    }

    /// A scalar of any type as a Float, which a buffer can hold.
    pub fn encode(&mut self, var: Var) -> Var {
        match self.ty(var) {
            Type::Float => var,
            Type::Int => self.widen(var),
            Type::Bool => self.indicator(var),
        }
    }

    /// Undoes [`Builder::encode`].
    pub fn decode(&mut self, value: Var, ty: Type) -> Var {
        match ty {
            Type::Float => value,
            Type::Int => self.truncate(value),
            Type::Bool => {
                let zero = self.float(0.0);
                self.ne(value, zero)
            }
        }
    }

    pub fn call(&mut self, function: Function, args: &[Var]) -> Var {
        assert_eq!(args.len(), function.arity(), "the arguments of {function:?}");
        self.emit(Op::Call(function, std::array::from_fn(|k| *args.get(k).unwrap_or(&args[0]))))
    }

    pub fn load(&mut self, buf: Buf, index: Var) -> Var {
        self.emit(Op::Load(buf, index))
    }

    pub fn store(&mut self, buf: Buf, index: Var, value: Var) {
        self.push(Stmt::Store { buf, index, value });
    }

    /// A new scratch buffer with room for `len` elements.
    pub fn allocate(&mut self, len: Var) -> Buf {
        let buf = self.buffer(Storage::Scratch, Facts::UNKNOWN);
        self.push(Stmt::New { buf, len });
        buf
    }

    /// A new scratch buffer that starts as a copy of another's first `len` elements.
    pub fn duplicate(&mut self, from: Buf, len: Var) -> Buf {
        let to = self.buffer(Storage::Scratch, Facts::UNKNOWN);
        self.push(Stmt::Copy { to, from, len });
        to
    }

    /// Branches on `test`. Both arms give the same number of values.
    pub fn branch(
        &mut self,
        test: Var,
        then: impl FnOnce(&mut Self) -> Vec<Var>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Var>,
    ) -> Vec<Var> {
        match self.as_bool(test) {
            Some(true) => return then(self),
            Some(false) => return otherwise(self),
            None => {}
        }
        self.open_block(Block::new());
        let firsts = then(self);
        let then = self.close_block();
        self.open_block(Block::new());
        let pairs: Vec<_> = firsts.into_iter().zip(otherwise(self)).collect();
        let otherwise = self.close_block();
        self.join(test, then, otherwise, &pairs)
    }

    /// A loop whose body takes the index and the carries, and gives the carries' next values.
    pub fn fold(
        &mut self,
        count: Var,
        inits: &[(Var, Facts)],
        body: impl FnOnce(&mut Self, Var, &[Var]) -> Vec<Var>,
    ) -> Vec<Var> {
        let index = self.open_loop(count, false);
        let vars: Vec<_> = inits.iter().map(|&(init, facts)| self.carry(init, facts)).collect();
        let nexts = body(self, index, &vars);
        self.close_loop(&nexts, None)
    }

    pub fn repeat(&mut self, count: Var, body: impl FnOnce(&mut Self, Var)) {
        let index = self.open_loop(count, false);
        body(self, index);
        self.close_loop(&[], None);
    }

    /// A new buffer with `element(i)` at each `i` below `len`. The optimiser fuses this shape of
    /// loop (a `New`, then a loop with one store, at its index) into the loops that read it.
    pub fn tabulate(&mut self, len: Var, element: impl FnOnce(&mut Self, Var) -> Var) -> Buf {
        let buf = self.allocate(len);
        self.repeat(len, |builder, index| {
            let value = element(builder, index);
            builder.store(buf, index, value);
            builder.buf_mut(buf).facts = builder.facts(value);
        });
        buf
    }
}
