//! Multigrid in hard media: jumps, thin cells, stretching and solids.

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{Result, SolveReport};

use crate::support::{grid, ring};
use crate::{all, assert_near};

cases!(media:
    iterations_hardly_grow_with_size_or_contrast,
    thin_and_stretched_cells_take_few_iterations,
    each_region_has_its_own_mean_and_solids_keep_their_values,
    random_solids_have_the_bits_of_one_cpu,
    any_units_do,
);

/// Projects random velocities, and checks their divergence.
fn project<const N: usize>(
    grid: &Grid<N>,
    beta: impl Fn(&Grid<N>) -> FieldExpr<'static, f64, N>,
) -> Result<SolveReport> {
    let (faces, mut p) = (
        grid.staggered(),
        grid.field::<f64>()?
            .with_boundaries(Boundary::symmetric())?,
    );
    let start = |faces: &Grid<N>| {
        faces
            .field_from(faces.normal::<f64>(1))?
            .with_boundaries(Boundary::antisymmetric())
    };
    let v = faces.iter().map(start).collect::<Result<Vec<_>>>()?;
    let before = divergence_staggered(std::array::from_fn(|axis| &v[axis]), Second);
    let solver = Elliptic::builder(&p).coefficients(faces.each_ref().map(&beta));
    let report = solver
        .method(SolveMethod::Multigrid)
        .build()?
        .solve(&mut p, -&before)?;
    let after =
        std::array::from_fn(|axis| &v[axis] - beta(&faces[axis]) * p.d_staggered(axis, Second));
    let shrinkage = (divergence_staggered(after, Second).powi(2).integral()?
        / before.powi(2).integral()?)
    .sqrt();
    assert!(
        shrinkage < 1.1e-8 && p.integral()?.abs() < 1e-12,
        "{shrinkage} on {grid}"
    );
    Ok(report)
}

fn ball<const N: usize>(grid: &Grid<N>, inside: f64) -> FieldExpr<'static, f64, N> {
    let squares = grid.coords::<f64>().map(|x| (x - 0.5).powi(2));
    squares
        .into_iter()
        .sum::<FieldExpr<f64, N>>()
        .less(0.0625)
        .select(inside, 1.0)
}

fn iterations_hardly_grow_with_size_or_contrast(world: &World) -> Result<()> {
    for (n, inside) in [(32, 1e3), (131, 1e3), (50, 1e-6), (50, 1e5)] {
        let square = grid(world, [Axis::cells(n, 0.0..1.0); 2], 1)?;
        let iterations = project(&square, |faces| ball(faces, inside))?.iterations;
        assert!(iterations <= 20, "{iterations} for {n} and {inside}");
    }
    let cube = grid(world, [Axis::cells(33, 0.0..1.0); 3], 1)?;
    assert!(project(&cube, |faces| ball(faces, 1e3))?.iterations <= 14);
    Ok(())
}

fn thin_and_stretched_cells_take_few_iterations(world: &World) -> Result<()> {
    let (unit, bend) = (Axis::cells(40, 0.0..1.0), |x: f64| {
        0.5 + 0.5 * (6.0 * x - 3.0).tanh() / 3.0_f64.tanh()
    });
    let stretched = Grid::builder([unit; 2])
        .stretch_by(0, bend)
        .stretch_by(1, bend);
    for grid in [stretched, Grid::builder([unit, Axis::cells(40, 0.0..1e-3)])] {
        assert!(
            project(&grid.build(world, &world.device()?)?, |faces| faces
                .constant(1.0))?
            .iterations
                <= 14
        );
    }
    let layered = |faces: &Grid<2>| {
        faces.constant(if faces.location()[0] == Face {
            1e4
        } else {
            1.0
        })
    };
    assert!(project(&grid(world, [unit; 2], 1)?, layered)?.iterations <= 14);
    Ok(())
}

fn each_region_has_its_own_mean_and_solids_keep_their_values(world: &World) -> Result<()> {
    let grid = grid(world, [ring(20), Axis::cells(14, 0.0..1.0)], 1)?.at([Centre; 2]);
    // A solid floor and two solid columns leave a room, and one that wraps round. A closet is open at the top.
    let [i, j] = grid.indices();
    let is_closet = i.equal(12) & j.greater(10);
    let is_solid = j.equal(0) | i.equal(4) | (i.greater(10) & i.less(14) & !&is_closet);
    let fluid = grid
        .field_from(is_solid.select(0.0, 1.0_f64))?
        .with_boundaries(Boundary::symmetric())?;
    let beta = grid
        .staggered()
        .map(|faces| fluid.to(faces.location()).floor());
    let opening = Boundary::robin(i.equal(12).select(1.0, 0.0), 1.0, 0.0);
    let mut u = grid
        .field_from(7.0)?
        .with_boundaries(Boundary::symmetric())?
        .with_boundary(1, Side::High, opening)?;
    let f = grid.field_from(is_solid.select(f64::NAN, 1.0 + grid.uniform::<f64>(3)))?;
    let report = Elliptic::builder(&u)
        .coefficients(beta.each_ref())
        .tolerance(1e-11)
        .build()?
        .solve(&mut u, &f)?;

    let rooms = [
        !&is_solid & (i.less(4) | i.greater(13)),
        !&is_solid & i.greater(4) & i.less(11),
    ];
    let mean = |room: &FieldExpr<'_, bool, 2>, of: &Field<f64, 2>| {
        Ok(room.select(of, 0.0).sum()? / room.select(1.0, 0.0).sum()?)
    };
    assert_near(
        &report.removed,
        &[mean(&rooms[0], &f)?, mean(&rooms[1], &f)?],
        1e-12,
        "the means",
    );
    let means: [Result<f64>; 2] = rooms.each_ref().map(|room| mean(room, &u));
    for mean in means {
        assert!(mean?.abs() < 1e-13);
    }
    let taken = rooms[0].select(report.removed[0], rooms[1].select(report.removed[1], 0.0));
    let residual = divergence_staggered(
        [0, 1].map(|axis| &beta[axis] * u.d_staggered(axis, Second)),
        Second,
    ) + &f
        - taken;
    assert!(is_solid.select(0.0, residual).norm_max()? < 1e-9);
    assert_eq!(is_solid.select(&u - 7.0, 0.0).norm_max()?, 0.0);
    Ok(())
}

fn random_solids_have_the_bits_of_one_cpu(world: &World) -> Result<()> {
    let solve = |world: &World, device: &Device| {
        let grid = Grid::builder([ring(9), Axis::cells(11, 0.0..1.0), ring(10)])
            .build(world, device)?
            .at([Centre; 3]);
        let open = |axis: usize| {
            grid.staggered()[axis]
                .uniform::<f64>(axis as u64)
                .less(0.22)
                .select(1.0, 0.0)
        };
        let mut u = grid
            .field::<f64>()?
            .with_boundaries(Boundary::symmetric())?;
        let mut solver = Elliptic::builder(&u)
            .coefficients([0, 1, 2].map(open))
            .build()?;
        let report = solver.solve(&mut u, grid.normal(5))?;
        all(&u).map(|values| (values, report))
    };
    let found = solve(world, &world.device()?)?;
    assert!(found.1.removed.len() > 20);
    assert_eq!(found, solve(&World::single(), &Device::cpu())?);
    Ok(())
}

fn any_units_do(world: &World) -> Result<()> {
    fn check<T: Real>(world: &World, length: f64, beta: f64, size: f64) -> Result<()> {
        let grid = grid(world, [Axis::cells(16, 0.0..length); 2], 1)?;
        for method in [SolveMethod::Direct, SolveMethod::Multigrid] {
            let mut u = grid
                .field::<T>()?
                .with_boundaries(Boundary::antisymmetric())?;
            let mut solver = Elliptic::builder(&u)
                .coefficients([T::from_f64(beta); 2])
                .method(method)
                .build()?;
            solver.solve(&mut u, T::from_f64(size * beta / (length * length)))?;
            let peak = u.cast::<f64>().max()? / size;
            assert!(
                (peak - 0.0734).abs() < 2e-4,
                "{peak} for {length}, {beta} and {size} by {method:?}"
            );
        }
        Ok(())
    }
    check::<f64>(world, 1e21, 1e-30, 1e40)?;
    check::<f64>(world, 1e-15, 1e50, 1e-60)?;
    check::<f32>(world, 1e6, 1e21, 1e5)?;
    check::<f32>(world, 1e-6, 1e-11, 1e-15)
}
