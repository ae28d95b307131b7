//! Transforms of fields: the bits of one tensor's on any ranks, their wavenumbers, and spectra.

use std::f64::consts::{PI, TAU};

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Inexact, Result};
use num_complex::Complex64 as C64;

use crate::collective::process_grids;
use crate::support::{cells, expect, grid, nodes, refused, ring};

cases!(spectral:
    every_layout_gives_the_bits_of_a_tensor,
    every_length_to_130_does_along_a_split_axis,
    each_basis_has_its_wavenumbers_and_walls,
    other_axes_keep_their_ghosts_and_broadcasts,
    replicas_transform_alike,
    spectra_add_up_to_the_mean_square,
    mistakes_are_named,
    two_orders_of_the_axes_give_two_grids_on_any_ranks,
);

/// All process grids of these axes in which no rank is without points.
fn layouts<const N: usize>(world: &World, axes: [Axis; N]) -> Result<Vec<Grid<N>>> {
    process_grids::<N>(world.size())
        .filter(|parts| (0..N).all(|a| parts[a] <= axes[a].len()))
        .map(|parts| {
            Grid::builder(axes)
                .process_grid(parts)
                .build(world, &world.device()?)
        })
        .collect()
}

#[track_caller]
fn expect_tensor<T: Element, const N: usize>(
    field: &Field<T, N>,
    tensor: &Tensor<T, N>,
) -> Result<()> {
    let (values, shape) = (tensor.to_vec()?, tensor.shape());
    assert_eq!(field.grid().shape(), shape);
    expect(field, |at| {
        values[(0..N)
            .rev()
            .fold(0, |flat, a| flat * shape[a] + at[a] as usize)]
    })
}

fn noise<T: Real, const N: usize>(
    grid: &Grid<N>,
    seed: u64,
) -> Result<(FieldExpr<'static, T, N>, Tensor<T, N>)> {
    Ok((
        grid.uniform(seed),
        Tensor::uniform(&Device::cpu(), grid.shape(), seed)?,
    ))
}

fn check_fourier<T: Real, const N: usize>(grid: &Grid<N>, axes: &[usize]) -> Result<()> {
    let ((u, x), (v, y)) = (noise::<T, N>(grid, 1)?, noise::<T, N>(grid, 2)?);
    let (real, half) = (grid.fourier::<T>(axes)?, x.rfft(axes)?);
    let modes = real.forward(&grid.field_from(&u)?)?;
    expect_tensor(&modes, &half)?;
    expect_tensor(
        &real.inverse(&modes)?,
        &half.irfft(axes, grid.shape()[axes[axes.len() - 1]])?,
    )?;
    let (complex, all) = (grid.fourier::<Complex<T>>(axes)?, x.with_im(&y).fft(axes)?);
    let modes = complex.forward(u.with_im(v))?;
    expect_tensor(&modes, &all)?;
    expect_tensor(&complex.inverse(modes.conj())?, &all.conj().ifft(axes)?)
}

fn every_layout_gives_the_bits_of_a_tensor(world: &World) -> Result<()> {
    for grid in layouts(world, [ring(10), ring(5), ring(11)])? {
        for axes in [&[0][..], &[2], &[0, 1], &[0, 1, 2], &[2, 1, 0]] {
            check_fourier::<f64, 3>(&grid, axes)?;
        }
    }
    // These leave ranks with no lines, or with no coefficients.
    let thin = world.size();
    layouts(world, [ring(thin)])?
        .iter()
        .try_for_each(|grid| check_fourier::<f32, 1>(grid, &[0]))?;
    layouts(world, [ring(2), ring(thin)])?
        .iter()
        .try_for_each(|grid| check_fourier::<f32, 2>(grid, &[0, 1]))?;
    check_fourier::<f64, 6>(&grid(world, [3, 2, 4, 2, 8, 3].map(ring), 0)?, &[5, 0, 4])
}

fn every_length_to_130_does_along_a_split_axis(world: &World) -> Result<()> {
    for len in (world.size().max(2)..=130).chain([1009]) {
        let build = |axis| {
            Grid::builder([ring(3), axis])
                .ghosts(0)
                .process_grid([1, 0])
                .build(world, &world.device()?)
        };
        let (ring, walled) = (build(ring(len))?, build(cells(len))?);
        let (u, x) = noise::<f64, 2>(&ring, 1)?;
        expect_tensor(&ring.fourier(&[1])?.forward(u)?, &x.rfft(&[1])?)?;
        let bases = [(
            1,
            [Basis::Dct2, Basis::Dst2, Basis::Dct4, Basis::Dst4][len % 4],
        )];
        expect_tensor(
            &walled
                .transform::<f64, f64>(&bases)?
                .forward(walled.uniform(1))?,
            &x.transform(&bases)?,
        )?;
    }
    Ok(())
}

/// A mode of a basis is an eigenfunction, so `−k²` times its coefficients gives its second derivative.
fn check_mode<U: Inexact<Abs = f64> + ferrogrid::Promote<f64, Output = U>>(
    grid: &Grid<2>,
    bases: &[(usize, Basis)],
    (k, phase): (f64, f64),
) -> Result<()> {
    let (transform, [x, y]) = (grid.transform::<f64, U>(bases)?, grid.coords::<f64>());
    let (u, [_, ky]) = (
        (k * (y - 1.0) - phase).cos() * (2.0 + x.sin()),
        transform.spectral().coords::<f64>(),
    );
    let mut curve = grid.field_from(7.0)?;
    transform.inverse_into(&mut curve, &transform.forward(&u)? * -(&ky * &ky))?;
    let error = (&curve + k * k * u).norm_max()?;
    assert!(error < 1e-11, "{bases:?} is {error:e} off");
    Ok(())
}

fn each_basis_has_its_wavenumbers_and_walls(world: &World) -> Result<()> {
    use Basis::*;
    for grid in layouts(
        world,
        [Axis::periodic(8, 0.0..TAU), Axis::cells(11, 1.0..3.0)],
    )? {
        for (location, bases) in [
            (Centre, [Dct2, Dst2, Dct4, Dst4]),
            (Face, [Dct1, Dst1, Dct3, Dst3]),
        ] {
            for (basis, (halves, phase)) in
                bases
                    .into_iter()
                    .zip([(3.0, 0.0), (3.0, 0.5), (2.5, 0.0), (2.5, 0.5)])
            {
                let (grid, mode) = (grid.at([Face, location]), (halves * PI / 2.0, phase * PI));
                check_mode::<f64>(&grid, &[(1, basis)], mode)?;
                check_mode::<C64>(&grid, &[(0, Fourier), (1, basis)], mode)?;
            }
        }
    }
    let grid = grid(
        world,
        [Axis::periodic(8, 0.0..PI), Axis::periodic(9, 0.0..TAU)],
        1,
    )?;
    let wavenumbers = [
        vec![0., 2., 4., 6., -8., -6., -4., -2.],
        vec![0., 1., 2., 3., 4.],
    ];
    assert_eq!(
        grid.fourier::<f64>(&[0, 1])?.spectral().positions(),
        wavenumbers
    );
    assert_eq!(
        grid.fourier::<f64>(&[0, 1])?.spectral(),
        grid.fourier::<f32>(&[0, 1])?.spectral()
    );
    Ok(())
}

fn other_axes_keep_their_ghosts_and_broadcasts(world: &World) -> Result<()> {
    for grid in layouts(world, [Axis::periodic(8, 0.0..TAU), ring(8), cells(8)])? {
        let (fourier, [x, y, z]) = (grid.fourier::<f64>(&[0])?, grid.coords::<f64>());
        let modes = fourier
            .forward(x.sin() * &z)?
            .with_boundaries(Boundary::outflow())?;
        let factor = (&y + 0.0 * z).mean_axes([0])?;
        let slope = fourier
            .inverse(modes.d1(2, Accuracy::Second) * fourier.spectral().broadcast(&factor))?;
        assert!((&slope - x.sin() * y).norm_max()? < 1e-13);
    }
    Ok(())
}

fn replicas_transform_alike(world: &World) -> Result<()> {
    for grid in layouts(world, [ring(8), ring(8), ring(9)])? {
        check_fourier::<f64, 2>(&grid.without([1])?, &[1, 0])?;
    }
    Ok(())
}

fn spectra_add_up_to_the_mean_square(world: &World) -> Result<()> {
    let axes = [10, 9, 8].map(|len| Axis::periodic(len, 0.0..TAU));
    let spectrum = |grid: &Grid<3>, axes: &[usize]| {
        grid.fourier::<f64>(axes)?
            .power_spectrum(grid.normal(3), 1.0)
    };
    let alone = Grid::builder(axes).build(&World::single(), &Device::cpu())?;
    for grid in layouts(world, axes)? {
        for axes in [&[2, 1, 0][..], &[0, 1], &[2]] {
            let power = spectrum(&grid, axes)?;
            assert!(
                (power.iter().sum::<f64>() - grid.normal::<f64>(3).powi(2).mean()?).abs() < 1e-14
            );
            assert_eq!(power, spectrum(&alone, axes)?);
        }
        let ([x, y, z], fourier) = (grid.coords::<f64>(), grid.fourier::<f64>(&[2, 1, 0])?);
        let power = fourier.power_spectrum(
            3.0 + 2.0 * (x - 2.0 * y + 2.0 * &z).cos() + (4.0 * z).cos(),
            1.0,
        )?;
        for (found, wanted) in power
            .iter()
            .zip([9.0, 0.0, 0.0, 2.0, 1.0, 0.0, 0.0, 0.0, 0.0])
        {
            assert!((found - wanted).abs() < 1e-13, "{power:?}");
        }
        assert_eq!(fourier.shell_sums(1.0, 1.0)?[..2], [1.0, 18.0]);
    }
    let walled = Grid::builder([Axis::cells(9, 0.0..1.0); 2]).build(world, &world.device()?)?;
    let kinds = [
        (Centre, [Basis::Dct2, Basis::Dst2, Basis::Dct4, Basis::Dst4]),
        (Face, [Basis::Dct1, Basis::Dst1, Basis::Dct3, Basis::Dst3]),
    ];
    for (location, bases) in kinds {
        for basis in bases {
            let grid = walled.at([location, Centre]);
            let transform = grid.transform::<f64, f64>(&[(0, basis)])?;
            // There and back leaves 0 on the odd walls.
            let u = transform.inverse(&transform.forward(grid.normal::<f64>(5))?)?;
            let power = transform.power_spectrum(&u, 3.0)?;
            assert!(
                (power.iter().sum::<f64>() - u.powi(2).integral()?).abs() < 1e-14,
                "{basis:?}"
            );
        }
    }
    Ok(())
}

fn mistakes_are_named(world: &World) -> Result<()> {
    let builder = Grid::builder([ring(8), nodes(17), cells(8)]).stretch_by(2, |z| z * z / 8.0);
    let (grid, invalid) = (
        builder.build(world, &world.device()?)?,
        ErrorKind::InvalidArgument,
    );
    refused(
        grid.fourier::<f64>(&[1]),
        invalid,
        &["faces between walls", "Dct1"],
    );
    refused(
        grid.transform::<f64, f64>(&[(2, Basis::Dct2)]),
        invalid,
        &["stretched"],
    );
    refused(
        grid.transform::<f64, f64>(&[(0, Basis::Fourier)]),
        invalid,
        &["complex"],
    );
    refused(
        grid.transform::<C64, C64>(&[(1, Basis::Dct1)]),
        invalid,
        &["real values"],
    );
    refused(grid.fourier::<f64>(&[3]), invalid, &["no axis 3"]);

    let (fourier, mut u) = (grid.fourier::<f64>(&[0])?, grid.field_from(1.0)?);
    let mut modes = fourier.forward(&u)?;
    refused(
        fourier.spectral().fourier::<C64>(&[0]),
        invalid,
        &["spectral already"],
    );
    refused(
        fourier.forward_into(&mut modes, u.within(s![1.., .., ..])),
        ErrorKind::Shape,
        &["Leave out `within`"],
    );
    refused(
        fourier.forward_into(&mut modes, u.to([Centre, Face, Centre])),
        ErrorKind::Shape,
        &["two locations"],
    );
    refused(
        fourier.inverse(u.cast::<C64>()),
        ErrorKind::Shape,
        &["two grids"],
    );
    refused(
        fourier.forward_into(&mut grid.field()?, &u),
        ErrorKind::Shape,
        &["spectral grid", file!()],
    );
    refused(
        fourier.inverse(modes.d1(0, Accuracy::Second)),
        ErrorKind::StaleGhosts,
        &["axis 0"],
    );
    u.assign(2.0)?;
    refused(
        fourier.forward_into(&mut modes, u.shift(0, 1)),
        ErrorKind::StaleGhosts,
        &["out of date"],
    );
    assert_eq!(modes.re().max()?, 8.0);
    for width in [0.0, -1.0, f64::NAN, 1e-9] {
        refused(fourier.shell_sums(1.0, width), invalid, &["width"]);
    }
    Ok(())
}

fn two_orders_of_the_axes_give_two_grids_on_any_ranks(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8); 2], 1)?;
    let (first, second) = (grid.fourier::<C64>(&[0, 1])?, grid.fourier::<C64>(&[1, 0])?);
    let modes = first.forward(C64::ONE)?;
    refused(
        second.inverse(&modes),
        ErrorKind::Shape,
        &["two grids", "same order"],
    );
    Ok(())
}
