//! What a step has recorded, and the series and points that it has been given, between two calls.

use std::panic::Location;

use ndarray::{Array2, ArrayRef2};

use super::handle::{History, Signals, Traces};
use super::probe::Probe;
use super::rows::{Ring, Rows};
use super::scalar::StepScalar;
use super::state::Step;
use super::words;
use crate::error::err;
use crate::grid::join_samples;
use crate::{Element, Points, Real, Result};

impl Step {
    /// What it has [recorded](crate::StepBuilder::record), one value for each step since it was built
    /// or restored. It waits for the device.
    ///
    /// # Errors
    ///
    /// If the device has failed.
    #[track_caller]
    pub fn history<T: Element>(&self, history: History<T>) -> Result<Vec<T>> {
        self.check_owns(history.step);
        Ok(self
            .recorded(history.number)?
            .chunks(T::PARTS)
            .map(words::decode)
            .collect())
    }

    /// What it has [recorded at points](crate::StepBuilder::record_at), on every rank: a row for each step since it was
    /// built or restored, and a column for each point. Collective.
    ///
    /// # Errors
    ///
    /// If the device has failed, or the ranks are in different calls.
    #[track_caller]
    pub fn traces<T: Real>(&self, Traces(history): Traces<T>) -> Result<Array2<T>> {
        self.check_owns(history.step);
        let (mut all, width) = (
            self.world.agree(self.recorded(history.number))?,
            self.histories[history.number].rows.width,
        );
        join_samples(&self.world, &mut all)?;
        Ok(table(&all, width))
    }

    /// This rank's words of a history.
    pub(super) fn recorded(&self, number: usize) -> Result<Vec<u64>> {
        let ring = &self.histories[number];
        Ok([&ring.earlier[..], &self.latest_rows(ring)?].concat())
    }

    /// The words of the rows that only the device has.
    fn latest_rows(&self, ring: &Ring) -> Result<Vec<u64>> {
        ring.rows.download(
            &self.memory,
            self.drained_at,
            self.clock.count - self.drained_at,
        )
    }

    /// Empties the rings if one is full, and tells for how many steps they have room.
    pub(super) fn make_room_for_rows(&mut self) -> Result<usize> {
        let room = self
            .histories
            .iter()
            .map(|ring| ring.rows.len)
            .min()
            .unwrap_or(usize::MAX);
        if self.count() - self.drained_at == room {
            let all = self
                .histories
                .iter()
                .map(|ring| self.latest_rows(ring))
                .collect::<Result<Vec<_>>>()?;
            self.histories
                .iter_mut()
                .zip(all)
                .for_each(|(ring, rows)| ring.earlier.extend(rows));
            self.drained_at = self.count();
        }
        Ok(room - (self.count() - self.drained_at))
    }

    /// Gives a [series](crate::StepBuilder::series) other values, which compiles nothing. Ranks that set different ones get an
    /// error when they next advance.
    ///
    /// # Errors
    ///
    /// If the scalar is no series, or that has another number of rows.
    #[track_caller]
    pub fn set_series<T: Element>(&mut self, series: StepScalar<T>, values: &[T]) -> Result<()> {
        self.check_owns(series.step);
        let rows = self.rows_of(series.word).ok_or_else(|| {
            err!(
                InvalidArgument,
                "the scalar at {} is no series. `step.set` changes a parameter",
                Location::caller()
            )
        })?;
        self.set_rows(rows, [values.len(), T::PARTS], values)
    }

    /// The same for [signals](crate::StepBuilder::signals).
    ///
    /// # Errors
    ///
    /// If they have another shape.
    #[track_caller]
    pub fn set_signals<T: Real>(
        &mut self,
        signals: Signals<T>,
        values: &ArrayRef2<T>,
    ) -> Result<()> {
        self.check_owns(signals.step);
        self.set_rows(
            self.series[signals.number].rows,
            values.dim().into(),
            values,
        )
    }

    /// Those of the series whose scalar has this word.
    pub(super) fn rows_of(&self, word: usize) -> Option<Rows> {
        Some(
            self.series
                .iter()
                .find(|series| series.word == Some(word))?
                .rows,
        )
    }

    #[track_caller]
    fn set_rows<'a, T: Element>(
        &mut self,
        rows: Rows,
        shape: [usize; 2],
        values: impl IntoIterator<Item = &'a T>,
    ) -> Result<()> {
        let ([len, width], at) = (shape, Location::caller());
        if shape != [rows.len, rows.width] {
            return Err(err!(
                Shape,
                "the values at {at} have {len} row(s) of {width}, but the step was built with {} of {}. It keeps that shape",
                rows.len,
                rows.width
            ));
        }
        let all = Vec::from_iter(values.into_iter().copied().flat_map(words::encode));
        self.note_edit(&all);
        // SAFETY: the words are the step's own, and it is borrowed mutably.
        unsafe { rows.write(&self.memory, &all) }
    }

    /// Moves the points in all statements that were given `points`, as for another shot. That compiles nothing, and leaves
    /// `points` itself as it is. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, and with nothing moved: if no statement has these points, if the number of positions is another, and
    /// for a position that would have been refused at first.
    #[track_caller]
    pub fn move_points<const N: usize>(
        &mut self,
        points: &Points<N>,
        positions: &[[f64; N]],
    ) -> Result<()> {
        let at = Location::caller();
        let cloud = points.0.moved(positions.as_flattened(), at)?;
        if !self.probes.iter().any(|probe| probe.cloud().id == cloud.id) {
            return Err(err!(
                InvalidArgument,
                "the points that are moved at {at} are in no statement of the step built at {}",
                self.origin
            ));
        }
        // SAFETY: the step is borrowed mutably.
        self.world
            .agree(unsafe { Probe::move_all(&self.probes, &self.memory, &self.script, &cloud) })
    }
}

/// Rows of words as an array.
pub(super) fn table<T: Real>(all: &[u64], width: usize) -> Array2<T> {
    Array2::from_shape_fn((all.len() / width, width), |(row, column)| {
        words::decode(&all[row * width + column..])
    })
}
