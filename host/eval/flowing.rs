//! Plain assignments as flows, where a sweep saves work or a launch.

use std::sync::Arc;

use super::{Cover, likely_seconds};
use crate::Result;
use crate::expr::{Edge, Flow, Lowered, Sharing, ShiftGraph, Span, Work};
use crate::tensor::{Block, Dims, MAX_RANK};

/// With less work a point, in simple operations, an assignment has nothing that is worth sharing.
const LEAST_WORK: usize = 100;

/// A sweep is not timed against the ordinary kernel, so it must promise to take at most this share.
const CLEAR_GAIN: f64 = 0.8;

/// How an assignment is made a flow.
#[derive(Clone, Copy)]
pub(super) struct Flowing {
    sharing: Sharing,
    /// If it wraps round along every axis, the ghosts that it stores too.
    ghosts: Option<Dims>,
}

impl Flowing {
    /// For an assignment whose costly parts are read at several shifts, if a sweep is clearly faster.
    /// It does not look at one that is likely to take less than `least` seconds.
    pub fn sharing(
        work: Work<'_>,
        plain: &Lowered<'_>,
        least: f64,
    ) -> Result<Option<(Self, Vec<Cover>)>> {
        let (device, each) = (work.stores[0].0.buffer.device(), plain.program.work());
        if each < LEAST_WORK {
            return Ok(None);
        }
        let seconds = likely_seconds(device, plain.bytes(), plain.points().saturating_mul(each))?;
        match seconds < least {
            true => Ok(None),
            false => Self::fastest(work, None, CLEAR_GAIN * seconds),
        }
    }

    /// For an assignment over the whole of a periodic grid, which also stores so many ghosts.
    pub fn wrapping(work: Work<'_>, ghosts: &Dims) -> Result<Option<(Self, Vec<Cover>)>> {
        Self::fastest(work, Some(*ghosts), f64::INFINITY)
    }

    fn fastest(
        work: Work<'_>,
        ghosts: Option<Dims>,
        mut limit: f64,
    ) -> Result<Option<(Self, Vec<Cover>)>> {
        let (device, mut best) = (work.stores[0].0.buffer.device(), None);
        for sharing in Sharing::ALL {
            let this = Self { sharing, ghosts };
            let Some(flow) = this
                .flow(work)
                .filter(|flow| ghosts.is_some() || !flow.stages.is_empty())
            else {
                continue;
            };
            let covers = Cover::all(device, &flow, flow.points())?;
            if let Some(&(seconds, _)) = covers.first().filter(|(seconds, _)| *seconds < limit) {
                (limit, best) = (
                    seconds,
                    Some((this, covers.into_iter().map(|(_, cover)| cover).collect())),
                );
            }
        }
        Ok(best)
    }

    /// The flow of `work`, unless it has none, or a sweep of it would read what it has overwritten.
    pub fn flow(self, work: Work<'_>) -> Option<Flow> {
        let ghosts = self.ghosts.unwrap_or_default();
        let mut axes =
            Vec::from_iter((0..MAX_RANK).filter(|&axis| work.shape[axis] > 1 || ghosts[axis] > 0));
        axes.sort_by_key(|&axis| work.stores[0].0.strides[axis].unsigned_abs());
        let mut graph = ShiftGraph::new(&axes)?;
        let (leaves, values): (Vec<_>, Vec<_>) = work.stores.iter().cloned().unzip();
        let stores = Vec::from_iter(leaves.into_iter().zip(graph.add(&values, |_| None)?));

        let axes = graph.axes();
        let high = axes.map(|axis| axis.map_or(0, |axis| ghosts[axis] as isize));
        let low = high.map(|depth| -depth);
        let points = Span::of(Block::of_shape(&work.shape), axes).widened(Span { low, high });
        let edges = axes.map(|axis| {
            self.ghosts
                .and(axis)
                .map(|axis| Edge::Wrap(work.shape[axis] as isize))
        });
        let flow = Flow::new(&graph, &stores, points, |_| edges, self.sharing)?;

        let mut inputs = flow
            .arrays
            .iter()
            .zip(&flow.origins)
            .take(flow.first_output);
        let is_safe = inputs.all(|(array, origin)| {
            let Ok(input) = origin else { return true };
            let skipped: isize = (array.halo.low.iter().zip(array.strides))
                .map(|(by, stride)| by * stride)
                .sum();
            let mut sharers = stores
                .iter()
                .map(|(output, _)| output)
                .filter(|output| Arc::ptr_eq(&output.buffer, &input.buffer));
            sharers.all(|output| {
                self.ghosts.is_none()
                    && array.may_be_overwritten()
                    && (input.offset + skipped, input.strides, input.ty)
                        == (output.offset, output.strides, output.ty)
            })
        });
        is_safe.then_some(flow)
    }
}
