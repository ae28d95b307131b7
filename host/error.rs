//! The one error type.

use std::fmt;
use std::sync::Arc;

/// The result of any Ferrogrid call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong: a [kind](Error::kind) for programs, and a message that says what was asked,
/// what was found and what to do.
///
/// `Debug` prints the message too, so that an error returned from `main` is readable.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
    residuals: Option<Arc<Vec<f64>>>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::CheckedBitPattern)]
#[non_exhaustive]
#[repr(u8)]
pub enum ErrorKind {
    /// Shapes that do not match, an index out of range, or a size that overflows.
    Shape,
    /// An argument or setting that makes no sense.
    InvalidArgument,
    /// A value would be read while it is being overwritten.
    Aliasing,
    /// Operands live on different devices.
    DeviceMismatch,
    /// A device was asked for that is missing or cannot start.
    DeviceUnavailable,
    /// The driver refused a call.
    Driver,
    /// A kernel faulted. The device is unusable for the rest of the process.
    Fault,
    /// A kernel did not compile or load.
    Compile,
    /// Too little memory, or too little room in a workspace.
    OutOfMemory,
    /// Input past a stated limit.
    Limit,
    /// This device, memory kind or build cannot do what was asked.
    Unsupported,
    /// The numerics check or a solver found a NaN or an infinity.
    NotFinite,
    /// A stencil reaches ghost cells that are out of date or absent.
    StaleGhosts,
    /// MPI failed, or the ranks disagree.
    Communication,
    /// A file could not be read or written, or is damaged.
    File,
    /// The program's own, from [`Error::other`].
    Other,
    /// A solver has not reached its tolerance. [`Error::residuals`] tells how it went.
    NoConvergence,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into().into(),
            residuals: None,
        }
    }

    /// An error of your own, for a closure that Ferrogrid calls to return.
    ///
    /// ```
    /// let error = ferrogrid::Error::other("the depth is negative");
    /// assert_eq!(error.kind(), ferrogrid::ErrorKind::Other);
    /// ```
    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Other, message.to_string())
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// If a solver has failed while it iterated, its relative residual at the start and after each iteration.
    pub fn residuals(&self) -> &[f64] {
        self.residuals.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn with_residuals(self, residuals: &[f64]) -> Self {
        Self {
            residuals: Some(Arc::new(residuals.to_vec())),
            ..self
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

/// Makes an [`Error`] of the named kind from a format string.
macro_rules! err {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use err;
