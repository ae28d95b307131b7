//! Prints one variant of a point kernel, by filling the holes of its crate's PTX.

use std::any::TypeId;
use std::hash::{Hash, Hasher};

use ferrogrid_kernels::holes::{PointConstant, PointEntry};
use ferrogrid_kernels::point::internal::{Tile, Update};

use super::ptx::{Additions, Library, Printed, SMALL_PARAMETERS, version_for};
use crate::Result;
use crate::device::{CudaVersion, TensorMap};

/// The warps that start a tile's copies. With more, the warps of a block keep in step, and all load
/// or all compute at the same time.
const ISSUERS: u32 = 2;

/// The first PTX version with bulk tensor copies. It is that of CUDA 12.1.
const TILED_VERSION: (u32, u32) = (8, 1);

/// The first driver, and its PTX version, that lets a bulk copy name the block's own shared memory.
/// Older ones take only the cluster's, which is the same memory in a launch without clusters. But on
/// sm_120 that form calls into the driver, which sets gigabytes aside for it.
const BLOCK_COPIES: (CudaVersion, (u32, u32)) = ((12, 8), (8, 6));
const COPY_TO_BLOCK: &str = "cp.async.bulk.tensor.3d.shared::cta";
const COPY_TO_CLUSTER: &str = "cp.async.bulk.tensor.3d.shared::cluster";

/// What `export_kernels!` made of one type of equations in one precision.
#[derive(Clone, Copy)]
pub(crate) struct PointCode {
    /// Of the equations and the precision. It determines the other fields, so only it is hashed.
    pub id: TypeId,
    pub name: &'static str,
    pub ptx: &'static str,
    pub radius: usize,
    pub parameter_bytes: usize,
}

impl Hash for PointCode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// A point kernel, and the constants that it is compiled for.
#[derive(Hash)]
pub(crate) struct PointFilling {
    pub code: PointCode,
    pub update: Update,
    pub is_stretched: bool,
    /// Whether it reads the time and the time step from a clock.
    pub is_clocked: bool,
    /// The tiled kernel's tile, or `None` for the direct kernel.
    pub tile: Option<Tile>,
    /// Without them, the kernel reads the strides from its parameter.
    pub strides: Option<[isize; 3]>,
    pub max_registers: u32,
}

impl PointFilling {
    pub(super) fn print(&self, driver: CudaVersion) -> Result<Printed> {
        let entry = match self.tile {
            Some(_) => PointEntry::Tiled,
            None if self.is_stretched => PointEntry::Stretched,
            None => PointEntry::Direct,
        };
        let tensor_maps = |tile: Tile| {
            let bytes = (tile.inputs + tile.outputs) as usize * size_of::<TensorMap>();
            let align = align_of::<TensorMap>();
            format!(".param .align {align} .b8 tensor_maps[{bytes}]")
        };
        let (version, copy) = match BLOCK_COPIES {
            (first_driver, version) if driver >= first_driver => (version, COPY_TO_BLOCK),
            _ => (TILED_VERSION, COPY_TO_CLUSTER),
        };
        let bytes = self.code.parameter_bytes;
        let excess = || {
            format!(
                "the point kernel {} has {bytes} bytes of parameters, over {SMALL_PARAMETERS}",
                self.code.name
            )
        };
        let for_parameters = version_for(bytes, driver, excess, "give it fewer constants")?;
        let additions = Additions {
            parameter: self.tile.map(tensor_maps),
            declarations: String::new(),
            version: self.tile.map(|_| version).or(for_parameters),
            target: self.tile.and(Some("sm_90")),
        };
        let name = [entry.prefix(), self.code.name].concat();
        let mut printed =
            Library::parse(self.code.ptx).fill(&name, &additions, |hole, registers| {
                self.constant(PointConstant::find(entry, hole)?, &registers.concat())
            })?;
        printed.text = printed.text.replace(COPY_TO_BLOCK, copy);
        printed.max_registers = Some(self.max_registers);
        Ok(printed)
    }

    fn constant(&self, hole: PointConstant, register: &str) -> Option<String> {
        let word = |value: u32| format!("mov.b32 {register}, {value};");
        let strides = self.strides.unwrap_or_default();
        let stride = |axis: usize| format!("mov.b64 {register}, {};", strides[axis]);
        Some(match hole {
            PointConstant::Update => word(self.update as u32),
            PointConstant::Clocked => word(self.is_clocked.into()),
            PointConstant::FixedStrides => word(self.strides.is_some().into()),
            PointConstant::StrideY => stride(1),
            PointConstant::StrideZ => stride(2),
            PointConstant::TileWidth => word(self.tile?.width),
            PointConstant::TileHeight => word(self.tile?.height),
            // An issuer with no field to copy is never waited for, so others could run ahead of it.
            PointConstant::Issuers => word(ISSUERS.min(self.tile?.inputs)),
            PointConstant::TensorMaps => {
                format!("mov.b64 {register}, tensor_maps; cvta.param.u64 {register}, {register};")
            }
        })
    }
}
