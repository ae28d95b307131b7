//! Transforms, against `rustfft` and `rustdct`.

use std::f64::consts::PI;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::{ArrayD, Axis as Along, ShapeBuilder};
use num_complex::Complex64 as C64;
use rustdct::DctPlanner;
use rustfft::{FftDirection, FftPlanner};

use crate::support::{Sample, assert_same, device, noise, refused};

const BASES: [Basis; 8] = [
    Basis::Dct1,
    Basis::Dct2,
    Basis::Dct3,
    Basis::Dct4,
    Basis::Dst1,
    Basis::Dst2,
    Basis::Dst3,
    Basis::Dst4,
];

/// The error of the whole over its norm, in units of the last place.
const ULPS: f64 = 6.0;

fn fft(line: &[C64], direction: FftDirection) -> Vec<C64> {
    let mut line = line.to_vec();
    FftPlanner::new()
        .plan_fft(line.len(), direction)
        .process(&mut line);
    let scale = if direction == FftDirection::Inverse {
        line.len() as f64
    } else {
        1.0
    };
    line.into_iter().map(|z| z / scale).collect()
}

/// With SciPy's factor of 2, which `rustdct` leaves out.
fn dct(line: &[C64], basis: Basis) -> Vec<C64> {
    let (mut line, mut planner) = (Vec::from_iter(line.iter().map(|z| z.re)), DctPlanner::new());
    let len = line.len();
    match basis {
        Basis::Dct1 => planner.plan_dct1(len).process_dct1(&mut line),
        Basis::Dct2 => planner.plan_dct2(len).process_dct2(&mut line),
        Basis::Dct3 => planner.plan_dct3(len).process_dct3(&mut line),
        Basis::Dct4 => planner.plan_dct4(len).process_dct4(&mut line),
        Basis::Dst1 => planner.plan_dst1(len).process_dst1(&mut line),
        Basis::Dst2 => planner.plan_dst2(len).process_dst2(&mut line),
        Basis::Dst3 => planner.plan_dst3(len).process_dst3(&mut line),
        _ => planner.plan_dst4(len).process_dst4(&mut line),
    }
    line.into_iter().map(|x| (2.0 * x).into()).collect()
}

fn wide<T: Element, const N: usize>(tensor: &Tensor<T, N>) -> ArrayD<C64> {
    ArrayD::from_shape_vec(
        tensor.shape().as_slice().f(),
        tensor.cast::<C64>().to_vec().unwrap(),
    )
    .unwrap()
}

fn along(
    mut array: ArrayD<C64>,
    axis: usize,
    transform: impl Fn(&[C64]) -> Vec<C64>,
) -> ArrayD<C64> {
    for mut line in array.lanes_mut(Along(axis)) {
        let results = transform(&line.to_vec());
        line.assign(&ndarray::aview1(&results));
    }
    array
}

#[track_caller]
fn assert_near<T: Number, const N: usize>(
    found: &Tensor<T, N>,
    wanted: &ArrayD<C64>,
    what: impl std::fmt::Debug,
) {
    let norm = |array: &ArrayD<C64>| array.iter().map(C64::norm_sqr).sum::<f64>().sqrt();
    let ulp = if size_of::<T::Abs>() == 4 {
        f32::EPSILON.into()
    } else {
        f64::EPSILON
    };
    assert_eq!(found.shape(), wanted.shape());
    let error = norm(&(wide(found) - wanted)) / norm(wanted) / ulp;
    assert!(
        error < ULPS,
        "{what:?} of {:?} is {error} ULP off",
        found.shape()
    );
}

/// The result on the device under test, which must have the CPU's bits.
#[track_caller]
fn everywhere<T: Element, U: Sample, const N: usize>(
    x: &Tensor<T, N>,
    run: impl Fn(&Tensor<T, N>) -> Result<Tensor<U, N>>,
) -> Tensor<U, N> {
    let found = run(x).unwrap();
    if !device().is_cpu() {
        assert_same(
            &found.to_vec().unwrap(),
            &run(&x.to_device(&Device::cpu()).unwrap())
                .unwrap()
                .to_vec()
                .unwrap(),
        );
    }
    found
}

fn random<T: Sample, const N: usize>(shape: [usize; N]) -> Tensor<T, N> {
    Tensor::from_vec(
        &device(),
        shape,
        noise(shape.iter().product(), shape[0] as u64),
    )
    .unwrap()
}

fn check_fourier<T: Real + Sample, const N: usize>(shape: [usize; N], axes: &[usize]) {
    let (z, x, last) = (
        random::<Complex<T>, N>(shape),
        random::<T, N>(shape),
        axes[axes.len() - 1],
    );
    let expected = |array, direction| {
        axes.iter().fold(array, |array, &axis| {
            along(array, axis, |line| fft(line, direction))
        })
    };
    assert_near(
        &everywhere(&z, |z| z.fft(axes)),
        &expected(wide(&z), FftDirection::Forward),
        "fft",
    );
    assert_near(
        &everywhere(&z, |z| z.ifft(axes)),
        &expected(wide(&z), FftDirection::Inverse),
        "ifft",
    );
    let (half, mut wanted) = (
        everywhere(&x, |x| x.rfft(axes)),
        expected(wide(&x), FftDirection::Forward),
    );
    wanted.slice_axis_inplace(Along(last), (..=shape[last] / 2).into());
    assert_near(&half, &wanted, "rfft");
    assert_near(
        &everywhere(&half, |half| half.irfft(axes, shape[last])),
        &wide(&x),
        "irfft",
    );
}

fn check_bases<T: Real + Sample, const N: usize>(shape: [usize; N], bases: &[(usize, Basis)]) {
    let x = random::<T, N>(shape);
    let wanted = bases.iter().fold(wide(&x), |array, &(axis, basis)| {
        along(array, axis, |line| dct(line, basis))
    });
    let found = everywhere(&x, |x| x.transform(bases));
    assert_near(&found, &wanted, bases);
    assert_near(
        &everywhere(&found, |found| found.inverse_transform(bases)),
        &wide(&x),
        ("inverse", bases),
    );
}

fn check_length<T: Real + Sample>(len: usize, lines: usize) {
    for (shape, axis) in [([len, lines], 0), ([lines, len], 1)] {
        check_fourier::<T, 2>(shape, &[axis]);
        for basis in BASES.into_iter().skip(usize::from(len == 1)) {
            check_bases::<T, 2>(shape, &[(axis, basis)]);
        }
    }
}

#[test]
fn every_length_to_130_agrees_in_both_precisions() {
    for len in 1..=130 {
        check_length::<f64>(len, 5);
        check_length::<f32>(len, 11);
    }
}

#[test]
fn large_primes_and_long_lines_agree() {
    for len in [1009, 2 * 3 * 5 * 7 * 8, 4096, 10_007, 1 << 15] {
        check_length::<f64>(len, 2);
    }
    check_length::<f32>(65_537, 1);
    check_fourier::<f32, 1>([999_983], &[0]);
}

#[test]
fn any_axes_go_in_any_order() {
    check_fourier::<f64, 3>([70, 33, 12], &[0, 1, 2]);
    check_fourier::<f32, 3>([130, 12, 9], &[2, 1, 0]);
    check_fourier::<f64, 7>([3, 2, 5, 4, 1, 7, 6], &[6, 2, 4, 3]);
    check_bases::<f64, 3>(
        [70, 33, 12],
        &[(2, Basis::Dst1), (0, Basis::Dct2), (1, Basis::Dct3)],
    );
}

#[test]
fn formulas_and_views_give_the_bits_of_their_tensors() -> Result<()> {
    let (x, z) = (
        random::<f32, 3>([1100, 6, 5]),
        random::<Complex<f64>, 3>([12, 7, 10]),
    );
    for axes in [&[0][..], &[2, 1], &[1, 0, 2]] {
        for real in [
            x.sin() * &x,
            x.slice(s![..;-2, 1.., ..;-1]).expr(),
            x.transpose().expr(),
            x.slice(s![..1, .., ..]).broadcast([4, 6, 5]).expr(),
        ] {
            assert_same(
                &real.rfft(axes)?.to_vec()?,
                &real.to_tensor()?.rfft(axes)?.to_vec()?,
            );
        }
        for complex in [
            &z * z.re(),
            z.conj(),
            z.im().with_im(z.re()),
            z.slice(s![1..;3, ..;-1, ..]).expr(),
        ] {
            assert_same(
                &complex.ifft(axes)?.to_vec()?,
                &complex.to_tensor()?.ifft(axes)?.to_vec()?,
            );
        }
    }
    Ok(())
}

#[test]
fn conventions_are_numpy_s_and_scipy_s() -> Result<()> {
    let x = Tensor::from_vec(&device(), [3], vec![1.0, 2.0, 4.0])?;
    let wave = |k: usize, j: usize| 2.0 * (PI * k as f64 * (j as f64 + 0.5) / 3.0).cos();
    let wanted = ArrayD::from_shape_fn(vec![3], |k| {
        (wave(k[0], 0) + 2.0 * wave(k[0], 1) + 4.0 * wave(k[0], 2)).into()
    });
    assert_near(
        &x.transform(&[(0, Basis::Dct2)])?,
        &wanted,
        "the definition",
    );
    // The imaginary parts that a real signal cannot have are ignored.
    let half = Tensor::from_vec(
        &device(),
        [3],
        vec![C64::new(4.0, 9.0), C64::new(0.0, 2.0), C64::new(8.0, -5.0)],
    )?;
    assert_eq!(half.irfft(&[0], 4)?.to_vec()?, [3.0, -2.0, 3.0, 0.0]);
    assert_eq!(
        Tensor::<f64, 2>::zeros(&device(), [4, 0])?
            .rfft(&[0])?
            .shape(),
        [3, 0]
    );
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let x = random::<f64, 2>([4, 1]);
    for axes in [&[][..], &[2], &[0, 0]] {
        refused(
            x.fft(axes),
            ErrorKind::InvalidArgument,
            &["none twice", file!()],
        );
    }
    refused(
        x.rfft(&[0])?.irfft(&[0], 6),
        ErrorKind::Shape,
        &["4 frequencies", "has 3"],
    );
    refused(
        x.transform(&[(1, Basis::Dct1)]),
        ErrorKind::Shape,
        &["at least 2"],
    );
    refused(
        x.transform(&[(0, Basis::Fourier)]),
        ErrorKind::InvalidArgument,
        &["complex"],
    );
    refused(
        x.broadcast([4, 1 << 27]).fft(&[1]),
        ErrorKind::Limit,
        &["67108864"],
    );
    Ok(())
}
