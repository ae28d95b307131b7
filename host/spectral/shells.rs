//! Sums over shells of wavenumbers.

use std::panic::Location;

use ferrogrid_kernels::exact::{ExactSum, LIMBS};

use super::Transform;
use crate::comm::Call;
use crate::error::err;
use crate::eval::LineKind;
use crate::expr::Term;
use crate::tensor::{Block, leading};
use crate::{Elementwise, Expr, FieldExpr, Inexact, Local, OnGrid, Operand, Real, Result};

const MAX_SHELLS: usize = 1 << 16;

/// The host takes about this many values at a time, or else a plane.
const BATCH: usize = 1 << 20;

impl<T: Inexact<Abs: Real>, U: Inexact<Abs = T::Abs>, const N: usize> Transform<T, U, N> {
    /// The power of `values` in each [shell](Self::shell_sums). The shells add up to the mean of
    /// `|values|²`, in which a point on a wall counts half. Collective.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let axis = Axis::periodic(16, 0.0..std::f64::consts::TAU);
    /// let grid = Grid::builder([axis; 2]).build(&world, &world.device()?)?;
    /// let [x, y] = grid.coords::<f64>();
    /// let power = grid.fourier(&[1, 0])?.power_spectrum((3.0 * x + 4.0 * y).sin(), 1.0)?;
    /// assert!((power[5] - 0.5).abs() < 1e-14 && power[4] < 1e-28);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`forward`](Self::forward) and [`shell_sums`](Self::shell_sums).
    #[track_caller]
    pub fn power_spectrum<'a>(
        &self,
        values: impl Operand<'a, N, OnGrid, Element = T>,
        width: f64,
    ) -> Result<Vec<f64>> {
        let coefficients = self.forward(values)?;
        let size = coefficients.scale(self.scale()).map::<f64>(|z| {
            z.map(|part| part.cast(crate::tensor::Type::F64))
                .norm_sqr()
                .into()
        });
        let others = (0..N).filter(|&axis| self.passes.iter().all(|pass| pass.0 != axis));
        let count: usize = others.map(|axis| self.grids[1].shape()[axis]).product();
        let sums = self.shell_sums(size, width)?;
        Ok(sums.into_iter().map(|sum| sum / count as f64).collect())
    }

    /// Adds up `values` of the spectral grid by shells, exactly, and gives all ranks the sums. Shell `n` has
    /// the points whose wavenumber is nearest `n * width`, at any place along the other axes. Collective.
    ///
    /// A point counts twice if a real, cosine or sine transform has left out its mirror image. The host does the adding.
    ///
    /// # Errors
    ///
    /// On every rank, if `width` is not above 0 or makes more than 65,536 shells, and as for
    /// [`inverse`](Self::inverse).
    #[track_caller]
    pub fn shell_sums<'a, V: Real>(
        &self,
        values: impl Operand<'a, N, OnGrid, Element = V>,
        width: f64,
    ) -> Result<Vec<f64>> {
        let (at, values): (_, FieldExpr<'_, f64, N>) =
            (Location::caller(), values.into_expr().cast());

        let (value, lattice) = self.operand(true, values, at)?;
        let (world, axes) = (&lattice.world, self.axes());
        world.meet::<u8>(
            Call::new("`shell_sums`")
                .with(format_args!("the width {width}"))
                .only_at(at),
            &[],
        )?;
        let shell = |square: f64| (square.sqrt() / width).round() as usize;
        let largest = |axis: &Vec<[f64; 2]>| {
            axis.iter()
                .fold(0.0, |most: f64, [square, _]| most.max(*square))
        };
        let last = shell(axes.iter().map(largest).sum());
        if width.is_nan() || width <= 0.0 || last >= MAX_SHELLS {
            return Err(err!(
                InvalidArgument,
                "the shells at {at} have the width {width}: give one above 0 that makes at most {MAX_SHELLS} of them"
            ));
        }

        let (own, mut sums) = (
            lattice.counted(world.rank()),
            vec![ExactSum::ZERO; last + 1],
        );
        let all = Term {
            value,
            shape: own.shape,
            device: Some(lattice.device.clone()),
        };
        let planes = (BATCH * own.shape[N - 1] / own.len().max(1)).max(1);
        let add = |first: usize| {
            let mut part = Block::of_shape(&own.shape);
            (part.start[N - 1], part.shape[N - 1]) = (first, planes.min(own.shape[N - 1] - first));
            let values = Expr::<f64, N>::new(Ok(all.clone().block(&part)), Local).to_vec()?;
            let shape: [usize; N] = leading(&part.shape);
            for (mut rest, value) in values.into_iter().enumerate() {
                let (mut square, mut weight) = (0.0, 1.0);
                for (number, axis) in axes.iter().enumerate() {
                    let [own_square, own_weight] =
                        axis[own.start[number] + part.start[number] + rest % shape[number]];
                    (square, weight, rest) = (
                        square + own_square,
                        weight * own_weight,
                        rest / shape[number],
                    );
                }
                sums[shell(square)].add(weight * value);
            }
            Ok(())
        };
        world.agree((0..own.shape[N - 1]).step_by(planes).try_for_each(add))?;
        sums.iter_mut().for_each(ExactSum::normalise);
        let mut limbs = Vec::from_iter(sums.iter().flat_map(|sum| sum.limbs));
        world.all_sum(&mut limbs)?;
        Ok(limbs
            .as_chunks::<LIMBS>()
            .0
            .iter()
            .map(|&limbs| ExactSum { limbs }.to_f64())
            .collect())
    }

    /// For each index along each axis, the square of its wavenumber, and how many points it stands for.
    fn axes(&self) -> [Vec<[f64; 2]>; N] {
        let mut axes = self.grids[1].shape().map(|len| vec![[0.0, 1.0]; len]);
        let wavenumbers = self.grids[1].positions();
        for &(axis, transform) in &self.passes {
            // The wavenumbers 0 and π/h are their own images.
            let cells = self.grids[0].lattice().metric(axis).axis.cell_count();
            let has_image = |index: usize| match transform.kind {
                LineKind::Fourier => false,
                LineKind::RealFourier => !(2 * index).is_multiple_of(cells),
                LineKind::Cosine(1 | 2) => !index.is_multiple_of(cells),
                LineKind::Sine(1 | 2) => index + 1 != cells,
                _ => true,
            };
            let point =
                |(index, k): (usize, &f64)| [k * k, if has_image(index) { 2.0 } else { 1.0 }];
            axes[axis] = wavenumbers[axis].iter().enumerate().map(point).collect();
        }
        axes
    }
}
