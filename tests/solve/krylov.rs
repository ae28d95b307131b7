//! Conjugate gradients and BiCGStab, on operators of a user's.

use ferrogrid::prelude::{
    Accuracy::{Fourth, Second},
    *,
};
use ferrogrid::{Error, ErrorKind, Result};

use crate::all;
use crate::support::{grid, refused};

cases!(krylov:
    both_find_a_known_solution_with_the_bits_of_one_cpu,
    a_preconditioner_saves_iterations,
    alone_bicgstab_ends_on_its_true_residual,
    a_failure_leaves_the_field_as_it_was,
);

fn both_find_a_known_solution_with_the_bits_of_one_cpu(world: &World) -> Result<()> {
    let solve = |world: &World, device: &Device, wind: f64| {
        let builder = Grid::builder([Axis::nodes(12, 0.0..1.0), Axis::cells(13, 0.0..1.0)]);
        let grid = builder
            .stretch_by(0, |x| 0.5 * x * (1.0 + x))
            .build(world, device)?;
        let [x, y] = grid.coords::<f64>();
        let known = grid
            .field_from(grid.uniform::<f64>(1))?
            .with_boundaries(Boundary::robin(2.0, 1.0, &x))?;
        let known = known.with_boundary(0, Side::Low, Boundary::dirichlet(&y))?;
        let operator = |out: &mut Field<f64, 2>, p: &Field<f64, 2>| {
            out.assign(wind * p.d1(1, Second) - p.laplacian(Second))
        };
        let (mut u, mut f) = (known.try_clone()?, grid.field()?);
        operator(&mut f, &known)?;
        u.assign(0.0)?;
        let solver = if wind == 0.0 {
            Krylov::cg()
        } else {
            Krylov::bicgstab()
        };
        let report = solver.tolerance(1e-12).solve(&mut u, &f, operator)?;
        assert!((&u - &known).norm_max()? < 1e-9 && report.residual.unwrap() <= 1e-12);
        all(&u).map(|values| (values, report))
    };
    for wind in [0.0, 9.0] {
        assert_eq!(
            solve(world, &world.device()?, wind)?,
            solve(&World::single(), &Device::cpu(), wind)?
        );
    }
    Ok(())
}

fn a_preconditioner_saves_iterations(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(32, 0.0..1.0); 2], 2)?;
    let mut u = grid
        .field::<f64>()?
        .with_boundaries(Boundary::dirichlet(1.0))?;
    let (mut second_order, f) = (Elliptic::builder(&u).build()?, grid.normal::<f64>(1));
    for mut solver in [Krylov::cg(), Krylov::bicgstab()] {
        u.assign(1.0)?;
        let report = solver.solve_preconditioned(
            &mut u,
            &f,
            |out, p| out.assign(-p.laplacian(Fourth)),
            |out, residual| second_order.solve(out, residual).map(drop),
        )?;
        assert!(
            report.iterations <= 8 && (u.laplacian(Fourth) + &f).rms()? < 2e-8,
            "{report:?}"
        );
    }
    Ok(())
}

fn a_failure_leaves_the_field_as_it_was(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(30, 0.0..1.0)], 1)?;
    let mut u = grid
        .field_from(grid.uniform::<f64>(0))?
        .with_boundaries(Boundary::antisymmetric())?;
    let (before, mut solver) = (all(&u)?, Krylov::cg());
    let scaled = |by: f64| {
        move |out: &mut Field<f64, 1>, p: &Field<f64, 1>| out.assign(by * p.laplacian(Second))
    };
    refused(
        solver.solve(&mut u, 1.0, scaled(1.0)),
        ErrorKind::NoConvergence,
        &["operator is not positive definite"],
    );
    refused(
        solver.solve(&mut u, 1.0, scaled(f64::NAN)),
        ErrorKind::NotFinite,
        &["operator", file!()],
    );
    let bad = |out: &mut Field<f64, 1>, r: &Field<f64, 1>| out.assign(r / 0.0);
    refused(
        solver.solve_preconditioned(&mut u, 1.0, scaled(-1.0), bad),
        ErrorKind::NotFinite,
        &["preconditioner"],
    );
    refused(
        solver.solve(&mut u, 1.0, |_, _| Err(Error::other("mine"))),
        ErrorKind::Other,
        &["mine"],
    );
    refused(
        Krylov::bicgstab().solve(&mut u, 1.0, scaled(0.0)),
        ErrorKind::NoConvergence,
        &["broken down"],
    );
    let error = Krylov::bicgstab()
        .max_iterations(3)
        .solve(&mut u, 1.0, scaled(-1.0))
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.residuals().len()),
        (ErrorKind::NoConvergence, 4)
    );
    assert_eq!(all(&u)?, before);
    solver.solve(&mut u, 8.0, scaled(-1.0))?;
    assert!((u.max()? - 1.0).abs() < 1e-6);
    u.set_boundary(0, Side::Low, Boundary::manual())?;
    refused(
        solver.solve(&mut u, 1.0, scaled(-1.0)),
        ErrorKind::Unsupported,
        &["manual", "Side::Low"],
    );
    Ok(())
}

fn alone_bicgstab_ends_on_its_true_residual(world: &World) -> Result<()> {
    // On the way, the residual grows by more than ten digits.
    let grid = grid(world, [Axis::cells(128, 0.0..1.0); 2], 1)?;
    let (mut u, mut image) = (
        grid.field::<f64>()?
            .with_boundaries(Boundary::dirichlet(0.0))?,
        grid.field()?,
    );
    let operator = |out: &mut Field<f64, 2>, p: &Field<f64, 2>| {
        out.assign(128.0 * (p.d1(0, Second) + p.d1(1, Second)) - p.laplacian(Second))
    };
    Krylov::bicgstab().solve(&mut u, 1.0, operator)?;
    operator(&mut image, &u)?;
    assert!((&image - 1.0).rms()? < 1.1e-8);
    u.assign(0.0)?;
    refused(
        Krylov::bicgstab()
            .tolerance(1e-17)
            .solve(&mut u, 1.0, operator),
        ErrorKind::NoConvergence,
        &["Rounding"],
    );
    Ok(())
}
