//! Assignments whose costly parts are read at several shifts, which a sweep computes once a point.

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ndarray::{Array3, Axis, s as part};

use crate::support::*;

const SHAPE: [usize; 3] = [150, 41, 50];

fn costly(x: f64) -> f64 {
    (1..=10).fold(x, |y, k| (y + f64::from(k)) / (2.0 + y * y))
}

/// The second differences of [`costly`] along all axes, at the inner points.
fn expected(x: &Array3<f64>) -> Array3<f64> {
    let flux = x.mapv(costly);
    let [a, b, c] = [0, 1, 2].map(|axis| flux.diff(2, Axis(axis)));
    &a.slice(part![.., 1..-1, 1..-1])
        + &b.slice(part![1..-1, .., 1..-1])
        + c.slice(part![1..-1, 1..-1, ..])
}

fn formula<'a>(x: Expr<'a, f64, 3>) -> Expr<'a, f64, 3> {
    let flux = (1..=10).fold(x, |y, k| (&y + f64::from(k)) / (2.0 + &y * &y));
    let [a, b, c] = [0, 1, 2].map(|axis| flux.diff(axis).diff(axis));
    a.slice(s![.., 1..-1, 1..-1]) + b.slice(s![1..-1, .., 1..-1]) + c.slice(s![1..-1, 1..-1, ..])
}

/// On more threads, the CPU would be done too soon to look for a sweep.
fn on_two_threads(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build();
    pool.unwrap().install(work)
}

#[test]
fn the_result_is_that_of_ndarray_in_a_view_and_in_place() -> Result<()> {
    let ((a, x), (mut b, mut y)) = (pair::<f64, 3>(SHAPE, 1), pair::<f64, 3>(SHAPE, 2));
    let change = expected(&x);
    for _ in 0..=repeats() * 2 {
        let mut inside = b.slice_mut(s![1..-1, 1..-1, 1..-1]);
        on_two_threads(|| inside.add_assign(formula(a.expr())))?;
        y.slice_mut(part![1..-1, 1..-1, 1..-1])
            .zip_mut_with(&change, |y, change| *y += change);
    }
    assert_holds(&b, &y);
    Ok(())
}

#[test]
fn the_axes_may_lie_in_any_order() -> Result<()> {
    let (a, x) = pair::<f64, 3>(SHAPE, 3);
    let mut b = Tensor::zeros(&device(), SHAPE.map(|len| len - 2))?;
    for _ in 0..=repeats() {
        let mut turned = b.view_mut().permute([2, 0, 1]);
        on_two_threads(|| turned.assign(formula(a.permute([2, 0, 1]).expr())))?;
    }
    assert_holds(b.permute([2, 0, 1]), &expected(&x.permuted_axes([2, 0, 1])));
    Ok(())
}
