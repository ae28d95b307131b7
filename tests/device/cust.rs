//! Sharing memory and streams with cust.

use std::sync::Arc;

use cust::context::Context;
use cust::memory::{CopyDestination, DeviceBuffer, UnifiedBuffer};
use cust::stream::StreamFlags;
use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Stream};

use crate::support::{filled, gpu, refused, stall};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The GPU as both libraries know it, and a stream of cust's.
fn start() -> Outcome<(Device, Context, Arc<cust::stream::Stream>)> {
    let gpu = gpu();
    let context = Context::new(cust::device::Device::get_device(0)?)?;
    let stream = cust::stream::Stream::new(StreamFlags::DEFAULT, None)?;
    Ok((gpu, context, Arc::new(stream)))
}

#[test]
#[ignore = "needs a GPU"]
fn a_view_of_a_buffer_follows_custs_work_and_is_done_on_return() -> Outcome {
    let (gpu, _context, theirs) = start()?;
    // Compiling a kernel waits for the device, which would hide a race in the first round.
    for _ in 0..3 {
        let mut buffer = DeviceBuffer::from_slice(&[0_i32; 6])?;
        Stream::from_cust(&gpu, theirs.clone())?.scope(|| stall(&gpu));
        // SAFETY: the buffer outlives the fill.
        unsafe { buffer.set_32_async(100, &theirs) }?;
        ViewMut::with_cust(&gpu, &mut buffer, [3, 2], |mut u| {
            assert_eq!((u.memory(), u.sum()?), (MemoryKind::Device, 600));
            stall(&gpu);
            let [i, j] = Expr::indices([3, 2]);
            u.update(|u| u + (10 * i + j).cast::<i32>())
        })?;
        assert_eq!(buffer.as_host_vec()?, [100, 110, 120, 101, 111, 121]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn unified_complex_and_empty_buffers_can_be_viewed() -> Outcome {
    let (gpu, _context, _) = start()?;
    let from = DeviceBuffer::from_slice(&[Complex::new(3.0, 4.0_f64), Complex::new(0.0, -2.0)])?;
    let mut to = UnifiedBuffer::new(&0.0_f64, 2)?;
    View::with_cust(&gpu, &from, [2], |from| {
        ViewMut::with_cust(&gpu, &mut to, [2], |mut to| {
            assert_eq!(to.memory(), MemoryKind::Managed);
            to.assign(from.norm_sqr())
        })
    })?;
    assert_eq!(*to, [25.0, 4.0]);

    let empty = DeviceBuffer::<f32>::from_slice(&[])?;
    assert_eq!(View::with_cust(&gpu, &empty, [0, 3], |u| u.sum())?, 0.0);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn lent_slices_are_in_order_with_other_streams() -> Outcome {
    let (gpu, _context, theirs) = start()?;
    let shared = Stream::from_cust(&gpu, theirs.clone())?;
    let mut u = filled(&gpu, 1000, 0)?;
    for round in 1..4 {
        stall(&gpu);
        u.assign(round)?;
        shared.scope(|| -> Outcome {
            let mut copy = [0; 998];
            // SAFETY: the slice serves one synchronous copy, which reads it.
            unsafe { u.slice(s![1..-1]).as_cust_slice() }?.copy_to(&mut copy)?;
            assert_eq!(copy, [round; 998]);
            stall(&gpu);
            // SAFETY: the slice serves one fill on the shared stream, and all bytes are valid.
            unsafe { (u.slice_mut(s![..10]).as_cust_slice_mut()?).set_8_async(0, &theirs) }?;
            Ok(())
        })?;
        assert_eq!(u.sum()?, 990 * round);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_shared_stream_lives_as_long_as_either_library_holds_it() -> Outcome {
    let (gpu, _context, theirs) = start()?;
    let watched = Arc::downgrade(&theirs);
    let shared = Stream::from_cust(&gpu, theirs)?;
    let u = shared.scope(|| {
        stall(&gpu);
        filled(&gpu, 100, 7)
    })?;
    assert_eq!(watched.strong_count(), 1);
    drop(shared);
    assert_eq!((watched.strong_count(), u.sum()?), (0, 700));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn what_cannot_be_shared_is_refused() -> Outcome {
    let (gpu, _context, theirs) = start()?;
    let (cpu, buffer) = (Device::cpu(), DeviceBuffer::from_slice(&[1.0_f64; 4])?);
    let sum = |device, len| View::with_cust(device, &buffer, [len], |u| u.sum());
    refused(sum(&gpu, 5), ErrorKind::Shape, &["4 elements", "[5]"]);
    refused(sum(&cpu, 4), ErrorKind::DeviceMismatch, &["cpu"]);
    let on_cpu = Stream::from_cust(&cpu, theirs.clone());
    refused(on_cpu, ErrorKind::DeviceMismatch, &["CPU"]);

    let u = filled(&gpu, 8, 1)?;
    // SAFETY: no slice is used.
    let lend = |view: View<'_, i64, 1>| unsafe { view.as_cust_slice() };
    refused(lend(u.view()), ErrorKind::InvalidArgument, &["from_cust"]);
    let strided = Stream::from_cust(&gpu, theirs)?.scope(|| lend(u.slice(s![..;2])));
    refused(strided, ErrorKind::Shape, &["contiguous", "[2]"]);
    Ok(())
}
