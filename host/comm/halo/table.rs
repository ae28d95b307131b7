//! Turns routes into the tables of the pack kernel.
//!
//! A message holds its fields in turn, a field its boxes in turn, and a box its points with the
//! first axis fastest. That does not depend on any rank's strides.

use bytemuck::Zeroable;
use ferrogrid_kernels::pack::{Axis, BASES, BLOCK_WORDS, MAX_SPAN, Piece};

use super::routes::{Peer, Region, Routes};

/// The fields of one launch. The remaining base is the buffer of messages.
pub(super) const FIELDS_PER_LAUNCH: usize = BASES - 1;
pub(super) const MESSAGES: usize = BASES - 1;

/// The least that a GPU's memory writes at once.
const SECTOR_BYTES: usize = 32;

/// What a table depends on besides the routes.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Format {
    pub element_bytes: usize,
    /// The unit of copying, which divides every address.
    pub word_bytes: usize,
    pub fields: usize,
    /// Each field's strides in turn, in elements.
    pub strides: Vec<isize>,
}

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

/// An axis of a copy: its extent, and the strides of its two ends.
type Step = (usize, [i64; 2]);

impl Format {
    /// The tables that fill the messages, one for each launch.
    pub fn packing(&self, routes: &Routes) -> Vec<Table> {
        let mut tables = self.empty_tables();
        self.for_each_box(
            routes,
            |peer| &peer.sends,
            |field, region, message| {
                let ends = [self.in_field(field, region), message];
                let steps = self.steps(region, &ends, 0, None);
                tables[field / FIELDS_PER_LAUNCH].push(&ends, steps);
            },
        );
        tables
    }

    /// The tables that fill the ghosts, from messages and from the rank's own interior.
    pub fn unpacking(&self, routes: &Routes) -> Vec<Table> {
        let mut tables = self.empty_tables();
        self.for_each_box(
            routes,
            |peer| &peer.receives,
            |field, region, message| {
                let ends = [message, self.in_field(field, region)];
                let steps = self.steps(region, &ends, 1, None);
                tables[field / FIELDS_PER_LAUNCH].push(&ends, steps);
            },
        );
        for field in 0..self.fields {
            // Opposite copies go as one, so that the two ends of a row are touched together.
            // Memory serves such short runs far faster when they share its pages.
            let pairs = routes.own.iter().zip(routes.own.iter().rev());
            for (copy, opposite) in pairs.take(routes.own.len() / 2) {
                let spill = self.spill(routes, field, copy);
                let [ends, others] = [copy, opposite].map(|regions| {
                    let into_low_ghosts = regions[1].start[0] < regions[0].start[0];
                    regions.each_ref().map(|region| {
                        let mut end = self.in_field(field, region);
                        end.offset -=
                            (usize::from(into_low_ghosts) * spill * self.element_bytes) as i64;
                        end
                    })
                });
                let across = [0, 1].map(|side| others[side].offset - ends[side].offset);
                let mut region = copy[0].clone();
                region.shape[0] += spill;
                let steps = self.steps(&region, &ends, 0, Some((2, across)));
                tables[field / FIELDS_PER_LAUNCH].push(&ends, steps);
            }
        }
        tables
    }

    /// How far a copy between the ends of rows runs on into their padding, so that it writes whole
    /// sectors. Memory must read a sector before it can write a part of it, which would add half to
    /// the time of these copies.
    fn spill(&self, routes: &Routes, field: usize, [from, to]: &[Region; 2]) -> usize {
        let Some((points, ghosts)) = routes.padded_rows else {
            return 0;
        };
        let sector = SECTOR_BYTES / self.element_bytes;
        let (width, pitch) = (
            ghosts.next_multiple_of(sector),
            self.strides[field * to.start.len() + 1],
        );
        let fits = points.is_multiple_of(sector)
            && width <= points
            && (points + 2 * width) as isize <= pitch;
        if fits && from.start[0] != to.start[0] {
            width - ghosts
        } else {
            0
        }
    }

    fn empty_tables(&self) -> Vec<Table> {
        (0..self.fields.div_ceil(FIELDS_PER_LAUNCH))
            .map(|_| Table::default())
            .collect()
    }

    /// Visits the boxes of all messages in order, with each one's field and place in the buffer.
    fn for_each_box(
        &self,
        routes: &Routes,
        boxes: impl Fn(&Peer) -> &Vec<Region>,
        mut visit: impl FnMut(usize, &Region, End),
    ) {
        let mut offset = 0;
        for peer in routes.peers.values() {
            for field in 0..self.fields {
                for region in boxes(peer) {
                    let mut bytes = self.element_bytes as i64;
                    let mut strides = Vec::new();
                    for &extent in &region.shape {
                        strides.push(bytes);
                        bytes *= extent as i64;
                    }
                    visit(
                        field,
                        region,
                        End {
                            base: MESSAGES,
                            offset,
                            strides,
                        },
                    );
                    offset += bytes;
                }
            }
        }
    }

    fn in_field(&self, field: usize, region: &Region) -> End {
        let rank = region.start.len();
        let strides = &self.strides[field * rank..][..rank];
        // The stride of an axis of length 1 is never used, and may be anything.
        let bytes = |&stride: &isize| (stride as i64).wrapping_mul(self.element_bytes as i64);
        let strides: Vec<i64> = strides.iter().map(bytes).collect();
        let offset = region
            .start
            .iter()
            .zip(&strides)
            .map(|(&i, stride)| i as i64 * stride)
            .sum();
        End {
            base: field % FIELDS_PER_LAUNCH,
            offset,
            strides,
        }
    }

    /// The fewest axes that cover a box, in the memory order of the end `leader`. `extra` goes
    /// just outside the rows.
    fn steps(
        &self,
        region: &Region,
        ends: &[End; 2],
        leader: usize,
        extra: Option<Step>,
    ) -> Vec<Step> {
        let strides = |axis: usize| ends.each_ref().map(|end| end.strides[axis]);
        let mut steps: Vec<Step> = region
            .shape
            .iter()
            .enumerate()
            .map(|(axis, &n)| (n, strides(axis)))
            .collect();
        steps.sort_by_key(|(_, strides)| strides[leader].unsigned_abs());
        if let Some(extra) = extra {
            steps.insert(1, extra);
        }

        let mut merged = vec![(
            self.element_bytes / self.word_bytes,
            [self.word_bytes as i64; 2],
        )];
        for (extent, strides) in steps.into_iter().filter(|&(extent, _)| extent > 1) {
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
    fn push(&mut self, ends: &[End; 2], steps: Vec<Step>) {
        let bases = ends.each_ref().map(|end| end.base as u16);
        self.push_within(
            MAX_SPAN,
            bases,
            ends.each_ref().map(|end| end.offset),
            steps,
        );
    }

    /// Adds a copy, halving it until no piece spans more than `limit` bytes.
    fn push_within(
        &mut self,
        limit: u64,
        bases: [u16; 2],
        offsets: [i64; 2],
        mut steps: Vec<Step>,
    ) {
        let span = |&(extent, [from, to]): &Step| {
            (extent as u64 - 1) * from.unsigned_abs().max(to.unsigned_abs())
        };
        if steps.iter().map(span).sum::<u64>() > limit
            && let Some(outer) = (0..steps.len()).max_by_key(|&axis| span(&steps[axis]))
        {
            let (extent, strides) = steps[outer];
            steps[outer].0 = extent / 2;
            self.push_within(limit, bases, offsets, steps.clone());
            steps[outer].0 = extent - extent / 2;
            let offsets = [0, 1].map(|side| offsets[side] + strides[side] * (extent / 2) as i64);
            return self.push_within(limit, bases, offsets, steps);
        }

        let mut piece = Piece {
            offsets,
            bases,
            first_block: self.owners.len() as u32,
            words: steps.iter().map(|&(extent, _)| extent as u32).product(),
            rank: steps.len() as u32,
            ..Piece::zeroed()
        };
        for (axis, (extent, strides)) in piece.axes.iter_mut().zip(steps) {
            // Only a stride that is never taken can be too long.
            *axis = Axis::new(extent as u32, strides.map(|stride| stride as i32));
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
