//! Random expressions over random views, assigned to random views, against `ndarray`.
//!
//! A formula does not know its shape: each node works out what it needs from its children.

use std::cell::OnceCell;

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ndarray::{Array3, ArrayBase, Axis, Ix3, RawData, Zip};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::stencils::{DERIVATIVE, weighted};
use crate::support::*;

type Shape = [usize; 3];

/// A way to look at a larger array: slice it, then permute it.
#[derive(Clone, Copy, Debug)]
struct Window {
    axes: [usize; 3],
    margins: [[usize; 2]; 3],
    steps: [isize; 3],
}

impl Window {
    /// The shape of the larger array, and the slices that lead from it to `shape`.
    fn around(&self, shape: Shape) -> (Shape, [(isize, isize, isize); 3]) {
        let (mut outer, mut slices) = ([0; 3], [(0, 0, 0); 3]);
        let mut size: usize = shape.iter().product();
        for (len, axis) in shape.into_iter().zip(self.axes) {
            // Nested steps would multiply the size without bound.
            let step = if size < 400_000 {
                self.steps[axis]
            } else {
                self.steps[axis].signum()
            };
            size *= step.unsigned_abs();
            let [before, after] = self.margins[axis];
            let end = before + (len - 1) * step.unsigned_abs() + 1;
            (outer[axis], slices[axis]) = (end + after, (before as isize, end as isize, step));
        }
        (outer, slices)
    }

    fn slices(&self, shape: Shape) -> [Slice; 3] {
        self.around(shape)
            .1
            .map(|(start, end, step)| Slice::new(start, Some(end), step))
    }

    fn of_array<S: RawData>(
        &self,
        mut array: ArrayBase<S, Ix3>,
        shape: Shape,
    ) -> ArrayBase<S, Ix3> {
        for (axis, (start, end, step)) in self.around(shape).1.into_iter().enumerate() {
            array.slice_axis_inplace(Axis(axis), ndarray::Slice::new(start, Some(end), step));
        }
        array.permuted_axes(self.axes)
    }
}

#[derive(Clone, Copy, Debug)]
struct Storage {
    window: Window,
    order: Order,
    aligned: Option<usize>,
    seed: u64,
}

impl Storage {
    fn fill(&self, shape: Shape) -> Result<(Tensor<f64, 3>, Array3<f64>)> {
        let outer = self.window.around(shape).0;
        let (dense, array) = pair(outer, self.seed);
        let builder = Tensor::builder(&device(), outer).order(self.order);
        let builder = self
            .aligned
            .into_iter()
            .fold(builder, |builder, first| builder.align_rows(first));
        Ok((builder.from_expr(&dense)?, array))
    }
}

type Operation = (
    for<'a> fn(Expr<'a, f64, 3>, Expr<'a, f64, 3>) -> Expr<'a, f64, 3>,
    fn(f64, f64) -> f64,
);

const OPERATIONS: &[Operation] = &[
    (|a, b| a + b, |a, b| a + b),
    (|a, b| a - b, |a, b| a - b),
    (|a, b| a * b, |a, b| a * b),
    (|a, b| a / b, |a, b| a / b),
    (|a, b| 0.3 * a - b * 1.7, |a, b| 0.3 * a - b * 1.7),
    (|a, b| (&a + &b) * &a - b, |a, b| (a + b) * a - b),
    (|a, b| a.mul_add(&b, -&a), |a, b| a.mul_add(b, -a)),
    (
        |a, b| a.abs().sqrt() + b.floor(),
        |a, b| a.abs().sqrt() + b.floor(),
    ),
    (
        |a, b| (a.less(&b) ^ b.less(1.0)).select(&a, -b),
        |a, b| if (a < b) ^ (b < 1.0) { a } else { -b },
    ),
    (
        |a, b| (a.cast::<f32>() * b.cast::<f32>()).cast(),
        |a, b| (a as f32 * b as f32).into(),
    ),
    (
        |a, b| (a.cast::<i32>() - b.cast::<u8>().cast::<i32>()).cast(),
        |a, b| (a as i32).wrapping_sub((b as u8).into()).into(),
    ),
];

#[derive(Clone, Debug)]
enum Formula {
    /// A view, with length 1 along the axes that it broadcasts.
    Leaf(Storage, [bool; 3]),
    Scalar(f64),
    Index(usize),
    Combine(usize, Box<Formula>, Box<Formula>),
    Look(Window, Box<Formula>),
    Diff(usize, Box<Formula>),
    Derivative(usize, Box<Formula>),
}

/// Somewhere for the leaves' tensors to live.
type Slots<'a> = std::slice::Iter<'a, OnceCell<Tensor<f64, 3>>>;

impl Formula {
    /// An expression that broadcasts to `shape`, and its values at that shape.
    fn build<'a>(
        &self,
        shape: Shape,
        slots: &mut Slots<'a>,
    ) -> Result<(Expr<'a, f64, 3>, Array3<f64>)> {
        let longer = |axis, by| std::array::from_fn(|a| shape[a] + if a == axis { by } else { 0 });
        let mut in_full = |inner: &Self, shape| {
            inner
                .build(shape, slots)
                .map(|(expr, array)| (expr.broadcast(shape), array))
        };
        Ok(match self {
            Self::Leaf(storage, stretched) => {
                let own = std::array::from_fn(|a| if stretched[a] { 1 } else { shape[a] });
                let (tensor, array) = storage.fill(own)?;
                let (tensor, window) =
                    (slots.next().unwrap().get_or_init(|| tensor), storage.window);
                let view = tensor.slice(window.slices(own)).permute(window.axes);
                (
                    view.expr(),
                    window
                        .of_array(array, own)
                        .broadcast(shape)
                        .unwrap()
                        .to_owned(),
                )
            }
            &Self::Scalar(value) => (Expr::full([1; 3], value), Array3::from_elem(shape, value)),
            &Self::Index(axis) => (
                Expr::indices(shape)[axis].cast(),
                Array3::from_shape_fn(shape, |(i, j, k)| [i, j, k][axis] as f64),
            ),
            Self::Combine(operation, a, b) => {
                let ((a, x), (b, y)) = (a.build(shape, slots)?, b.build(shape, slots)?);
                let (lazy, scalar) = OPERATIONS[*operation];
                (
                    lazy(a, b),
                    Zip::from(&x).and(&y).map_collect(|&x, &y| scalar(x, y)),
                )
            }
            Self::Look(window, inner) => {
                let (expr, array) = in_full(inner, window.around(shape).0)?;
                (
                    expr.slice(window.slices(shape)).permute(window.axes),
                    window.of_array(array, shape),
                )
            }
            &Self::Diff(axis, ref inner) => {
                let (expr, array) = in_full(inner, longer(axis, 1))?;
                (expr.diff(axis), array.diff(1, Axis(axis)))
            }
            &Self::Derivative(axis, ref inner) => {
                let (expr, array) = in_full(inner, longer(axis, 4))?;
                (
                    expr.stencil(axis, &DERIVATIVE),
                    weighted(&array, axis, &DERIVATIVE),
                )
            }
        })
    }
}

fn window() -> impl Strategy<Value = Window> {
    let axes = prop_oneof![Just([0, 1, 2]), Just([0, 1, 2]).prop_shuffle()];
    let margins =
        prop_oneof![1 => Just([[0; 2]; 3]), 3 => [[0..4_usize, 0..3], [0..3, 0..2], [0..2, 0..2]]];
    let step = || select(&[1, 1, 1, -1, 2, -3][..]);
    let steps = prop_oneof![Just([1; 3]), [step(), step(), step()]];
    (axes, margins, steps).prop_map(|(axes, margins, steps)| Window {
        axes,
        margins,
        steps,
    })
}

fn storage() -> impl Strategy<Value = Storage> {
    let order = prop_oneof![3 => Just(Order::ColumnMajor), 1 => Just(Order::RowMajor)];
    (
        window(),
        order,
        proptest::option::weighted(0.2, 0..4_usize),
        any::<u64>(),
    )
        .prop_map(|(window, order, aligned, seed)| Storage {
            window,
            order,
            aligned,
            seed,
        })
}

fn formula(depth: u32) -> impl Strategy<Value = Formula> {
    let stretched = [proptest::bool::weighted(0.12); 3];
    let leaf = prop_oneof![
        8 => (storage(), stretched).prop_map(|(storage, stretched)| Formula::Leaf(storage, stretched)),
        1 => select(&[0.0, 1.0, -2.5][..]).prop_map(Formula::Scalar),
        1 => (0..3_usize).prop_map(Formula::Index),
    ];
    leaf.prop_recursive(depth, 12, 2, |inner| {
        let inner = inner.prop_map(Box::new);
        prop_oneof![
            6 => (0..OPERATIONS.len(), inner.clone(), inner.clone())
                .prop_map(|(operation, a, b)| Formula::Combine(operation, a, b)),
            2 => (window(), inner.clone()).prop_map(|(window, a)| Formula::Look(window, a)),
            1 => (0..3_usize, inner.clone()).prop_map(|(axis, a)| Formula::Diff(axis, a)),
            1 => (0..3_usize, inner).prop_map(|(axis, a)| Formula::Derivative(axis, a)),
        ]
    })
}

/// Assigns the formula, or combines it with the old values, and then reduces it.
fn check(shape: Shape, formula: &Formula, target: Storage, update: Option<usize>) -> Result<()> {
    let slots = [const { OnceCell::new() }; 32];
    let (expr, expected) = formula.build(shape, &mut slots.iter())?;

    let (mut tensor, mut array) = target.fill(shape)?;
    let update = update.map(|operation| OPERATIONS[operation]);
    launch_cold_and_hot(&mut tensor, &mut |tensor| {
        let mut view = tensor
            .slice_mut(target.window.slices(shape))
            .permute(target.window.axes);
        match update {
            Some((lazy, _)) => view.update(|old| lazy(old, expr.clone())),
            None => view.assign(&expr),
        }
    })?;
    let mut part = target.window.of_array(array.view_mut(), shape);
    let combine = update.map_or((|_, new| new) as fn(f64, f64) -> f64, |(_, scalar)| scalar);
    part.zip_mut_with(&expected, |old, &new| *old = combine(*old, new));
    // The whole tensor, so that a stray write shows.
    assert_holds(&tensor, &array);

    // A wrapping sum of scaled values is a checksum that does not depend on the order.
    let checksum = expected
        .iter()
        .map(|x| (x * 1e9) as i64)
        .fold(0, i64::wrapping_add);
    assert_eq!(
        (expr * 1e9)
            .cast::<i64>()
            .broadcast(shape)
            .on(&device())
            .sum()?,
        checksum
    );
    Ok(())
}

fn run(seed: u64, cases: u32, depth: u32, shapes: impl Strategy<Value = Shape>) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let update = proptest::option::weighted(0.3, 0..OPERATIONS.len());
    let cases = (shapes, formula(depth), storage(), update);
    let outcome = TestRunner::new(config).run(&cases, |(shape, formula, target, update)| {
        Ok(check(shape, &formula, target, update)?)
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Several tests, so that a GPU's compilations run side by side. The CPU affords more cases.
macro_rules! runs {
    ($($name:ident: seed $seed:literal, $cpu:literal or $gpu:literal cases, depth $depth:literal, $shape:expr;)*) => {$(
        #[test]
        fn $name() {
            let cases = if device().is_cpu() { $cpu } else { $gpu };
            run($seed, cases, $depth, Just($shape).prop_shuffle().prop_flat_map(|lengths| lengths));
        }
    )*};
}

runs! {
    tiny_shapes: seed 1, 400 or 20 cases, depth 4, [1..4_usize, 1..4, 1..4];
    small_shapes: seed 2, 300 or 20 cases, depth 4, [1..9_usize, 2..9, 20..40];
    thin_shapes: seed 3, 60 or 15 cases, depth 3, [1..3_usize, 1..4, 500..3000];
    large_planes: seed 4, 12 or 15 cases, depth 2, [1..2_usize, 370..420, 380..450];
    large_boxes: seed 5, 12 or 15 cases, depth 2, [20..24_usize, 60..70, 120..140];
}
