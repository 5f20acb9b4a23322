//! Adjoints, and what keeps a value that was not used from spoiling them with its NaN or Inf.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Var};

/// The derivative of the result in one variable.
#[derive(Clone, Copy)]
pub struct Adjoint {
    pub value: Var,
    /// Where this Bool is false the adjoint is 0, whatever `value` is. Applying it last lets a
    /// whole chain of partial derivatives use plain products.
    pub mask: Option<Var>,
    /// `value` may be a 0 that stands for "not used", which no factor may change.
    pub sparse: bool,
}

impl Adjoint {
    pub fn dense(value: Var) -> Adjoint {
        Adjoint { value, mask: None, sparse: false }
    }

    pub fn sparse(value: Var) -> Adjoint {
        Adjoint { value, mask: None, sparse: true }
    }

    pub fn may_be_unused(self) -> bool {
        self.sparse || self.mask.is_some()
    }

    /// The adjoint as a number.
    pub fn masked(self, builder: &mut Builder) -> Var {
        let zero = builder.float(0.0);
        self.mask.map_or(self.value, |mask| builder.select(mask, self.value, zero))
    }

    pub fn times(self, factor: Var, builder: &mut Builder) -> Adjoint {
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
        if self.mask == other.mask {
            let value = builder.add(self.value, other.value);
            return Adjoint { value, mask: self.mask, sparse: self.sparse && other.sparse };
        }
        let (a, b) = (self.masked(builder), other.masked(builder));
        let sparse = self.may_be_unused() && other.may_be_unused();
        Adjoint { value: builder.add(a, b), mask: None, sparse }
    }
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
