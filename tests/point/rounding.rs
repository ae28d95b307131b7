//! What rounding must not spoil: constants, means, the ends of axes, and lengths.

use std::f64::consts::{PI, TAU};

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ferrogrid_kernels::point::Vector;
use libm::{scalbn, scalbnf};
use test_kernels::{Curvatures, Derivatives as AllDerivatives, Place};

use crate::support::periodic;

cases!(rounding:
    every_derivative_of_a_constant_is_zero, diffusion_conserves_the_mean,
    a_thin_axis_does_not_swamp_the_others, points_on_walls_are_the_ends, lengths_stay_in_range,
);

fn curvatures<const D: usize>(f: &Field<f32, D>) -> Result<[Field<f32, D>; 7]> {
    let mut found = f.grid().fields()?;
    f.grid()
        .point_kernel(&Curvatures)
        .apply(found.each_mut(), [f], [])?;
    Ok(found)
}

fn every_derivative_of_a_constant_is_zero(world: &World) -> Result<()> {
    let grid = periodic(world, [33, 12, 11], 4)?;
    let mut double = grid.fields::<f64, 36>()?;
    for constant in [0.1, 1.0 / 3.0, 300.7, -1.9e30, 7e-41] {
        let f = grid.field_from(constant)?;
        grid.point_kernel(&AllDerivatives)
            .apply(double.each_mut(), [&f], [])?;
        for (index, found) in double.iter().enumerate() {
            assert_eq!(found.norm_max()?, 0.0, "output {index} of {constant}");
        }
        for (index, found) in curvatures(&grid.field_from(constant as f32)?)?
            .iter()
            .enumerate()
        {
            assert_eq!(found.norm_max()?, 0.0, "f32 output {index} of {constant}");
        }
    }
    Ok(())
}

fn diffusion_conserves_the_mean(world: &World) -> Result<()> {
    let grid = periodic(world, [64], 4)?;
    let ([x], [h]) = (grid.coords::<f32>(), grid.spacing());
    let (mut u, mut found) = (
        grid.field_from(300.0 + 10.0 * x.sin())?,
        grid.fields::<f32, 7>()?,
    );
    let before = u.cast::<f64>().mean()?;
    for _ in 0..2000 {
        grid.point_kernel(&Curvatures)
            .apply(found.each_mut(), [&u], [])?;
        let sixth_order = &found[2];
        u.update_and_exchange(|u| u + sixth_order.scale(0.3 * h * h))?;
    }
    let drift = u.cast::<f64>().mean()? - before;
    assert!(drift.abs() < 1e-5, "the mean drifts by {drift:e}");
    Ok(())
}

fn a_thin_axis_does_not_swamp_the_others(world: &World) -> Result<()> {
    let axes = [Axis::periodic(1, 0.0..1e-3), Axis::periodic(40, 0.0..TAU)];
    let grid = Grid::builder(axes)
        .ghosts(4)
        .build(world, &world.device()?)?;
    let [_, y] = grid.coords::<f32>();
    for laplacian in &curvatures(&grid.field_from(1.0 + y.sin())?)?[..4] {
        // At second order, the formula's own error is h² / 12, or 0.00206.
        assert!((laplacian + y.sin()).norm_max()? < 0.0021);
    }
    Ok(())
}

fn points_on_walls_are_the_ends(world: &World) -> Result<()> {
    let extents = [0.0..1.0, 0.0..PI, -1e308..1e308];
    let axes = [0, 1, 2].map(|axis| Axis::nodes([50, 26, 7][axis], extents[axis].clone()));
    let grid = Grid::builder(axes).build(world, &world.device()?)?;
    let mut found = grid.fields::<f64, 7>()?;
    grid.point_kernel(&Place).apply(found.each_mut(), [], [])?;
    for ((found, coordinate), extent) in found.iter().zip(grid.coords()).zip(extents) {
        assert_eq!(found.min()?..found.max()?, extent);
        assert!(found.equal(coordinate).all()?);
    }
    Ok(())
}

fn lengths_stay_in_range(world: &World) -> Result<()> {
    for exponent in [-1074, -600, -513, 0, 510, 1020] {
        let vector = Vector([2.0, -3.0, 6.0].map(|x| scalbn(x, exponent)));
        assert_eq!(vector.norm(), scalbn(7.0, exponent));
    }
    for exponent in [-149, -80, -65, 0, 62, 124] {
        let vector = Vector([2.0, -3.0, 6.0].map(|x| scalbnf(x, exponent)));
        assert_eq!(vector.norm(), scalbnf(7.0, exponent));
    }
    // In a kernel, the gradient of size · sin x is longest at 0.
    let grid = periodic(world, [64], 4)?;
    let [x] = grid.coords::<f32>();
    for size in [1e-30, 1e30] {
        let [.., length] = curvatures(&grid.field_from(size * x.sin())?)?;
        assert!((length.max()? / size - 1.0).abs() < 1e-5);
    }
    Ok(())
}
