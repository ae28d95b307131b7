//! Exact sums of `f64` values, which therefore do not depend on the order of the terms.
//!
//! Every finite `f64` is a whole multiple of 2⁻¹⁰⁷⁴. A sum is that multiple in base 2³², least
//! significant digit first, with each digit in an `i64` so that carries can wait.

use crate::math::format::{Format, join, split};

const DIGIT_BITS: usize = 32;
const DIGIT_MASK: i64 = (1 << DIGIT_BITS) - 1;
/// One value reaches into 66 digits. One more takes the carries of any number of terms.
const DIGITS: usize = 67;
const NANS: usize = DIGITS;
const POSITIVE_INFINITIES: usize = DIGITS + 1;
const NEGATIVE_INFINITIES: usize = DIGITS + 2;

/// The words of a sum: its digits, then the counts of NaN, +∞ and −∞.
pub const LIMBS: usize = DIGITS + 3;

/// 2⁹⁶⁰: no number of smaller values that a machine can hold overflows a floating-point sum.
const HUGE: f64 = f64::from_bits((1023 + 960) << 52);

/// Splits `x` into at most three calls of `add(limb, increment)`, with `limb < LIMBS`.
///
/// Increments are below 2³² in size, so a limb has room for 2³¹ of them.
#[inline(always)]
pub fn deposit(x: f64, mut add: impl FnMut(usize, i64)) {
    let negative = x.is_sign_negative();
    if !x.is_finite() {
        let infinities = if negative {
            NEGATIVE_INFINITIES
        } else {
            POSITIVE_INFINITIES
        };
        return add(if x.is_nan() { NANS } else { infinities }, 1);
    }
    let (significand, position) = split(x);
    let position = position as usize;
    let (first, shift) = (position / DIGIT_BITS, position % DIGIT_BITS);
    let upper = (significand >> (DIGIT_BITS - shift)) as i64;
    let mut add_digit = |limb, digit: i64| {
        if digit != 0 {
            add(limb, if negative { -digit } else { digit });
        }
    };
    add_digit(first, (significand << shift) as i64 & DIGIT_MASK);
    add_digit(first + 1, upper & DIGIT_MASK);
    add_digit(first + 2, upper >> DIGIT_BITS);
}

/// A running sum in three registers. Its terms and all that it has spilled add up, exactly, to
/// all that was pushed. Values of similar size seldom spill.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expansion {
    terms: [f64; 3],
}

impl Expansion {
    /// The empty sum.
    pub const ZERO: Self = Self { terms: [0.0; 3] };

    /// Adds `x`, and calls `spill` at most once with what does not fit.
    #[inline(always)]
    pub fn push(&mut self, x: f64, mut spill: impl FnMut(f64)) {
        let mut rest = x;
        if x.abs() < HUGE {
            for term in &mut self.terms {
                (*term, rest) = two_sum(*term, rest);
            }
        }
        if rest != 0.0 {
            spill(rest);
        }
    }

    /// Spills all that is held, and leaves the empty sum.
    #[inline(always)]
    pub fn drain(&mut self, mut spill: impl FnMut(f64)) {
        for term in core::mem::take(&mut self.terms) {
            if term != 0.0 {
                spill(term);
            }
        }
    }

    /// The values held, for passing to another thread's [`push`](Self::push).
    #[inline(always)]
    pub fn terms(&self) -> [f64; 3] {
        self.terms
    }
}

/// The rounded sum and its rounding error.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// An exact sum of any number of values.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ExactSum {
    /// The totals of the increments that [`deposit`] makes.
    pub limbs: [i64; LIMBS],
}

impl Default for ExactSum {
    fn default() -> Self {
        Self::ZERO
    }
}

impl ExactSum {
    /// The empty sum.
    pub const ZERO: Self = Self { limbs: [0; LIMBS] };

    /// Adds one value.
    #[inline]
    pub fn add(&mut self, x: f64) {
        deposit(x, |limb, increment| {
            self.limbs[limb] += increment;
            if self.limbs[limb].unsigned_abs() >= 1 << 62 {
                self.normalise();
            }
        });
    }

    /// Adds many values. Inlined, so that it is vectorised for the caller's processor.
    #[inline(always)]
    pub fn add_slice(&mut self, values: &[f64]) {
        let (rows, rest) = values.as_chunks::<LANES>();
        for block in rows.chunks(BLOCK / LANES) {
            match condense(block) {
                Some(parts) => self.add_each(&parts),
                None => self.add_each(block.as_flattened()),
            }
        }
        self.add_each(rest);
    }

    fn add_each(&mut self, values: &[f64]) {
        values.iter().for_each(|&x| self.add(x));
    }

    /// Adds another sum.
    pub fn merge(&mut self, other: &Self) {
        let mut other = *other;
        other.normalise();
        self.normalise();
        for (limb, addend) in self.limbs.iter_mut().zip(other.limbs) {
            *limb += addend;
        }
    }

    /// Propagates the carries, after which up to 2³¹ sums can be added limb by limb. The last
    /// digit takes the sign.
    #[inline]
    pub fn normalise(&mut self) {
        let mut carry = 0;
        for limb in &mut self.limbs[..DIGITS - 1] {
            let low = (*limb & DIGIT_MASK) + carry;
            carry = (*limb >> DIGIT_BITS) + (low >> DIGIT_BITS);
            *limb = low & DIGIT_MASK;
        }
        self.limbs[DIGITS - 1] += carry;
    }

    /// The nearest `f64`, ties to even. A sum of exactly zero is +0.
    #[inline]
    pub fn to_f64(&self) -> f64 {
        self.rounded::<f64>()
    }

    /// The nearest `f32`, ties to even: rounded once, not by way of the nearest `f64`.
    #[inline]
    pub fn to_f32(&self) -> f32 {
        self.rounded::<f32>() as f32
    }

    /// [`to_f32`](Self::to_f32) as an `f64` if `is_single`, and else [`to_f64`](Self::to_f64).
    #[inline]
    pub fn to_precision(&self, is_single: bool) -> f64 {
        match is_single {
            true => self.to_f32().into(),
            false => self.to_f64(),
        }
    }

    /// The sum, rounded to the precision of `T`.
    #[inline]
    fn rounded<T: Format>(mut self) -> f64 {
        let seen = |counter: usize| self.limbs[counter] != 0;
        match (
            seen(NANS),
            seen(POSITIVE_INFINITIES),
            seen(NEGATIVE_INFINITIES),
        ) {
            (false, false, false) => {}
            (false, true, false) => return f64::INFINITY,
            (false, false, true) => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        self.normalise();
        let negative = self.limbs[DIGITS - 1] < 0;
        if negative {
            self.limbs.iter_mut().for_each(|limb| *limb = -*limb);
            self.normalise();
        }
        let magnitude = round_digits::<T>(&self.limbs[..DIGITS]);
        if negative { -magnitude } else { magnitude }
    }
}

/// Rounds the normalised digits of a sum that is not negative.
#[inline]
fn round_digits<T: Format>(digits: &[i64]) -> f64 {
    let Some(top) = digits.iter().rposition(|&digit| digit != 0) else {
        return 0.0;
    };
    if top == DIGITS - 1 {
        return f64::INFINITY;
    }
    // Positions count bits upwards from 2⁻¹⁰⁷⁴. `last` is that of the result's last bit.
    let leading = (top * DIGIT_BITS) as i32 + (digits[top] as u32).ilog2() as i32;
    let smallest_subnormal = 1075 - T::BIAS - T::FRACTION_BITS;
    let last = (leading - T::FRACTION_BITS).max(smallest_subnormal);

    // The bits from two below `last` upwards; the lowest also stands for all that lie beneath.
    let mut window = 0_u64;
    for (index, &digit) in digits[..=top].iter().enumerate() {
        let shift = (index * DIGIT_BITS) as i32 - (last - 2);
        let down = (-shift).clamp(0, 63);
        let kept = digit as u64 >> down;
        window |= kept << shift.max(0) | u64::from(kept << down != digit as u64);
    }
    let nearest_even = (window + 1 + (window >> 2 & 1)) >> 2;
    join(nearest_even, last as u32)
}

const LANES: usize = 8;
const BLOCK_BITS: i32 = 9;
const BLOCK: usize = 1 << BLOCK_BITS;

/// Three values with the same sum as a block, if 132 bits hold all of the block's bits.
///
/// An accumulator that starts far above every value stays in one binade, so that adding to it
/// splits a value exactly at a fixed bit. What is cut off goes on to the next, smaller one.
#[inline(always)]
fn condense(block: &[[f64; LANES]]) -> Option<[f64; 3]> {
    let mut largest = [0.0; LANES];
    for row in block {
        for lane in 0..LANES {
            let size = row[lane].abs();
            largest[lane] = if size > largest[lane] {
                size
            } else {
                largest[lane]
            };
        }
    }
    let largest = largest.into_iter().fold(0.0, f64::max);
    if largest >= HUGE {
        return None;
    }
    let bound = (largest.to_bits() >> 52) as i32 - 1022;
    let starts = [0, 1, 2].map(|level| {
        let exponent = bound + BLOCK_BITS - level * (53 - BLOCK_BITS);
        1.5 * f64::power_of_two(exponent.max(-1022))
    });

    let mut sums = starts.map(|start| [start; LANES]);
    let mut lost = [0_u64; LANES];
    for row in block {
        let mut rest = *row;
        for level in &mut sums {
            for lane in 0..LANES {
                let sum = level[lane] + rest[lane];
                rest[lane] -= sum - level[lane];
                level[lane] = sum;
            }
        }
        for lane in 0..LANES {
            lost[lane] |= rest[lane].to_bits();
        }
    }
    let exact = lost.iter().all(|bits| bits << 1 == 0);
    exact.then(|| [0, 1, 2].map(|level| sums[level].iter().map(|sum| sum - starts[level]).sum()))
}
