//! The layout of the tiled kernel's shared memory, which the host and the kernel both work out.

/// The largest radius of the tiled kernel. Tiles have margins this wide along x whatever the
/// radius, because the copy engine starts at multiples of 16 bytes.
pub const TILE_RADIUS: usize = 4;

/// What the copy engine asks of an address in shared memory.
const ALIGNMENT: u32 = 128;

/// A block's tile.
///
/// Shared memory holds a ring of slots, each with one plane of every input: the present plane,
/// `radius` planes ahead, and one on its way. Two planes of every output follow, and an `mbarrier`.
///
/// The kernel's second parameter holds a tensor map for each input and then each output. An
/// input's starts a margin before the first interior point and an output's at that point. Their
/// boxes are [`input_box`](Self::input_box) and `width` by `height`.
#[derive(Clone, Copy, Hash)]
pub struct Tile {
    /// The points along x, without the margins.
    pub width: u32,
    /// The points along y, without the margins.
    pub height: u32,
    /// The equations' radius.
    pub radius: u32,
    /// The size of one value.
    pub value_bytes: u32,
    /// How many fields are read.
    pub inputs: u32,
    /// How many outputs are read before they are written.
    pub outputs: u32,
}

impl Tile {
    /// The points along x and y, with the margins.
    #[inline(always)]
    pub fn input_box(self) -> [u32; 2] {
        [
            self.width + 2 * TILE_RADIUS as u32,
            self.height + 2 * self.radius,
        ]
    }

    /// The shared memory of a block.
    #[inline(always)]
    pub fn shared_bytes(self) -> u32 {
        self.barrier() + 8
    }

    #[inline(always)]
    pub(super) fn row_bytes(self) -> u32 {
        self.input_box()[0] * self.value_bytes
    }

    /// From one input to the next in a slot.
    #[inline(always)]
    pub(super) fn plane_bytes(self) -> u32 {
        (self.row_bytes() * self.input_box()[1] + ALIGNMENT - 1) & !(ALIGNMENT - 1)
    }

    #[inline(always)]
    pub(super) fn ring_bytes(self) -> u32 {
        (self.radius + 2) * self.inputs * self.plane_bytes()
    }

    /// The size of one plane of an output. Tiles are whole warps, so it keeps the alignment.
    #[inline(always)]
    pub(super) fn output_bytes(self) -> u32 {
        self.width * self.height * self.value_bytes
    }

    /// Where the plane `z` of an output goes.
    #[inline(always)]
    pub(super) fn output(self, z: i32, field: u32) -> u32 {
        let half = (z & 1) as u32 * (self.outputs * self.output_bytes());
        self.ring_bytes() + half + field * self.output_bytes()
    }

    /// Where the `mbarrier` is.
    #[inline(always)]
    pub(super) fn barrier(self) -> u32 {
        self.output(1, self.outputs)
    }
}
