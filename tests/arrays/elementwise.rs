//! Operators and simple functions on the hardest values of each type, against scalar Rust.
//! The rest of the maths functions are in `tests/ulp`.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::*;

/// Every ordered pair of some values, as two tensors.
pub struct Pairs<T: Element> {
    pub a: Tensor<T, 1>,
    pub b: Tensor<T, 1>,
    pairs: Vec<(T, T)>,
}

impl<T: Element> Pairs<T> {
    pub fn of(values: &[T]) -> Self {
        let pairs: Vec<_> = values
            .iter()
            .flat_map(|&a| values.iter().map(move |&b| (a, b)))
            .collect();
        let (a, b): (Vec<T>, Vec<T>) = pairs.iter().copied().unzip();
        Self {
            a: vector(&a),
            b: vector(&b),
            pairs,
        }
    }

    #[track_caller]
    pub fn check<U: Sample>(&self, expr: Expr<'_, U, 1>, scalar: fn(T, T) -> U) {
        let found = values(expr);
        assert_eq!(found.len(), self.pairs.len());
        for (&(a, b), found) in self.pairs.iter().zip(found) {
            let expected = scalar(a, b);
            assert!(
                found.same(expected),
                "{a:?} and {b:?} gave {found:?}, not {expected:?}"
            );
        }
    }
}

macro_rules! comparisons {
    ($pairs:expr) => {
        let p @ Pairs { a, b, .. } = &$pairs;
        p.check(a.equal(b), |a, b| a == b);
        p.check(a.not_equal(b), |a, b| a != b);
        p.check(a.less(b), |a, b| a < b);
        p.check(a.less_equal(b), |a, b| a <= b);
        p.check(a.greater(b), |a, b| a > b);
        p.check(a.greater_equal(b), |a, b| a >= b);
        p.check(a.less(b).select(b, a), |a, b| if a < b { b } else { a });
    };
}

macro_rules! casts {
    ($pairs:expr) => {
        let p @ Pairs { a, .. } = &$pairs;
        casts!(p, a: f32, f64, i32, i64, u8);
        p.check(a.cast::<bool>(), |a, _| a as f64 != 0.0);
        p.check(a.cast::<C32>(), |a, _| C32::new(a as f32, 0.0));
    };
    ($p:ident, $a:ident: $($target:ty),*) => {
        $($p.check($a.cast::<$target>(), |a, _| a as $target);)*
    };
}

macro_rules! float_tests {
    ($module:ident, $float:ident) => {
        mod $module {
            use super::*;

            fn pairs() -> Pairs<$float> {
                let ends = [
                    $float::from_bits(1),
                    $float::MIN_POSITIVE,
                    $float::MAX,
                    $float::INFINITY,
                ];
                let past_integers = [255.9, 256.0, 2147483648.0, 1e19];
                let values = [0.0, 0.1, 0.5, 1.0, 2.5, 3.0, 1e-40, $float::NAN].into_iter();
                let values = values
                    .chain(ends)
                    .chain(past_integers)
                    .flat_map(|x| [x, -x]);
                Pairs::of(&values.chain(noise(7, 1)).collect::<Vec<_>>())
            }

            fn ordered(a: $float, b: $float) -> [$float; 2] {
                let mut both = [a, b];
                both.sort_by($float::total_cmp);
                if a.is_nan() || b.is_nan() {
                    [$float::NAN; 2]
                } else {
                    both
                }
            }

            #[test]
            fn arithmetic_is_ieee_with_subnormals() {
                let p @ Pairs { a, b, .. } = &pairs();
                p.check(a + b, |a, b| a + b);
                p.check(a - b, |a, b| a - b);
                p.check(a * b, |a, b| a * b);
                p.check(a / b, |a, b| a / b);
                p.check(a % b, |a, b| a % b);
                p.check(-a, |a, _| -a);
                p.check(a.recip(), |a, _| 1.0 / a);
            }

            #[test]
            fn nothing_is_fused_reordered_or_simplified() {
                let p @ Pairs { a, b, .. } = &pairs();
                p.check(a * b + a, |a, b| a * b + a);
                p.check(a.mul_add(b, a), |a, b| a.mul_add(b, a));
                p.check(a.mul_add(0.1, -b), |a, b| a.mul_add(0.1, -b));
                p.check(0.1 * a + 0.7 * b - a * 0.3, |a, b| {
                    0.1 * a + 0.7 * b - a * 0.3
                });
                p.check(a + (b + 0.1) - (a - b), |a, b| a + (b + 0.1) - (a - b));
                p.check((a + b) * 0.1 * 3.0, |a, b| (a + b) * 0.1 * 3.0);
                p.check(-(a - b), |a, b| -(a - b));
                p.check(a / 3.0, |a, _| a / 3.0);
                p.check(a + 0.0, |a, _| a + 0.0);
                p.check(0.0 - a, |a, _| 0.0 - a);
                p.check(a * 0.0 - b * -0.0, |a, b| a * 0.0 - b * -0.0);
                p.check(a.scale(0.1), |a, _| a * 0.1);
            }

            #[test]
            fn minimum_and_maximum_keep_nan_and_order_zeros() {
                let p @ Pairs { a, b, .. } = &pairs();
                p.check(a.minimum(b), |a, b| ordered(a, b)[0]);
                p.check(a.maximum(b), |a, b| ordered(a, b)[1]);
                p.check(a.clamp(-1.0, 2.5), |a, _| a.clamp(-1.0, 2.5));
            }

            #[test]
            fn integer_powers_and_classes() {
                let p @ Pairs { a, .. } = &pairs();
                p.check(a.powi(0), |_, _| 1.0);
                p.check(a.powi(2), |a, _| a * a);
                p.check(a.powi(5), |a, _| a * ((a * a) * (a * a)));
                p.check(a.powi(-3), |a, _| 1.0 / (a * (a * a)));
                p.check(a.is_nan(), |a, _| a.is_nan());
                p.check(a.is_finite(), |a, _| a.is_finite());
            }

            #[test]
            fn comparisons_are_false_for_nan() {
                comparisons!(pairs());
            }

            #[test]
            fn casts_follow_as() {
                casts!(pairs());
            }
        }
    };
}

float_tests!(single, f32);
float_tests!(double, f64);

macro_rules! integer_tests {
    ($module:ident, $integer:ident) => {
        mod $module {
            use super::*;

            fn pairs() -> Pairs<$integer> {
                let (min, max) = ($integer::MIN, $integer::MAX);
                // The last rounds differently to f32 directly and by way of f64.
                let wide = [
                    -7,
                    -2,
                    -1,
                    0,
                    1,
                    2,
                    7,
                    200,
                    1 << 32,
                    (1 << 24) + 1,
                    (1_i64 << 60) + (1 << 36) + 1,
                ];
                let values = wide.into_iter().map(|x| x as $integer);
                Pairs::of(
                    &values
                        .chain([min, min + 1, max - 1, max])
                        .collect::<Vec<_>>(),
                )
            }

            #[test]
            fn arithmetic_wraps_and_division_by_zero_gives_zero() {
                let p @ Pairs { a, b, .. } = &pairs();
                p.check(a + b, $integer::wrapping_add);
                p.check(a - b, $integer::wrapping_sub);
                p.check(a * b, $integer::wrapping_mul);
                p.check(a / b, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) });
                p.check(a % b, |a, b| if b == 0 { 0 } else { a.wrapping_rem(b) });
                p.check(-a, |a, _| a.wrapping_neg());
                p.check(a.powi(3), |a, _| a.wrapping_pow(3));
                p.check(a.abs(), |a, _| i128::from(a).unsigned_abs() as $integer);
                p.check(a.signum(), |a, _| i128::from(a).signum() as $integer);
            }

            /// A back end with wider registers must wrap after each step, not only at the end.
            #[test]
            fn intermediate_values_wrap_too() {
                let p @ Pairs { a, b, .. } = &pairs();
                p.check((a + b) / 2, |a, b| a.wrapping_add(b) / 2);
                p.check((a * b).less(a - b), |a, b| {
                    a.wrapping_mul(b) < a.wrapping_sub(b)
                });
                p.check((-a).cast::<f64>(), |a, _| a.wrapping_neg() as f64);
            }

            #[test]
            fn minimum_maximum_and_comparisons() {
                comparisons!(pairs());
                let p @ Pairs { a, b, .. } = &pairs();
                p.check(a.minimum(b), Ord::min);
                p.check(a.maximum(b), Ord::max);
                p.check(a.clamp(2, 7), |a, _| Ord::clamp(a, 2, 7));
            }

            #[test]
            fn casts_follow_as() {
                casts!(pairs());
            }
        }
    };
}

integer_tests!(int, i32);
integer_tests!(long, i64);
integer_tests!(byte, u8);

#[test]
fn boolean_logic() {
    let p @ Pairs { a, b, .. } = &Pairs::of(&[false, true]);
    p.check(a & b, |a, b| a & b);
    p.check(a | b, |a, b| a | b);
    p.check(a ^ b, |a, b| a ^ b);
    p.check(!a & true, |a, _| !a);
    p.check(a.equal(b), |a, b| a == b);
    p.check(a.select(!b, b), |a, b| a != b);
    p.check(a.cast::<f64>() + b.cast::<f64>(), |a, b| {
        f64::from(a) + f64::from(b)
    });
}

#[test]
fn operators_take_every_kind_of_operand() -> Result<()> {
    let (x, mut y) = (vector(&[1.0, 2.0]), vector(&[10.0, 20.0]));
    let (view, expr) = (x.view(), &x * 3.0);
    let mutable = y.view_mut();
    assert_eq!(values(&x + view + &expr + &mutable + 100.0), [115.0, 130.0]);
    assert_eq!(values(&mutable - &x), [9.0, 18.0]);
    assert_eq!(values(12.0 / &expr - 2.0 / view + (1.0 - &x)), [2.0, 0.0]);
    assert_eq!(values(7.0 % expr), [1.0, 1.0]);
    assert_eq!(
        values(2.0 * vector(&[1.0, 2.0]) * vector(&[3.0, 4.0])),
        [6.0, 16.0]
    );
    assert_eq!(values(-vector(&[1.0, 2.0]) + &x), [0.0, 0.0]);
    Ok(())
}

#[test]
fn compound_operators_extend_an_expression_and_leave_its_tensor() -> Result<()> {
    let x = vector(&[1.0, 2.0]);
    let mut formula = Expr::from(0.0);
    formula += &x + &x;
    formula *= x.view();
    formula -= 1.0;
    formula /= &x * 2.0;
    assert_eq!(values(formula), [0.5, 1.75]);
    assert_eq!(x.to_vec()?, [1.0, 2.0]);
    Ok(())
}

#[test]
fn iterators_of_operands_sum_and_multiply() {
    let terms = [vector(&[1, 2]), vector(&[3, 4]), vector(&[5, 6])];
    assert_eq!(values(terms.iter().sum::<Expr<i32, 1>>()), [9, 12]);
    assert_eq!(values(terms.iter().product::<Expr<i32, 1>>()), [15, 48]);
    assert_eq!(
        values(terms[..0].iter().sum::<Expr<i32, 1>>() + &terms[0]),
        [1, 2]
    );
}

fn generic_code_can_return_expressions<T: Real + Sample>() -> Result<()> {
    fn kinetic<T: Real>(v: View<'_, T, 1>, mass: T) -> Expr<'_, T, 1> {
        (v * v * mass).scale(0.5)
    }
    let v = vector(&[2.0, -4.0].map(T::from_f64));
    assert_same(
        &evaluate(kinetic(v.view(), T::from_f64(3.0)))?,
        &[6.0, 24.0].map(T::from_f64),
    );
    Ok(())
}
for_types!(generic_code_can_return_expressions: f32, f64);
