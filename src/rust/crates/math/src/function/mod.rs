//! The scalar functions that compiled code calls out of line: one table of values and derivatives.

mod map;

use crate::special::elementary::{log1m_exp, log1p, logistic, softplus};
use crate::special::gamma::{self, digamma, digamma_rise, polygammas};
use crate::special::incomplete_beta::Point;
use crate::special::{arithmetic, choose, density, incomplete_gamma, normal, quantile, student};
use std::f64::consts::{LOG2_E, LOG10_E};

/// Defines [`Function`] from rows of `Name(arguments) = value, [partial derivatives];`.
/// In the rows of `guarded`, a NaN argument is returned as it is; those of `direct` see it.
macro_rules! functions {
    (direct { $($direct:tt)* } guarded { $($guarded:tt)* }) => {
        functions!(@all false { $($direct)* } true { $($guarded)* });
    };
    (@all $($guard:literal {
        $($(#[$doc:meta])* $name:ident($($argument:ident),+) = $value:expr, [$($partial:expr),+];)*
    })*) => {
        /// A function of up to four numbers, with R's results at the edges of its domain.
        ///
        /// An `upper` argument is 1 for the upper tail and 0 for the lower. Gamma distributions
        /// have unit scale unless they take one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($(
                #[doc = concat!("`", stringify!($name($($argument),+)), "`")]
                $(#[$doc])*
                $name,
            )*)*
        }

        /// One C function for each variant, under the same name.
        #[allow(non_snake_case)]
        mod entry {
            use super::*;
            $($(
                #[inline]
                pub extern "C" fn $name($($argument: f64),+) -> f64 {
                    if $guard {
                        $(if $argument.is_nan() { return $argument; })+
                    }
                    $value
                }
            )*)*
        }

        impl Function {
            /// Every function.
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            /// The number of arguments.
            pub const fn arity(self) -> usize {
                match self {
                    $($(Self::$name => [$(stringify!($argument)),+].len(),)*)*
                }
            }

            /// The address of an `extern "C" fn` of `arity` doubles, which never panics.
            pub fn pointer(self) -> *const u8 {
                match self {
                    $($(Self::$name => entry::$name as *const u8,)*)*
                }
            }

            /// The value at the first `arity` of `arguments`.
            pub fn eval(self, arguments: &[f64]) -> f64 {
                match (self, arguments) {
                    $($((Self::$name, &[$($argument,)+ ..]) => entry::$name($($argument),+),)*)*
                    _ => panic!("{self:?} needs {} arguments", self.arity()),
                }
            }

            /// The partial derivative in one argument, counted from 0. It is 0 in flags and
            /// wherever the function is a step function.
            pub fn partial(self, argument: usize, arguments: &[f64]) -> f64 {
                match (self, arguments) {
                    $($((Self::$name, &[$($argument,)+ ..]) => {
                        if $($argument.is_nan())||+ {
                            return f64::NAN;
                        }
                        [$(&(|| $partial) as &dyn Fn() -> f64),+][argument]()
                    })*)*
                    _ => panic!("{self:?} needs {} arguments", self.arity()),
                }
            }
        }
    };
}

functions! {
    direct {
        Exp(x) = x.exp(), [x.exp()];
        Log(x) = x.ln(), [1.0 / x];
        Log1p(x) = log1p(x), [1.0 / (1.0 + x)];
        /// is `log(1 + exp(x))`.
        Softplus(x) = softplus(x), [logistic(x)];
        /// is `plogis(x)`.
        Logistic(x) = logistic(x), [logistic(x) * logistic(-x)];
        Lgamma(x) = gamma::lgamma(x), [digamma(x)];
        /// is R's `x^y`.
        Pow(x, y) = arithmetic::pow(x, y),
            [arithmetic::pow_base_slope(x, y), arithmetic::pow_exponent_slope(x, y)];
    }
    guarded {
        Expm1(x) = x.exp_m1(), [x.exp()];
        Log2(x) = x.log2(), [LOG2_E / x];
        Log10(x) = x.log10(), [LOG10_E / x];
        /// is `log(1 - exp(x))`.
        Log1mExp(x) = log1m_exp(x), [-1.0 / (0.0 - x).exp_m1()];
        Sin(x) = x.sin(), [x.cos()];
        Cos(x) = x.cos(), [-x.sin()];
        Tan(x) = x.tan(), [x.cos().powi(-2)];
        Asin(x) = x.asin(), [1.0 / ((1.0 - x) * (1.0 + x)).sqrt()];
        Acos(x) = x.acos(), [-1.0 / ((1.0 - x) * (1.0 + x)).sqrt()];
        Atan(x) = x.atan(), [1.0 / (1.0 + x * x)];
        Sinh(x) = x.sinh(), [x.cosh()];
        Cosh(x) = x.cosh(), [x.sinh()];
        Tanh(x) = x.tanh(), [x.cosh().powi(-2)];
        // The standard library's inverse hyperbolic functions lose digits at their edges.
        Asinh(x) = libm::asinh(x), [1.0 / x.hypot(1.0)];
        Acosh(x) = if x < 1.0 { f64::NAN } else { libm::acosh(x) },
            [1.0 / ((x - 1.0).sqrt() * (x + 1.0).sqrt())];
        Atanh(x) = libm::atanh(x), [1.0 / ((1.0 - x) * (1.0 + x))];
        Atan2(y, x) = y.atan2(x), [x / x.hypot(y) / x.hypot(y), -y / x.hypot(y) / x.hypot(y)];
        /// is R's `x %% y`.
        Mod(x, y) = arithmetic::modulo(x, y), [1.0, -arithmetic::floor_divide(x, y)];
        /// is R's `x %/% y`.
        IntDiv(x, y) = arithmetic::floor_divide(x, y), [0.0, 0.0];
        RoundDigits(x, digits) = arithmetic::round_digits(x, digits), [0.0, 0.0];
        Signif(x, digits) = arithmetic::signif(x, digits), [0.0, 0.0];

        Gamma(x) = gamma::gamma(x), [gamma::gamma(x) * digamma(x)];
        Digamma(x) = digamma(x), [polygammas(x).0];
        Trigamma(x) = polygammas(x).0, [polygammas(x).1];
        Lbeta(a, b) = gamma::lbeta(a, b), [-digamma_rise(a, b), -digamma_rise(b, a)];
        /// rounds `k`, as R does.
        Choose(n, k) = choose::choose(n, k), [choose::choose_slope(n, k), 0.0];
        /// rounds `k`, as R does.
        Lchoose(n, k) = choose::lchoose(n, k), [choose::lchoose_slope(n, k), 0.0];
        /// is `lgamma(a + n) - lgamma(a)`, without cancellation.
        LogRising(a, n) = gamma::log_rising(a, n), [digamma_rise(a, n), digamma(a + n)];

        LogDgamma(x, shape, scale) = density::gamma(x, shape, scale), [
            density::gamma_slopes(x, shape, scale)[0],
            density::gamma_slopes(x, shape, scale)[1],
            density::gamma_slopes(x, shape, scale)[2]
        ];
        LogDbeta(x, a, b) = density::beta(x, a, b), [
            density::beta_slopes(x, a, b)[0],
            density::beta_slopes(x, a, b)[1],
            density::beta_slopes(x, a, b)[2]
        ];
        /// needs a valid count, as do the next two.
        LogDpois(count, mean) = density::poisson(count, mean),
            [0.0, density::poisson_slope(count, mean)];
        LogDbinom(count, size, prob) = density::binomial(count, size, prob),
            [0.0, 0.0, density::binomial_slope(count, size, prob)];
        LogDnbinom(count, size, mean) = density::negative_binomial(count, size, mean), [
            0.0,
            density::negative_binomial_slopes(count, size, mean)[0],
            density::negative_binomial_slopes(count, size, mean)[1]
        ];

        Pnorm(z) = normal::cdf(z), [normal::density(z)];
        LogPnorm(z) = normal::log_cdf(z), [normal::log_cdf_slope(z)];
        Qnorm(p) = normal::quantile(p), [1.0 / normal::density(normal::quantile(p))];
        QnormLog(log_p) = normal::quantile_of_log(log_p),
            [1.0 / normal::log_cdf_slope(normal::quantile_of_log(log_p))];
        LogPgamma(x, shape, upper) = incomplete_gamma::log_cdf(x, shape, upper != 0.0), [
            incomplete_gamma::x_slope(x, shape, upper != 0.0),
            incomplete_gamma::shape_slope(x, shape, upper != 0.0),
            0.0
        ];
        LogPbeta(x, a, b, upper) = Point::new(x).log_cdf(a, b, upper != 0.0), [
            Point::new(x).x_slope(a, b, upper != 0.0),
            Point::new(x).a_slope(a, b, upper != 0.0),
            Point::new(x).b_slope(a, b, upper != 0.0),
            0.0
        ];
        /// is for the lower tail.
        LogPt(t, df) = student::log_cdf(t, df), [student::t_slope(t, df), student::df_slope(t, df)];
        Qgamma(log_p, shape, upper) = quantile::gamma(log_p, shape, upper != 0.0), [
            Self::Qgamma.implicit(Self::LogPgamma, 0, [log_p, shape, upper]),
            Self::Qgamma.implicit(Self::LogPgamma, 1, [log_p, shape, upper]),
            0.0
        ];
        Qbeta(log_p, a, b, upper) = quantile::beta(log_p, a, b, upper != 0.0), [
            Self::Qbeta.implicit(Self::LogPbeta, 0, [log_p, a, b, upper]),
            Self::Qbeta.implicit(Self::LogPbeta, 1, [log_p, a, b, upper]),
            Self::Qbeta.implicit(Self::LogPbeta, 2, [log_p, a, b, upper]),
            0.0
        ];
        /// is for the lower tail.
        Qt(log_p, df) = quantile::student(log_p, df), [
            Self::Qt.implicit(Self::LogPt, 0, [log_p, df]),
            Self::Qt.implicit(Self::LogPt, 1, [log_p, df])
        ];
        Qpois(log_p, mean, upper) = quantile::poisson(log_p, mean, upper != 0.0), [0.0, 0.0, 0.0];
        Qbinom(log_p, size, prob, upper) = quantile::binomial(log_p, size, prob, upper != 0.0),
            [0.0, 0.0, 0.0, 0.0];
        Qnbinom(log_p, size, prob, upper) =
            quantile::negative_binomial(log_p, size, prob, upper != 0.0), [0.0, 0.0, 0.0, 0.0];
    }
}

impl Function {
    /// A quantile function's partial derivative, by the implicit function rule on `log_cdf`.
    fn implicit<const N: usize>(self, log_cdf: Self, argument: usize, mut at: [f64; N]) -> f64 {
        at[0] = self.eval(&at);
        let slope = log_cdf.partial(0, &at);
        if slope == 0.0 {
            // The quantile has rounded to an end of the support, where it stays.
            return 0.0;
        }
        (if argument == 0 { 1.0 } else { -log_cdf.partial(argument, &at) }) / slope
    }
}
