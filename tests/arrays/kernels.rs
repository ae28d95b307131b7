//! Launches that are large enough for threads on the CPU, and for tiled, vectorised kernels on a
//! GPU. Extents and offsets are odd, so that vectors straddle both ends of each row.
//!
//! A GPU specialises an assignment from 2¹⁷ points once it has been repeated, and a reduction from
//! 2²¹ points. It marches along z from about 2²³. Each test checks the whole destination, so that a
//! stray write shows.

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ndarray::{Array3, Axis, s as nd};

use crate::reduce::{first_largest, largest, whole};
use crate::stencils::{DERIVATIVE, weighted};
use crate::support::*;

/// Assigns a view of one noisy tensor to a view of another, in Ferrogrid and in `ndarray`.
macro_rules! check_copy {
    ($element:ty, $shape:expr, [$($to:tt)*] <- $source_shape:expr, [$($from:tt)*] $(, axes $axes:expr)?) => {{
        let (mut target, mut expected) = pair::<$element, 3>($shape, 1);
        let (source, array) = pair::<$element, 3>($source_shape, 2);
        let view = source.slice(s![$($from)*])$(.permute($axes))?;
        launch_cold_and_hot(&mut target, &mut |target| target.slice_mut(s![$($to)*]).assign(view))?;
        expected.slice_mut(nd![$($to)*]).assign(&array.slice(nd![$($from)*])$(.permuted_axes($axes))?);
        assert_holds(&target, &expected);
    }};
}

fn every_element_size_in_every_layout<T: Sample>() -> Result<()> {
    const LONG: [usize; 3] = [140_007, 1, 1];
    const BOX: [usize; 3] = [135, 37, 33];
    check_copy!(T, LONG, [3..-1, .., ..] <- LONG, [1..-3, .., ..]);
    check_copy!(T, [256, 32, 17], [.., .., ..] <- [260, 32, 17], [4.., .., ..]);
    check_copy!(T, BOX, [1..-1, 1.., ..-2] <- BOX, [2.., ..-1, 2..]);
    check_copy!(T, BOX, [2.., .., ..] <- BOX, [1..-1;-1, ..;-1, ..]);
    check_copy!(T, [269, 37, 33], [..;2, .., ..] <- [405, 37, 33], [1..;3, .., ..]);
    check_copy!(T, [389, 351, 1], [1.., 2.., ..] <- [350, 391, 1], [1.., 3.., ..], axes [1, 0, 2]);
    check_copy!(T, BOX, [.., .., ..] <- [33, 135, 37], [.., .., ..], axes [1, 2, 0]);
    check_copy!(T, BOX, [1.., .., ..] <- [1, 37, 33], [.., .., ..]);
    Ok(())
}
for_types!(every_element_size_in_every_layout: u8, f32, f64, C32, C64);

#[test]
fn operands_of_different_sizes_and_alignments_share_a_kernel() -> Result<()> {
    let shape = [203, 701];
    let ((a, x), (b, y), (m, mask)) = (
        pair::<u8, 2>(shape, 1),
        pair::<f32, 2>(shape, 2),
        pair::<bool, 2>(shape, 3),
    );
    let [i, j] = Expr::indices([200, 701]);
    let sum = a.slice(s![3.., ..]).cast::<f64>() * b.slice(s![1..-2, ..]).cast::<f64>();
    let formula = m.slice(s![..200, ..]).select(sum, (i - j).cast::<f64>());
    let scalar = |i: usize, j: usize| match mask[[i, j]] {
        true => f64::from(x[[i + 3, j]]) * f64::from(y[[i + 1, j]]),
        false => i as f64 - j as f64,
    };
    let expected = ndarray::Array2::from_shape_fn([200, 701], |(i, j)| scalar(i, j));

    let mut wide = Tensor::zeros(&device(), [200, 701])?;
    launch_cold_and_hot(&mut wide, &mut |wide| wide.assign(&formula))?;
    assert_holds(&wide, &expected);
    let mut narrow = Tensor::zeros(&device(), [200, 701])?;
    launch_cold_and_hot(&mut narrow, &mut |narrow| narrow.assign(formula.less(0.0)))?;
    assert_holds(&narrow, &expected.mapv(|x| x < 0.0));
    Ok(())
}

#[test]
fn transposed_operands_mix_with_others_in_place() -> Result<()> {
    for [nx, ny] in [[389, 351], [33, 4001], [4001, 65]] {
        let (a, x) = pair::<f64, 2>([ny + 1, nx], 1);
        let (b, y) = pair::<f32, 2>([ny, nx], 2);
        let (c, z) = pair::<f64, 2>([nx, ny], 3);
        let (mut target, mut expected) = pair::<f64, 2>([nx + 3, ny], 4);
        let formula = (a.diff(0) * b.cast::<f64>()).transpose() + &c;
        launch_cold_and_hot(&mut target, &mut |target| {
            target.slice_mut(s![1..-2, ..]).sub_assign(&formula)
        })?;
        let change = (x.diff(1, Axis(0)) * y.mapv(f64::from)).reversed_axes() + z;
        let mut interior = expected.slice_mut(nd![1..nx + 1, ..]);
        interior -= &change;
        assert_holds(&target, &expected);
    }
    Ok(())
}

#[test]
fn derivatives_along_each_axis_of_dense_and_padded_rows() -> Result<()> {
    let shape = [75, 53, 47];
    let (dense, array) = pair::<f64, 3>(shape, 4);
    let padded = Tensor::builder(&device(), shape)
        .align_rows(2)
        .from_expr(&dense)?;
    for (source, axis) in [&dense, &padded]
        .into_iter()
        .flat_map(|source| (0..3).map(move |axis| (source, axis)))
    {
        let mut target = source.zeros_like()?;
        launch_cold_and_hot(&mut target, &mut |target| {
            target
                .slice_axis_mut(axis, 2..-2)
                .assign(source.stencil(axis, &DERIVATIVE))
        })?;
        let mut expected = Array3::zeros(shape);
        let interior = ndarray::Slice::new(2, Some(-2), 1);
        expected
            .slice_axis_mut(Axis(axis), interior)
            .assign(&weighted(&array, axis, &DERIVATIVE));
        assert_holds(&target, &expected);
    }
    Ok(())
}

/// The offsets of a star of this radius, the centre first.
pub fn star(radius: isize) -> impl Iterator<Item = [isize; 3]> {
    let arms = (1..=radius).flat_map(|r| {
        [
            [r, 0, 0],
            [-r, 0, 0],
            [0, r, 0],
            [0, -r, 0],
            [0, 0, r],
            [0, 0, -r],
        ]
    });
    [[0; 3]].into_iter().chain(arms)
}

/// The interior within `radius` of the edges, moved by `offset`.
pub fn moved(radius: isize, offset: [isize; 3]) -> [Slice; 3] {
    offset.map(|by| Slice::new(radius + by, (by < radius).then_some(by - radius), 1))
}

/// A leapfrog step in place, over the interior of a box with a star of neighbours.
fn check_leapfrog<T: Real + Sample>(shape: [usize; 3], radius: isize) -> Result<()> {
    let ((mut previous, mut expected), (now, array)) =
        (pair::<T, 3>(shape, 5), pair::<T, 3>(shape, 6));
    let weights = || (1..).map(|k| T::from_f64(1.0 / f64::from(k)));
    let terms = star(radius)
        .zip(weights())
        .map(|(offset, weight)| now.slice(moved(radius, offset)) * weight);
    let sum: Expr<T, 3> = terms.sum();
    launch_cold_and_hot(&mut previous, &mut |previous| {
        previous
            .slice_mut(moved(radius, [0; 3]))
            .update(|old| &sum - old)
    })?;

    // Transposed, so that `ndarray` walks through memory in order.
    let (array, mut transposed) = (array.t(), expected.view_mut().reversed_axes());
    let window = |offset: [isize; 3]| {
        let [x, y, z] =
            [0, 1, 2].map(|a| radius + offset[a]..shape[a] as isize - radius + offset[a]);
        nd![z, y, x]
    };
    let mut sum = array.slice(window([0; 3])).to_owned();
    for (offset, weight) in star(radius).zip(weights()).skip(1) {
        sum.zip_mut_with(&array.slice(window(offset)), |sum, &x| *sum += x * weight);
    }
    transposed
        .slice_mut(window([0; 3]))
        .zip_mut_with(&sum, |old, &sum| *old = sum - *old);
    assert_holds(&previous, &expected);
    Ok(())
}

fn stars_in_place<T: Real + Sample>() -> Result<()> {
    check_leapfrog::<T>([66, 66, 34], 1)?;
    check_leapfrog::<T>([77, 59, 53], 4)
}
for_types!(stars_in_place: f32, f64);

#[test]
#[ignore = "large: for kernels that march"]
fn seven_points_in_a_large_box() -> Result<()> {
    check_leapfrog::<f64>([261, 255, 269], 1)
}

#[test]
#[ignore = "large: for kernels that march"]
fn twenty_five_points_in_a_large_box() -> Result<()> {
    check_leapfrog::<f32>([213, 211, 217], 4)
}

#[test]
fn several_outputs_that_interleave_in_one_buffer() -> Result<()> {
    for (axis, shape) in [(0, [278, 1001]), (1, [139, 2002])] {
        let (mut tensor, mut array) = pair::<i32, 2>(shape, 7);
        launch_cold_and_hot(&mut tensor, &mut |tensor| {
            let (even, odd) = tensor.view_mut().interleave(axis);
            update_all([even, odd], |[even, odd]| [&even + &odd, even - odd])
        })?;
        for mut lane in array.lanes_mut(Axis(axis)) {
            for k in (0..lane.len()).step_by(2) {
                (lane[k], lane[k + 1]) = (lane[k] + lane[k + 1], lane[k] - lane[k + 1]);
            }
        }
        assert_holds(&tensor, &array);
    }
    Ok(())
}

#[test]
fn six_axes_with_profiles_and_a_stencil_along_an_outer_one() -> Result<()> {
    let shape = [17, 7, 6, 9, 8, 5];
    let ((f, x), (profile, p)) = (pair::<f64, 6>(shape, 8), pair::<f64, 1>([5], 9));
    let mut target = Tensor::zeros(&device(), [16, 7, 6, 9, 7, 5])?;
    let formula = f.slice_axis(0, 1..).diff(4) * profile.along(5);
    launch_cold_and_hot(&mut target, &mut |target| target.assign(&formula))?;
    assert_holds(
        &target,
        &(x.slice_axis(Axis(0), (1..).into()).diff(1, Axis(4)) * p),
    );
    Ok(())
}

#[test]
fn functions_and_random_values_in_tiles() -> Result<()> {
    use ferrogrid_kernels::{math, random};
    let (x, array) = pair::<f32, 1>([150_001], 10);
    let formula = x.exp() * x.sin() + Expr::<f32, 1>::normal([150_001], 3);
    let mut target = x.zeros_like()?;
    launch_cold_and_hot(&mut target, &mut |target| target.assign(&formula))?;
    let scalar = |(&x, i): (&f32, u64)| math::exp(x) * math::sin(x) + random::normal_f32(3, i);
    assert_same(
        &target.to_vec()?,
        &array.iter().zip(0..).map(scalar).collect::<Vec<_>>(),
    );
    Ok(())
}

#[test]
fn large_reductions_count_each_point_once() -> Result<()> {
    let (tensor, array) = whole([263, 131, 127], 11);
    let views = [
        (tensor.view(), array.view()),
        (
            tensor.slice(s![3..-1, 1..-1, 2..]),
            array.slice(nd![3..-1, 1..-1, 2..]),
        ),
        (
            tensor.slice(s![1..;-2, .., ..]).transpose(),
            array.slice(nd![1..;-2, .., ..]).reversed_axes(),
        ),
    ];
    for (view, array) in views {
        // All negative, so that a masked lane that gives 0 shows.
        let (below, sum) = (view - 1000.0, array.sum() - 1000.0 * array.len() as f64);
        let found = reduce_all((
            Reduction::sum(&below),
            Reduction::max(&below),
            Reduction::argmax(view),
        ))?;
        assert_eq!(
            found,
            (
                sum,
                largest(array) - 1000.0,
                first_largest(&flat(&array)) as i64
            )
        );
        assert_eq!(below.sum_reproducible()?, sum);
    }
    let square = |start: usize| {
        (
            tensor.slice_axis(0, start..start + 131),
            array.slice(nd![start..start + 131, .., ..]),
        )
    };
    let ((a, x), (b, y)) = (square(0), square(131));
    assert_eq!(
        a.dot(b.swap_axes(0, 1))?,
        (&x * &y.permuted_axes([1, 0, 2])).sum()
    );
    assert_eq!(a.diff(2).sum_squares()?, x.diff(1, Axis(2)).pow2().sum());
    Ok(())
}

fn check_reduced_star(shape: [usize; 3]) -> Result<()> {
    let (tensor, array) = whole(shape, 13);
    let sum: Expr<f64, 3> = star(1).map(|by| tensor.slice(moved(1, by))).sum();
    let window = |by: [isize; 3]| {
        let [x, y, z] = [0, 1, 2].map(|a| 1 + by[a]..shape[a] as isize - 1 + by[a]);
        array.slice(nd![x, y, z]).sum()
    };
    let expected: f64 = star(1).map(window).sum();
    assert_eq!((sum.sum()?, sum.sum_reproducible()?), (expected, expected));
    Ok(())
}

#[test]
fn a_reduced_stencil_counts_each_point_once() -> Result<()> {
    check_reduced_star([133, 131, 137])
}

#[test]
#[ignore = "large: for kernels that march in bands"]
fn a_reduced_stencil_in_a_large_box() -> Result<()> {
    check_reduced_star([1201, 1103, 47])
}

#[test]
fn large_reductions_of_every_element_size() -> Result<()> {
    let len = (1 << 21) + 4099;
    let bytes: Vec<u8> = noise(len, 12);
    let (tensor, inner) = (vector(&bytes), &bytes[3..len - 2]);
    let total: u32 = inner.iter().map(|&x| u32::from(x)).sum();
    assert_eq!(tensor.slice(s![3..-2]).sum()?, total as u8);
    assert_eq!(
        tensor.slice(s![3..-2]).cast::<i64>().sum()?,
        i64::from(total)
    );
    let singles = tensor.cast::<f32>().to_tensor()?;
    assert_eq!(singles.slice(s![3..-2]).sum()?, total as f32);
    assert_eq!(singles.slice(s![3..-2]).sum_reproducible()?, total as f32);
    let complex = tensor.cast::<f64>().with_im(1.0).to_tensor()?;
    assert_eq!(
        complex.slice(s![3..-2]).sum()?,
        C64::new(total.into(), inner.len() as f64)
    );
    Ok(())
}
