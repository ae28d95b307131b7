//! A pass of a transform as a task.

use super::kinds::LineTransform;
use super::lines::Lines;
use super::tables::Tables;
use crate::Result;
use crate::eval::{TaskList, cpu, cuda};
use crate::expr::{Leaf, Node, Value, Work};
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
        // SAFETY: the caller's promise.
        unsafe { self.pass((transform, false), (input, shape), axis, output) }
    }

    /// Adds the tasks that multiply the modes of each line of `values` by a real `factor`, where they lie. The
    /// index of that along `axis` is the mode's. If the transform allows, they are one pass.
    ///
    /// # Safety
    ///
    /// As for [`transform`](Self::transform), with `values` as its input and as the output of its inverse.
    pub unsafe fn filter(
        &mut self,
        transform: LineTransform,
        (factor, shape): (Node, Dims),
        axis: usize,
        values: &[Leaf],
    ) -> Result<()> {
        if transform.can_filter() || shape.contains(&0) {
            // SAFETY: the caller's promise.
            return unsafe { self.pass((transform, true), (factor.into(), shape), axis, values) };
        }
        let (mut spectral, (len, parts)) = (shape, transform.results());
        spectral[axis] = len;
        let modes = self.array(values[0].ty, parts, &spectral)?;
        let scaled = &Value::load(modes.iter().cloned()) * &factor.into();
        // SAFETY: the caller's promise, and the array is new.
        unsafe {
            self.transform(
                transform,
                (Value::load(values.iter().cloned()), shape),
                axis,
                &modes,
            )?;
            self.transform(transform.inverse(), (scaled, spectral), axis, values)
        }
    }

    unsafe fn pass(
        &mut self,
        (transform, is_filter): (LineTransform, bool),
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
            Tables::of(self.device, transform, is_filter, output[0].ty)?,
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
        let inputs = lines.lowered.points() * (2 - usize::from(lines.takes_reals()));
        let bytes = (inputs + results) * tables.ty.size();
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
                    match (is_filter, transform.is_inverse) {
                        (true, _) => "filter by ",
                        (_, true) => "inverse ",
                        _ => "",
                    },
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
