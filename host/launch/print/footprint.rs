//! What a tile touches of each source, and which accesses can be one vector.

use std::collections::BTreeSet;

use super::filling::{MAX_LANES, Specialisation, VECTOR};
use crate::expr::{Program, Role};

/// A tile on a known layout. Offsets count elements from the first tap of their source at the
/// tile's first point.
pub(super) struct Footprint<'a> {
    pub(super) program: &'a Program,
    pub(super) special: &'a Specialisation,
    pub(super) tile: [u32; 3],
}

impl Footprint<'_> {
    pub(super) fn strides(&self, source: usize) -> &[isize] {
        &self.special.walks[self.program.sources[source].walk]
    }

    pub(super) fn offset(&self, tap: usize, point: [u32; 3]) -> isize {
        let steps = point.into_iter().zip(self.strides(self.program.taps[tap]));
        steps.fold(self.special.offsets[tap], |offset, (index, stride)| {
            offset.wrapping_add(stride.wrapping_mul(index as isize))
        })
    }

    /// The offsets that the tile reads of a source.
    pub(super) fn reads(&self, source: usize) -> BTreeSet<isize> {
        let taps = self
            .program
            .reads()
            .filter(|&tap| self.program.taps[tap] == source);
        taps.flat_map(|tap| points(self.tile).map(move |point| self.offset(tap, point)))
            .collect()
    }

    /// How far a source moves from one tile of a march to the next.
    pub(super) fn advance(&self, source: usize) -> isize {
        self.strides(source)[2] * self.tile[2] as isize
    }

    /// The offsets whose values the tile before has already read, and hands on in registers.
    pub(super) fn carried(&self, source: usize) -> BTreeSet<isize> {
        if !self.special.tiling.marches || self.program.sources[source].role != Role::Input {
            return BTreeSet::new();
        }
        let (reads, advance) = (self.reads(source), self.advance(source));
        reads
            .iter()
            .copied()
            .filter(|offset| reads.contains(&(offset + advance)))
            .collect()
    }

    /// The most elements that are aligned alike at every tile.
    fn alignment(&self, source: usize) -> isize {
        let most = (VECTOR / self.program.sources[source].ty.size()).min(MAX_LANES) as isize;
        let spans = self.tile.into_iter().chain(std::iter::repeat(1));
        let moves = self
            .strides(source)
            .iter()
            .zip(spans)
            .map(|(stride, span)| stride.wrapping_mul(span as isize));
        let all = moves.fold(
            if self.special.tiling.vectors { most } else { 1 },
            |all, step| all | step,
        );
        all & all.wrapping_neg()
    }

    /// Covers `offsets` with aligned vectors, each a first offset and a length. With `exact` they
    /// hold nothing else; without, a vector has gaps where that saves an access.
    pub(super) fn vectors(
        &self,
        source: usize,
        offsets: &BTreeSet<isize>,
        exact: bool,
    ) -> Vec<(isize, isize)> {
        let (most, phase) = (self.alignment(source), self.special.phases[source]);
        let mut vectors: Vec<(isize, isize)> = Vec::new();
        for &offset in offsets {
            if vectors
                .last()
                .is_some_and(|(first, len)| offset < first + len)
            {
                continue;
            }
            let around = |len: isize| (offset - (offset + phase).rem_euclid(len), len);
            let wanted =
                |(first, len): (isize, isize)| offsets.range(first..first + len).count() as isize;
            let mut choices = [1, 2, 4].into_iter().filter(|&len| len <= most).map(around);
            let vector = match exact {
                true => choices.rfind(|&vector| wanted(vector) == vector.1),
                false => choices.find(|&vector| wanted(vector) == wanted(around(most))),
            };
            vectors.push(vector.unwrap_or((offset, 1)));
        }
        vectors
    }
}

/// The points of a tile, x fastest.
pub(super) fn points([nx, ny, nz]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> + Clone {
    (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
}
