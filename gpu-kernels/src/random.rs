//! Random values that depend on a seed and an index alone.
//!
//! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Its key is the seed, and
//! its counter is the index followed by 0 for uniform values or 1 for normal ones, so the two are
//! independent under one seed. These values are the same on every device and in every release.
//! They are not fit for cryptography.
//!
//! ```
//! use ferrogrid_kernels::random::uniform_f64;
//!
//! assert!((0.0..1.0).contains(&uniform_f64(42, 7)));
//! assert_ne!(uniform_f64(42, 7), uniform_f64(42, 8));
//! ```

use crate::math::{self, format::polynomial};

const UNIFORM: u32 = 0;
const NORMAL: u32 = 1;

/// A Chebyshev fit of sin(πt/2) / t in t², for |t| ≤ 1.
const SINE_SERIES: &[f64] = &[
    core::f64::consts::FRAC_PI_2,
    -0.6459640975062462,
    0.07969262624616565,
    -0.004681754135304255,
    0.0001604411847130916,
    -3.5988430204672576e-6,
    5.6921364280986254e-8,
    -6.684416831856085e-10,
    5.87297574479995e-12,
];

/// A uniform value in [0, 1): a multiple of 2⁻⁵³.
#[inline(always)]
pub fn uniform_f64(seed: u64, index: u64) -> f64 {
    let [high, low, ..] = words(seed, index, UNIFORM);
    unit_interval(high, low)
}

/// A uniform value in [0, 1): that of [`uniform_f64`], cut down to a multiple of 2⁻²⁴.
#[inline(always)]
pub fn uniform_f32(seed: u64, index: u64) -> f32 {
    let [high, ..] = words(seed, index, UNIFORM);
    (high >> 8) as f32 * (f32::EPSILON / 2.0)
}

/// A normal value with mean 0 and variance 1, by the Box–Muller transform.
#[inline(always)]
pub fn normal_f64(seed: u64, index: u64) -> f64 {
    let [a, b, c, d] = words(seed, index, NORMAL);
    let radius = math::sqrt(-2.0 * math::ln(1.0 - unit_interval(a, b)));
    // Half a turn gives the sine the same distribution as a whole one. The series is our own
    // so that no update of a dependency can change the stream.
    let t = 2.0 * unit_interval(c, d) - 1.0;
    radius * (t * polynomial(t * t, SINE_SERIES))
}

/// The value of [`normal_f64`], rounded.
#[inline(always)]
pub fn normal_f32(seed: u64, index: u64) -> f32 {
    normal_f64(seed, index) as f32
}

/// The top 53 bits of two words, as a fraction.
#[inline(always)]
fn unit_interval(high: u32, low: u32) -> f64 {
    let bits = (u64::from(high) << 32 | u64::from(low)) >> 11;
    bits as i64 as f64 * (f64::EPSILON / 2.0)
}

#[inline(always)]
fn words(seed: u64, index: u64, stream: u32) -> [u32; 4] {
    let counter = [index as u32, (index >> 32) as u32, stream, 0];
    philox(counter, [seed as u32, (seed >> 32) as u32])
}

#[inline(always)]
fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let first = 0xD251_1F53 * u64::from(counter[0]);
        let second = 0xCD9E_8D57 * u64::from(counter[2]);
        counter = [
            (second >> 32) as u32 ^ counter[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ counter[3] ^ key[1],
            first as u32,
        ];
        key = [
            key[0].wrapping_add(0x9E37_79B9),
            key[1].wrapping_add(0xBB67_AE85),
        ];
    }
    counter
}

#[cfg(test)]
mod tests {
    use super::philox;

    #[test]
    fn philox_gives_the_known_answers_of_random123() {
        assert_eq!(
            philox([0; 4], [0; 2]),
            [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]
        );
        assert_eq!(
            philox([!0; 4], [!0; 2]),
            [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]
        );
        assert_eq!(
            philox(
                [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
                [0xa4093822, 0x299f31d0]
            ),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }
}
