//! Compiles, tunes and launches point kernels on a GPU.

use std::array;
use std::sync::Arc;

use ferrogrid_kernels::point::internal::{PointArgs, Sweep, TILE_RADIUS, Tile, Update};

use super::variants::{Columns, GpuLimits, PointVariant, Problem};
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
pub(super) struct Arrays<'a> {
    pub inputs: &'a [&'a Buffer],
    pub outputs: &'a [&'a Buffer],
    /// The elements before the first interior point.
    pub offset: usize,
    /// The interior points.
    pub shape: [usize; 3],
}

/// A launch, apart from the choice of its variant.
struct Job<'a> {
    device: &'a Device,
    code: PointCode,
    arrays: &'a Arrays<'a>,
    strides: [isize; 3],
    problem: Problem,
}

/// Queues a launch on `stream`.
///
/// # Safety
///
/// `launch` must be valid, of the equations of `code`, and point into `arrays`.
pub(super) unsafe fn run<E, T, const N: usize, const AUX: usize, const OUT: usize>(
    stream: &Stream,
    code: PointCode,
    arrays: &Arrays<'_>,
    launch: &mut PointArgs<E, T, N, AUX, OUT>,
) -> Result<()> {
    let job = &Job::new(stream.device(), code, arrays, &launch.sweep);
    let (candidates, prepare) = (job.candidates()?, |variant| job.prepare(variant));
    // SAFETY: the caller's promise, and the launch shape is the one that the sweep now states.
    unsafe {
        candidates.submit(stream, prepare, move |prepared| {
            let cover = &prepared.cover;
            (launch.sweep.blocks, launch.sweep.march) = (cover.blocks, cover.march);
            let maps = (cover.tile).map_or(Ok(Vec::new()), |tile| job.tensor_maps(tile))?;
            Ok(prepared.command((launch, maps), arrays.inputs, arrays.outputs))
        })
    }
}

impl<'a> Job<'a> {
    fn new<T>(device: &'a Device, code: PointCode, arrays: &'a Arrays, sweep: &Sweep<T>) -> Self {
        let (strides, update) = (sweep.strides, sweep.update);
        let is_large = arrays.shape.iter().product::<usize>() >= FIXED_STRIDES_FROM;
        let problem = Problem {
            shape: array::from_fn(|axis| sweep.end[axis] - sweep.start[axis]),
            start_x: sweep.start[0],
            fixed_strides: is_large.then_some(strides),
            suits_tiles: arrays.suit_the_copy_engine(strides, code.radius, size_of::<T>()),
            update,
            radius: code.radius as u32,
            value_bytes: size_of::<T>() as u32,
            inputs: arrays.inputs.len() as u32,
            outputs_read: arrays.outputs.len() as u32 * u32::from(update == Update::LaterStage),
        };
        Self {
            device,
            code,
            arrays,
            strides,
            problem,
        }
    }

    fn candidates(&self) -> Result<Arc<Candidates<PointVariant, Columns>>> {
        let layout = (self.strides, self.arrays.shape);
        stored((self.device, self.code, self.problem, layout), || {
            let variants = self.problem.candidates(limits(self.device)?);
            let points: usize = self.problem.shape.iter().map(|&len| len as usize).product();
            let patience = TUNE_AFTER_VALUES / (points * self.arrays.inputs.len().max(1));
            let patience = patience.clamp(4, MOST_PATIENCE);
            Ok(Arc::new(Candidates::new(variants, patience)))
        })
    }

    fn prepare(&self, variant: PointVariant) -> Result<Prepared<Columns>> {
        let (problem, threads) = (&self.problem, variant.threads.iter().product());
        let kernel = problem.blueprint(self.code, variant).kernel(self.device)?;
        let at_once = kernel.blocks_per_multiprocessor(threads, problem.shared_bytes(variant))?;
        let (shape, cover) = problem.launch(variant, limits(self.device)?, at_once);
        Ok(Prepared {
            kernel,
            shape,
            cover,
        })
    }

    /// The tiled kernel's second parameter, as [`Tile`] describes it.
    fn tensor_maps(&self, tile: Tile) -> Result<Vec<TensorMap>> {
        let Arrays {
            inputs,
            outputs,
            offset,
            shape,
        } = *self.arrays;
        let (size, radius) = (tile.value_bytes as usize, self.code.radius);
        let strides = [1, 2].map(|axis| self.strides[axis] as u64 * size as u64);
        let map = |buffer: &Buffer, first: usize, more: [usize; 3], [width, height]: [u32; 2]| {
            let shape = array::from_fn(|axis| (shape[axis] + more[axis]) as u64);
            // SAFETY: the map covers the interior, the ghosts and padding, all within the buffer.
            unsafe {
                tensor_map(
                    self.device,
                    buffer.ptr().add(first * size),
                    size,
                    shape,
                    strides,
                    [width, height, 1],
                )
            }
        };
        let margins = [TILE_RADIUS + radius, 2 * radius, 2 * radius];
        let first = offset - margin(self.strides, radius);
        let inputs = inputs
            .iter()
            .map(|input| map(input, first, margins, tile.input_box()));
        let outputs = outputs.iter().take(tile.outputs as usize);
        inputs
            .chain(outputs.map(|output| map(output, offset, [0; 3], [tile.width, tile.height])))
            .collect()
    }
}

impl Arrays<'_> {
    /// Whether the fields are three-dimensional, in device memory, and have aligned rows.
    fn suit_the_copy_engine(&self, strides: [isize; 3], radius: usize, value_bytes: usize) -> bool {
        let aligned = |elements: usize| (elements * value_bytes).is_multiple_of(16);
        let mut buffers = self.inputs.iter().chain(self.outputs);
        (strides[1..].iter()).all(|&stride| stride > 0 && aligned(stride as usize))
            && aligned(self.offset)
            && self.offset >= margin(strides, radius)
            && buffers.all(|buffer| buffer.kind() == MemoryKind::Device)
    }
}

/// The elements from the start of an input's tensor map to the first interior point.
fn margin(strides: [isize; 3], radius: usize) -> usize {
    TILE_RADIUS + radius * (strides[1] + strides[2]) as usize
}

/// They are stored, since asking the driver is slow.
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
