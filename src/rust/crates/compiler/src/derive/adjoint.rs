//! Adjoints, and what keeps a value that was not used from spoiling them with its NaN or Inf.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Var};

/// The derivative of the result in one variable.
#[derive(Clone, Copy)]
pub struct Adjoint {
    value: Var,
    /// Constants and invariants that `value` is still to be multiplied by. They gather outside
    /// the loop, and can often be taken out of the sum that they end up in.
    factor: Option<Var>,
    /// Where this Bool is false the adjoint is 0, whatever `value` is. Applying it last lets a
    /// whole chain of partial derivatives use plain products.
    mask: Option<Var>,
    /// `value` may be a 0 that stands for "not used", which no factor may change.
    pub sparse: bool,
}

impl Adjoint {
    pub fn new(value: Var, sparse: bool) -> Adjoint {
        Adjoint { value, factor: None, mask: None, sparse }
    }

    pub fn dense(value: Var) -> Adjoint {
        Adjoint::new(value, false)
    }

    pub fn sparse(value: Var) -> Adjoint {
        Adjoint::new(value, true)
    }

    /// The same adjoint, whose zeros no later factor may change.
    pub fn made_sparse(self, builder: &mut Builder) -> Adjoint {
        if self.factor.is_none_or(|factor| is_harmless(builder, factor)) {
            return Adjoint { sparse: true, ..self };
        }
        Adjoint { value: self.product(builder), factor: None, mask: self.mask, sparse: true }
    }

    pub fn made_dense(self) -> Adjoint {
        Adjoint { sparse: false, ..self }
    }

    pub fn may_be_unused(self) -> bool {
        self.sparse || self.mask.is_some()
    }

    pub fn is_constant(self, builder: &Builder) -> bool {
        self.mask.is_none() && self.factor.is_none() && builder.as_float(self.value).is_some()
    }

    fn product(self, builder: &mut Builder) -> Var {
        self.factor.map_or(self.value, |factor| builder.mul(self.value, factor))
    }

    /// The adjoint as a number.
    pub fn masked(self, builder: &mut Builder) -> Var {
        let (value, zero) = (self.product(builder), builder.float(0.0));
        self.mask.map_or(value, |mask| builder.select(mask, value, zero))
    }

    /// Applies what was put off, if a loop would otherwise do so for each of many terms.
    pub fn before_sharing(self, builder: &mut Builder) -> Adjoint {
        if builder.loop_depth() == 0 || builder.level(self.value) < builder.loop_depth() {
            return self;
        }
        Adjoint::new(self.masked(builder), self.may_be_unused())
    }

    pub fn times(self, factor: Var, builder: &mut Builder) -> Adjoint {
        let is_safe = !self.sparse || is_harmless(builder, factor);
        let can_wait =
            builder.level(factor) < builder.loop_depth() || builder.as_float(factor).is_some();
        if is_safe && can_wait && builder.as_float(self.value).is_none() {
            let factor = self.factor.map_or(factor, |other| builder.mul(other, factor));
            return Adjoint { factor: Some(factor), ..self };
        }
        let multiply = if self.sparse { Builder::scale } else { Builder::mul };
        Adjoint { value: multiply(builder, self.value, factor), ..self }
    }

    pub fn negated(self, builder: &mut Builder) -> Adjoint {
        Adjoint { value: builder.neg(self.value), ..self }
    }

    /// The adjoint where `test` is `holds`, and nothing elsewhere.
    pub fn only_if(self, test: Var, holds: bool, builder: &mut Builder) -> Adjoint {
        let test = if holds { test } else { builder.not(test) };
        Adjoint { mask: Some(self.mask.map_or(test, |mask| builder.and(mask, test))), ..self }
    }

    fn plus(self, other: Adjoint, builder: &mut Builder) -> Adjoint {
        let sparse = self.sparse && other.sparse;
        if (self.mask, self.factor) == (other.mask, other.factor) {
            return Adjoint { value: builder.add(self.value, other.value), sparse, ..self };
        }
        if self.mask == other.mask {
            let (a, b) = (self.product(builder), other.product(builder));
            return Adjoint { value: builder.add(a, b), factor: None, mask: self.mask, sparse };
        }
        let (a, b) = (self.masked(builder), other.masked(builder));
        Adjoint::new(builder.add(a, b), self.may_be_unused() && other.may_be_unused())
    }
}

/// Whether a product with it can neither make a 0 nor spoil one.
fn is_harmless(builder: &Builder, factor: Var) -> bool {
    let facts = builder.facts(factor);
    facts.is_finite() && !facts.may_be_zero()
}

/// The adjoints of the source's variables, as gathered so far in one block.
#[derive(Default)]
pub struct Adjoints(FxHashMap<Var, Adjoint>);

impl Adjoints {
    pub fn add(&mut self, var: Var, term: Adjoint, builder: &mut Builder) {
        self.0.entry(var).and_modify(|sum| *sum = sum.plus(term, builder)).or_insert(term);
    }

    pub fn extend(&mut self, terms: Vec<(Var, Adjoint)>, builder: &mut Builder) {
        terms.into_iter().for_each(|(var, term)| self.add(var, term, builder));
    }

    pub fn take(&mut self, var: Var) -> Option<Adjoint> {
        self.0.remove(&var)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Var, Adjoint)> {
        self.0.iter().map(|(&var, &adjoint)| (var, adjoint))
    }

    pub fn into_sorted(self) -> Vec<(Var, Adjoint)> {
        let mut entries: Vec<_> = self.0.into_iter().collect();
        entries.sort_by_key(|entry| entry.0);
        entries
    }
}
