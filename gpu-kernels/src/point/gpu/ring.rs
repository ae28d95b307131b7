//! The planes of a tile in shared memory, which the bulk tensor copy engine keeps filled.
//!
//! The first few warps, the *issuers*, start the copies, which costs them an instruction a field.
//! Loads by the threads themselves would stall them: a plane is more than the load unit can queue.

use core::arch::asm;

use super::memory;
use crate::arch;
use crate::holes::{PointConstant, constant};
use crate::point::tile::{TILE_RADIUS, Tile};
use crate::point::unroll::array;

/// The size of a tensor map.
const MAP_BYTES: u64 = 128;

/// The state of a block's march. All threads of a warp have the same.
pub(super) struct Ring {
    tile: Tile,
    corner: [u32; 3],
    /// The plane past the last one to compute.
    end: i32,
    /// The offset of the slot that the plane before the present one had.
    free: u32,
    warp: u32,
    issuers: u32,
}

impl Ring {
    /// Starts to fetch what a march from `corner` to the plane `end` first needs.
    ///
    /// # Safety
    ///
    /// The launch must be as [`tiled`](super::tiled) says, and all threads must make the call.
    #[inline(always)]
    pub(super) unsafe fn start(tile: Tile, corner: [u32; 3], end: i32) -> Self {
        let [x, y, _] = arch::thread_idx();
        let thread = y * tile.width + x;
        let mut ring = Self {
            tile,
            corner,
            end,
            free: 0,
            warp: first_lane(thread / 32),
            issuers: constant!(PointConstant::Issuers),
        };
        let first = corner[2] as i32 - tile.radius as i32;
        // SAFETY: the `mbarrier` has its own place and is ready before its use. No slot is in use.
        unsafe {
            if thread == 0 {
                asm!(
                    "mbarrier.init.shared::cta.b64 [{}], 1;",
                    "fence.proxy.async.shared::cta;",
                    in(reg32) ring.barrier(),
                    options(nostack),
                );
            }
            arch::barrier();
            if ring.warp < ring.issuers && elect() {
                for slot in 0..tile.radius {
                    ring.fetch_inputs(slot * ring.slot_bytes(), first + slot as i32);
                }
                ring.fetch_for(first, tile.radius * ring.slot_bytes(), tile.radius + 1);
            }
        }
        ring.free = (tile.radius + 1) * ring.slot_bytes();
        ring
    }

    /// Waits for what the plane `z` needs, and gives the offsets of its slot and of those ahead.
    ///
    /// # Safety
    ///
    /// All threads must call this for each plane from `radius` before the first to the last, and
    /// use the offsets only until their next call.
    #[inline(always)]
    pub(super) unsafe fn advance(&mut self, z: i32) -> [u32; TILE_RADIUS + 1] {
        let phase = (z - self.corner[2] as i32 + self.tile.radius as i32) as u32 & 1;
        let threads = self.tile.width * self.tile.height;
        // SAFETY: once all threads have reached barrier 1, none still reads the free slot. Only the
        // issuers wait for that, so that the warps drift apart and some compute while others
        // load. None can get a plane ahead, since its next wait is for these copies.
        unsafe {
            while !has_landed(self.barrier(), phase) {}
            if self.warp < self.issuers {
                asm!("bar.sync 1, {};", in(reg32) threads, options(nostack));
                if z + 1 < self.end && elect() {
                    self.fetch_for(z + 1, self.free, 1);
                }
            } else {
                asm!("bar.arrive 1, {};", in(reg32) threads, options(nostack));
            }
        }
        self.free = self.after(self.free);
        let mut slot = self.free;
        array(
            #[inline(always)]
            |_| {
                let next = self.after(slot);
                core::mem::replace(&mut slot, next)
            },
        )
    }

    #[inline(always)]
    fn barrier(&self) -> u32 {
        memory::shared_base() + self.tile.barrier()
    }

    #[inline(always)]
    fn slot_bytes(&self) -> u32 {
        self.tile.inputs * self.tile.plane_bytes()
    }

    #[inline(always)]
    fn after(&self, slot: u32) -> u32 {
        let next = slot + self.slot_bytes();
        if next == self.tile.ring_bytes() {
            0
        } else {
            next
        }
    }

    /// Fetches what the plane `z` needs beyond the plane before: the inputs `radius` ahead, and the
    /// outputs. The barrier's phase ends when these, and `planes` of inputs in all, have landed.
    ///
    /// # Safety
    ///
    /// No thread may be reading the slot, or the outputs of two planes before.
    #[inline(always)]
    unsafe fn fetch_for(&self, z: i32, slot: u32, planes: u32) {
        let (tile, [x, y, start]) = (self.tile, self.corner);
        let mut bytes = planes * tile.inputs * tile.row_bytes() * tile.input_box()[1];
        // SAFETY: the caller's promise.
        unsafe {
            self.fetch_inputs(slot, z + tile.radius as i32);
            if z >= start as i32 {
                self.share(tile.outputs, |field| {
                    self.copy(tile.output(z, field), tile.inputs + field, [x, y, z as u32]);
                });
                bytes += tile.outputs * tile.output_bytes();
            }
            if self.warp == 0 {
                asm!(
                    "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
                    in(reg32) self.barrier(),
                    in(reg32) bytes,
                    options(nostack),
                );
            }
        }
    }

    /// # Safety
    ///
    /// No thread may be reading the slot.
    #[inline(always)]
    unsafe fn fetch_inputs(&self, slot: u32, z: i32) {
        let (tile, [x, y, _]) = (self.tile, self.corner);
        let z = (z + tile.radius as i32) as u32;
        // SAFETY: the caller's promise.
        self.share(tile.inputs, |field| unsafe {
            self.copy(slot + field * tile.plane_bytes(), field, [x, y, z]);
        });
    }

    /// Calls `copy` with this issuer's share of `count` fields.
    #[inline(always)]
    fn share(&self, count: u32, copy: impl Fn(u32)) {
        let mut field = self.warp;
        while field < count {
            copy(field);
            field += self.issuers;
        }
    }

    /// Starts to copy a box of a tensor map. What lies outside the map arrives as zeros.
    ///
    /// For a driver that lacks PTX 8.6, the host rewrites the destination to `shared::cluster`.
    ///
    /// # Safety
    ///
    /// No thread may be reading the `target`.
    #[inline(always)]
    unsafe fn copy(&self, target: u32, map: u32, [x, y, z]: [u32; 3]) {
        // SAFETY: the caller's promise, and the host's that the maps lie within the fields.
        unsafe {
            asm!(
                "cp.async.bulk.tensor.3d.shared::cta.global.mbarrier::complete_tx::bytes \
                 [{}], [{}, {{{}, {}, {}}}], [{}];",
                in(reg32) memory::shared_base() + target,
                in(reg64) constant!(PointConstant::TensorMaps, reg64: u64) + u64::from(map) * MAP_BYTES,
                in(reg32) x,
                in(reg32) y,
                in(reg32) z,
                in(reg32) self.barrier(),
                options(nostack),
            );
        }
    }
}

/// The `value` of the warp's first lane, which the driver's compiler then knows to be uniform.
#[inline(always)]
fn first_lane(value: u32) -> u32 {
    let result;
    // SAFETY: only registers are read and written.
    unsafe {
        asm!(
            "shfl.sync.idx.b32 {}, {}, 0, 31, -1;",
            out(reg32) result,
            in(reg32) value,
            options(nostack),
        );
    }
    result
}

/// Whether this is the one lane that acts for its warp. All lanes must make the call.
#[inline(always)]
fn elect() -> bool {
    let elected: u32;
    // SAFETY: only registers are written.
    unsafe {
        asm!(
            "{{ .reg .pred elected;",
            "elect.sync _|elected, -1;",
            "selp.u32 {}, 1, 0, elected; }}",
            out(reg32) elected,
            options(nostack),
        );
    }
    elected != 0
}

/// Waits a while for a phase of an `mbarrier` to end, and says whether it has.
///
/// # Safety
///
/// `barrier` must be the shared address of an initialised one.
#[inline(always)]
unsafe fn has_landed(barrier: u32, phase: u32) -> bool {
    let landed: u32;
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "{{ .reg .pred landed;",
            "mbarrier.try_wait.parity.shared::cta.b64 landed, [{barrier}], {phase};",
            "selp.u32 {landed}, 1, 0, landed; }}",
            barrier = in(reg32) barrier,
            phase = in(reg32) phase,
            landed = out(reg32) landed,
            options(nostack),
        );
    }
    landed != 0
}
