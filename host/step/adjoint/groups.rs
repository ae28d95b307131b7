//! Sorts the terms of a reverse statement by the kernel that adds them: that of the core, or that of a face, edge or corner.

use std::collections::BTreeMap;
use std::ops::Range;

use super::pull::Term;
use super::writer::{Ranges, Writer, clipped};
use crate::error::err;
use crate::expr::Node;
use crate::grid::{Lattice, MAX_AXES};
use crate::tensor::{Block, MAX_RANK, Remap};
use crate::{Error, Result};

/// A term, as a formula of the points that it adds to.
#[derive(Clone)]
pub(super) struct Gathered {
    pub value: Node,
    /// The number by which that is to be multiplied.
    pub factor: Option<f64>,
    pub part: usize,
    pub block: Block,
}

/// What the terms of one kernel share: the walls by which they have come, and their indices along each axis on which they
/// read further than the ghosts. Those can be evaluated nowhere else.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Group {
    walls: [isize; MAX_AXES],
    exact: [Option<[usize; 2]>; MAX_AXES],
}

/// By group and slot.
pub(super) type Groups = BTreeMap<Group, BTreeMap<usize, Vec<Gathered>>>;

fn terms_of(groups: &mut Groups, group: Group, slot: usize) -> &mut Vec<Gathered> {
    groups.entry(group).or_default().entry(slot).or_default()
}

/// Adds `value` to that of `key`, or else lists both.
pub(super) fn add_by<K: PartialEq>(sums: &mut Vec<(K, Node)>, key: K, value: &Node) {
    match sums.iter_mut().find(|(known, _)| *known == key) {
        Some((_, sum)) => *sum = sum.plus(value),
        None => sums.push((key, value.clone())),
    }
}

/// The indices that a range becomes on a periodic axis of `len`.
fn wrapped(range: Range<isize>, len: isize) -> [Range<isize>; 2] {
    let (start, count) = (range.start.rem_euclid(len), range.end - range.start);
    if count == len {
        [0..len, 0..0]
    } else {
        [start..start + count, 0..start + count - len]
    }
}

impl Writer<'_> {
    /// Adds a term to its group, in as many blocks as it wraps round to.
    pub fn add_to_group(&self, groups: &mut Groups, slot: usize, term: &Term) -> Result<()> {
        let (field, lattice) = (self.script.field(slot), self.script.field(slot).lattice());
        let back = Remap::shifts(term.offset.map(|by| -by));
        let mut factor = None;
        let value = term.value.under_sign(|value| {
            let rest;
            (rest, factor) = value.without_factor();
            if term.offset == [0; MAX_RANK] {
                rest
            } else {
                rest.remapped(&back)
            }
        });
        let mut all: Vec<Ranges> = vec![Vec::new()];
        for (axis, points) in term.points.iter().enumerate() {
            let moved = points.start + term.offset[axis]..points.end + term.offset[axis];
            let pieces = if lattice.is_periodic(axis) {
                wrapped(moved, lattice.axis(axis).len() as isize)
            } else {
                [moved, 0..0]
            };
            let pieces = pieces.iter().filter(|piece| !piece.is_empty());
            all = pieces
                .flat_map(|piece| {
                    all.iter()
                        .map(|earlier| [&earlier[..], std::slice::from_ref(piece)].concat())
                })
                .collect();
        }
        let extents = value.extents(|leaf| self.is_field(leaf));
        for block in all
            .iter()
            .map(|ranges| clipped(ranges, field.points()))
            .filter(|block| !block.is_empty())
        {
            let mut group = Group {
                walls: term.walls,
                ..Group::default()
            };
            for axis in lattice.axes() {
                if let Some(shifts) = extents[axis].shifts.filter(|ends| {
                    ends.iter()
                        .any(|end| end.unsigned_abs() > lattice.ghosts(axis))
                }) {
                    self.check_held(lattice, axis, block, shifts)?;
                    group.exact[axis] = Some([block.start[axis], block.end(axis)]);
                }
            }
            // Only the ranks at a wall have the tables of its values.
            for axis in lattice.axes().filter(|&axis| term.walls[axis] != 0) {
                let seat = if term.walls[axis] < 0 {
                    0
                } else {
                    lattice.world.size() - 1
                };
                let wall = lattice.frame_of(lattice.partition.rank_in(seat));
                if block.start[axis] < wall.start[axis] || block.end(axis) > wall.end(axis) {
                    return Err(self.too_thin(axis));
                }
            }
            terms_of(groups, group, slot).push(Gathered {
                value: value.clone(),
                factor,
                part: term.part,
                block,
            });
        }
        Ok(())
    }

    /// Refuses reads from `block` at these shifts along `axis`, unless each rank has all that its share of it reads.
    fn check_held(
        &self,
        lattice: &Lattice,
        axis: usize,
        block: Block,
        [low, high]: [isize; 2],
    ) -> Result<()> {
        let ghosts = lattice.ghosts(axis) as isize;
        let is_held = |rank: usize| {
            let (own, share) = (
                lattice.frame_of(rank),
                lattice.frame_of(rank).intersect(block),
            );
            let [before, after] = [
                share.start[axis].abs_diff(own.start[axis]),
                own.end(axis).abs_diff(share.end(axis)),
            ];
            share.is_empty()
                || (before as isize + ghosts + low >= 0 && after as isize + ghosts >= high)
        };
        if (0..lattice.world.size()).all(is_held) {
            Ok(())
        } else {
            Err(self.too_thin(axis))
        }
    }

    fn too_thin(&self, axis: usize) -> Error {
        err!(
            Limit,
            "the reverse of the statement at {} needs points along axis {axis} that a rank does not have. A rank at a wall must own \
             all that its condition reads, and a formula that is sampled across a wall needs ghosts for twice its reach. Split that axis \
             less with `process_grid`, or give the grid more ghosts",
            self.at
        )
    }

    /// If some of `terms` reach most of the field, leaves only those, over the core that all of them reach. The rest joins the
    /// groups of the faces.
    pub fn cut_to_core(&self, slot: usize, terms: &mut Vec<Gathered>, groups: &mut Groups) {
        let (all, axes) = (
            self.script.field(slot).points(),
            self.script.field(slot).lattice().axes(),
        );
        let is_large = |block: &Block| 2 * block.len() >= all.len();
        let core = terms
            .iter()
            .map(|term| term.block)
            .filter(is_large)
            .reduce(|core, block| core.intersect(block));
        let Some(core) =
            core.filter(|core| is_large(core) && !self.script.slots[slot].is_temporary)
        else {
            return;
        };
        let mut put_aside = |term: &Gathered, block: Block| {
            let share = |axis: &usize| {
                (
                    block.shape[*axis] * (1 << 20) / all.shape[*axis],
                    std::cmp::Reverse(*axis),
                )
            };
            let (axis, mut group) = (
                axes.clone().min_by_key(share).expect("a grid has an axis"),
                Group::default(),
            );
            group.walls[axis] =
                if block.start[axis] + block.end(axis) < all.start[axis] + all.end(axis) {
                    -1
                } else {
                    1
                };
            terms_of(groups, group, slot).push(Gathered {
                block,
                ..term.clone()
            });
        };
        terms
            .extract_if(.., |term| !is_large(&term.block))
            .for_each(|term| put_aside(&term, term.block));
        for term in terms {
            let depths = axes.clone().map(|axis| {
                [
                    core.start[axis] - term.block.start[axis],
                    term.block.end(axis) - core.end(axis),
                ]
            });
            term.block
                .peel(&Vec::from_iter(depths))
                .0
                .into_iter()
                .for_each(|slab| put_aside(term, slab));
            term.block = core;
        }
    }
}
