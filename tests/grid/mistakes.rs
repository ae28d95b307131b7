//! The likeliest mistakes that compile. Each message must lead to the cure, which each case then
//! applies. `scripts/check-new-user` has those that do not compile or do not start.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::*;

fn slices_of_different_shapes(world: &World) -> Result<()> {
    let u = Tensor::<f64, 2>::zeros(&world.device()?, [8, 6])?;
    let (lopsided, line) = (u.slice(s![1.., ..]) - &u, line!());
    refused(
        lopsided.sum(),
        ErrorKind::Shape,
        &["[7, 6]", "[8, 6]", &format!("mistakes.rs:{line}")],
    );
    assert_eq!((u.slice(s![1.., ..]) - u.slice(s![..-1, ..])).sum()?, 0.0);
    Ok(())
}

fn a_stencil_over_stale_ghosts(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16); 2], 1)?;
    let [mut u, mut next] = grid.fields()?;
    let ((), line) = (u.assign(1.0)?, line!());
    let stale = next.assign(u.laplacian(Accuracy::Second));
    refused(
        stale,
        ErrorKind::StaleGhosts,
        &[&format!("mistakes.rs:{line}"), "`exchange()`"],
    );
    u.exchange()?;
    next.assign(u.laplacian(Accuracy::Second))
}

fn a_stencil_wider_than_the_ghosts(world: &World) -> Result<()> {
    let sum = |ghosts| {
        let u = grid(world, [ring(32); 2], ghosts)?.field::<f64>()?;
        u.d1(1, Accuracy::Fourth).d1(1, Accuracy::Second).sum()
    };
    refused(sum(2), ErrorKind::StaleGhosts, &["axis 1", "`.ghosts(3)`"]);
    assert_eq!(sum(3)?, 0.0);
    Ok(())
}

fn a_wall_without_a_condition(world: &World) -> Result<()> {
    let u = grid(world, [ring(16), cells(16)], 1)?.field_from(1.0)?;
    let words = ["Side::Low of axis 1", "`with_boundaries`", "`within`"];
    refused(
        u.laplacian(Accuracy::Second).sum(),
        ErrorKind::StaleGhosts,
        &words,
    );
    assert_eq!(
        u.laplacian(Accuracy::Second).within(s![.., 1..-1]).sum()?,
        0.0
    );
    let u = u.with_boundaries(Boundary::symmetric())?;
    assert_eq!(u.laplacian(Accuracy::Second).sum()?, 0.0);
    Ok(())
}

fn one_operand_of_several_without_a_condition(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16); 2], 1)?;
    let (mut depth, depth_line) = (grid.field::<f64>()?, line!());
    let (mut bottom, bottom_line) = (grid.field::<f64>()?, line!());
    for side in [Side::Low, Side::High] {
        depth = depth.with_boundary(1, side, Boundary::symmetric())?;
        bottom = bottom.with_boundary(0, side, Boundary::symmetric())?;
    }
    for surface in [&depth + &bottom, &bottom + &depth] {
        for (axis, line) in [(0, depth_line), (1, bottom_line)] {
            let slope = surface.d1(axis, Accuracy::Second).sum();
            refused(
                slope,
                ErrorKind::StaleGhosts,
                &[&format!("mistakes.rs:{line}:")],
            );
        }
    }
    let bottom = grid
        .field_from(&bottom)?
        .with_boundaries(Boundary::symmetric())?;
    assert_eq!((&depth + &bottom).d1(1, Accuracy::Second).sum()?, 0.0);
    Ok(())
}

fn a_stencil_in_place(world: &World) -> Result<()> {
    let mut u = grid(world, [ring(16); 2], 1)?.field_from(1.0)?;
    let in_place = u.update(|u| &u + 0.1 * u.laplacian(Accuracy::Second));
    refused(in_place, ErrorKind::Aliasing, &["second field", "swap"]);
    let mut next = u.try_clone()?;
    next.assign(&u + 0.1 * u.laplacian(Accuracy::Second))
}

fn fields_of_two_grids(world: &World) -> Result<()> {
    let (first, second) = (grid(world, [ring(16)], 1)?, grid(world, [ring(16)], 1)?);
    let (mut u, mut v) = (first.field::<f64>()?, second.field::<f64>()?);
    let words = ["two grids", "clone", "mistakes.rs"];
    refused((&u + &v).sum(), ErrorKind::Shape, &words);
    refused(u.assign(&v), ErrorKind::Shape, &words);
    refused(first.exchange([&mut u, &mut v]), ErrorKind::Shape, &words);
    u.assign(&first.clone().field_from(1.0)?)
}

fn an_axis_counted_from_one(world: &World) -> Result<()> {
    let u = grid(world, [ring(16); 2], 1)?.field::<f64>()?;
    for wrong in [
        u.d1(2, Accuracy::Second),
        u.d_mixed(1, 2, Accuracy::Second),
        u.shift(9, 1),
    ] {
        refused(
            wrong.sum(),
            ErrorKind::InvalidArgument,
            &["counted from 0", "mistakes.rs"],
        );
    }
    assert_eq!(u.d1(1, Accuracy::Second).sum()?, 0.0);
    Ok(())
}

fn wall_values_that_cannot_be_computed(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16); 2], 1)?;
    let [mut u, mut data] = grid.fields()?;
    let mut set = |values| u.set_boundary(0, Side::Low, Boundary::dirichlet(values));
    let [_, y] = grid.coords::<f64>();
    refused(
        set(y.shift(1, 1)),
        ErrorKind::StaleGhosts,
        &["`field_from`"],
    );
    data.assign(y.shift(1, 1))?;
    refused(set(data.expr()), ErrorKind::StaleGhosts, &["`exchange()`"]);
    data.exchange()?;
    u.set_boundary(0, Side::Low, Boundary::dirichlet(&data))
}

fn a_reduction_on_the_root_alone(world: &World) -> Result<()> {
    let u = grid(world, [ring(16)], 1)?.field_from(1.0)?;
    let (root, line) = (world.is_root(), line!());
    let plain = if root { u.sum() } else { u.max() };
    let exact = |field: &Field<f64, 1>| match root {
        true => field.sum_reproducible(),
        false => (field * 2.0).sum_reproducible(),
    };
    if world.size() > 1 {
        let words = [&format!("mistakes.rs:{}", line + 1), "rank 1", "is_root"];
        refused(plain, ErrorKind::Communication, &words);
        refused(exact(&u), ErrorKind::Communication, &["mistakes.rs"]);
    }
    assert_eq!((u.sum()?, u.sum_reproducible()?), (16.0, 16.0));
    Ok(())
}

cases!(mistakes:
    a_reduction_on_the_root_alone,
    slices_of_different_shapes,
    a_stencil_over_stale_ghosts,
    a_stencil_wider_than_the_ghosts,
    a_wall_without_a_condition,
    one_operand_of_several_without_a_condition,
    a_stencil_in_place,
    fields_of_two_grids,
    an_axis_counted_from_one,
    wall_values_that_cannot_be_computed,
);
