//! The kernels that fold an expression, over all axes or along one.
//!
//! Which thread folds which point, and in what order, depends only on the launch's shape. So a
//! result is the same from run to run.

use super::hole::{self, Indices, Words, for_each_word};
use super::traverse::visit;
use crate::expression::{AxisArgs, RANK, ReduceArgs, WORDS};
use crate::holes::{ProgramConstant, constant};
use crate::{arch, entry};

/// This thread's number within its block, and the block's size.
#[inline(always)]
pub fn place_in_block() -> (u32, u32) {
    let ([x, y, z], [nx, ny, nz]) = (arch::thread_idx(), arch::block_dim());
    (x + nx * (y + ny * z), nx * ny * nz)
}

/// Folds the points of all the traversal's blocks that fall to this block of the launch.
///
/// # Safety
///
/// As for [`visit`].
#[inline(always)]
pub unsafe fn visit_share(args: &ReduceArgs, words: &mut Words, mut after: impl FnMut(&Words)) {
    let mut block = arch::block_idx()[0];
    while block < args.traversal.block_count {
        // SAFETY: the launch's blocks take distinct block numbers.
        unsafe { visit(&args.traversal, block, words, &mut after) };
        block += arch::grid_dim()[0];
    }
}

/// Merges the states of a team of `count` threads that are `gap` apart into its member 0.
///
/// # Safety
///
/// The whole block must call it, with dynamic shared memory for the words of every thread.
#[inline(always)]
unsafe fn merge_team(words: &mut Words, member: u32, count: u32, gap: u32) {
    let (thread, threads) = place_in_block();
    let shared = arch::dynamic_shared().cast::<u64>();
    let slot = |thread: u32, w: usize| shared.wrapping_add(w * threads as usize + thread as usize);
    let mut half = count.next_power_of_two() / 2;
    while half > 0 {
        if (half..2 * half).contains(&member) {
            // SAFETY: each thread writes its own slots, once.
            for_each_word!(|w| unsafe { slot(thread, w).write(words[w]) });
        }
        arch::barrier();
        if member < half && member + half < count {
            let mut other = [0; WORDS];
            // SAFETY: that member wrote its slots before the barrier.
            for_each_word!(|w| other[w] = unsafe { slot(thread + half * gap, w).read() });
            hole::merge(words, &other);
        }
        half /= 2;
    }
}

entry!(reduce, |args: &ReduceArgs| {
    let mut words = hole::identity();
    let (thread, threads) = place_in_block();
    // SAFETY: the host planned the traversal, the shared memory and the results for this launch.
    unsafe {
        visit_share(args, &mut words, |_| {});
        merge_team(&mut words, thread, threads, 1);
        if thread == 0 {
            let (block, blocks) = (arch::block_idx()[0] as usize, arch::grid_dim()[0] as usize);
            for_each_word!(|w| args.results.add(w * blocks + block).write(words[w]));
        }
    }
});

/// The point of result number `result`, at index 0 of the folded axis.
#[inline(always)]
fn locate(shape: &[u64; RANK], mut result: u64) -> Indices {
    let rank = constant!(ProgramConstant::Rank);
    let mut take = |axis: usize| {
        let index;
        (result, index) = match shape[axis] {
            len if axis as u32 + 1 < rank && len != 0 => (result / len, result % len),
            _ => (0, result),
        };
        index as i64
    };
    [0, take(1), take(2), take(3), take(4), take(5), take(6)]
}

entry!(reduce_axis, |args: &AxisArgs| {
    let ([x, y, _], [nx, ny, _]) = (arch::thread_idx(), arch::block_dim());
    let [block, part, _] = arch::block_idx();
    let (member, count, gap, team, teams) = match args.shared_axis {
        0 => (x, nx, 1, y, ny),
        _ => (y, ny, nx, x, nx),
    };
    let result = u64::from(block) * u64::from(teams) + u64::from(team);
    let mut at = locate(&args.shape, result);
    let mut words = hole::identity();
    let (start, step) = (u64::from(part) * args.part, i64::from(count));
    let end = if result < args.results {
        args.shape[0].min(start + args.part) as i64
    } else {
        0
    };
    at[0] = start as i64 + i64::from(member);
    let mut fold = |at: &mut Indices| {
        // SAFETY: the loops below keep the point within the shape, and folding stores nothing.
        unsafe { hole::tile(&mut words, at, [0, 1]) };
        at[0] += step;
    };
    // Four points with no branch between them keep four loads in flight.
    while constant!(ProgramConstant::Unrolls) != 0 && at[0] + 3 * step < end {
        fold(&mut at);
        fold(&mut at);
        fold(&mut at);
        fold(&mut at);
    }
    while at[0] < end {
        fold(&mut at);
    }
    // SAFETY: no thread has returned, and one thread stores each part of each result.
    unsafe {
        merge_team(&mut words, member, count, gap);
        if member == 0 && result < args.results {
            at[0] = part.into();
            hole::store(&mut words, &at, [0, 1]);
        }
    }
});
