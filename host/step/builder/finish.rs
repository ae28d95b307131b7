//! From a builder to a step.

use std::hash::BuildHasher;
use std::panic::Location;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::StepBuilder;
use crate::Result;
use crate::device::{Buffer, MemoryKind};
use crate::error::err;
use crate::step::clock::Clock;
use crate::step::script::Action;
use crate::step::state::Step;
use crate::step::words::HALT;

impl StepBuilder {
    /// Plans the step, and allocates its second buffers. Collective.
    ///
    /// # Errors
    ///
    /// On every rank: the first mistake in a statement, with its line, which is whatever would fail
    /// in an [assignment](crate::Field::assign) but for stale ghosts. Also if there is no field, if
    /// the ranks have built different steps, or if one is out of memory.
    #[track_caller]
    pub fn build(mut self) -> Result<Step> {
        let (world, origin) = (self.world.clone(), Location::caller());
        let first = self
            .script
            .slots
            .first()
            .map(|slot| slot.field.lattice().device.clone());
        let no_field = || {
            err!(
                InvalidArgument,
                "the step built at {origin} has no field. Give it one with `b.field(..)`"
            )
        };
        let device = world.agree(
            self.error
                .take()
                .map_or_else(|| first.ok_or_else(no_field), Err),
        )?;
        self.compare_ranks()?;

        if let Some(time_step) = &mut self.time_step {
            let statements = &mut self.script.statements;
            // One that nothing else writes is left to the host, and needs no clipping here.
            let writers = statements
                .iter()
                .filter(|statement| statement.writes_word(time_step.word));
            time_step.is_computed = writers.count() > 1;
            statements.retain(|statement| time_step.is_computed || !statement.writes_word(HALT));
            let at = time_step.at;
            self.push(Action::Retime(None), at);
        }
        let upload = || {
            let memory =
                Buffer::allocate(&device, MemoryKind::Device, size_of_val(&self.words[..]))?;
            // SAFETY: the buffer is new.
            unsafe { memory.write(0, &self.words) }?;
            let fixed = self.time_step.filter(|time_step| !time_step.is_computed);
            Ok((
                fixed.map_or(Ok(0.0), |time_step| time_step.read(&memory))?,
                Arc::new(memory),
            ))
        };
        let (dt, memory) = world.agree(upload())?;
        let times = self.fields.iter().flatten().map(|field| field.time());
        let time = times.reduce(f64::max).unwrap_or_default();
        let (home, clock) = (
            (&world, self.registry.0, origin),
            Clock::new(time, dt, self.time_step),
        );
        let mut step = Step {
            saved: self.saved,
            rows: self.rows,
            series: self.series,
            histories: self.histories,
            probes: self.probes,
            saves_memory: self.saves_memory,
            ..Step::new(home, self.script, self.fields, memory, clock)
        };
        step.pilot = Some(step.new_pilot()?);
        Ok(step)
    }

    /// Fails on every rank unless all have stated what the first has. Collective.
    #[track_caller]
    fn compare_ranks(&self) -> Result<()> {
        let (script, world) = (&self.script, &self.world);
        if world.size() == 1 {
            return Ok(());
        }
        let fields = Vec::from_iter(script.slots.iter().map(|slot| slot.field.fingerprint()));
        let counts = (script.slots.len(), script.statements.len());
        world.require_same("the numbers of a step's fields and statements", &counts)?;
        world.require_same("whether a step saves memory", &self.saves_memory)?;
        let overlap = script.overlaps.map_or("no such call".into(), |overlaps| {
            format!("`overlap({overlaps})`")
        });
        world.require_same("a step's `overlap`", &format_args!("{overlap}"))?;
        let mut own = vec![
            FxBuildHasher.hash_one(fields),
            FxBuildHasher.hash_one(&self.words),
            FxBuildHasher.hash_one(Vec::from_iter(self.names())),
        ];
        own.extend(
            script
                .statements
                .iter()
                .map(|statement| script.fingerprint(statement)),
        );
        let mut first = own.clone();
        world.broadcast(&mut first, 0)?;
        let what = match own.iter().zip(first).position(|(&own, first)| own != first) {
            None => return world.agree(Ok(())),
            Some(0) => "its fields or their boundary conditions".into(),
            Some(1) => "its parameters or its series".into(),
            Some(2) => "its names".into(),
            Some(place) => format!("the statement at {}", script.statements[place - 3].at),
        };
        world.agree(Err(err!(
            Communication,
            "the step differs from that of rank 0 in {what}. All ranks must build the same step"
        )))
    }
}
