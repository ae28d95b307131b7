//! Plans, tunes and launches point kernels on a GPU.

use std::array;
use std::sync::{Arc, OnceLock};

use ferrogrid_kernels::point::internal::{Sweep, TILE_RADIUS, Tile, Update};

use super::instance::{Entry, Source};
use super::variants::{Problem, Variant};
use crate::Result;
use crate::device::{Buffer, Device, Kernel, MemoryKind, Stream, TensorMap, tensor_map};
use crate::eval::cuda::{Cache, Tuner};

/// From this many points on, a rank's part gets direct kernels of its own, with constant strides.
const FIXED_STRIDES_FROM: usize = 1 << 16;

/// Tuning costs a second or two of compilation, so it waits until a kernel has read this many
/// values, or has been launched [`MOST_PATIENCE`] times.
const TUNE_AFTER_VALUES: usize = 1 << 31;
const MOST_PATIENCE: usize = 200;

/// The warps that start a tile's copies. With more, the warps of a block keep in step, and all load
/// or all compute at the same time.
const ISSUERS: u32 = 2;

/// The fields of a launch, which share one layout.
pub(super) struct Arrays<'a> {
    pub inputs: &'a [&'a Buffer],
    pub outputs: &'a [&'a Buffer],
    /// The elements before the first interior point.
    pub offset: usize,
    /// The interior points.
    pub shape: [usize; 3],
}

/// A compiled variant, and its launch shape for one box of points.
struct Ready {
    kernel: Kernel,
    threads: [u32; 3],
    blocks: [u32; 3],
    march: u32,
    tile: Option<Tile>,
}

/// The candidates for one kernel on one box of points.
struct Plan {
    candidates: Vec<(Variant, OnceLock<Ready>)>,
    tuner: Tuner,
}

/// A launch, apart from the choice of its variant.
struct Job<'a> {
    device: &'a Device,
    source: &'a Source,
    arrays: &'a Arrays<'a>,
    problem: Problem,
    update: Update,
    strides: [isize; 3],
    start: [u32; 3],
}

/// Queues a launch on `stream`.
///
/// # Safety
///
/// `sweep` must point to the start of a valid `Launch` of `source` on `arrays`, whose buffers have
/// been acquired for `stream`.
pub(super) unsafe fn run<T: Copy>(
    stream: &Stream,
    source: &Source,
    arrays: &Arrays<'_>,
    sweep: *mut Sweep<T>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let Sweep {
        strides,
        start,
        end,
        update,
        ..
    } = unsafe { *sweep };
    let problem = Problem {
        shape: array::from_fn(|axis| end[axis] - start[axis]),
        radius: source.radius as u32,
        value_bytes: size_of::<T>() as u32,
        inputs: arrays.inputs.len() as u32,
        outputs_read: if update == Update::LaterStage {
            arrays.outputs.len() as u32
        } else {
            0
        },
    };
    let job = Job {
        device: stream.device(),
        source,
        arrays,
        problem,
        update,
        strides,
        start,
    };
    let plan = job.plan()?;
    let prepare = |candidate: usize| {
        let (variant, ready) = &plan.candidates[candidate];
        let ready = match ready.get() {
            Some(ready) => ready,
            None => job
                .prepare(*variant)
                .map(|made| ready.get_or_init(|| made))?,
        };
        let maps = ready
            .tile
            .map_or(Ok(Vec::new()), |tile| job.tensor_maps(tile))?;
        Ok(Some((ready, maps)))
    };
    plan.tuner.run(stream, prepare, |(ready, maps)| {
        let [x, y, z] = ready.blocks;
        let shared_bytes = ready.tile.map_or(0, Tile::shared_bytes);
        let parameters = [sweep.cast_const().cast(), maps.as_ptr().cast()];
        // SAFETY: the caller's promise, and the launch shape is the one that the sweep now states.
        unsafe {
            ((*sweep).blocks, (*sweep).march) = ([x, y], ready.march);
            (ready.kernel).launch_raw(
                stream,
                [x * y * z, 1, 1],
                ready.threads,
                shared_bytes,
                &parameters,
            )
        }
    })
}

impl Job<'_> {
    fn plan(&self) -> Result<Arc<Plan>> {
        static PLANS: Cache<Arc<Plan>> = Cache::new();
        let tileable = self.suits_the_copy_engine();
        let place = (self.strides, self.start[0], self.arrays.shape, tileable);
        PLANS.get_or_make(
            (
                self.device,
                self.source.id,
                self.update as u32,
                self.problem,
                place,
            ),
            || {
                let shared_bytes = if tileable {
                    shared_bytes_for_tiles(self.device)?
                } else {
                    0
                };
                let variants = self.problem.candidates(shared_bytes);
                let points: usize = self.problem.shape.iter().map(|&len| len as usize).product();
                let patience = TUNE_AFTER_VALUES / (points * self.arrays.inputs.len().max(1));
                Ok(Arc::new(Plan {
                    tuner: Tuner::new(variants.len(), patience.clamp(4, MOST_PATIENCE)),
                    candidates: variants
                        .into_iter()
                        .map(|variant| (variant, OnceLock::new()))
                        .collect(),
                }))
            },
        )
    }

    /// The elements from the start of an input's tensor map to the first interior point.
    fn margin(&self) -> usize {
        TILE_RADIUS + self.source.radius * (self.strides[1] + self.strides[2]) as usize
    }

    /// Whether the fields are three-dimensional, in device memory, and have aligned rows.
    fn suits_the_copy_engine(&self) -> bool {
        let Arrays {
            inputs,
            outputs,
            offset,
            ..
        } = *self.arrays;
        let aligned =
            |elements: usize| (elements * self.problem.value_bytes as usize).is_multiple_of(16);
        self.strides[1..]
            .iter()
            .all(|&stride| stride > 0 && aligned(stride as usize))
            && aligned(offset)
            && offset >= self.margin()
            && inputs
                .iter()
                .chain(outputs)
                .all(|buffer| buffer.kind() == MemoryKind::Device)
    }

    fn prepare(&self, variant: Variant) -> Result<Ready> {
        let Self { problem, start, .. } = self;
        let [width, height, depth] = variant.threads;
        let tile = variant.tiled.then(|| problem.tile(variant));
        let entry = if variant.tiled {
            // An issuer without a field would not hold the others back.
            let issuers = ISSUERS.min(problem.inputs);
            Entry::Tiled {
                width,
                height,
                issuers,
                tensor_maps: (problem.inputs + problem.outputs_read) as usize,
            }
        } else {
            let large = self.arrays.shape.iter().product::<usize>() >= FIXED_STRIDES_FROM;
            Entry::Direct {
                strides: large.then_some(self.strides),
            }
        };
        let kernel = self
            .source
            .kernel(self.device, entry, self.update, variant.registers)?;

        let [nx, ny, nz] = problem.shape;
        let [x, y] = [(start[0] % width + nx).div_ceil(width), ny.div_ceil(height)];
        let shared_bytes = tile.map_or(0, Tile::shared_bytes);
        let resident = kernel
            .blocks_per_multiprocessor(width * height * depth, shared_bytes)?
            .max(1)
            * self.device.multiprocessors();
        let march = problem.march(u64::from(x) * u64::from(y), resident.into(), depth);
        Ok(Ready {
            kernel,
            threads: variant.threads,
            blocks: [x, y, nz.div_ceil(march)],
            march,
            tile,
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
        let (size, radius) = (tile.value_bytes as usize, self.source.radius);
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
        let inputs = inputs
            .iter()
            .map(|input| map(input, offset - self.margin(), margins, tile.input_box()));
        let outputs = outputs.iter().take(tile.outputs as usize);
        inputs
            .chain(outputs.map(|output| map(output, offset, [0; 3], [tile.width, tile.height])))
            .collect()
    }
}

/// The shared memory of a multiprocessor, or 0 if the GPU or its driver is too old for tiles.
fn shared_bytes_for_tiles(device: &Device) -> Result<usize> {
    static BYTES: Cache<usize> = Cache::new();
    BYTES.get_or_make(device, || {
        let gpu = device.info()?.gpu;
        let gpu =
            gpu.filter(|gpu| gpu.compute_capability >= (9, 0) && gpu.driver_version >= (12, 1));
        Ok(gpu.map_or(0, |gpu| gpu.shared_memory_per_multiprocessor))
    })
}
