//! The builder of an adjoint.

use std::fmt;
use std::panic::Location;

use super::handle::Adjoint;
use super::machine::{Machine, Request};
use super::variable::{Line, Variable};
use crate::error::err;
use crate::{Result, Step};

/// The variables and the memory of an [`Adjoint`]. [`Step::adjoint`] starts one.
#[must_use = "nothing is derived before `build`"]
pub struct AdjointBuilder<'a> {
    step: &'a mut Step,
    request: Request,
    lines: Vec<Box<dyn Line>>,
}

impl Step {
    /// Starts the [`Adjoint`] of so many of its steps.
    #[track_caller]
    pub fn adjoint(&mut self, steps: usize) -> AdjointBuilder<'_> {
        let request = Request {
            steps,
            variables: Vec::new(),
            budget: (None, 0),
            at: Location::caller(),
        };
        AdjointBuilder {
            step: self,
            request,
            lines: Vec::new(),
        }
    }
}

impl AdjointBuilder<'_> {
    /// Adds a variable: a field or a parameter as it is at the start, a series, or signals.
    ///
    /// # Panics
    ///
    /// If the handle is of another step.
    #[track_caller]
    pub fn with_respect_to(mut self, variable: impl Variable) -> Self {
        let (step, source) = variable.source();
        self.step.check_owns(step);
        if !self.request.variables.contains(&source) {
            self.request.variables.push(source);
            self.lines.push(Box::new(variable));
        }
        self
    }

    /// The most bytes of the device's memory that each rank takes for the tape and for snapshots. The default is half of
    /// what is free. Any budget gives the same bits, and a smaller one recomputes more.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.request.budget.0 = Some(bytes);
        self
    }

    /// The most bytes of [pinned](crate::MemoryKind::Pinned) memory that each rank takes for further snapshots. The default is 0.
    pub fn pinned_memory(mut self, bytes: usize) -> Self {
        self.request.budget.1 = bytes;
        self
    }

    /// Derives the reverse step, and allocates all that a gradient needs. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, if there is no variable or no step, if a statement that depends on a variable cannot be differentiated,
    /// if the ranks ask for different adjoints, or if one is out of memory. The error for too small a budget gives the least
    /// that works.
    #[track_caller]
    pub fn build(self) -> Result<Adjoint> {
        let Self {
            step,
            request,
            lines,
        } = self;
        step.world.require_same(
            "the steps, the variables and the memory of the adjoint",
            &(request.steps, &request.variables, request.budget),
        )?;
        if request.steps == 0 || lines.is_empty() {
            return Err(err!(
                InvalidArgument,
                "the adjoint at {} needs at least one step, and a variable from `with_respect_to`",
                request.at
            ));
        }
        step.ready_for(request.steps)?;
        Ok(Adjoint {
            machine: Some(Machine::new(step, &request)?),
            step: step.id,
            request,
            lines,
        })
    }
}

impl fmt::Debug for AdjointBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdjointBuilder")
            .field("steps", &self.request.steps)
            .finish_non_exhaustive()
    }
}
