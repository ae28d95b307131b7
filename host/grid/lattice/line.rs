//! One axis of a mesh, and where it comes from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Metric, Modes};

/// Lines are equal if they were derived alike from one axis of one grid.
#[derive(Clone)]
pub(crate) struct Line {
    pub metric: Arc<Metric>,
    /// The layers on either side.
    pub ghosts: usize,
    /// Names that axis.
    origin: u64,
}

impl Line {
    pub fn of_new_grid(metrics: Vec<Metric>, ghosts: &[usize]) -> Vec<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let line = |(metric, &ghosts)| Self {
            metric: Arc::new(metric),
            ghosts,
            origin: NEXT.fetch_add(1, Ordering::Relaxed),
        };
        metrics.into_iter().zip(ghosts).map(line).collect()
    }

    /// What a transform makes of it.
    pub fn spectral(&self, modes: Modes) -> Self {
        Self {
            metric: Arc::new(Metric::of_modes(modes)),
            ghosts: 0,
            origin: self.origin,
        }
    }
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        (self.origin, self.metric.modes) == (other.origin, other.metric.modes)
    }
}
