//! Gathers runs of statements into sweeps.
//!
//! Statements on scalars do not end a run. They move behind it, and the formulas that followed them
//! compute what they would have stored.

use super::overwrites::widen;
use super::weave::{Weaver, has_inline_walls};
use crate::expr::Sharing;
use crate::step::script::{Action, Script, Statement, Write};
use crate::step::words::{COUNT, HALT};

/// A way to fuse a step.
#[derive(Clone, Copy, Debug)]
pub(in crate::step) struct Fusion {
    /// The steps in a pass. If there are several, they are one sweep.
    pub steps: usize,
    /// The most statements in a sweep.
    pub span: usize,
    pub sharing: Sharing,
    /// Whether a sweep loads its inputs' ghosts beyond walls. That costs a fill, and spares it their formulas.
    pub loads_ghosts: bool,
}

/// Gives nothing if the step cannot be fused so. `tick` goes between two steps, if one reads the clock.
pub(super) fn fuse(script: &mut Script, tick: &Statement, fusion: Fusion) -> Option<()> {
    let mut step = std::mem::take(&mut script.statements);
    let is_timed = |statement: &Statement| {
        statement.reads_clock
            || (statement.written().iter()).any(|&field| script.field(field).is_timed())
    };
    let ticks = step.iter().any(is_timed);
    step.extend(ticks.then(|| tick.clone()));
    let count = fusion.steps * step.len() - usize::from(ticks);
    let statements = Vec::from_iter(step.iter().cycle().take(count).cloned());

    // The time of each field's walls, as a share of the time step.
    let mut shares = vec![0.0; script.slots.len()];
    let (mut rest, mut sweeps) = (&statements[..], 0);
    while let Some(first) = rest.first() {
        let run = run_at(script, rest, fusion.span);
        let (taken, later) = rest.split_at(run.len().max(1));
        if run
            .iter()
            .any(|statement| is_worth_a_sweep(script, statement))
        {
            let mut weaver = Weaver::new(
                script,
                first.written()[0],
                shares.clone(),
                fusion.loads_ghosts,
            )?;
            run.iter().try_for_each(|statement| weaver.add(statement))?;
            let sweep = weaver.finish(|field| is_wanted(script, later, field), fusion.sharing)?;
            let behind = Vec::from_iter(
                run.iter()
                    .flat_map(|statement| left_behind(script, statement)),
            );
            script.statements.extend([sweep].into_iter().chain(behind));
            sweeps += 1;
        } else if fusion.steps == 1 || is_carried_along(first) {
            script.statements.extend_from_slice(taken);
        } else {
            return None;
        }
        for statement in taken {
            statement
                .written()
                .into_iter()
                .for_each(|field| shares[field] = statement.share);
        }
        rest = later;
    }
    (sweeps == 1 || (sweeps > 1 && fusion.steps == 1)).then_some(())
}

/// The first of `statements` that can be one sweep, in which each write covers its field.
fn run_at(script: &Script, statements: &[Statement], span: usize) -> Vec<Statement> {
    let (mut run, mut sets): (Vec<Statement>, _) = (Vec::new(), 0);
    for statement in statements {
        let Action::Set(writes) = &statement.action else {
            if sets == 0 || !is_carried_along(statement) {
                break;
            }
            run.push(statement.clone());
            continue;
        };
        let Some(lead) = run.first().unwrap_or(statement).written().first().copied() else {
            break;
        };
        let is_on_grid = |field: usize| {
            (script.field(field).lattice()).shares_mesh(script.field(lead).lattice())
        };
        let can_move = |write: &Write| {
            is_on_grid(write.field)
                && !script.field(write.field).is_boxed()
                && !script.is_rooted(write.field)
        };
        // The walls of such a field are a launch of their own, or wait for a message.
        let is_unfinished = |field: usize| {
            !has_inline_walls(script, field)
                && run.iter().any(|earlier| earlier.written().contains(&field))
        };
        if sets == span
            || statement.is_apart
            || !writes.iter().all(can_move)
            || (statement.reads.iter())
                .any(|read| is_unfinished(read.field) || !is_on_grid(read.field))
        {
            break;
        }
        let mut writes = writes.clone();
        for write in writes.iter_mut().filter(|write| !script.covers(write)) {
            // Its region stays, to tell how much the statement does.
            let region = write.region;
            widen(script, write);
            write.region = region;
        }
        run.push(Statement {
            action: Action::Set(writes),
            ..statement.clone()
        });
        sets += 1;
    }
    run
}

/// Whether it touches no field's memory, and cannot stop the step halfway.
fn is_carried_along(statement: &Statement) -> bool {
    match &statement.action {
        Action::Scalars(_) => !statement.writes_word(HALT) || statement.writes_word(COUNT),
        // All ranks must answer alike, though only some may have assignments.
        Action::Patch { .. } => statement.reads.is_empty() && !statement.is_apart,
        Action::Record { sampler, .. } => sampler.is_none(),
        _ => false,
    }
}

/// A sweep covers the grid, which a copy or a write of a small region need not.
fn is_worth_a_sweep(script: &Script, statement: &Statement) -> bool {
    let is_large =
        |write: &Write| 2 * write.region.len() >= script.field(write.field).free_points().len();
    matches!(&statement.action, Action::Set(writes)
        if writes.iter().any(|write| is_large(write) && write.value.re.as_load().is_none()))
}

/// Whether the values that `field` has before these statements are of any use.
fn is_wanted(script: &Script, later: &[Statement], field: usize) -> bool {
    let reads = |statement: &&Statement| statement.reads.iter().any(|read| read.field == field);
    let next = later
        .iter()
        .find(|statement| reads(statement) || statement.written().contains(&field));
    !script.slots[field].is_temporary || next.as_ref().is_some_and(reads)
}

/// What follows a sweep for one of its statements: that itself, or else the times of its walls.
fn left_behind(script: &Script, statement: &Statement) -> Vec<Statement> {
    if !matches!(statement.action, Action::Set(_)) {
        return vec![statement.clone()];
    }
    let timed = statement
        .written()
        .into_iter()
        .filter(|&field| script.field(field).is_timed() && !script.slots[field].is_temporary);
    timed
        .map(|field| Statement::retiming(field, statement.at, statement.share))
        .collect()
}
