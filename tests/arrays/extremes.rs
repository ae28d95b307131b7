//! Results that fit, though the plain formula would overflow or underflow on the way to them.
//!
//! Operands are small whole numbers times powers of two, so the right results are known exactly.

use ferrogrid::Result;
use ferrogrid::prelude::*;
use libm::{scalbn, scalbnf};

use crate::support::*;

/// From the least subnormal to near the largest value, with both edges of the range of squares.
const EXPONENTS: [i32; 11] = [-1074, -1030, -700, -540, -513, -30, 0, 509, 512, 800, 1020];

#[test]
fn norms_scale_with_their_operand_on_every_path() -> Result<()> {
    for exponent in EXPONENTS {
        let times = |x: f64| scalbn(x, exponent);
        let a = vector(&[2.0, -4.0, 5.0, 6.0].map(times));
        let z = vector(&[
            C64::new(times(2.0), times(-4.0)),
            C64::new(times(5.0), times(6.0)),
        ]);
        assert_eq!(
            [a.norm_l2()?, z.norm_l2()?],
            [times(9.0); 2],
            "2^{exponent}"
        );

        // These need more words than one pass holds.
        let all = [
            Reduction::norm_l2(&a),
            Reduction::rms(&a),
            Reduction::rms(2.0 * &a),
        ];
        assert_eq!(reduce_all(all)?, [9.0, 4.5, 9.0].map(times), "2^{exponent}");

        let mut result = Tensor::zeros(&device(), [])?;
        Reduction::rms(&a).eval_into(&mut result)?;
        assert_eq!(result.to_vec()?, [times(4.5)], "2^{exponent}");
    }
    Ok(())
}

#[test]
fn each_result_along_an_axis_has_its_own_range() -> Result<()> {
    let sizes = EXPONENTS.map(|exponent| scalbn(3.0, exponent));
    let row = vector(&sizes);
    // The longer axis is cut into parts, which a second pass merges.
    for (len, root) in [(16, 4.0), (1 << 14, 128.0)] {
        let a = row
            .insert_axis(0)
            .broadcast([len, sizes.len()])
            .to_tensor()?;
        assert_eq!(Reduction::rms(&a).eval_axis(0)?.to_vec()?, sizes);
        assert_eq!(a.transpose().to_tensor()?.mean_axis(1)?.to_vec()?, sizes);
        let norms = Reduction::norm_l2(&a).eval_axis(0)?.to_vec()?;
        assert_eq!(norms, sizes.map(|size| size * root));
    }
    Ok(())
}

#[test]
fn means_of_the_largest_values_fit() -> Result<()> {
    let most = f64::MAX;
    assert_eq!(vector(&[most; 2]).mean()?, most);
    assert_eq!(vector(&[most; 4]).rms()?, most);
    assert_eq!(vector(&[most, most, -most, -most]).mean()?, 0.0);
    assert_eq!(vector(&[f32::MAX; 4]).rms()?, f32::MAX);

    let z = C64::new(-most, 5e-324);
    let (pair, mut result) = (vector(&[z; 2]), Tensor::zeros(&device(), [])?);
    Reduction::mean(&pair).eval_into(&mut result)?;
    assert_eq!([pair.mean()?, result.get([])?], [z; 2]);
    Ok(())
}

#[test]
fn ordinary_norms_have_the_bits_of_the_plain_formula() -> Result<()> {
    let a = vector(&noise::<f64>(5000, 1));
    assert_eq!(a.norm_l2()?, a.sum_squares()?.sqrt());
    assert_eq!(a.rms()?, (a.sum_squares()? / 5000.0).sqrt());
    assert_eq!(a.mean()?, a.sum()? / 5000.0);
    Ok(())
}

#[test]
fn what_does_not_fit_is_still_infinite_or_nan() -> Result<()> {
    assert_eq!(vector(&[f64::MAX; 2]).norm_l2()?, f64::INFINITY);
    assert_eq!(vector(&[1.0, f64::NEG_INFINITY]).rms()?, f64::INFINITY);
    assert_eq!(vector(&[1.0, f64::NEG_INFINITY]).mean()?, f64::NEG_INFINITY);
    assert!(vector(&[1e300, f64::NAN]).norm_l2()?.is_nan());
    assert_eq!(vector(&[0.0; 3]).norm_l2()?, 0.0);
    Ok(())
}

macro_rules! complex_tests {
    ($module:ident, $float:ident, $scalbn:ident) => {
        mod $module {
            use super::*;

            type C = Complex<$float>;

            fn number(re: $float, im: $float, exponent: i32) -> C {
                C::new($scalbn(re, exponent), $scalbn(im, exponent))
            }

            #[test]
            fn quotients_scale_with_their_operands() {
                let least = $float::MIN_EXP - $float::MANTISSA_DIGITS as i32;
                let most = $float::MAX_EXP - 3;
                let exponents = [least, least + 9, least / 2, 0, most / 2, most];
                for (m, n) in exponents
                    .into_iter()
                    .flat_map(|m| exponents.map(|n| (m, n)))
                {
                    // (7 + 6i) / (2 + i) = 4 + i.
                    let (a, b) = (
                        vector(&[number(7.0, 6.0, m)]),
                        vector(&[number(4.0, 2.0, n)]),
                    );
                    let expected = number(2.0, 0.5, m - n);
                    if expected.is_finite() {
                        assert_eq!(values(&a / &b), [expected], "2^{m} over 2^{n}");
                    }
                }
                for exponent in exponents {
                    let z = vector(&[number(3.0, -4.0, exponent)]);
                    assert_eq!(values(z.abs()), [$scalbn(5.0, exponent)]);
                }
            }

            #[test]
            fn the_largest_values_divide() {
                let z = vector(&[C::new($float::MAX, $float::MAX)]);
                assert_eq!(values(&z / &z), [C::new(1.0, 0.0)]);
                let top = $float::MAX_EXP - 1;
                let z = vector(&[number(1.0, 1.0, top), number(1.0, 1.0, -top)]);
                assert_eq!(
                    values(z.recip()),
                    [number(0.5, -0.5, -top), number(0.5, -0.5, top)]
                );
            }
        }
    };
}

complex_tests!(single, f32, scalbnf);
complex_tests!(double, f64, scalbn);

#[test]
fn a_small_part_of_a_quotient_survives_beside_a_large_one() {
    // With powers of two so far apart, each part of the quotient is one term of
    // (a + bi)(c − di) / c².
    let number = |[re, im]: [i32; 2]| C64::new(scalbn(1.0, re), scalbn(1.0, im));
    for (a, b, expected) in [
        ([1023, -1023], [677, -677], number([346, -1008]).conj()),
        ([-71, 1021], [1001, -323], number([-1072, 20])),
        ([-622, -1071], [-343, -900], number([-279, -728])),
    ] {
        assert_eq!(values(vector(&[number(a)]) / number(b)), [expected]);
    }
}

#[test]
fn ranges_may_be_longer_than_the_largest_value() -> Result<()> {
    let device = &device();
    let wide = Tensor::linspace(device, -1e308, 1e308, 3)?;
    assert_eq!(wide.to_vec()?, [-1e308, 0.0, 1e308]);
    let ends = Tensor::linspace(device, f64::MAX, f64::MIN, 2)?;
    assert_eq!(ends.to_vec()?, [f64::MAX, f64::MIN]);

    let steps = [-3.0, -2.0, -1.0, 0.0, 1.0, 2.0];
    let step = scalbn(1.0, 1022);
    let double = Tensor::arange(device, -3.0 * step, 3.0 * step, step)?;
    assert_eq!(double.to_vec()?, steps.map(|k| k * step));
    let step = scalbnf(1.0, 126);
    let single = Tensor::arange(device, -3.0 * step, 3.0 * step, step)?;
    assert_eq!(single.to_vec()?, steps.map(|k| k as f32 * step));
    Ok(())
}

#[test]
fn a_range_may_be_far_shorter_than_its_step_or_have_subnormal_ones() -> Result<()> {
    assert_eq!(
        Tensor::arange(&device(), 0.0, 1e-300, 1e300)?.to_vec()?,
        [0.0]
    );
    // The step is a third of the least subnormal.
    let fine = Tensor::linspace(&device(), 0.0, f64::from_bits(2), 7)?;
    assert_eq!(fine.to_vec()?, [0, 0, 1, 1, 1, 2, 2].map(f64::from_bits));
    Ok(())
}
