//! Exact sums against `dashu`'s numbers of unlimited precision.

use std::cmp::Ordering;

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;
use ferrogrid_kernels::exact::{ExactSum, Expansion, LIMBS, deposit};
use ferrogrid_kernels::random::normal_f64;

use crate::{bit_patterns, same};

/// The sum by each route that a CPU, a GPU or several ranks take.
fn by_every_route(values: &[f64]) -> [ExactSum; 5] {
    let [mut single, mut slice, mut registers, mut merged, mut ranks] = [ExactSum::ZERO; 5];
    values.iter().rev().for_each(|&x| single.add(x));
    slice.add_slice(values);

    let mut spill = |x| deposit(x, |limb, increment| registers.limbs[limb] += increment);
    let mut expansion = Expansion::ZERO;
    values.iter().for_each(|&x| expansion.push(x, &mut spill));
    expansion.drain(&mut spill);

    for chunk in values.chunks(values.len() / 3 + 1) {
        let mut part = ExactSum::ZERO;
        part.add_slice(chunk);
        merged.merge(&part);
        part.normalise();
        (0..LIMBS).for_each(|limb| ranks.limbs[limb] += part.limbs[limb]);
    }
    [single, slice, registers, merged, ranks]
}

type Big = FBig<HalfEven>;

fn big(x: f64) -> Big {
    Big::try_from(x).unwrap().with_precision(0).value()
}

/// Asserts that `exact` lies between the midpoints to the neighbours of `found`, and on one of
/// them only if `found` is even. As in IEEE 754, infinity stands for the next power of two.
macro_rules! assert_nearest {
    ($float:ident, $found:expr, $exact:expr) => {
        let found: $float = $found;
        let value = |x: $float| match x.is_finite() {
            true => big(x.into()),
            false => big(x.signum().into()) << $float::MAX_EXP as isize,
        };
        for neighbour in [found.next_down(), found.next_up()] {
            let midpoint = (value(found) + value(neighbour)) >> 1;
            let right = match $exact.cmp(&midpoint) {
                Ordering::Equal => found.to_bits() & 1 == 0,
                side => Some(side) == found.partial_cmp(&neighbour),
            };
            assert!(right || neighbour == found, "{found:e} is not the nearest");
        }
    };
}

/// Checks the rounded sum, and then every further bit by taking each rounded sum away.
fn check(values: &[f64]) {
    let total = values.iter().fold(big(0.0), |sum, &x| sum + big(x));
    for mut sum in by_every_route(values) {
        let mut rest = total.clone();
        loop {
            let nearest = sum.to_f64();
            assert_nearest!(f64, nearest, rest);
            assert_nearest!(f32, sum.to_f32(), rest);
            if nearest == 0.0 || nearest.is_infinite() {
                break;
            }
            sum.add(-nearest);
            rest -= big(nearest);
        }
    }
}

#[test]
fn random_values_of_any_scale_and_spread() {
    for (seed, lowest) in (0..2047).step_by(89).chain([1975, 2040]).enumerate() {
        for spread in [1, 30, 79, 82, 300, 2047] {
            let spread = spread.min(2047 - lowest);
            let values: Vec<f64> = bit_patterns(seed as u64)
                .map(|bits| bits & !(0x7ff << 52) | (lowest + (bits >> 52 & 0x7ff) % spread) << 52)
                .map(f64::from_bits)
                .take(530 + seed)
                .collect();
            check(&values);
        }
    }
}

#[test]
fn long_sums_of_one_sign() {
    check(&[2f64.next_down(); 3000]);
    check(&[(-2f64).next_up(); 3000]);
    check(
        &(0..3000)
            .map(|i| normal_f64(0, i).powi(2))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn cancellation_ties_and_the_ends_of_the_range() {
    let tiny = f64::from_bits(1);
    let cases: [&[f64]; 14] = [
        &[],
        &[1e16, 1.0, -1e16].repeat(700),
        &[1.0, 2f64.powi(-53)],
        &[1.0, 2f64.powi(-53), tiny],
        &[1f64.next_up(), 2f64.powi(-53)],
        &[1.0, 2f64.powi(-24), tiny],
        &[2f64.powi(-150)],
        &[2f64.powi(-150), tiny],
        &[f32::MAX.into(), 2f64.powi(103), -tiny],
        &[f64::MAX, f64::MAX, -f64::MAX],
        &[f64::MAX, 2f64.powi(970)],
        &[f64::MAX, 2f64.powi(970), -tiny],
        &[f64::MAX; 20_000],
        &[f64::MIN_POSITIVE, -tiny],
    ];
    for case in cases {
        check(case);
        check(&case.iter().map(|x| -x).collect::<Vec<_>>());
    }
}

#[test]
fn values_that_are_not_finite() {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let cases = [
        [inf, inf],
        [-inf, f64::MAX],
        [inf, -inf],
        [nan, 1.0],
        [inf, nan],
    ];
    for [a, b] in cases {
        let mut values = [1.0; 600];
        (values[17], values[555]) = (a, b);
        for sum in by_every_route(&values) {
            assert!(
                same(sum.to_f64(), a + b) && same(sum.to_f32().into(), a + b),
                "{a} {b}"
            );
        }
    }
}

#[test]
fn a_full_limb_carries_instead_of_overflowing() {
    let tiny = f64::from_bits(1);
    let mut sum = ExactSum::ZERO;
    sum.limbs[0] = (1 << 62) - 1;
    sum.add(tiny);
    assert_eq!(sum.limbs[..2], [0, 1 << 30]);
    let mut full = ExactSum::ZERO;
    full.limbs[0] = i64::MAX;
    sum.merge(&full);
    assert_eq!(sum.to_f64(), 3.0 * 2f64.powi(62) * tiny);
}
