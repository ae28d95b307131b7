//! Checks, without a GPU, that filled kernels assemble.

use std::process::Command;

use super::plan::{Arranged, Variant};
use super::print::{Entry, Printer, Specialisation};
use super::ptx::Library;
use super::variants;
use crate::eval::assign::Output;
use crate::expr::{Fold, Lowered, Node, Op, Work, lower};
use crate::prelude::*;
use crate::tensor::Type;

/// Runs `ptxas`, and returns its complaints.
fn assemble(ptx: &str) -> std::result::Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let (source, object) = (
        folder.path().join("kernel.ptx"),
        folder.path().join("kernel.cubin"),
    );
    std::fs::write(&source, ptx).unwrap();
    let output = Command::new("ptxas")
        .arg("-arch=sm_90")
        .arg(&source)
        .arg("-o")
        .arg(object)
        .output();
    let output = output.expect("ptxas is on the PATH");
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}

fn check(entry: Entry, lowered: &Lowered<'_>, special: Option<&Specialisation>) {
    let printer = Printer {
        entry,
        program: &lowered.program,
        rank: lowered.bindings.rank,
        special,
    };
    let ptx = printer.module().unwrap();
    assert_eq!(
        assemble(&ptx),
        Ok(()),
        "{entry:?} of {} with {special:?}",
        lowered.program
    );
}

/// Checks the generic kernel, and the first two specialised ones.
fn check_variants(entry: Entry, work: Work<'_>) {
    let mut arranged = Arranged::new(lower(work).unwrap());
    check(entry, &arranged.lowered, None);
    arranged.fold_rows();
    let slack = arranged.has_slack();
    let variants = match entry {
        Entry::Assign => variants::for_assignment(&arranged, slack),
        _ => vec![variants::for_reduction(&arranged, slack, 8)],
    };
    for (variant, march) in variants.into_iter().cycle().zip([8, 1]) {
        let march = if variant.staged { 1 } else { march };
        check(
            if variant.staged {
                variant.entry()
            } else {
                entry
            },
            &arranged.lowered,
            Some(&arranged.specialise(Variant { march, ..variant }, slack)),
        );
    }
}

fn check_assignment<T: Element, const N: usize>(mut to: ViewMut<'_, T, N>, source: Expr<'_, T, N>) {
    let output = Output::of(&mut to);
    let stores: Vec<_> = output
        .leaves
        .iter()
        .cloned()
        .zip(source.term.unwrap().value.parts())
        .collect();
    check_variants(
        Entry::Assign,
        Work {
            shape: output.shape,
            stores: &stores,
            folds: &[],
            terms: &[],
            axis: None,
        },
    );
}

fn zeros<T: Element, const N: usize>(shape: [usize; N]) -> Tensor<T, N> {
    Tensor::zeros(&Device::cpu(), shape).unwrap()
}

fn stencils<T: Real>() {
    let u = zeros::<T, 3>([66; 3]);
    let around = |axis: usize| {
        let inner = (0..3)
            .filter(|&a| a != axis)
            .fold(u.view(), |view, a| view.slice_axis(a, 1..65));
        inner.slice_axis(axis, 2..) + inner.slice_axis(axis, ..-2)
    };
    let centre = u.slice(s![1..-1, 1..-1, 1..-1]);
    let step = centre + (around(0) + around(1) + around(2) - centre.scale(6.0)).scale(0.1);
    check_assignment(zeros([66; 3]).slice_mut(s![1..-1, 1..-1, 1..-1]), step);
    check_assignment(zeros([66; 3]).view_mut(), u.transpose().expr());
}

fn arithmetic<T: Ordered>() {
    let (a, b) = (zeros::<T, 1>([9001]), zeros::<T, 1>([9001]));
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
    check_assignment(zeros([9001]).view_mut(), test.select(mixed, casts));
}

macro_rules! every_function {
    (unary { $($(#[$u:meta])* $unary:ident,)* } binary { $($(#[$b:meta])* $binary:ident,)* }) => {
        fn every_function<T: Real>(x: &Tensor<T, 1>) -> Expr<'_, T, 1> {
            [$(x.$unary(),)* $(x.$binary(x),)*].into_iter().sum()
        }
    };
}
ferrogrid_kernels::real_functions!(every_function);

fn functions<T: Real>() {
    let x = zeros::<T, 1>([64]);
    let sum = every_function(&x).mul_add(Expr::uniform([64], 1), Expr::normal([64], 1));
    let term = sum.term.unwrap();
    let stores = [(
        Output::of(&mut zeros::<T, 1>([64]).view_mut()).leaves[0].clone(),
        term.value.re,
    )];
    let work = Work {
        shape: term.shape,
        stores: &stores,
        folds: &[],
        terms: &[],
        axis: None,
    };
    check(
        Entry::Assign,
        &Arranged::new(lower(work).unwrap()).lowered,
        None,
    );
}

fn reductions() {
    let a = zeros::<f32, 3>([35; 3]);
    let term = a.slice(s![1.., 1.., 1..]).cast::<f64>().term.unwrap();
    let (x, index) = (term.value.re, Node::index(0, [1, 34, 34 * 34, 0, 0, 0, 0]));
    let key = Node::apply(Op::SortKey, Type::I64, [x.clone()]);
    let plain = [
        Fold::Plain(Op::Add, Type::F64),
        Fold::Plain(Op::Maximum, Type::F64),
        Fold::Plain(Op::Mul, Type::I64),
    ];
    let folds = [&plain[..], &[Fold::ArgMax, Fold::ComplexProduct]].concat();
    let terms = [
        x.clone(),
        x.clone(),
        index.clone(),
        key,
        index,
        x.clone(),
        x,
    ];
    let work = Work {
        shape: term.shape,
        stores: &[],
        folds: &folds,
        terms: &terms,
        axis: None,
    };
    check_variants(Entry::Reduce, work);
    check_variants(
        Entry::Reduce,
        Work {
            folds: &folds[..1],
            terms: &terms[..1],
            ..work
        },
    );
    check_variants(
        Entry::ExactSum,
        Work {
            folds: &[],
            terms: &terms[..1],
            ..work
        },
    );
    let output = Output::of(&mut zeros::<f64, 3>([34; 3]).view_mut());
    let stores = [(output.leaves[0].clone(), Node::state(Type::F64, 0))];
    check(
        Entry::ReduceAxis,
        &lower(Work {
            stores: &stores,
            axis: Some(1),
            ..work
        })
        .unwrap(),
        None,
    );
}

#[test]
#[ignore = "needs the cuda feature and ptxas"]
fn assembles_with_ptxas() {
    stencils::<f64>();
    stencils::<f32>();
    reductions();
    arithmetic::<f32>();
    arithmetic::<f64>();
    arithmetic::<i32>();
    arithmetic::<i64>();
    arithmetic::<u8>();
    functions::<f32>();
    functions::<f64>();

    let (z, profile) = (
        zeros::<Complex<f32>, 6>([8, 3, 9, 3, 3, 4]),
        zeros::<f32, 1>([8]),
    );
    let derivative = z.diff(2) * profile.along(2) / z.avg(2);
    check_assignment(zeros([8, 3, 8, 3, 3, 4]).view_mut(), derivative);

    let many: Vec<Tensor<f64, 1>> = (0..600).map(|_| zeros([8])).collect();
    check_assignment(zeros([8]).view_mut(), many.iter().sum());

    let unfilled =
        Library::builtin().instantiate("assign", |name, _| format!("ferrogrid.hole {name};"));
    assert!(assemble(&unfilled.unwrap()).is_err());
}
