//! Events: points in a stream that can be waited for and timed.

use std::fmt;
use std::time::{Duration, Instant};

use crate::device::driver::{context::Context, *};
use crate::device::{Device, Stream};
use crate::error::{Result, err};

/// A point in a stream, from [`Stream::record`]. It is done once all work before it is.
///
/// ```
/// let stream = ferrogrid::Device::auto()?.current_stream();
/// let start = stream.record()?;
/// // Queue work here.
/// let end = stream.record()?;
/// println!("{:?}", end.elapsed_since(&start)?);
/// assert!(end.is_done()?);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[must_use = "an event does nothing until it is waited for or timed"]
pub struct Event(Moment);

enum Moment {
    Cpu(Instant),
    Gpu(&'static Context, Handle),
}

impl Stream {
    /// Marks the end of the work queued so far.
    pub fn record(&self) -> Result<Event> {
        let Some(queue) = self.queue() else {
            return Ok(Event(Moment::Cpu(Instant::now())));
        };
        let mut raw = Handle::NULL;
        // SAFETY: the output is a local, and the stream lives as long as `self`.
        queue.context.run(|| unsafe {
            cuEventCreate(&mut raw, CU_EVENT_DEFAULT)?;
            let event = Event(Moment::Gpu(queue.context, raw));
            cuEventRecord(raw, queue.raw).map(|()| event)
        })
    }

    /// Makes later work on this stream wait for `event`, which may be of any device. Only a CPU
    /// stream makes the caller wait.
    pub fn wait(&self, event: &Event) -> Result<()> {
        match (self.queue(), &event.0) {
            (Some(queue), &Moment::Gpu(_, raw)) => {
                // SAFETY: both handles are alive, and the event may be destroyed afterwards.
                let call = || unsafe { cuStreamWaitEvent(queue.raw, raw, 0) };
                queue.context.run(call)
            }
            _ => event.synchronize(),
        }
    }

    /// Runs `work` in this stream's [scope](Self::scope), waits for what it queued, and returns
    /// how long that took on the device.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let start = self.record()?;
        self.scope(work)?;
        self.record()?.elapsed_since(&start)
    }
}

impl Event {
    /// One that is done, and can be [moved](Self::move_to) at little cost. It tells no time.
    pub(crate) fn untimed(device: &Device) -> Result<Self> {
        let (Some(context), mut raw) = (device.context(), Handle::NULL) else {
            return Ok(Self(Moment::Cpu(Instant::now())));
        };
        // SAFETY: the output is a local.
        context.run(|| unsafe { cuEventCreate(&mut raw, CU_EVENT_DISABLE_TIMING) })?;
        Ok(Self(Moment::Gpu(context, raw)))
    }

    /// Makes it the end of the work queued so far on `stream`, which is of its device. Earlier waits keep their meaning.
    pub(crate) fn move_to(&mut self, stream: &Stream) -> Result<()> {
        match (&self.0, stream.queue()) {
            (&Moment::Gpu(context, raw), Some(queue)) => {
                // SAFETY: both handles are alive.
                context.run(|| unsafe { cuEventRecord(raw, queue.raw) })
            }
            _ => Ok(()),
        }
    }

    /// Whether the work before this event has finished. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        let Moment::Gpu(context, raw) = self.0 else {
            return Ok(true);
        };
        // SAFETY: the event is alive.
        context.run(|| match unsafe { cuEventQuery(raw) } {
            Err(failure) if failure.code == CUDA_ERROR_NOT_READY => Ok(false),
            status => status.map(|()| true),
        })
    }

    /// Waits for the work before this event, and reports a fault.
    pub fn synchronize(&self) -> Result<()> {
        match self.0 {
            Moment::Cpu(_) => Ok(()),
            // SAFETY: the event is alive.
            Moment::Gpu(context, raw) => context.run(|| unsafe { cuEventSynchronize(raw) }),
        }
    }

    /// Waits for both events, and returns the time from `start` to this one. That is zero if
    /// `start` came later.
    ///
    /// # Errors
    /// If the events are of different devices, or a kernel has faulted.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        match (&start.0, &self.0) {
            (Moment::Cpu(start), Moment::Cpu(end)) => Ok(end.saturating_duration_since(*start)),
            (&Moment::Gpu(context, start), &Moment::Gpu(other, end))
                if context.raw == other.raw =>
            {
                let mut milliseconds = 0.0;
                // SAFETY: both events are alive, and the output is a local.
                context.run(|| unsafe {
                    cuEventSynchronize(start)?;
                    cuEventSynchronize(end)?;
                    cuEventElapsedTime(&mut milliseconds, start, end)
                })?;
                let seconds = f64::from(milliseconds).max(0.0) / 1e3;
                Ok(Duration::from_secs_f64(seconds))
            }
            _ => Err(err!(
                DeviceMismatch,
                "{start:?} and {self:?} have different clocks; record both on one device"
            )),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Moment::Gpu(context, raw) = self.0 {
            // SAFETY: nothing else holds the event, and the driver keeps it for pending waits.
            context.release(|| unsafe { cuEventDestroy_v2(raw) });
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Moment::Cpu(_) => write!(f, "Event(cpu)"),
            Moment::Gpu(context, _) => write!(f, "Event(cuda:{})", context.ordinal),
        }
    }
}
