//! The kernel that sweeps a flow of several stages over a box.
//!
//! A block takes a *tile* of each plane in a chunk of z, and a thread takes a few rows of one column.
//! In each *turn* every stage computes one plane, each a fixed number of planes ahead of the outputs.
//! A thread keeps its own earlier planes in registers, and finds its neighbours' in shared memory, of
//! which one half is read while the other is written. So a turn needs one barrier. Each stage leaves a
//! wider *rim* of the tile wrong, and only the *core* within is stored.

use crate::expression::Divisor;

/// The name of the entry.
pub const ENTRY: &str = "sweep";

/// The parameter of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sweep {
    /// The first position that is stored.
    pub start: [i32; 3],
    /// The one after the last.
    pub end: [i32; 3],
    /// The points of a block's core along x and y, and its planes.
    pub core: [i32; 3],
    /// The points of a tile before its core, and the turns before its first plane.
    pub rim: [i32; 3],
    /// Along each axis, the first and the last position of a thread at which it meets no wall.
    pub clear: [[i32; 2]; 3],
    /// The tiles along x.
    pub tiles_x: Divisor,
    /// The tiles along y of a band. Blocks take all chunks of one band before the next, so that they
    /// find the planes which they share in the cache.
    pub band: u32,
    /// The address of a [`Clock`](crate::clock::Clock) that can halt it, or 0.
    pub clock: usize,
}

#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
mod entry {
    use super::Sweep;
    use crate::clock::Clock;
    use crate::holes::{SweepConstant, SweepPart, constant, hole_marker};
    use crate::{arch, entry};

    /// Runs a [`SweepPart`].
    macro_rules! part {
        ($name:ident, $copy:literal, $thread:expr, $at:expr, $left:expr, $rows:expr) => {{
            const _: SweepPart = SweepPart::$name;
            core::arch::asm!(
                concat!(hole_marker!(), " ", stringify!($name), " {} {} {} {} {} {} {} ", $copy, ";"),
                in(reg32) $thread,
                in(reg32) $at[0],
                in(reg32) $at[1],
                in(reg32) $at[2],
                in(reg32) $left,
                in(reg32) $rows[0],
                in(reg32) $rows[1],
                options(nostack),
            )
        }};
    }

    /// The column of this thread, and its place along y. The first threads may take the columns of the
    /// core, so that a warp stores whole lines. The other columns follow, and then threads that only fill a warp.
    #[inline(always)]
    fn place_in_tile(sweep: &Sweep) -> [u32; 2] {
        let (width, height) = (
            constant!(SweepConstant::Width),
            constant!(SweepConstant::Height),
        );
        let (core, thread) = (constant!(SweepConstant::Core), arch::thread_idx()[0]);
        let split = |number: u32, len: u32| [number % len.max(1), number / len.max(1)];
        let before = sweep.rim[0] as u32;
        if thread < core * height {
            let [column, row] = split(thread, core);
            [before + column, row]
        } else if thread < width * height {
            let [column, row] = split(thread - core * height, width - core);
            [
                if column < before {
                    column
                } else {
                    column + core
                },
                row,
            ]
        } else {
            split(thread, width)
        }
    }

    entry!(sweep, |sweep: &Sweep| {
        // SAFETY: the host gives the address of a clock, or 0.
        if unsafe { Clock::is_halted(sweep.clock) } {
            return;
        }
        let ([in_band, chunk, band], [column, row]) = (arch::block_idx(), place_in_tile(sweep));
        let (tile_y, tile_x) = sweep.tiles_x.split(in_band);
        let block = [tile_x, band * sweep.band + tile_y, chunk];
        let first = |axis: usize| sweep.start[axis] + block[axis] as i32 * sweep.core[axis];
        let end = |axis: usize| (first(axis) + sweep.core[axis]).min(sweep.end[axis]);
        if first(1) >= sweep.end[1] {
            return;
        }
        let thread = row * constant!(SweepConstant::Width) + column;
        let x = first(0) - sweep.rim[0] + column as i32;
        let y = first(1) - sweep.rim[1] + (row * constant!(SweepConstant::Rows)) as i32;
        let mut z = first(2) - sweep.rim[2];

        let is_in_core = first(0) <= x && x < end(0);
        let rows_end = if is_in_core { end(1) - y } else { 0 };
        let is_clear =
            |axis: usize, at: i32| sweep.clear[axis][0] <= at && at <= sweep.clear[axis][1];
        let is_warp_clear = arch::in_whole_warp(is_clear(0, x) && is_clear(1, y));
        let (has_walls, [first_clear, last_clear]) =
            (constant!(SweepConstant::HasWalls) != 0, sweep.clear[2]);
        // The planes at which a whole round of turns can start and meet no wall.
        let copies = constant!(SweepConstant::Copies);
        let last_clear = last_clear.saturating_sub(copies as i32 - 1);
        // Takes rounds of turns until one ends beyond the plane `last`. Registers pass from one turn to
        // the next by their names alone, but are all copied wherever the loop can be left or can choose.
        macro_rules! turns {
            ($name:ident, $last:expr) => {{
                let last = $last;
                loop {
                    turns!($name; 1);
                    turns!($name; 2);
                    turns!($name; 3);
                    if has_walls && z > last {
                        break;
                    }
                }
            }};
            ($name:ident; $copy:literal) => {
                if $copy <= copies {
                    let rows = [first(1) - y, if z < first(2) { 0 } else { rows_end }];
                    part!($name, $copy, thread, [x, y, z], end(2) - z, rows);
                    z += 1;
                    // With a branch before it, the barrier does not wait for the loads of the next turn.
                    if z >= end(2) {
                        return;
                    }
                    if constant!(SweepConstant::Shares) != 0 {
                        arch::barrier_of_warps();
                    }
                }
            };
        }
        // SAFETY: the host prints loads that are valid at any position, and stores to the rows that
        // it is given. Those lie in the box, and are this thread's alone. Shared memory is read only
        // in the turn after it was written, and every warp takes the same turns.
        unsafe {
            part!(Prime, 1, thread, [x, y, z], 0, [0, 0]);
            loop {
                if !has_walls || (is_warp_clear && first_clear <= z && z <= last_clear) {
                    turns!(Turn, last_clear);
                } else {
                    let gets_clear = is_warp_clear && z < first_clear;
                    turns!(
                        TurnAtWalls,
                        if gets_clear {
                            first_clear - 1
                        } else {
                            i32::MAX
                        }
                    );
                }
            }
        }
    });
}
