//! The kernel that stores an expression whose inputs are contiguous along y, and its outputs along
//! x. A block turns one square of those inputs over in shared memory, so that both are accessed in
//! whole cache lines.

use super::hole::{self, Indices, for_each_word};
use super::traverse::locate;
use crate::clock::Clock;
use crate::expression::{Traversal, WORDS};
use crate::holes::{ProgramConstant, constant};
use crate::{arch, entry};

entry!(assign_crossed, |traversal: &Traversal| {
    // SAFETY: the host gives the address of a clock, or 0.
    if unsafe { Clock::is_halted(traversal.clock) } {
        return;
    }
    let block = locate(traversal, arch::block_idx()[0]).map(i64::from);
    let ([lane, row, _], [side, rows, _]) = (arch::thread_idx(), arch::block_dim());
    let corner = [0, 1].map(|axis| block[axis] * i64::from(side));
    // The last point of the square that lies within the box.
    let last =
        [0, 1].map(|axis| (traversal.extent[axis] - corner[axis]).min(side.into()) as u32 - 1);
    let point = |x: u32, y: u32| -> Indices {
        let mut at = block;
        (at[0], at[1]) = (corner[0] + i64::from(x), corner[1] + i64::from(y));
        at
    };
    // The spare slot in each row puts a column into distinct banks.
    let slot = |x: u32, y: u32, w: usize| (w as u32 * side + y) * (side + 1) + x;
    let (mut words, turns) = ([0; WORDS], constant!(ProgramConstant::TileY));

    for x in (0..turns).map(|turn| row + turn * rows) {
        // Points past the box read its edge. With no branch, all the loads are in flight at once.
        let at = point(x.min(last[0]), lane.min(last[1]));
        // SAFETY: the point is within the box, and fetching stores nothing. The host provides a
        // square of slots for each word, of which each thread writes its own.
        unsafe {
            hole::fetch(&mut words, &at, [0, 1]);
            for_each_word!(|w| arch::set_shared_word(slot(x, lane, w), words[w]));
        }
    }
    arch::barrier();
    for y in (0..turns).map(|turn| row + turn * rows) {
        if lane <= last[0] && y <= last[1] {
            // SAFETY: every slot was written before the barrier. The point is within the box, and
            // belongs to this thread.
            unsafe {
                for_each_word!(|w| words[w] = arch::shared_word(slot(lane, y, w)));
                hole::finish(&mut words, &point(lane, y), [0, 1]);
            }
        }
    }
});
