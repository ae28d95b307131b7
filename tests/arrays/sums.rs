//! How accurate and how repeatable sums are.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::*;

#[test]
fn many_f32_values_do_not_stall_the_sum() -> Result<()> {
    let tenths = Tensor::full(&device(), [1 << 26], 0.1_f32)?;
    let exact = f64::from(0.1_f32) * f64::from(1 << 26);
    assert!((f64::from(tenths.sum()?) / exact - 1.0).abs() < 1e-6);
    assert_eq!(f64::from(tenths.sum_reproducible()?), exact);
    Ok(())
}

#[test]
fn a_default_sum_is_the_same_every_time() -> Result<()> {
    for shape in [[33, 31], [2053, 1031]] {
        let (a, _) = pair::<f64, 2>(shape, 1);
        let inner = a.slice(s![1..-1, 1..-1]);
        let sums = || Ok::<_, ferrogrid::Error>((inner.sum()?, inner.sum_axis(1)?.to_vec()?));
        let first = sums()?;
        for _ in 0..repeats().max(10) {
            assert_eq!(sums()?, first);
        }
    }
    Ok(())
}

#[test]
fn the_reproducible_sum_is_the_rounded_exact_sum_in_any_layout() -> Result<()> {
    // Multiples of 2⁻⁴⁰ below 2⁶⁰, whose sum an `i128` holds exactly.
    let shape = [131, 127, 129];
    let count = shape.iter().product();
    let values: Vec<f64> = noise::<f64>(count, 2)
        .into_iter()
        .zip(noise::<u8>(count, 3))
        .map(|(x, shift)| (x * 2_f64.powi(50)).round() * 2_f64.powi(i32::from(shift % 48) - 40))
        .collect();
    let exact: i128 = values.iter().map(|x| (x * 2_f64.powi(40)) as i128).sum();
    let expected = exact as f64 * 2_f64.powi(-40);
    assert_ne!(
        values.iter().sum::<f64>(),
        expected,
        "the data must be hard to sum"
    );

    for device in [device(), Device::cpu()] {
        let a = Tensor::from_slice(&device, shape, &values)?;
        let padded = Tensor::builder(&device, shape)
            .order(Order::RowMajor)
            .align_rows(3)
            .from_expr(&a)?;
        for view in [
            a.view(),
            a.slice(s![..;-1, .., ..;-1]),
            a.permute([1, 2, 0]),
            padded.view(),
        ] {
            assert_eq!(view.sum_reproducible()?, expected);
        }
        assert_eq!((&a * -4.0).sum_reproducible()?, -4.0 * expected);
    }
    Ok(())
}

#[test]
fn the_reproducible_sum_survives_cancellation_over_the_whole_range() -> Result<()> {
    assert_eq!(
        vector(&[1e16, 1.0, -1e16].repeat(100_001)).sum_reproducible()?,
        100_001.0
    );

    let scales = (-1070..1020)
        .cycle()
        .map(|exponent| 2_f64.powf(exponent.into()));
    let mut values: Vec<f64> = noise::<f64>(200_000, 4)
        .iter()
        .zip(scales)
        .map(|(x, s)| x * s)
        .collect();
    values.extend([f64::MAX; 50]);
    let negated: Vec<f64> = values.iter().map(|x| -x).collect();
    let tiny = f64::from_bits(3);
    assert_eq!(
        vector(&[&values[..], &[tiny], &negated].concat()).sum_reproducible()?,
        tiny
    );
    Ok(())
}

#[test]
fn the_reproducible_sum_rounds_once_and_follows_ieee_at_infinity() -> Result<()> {
    // By way of `f64` the last term would be lost, and the tie would go down to 1.
    let just_past_a_tie = vector(&[1.0, 2_f32.powi(-24), 2_f32.powi(-100)]);
    assert_eq!(just_past_a_tie.sum_reproducible()?, 1_f32.next_up());
    let (max, inf) = (f64::MAX, f64::INFINITY);
    for (terms, expected) in [
        ([max, max], inf),
        ([-inf, max], -inf),
        ([inf, -inf], f64::NAN),
    ] {
        assert_same(&[vector(&terms).sum_reproducible()?], &[expected]);
    }
    Ok(())
}
