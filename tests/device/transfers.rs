//! Copies between kinds of memory and between devices.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result, Stream};

use crate::support::{KINDS, device, filled, refused, repeated, stall};

/// The CPU, and every GPU if the suite runs on one.
fn devices() -> Result<Vec<Device>> {
    let count = if device().is_cpu() {
        1
    } else {
        Device::list()?.len()
    };
    (0..count).map(Device::by_index).collect()
}

const POSITIONS: [i64; 6] = [11, 21, 31, 12, 22, 32];

#[test]
fn every_kind_of_every_device_copies_to_every_other() -> Result<()> {
    let devices = devices()?;
    let places = || {
        devices
            .iter()
            .flat_map(|device| KINDS.map(|kind| (device, kind)))
    };
    for (from, from_kind) in places() {
        let mut source = Tensor::builder(from, [3, 2]).memory(from_kind).zeros()?;
        source.assign(&Tensor::from_slice(from, [3, 2], &POSITIONS)?)?;
        for (to, to_kind) in places() {
            let mut copy = Tensor::builder(to, [3, 2]).memory(to_kind).zeros()?;
            copy.copy_from(&source)?;
            assert_eq!(
                copy.to_vec()?,
                POSITIONS,
                "{from_kind} on {from} to {to_kind} on {to}"
            );
        }
    }
    Ok(())
}

#[test]
fn copies_follow_indices_whatever_the_layouts() -> Result<()> {
    for from in &devices()? {
        let source = Tensor::from_slice(from, [3, 2], &POSITIONS)?;
        for to in &devices()? {
            let mut rows = Tensor::builder(to, [3, 2]).order(Order::RowMajor).zeros()?;
            rows.copy_from(&source)?;
            assert_eq!(rows.to_vec()?, POSITIONS);

            let moved = source.transpose().slice(s![.., 1..]).to_device(to)?;
            assert_eq!(
                (moved.device(), moved.to_vec()?),
                (to, vec![21, 22, 31, 32])
            );

            let mut wide = Tensor::zeros(to, [4, 2])?;
            wide.slice_mut(s![..;2, ..])
                .copy_from(source.slice(s![1..;-1, ..]))?;
            wide.slice_mut(s![3.., 1..])
                .copy_from(source.slice(s![..1, 1..]))?;
            wide.slice_mut(s![..0, ..])
                .copy_from(source.slice(s![..0, ..]))?;
            assert_eq!(wide.to_vec()?, [31, 0, 21, 0, 32, 0, 22, 12]);
        }
    }
    Ok(())
}

#[test]
fn a_pipeline_through_pinned_memory_keeps_its_order() -> Result<()> {
    repeated(|device| {
        let pinned = || {
            Tensor::<i64, 1>::builder(device, [5000])
                .memory(MemoryKind::Pinned)
                .zeros()
        };
        let (mut input, mut output, mut work) = (pinned()?, pinned()?, filled(device, 5000, 0)?);
        let (up, down) = (Stream::new(device)?, Stream::new(device)?);
        for round in 1..=2 {
            input.copy_from(&filled(&Device::cpu(), 5000, round)?)?;
            up.scope(|| {
                stall(device);
                work.copy_from(&input)
            })?;
            work.update(|x| x * 10)?;
            down.scope(|| output.copy_from(&work))?;
        }
        assert_eq!(output.to_vec()?, [20; 5000]);
        Ok(())
    })
}

#[test]
fn a_copy_of_another_shape_is_refused_and_changes_nothing() -> Result<()> {
    let (mut a, b) = (filled(&device(), 3, 1)?, filled(&device(), 1, 2)?);
    refused(a.copy_from(&b), ErrorKind::Shape, &["[3]", "[1]"]);
    assert_eq!(a.to_vec()?, [1; 3]);
    Ok(())
}
