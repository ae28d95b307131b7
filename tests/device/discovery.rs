//! Listing devices, choosing one, and reading its report.

use ferrogrid::{Device, ErrorKind, Platform, Result};

use crate::support::{device, gpu, isolated, refused};

#[test]
fn the_list_holds_the_cpu_and_every_device_of_every_platform() -> Result<()> {
    let list = Device::list()?;
    assert_eq!((list[0].platform, list[0].ordinal), (Platform::Cpu, 0));
    assert_eq!(
        Platform::all().contains(&Platform::Cuda),
        cfg!(feature = "cuda")
    );
    for &platform in Platform::all() {
        let listed = list.iter().filter(|entry| entry.platform == platform);
        assert!(
            listed
                .map(|entry| entry.ordinal)
                .eq(0..platform.device_count()?)
        );
    }
    Ok(())
}

#[test]
fn every_way_of_choosing_gives_the_same_device() -> Result<()> {
    let device = device();
    let entry = &Device::list()?[device.index()];
    assert_eq!(Device::by_index(device.index())?, device);
    assert_eq!(entry.platform.device(entry.ordinal)?, device);
    assert_eq!(device.to_string().to_uppercase().parse::<Device>()?, device);
    assert_eq!("Auto".parse::<Device>()?, device);
    assert_eq!("cUdA".parse::<Platform>()?, Platform::Cuda);
    assert_eq!("cpu:0".parse::<Device>()?, Device::cpu());
    assert_eq!(device.platform(), entry.platform);
    assert_eq!(device.info()?.name, entry.name);
    Ok(())
}

#[test]
fn a_wrong_choice_lists_what_there_is() -> Result<()> {
    let rows: Vec<_> = Device::list()?.iter().map(ToString::to_string).collect();
    let lists = |result: Result<Device>, kind, asked: &str| {
        let words: Vec<_> = rows.iter().map(String::as_str).chain([asked]).collect();
        refused(result, kind, &words);
    };
    lists(
        Device::by_index(rows.len()),
        ErrorKind::DeviceUnavailable,
        "no device",
    );
    lists(Device::cuda(99), ErrorKind::DeviceUnavailable, "cuda:99");
    lists("cpu:1".parse(), ErrorKind::DeviceUnavailable, "cpu:1");
    for text in ["hip", "", "0", "cuda:", "cuda:-1", "cuda:0:0"] {
        lists(
            text.parse(),
            ErrorKind::InvalidArgument,
            &format!("{text:?}"),
        );
    }
    Ok(())
}

#[test]
fn the_environment_overrides_the_automatic_choice() {
    isolated(&[("FERROGRID_DEVICE", "CPU")], || {
        assert!(Device::auto()?.is_cpu());
        Ok(())
    });
    isolated(&[("FERROGRID_DEVICE", "gpu")], || {
        refused(
            Device::auto(),
            ErrorKind::InvalidArgument,
            &["FERROGRID_DEVICE", "\"gpu\""],
        );
        assert!("cpu".parse::<Device>()?.is_cpu());
        Ok(())
    });
}

#[test]
fn a_gpu_that_is_asked_for_and_missing_is_an_error_each_time() {
    isolated(
        &[("FERROGRID_DEVICE", "cuda"), ("CUDA_VISIBLE_DEVICES", "")],
        || {
            let cause = if cfg!(feature = "cuda") {
                "driver"
            } else {
                "--features cuda"
            };
            let first = refused(
                Device::auto(),
                ErrorKind::DeviceUnavailable,
                &["cuda:0", cause],
            );
            refused(
                Device::auto(),
                ErrorKind::DeviceUnavailable,
                &[&first.to_string()],
            );
            Ok(())
        },
    );
    isolated(
        &[("FERROGRID_DEVICE", ""), ("CUDA_VISIBLE_DEVICES", "")],
        || {
            assert!(Device::auto()?.is_cpu());
            Ok(())
        },
    );
}

#[test]
fn the_report_gives_memory_and_processors() -> Result<()> {
    let device = device();
    let info = device.info()?;
    assert!(0 < info.free_memory && info.free_memory <= info.total_memory);
    assert!(info.multiprocessors > 0);
    assert_eq!(info.gpu.is_none(), device.is_cpu());
    assert!(
        info.to_string()
            .starts_with(&format!("{device}: {}\n  memory ", info.name))
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_report_of_a_gpu_agrees_with_the_cuda_programming_guide() -> Result<()> {
    let info = gpu().info()?;
    let gpu = info.gpu.as_ref().unwrap();
    assert!(gpu.compute_capability >= (7, 0) && gpu.driver_version >= (11, 2));
    assert_eq!((gpu.warp_size, gpu.max_threads_per_block), (32, 1024));
    assert_eq!(gpu.max_block, [1024, 1024, 64]);
    assert_eq!(gpu.max_grid, [(1 << 31) - 1, 65_535, 65_535]);
    assert_eq!(gpu.constant_memory, 64 << 10);
    assert!(
        (64 << 10..=gpu.shared_memory_per_multiprocessor).contains(&gpu.shared_memory_per_block)
    );
    assert!((1e10..1e14).contains(&gpu.peak_bandwidth));
    assert_eq!(gpu.pci_id.split([':', '.']).count(), 4);
    for text in [
        &gpu.pci_id,
        ferrogrid_kernels::COMPILER,
        "ECC",
        "L2 cache",
        "GB/s",
    ] {
        assert!(info.to_string().contains(text), "{text} is not in {info}");
    }
    Ok(())
}
