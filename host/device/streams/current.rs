//! Which stream a thread's work goes to.

use std::cell::RefCell;
use std::thread::LocalKey;

use parking_lot::Mutex;

use crate::device::{Device, Stream};
use crate::error::Result;

/// The default stream of each device that has been used.
static DEFAULTS: Mutex<Vec<Stream>> = Mutex::new(Vec::new());

thread_local! {
    /// The streams whose scopes this thread is in, outermost first.
    static SCOPES: RefCell<Vec<Stream>> = const { RefCell::new(Vec::new()) };
    /// Its streams outside any scope: the defaults, copied here so that a launch takes no lock, and
    /// after them those that are this thread's own.
    static UNSCOPED: RefCell<Vec<Stream>> = const { RefCell::new(Vec::new()) };
}

impl Device {
    /// The stream that tensor work from this thread goes to: that of the innermost
    /// [`Stream::scope`] of this device, or else the device's default stream.
    #[inline]
    pub fn current_stream(&self) -> Stream {
        self.last_in(&SCOPES)
            .or_else(|| self.last_in(&UNSCOPED))
            .unwrap_or_else(|| self.default_stream())
    }

    /// On a GPU, gives this thread a new stream in place of the default one, until it ends, so that
    /// threads which share the GPU do not queue behind each other. A second call changes nothing.
    pub(crate) fn own_stream_for_this_thread(&self) -> Result<()> {
        let unscoped = self.last_in(&UNSCOPED);
        let has_own = unscoped.is_some_and(|stream| stream != self.default_stream());
        if !self.is_cpu() && !has_own {
            let own = Stream::new(self)?;
            UNSCOPED.with_borrow_mut(|streams| streams.push(own));
        }
        Ok(())
    }

    /// `None` also while the thread ends, when its lists may be gone.
    #[inline]
    fn last_in(&self, list: &'static LocalKey<RefCell<Vec<Stream>>>) -> Option<Stream> {
        let is_ours = |stream: &&Stream| stream.device() == self;
        list.try_with(|streams| streams.borrow().iter().rfind(is_ours).cloned())
            .ok()?
    }

    /// The stream that all threads share. It goes into `UNSCOPED` if that has none of this device.
    #[cold]
    fn default_stream(&self) -> Stream {
        let mut defaults = DEFAULTS.lock();
        let known = defaults.iter().find(|stream| stream.device() == self);
        let stream = known.cloned().unwrap_or_else(|| {
            let stream = Stream::around(self, self.0.default_queue.clone());
            defaults.push(stream.clone());
            stream
        });
        if self.last_in(&UNSCOPED).is_none() {
            _ = UNSCOPED.try_with(|streams| streams.borrow_mut().push(stream.clone()));
        }
        stream
    }
}

impl Stream {
    /// Runs `work` with this as its device's current stream on this thread. Scopes nest. Threads
    /// that `work` starts begin on the default stream.
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        struct EndOfScope;
        impl Drop for EndOfScope {
            fn drop(&mut self) {
                SCOPES.with_borrow_mut(Vec::pop);
            }
        }
        SCOPES.with_borrow_mut(|scopes| scopes.push(self.clone()));
        let _end = EndOfScope;
        work()
    }
}
