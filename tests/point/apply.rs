//! Single applications: derivatives, offsets, places, regions and refusals.

use bytemuck::{Pod, Zeroable};
use ferrogrid::prelude::*;
use ferrogrid::{Equations, ErrorKind, Result};
use ferrogrid_kernels::point::{LocalField, Point, X, export_kernels};
use test_kernels::{Derivatives as AllDerivatives, Forward, Place, Shift};

use crate::support::{assert_close, noise, periodic};

cases!(apply:
    derivatives_match_field_expressions, derivatives_have_their_orders, absent_axes_are_constant,
    upwinding_damps_as_the_sixth_difference, offsets_reach_every_corner, points_know_their_place,
    a_region_leaves_the_rest_alone, a_region_may_stay_clear_of_bare_walls, bad_ghosts_are_refused,
    fields_of_another_grid_are_refused, huge_constants_are_refused, alone_reading_past_the_radius_panics,
    one_sided_differences_know_the_spacing, gpu_refuses_equations_without_ptx,
);

const PAIRS: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];
const ACCURACIES: [Accuracy; 4] = [
    Accuracy::Second,
    Accuracy::Fourth,
    Accuracy::Sixth,
    Accuracy::Eighth,
];

fn derivatives<const D: usize>(f: &Field<f64, D>) -> Result<[Field<f64, D>; 36]> {
    let mut found = f.grid().fields()?;
    f.grid()
        .point_kernel(&AllDerivatives)
        .apply(found.each_mut(), [f], [])?;
    Ok(found)
}

fn derivatives_match_field_expressions(world: &World) -> Result<()> {
    let grid = periodic(world, [37, 19, 17], 4)?;
    let [f] = noise::<f64, 3, 1>(&grid, 1.0)?;
    for (found, accuracy) in derivatives(&f)?.chunks(9).zip(ACCURACIES) {
        let first = [0, 1, 2].map(|axis| f.d1(axis, accuracy));
        let second = [0, 1, 2].map(|axis| f.d2(axis, accuracy));
        let mixed = PAIRS.map(|(a, b)| f.d_mixed(a, b, accuracy));
        for (index, (found, expected)) in found
            .iter()
            .zip([first, second, mixed].concat())
            .enumerate()
        {
            let error = (found - expected).abs().max()?;
            assert!(
                error < 1e-12,
                "derivative {index} of {accuracy:?} order is {error:e} off"
            );
        }
    }
    Ok(())
}

fn derivatives_have_their_orders(world: &World) -> Result<()> {
    let errors = |n: usize| -> Result<Vec<f64>> {
        let grid = periodic(world, [n; 3], 4)?;
        let [x, y, z] = grid.coords::<f64>();
        let phase = x + y - z;
        let (sin, cos) = (phase.sin(), phase.cos());
        let exact = [
            cos.clone(),
            cos.clone(),
            -cos,
            -&sin,
            -&sin,
            -&sin,
            -&sin,
            sin.clone(),
            sin.clone(),
        ];
        let found = derivatives(&grid.field_from(sin)?)?;
        found
            .iter()
            .zip(exact.iter().cycle())
            .map(|(found, exact)| (found - exact).abs().max())
            .collect()
    };
    for (index, (coarse, fine)) in errors(20)?.into_iter().zip(errors(40)?).enumerate() {
        let order = 2.0 * (1 + index / 9) as f64;
        assert_close(
            (coarse / fine).log2(),
            order,
            0.25,
            &format!("the order of output {index}"),
        );
    }
    Ok(())
}

fn absent_axes_are_constant(world: &World) -> Result<()> {
    let [f] = noise::<f64, 2, 1>(&periodic(world, [150, 21], 4)?, 1.0)?;
    let found = derivatives(&f)?;
    assert!(
        (&found[33] - f.d_mixed(0, 1, Accuracy::Eighth))
            .abs()
            .max()?
            < 1e-12
    );
    for along_z in [29, 32, 34, 35] {
        assert_eq!(found[along_z].abs().max()?, 0.0);
    }
    Ok(())
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Upwind;

impl Equations<f64, 1> for Upwind {
    const RADIUS: usize = 3;

    fn rhs(&self, p: &impl Point<f64, 1>) -> [f64; 1] {
        [p.fields()[0].upwind(X)]
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Table([f64; 512]);

impl Equations<f64, 1> for Table {
    const RADIUS: usize = 0;

    fn rhs(&self, p: &impl Point<f64, 1>) -> [f64; 1] {
        [self.0[p.global_index()[0]]]
    }
}

export_kernels!(cpu_only Upwind, Table);

fn on_one_cpu(len: usize, ghosts: usize) -> Result<Grid<1>> {
    crate::support::periodic_on(&World::single(), &Device::cpu(), [len], ghosts)
}

fn upwinding_damps_as_the_sixth_difference(_: &World) -> Result<()> {
    let grid = on_one_cpu(16, 3)?;
    let ([x], [h]) = (grid.coords::<f64>(), grid.spacing());
    let (f, mut found) = (grid.field_from((3.0 * x).sin())?, grid.field()?);
    grid.point_kernel(&Upwind).apply([&mut found], [&f], [])?;
    let factor = -(2.0 * (1.5 * h).sin()).powi(6) / (60.0 * h);
    assert!((&found - &f * factor).abs().max()? < 1e-14);
    Ok(())
}

fn offsets_reach_every_corner(world: &World) -> Result<()> {
    let grid = periodic(world, [21, 11, 12], 5)?;
    let ([f], mut found) = (noise::<f64, 3, 1>(&grid, 1.0)?, grid.field()?);
    for offset in [[0, 0, 0], [5, 5, 5], [-5, -5, -5], [5, -5, 2], [-1, 4, -5]] {
        grid.point_kernel(&Shift(offset))
            .apply_and_exchange([&mut found], [&f], [])?;
        // Shifting back reads the ghosts of the output.
        let back = (0..3).fold(found.expr(), |e, axis| {
            e.shift(axis, -offset[axis] as isize)
        });
        assert_eq!((back - &f).abs().max()?, 0.0, "{offset:?}");
    }
    Ok(())
}

fn one_sided_differences_know_the_spacing(world: &World) -> Result<()> {
    let grid = periodic(world, [21, 12], 1)?;
    let ([f], mut found) = (noise::<f64, 2, 1>(&grid, 1.0)?, grid.fields::<f64, 3>()?);
    grid.point_kernel(&Forward)
        .apply(found.each_mut(), [&f], [])?;
    for (axis, spacing) in grid.spacing().into_iter().enumerate() {
        let expected = (f.shift(axis, 1) - &f) / spacing;
        assert!(found[axis].equal(expected).all()?);
    }
    assert!(found[2].equal(0.0).all()?);
    Ok(())
}

fn points_know_their_place(world: &World) -> Result<()> {
    let axes = [
        Axis::cells(13, -1.0..0.7),
        Axis::nodes(9, 0.3..5.0),
        Axis::periodic(7, 2.0..3.0),
    ];
    let grid = Grid::builder(axes)
        .ghosts(0)
        .build(world, &world.device()?)?;
    let mut found = grid.fields::<f64, 7>()?;
    grid.point_kernel(&Place)
        .at_time(2.5)
        .apply(found.each_mut(), [], [])?;
    let indices = grid.indices().map(|index| index.cast::<f64>());
    let expected = grid
        .coords()
        .into_iter()
        .chain(indices)
        .chain([grid.constant(2.5)]);
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!((found - expected).abs().max()?, 0.0);
    }
    Ok(())
}

fn a_region_leaves_the_rest_alone(world: &World) -> Result<()> {
    let grid = periodic(world, [75, 22, 24], 4)?;
    let [f] = noise::<f64, 3, 1>(&grid, 1.0)?;
    let whole = derivatives(&f)?;
    for (region, points) in [
        (s![5..70, 1..-2, 3..20], 65 * 19 * 17),
        (s![33..34, 0..3, 22..], 6),
        (s![4..4, .., ..], 0),
    ] {
        let mut part = grid.fields::<f64, 36>()?;
        grid.point_kernel(&AllDerivatives)
            .within(region)
            .apply(part.each_mut(), [&f], [])?;
        for index in [0, 16, 35] {
            assert_eq!(part[index].abs().greater(0.0).count()?, points);
            assert_eq!(
                (&part[index] - &whole[index]).abs().within(region).sum()?,
                0.0
            );
        }
    }
    Ok(())
}

fn a_region_may_stay_clear_of_bare_walls(world: &World) -> Result<()> {
    let grid = Grid::builder([Axis::cells(40, 0.0..40.0)])
        .ghosts(5)
        .build(world, &world.device()?)?;
    let [x] = grid.coords::<f64>();
    let (f, mut found) = (grid.field_from(&x)?, grid.field()?);
    let kernel = grid.point_kernel(&Shift([2, 0, 0]));
    let refusal = kernel.apply([&mut found], [&f], []).unwrap_err();
    assert!(
        refusal.to_string().contains("no boundary condition"),
        "{refusal}"
    );
    kernel.within(s![5..-5]).apply([&mut found], [&f], [])?;
    assert_eq!((&found - (x + 2.0)).abs().within(s![5..-5]).max()?, 0.0);
    Ok(())
}

fn bad_ghosts_are_refused(world: &World) -> Result<()> {
    for (ghosts, cure) in [(4, ".ghosts(5)"), (5, "exchange()")] {
        let grid = periodic(world, [40], ghosts)?;
        let [mut f, mut output] = grid.fields::<f64, 2>()?;
        f.assign(grid.constant(1.0))?;
        let refusal = grid
            .point_kernel(&Shift([0; 3]))
            .apply([&mut output], [&f], [])
            .unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::StaleGhosts);
        for words in [cure, "`fields[0]` of `Shift`"] {
            assert!(refusal.to_string().contains(words), "{refusal}");
        }
        assert_eq!(output.max()?, 0.0);
    }
    Ok(())
}

fn fields_of_another_grid_are_refused(world: &World) -> Result<()> {
    let (grid, smaller) = (periodic(world, [80], 5)?, periodic(world, [40], 5)?);
    let (mut own, mut foreign) = (grid.field::<f64>()?, smaller.field()?);
    let kernel = grid.point_kernel(&Shift([0; 3]));
    for refusal in [
        kernel.apply([&mut own], [&foreign], []).unwrap_err(),
        kernel.apply([&mut foreign], [&own], []).unwrap_err(),
    ] {
        assert_eq!(refusal.kind(), ErrorKind::Shape);
        assert!(refusal.to_string().contains("[80] and [40]"), "{refusal}");
    }
    Ok(())
}

fn huge_constants_are_refused(_: &World) -> Result<()> {
    let grid = on_one_cpu(8, 0)?;
    let [f, mut output] = grid.fields()?;
    let refusal = grid
        .point_kernel(&Table([0.0; 512]))
        .apply([&mut output], [&f], [])
        .unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Limit);
    Ok(())
}

/// With several ranks, any panic ends the job.
fn alone_reading_past_the_radius_panics(_: &World) -> Result<()> {
    let grid = on_one_cpu(8, 6)?;
    let [f, mut output] = grid.fields()?;
    let apply = || {
        grid.point_kernel(&Shift([6, 0, 0]))
            .apply([&mut output], [&f], [])
    };
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(apply)).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(
        message.contains("[6, 0, 0], beyond its RADIUS of 5"),
        "{message}"
    );
    // The output may be half written, so its ghosts must not pass for fresh.
    let stale = output.shift(0, 1).sum().unwrap_err();
    assert_eq!(stale.kind(), ErrorKind::StaleGhosts);
    Ok(())
}

fn gpu_refuses_equations_without_ptx(world: &World) -> Result<()> {
    let grid = crate::support::periodic_on(world, &world.device_named("cuda")?, [40], 3)?;
    let [f, mut output] = grid.fields()?;
    let refusal = grid
        .point_kernel(&Upwind)
        .apply([&mut output], [&f], [])
        .unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unsupported);
    Ok(())
}
