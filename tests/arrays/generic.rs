//! Functions that are generic over `num-traits`, given expressions and plain numbers.

use ferrogrid::prelude::*;
use num_traits::{FloatConst, FromPrimitive, Inv, Num, NumOps, One, Pow, Zero};

use crate::support::{values, vector};

/// `1 + x + x² + x³`, by Horner's rule.
fn series<F: Clone + Zero + One>(x: F) -> F {
    (0..4).fold(F::zero(), |sum, _| sum * x.clone() + F::one())
}

fn formula<F>(x: F) -> F
where
    F: Clone + NumOps + FloatConst + FromPrimitive,
    F: Inv<Output = F> + Pow<i32, Output = F> + Pow<F, Output = F>,
{
    let (tenth, three) = (F::from_f64(0.1).unwrap(), F::from_i32(3).unwrap());
    (x.clone() * F::PI() + tenth).inv() - x.clone().pow(2) % three.clone() / x.pow(three)
}

#[test]
fn zero_and_one_serve_every_kind_of_number() {
    fn check<T: Number + Num>(numbers: &[T]) {
        let expected = Vec::from_iter(numbers.iter().copied().map(series));
        assert_eq!(values(series(vector(numbers).expr())), expected);
    }
    check(&[0.1_f32, -2.5]);
    check(&[3_i64, -7]);
    check(&[2_u8, 5]);
    check(&[Complex::new(0.5, -2.0), Complex::new(0.0_f64, 1.0)]);
}

#[test]
fn a_formula_gives_an_expression_what_it_gives_each_number() {
    // Their squares and cubes are exact, so every platform's `pow` agrees.
    let numbers = [0.5, 2.0, 3.0, 12.0_f64];
    assert_eq!(
        values(formula(vector(&numbers).expr())),
        numbers.map(formula)
    );
    let numbers = numbers.map(|number| number as f32);
    assert_eq!(
        values(formula(vector(&numbers).expr())),
        numbers.map(formula)
    );
}

#[test]
fn only_the_constant_zero_is_known_to_be_zero() {
    assert!(Expr::<f64, 1>::zero().is_zero() && Expr::<f32, 1>::from(-0.0).is_zero());
    assert!(!Expr::<f64, 1>::one().is_zero() && !Expr::<i32, 1>::from(i32::MIN).is_zero());
    assert!(!Expr::<_, 1>::from(Complex::new(0.0, 1.0_f64)).is_zero());
    assert!(!vector(&[0.0_f64]).expr().is_zero());
}
