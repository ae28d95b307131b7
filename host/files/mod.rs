//! Tensors and fields in files. The ranks share one file, and a tensor is the case of one rank
//! that has the whole array.

mod checkpoint;
mod checkpoint_format;
mod draft;
mod encoding;
mod npy;
mod npy_format;
mod reader;
mod spread;
mod vtk;

pub use checkpoint::{Checkpoint, CheckpointBuilder};
