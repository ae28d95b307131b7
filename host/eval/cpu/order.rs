//! Cuts a shape into strips, and the strips into tasks for the threads.

use rayon::prelude::*;

use crate::expr::Lowered;
use crate::tensor::{Dims, MAX_RANK};

/// The most points in a strip: a dozen temporaries of it fit the first-level cache.
pub(super) const STRIP: usize = 1024;

/// Roughly the points in a task: enough to hide the cost of handing it to a thread.
pub(super) const TASK: usize = 1 << 16;

/// A row shorter than this is not worth a strip if another axis is longer.
pub(super) const SHORT_ROW: usize = 8;

/// An order of strips along one axis. It depends on the shape alone, never on the threads.
pub(super) struct StripOrder {
    shape: Dims,
    axis: usize,
    strip: usize,
    /// The axes, the one that counts fastest first.
    order: [usize; MAX_RANK],
    strips: usize,
    strips_per_task: usize,
}

impl StripOrder {
    /// `axis` counts fastest, in strips of `strip`. Each point stands for `weight` points of work.
    pub(super) fn new(shape: Dims, axis: usize, strip: usize, weight: usize) -> Self {
        let strip = strip.min(shape[axis]);
        let mut order = std::array::from_fn(|axis| axis);
        order.swap(0, axis);
        let strips = shape.iter().product::<usize>() / shape[axis] * shape[axis].div_ceil(strip);
        let strips_per_task = (TASK / strip.saturating_mul(weight).max(1)).max(1);
        Self {
            shape,
            axis,
            strip,
            order,
            strips,
            strips_per_task,
        }
    }

    /// Strips along the first axis, after moving the best axis for them there. `weight` is as for
    /// [`new`](Self::new).
    pub(super) fn over_all(lowered: &mut Lowered<'_>, weight: usize) -> Self {
        let shape = lowered.bindings.shape;
        if shape[0] < SHORT_ROW
            && let Some(long) = shape.iter().position(|&len| len >= SHORT_ROW)
        {
            let others = (0..lowered.bindings.rank).filter(|&axis| axis != long);
            lowered
                .bindings
                .select_axes([long].into_iter().chain(others).map(Some));
        }
        let Some(crossed) = lowered.crossed_axis() else {
            return Self::new(lowered.bindings.shape, 0, STRIP, weight);
        };
        // Short strips, side by side, use the whole of each cache line of a transposed operand.
        let mut order = Self::new(lowered.bindings.shape, 0, STRIP / 8, weight);
        order.order[..=crossed].rotate_right(1);
        order
    }

    /// Makes tasks larger until there are at most `limit`.
    pub(super) fn at_most(mut self, limit: usize) -> Self {
        self.strips_per_task = self.strips_per_task.max(self.strips.div_ceil(limit));
        self
    }

    pub(super) fn strip(&self) -> usize {
        self.strip
    }

    pub(super) fn tasks(&self) -> usize {
        self.strips.div_ceil(self.strips_per_task)
    }

    /// Runs every task, with a state for each thread's share, and returns their results in order.
    pub(super) fn run<W, R: Send>(
        &self,
        state: impl Fn() -> W + Sync + Send,
        task: impl Fn(&mut W, usize) -> R + Sync + Send,
    ) -> Vec<R> {
        match self.tasks() {
            1 => vec![task(&mut state(), 0)],
            tasks => (0..tasks).into_par_iter().map_init(state, task).collect(),
        }
    }

    /// Calls `strip` with the first index and the length of each strip of a task.
    pub(super) fn visit(&self, task: usize, mut strip: impl FnMut(&Dims, usize)) {
        let step = |axis: usize| if axis == self.axis { self.strip } else { 1 };
        let first = task * self.strips_per_task;
        let (mut at, mut rest) = ([0; MAX_RANK], first);
        for axis in self.order {
            let count = self.shape[axis].div_ceil(step(axis));
            (at[axis], rest) = (rest % count * step(axis), rest / count);
        }
        for _ in 0..self.strips_per_task.min(self.strips - first) {
            strip(&at, self.strip.min(self.shape[self.axis] - at[self.axis]));
            for axis in self.order {
                at[axis] += step(axis);
                if at[axis] < self.shape[axis] {
                    break;
                }
                at[axis] = 0;
            }
        }
    }
}
