//! The four forms of a probability: either tail, logged or not.

use super::formula::{INF, Num, Test};

#[derive(Clone, Copy)]
pub struct Tail {
    pub upper: bool,
    pub log: bool,
}

impl Tail {
    pub fn opposite(self) -> Tail {
        Tail { upper: !self.upper, ..self }
    }

    /// The `upper` argument of a special function.
    pub fn flag(self, beside: Num) -> Num {
        beside.constant(f64::from(self.upper))
    }

    /// Turns this tail of a symmetric distribution into the lower one, and back.
    pub fn mirror(self, z: Num) -> Num {
        if self.upper { -z } else { z }
    }

    /// This form, given the log of this tail.
    pub fn given_log(self, log_p: Num) -> Num {
        if self.log { log_p } else { log_p.exp() }
    }

    /// This form, given the log of the upper tail.
    pub fn given_log_survival(self, log_survival: Num) -> Num {
        match (self.upper, self.log) {
            (true, _) => self.given_log(log_survival),
            (false, true) => log_survival.log1m_exp(),
            (false, false) => -log_survival.expm1(),
        }
    }

    /// This form at a point that has all of the mass at or below it, or else none.
    pub fn step(self, is_past: Test) -> Num {
        let (all, none) = if self.log { (0.0, -INF) } else { (1.0, 0.0) };
        if self.upper { is_past.select(none, all) } else { is_past.select(all, none) }
    }

    pub fn is_invalid(self, p: Num) -> Test {
        if self.log { p.gt(0.0) } else { p.is_outside(0.0, 1.0) }
    }

    /// Whether it is the probability of all or of nothing.
    pub fn is_end(self, p: Num) -> Test {
        p.eq(0.0) | p.eq(if self.log { -INF } else { 1.0 })
    }

    /// The log of this tail, given this form.
    pub fn log_of(self, p: Num) -> Num {
        if self.log { p } else { p.log() }
    }

    /// The log of the upper tail, given this form.
    pub fn log_survival(self, p: Num) -> Num {
        match (self.upper, self.log) {
            (true, _) => self.log_of(p),
            (false, true) => p.log1m_exp(),
            (false, false) => (-p).log1p(),
        }
    }

    /// The probabilities below and above, given this form.
    pub fn masses(self, p: Num) -> (Num, Num) {
        let (this, other) = if self.log { (p.exp(), -p.expm1()) } else { (p, 1.0 - p) };
        if self.upper { (other, this) } else { (this, other) }
    }
}
