//! The building blocks of solvers: coarser grids, transfers and tridiagonal solves.

use std::f64::consts::TAU;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::{assert_order, cells, grid, locations, nodes, refused, ring};
use crate::{all, assert_near, dense};

cases!(blocks:
    coarser_grids_keep_every_other_face,
    transfers_have_the_classical_weights,
    restriction_keeps_integrals_and_prolongation_is_of_second_order,
    tridiagonal_solves_match_dense_ones,
    all_have_the_bits_of_one_cpu_in_a_step_too,
    grids_that_do_not_fit_are_refused,
);

fn coarser_grids_keep_every_other_face(world: &World) -> Result<()> {
    let axes = [
        Axis::cells(5, 0.0..5.0),
        Axis::nodes(41, 0.0..40.0),
        Axis::periodic(6, 0.0..6.0),
    ];
    let mut grid = grid(world, axes, 2)?.coarser(&[0, 2])?;
    let [x, y, z] = grid.at([Face; 3]).positions();
    assert_eq!(
        (x, y.len(), z),
        (vec![0.0, 2.0, 4.0, 5.0], 41, vec![0.0, 2.0, 4.0])
    );
    assert_eq!(
        grid.axes().map(|axis| axis.is_stretched()),
        [true, false, false]
    );
    for _ in 0..7 {
        grid = grid.coarser(&[0, 1, 2])?;
        assert!((grid.constant(1.0_f64).integral()? - 1200.0).abs() < 1e-10);
    }
    assert_eq!((grid.shape(), grid.process_grid()), ([1, 2, 1], [1; 3]));
    assert_eq!(grid.ghosts(), [1, 1, 2]);
    let ones = grid
        .field_from(1.0_f64)?
        .with_boundaries(Boundary::symmetric())?;
    assert_eq!(ones.laplacian(Accuracy::Second).norm_max()?, 0.0);
    Ok(())
}

fn transfers_have_the_classical_weights(world: &World) -> Result<()> {
    let through = |axis: Axis, location: Location| -> Result<[Vec<f64>; 2]> {
        let fine = grid(world, [axis], 1)?.at([location]);
        let (coarse, [i]) = (fine.coarser(&[0])?, fine.indices());
        let down = fine
            .restriction(&coarse)?
            .apply(i.equal(1).select(16.0, 0.0))?;
        Ok([
            all(&down)?,
            all(&coarse.prolongation(&fine)?.apply(&down)?)?,
        ])
    };
    let cases = [
        (
            ring(10),
            Centre,
            vec![8., 0., 0., 0., 0.],
            vec![6., 6., 2., 0., 0., 0., 0., 0., 0., 2.],
        ),
        (
            ring(10),
            Face,
            vec![4., 4., 0., 0., 0.],
            vec![4., 4., 4., 2., 0., 0., 0., 0., 0., 2.],
        ),
        (
            cells(10),
            Centre,
            vec![8., 0., 0., 0., 0.],
            vec![10., 6., 2., 0., 0., 0., 0., 0., 0., 0.],
        ),
        (
            cells(10),
            Face,
            vec![8., 4., 0., 0., 0., 0.],
            vec![8., 6., 4., 2., 0., 0., 0., 0., 0., 0., 0.],
        ),
    ];
    for (axis, location, down, up) in cases {
        assert_near(
            &through(axis, location)?.concat(),
            &[down, up].concat(),
            1e-14,
            (axis, location),
        );
    }
    Ok(())
}

fn restriction_keeps_integrals_and_prolongation_is_of_second_order(world: &World) -> Result<()> {
    for location in locations() {
        let error = |n: usize| -> Result<f64> {
            let builder =
                Grid::builder([Axis::periodic(n, 0.0..1.0), Axis::cells(n + 1, 0.0..1.0)]);
            let fine = builder
                .stretch_by(1, |y| 0.5 * y * (1.0 + y))
                .build(world, &world.device()?)?
                .at(location);
            let (coarse, noise) = (
                fine.coarser(&[0, 1])?,
                fine.uniform::<f64>(1) + fine.normal::<f64>(2) * Complex::i(),
            );
            assert!(
                (fine.restriction(&coarse)?.apply(&noise)?.integral()? - noise.integral()?).norm()
                    < 1e-15
            );
            let wave = |[x, y]: [FieldExpr<'static, f64, 2>; 2]| (TAU * x + y).sin();
            (&coarse.prolongation(&fine)?.apply(wave(coarse.coords()))? - wave(fine.coords()))
                .norm_max()
        };
        assert_order([error(35)?, error(70)?], 2, location);
    }
    Ok(())
}

fn tridiagonal_solves_match_dense_ones(world: &World) -> Result<()> {
    for (len, is_ring, axis) in [1, 2, 3, 4, 5, 6, 7, 12, 23]
        .into_iter()
        .flat_map(|len| [(len, true, len % 2), (len, false, 1 - len % 2)])
    {
        let (mut axes, mut parts) = ([cells(5); 2], [0; 2]);
        axes[axis] = if is_ring { ring(len) } else { cells(len) };
        parts[if len > 6 { 1 - axis } else { axis }] = 1;
        let grid = Grid::builder(axes)
            .process_grid(parts)
            .build(world, &world.device()?)?;
        let system = [0, 1, 2, 3]
            .map(|k| grid.field_from(grid.uniform::<f64>(k) + if k == 1 { 2.0 } else { -0.7 }));
        let system = system.into_iter().collect::<Result<Vec<_>>>()?;
        let x = grid.solve_tridiagonal(
            axis,
            [&system[0], &system[1], &system[2]],
            &system[3] * Complex::new(1.0, -2.0),
        )?;
        let values = system.iter().map(all).collect::<Result<Vec<_>>>()?;
        let (n, stride) = (5 * len, [1, 5][axis]);
        let mut rows = vec![vec![0.0; n + 1]; n];
        for (point, row) in rows.iter_mut().enumerate() {
            let index = point / stride % len;
            for k in (0..3).filter(|k| is_ring || (1..=len).contains(&(index + k))) {
                row[point - index * stride + (index + len + k - 1) % len * stride] +=
                    values[k][point];
            }
            row[n] = values[3][point];
        }
        let wanted = dense::solve(rows);
        for part in [x.re(), -0.5 * x.im()] {
            assert_near(
                &all(&grid.field_from(part)?)?,
                &wanted,
                1e-14,
                (len, is_ring, axis),
            );
        }
    }
    Ok(())
}

fn all_have_the_bits_of_one_cpu_in_a_step_too(world: &World) -> Result<()> {
    let run = |world: &World, device: &Device, is_step: bool| {
        let fine = Grid::builder([ring(7), nodes(10), cells(53)]).build(world, device)?;
        let coarse = fine.coarser(&[0, 2])?;
        let (down, up) = (fine.restriction(&coarse)?, coarse.prolongation(&fine)?);
        let (mut u, factors) = (
            fine.field_from(fine.normal::<f32>(1))?,
            [-1.0_f32, 2.5, -1.0],
        );
        if is_step {
            let mut b = Step::builder(world);
            let u = b.field(u);
            let smooth = b.solve_tridiagonal(&fine, 2, factors, u.shift(0, 1));
            let means = b.transfer(&down, smooth * u);
            let back = b.transfer(&up, means.shift(0, -1));
            b.set(u, u + back);
            let mut step = b.build()?;
            step.advance(2)?;
            return all(step.field(u));
        }
        for _ in 0..2 {
            let smooth = fine.solve_tridiagonal(2, factors, u.shift(0, 1))?;
            let back = up.apply(down.apply(&smooth * &u)?.shift(0, -1))?;
            u.update_and_exchange(|u| u + &back)?;
        }
        all(&u)
    };
    let wanted = run(&World::single(), &Device::cpu(), false)?;
    for is_step in [false, true] {
        assert_eq!(run(world, &world.device()?, is_step)?, wanted);
    }
    Ok(())
}

fn grids_that_do_not_fit_are_refused(world: &World) -> Result<()> {
    let fine = grid(world, [cells(40)], 1)?;
    let coarse = fine.coarser(&[0])?;
    refused(fine.coarser(&[1]), ErrorKind::InvalidArgument, &["axis 1"]);
    refused(
        fine.restriction(&grid(world, [ring(40)], 1)?),
        ErrorKind::Shape,
        &["one box"],
    );
    refused(
        fine.restriction(&coarse.coarser(&[0])?.coarser(&[0])?),
        ErrorKind::Limit,
        &["more than 4"],
    );
    let down = fine.restriction(&coarse)?;
    refused(
        down.apply(coarse.uniform::<f64>(0)),
        ErrorKind::Shape,
        &["two grids", file!()],
    );
    refused(
        down.apply_into(&mut fine.field::<f64>()?, 1.0),
        ErrorKind::Shape,
        &["another grid", file!()],
    );
    refused(
        fine.solve_tridiagonal(1, [1.0_f64; 3], 1.0_f64),
        ErrorKind::InvalidArgument,
        &["axis 1"],
    );
    Ok(())
}
