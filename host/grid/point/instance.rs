//! Compiles one variant of a point kernel, by filling the holes of its crate's PTX.

use std::any::TypeId;

use ferrogrid_kernels::point::internal::Update;

use crate::Result;
use crate::device::{Device, Kernel, TensorMap};
use crate::eval::cuda::ptx::{Additions, Library, require_version};
use crate::eval::cuda::{Cache, compile};

/// What `export_kernels!` made of one type of equations in one precision.
pub(super) struct Source {
    pub id: TypeId,
    pub name: &'static str,
    pub ptx: &'static str,
    pub radius: usize,
}

/// A kernel, and the constants that it is compiled for.
#[derive(Clone, Copy, Hash)]
pub(super) enum Entry {
    /// Without strides, it reads them from its arguments.
    Direct { strides: Option<[isize; 3]> },
    Tiled {
        width: u32,
        height: u32,
        issuers: u32,
        tensor_maps: usize,
    },
}

/// The first PTX version with bulk tensor copies and with parameters of more than 4 KiB. It is that
/// of CUDA 12.1.
const TILED_VERSION: (u32, u32) = (8, 1);

impl Source {
    pub(super) fn kernel(
        &self,
        device: &Device,
        entry: Entry,
        update: Update,
        registers: u32,
    ) -> Result<Kernel> {
        static KERNELS: Cache<Kernel> = Cache::new();
        KERNELS.get_or_make((device, self.id, entry, update as u32, registers), || {
            let (name, ptx) = self.instantiate(entry, update)?;
            compile(device, &name, &ptx, Some(registers))
        })
    }

    /// The entry's name and its module.
    fn instantiate(&self, entry: Entry, update: Update) -> Result<(String, String)> {
        let (kind, parameter) = match entry {
            Entry::Direct { .. } => ("direct", None),
            Entry::Tiled { tensor_maps, .. } => {
                let (align, bytes) = (
                    align_of::<TensorMap>(),
                    tensor_maps * size_of::<TensorMap>(),
                );
                (
                    "tiled",
                    Some(format!(".param .align {align} .b8 tensor_maps[{bytes}]")),
                )
            }
        };
        let name = format!("point_{kind}_{}", self.name);
        let additions = Additions {
            parameter,
            ..Additions::default()
        };
        let fill = |hole: &str, registers: &[&str]| fill(entry, update, hole, &registers.concat());
        let mut ptx = Library::parse(self.ptx).instantiate_with(&name, &additions, fill)?;
        if let Entry::Tiled { .. } = entry {
            require_version(&mut ptx, TILED_VERSION);
            if let Some(target) = ptx.lines().find(|line| line.starts_with(".target")) {
                ptx = ptx.replacen(target, ".target sm_90", 1);
            }
        }
        Ok((name, ptx))
    }
}

/// The text of a hole. One that is unknown stays a hole, which does not assemble.
fn fill(entry: Entry, update: Update, hole: &str, register: &str) -> String {
    let word = |value: u32| format!("mov.b32 {register}, {value};");
    let stride = |strides: Option<[isize; 3]>, axis: usize| {
        format!("mov.b64 {register}, {};", strides.unwrap_or_default()[axis])
    };
    match (hole, entry) {
        ("update", _) => word(update as u32),
        ("fixed_strides", Entry::Direct { strides }) => word(strides.is_some().into()),
        ("stride_y", Entry::Direct { strides }) => stride(strides, 1),
        ("stride_z", Entry::Direct { strides }) => stride(strides, 2),
        ("tile_width", Entry::Tiled { width, .. }) => word(width),
        ("tile_height", Entry::Tiled { height, .. }) => word(height),
        ("issuers", Entry::Tiled { issuers, .. }) => word(issuers),
        ("tensor_maps", _) => {
            format!("mov.b64 {register}, tensor_maps; cvta.param.u64 {register}, {register};")
        }
        _ => format!("ferrogrid.hole {hole} {register};"),
    }
}
