//! What an elliptic solver refuses.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::all;
use crate::support::{cells, grid, refused};

cases!(mistakes:
    values_that_are_not_finite_change_nothing,
    bad_coefficients_change_nothing,
    no_convergence_holds_the_residuals,
    walls_and_grids_that_do_not_fit_are_named,
);

fn start(world: &World) -> Result<(Grid<2>, Field<f64, 2>)> {
    let grid = grid(world, [cells(12), cells(10)], 2)?;
    let u = grid
        .field_from(grid.uniform::<f64>(1))?
        .with_boundaries(Boundary::dirichlet(0.0))?;
    Ok((grid, u))
}

/// 1, but for one point.
fn spot(grid: &Grid<2>, value: f64) -> FieldExpr<'static, f64, 2> {
    let [i, j] = grid.indices();
    (i.equal(11) & j.equal(8)).select(value, 1.0)
}

fn values_that_are_not_finite_change_nothing(world: &World) -> Result<()> {
    for method in [SolveMethod::Direct, SolveMethod::Multigrid] {
        let (grid, mut u) = start(world)?;
        let (mut solver, before) = (Elliptic::builder(&u).method(method).build()?, all(&u)?);
        let mut wanted = u.try_clone()?;
        solver.solve(&mut wanted, 1.0)?;
        for value in [f64::NAN, f64::INFINITY] {
            refused(
                solver.solve(&mut u, spot(&grid, value)),
                ErrorKind::NotFinite,
                &["right-hand side", file!()],
            );
        }
        u.set_boundary(0, Side::High, Boundary::dirichlet(f64::NAN))?;
        refused(
            solver.solve(&mut u, 1.0),
            ErrorKind::NotFinite,
            &["wall's value"],
        );
        u.set_boundary(0, Side::High, Boundary::dirichlet(0.0))?;
        assert_eq!(all(&u)?, before);
        solver.solve(&mut u, 1.0)?;
        assert_eq!(all(&u)?, all(&wanted)?);
        if method == SolveMethod::Multigrid {
            u.assign(spot(&grid, f64::NAN))?;
            refused(
                solver.solve(&mut u, 1.0),
                ErrorKind::NotFinite,
                &["first guess"],
            );
        }
    }
    Ok(())
}

fn bad_coefficients_change_nothing(world: &World) -> Result<()> {
    let (grid, mut u) = start(world)?;
    let (mut solver, [x, y]) = (Elliptic::builder(&u).build()?, grid.staggered());
    refused(
        solver.set_coefficients([spot(&x, 2.0), spot(&y, -0.5)]),
        ErrorKind::InvalidArgument,
        &["β along axis 1", "-5e-1", file!()],
    );
    refused(
        solver.set_coefficients([f64::NAN, 1.0]),
        ErrorKind::NotFinite,
        &["β along axis 0"],
    );
    refused(
        solver.set_coefficients([spot(&y, 1.0), spot(&x, 1.0)]),
        ErrorKind::Shape,
        &["two locations", file!()],
    );
    refused(
        solver.set_alpha(spot(&grid, f64::NAN)),
        ErrorKind::NotFinite,
        &["α"],
    );
    refused(
        Elliptic::builder(&u).alpha(-1.0).build(),
        ErrorKind::InvalidArgument,
        &["α", "negative"],
    );
    let mut direct = Elliptic::builder(&u).method(SolveMethod::Direct).build()?;
    refused(
        direct.set_alpha(spot(&grid, 2.0)),
        ErrorKind::Unsupported,
        &["no plain number"],
    );
    refused(
        direct.set_coefficients([0.0, 1.0]),
        ErrorKind::Unsupported,
        &["β of 0"],
    );
    direct.solve(&mut u, 2.0)?;
    assert_eq!(solver.method(), SolveMethod::Direct);
    solver.solve(&mut u, 1.0)?;
    assert!((u.laplacian(Accuracy::Second) + 1.0).norm_max()? < 1e-12);
    Ok(())
}

fn no_convergence_holds_the_residuals(world: &World) -> Result<()> {
    let (_, mut u) = start(world)?;
    let mut solver = Elliptic::builder(&u)
        .method(SolveMethod::Multigrid)
        .max_iterations(2)
        .build()?;
    let (before, outcome) = (all(&u)?, solver.solve(&mut u, 1.0));
    let residuals = outcome.as_ref().unwrap_err().residuals();
    assert!(residuals.len() == 3 && residuals.is_sorted_by(|a, b| a > b));
    refused(
        outcome,
        ErrorKind::NoConvergence,
        &["2 iteration", "max_iterations", file!()],
    );
    assert_eq!((all(&u)?, solver.report()), (before, None));
    Ok(())
}

fn walls_and_grids_that_do_not_fit_are_named(world: &World) -> Result<()> {
    let (square, mut u) = start(world)?;
    let mut solver = Elliptic::builder(&u).build()?;
    let walls = [
        (Boundary::manual(), "manual"),
        (Boundary::rule(|ghost| ghost.image()), "rule"),
        (Boundary::outflow(), "outflow"),
        (
            Boundary::neumann(0.0).with_accuracy(Accuracy::Fourth),
            "higher order",
        ),
    ];
    for (wall, name) in walls {
        let mut other = u.try_clone()?.with_boundary(1, Side::High, wall)?;
        refused(
            Elliptic::builder(&other).build(),
            ErrorKind::Unsupported,
            &[name, "Side::High of axis 1", file!()],
        );
        refused(
            solver.solve(&mut other, 1.0),
            ErrorKind::Unsupported,
            &[name],
        );
    }
    refused(
        Elliptic::builder(&square.field::<f64>()?).build(),
        ErrorKind::Unsupported,
        &["no condition"],
    );
    let robin = u
        .try_clone()?
        .with_boundaries(Boundary::robin(-0.1, 1.0, 0.0))?;
    refused(
        Elliptic::builder(&robin).build(),
        ErrorKind::InvalidArgument,
        &["one sign"],
    );
    refused(
        Elliptic::builder(&robin)
            .method(SolveMethod::Direct)
            .build(),
        ErrorKind::Unsupported,
        &["Robin"],
    );
    for tolerance in [0.0, -1.0, f64::NAN] {
        refused(
            Elliptic::builder(&u).tolerance(tolerance).build(),
            ErrorKind::InvalidArgument,
            &["tolerance"],
        );
    }
    for other in [
        grid(world, [cells(12), cells(10)], 2)?,
        square.at([Face, Centre]),
    ] {
        refused(
            solver.solve(&mut other.field()?, 1.0),
            ErrorKind::Shape,
            &["another grid", file!()],
        );
        refused(
            solver.solve(&mut u, other.uniform(0)),
            ErrorKind::Shape,
            &[file!()],
        );
    }
    refused(
        solver.solve(&mut u, square.constant(1.0).within(s![1.., ..])),
        ErrorKind::Shape,
        &["region"],
    );
    refused(
        Elliptic::builder(&grid(world, [cells(6); 4], 1)?.field::<f32>()?).build(),
        ErrorKind::Unsupported,
        &["1 to 3 axes"],
    );
    Ok(())
}
