//! The true value of each function, and how far a result is from it.
//!
//! `f32` results are compared with the platform's `f64` functions, and `f64` results with
//! `dashu`'s arbitrary-precision ones.

use dashu_float::FBig;
use dashu_float::ops::Abs;
use dashu_float::round::mode::HalfEven;
use ferrogrid::Real;

pub type Big = FBig<HalfEven>;

/// Bits of the arbitrary-precision reference: 43 more than an `f64` has.
const PRECISION: usize = 96;

pub fn big(x: f64) -> Big {
    let exact = Big::try_from(x).expect("only finite values reach the precise reference");
    exact.with_precision(PRECISION).value()
}

/// Two ways to the true value. Functions of one argument ignore the second.
pub struct Reference {
    /// Good to about an ULP of `f64`, and right for zeros, infinities and NaN.
    pub coarse: fn(f64, f64) -> f64,
    /// For finite arguments and results. Absent where `coarse` is exact.
    pub precise: Option<fn(Big, Big) -> Big>,
}

impl Reference {
    /// The error of `found` in units in the last place of the true value. A wrong NaN, or a
    /// wrong sign of zero, counts as infinite.
    pub fn error<T: Real>(&self, arguments: [T; 2], found: T) -> f64 {
        let [x, y] = arguments.map(T::to_f64);
        let (coarse, found) = ((self.coarse)(x, y), found.to_f64());
        if coarse.is_nan() || found.is_nan() {
            return if coarse.is_nan() == found.is_nan() {
                0.0
            } else {
                f64::INFINITY
            };
        }
        if coarse.is_sign_negative() != found.is_sign_negative() {
            return f64::INFINITY;
        }
        let ordinary = [x, y, coarse, found]
            .iter()
            .all(|v| v.is_finite() && *v != 0.0);
        match self.precise {
            Some(precise) if ordinary && size_of::<T>() == size_of::<f64>() => {
                precise_error(found, precise(big(x), big(y)))
            }
            _ => coarse_error::<T>(found.abs(), coarse.abs()),
        }
    }
}

fn coarse_error<T: Real>(found: f64, exact: f64) -> f64 {
    if found == exact || (found.is_infinite() && exact > T::MAX.to_f64()) {
        return 0.0;
    }
    let in_range = exact.clamp(T::MIN_POSITIVE.to_f64(), T::MAX.to_f64());
    let power_of_two = f64::from_bits(in_range.to_bits() >> 52 << 52);
    (found - exact).abs() / (power_of_two * T::EPSILON.to_f64())
}

fn precise_error(found: f64, exact: Big) -> f64 {
    let leading_bit = exact.repr().exponent() + exact.repr().digits() as isize - 1;
    let last_place = leading_bit.max(-1022) - 52;
    ((big(found) - exact).abs() >> last_place).to_f64().value()
}

/// Limits the argument of a function that has reached its asymptote at ±`limit`.
pub fn within(limit: f64, x: Big) -> Big {
    x.clamp(big(-limit), big(limit))
}

/// erf x = (2/√π) exp(−x²) Σ 2ⁿ x²ⁿ⁺¹ / (2n + 1)!!, whose terms all have one sign.
pub fn erf(x: Big) -> Big {
    let x = within(8.0, x);
    let square = &x * &x;
    let (mut term, mut sum) = (x.clone(), x);
    for n in 1_u32.. {
        term = term * &square * 2_u32 / (2 * n + 1);
        let next = &sum + &term;
        if next == sum {
            break;
        }
        sum = next;
    }
    sum * (-square).exp() * 2_u32 / Big::pi(PRECISION).sqrt()
}

/// The standard library's `asinh` and `acosh` overflow long before their results do.
pub fn without_overflow(x: f64, function: fn(f64) -> f64) -> f64 {
    const LARGE: f64 = 1e100;
    if x.abs() > LARGE {
        function(LARGE.copysign(x)) + (x.abs() / LARGE).ln().copysign(x)
    } else {
        function(x)
    }
}
