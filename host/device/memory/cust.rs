//! What the driver knows of memory that cust has allocated.

use cust_raw::CUpointer_attribute::{self, *};

use crate::device::driver::{Status, cuPointerGetAttribute};
use crate::device::{Device, MemoryKind};
use crate::error::{Result, err};

fn attribute(ptr: *const u8, which: CUpointer_attribute) -> Status<u64> {
    let mut value = 0;
    // SAFETY: the output is a local, and no attribute that is asked for has more than its 8 bytes.
    unsafe { cuPointerGetAttribute(&mut value, which as u32, ptr) }.map(|()| value)
}

impl Device {
    /// The kind of the device or managed memory at `ptr`, which must be this device's.
    pub(crate) fn kind_of_memory(&self, ptr: *const u8) -> Result<MemoryKind> {
        let elsewhere = || {
            err!(
                DeviceMismatch,
                "the cust buffer is not in memory of {self}; pass the GPU that holds it, and \
                 allocate it in that GPU's primary context, which `cust::context::Context` is"
            )
        };
        let context = self.context().ok_or_else(elsewhere)?;
        let get = |which| context.run(|| attribute(ptr, which));
        // Memory from a stream-ordered pool belongs to no context.
        let owners = [0, context.raw.0.addr() as u64];
        if get(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)? != context.ordinal as u64
            || !owners.contains(&get(CU_POINTER_ATTRIBUTE_CONTEXT)?)
        {
            return Err(elsewhere());
        }
        Ok(match get(CU_POINTER_ATTRIBUTE_IS_MANAGED)? {
            0 => MemoryKind::Device,
            _ => MemoryKind::Managed,
        })
    }
}
