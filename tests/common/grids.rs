//! Grids, and fields whose values spell out where they are.

use std::array;
use std::fmt::Debug;

use ferrogrid::prelude::*;
use ferrogrid::{Element, Result};

pub use crate::errors::refused;

pub fn grid<const N: usize>(world: &World, axes: [Axis; N], ghosts: usize) -> Result<Grid<N>> {
    Grid::builder(axes)
        .ghosts(ghosts)
        .build(world, &world.device()?)
}

pub fn ring(len: usize) -> Axis {
    Axis::periodic(len, 0.0..len as f64)
}

pub fn cells(len: usize) -> Axis {
    Axis::cells(len, 0.0..len as f64)
}

pub fn nodes(len: usize) -> Axis {
    Axis::nodes(len, 0.0..len as f64 - 1.0)
}

/// 1 at the origin, and 30,201 at `[0, 2, 3]`.
pub fn label<const N: usize>(index: [i64; N]) -> f64 {
    index.iter().rev().fold(0, |label, i| 100 * label + i) as f64 + 1.0
}

/// [`label`] at every point.
pub fn labels<const N: usize>(grid: &Grid<N>) -> FieldExpr<'static, f64, N> {
    let digits = grid.indices().into_iter().rev();
    digits
        .reduce(|label, i| label * 100 + i)
        .expect("a grid has an axis")
        .cast::<f64>()
        + 1.0
}

/// `index` wrapped round the periodic axes, or `None` if it lies beyond a wall.
pub fn image<const N: usize>(grid: &Grid<N>, index: [i64; N]) -> Option<[i64; N]> {
    let (axes, shape) = (grid.axes(), grid.shape().map(|len| len as i64));
    let inside = (0..N).all(|a| axes[a].is_periodic() || (0..shape[a]).contains(&index[a]));
    inside.then(|| array::from_fn(|a| index[a].rem_euclid(shape[a])))
}

/// The global index of each point of a box, first axis fastest.
pub fn indices<const N: usize>(
    start: [i64; N],
    shape: [usize; N],
) -> impl Iterator<Item = [i64; N]> {
    (0..shape.iter().product()).map(move |flat: usize| {
        array::from_fn(|a| {
            start[a] + (flat / shape[..a].iter().product::<usize>() % shape[a]) as i64
        })
    })
}

/// This rank's points of a field, ghosts included, each with its global index.
pub fn points<T: Element, const N: usize>(field: &Field<T, N>) -> Result<Vec<([i64; N], T)>> {
    let (grid, view) = (field.grid(), field.local_with_ghosts());
    let start = array::from_fn(|a| grid.local_start()[a] as i64 - grid.ghosts()[a] as i64);
    Ok(indices(start, view.shape()).zip(view.to_vec()?).collect())
}

/// Checks the points and ghosts that lie between the walls.
#[track_caller]
pub fn expect<T: Element + PartialEq + Debug, const N: usize>(
    field: &Field<T, N>,
    wanted: impl Fn([i64; N]) -> T,
) -> Result<()> {
    for (index, value) in points(field)? {
        if let Some(image) = image(field.grid(), index) {
            assert_eq!(value, wanted(image), "at {index:?}");
        }
    }
    Ok(())
}

pub const ACCURACIES: [Accuracy; 4] = [
    Accuracy::Second,
    Accuracy::Fourth,
    Accuracy::Sixth,
    Accuracy::Eighth,
];

/// Every location of `N` axes.
pub fn locations<const N: usize>() -> impl Iterator<Item = [Location; N]> {
    (0..1 << N).map(|bits: usize| array::from_fn(|a| [Centre, Face][bits >> a & 1]))
}

/// A smooth stretching of `0..1`, periodic in its widths, which differ by a factor of 2.
pub fn wavy(x: f64) -> f64 {
    x + (std::f64::consts::TAU * x).sin() / 19.0
}

/// Checks that two errors, the second on a grid twice as fine, show at least about this order.
#[track_caller]
pub fn assert_order([coarse, fine]: [f64; 2], order: usize, what: impl Debug) {
    let found = (coarse / fine).log2();
    assert!(
        found > order as f64 - 0.4,
        "{what:?} has order {found:.2}, from {coarse:e} to {fine:e}"
    );
}

/// Checks each of `errors` at every location and accuracy, on two grids of which the second is twice
/// as fine. `order` gives what is expected, from the error's place in the list.
pub fn assert_orders<const N: usize>(
    [coarse, fine]: [Grid<N>; 2],
    errors: fn(&Grid<N>, Accuracy) -> Result<Vec<f64>>,
    order: fn(usize, [Location; N], Accuracy) -> usize,
) -> Result<()> {
    let stretched = coarse.axes().map(|axis| axis.is_stretched());
    for location in locations() {
        for accuracy in ACCURACIES {
            let [coarse, fine] = [&coarse, &fine].map(|grid| errors(&grid.at(location), accuracy));
            for (place, pair) in coarse?.into_iter().zip(fine?).enumerate() {
                let case = (place, stretched, location, accuracy);
                assert_order(pair.into(), order(place, location, accuracy), case);
            }
        }
    }
    Ok(())
}

/// The first plan of each kind: its text up to the cover of its first sweep.
pub fn kinds(step: &mut Step) -> Result<Vec<usize>> {
    let plans = step.plans()?;
    let kind = |number: usize| plans[number].split(" by ").next();
    Ok(Vec::from_iter((0..plans.len()).filter(|&number| {
        (0..number).all(|other| kind(other) != kind(number))
    })))
}
