//! R's `^`, `%%`, `%/%`, `round` and `signif`.

use std::f64::consts::LOG10_2;

/// `x^y`. Unlike C's, it ignores the sign of zero and refuses most infinite cases of negative `x`.
pub fn pow(x: f64, y: f64) -> f64 {
    if y == 2.0 {
        x * x
    } else if x < 0.0 && (y.is_infinite() || (x.is_infinite() && y.fract().abs() > 0.0)) {
        f64::NAN
    } else {
        (x + 0.0).powf(y)
    }
}

/// The derivative of `x^y` in `x`.
pub fn pow_base_slope(x: f64, y: f64) -> f64 {
    if y == 0.0 { 0.0 } else { y * pow(x, y - 1.0) }
}

/// The derivative of `x^y` in `y`.
pub fn pow_exponent_slope(x: f64, y: f64) -> f64 {
    if x == 0.0 && y > 0.0 { 0.0 } else { pow(x, y) * x.ln() }
}

/// `x %% y`, which has the sign of `y`.
pub fn modulo(x: f64, y: f64) -> f64 {
    let (whole_x, whole_y) = (x as i32, y as i32);
    let whole = f64::from(whole_x) == x && f64::from(whole_y) == y && whole_y > 0;
    if whole {
        return f64::from(whole_x.rem_euclid(whole_y));
    }
    let remainder = x % y + 0.0;
    if remainder != 0.0 && (remainder < 0.0) != (y < 0.0) { remainder + y } else { remainder }
}

/// `x %/% y`, consistent with [`modulo`].
pub fn floor_divide(x: f64, y: f64) -> f64 {
    let quotient = x / y;
    if !quotient.is_finite() || quotient.abs() * f64::EPSILON > 1.0 {
        return quotient;
    }
    if quotient.abs() < 1.0 {
        return if x != 0.0 && (x < 0.0) != (y < 0.0) { -1.0 } else { 0.0 };
    }
    // A quotient that is whole may have been rounded up to that.
    let floor = quotient.floor();
    if floor == quotient && floor.mul_add(-y, x) / y < 0.0 { floor - 1.0 } else { floor }
}

/// `10^digits` as two factors, since one may overflow.
fn power_of_ten(digits: f64) -> (f64, f64) {
    let first = digits.min(308.0);
    (10f64.powf(first), 10f64.powf(digits - first))
}

/// `round(x, digits)`: the nearer of the two neighbouring decimals as doubles, or the even one.
pub fn round_digits(x: f64, digits: f64) -> f64 {
    let digits = (digits + 0.5).floor();
    if digits == 0.0 || !x.is_finite() || x == 0.0 {
        return x.round_ties_even();
    }
    if digits < -308.0 {
        return 0.0;
    }
    if digits + (f64::from(libm::ilogb(x)) + 0.5) * LOG10_2 > f64::from(f64::DIGITS) {
        return x;
    }
    let (size, (scale, extra)) = (x.abs(), power_of_ten(digits));
    let scaled = size * scale * extra;
    let (down, up) = (scaled.floor() / scale / extra, scaled.ceil() / scale / extra);
    let (below, above) = (size - down, up - size);
    let is_even = scaled.floor() % 2.0 == 0.0;
    (if below < above || (below == above && is_even) { down } else { up }).copysign(x)
}

/// `signif(x, digits)`.
pub fn signif(x: f64, digits: f64) -> f64 {
    let digits = digits.round().max(1.0);
    if !x.is_finite() || x == 0.0 || digits > 22.0 {
        return x;
    }
    let decimals = digits - 1.0 - x.abs().log10().floor();
    let (scale, extra) = power_of_ten(decimals.abs());
    if decimals > 0.0 {
        return (x * scale * extra).round_ties_even() / scale / extra;
    }
    let rounded = (x / scale).round_ties_even() * scale;
    if rounded.is_finite() { rounded } else { (x / scale).trunc() * scale }
}
