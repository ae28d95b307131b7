//! The maths functions, random values and exact sums, compiled natively.

mod as_float;
mod exact;
mod functions;
mod random;

use ferrogrid_kernels::random::uniform_f64;

/// Seeded values that are uniform over bit patterns.
fn bit_patterns(seed: u64) -> impl Iterator<Item = u64> {
    let word = move |index| (uniform_f64(seed, index) * 2f64.powi(32)) as u64;
    (0..).map(move |index| word(2 * index) << 32 | word(2 * index + 1))
}

/// Whether the bits agree, counting every NaN as the same.
fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}
