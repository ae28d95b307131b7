//! The tiles of transforms, and their kernels.

use super::blank;
use crate::eval::assign::Output;
use crate::eval::cuda::model::Machine;
use crate::eval::cuda::transform::Tiling;
use crate::eval::transform::{LineKind, LineTransform, Lines, Tables};
use crate::expr::Work;
use crate::prelude::*;

/// Gives `check` the pass along `axis` of `input`, and how an H100 would take it.
fn pass<T: Element, R>(
    input: Expr<'_, T, 2>,
    (axis, is_filter): (usize, bool),
    check: impl Fn(&Lines<'_>, Tiling) -> R,
) -> R {
    let (shape, term) = (input.shape().unwrap(), input.term.unwrap());
    let kind = if T::PARTS == 2 {
        LineKind::Fourier
    } else {
        LineKind::Cosine(2)
    };
    let transform = LineTransform {
        kind,
        len: shape[axis],
        is_inverse: false,
    };
    let tables = Tables::of(&Device::cpu(), transform, is_filter, T::TYPE).unwrap();
    let (output, terms) = (
        Output::of(&mut blank::<T, 2>(shape).view_mut()),
        Vec::from_iter(term.value.parts()),
    );
    let stores = [(output.leaves[0].clone(), terms[0].clone())];
    let work = Work {
        shape: term.shape,
        stores: &stores,
        folds: &[],
        terms: &terms[..if is_filter { 1 } else { T::PARTS }],
        axis: Some(axis),
    };
    let lines = Lines::new(work, &tables).unwrap();
    check(&lines, Tiling::new(&lines, &Machine::H100))
}

#[test]
fn a_tile_fits_shared_memory_and_fills_cache_lines_unless_its_lines_are_long() {
    let tiling = |shape| {
        pass(
            blank::<Complex<f64>, 2>(shape).expr(),
            (1, false),
            |_, tiling| tiling,
        )
    };
    let tiles = [512, 2048, 8192, 16384]
        .map(|len| tiling([4096, len]))
        .map(|tiling| (tiling.lines, tiling.blocks.is_some()));
    assert_eq!(tiles, [(8, false), (4, false), (1, false), (8, true)]);
    assert_eq!(tiling([1, 1 << 16]).lines, 1);
}

#[test]
#[ignore = "needs the cuda feature and ptxas"]
fn every_kind_of_transform_assembles_with_ptxas() {
    fn assemble<T: Real>() {
        let check = |lines: &Lines<'_>, tiling: Tiling| {
            tiling.blueprint(lines).assemble(&format!("{tiling:?}"))
        };
        for shape in [[64, 3], [1 << 16, 2]] {
            let (x, z) = (blank::<T, 2>(shape), blank::<Complex<T>, 2>(shape));
            pass(x.expr(), (0, false), check);
            pass(x.exp(), (0, false), check);
            pass(z.expr(), (0, false), check);
            pass(&z * &x, (0, false), check);
            pass(x.recip(), (0, true), check);
            pass(&z / &x, (0, true), check);
        }
    }
    assemble::<f32>();
    assemble::<f64>();
}
