//! A pass of a transform as a task.

use super::kinds::LineTransform;
use super::lines::Lines;
use super::tables::Tables;
use crate::Result;
use crate::eval::{TaskList, cpu, cuda};
use crate::expr::{Leaf, Value, Work};
use crate::launch::{Evaluation, observe};
use crate::tensor::Dims;

impl TaskList<'_> {
    /// Adds the task that transforms each line along `axis` of `input`, which has this `shape`.
    ///
    /// # Safety
    ///
    /// The input has the length and the parts that the transform takes. The output has room for the results,
    /// whose parts lie side by side and are aligned as a whole. Whenever the task runs, nothing else touches
    /// it or writes the input, and it shares memory with the input only line for line.
    pub unsafe fn transform(
        &mut self,
        transform: LineTransform,
        (input, shape): (Value, Dims),
        axis: usize,
        output: &[Leaf],
    ) -> Result<()> {
        if shape.contains(&0) {
            return Ok(());
        }
        let (stores, terms) = (
            [(output[0].clone(), input.re.clone())],
            Vec::from_iter(input.parts()),
        );
        let (tables, clock, at) = (
            Tables::of(self.device, transform, output[0].ty)?,
            self.clock,
            self.at,
        );
        let work = Work {
            shape,
            stores: &stores,
            folds: &[],
            terms: &terms,
            axis: Some(axis),
        };
        let lines = Lines::new(work, &tables)?;
        let mut launches = None;
        if !self.device.is_cpu() {
            launches = Some(cuda::Transform::new(self.device, &lines, |bytes| {
                self.buffer(bytes)
            })?);
        }
        let results = lines.count() * transform.results().0 * transform.results().1;
        let bytes = (lines.lowered.points() * terms.len() + results) * tables.ty.size();
        drop(lines);
        self.tasks.push(Box::new(move |stream| {
            let work = Work {
                shape,
                stores: &stores,
                folds: &[],
                terms: &terms,
                axis: Some(axis),
            };
            let name = || {
                format!(
                    "{}{:?} along axis {axis}",
                    if transform.is_inverse { "inverse " } else { "" },
                    transform.kind
                )
            };
            let describe = || Evaluation {
                name: name(),
                bytes,
                ..Evaluation::of(work)
            };
            let lines = Lines::new(work, &tables)?;
            // SAFETY: the caller's promise, and the launches were planned for these lines.
            observe(stream, at, describe, || unsafe {
                match &launches {
                    Some(launches) => launches.submit(stream, &lines, clock),
                    None => cpu::transform(&lines, clock),
                }
            })
        }));
        Ok(())
    }
}
