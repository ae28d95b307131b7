//! Sweeps of flows, on either back end, and what they are likely to cost.

use std::fmt;

use ferrogrid_kernels::clock::Clock;

use super::{Task, cpu, cuda};
use crate::Result;
use crate::device::Device;
use crate::error::err;
use crate::expr::{Flow, Span};

/// A way to cover a box with a sweep. All give the same results.
#[derive(Clone, Copy)]
pub(crate) enum Cover {
    Bands(cpu::Bands),
    Tiles(cuda::Tiles),
}

impl Cover {
    /// The few that are worth timing, each with its likely seconds, and the fastest first. There are
    /// none if the flow is too large for the device.
    pub fn all(device: &Device, flow: &Flow, points: Span) -> Result<Vec<(f64, Self)>> {
        let mut all: Vec<(f64, Self)> = if device.is_cpu() {
            let all = cpu::Bands::all(flow, points, device.multiprocessors() as usize);
            all.map(|(seconds, bands)| (seconds, Self::Bands(bands)))
                .collect()
        } else {
            let all = cuda::Tiles::all(flow, points, &cuda::Machine::of(device)?).into_iter();
            all.map(|(seconds, tiles)| (seconds, Self::Tiles(tiles)))
                .collect()
        };
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(all)
    }

    /// That of this place among [all](Self::all), or else the last.
    pub fn numbered(device: &Device, flow: &Flow, points: Span, place: usize) -> Result<Self> {
        let all = Self::all(device, flow, points)?;
        let found = all.get(place).or(all.last()).map(|&(_, cover)| cover);
        found.ok_or_else(|| err!(Limit, "no tile of the sweep fits {device}"))
    }

    /// The task that sweeps `flow` over some of its `points`, for which this cover was made, unless the
    /// [`Clock`] at the address `clock` has stopped.
    ///
    /// # Safety
    ///
    /// As for [`keep`](super::keep), where an input is read at all the shifts of its halo.
    pub unsafe fn keep(
        self,
        device: &Device,
        flow: Flow,
        points: Span,
        clock: usize,
    ) -> Result<Task> {
        Ok(match self {
            Self::Bands(bands) => {
                let sweep = cpu::Sweep::new(flow, points, bands);
                Box::new(move |stream| {
                    stream.device().start_workers()?;
                    // SAFETY: the caller's promise.
                    unsafe {
                        if !Clock::is_halted(clock) {
                            sweep.run();
                        }
                    }
                    Ok(())
                })
            }
            Self::Tiles(tiles) => {
                let sweep = cuda::Sweep::new(device, &flow, points, tiles, clock)?;
                // SAFETY: the caller's promise.
                Box::new(move |stream| unsafe { sweep.submit(stream) })
            }
        })
    }
}

impl fmt::Display for Cover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bands(bands) => bands.fmt(f),
            Self::Tiles(tiles) => tiles.fmt(f),
        }
    }
}

/// The likely seconds of an ordinary kernel that moves these bytes and does this work in all.
pub(crate) fn likely_seconds(device: &Device, bytes: usize, work: usize) -> Result<f64> {
    Ok(match device.is_cpu() {
        true => cpu::likely_seconds(bytes as f64, work as f64, device.multiprocessors() as usize),
        false => cuda::Machine::of(device)?.likely_seconds(bytes as f64, work as f64),
    })
}

/// Prints each sweep of `flow` that an H100 would be offered, and panics if `ptxas` refuses one.
#[cfg(test)]
pub(crate) fn assemble_sweeps(flow: &Flow) {
    for (_, tiles) in cuda::Tiles::all(flow, flow.points(), &cuda::Machine::H100) {
        tiles.blueprint(flow).assemble(&tiles.to_string());
    }
}
