//! Small functions for which neither an instruction nor `libm` gives the result we promise.

use super::format::Format;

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
