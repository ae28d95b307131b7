//! What most programs need: `use ferrogrid::prelude::*;`.

pub use crate::{
    AsExpr, Complex, Device, Element, Elementwise, Expr, MemoryKind, Number, Operand, Order,
    Ordered, Real, Reduce, ReduceAxis, Reduction, Slice, Stencil, Tensor, View, ViewMut,
    assign_all, reduce_all, s, update_all,
};
