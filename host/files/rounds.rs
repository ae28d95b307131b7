//! Which rank reads or writes which stretch of a file, and when. Nothing here communicates.
//!
//! A rank's part of an array lies in its file as many short runs if the fast axes are split, and
//! file systems serve short runs slowly. So the ranks that together have long runs form a *team*.
//! In each *round* a team takes the next box of its points, in which every member has a share of
//! about the same size, and deals it out again as one *stretch* of the file for each member.
//!
//! Axes are in the order of the file, the fastest first.

use std::array;

use rustc_hash::FxHashMap;

use crate::tensor::{Block, MAX_RANK};

/// Ranks trade points until the runs that they have are this long.
const SHORTEST_RUN_BYTES: usize = 1 << 20;
/// A rank holds a few copies of this much at a time.
const STRETCH_BYTES: usize = 4 << 20;

/// The rounds in which an array goes to or from its file.
pub(super) struct Rounds {
    /// By rank.
    members: Vec<Member>,
    /// The same for all ranks. Teams that finish sooner have empty boxes in the last rounds.
    pub count: usize,
    /// False if each rank is a team by itself, so that its shares are its stretches.
    pub trades: bool,
}

struct Member {
    part: Block,
    /// The team's points, cut into stretches.
    stretches: Tiling,
    /// The [grid](Tiling::grid) of `stretches`, cut into those of each round.
    batches: Tiling,
    /// Which stretch of each round is this rank's.
    place: usize,
}

impl Rounds {
    /// For an array of `shape`, of which each rank has one of `parts`.
    pub fn new(shape: &[usize], parts: &[Block], point_bytes: usize) -> Self {
        let whole = Block::of_shape(shape);
        let runs_are_long = |&axis: &usize| {
            let inner_bytes = shape[..axis].iter().product::<usize>() * point_bytes;
            let mut parts = parts.iter().filter(|part| !part.is_empty());
            parts.all(|part| inner_bytes * part.shape[axis] >= SHORTEST_RUN_BYTES)
        };
        // A team has the whole of the axes before this one.
        let first_kept = (0..shape.len()).find(runs_are_long).unwrap_or(MAX_RANK);
        let of_team = |part: &Block| {
            let range = |axis| if axis < first_kept { &whole } else { part }.range(axis);
            Block::from_iter((0..MAX_RANK).map(range))
        };

        let mut team_sizes = FxHashMap::default();
        let mut enrol = |Block { start, shape }| {
            let size = team_sizes.entry((start, shape)).or_insert(0);
            *size += 1;
            *size - 1
        };
        let places = Vec::from_iter(parts.iter().map(|part| enrol(of_team(part))));
        let member = |(&part, place): (&Block, usize)| {
            let points = of_team(&part);
            // A stretch must end where its team's run does.
            let split = (0..MAX_RANK).find(|&axis| points.shape[axis] != whole.shape[axis]);
            let stretches = Tiling::new(points, STRETCH_BYTES / point_bytes, split);
            let team_size = team_sizes[&(points.start, points.shape)];
            Member {
                part,
                batches: Tiling::new(stretches.grid(), team_size, None),
                stretches,
                place,
            }
        };
        let members = Vec::from_iter(parts.iter().zip(places).map(member));
        let counts = members.iter().map(|member| member.batches.grid().len());
        Self {
            count: counts.max().unwrap_or(0),
            trades: team_sizes.len() < parts.len(),
            members,
        }
    }

    /// The points of its own part that `rank` gives or gets in `round`.
    pub fn share(&self, round: usize, rank: usize) -> Block {
        let Member {
            part,
            stretches,
            batches,
            ..
        } = &self.members[rank];
        let batch = batches.tile(round);
        batch.map_or(nothing(), |batch| part.intersect(stretches.cover(batch)))
    }

    /// The points that `rank` reads or writes in `round`, which follow each other in the file.
    pub fn stretch(&self, round: usize, rank: usize) -> Block {
        let Member {
            stretches,
            batches,
            place,
            ..
        } = &self.members[rank];
        let tile = batches
            .tile(round)
            .and_then(|batch| nth_point(batch, *place));
        tile.map_or(nothing(), |tile| stretches.cover(tile))
    }
}

/// A box cut into tiles, which are whole along the axes before `axis` and one point thick along
/// those after it.
struct Tiling {
    block: Block,
    axis: usize,
    /// The number of tiles along `axis`. Their lengths differ by at most 1.
    cuts: usize,
}

impl Tiling {
    /// Tiles of at most `points` points, or of one, that are one point thick after `last_axis`.
    fn new(block: Block, points: usize, last_axis: Option<usize>) -> Self {
        let (mut axis, mut room) = (0, points.max(1));
        while axis < last_axis.unwrap_or(MAX_RANK - 1) && (1..=room).contains(&block.shape[axis]) {
            room /= block.shape[axis];
            axis += 1;
        }
        Self {
            block,
            axis,
            cuts: block.shape[axis].div_ceil(room),
        }
    }

    /// A box with one point for each tile.
    fn grid(&self) -> Block {
        let mut shape = self.block.shape;
        shape[..self.axis].fill(1);
        shape[self.axis] = self.cuts;
        Block::of_shape(&shape)
    }

    /// The points of the tiles in a box of the [grid](Self::grid).
    fn cover(&self, tiles: Block) -> Block {
        let Block { start, shape } = self.block;
        let (each, extra) = (shape[self.axis] / self.cuts, shape[self.axis] % self.cuts);
        let range = |axis: usize| {
            let edge = |tile: usize| match axis == self.axis {
                true => start[axis] + tile * each + tile.min(extra),
                false => start[axis] + tile,
            };
            match axis < self.axis {
                true => self.block.range(axis),
                false => edge(tiles.start[axis])..edge(tiles.end(axis)),
            }
        };
        (0..MAX_RANK).map(range).collect()
    }

    fn tile(&self, index: usize) -> Option<Block> {
        nth_point(self.grid(), index).map(|tile| self.cover(tile))
    }
}

/// The point `index` of `block`, counted with the first axis fastest.
fn nth_point(block: Block, mut index: usize) -> Option<Block> {
    (index < block.len()).then(|| {
        let start: [usize; MAX_RANK] = array::from_fn(|axis| {
            let along = index % block.shape[axis];
            index /= block.shape[axis];
            block.start[axis] + along
        });
        Block::new(&start, &[])
    })
}

/// A box that is empty under any order of its axes.
fn nothing() -> Block {
    Block::of_shape(&[0])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::Partition;

    /// Checks that the stretches tile the file, that each round's shares are the points of its
    /// stretches, and that no rank holds much. Returns the stretches' lengths in bytes.
    fn stretches(shape: [usize; 3], parts: [usize; 3], point_bytes: usize) -> Vec<usize> {
        let ranks = 0..parts.iter().product();
        let partition = Partition::new(parts.to_vec(), vec![false; 3]);
        let part = |rank| (0..3).map(|a| partition.share(rank, a, shape[a])).collect();
        let parts: Vec<Block> = ranks.clone().map(part).collect();
        let rounds = Rounds::new(&shape, &parts, point_bytes);

        let position = |[i, j, k]: [usize; 3]| i + shape[0] * (j + shape[1] * k);
        let mut runs = Vec::new();
        for round in 0..rounds.count {
            let shares = Vec::from_iter(ranks.clone().map(|rank| rounds.share(round, rank)));
            let mut unclaimed: usize = shares.iter().map(Block::len).sum();
            for rank in ranks.clone() {
                let (share, stretch) = (shares[rank], rounds.stretch(round, rank));
                assert!(share.len() * point_bytes <= 2 * STRETCH_BYTES);
                assert!(rounds.trades || share.len() == stretch.len());
                let given = shares.iter().map(|share| stretch.intersect(*share).len());
                assert_eq!(given.sum::<usize>(), stretch.len());
                unclaimed -= stretch.len();
                if !stretch.is_empty() {
                    let first = position([0, 1, 2].map(|a| stretch.start[a]));
                    let last = position([0, 1, 2].map(|a| stretch.end(a) - 1));
                    assert_eq!(last + 1 - first, stretch.len());
                    runs.push((first, stretch.len()));
                }
            }
            assert_eq!(unclaimed, 0);
        }
        runs.sort_unstable();
        let end = runs.iter().try_fold(0, |next, &(first, len)| {
            (first == next).then_some(next + len)
        });
        assert_eq!(end, Some(shape.iter().product()));
        Vec::from_iter(runs.iter().map(|(_, len)| len * point_bytes))
    }

    #[test]
    fn sixty_four_ranks_write_64_gib_in_calls_of_4_mib() {
        // With one call for each row of each rank, there would be 4 × 2048² = 16.8 million.
        let lengths = stretches([2048; 3], [4; 3], 8);
        assert_eq!(lengths, vec![4 << 20; 16_384]);
    }

    #[test]
    fn stretches_are_long_and_bounded_in_any_split() {
        let shapes = [
            [301, 257, 129],
            [1_000_003, 9, 7],
            [7, 9, 1_000_003],
            [8, 600_001, 7],
        ];
        for shape in shapes {
            for parts in [
                [1, 1, 1],
                [7, 1, 1],
                [1, 7, 1],
                [1, 1, 7],
                [3, 2, 1],
                [2, 3, 5],
            ] {
                for point_bytes in [1, 8, 48] {
                    let lengths = stretches(shape, parts, point_bytes);
                    assert!(
                        lengths.iter().all(|len| (1 << 20..=4 << 20).contains(len)),
                        "{shape:?} over {parts:?}: {lengths:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_small_array_is_one_stretch_and_an_empty_one_is_none() {
        assert_eq!(stretches([11, 9, 8], [3, 2, 2], 4), [11 * 9 * 8 * 4]);
        assert_eq!(stretches([5, 0, 3], [1; 3], 4), [0; 0]);
    }
}
