//! Slicing, rearranging, reshaping and splitting, against `ndarray`.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::{Array1, Array3, Axis, s as nd};

use crate::support::*;

#[test]
fn every_start_stop_and_step_on_short_axes() -> Result<()> {
    for len in 0..=5_isize {
        let (tensor, array) = pair::<i64, 1>([len as usize], 1);
        let stops = || (-7..=7).map(Some).chain([None]);
        for (start, stop) in (-7..=7_isize).flat_map(|start| stops().map(move |stop| (start, stop)))
        {
            for step in -7..=7 {
                let slice = Slice::new(start, stop, step);
                let (view, expr) = (tensor.try_slice([slice]), tensor.expr().slice([slice]));
                // `ndarray` panics on these.
                if step == 0
                    || start.abs() > len
                    || stop.is_some_and(|stop: isize| stop.abs() > len)
                {
                    refused(view, ErrorKind::Shape, &[&format!("[{len}]")]);
                    refused(evaluate(expr), ErrorKind::Shape, &[]);
                    continue;
                }
                let expected = array.slice_axis(Axis(0), ndarray::Slice::new(start, stop, step));
                assert_eq!(view?.to_vec()?, expected.to_vec(), "{slice} of {len}");
                assert_eq!(evaluate(expr)?, expected.to_vec(), "{slice} of {len}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_macro_is_spelled_as_in_ndarray() {
    let (tensor, array) = pair::<i32, 3>([7, 6, 5], 2);
    let n = 4_usize;
    macro_rules! check {
        ($([$($slices:tt)*])*) => {$(
            assert_holds(tensor.slice(s![$($slices)*]), &array.slice(nd![$($slices)*]));
            assert_is(tensor.expr().slice(s![$($slices)*]), &array.slice(nd![$($slices)*]));
        )*};
    }
    check! {
        [.., .., ..]
        [1..-1, ..;2, ..;-1]
        [..=2, -3.., 1..=-1]
        [n.., ..n;3, 1..n;-2]
        [..=-2;-3, 2..2, 4..1]
    }
}

#[test]
fn extreme_steps_and_bounds_do_not_overflow() -> Result<()> {
    let a = Tensor::from_vec(&device(), [2, 2], vec![11, 21, 12, 22])?;
    assert_eq!(a.slice(s![.., ..;isize::MAX]).to_vec()?, [11, 21]);
    assert_eq!(a.slice(s![.., ..;isize::MIN]).to_vec()?, [12, 22]);
    refused(a.try_slice_axis(0, isize::MIN..), ErrorKind::Shape, &[]);
    refused(a.try_slice_axis(0, ..usize::MAX), ErrorKind::Shape, &[]);
    refused(a.try_slice_axis(2, ..), ErrorKind::Shape, &["axis 2"]);
    refused(
        a.try_index_axis(0, 2),
        ErrorKind::Shape,
        &["index 2", "[2, 2]"],
    );
    refused(a.try_index_axis(1, -3), ErrorKind::Shape, &["index -3"]);
    Ok(())
}

#[test]
#[should_panic(expected = "[3]")]
fn slicing_a_tensor_out_of_range_panics() {
    _ = vector(&[1, 2, 3]).slice(s![..4]);
}

#[test]
#[should_panic(expected = "[0, 0]")]
fn a_permutation_must_name_each_axis() {
    _ = pair::<f32, 2>([2, 2], 1).0.permute([0, 0]);
}

#[test]
fn axes_are_indexed_inserted_and_rearranged() {
    let (tensor, array) = pair::<f32, 3>([4, 3, 5], 3);
    let (expr, doubled) = (&tensor + &tensor, &array + &array);
    macro_rules! check {
        ($(.$method:ident($($argument:expr),*) is |$a:ident| $expected:expr;)*) => {$(
            let $a = array.view();
            assert_holds(tensor.$method($($argument),*), &$expected);
            let $a = doubled.view();
            assert_is(expr.$method($($argument),*), &$expected);
        )*};
    }
    check! {
        .index_axis(0, 2) is |a| a.index_axis(Axis(0), 2);
        .index_axis(2, -1) is |a| a.index_axis(Axis(2), 4);
        .insert_axis(0) is |a| a.insert_axis(Axis(0));
        .insert_axis(3) is |a| a.insert_axis(Axis(3));
        .slice_axis(2, -4..-1) is |a| a.slice(nd![.., .., 1..4]);
        .slice_axis(0, s![1..-1;-1]) is |a| a.slice(nd![1..3;-1, .., ..]);
        .permute([1, 2, 0]) is |a| a.permuted_axes([1, 2, 0]);
        .swap_axes(0, 1) is |a| a.permuted_axes([1, 0, 2]);
        .transpose() is |a| a.t();
    }
    let expected = doubled.slice(nd![..;-1, 1, 1..;2]).reversed_axes();
    let chained = expr
        .slice(s![..;-1, .., 1..])
        .permute([2, 0, 1])
        .index_axis(2, 1);
    assert_is(chained.slice(s![..;2, ..]), &expected);
}

#[test]
fn indexing_every_axis_leaves_rank_zero() -> Result<()> {
    let a = Tensor::from_vec(&device(), [2, 2], vec![11, 21, 12, 22])?;
    let corner = a.index_axis(1, 0).index_axis(0, -1);
    assert_eq!((corner.shape(), corner.len()), ([], 1));
    assert_eq!(values(corner * 2), [42]);
    Ok(())
}

#[test]
fn profiles_and_unit_axes_broadcast() {
    let (field, array) = pair::<f64, 3>([4, 3, 5], 4);
    let (profile, line) = pair::<f64, 1>([3], 5);
    let line = line.into_shape_with_order([1, 3, 1]).unwrap();
    assert_holds(
        profile.along::<3>(1).broadcast([4, 3, 5]),
        &line.broadcast([4, 3, 5]).unwrap(),
    );
    assert_is(&field * profile.along(1), &(&array * &line));
    assert_is((-&profile).along(1) + &field, &(-&line + &array));
    let outer = &array.slice(nd![.., ..1, 1..2]) - &array.slice(nd![2..3, .., ..]);
    assert_is(
        field.slice(s![.., ..1, 1..2]) - field.slice(s![2..3, .., ..]),
        &outer,
    );
}

#[test]
fn reshaping_succeeds_exactly_where_ndarray_needs_no_copy() -> Result<()> {
    let (tensor, array) = pair::<i32, 3>([4, 6, 4], 6);
    let views = [
        (
            tensor.slice(s![.., ..3, ..2]),
            array.slice(nd![.., ..3, ..2]),
        ),
        (
            tensor.slice(s![.., .., 1..2]),
            array.slice(nd![.., .., 1..2]),
        ),
        (
            tensor.slice(s![..;2, .., ..2]),
            array.slice(nd![..;2, .., ..2]),
        ),
        (
            tensor.slice(s![..;-1, ..;-1, 3..]),
            array.slice(nd![..;-1, ..;-1, 3..]),
        ),
        (
            tensor.slice(s![1..3, ..;2, ..]),
            array.slice(nd![1..3, ..;2, ..]),
        ),
    ];
    let shapes = [
        [24, 1, 1],
        [2, 6, 2],
        [12, 2, 1],
        [1, 4, 6],
        [2, 2, 6],
        [3, 8, 1],
        [2, 3, 4],
    ];
    let orders = ORDERS
        .into_iter()
        .zip([ndarray::Order::F, ndarray::Order::C]);
    for (order, their_order) in orders {
        for (view, theirs) in views
            .into_iter()
            .flat_map(|(v, a)| [(v, a), (v.transpose(), a.reversed_axes())])
        {
            for shape in shapes {
                let expected = theirs.to_shape((shape, their_order)).unwrap();
                match expected.is_view() {
                    true => assert_holds(view.reshape_in(order, shape)?, &expected),
                    false => {
                        _ = refused(view.reshape_in(order, shape), ErrorKind::Shape, &["copy"])
                    }
                }
            }
        }
    }
    assert_eq!(tensor.flatten()?.to_vec()?, flat(&array));
    refused(tensor.transpose().flatten(), ErrorKind::Shape, &["copy"]);
    refused(
        tensor.reshape([5, 19]),
        ErrorKind::Shape,
        &["[4, 6, 4]", "[5, 19]"],
    );
    Ok(())
}

#[test]
fn mutable_views_write_their_own_elements_only() -> Result<()> {
    let mut tensor = Tensor::<i32, 3>::zeros(&device(), [5, 4, 3])?;
    let mut array = Array3::zeros([5, 4, 3]);
    let (source, host) = pair::<i32, 2>([3, 2], 7);

    tensor.slice_mut(s![1..;2, ..;-3, 1..]).assign(7)?;
    array.slice_mut(nd![1..;2, ..;-3, 1..]).fill(7);
    tensor
        .index_axis_mut(0, -1)
        .slice_move(s![2.., ..])
        .transpose()
        .assign(&source)?;
    array.slice_mut(nd![4, 2.., ..]).assign(&host.t());
    tensor
        .view_mut()
        .flatten()?
        .slice_axis_move(0, ..2)
        .assign(9)?;
    array.slice_mut(nd![..2, 0, 0]).fill(9);
    assert_holds(&tensor, &array);
    Ok(())
}

#[test]
fn one_half_of_a_split_is_computed_from_the_other() -> Result<()> {
    let (mut tensor, mut array) = pair::<f64, 2>([6, 5], 8);
    let (mut low, high) = tensor.view_mut().split_at(0, 3);
    low.assign(high.slice(s![..;-1, ..]) * 2.0)?;
    let mirrored = &array.slice(nd![3..;-1, ..]) * 2.0;
    array.slice_mut(nd![..3, ..]).assign(&mirrored);
    assert_holds(&tensor, &array);

    let (all, none) = tensor.view_mut().split_at(1, 5);
    assert_eq!((all.shape(), none.shape()), ([6, 5], [6, 0]));
    Ok(())
}

#[test]
fn red_black_sweeps_match_a_plain_loop() -> Result<()> {
    for len in [9, 300_001] {
        let (mut tensor, mut array): (_, Array1<f64>) = pair([len], 9);
        for _ in 0..3 {
            let (mut red, mut black) = tensor.view_mut().interleave(0);
            black.assign(red.avg(0))?;
            red.slice_mut(s![1..-1]).assign(black.avg(0))?;
            for i in (1..len - 1).step_by(2).chain((2..len - 1).step_by(2)) {
                array[i] = (array[i - 1] + array[i + 1]) * 0.5;
            }
        }
        assert_holds(&tensor, &array);
    }
    Ok(())
}

#[test]
fn rank_seven_works_with_no_two_axes_merged() -> Result<()> {
    let shape = [3, 2, 3, 2, 4, 2, 3];
    let array = ndarray::ArrayD::from_shape_vec(&shape[..], noise::<f64>(864, 10)).unwrap();
    let tensor = Tensor::<f64, 7>::from_ndarray(&device(), &array)?;
    let axes = [2, 5, 6, 1, 4, 3, 0];
    assert_is(
        &tensor - tensor.permute(axes),
        &(&array - &array.view().permuted_axes(&axes[..])),
    );
    assert_eq!(tensor.to_ndarray()?, array);
    Ok(())
}
