//! A sparse matrix times a vector, with one thread for each row. Its sums have a fixed order, and need no atomics.

use bytemuck::{Pod, Zeroable};

use crate::clock::Clock;

/// The name of the kernel in the PTX.
pub const ENTRY: &str = "sparse_product";

/// A row of the matrix.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    /// The index of its result.
    pub place: u64,
    /// Its entries.
    pub start: u32,
    /// Where they end. A row with none is not stored.
    pub end: u32,
}

/// A value of the matrix.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    /// The index in the vector.
    pub column: u64,
    /// The factor.
    pub weight: f64,
}

/// The addresses of all that a product touches.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Product {
    /// Of the [`Row`]s.
    pub rows: usize,
    /// Of the [`Entry`]s.
    pub entries: usize,
    /// Of the `f64`s that are multiplied.
    pub vector: usize,
    /// Of the results.
    pub results: usize,
    /// Of a [`Clock`] that can halt it, or 0.
    pub clock: usize,
    /// The number of rows.
    pub count: usize,
    /// Whether the results are `f32`s, and not `f64`s.
    pub is_single: bool,
}

impl Product {
    /// Stores the result of one row.
    ///
    /// # Safety
    ///
    /// The addresses are those of such arrays, within which all indices lie. No two rows have one place, and
    /// nothing else writes any of it.
    #[inline(always)]
    pub unsafe fn row(&self, number: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if number >= self.count || Clock::is_halted(self.clock) {
                return;
            }
            let row = (self.rows as *const Row).add(number).read();
            if row.start == row.end {
                return;
            }
            let mut sum = 0.0;
            for entry in row.start..row.end {
                let Entry { column, weight } =
                    (self.entries as *const Entry).add(entry as usize).read();
                sum += weight * (self.vector as *const f64).add(column as usize).read();
            }
            match self.is_single {
                true => (self.results as *mut f32)
                    .add(row.place as usize)
                    .write(sum as f32),
                false => (self.results as *mut f64)
                    .add(row.place as usize)
                    .write(sum),
            }
        }
    }
}

#[cfg(feature = "entries")]
crate::entry!(sparse_product, |product: &Product| {
    use crate::arch::{block_dim, block_idx, thread_idx};
    let number = block_idx()[0] as usize * block_dim()[0] as usize + thread_idx()[0] as usize;
    // SAFETY: the launch promises what `row` asks for.
    unsafe { product.row(number) }
});
