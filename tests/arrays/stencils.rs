//! `diff`, `avg` and `stencil`, on views and on expressions.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::{Array3, ArrayRef3, Axis, s as nd};

use crate::support::*;

pub const DERIVATIVE: [f64; 5] = [1.0 / 12.0, -2.0 / 3.0, 0.0, 2.0 / 3.0, -1.0 / 12.0];

/// The documented meaning of `stencil`.
pub fn weighted(array: &ArrayRef3<f64>, axis: usize, weights: &[f64]) -> Array3<f64> {
    let kept = array.len_of(Axis(axis)) + 1 - weights.len();
    let terms = weights
        .iter()
        .enumerate()
        .filter(|(_, weight)| **weight != 0.0);
    let terms =
        terms.map(|(k, &weight)| &array.slice_axis(Axis(axis), (k..k + kept).into()) * weight);
    terms.reduce(|sum, term| sum + term).unwrap()
}

#[test]
fn every_axis_of_reversed_strided_and_transposed_views() {
    let (tensor, array) = pair::<f64, 3>([13, 11, 12], 1);
    let views = [
        (tensor.view(), array.view()),
        (
            tensor.slice(s![..;-1, ..;-1, ..;-1]),
            array.slice(nd![..;-1, ..;-1, ..;-1]),
        ),
        (
            tensor.slice(s![1..;2, ..;-2, 2..]),
            array.slice(nd![1..;2, ..;-2, 2..]),
        ),
        (
            tensor.permute([2, 0, 1]),
            array.view().permuted_axes([2, 0, 1]),
        ),
    ];
    for (view, array) in views {
        for axis in 0..3 {
            assert_is(view.diff(axis), &array.diff(1, Axis(axis)));
            assert_is(view.avg(axis), &(weighted(&array, axis, &[1.0, 1.0]) * 0.5));
            assert_is(
                view.stencil(axis, &DERIVATIVE),
                &weighted(&array, axis, &DERIVATIVE),
            );
        }
    }
}

#[test]
fn operators_compose_on_expressions() {
    let ((u, x), (k, y)) = (pair::<f64, 3>([9, 8, 7], 2), pair::<f64, 3>([9, 1, 7], 3));
    let flux = k.avg(0) * (&u * &u).diff(0);
    let expected = &(weighted(&y, 0, &[1.0, 1.0]) * 0.5) * &(&x * &x).diff(1, Axis(0));
    assert_is(
        flux.diff(0).diff(1),
        &expected.diff(1, Axis(0)).diff(1, Axis(1)),
    );
    let mixed = u.stencil(1, &DERIVATIVE).stencil(2, &DERIVATIVE);
    assert_is(
        mixed,
        &weighted(&weighted(&x, 1, &DERIVATIVE), 2, &DERIVATIVE),
    );
}

#[test]
fn the_fourth_order_derivative_of_a_cubic_is_exact() -> Result<()> {
    let x = Tensor::arange(&device(), -5_i64, 6, 1)?;
    let twelve_times = x.powi(3).stencil(0, &[1, -8, 0, 8, -1]);
    assert_eq!(
        values(twelve_times),
        (-3..=3).map(|x| 12 * 3 * x * x).collect::<Vec<_>>()
    );
    Ok(())
}

#[test]
fn points_of_weight_zero_are_not_read() {
    let u = vector(&[1.0, f64::NAN, 4.0]);
    assert_eq!(values(u.stencil(0, &[-1.0, 0.0, 1.0])), [3.0]);
    assert_eq!(values(u.stencil(0, &[0.0, 0.0])), [0.0, 0.0]);
}

#[test]
fn complex_stencils_have_real_weights() {
    let z = vector(&[C64::new(1.0, 2.0), C64::new(3.0, -6.0)]);
    assert_eq!(values(z.stencil(0, &[2.0, 1.0])), [C64::new(5.0, -2.0)]);
    assert_eq!(values(z.avg(0) + z.diff(0)), [C64::new(4.0, -10.0)]);
}

#[test]
fn a_stencil_that_does_not_fit_is_an_error() -> Result<()> {
    let u = vector(&[1.0, 2.0, 3.0]);
    assert_eq!(u.stencil(0, &[1.0; 4]).shape()?, [0]);
    refused(
        evaluate(u.stencil(0, &DERIVATIVE)),
        ErrorKind::Shape,
        &["5 points", "[3]"],
    );
    refused(evaluate(u.stencil(0, &[])), ErrorKind::Shape, &["0 points"]);
    refused(evaluate(u.diff(1)), ErrorKind::Shape, &["axis 1", file!()]);
    Ok(())
}
