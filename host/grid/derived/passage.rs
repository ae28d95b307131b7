//! What all work that leads from one grid to another has in common.

use crate::eval::{Task, check_outputs};
use crate::expr::{Leaf, Value};
use crate::grid::{Caller, Field};
use crate::{Element, Result};

/// Makes a field of one lattice from a formula on another, in several launches and messages. It can be
/// a statement of a step.
pub(crate) trait Passage: Send + Sync {
    /// What it does, alike on all ranks.
    fn name(&self) -> String;

    /// The tasks that write all of this rank's points of `output`, unless the clock at the address
    /// `clock` has halted. `input` and `output` are over their lattices' frames. The tasks are collective.
    ///
    /// # Safety
    ///
    /// Those are of the lattices and the types that it was made for, and share no memory. While the tasks
    /// run, in their order, nothing else writes the one, touches the other, or runs tasks of this passage.
    unsafe fn tasks(
        &self,
        input: &Value,
        output: &[Leaf],
        clock: usize,
        at: Caller,
    ) -> Result<Vec<Task>>;
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Takes what `passage` makes of `input`, and exchanges. Collective.
    ///
    /// # Safety
    ///
    /// The passage was made for the lattices and types of the two, and nothing else uses it meanwhile. The
    /// field covers its grid.
    #[track_caller]
    pub(crate) unsafe fn receive(&mut self, passage: &dyn Passage, input: &Value) -> Result<()> {
        let (at, grid) = (std::panic::Location::caller(), self.grid().clone());
        // SAFETY: the caller's promise. The field is borrowed mutably, so no formula reads it.
        let (output, tasks) = unsafe {
            let output = self.output();
            let tasks = passage.tasks(input, output.leaves(), 0, at);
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
