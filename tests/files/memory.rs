//! File calls under a cap on memory. Each test runs in a process of its own, which the cap is for.

use std::path::Path;

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result};
use tempfile::tempdir;

use crate::{child_folder, refused, run_child};

/// What the manual allows each rank beyond its fields.
const ALLOWANCE: usize = 64 << 20;

/// Makes every allocation fail that would take this process `bytes` beyond what it has now.
fn cap_memory(bytes: usize) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmData:"));
    let kibibytes: usize = line.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the argument of both calls is a local.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_DATA, &mut limit), 0);
        limit.rlim_cur = (kibibytes * 1024 + bytes) as libc::rlim_t;
        assert_eq!(libc::setrlimit(libc::RLIMIT_DATA, &limit), 0);
    }
}

/// A field of `layers` × 512 kB. Ranks split the first axis, so they must trade rows.
fn field(world: &World, device: &Device, layers: usize) -> Result<Field<f64, 3>> {
    let axes = [256, 250, layers].map(|len| Axis::periodic(len, 0.0..1.0));
    let grid = Grid::builder(axes)
        .process_grid([world.size(), 1, 1])
        .build(world, device)?;
    grid.field_from(grid.uniform(1))
}

/// Writes and reads each kind of file.
fn every_call(mut u: Field<f64, 3>, path: &Path) -> Result<()> {
    let (grid, world) = (u.grid().clone(), u.grid().world().clone());
    let read_back = |u: &mut Field<f64, 3>, read: &dyn Fn(&mut Field<f64, 3>) -> Result<()>| {
        u.assign(0.0)?;
        read(u)?;
        assert_eq!((&*u - grid.uniform::<f64>(1)).norm_max()?, 0.0);
        Result::<()>::Ok(())
    };
    u.write_npy(path)?;
    read_back(&mut u, &|u| u.read_npy(path))?;
    grid.write_npy_stack(path, [&u])?;
    read_back(&mut u, &|u| grid.read_npy_stack(path, [u]))?;
    Checkpoint::builder(&world).field("u", &u).write(path)?;
    read_back(&mut u, &|u| Checkpoint::open(&world, path)?.restore("u", u))?;
    grid.write_vtk(path, [("twice", 2.0 * &u)])?;

    // Files in the other order are written as tensors, for which one rank must have all points.
    if world.size() > 1 {
        return Ok(());
    }
    u.local()
        .transpose()
        .insert_axis::<4>(0)
        .write_npy_in(Order::ColumnMajor, path)?;
    read_back(&mut u, &|u| grid.read_npy_stack(path, [u]))?;
    u.local().write_npy_in(Order::RowMajor, path)?;
    read_back(&mut u, &|u| u.read_npy(path))?;
    drop(u);
    let tensor = Tensor::<f64, 3>::read_npy(grid.device(), path)?;
    let values = Expr::<f64, 3>::uniform(grid.shape(), 1);
    assert_eq!((&tensor - values).norm_max()?, 0.0);
    Ok(())
}

fn within_the_allowance(name: &str, ranks: usize, layers: usize) -> Result<()> {
    let Some(folder) = child_folder() else {
        run_child(name, tempdir().unwrap().path());
        return Ok(());
    };
    let body = |world: &World| {
        let device = world.device()?;
        let u = field(world, &device, layers)?;
        let fields = device.memory_usage(MemoryKind::Device).in_use;
        // A GPU's driver takes what it likes of the host's memory, to compile kernels.
        if world.is_root() && device.is_cpu() {
            cap_memory(ranks * ALLOWANCE);
        }
        world.barrier()?;
        every_call(u, &folder.join("file"))?;
        let extra = device.memory_usage(MemoryKind::Device).peak - fields;
        assert!(extra <= ranks * ALLOWANCE, "{extra}");
        Ok(())
    };
    World::spawn(ranks, body).map(drop)
}

#[test]
fn files_of_128_mb_need_at_most_64_mib() -> Result<()> {
    within_the_allowance("memory::files_of_128_mb_need_at_most_64_mib", 1, 250)
}

#[test]
fn ranks_that_trade_rows_need_no_more() -> Result<()> {
    within_the_allowance("memory::ranks_that_trade_rows_need_no_more", 2, 500)
}

#[test]
#[ignore = "needs 1.4 GB of memory and 2.6 GB of disk"]
fn large_files_of_1280_mb_need_no_more() -> Result<()> {
    within_the_allowance("memory::large_files_of_1280_mb_need_no_more", 1, 2500)
}

#[test]
#[ignore = "needs 1.5 GB of memory and 2.6 GB of disk"]
fn large_trades_of_1280_mb_need_no_more() -> Result<()> {
    within_the_allowance("memory::large_trades_of_1280_mb_need_no_more", 2, 2500)
}

#[test]
fn no_memory_is_an_error_that_changes_nothing() -> Result<()> {
    let world = World::single();
    let mut u = field(&world, &Device::cpu(), 32)?;
    let Some(folder) = child_folder() else {
        let folder = tempdir().unwrap();
        u.assign(2.0)?;
        u.write_npy(folder.path().join("npy"))?;
        Checkpoint::builder(&world)
            .field("u", &u)
            .write(folder.path().join("run"))?;
        run_child(
            "memory::no_memory_is_an_error_that_changes_nothing",
            folder.path(),
        );
        u.read_npy(folder.path().join("npy"))?;
        assert_eq!(u.min()?, 2.0);
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
        return Ok(());
    };
    let (npy, run, sum) = (
        folder.join("npy"),
        folder.join("run"),
        u.sum_reproducible()?,
    );
    cap_memory(1 << 20);
    let outcomes = [
        u.write_npy(&npy),
        u.local().write_npy(&npy),
        u.grid().write_vtk(&npy, [("u", &u)]),
        Checkpoint::builder(&world).field("u", &u).write(&run),
        u.read_npy(&npy),
        Tensor::<f64, 3>::read_npy(&Device::cpu(), &npy).map(drop),
        Checkpoint::open(&world, &run)?.restore("u", &mut u),
    ];
    cap_memory(ALLOWANCE);
    for outcome in outcomes {
        refused(outcome, ErrorKind::OutOfMemory, &["bytes"]);
    }
    assert_eq!(u.sum_reproducible()?, sum);
    Ok(())
}
