//! Centred finite differences.

use std::array;
use std::panic::Location;

use ferrogrid_kernels::point::internal::{self as formulas, Formula};

use super::{FieldExpr, FieldOps, OnGrid};
use crate::{AsExpr, Elementwise, Inexact, Operand};

/// The pairs of a constant `c` along up to three axes add up with one rounding, and so to exactly
/// the rounded `6 c` that is taken from them. Six values added one by one do not.
const MOST_AXES_IN_A_RING: usize = 3;

/// The order of a centred difference: the power of the spacing with which its error shrinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accuracy {
    /// One point to each side.
    Second,
    /// Two points to each side.
    Fourth,
    /// Three points to each side.
    Sixth,
    /// Four points to each side.
    Eighth,
}

impl Accuracy {
    /// How many points a derivative reads to each side, and so how many ghost layers it needs.
    pub const fn radius(self) -> usize {
        self as usize + 1
    }
}

/// Centred differences of fields and [field expressions](FieldExpr). Each reads
/// [`Accuracy::radius`] points to either side, and the radii of nested ones add up. Every
/// derivative of a constant is exactly 0.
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
        let u = with_axis(self.expr(), axis);
        let formula = formulas::first(accuracy.radius());
        weighted(&formula, spacing(&u, axis), |k| across(&u, axis, k)).blamed(Location::caller())
    }

    /// The second derivative along `axis`.
    #[track_caller]
    fn d2(&'s self, axis: usize, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        second_derivatives(&with_axis(self.expr(), axis), &[axis], accuracy)
            .blamed(Location::caller())
    }

    /// The derivative along `first` of that along `second`.
    ///
    /// It reads only the two diagonals, which is `4 r` points at radius `r`, where two first
    /// derivatives read `4 r²`.
    #[track_caller]
    fn d_mixed(&'s self, first: usize, second: usize, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        let (a, b) = (first.min(second), first.max(second));
        let u = with_axis(self.expr(), b);
        if a == b {
            return second_derivatives(&u, &[a], accuracy).blamed(Location::caller());
        }
        let area = 4.0 * spacing(&u, a) * spacing(&u, b);
        weighted(&formulas::second(accuracy.radius()), area, |k| {
            across(&across(&u, a, k), b, k)
        })
        .blamed(Location::caller())
    }

    /// The first derivative along each axis.
    #[track_caller]
    fn gradient(&'s self, accuracy: Accuracy) -> [FieldExpr<'a, T, N>; N] {
        let at = Location::caller();
        array::from_fn(|axis| self.d1(axis, accuracy).blamed(at))
    }

    /// The sum of the second derivatives along all axes.
    #[track_caller]
    fn laplacian(&'s self, accuracy: Accuracy) -> FieldExpr<'a, T, N> {
        second_derivatives(
            &self.expr(),
            &array::from_fn::<_, N, _>(|axis| axis),
            accuracy,
        )
        .blamed(Location::caller())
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
    let vector = vector.map(Operand::into_expr);
    let mut sum = vector[0].d1(0, accuracy);
    for (axis, component) in vector.iter().enumerate().skip(1) {
        sum += component.d1(axis, accuracy);
    }
    sum
}

/// The curl of a vector with three components. On a grid with fewer axes, nothing varies along
/// the missing ones.
#[track_caller]
pub fn curl<'a, T: Inexact, const N: usize>(
    vector: [impl Operand<'a, N, OnGrid, Element = T>; 3],
    accuracy: Accuracy,
) -> [FieldExpr<'a, T, N>; 3] {
    let vector = vector.map(Operand::into_expr);
    let at = Location::caller();
    let d = |component: usize, axis: usize| {
        (axis < N).then(|| vector[component].d1(axis, accuracy).blamed(at))
    };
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

/// `u`, which keeps an error that names the caller's line if its grid has no such axis.
#[track_caller]
fn with_axis<T: Inexact, const N: usize>(
    u: FieldExpr<'_, T, N>,
    axis: usize,
) -> FieldExpr<'_, T, N> {
    u.shift(axis, 0)
}

/// Any spacing serves for a scalar, or for an expression that keeps an error, as one does
/// that [`with_axis`] has found to lack this axis.
fn spacing<T, const N: usize>(u: &FieldExpr<'_, T, N>, axis: usize) -> f64 {
    let site = u.space.site();
    site.map_or(1.0, |site| site.lattice.metric(axis).spacing())
}

/// `u[k] − u[−k]`.
fn across<'a, T: Inexact, const N: usize>(
    u: &FieldExpr<'a, T, N>,
    axis: usize,
    k: isize,
) -> FieldExpr<'a, T, N> {
    u.shift(axis, k) - u.shift(axis, -k)
}

/// The sum of `weight / divisor * term(k)` over the distances of `formula`, with the divisions
/// done here and not at each point.
fn weighted<'a, T: Inexact, const N: usize>(
    formula: &Formula,
    divisor: f64,
    term: impl Fn(isize) -> FieldExpr<'a, T, N>,
) -> FieldExpr<'a, T, N> {
    (1..)
        .zip(formula.weights())
        .map(|(k, weight)| term(k).scale(weight / divisor))
        .sum()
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
) -> FieldExpr<'a, T, N> {
    let formula = formulas::second(accuracy.radius());
    let square = |axis: usize| spacing(u, axis) * spacing(u, axis);
    let mut axes = axes.to_vec();
    axes.sort_by(|&a, &b| square(a).total_cmp(&square(b)));
    axes.chunk_by(|&a, &b| square(a) == square(b))
        .flat_map(|alike| alike.chunks(MOST_AXES_IN_A_RING))
        .map(|alike| {
            let centre = u.scale(2.0 * alike.len() as f64);
            weighted(&formula, square(alike[0]), |k| {
                let pair = |&axis: &usize| u.shift(axis, k) + u.shift(axis, -k);
                alike.iter().map(pair).sum::<FieldExpr<'a, T, N>>() - &centre
            })
        })
        .sum()
}
