//! Streams that Ferrogrid shares with cust.

use std::sync::Arc;

use crate::device::{Device, Stream};
use crate::error::Result;

impl Stream {
    /// Works on a stream of cust's, and keeps it alive. Within its [`scope`](Self::scope), what the
    /// two libraries queue runs in the order of the calls.
    ///
    /// cust cannot adopt a stream that it did not make, so a shared stream always starts there.
    ///
    /// ```no_run
    /// use cust::stream::StreamFlags;
    /// use ferrogrid::{Device, Stream};
    /// use std::sync::Arc;
    ///
    /// let _context = cust::quick_init()?;
    /// let theirs = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None)?);
    /// let ours = Stream::from_cust(&Device::cuda(0)?, theirs.clone())?;
    /// assert_eq!(ours.as_raw(), theirs.as_inner().cast());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the stream is not of the primary context of `device`.
    pub fn from_cust(device: &Device, stream: Arc<cust::stream::Stream>) -> Result<Self> {
        // SAFETY: the next line keeps the stream alive as long as the result and its clones.
        let shared = unsafe { Self::from_raw(device, stream.as_inner().cast()) }?;
        shared.0.cust.get_or_init(|| stream);
        Ok(shared)
    }

    /// Whether cust can queue work on this stream.
    pub(crate) fn is_from_cust(&self) -> bool {
        self.0.cust.get().is_some()
    }
}
