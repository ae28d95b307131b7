//! A plan in words.

use std::collections::BTreeSet;

use super::plan::{Place, Plan};
use super::script::{Action, Fill, Script, Statement};
use super::state::Step;

impl Step {
    /// What was planned, for people to read: the fields, and a line for each kernel, renaming and
    /// exchange, with its statement's line, its bytes a point and this rank's messages.
    pub fn explain(&self) -> String {
        let fresh = self.replay.is_none().then(|| self.plan());
        let plan = fresh
            .as_ref()
            .or(self.replay.as_ref().map(|replay| &replay.plan));
        let Plan {
            script,
            closing,
            buffers,
            overlaps,
        } = plan.expect("there is an old plan or a new one");
        let manner = match self
            .replay
            .as_ref()
            .is_some_and(|replay| replay.uses_graphs)
        {
            true => "as CUDA graphs",
            false => "command by command",
        };
        let (fields, device) = (self.members().count(), self.memory.device());
        let mut lines = vec![format!(
            "{fields} field(s) in {} buffer(s) on {device}, replayed {manner}",
            buffers.kinds.len()
        )];
        lines.extend(self.members().map(|(number, field)| {
            format!("  {} was made at {}", script.name(number), field.origin())
        }));
        lines.push("each step:".into());
        for ((statement, place), &overlaps) in
            script.statements.iter().zip(&buffers.places).zip(overlaps)
        {
            let all = work(script, statement, overlaps)
                .into_iter()
                .chain(renamings(script, place));
            lines.extend(all.map(|what| format!("  {}: {what}", statement.at)));
        }
        if !closing.is_empty() {
            lines.push("after the last step of a call:".into());
        }
        lines.extend(
            closing
                .iter()
                .flat_map(|statement| work(script, statement, false))
                .map(|what| format!("  {what}")),
        );
        lines.join("\n")
    }
}

fn names<'a>(script: &Script, fields: impl IntoIterator<Item = &'a usize>) -> String {
    let names = Vec::from_iter(fields.into_iter().map(|&field| script.name(field)));
    if names.is_empty() {
        "no field".into()
    } else {
        names.join(" ")
    }
}

fn renamings(script: &Script, place: &Place) -> Option<String> {
    let pair = |&[to, from]: &[usize; 2]| format!("{} to {}", script.name(from), script.name(to));
    let pairs = Vec::from_iter(place.renamed.iter().map(pair));
    (!pairs.is_empty()).then(|| format!("rename {}", pairs.join(", ")))
}

fn work(script: &Script, statement: &Statement, overlaps: bool) -> Vec<String> {
    let pass = |what: &str, statement: &Statement| {
        let (written, read) = (
            statement.written(),
            BTreeSet::from_iter(statement.reads.iter().map(|read| read.field)),
        );
        let bytes: usize = written
            .iter()
            .chain(&read)
            .map(|&field| script.field(field).element().1)
            .sum();
        let overlap = if overlaps {
            ", faces first and the core while they travel"
        } else {
            ""
        };
        let to = if written.is_empty() {
            String::new()
        } else {
            format!(" writes {},", names(script, &written))
        };
        format!(
            "{what}{to} reads {}, {bytes} bytes a point{overlap}",
            names(script, &read)
        )
    };
    match &statement.action {
        Action::Set(writes) if writes.is_empty() => Vec::new(),
        // The reads of its renamings move nothing.
        Action::Set(_) => vec![pass(
            "kernel",
            &script.statement(statement.action.clone(), statement.at, 0.0),
        )],
        Action::Kernel { kernel, .. } => vec![pass(
            &format!("point kernel {}", kernel.code().name),
            statement,
        )],
        Action::Reduce(..) => vec![pass("reduction", statement)],
        Action::Scalars(stores) => vec![format!("kernel of {} scalar(s)", stores.len())],
        Action::Patch { field: None, .. } => vec!["kernel of a history's row".into()],
        Action::Patch {
            field: Some(field),
            assignments,
        } => Vec::from_iter((!assignments.is_empty()).then(|| {
            format!(
                "{} kernel(s) of a wall of {}",
                assignments.len(),
                script.name(*field)
            )
        })),
        Action::Fill(fills) => {
            let fills = Vec::from_iter(fills.iter().map(|fill| ghosts(script, fill)));
            vec![format!("ghosts of {}", fills.join("; of "))]
        }
        Action::Retime(_) => Vec::new(),
    }
}

fn ghosts(script: &Script, fill: &Fill) -> String {
    let (field, mut parts) = (script.field(fill.field), Vec::new());
    if let Some(halo) = &fill.halo {
        let corners = if halo.corners { "with" } else { "without" };
        parts.push(format!("layers {:?} {corners} corners", halo.ghosts));
        if let (ranks @ 1.., points) = field.routes(halo).sent() {
            parts.push(format!(
                "{} bytes in {ranks} message(s)",
                points * field.element().1
            ));
        }
    }
    if !fill.walls.is_empty() {
        parts.push(format!("walls of axes {:?}", fill.walls));
    }
    format!("{}: {}", script.name(fill.field), parts.join(", "))
}
