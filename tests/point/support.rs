//! Grids, and the reference run.

use std::f64::consts::TAU;

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ndarray::{Array4, Dim, Dimension};
use ndarray_npy::ReadNpyExt;

use crate::app::config::Config;
use crate::app::solver::Solver;

pub const PARAMS: &str = include_str!("astaroth/params.toml");
pub const INITIAL: &[u8] = include_bytes!("astaroth/initial.npy");
pub const AFTER_1_STEP: &[u8] = include_bytes!("astaroth/after_1_step.npy");
pub const AFTER_10_STEPS: &[u8] = include_bytes!("astaroth/after_10_steps.npy");

/// A periodic box with sides of 2π.
pub fn periodic<const D: usize>(
    world: &World,
    shape: [usize; D],
    ghosts: usize,
) -> Result<Grid<D>> {
    periodic_on(world, &world.device()?, shape, ghosts)
}

pub fn periodic_on<const D: usize>(
    world: &World,
    device: &Device,
    shape: [usize; D],
    ghosts: usize,
) -> Result<Grid<D>> {
    Grid::builder(shape.map(|n| Axis::periodic(n, 0.0..TAU)))
        .ghosts(ghosts)
        .build(world, device)
}

/// `K` fields of uniform noise, whose values do not depend on the ranks or the device.
pub fn noise<T: Real, const D: usize, const K: usize>(
    grid: &Grid<D>,
    size: f64,
) -> Result<[Field<T, D>; K]> {
    let mut fields = grid.fields()?;
    for (seed, field) in (0..).zip(&mut fields) {
        field.assign_and_exchange(grid.uniform::<T>(seed).scale(size))?;
    }
    Ok(fields)
}

/// The bits of all values on the first rank, and nothing on the others.
pub fn bits<T: Real, const D: usize>(fields: &[Field<T, D>]) -> Result<Vec<u64>>
where
    Dim<[usize; D]>: Dimension,
{
    let mut bits = Vec::new();
    for field in fields {
        assert_eq!(
            field.is_finite().count()?,
            field.grid().shape().iter().product::<usize>()
        );
        bits.extend(
            field
                .gather(0)?
                .iter()
                .flatten()
                .map(|value| value.to_f64().to_bits()),
        );
    }
    Ok(bits)
}

pub fn state(npy: &[u8]) -> Array4<f64> {
    Array4::read_npy(npy).unwrap()
}

/// The settings of the reference run, with more lines.
pub fn config(more: &str) -> Config {
    Config::parse(&format!("{PARAMS}\n{more}"), "the test").unwrap()
}

/// One field of a state, as a field of `grid`.
pub fn field_of(grid: &Grid<3>, state: &Array4<f64>, index: usize) -> Result<Field<f64, 3>> {
    let (mut field, values) = (grid.field()?, state.index_axis(ndarray::Axis(0), index));
    field.scatter(grid.world().is_root().then_some(values.reversed_axes()), 0)?;
    Ok(field)
}

/// A solver at the start of the reference run.
pub fn solver<T: Real>(world: &World, device: &Device, config: Config) -> Result<Solver<T>> {
    let grid = Grid::builder(config.axes())
        .ghosts(3)
        .build(world, device)?;
    let (mut solver, initial) = (Solver::new(&grid, config).unwrap(), state(INITIAL));
    for (index, field) in solver.fields.iter_mut().enumerate() {
        field.assign(field_of(&grid, &initial, index)?.cast::<T>())?;
    }
    solver.start("the test").unwrap();
    Ok(solver)
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64, what: &str) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{what} is {found:e}, not {expected:e}"
    );
}
