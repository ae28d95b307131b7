//! Where conditions meet or follow each other, one exchange gives the final ghosts.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::{cells, grid, nodes};

cases!(wall_order:
    a_later_manual_wall_keeps_its_corners,
    a_ghost_may_mirror_the_opposite_wall,
    a_second_exchange_changes_nothing,
    a_manual_wall_starts_from_zero,
    a_manual_wall_keeps_what_was_written_before_it_was_set,
);

fn a_later_manual_wall_keeps_its_corners(world: &World) -> Result<()> {
    for first in [cells(8), nodes(9)] {
        let grid = grid(world, [first, cells(6)], 1)?;
        let [_, y] = grid.coords::<f64>();
        let mut u = grid
            .field::<f64>()?
            .with_boundaries(Boundary::dirichlet(y))?
            .with_boundary(1, Side::Low, Boundary::manual())?;
        u.edit_local_with_ghosts(|mut all| all.slice_mut(s![.., ..1]).assign(7.0))?;
        u.exchange()?;
        for step in [-1, 0, 1] {
            let below = u.shift(1, -1).shift(0, step).within(s![.., ..1]);
            assert_eq!((below.min()?, below.max()?), (7.0, 7.0));
        }
        // The rows above it still follow the first axis's condition.
        let wall = match first.kind() {
            ferrogrid::AxisKind::Nodes => u.expr(),
            _ => 0.5 * (u.shift(0, -1) + &u),
        };
        assert_eq!(wall.within(s![..1, 1..2]).max()?, 1.5);
    }
    Ok(())
}

fn a_ghost_may_mirror_the_opposite_wall(_: &World) -> Result<()> {
    let grid = grid(&World::single(), [nodes(4)], 3)?;
    let u = grid
        .field_from(5.0)?
        .with_boundaries(Boundary::dirichlet(1.0))?;
    let expected = [1.0, -3.0, -3.0, 1.0, 5.0, 5.0, 1.0, -3.0, -3.0, 1.0];
    assert_eq!(u.local_with_ghosts().to_vec()?, expected);
    Ok(())
}

fn a_second_exchange_changes_nothing(world: &World) -> Result<()> {
    let kinds = || {
        [
            Boundary::dirichlet(2.0),
            Boundary::antisymmetric(),
            Boundary::neumann(3.0),
            Boundary::symmetric(),
            Boundary::manual(),
        ]
    };
    for axes in [
        [nodes(3), nodes(24)],
        [cells(2), nodes(24)],
        [nodes(3), cells(24)],
    ] {
        let grid = grid(world, axes, 2)?;
        for choice in 0..125_usize {
            let mut u = grid.field::<f64>()?;
            let picks = [choice % 5, choice / 5 % 5, choice / 25, (choice + 2) % 5];
            for (wall, pick) in picks.into_iter().enumerate() {
                u.set_boundary(
                    wall / 2,
                    [Side::Low, Side::High][wall % 2],
                    kinds()[pick].clone(),
                )?;
            }
            u.assign_and_exchange(grid.uniform(1))?;
            let first = u.local_with_ghosts().to_vec()?;
            u.exchange()?;
            assert_eq!(
                u.local_with_ghosts().to_vec()?,
                first,
                "{axes:?}, {picks:?}"
            );
        }
    }
    Ok(())
}

fn a_manual_wall_starts_from_zero(world: &World) -> Result<()> {
    let u = grid(world, [cells(8); 2], 1)?
        .field_from(1.0)?
        .with_boundaries(Boundary::dirichlet(50.0))?
        .with_boundaries(Boundary::manual())?;
    for [x, y] in [[1, 0], [0, -1], [-1, 1]] {
        let inside = (8 - isize::abs(x)) * (8 - isize::abs(y));
        assert_eq!(u.shift(0, x).shift(1, y).sum()?, inside as f64);
    }
    Ok(())
}

fn a_manual_wall_keeps_what_was_written_before_it_was_set(world: &World) -> Result<()> {
    let grid = grid(world, [cells(8)], 1)?;
    for mut u in [
        grid.field()?,
        grid.field()?.with_boundaries(Boundary::dirichlet(50.0))?,
    ] {
        u.edit_local_with_ghosts(|mut all| all.assign(7.0))?;
        let u = u.with_boundaries(Boundary::manual())?;
        assert_eq!((u.shift(0, 1) + u.shift(0, -1)).min()?, 14.0);
    }
    Ok(())
}
