//! The functions that are written here, against the standard library. The `ulp` example
//! measures the whole table against a more precise reference.

use ferrogrid_kernels::{Real, math};

use crate::{bit_patterns, same};

macro_rules! suite {
    ($module:ident, $float:ident) => {
        mod $module {
            use super::*;

            /// Special values, their neighbours, and the edges of overflow and underflow.
            fn edges() -> Vec<$float> {
                let (tiny, huge) = ($float::from_bits(1), $float::MAX);
                let normal = $float::MIN_POSITIVE;
                let whole = 1.0 / $float::EPSILON;
                [
                    0.0,
                    0.5,
                    1.0,
                    1.5,
                    2.5,
                    whole,
                    whole / 2.0,
                    $float::INFINITY,
                    $float::NAN,
                ]
                .into_iter()
                .chain(
                    [tiny, normal, huge]
                        .into_iter()
                        .flat_map(|x| [x, x.ln(), x.log2()]),
                )
                .flat_map(|x| [x, x.next_up(), x.next_down()])
                .flat_map(|x| [x, -x])
                .collect()
            }

            fn inputs() -> impl Iterator<Item = $float> {
                let patterns = bit_patterns(1).map(|bits| $float::from_bits(bits as _));
                let sweep = (-20_000..20_000).flat_map(|i| [0.0551, 1e-4].map(|h| i as $float * h));
                patterns.take(40_000).chain(sweep).chain(edges())
            }

            fn assert_within(steps: u8, ours: fn($float) -> $float, std: fn($float) -> $float) {
                for x in inputs() {
                    let (found, expected) = (ours(x), std(x));
                    let near = found.is_finite()
                        && expected.is_finite()
                        && found.to_bits().abs_diff(expected.to_bits()) <= steps.into();
                    assert!(
                        near || same(found.into(), expected.into()),
                        "{x:e} gave {found:e}, not {expected:e}"
                    );
                }
            }

            #[test]
            fn exponentials_and_logarithms_are_close_everywhere() {
                assert_within(1, math::exp, $float::exp);
                assert_within(1, math::exp2, $float::exp2);
                assert_within(1, math::ln, $float::ln);
                assert_within(2, math::log2, $float::log2);
            }

            #[test]
            fn powers_of_two_are_exact() {
                let mut power = $float::from_bits(1);
                let mut n = ($float::MIN_EXP - $float::MANTISSA_DIGITS as i32) as $float;
                while power.is_finite() {
                    assert_eq!((math::exp2(n), math::log2(power)), (power, n));
                    (power, n) = (2.0 * power, n + 1.0);
                }
                assert_eq!(math::exp::<$float>(0.0), 1.0);
                assert_eq!(math::ln::<$float>(1.0).to_bits(), 0);
            }

            #[test]
            fn powers_of_ten_are_exact() {
                for n in 0..=10 {
                    let power = 10_u64.pow(n) as $float;
                    assert_eq!(math::exp10(n as $float), power);
                    assert_eq!(math::log10(power), n as $float);
                }
            }

            #[test]
            fn cube_roots_are_close_and_exact_for_cubes() {
                assert_within(1, math::cbrt, $float::cbrt);
                for root in (-255..=255).map(|n| n as $float / 16.0) {
                    assert_eq!(math::cbrt(root * root * root), root);
                }
            }

            #[test]
            fn remainders_are_exact() {
                for (a, b) in inputs().zip(inputs().skip(7)) {
                    assert!(same(a.remainder(b).into(), (a % b).into()), "{a:e} {b:e}");
                }
            }

            #[test]
            fn round_takes_halves_away_from_zero() {
                assert_within(0, math::round, $float::round);
            }

            #[test]
            fn acosh_is_nan_below_one() {
                assert!(
                    inputs()
                        .filter(|&x| x < 1.0)
                        .all(|x| math::acosh(x).is_nan())
                );
            }

            #[test]
            fn minimum_maximum_and_remainder_follow_ieee() {
                let edges = edges();
                for (&a, &b) in edges.iter().flat_map(|a| edges.iter().map(move |b| (a, b))) {
                    let mut sorted = [a, b];
                    sorted.sort_by($float::total_cmp);
                    if a.is_nan() || b.is_nan() {
                        sorted = [$float::NAN; 2];
                    }
                    assert!(
                        same(math::minimum(a, b).into(), sorted[0].into()),
                        "{a} {b}"
                    );
                    assert!(
                        same(math::maximum(a, b).into(), sorted[1].into()),
                        "{a} {b}"
                    );
                    assert!(same(a.remainder(b).into(), (a % b).into()), "{a} {b}");
                }
            }

            #[test]
            fn integer_powers() {
                for n in 0..=15 {
                    let exact = (-3_i32).pow(n) as $float;
                    assert_eq!(math::powi(-3.0, n as i32), exact);
                    assert_eq!(math::powi(-3.0, -(n as i32)), 1.0 / exact);
                }
                assert_eq!(math::powi($float::NAN, 0), 1.0);
                assert_eq!(math::powi::<$float>(-1.0, i32::MAX), -1.0);
                assert_eq!(math::powi::<$float>(2.0, i32::MIN), 0.0);
            }
        }
    };
}

suite!(single, f32);
suite!(double, f64);
