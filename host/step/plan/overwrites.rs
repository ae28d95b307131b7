//! Rewrites the statements that could neither write a field in place nor move it to another buffer.
//!
//! A field whose neighbours are read cannot be written where it lies. It can move only if it is
//! written whole, and has no manual wall.

use crate::expr::{Op, Value};
use crate::step::script::{Action, Script, Write};

pub(super) fn separate(script: &mut Script) {
    for statement in std::mem::take(&mut script.statements) {
        let is_stuck = |script: &Script, write: &Write| {
            statement.shifts(write.field)
                && (script.is_rooted(write.field) || !script.covers(write))
        };
        let mut writes = match &statement.action {
            Action::Set(writes) if writes.iter().any(|write| is_stuck(script, write)) => {
                writes.clone()
            }
            _ => {
                script.statements.push(statement);
                continue;
            }
        };
        let mut copies = Vec::new();
        for write in &mut writes {
            if !is_stuck(script, write) {
                continue;
            }
            let field = script.field(write.field);
            // A copy back moves the region twice, and a whole write moves the field once.
            let is_large = field.is_boxed() || 2 * write.region.len() >= field.points().len();
            if is_large && !script.is_rooted(write.field) {
                widen(script, write);
            } else {
                let scratch = script.add_scratch(write.field);
                copies.push(Write {
                    value: script.field(scratch).value(),
                    ..write.clone()
                });
                write.field = scratch;
            }
        }
        for writes in [writes, copies]
            .into_iter()
            .filter(|writes| !writes.is_empty())
        {
            let part = script.restated(&statement, writes);
            script.statements.push(part);
        }
    }
}

/// Makes `write` cover its field, with the old values outside its region.
pub(super) fn widen(script: &Script, write: &mut Write) {
    let (field, region) = (script.field(write.field), write.region);
    let lattice = field.lattice();
    let along = |axis: usize| {
        let index = lattice.written_index(axis);
        index.lies_in(region.start[axis] as isize..region.end(axis) as isize)
    };
    let is_inside = lattice
        .axes()
        .map(along)
        .reduce(|a, b| a.binary(Op::And, b))
        .expect("a grid has an axis");
    let parts = write.value.clone().parts().zip(field.value().parts());
    write.value = Value::from_parts(parts.map(|(new, old)| is_inside.clone().select(new, old)));
    write.region = field.points();
}
