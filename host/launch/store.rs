//! The one store of compiled kernels and of the plans that launch them, with counts of that work.

use std::any::Any;
use std::hash::Hash;
use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::blueprint::Blueprint;
use super::diagnostics::observe_compilation;
use crate::Result;
use crate::device::{Device, Kernel, Module, driver_version};
use crate::expr::Spelling;

/// The values on each shelf. The one that has gone unused for longest makes room for a new one.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

type Shelf<V> = LruCache<Box<[u8]>, V, FxBuildHasher>;

struct KernelStore {
    /// A [`Shelf`] for each type of value, so that a flood of cheap plans evicts no kernel.
    shelves: Vec<Box<dyn Any + Send>>,
    stats: FxHashMap<Device, KernelStats>,
}

static STORE: Mutex<KernelStore> = Mutex::new(KernelStore {
    shelves: Vec::new(),
    stats: FxHashMap::with_hasher(FxBuildHasher),
});

impl KernelStore {
    fn shelf<V: Send + 'static>(&mut self) -> &mut Shelf<V> {
        let known = self.shelves.iter().position(|shelf| shelf.is::<Shelf<V>>());
        let place = known.unwrap_or_else(|| {
            let shelf = Shelf::<V>::with_hasher(CAPACITY, FxBuildHasher);
            self.shelves.push(Box::new(shelf));
            self.shelves.len() - 1
        });
        (self.shelves[place].downcast_mut()).expect("the shelf was found by its type")
    }
}

/// The `V` for `key`, which `make` supplies the first time. Other threads are not held up
/// meanwhile, so two may make the same one.
///
/// Keys are told apart by the bytes that they hash, so each type of value takes one type of key.
pub(crate) fn stored<V: Clone + Send + 'static>(
    key: impl Hash,
    make: impl FnOnce() -> Result<V>,
) -> Result<V> {
    stored_by_spelling(&Spelling::of(key), make)
}

/// As [`stored`], for a key that is already spelled out.
pub(crate) fn stored_by_spelling<V: Clone + Send + 'static>(
    key: &Spelling,
    make: impl FnOnce() -> Result<V>,
) -> Result<V> {
    if let Some(value) = STORE.lock().shelf::<V>().get(key.bytes()) {
        return Ok(value.clone());
    }
    let value = make()?;
    // Unloading an evicted kernel waits for the device, so it happens outside the lock.
    let evicted = STORE.lock().shelf().push(key.bytes().into(), value.clone());
    drop(evicted);
    Ok(value)
}

impl Blueprint<'_> {
    /// The kernel on `device`, which is printed and compiled the first time.
    pub(crate) fn kernel(&self, device: &Device) -> Result<Kernel> {
        stored((device, self), || {
            let printed = self.print(driver_version())?;
            let (entry, text) = (&printed.entry, &printed.text);
            count(device, |stats| stats.compilations += 1);
            observe_compilation(entry, text, || {
                Module::load_capped(device, text.as_bytes(), printed.max_registers)?.kernel(entry)
            })
        })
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

pub(super) fn count(device: &Device, add: impl FnOnce(&mut KernelStats)) {
    add(STORE.lock().stats.entry(device.clone()).or_default());
}

impl Device {
    /// How many kernels have been compiled and tuned for this device.
    pub fn kernel_stats(&self) -> KernelStats {
        STORE.lock().stats.get(self).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_shelf_drops_what_has_gone_unused_for_longest_and_leaves_the_others_alone() {
        let get = |key: usize, value: usize| stored(key, || Ok(value)).unwrap();
        let other = |value: char| stored(1_usize, || Ok(value)).unwrap();
        other('a');
        for key in 0..3 * CAPACITY.get() {
            assert_eq!((get(key, key), get(0, 1)), (key, 0));
        }
        assert_eq!(STORE.lock().shelf::<usize>().len(), CAPACITY.get());
        assert_eq!((get(1, 7), other('b')), (7, 'a'));
    }
}
