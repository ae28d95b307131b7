//! The parameters of the expression kernels, shared by host and device.

use crate::exact::{ExactSum, LIMBS};

/// The axes that a kernel can index.
pub const RANK: usize = 7;

/// The 64-bit words of state that one pass can fold.
pub const WORDS: usize = 8;

/// The words of shared memory that `exact_sum` needs: a set of limbs for each lane of a warp.
pub const SHARED_SUM_WORDS: usize = LIMBS * 32;

/// Divides numbers below 2³¹ by a fixed one, with a multiplication and a shift.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Divisor {
    value: u32,
    factor: u32,
    shift: u32,
}

impl Divisor {
    /// Prepares to divide by `value`, from 1 to 2³¹.
    #[inline]
    pub fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().ilog2();
        let excess = (1 << shift) - u64::from(value);
        let factor = ((excess << 32) / u64::from(value) + 1) as u32;
        Self {
            value,
            factor,
            shift,
        }
    }

    /// What it divides by.
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.value
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn split(&self, n: u32) -> (u32, u32) {
        let high = ((u64::from(n) * u64::from(self.factor)) >> 32) as u32;
        let quotient = (high + n) >> self.shift;
        (quotient, n - quotient * self.value)
    }
}

/// How threads cover a box. Each takes one tile in x and y, and marches through `march` tiles in
/// z. Further axes are spread over blocks. The tile's shape is compiled in.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Traversal {
    /// The lengths of x, y and z.
    pub extent: [i64; 3],
    /// The length of one more, shorter row at `z = extent[2]`, or 0. It lets a long axis be folded
    /// into rows.
    pub tail: i64,
    /// How far before `x = 0` the first tile starts, so that tiles are aligned in memory.
    pub lead: u32,
    /// The tiles that a thread takes along z.
    pub march: u32,
    /// The blocks of one band along each axis but the last.
    pub blocks: [Divisor; RANK - 1],
    /// The blocks in one band. Bands follow each other along y.
    pub band: Divisor,
    /// The blocks in all.
    pub block_count: u32,
    /// For an assignment, the address of a [`Clock`](crate::clock::Clock) that can halt it, or 0.
    pub clock: usize,
}

/// The parameter of `reduce` and `exact_sum`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ReduceArgs {
    /// The box, whose blocks the launch's blocks take in turn.
    pub traversal: Traversal,
    /// For `reduce`, word `w` of block `b` goes to `results[w * blocks + b]`. For `exact_sum`, the
    /// limbs to add to.
    pub results: *mut u64,
}

/// The parameter of `reduce_axis`, which folds along the first axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AxisArgs {
    /// The length of each axis.
    pub shape: [u64; RANK],
    /// The product of all lengths but the first.
    pub results: u64,
    /// The points of the first axis in each part. Part `block_idx[1]` is stored at that index.
    pub part: u64,
    /// The thread axis, 0 or 1, whose threads share one result.
    pub shared_axis: u32,
}

/// The name of the entry that rounds an exact sum. It has one thread, and no holes.
pub const ROUND_SUM: &str = "round_sum";

/// The parameter of `round_sum`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RoundArgs {
    /// The sum, which is left at 0.
    pub sum: *mut ExactSum,
    /// Where the result goes.
    pub result: *mut f64,
    /// Whether to round to an `f32`.
    pub is_single: bool,
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn division_matches_the_operator() {
        let samples = (0..32).flat_map(|bit| [(1u32 << bit) - 1, 1 << bit, (1 << bit) / 3 * 2 + 1]);
        for value in samples.clone().filter(|&value| value > 0) {
            for n in samples
                .clone()
                .chain([value - 1, value])
                .filter(|&n| n < 1 << 31)
            {
                assert_eq!(Divisor::new(value).split(n), (n / value, n % value));
            }
        }
    }
}
