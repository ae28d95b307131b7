//! Scratch memory: growing, fixed and supplied.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result, Stream, Workspace};

use crate::support::{device, filled, gpu, isolated, refused, repeated, stall};

fn with(workspace: Workspace) -> Result<Stream> {
    let stream = Stream::new(&device())?;
    stream.set_workspace(workspace)?;
    Ok(stream)
}

#[test]
fn scratch_tensors_are_disjoint_and_survive_growth() -> Result<()> {
    let stream = with(Workspace::growing())?;
    let mut live = Vec::new();
    for power in 0..18 {
        let mut scratch = stream.scratch_tensor::<i64, 2>([1 << power, 2])?;
        assert_eq!(scratch.max()?, 0);
        scratch.assign(power)?;
        live.push((scratch, power));
        if power % 3 == 2 {
            live.remove(live.len() - 2);
        }
    }
    drop(stream);
    for (scratch, power) in live {
        assert_eq!((scratch.min()?, scratch.max()?), (power, power));
    }
    Ok(())
}

#[test]
fn a_fixed_workspace_gives_the_size_needed_and_recovers() -> Result<()> {
    let stream = with(Workspace::fixed(1024))?;
    let first = stream.scratch_tensor::<f64, 1>([64])?;
    let _second = stream.scratch_tensor::<u8, 1>([200])?;
    let third = || stream.scratch_tensor::<f32, 1>([128]);
    refused(
        third(),
        ErrorKind::OutOfMemory,
        &["has 1024 bytes", "needs 1280 bytes"],
    );
    drop(first);
    assert_eq!(third()?.to_vec()?, [0.0; 128]);
    Ok(())
}

#[test]
fn sizes_cannot_overflow() -> Result<()> {
    for stream in [with(Workspace::growing())?, with(Workspace::fixed(256))?] {
        let _live = stream.scratch_tensor::<u8, 1>([1])?;
        refused(
            stream.scratch_tensor::<f64, 2>([1 << 32, 1 << 32]),
            ErrorKind::Shape,
            &[],
        );
        for len in [1 << 60, isize::MAX as usize] {
            refused(
                stream.scratch_tensor::<u8, 1>([len]),
                ErrorKind::OutOfMemory,
                &["bytes"],
            );
        }
        refused(
            stream.set_workspace(Workspace::fixed(usize::MAX)),
            ErrorKind::OutOfMemory,
            &[],
        );
    }
    Ok(())
}

#[test]
fn the_query_gives_exactly_the_room_that_work_needs() -> Result<()> {
    let device = device();
    let values = filled(&device, 1 << 20, 1)?;
    let work = || {
        let mut doubled = device
            .current_stream()
            .scratch_tensor::<i64, 1>([1 << 20])?;
        doubled.assign(&values * 2)?;
        assert_eq!(doubled.sum()?, 2 << 20);
        Ok(())
    };
    let needed = with(Workspace::fixed(0))?.workspace_needed(work)?;
    assert!((8 << 20..9 << 20).contains(&needed));
    with(Workspace::fixed(needed))?.scope(work)?;
    let short = with(Workspace::fixed(needed - 256))?.scope(work);
    refused(
        short,
        ErrorKind::OutOfMemory,
        &[&format!("needs {needed} bytes")],
    );
    Ok(())
}

#[test]
fn a_supplied_workspace_allocates_nothing_and_is_freed_last() {
    isolated(&[], || {
        let device = device();
        let usage = || device.memory_usage(MemoryKind::Device);
        let stream = with(Workspace::supplied(Tensor::zeros(&device, [1 << 20])?)?)?;
        let mut scratch = stream.scratch_tensor::<i64, 1>([1000])?;
        stream.scope(|| scratch.assign(2))?;
        assert_eq!(stream.scope(|| scratch.sum())?, 2000);
        refused(
            stream.scratch_tensor::<u8, 1>([1 << 20]),
            ErrorKind::OutOfMemory,
            &["has 1048576"],
        );
        assert_eq!(usage().peak, 1 << 20);

        stream.set_workspace(Workspace::growing())?;
        assert_eq!(
            (usage().in_use, scratch.to_vec()?),
            (1 << 20, vec![2; 1000])
        );
        drop(scratch);
        assert_eq!(usage().in_use, 0);
        Ok(())
    });
}

#[test]
fn scratch_is_not_reused_while_another_stream_reads_it() -> Result<()> {
    repeated(|device| {
        let (owner, reader) = (with(Workspace::fixed(8192))?, Stream::new(device)?);
        let (mut scratch, mut copy) = (owner.scratch_tensor([1024])?, filled(device, 1024, 0)?);
        owner.scope(|| scratch.assign(7))?;
        reader.scope(|| {
            stall(device);
            copy.assign(&scratch)
        })?;
        drop(scratch);
        let _reused = owner.scratch_tensor::<i64, 1>([1024])?;
        assert_eq!(copy.to_vec()?, [7; 1024]);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn memory_of_another_device_is_refused() -> Result<()> {
    let on_cpu = Workspace::supplied(Tensor::zeros(&Device::cpu(), [1024])?)?;
    refused(
        Stream::new(&gpu())?.set_workspace(on_cpu),
        ErrorKind::DeviceMismatch,
        &["cpu", "cuda:0"],
    );
    Ok(())
}
