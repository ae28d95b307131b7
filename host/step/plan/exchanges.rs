//! Infers which ghosts to fill, and when.
//!
//! Each write owes the ghosts that are read before the field is next written, in this step or the
//! next. They are filled as late as possible, so that fields share an exchange.

use std::collections::BTreeMap;

use crate::comm::Halo;
use crate::grid::{Caller, Side, WallKind};
use crate::step::script::{Action, Fill, Read, Script, Statement};

/// Adds the fills, and returns those that complete all ghosts after a step.
pub(super) fn infer(script: &mut Script) -> Vec<Statement> {
    let debts = debts(script);
    // By field, the ghosts that are owed, and the line that wrote it.
    let mut due: BTreeMap<usize, (Fill, Caller)> = BTreeMap::new();
    let mut closing = BTreeMap::new();
    for (statement, debts) in std::mem::take(&mut script.statements)
        .into_iter()
        .zip(debts)
    {
        for reads in statement.reads.chunk_by(|a, b| a.field == b.field) {
            let field = reads[0].field;
            if due.contains_key(&field) && fill_for(script, reads, 0.0).is_some() {
                pay(script, &mut due, field);
            }
        }
        for (field, debt) in debts {
            let slot = &script.slots[field];
            let whole =
                fill_for(script, &script.everywhere(field), 0.0).filter(|_| !slot.is_temporary);
            // The last step of a call may end at a time that differs by a rounding from its walls'.
            let is_paid = |whole: &Fill| {
                !slot.field.is_timed()
                    && debt.as_ref().is_some_and(|debt| {
                        (&debt.halo, &debt.walls) == (&whole.halo, &whole.walls)
                    })
            };
            let rest = whole.filter(|whole| !is_paid(whole));
            for (list, fill) in [(&mut due, debt), (&mut closing, rest)] {
                list.remove(&field);
                list.extend(fill.map(|fill| (field, (fill, statement.at))));
            }
        }
        script.statements.push(statement);
    }
    let pay_all = |script: &mut Script, mut due: BTreeMap<usize, _>| {
        while let Some(&field) = due.keys().next() {
            pay(script, &mut due, field);
        }
    };
    pay_all(script, due);
    let end = script.statements.len();
    pay_all(script, closing);
    script.statements.split_off(end)
}

/// Adds one statement that fills all that is due on the grid of `field`.
fn pay(script: &mut Script, due: &mut BTreeMap<usize, (Fill, Caller)>, field: usize) {
    let (lattice, at) = (script.field(field).lattice(), due[&field].1);
    let paid = due.extract_if(.., |&other, _| {
        script.field(other).lattice().shares_mesh(lattice)
    });
    let fills = Vec::from_iter(paid.map(|(_, (fill, _))| fill));
    let reads_clock = fills.iter().any(|fill| script.field(fill.field).is_timed());
    script.statements.push(Statement {
        reads_clock,
        ..Statement::new(Action::Fill(fills), at, 0.0)
    });
}

/// For each statement, the fields that it writes, each with the ghosts that are then owed.
fn debts(script: &Script) -> Vec<Vec<(usize, Option<Fill>)>> {
    let mut ahead: Vec<Vec<Read>> = vec![Vec::new(); script.slots.len()];
    let mut debts = vec![Vec::new(); script.statements.len()];
    // The first round finds what the next step reads.
    for _ in 0..2 {
        for (statement, debts) in script.statements.iter().zip(&mut debts).rev() {
            let debt = |field: usize| {
                (
                    field,
                    fill_for(script, &std::mem::take(&mut ahead[field]), statement.share),
                )
            };
            *debts = statement.written().into_iter().map(debt).collect();
            statement
                .reads
                .iter()
                .for_each(|&read| ahead[read.field].push(read));
        }
    }
    debts
}

/// What must be filled for these reads of one field, if anything must. It is alike on all ranks.
fn fill_for(script: &Script, reads: &[Read], share: f64) -> Option<Fill> {
    let number = reads.first()?.field;
    let (field, lattice) = (script.field(number), script.field(number).lattice());
    // From a face on a high wall, the centre of the same index is already a ghost.
    let leaves = |read: &Read, axis: usize| {
        !read.needs_no_ghosts[axis]
            && (read.shift[axis] != 0 || (read.is_staggered[axis] && !lattice.is_periodic(axis)))
    };
    let has = |axis: usize, kind: WallKind| {
        Side::BOTH
            .iter()
            .any(|&side| field.wall(axis, side) == kind)
    };
    let needs_walls = |axis: usize| {
        (has(axis, WallKind::Ghosts) || has(axis, WallKind::Pinned))
            && reads.iter().any(|read| leaves(read, axis))
    };
    let needs_pins = |axis: usize| {
        has(axis, WallKind::Pinned) && reads.iter().any(|read| !read.needs_no_ghosts[axis])
    };
    let depths = |axis: usize| {
        let depth = |side: Side| {
            reads
                .iter()
                .filter(|read| leaves(read, axis))
                .map(|read| side.outward() * read.shift[axis])
                .fold(0, isize::max)
        };
        // A condition reads up to twice as many points as there are ghosts, and so past a thinner part.
        let thinnest = lattice.metric(axis).axis.len() / lattice.parts()[axis];
        let is_thick = lattice.is_split(axis) && thinnest > 2 * lattice.ghosts(axis);
        match needs_walls(axis) && !is_thick {
            true => [lattice.ghosts(axis); 2],
            false => Side::BOTH.map(|side| (depth(side) as usize).min(lattice.ghosts(axis))),
        }
    };
    let halo = Halo {
        ghosts: lattice.axes().map(depths).collect(),
        corners: reads
            .iter()
            .any(|read| lattice.axes().filter(|&axis| leaves(read, axis)).count() > 1),
    };
    let is_copied = |axis: usize| {
        halo.ghosts[axis] != [0; 2]
            && (lattice.is_split(axis) || (lattice.is_periodic(axis) && !field.is_boxed()))
    };
    let fill = Fill {
        field: number,
        walls: lattice
            .axes()
            .filter(|&axis| needs_walls(axis) || needs_pins(axis))
            .collect(),
        halo: lattice.axes().any(is_copied).then_some(halo),
        share,
    };
    (fill.halo.is_some() || !fill.walls.is_empty()).then_some(fill)
}
