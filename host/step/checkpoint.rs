//! Saving a step between two calls, and taking it up again.

use super::state::Step;
use super::words::{self, WORD};
use crate::error::err;
use crate::tensor::Type;
use crate::{Checkpoint, CheckpointBuilder, Result};

/// How the entries start that no user has named.
pub(super) const RESERVED: &str = "step ";

const TIME: &str = "step time";
const COUNT: &str = "step count";
/// The length of the last step, before `advance_to` cut a fixed one short.
const LENGTH: &str = "step length";
/// The plain number that the program gave as its time step, or NaN, and what has become of that.
const GIVEN: &str = "step given time step";
pub(super) const TIME_STEP: &str = "step time step";
/// How many have no names.
const UNNAMED: [&str; 2] = ["step fields", "step parameters"];

/// The entry of each item: its name, or else its place among those that have none.
fn entries<'a>(
    kind: &str,
    names: impl Iterator<Item = Option<&'a String>>,
) -> (Vec<String>, usize) {
    let mut unnamed = 0;
    let mut by_place = || {
        unnamed += 1;
        format!("{RESERVED}{kind} {}", unnamed - 1)
    };
    let entries = names.map(|name| name.cloned().unwrap_or_else(&mut by_place));
    (entries.collect(), unnamed)
}

/// What a checkpoint of a step holds beside its clock.
struct Contents {
    /// The entry of each field.
    fields: Vec<String>,
    /// The entry, the word and the type of each part of each scalar.
    words: Vec<(String, usize, Type)>,
    /// The values of [`UNNAMED`].
    unnamed: [usize; 2],
}

impl Contents {
    fn of(step: &Step) -> Self {
        let names = step
            .members()
            .map(|(number, _)| step.script.slots[number].name.as_ref());
        let (fields, unnamed_fields) = entries("field", names);
        let names = step.saved.iter().map(|saved| saved.name.as_ref());
        let (scalars, unnamed_scalars) = entries("parameter", names);
        let words = step.saved.iter().zip(scalars).flat_map(|(saved, entry)| {
            let imaginary = format!("{RESERVED}imaginary part of {entry}");
            let parts = [entry, imaginary]
                .into_iter()
                .zip(saved.word..)
                .take(saved.parts);
            parts.map(|(entry, word)| (entry, word, saved.ty))
        });
        Self {
            fields,
            words: words.collect(),
            unnamed: [unnamed_fields, unnamed_scalars],
        }
    }
}

/// The number in a word, as text that gives it back exactly.
fn text(word: u64, ty: Type) -> String {
    let wide = words::widened(word, ty);
    match ty {
        Type::F32 | Type::F64 => f64::from_bits(wide).to_string(),
        _ => wide.cast_signed().to_string(),
    }
}

fn saved_word(checkpoint: &Checkpoint, entry: &str, ty: Type) -> Result<u64> {
    Ok(match ty {
        Type::F16 => checkpoint.value::<half::f16>(entry)?.to_bits().into(),
        Type::F32 => checkpoint.value::<f32>(entry)?.to_bits().into(),
        Type::F64 => checkpoint.value::<f64>(entry)?.to_bits(),
        Type::I32 => checkpoint.value::<i32>(entry)?.cast_unsigned().into(),
        Type::I64 => checkpoint.value::<i64>(entry)?.cast_unsigned(),
        Type::U8 => checkpoint.value::<u8>(entry)?.into(),
    })
}

impl Step {
    /// Starts a checkpoint of its fields, its parameters, its
    /// [named scalars](crate::StepBuilder::name_scalar), its time and its count. Values and fields of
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
        let contents = Contents::of(self);
        let given = self.clock.time_step.and_then(|time_step| time_step.given);
        let mut builder = Checkpoint::builder(&self.world)
            .value(TIME, self.time())
            .value(COUNT, self.count())
            .value(LENGTH, self.clock.dt)
            .value(GIVEN, given.unwrap_or(f64::NAN))
            .value(UNNAMED[0], contents.unnamed[0])
            .value(UNNAMED[1], contents.unnamed[1]);
        for (entry, word, ty) in contents.words {
            let mut bits = [0_u64];
            self.memory.read(word * WORD, &mut bits)?;
            builder = builder.value(entry, text(bits[0], ty));
        }
        (self.members().zip(&contents.fields)).try_fold(builder, |builder, ((_, field), entry)| {
            field.save(builder, entry)
        })
    }

    /// Takes up a [`checkpoint`](Self::checkpoint), on any device and any number of ranks. Collective.
    ///
    /// Fields and parameters are matched by their [names](crate::StepBuilder::name), and those without
    /// by the order in which the builder got them. The statements and the series are this step's own. So
    /// is a time step that is given as a plain number, unless the saved step was given the same. The
    /// histories start afresh.
    ///
    /// # Errors
    ///
    /// On every rank, if the file lacks a name, has more or fewer without names, or is damaged. The
    /// step is then unchanged.
    #[track_caller]
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let (time, count) = (checkpoint.value(TIME)?, checkpoint.value(COUNT)?);
        let (length, contents) = (checkpoint.value(LENGTH)?, Contents::of(self));
        let saved: [usize; 2] = [checkpoint.value(UNNAMED[0])?, checkpoint.value(UNNAMED[1])?];
        if saved != contents.unnamed {
            let ([fields, parameters], own) = (saved, contents.unnamed);
            return Err(err!(
                File,
                "the checkpoint has {fields} field(s) and {parameters} parameter(s) without names, but the \
                 step built at {} has {} and {}. Restore it to a step that is built alike, or field by field",
                self.origin,
                own[0],
                own[1]
            ));
        }
        let given_then: f64 = checkpoint.value(GIVEN)?;
        let words = contents.words.iter().map(|&(ref entry, word, ty)| {
            let time_step = self
                .clock
                .time_step
                .filter(|time_step| time_step.word == word);
            match time_step.and_then(|time_step| time_step.given) {
                Some(given) if given != given_then => Ok((word, ty.bits_of(given))),
                _ => Ok((word, saved_word(checkpoint, entry, ty)?)),
            }
        });
        let words = words.collect::<Result<Vec<_>>>()?;
        let verified = (self.members().zip(&contents.fields))
            .map(|((_, field), entry)| field.verify(checkpoint, entry));
        let verified = verified.collect::<Result<Vec<_>>>()?;

        self.set_time(time);
        self.set_count(count);
        self.fields
            .iter_mut()
            .flatten()
            .zip(&verified)
            .try_for_each(|(field, saved)| field.restore(saved))?;
        for (word, bits) in words {
            // SAFETY: the words are the step's own, and it is borrowed mutably.
            unsafe { self.memory.write(word * WORD, &[bits]) }?;
        }
        self.clock.dt = match self.clock.time_step {
            Some(time_step) if time_step.is_computed => length,
            Some(time_step) => time_step.read(&self.memory)?,
            None => 0.0,
        };
        self.fields
            .iter_mut()
            .flatten()
            .try_for_each(|field| field.refresh(time))
    }
}
