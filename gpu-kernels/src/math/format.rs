//! What the generic algorithms need to know about `f32` and `f64`.

use crate::Real;

/// A binary floating-point format. Integers are 32 bits wide for both formats, since 64-bit
/// ones take two instructions on the GPU and lack shifts and conversions in AVX2.
pub(crate) trait Format: Real {
    /// Stored bits of the significand.
    const FRACTION_BITS: i32;
    /// How many of those lie in the high word.
    const HIGH_FRACTION_BITS: i32;
    /// The stored exponent of 1.
    const BIAS: i32;
    /// ln 2 minus its nearest value in this format.
    const LN_2_REST: Self;
    /// A Chebyshev fit of (eʳ − 1 − r) / r² for |r| ≤ ln 2 / 2, constant term first.
    const EXP_SERIES: &[Self];
    /// A Chebyshev fit of (2 atanh(s) / s − 2) / s² in s², for |s| ≤ 3 − 2√2.
    const LN_SERIES: &[Self];

    /// The 32 bits that hold the sign and the exponent.
    fn high_word(self) -> i32;
    /// The 32 least significant bits.
    fn low_word(self) -> i32;
    fn with_high_word(self, word: i32) -> Self;
    fn from_i32(n: i32) -> Self;

    /// 2ⁿ, which must be a normal number.
    #[inline(always)]
    fn power_of_two(n: i32) -> Self {
        Self::ZERO.with_high_word(n.wrapping_add(Self::BIAS) << Self::HIGH_FRACTION_BITS)
    }
}

impl Format for f32 {
    const FRACTION_BITS: i32 = 23;
    const HIGH_FRACTION_BITS: i32 = 23;
    const BIAS: i32 = 127;
    const LN_2_REST: f32 = -1.9046542e-9;
    const EXP_SERIES: &[f32] = &[0.5, 0.16666576, 0.041666556, 0.008363179, 0.0013926184];
    const LN_SERIES: &[f32] = &[0.66666687, 0.39988777, 0.29580054];

    #[inline(always)]
    fn high_word(self) -> i32 {
        self.to_bits() as i32
    }

    #[inline(always)]
    fn low_word(self) -> i32 {
        self.to_bits() as i32
    }

    #[inline(always)]
    fn with_high_word(self, word: i32) -> f32 {
        f32::from_bits(word as u32)
    }

    #[inline(always)]
    fn from_i32(n: i32) -> f32 {
        n as f32
    }
}

impl Format for f64 {
    const FRACTION_BITS: i32 = 52;
    const HIGH_FRACTION_BITS: i32 = 20;
    const BIAS: i32 = 1023;
    const LN_2_REST: f64 = 2.3190468138462996e-17;
    const EXP_SERIES: &[f64] = &[
        0.5000000000000001,
        0.16666666666666669,
        0.04166666666662413,
        0.008333333333330062,
        0.0013888888917213717,
        0.00019841269863053618,
        2.4801521295954376e-5,
        2.7557268459997064e-6,
        2.7620088445409746e-7,
        2.510038549551032e-8,
    ];
    const LN_SERIES: &[f64] = &[
        0.666666666666667,
        0.39999999999899444,
        0.2857142862600327,
        0.22222211130259878,
        0.18182889455674947,
        0.15331710618210773,
        0.14616585424888623,
    ];

    #[inline(always)]
    fn high_word(self) -> i32 {
        (self.to_bits() >> 32) as i32
    }

    #[inline(always)]
    fn low_word(self) -> i32 {
        self.to_bits() as i32
    }

    #[inline(always)]
    fn with_high_word(self, word: i32) -> f64 {
        f64::from_bits((word as u64) << 32 | self.to_bits() & 0xffff_ffff)
    }

    #[inline(always)]
    fn from_i32(n: i32) -> f64 {
        f64::from(n)
    }
}

/// The significand of a finite `x`, and the position of its last bit above 2⁻¹⁰⁷⁴.
#[inline(always)]
pub(crate) fn split(x: f64) -> (u64, u32) {
    let exponent = (x.to_bits() >> 52) as u32 & 0x7ff;
    let fraction = x.to_bits() & ((1 << 52) - 1);
    (
        fraction | u64::from(exponent != 0) << 52,
        exponent.saturating_sub(1),
    )
}

/// The reverse of [`split`], for any significand up to 2⁵³.
#[inline(always)]
pub(crate) fn join(significand: u64, position: u32) -> f64 {
    let exponent = position as i32 - 1074;
    let half = exponent >> 1;
    significand as f64 * f64::power_of_two(half) * f64::power_of_two(exponent - half)
}

/// The polynomial with these coefficients, constant term first, at `x`.
///
/// Written without a loop, so that it vectorises even where the optimiser does not unroll.
#[inline(always)]
pub(crate) fn polynomial<T: Real>(x: T, coefficients: &[T]) -> T {
    let degree = coefficients.len() - 1;
    debug_assert!(degree <= 9);
    let mut sum = coefficients[degree];
    macro_rules! horner {
        ($($power:literal)*) => {$(
            if degree > $power {
                sum = sum.mul_add(x, coefficients[$power]);
            }
        )*};
    }
    horner!(8 7 6 5 4 3 2 1 0);
    sum
}
