//! A process that the system refuses threads or address space.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::{filled, isolated, refused};

/// Their stacks alone take 2 GiB.
const MANY_THREADS: [(&str, &str); 1] = [("RAYON_NUM_THREADS", "1000")];

/// Leaves this process 256 MiB of address space beyond what it has, as `ulimit -v` would.
fn cap_address_space() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:"));
    let kib: u64 = size.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    let bytes = (kib << 10) + (256 << 20);
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

fn parallel_sum() -> Result<i64> {
    filled(&Device::cpu(), 1 << 20, 3)?.sum()
}

#[test]
fn no_threads_is_an_error_from_every_call_but_those_in_a_pool() {
    isolated(&MANY_THREADS, || {
        let own = rayon::ThreadPoolBuilder::new()
            .num_threads(2)
            .build()
            .unwrap();
        let made_in_the_pool = own.install(|| filled(&Device::cpu(), 1 << 20, 3))?;
        cap_address_space();
        for result in [
            made_in_the_pool.sum().map(drop),
            parallel_sum().map(drop),
            Device::cpu().info().map(drop),
        ] {
            refused(result, ErrorKind::OutOfMemory, &["RAYON_NUM_THREADS"]);
        }
        assert_eq!(own.install(|| made_in_the_pool.sum())?, 3 << 20);
        Ok(())
    });
}

#[test]
fn the_application_s_global_pool_serves_as_it_is() {
    isolated(&MANY_THREADS, || {
        let pool = || rayon::ThreadPoolBuilder::new().num_threads(3);
        assert_eq!(pool().build().unwrap().install(parallel_sum)?, 3 << 20);
        pool()
            .build_global()
            .expect("work in another pool leaves this one unbuilt");
        assert_eq!(parallel_sum()?, 3 << 20);
        assert_eq!(Device::cpu().info()?.multiprocessors, 3);
        Ok(())
    });
}

#[test]
fn no_address_space_is_an_error_that_names_the_limit() {
    isolated(&[], || {
        assert_eq!(parallel_sum()?, 3 << 20);
        cap_address_space();
        let large = Tensor::<u8, 1>::zeros(&Device::cpu(), [300 << 20]);
        refused(large, ErrorKind::OutOfMemory, &["300.0 MiB", "ulimit -v"]);
        assert_eq!(parallel_sum()?, 3 << 20);
        Ok(())
    });
}
