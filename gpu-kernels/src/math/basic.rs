//! Small functions for which neither an instruction nor `libm` gives the result we promise.

use super::format::{Format, join, split};
use super::mul_add;

#[inline(always)]
pub(crate) fn round<T: Format>(x: T) -> T {
    // Adding ½ itself would carry the largest value below ½ up to 1.
    let below_half = T::from_f64(0.5) - T::EPSILON * T::from_f64(0.25);
    (x + below_half.copysign(x)).trunc()
}

#[inline(always)]
pub(crate) fn powi<T: Format>(x: T, n: i32) -> T {
    let mut rest = n.unsigned_abs();
    let mut square = x;
    let mut product = if rest & 1 == 1 { x } else { T::ONE };
    while rest > 1 {
        rest >>= 1;
        square *= square;
        if rest & 1 == 1 {
            product *= square;
        }
    }
    if n < 0 { T::ONE / product } else { product }
}

// `libm` gives a finite value or −∞ for some negative arguments.

#[inline(always)]
pub(crate) fn acosh_single(x: f32) -> f32 {
    if x < 1.0 { f32::NAN } else { libm::acoshf(x) }
}

#[inline(always)]
pub(crate) fn acosh_double(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

// `libm`'s `cbrt` and `fmod` for `f64` count the bits of 64-bit integers, which rust-cuda
// miscompiles.

/// Refines the `f32` root of the significand.
#[inline]
pub(crate) fn cbrt_double(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() {
        return x;
    }
    let lift = if x.abs() < f64::MIN_POSITIVE { 18 } else { 0 };
    let normal = x * f64::power_of_two(3 * lift);
    // The bias is a multiple of 3.
    let third = (normal.abs().high_word() >> f64::HIGH_FRACTION_BITS) / 3 - f64::BIAS / 3;
    let cube = normal.with_high_word(normal.high_word() - ((3 * third) << f64::HIGH_FRACTION_BITS));

    // The root is guess · ∛(1 − excess), and the square of a 24-bit guess is exact.
    let guess = f64::from(libm::cbrtf(cube as f32));
    let square = guess * guess;
    let excess = mul_add(square, guess, -cube) / (square * guess);
    let correction = excess * mul_add(excess, -1.0 / 9.0, -1.0 / 3.0);
    mul_add(guess, correction, guess) * f64::power_of_two(third - lift)
}

/// Long division of the significands. The remainder of two `f32` values is an `f32`.
#[inline]
pub(crate) fn remainder<T: Format>(x: T, y: T) -> T {
    if x.abs() < y.abs() {
        return x;
    }
    if !x.is_finite() || y.is_nan() || y == T::ZERO {
        return T::NAN;
    }
    let (dividend, mut position) = split(x.to_f64());
    let (divisor, last) = split(y.to_f64());
    let mut rest = dividend % divisor;
    while position > last {
        let step = (position - last).min(u64::BITS - f64::MANTISSA_DIGITS);
        rest = (rest << step) % divisor;
        position -= step;
    }
    T::from_f64(join(rest, last)).copysign(x)
}
