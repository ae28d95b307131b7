//! Exponentials, without branches: eˣ = 2ᵏ eʳ, with k an integer and |r| ≤ ln 2 / 2.

use core::f64::consts::{LN_2, LN_10, LOG2_E};

use super::format::{Format, polynomial};

#[inline(always)]
pub(crate) fn exp<T: Format>(x: T) -> T {
    let x = saturate(x);
    let shifted = x.mul_add(T::from_f64(LOG2_E), rounder());
    let k = shifted - rounder();
    let r = k.mul_add(-T::from_f64(LN_2), x);
    let r = k.mul_add(-T::LN_2_REST, r);
    scaled_exp(r, shifted.low_word())
}

#[inline(always)]
pub(crate) fn exp2<T: Format>(x: T) -> T {
    let x = saturate(x);
    let shifted = x + rounder();
    let fraction = x - (shifted - rounder());
    let r = fraction.mul_add(T::from_f64(LN_2), fraction * T::LN_2_REST);
    scaled_exp(r, shifted.low_word())
}

// `libm`'s own `exp10` is more than 3 ULP off in places.

#[inline(always)]
pub(crate) fn exp10_single(x: f32) -> f32 {
    exp(f64::from(x) * LN_10) as f32
}

#[inline(always)]
pub(crate) fn exp10_double(x: f64) -> f64 {
    libm::pow(10.0, x)
}

/// Limits |x| to where `exp` and `exp2` have long overflowed or vanished. NaN passes through.
#[inline(always)]
fn saturate<T: Format>(x: T) -> T {
    let limit = T::from_i32(T::BIAS + T::FRACTION_BITS + 2);
    if x.abs() > limit {
        limit.copysign(x)
    } else {
        x
    }
}

/// Adding this rounds a small value to an integer, and leaves that integer in the low bits.
#[inline(always)]
fn rounder<T: Format>() -> T {
    T::from_f64(1.5) * T::power_of_two(T::FRACTION_BITS)
}

/// 2ᵏ eʳ, where `word` is the low word of k plus the [`rounder`].
#[inline(always)]
fn scaled_exp<T: Format>(r: T, word: i32) -> T {
    let k = word.wrapping_sub(rounder::<T>().low_word());
    let series = polynomial(r, T::EXP_SERIES)
        .mul_add(r, T::ONE)
        .mul_add(r, T::ONE);
    // In two halves both factors are normal, and the last product rounds a subnormal once.
    let half = k >> 1;
    series * T::power_of_two(half) * T::power_of_two(k - half)
}
