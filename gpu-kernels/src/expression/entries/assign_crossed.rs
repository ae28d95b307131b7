//! The kernel that stores an expression whose inputs are contiguous along y, and its outputs along
//! x. A block turns one square of those inputs over in shared memory, so that both are accessed in
//! whole cache lines.

use super::hole::{self, Point, constant, for_each_word};
use super::traverse::locate;
use crate::expression::{Traversal, WORDS};
use crate::{arch, entry};

entry!(assign_crossed, |traversal: &Traversal| {
    let block = locate(traversal, arch::block_idx()[0]).map(i64::from);
    let ([lane, row, _], [side, rows, _]) = (arch::thread_idx(), arch::block_dim());
    let [nx, ny, _] = traversal.extent;
    let point = |x: u32, y: u32| -> Point {
        let mut at = block;
        at[0] = block[0] * i64::from(side) + i64::from(x);
        at[1] = block[1] * i64::from(side) + i64::from(y);
        at
    };
    // The spare slot in each row puts a column into distinct banks.
    let slot = |x: u32, y: u32, w: usize| {
        let index = (w as u32 * side + y) * (side + 1) + x;
        arch::dynamic_shared()
            .cast::<u64>()
            .wrapping_add(index as usize)
    };
    let (mut words, turns) = ([0; WORDS], constant!("tile_y"));

    for x in (0..turns).map(|turn| row + turn * rows) {
        // Points past the box read its edge. With no branch, all the loads are in flight at once.
        let mut at = point(x, lane);
        (at[0], at[1]) = (at[0].min(nx - 1), at[1].min(ny - 1));
        // SAFETY: the point is within the box, and fetching stores nothing. The host provides a
        // square of slots for each word, of which each thread writes its own.
        unsafe {
            hole::fetch(&mut words, &at, [0, 1]);
            for_each_word!(|w| slot(x, lane, w).write(words[w]));
        }
    }
    arch::barrier();
    for y in (0..turns).map(|turn| row + turn * rows) {
        let at = point(lane, y);
        if at[0] < nx && at[1] < ny {
            // SAFETY: every slot was written before the barrier. The point is within the box, and
            // belongs to this thread.
            unsafe {
                for_each_word!(|w| words[w] = slot(lane, y, w).read());
                hole::finish(&mut words, &at, [0, 1]);
            }
        }
    }
});
