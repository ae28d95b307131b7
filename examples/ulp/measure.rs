//! Chooses arguments, evaluates a function on a device, and finds the worst error.

use ferrogrid::prelude::*;
use ferrogrid_kernels::random::uniform_f64;
use rayon::prelude::*;

use crate::functions::{Apply, Function};

/// `f32` or `f64`.
pub trait Precision: Real + Element {
    fn from_pattern(bits: u64) -> Self;
    fn with_neighbours(self) -> [Self; 3];
    fn apply(function: &Function) -> Apply<Self>;
}

macro_rules! precision {
    ($float:ident, $field:ident) => {
        impl Precision for $float {
            fn from_pattern(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn with_neighbours(self) -> [Self; 3] {
                [self.next_down(), self, self.next_up()]
            }

            fn apply(function: &Function) -> Apply<Self> {
                function.$field
            }
        }
    };
}

precision!(f32, single);
precision!(f64, double);

/// The largest error seen, in ULP, and the arguments that gave it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worst {
    pub error: f64,
    pub arguments: [f64; 2],
}

impl Worst {
    pub fn max(self, other: Self) -> Self {
        if other.error > self.error {
            other
        } else {
            self
        }
    }
}

/// Zeros, infinities, NaN, the ends of the ranges, where exponentials overflow and vanish, and
/// the neighbours of each.
fn special_values<T: Precision>() -> Vec<T> {
    let ends = [T::from_pattern(1), T::MIN_POSITIVE, T::MAX].map(T::to_f64);
    let pi = std::f64::consts::PI;
    [
        0.0,
        0.5,
        1.0,
        2.0,
        3.0,
        pi / 2.0,
        pi,
        f64::INFINITY,
        f64::NAN,
    ]
    .into_iter()
    .chain(
        ends.into_iter()
            .flat_map(|x| [x, x.ln(), x.log2(), x.log10()]),
    )
    .flat_map(|x| T::from_f64(x).with_neighbours())
    .flat_map(|x| [x, -x])
    .collect()
}

/// The special values, `count` arguments that are uniform over bit patterns, and `count` from the
/// ordinary range. A function of one argument gets 1 as its second.
pub fn sample<T: Precision>(function: &Function, count: u64, seed: u64) -> Vec<[T; 2]> {
    let special = special_values::<T>();
    // All pairs would swamp a quick sample, so second arguments go without their neighbours.
    let seconds: Vec<T> = match function.ranges.len() {
        1 => vec![T::ONE],
        _ => special
            .chunks(6)
            .flat_map(|group| [group[2], group[3]])
            .collect(),
    };
    let mut sample: Vec<_> = seconds
        .iter()
        .flat_map(|&y| special.iter().map(move |&x| [x, y]))
        .collect();

    let mut index = 0;
    let mut uniform = || {
        index += 1;
        uniform_f64(seed, index)
    };
    for _ in 0..count {
        let (mut pattern, mut ordinary) = ([T::ONE; 2], [T::ONE; 2]);
        for (argument, range) in function.ranges.iter().enumerate() {
            let [high, low] = [uniform(), uniform()].map(|u| (u * 2f64.powi(32)) as u64);
            pattern[argument] = T::from_pattern(high << 32 | low);
            ordinary[argument] = T::from_f64(range.start + (range.end - range.start) * uniform());
        }
        sample.extend([pattern, ordinary]);
    }
    sample
}

/// The function's results on `device`.
pub fn evaluate<T: Precision>(
    device: &Device,
    function: &Function,
    arguments: &[[T; 2]],
) -> ferrogrid::Result<Vec<T>> {
    let pairs = Tensor::from_slice(device, [2, arguments.len()], arguments.as_flattened())?;
    let [x, y] = [0, 1].map(|argument| pairs.index_axis(0, argument).expr());
    Tensor::from_expr(device, T::apply(function)(x, y))?.to_vec()
}

pub fn worst<T: Precision>(function: &Function, arguments: &[[T; 2]], results: &[T]) -> Worst {
    (arguments, results)
        .into_par_iter()
        .map(|(&arguments, &found)| Worst {
            error: function.reference.error(arguments, found),
            arguments: arguments.map(T::to_f64),
        })
        .reduce(Worst::default, Worst::max)
}
