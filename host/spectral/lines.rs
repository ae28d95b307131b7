//! Work on whole lines along one axis, however that is split between the ranks.

use super::journey::Journey;
use super::spread::Spread;
use crate::Result;
use crate::comm::Courier;
use crate::eval::TaskList;
use crate::expr::{Leaf, Value};
use crate::grid::{Grid, Lattice};
use crate::tensor::{Block, Remap};

pub(crate) struct WholeLines {
    pub lattice: Lattice,
    pub axis: usize,
    /// The global indices that take part.
    region: Block,
    courier: Courier,
    /// As the grid has them, and with whole lines.
    layouts: [Spread; 2],
}

impl WholeLines {
    pub fn new<const N: usize>(grid: &Grid<N>, axis: usize, region: Block) -> Self {
        let cut = Spread::of(grid.lattice(), region);
        let whole = cut.before(&[axis]);
        Self {
            lattice: grid.lattice().clone(),
            axis,
            region,
            courier: grid.courier(),
            layouts: [cut, whole],
        }
    }

    /// The lines that this rank works on, counted from the first point of the region.
    pub fn block(&self) -> Block {
        self.layouts[1].block(self.lattice.world.rank())
    }

    /// Adds the tasks that bring `inputs` to those lines, those of `work`, and those that bring its result to
    /// `output`. Both are over the frame. `work` is given them over the [block](Self::block).
    ///
    /// # Safety
    ///
    /// As for [`TaskList::assign`]. The last input has the parts of the output, and `work` allows the two to be
    /// the same array.
    pub unsafe fn keep(
        &self,
        list: &mut TaskList<'_>,
        inputs: &[Value],
        output: &[Leaf],
        work: impl FnOnce(&mut TaskList<'_>, &[Value], &[Leaf]) -> Result<()>,
    ) -> Result<()> {
        let own = Remap::block(&self.lattice.own().share_of(self.region).start);
        let mut inputs = Vec::from_iter(inputs.iter().map(|input| input.clone().remapped(&own)));
        let output = Vec::from_iter(output.iter().map(|leaf| leaf.remapped(&own)));
        if self.lattice.parts()[self.axis] == 1 {
            return work(list, &inputs, &output);
        }
        let journey = |from: usize, parts: usize| {
            let (from, to) = (&self.layouts[from], &self.layouts[1 - from]);
            let mut journey = Journey::new(from.block(self.lattice.world.rank()).shape, parts);
            journey.travel(&self.courier, from, to);
            journey
        };
        let mut array = Vec::new();
        // SAFETY: the caller's promise, and each array is new and has the shape that its journey leaves.
        unsafe {
            for input in &mut inputs {
                array = list.array(
                    output[0].ty,
                    input.clone().parts().count(),
                    &self.block().shape,
                )?;
                journey(0, array.len()).keep(list, input.clone(), &array)?;
                *input = Value::load(array.iter().cloned());
            }
            work(list, &inputs, &array)?;
            journey(1, array.len()).keep(list, Value::load(array.into_iter()), &output)
        }
    }
}
