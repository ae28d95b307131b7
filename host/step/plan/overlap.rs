//! Finds the statements that can run while messages travel.

use super::Buffers;
use crate::step::script::{Action, Fill, Script};

/// For each statement, whether the next that does anything sends some of its results to other ranks.
pub(super) fn find(script: &Script, buffers: &Buffers) -> Vec<bool> {
    let is_idle = |action: &Action| match action {
        Action::Set(writes) => writes.is_empty(),
        Action::Patch { assignments, .. } => assignments.is_empty(),
        _ => false,
    };
    let overlaps = |number: usize| {
        let (statement, place) = (&script.statements[number], &buffers.places[number]);
        let mut later = script
            .statements
            .iter()
            .zip(&buffers.places)
            .skip(number + 1);
        let (next, next_place) = later.find(|(next, _)| !is_idle(&next.action))?;
        let (Action::Set(_) | Action::Sweep(_) | Action::Kernel { .. }, Action::Fill(fills)) =
            (&statement.action, &next.action)
        else {
            return None;
        };
        let results = Vec::from_iter(
            statement
                .written()
                .into_iter()
                .map(|field| place.after[field]),
        );
        let is_sent = |fill: &Fill| {
            let parts = script.field(fill.field).lattice().parts();
            let mut sides = fill
                .halo
                .iter()
                .flat_map(|halo| halo.ghosts.iter().zip(parts));
            sides.any(|(&depths, &parts)| depths != [0; 2] && parts > 1)
        };
        Some(
            fills
                .iter()
                .any(|fill| is_sent(fill) && results.contains(&next_place.before[fill.field])),
        )
    };
    (0..script.statements.len())
        .map(|number| overlaps(number).unwrap_or(false))
        .collect()
}
