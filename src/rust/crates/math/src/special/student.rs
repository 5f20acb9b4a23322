//! Student's t distribution function, through the beta distribution of `t^2 / (t^2 + df)`.

use super::dual::Dual;
use super::elementary::log1m_exp;
use super::gamma::lbeta;
use super::incomplete_beta::Point;
use super::normal;
use super::tail::Tail;
use std::f64::consts::LN_2;

/// The probability beyond `t` on both sides together, or else that within.
pub fn two_sided<const N: usize>(t: f64, df: Dual<N>, beyond: bool) -> Tail<N> {
    let odds = t / df.value * t;
    let log_odds = if odds.is_normal() { odds.ln() } else { 2.0 * t.abs().ln() - df.value.ln() };
    Point::from_odds(odds, log_odds).tail(0.5.into(), df * 0.5, beyond)
}

/// The log of the lower tail, from that of both tails together.
fn one_sided(t: f64, log_both: f64) -> f64 {
    if t <= 0.0 { log_both - LN_2 } else { log1m_exp(log_both - LN_2) }
}

/// The derivative of [`one_sided`].
fn one_sided_slope(t: f64, log_both: f64) -> f64 {
    if t <= 0.0 { 1.0 } else { -1.0 / (LN_2 - log_both).exp_m1() }
}

pub fn log_cdf(t: f64, df: f64) -> f64 {
    match df {
        ..=0.0 => f64::NAN,
        f64::INFINITY => normal::log_cdf(t),
        _ => one_sided(t, two_sided::<0>(t, df.into(), true).log_p.value),
    }
}

pub fn t_slope(t: f64, df: f64) -> f64 {
    match df {
        ..=0.0 => f64::NAN,
        f64::INFINITY => normal::log_cdf_slope(t),
        _ if t == 0.0 => 2.0 * (-lbeta(0.5, 0.5 * df)).exp() / df.sqrt(),
        _ => {
            let both = two_sided::<0>(t, df.into(), true);
            one_sided_slope(t, both.log_p.value) * 2.0 * both.slope(t.abs().ln()) * t.signum()
        }
    }
}

pub fn df_slope(t: f64, df: f64) -> f64 {
    match df {
        ..=0.0 => f64::NAN,
        f64::INFINITY => 0.0,
        _ => {
            let both = two_sided(t, Dual::variable(df), true);
            one_sided_slope(t, both.log_p.value) * (both.log_p.slopes[0] - both.slope(0.0) / df)
        }
    }
}
