//! Turns routes into the tables of the pack kernel.
//!
//! A message holds its fields in turn, a field its boxes in turn, and a box its points with the
//! first axis fastest. That does not depend on any rank's strides.

use bytemuck::Zeroable;
use ferrogrid_kernels::pack::{BASES, BLOCK_WORDS, MAX_SPAN, Piece, PieceAxis};
use rustc_hash::FxHashMap;

use super::arrays::{ArrayFormat, Parcel};
use super::routes::{FROM, TO};
use crate::tensor::{Block, SECTOR_BYTES};

/// The base pointer of a launch that is the buffer of messages. The others are for arrays.
pub(super) const MESSAGES: usize = BASES - 1;

/// The bytes before the first message and after the last, which may be read into the padding of rows.
pub(super) const MARGIN: usize = 256;

#[derive(Default)]
pub(super) struct Table {
    pub pieces: Vec<Piece>,
    pub owners: Vec<u32>,
}

/// One end of a copy, in bytes.
struct End {
    base: usize,
    offset: i64,
    strides: Vec<i64>,
}

/// The copy of one box.
struct Move {
    field: usize,
    ends: [End; 2],
    /// The end whose memory it follows, which is an array.
    leader: usize,
    /// In its array: the destination, if that is one.
    block: Block,
}

/// An axis of a copy: its extent, and the strides of its two ends.
type Run = (usize, [i64; 2]);

impl ArrayFormat {
    /// The fields that one launch has base pointers for.
    pub fn fields_per_launch(&self) -> usize {
        MESSAGES / self.ends.max(1)
    }

    /// The tables that fill the messages with `cargo`, one for each launch.
    pub fn packing(&self, cargo: &[Parcel]) -> Vec<Table> {
        self.tables(self.moves(cargo, FROM).collect())
    }

    /// The tables that fill the destinations, from messages and from the rank's own sources.
    pub fn unpacking(&self, cargo: &[Parcel]) -> Vec<Table> {
        let own = self.routes.iter().enumerate().flat_map(|(field, routes)| {
            routes.own.iter().map(move |boxes| Move {
                field,
                ends: [FROM, TO].map(|end| self.in_array(field, end, &boxes[end])),
                leader: FROM,
                block: boxes[TO],
            })
        });
        self.tables(
            self.moves(cargo, TO)
                .chain(own)
                .map(|one| self.spilled(one))
                .collect(),
        )
    }

    /// Those between one end of the fields and the messages, which follow each other in one buffer.
    fn moves(&self, cargo: &[Parcel], end: usize) -> impl Iterator<Item = Move> {
        let mut offset = MARGIN as i64;
        cargo.iter().map(move |&Parcel { field, block, .. }| {
            let bytes =
                |axes| (block.shape[..axes].iter().product::<usize>() * self.element_bytes) as i64;
            let message = End {
                base: MESSAGES,
                offset,
                strides: (0..self.axes).map(bytes).collect(),
            };
            offset += bytes(self.axes);
            let mut ends = [self.in_array(field, end, &block), message];
            ends.swap(FROM, end);
            Move {
                field,
                ends,
                leader: end,
                block,
            }
        })
    }

    /// Lets a copy to the ghosts at an end of rows run on into their padding, so that it writes whole sectors. Memory must read
    /// a sector before it can write a part of it, which would add half to the time of these copies.
    fn spilled(&self, mut one: Move) -> Move {
        let Some((points, ghosts)) = self.routes[one.field].padded_rows else {
            return one;
        };
        let sector = SECTOR_BYTES / self.element_bytes;
        let (width, pitch) = (
            ghosts.next_multiple_of(sector),
            self.strides[one.field * self.axes + 1],
        );
        let fits = points.is_multiple_of(sector)
            && width <= points
            && (points + 2 * width) as isize <= pitch;
        if fits
            && one.block.shape[0] == ghosts
            && [0, ghosts + points].contains(&one.block.start[0])
        {
            let back = usize::from(one.block.start[0] == 0) * (width - ghosts) * self.element_bytes;
            one.ends
                .iter_mut()
                .for_each(|end| end.offset -= back as i64);
            one.block.shape[0] = width;
        }
        one
    }

    /// The two ends of the same rows go as one copy: memory serves such short runs far faster when they share its pages.
    fn tables(&self, moves: Vec<Move>) -> Vec<Table> {
        let launches = self.fields().div_ceil(self.fields_per_launch());
        let mut tables = Vec::from_iter((0..launches).map(|_| Table::default()));
        let (mut pairs, mut single) = (
            Vec::<(&Move, Option<&Move>)>::new(),
            FxHashMap::<_, usize>::default(),
        );
        for one in &moves {
            let mut rows = one.block;
            rows.start[0] = 0;
            let key = (
                one.field,
                rows,
                one.ends.each_ref().map(|end| (end.base, &end.strides)),
            );
            match single.remove(&key) {
                Some(place) => pairs[place].1 = Some(one),
                None => {
                    single.insert(key, pairs.len());
                    pairs.push((one, None));
                }
            }
        }
        for (one, other) in pairs {
            let across = other.map(|other| {
                (
                    2,
                    [FROM, TO].map(|end| other.ends[end].offset - one.ends[end].offset),
                )
            });
            tables[one.field / self.fields_per_launch()].push(
                &one.ends,
                self.runs(&one.block, &one.ends, one.leader, across),
            );
        }
        tables
    }

    /// Where `block` lies in the source or the destination of `field`.
    fn in_array(&self, field: usize, end: usize, block: &Block) -> End {
        let array = field * self.ends + end % self.ends;
        let strides = &self.strides[array * self.axes..][..self.axes];
        // The stride of an axis of length 1 is never used, and may be anything.
        let bytes = |&stride: &isize| (stride as i64).wrapping_mul(self.element_bytes as i64);
        let strides: Vec<i64> = strides.iter().map(bytes).collect();
        let runs = block.start.iter().zip(&strides);
        End {
            base: array % (self.fields_per_launch() * self.ends),
            offset: runs.map(|(&index, stride)| index as i64 * stride).sum(),
            strides,
        }
    }

    /// The fewest axes that cover a box, in the memory order of the end `leader`. `extra` goes
    /// just outside the rows.
    fn runs(&self, block: &Block, ends: &[End; 2], leader: usize, extra: Option<Run>) -> Vec<Run> {
        let strides = |axis: usize| ends.each_ref().map(|end| end.strides[axis]);
        let mut runs =
            Vec::from_iter((0..self.axes).map(|axis| (block.shape[axis], strides(axis))));
        runs.sort_by_key(|(_, strides)| strides[leader].unsigned_abs());
        if let Some(extra) = extra {
            runs.insert(1, extra);
        }

        let mut merged = vec![(
            self.element_bytes / self.word_bytes,
            [self.word_bytes as i64; 2],
        )];
        for (extent, strides) in runs.into_iter().filter(|&(extent, _)| extent > 1) {
            match merged.last_mut() {
                Some(inner) if inner.0 == 1 => *inner = (extent, strides),
                Some(inner) if inner.1.map(|s| s * inner.0 as i64) == strides => inner.0 *= extent,
                _ => merged.push((extent, strides)),
            }
        }
        merged
    }
}

impl Table {
    fn push(&mut self, ends: &[End; 2], runs: Vec<Run>) {
        let bases = ends.each_ref().map(|end| end.base as u16);
        self.push_within(MAX_SPAN, bases, ends.each_ref().map(|end| end.offset), runs);
    }

    /// Adds a copy, halving it until no piece spans more than `limit` bytes.
    fn push_within(&mut self, limit: u64, bases: [u16; 2], offsets: [i64; 2], mut runs: Vec<Run>) {
        let span = |&(extent, [from, to]): &Run| {
            (extent as u64 - 1) * from.unsigned_abs().max(to.unsigned_abs())
        };
        if runs.iter().map(span).sum::<u64>() > limit
            && let Some(outer) = (0..runs.len()).max_by_key(|&axis| span(&runs[axis]))
        {
            let (extent, strides) = runs[outer];
            runs[outer].0 = extent / 2;
            self.push_within(limit, bases, offsets, runs.clone());
            runs[outer].0 = extent - extent / 2;
            let offsets = [0, 1].map(|side| offsets[side] + strides[side] * (extent / 2) as i64);
            return self.push_within(limit, bases, offsets, runs);
        }

        let mut piece = Piece {
            offsets,
            bases,
            first_block: self.owners.len() as u32,
            words: runs.iter().map(|&(extent, _)| extent as u32).product(),
            rank: runs.len() as u32,
            ..Piece::zeroed()
        };
        for (axis, (extent, strides)) in piece.axes.iter_mut().zip(runs) {
            // Only a stride that is never taken can be too long.
            *axis = PieceAxis::new(extent as u32, strides.map(|stride| stride as i32));
        }
        let blocks = piece.words.div_ceil(BLOCK_WORDS) as usize;
        self.owners
            .extend(std::iter::repeat_n(self.pieces.len() as u32, blocks));
        self.pieces.push(piece);
    }
}

#[cfg(test)]
mod tests {
    use ferrogrid_kernels::pack::Arguments;

    use super::*;

    #[test]
    fn a_copy_that_is_halved_moves_the_same_words() {
        let mut table = Table::default();
        table.push_within(4, [0, 1], [0, 0], vec![(5, [1, 3]), (3, [5, 1])]);
        assert!(table.pieces.iter().all(|piece| piece.words <= 2));

        let (mut from, mut to) = (*b"abcdefghijklmno", [0_u8; 15]);
        let mut bases = [from.as_mut_ptr(); BASES];
        bases[1] = to.as_mut_ptr();
        let (pieces, owners) = (table.pieces.as_ptr(), table.owners.as_ptr());
        for block in 0..table.owners.len() as u32 {
            // SAFETY: the copy transposes one array of 15 bytes into the other.
            unsafe {
                Arguments {
                    pieces,
                    owners,
                    word_bytes: 1,
                    bases,
                }
                .copy_block(block)
            };
        }
        assert_eq!(&to, b"afkbglchmdinejo");
    }
}
