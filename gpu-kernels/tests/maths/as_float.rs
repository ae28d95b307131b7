//! `AsFloat` against the same generic code on plain floats.

use ferrogrid_kernels::Real;
use ferrogrid_kernels::math::{self, AsFloat};
use num_traits::{Float, FloatConst, FromPrimitive, Inv, MulAdd, Num, Signed, cast};

use crate::{bit_patterns, same};

/// All that has one right answer, so that the standard library must give the same bits.
fn exact<F>(x: F, y: F) -> Vec<f64>
where
    F: Float + FloatConst + FromPrimitive + Signed + Inv<Output = F> + MulAdd<Output = F>,
{
    let (mantissa, exponent, sign) = x.integer_decode();
    #[rustfmt::skip]
    let numbers = [
        x + y, x - y, x * y, x / y, x % y, -x, x.recip(), x.inv(), x.abs(), x.signum(), x.sqrt(),
        x.floor(), x.ceil(), x.round(), x.trunc(), x.fract(), x.copysign(y), x.to_degrees(),
        x.to_radians(), Float::mul_add(x, y, y), MulAdd::mul_add(x, y, x), Signed::abs_sub(&x, &y),
        // The standard library may return either of two zeros.
        x.min(y) + F::zero(), x.max(y) + F::zero(),
        F::one(), F::nan(), F::infinity(), F::neg_infinity(), F::neg_zero(), F::epsilon(),
        F::min_value(), F::min_positive_value(), F::max_value(),
        F::E(), F::FRAC_1_PI(), F::FRAC_1_SQRT_2(), F::FRAC_2_PI(), F::FRAC_2_SQRT_PI(),
        F::FRAC_PI_2(), F::FRAC_PI_3(), F::FRAC_PI_4(), F::FRAC_PI_6(), F::FRAC_PI_8(), F::LN_10(),
        F::LN_2(), F::LOG10_2(), F::LOG10_E(), F::LOG2_10(), F::LOG2_E(), F::PI(), F::SQRT_2(),
        F::TAU(), F::from_f64(0.1).unwrap(), F::from_str_radix("-1.8", 16).ok().unwrap(),
        // In `f32` this rounds down if it is first rounded to `f64`.
        F::from_i64((1 << 60) + (1 << 36) + 1).unwrap(),
    ];
    #[rustfmt::skip]
    let facts = [
        x < y, x.is_zero(), x.is_nan(), x.is_finite(), x.is_infinite(), x.is_normal(),
        x.is_subnormal(), x.is_sign_negative(), x.is_positive(), sign < 0, x.to_u8().is_some(),
    ];
    let integers = [mantissa as i64, exponent.into(), x.to_i64().unwrap_or(7)];
    let numbers = numbers.into_iter().map(|number| cast(number).unwrap());
    numbers
        .chain(facts.map(f64::from))
        .chain(integers.map(|integer| integer as f64))
        .collect()
}

fn samples() -> Vec<f64> {
    let special = [
        0.0,
        -0.0,
        2.5,
        -0.75,
        1e-40,
        1e-310,
        f64::INFINITY,
        f64::NAN,
    ];
    let random = bit_patterns(3).take(30).map(f64::from_bits);
    let moderate = bit_patterns(4)
        .take(30)
        .map(|bits| bits as i64 as f64 / 1e17);
    special.into_iter().chain(random).chain(moderate).collect()
}

#[test]
fn exact_operations_agree_with_those_of_plain_floats() {
    for x in samples() {
        for y in samples() {
            let (a, b) = (x as f32, y as f32);
            let found = [exact(AsFloat(x), AsFloat(y)), exact(AsFloat(a), AsFloat(b))];
            let expected = [exact(x, y), exact(a, b)].concat();
            for (k, (found, expected)) in found.concat().into_iter().zip(expected).enumerate() {
                assert!(same(found, expected), "{k} at {x:e}, {y:e}: {found:e}");
            }
        }
    }
}

#[test]
fn inexact_functions_have_the_bits_of_real() {
    fn check<T: Real>(x: T, y: T) {
        let agree = |found: AsFloat<T>, expected: T| same(found.0.to_f64(), expected.to_f64());
        macro_rules! compare {
            ($($name:ident)+: $arguments:tt) => {$(compare!(@one $name $arguments);)+};
            (@one $name:ident ($($argument:ident),+)) => {
                let found = Float::$name($(AsFloat($argument)),+);
                assert!(agree(found, math::$name($($argument),+)), "{} at {x}", stringify!($name));
            };
        }
        compare!(exp exp2 exp_m1 ln log2 log10 ln_1p cbrt sin cos tan asin acos atan: (x));
        compare!(sinh cosh tanh asinh acosh atanh: (x));
        compare!(powf atan2 hypot: (x, y));
        assert!(agree(AsFloat(x).powi(-5), x.powi(-5)));
        assert!(agree(AsFloat(x).log(AsFloat(y)), x.ln() / y.ln()));
    }
    for pair in samples().windows(2) {
        check(pair[0], pair[1]);
        check(pair[0] as f32, pair[1] as f32);
    }
}

#[test]
fn iterators_fold_and_text_round_trips() {
    let values = [1.5, -2.0, 4.0].map(AsFloat);
    assert_eq!(values.into_iter().sum::<AsFloat<f64>>().0, 3.5);
    assert_eq!(values.into_iter().product::<AsFloat<f64>>().0, -12.0);
    let text = format!("{:.2}", values[0]);
    assert_eq!(text, "1.50");
    assert_eq!(AsFloat::from_str_radix(&text, 10).ok(), Some(values[0]));
}
