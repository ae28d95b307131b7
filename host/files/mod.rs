//! Fields in files. Every rank reads and writes its own part of one shared file.

mod checkpoint;
mod checkpoint_format;
mod encoding;
mod npy;
mod part;
mod shared;
mod vtk;

pub use checkpoint::{Checkpoint, CheckpointBuilder};
