//! Assignment, updates in place, several outputs, and what they refuse.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::{Array2, s as nd};

use crate::support::*;

#[test]
fn scalars_and_unit_axes_broadcast_into_the_destination() -> Result<()> {
    let mut a = Tensor::zeros(&device(), [2, 3])?;
    a.assign(vector(&[1, 2, 3]).along(1))?;
    a.index_axis_mut(1, 0).assign(9)?;
    assert_eq!(a.to_vec()?, [9, 9, 2, 2, 3, 3]);
    Ok(())
}

#[test]
fn compound_assignments_and_updates() -> Result<()> {
    let ((mut a, mut x), (b, y)) = (pair::<f64, 2>([7, 5], 1), pair::<f64, 2>([7, 5], 2));
    a.add_assign(&b)?;
    a.mul_assign(3.0)?;
    a.slice_mut(s![..;-2, ..])
        .sub_assign(b.slice(s![..4, ..]) * 0.1)?;
    a.div_assign(b.slice(s![..1, ..]))?;
    a.update(|a| &a * &a - &b)?;
    x += &y;
    x *= 3.0;
    x.slice_mut(nd![..;-2, ..])
        .zip_mut_with(&y.slice(nd![..4, ..]), |x, y| *x -= y * 0.1);
    x /= &y.slice(nd![..1, ..]);
    assert_holds(&a, &(&x * &x - &y));

    let mut z = vector(&[C32::new(1.0, 2.0)]);
    z.mul_assign(vector(&[3.0_f32]))?;
    z.update(|z| z.im().with_im(z.re()))?;
    assert_eq!(z.to_vec()?, [C32::new(6.0, 3.0)]);
    Ok(())
}

#[test]
fn several_outputs_are_all_computed_from_the_old_values() -> Result<()> {
    let ((mut a, x), (mut b, y)) = (pair::<f32, 2>([9, 4], 3), pair::<f32, 2>([9, 4], 4));
    update_all([&mut a, &mut b], |[a, b]| [b, a])?;
    assert_holds(&a, &y);
    assert_holds(&b, &x);

    let mut both = Tensor::builder(&device(), [18, 4])
        .order(Order::RowMajor)
        .zeros()?;
    let (even, odd) = both.view_mut().interleave(0);
    let shared = &a * &b;
    assign_all([even, odd], [&shared + &a, shared])?;
    assert_holds(both.slice(s![..;2, ..]), &(&y * &x + &y));
    assert_holds(both.slice(s![1..;2, ..]), &(&y * &x));
    Ok(())
}

#[test]
fn an_update_may_read_only_the_point_that_it_writes() -> Result<()> {
    let ((mut a, x), (mut b, y)) = (pair::<f64, 2>([4, 4], 5), pair::<f64, 2>([4, 4], 6));
    let refusals = [
        a.update(|a| &a + a.transpose()),
        a.update(|a| a.slice(s![..;-1, ..])),
        a.update(|a| &a - a.slice(s![..1, ..])),
        update_all([&mut a, &mut b], |[a, b]| {
            [&a * 2.0, b + a.slice(s![.., ..;-1])]
        }),
    ];
    for refusal in refusals {
        refused(refusal, ErrorKind::Aliasing, &["update"]);
    }
    assert_holds(&a, &x);
    assert_holds(&b, &y);
    Ok(())
}

#[test]
fn the_argument_of_an_update_is_useless_elsewhere() -> Result<()> {
    let (mut a, mut b) = (vector(&[1, 2]), vector(&[3, 4]));
    let mut kept = None;
    a.update(|a| {
        refused(a.sum(), ErrorKind::Aliasing, &[]);
        refused(b.assign(&a), ErrorKind::Aliasing, &[]);
        kept = Some(a.clone());
        a + 1
    })?;
    let kept = kept.unwrap();
    refused(kept.to_tensor(), ErrorKind::Aliasing, &[]);
    refused(b.update(|b| b + kept), ErrorKind::Aliasing, &[]);
    assert_eq!((a.to_vec()?, b.to_vec()?), (vec![2, 3], vec![3, 4]));
    Ok(())
}

#[test]
fn with_an_explicit_copy_overlapping_updates_give_what_numpy_gives() -> Result<()> {
    let mut x = Tensor::from_vec(&device(), [2, 2], vec![1, 2, 3, 4])?;
    x.add_assign(x.transpose().to_tensor()?)?;
    assert_eq!(x.to_vec()?, [2, 5, 5, 8]);

    let mut a = vector(&[1, 10, 100, 1000]);
    let earlier = a.slice(s![..-1]).to_tensor()?;
    a.slice_mut(s![1..]).add_assign(earlier)?;
    assert_eq!(a.to_vec()?, [1, 11, 110, 1100]);
    Ok(())
}

#[test]
fn a_mismatch_names_both_shapes_and_the_line_where_they_met() -> Result<()> {
    let ((mut a, x), (b, _)) = (pair::<f64, 2>([3, 4], 7), pair::<f64, 2>([3, 5], 8));
    let (bad, line) = (&b + b.transpose(), line!());
    let parts = ["[3, 5]", "[5, 3]", &format!("{}:{line}:", file!())];
    let later = (bad.exp() * 2.0).slice(s![1.., ..]).diff(0);
    refused(a.assign(&later), ErrorKind::Shape, &parts);
    refused(later.sum(), ErrorKind::Shape, &parts);
    refused(later.shape(), ErrorKind::Shape, &parts);

    refused(
        a.assign(&b),
        ErrorKind::Shape,
        &["[3, 5]", "[3, 4]", file!()],
    );
    refused(
        a.slice_mut(s![.., ..1]).assign(&b),
        ErrorKind::Shape,
        &["[3, 5]", "[3, 1]"],
    );
    refused(
        a.slice_mut(s![.., ..1]).add_assign(&b),
        ErrorKind::Shape,
        &["[3, 5]", "[3, 1]"],
    );
    refused(
        a.assign(b.expr().slice(s![.., 2..6])),
        ErrorKind::Shape,
        &["2..6", file!()],
    );
    refused(
        a.assign(b.expr().swap_axes(0, 2)),
        ErrorKind::Shape,
        &["axis 2"],
    );
    assert_holds(&a, &x);
    Ok(())
}

#[test]
fn one_bad_output_stops_them_all() -> Result<()> {
    let mut outputs =
        [[2, 2], [2, 2], [2, 3]].map(|shape| Tensor::<i32, 2>::zeros(&device(), shape).unwrap());
    let [a, b, c] = &mut outputs;
    refused(
        assign_all([&mut *a, c], [1, 2]),
        ErrorKind::Shape,
        &["[2, 2]", "[2, 3]"],
    );
    let sources = [Expr::full([2, 2], 1), Expr::full([3, 2], 1)];
    refused(
        assign_all([&mut *a, b], sources),
        ErrorKind::Shape,
        &["[3, 2]"],
    );
    assert_holds(&*a, &Array2::zeros([2, 2]));
    Ok(())
}

#[test]
fn new_scalars_and_swapped_buffers_are_never_stale() -> Result<()> {
    let ((mut u, mut x), (mut next, _)) = (pair::<f64, 1>([50], 9), pair::<f64, 1>([50], 10));
    // Equal scalars, zeros and ones are where a cache or a simplifier would go wrong.
    for (p, q) in [
        (2.0, 2.0),
        (2.0, 3.0),
        (1.0, 0.0),
        (-0.0, 1.0),
        (0.5, 0.5),
        (0.1, -1.0),
    ] {
        next.assign(&u * p + u.slice(s![..;-1]) * q + &u * q)?;
        std::mem::swap(&mut u, &mut next);
        x = &x * p + &x.slice(nd![..;-1]) * q + &x * q;
        assert_holds(&u, &x);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn operands_on_different_devices_are_refused() -> Result<()> {
    let mut gpu = Tensor::full(&Device::cuda(0)?, [2], 1.0)?;
    let mut cpu = Tensor::full(&Device::cpu(), [2], 2.0)?;
    refused(
        (&gpu + &cpu).sum(),
        ErrorKind::DeviceMismatch,
        &["cpu", "cuda:0", file!()],
    );
    refused(gpu.assign(&cpu), ErrorKind::DeviceMismatch, &["to_device"]);
    refused(cpu.assign(&gpu), ErrorKind::DeviceMismatch, &[]);
    refused(
        assign_all([&mut cpu, &mut gpu], [0.0, 0.0]),
        ErrorKind::DeviceMismatch,
        &[],
    );
    refused(
        reduce_all([Reduction::sum(&cpu), Reduction::sum(&gpu)]),
        ErrorKind::DeviceMismatch,
        &[],
    );
    assert_eq!((gpu.sum()?, cpu.sum()?), (2.0, 4.0));
    Ok(())
}

#[test]
fn a_box_smaller_than_a_warp_stays_right_in_a_long_loop() -> Result<()> {
    let (step, array) = pair::<i64, 3>([7, 4, 2], 1);
    let mut total = Tensor::zeros(&device(), [5, 3, 2])?;
    for _ in 0..5000 {
        total.add_assign(step.slice(s![2.., 1.., ..]))?;
    }
    assert_holds(&total, &(&array.slice(ndarray::s![2.., 1.., ..]) * 5000));
    Ok(())
}
