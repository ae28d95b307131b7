//! Which diagnostics are on, and where they apply.

use std::cell::RefCell;
use std::panic::Location;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::profile::{Profile, Recorder};
use crate::Result;

/// What the numerics check does about a NaN or an infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NumericsCheck {
    /// Warns once for each line of source, and carries on.
    Warn,
    /// Returns an error of the kind `NotFinite`, and leaves the result in place.
    Fail,
}

/// The lines of source that the numerics check has warned about.
type Warned = Arc<Mutex<FxHashSet<Location<'static>>>>;

/// A choice of diagnostics, which applies to the work inside its [`scope`](Self::scope).
///
/// Outside any scope the environment decides, through `FERROGRID_TRACE=1`, `FERROGRID_PROFILE=1`,
/// `FERROGRID_CHECK_NUMERICS=warn|fail` and `FERROGRID_DUMP_PTX=folder`. Clones share one profile.
///
/// ```
/// use ferrogrid::prelude::*;
/// use ferrogrid::{Diagnostics, NumericsCheck};
///
/// let mut x = Tensor::from_vec(&Device::auto()?, [3], vec![4.0, 1.0, -1.0])?;
/// let diagnostics = Diagnostics::new().profile().check_numerics(NumericsCheck::Fail);
/// let error = diagnostics.scope(|| x.update(|x| x.sqrt())).unwrap_err();
/// assert!(error.to_string().contains("NaN at index [2]"));
/// println!("{}", diagnostics.report()?);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "diagnostics apply only inside `scope`"]
pub struct Diagnostics {
    pub(super) trace: bool,
    pub(super) recorder: Option<Arc<Mutex<Recorder>>>,
    pub(super) numerics: Option<(NumericsCheck, Warned)>,
    pub(super) ptx_folder: Option<Arc<PathBuf>>,
}

/// The open scopes of all threads, and one more until the environment is known to ask for nothing.
static POSSIBLY_ON: AtomicUsize = AtomicUsize::new(1);

thread_local! {
    static INNERMOST: RefCell<Option<Diagnostics>> = const { RefCell::new(None) };
}

impl Diagnostics {
    /// Everything off. Its scope suspends the diagnostics that apply around it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reports each evaluation as an `INFO` event of `tracing` with the target `ferrogrid::trace`,
    /// or on standard error if the program has no subscriber.
    pub fn trace(mut self) -> Self {
        self.trace = true;
        self
    }

    /// Times each evaluation on its device, for [`report`](Self::report).
    pub fn profile(mut self) -> Self {
        self.recorder = Some(Arc::default());
        self
    }

    /// Looks for NaN and infinity in each result. That takes another pass over the result, and a
    /// wait for the device.
    pub fn check_numerics(mut self, check: NumericsCheck) -> Self {
        self.numerics = Some((check, Warned::default()));
        self
    }

    /// Writes the PTX of each kernel that is compiled from now on into `folder`, which is created
    /// if need be. The CPU compiles none.
    pub fn dump_ptx(mut self, folder: impl Into<PathBuf>) -> Self {
        self.ptx_folder = Some(Arc::new(folder.into()));
        self
    }

    /// Runs `work` with these diagnostics, and no others, applying on this thread.
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        struct ScopeGuard(Option<Diagnostics>);
        impl Drop for ScopeGuard {
            fn drop(&mut self) {
                INNERMOST.set(self.0.take());
                POSSIBLY_ON.fetch_sub(1, Relaxed);
            }
        }
        POSSIBLY_ON.fetch_add(1, Relaxed);
        let _leave = ScopeGuard(INNERMOST.replace(Some(self.clone())));
        work()
    }

    /// Waits for the work profiled so far, and returns its table. That is empty unless
    /// [`profile`](Self::profile) is on.
    ///
    /// # Errors
    /// If a kernel has faulted.
    pub fn report(&self) -> Result<Profile> {
        let recorder = self.recorder.as_ref();
        recorder.map_or_else(
            || Ok(Profile::default()),
            |recorder| recorder.lock().report(),
        )
    }

    pub(super) fn is_on(&self) -> bool {
        self.trace
            || self.recorder.is_some()
            || self.numerics.is_some()
            || self.ptx_folder.is_some()
    }

    /// False if no diagnostic applies on any thread.
    #[inline]
    pub(crate) fn possibly_on() -> bool {
        POSSIBLY_ON.load(Relaxed) != 0
    }

    /// Called once, if the environment turns out to ask for nothing.
    pub(super) fn environment_is_quiet() {
        POSSIBLY_ON.fetch_sub(1, Relaxed);
    }

    /// Those of this thread's innermost scope, if it is in one.
    pub(super) fn innermost() -> Option<Self> {
        INNERMOST.try_with(|scope| scope.borrow().clone()).ok()?
    }
}
