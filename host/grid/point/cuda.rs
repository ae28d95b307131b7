//! Compiles, tunes and launches point kernels on a GPU.

use std::array;
use std::sync::Arc;

use ferrogrid_kernels::point::internal::{PointArgs, Sweep, TILE_RADIUS, Tile, Update};

use super::variants::{GpuLimits, PointVariant, Problem};
use crate::Result;
use crate::device::{Buffer, Device, MemoryKind, Stream, TensorMap, tensor_map};
use crate::launch::{Candidates, PointCode, Prepared, stored};

/// From this many points on, a rank's part gets direct kernels of its own, with constant strides.
const FIXED_STRIDES_FROM: usize = 1 << 16;

/// Tuning costs a second or two of compilation, so it waits until a kernel has read this many
/// values, or has been launched [`MOST_PATIENCE`] times.
const TUNE_AFTER_VALUES: usize = 1 << 31;
const MOST_PATIENCE: usize = 200;

/// The fields of a launch, which share one layout.
pub(super) struct PointFields<'a> {
    /// The inputs, and then the tables of a stretched grid.
    pub reads: &'a [&'a Buffer],
    pub inputs: &'a [&'a Buffer],
    pub outputs: &'a [&'a Buffer],
    /// The elements before the first interior point.
    pub offset: usize,
    pub strides: [isize; 3],
    /// The interior points.
    pub shape: [usize; 3],
}

/// Queues a launch on `stream`.
///
/// # Safety
///
/// `launch` must be valid, of the equations of `code`, and point into `arrays`.
pub(super) unsafe fn run<E, T, const N: usize, const AUX: usize, const OUT: usize>(
    stream: &Stream,
    code: PointCode,
    arrays: &PointFields<'_>,
    launch: &mut PointArgs<E, T, N, AUX, OUT>,
) -> Result<()> {
    let (device, problem) = (stream.device(), arrays.problem(code.radius, &launch.sweep));
    let candidates = stored(
        (device, code, problem, arrays.strides, arrays.shape),
        || {
            let points: usize = problem.shape.iter().map(|&len| len as usize).product();
            let patience = TUNE_AFTER_VALUES / (points * arrays.inputs.len().max(1));
            let variants = problem.candidates(limits(device)?);
            Ok(Arc::new(Candidates::new(
                variants,
                patience.clamp(4, MOST_PATIENCE),
            )))
        },
    )?;
    let prepare = |variant: PointVariant| {
        let kernel = problem.blueprint(code, variant).kernel(device)?;
        let threads = variant.threads.iter().product();
        let at_once = kernel.blocks_per_multiprocessor(threads, problem.shared_bytes(variant))?;
        Ok(Prepared::new(
            kernel,
            problem.launch(variant, limits(device)?, at_once),
        ))
    };
    // SAFETY: the caller's promise, and the launch shape is the one that the sweep now states.
    unsafe {
        candidates.submit(stream, prepare, move |prepared| {
            let cover = &prepared.cover;
            (launch.sweep.blocks, launch.sweep.march) = (cover.blocks, cover.march);
            let maps =
                (cover.tile).map_or(Ok(Vec::new()), |tile| arrays.tensor_maps(device, tile))?;
            Ok(prepared.command((launch, maps), arrays.reads, arrays.outputs))
        })
    }
}

impl PointFields<'_> {
    fn problem<T>(&self, radius: usize, sweep: &Sweep<T>) -> Problem {
        let is_large = self.shape.iter().product::<usize>() >= FIXED_STRIDES_FROM;
        Problem {
            shape: array::from_fn(|axis| sweep.end[axis] - sweep.start[axis]),
            start_x: sweep.start[0],
            fixed_strides: is_large.then_some(self.strides),
            is_stretched: sweep.is_stretched(),
            is_clocked: sweep.clock != 0,
            suits_tiles: !sweep.is_stretched() && self.suit_the_copy_engine(radius, size_of::<T>()),
            update: sweep.update,
            radius: radius as u32,
            value_bytes: size_of::<T>() as u32,
            inputs: self.inputs.len() as u32,
            outputs_read: self.outputs.len() as u32 * u32::from(sweep.update == Update::LaterStage),
        }
    }

    /// Whether the fields are three-dimensional, in device memory, and have aligned rows.
    fn suit_the_copy_engine(&self, radius: usize, value_bytes: usize) -> bool {
        let aligned = |elements: usize| (elements * value_bytes).is_multiple_of(16);
        let mut buffers = self.inputs.iter().chain(self.outputs);
        (self.strides[1..].iter()).all(|&stride| stride > 0 && aligned(stride as usize))
            && aligned(self.offset)
            && self.offset >= self.margin(radius)
            && buffers.all(|buffer| buffer.kind() == MemoryKind::Device)
    }

    /// The elements from the start of an input's tensor map to the first interior point.
    fn margin(&self, radius: usize) -> usize {
        TILE_RADIUS + radius * (self.strides[1] + self.strides[2]) as usize
    }

    /// The tiled kernel's second parameter, as [`Tile`] describes it.
    fn tensor_maps(&self, device: &Device, tile: Tile) -> Result<Vec<TensorMap>> {
        let (size, radius) = (tile.value_bytes as usize, tile.radius as usize);
        let strides = [1, 2].map(|axis| self.strides[axis] as u64 * size as u64);
        let map = |buffer: &Buffer, first: usize, more: [usize; 3], [width, height]: [u32; 2]| {
            let shape = array::from_fn(|axis| (self.shape[axis] + more[axis]) as u64);
            let base = buffer.ptr().wrapping_add(first * size);
            // SAFETY: the map covers the interior, the ghosts and padding, all within the buffer.
            unsafe { tensor_map(device, base, size, shape, strides, [width, height, 1]) }
        };
        let margins = [TILE_RADIUS + radius, 2 * radius, 2 * radius];
        let first = self.offset - self.margin(radius);
        let input = |buffer: &&Buffer| map(buffer, first, margins, tile.input_box());
        let output = |buffer: &&Buffer| map(buffer, self.offset, [0; 3], [tile.width, tile.height]);
        let outputs = self.outputs[..tile.outputs as usize].iter().map(output);
        self.inputs.iter().map(input).chain(outputs).collect()
    }
}

/// The limits of `device`, which are stored because asking the driver is slow.
fn limits(device: &Device) -> Result<GpuLimits> {
    stored(device, || {
        let gpu = device.info()?.gpu;
        let gpu =
            gpu.filter(|gpu| gpu.compute_capability >= (9, 0) && gpu.driver_version >= (12, 1));
        Ok(GpuLimits {
            multiprocessors: device.multiprocessors(),
            shared_bytes_for_tiles: gpu.map_or(0, |gpu| gpu.shared_memory_per_multiprocessor),
        })
    })
}
