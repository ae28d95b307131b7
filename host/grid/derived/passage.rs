//! What all work that leads from one grid to another has in common.

use std::sync::Arc;

use crate::error::err;
use crate::eval::{Task, check_outputs};
use crate::expr::{Leaf, Node, Value, located};
use crate::grid::{Caller, Field, FieldExpr, Grid};
use crate::tensor::Block;
use crate::{Element, Result};

/// Makes a field of one lattice from formulas on another, in several launches and messages. It can be
/// a statement of a step.
pub(crate) trait Passage: Send + Sync {
    /// What it does, alike on all ranks.
    fn name(&self) -> String;

    /// The tasks that write all of this rank's points of `output`, unless the clock at the address
    /// `clock` has halted. `inputs` and `output` are over their lattices' frames. The tasks are collective.
    ///
    /// # Safety
    ///
    /// Those are of the lattices and the types that it was made for, and share no memory. While the tasks
    /// run, in their order, nothing else writes the inputs, touches the output, or runs tasks of this passage.
    unsafe fn tasks(
        &self,
        inputs: &[Value],
        output: &[Leaf],
        clock: usize,
        at: Caller,
    ) -> Result<Vec<Task>>;

    /// What leads from the derivative with respect to its output to that with respect to its operands. Collective.
    fn transposed(&self) -> Result<Transposed>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum AxisFold {
    Sum,
    Mean,
    Min,
    Max,
}

pub(crate) enum Transposed {
    /// A broadcast, over the region and along the axes that were folded.
    Fold(AxisFold, Block, Vec<usize>),
    /// Another passage, with a weight before it and one after. Those are `f64`s. The operand was read in `region`.
    Linear {
        passage: Arc<dyn Passage>,
        weights: [Option<Node>; 2],
        region: Block,
    },
    /// A solve along this axis, with the transposed factors.
    Tridiagonal(usize),
}

impl<const N: usize> Grid<N> {
    /// The formula of `values` over the frame, unless they are not this grid's at all the points that are
    /// `needed`. `what` takes them, at the line `at`.
    pub(crate) fn operand<T: Element>(
        &self,
        values: FieldExpr<'_, T, N>,
        needed: Block,
        what: &str,
        at: Caller,
    ) -> Result<Value> {
        let lattice = self.lattice();
        values
            .space
            .check_filled()
            .map_err(|error| located(&error, at))?;
        if let Some(site) = values.space.site_if_any()? {
            let region = site.region_on(lattice, at, at)?;
            if region.intersect(needed) != needed {
                return Err(err!(
                    Shape,
                    "{what} at {at} takes all of its grid, but its operand has the region {:?}. Leave out `within`",
                    lattice.ranges(region)
                ));
            }
            site.check_reach(lattice, needed)?;
        }
        values
            .term?
            .fit(&lattice.frame().shape, N, self.device(), at)
    }

    /// Refuses a field that is not of all its points, for `what` to fill at the line `at`.
    pub(crate) fn check_covered_by<T: Element>(
        &self,
        field: &Field<T, N>,
        what: &str,
        at: Caller,
    ) -> Result<()> {
        if field.grid() == self && field.points() == self.lattice().whole() {
            return Ok(());
        }
        Err(err!(
            Shape,
            "{what} at {at} fills the whole of its {}grid, of shape {:?} on {:?}, but was given a field of another \
             grid, location or box",
            if self.lattice().is_spectral() {
                "spectral "
            } else {
                ""
            },
            self.shape(),
            self.location()
        ))
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Takes what `passage` makes of `inputs`, and exchanges. Collective.
    ///
    /// # Safety
    ///
    /// The passage was made for the lattices and types of the two, and nothing else uses it meanwhile. The
    /// field covers its grid.
    #[track_caller]
    pub(crate) unsafe fn receive(&mut self, passage: &dyn Passage, inputs: &[Value]) -> Result<()> {
        let (at, grid) = (std::panic::Location::caller(), self.grid().clone());
        // SAFETY: the caller's promise. The field is borrowed mutably, so no formula reads it.
        let (output, tasks) = unsafe {
            let output = self.output();
            let tasks = passage.tasks(inputs, output.leaves(), 0, at);
            (output, grid.world().agree(tasks)?)
        };
        self.invalidate_ghosts();
        let stream = grid.device().current_stream();
        tasks.into_iter().try_for_each(|mut task| task(&stream))?;
        self.exchange()?;
        let written = [output.block(&grid.lattice().interior())];
        check_outputs(&written, Some(&[grid.lattice().own().start]), at)
    }
}
