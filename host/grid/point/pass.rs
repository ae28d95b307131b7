//! One pass of a point kernel over fields: its checks, and its way to a back end.

use std::any::TypeId;
use std::array;
use std::panic::Location;
use std::sync::Arc;

use ferrogrid_kernels::clock::Clock;
use ferrogrid_kernels::point::internal::{AxisTable, PointArgs, Scales, Sweep, Update};
use ferrogrid_kernels::ruler::Ruler;
use smallvec::SmallVec;

use super::cuda::PointFields;
use super::{Equations, Exported, cpu, cuda};
use crate::device::{Buffer, Stream};
use crate::error::err;
use crate::eval::check_finite;
use crate::expr::Leaf;
use crate::grid::field::Ghosts;
use crate::grid::lattice::Table;
use crate::grid::{Caller, Field, Grid, Lattice};
use crate::launch::{Evaluation, PointCode, observe};
use crate::tensor::{Block, leading};
use crate::{Error, Real, Result, Slice};

/// The most points along one axis of a rank's part. Kernels count them in 32 bits, with a sign.
const MAX_EXTENT: usize = 1 << 30;

/// Of a kernel's parameters, the manual promises 3,624 bytes to the equations and their fields.
const MAX_PARAMETER_BYTES: usize = size_of::<Sweep<f64>>() + 3624;

/// What a pass does with the right-hand side, and when it takes it.
#[derive(Clone, Copy)]
pub(crate) struct Purpose {
    /// Its name in traces and profiles.
    pub name: &'static str,
    pub update: Update,
    pub memory: f64,
    pub weight: f64,
    pub time: f64,
    /// The address of a step's clock, or 0. With one, `weight` and `time` are shares of its time step.
    pub clock: usize,
}

/// The equations and the fields that they read.
pub(super) struct Pass<'a, E, T: Real, const D: usize, const N: usize, const AUX: usize> {
    pub grid: &'a Grid<D>,
    pub equations: &'a E,
    pub fields: [&'a Field<T, D>; N],
    pub aux: [&'a Field<T, D>; AUX],
    /// The points to compute, by their global indices.
    pub region: [Slice; D],
    pub action: Purpose,
}

impl<E, T: Real, const D: usize, const N: usize, const AUX: usize> Pass<'_, E, T, D, N, AUX> {
    /// Computes `outputs`.
    #[track_caller]
    pub(super) fn run<const OUT: usize>(
        &self,
        mut outputs: [&mut Field<T, D>; OUT],
        ghosts: Ghosts,
    ) -> Result<()>
    where
        E: Equations<T, N, AUX, OUT> + Exported<T>,
    {
        let (grid, at) = (self.grid, Location::caller());
        let (code, region) = self.checked(outputs.each_ref().map(|field| &**field), at)?;
        let stream = grid.device().current_stream();
        let local = outputs[0].lattice().own().share_of(region);
        grid.write_blocks(&mut outputs, ghosts, |outputs, block| {
            let block = block.intersect(local);
            if block.is_empty() {
                return Ok(());
            }
            let outputs = array::from_fn(|index| &*outputs[index]);
            self.queue(&stream, &code, outputs, block, at)
        })?;
        for (index, output) in outputs.iter().enumerate() {
            let written = output.local().slice(local.slices());
            let parts = Leaf::parts::<T, D>(written.buffer(), written.layout());
            let what = format_args!("output {index} of {}", E::NAME);
            let first = output.lattice().own().intersect(region).start;
            check_finite(parts, &written.shape(), Some(&first), what, at)?;
        }
        Ok(())
    }

    /// The code of the equations, and the global indices of the region, if the pass is valid.
    pub(super) fn checked<const OUT: usize>(
        &self,
        outputs: [&Field<T, D>; OUT],
        at: Caller,
    ) -> Result<(PointCode, Block)>
    where
        E: Equations<T, N, AUX, OUT> + Exported<T>,
    {
        const { assert!(OUT > 0, "a point kernel needs an output") };
        const {
            assert!(
                D <= 3,
                "a point kernel takes 1 to 3 axes: use expressions for more"
            )
        };
        let code = PointCode {
            id: TypeId::of::<(E, T)>(),
            name: E::NAME,
            ptx: E::PTX,
            radius: E::RADIUS,
            parameter_bytes: size_of::<PointArgs<E, T, N, AUX, OUT>>(),
        };
        outputs
            .iter()
            .try_for_each(|output| self.grid.check_owns_at(output, at))?;
        let region = outputs[0].lattice().region(&self.region)?;
        self.check(&code, region, at)?;
        check_alike(code.name, outputs.into_iter().chain(self.inputs()))?;
        Ok((code, region))
    }

    /// Queues the kernel of a [checked](Self::checked) pass on a block of this rank's interior. Nothing
    /// else touches the outputs meanwhile.
    pub(super) fn queue<const OUT: usize>(
        &self,
        stream: &Stream,
        code: &PointCode,
        outputs: [&Field<T, D>; OUT],
        block: Block,
        at: Caller,
    ) -> Result<()>
    where
        E: Equations<T, N, AUX, OUT>,
    {
        let describe = || self.describe(code, block, OUT);
        observe(stream, at, describe, || {
            self.launch(stream, code, outputs, block)
        })
    }

    fn inputs(&self) -> impl Iterator<Item = &Field<T, D>> {
        self.fields.iter().chain(&self.aux).copied()
    }

    /// Finds what is wrong before anything is written, and on every rank alike.
    fn check(&self, code: &PointCode, region: Block, at: Caller) -> Result<()> {
        let PointCode {
            name,
            parameter_bytes,
            ..
        } = *code;
        for (index, input) in self.inputs().enumerate() {
            let named = |error: Error| {
                let (array, index) = index
                    .checked_sub(N)
                    .map_or(("fields", index), |i| ("aux", i));
                Error::new(
                    error.kind(),
                    format!("in `{array}[{index}]` of `{name}`: {error}"),
                )
            };
            self.grid.check_owns_at(input, at)?;
            input
                .check_reach([code.radius; D], region, at)
                .map_err(named)?;
        }
        if parameter_bytes > MAX_PARAMETER_BYTES {
            return Err(err!(
                Limit,
                "the constants and fields of `{name}` make {parameter_bytes} bytes of kernel \
                 parameters, but the limit is {MAX_PARAMETER_BYTES}. Put large tables in read-only \
                 fields"
            ));
        }
        let largest = leading::<D>(&self.grid.lattice().part(0).shape);
        if largest.iter().any(|&len| len > MAX_EXTENT) {
            return Err(err!(
                Limit,
                "a rank has {largest:?} points, but a point kernel takes at most {MAX_EXTENT} along \
                 an axis. Use more ranks"
            ));
        }
        if !self.grid.device().is_cpu() && code.ptx.is_empty() {
            return Err(err!(
                Unsupported,
                "`{name}` has no GPU code, so it cannot run on {}. Move it to a crate whose build.rs \
                 calls `ferrogrid_build::compile_kernels()`, and export it without `cpu_only`",
                self.grid.device()
            ));
        }
        Ok(())
    }

    fn describe(&self, code: &PointCode, block: Block, outputs: usize) -> Evaluation {
        let passes = 1 + usize::from(self.action.update == Update::LaterStage);
        Evaluation {
            name: format!("{} {}", code.name, self.action.name),
            shape: block.shape[..D].to_vec(),
            bytes: (N + AUX + passes * outputs) * block.len() * size_of::<T>(),
        }
    }

    fn launch<const OUT: usize>(
        &self,
        stream: &Stream,
        code: &PointCode,
        outputs: [&Field<T, D>; OUT],
        block: Block,
    ) -> Result<()>
    where
        E: Equations<T, N, AUX, OUT>,
    {
        // All fields of one grid and type have the same layout.
        let (lattice, layout) = (outputs[0].lattice(), outputs[0].layout());
        let first =
            |field: &Field<T, D>| field.buffer().ptr().cast::<T>().wrapping_add(layout.offset);
        let tables = tables::<T>(lattice)?;
        let mut launch = PointArgs {
            sweep: sweep(lattice, layout.strides, &tables, block, self.action),
            fields: self.fields.map(|field| first(field).cast_const()),
            aux: self.aux.map(|field| first(field).cast_const()),
            outputs: outputs.map(first),
            equations: *self.equations,
        };
        if self.grid.device().is_cpu() {
            // SAFETY: a step's clock outlives its passes, which run one after another.
            if let Some(clock) = unsafe { (self.action.clock as *const Clock).as_ref() } {
                if clock.halt != 0 {
                    return Ok(());
                }
                [launch.sweep.weight, launch.sweep.time] =
                    launch.sweep.stage_at(clock.time, clock.dt);
            }
            // SAFETY: the reach was checked, and the outputs are borrowed exclusively.
            unsafe { cpu::run::<T, E, D, N, AUX, OUT>(&launch) };
            return Ok(());
        }
        let buffers: Vec<&Buffer> = self
            .inputs()
            .map(|f| &**f.buffer())
            .chain(tables.iter().map(|columns| &*columns[0].buffer))
            .chain(outputs.map(|f| &**f.buffer()))
            .collect();
        let (reads, outputs) = buffers.split_at(buffers.len() - OUT);
        let arrays = PointFields {
            reads,
            inputs: &reads[..N + AUX],
            outputs,
            offset: layout.offset,
            strides: launch.sweep.strides,
            shape: leading(&lattice.own().shape),
        };
        // SAFETY: as above, and the parameter is that of these equations on these arrays.
        unsafe { cuda::run(stream, *code, &arrays, &mut launch) }
    }
}

/// Refuses fields that do not all have the same points.
fn check_alike<'f, T: Real, const D: usize>(
    name: &str,
    mut fields: impl Iterator<Item = &'f Field<T, D>>,
) -> Result<()> {
    let mut location = None;
    fields.try_for_each(|field| {
        let own = field.grid().location();
        let first = *location.get_or_insert(own);
        let fault = match field.is_boxed() {
            true => format!("one covers only the box {:?}", field.region()),
            false if own != first => format!("they lie on both {first:?} and {own:?}"),
            false => return Ok(()),
        };
        Err(err!(
            Unsupported,
            "the fields of the point kernel `{name}` must all have the same points, but {fault}. \
             Assign them to whole fields of one location first, or use field expressions"
        ))
    })
}

/// The columns of each axis's table if any axis is stretched, and else nothing.
pub(super) fn tables<T: Real>(lattice: &Lattice) -> Result<SmallVec<[Arc<[Leaf]>; 3]>> {
    let is_needed = lattice.axes().any(|axis| lattice.is_stretched(axis));
    let axes = lattice.axes().filter(|_| is_needed);
    axes.map(|axis| lattice.table(axis, Table::PointKernel, T::TYPE))
        .collect()
}

/// Describes a block to the kernels, which always see three axes.
fn sweep<T: Real, const D: usize>(
    lattice: &Lattice,
    strides: [isize; D],
    tables: &[Arc<[Leaf]>],
    block: Block,
    action: Purpose,
) -> Sweep<T> {
    fn padded<V: Copy, const D: usize>(values: [V; D], absent: V) -> [V; 3] {
        array::from_fn(|axis| values.get(axis).copied().unwrap_or(absent))
    }
    let rulers: [_; D] = array::from_fn(|axis| lattice.axis(axis).ruler());
    let table = |columns: &Arc<[Leaf]>| AxisTable {
        first: columns[0]
            .buffer
            .ptr()
            .cast::<T>()
            .wrapping_offset(columns[0].offset),
        pitch: columns[1].offset - columns[0].offset,
    };
    Sweep {
        strides: padded(strides, 0),
        first_index: leading(&lattice.own().start),
        rulers: padded(rulers, Ruler::new(0.0, 0.0, 1, 0.0)),
        start: array::from_fn(|axis| block.start[axis] as u32),
        end: array::from_fn(|axis| block.end(axis) as u32),
        blocks: [1; 2],
        march: 1,
        update: action.update,
        memory: T::from_f64(action.memory),
        weight: T::from_f64(action.weight),
        time: T::from_f64(action.time),
        clock: action.clock,
        shares: [action.weight, action.time],
        scales: Scales::new(padded(rulers.map(|ruler| ruler.spacing()), f64::INFINITY)),
        tables: array::from_fn(|axis| tables.get(axis).map_or(AxisTable::NONE, table)),
    }
}
