//! Steps over several grids: reductions along axes, and transforms.

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{ErrorKind, Result};

use crate::bits;
use crate::support::{cells, grid, kinds, refused, ring};

cases!(passages:
    they_have_the_bits_of_their_calls_under_each_kind_of_plan,
    a_halted_step_leaves_its_fields_alone,
    a_mistake_is_kept_for_build,
);

fn they_have_the_bits_of_their_calls_under_each_kind_of_plan(world: &World) -> Result<()> {
    let grid = grid(world, [ring(10), cells(9), ring(8)], 1)?;
    let (plane, fourier) = (
        grid.without([0])?,
        grid.transform::<f64, Complex<f64>>(&[(2, Basis::Fourier), (1, Basis::Dct2)])?,
    );
    let [_, ky, kz] = fourier.spectral().coords::<f64>();
    let filter = (1.0 + &ky * &ky + kz).cos();
    let start = || -> Result<_> {
        Ok((
            grid.field_from(grid.uniform::<f64>(1))?,
            plane
                .field_from(plane.uniform::<f64>(2))?
                .with_boundaries(Boundary::symmetric())?,
        ))
    };

    let (mut b, (mut u, mut w)) = (Step::builder(world), start()?);
    let (own_u, own_w) = start()?;
    let (su, sw) = (b.field(own_u), b.field(own_w));
    let (mean, most) = (b.mean_axes(su * su, [0]), b.max_axes(su.shift(2, 1), [0]));
    b.set(sw, 0.5 * sw.shift(0, 1) + mean.shift(1, -1) - most);
    b.set(
        su,
        su.shift(0, 1) + grid.broadcast(sw).d1(1, Second) * grid.broadcast(sw.shift(1, 1)),
    );
    let modes = b.forward(&fourier, su.shift(0, -1).sin());
    let smooth = b.inverse(&fourier, modes * &filter);
    b.set(su, smooth.shift(2, 1));
    b.set(su, su + 0.1 * su.d2(2, Second));
    let mut step = b.build()?;

    for plan in kinds(&mut step)? {
        step.fix_plan(plan)?;
        step.advance(3)?;
        for _ in 0..3 {
            let (mean, most) = ((&u * &u).mean_axes([0])?, u.shift(2, 1).max_axes([0])?);
            let old = w.try_clone()?;
            w.assign_and_exchange(0.5 * old.shift(0, 1) + mean.shift(1, -1) - &most)?;
            let moved = grid.field_from(
                u.shift(0, 1) + grid.broadcast(&w).d1(1, Second) * grid.broadcast(w.shift(1, 1)),
            )?;
            let smooth = fourier.inverse(&fourier.forward(moved.shift(0, -1).sin())? * &filter)?;
            let shifted = grid.field_from(smooth.shift(2, 1))?;
            u.assign_and_exchange(&shifted + 0.1 * shifted.d2(2, Second))?;
        }
        assert!(
            step.field(su).local() == u.local() && bits(step.field(sw))? == bits(&w)?,
            "{}",
            step.explain()
        );
    }
    Ok(())
}

fn a_halted_step_leaves_its_fields_alone(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8), ring(9)], 1)?;
    let (fourier, mut b) = (grid.fourier::<f64>(&[0, 1])?, Step::builder(world));
    let (u, row) = (
        b.field(grid.field_from(1.0)?),
        b.field(grid.without([1])?.field::<f64>()?),
    );
    // It doubles, so the host expects many more steps than there are.
    let size = b.reduce(Reduction::max(u));
    b.time_step(size);
    let modes = b.forward(&fourier, u);
    let (doubled, total) = (b.inverse(&fourier, 2.0 * modes), b.sum_axes(u, [1]));
    b.set(u, doubled);
    b.set(row, total);
    let mut step = b.build()?;
    step.advance_to(60.0)?;
    assert_eq!(step.count(), 6);
    assert!(
        (step.field(u) - 64.0).norm_max()? < 1e-12 && (step.field(row) - 288.0).norm_max()? < 1e-11
    );
    Ok(())
}

fn a_mistake_is_kept_for_build(world: &World) -> Result<()> {
    let (grid, mut b) = (grid(world, [ring(8); 2], 1)?, Step::builder(world));
    let u = b.field(grid.field::<f64>()?);
    let sums = b.sum_axes(u, [2]);
    b.set(u, grid.broadcast(sums));
    refused(
        b.build(),
        ErrorKind::InvalidArgument,
        &["no axis 2", file!()],
    );
    Ok(())
}
