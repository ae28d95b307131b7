//! Shapes and expressions at and past the limits.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::s as nd;

use crate::support::*;

fn check_empty<const N: usize>(shape: [usize; N]) -> Result<()> {
    let mut a = Tensor::full(&device(), shape, 1.0)?;
    let b = Tensor::from_vec(&device(), shape, vec![])?;
    a.assign(2.0)?;
    a.copy_from(&b)?;
    a.assign(&b * 2.0)?;
    a.update(|a| a + &b)?;
    assert_eq!(
        (a.shape(), a.to_device(&Device::cpu())?.to_vec()?),
        (shape, vec![])
    );
    assert_eq!(
        [a.sum()?, a.sum_reproducible()?, a.norm_l2()?, a.product()?],
        [0.0, 0.0, 0.0, 1.0]
    );
    assert_eq!(
        (a.is_nan().any()?, a.is_nan().all()?, a.is_nan().count()?),
        (false, true, 0)
    );
    for undefined in [a.min(), a.max(), a.mean(), a.argmax().map(|_| 0.0)] {
        refused(undefined, ErrorKind::Shape, &[&format!("{shape:?}")]);
    }
    let mut total = Tensor::full(&device(), [], 7.0)?;
    Reduction::sum(&a).eval_into(&mut total)?;
    assert_eq!(values(&total + 1.0), [1.0]);
    Ok(())
}

#[test]
fn empty_shapes_do_nothing_and_harm_nothing() -> Result<()> {
    check_empty([0])?;
    check_empty([3, 0, 2])?;
    let a = Tensor::<i32, 3>::zeros(&device(), [3, 0, 2])?;
    assert_eq!(a.sum_axis(1)?.to_vec()?, [0; 6]);
    assert_eq!(a.max_axis(0)?.shape(), [0, 2]);
    refused(a.max_axis(1), ErrorKind::Shape, &["[3, 0, 2]"]);
    Ok(())
}

#[test]
fn long_outer_axes_exceed_no_launch_limit() -> Result<()> {
    // The gaps keep the axes from being merged into one.
    for shape in [
        [1, 70_000, 1],
        [1, 1, 70_000],
        [3, 70_000, 3],
        [3, 3, 70_000],
    ] {
        let (a, x) = pair::<i32, 3>(shape, 1);
        let (a, x) = (a.slice(s![..;2, .., ..;-1]), x.slice(nd![..;2, .., ..;-1]));
        assert_is(a + 1, &(&x + 1));
        assert_eq!(a.sum()?, x.sum());
    }
    let shape = [2, 17_920_000];
    let [i, j] = Expr::indices(shape);
    let a = Tensor::from_expr(&device(), ((i + 2 * j) % 251).cast::<u8>())?;
    let swapped = values(a.slice(s![..;-1, ..]) + 1);
    assert!(
        swapped
            .iter()
            .zip(0_u32..)
            .all(|(&found, k)| u32::from(found) == (k ^ 1) % 251 + 1)
    );
    let expected = swapped.iter().filter(|&&x| x == 1).count();
    assert_eq!(a.slice(s![..;-1, ..]).equal(0).count()?, expected);
    Ok(())
}

#[test]
fn shapes_that_overflow_are_refused() {
    let device = device();
    refused(
        Tensor::<f64, 2>::zeros(&device, [1 << 32, 1 << 32]),
        ErrorKind::Shape,
        &["4294967296"],
    );
    refused(
        Tensor::<f64, 1>::zeros(&device, [1 << 61]),
        ErrorKind::Shape,
        &["2305843009213693952"],
    );
    refused(
        Tensor::<u8, 3>::zeros(&device, [usize::MAX, 0, 2]),
        ErrorKind::Shape,
        &[],
    );
    refused(
        Tensor::<u8, 1>::builder(&device, [(1 << 63) - 1])
            .align_rows(1)
            .zeros(),
        ErrorKind::Shape,
        &[],
    );
    let (tall, wide) = (Expr::full([1 << 32, 1], 1.0), Expr::full([1, 1 << 32], 1.0));
    refused((tall + wide).sum(), ErrorKind::Shape, &["4294967296"]);
}

#[test]
fn a_sum_of_125_shifted_views() {
    let (a, x) = pair::<f64, 3>([14, 11, 9], 2);
    let shifts = || (0..125_usize).map(|n| (n % 5, n / 5 % 5, n / 25));
    let sum: Expr<f64, 3> = shifts()
        .map(|(i, j, k)| a.slice(s![i..i + 10, j..j + 7, k..k + 5]))
        .sum();
    let terms = shifts().map(|(i, j, k)| x.slice(nd![i..i + 10, j..j + 7, k..k + 5]).to_owned());
    assert_is(sum, &terms.reduce(|sum, term| sum + term).unwrap());
}

#[test]
fn a_sum_of_600_different_arrays() {
    let (tensors, arrays): (Vec<_>, Vec<_>) =
        (0..600).map(|seed| pair::<f32, 1>([70], seed)).unzip();
    let expected = arrays.into_iter().reduce(|sum, term| sum + term).unwrap();
    assert_is(tensors.iter().sum::<Expr<f32, 1>>(), &expected);
}

#[test]
fn a_chain_100_000_deep_is_refused_without_overflowing_the_stack() -> Result<()> {
    let a = vector(&[1_i64, 2]);
    let chain = |depth| (0..depth).fold(a.expr(), |chain, _| &a - chain * &a);
    refused(
        evaluate(chain(50_000)),
        ErrorKind::Limit,
        &["limit", "operations"],
    );
    let step = |x: i64, a: i64| a.wrapping_sub(x.wrapping_mul(a));
    assert_eq!(
        values(chain(150)),
        [1, 2].map(|a| (0..150).fold(a, |x, _| step(x, a)))
    );

    // Changes of index cost no instructions, so any number of them is right.
    let reversals = (0..100_001).fold(&a + 1, |chain, _| chain.slice(s![..;-1]));
    assert_eq!(values(reversals), [3, 2]);
    Ok(())
}

#[test]
fn shared_subexpressions_are_not_expanded() {
    let a = vector(&[1.0, 3.0]);
    let doubled = (0..200).fold(a.expr(), |x, _| &x + &x);
    assert_eq!(values(doubled), [1.0, 3.0].map(|x| x * 2_f64.powi(200)));

    // As a tree this has 2⁴⁰ leaves. The 40th difference of 2ⁱ is 2ⁱ.
    let powers: Vec<i64> = (0..43).map(|i| 1 << i).collect();
    let powers = vector(&powers);
    assert_eq!(
        values((0..40).fold(powers.expr(), |x, _| x.diff(0))),
        [1, 2, 4]
    );
}

#[test]
fn indices_past_32_bits_keep_their_value() -> Result<()> {
    let [i] = Expr::indices([1 << 40]);
    let far = i.slice(s![..;1 << 28]).on(&device());
    assert_eq!(far.sum()?, (4095 * 4096 / 2) << 28);
    assert_eq!(far.max()?, 4095 << 28);
    Ok(())
}

#[test]
#[ignore = "large: needs 9 GiB"]
fn every_element_of_a_huge_tensor_is_updated_once() -> Result<()> {
    let len = (1 << 32) + 5;
    let mut bytes = Tensor::<u8, 1>::zeros(&device(), [len])?;
    bytes.add_assign(1)?;
    assert_eq!(bytes.equal(1).count()?, len);
    bytes
        .slice_mut(s![..3_usize << 30;(1 << 30) + 1])
        .add_assign(1)?;
    bytes.slice_mut(s![-2..-1]).assign(9)?;
    assert_eq!((bytes.equal(2).count()?, bytes.argmax()?), (3, [len - 2]));
    assert_eq!(bytes.slice(s![-3..]).to_vec()?, [1, 9, 1]);
    drop(bytes);

    let mut words = Tensor::<i32, 1>::zeros(&device(), [(1 << 29) + 1])?;
    words.add_assign(1)?;
    assert_eq!(
        (words.min()?, words.max()?, words.get([1 << 29])?),
        (1, 1, 1)
    );
    drop(words);

    let stride: usize = (1 << 30) + 1;
    let mut sparse = Tensor::<f32, 1>::zeros(&device(), [2 * stride + 1])?;
    sparse
        .slice_mut(s![..;stride])
        .add_assign(vector(&[1.0_f32, 2.0, 4.0]))?;
    assert_eq!(
        [
            sparse.get([0])?,
            sparse.get([stride])?,
            sparse.get([2 * stride])?
        ],
        [1.0, 2.0, 4.0]
    );
    assert_eq!(
        (sparse.sum()?, sparse.slice(s![..;stride]).sum()?),
        (7.0, 7.0)
    );
    Ok(())
}
