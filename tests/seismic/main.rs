//! The `seismic` example, on the device that `FERROGRID_DEVICE` names.

#[path = "../../examples/common/mod.rs"]
#[allow(unused_imports, reason = "the tests draw no picture")]
mod common;
#[path = "../../examples/seismic"]
mod example {
    pub mod files;
    pub mod inversion;
    pub mod layers;
    pub mod survey;
    pub mod waves;
}

mod devito;
mod formats;
mod physics;

use example::files;
