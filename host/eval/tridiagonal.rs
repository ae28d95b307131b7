//! Tridiagonal systems along an axis, by cyclic reduction.
//!
//! Each level eliminates the odd unknowns, in assignments that are parallel along the lines too. Every line
//! counts as a ring, so one that has ends has zeros there.

use std::ops::Range;

use super::TaskList;
use crate::Result;
use crate::expr::{Leaf, Op, Value};
use crate::tensor::{Dims, Remap, Slice};

/// The factors of the unknowns below, at and above each point, and the right-hand side.
pub(crate) type System = [Value; 4];

/// Some points of each line of an array.
#[derive(Clone, Copy)]
struct Comb {
    shape: Dims,
    axis: usize,
}

impl Comb {
    fn with_len(mut self, len: usize) -> Self {
        self.shape[self.axis] = len;
        self
    }

    /// Picks every `step`-th from the `first` on.
    fn map(self, first: usize, step: isize) -> Remap {
        let slice = Slice::new(first as isize, None, step);
        Remap::slice_axis(&self.shape, self.axis, slice)
            .expect("the line has that point")
            .0
    }

    fn values(self, values: &Value, first: usize, step: isize) -> Value {
        values.clone().remapped(&self.map(first, step))
    }

    fn leaves(self, leaves: &[Leaf], first: usize, step: isize) -> Vec<Leaf> {
        leaves
            .iter()
            .map(|leaf| leaf.remapped(&self.map(first, step)))
            .collect()
    }

    fn rows(self, system: &System, first: usize) -> System {
        system
            .each_ref()
            .map(|values| self.values(values, first, 2))
    }
}

impl TaskList<'_> {
    /// Adds the tasks that solve the system of each line along `axis`, with no pivoting.
    ///
    /// # Safety
    ///
    /// As for [`assign`](Self::assign). The output has the parts of the right-hand side, and no factor has more.
    /// The two may be one array.
    pub unsafe fn tridiagonal(
        &mut self,
        system: &System,
        shape: Dims,
        axis: usize,
        output: &[Leaf],
    ) -> Result<()> {
        let (line, len) = (Comb { shape, axis }, shape[axis]);
        if len == 1 || shape.contains(&0) {
            let [lower, diagonal, upper, right] = system;
            // SAFETY: the caller's promise.
            return unsafe {
                self.assign(
                    shape,
                    output,
                    (right / &(&(lower + upper) + diagonal)).parts(),
                )
            };
        }
        let (kept, dropped) = (len.div_ceil(2), len / 2);
        let half = line.with_len(kept);
        let factor_parts = system[..3]
            .iter()
            .map(|values| values.clone().parts().count())
            .max()
            .unwrap_or(1);
        let mut arrays = Vec::new();
        for parts in [
            factor_parts,
            factor_parts,
            factor_parts,
            output.len(),
            output.len(),
        ] {
            arrays.push(self.array(output[0].ty, parts, &half.shape)?);
        }
        let load = |array: usize| Value::load(arrays[array].iter().cloned());

        // Runs of even rows, each with the first of the odd rows below and above, if those are odd.
        let runs: [(Range<usize>, _, _); 3] = [
            (0..1, len.is_multiple_of(2).then_some(len - 1), Some(1)),
            (1..dropped, Some(1), Some(3)),
            (dropped..kept, Some(len - 2), None),
        ];
        for (run, below, above) in runs.into_iter().filter(|(run, ..)| !run.is_empty()) {
            let mut row = line.rows(system, 2 * run.start);
            for (near, far, first) in [(0, 2, below), (2, 0, above)] {
                let Some(other) = first.map(|first| line.rows(system, first)) else {
                    continue;
                };
                let factor = &row[near] / &other[1];
                row[1] = &row[1] - &(&factor * &other[far]);
                row[3] = &row[3] - &(&factor * &other[3]);
                row[near] = (&factor * &other[near]).map(|part| part.unary(Op::Neg));
            }
            let to = arrays[..4]
                .iter()
                .flat_map(|array| half.leaves(array, run.start, 1));
            let values = row.into_iter().zip(&arrays).flat_map(|(value, array)| {
                [value.re.clone(), value.imaginary()]
                    .into_iter()
                    .take(array.len())
            });
            // SAFETY: the caller's promise, and the arrays are new.
            unsafe { self.assign(line.with_len(run.len()).shape, &Vec::from_iter(to), values) }?;
        }
        // SAFETY: as above.
        unsafe { self.tridiagonal(&[0, 1, 2, 3].map(load), half.shape, axis, &arrays[4]) }?;

        // Runs of even unknowns, each with the first that lies beyond the odd one above, if there is such.
        let last = (kept - 1..kept, (kept == dropped).then_some(0));
        for (run, next) in [(0..kept - 1, Some(1)), last]
            .into_iter()
            .filter(|(run, _)| !run.is_empty())
        {
            let even = half.values(&load(4), run.start, 1);
            let (mut to, mut values) = (
                line.leaves(output, 2 * run.start, 2),
                Vec::from_iter(even.clone().parts()),
            );
            if let Some(next) = next {
                let [lower, diagonal, upper, right] = line.rows(system, 2 * run.start + 1);
                let known = &(&lower * &even) + &(&upper * &half.values(&load(4), next, 1));
                to.extend(line.leaves(output, 2 * run.start + 1, 2));
                values.extend((&(&right - &known) / &diagonal).parts());
            }
            // SAFETY: the caller's promise.
            unsafe { self.assign(line.with_len(run.len()).shape, &to, values) }?;
        }
        Ok(())
    }
}
