//! Point kernels without their types, for code that plans with them.

use std::array;
use std::hash::BuildHasher;
use std::sync::Arc;

use ferrogrid_kernels::point::internal::Update;
use rustc_hash::FxBuildHasher;

use super::pass::{Pass, Purpose, tables};
use super::{Equations, Exported};
use crate::device::Buffer;
use crate::eval::Task;
use crate::grid::{Caller, Field};
use crate::launch::PointCode;
use crate::tensor::Block;
use crate::{Real, Result, Slice};

/// Equations that have been checked against the fields of one location.
pub(crate) trait AnyKernel: Send + Sync {
    fn code(&self) -> &PointCode;

    /// A hash of the equations' name and constants.
    fn fingerprint(&self) -> u64;

    /// The task that applies them to a block of this rank's interior. `buffers` are those of the
    /// fields, the read-only fields and the outputs, in turn.
    ///
    /// # Safety
    ///
    /// The buffers hold fields like those that were checked. Whenever the task runs, nothing else
    /// writes them or reads the outputs, which are distinct from all the others.
    unsafe fn keep(
        &self,
        buffers: &[Arc<Buffer>],
        block: Block,
        action: Purpose,
        at: Caller,
    ) -> Result<Task>;
}

struct Checked<E, T: Real, const D: usize, const N: usize, const AUX: usize, const OUT: usize> {
    equations: E,
    code: PointCode,
    like: Field<T, D>,
}

/// Checks `equations` as for one application to these fields, none of which is read or written.
pub(crate) fn erase<
    E,
    T: Real,
    const D: usize,
    const N: usize,
    const AUX: usize,
    const OUT: usize,
>(
    equations: &E,
    outputs: [&Field<T, D>; OUT],
    fields: [&Field<T, D>; N],
    aux: [&Field<T, D>; AUX],
    at: Caller,
) -> Result<Arc<dyn AnyKernel>>
where
    E: Equations<T, N, AUX, OUT> + Exported<T>,
{
    let action = Purpose {
        name: "",
        update: Update::Store,
        memory: 0.0,
        weight: 0.0,
        time: 0.0,
        clock: 0,
    };
    let (grid, region) = (outputs[0].grid(), [Slice::from(..); D]);
    let (code, _) = Pass {
        grid,
        equations,
        fields,
        aux,
        region,
        action,
    }
    .checked(outputs, at)?;
    // SAFETY: it only ever lends its layout.
    let like = unsafe { outputs[0].alias(outputs[0].buffer()) };
    Ok(Arc::new(Checked::<E, T, D, N, AUX, OUT> {
        equations: *equations,
        code,
        like,
    }))
}

impl<E, T: Real, const D: usize, const N: usize, const AUX: usize, const OUT: usize> AnyKernel
    for Checked<E, T, D, N, AUX, OUT>
where
    E: Equations<T, N, AUX, OUT>,
{
    fn code(&self) -> &PointCode {
        &self.code
    }

    fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one((self.code.name, bytemuck::bytes_of(&self.equations)))
    }

    unsafe fn keep(
        &self,
        buffers: &[Arc<Buffer>],
        block: Block,
        action: Purpose,
        at: Caller,
    ) -> Result<Task> {
        // Making the tables is no part of the task.
        tables::<T>(self.like.lattice())?;
        // SAFETY: the caller's promise.
        let all = Vec::from_iter(
            buffers
                .iter()
                .map(|buffer| unsafe { self.like.alias(buffer) }),
        );
        let (equations, code) = (self.equations, self.code);
        Ok(Box::new(move |stream| {
            let pass = Pass::<E, T, D, N, AUX> {
                grid: all[0].grid(),
                equations: &equations,
                fields: array::from_fn(|k| &all[k]),
                aux: array::from_fn(|k| &all[N + k]),
                region: [Slice::from(..); D],
                action,
            };
            pass.queue::<OUT>(
                stream,
                &code,
                array::from_fn(|k| &all[N + AUX + k]),
                block,
                at,
            )
        }))
    }
}
