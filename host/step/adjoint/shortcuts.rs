//! Spares the reverse step passes over memory, by holding its state in another form between the seeds and the results.
//!
//! Every value keeps its bits.

use std::sync::Arc;

use super::writer::Writer;
use crate::Result;
use crate::device::Buffer;
use crate::expr::{Node, Value};
use crate::step::binding::Binding;
use crate::step::script::{Action, Script, Statement, Write};
use crate::step::state::Step;

/// Statements that read no shifts.
#[derive(Default)]
pub(super) struct Conversions {
    /// From the seeds to the reverse step's own form.
    pub first: Vec<Statement>,
    /// From that to the results.
    pub last: Vec<Statement>,
}

/// Runs conversions on the fields of the reverse step.
pub(super) fn convert(step: &mut Step, statements: &[Statement]) -> Result<()> {
    let script = &step.script;
    let buffer = |slot: usize| {
        step.fields[slot]
            .as_ref()
            .map_or(script.field(slot).buffer(), |field| field.buffer())
            .clone()
    };
    let (buffers, registers) = (
        Vec::from_iter((0..script.slots.len()).map(buffer)),
        Vec::from_iter((0..script.slots.len()).map(Some)),
    );
    let binding = Binding {
        script,
        buffers: &buffers,
        registers: [&registers; 2],
        memory: step.memory.clone(),
        guard: 0,
        cover: 0,
    };
    let (stream, time) = (step.memory.device().current_stream(), step.time());
    for statement in statements {
        binding
            .whole(statement)?
            .into_iter()
            .try_for_each(|mut task| task(&stream))?;
        for slot in statement.written() {
            step.fields[slot]
                .as_mut()
                .expect("it is no temporary")
                .go_stale(time, statement.at);
        }
        step.is_touched = true;
    }
    Ok(())
}

fn writes(statement: &Statement) -> Option<&[Write]> {
    match &statement.action {
        Action::Set(writes) => Some(writes),
        _ => None,
    }
}

/// `writes`, in which what `other` gives for a field stands for each load of that.
fn substituted(
    script: &Script,
    writes: &[Write],
    other: impl Fn(usize, &Node) -> Option<Node>,
) -> Vec<Write> {
    let mut writes = writes.to_vec();
    let change = |node: &Node| {
        other(
            script.number_of(Arc::as_ptr(&node.as_load()?.buffer))?,
            node,
        )
    };
    Value::change_all(writes.iter_mut().map(|write| &mut write.value), |parts| {
        Node::replaced(parts, change)
    });
    writes
}

impl Writer<'_> {
    /// Collective.
    pub fn take_shortcuts(&mut self) -> Result<Conversions> {
        let mut conversions = Conversions::default();
        self.store_early(&mut conversions)?;
        for field in 0..self.script.slots.len() {
            self.store_negated(field, &mut conversions);
        }
        Ok(conversions)
    }

    /// Whether a write replaces all of a real field that covers its grid.
    fn is_plain(&self, write: &Write) -> bool {
        let field = self.script.field(write.field);
        !field.is_boxed() && write.region == field.lattice().whole() && write.value.im.is_none()
    }

    /// If the step starts by storing formulas of each point's own values, the last kernel of the step before stores them.
    fn store_early(&mut self, conversions: &mut Conversions) -> Result<()> {
        let Some((place, merged, like)) = self.merged_ends() else {
            return Ok(());
        };
        let first = self.script.statements.remove(place);
        for slot in first.written() {
            let field = self.fields[like]
                .as_ref()
                .expect("it is no temporary")
                .zeros(self.script.field(slot).lattice(), None)?;
            self.fields.resize_with(self.script.slots.len(), || None);
            self.script.slots[slot].name = Some(self.script.name(slot));
            (self.fields[slot], self.script.slots[slot].is_temporary) = (Some(field), false);
        }
        *self.script.statements.last_mut().expect("it had two") = merged;
        conversions.first.push(first);
        Ok(())
    }

    /// The place of the first statement on fields, the last statement with that one's writes, and a field of their type.
    fn merged_ends(&self) -> Option<(usize, Statement, usize)> {
        let (script, (last, rest)) = (&self.script, self.script.statements.split_last()?);
        let place = rest
            .iter()
            .position(|statement| !matches!(statement.action, Action::Scalars(_)))?;
        let (first, early, late) = (&rest[place], writes(&rest[place])?, writes(last)?);
        let like = script.field(late.first()?.field);
        let is_like = |write: &Write| {
            let field = script.field(write.field);
            self.is_plain(write)
                && field.lattice() == like.lattice()
                && field.element() == like.element()
        };
        let is_its_own = |write: &Write| {
            let writers = script
                .statements
                .iter()
                .filter(|statement| statement.written().contains(&write.field));
            script.slots[write.field].is_temporary && writers.count() == 1
        };
        // Any other buffer, such as a tape or the words, may differ from step to step.
        let is_lasting = |buffer: &Arc<Buffer>| match script.number_of(Arc::as_ptr(buffer)) {
            Some(slot) => {
                !script.slots[slot].is_temporary && script.field(slot).lattice() == like.lattice()
            }
            None => self
                .primal
                .step
                .members()
                .any(|(_, field)| Arc::ptr_eq(field.buffer(), buffer)),
        };
        let fits = early.iter().chain(late).all(is_like)
            && early.iter().all(is_its_own)
            && late
                .iter()
                .all(|write| !script.slots[write.field].is_temporary)
            && first.reads.iter().all(|read| !read.is_shifted())
            && Node::buffers(&Vec::from_iter(
                early.iter().map(|write| write.value.re.clone()),
            ))
            .iter()
            .all(is_lasting);
        let new = |slot: usize, _: &Node| {
            late.iter()
                .find(|write| write.field == slot)
                .map(|write| write.value.re.clone())
        };
        fits.then(|| {
            (
                place,
                script.restated(last, [late, &substituted(script, early, new)].concat()),
                late[0].field,
            )
        })
    }

    /// A field that only ever becomes the negation of another holds its own negation. That write is then a renaming.
    fn store_negated(&mut self, field: usize, conversions: &mut Conversions) -> Option<()> {
        let script = &self.script;
        let touches = |statement: &Statement| {
            statement.written().contains(&field)
                || statement.reads.iter().any(|read| read.field == field)
        };
        let places = Vec::from_iter(
            (0..script.statements.len()).filter(|&place| touches(&script.statements[place])),
        );
        let all = places
            .iter()
            .map(|&place| writes(&script.statements[place]))
            .collect::<Option<Vec<_>>>()?;
        let own = Vec::from_iter(
            all.iter()
                .copied()
                .flatten()
                .filter(|write| write.field == field),
        );
        let &[write] = &own[..] else { return None };
        write
            .value
            .re
            .negated()?
            .as_load()
            .filter(|_| self.is_plain(write) && !script.slots[field].is_temporary)?;

        let flip = Write {
            value: self.value(field).map(Node::minus),
            ..write.clone()
        };
        let flip = script.statement(Action::Set(vec![flip]), self.at, 0.0);
        let restated = places.iter().zip(all).map(|(&place, writes)| {
            let mut writes = substituted(script, writes, |slot, load| {
                (slot == field).then(|| load.clone().minus())
            });
            writes
                .iter_mut()
                .filter(|write| write.field == field)
                .for_each(|write| write.value = write.value.clone().map(Node::minus));
            (place, script.restated(&script.statements[place], writes))
        });
        for (place, statement) in Vec::from_iter(restated) {
            self.script.statements[place] = statement;
        }
        conversions.first.push(flip.clone());
        conversions.last.push(flip);
        Some(())
    }
}
