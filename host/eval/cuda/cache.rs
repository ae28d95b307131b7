//! Bounded caches of what was compiled or planned, and counts of that work.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Result;
use crate::device::{Device, Kernel, Module};
use crate::eval::diagnostics;
use crate::expr::Spelling;

/// The entries in each cache. The one that has gone unused for longest makes room for a new one.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

type Entries<V> = LruCache<Box<[u8]>, V, FxBuildHasher>;

pub(crate) struct Cache<V>(LazyLock<Mutex<Entries<V>>>);

impl<V: Clone> Cache<V> {
    pub(crate) const fn new() -> Self {
        Self(LazyLock::new(|| {
            Mutex::new(LruCache::with_hasher(CAPACITY, FxBuildHasher))
        }))
    }

    /// The value for `key`, which `make` supplies the first time. Other threads are not held up
    /// meanwhile, so two may make the same one.
    pub(crate) fn get_or_make(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        self.get_or_make_spelled(&Spelling::of(key), make)
    }

    pub(super) fn get_or_make_spelled(
        &self,
        key: &Spelling,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        if let Some(value) = self.0.lock().get(key.bytes()) {
            return Ok(value.clone());
        }
        let value = make()?;
        // Unloading an evicted kernel waits for the device, so it happens outside the lock.
        let evicted = self.0.lock().push(key.bytes().into(), value.clone());
        drop(evicted);
        Ok(value)
    }
}

/// Counts of the run-time work behind a device's kernels, since the process began. On the CPU
/// they stay 0.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let device = Device::auto()?;
/// let mut u = Tensor::full(&device, [100], 1.0)?;
/// u.mul_assign(0.5)?;
/// let before = device.kernel_stats().compilations;
/// u.mul_assign(0.25)?; // scalars are arguments
/// assert_eq!(device.kernel_stats().compilations, before);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelStats {
    /// The kernels compiled.
    pub compilations: u64,
    /// The launches made while their kernel was being tuned. Once a loop no longer adds to it,
    /// tuning has settled.
    pub tuning_launches: u64,
}

static STATS: LazyLock<Mutex<FxHashMap<Device, KernelStats>>> = LazyLock::new(Mutex::default);

pub(super) fn count(device: &Device, add: impl FnOnce(&mut KernelStats)) {
    add(STATS.lock().entry(device.clone()).or_default());
}

impl Device {
    /// How many kernels have been compiled and tuned for this device.
    pub fn kernel_stats(&self) -> KernelStats {
        STATS.lock().get(self).copied().unwrap_or_default()
    }
}

/// Compiles the one entry of `ptx`.
pub(crate) fn compile(
    device: &Device,
    entry: &str,
    ptx: &str,
    max_registers: Option<u32>,
) -> Result<Kernel> {
    count(device, |stats| stats.compilations += 1);
    diagnostics::compile(entry, ptx, || {
        Module::load_capped(device, ptx.as_bytes(), max_registers)?.kernel(entry)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_drops_what_has_gone_unused_for_longest() {
        let cache = Cache::new();
        let get = |key: usize, value: usize| cache.get_or_make(key, || Ok(value)).unwrap();
        for key in 0..3 * CAPACITY.get() {
            assert_eq!((get(key, key), get(0, 1)), (key, 0));
        }
        assert_eq!(cache.0.lock().len(), CAPACITY.get());
        assert_eq!(get(1, 7), 7);
    }
}
