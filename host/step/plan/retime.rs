//! Finds the fields whose walls have to follow the time though nothing writes them.

use crate::step::script::{Action, Script, Statement};

/// Replaces each [`Action::Retime`] by a write of nothing to those fields, whose ghosts are then due.
pub(super) fn resolve(script: &mut Script) {
    let mut shares = vec![0.0; script.slots.len()];
    for statement in std::mem::take(&mut script.statements) {
        let (at, share) = (statement.at, statement.share);
        let resolved = match statement.action {
            Action::Retime(only) => only
                .map_or(0..shares.len(), |field| field..field + 1)
                .filter(|&field| script.field(field).is_timed() && shares[field] != share)
                .map(|field| Statement::retiming(field, at, share))
                .collect(),
            _ => vec![statement],
        };
        resolved
            .iter()
            .flat_map(Statement::written)
            .for_each(|field| shares[field] = share);
        script.statements.extend(resolved);
    }
}
