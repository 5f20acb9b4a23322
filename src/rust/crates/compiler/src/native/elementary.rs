//! `exp` and `log` in line, which spares the spills around a call.
//!
//! Scalar code waits on each result, so these use tables and short, shallow polynomials, where the
//! vector kernels use long ones. They are within two units in the last place. Arguments at the
//! edges take a rare call of the library's function.

use std::f64::consts::{LN_2, LOG2_E};
use std::sync::LazyLock;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, F64X2};
use cranelift_codegen::ir::{InstBuilder, MemFlags, Value};
use ergodic_math::Function;
use ergodic_math::simd::ROUNDER;

use super::emitter::Emitter;
use crate::ir::{Op, Program, Stmt, walk};

/// Each inlined call costs about as much compile time as forty plain operations.
const MAX_INLINED_CALLS: usize = 48;

const TABLE_BITS: i64 = 8;
const TABLE_LEN: usize = 1 << TABLE_BITS;
/// The bits of a significand below those that choose a table's entry.
const LOW_BITS: i64 = 52 - TABLE_BITS;
/// What `LN_2` lacks of `log(2)`.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

/// The bits of `2^(j / TABLE_LEN)`, less what adding `j` to the top of the significand would add.
static POWERS: LazyLock<[u64; TABLE_LEN]> = LazyLock::new(|| {
    std::array::from_fn(|j| {
        (j as f64 / TABLE_LEN as f64).exp2().to_bits() - ((j as u64) << LOW_BITS)
    })
});

/// Where the intervals of `log` start: near `sqrt(1/2)`, and so that 1 is the middle of one.
const LOG_START: u64 = 0.707_031_25f64.to_bits() - (1 << (LOW_BITS - 1));

/// The reciprocal of each interval's middle, and then minus the logarithm of each reciprocal.
static LOGARITHMS: LazyLock<[[f64; TABLE_LEN]; 2]> = LazyLock::new(|| {
    let middle = |j: usize| f64::from_bits(LOG_START + ((2 * j as u64 + 1) << (LOW_BITS - 1)));
    let reciprocals = std::array::from_fn(|j| middle(j).recip());
    [reciprocals, reciprocals.map(|reciprocal| 0.0 - reciprocal.ln())]
});

pub fn is_worth_inlining(program: &Program) -> bool {
    let mut calls = 0;
    walk(&program.body, &mut |stmt| {
        if let Stmt::Let(var) = *stmt
            && let Op::Call(Function::Exp | Function::Log | Function::Logistic, _) = program.op(var)
        {
            calls += 1;
        }
    });
    calls <= MAX_INLINED_CALLS
}

impl Emitter<'_> {
    pub fn inline(&mut self, function: Function, x: Value) -> Option<Value> {
        match function {
            _ if self.is_cold || !self.inlines_elementary => None,
            Function::Exp => Some(self.exp(x)),
            Function::Log => Some(self.log(x)),
            Function::Logistic => Some(self.logistic(x)),
            _ => None,
        }
    }

    /// `x * factor + addend`.
    fn times_plus(&mut self, x: Value, factor: f64, addend: Value) -> Value {
        let factor = self.float(factor);
        self.ins().fma(x, factor, addend)
    }

    /// `a + b x + (c + d x) x^2`.
    fn cubic(&mut self, x: Value, square: Value, [a, b, c, d]: [f64; 4]) -> Value {
        let (a, c) = (self.float(a), self.float(c));
        let (low, high) = (self.times_plus(x, b, a), self.times_plus(x, d, c));
        self.ins().fma(high, square, low)
    }

    fn float_of_bits(&mut self, bits: Value) -> Value {
        let scalar = self.ins().bitcast(F64, MemFlags::new(), bits);
        self.ins().splat(F64X2, scalar)
    }

    /// The address of the entry that the low bits of `number` choose.
    fn entry<T>(&mut self, table: &'static [T; TABLE_LEN], number: Value) -> Value {
        let (start, index) =
            (self.address(table), self.ins().band_imm(number, TABLE_LEN as i64 - 1));
        self.indexed(start, index)
    }

    /// Whether a Float with these bits is not between two of one sign, the smaller in size first.
    fn is_outside(&mut self, bits: Value, ends: [f64; 2]) -> Value {
        let [first, last] = ends.map(|end| end.to_bits() as i64);
        let past = self.ins().iadd_imm(bits, -first);
        self.ins().icmp_imm(IntCC::UnsignedGreaterThan, past, last - first)
    }

    fn exp(&mut self, x: Value) -> Value {
        const STEPS: f64 = TABLE_LEN as f64;
        /// Between these the result is 0 with no call: mixtures and softmaxes often go there.
        const UNDERFLOW: [f64; 2] = [-1e12, -746.0];
        const USUAL: [f64; 2] = [-700.0, 700.0];

        // The power of two is worked out in integers, beside the polynomial.
        let rounder = self.float(ROUNDER);
        let rounded = self.times_plus(x, LOG2_E * STEPS, rounder);
        let number = self.bits(rounded);
        let [is_unusual, is_nonzero] = [USUAL, UNDERFLOW]
            .map(|ends| self.is_outside(number, ends.map(|end| end * LOG2_E * STEPS + ROUNDER)));
        let is_edge = self.ins().band(is_unusual, is_nonzero);
        let usual = |emitter: &mut Self| {
            let entry = emitter.entry(&POWERS, number);
            let fraction = emitter.load_word(entry, 0);
            let exponent = emitter.ins().ishl_imm(number, LOW_BITS);
            let (power, zero) = (emitter.ins().iadd(exponent, fraction), emitter.int(0));
            let power = emitter.ins().select(is_nonzero, power, zero);
            let power = emitter.float_of_bits(power);

            let steps = emitter.ins().fsub(rounded, rounder);
            let nearly = emitter.times_plus(steps, -LN_2 / STEPS, x);
            let rest = emitter.times_plus(steps, -LN_2_REST / STEPS, nearly);
            // The slope changes so little that it need not wait for the correction.
            let square = emitter.ins().fmul(nearly, nearly);
            let slope = emitter.cubic(nearly, square, [1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0]);
            let growth = emitter.ins().fmul(rest, slope);
            emitter.ins().fma(power, growth, power)
        };
        self.unless_rare(is_edge, usual, |emitter| emitter.call(Function::Exp, &[x]))
    }

    fn log(&mut self, x: Value) -> Value {
        let bits = self.bits(x);
        let is_edge = self.is_outside(bits, [f64::MIN_POSITIVE, f64::MAX]);
        let usual = |emitter: &mut Self| {
            let shifted = emitter.ins().iadd_imm(bits, -(LOG_START as i64));
            let number = emitter.ins().ushr_imm(shifted, LOW_BITS);
            let entry = emitter.entry(&LOGARITHMS[0], number);
            let reciprocal = emitter.load_float(entry, 0);
            let logarithm = emitter.load_float(entry, size_of::<[f64; TABLE_LEN]>() as i32);

            let exponent = emitter.ins().sshr_imm(shifted, 52);
            let exponent_bits = emitter.ins().ishl_imm(exponent, 52);
            let significand = emitter.ins().isub(bits, exponent_bits);
            let (significand, minus_one) =
                (emitter.float_of_bits(significand), emitter.float(-1.0));
            let rest = emitter.ins().fma(significand, reciprocal, minus_one);
            let exponent = emitter.ins().fcvt_from_sint(F64, exponent);
            let exponent = emitter.ins().splat(F64X2, exponent);
            let large = emitter.times_plus(exponent, LN_2, logarithm);
            let small = emitter.times_plus(exponent, LN_2_REST, rest);

            let square = emitter.ins().fmul(rest, rest);
            let cube = emitter.ins().fmul(square, rest);
            let quadratic = emitter.times_plus(square, -0.5, small);
            let higher = emitter.cubic(rest, square, [1.0 / 3.0, -0.25, 0.2, -1.0 / 6.0]);
            let series = emitter.ins().fma(cube, higher, quadratic);
            emitter.ins().fadd(large, series)
        };
        self.unless_rare(is_edge, usual, |emitter| emitter.call(Function::Log, &[x]))
    }

    fn logistic(&mut self, x: Value) -> Value {
        let size = self.ins().fabs(x);
        let negated = self.ins().fneg(size);
        let (small, zero, one) = (self.exp(negated), self.float(0.0), self.float(1.0));
        let is_negative = self.ins().fcmp(FloatCC::LessThan, x, zero);
        let (top, bottom) = (self.blend(is_negative, small, one), self.ins().fadd(small, one));
        self.ins().fdiv(top, bottom)
    }
}
