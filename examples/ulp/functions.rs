//! Each function with its limit, its ordinary range and its reference.

use std::ops::Range;

use ferrogrid::prelude::*;

use crate::reference::{Reference, big, erf, within, without_overflow};

pub type Apply<T> = for<'a> fn(Expr<'a, T, 1>, Expr<'a, T, 1>) -> Expr<'a, T, 1>;

pub struct Function {
    pub name: &'static str,
    /// The largest error allowed, in ULP. These are OpenCL's limits.
    pub limit: f64,
    /// The ordinary range of each argument.
    pub ranges: &'static [Range<f64>],
    pub single: Apply<f32>,
    pub double: Apply<f64>,
    pub reference: Reference,
}

macro_rules! functions {
    ($(
        $name:ident($x:ident in $x_range:expr $(, $y:ident in $y_range:expr)?) <= $limit:literal:
            $coarse:expr $(, $precise:expr)?;
    )*) => {
        &[$(Function {
            name: stringify!($name),
            limit: $limit,
            ranges: &[$x_range $(, $y_range)?],
            single: functions!(@closure $x $($y)?: $x.$name($($y)?)),
            double: functions!(@closure $x $($y)?: $x.$name($($y)?)),
            reference: Reference {
                coarse: functions!(@closure $x $($y)?: $coarse),
                precise: functions!(@option [$x $($y)?] $($precise)?),
            },
        }),*]
    };
    (@closure $x:ident: $body:expr) => { |$x, _| $body };
    (@closure $x:ident $y:ident: $body:expr) => { |$x, $y| $body };
    (@option $arguments:tt) => { None };
    (@option [$($argument:ident)*] $body:expr) => { Some(functions!(@closure $($argument)*: $body)) };
}

pub const FUNCTIONS: &[Function] = functions! {
    abs(x in -10.0..10.0) <= 0.0: x.abs();
    signum(x in -10.0..10.0) <= 0.0: x.signum();
    floor(x in -10.0..10.0) <= 0.0: x.floor();
    ceil(x in -10.0..10.0) <= 0.0: x.ceil();
    round(x in -10.0..10.0) <= 0.0: x.round();
    round_ties_even(x in -10.0..10.0) <= 0.0: x.round_ties_even();
    trunc(x in -10.0..10.0) <= 0.0: x.trunc();
    sqrt(x in 0.0..4.0) <= 0.5: x.sqrt(), x.sqrt();
    cbrt(x in -8.0..8.0) <= 2.0: x.cbrt(), x.nth_root(3);
    exp(x in -110.0..90.0) <= 3.0: x.exp(), x.exp();
    exp2(x in -155.0..130.0) <= 3.0: x.exp2(), (x * big(2.0).ln()).exp();
    exp10(x in -20.0..20.0) <= 3.0: 10_f64.powf(x), (x * big(10.0).ln()).exp();
    exp_m1(x in -3.0..3.0) <= 3.0: x.exp_m1(), within(1000.0, x).exp_m1();
    ln(x in 0.0..4.0) <= 3.0: x.ln(), x.ln();
    log2(x in 0.0..4.0) <= 3.0: x.log2(), x.log2();
    log10(x in 0.0..4.0) <= 3.0: x.log10(), x.log10();
    ln_1p(x in -1.0..3.0) <= 2.0: x.ln_1p(), x.ln_1p();
    erf(x in -6.0..6.0) <= 16.0: libm::erf(x), erf(x);
    sin(x in -20.0..20.0) <= 4.0: x.sin(), x.sin();
    cos(x in -20.0..20.0) <= 4.0: x.cos(), x.cos();
    tan(x in -20.0..20.0) <= 5.0: x.tan(), x.tan();
    asin(x in -1.0..1.0) <= 4.0: x.asin(), x.asin();
    acos(x in -1.0..1.0) <= 4.0: x.acos(), x.acos();
    atan(x in -5.0..5.0) <= 5.0: x.atan(), x.atan();
    sinh(x in -5.0..5.0) <= 4.0: x.sinh(), x.sinh();
    cosh(x in -5.0..5.0) <= 4.0: x.cosh(), x.cosh();
    tanh(x in -5.0..5.0) <= 5.0: x.tanh(), within(50.0, x).tanh();
    asinh(x in -5.0..5.0) <= 4.0: without_overflow(x, f64::asinh), x.asinh();
    acosh(x in 1.0..3.0) <= 4.0: without_overflow(x, f64::acosh), x.acosh();
    atanh(x in -1.0..1.0) <= 5.0: x.atanh(), x.atanh();
    powf(x in 0.0..10.0, y in -30.0..30.0) <= 16.0: x.powf(y), x.powf(&y);
    atan2(y in -5.0..5.0, x in -5.0..5.0) <= 6.0: y.atan2(x), y.atan2(&x);
    hypot(x in -5.0..5.0, y in -5.0..5.0) <= 4.0: x.hypot(y), x.hypot(&y);
};
