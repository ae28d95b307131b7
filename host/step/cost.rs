//! What a plan is likely to take, before it is timed.

use super::plan::Plan;
use super::script::{Action, Script, Statement};
use crate::Result;
use crate::device::Device;
use crate::eval::{Cover, likely_seconds};
use crate::expr::{Node, Work, lower};

/// The most covers of one plan.
pub(super) const COVERS: usize = 6;

/// The seconds of a step on this rank, with each cover. They are infinite if there is no such cover.
pub(super) fn seconds(device: &Device, plan: &Plan) -> Result<[f64; COVERS]> {
    let (mut total, mut choices) = ([0.0; COVERS], 1);
    for statement in &plan.script.statements {
        let own = match &statement.action {
            Action::Sweep(sweep) => {
                let covers = Cover::all(device, &sweep.flow, sweep.flow.points())?;
                Vec::from_iter(covers.into_iter().map(|(seconds, _)| seconds))
            }
            _ => vec![plain_seconds(device, &plan.script, statement)?],
        };
        choices = choices.max(own.len());
        for (cover, total) in total.iter_mut().enumerate() {
            *total += own.get(cover).or(own.last()).unwrap_or(&f64::INFINITY) / plan.steps as f64;
        }
    }
    total[choices.min(COVERS)..].fill(f64::INFINITY);
    Ok(total)
}

fn plain_seconds(device: &Device, script: &Script, statement: &Statement) -> Result<f64> {
    let points = |field: usize| script.field(field).lattice().frame().len();
    let (launches, bytes, work) = match &statement.action {
        Action::Set(writes) if writes.is_empty() => return Ok(0.0),
        Action::Set(writes) => {
            let lattice = script.field(writes[0].field).lattice();
            let regions = writes
                .iter()
                .map(|write| lattice.share_of(write.region).len());
            let points = regions.max().unwrap_or(0);
            let terms = Vec::from_iter(writes.iter().flat_map(|write| write.value.clone().parts()));
            (
                1,
                points * script.bytes_a_point(statement),
                points * work_of(&terms),
            )
        }
        Action::Fill(fills) => {
            // A point of a face costs two sectors of memory on average.
            let faces = fills.iter().map(|fill| {
                let frame = script.field(fill.field).lattice().frame();
                frame
                    .shape
                    .iter()
                    .filter(|&&len| len > 1)
                    .map(|len| 128 * frame.len() / len)
                    .sum::<usize>()
            });
            let walls = fills.iter().map(|fill| fill.walls.len()).max().unwrap_or(0);
            (
                walls + usize::from(fills.iter().any(|fill| fill.halo.is_some())),
                faces.sum(),
                0,
            )
        }
        Action::Patch { assignments, .. } => (assignments.len(), 0, 0),
        Action::Record {
            sampler: Some(_), ..
        }
        | Action::Spread(..) => (2, 0, 0),
        _ => {
            let points = statement.reads.first().map_or(0, |read| points(read.field));
            (1, points * script.bytes_a_point(statement), 0)
        }
    };
    let each = |amount: usize| amount / launches.max(1);
    Ok(launches as f64 * likely_seconds(device, each(bytes), each(work))?)
}

/// That of one point of some formulas, each computed again at every shift.
fn work_of(terms: &[Node]) -> usize {
    let work = Work {
        shape: [1; _],
        stores: &[],
        folds: &[],
        terms,
        axis: None,
    };
    lower(work).map_or(0, |lowered| lowered.program.work())
}
