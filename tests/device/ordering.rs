//! One tensor, used from several streams and threads with no help from the user.

use std::thread;

use ferrogrid::prelude::*;
use ferrogrid::{Result, Stream};

use crate::support::{KINDS, SPIN, device, filled, gpu, isolated, kernel, repeated, stall};

const LEN: usize = 10_000;

/// Queues `work` on a stream of its own, where it stays in flight for a while.
fn slowly<R>(device: &Device, work: impl FnOnce() -> Result<R>) -> Result<R> {
    Stream::new(device)?.scope(|| {
        stall(device);
        work()
    })
}

#[test]
fn a_read_follows_a_write_on_another_stream() -> Result<()> {
    repeated(|device| {
        for kind in KINDS {
            let mut a = Tensor::<i64, 1>::builder(device, [LEN])
                .memory(kind)
                .zeros()?;
            slowly(device, || a.assign(2))?;
            assert_eq!(a.sum()?, 2 * LEN as i64, "{kind}");
            slowly(device, || a.assign(3))?;
            assert_eq!(a.to_vec()?, [3; LEN], "{kind}");
        }
        Ok(())
    })
}

#[test]
fn a_write_follows_every_read_and_write_on_other_streams() -> Result<()> {
    repeated(|device| {
        let mut a = filled(device, LEN, 0)?;
        slowly(device, || a.assign(1))?;
        let first = slowly(device, || (&a + 10).to_tensor())?;
        let second = Stream::new(device)?.scope(|| (&a + 20).to_tensor())?;
        a.assign(2)?;
        for (tensor, value) in [(a, 2), (first, 11), (second, 21)] {
            assert_eq!(tensor.to_vec()?, [value; LEN]);
        }
        Ok(())
    })
}

#[test]
fn a_dropped_tensor_keeps_its_data_for_a_slow_reader() -> Result<()> {
    repeated(|device| {
        for kind in KINDS {
            let make = || {
                Tensor::<i64, 1>::builder(device, [LEN])
                    .memory(kind)
                    .zeros()
            };
            let (mut old, mut copy) = (make()?, filled(device, LEN, 0)?);
            old.assign(7)?;
            slowly(device, || copy.assign(&old))?;
            drop(old);
            let mut new = make()?;
            new.assign(9)?;
            assert_eq!(copy.to_vec()?, [7; LEN], "{kind}");
        }
        Ok(())
    })
}

#[test]
fn a_launch_straight_after_an_upload_sees_the_new_data() -> Result<()> {
    let device = device();
    let side = Stream::new(&device)?;
    for round in 0..1000 {
        let uploaded = Tensor::from_vec(&device, [LEN], vec![round; LEN])?;
        let stream = if round % 2 == 0 {
            device.current_stream()
        } else {
            side.clone()
        };
        assert_eq!(stream.scope(|| uploaded.sum())?, round * LEN as i64);
    }
    Ok(())
}

#[test]
fn a_tensor_is_used_and_dropped_on_another_thread() -> Result<()> {
    for kind in KINDS {
        let made = thread::spawn(move || {
            Tensor::<i64, 1>::builder(&device(), [LEN])
                .memory(kind)
                .zeros()
        });
        let mut a = made.join().unwrap()?;
        a.assign(4)?;
        let used = thread::spawn(move || a.update(|a| a + 1).and_then(|()| a.sum()));
        assert_eq!(used.join().unwrap()?, 5 * LEN as i64);

        let untouched = filled(&device(), LEN, 1)?;
        thread::spawn(move || drop(untouched)).join().unwrap();
    }
    device().synchronize()
}

#[test]
fn the_halves_of_a_split_view_are_written_from_two_threads() -> Result<()> {
    let device = device();
    let streams = [Stream::new(&device)?, Stream::new(&device)?];
    let mut a = filled(&device, 1 << 16, 0)?;
    for round in 1..=200 {
        let (left, right) = a.view_mut().split_at(0, 1 << 15);
        thread::scope(|threads| {
            for (mut half, stream) in [left, right].into_iter().zip(&streams) {
                threads.spawn(move || stream.scope(|| half.update(|x| x + 1)).unwrap());
            }
        });
        assert_eq!(streams[round % 2].scope(|| a.sum())?, (round as i64) << 16);
    }
    Ok(())
}

/// Spins until the value at `%a1` is not 0, or for `%a0` nanoseconds.
fn gate() -> String {
    let open = "spin: ld.volatile.u64 %d2, [%a1]; setp.ne.u64 %p, %d2, 0; @%p ret;";
    SPIN.replace("spin:", open)
}

#[test]
#[ignore = "needs a GPU"]
fn independent_work_passes_a_blocked_stream() {
    // Alone, because another test's module or pinned allocation would wait for the whole device.
    isolated(&[], || {
        let gpu = gpu();
        let (gate, shared) = (kernel(&gpu, 2, &gate()), filled(&gpu, LEN, 1)?);
        let mut flag = Tensor::<i64, 1>::builder(&gpu, [1])
            .memory(MemoryKind::Pinned)
            .zeros()?;
        let mut staged = Tensor::builder(&gpu, [LEN])
            .memory(MemoryKind::Pinned)
            .zeros()?;
        let (blocked, free) = (Stream::new(&gpu)?, Stream::new(&gpu)?);
        let pass = || free.scope(|| (&shared + 1).to_tensor()?.sum());
        pass()?;
        let open: *mut i64 = gate.launch([1; 3], [1; 3]).write(&mut flag);
        gpu.synchronize()?;

        let event = blocked.scope(|| {
            let mut launch = gate.launch([1; 3], [1; 3]);
            launch.read(&shared);
            // SAFETY: the kernel reads the flag, which lives until the stream has been waited for.
            unsafe { launch.run(&[&10_000_000_000_u64, &open]) }?;
            blocked.record()
        })?;
        // Another reader, an allocation, a release and a copy to pinned memory all get by.
        assert_eq!(pass()?, 2 * LEN as i64);
        blocked.scope(|| staged.copy_from(&shared))?;
        assert!(!event.is_done()?);

        // SAFETY: the flag is pinned host memory, and the kernel reads it as volatile.
        unsafe { open.write_volatile(1) };
        assert_eq!(staged.to_vec()?, [1; LEN]);
        assert!(event.is_done()?);
        Ok(())
    });
}
