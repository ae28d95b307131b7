//! From terms to statements, in which each point gathers what it is given.
//!
//! One kernel adds the terms that reach most of a field, with no test of each. Those near a wall follow in small kernels,
//! one for each face, edge or corner. All choices follow from global indices, so all ranks add in one order.

use std::sync::Arc;

use super::activity::{Source, refusal};
use super::groups::{Gathered, Group, Groups, add_by};
use super::pull::{Sums, Term, lies_in, masked};
use super::writer::{Writer, clipped};
use crate::Result;
use crate::expr::{Leaf, Node, Value};
use crate::step::script::{Action, Write};
use crate::step::words;
use crate::tensor::{Block, Type};

impl Writer<'_> {
    /// Adds the statements that make these sums. Collective.
    pub fn commit(&mut self, mut sums: Sums) -> Result<()> {
        let scalars = self.add_up_words(&mut sums)?;
        let mut groups = Groups::new();
        for (slot, mut terms) in std::mem::take(&mut sums.fields) {
            self.skip_identity(slot, &mut terms, &mut sums);
            terms
                .iter()
                .try_for_each(|term| self.add_to_group(&mut groups, slot, term))?;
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
