//! Lazy array expressions, stencils and halo exchange on CPUs, NVIDIA GPUs and MPI clusters.

mod comm;
mod device;
mod error;
mod eval;
mod expr;
mod grid;
mod interop;
#[cfg(doctest)]
mod manual;
pub mod prelude;
mod tensor;

pub use comm::{Cartesian, Exchange, HaloPlan, HaloPlanBuilder, Transport, World};
pub use device::{
    Advice, Device, DeviceEntry, DeviceInfo, Event, GpuInfo, Kernel, MemoryKind, MemoryUsage,
    Module, Platform, Priority, Stream, Workspace,
};
pub use error::{Error, ErrorKind, Result};
pub use eval::diagnostics::{Diagnostics, NumericsCheck, Profile, ProfileRow};
pub use eval::{
    KernelStats, Launch, Reduce, ReduceAxis, Reduction, Reductions, assign_all, reduce_all,
    update_all,
};
pub use expr::{AsExpr, Elementwise, Expr, Local, Operand, Space, Stencil};
pub use grid::{
    Accuracy, Axis, AxisKind, Boundary, Checkpoint, CheckpointBuilder, Derivatives, Field,
    FieldExchange, FieldExpr, FieldOps, Grid, GridBuilder, OnGrid, Side, curl, divergence,
};
pub use interop::{NdarrayDim, NdarrayRank};
pub use num_complex::Complex;
pub use tensor::{
    Element, Inexact, Logical, Number, Order, Ordered, Precedes, Promote, Rank, Real, Slice,
    Tensor, TensorBuilder, View, ViewMut,
};
