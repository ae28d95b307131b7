//! Drops the writes of temporaries that nothing reads.

use crate::step::script::{Action, Script};

pub(super) fn unread_temporaries(script: &mut Script) {
    let mut is_wanted = Vec::from_iter(script.slots.iter().map(|slot| !slot.is_temporary));
    let mut kept = Vec::new();
    for mut statement in std::mem::take(&mut script.statements).into_iter().rev() {
        if let Action::Set(writes) = &statement.action
            && writes.iter().any(|write| !is_wanted[write.field])
        {
            let wanted = Vec::from_iter(
                writes
                    .iter()
                    .filter(|write| is_wanted[write.field])
                    .cloned(),
            );
            if wanted.is_empty() {
                continue;
            }
            statement = script.restated(&statement, wanted);
        }
        for field in statement.written() {
            is_wanted[field] = !script.slots[field].is_temporary;
        }
        statement
            .reads
            .iter()
            .for_each(|read| is_wanted[read.field] = true);
        kept.push(statement);
    }
    script.statements.extend(kept.into_iter().rev());
}
