//! Running out of memory, the pool, the figures, and hints for managed memory.

use ferrogrid::prelude::*;
use ferrogrid::{Advice, ErrorKind, Result};

use crate::support::{KINDS, device, filled, gpu, isolated, refused};

fn bytes(device: &Device, kind: MemoryKind, len: usize) -> Result<Tensor<u8, 1>> {
    Tensor::builder(device, [len]).memory(kind).zeros()
}

#[test]
fn more_memory_than_there_is_gives_the_sizes_and_leaves_the_device_working() -> Result<()> {
    let device = device();
    let kept = filled(&device, 1000, 3)?;
    for kind in KINDS {
        let owner = if kind == MemoryKind::Pinned {
            Device::cpu()
        } else {
            device.clone()
        };
        for len in [
            2 * owner.info()?.total_memory.next_multiple_of(256),
            1 << 60,
        ] {
            let words = [
                &format!("{len} bytes"),
                &format!("{kind} memory"),
                "are free",
            ];
            refused(bytes(&device, kind, len), ErrorKind::OutOfMemory, &words);
        }
        assert_eq!(bytes(&device, kind, 100)?.to_vec()?, [0; 100]);
    }
    assert_eq!(kept.sum()?, 3000);
    Ok(())
}

#[test]
fn the_figures_follow_each_kind_of_allocation() {
    isolated(&[], || {
        let device = device();
        for kind in KINDS {
            let figures = || {
                let usage = device.memory_usage(kind);
                (usage.in_use, usage.peak)
            };
            assert_eq!(figures(), (0, 0));
            let (large, small) = (bytes(&device, kind, 4096)?, bytes(&device, kind, 300)?);
            assert_eq!(figures(), (4096 + 512, 4096 + 512));
            drop(large);
            assert!(bytes(&device, kind, 1 << 60).is_err());
            assert_eq!(figures(), (512, 4096 + 512));
            device.reset_peak_memory();
            drop(small);
            assert_eq!(figures(), (0, 512));
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_pool_reuses_memory_and_hands_it_back() {
    isolated(&[], || {
        const LEN: usize = 256 << 20;
        let gpu = gpu();
        for _ in 0..100 {
            bytes(&gpu, MemoryKind::Device, LEN)?;
        }
        gpu.synchronize()?;
        assert!((LEN..=2 * LEN).contains(&gpu.pooled_memory()?));
        gpu.trim_memory()?;
        assert_eq!(gpu.pooled_memory()?, 0);

        // Less than the total but more than is free, since the context takes some.
        bytes(&gpu, MemoryKind::Device, LEN)?;
        let nearly_all = gpu.info()?.total_memory - 4096;
        refused(
            bytes(&gpu, MemoryKind::Device, nearly_all),
            ErrorKind::OutOfMemory,
            &["are free"],
        );
        assert_eq!(gpu.pooled_memory()?, 0);
        assert_eq!(filled(&gpu, LEN / 8, 1)?.sum()?, LEN as i64 / 8);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn temporaries_of_many_sizes_keep_the_pool_small() {
    isolated(&[], || {
        let gpu = gpu();
        // Together they are over 2 GiB.
        for step in 0..1000 {
            let len = (1 << 18) + 32 * step;
            assert_eq!(filled(&gpu, len, 1)?.sum()?, len as i64);
        }
        assert!(gpu.pooled_memory()? <= 256 << 20);
        Ok(())
    });
}

#[test]
fn hints_leave_managed_values_alone() -> Result<()> {
    let device = device();
    let mut a = Tensor::<i64, 1>::builder(&device, [100_000])
        .memory(MemoryKind::Managed)
        .zeros()?;
    let advice = [
        Advice::ReadMostly,
        Advice::PreferHost,
        Advice::PreferDevice,
        Advice::Reset,
    ];
    for (value, advice) in (1..).zip(advice) {
        a.advise(advice)?;
        a.prefetch(&device)?;
        a.update(|a| a + 1)?;
        a.prefetch(&Device::cpu())?;
        assert_eq!(a.to_vec()?, vec![value; 100_000]);
    }
    Ok(())
}

#[test]
fn hints_for_other_memory_are_refused() -> Result<()> {
    let a = filled(&device(), 10, 1)?;
    refused(
        a.prefetch(&Device::cpu()),
        ErrorKind::Unsupported,
        &["managed", "device memory"],
    );
    refused(
        a.advise(Advice::ReadMostly),
        ErrorKind::Unsupported,
        &["MemoryKind::Managed"],
    );
    Ok(())
}

#[test]
fn memory_kinds_parse_from_their_names() {
    for kind in KINDS {
        assert_eq!(
            format!(" {kind}\r")
                .to_uppercase()
                .parse::<MemoryKind>()
                .unwrap(),
            kind
        );
    }
    refused(
        "unified".parse::<MemoryKind>(),
        ErrorKind::InvalidArgument,
        &["unified", "managed"],
    );
}
