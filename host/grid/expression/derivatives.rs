//! Centred finite differences, at the points of their operand or midway between them.

use std::array;
use std::panic::Location;

use ferrogrid_kernels::point::internal as formulas;

use super::stencil::weighted;
use super::{Accuracy, Caller, FieldExpr, OnGrid};
use crate::grid::lattice::Difference;
use crate::{AsExpr, Elementwise, Inexact, Operand};

/// By radius, the weights of `u[k − ½] − u[½ − k]` in a first derivative, on a unit spacing.
const STAGGERED_WEIGHTS: [&[f64]; 4] = [
    &[1.0],
    &[9.0 / 8.0, -1.0 / 24.0],
    &[75.0 / 64.0, -25.0 / 384.0, 3.0 / 640.0],
    &[
        1225.0 / 1024.0,
        -245.0 / 3072.0,
        49.0 / 5120.0,
        -5.0 / 7168.0,
    ],
];

/// The pairs of a constant `c` along up to three axes add up with one rounding, and so to exactly
/// the rounded `6 c` that is taken from them. Six values added one by one do not.
const MOST_AXES_IN_A_RING: usize = 3;

/// Centred differences of fields and [field expressions](FieldExpr). Each reads
/// [`Accuracy::radius`] points to either side, and the radii of nested ones add up. Every
/// derivative of a constant is exactly 0. On a stretched axis the weights follow the true positions.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let axis = Axis::periodic(32, 0.0..std::f64::consts::TAU);
/// let grid = Grid::builder([axis; 2]).ghosts(3).build(&world, &world.device()?)?;
/// let [x, y] = grid.coords::<f64>();
/// let u = grid.field_from(x.sin() * y.cos())?;
/// assert!((u.laplacian(Accuracy::Sixth) + 2.0 * &u).abs().max()? < 1e-6);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub trait Derivatives<'s, 'a, T: Inexact, const N: usize>: AsExpr<'s, 'a, T, N, OnGrid> {
    /// The first derivative along `axis`.
    #[track_caller]
    fn d1(&'s self, axis: usize, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        first_derivative(&self.expr(), axis, accuracy, Location::caller())
    }

    /// The first derivative along `axis`, midway between the points: on the faces if they are
    /// centres, and on the centres if they are faces. Two of them in a row need `2 radius − 1` ghost
    /// layers.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::cells(4, 0.0..4.0)]).build(&world, &world.device()?)?;
    /// let [faces] = grid.at([Face]).coords::<f64>();
    /// let [centres] = grid.coords::<f64>();
    /// let slope = faces.powi(2).d_staggered(0, Accuracy::Second);
    /// assert_eq!((slope - 2.0 * centres).norm_max()?, 0.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    fn d_staggered(&'s self, axis: usize, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        staggered_derivative(&self.expr(), axis, accuracy, Location::caller())
    }

    /// The second derivative along `axis`.
    #[track_caller]
    fn d2(&'s self, axis: usize, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        second_derivatives(&self.expr(), &[axis], accuracy, Location::caller())
    }

    /// The derivative along `first` of that along `second`.
    ///
    /// It reads only the two diagonals, which is `4 r` points at radius `r`, where two first
    /// derivatives read `4 r²`. If either axis is stretched, it is those two.
    #[track_caller]
    fn d_mixed(&'s self, first: usize, second: usize, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        let (a, b) = (first.min(second), first.max(second));
        let at = Location::caller();
        // If either axis is absent, then so is this one, which the error is to name.
        let u = self.expr().stepped(b, 0, at);
        if a == b {
            return second_derivatives(&u, &[a], accuracy, at);
        }
        if u.is_stretched(a) || u.is_stretched(b) {
            return first_derivative(&first_derivative(&u, b, accuracy, at), a, accuracy, at);
        }
        let area = 4.0 * u.spacing(a) * u.spacing(b);
        let diagonals = |k: isize| u.across(a, 2 * k, at).across(b, 2 * k, at);
        weighted(
            formulas::second(accuracy.radius()).weights(),
            area,
            diagonals,
        )
    }

    /// The first derivative along each axis.
    #[track_caller]
    fn gradient(&'s self, accuracy: Accuracy) -> [FieldExpr<'a, T, N>; N] {
        let at = Location::caller();
        array::from_fn(|axis| first_derivative(&self.expr(), axis, accuracy, at))
    }

    /// The [staggered derivative](Self::d_staggered) along each axis. The components lie on
    /// [`Grid::staggered`](crate::Grid::staggered).
    #[track_caller]
    fn gradient_staggered(&'s self, accuracy: Accuracy) -> [FieldExpr<'a, T, N>; N] {
        let at = Location::caller();
        array::from_fn(|axis| staggered_derivative(&self.expr(), axis, accuracy, at))
    }

    /// The sum of the second derivatives along all axes.
    #[track_caller]
    fn laplacian(&'s self, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        second_derivatives(
            &self.expr(),
            &array::from_fn::<_, N, _>(|axis| axis),
            accuracy,
            Location::caller(),
        )
    }
}

impl<'s, 'a, T: Inexact, const N: usize, A> Derivatives<'s, 'a, T, N> for A where
    A: AsExpr<'s, 'a, T, N, OnGrid>
{
}

/// The divergence of a vector with one component for each axis.
///
/// ```
/// # use ferrogrid::prelude::*;
/// # let world = World::init()?;
/// let grid = Grid::builder([Axis::cells(8, 0.0..1.0); 3]).build(&world, &world.device()?)?;
/// let [x, y, z] = grid.coords::<f64>();
/// assert_eq!(divergence([&x, &y, &z], Accuracy::Second).max()?, 3.0);
/// let [_, _, spin] = curl([-y, x, z], Accuracy::Second);
/// assert_eq!(spin.max()?, 2.0);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[track_caller]
pub fn divergence<'a, T: Inexact, const N: usize>(
    vector: [impl Operand<'a, N, OnGrid, Element = T>; N],
    accuracy: Accuracy,
) -> FieldExpr<'a, T, N> {
    divergence_by(first_derivative, vector.map(Operand::into_expr), accuracy)
}

/// The divergence, from [staggered derivatives](Derivatives::d_staggered). Components on the faces
/// that they are normal to give it on the centres.
///
/// ```
/// # use ferrogrid::prelude::*;
/// # let world = World::init()?;
/// let grid = Grid::builder([Axis::periodic(8, 0.0..1.0); 3]).build(&world, &world.device()?)?;
/// let [ex, ey, ez] = grid.staggered().map(|edges| edges.field_from(edges.uniform::<f64>(1)));
/// let (ex, ey, ez) = (ex?, ey?, ez?);
/// let b = curl_staggered([&ex, &ey, &ez], Accuracy::Second);
/// assert!(divergence_staggered(b, Accuracy::Second).norm_max()? < 1e-12);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[track_caller]
pub fn divergence_staggered<'a, T: Inexact, const N: usize>(
    vector: [impl Operand<'a, N, OnGrid, Element = T>; N],
    accuracy: Accuracy,
) -> FieldExpr<'a, T, N> {
    divergence_by(
        staggered_derivative,
        vector.map(Operand::into_expr),
        accuracy,
    )
}

/// The curl of a vector with three components. On a grid with fewer axes, nothing varies along
/// the missing ones.
#[track_caller]
pub fn curl<'a, T: Inexact, const N: usize>(
    vector: [impl Operand<'a, N, OnGrid, Element = T>; 3],
    accuracy: Accuracy,
) -> [FieldExpr<'a, T, N>; 3] {
    curl_by(first_derivative, vector.map(Operand::into_expr), accuracy)
}

/// The [`curl`], from [staggered derivatives](Derivatives::d_staggered). It leads from the edges of
/// cells to their faces, and back.
#[track_caller]
pub fn curl_staggered<'a, T: Inexact, const N: usize>(
    vector: [impl Operand<'a, N, OnGrid, Element = T>; 3],
    accuracy: Accuracy,
) -> [FieldExpr<'a, T, N>; 3] {
    curl_by(
        staggered_derivative,
        vector.map(Operand::into_expr),
        accuracy,
    )
}

/// A first derivative along an axis, on behalf of a line.
type Derivative<E> = fn(&E, usize, Accuracy, Caller) -> E;

#[track_caller]
fn divergence_by<'a, T: Inexact, const N: usize>(
    d: Derivative<FieldExpr<'a, T, N>>,
    vector: [FieldExpr<'a, T, N>; N],
    accuracy: Accuracy,
) -> FieldExpr<'a, T, N> {
    let mut sum = d(&vector[0], 0, accuracy, Location::caller());
    for (axis, component) in vector.iter().enumerate().skip(1) {
        sum += d(component, axis, accuracy, Location::caller());
    }
    sum
}

#[track_caller]
fn curl_by<'a, T: Inexact, const N: usize>(
    d: Derivative<FieldExpr<'a, T, N>>,
    vector: [FieldExpr<'a, T, N>; 3],
    accuracy: Accuracy,
) -> [FieldExpr<'a, T, N>; 3] {
    let at = Location::caller();
    let d = |component: usize, axis| (axis < N).then(|| d(&vector[component], axis, accuracy, at));
    let mut curl = vector.clone();
    for (axis, component) in curl.iter_mut().enumerate() {
        let (next, last) = ((axis + 1) % 3, (axis + 2) % 3);
        *component = match (d(last, next), d(next, last)) {
            (Some(plus), Some(minus)) => plus - minus,
            (Some(plus), None) => plus,
            (None, Some(minus)) => -minus,
            (None, None) => component
                .clone()
                .map(|_| crate::expr::Value::scalar(T::default())),
        };
    }
    curl
}

fn first_derivative<'a, T: Inexact, const N: usize>(
    u: &FieldExpr<'a, T, N>,
    axis: usize,
    accuracy: Accuracy,
    at: Caller,
) -> FieldExpr<'a, T, N> {
    let radius = accuracy.radius();
    if u.is_stretched(axis) {
        let (derivative, points) = (1, 2 * radius + 1);
        return u.on_true_positions(axis, Difference { derivative, points }, at);
    }
    weighted(formulas::first(radius).weights(), u.spacing(axis), |k| {
        u.across(axis, 2 * k, at)
    })
}

fn staggered_derivative<'a, T: Inexact, const N: usize>(
    u: &FieldExpr<'a, T, N>,
    axis: usize,
    accuracy: Accuracy,
    at: Caller,
) -> FieldExpr<'a, T, N> {
    let radius = accuracy.radius();
    if u.is_stretched(axis) {
        let (derivative, points) = (1, 2 * radius);
        return u.on_true_positions(axis, Difference { derivative, points }, at);
    }
    let weights = STAGGERED_WEIGHTS[radius - 1].iter().copied();
    weighted(weights, u.spacing(axis), |k| u.across(axis, 2 * k - 1, at))
}

/// The sum of the second derivatives along `axes`.
///
/// The centre is taken from its neighbours before they are weighted, so an axis along which `u` is
/// constant adds exactly 0, however large its weights are. Axes of equal spacing share that
/// subtraction and the multiplication.
fn second_derivatives<'a, T: Inexact, const N: usize>(
    u: &FieldExpr<'a, T, N>,
    axes: &[usize],
    accuracy: Accuracy,
    at: Caller,
) -> FieldExpr<'a, T, N> {
    let formula = formulas::second(accuracy.radius());
    let square = |axis: usize| u.spacing(axis) * u.spacing(axis);
    let (stretched, mut even): (Vec<_>, Vec<_>) =
        axes.iter().partition(|&&axis| u.is_stretched(axis));
    even.sort_by(|&a, &b| square(a).total_cmp(&square(b)));
    let rings = even.chunk_by(|&a, &b| square(a) == square(b));
    let rings = rings
        .flat_map(|alike| alike.chunks(MOST_AXES_IN_A_RING))
        .map(|alike| {
            let centre = u.scale(2.0 * alike.len() as f64);
            weighted(formula.weights(), square(alike[0]), |k| {
                let pair = |&axis: &usize| u.pair(axis, 2 * k, at);
                alike.iter().map(pair).sum::<FieldExpr<'a, T, N>>() - &centre
            })
        });
    let difference = Difference {
        derivative: 2,
        points: 2 * accuracy.radius() + 1,
    };
    rings
        .chain(
            stretched
                .into_iter()
                .map(|axis| u.on_true_positions(axis, difference, at)),
        )
        .sum()
}
