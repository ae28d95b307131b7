//! Compiled code on a GPU, and its launch.

pub(super) mod graph;
pub(super) mod kernel;
pub(super) mod module;
pub(super) mod tensor_map;
