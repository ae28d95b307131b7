//! Plans the launch of an assignment or a fold. Nothing here needs a GPU.
//!
//! A fold's plan depends on its layout alone, never on earlier launches or on the GPU, so its
//! result is the same from run to run.

use ferrogrid_kernels::expression::{AxisArgs, SHARED_SUM_WORDS, Traversal, WORDS};

use super::arranged::{Arranged, Variant};
use super::variants;
use crate::Result;
use crate::error::err;
use crate::expr::Lowered;
use crate::launch::{Blueprint, Entry, LaunchShape, Specialisation};

/// For a fold along an axis: the results that keep a GPU busy, and the least points that a part is
/// worth.
pub(in crate::eval) const AXIS_PARTS: (usize, usize) = (1 << 18, 1 << 8);

/// With this many points, a fold's layout is compiled in.
const MANY_POINTS: usize = 1 << 21;

/// The range of the limit on blocks in a fold over all axes. Each leaves one partial state.
const BLOCKS: (usize, usize) = (1024, 4096);

/// The threads in a block of `reduce_axis`.
const AXIS_THREADS: usize = 256;

pub(super) const WORD: usize = size_of::<u64>();

/// The launch of an assignment as `variant`, whose kernel can have `max_threads` in a block.
pub(super) fn assignment(
    arranged: &Arranged<'_>,
    variant: Variant,
    max_threads: u32,
) -> Result<(LaunchShape, Traversal)> {
    let (traversal, block) = arranged.traverse(variant, max_threads)?;
    // A square for each staged tap, with a spare word in each row.
    let square = block[0] * (block[0] + 1) * WORD as u32;
    let shape = LaunchShape {
        grid: [traversal.block_count, 1, 1],
        block,
        shared_bytes: arranged.staged_taps(variant).len() as u32 * square,
    };
    Ok((shape, traversal))
}

/// The kernel and the launch shape of one pass of a reduction.
pub(super) struct FoldPlan<'g> {
    entry: Entry,
    pub(super) lowered: Lowered<'g>,
    pub(super) special: Option<Specialisation>,
    pub(super) shape: LaunchShape,
}

impl<'g> FoldPlan<'g> {
    pub(super) fn blueprint(&self) -> Blueprint<'_> {
        Blueprint::program(self.entry, &self.lowered, &self.special)
    }

    /// For `Reduce` or `ExactSum`.
    pub(super) fn over_all(entry: Entry, lowered: Lowered<'g>) -> Result<(Self, Traversal)> {
        let (mut arranged, mut variant) = (Arranged::new(lowered), Variant::GENERIC);
        let is_exact = entry == Entry::ExactSum;
        if arranged.lowered.points() >= MANY_POINTS {
            arranged = arranged.specialise();
            variant = variants::for_reduction(&arranged, if is_exact { WORDS as u32 } else { 16 });
        }
        // Every kernel can have 256 threads, however many registers the driver gives it.
        let (traversal, block) = arranged.traverse(variant, 256)?;
        let words = match is_exact {
            true => SHARED_SUM_WORDS,
            false => arranged.lowered.program.terms.len() * block.iter().product::<u32>() as usize,
        };
        // Each launched block folds an equal share of the traversal's blocks. That is at least 2¹³
        // points, beside which merging its threads is cheap, unless the GPU would be left idle.
        let blocks = (arranged.lowered.points() >> 13).clamp(BLOCKS.0, BLOCKS.1) as u32;
        let share = traversal.block_count.div_ceil(blocks);
        let plan = Self {
            entry,
            special: arranged.specialisation(variant),
            lowered: arranged.lowered,
            shape: LaunchShape {
                grid: [traversal.block_count.div_ceil(share), 1, 1],
                block,
                shared_bytes: (words * WORD) as u32,
            },
        };
        Ok((plan, traversal))
    }

    /// For folding each `part` points of the first axis.
    pub(super) fn along_first_axis(
        mut lowered: Lowered<'g>,
        part: usize,
    ) -> Result<(Self, AxisArgs)> {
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
        let [x, y] = if lengthwise {
            [team, teams]
        } else {
            [teams, team]
        };
        let plan = Self {
            entry: Entry::ReduceAxis,
            special: None,
            shape: LaunchShape {
                grid: [blocks.cast_unsigned(), parts as u32, 1],
                block: [x as u32, y as u32, 1],
                shared_bytes: (lowered.program.terms.len() * AXIS_THREADS * WORD) as u32,
            },
            lowered,
        };
        let args = AxisArgs {
            shape: shape.map(|len| len as u64),
            results: results as u64,
            part: part as u64,
            shared_axis: (!lengthwise).into(),
        };
        Ok((plan, args))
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
