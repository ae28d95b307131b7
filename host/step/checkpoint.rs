//! Saving a step between two calls, and taking it up again.

use super::state::Step;
use super::words::WORD;
use crate::error::err;
use crate::{Checkpoint, CheckpointBuilder, Result};

const TIME: &str = "step time";
const COUNT: &str = "step count";
const FIELDS: &str = "step fields";
const SCALARS: &str = "step scalars";

fn name(place: usize) -> String {
    format!("step field {place}")
}

impl Step {
    /// Starts a checkpoint of its fields, its scalars, its time and its count. Values and fields of
    /// your own may be added before it is written. Collective.
    ///
    /// ```
    /// # use ferrogrid::{Checkpoint, prelude::*};
    /// # let (world, folder) = (World::single(), tempfile::tempdir()?);
    /// # let grid = Grid::builder([Axis::periodic(8, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// # let path = folder.path().join("run.ckpt");
    /// let mut b = Step::builder(&world);
    /// let u = b.field(grid.field::<f64>()?);
    /// b.set(u, u + 1.0);
    /// let mut step = b.build()?;
    ///
    /// step.advance(3)?;
    /// step.checkpoint()?.write(&path)?;
    /// step.advance(10)?;
    /// step.restore(&Checkpoint::open(&world, &path)?)?;
    /// assert_eq!((step.count(), step.field(u).max()?), (3, 3.0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the device has failed, or has no room for a copy of the ghosts beyond a manual wall.
    pub fn checkpoint(&self) -> Result<CheckpointBuilder<'_>> {
        let mut scalars = Vec::new();
        for &word in &self.scalars {
            let mut bits = [0_u64];
            self.memory.read(word * WORD, &mut bits)?;
            scalars.push(bits[0].to_string());
        }
        let builder = Checkpoint::builder(&self.world)
            .value(TIME, self.time())
            .value(COUNT, self.count())
            .value(FIELDS, self.members().count())
            .value(SCALARS, scalars.join(" "));
        (self.members().enumerate()).try_fold(builder, |builder, (place, (_, field))| {
            field.save(builder, &name(place))
        })
    }

    /// Takes up a [`checkpoint`](Self::checkpoint) of a step that was built alike, on any device and
    /// any number of ranks. Fields and scalars are matched by the order in which the builder got
    /// them. The histories start afresh. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, if the file is not of such a step, or is damaged. The step is then unchanged.
    #[track_caller]
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let (time, count) = (checkpoint.value(TIME)?, checkpoint.value(COUNT)?);
        let scalars = checkpoint.value::<String>(SCALARS)?;
        let scalars = Vec::from_iter(
            scalars
                .split_whitespace()
                .map_while(|bits| bits.parse::<u64>().ok()),
        );
        let [saved, own] = [
            [checkpoint.value(FIELDS)?, scalars.len()],
            [self.members().count(), self.scalars.len()],
        ];
        if saved != own {
            return Err(err!(
                File,
                "the checkpoint is of a step with {} fields and {} scalars, but the step built at {} has {} \
                 and {}. Restore it to a step that is built alike, or field by field",
                saved[0],
                saved[1],
                self.origin,
                own[0],
                own[1]
            ));
        }
        let verified = self
            .members()
            .enumerate()
            .map(|(place, (_, field))| field.verify(checkpoint, &name(place)));
        let verified = verified.collect::<Result<Vec<_>>>()?;

        self.set_time(time);
        self.set_count(count);
        self.fields
            .iter_mut()
            .flatten()
            .zip(&verified)
            .try_for_each(|(field, saved)| field.restore(saved))?;
        for (&word, bits) in self.scalars.iter().zip(scalars) {
            // SAFETY: the words are the step's own, and it is borrowed mutably.
            unsafe { self.memory.write(word * WORD, &[bits]) }?;
        }
        if let Some(time_step) = self
            .clock
            .time_step
            .filter(|time_step| !time_step.is_computed)
        {
            self.clock.dt = time_step.read(&self.memory)?;
        }
        self.fields
            .iter_mut()
            .flatten()
            .try_for_each(|field| field.refresh(time))
    }
}
