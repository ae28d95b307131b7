//! The derivatives that a run has left in the reverse step.

use std::fmt;
use std::panic::Location;

use ndarray::{Array2, s};

use super::activity::Source;
use super::machine::{Machine, Request};
use crate::error::err;
use crate::grid::join_samples;
use crate::step::handle::StepId;
use crate::step::records::table;
use crate::step::words::WORD;
use crate::{Field, Inexact, Real, Result, Signals, StepField, StepScalar};

/// A misfit and its derivatives, which lie in an [`Adjoint`](crate::Adjoint). Each is with respect to one stored value, and is not weighted by
/// volume.
///
/// # Panics
///
/// Each method that takes a handle panics if that is no variable of the adjoint.
pub struct Gradient<'a> {
    pub(super) request: &'a Request,
    pub(super) machine: &'a Machine,
    pub(super) misfit: f64,
}

impl<'a> Gradient<'a> {
    /// What the closure has given.
    pub fn misfit(&self) -> f64 {
        self.misfit
    }

    #[track_caller]
    fn checked(&self, step: StepId, source: Source) -> Source {
        let request = self.request;
        assert!(
            step == self.machine.taping.id && request.variables.contains(&source),
            "the handle is no variable of the adjoint at {}. Add it with `with_respect_to`",
            request.at
        );
        source
    }

    /// The derivative with respect to each value that a field has at the start. It is 0 where a wall sets that, and has no
    /// conditions. For a complex field it is ∂/∂re + i ∂/∂im.
    #[track_caller]
    pub fn field<T: Inexact, const N: usize>(&self, field: StepField<T, N>) -> &'a Field<T, N> {
        let Machine {
            reverse, ledger, ..
        } = self.machine;
        reverse.field(StepField::new(
            reverse.id,
            ledger.slots[&self.checked(field.step, Source::Slot(field.number))],
        ))
    }

    /// That with respect to a parameter. It waits for the device.
    ///
    /// # Errors
    ///
    /// If the scalar is a series, or the device has failed.
    #[track_caller]
    pub fn scalar<T: Real>(&self, scalar: StepScalar<T>) -> Result<T> {
        let (
            Machine {
                reverse, ledger, ..
            },
            mut value,
        ) = (self.machine, [0.0]);
        self.check_kind(scalar, false)?;
        reverse
            .memory
            .read(ledger.words[&scalar.word] * WORD, &mut value)?;
        Ok(T::from_f64(value[0]))
    }

    /// That with respect to each row of a series that the steps have read.
    ///
    /// # Errors
    ///
    /// If the scalar is no series, or the device has failed.
    #[track_caller]
    pub fn series<T: Real>(&self, series: StepScalar<T>) -> Result<Vec<T>> {
        let (
            Machine {
                reverse, ledger, ..
            },
            source,
        ) = (self.machine, self.check_kind(series, true)?);
        let rows = reverse.recorded(ledger.series[&source][0])?;
        Ok(rows
            .into_iter()
            .rev()
            .map(|word| T::from_f64(f64::from_bits(word)))
            .collect())
    }

    #[track_caller]
    fn check_kind<T: Real>(&self, scalar: StepScalar<T>, is_series: bool) -> Result<Source> {
        let (source, at) = (
            self.checked(scalar.step, Source::Word(scalar.word)),
            Location::caller(),
        );
        match (self.machine.ledger.series.contains_key(&source), is_series) {
            (true, false) => Err(err!(
                InvalidArgument,
                "the scalar at {at} is a series: `series` gives its derivatives"
            )),
            (false, true) => Err(err!(
                InvalidArgument,
                "the scalar at {at} is no series: `scalar` gives its derivative"
            )),
            _ => Ok(source),
        }
    }

    /// That with respect to each row of signals that the steps have read, on every rank. Collective.
    ///
    /// # Errors
    ///
    /// If the device has failed, or the ranks are in different calls.
    #[track_caller]
    pub fn signals<T: Real>(&self, signals: Signals<T>) -> Result<Array2<T>> {
        let (
            Machine {
                taping,
                reverse,
                ledger,
                schedule,
                ..
            },
            source,
        ) = (
            self.machine,
            self.checked(signals.step, Source::Signals(signals.number)),
        );
        let width = taping.series[signals.number].rows.width;
        let mut sum = Array2::from_elem((schedule.steps, width), T::ZERO);
        for &history in ledger.series.get(&source).into_iter().flatten() {
            let mut rows = reverse.world.agree(reverse.recorded(history))?;
            join_samples(&reverse.world, &mut rows)?;
            sum.zip_mut_with(
                &table::<T>(&rows, width).slice(s![..;-1, ..]),
                |sum, &more| *sum += more,
            );
        }
        Ok(sum)
    }
}

impl fmt::Debug for Gradient<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gradient")
            .field("misfit", &self.misfit)
            .finish_non_exhaustive()
    }
}
