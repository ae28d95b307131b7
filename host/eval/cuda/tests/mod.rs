//! Plans, prints and assembles sample programs, without a GPU.

mod plans;
mod transforms;

use rayon::prelude::*;

use super::arranged::{Arranged, Variant};
use super::plan::FoldPlan;
use super::variants;
use crate::eval::assign::Output;
use crate::expr::{Fold, Node, Op, Work, lower};
use crate::launch::{Blueprint, Entry};
use crate::prelude::*;
use crate::tensor::Block;
use crate::tensor::Type;

type Check<'a> = &'a dyn Fn(Work<'_>);

/// Large enough for bands and marches.
const LARGE: [usize; 3] = [1030, 1030, 34];

fn blank<T: Element, const N: usize>(shape: [usize; N]) -> Tensor<T, N> {
    // SAFETY: the samples are planned and printed, but never run.
    unsafe { Tensor::builder(&Device::cpu(), shape).uninit() }.unwrap()
}

fn assignment<T: Element, const N: usize>(check: Check, mut to: ViewMut<T, N>, from: Expr<T, N>) {
    let Output { leaves, shape, .. } = Output::of(&mut to);
    let stores = Vec::from_iter(leaves.into_iter().zip(from.term.unwrap().value.parts()));
    check(Work {
        shape,
        stores: &stores,
        folds: &[],
        terms: &[],
        axis: None,
    });
}

fn laplacian<T: Real>(u: &Tensor<T, 3>) -> Expr<'_, T, 3> {
    let inner = |view, axis: usize| View::slice_axis(view, axis, 1..LARGE[axis] - 1);
    let second = |axis| {
        (1..3)
            .map(|k| (axis + k) % 3)
            .fold(u.view(), inner)
            .diff(axis)
            .diff(axis)
    };
    (0..3).map(second).sum()
}

fn stencil<T: Real>(check: Check) {
    let (u, mut next) = (blank::<T, 3>(LARGE), blank(LARGE));
    assignment(
        check,
        next.slice_mut(s![1..-1, 1..-1, 1..-1]),
        laplacian(&u),
    );
}

fn transposition<T: Element>(check: Check, [nx, ny, nz]: [usize; 3]) {
    let u = blank::<T, 3>([nz, ny, nx]);
    assignment(check, blank([nx, ny, nz]).view_mut(), u.transpose().expr());
}

fn arithmetic<T: Ordered>(check: Check) {
    let (a, b) = (blank::<T, 1>([9001]), blank::<T, 1>([9001]));
    let mixed = ((&a + &b) * (&a - &b) / &a % &b)
        .abs()
        .signum()
        .clamp(-&a, &b);
    let casts = a.cast::<f32>().cast::<T>()
        + a.cast::<f64>().cast::<T>()
        + a.cast::<i32>().cast::<T>()
        + a.cast::<i64>().cast::<T>()
        + a.cast::<u8>().cast::<T>();
    let test = (a.less(&b) & a.not_equal(&b)) | (a.equal(&b) ^ !a.less_equal(&b));
    assignment(check, blank([9001]).view_mut(), test.select(mixed, casts));
}

macro_rules! every_function {
    (unary { $($(#[$u:meta])* $unary:ident,)* } binary { $($(#[$b:meta])* $binary:ident,)* }) => {
        fn every_function<T: Real>(x: &Tensor<T, 1>) -> Expr<'_, T, 1> {
            [$(x.$unary(),)* $(x.$binary(x),)*].into_iter().sum()
        }
    };
}
ferrogrid_kernels::real_functions!(every_function);

fn functions<T: Real>(check: Check) {
    let x = blank::<T, 1>([64]);
    let sum = every_function(&x).mul_add(Expr::uniform([64], 1), Expr::normal([64], 1));
    assignment(check, blank([64]).view_mut(), sum);
}

/// A store to some of the points, of values that are fetched from a smaller array.
fn masked<T: Element>(check: Check) {
    let (u, few) = (blank::<T, 3>(LARGE), blank::<T, 1>([5]));
    let fetched = |value: Node| Node::fetch(few.buffer(), &Node::index_along(0, -3), value);
    let term = u.expr().map::<T>(|value| value.map(fetched)).term.unwrap();
    let term = term.stored_only_in(Block::new(&[1, 0, 2], &LARGE.map(|len| len - 3)));
    assignment::<T, 3>(
        check,
        blank(LARGE).view_mut(),
        Expr::new(Ok(term), crate::Local),
    );
}

fn halves(check: Check) {
    let (x, mut y) = (blank::<f16, 3>(LARGE), blank::<f16, 3>(LARGE));
    let (single, double) = (x.cast::<f32>().cast::<f16>(), x.cast::<f64>().cast::<f16>());
    assignment(
        check,
        y.view_mut(),
        x.equal(&single).select(double, x.cast::<i32>().cast()),
    );
}

fn each_assignment(check: Check) {
    masked::<f32>(check);
    masked::<u8>(check);
    masked::<f16>(check);
    halves(check);
    stencil::<f64>(check);
    stencil::<f32>(check);
    transposition::<f64>(check, [66; 3]);
    transposition::<f32>(check, [9, 66, 131]);
    transposition::<u8>(check, [131, 1, 67]);
    arithmetic::<f32>(check);
    arithmetic::<f64>(check);
    arithmetic::<i32>(check);
    arithmetic::<i64>(check);
    arithmetic::<u8>(check);
    functions::<f32>(check);
    functions::<f64>(check);

    let z = blank::<Complex<f32>, 6>([8, 3, 9, 3, 3, 4]);
    let profile = blank::<f32, 1>([8]);
    let derivative = z.diff(2) * profile.along(2) / z.avg(2);
    assignment(check, blank([8, 3, 8, 3, 3, 4]).view_mut(), derivative);

    let many: Vec<Tensor<f64, 1>> = (0..600).map(|_| blank([8])).collect();
    assignment(check, blank([8]).view_mut(), many.iter().sum());
}

/// Every kind of fold at once and a sum alone, over all axes and along one, and an exact sum.
fn each_fold(check: &dyn Fn(Entry, Work<'_>)) {
    let (small, large) = (blank::<f32, 3>([35; 3]), blank::<f32, 3>(LARGE));
    let folds = [
        Fold::Plain(Op::Add, Type::F64),
        Fold::Plain(Op::Maximum, Type::F64),
        Fold::Plain(Op::Mul, Type::I64),
        Fold::ArgMax,
        Fold::ComplexProduct,
    ];
    let (shifted, crossed) = (large.slice(s![1.., .., ..]), large.expr().swap_axes(0, 1));
    for source in [
        small.expr(),
        shifted.expr(),
        crossed + &large,
        laplacian(&large),
    ] {
        let term = source.cast::<f64>().term.unwrap();
        let (x, index) = (
            term.value.re,
            Node::index(0, [1, 2000, 4_000_000, 0, 0, 0, 0]),
        );
        let key = Node::apply(Op::SortKey, Type::I64, [x.clone()]);
        let terms = [&x, &x, &index, &key, &index, &x, &x].map(Node::clone);
        let output = Output::of(&mut blank::<f64, 3>(LARGE).view_mut());
        let stores = [(output.leaves[0].clone(), Node::state(Type::F64, 0))];
        for (entry, count, words, axis) in [
            (Entry::Reduce, 5, 7, None),
            (Entry::Reduce, 1, 1, None),
            (Entry::ExactSum, 0, 1, None),
            (Entry::ReduceAxis, 5, 7, Some(1)),
            (Entry::ReduceAxis, 1, 1, Some(0)),
        ] {
            let (shape, folds, terms) = (term.shape, &folds[..count], &terms[..words]);
            let stores = &stores[..axis.iter().len()];
            check(
                entry,
                Work {
                    shape,
                    stores,
                    folds,
                    terms,
                    axis,
                },
            );
        }
    }
}

/// The generic kernel, and every specialised one that the tuner may try.
fn candidates(work: Work<'_>) -> Vec<(Arranged<'_>, Variant)> {
    let generic = Arranged::new(lower(work).unwrap());
    let special = generic.clone().specialise();
    let variants = variants::for_assignment(&special).into_iter();
    let specialised = variants.map(|variant| (special.clone(), variant));
    specialised.chain([(generic, Variant::GENERIC)]).collect()
}

#[test]
#[ignore = "needs the cuda feature and ptxas"]
fn every_candidate_for_an_assignment_assembles_with_ptxas() {
    each_assignment(&|work| {
        candidates(work).par_iter().for_each(|(arranged, variant)| {
            let (lowered, special) = (&arranged.lowered, arranged.specialisation(*variant));
            Blueprint::program(variant.entry(), lowered, &special)
                .assemble(&format!("{} with {special:?}", lowered.program));
        });
    });
}

#[test]
#[ignore = "needs the cuda feature and ptxas"]
fn every_kind_of_fold_assembles_with_ptxas() {
    each_fold(&|entry, work| {
        let plan = match entry {
            Entry::ReduceAxis => {
                FoldPlan::along_first_axis(lower(work).unwrap(), 8)
                    .unwrap()
                    .0
            }
            _ => FoldPlan::over_all(entry, lower(work).unwrap()).unwrap().0,
        };
        let name = format!(
            "{entry:?} of {} with {:?}",
            plan.lowered.program, plan.special
        );
        plan.blueprint().assemble(&name);
    });
}
