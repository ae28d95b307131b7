//! Scopes, priorities, events and timers.

use std::panic::{self, AssertUnwindSafe};
use std::{ptr, thread};

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Priority, Result, Stream};

use crate::support::{device, filled, gpu, refused, repeated, stall};

#[test]
fn scopes_nest_and_belong_to_their_thread() -> Result<()> {
    let device = device();
    let default = device.current_stream();
    let (outer, inner) = (Stream::new(&device)?, Stream::new(&device)?);
    outer.scope(|| {
        assert_eq!(inner.scope(|| device.current_stream()), inner);
        assert_eq!(device.current_stream(), outer);
        let elsewhere = thread::scope(|threads| threads.spawn(|| device.current_stream()).join());
        assert_eq!(elsewhere.unwrap(), default);
    });
    assert_eq!(device.current_stream(), default);
    Ok(())
}

#[test]
fn a_panic_leaves_the_scope() -> Result<()> {
    let device = device();
    let (default, side) = (device.current_stream(), Stream::new(&device)?);
    let unwind = || side.scope(|| panic::resume_unwind(Box::new(())));
    assert!(panic::catch_unwind(AssertUnwindSafe(unwind)).is_err());
    assert_eq!(device.current_stream(), default);
    Ok(())
}

#[test]
fn streams_of_every_priority_do_their_work() -> Result<()> {
    let device = device();
    for priority in [Priority::Normal, Priority::High, Priority::Highest] {
        let stream = Stream::with_priority(&device, priority)?;
        assert_eq!(stream.scope(|| filled(&device, 1000, 3)?.sum())?, 3000);
    }
    Ok(())
}

#[test]
fn a_stream_that_waits_for_an_event_finishes_after_it() -> Result<()> {
    repeated(|device| {
        let (first, second) = (Stream::new(device)?, Stream::new(device)?);
        first.scope(|| stall(device));
        let event = first.record()?;
        second.wait(&event)?;
        second.record()?.synchronize()?;
        assert!(event.is_done()?);
        Ok(())
    })
}

#[test]
fn a_timer_runs_its_work_on_its_stream_and_lies_within_outer_events() -> Result<()> {
    let device = device();
    let stream = Stream::new(&device)?;
    let start = stream.record()?;
    let inner = stream.time(|| {
        assert_eq!(device.current_stream(), stream);
        filled(&device, 1 << 18, 1).map(drop)
    })?;
    let end = stream.record()?;
    assert!(!inner.is_zero() && inner <= end.elapsed_since(&start)?);
    assert!(start.elapsed_since(&end)?.is_zero());
    Ok(())
}

#[test]
fn the_null_stream_is_a_stream_of_every_device() -> Result<()> {
    let device = device();
    // SAFETY: null is always allowed.
    let stream = unsafe { Stream::from_raw(&device, ptr::null_mut()) }?;
    let values = stream.scope(|| filled(&device, 100, 2))?;
    assert!(stream.as_raw().is_null());
    drop(stream);
    assert_eq!(values.sum()?, 200);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_cpu_and_a_gpu_keep_their_streams_and_clocks_apart() -> Result<()> {
    let (cpu, gpu) = (Device::cpu(), gpu());
    let (on_cpu, on_gpu) = (Stream::new(&cpu)?, Stream::new(&gpu)?);
    let current = on_gpu.scope(|| on_cpu.scope(|| [&cpu, &gpu].map(Device::current_stream)));
    assert_eq!(current, [on_cpu.clone(), on_gpu.clone()]);

    let event = on_gpu.record()?;
    on_cpu.wait(&event)?;
    assert!(event.is_done()?);
    refused(
        event.elapsed_since(&on_cpu.record()?),
        ErrorKind::DeviceMismatch,
        &["cpu", "cuda:0"],
    );
    // SAFETY: the stream outlives the call.
    refused(
        unsafe { Stream::from_raw(&cpu, on_gpu.as_raw()) },
        ErrorKind::DeviceMismatch,
        &[],
    );
    Ok(())
}
