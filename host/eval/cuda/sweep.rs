//! The launch of a sweep.

use std::sync::Arc;

use ferrogrid_kernels::expression::Divisor;
use ferrogrid_kernels::sweep::Sweep as Parameter;

use super::arguments::ArgumentWords;
use super::tiles::Tiles;
use crate::Result;
use crate::device::{Buffer, Device, Stream};
use crate::expr::{Flow, Span};
use crate::launch::{LaunchShape, Prepared, Schedule};

/// A sweep that is planned once and submitted many times.
pub(in crate::eval) struct Sweep {
    prepared: Prepared<Parameter>,
    words: ArgumentWords,
    buffers: [Vec<Arc<Buffer>>; 2],
}

impl Sweep {
    pub fn new(
        device: &Device,
        flow: &Flow,
        points: Span,
        tiles: Tiles,
        clock: usize,
    ) -> Result<Self> {
        let mut prepared = prepare(device, flow, points, tiles)?;
        prepared.cover.clock = clock;
        Ok(Self {
            prepared,
            words: words(flow),
            buffers: flow.buffers(),
        })
    }

    /// # Safety
    ///
    /// As for [`Cover::keep`](crate::eval::Cover::keep).
    pub unsafe fn submit(&self, stream: &Stream) -> Result<()> {
        let (parameters, [reads, writes]) =
            ((&self.prepared.cover, &self.words[..]), &self.buffers);
        // SAFETY: the caller's promise. These are the flow's kernel, words and buffers, and its edges
        // keep every access within those.
        unsafe {
            self.prepared
                .command(parameters, &reads[..], &writes[..])
                .submit(stream)
        }
    }
}

/// The scalars, and then the origin of each array.
pub(super) fn words(flow: &Flow) -> ArgumentWords {
    let origins = (0..flow.arrays.len()).map(|array| flow.origin(array) as u64);
    flow.scalars.iter().copied().chain(origins).collect()
}

pub(super) fn prepare(
    device: &Device,
    flow: &Flow,
    points: Span,
    tiles: Tiles,
) -> Result<Prepared<Parameter>> {
    let schedule = Schedule::new(flow, tiles.holding);
    let (core, [[x, _], [y, _]]) = (tiles.core(&schedule), schedule.rim);
    let [tiles_x, tiles_y, chunks] =
        std::array::from_fn(|axis| points.shape()[axis].div_ceil(core[axis]));
    let shape = LaunchShape {
        grid: [tiles_x * tiles.band, chunks, tiles_y.div_ceil(tiles.band)].map(|len| len as u32),
        block: [tiles.threads() as u32, 1, 1],
        shared_bytes: schedule.shared_bytes(tiles.width, tiles.threads()) as u32,
    };
    let parameter = Parameter {
        start: points.low.map(|first| first as i32),
        end: points.high.map(|last| last as i32 + 1),
        core: core.map(|len| len as i32),
        rim: [x, y, schedule.warm_up].map(|len| len as i32),
        clear: std::array::from_fn(|axis| schedule.clear(flow, axis).map(|end| end as i32)),
        tiles_x: Divisor::new(tiles_x as u32),
        band: tiles.band as u32,
        clock: 0,
    };
    Ok(Prepared::new(
        tiles.blueprint(flow).kernel(device)?,
        (shape, parameter),
    ))
}
