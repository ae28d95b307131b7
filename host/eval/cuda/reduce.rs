//! Launches folds over all axes or along one, and exact sums.
//!
//! A fold's launch depends on its layout alone, never on earlier launches or on the GPU, so its
//! result is the same from run to run.

use std::sync::Arc;

use ferrogrid_kernels::exact::{ExactSum, LIMBS};
use ferrogrid_kernels::expression::{AxisArgs, ReduceArgs, SHARED_SUM_WORDS, Traversal, WORDS};

use super::kernel::{Launch, kernel};
use super::plan::{Arranged, Variant};
use super::print::Entry;
use super::variants;
use crate::Result;
use crate::device::{Access, Buffer, Stream};
use crate::error::err;
use crate::expr::Lowered;

/// For a fold along an axis: the results that keep a GPU busy, and the least points that a part is
/// worth.
pub(in crate::eval) const AXIS_PARTS: (usize, usize) = (1 << 18, 1 << 8);

/// With this many points, the layout is compiled in.
const MANY_POINTS: usize = 1 << 21;

/// The range of the limit on blocks in a fold over all axes. Each leaves one partial state.
const BLOCKS: (usize, usize) = (1024, 4096);

/// The threads in a block of `reduce_axis`.
const AXIS_THREADS: usize = 256;

const WORD: usize = size_of::<u64>();

fn prepare<'g>(
    stream: &Stream,
    entry: Entry,
    lowered: Lowered<'g>,
) -> Result<(Launch, Traversal, Lowered<'g>)> {
    let mut arranged = Arranged::new(lowered);
    let (variant, special) = if arranged.lowered.points() >= MANY_POINTS {
        arranged.fold_rows();
        let slack = arranged.has_slack();
        let most_points = if entry == Entry::ExactSum {
            WORDS as u32
        } else {
            16
        };
        let variant = variants::for_reduction(&arranged, slack, most_points);
        (variant, Some(arranged.specialise(variant, slack)))
    } else {
        (Variant::GENERIC, None)
    };
    let kernel = kernel(stream, entry, &arranged.lowered, special.as_ref())?;
    // Every kernel can have 256 threads, however many registers the driver gives it.
    let (traversal, block) = arranged.traverse(variant, 256)?;
    let words = match entry {
        Entry::ExactSum => SHARED_SUM_WORDS,
        _ => arranged.lowered.program.terms.len() * block.iter().product::<u32>() as usize,
    };
    // An equal share for each block, large enough to outweigh its tree unless the GPU has room.
    let blocks = (arranged.lowered.points() >> 13).clamp(BLOCKS.0, BLOCKS.1) as u32;
    let share = traversal.block_count.div_ceil(blocks);
    let grid = [traversal.block_count.div_ceil(share), 1, 1];
    let launch = Launch {
        kernel,
        specialised: special.is_some(),
        grid,
        block,
        shared_bytes: (words * WORD) as u32,
    };
    Ok((launch, traversal, arranged.lowered))
}

/// Folds all points to some number of partial states, stored one word after another.
pub(in crate::eval) fn fold_blocks(
    stream: &Stream,
    lowered: Lowered<'_>,
) -> Result<(Arc<Buffer>, usize)> {
    let (launch, traversal, lowered) = prepare(stream, Entry::Reduce, lowered)?;
    let count = launch.grid[0] as usize;
    let partials = stream.scratch(count * lowered.program.terms.len() * WORD)?;
    let args = ReduceArgs {
        traversal,
        results: partials.ptr().cast(),
    };
    // SAFETY: the launch was prepared for this program, and the scratch has a place for each word
    // of each block.
    unsafe { launch.queue(stream, &args, &lowered) }?;
    Ok((partials, count))
}

/// The exact sum of the one term, an `f64`.
pub(in crate::eval) fn exact_sum(stream: &Stream, lowered: Lowered<'_>) -> Result<ExactSum> {
    let (launch, traversal, lowered) = prepare(stream, Entry::ExactSum, lowered)?;
    let (limbs, mailbox) = (stream.scratch(LIMBS * WORD)?, stream.mailbox(LIMBS * WORD)?);
    let args = ReduceArgs {
        traversal,
        results: limbs.ptr().cast(),
    };
    // SAFETY: the launch was prepared for this program. Both leases are aligned, hold the limbs
    // and are acquired on the stream, and the host reads the mailbox after waiting for it.
    unsafe {
        stream.fill(limbs.ptr(), 0, LIMBS * WORD)?;
        launch.queue(stream, &args, &lowered)?;
        stream.copy(mailbox.ptr(), limbs.ptr(), LIMBS * WORD)?;
        mailbox.acquire_host(Access::Read)?;
        Ok(mailbox.ptr().cast::<ExactSum>().read())
    }
}

/// How many neighbouring threads share `part` adjacent points, of `points` in all.
fn team_along_memory(part: usize, points: usize) -> usize {
    if part <= 16 {
        return 1;
    }
    // Many points a thread outweigh the merging, as long as enough threads are left to fill the GPU
    // and a team reads whole sectors.
    let each = (points >> 20).clamp(4, 16);
    1 << (part / each).max((part / 4).min(8)).ilog2()
}

/// How many threads share `part` points that lie far apart: enough to fill the block, and more
/// while each still gets 32 points.
fn team_across_memory(part: usize, results: usize) -> usize {
    (AXIS_THREADS / results.next_power_of_two()).max((part / 32).next_power_of_two().min(8))
}

/// Folds each `part` points of the first axis, and runs the stores at the part's number.
pub(in crate::eval) fn fold_axis(
    stream: &Stream,
    mut lowered: Lowered<'_>,
    part: usize,
) -> Result<()> {
    lowered.bindings.rank = lowered.bindings.rank.max(2);
    let shape = lowered.bindings.shape;
    let (results, parts): (usize, usize) =
        (shape[1..].iter().product(), shape[0].div_ceil(part).max(1));
    // Neighbouring threads take whichever axis is nearer in memory.
    let lengthwise = results == 1 || lowered.runs_along_first_axis();
    let team = match lengthwise {
        true => team_along_memory(part, lowered.points()),
        false => team_across_memory(part, results),
    };
    let team = team.min(AXIS_THREADS);
    let teams = AXIS_THREADS / team;
    let blocks = i32::try_from(results.div_ceil(teams)).map_err(|_| {
        err!(
            Limit,
            "{results} results need more than 2³¹ blocks: reduce them in parts"
        )
    })?;
    let launch = Launch {
        kernel: kernel(stream, Entry::ReduceAxis, &lowered, None)?,
        specialised: false,
        grid: [blocks.cast_unsigned(), parts as u32, 1],
        block: if lengthwise {
            [team, teams, 1]
        } else {
            [teams, team, 1]
        }
        .map(|n| n as u32),
        shared_bytes: (lowered.program.terms.len() * AXIS_THREADS * WORD) as u32,
    };
    let args = AxisArgs {
        shape: shape.map(|len| len as u64),
        results: results as u64,
        part: part as u64,
        shared_axis: (!lengthwise).into(),
    };
    // SAFETY: the kernel is this program's, the arguments describe its shape, and the outputs have
    // a place for each part.
    unsafe { launch.queue(stream, &args, &lowered) }
}
