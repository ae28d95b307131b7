//! What the numerics check and the ghost checks say about fields.

use ferrogrid::prelude::*;
use ferrogrid::{Diagnostics, ErrorKind, NumericsCheck, Result};

use crate::support::{grid, refused, ring};

cases!(numerics:
    a_nan_is_named_by_its_global_index,
    a_field_with_a_nan_can_still_be_moved,
    ghost_errors_name_the_stencil,
    a_profile_too_large_for_the_host_is_an_error,
);

fn failing() -> Diagnostics {
    Diagnostics::new().check_numerics(NumericsCheck::Fail)
}

/// NaN at `[11, 5]`, and 1 elsewhere.
fn spoilt(grid: &Grid<2>) -> FieldExpr<'static, f64, 2> {
    let [i, j] = grid.indices();
    (i.equal(11) & j.equal(5)).select(f64::NAN, 1.0)
}

fn a_nan_is_named_by_its_global_index(world: &World) -> Result<()> {
    let grid = grid(world, [ring(12), ring(12)], 1)?;
    let mut u = grid.field::<f64>()?;
    let found = |outcome| {
        refused(
            world.agree(outcome),
            ErrorKind::NotFinite,
            &["NaN at index [11, 5] of the grid"],
        )
    };
    found(failing().scope(|| u.assign(spoilt(&grid))));
    found(failing().scope(|| u.assign(spoilt(&grid).within(s![3.., 2..]))));
    found(failing().scope(|| u.assign_and_exchange(spoilt(&grid))));

    let region = spoilt(&grid).within(s![3.., 2..]);
    found(failing().scope(|| region.sum().map(drop)));
    found(failing().scope(|| region.sum_reproducible().map(drop)));
    Ok(())
}

fn a_field_with_a_nan_can_still_be_moved(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(12, 0.0..1.0); 2], 1)?;
    let mut u = grid
        .field_from(spoilt(&grid))?
        .with_boundaries(Boundary::symmetric())?;
    failing().scope(|| {
        u.exchange()?;
        let mine = u.try_clone()?.local().to_vec()?;
        let nans = world.all_gather(&[mine.iter().filter(|value| value.is_nan()).count()])?;
        assert_eq!(nans.iter().sum::<usize>(), 1);
        let whole = u.gather(0)?;
        assert!(whole.iter().all(|whole| whole[[11, 5]].is_nan()));
        u.scatter(whole.as_ref().map(|whole| whole.view()), 0)
    })
}

fn ghost_errors_name_the_stencil(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(12, 0.0..1.0), ring(12)], 1)?;
    let (fresh, mut stale) = (grid.field::<f64>()?, grid.field::<f64>()?);
    stale.assign(1.0)?;
    let line = line!();
    let stencils = [
        fresh.shift(1, 2),
        fresh.d1(0, Accuracy::Second),
        fresh.laplacian(Accuracy::Second),
        fresh.gradient(Accuracy::Fourth)[1].clone(),
        fresh.d_mixed(0, 1, Accuracy::Second),
        stale.d2(1, Accuracy::Second),
        divergence([&fresh, &fresh], Accuracy::Second),
        curl([&fresh; 3], Accuracy::Second)[2].clone(),
    ];
    for (stencil, line) in stencils.into_iter().zip(line + 2..) {
        let phrase = format!("the stencil at tests/grid/numerics.rs:{line}:");
        refused((&fresh + stencil).sum(), ErrorKind::StaleGhosts, &[&phrase]);
    }
    Ok(())
}

fn a_profile_too_large_for_the_host_is_an_error(world: &World) -> Result<()> {
    let grid = grid(world, [ring(1 << 50)], 1)?;
    refused(
        grid.constant(1.0).mean_profile(0),
        ErrorKind::OutOfMemory,
        &["no room"],
    );
    Ok(())
}
