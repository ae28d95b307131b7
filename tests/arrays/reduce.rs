//! Reductions to the host, along an axis, together, and on the device.
//!
//! Sums are of small integers, which are exact in any order. `sums.rs` deals with rounding.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::{Array3, ArrayView1, Axis, s as nd};

use crate::support::*;

/// Whole numbers within ±512, with many repeats.
pub fn whole(shape: [usize; 3], seed: u64) -> (Tensor<f64, 3>, Array3<f64>) {
    let array = pair::<i32, 3>(shape, seed).1.mapv(f64::from);
    (Tensor::from_ndarray(&device(), &array).unwrap(), array)
}

pub fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values
        .into_iter()
        .copied()
        .fold(f64::NEG_INFINITY, f64::max)
}

/// The first position of the largest value.
pub fn first_largest(values: &[f64]) -> usize {
    let largest = largest(values);
    values.iter().position(|&x| x == largest).unwrap()
}

#[test]
fn every_reduction_of_reversed_strided_and_transposed_views() -> Result<()> {
    let (tensor, array) = whole([37, 21, 10], 1);
    let views = [
        (tensor.view(), array.view()),
        (
            tensor.slice(s![..;-1, ..;-1, ..;-1]),
            array.slice(nd![..;-1, ..;-1, ..;-1]),
        ),
        (
            tensor.slice(s![1..;3, ..;-2, 2..]),
            array.slice(nd![1..;3, ..;-2, 2..]),
        ),
        (tensor.transpose(), array.t()),
    ];
    for (view, array) in views {
        let (count, squares) = (array.len() as f64, array.pow2().sum());
        assert_eq!(view.sum()?, array.sum());
        assert_eq!(view.sum_reproducible()?, array.sum());
        assert_eq!(view.mean()?, array.sum() / count);
        assert_eq!(view.max()?, largest(array));
        assert_eq!(view.min()?, -largest(&-&array));
        assert_eq!(view.sum_squares()?, squares);
        assert_eq!(view.rms()?, (squares / count).sqrt());
        assert_eq!(view.norm_l1()?, array.abs().sum());
        assert_eq!(view.norm_l2()?, squares.sqrt());
        assert_eq!(view.norm_max()?, largest(&array.abs()));
        assert_eq!(
            view.dot(view.slice(s![.., ..;-1, ..]))?,
            (&array * &array.slice(nd![.., ..;-1, ..])).sum()
        );
        assert_eq!(
            view.greater(0.0).count()?,
            array.iter().filter(|&&x| x > 0.0).count()
        );

        let [nx, ny, _] = view.shape();
        let index = |position: usize| [position % nx, position / nx % ny, position / nx / ny];
        assert_eq!(view.argmax()?, index(first_largest(&flat(&array))));
        assert_eq!(view.argmin()?, index(first_largest(&flat(&-&array))));
    }
    Ok(())
}

#[test]
fn broadcast_points_count_once_each() -> Result<()> {
    let row = vector(&[1, 5, 2]);
    let stretched = row.along::<2>(1).broadcast([1000, 3]);
    assert_eq!((stretched.sum()?, stretched.argmax()?), (8000, [0, 1]));
    assert_eq!(Expr::full([70, 30], 2.0).on(&device()).sum()?, 4200.0);
    let [i, j] = Expr::indices([100, 3]);
    assert_eq!((i * j).on(&device()).sum()?, 4950 * 3);
    assert_eq!(row.index_axis(0, 1).max()?, 5);
    Ok(())
}

#[test]
fn integers_wrap_and_keep_their_extremes() -> Result<()> {
    macro_rules! check {
        ($($integer:ident),*) => {$(
            let mut values: Vec<$integer> = noise::<$integer>(3000, 2).iter().map(|x| x | 1).collect();
            (values[1700], values[2900], values[2901]) = ($integer::MAX, $integer::MAX, $integer::MAX - 2);
            let tensor = vector(&values);
            assert_eq!(tensor.sum()?, values.iter().copied().fold(0, $integer::wrapping_add));
            assert_eq!(tensor.product()?, values.iter().copied().fold(1, $integer::wrapping_mul));
            assert_eq!(tensor.argmax()?, [values.iter().position(|&x| x == $integer::MAX).unwrap()]);
            assert_eq!(tensor.min()?, *values.iter().min().unwrap());
            let ends = vector(&[$integer::MIN; 3]);
            assert_eq!((ends.max()?, ends.argmax()?, ends.argmin()?), ($integer::MIN, [0], [0]));
        )*};
    }
    check!(i32, i64, u8);
    Ok(())
}

#[test]
fn complex_reductions() -> Result<()> {
    let units = [C32::new(1.0, 1.0), C32::new(0.0, 1.0), C32::new(0.5, -0.5)];
    let values = units.repeat(333);
    let z = vector(&values);
    assert_eq!(z.sum()?, values.iter().sum());
    assert_eq!(z.sum_reproducible()?, values.iter().sum());
    assert_eq!(z.product()?, C32::i());
    assert_eq!(z.dot(&z)?, values.iter().map(|z| z * z).sum());
    assert_eq!(z.mean()?, C32::new(0.5, 0.5));
    assert_eq!(
        (z.sum_squares()?, z.norm_max()?),
        (3.5 * 333.0, 2_f32.sqrt())
    );
    Ok(())
}

#[test]
fn any_and_all_notice_one_point() -> Result<()> {
    let [i] = Expr::indices([5000]).map(|i| i.on(&device()));
    for (point, present) in [(0, true), (4999, true), (5000, false)] {
        assert_eq!(i.equal(point).any()?, present);
        assert_eq!(i.not_equal(point).all()?, !present);
    }
    Ok(())
}

fn one_nan_anywhere_wins<T: Real + Sample>() -> Result<()> {
    for len in [2000, 300_001] {
        let mut tensor = vector(&noise::<T>(len, 3));
        for (index, nan) in [0, 31, 32, 1024, len - 1]
            .into_iter()
            .zip([T::NAN, -T::NAN].into_iter().cycle())
        {
            tensor.slice_mut(s![index..=index]).assign(nan)?;
            let results = [
                tensor.min()?,
                tensor.max()?,
                tensor.sum()?,
                tensor.sum_reproducible()?,
                tensor.norm_max()?,
            ];
            assert!(
                results.iter().all(|x| ferrogrid_kernels::Real::is_nan(*x)),
                "{index}: {results:?}"
            );
            assert_eq!((tensor.argmin()?, tensor.argmax()?), ([index], [index]));
            tensor.slice_mut(s![index..=index]).assign(T::ONE)?;
        }
    }
    Ok(())
}
for_types!(one_nan_anywhere_wins: f32, f64);

#[test]
fn extremes_do_not_start_from_a_wrong_identity() -> Result<()> {
    assert_eq!(
        (vector(&[-3.0, -1.0]).max()?, vector(&[-3, -1]).max()?),
        (-1.0, -1)
    );
    for infinity in [f64::NEG_INFINITY, f64::INFINITY] {
        let one = vector(&[infinity]);
        assert_eq!(
            (one.min()?, one.max()?, one.argmin()?, one.argmax()?),
            (infinity, infinity, [0], [0])
        );
    }
    for zeros in [[0.0_f64, -0.0], [-0.0, 0.0]].map(|zeros| vector(&zeros.repeat(50))) {
        assert_same(&[zeros.min()?, zeros.max()?], &[-0.0, 0.0]);
    }
    Ok(())
}

#[test]
fn along_each_axis_whichever_is_long() -> Result<()> {
    for shape in [
        [5, 4, 3],
        [1, 7, 1],
        [70_001, 2, 2],
        [3, 50_000, 2],
        [2, 3, 40_000],
        [67, 65, 33],
    ] {
        let (tensor, array) = whole(shape, 4);
        let (view, array) = (
            tensor.slice(s![.., ..;-1, ..]),
            array.slice(nd![.., ..;-1, ..]),
        );
        for axis in 0..3 {
            let lanes = |f: fn(ArrayView1<'_, f64>) -> f64| array.map_axis(Axis(axis), f);
            assert_holds(
                &(view + 1.0).sum_axis(axis)?,
                &(&array + 1.0).sum_axis(Axis(axis)),
            );
            assert_holds(&view.max_axis(axis)?, &lanes(|lane| largest(lane)));
            let positions = lanes(|lane| first_largest(&lane.to_vec()) as f64).mapv(|x| x as i64);
            assert_holds(&Reduction::argmax(view).eval_axis(axis)?, &positions);
        }
    }
    Ok(())
}

#[test]
fn other_reductions_along_an_axis_and_into_a_view() -> Result<()> {
    let a = Tensor::from_vec(&device(), [2, 3], vec![3.0_f32, -4.0, 0.0, 2.0, 6.0, 8.0])?;
    assert_eq!(a.mean_axis(1)?.to_vec()?, [3.0, 2.0]);
    assert_eq!(a.min_axis(1)?.to_vec()?, [0.0, -4.0]);
    assert_eq!(
        Reduction::all(a.greater(0.0)).eval_axis(0)?.to_vec()?,
        [false, false, true]
    );
    assert_eq!(
        a.with_im(1.0).sum_axis(1)?.to_vec()?,
        [C32::new(9.0, 3.0), C32::new(6.0, 3.0)]
    );
    assert_eq!(a.flatten()?.sum_axis(0)?.get([])?, 15.0);

    let mut out = vector(&[-1.0_f32; 6]);
    Reduction::norm_l2(&a).eval_axis_into(0, out.slice_mut(s![..;-2]))?;
    refused(
        Reduction::sum(&a).eval_axis_into(0, &mut out),
        ErrorKind::Shape,
        &["[3]", "[6]"],
    );
    refused(a.sum_axis(2), ErrorKind::Shape, &["axis 2"]);
    assert_eq!(out.to_vec()?, [-1.0, 10.0, -1.0, 2.0, -1.0, 5.0]);
    Ok(())
}

#[test]
fn several_in_one_pass_and_more_than_one_pass_holds() -> Result<()> {
    let (a, x) = whole([61, 47, 5], 5);
    let found = reduce_all((
        Reduction::sum(&a),
        Reduction::max(a.cast::<i32>()),
        Reduction::argmax(&a),
        Reduction::any(a.is_nan()),
        Reduction::sum(a.with_im(1.0)),
    ))?;
    let position = first_largest(&flat(&x)) as i64;
    assert_eq!(
        found,
        (
            x.sum(),
            largest(&x) as i32,
            position,
            false,
            C64::new(x.sum(), x.len() as f64)
        )
    );

    let shifts: [f64; 11] = std::array::from_fn(|k| k as f64);
    let found = reduce_all(shifts.map(|shift| Reduction::norm_l1(&a - shift)))?;
    assert_eq!(found, shifts.map(|shift| (&x - shift).abs().sum()));

    let mismatched = reduce_all([Reduction::sum(&a), Reduction::sum(a.transpose())]);
    refused(
        mismatched,
        ErrorKind::Shape,
        &["[61, 47, 5]", "[5, 47, 61]"],
    );
    Ok(())
}

#[test]
fn a_result_on_the_device_feeds_the_next_expression() -> Result<()> {
    for shape in [[3, 2, 2], [129, 65, 33]] {
        let (mut a, mut x) = whole(shape, 6);
        let mut result = Tensor::zeros(&device(), [])?;
        for _ in 0..3 {
            Reduction::max(&a).eval_into(&mut result)?;
            a.update(|a| result.splat() - a * 2.0)?;
            x = largest(&x) - x * 2.0;
        }
        Reduction::mean(&a).eval_into(&mut result)?;
        assert_eq!(result.get([])?, x.sum() / x.len() as f64);
        assert_holds(&a, &x);
    }
    Ok(())
}
