//! Tensors, views and their layouts. All bounds and overflow logic lives here.

mod block;
mod builder;
mod device_memory;
mod element;
mod layout;
mod owned;
mod remap;
mod slice;
mod view;
mod view_methods;
mod view_mut;

pub use builder::TensorBuilder;
pub use element::{Element, Inexact, Integer, Logical, Number, Numeric, Ordered, Promote, Real};
pub use layout::Order;
pub use owned::Tensor;
pub use remap::{Drops, Precedes, Rank};
pub use slice::Slice;
pub use view::View;
pub use view_mut::ViewMut;

pub(crate) use block::{Block, leading};
pub(crate) use element::{Type, nearest_f16};
pub(crate) use layout::{Layout, SECTOR_BYTES, Storage, reach};
pub(crate) use remap::{
    Change, Dims, IsRank, MAX_RANK, Remap, Strides, broadcast_shapes, check_axis, element_count,
    padded, point,
};
pub(crate) use view_methods::view_methods;
