//! The ways to launch a point kernel that are worth trying, the likely best first.

use ferrogrid_kernels::point::internal::{TILE_RADIUS, Tile};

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

/// What the choice depends on.
#[derive(Clone, Copy, Hash)]
pub(super) struct Problem {
    /// The points of the launch.
    pub shape: [u32; 3],
    pub radius: u32,
    pub value_bytes: u32,
    pub inputs: u32,
    /// The outputs that are read before they are written.
    pub outputs_read: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Variant {
    pub tiled: bool,
    pub threads: [u32; 3],
    pub registers: u32,
}

impl Variant {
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
    pub(super) fn tile(&self, variant: Variant) -> Tile {
        Tile {
            width: variant.threads[0],
            height: variant.threads[1],
            radius: self.radius,
            value_bytes: self.value_bytes,
            inputs: self.inputs,
            outputs: self.outputs_read,
        }
    }

    /// The candidates. `shared_bytes` is a multiprocessor's, or 0 if the tiled kernel cannot run.
    pub(super) fn candidates(&self, shared_bytes: usize) -> Vec<Variant> {
        let [nx, ny, nz] = self.shape;
        let tileable = (1..=TILE_RADIUS as u32).contains(&self.radius) && self.inputs > 0;
        let tiled = TILES.into_iter().filter_map(|[width, height, blocks]| {
            let variant = Variant::new(true, [width, height, 1], blocks);
            let fits = || {
                let bytes = self.tile(variant).shared_bytes() as usize + RESERVED_SHARED;
                bytes * blocks as usize <= shared_bytes
            };
            (tileable && 2 * nx > width && 2 * ny > height && fits()).then_some(variant)
        });
        let tiled: Vec<_> = tiled.take(MOST_TILES).collect();
        let mut direct = Vec::new();
        for (threads, blocks) in BLOCKS {
            let variant = Variant::new(false, fitted(threads, self.shape), blocks);
            if !direct.contains(&variant) {
                direct.push(variant);
            }
        }
        // A march starts by reading `radius` planes for nothing.
        if nz > 2 * self.radius {
            [tiled, direct]
        } else {
            [direct, tiled]
        }
        .concat()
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

#[cfg(test)]
mod tests {
    use super::*;

    const HOPPER: usize = 228 << 10;

    fn eight_fields(shape: [u32; 3], value_bytes: u32) -> Problem {
        Problem {
            shape,
            radius: 3,
            value_bytes,
            inputs: 8,
            outputs_read: 8,
        }
    }

    #[test]
    fn the_default_is_the_largest_tile_that_fits() {
        let default = |bytes, shared| eight_fields([256; 3], bytes).candidates(shared)[0];
        assert_eq!(
            default(8, HOPPER),
            Variant {
                tiled: true,
                threads: [32, 8, 1],
                registers: 255
            }
        );
        assert_eq!(
            default(4, HOPPER),
            Variant {
                tiled: true,
                threads: [32, 16, 1],
                registers: 128
            }
        );
        assert!(!default(8, 0).tiled);
    }

    #[test]
    fn every_shape_gets_blocks_that_a_gpu_takes() {
        let lens = [1, 2, 3, 5, 17, 64, 70_000];
        for shape in lens
            .into_iter()
            .flat_map(|x| lens.map(|y| lens.map(|z| [x, y, z])))
            .flatten()
        {
            let problem = eight_fields(shape, 8);
            let candidates = problem.candidates(HOPPER);
            assert!(!candidates.is_empty());
            for Variant {
                threads, registers, ..
            } in candidates
            {
                let count: u32 = threads.iter().product();
                assert!(
                    (1..=1024).contains(&count) && threads[2] <= 64,
                    "{shape:?}: {threads:?}"
                );
                assert!(count.next_multiple_of(32) * registers <= REGISTERS);
                assert!(problem.march(7, 132, threads[2]).is_multiple_of(threads[2]));
            }
        }
    }

    #[test]
    fn marches_are_cut_to_fill_the_gpu() {
        assert_eq!(eight_fields([256; 3], 8).march(256, 132, 1), 256);
        assert_eq!(eight_fields([128; 3], 8).march(64, 132, 1), 64);
    }
}
