//! Branch-free logarithms: x = 2ᵏ (1 + f), with 1 + f between √½ and √2.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::format::{Format, polynomial};

#[inline(always)]
pub(crate) fn ln<T: Format>(x: T) -> T {
    let (k, f, tail) = reduce(x);
    let small = k.mul_add(T::LN_2_REST, tail) + f;
    with_special_cases(x, k.mul_add(T::from_f64(LN_2), small))
}

#[inline(always)]
pub(crate) fn log2<T: Format>(x: T) -> T {
    let (k, f, tail) = reduce(x);
    let log2_e = T::from_f64(LOG2_E);
    with_special_cases(x, f.mul_add(log2_e, tail * log2_e) + k)
}

/// Gives k, f and ln(1 + f) − f for a positive finite `x`.
#[inline(always)]
fn reduce<T: Format>(x: T) -> (T, T, T) {
    let lift = if x < T::MIN_POSITIVE {
        T::FRACTION_BITS
    } else {
        0
    };
    let normal = x * T::power_of_two(lift);
    let word = normal.high_word();
    let k = word.wrapping_sub(T::from_f64(FRAC_1_SQRT_2).high_word()) >> T::HIGH_FRACTION_BITS;
    let f = normal.with_high_word(word.wrapping_sub(k << T::HIGH_FRACTION_BITS)) - T::ONE;

    // ln(1 + f) = 2 atanh(s) = 2s + s³ P(s²), and 2s = f − sf.
    let s = f / (f + T::from_f64(2.0));
    let square = s * s;
    let tail = s * polynomial(square, T::LN_SERIES).mul_add(square, -f);
    (T::from_i32(k - lift), f, tail)
}

#[inline(always)]
fn with_special_cases<T: Format>(x: T, ordinary: T) -> T {
    let positive = if x < T::INFINITY { ordinary } else { x };
    let other = if x == T::ZERO { -T::INFINITY } else { T::NAN };
    if x > T::ZERO { positive } else { other }
}
