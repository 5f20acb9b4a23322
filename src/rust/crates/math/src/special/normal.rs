//! The standard normal distribution function and its inverse.

use super::elementary::{log1m_exp, log1p};
use super::stirling::LN_SQRT_2PI;
use crate::simd::Isa;
use std::f64::consts::{LN_2, SQRT_2};

const ISA: Isa = Isa::BASELINE;

pub fn density(z: f64) -> f64 {
    (-0.5 * z * z - LN_SQRT_2PI).exp()
}

pub fn cdf(z: f64) -> f64 {
    let (exponent, correction) = ISA.gaussian_parts(z);
    let tail = exponent.exp() * (correction * ISA.scaled_normal_tail(z.abs()));
    if z < 0.0 { tail } else { 1.0 - tail }
}

pub fn log_cdf(z: f64) -> f64 {
    if z < 0.0 { ISA.scaled_normal_tail(-z).ln() - 0.5 * z * z } else { log1p(-cdf(-z)) }
}

pub fn log_cdf_slope(z: f64) -> f64 {
    if z < 0.0 { density(0.0) / ISA.scaled_normal_tail(-z) } else { density(z) / cdf(z) }
}

/// The rational approximations of Wichura (1988), "The percentage points of the normal
/// distribution", as numerator and denominator.
type Rational = [[f64; 8]; 2];
const CENTRE: Rational = [
    [
        3.387_132_872_796_366_5,
        133.141_667_891_784_38,
        1_971.590_950_306_551_3,
        13_731.693_765_509_46,
        45_921.953_931_549_87,
        67_265.770_927_008_7,
        33_430.575_583_588_13,
        2_509.080_928_730_122_7,
    ],
    [
        1.0,
        42.313_330_701_600_91,
        687.187_007_492_057_9,
        5_394.196_021_424_751,
        21_213.794_301_586_597,
        39_307.895_800_092_71,
        28_729.085_735_721_943,
        5_226.495_278_852_854,
    ],
];
const NEAR_TAIL: Rational = [
    [
        1.423_437_110_749_683_5,
        4.630_337_846_156_546,
        5.769_497_221_460_691,
        3.647_848_324_763_204_5,
        1.270_458_252_452_368_4,
        0.241_780_725_177_450_6,
        0.022_723_844_989_269_184,
        7.745_450_142_783_414e-4,
    ],
    [
        1.0,
        2.053_191_626_637_759,
        1.676_384_830_183_803_8,
        0.689_767_334_985_1,
        0.148_103_976_427_480_08,
        0.015_198_666_563_616_457,
        5.475_938_084_995_345e-4,
        1.050_750_071_644_416_9e-9,
    ],
];
const FAR_TAIL: Rational = [
    [
        6.657_904_643_501_103,
        5.463_784_911_164_114,
        1.784_826_539_917_291_3,
        0.296_560_571_828_504_87,
        0.026_532_189_526_576_124,
        0.001_242_660_947_388_078_4,
        2.711_555_568_743_487_6e-5,
        2.010_334_399_292_288_1e-7,
    ],
    [
        1.0,
        0.599_832_206_555_888,
        0.136_929_880_922_735_8,
        0.014_875_361_290_850_615,
        7.868_691_311_456_133e-4,
        1.846_318_317_510_054_8e-5,
        1.421_511_758_316_446e-7,
        2.044_263_103_389_939_7e-15,
    ],
];
/// The largest `|p - 1/2|` that [`CENTRE`] covers.
const CENTRAL: f64 = 0.425;

fn rational(x: f64, [numerator, denominator]: &Rational) -> f64 {
    ISA.polynomial(x, numerator) / ISA.polynomial(x, denominator)
}

fn central_quantile(offset: f64) -> f64 {
    offset * rational(0.180_625 - offset * offset, &CENTRE)
}

/// The size of the quantile whose tail has this log probability.
fn tail_quantile(log_p: f64) -> f64 {
    let r = (-log_p).sqrt();
    if r <= 5.0 {
        rational(r - 1.6, &NEAR_TAIL)
    } else if r <= 27.0 {
        rational(r - 5.0, &FAR_TAIL)
    } else if r < 1e10 {
        (0..4).fold(SQRT_2 * r, |z, _| z + (log_cdf(-z) - log_p) / log_cdf_slope(-z))
    } else {
        SQRT_2 * r
    }
}

pub fn quantile(p: f64) -> f64 {
    if (p - 0.5).abs() <= CENTRAL {
        central_quantile(p - 0.5)
    } else {
        tail_quantile(p.min(1.0 - p).ln()).copysign(p - 0.5)
    }
}

pub fn quantile_of_log(log_p: f64) -> f64 {
    let offset = 0.5 * (log_p + LN_2).exp_m1();
    if offset.abs() <= CENTRAL {
        central_quantile(offset)
    } else if offset < 0.0 {
        -tail_quantile(log_p)
    } else {
        tail_quantile(log1m_exp(log_p))
    }
}
