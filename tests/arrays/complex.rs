//! Complex arithmetic, against `num-complex`.

use ferrogrid::prelude::*;

use crate::elementwise::Pairs;
use crate::support::*;

macro_rules! complex_tests {
    ($module:ident, $float:ident) => {
        mod $module {
            use super::*;

            type C = Complex<$float>;
            const Z: C = C::new(0.3, -1.7);

            /// For formulas that `num-complex` rounds differently. They must still give the bits
            /// that they give on the CPU.
            #[track_caller]
            fn assert_close(
                formula: for<'a> fn(&'a Tensor<C, 1>, &'a Tensor<C, 1>) -> Expr<'a, C, 1>,
                scalar: fn(C, C) -> C,
            ) {
                let [a, b] = [1, 2].map(|seed| noise::<C>(500, seed));
                let [found, on_cpu] = [device(), Device::cpu()].map(|device| {
                    let [a, b] = [&a, &b].map(|z| Tensor::from_slice(&device, [500], z).unwrap());
                    formula(&a, &b).to_tensor().unwrap().to_vec().unwrap()
                });
                assert_same(&found, &on_cpu);
                for ((a, b), found) in a.into_iter().zip(b).zip(found) {
                    let expected = scalar(a, b);
                    let error = (found - expected).norm() / expected.norm();
                    assert!(
                        error < 8.0 * $float::EPSILON,
                        "{a}, {b}: {found}, not {expected}"
                    );
                }
            }

            #[test]
            fn complex_with_complex() {
                let p @ Pairs { a, b, .. } = &Pairs::<C>::of(&noise(12, 3));
                p.check(a + b, |a, b| a + b);
                p.check(Z - a - b, |a, b| Z - a - b);
                p.check(a * b * Z, |a, b| a * b * Z);
                p.check(-a.conj(), |a, _| -a.conj());
                p.check(a.equal(b), |a, b| a == b);
                p.check(a.not_equal(a.conj()), |a, _| a.im != 0.0);
                p.check(a.re().less(b.im()).select(a, Z), |a, b| {
                    if a.re < b.im { a } else { Z }
                });
                assert_close(|a, b| a / b, |a, b| a / b);
                assert_close(|a, _| a.powi(-3), |a, _| a.powi(-3));
            }

            #[test]
            fn real_with_complex_in_every_operator() {
                let p @ Pairs { a, b, .. } = &Pairs::<C>::of(&noise(12, 4));
                let (x, two): (_, $float) = (&b.re(), 2.0);
                p.check((a + x) * (x - a), |a, b| (a + b.re) * (b.re - a));
                p.check((x + a) * (a - x), |a, b| (b.re + a) * (a - b.re));
                p.check(x * a * x, |a, b| b.re * a * b.re);
                p.check(a / x, |a, b| a / b.re);
                p.check(two * a + two - a / two, |a, _| 2.0 * a + 2.0 - a / 2.0);
                p.check(Z * x + (x - Z), |_, b| Z * b.re + (b.re - Z));
                assert_close(|a, b| a.re() / b, |a, b| a.re / b);
            }

            #[test]
            fn parts_and_functions() {
                let p @ Pairs { a, b, .. } = &Pairs::<C>::of(&noise(12, 5));
                p.check(a.im().with_im(b.re()), |a, b| C::new(a.im, b.re));
                p.check(a.norm_sqr(), |a, _| a.norm_sqr());
                p.check(a.cast::<C32>(), |a, _| C32::new(a.re as f32, a.im as f32));
                p.check(a.cast::<C64>(), |a, _| C64::new(a.re as f64, a.im as f64));
                assert_close(|a, _| a.exp(), |a, _| a.exp());
                assert_close(
                    |a, b| a.norm().with_im(b.arg()),
                    |a, b| C::new(a.norm(), b.arg()),
                );
            }

            #[test]
            fn large_parts_do_not_overflow_on_the_way() {
                let big = (2.0 as $float).powi($float::MAX_EXP - 4);
                let z = vector(&[C::new(3.0 * big, 4.0 * big)]);
                assert_eq!(values(z.norm()), [5.0 * big]);
                assert_eq!(values(&z / C::new(0.0, big)), [C::new(4.0, -3.0)]);
                assert_eq!(
                    values(z.re().cast::<C>().exp()),
                    [C::new($float::INFINITY, 0.0)]
                );
            }

            #[test]
            fn either_part_makes_a_value_nan_or_infinite() {
                let parts = [1.0, $float::NAN, $float::INFINITY];
                let numbers = parts.map(|re| parts.map(|im| C::new(re, im)));
                let p @ Pairs { a, .. } = &Pairs::of(numbers.as_flattened());
                p.check(a.is_nan(), |a, _| a.is_nan());
                p.check(a.is_finite(), |a, _| a.is_finite());
            }
        }
    };
}

complex_tests!(single, f32);
complex_tests!(double, f64);
