//! Plans a point kernel: the variants worth trying, and the kernel and launch of each. Nothing here
//! needs a GPU.

use ferrogrid_kernels::point::internal::{TILE_RADIUS, Tile, Update};

use crate::launch::{Blueprint, LaunchShape, PointCode, PointFilling};

/// The registers of a multiprocessor, on every GPU from sm_70 on.
const REGISTERS: u32 = 65_536;

/// The shared memory that the driver keeps for each block.
const RESERVED_SHARED: usize = 1024;

/// Tiles as their width, their height, and the blocks that share a multiprocessor. Equations with
/// many fields fit only the later ones, which leave each thread more registers.
const TILES: [[u32; 3]; 6] = [
    [32, 16, 1],
    [32, 8, 2],
    [32, 8, 1],
    [16, 16, 1],
    [32, 4, 2],
    [16, 8, 1],
];

/// Each costs a compilation.
const MOST_TILES: usize = 3;

/// The direct kernel's threads along each axis, and the blocks that share a multiprocessor.
const BLOCKS: [([u32; 3], u32); 3] = [([32, 4, 2], 1), ([32, 4, 4], 1), ([64, 4, 1], 4)];

/// All that planning needs to know of a GPU.
#[derive(Clone, Copy)]
pub(super) struct GpuLimits {
    pub multiprocessors: u32,
    /// The shared memory of each, or 0 if the GPU or its driver is too old for the tiled kernel.
    pub shared_bytes_for_tiles: usize,
}

/// A launch, apart from its addresses, its constants and the choice of its variant.
#[derive(Clone, Copy, Hash)]
pub(super) struct Problem {
    /// The points of the launch.
    pub shape: [u32; 3],
    /// The index along x of its first point, within the rank's part.
    pub start_x: u32,
    /// The strides, if they are to be compiled into the direct kernel.
    pub fixed_strides: Option<[isize; 3]>,
    pub is_stretched: bool,
    pub is_clocked: bool,
    /// Whether the copy engine, which fills tiles, can read the fields.
    pub suits_tiles: bool,
    pub update: Update,
    pub radius: u32,
    pub value_bytes: u32,
    pub inputs: u32,
    /// The outputs that are read before they are written.
    pub outputs_read: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PointVariant {
    pub tiled: bool,
    pub threads: [u32; 3],
    pub registers: u32,
}

/// How the blocks of a launch cover its points.
pub(super) struct Columns {
    /// The blocks along x and y.
    pub blocks: [u32; 2],
    /// The planes that each computes.
    pub march: u32,
    pub tile: Option<Tile>,
}

impl PointVariant {
    fn new(tiled: bool, threads: [u32; 3], blocks: u32) -> Self {
        let registers = REGISTERS / (threads.iter().product::<u32>() * blocks);
        Self {
            tiled,
            threads,
            registers: registers.min(255),
        }
    }
}

impl Problem {
    fn tile(&self, variant: PointVariant) -> Option<Tile> {
        variant.tiled.then_some(Tile {
            width: variant.threads[0],
            height: variant.threads[1],
            radius: self.radius,
            value_bytes: self.value_bytes,
            inputs: self.inputs,
            outputs: self.outputs_read,
        })
    }

    pub(super) fn shared_bytes(&self, variant: PointVariant) -> u32 {
        self.tile(variant).map_or(0, Tile::shared_bytes)
    }

    /// The variants worth trying, the likely best first.
    pub(super) fn candidates(&self, gpu: GpuLimits) -> Vec<PointVariant> {
        let [nx, ny, nz] = self.shape;
        let tileable =
            self.suits_tiles && (1..=TILE_RADIUS as u32).contains(&self.radius) && self.inputs > 0;
        let tiled = TILES.into_iter().filter_map(|[width, height, blocks]| {
            let variant = PointVariant::new(true, [width, height, 1], blocks);
            let fits = || {
                let bytes = self.shared_bytes(variant) as usize + RESERVED_SHARED;
                bytes * blocks as usize <= gpu.shared_bytes_for_tiles
            };
            (tileable && 2 * nx > width && 2 * ny > height && fits()).then_some(variant)
        });
        let tiled: Vec<_> = tiled.take(MOST_TILES).collect();
        let mut direct = Vec::new();
        for (threads, blocks) in BLOCKS {
            let variant = PointVariant::new(false, fitted(threads, self.shape), blocks);
            if !direct.contains(&variant) {
                direct.push(variant);
            }
        }
        // The tiled kernel first reads `radius` planes that it does not compute, which a thin box
        // does not repay.
        if nz > 2 * self.radius {
            [tiled, direct]
        } else {
            [direct, tiled]
        }
        .concat()
    }

    pub(super) fn blueprint(&self, code: PointCode, variant: PointVariant) -> Blueprint<'static> {
        Blueprint::Point(PointFilling {
            code,
            update: self.update,
            is_stretched: self.is_stretched,
            is_clocked: self.is_clocked,
            tile: self.tile(variant),
            strides: self.fixed_strides.filter(|_| !variant.tiled),
            max_registers: variant.registers,
        })
    }

    /// The launch of `variant`, of whose blocks a multiprocessor runs `at_once`.
    pub(super) fn launch(
        &self,
        variant: PointVariant,
        gpu: GpuLimits,
        at_once: u32,
    ) -> (LaunchShape, Columns) {
        let ([width, height, depth], [nx, ny, nz]) = (variant.threads, self.shape);
        let [x, y] = [
            (self.start_x % width + nx).div_ceil(width),
            ny.div_ceil(height),
        ];
        let resident = at_once.max(1) * gpu.multiprocessors;
        let march = self.march(u64::from(x) * u64::from(y), resident.into(), depth);
        let shape = LaunchShape {
            grid: [x * y * nz.div_ceil(march), 1, 1],
            block: variant.threads,
            shared_bytes: self.shared_bytes(variant),
        };
        let (blocks, tile) = ([x, y], self.tile(variant));
        (
            shape,
            Columns {
                blocks,
                march,
                tile,
            },
        )
    }

    /// The planes for each block that finish soonest, if `columns` blocks cover a plane, `resident`
    /// run at once, and each computes `depth` planes at a time.
    pub(super) fn march(&self, columns: u64, resident: u64, depth: u32) -> u32 {
        let planes = self.shape[2];
        let time = |march: &u32| {
            let waves = (columns * u64::from(planes.div_ceil(*march))).div_ceil(resident);
            waves * u64::from(march + self.radius)
        };
        let cuts =
            (1..=resident.max(64) as u32).map(|cuts| planes.div_ceil(cuts).next_multiple_of(depth));
        cuts.min_by_key(time).unwrap_or(planes)
    }
}

/// Moves the threads that a thin box would leave idle to the axes that have points for them.
fn fitted(threads: [u32; 3], shape: [u32; 3]) -> [u32; 3] {
    let most = shape.map(u32::next_power_of_two);
    let most = [most[0], most[1], most[2].min(64)];
    let mut fitted = [0, 1, 2].map(|axis| threads[axis].min(most[axis]));
    for axis in [1, 2, 0] {
        let spare = threads.iter().product::<u32>() / fitted.iter().product::<u32>();
        fitted[axis] = most[axis].min(fitted[axis] * spare);
    }
    fitted
}
