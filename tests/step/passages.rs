//! Steps over several grids: reductions along axes, transforms, and the `vlasov` solver.

#[path = "../../examples/vlasov/solver.rs"]
mod solver;

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{Drops, ErrorKind, Rank, Result};

use crate::bits;
use crate::support::{cells, grid, refused, ring};
use solver::Landau;

cases!(passages:
    they_have_the_bits_of_their_calls_under_every_plan,
    a_halted_step_leaves_its_fields_alone,
    six_axes_step_like_their_statements,
    halves_and_tables_go_through_sweeps,
    a_mistake_is_kept_for_build,
    a_plasma_wave_decays_at_landau_s_rate,
    large_so_does_one_in_two_dimensions,
);

fn they_have_the_bits_of_their_calls_under_every_plan(world: &World) -> Result<()> {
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

    for plan in 0..step.plans()?.len().min(4) {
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

fn six_axes_step_like_their_statements(world: &World) -> Result<()> {
    let grid = grid(
        world,
        [ring(3), cells(2), ring(2), cells(8), ring(4), cells(3)],
        1,
    )?;
    let mut u = grid
        .field_from(grid.uniform::<f32>(0))?
        .with_boundaries(Boundary::dirichlet(1.0))?;
    let mut b = Step::builder(world);
    let own = b.field(u.try_clone()?);
    b.set(
        own,
        own + 0.05 * own.laplacian(Second) + own.shift(5, 1).shift(3, -1),
    );
    let mut step = b.build()?;
    step.advance(3)?;
    for _ in 0..3 {
        let old = u.try_clone()?;
        u.assign_and_exchange(&old + 0.05 * old.laplacian(Second) + old.shift(5, 1).shift(3, -1))?;
    }
    assert!(bits(step.field(own))? == bits(&u)?);
    Ok(())
}

fn halves_and_tables_go_through_sweeps(world: &World) -> Result<()> {
    let grid = Grid::builder([cells(37), ring(24)])
        .ghosts(3)
        .process_grid([1, 0])
        .build(world, &world.device()?)?;
    let table = Tensor::from_vec(grid.device(), [3], vec![0.1_f32, 0.2, 0.05])?.into_expr();
    let mut u = grid
        .field_from(grid.uniform::<f32>(0).cast::<f16>())?
        .with_boundaries(Boundary::antisymmetric())?;
    fn next<'a>(u: FieldExpr<'a, f32, 2>, table: &Expr<'a, f32, 1>) -> FieldExpr<'a, f16, 2> {
        (&u + table.take([(3.0 * &u).cast::<i32>()]) * u.laplacian(Second)).cast()
    }
    let mut b = Step::builder(world);
    let own = b.field(u.try_clone()?);
    b.set(own, next(own.cast(), &table));
    let mut step = b.build()?;
    let plans = step.plans()?;
    assert!(
        plans.iter().any(|plan| plan.starts_with("3 step(s)")),
        "{plans:?}"
    );
    for plan in (0..plans.len()).step_by(3) {
        step.fix_plan(plan)?;
        step.advance(7)?;
        for _ in 0..7 {
            let old = u.try_clone()?;
            u.assign_and_exchange(next(old.cast(), &table))?;
        }
        assert!(
            step.field(own).local_with_ghosts() == u.local_with_ghosts(),
            "{}",
            plans[plan]
        );
    }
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

/// The rate and the frequency of Landau's theory for k = 0.5, from the peaks of the energy.
fn check_damping<const D: usize, const N: usize>(world: &World) -> Result<()>
where
    Rank<N>: Drops<D, D>,
{
    let landau = Landau { k: 0.5, time: 20.0 };
    let (steps, start) = (
        landau.steps(D),
        landau.start(&grid(world, landau.axes::<N>(), 3)?)?,
    );
    let dt = landau.time / steps as f64;
    let (mut step, _, energies) = solver::step::<D, N>(start, dt)?;
    step.advance(steps)?;
    let logs = Vec::from_iter(step.history(energies)?.into_iter().map(f64::ln));
    let peak = |(row, near): (usize, &[f64])| {
        let offset = 0.5 * (near[0] - near[2]) / (near[0] - 2.0 * near[1] + near[2]);
        (near[1] > near[0].max(near[2])).then_some(((row as f64 + 1.0 + offset) * dt, near[1]))
    };
    // The first are disturbed by modes that decay faster.
    let peaks = Vec::from_iter(logs.windows(3).enumerate().filter_map(peak).skip(2));
    let (time, fall) = (
        peaks[peaks.len() - 1].0 - peaks[0].0,
        peaks[0].1 - peaks[peaks.len() - 1].1,
    );
    let (rate, frequency) = (
        0.5 * fall / time,
        std::f64::consts::PI * (peaks.len() - 1) as f64 / time,
    );
    assert!(
        (rate / 0.1533 - 1.0).abs() < 0.01 && (frequency / 1.4156 - 1.0).abs() < 0.01,
        "{rate}, {frequency}"
    );
    Ok(())
}

fn a_plasma_wave_decays_at_landau_s_rate(world: &World) -> Result<()> {
    check_damping::<1, 2>(world)
}

fn large_so_does_one_in_two_dimensions(world: &World) -> Result<()> {
    check_damping::<2, 4>(world)
}
