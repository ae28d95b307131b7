//! From terms to statements, in which each point gathers what it is given.
//!
//! One kernel adds the terms that reach most of a field, with no test of each. Those near a wall follow in small kernels,
//! one for each face, edge or corner. All choices follow from global indices, so all ranks add in one order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::activity::{Source, refusal};
use super::pull::{Sums, Term, lies_in, masked};
use super::writer::{Ranges, Writer, clipped};
use crate::Result;
use crate::error::err;
use crate::eval::Partial;
use crate::expr::{Leaf, Node, Value};
use crate::grid::{Lattice, MAX_AXES, OnGrid};
use crate::step::script::{Action, Write};
use crate::step::words;
use crate::tensor::{Block, MAX_RANK, Remap, Type, padded};

/// A term, as a formula of the points that it adds to.
#[derive(Clone)]
struct Gathered {
    value: Node,
    /// The number by which that is to be multiplied.
    factor: Option<f64>,
    part: usize,
    block: Block,
}

/// What the terms of one kernel share: the walls by which they have come, and their indices along each axis on which they
/// read further than the ghosts. Those can be evaluated nowhere else.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    walls: [isize; MAX_AXES],
    exact: [Option<[usize; 2]>; MAX_AXES],
}

/// By group and slot.
type Groups = BTreeMap<Group, BTreeMap<usize, Vec<Gathered>>>;

fn terms_of(groups: &mut Groups, group: Group, slot: usize) -> &mut Vec<Gathered> {
    groups.entry(group).or_default().entry(slot).or_default()
}

/// Adds `value` to that of `key`, or else lists both.
fn add_by<K: PartialEq>(sums: &mut Vec<(K, Node)>, key: K, value: &Node) {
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
    /// Adds the statements that make these sums. Collective.
    pub fn commit(&mut self, mut sums: Sums) -> Result<()> {
        let scalars = self.add_up_words(&mut sums)?;
        let mut groups = Groups::new();
        for (slot, mut terms) in std::mem::take(&mut sums.fields) {
            self.skip_identity(slot, &mut terms, &mut sums);
            terms
                .iter()
                .try_for_each(|term| self.gather(&mut groups, slot, term))?;
        }
        let mut main = groups.remove(&Group::default()).unwrap_or_default();
        main.iter_mut()
            .for_each(|(&slot, terms)| self.cut_to_core(slot, terms, &mut groups));
        let patched = Vec::from_iter(groups.values().flat_map(|group| group.keys().copied()));
        if patched
            .iter()
            .any(|&slot| self.script.slots[slot].is_temporary)
        {
            return Err(refusal(
                self.at,
                "it would read a temporary further away than the ghosts reach. Make that a field",
            ));
        }
        for &slot in sums.replaced.keys().chain(&patched) {
            main.entry(slot).or_default();
        }
        let mut writes = Vec::new();
        for (slot, terms) in main {
            writes.extend(self.main_write(
                slot,
                &terms,
                sums.replaced.get(&slot),
                patched.contains(&slot),
            ));
        }
        let mut patches = Vec::new();
        for group in groups.into_values() {
            let patch = |(field, terms): (usize, Vec<Gathered>)| {
                let region = terms
                    .iter()
                    .map(|term| term.block)
                    .reduce(Block::hull)
                    .expect("a group has a term");
                Write {
                    field,
                    region,
                    value: self.sum(field, None, &terms, region),
                }
            };
            patches.push(Vec::from_iter(group.into_iter().map(patch)));
        }
        self.keep_old_values(&mut writes, &mut patches, &patched);
        self.set_by_grid(writes, false)?;
        for mut writes in patches {
            for write in &mut writes {
                let parts = self
                    .value(write.field)
                    .parts()
                    .zip(write.value.clone().parts());
                write.value = Value::from_parts(parts.map(|(old, more)| old.plus(&more)));
            }
            self.set_by_grid(writes, true)?;
        }
        if !scalars.is_empty() {
            let values = self.recall(&Vec::from_iter(scalars.values().cloned()))?;
            let stores = scalars
                .keys()
                .zip(values)
                .map(|(&word, value)| (words::leaf(word, Type::F64), value, self.at));
            self.push(Action::Scalars(stores.collect()), false);
        }
        Ok(())
    }

    /// States the reductions that words need, and gives the new value of each word that changes.
    fn add_up_words(&mut self, sums: &mut Sums) -> Result<BTreeMap<usize, Node>> {
        let mut values = BTreeMap::from_iter(
            sums.replaced_words
                .iter()
                .map(|&word| (word, Node::constant(Type::F64, 0.0))),
        );
        for (word, terms) in std::mem::take(&mut sums.words) {
            let mut alike = Vec::new();
            terms.into_iter().for_each(|(value, points)| {
                add_by(
                    &mut alike,
                    points,
                    &value.under_sign(|value| value.cast(Type::F64)),
                )
            });
            for (points, mut value) in alike {
                if let Some((lattice, points)) = points {
                    value = self.total(value, &lattice, &points)?;
                }
                let sum = values
                    .entry(word)
                    .or_insert_with(|| words::load(word, Type::F64));
                *sum = sum.plus(&value);
            }
        }
        Ok(values)
    }

    /// States the exact sum of `value`, an `f64`, over some points, and gives that. A ghost counts on the rank at its wall.
    pub fn total(&mut self, value: Node, lattice: &Lattice, points: &Ranges) -> Result<Node> {
        let (value, own) = (
            self.recall(&[value])?.remove(0),
            lattice.counted(lattice.world.rank()),
        );
        let (mut start, mut shape) = ([0; MAX_RANK], padded(&[], 1));
        for (axis, points) in points.iter().enumerate() {
            let first = if own.start[axis] == 0 {
                points.start
            } else {
                points.start.max(own.start[axis] as isize)
            };
            let end = if own.end(axis) == lattice.axis(axis).len() {
                points.end
            } else {
                points.end.min(own.end(axis) as isize)
            };
            (start[axis], shape[axis]) = (
                first - own.start[axis] as isize,
                (end - first).max(0) as usize * usize::from(!own.is_empty()),
            );
        }
        let result = words::leaf(self.new_word(), Type::F64);
        let sum = Partial::sum(
            shape,
            value.clone().remapped(&Remap::shifts(start)),
            result.clone(),
            OnGrid::over(lattice),
        );
        self.push(Action::Reduce(vec![sum], value.into()), false);
        Ok(Node::load(result))
    }

    /// A statement such as `u = u + v` leaves the cotangent of `u` as it is.
    fn skip_identity(&self, slot: usize, terms: &mut Vec<Term>, sums: &mut Sums) {
        let (Some(&replaced), field) = (sums.replaced.get(&slot), self.script.field(slot)) else {
            return;
        };
        let is_identity = |term: &Term| {
            let own = term
                .value
                .as_load()
                .cloned()
                .or_else(|| term.value.as_fetch());
            let parts = field.value().parts().count();
            own.is_some_and(|own| {
                Arc::ptr_eq(&own.buffer, field.buffer()) && own.offset as usize % parts == term.part
            }) && (term.offset, term.walls) == Default::default()
                && clipped(&term.points, field.points())
                    == self.live_points(slot).intersect(replaced)
        };
        let parts = Vec::from_iter(
            terms
                .iter()
                .filter(|term| is_identity(term))
                .map(|term| term.part),
        );
        if parts.len() == field.value().parts().count()
            && parts.iter().sum::<usize>() == parts.len() - 1
        {
            terms.retain(|term| !is_identity(term));
            sums.replaced.remove(&slot);
        }
    }

    /// The points of a slot that no wall of the step's field sets. The cotangent is 0 at the others.
    fn live_points(&self, slot: usize) -> Block {
        let script = &self.primal.step.script;
        let primal = (0..script.slots.len())
            .find(|&own| self.ledger.slots.get(&Source::Slot(own)) == Some(&slot));
        primal.map_or(self.script.field(slot).points(), |own| {
            script.field(own).free_points()
        })
    }

    /// Adds a term to its group, in as many blocks as it wraps round to.
    fn gather(&self, groups: &mut Groups, slot: usize, term: &Term) -> Result<()> {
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
                let wall = lattice.frame_of(if term.walls[axis] < 0 {
                    0
                } else {
                    lattice.world.size() - 1
                });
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

    fn too_thin(&self, axis: usize) -> crate::Error {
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
    fn cut_to_core(&self, slot: usize, terms: &mut Vec<Gathered>, groups: &mut Groups) {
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

    /// The write that adds `terms` to a slot, after its points that were `replaced` have become 0, unless none is needed.
    fn main_write(
        &mut self,
        slot: usize,
        terms: &[Gathered],
        replaced: Option<&Block>,
        is_patched: bool,
    ) -> Option<Write> {
        let (field, live) = (self.script.field(slot), self.live_points(slot));
        let (all, is_temporary) = (field.points(), self.script.slots[slot].is_temporary);
        let is_zero = self.zeros.contains(&slot)
            || replaced.is_some_and(|&region| is_temporary || live.intersect(region) == live);
        if is_zero && terms.is_empty() && !is_patched {
            self.zeros.insert(slot);
            return None;
        }
        let blocks = terms.iter().map(|term| term.block).chain(replaced.copied());
        let region = if is_zero || is_temporary {
            all
        } else {
            blocks
                .filter(|block| !block.is_empty())
                .reduce(Block::hull)?
        };
        let rest = |part: Node| match replaced
            .map(|&replaced| lies_in(field.lattice(), replaced, region))
        {
            None => part,
            Some(test) => test.map_or(Node::constant(part.ty(), 0.0), |test| {
                test.select(Node::constant(part.ty(), 0.0), part)
            }),
        };
        let value = self.sum(
            slot,
            (!is_zero).then(|| field.value().map(rest)),
            terms,
            region,
        );
        self.zeros.remove(&slot);
        Some(Write {
            field: slot,
            region,
            value,
        })
    }

    /// `base` plus `terms`, over a `region` of a slot. Terms of one block share its test, and those of one factor share that.
    fn sum(&self, slot: usize, base: Option<Value>, terms: &[Gathered], region: Block) -> Value {
        let (field, mut base) = (
            self.script.field(slot),
            base.into_iter().flat_map(Value::parts),
        );
        Value::from_parts(field.value().parts().enumerate().map(|(part, own)| {
            let (mut scaled, mut alike) = (Vec::new(), Vec::new());
            for term in terms.iter().filter(|term| term.part == part) {
                add_by(&mut scaled, (term.block, term.factor), &term.value);
            }
            for ((block, factor), sum) in scaled {
                let factor = factor.map(|factor| Node::constant(sum.ty(), factor));
                add_by(
                    &mut alike,
                    block,
                    &factor
                        .iter()
                        .fold(sum, |sum, factor| sum.under_sign(|sum| &sum * factor)),
                );
            }
            let all = alike
                .iter()
                .map(|(block, value)| masked(value, field.lattice(), *block, region));
            base.next()
                .into_iter()
                .chain(all)
                .reduce(|a, b| a.plus(&b))
                .unwrap_or(Node::constant(own.ty(), 0.0))
        }))
    }

    /// Lets the patches read the old values of the slots that are written before them. A plan only renames those.
    fn keep_old_values(
        &mut self,
        writes: &mut Vec<Write>,
        patches: &mut [Vec<Write>],
        patched: &[usize],
    ) {
        let formulas = Vec::from_iter(
            patches
                .iter()
                .flatten()
                .flat_map(|write| write.value.clone().parts()),
        );
        let read = Node::buffers(&formulas)
            .into_iter()
            .filter_map(|buffer| self.script.number_of(Arc::as_ptr(&buffer)));
        let changed = Vec::from_iter(read.filter(|slot| {
            patched.contains(slot) || writes.iter().any(|write| write.field == *slot)
        }));
        for slot in changed {
            let old = self.script.add_scratch(slot);
            writes.push(Write {
                field: old,
                region: self.script.field(slot).points(),
                value: self.value(slot),
            });
            let [from, to] = [slot, old].map(|slot| self.script.field(slot).buffer());
            let replace = |leaf: &mut Leaf| {
                if Arc::ptr_eq(&leaf.buffer, from) {
                    leaf.buffer = to.clone();
                }
            };
            Value::change_all(
                patches.iter_mut().flatten().map(|write| &mut write.value),
                |parts| Node::with_leaves(parts, replace),
            );
        }
    }

    /// Writes of other grids read only temporaries, so their order does not matter.
    fn set_by_grid(&mut self, mut writes: Vec<Write>, is_apart: bool) -> Result<()> {
        while let Some(first) = writes.first() {
            let lattice = self.script.field(first.field).lattice();
            let own = writes
                .extract_if(.., |write| {
                    self.script
                        .field(write.field)
                        .lattice()
                        .shares_mesh(lattice)
                })
                .collect();
            self.set(own, is_apart)?;
        }
        Ok(())
    }
}
