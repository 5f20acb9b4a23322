//! Follows each carry through a loop's body, to see that it only gathers terms.

use super::vectorise::{Value, Vectoriser};
use super::{Action, Id, Sink, Total};
use crate::ir::{Binary, Unary};

/// A carry's value at the start of an iteration, combined with some terms.
#[derive(Clone)]
pub struct Running {
    carry: usize,
    /// `Add`, `Mul`, `Max` or `Min`, once there is a term.
    op: Option<Binary>,
    /// Each comes with the operation that applies it, which in a sum may be `Sub`.
    terms: Vec<(Binary, Id)>,
}

impl Running {
    pub fn of(carry: usize) -> Self {
        Running { carry, op: None, terms: Vec::new() }
    }

    /// `op(self, term)`, if that keeps it a reduction.
    pub fn with(mut self, op: Binary, term: Id) -> Option<Self> {
        let (kind, op) = match op {
            Binary::Sub => (Binary::Add, op),
            Binary::Add | Binary::Mul | Binary::Max | Binary::Min => (op, op),
            Binary::And => (Binary::Min, Binary::Min),
            Binary::Or => (Binary::Max, Binary::Max),
            Binary::Div | Binary::Rem | Binary::Scale => return None,
        };
        self.terms.push((op, term));
        (*self.op.get_or_insert(kind) == kind).then_some(self)
    }
}

impl Vectoriser<'_> {
    /// Chooses between two states of one carry, by choosing between the terms that they differ in.
    pub fn select_running(&mut self, test: Id, mut a: Running, b: Running) -> Option<Running> {
        if a.carry != b.carry || a.op.zip(b.op).is_some_and(|(a, b)| a != b) {
            return None;
        }
        let shared = a.terms.iter().zip(&b.terms).take_while(|(a, b)| a == b).count();
        let Some(op) = a.op.or(b.op).filter(|_| a.terms != b.terms) else { return Some(a) };
        let [then, otherwise] = [&a, &b].map(|side| self.fold(op, &side.terms[shared..]));
        a.terms.truncate(shared);
        a.with(op, self.select(test, then, otherwise))
    }

    fn fold(&mut self, op: Binary, terms: &[(Binary, Id)]) -> Id {
        let (first, rest) = match terms {
            [] => return self.constant(op.identity()),
            [(Binary::Sub, first), rest @ ..] => (self.unary(Unary::Neg, *first), rest),
            [(_, first), rest @ ..] => (*first, rest),
        };
        rest.iter().fold(first, |total, &(op, term)| self.push(Action::Binary(op), [total, term]))
    }

    /// Adds the steps that take a carry to its next value, if that is a reduction.
    pub fn reduce_carry(&mut self, carry: usize, next: Value) -> Option<()> {
        let Value::Running(next) = next else { return None };
        let first = self.draft.totals.len();
        for (op, term) in (next.carry == carry).then_some(next.terms)? {
            match (first..self.draft.totals.len()).find(|&at| self.draft.totals[at].op == op) {
                Some(total) => self.add_to_total(total, term),
                None => self.reduce(Total { op, sink: Sink::Carry(carry) }, term),
            }
        }
        Some(())
    }

    /// Starts a total with this term.
    pub fn reduce(&mut self, total: Total, term: Id) {
        self.draft.totals.push(total);
        self.add_to_total(self.draft.totals.len() - 1, term);
    }

    fn add_to_total(&mut self, total: usize, term: Id) {
        let op = self.draft.totals[total].op;
        self.push(Action::Reduce(if op == Binary::Sub { Binary::Add } else { op }, total), [term]);
    }
}
