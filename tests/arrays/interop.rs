//! `ndarray`, raw pointers, printing and comparing.

use approx::{
    abs_diff_eq, assert_abs_diff_eq, assert_relative_eq, assert_ulps_eq, relative_eq, ulps_eq,
};
use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::{Array2, Array3, arr0, array, s as nd};

use crate::support::*;

#[test]
fn ndarray_copies_keep_each_index_in_any_layout() -> Result<()> {
    let host = Array3::from_shape_fn([4, 3, 5], |(i, j, k)| (100 * i + 10 * j + k) as i32);
    let row = host.slice(nd![..1, ..1, ..]);
    let stretched = row.broadcast([2, 2, 5]).unwrap();
    for array in [
        host.view(),
        host.t(),
        host.slice(nd![..;-2, 1.., ..;3]),
        host.slice(nd![.., ..0, ..]),
        stretched,
    ] {
        let tensor = Tensor::from_ndarray(&device(), &array)?;
        assert!(tensor.is_contiguous(Order::ColumnMajor));
        assert_holds(&tensor, &array);
        assert_eq!(tensor.to_ndarray()?, array);
        assert_eq!(
            tensor.transpose().slice(s![..;-1, .., 1..]).to_ndarray()?,
            array.t().slice(nd![..;-1, .., 1..])
        );
    }
    assert_eq!(
        Tensor::from_ndarray(&device(), &arr0(2.5))?.to_ndarray()?,
        arr0(2.5)
    );
    let wrong_rank = Tensor::<i32, 2>::from_ndarray(&device(), &host.into_dyn());
    refused(wrong_rank, ErrorKind::Shape, &["rank 2", "[4, 3, 5]"]);
    Ok(())
}

#[test]
fn host_views_share_the_memory_in_any_layout() -> Result<()> {
    let (source, mut array) = pair::<f64, 2>([5, 4], 1);
    for memory in [MemoryKind::Managed, MemoryKind::Pinned] {
        for order in ORDERS {
            let builder = Tensor::builder(&device(), [5, 4])
                .memory(memory)
                .order(order);
            let mut tensor = builder.align_rows(1).zeros()?;
            tensor.assign(&source)?;
            array.assign(&source.to_ndarray()?);
            assert_eq!(tensor.as_ndarray()?.as_ptr(), tensor.as_ptr()?);
            assert_eq!(
                tensor.slice(s![..;-2, 1..]).as_ndarray()?,
                array.slice(nd![..;-2, 1..])
            );
            let column = tensor.slice(s![.., 2..3]).broadcast([5, 3]).as_ndarray()?;
            assert_eq!(
                column,
                array.slice(nd![.., 2..3]).broadcast([5, 3]).unwrap()
            );
            assert_eq!(tensor.slice(s![2..2, ..]).as_ndarray()?.shape(), [0, 4]);
            assert_eq!(
                tensor.slice_mut(s![2..2, ..]).into_ndarray_mut()?.shape(),
                [0, 4]
            );

            tensor.slice_mut(s![..;-1, ..;-3]).into_ndarray_mut()?[[1, 0]] = 9.0;
            tensor.as_ndarray_mut()?[[0, 1]] = 8.0;
            (array[[3, 3]], array[[0, 1]]) = (9.0, 8.0);
            assert_is(-&tensor, &-&array);
        }
    }
    Ok(())
}

#[test]
fn device_memory_has_a_host_view_on_the_cpu_only() -> Result<()> {
    let tensor = vector(&[1, 2]);
    match device().is_cpu() {
        true => assert_eq!(tensor.as_ndarray()?, array![1, 2]),
        false => _ = refused(tensor.as_ndarray(), ErrorKind::Unsupported, &["to_ndarray"]),
    }
    Ok(())
}

#[test]
fn host_views_wait_for_work_in_flight() -> Result<()> {
    let (device, len) = (device(), 1 << 20);
    let mut shared = Tensor::<i32, 1>::builder(&device, [len])
        .memory(MemoryKind::Pinned)
        .zeros()?;
    let mut copy = Tensor::zeros(&device, [len])?;
    for round in 1..=5 {
        shared.update(|x| x + 1)?;
        assert_eq!(shared.as_ndarray()?[len - 1], round);
        copy.assign(&shared * 2)?;
        let mut host = shared.as_ndarray_mut()?;
        host[len - 1] = -1;
        assert_eq!(copy.slice(s![-1..]).to_vec()?, [2 * round]);
        host[len - 1] = round;
    }
    Ok(())
}

#[test]
fn foreign_memory_is_used_in_place_and_never_freed() -> Result<()> {
    let (mut owner, mut array) = pair::<f32, 2>([1031, 301], 2);
    let mut part = owner.slice_mut(s![1..-1, 1..;-2]);
    let (shape, strides, ptr) = (part.shape(), part.strides(), part.as_mut_ptr()?);
    // SAFETY: these are elements of `owner`, which is left alone until the wrapper is gone.
    let mut wrapper =
        unsafe { Tensor::from_raw_parts(&device(), MemoryKind::Device, ptr, shape, strides) }?;
    assert_eq!(wrapper.as_ptr()?, ptr.cast_const());
    wrapper.update(|x| x * 2.0)?;
    let doubled = &array.slice(nd![1..-1, 1..;-2]) * 2.0;
    assert_is(&wrapper + 1.0, &(&doubled + 1.0));
    drop(wrapper);
    array.slice_mut(nd![1..-1, 1..;-2]).assign(&doubled);
    assert_holds(&owner, &array);
    Ok(())
}

#[test]
fn dropping_a_wrapper_waits_even_while_an_expression_is_in_scope() -> Result<()> {
    let (device, memory, len) = (device(), MemoryKind::Pinned, 1 << 22);
    let mut owner = Tensor::builder(&device, [len]).memory(memory).full(1)?;
    let mut copy = Tensor::<i32, 1>::zeros(&device, [len])?;
    let ptr = owner.as_mut_ptr()?;
    // SAFETY: these are the elements of `owner`, which is left alone until the wrapper is gone.
    let wrapper = unsafe { Tensor::from_raw_parts(&device, memory, ptr, [len], [1]) }?;
    let doubled = &wrapper * 2;
    copy.assign(&doubled)?;
    drop(wrapper);
    // SAFETY: the host can reach pinned memory, and the wrapper's work has finished.
    unsafe { ptr.add(len - 1).write(-1) };
    assert_eq!(copy.get([len - 1])?, 2);
    Ok(())
}

#[test]
fn foreign_memory_that_cannot_be_a_tensor_is_refused() -> Result<()> {
    let mut owner = vector(&[0.0; 8]);
    let ptr: *mut f64 = owner.as_mut_ptr()?;
    // SAFETY: every call is refused before the memory is touched.
    let wrap = |ptr, strides| unsafe {
        Tensor::from_raw_parts(&device(), MemoryKind::Device, ptr, [3, 2], strides)
    };
    refused(
        wrap(std::ptr::null_mut(), [1, 3]),
        ErrorKind::InvalidArgument,
        &["0x0"],
    );
    refused(
        wrap(ptr.wrapping_byte_add(4), [1, 3]),
        ErrorKind::InvalidArgument,
        &["multiple of 8"],
    );
    refused(wrap(ptr, [1, 2]), ErrorKind::Shape, &["[1, 2]"]);
    refused(wrap(ptr, [0, 1]), ErrorKind::Shape, &["[0, 1]"]);
    refused(
        wrap(ptr, [1, isize::MAX / 4]),
        ErrorKind::Shape,
        &["too large"],
    );
    refused(wrap(ptr, [isize::MIN, 1]), ErrorKind::Shape, &["too large"]);
    Ok(())
}

#[test]
fn small_tensors_print_as_ndarray_does() -> Result<()> {
    let (tensor, array) = pair::<f64, 3>([2, 3, 4], 3);
    assert_eq!(format!("{tensor}"), format!("{array}"));
    assert_eq!(
        format!("{:+7.2}", tensor.transpose()),
        format!("{:+7.2}", array.t())
    );
    assert_eq!(tensor.slice(s![.., ..0, ..]).to_string(), "[[[]]]");
    assert_eq!(vector(&[true]).index_axis(0, 0).to_string(), "true");
    let expected = format!(
        "[1.0, 2.5], shape=[2], strides=[1], device memory on {}",
        device()
    );
    assert_eq!(format!("{:?}", vector(&[1.0, 2.5])), expected);
    Ok(())
}

#[test]
fn large_tensors_print_their_corners() -> Result<()> {
    let array = Array2::from_shape_fn([30, 20], |(i, j)| (100 * i + j) as i32);
    let tensor = Tensor::from_ndarray(&device(), &array)?;
    let expected = "\
[[0, 1, 2, ..., 17, 18, 19],
 [100, 101, 102, ..., 117, 118, 119],
 [200, 201, 202, ..., 217, 218, 219],
 ...,
 [2700, 2701, 2702, ..., 2717, 2718, 2719],
 [2800, 2801, 2802, ..., 2817, 2818, 2819],
 [2900, 2901, 2902, ..., 2917, 2918, 2919]]";
    assert_eq!(tensor.to_string(), expected);
    assert_eq!(format!("{tensor:#}"), format!("{array:#}"));
    // Four terabytes, if it were fetched whole.
    assert_eq!(
        vector(&[7]).broadcast([1 << 40]).to_string(),
        "[7, 7, 7, ..., 7, 7, 7]"
    );
    Ok(())
}

#[test]
fn equality_is_by_shape_and_value_across_devices_and_layouts() -> Result<()> {
    let a = Tensor::from_vec(&device(), [2, 2], vec![1.0, 2.0, 3.0, 4.0])?;
    let b = Tensor::from_vec(&Device::cpu(), [2, 2], vec![1.0, 3.0, 2.0, 4.0])?;
    assert_eq!(a, b.transpose());
    assert_ne!(a, b);
    assert_ne!(a.reshape([1, 4])?, a);
    assert_ne!(vector(&[f64::NAN]), vector(&[f64::NAN]));
    Ok(())
}

#[test]
fn approx_compares_within_a_tolerance() {
    let (a, b) = (vector(&[1.0, 1000.0]), vector(&[1.0, 1000.001]));
    assert_abs_diff_eq!(a, b, epsilon = 2e-3);
    assert!(!abs_diff_eq!(a, b, epsilon = 2e-6));
    assert_relative_eq!(a.view(), b, max_relative = 2e-6);
    assert!(!relative_eq!(a, b.view(), max_relative = 5e-7));
    assert_ulps_eq!(a, vector(&[1.0, 1000_f64.next_up()]));
    assert!(!ulps_eq!(a, b));
    assert!(!abs_diff_eq!(a.slice(s![..1]), a, epsilon = 1e9));
    let z = |im| vector(&[C32::new(1.0, im)]);
    assert_abs_diff_eq!(z(0.0), z(0.01), epsilon = 0.02);
}
