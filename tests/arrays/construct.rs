//! Constructors, storage options, and copies between memories and devices.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ferrogrid_kernels::random;
use ndarray::{Array2, Array3, s as nd};

use crate::support::*;

fn every_storage_holds_the_same_values<T: Sample>() -> Result<()> {
    let (_, array) = pair::<T, 3>([5, 3, 2], 1);
    let value = array[[1, 1, 1]];
    for (memory, order) in MEMORIES
        .into_iter()
        .flat_map(|memory| ORDERS.map(|order| (memory, order)))
    {
        let dense = Tensor::builder(&device(), [5, 3, 2])
            .memory(memory)
            .order(order);
        for builder in [dense.clone(), dense.align_rows(1)] {
            let given = match order {
                Order::RowMajor => array.iter().copied().collect(),
                _ => flat(&array),
            };
            let tensor = builder.from_slice(&given)?;
            assert_holds(&tensor, &array);
            assert_eq!(tensor.to_vec_in(order)?, given);
            assert_eq!(tensor.get([4, 0, 1])?, array[[4, 0, 1]]);

            let like = [
                tensor.zeros_like()?,
                tensor.full_like(value)?,
                tensor.try_clone()?,
            ];
            assert_holds(&like[0], &Array3::default([5, 3, 2]));
            assert_holds(&like[1], &Array3::from_elem([5, 3, 2], value));
            assert_holds(&like[2], &array);
            for other in like {
                assert_eq!(
                    (other.strides(), other.memory()),
                    (tensor.strides(), memory)
                );
            }
        }
    }
    Ok(())
}
for_types!(every_storage_holds_the_same_values: all);

#[test]
fn strides_follow_the_order_and_rows_are_aligned() -> Result<()> {
    let builder = Tensor::<f32, 3>::builder(&device(), [54, 3, 90]);
    assert_eq!(builder.clone().zeros()?.strides(), [1, 54, 162]);
    assert_eq!(
        builder.clone().order(Order::RowMajor).zeros()?.strides(),
        [270, 90, 1]
    );
    for first in [0, 3, 33] {
        let columns = builder.clone().align_rows(first).zeros()?;
        assert_eq!(columns.strides(), [1, 64, 192]);
        assert_eq!(columns.slice_axis(0, first..).as_ptr()?.addr() % 128, 0);
        let rows = builder
            .clone()
            .order(Order::RowMajor)
            .align_rows(first)
            .zeros()?;
        assert_eq!(rows.strides(), [288, 96, 1]);
        assert_eq!(rows.slice_axis(2, first..).as_ptr()?.addr() % 128, 0);
    }
    Ok(())
}

#[test]
fn short_rows_get_little_padding() -> Result<()> {
    for (len, pitch, boundary) in [(1, 4, 32), (10, 12, 32), (34, 40, 64), (66, 80, 128)] {
        let builder = Tensor::<f64, 2>::builder(&device(), [len, 3]);
        let tensor = builder.align_rows(1).zeros()?;
        assert_eq!(tensor.strides(), [1, pitch]);
        assert_eq!((tensor.as_ptr()?.addr() + 8) % boundary, 0);
    }
    Ok(())
}

#[test]
fn zeros_are_zero_in_recycled_memory() -> Result<()> {
    for _ in 0..3 {
        drop(Tensor::full(&device(), [1000], 7_i64)?);
        assert_eq!(
            Tensor::<i64, 1>::zeros(&device(), [1000])?.to_vec()?,
            [0; 1000]
        );
    }
    Ok(())
}

#[test]
fn a_wrong_count_or_index_is_an_error() {
    refused(
        Tensor::from_vec(&device(), [2, 3], vec![0; 5]),
        ErrorKind::Shape,
        &["[2, 3]", "5"],
    );
    refused(
        vector(&[1, 2]).get([2]),
        ErrorKind::Shape,
        &["no index [2] in shape [2]"],
    );
    refused(
        vector(&[1, 2]).get([usize::MAX]),
        ErrorKind::Shape,
        &["[2]"],
    );
}

#[test]
fn arange_stops_short_of_its_end() -> Result<()> {
    let device = device();
    assert_eq!(Tensor::arange(&device, 2, 9, 3)?.to_vec()?, [2, 5, 8]);
    assert_eq!(Tensor::arange(&device, 2, 8, 3)?.to_vec()?, [2, 5]);
    assert_eq!(Tensor::arange(&device, 2, -3, -2)?.to_vec()?, [2, 0, -2]);
    assert_eq!(Tensor::arange(&device, 2, 1, 3)?.shape(), [0]);
    assert_eq!(
        Tensor::arange(&device, 0_u8, 255, 127)?.to_vec()?,
        [0, 127, 254]
    );
    let widest = Tensor::arange(&device, i64::MIN, i64::MAX, i64::MAX)?;
    assert_eq!(widest.to_vec()?, [i64::MIN, -1, i64::MAX - 1]);
    assert_eq!(
        Tensor::arange(&device, 1.0, 0.0, -0.375)?.to_vec()?,
        [1.0, 0.625, 0.25]
    );
    refused(
        Tensor::arange(&device, 0, 1, 0),
        ErrorKind::InvalidArgument,
        &["steps of 0"],
    );
    refused(
        Tensor::arange(&device, 0.0, f64::NAN, 1.0),
        ErrorKind::InvalidArgument,
        &["NaN"],
    );
    refused(
        Tensor::arange(&device, 0.0, 1e30, 1.0),
        ErrorKind::Shape,
        &[],
    );
    Ok(())
}

#[test]
fn arange_leaves_out_values_that_round_to_its_end() -> Result<()> {
    let device = device();
    for sign in [1.0, -1.0] {
        let hundredths = Tensor::arange(&device, 0.0_f32, sign, 0.01 * sign)?;
        assert_eq!(hundredths.shape(), [100]);
    }
    assert_eq!(
        Tensor::arange(&device, 1.0, 1.3, 0.1)?.to_vec()?,
        [1.0, 1.1, 1.2]
    );
    // Here `f32` counts in eights, and a tie goes to the start.
    let coarse = Tensor::arange(&device, 1e8_f32, 1e8 + 8.0, 1.0)?;
    assert_eq!(coarse.to_vec()?, [1e8; 5]);
    Ok(())
}

#[test]
fn linspace_hits_both_ends() -> Result<()> {
    let device = device();
    assert_eq!(
        Tensor::linspace(&device, 1.0_f32, -1.0, 5)?.to_vec()?,
        [1.0, 0.5, 0.0, -0.5, -1.0]
    );
    assert_eq!(Tensor::linspace(&device, 3.0, 9.0, 1)?.to_vec()?, [3.0]);
    assert_eq!(Tensor::linspace(&device, 3.0, 9.0, 0)?.shape(), [0]);
    // 49 * (1 / 49) is not 1.
    assert_eq!(Tensor::linspace(&device, 0.0, 1.0, 50)?.get([49])?, 1.0);
    Ok(())
}

#[test]
fn index_expressions_slice_like_the_arrays_that_they_stand_for() {
    let [i, j, k] = Expr::indices([4, 5, 6]);
    let code = 100 * i + 10 * j + k;
    let array = Array3::from_shape_fn([4, 5, 6], |(i, j, k)| (100 * i + 10 * j + k) as i64);
    assert_is(&code, &array);
    assert_is(
        code.slice(s![1.., ..;-2, 2..]).transpose(),
        &array.slice(nd![1.., ..;-2, 2..]).t(),
    );
    assert_is(code.index_axis(1, 3), &array.slice(nd![.., 3, ..]));
    assert_eq!(values(Expr::full([2], 1.5)), [1.5, 1.5]);
}

#[test]
fn random_values_depend_on_seed_and_index_alone() -> Result<()> {
    fn check<T: Real + Sample>(
        expr: Expr<'_, T, 2>,
        tensor: Tensor<T, 2>,
        scalar: fn(u64, u64) -> T,
    ) -> Result<()> {
        let expected =
            Array2::from_shape_fn(SHAPE, |(i, j)| scalar(SEED, (i + SHAPE[0] * j) as u64));
        assert_holds(&tensor, &expected);
        let padded = Tensor::builder(&device(), SHAPE)
            .order(Order::RowMajor)
            .align_rows(2);
        assert_holds(&padded.from_expr(&expr)?, &expected);
        assert_is(
            expr.slice(s![5..;3, ..;-1]),
            &expected.slice(nd![5..;3, ..;-1]),
        );
        Ok(())
    }
    const SHAPE: [usize; 2] = [67, 31];
    const SEED: u64 = 0xfedc_ba98_7654_3210;
    let device = &device();
    check(
        Expr::uniform(SHAPE, SEED),
        Tensor::uniform(device, SHAPE, SEED)?,
        random::uniform_f32,
    )?;
    check(
        Expr::uniform(SHAPE, SEED),
        Tensor::uniform(device, SHAPE, SEED)?,
        random::uniform_f64,
    )?;
    check(
        Expr::normal(SHAPE, SEED),
        Tensor::normal(device, SHAPE, SEED)?,
        random::normal_f32,
    )?;
    check(
        Expr::normal(SHAPE, SEED),
        Tensor::normal(device, SHAPE, SEED)?,
        random::normal_f64,
    )?;

    let far = Expr::<f64, 1>::uniform([1 << 40], 3).slice(s![-1..]);
    assert_eq!(values(far), [random::uniform_f64(3, (1 << 40) - 1)]);
    Ok(())
}

#[test]
fn copies_go_between_any_views_memories_and_devices() -> Result<()> {
    let (_, array) = pair::<f32, 2>([6, 8], 2);
    let places = MEMORIES.map(|memory| (device(), memory));
    let places = places
        .into_iter()
        .chain([(Device::cpu(), MemoryKind::Device)]);
    for (from, from_memory) in places.clone() {
        let source = Tensor::builder(&from, [6, 8])
            .memory(from_memory)
            .from_slice(&flat(&array))?;
        for (to, to_memory) in places.clone() {
            let mut target = Tensor::builder(&to, [6, 8]).memory(to_memory).zeros()?;
            target.copy_from(&source)?;
            assert_holds(&target, &array);

            let mut expected = array.clone();
            target
                .slice_mut(s![1..;2, ..6;-1])
                .copy_from(source.slice(s![.., 4..7]).transpose())?;
            expected
                .slice_mut(nd![1..;2, ..6;-1])
                .assign(&array.slice(nd![.., 4..7]).t());
            refused(
                target.copy_from(source.transpose()),
                ErrorKind::Shape,
                &["[8, 6]", "[6, 8]"],
            );
            assert_holds(&target, &expected);

            let moved = source.slice(s![..;-1, 1..]).to_device(&to)?;
            assert_eq!(moved.device(), &to);
            assert_holds(&moved, &array.slice(nd![..;-1, 1..]));
        }
    }
    Ok(())
}

#[test]
fn an_upload_is_over_before_its_source_changes() -> Result<()> {
    let (device, len) = (device(), 4096);
    let (mut uploaded, mut wrong) = (
        Tensor::zeros(&device, [len])?,
        Tensor::<i32, 1>::zeros(&device, [len])?,
    );
    let mut host = Tensor::zeros(&Device::cpu(), [len])?;
    for round in 0..1000 {
        let fresh = Tensor::from_vec(&device, [len], vec![round; len])?;
        host.assign(round)?;
        uploaded.copy_from(&host)?;
        host.assign(-1)?;
        wrong.add_assign((fresh.not_equal(round) | uploaded.not_equal(round)).cast::<i32>())?;
    }
    assert_eq!(wrong.to_vec()?, vec![0; len]);
    Ok(())
}
