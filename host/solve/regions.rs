//! The connected regions that nothing holds, in each of which a problem is singular.

use std::collections::{BTreeMap, BTreeSet};

use bytemuck::Pod;

use super::cycle::Network;
use super::unknowns::Unknowns;
use crate::tensor::Block;
use crate::{Device, Elementwise, Field, FieldExpr, Grid, Real, Reduce, Result, Tensor, World};

/// Bits of a point's code. The lower ones tell, by axis, whether it is linked to the point below.
const IS_HELD: i32 = 8;
const IS_FLUID: i32 = 16;

/// The label of a solid point. That of another is the least global number of a point of its region.
const SOLID: i64 = -1;

#[derive(Default)]
pub(super) struct Regions<const N: usize> {
    /// Absent if all points form one region.
    labels: Option<Field<i64, N>>,
    floating: Vec<Region>,
}

#[derive(Clone, Copy)]
struct Region {
    label: i64,
    is_held: bool,
    /// The least box round it, in global indices.
    bounds: Block,
    /// Its share of the volume of that.
    share: f64,
}

/// Disjoint sets of numbers, each of which goes by its least.
struct Sets(Vec<usize>);

impl Sets {
    fn least(&mut self, mut number: usize) -> usize {
        while self.0[number] != number {
            self.0[number] = self.0[self.0[number]];
            number = self.0[number];
        }
        number
    }

    fn join(&mut self, numbers: [usize; 2]) {
        let [a, b] = numbers.map(|number| self.least(number));
        self.0[a.max(b)] = a.min(b);
    }
}

/// Adds a part to the region of its label.
fn include(regions: &mut BTreeMap<i64, Region>, part: Region) {
    let region = regions.entry(part.label).or_insert(part);
    (region.is_held, region.bounds) = (
        region.is_held | part.is_held,
        region.bounds.hull(part.bounds),
    );
}

/// The `values` of all ranks, however many each has. Collective.
fn of_all_ranks<T: Pod>(world: &World, values: &[T]) -> Result<Vec<T>> {
    let mut all = world.gather(values, 0)?.unwrap_or_default().concat();
    world.broadcast(&mut all, 0).map(|()| all)
}

impl<const N: usize> Regions<N> {
    /// Collective.
    pub fn find(
        unknowns: &Unknowns<N>,
        network: Network<&Field<f32, N>, N>,
        is_held: FieldExpr<'_, bool, N>,
        has_solids: bool,
    ) -> Result<Self> {
        let grid = &unknowns.grid;
        if !has_solids {
            let whole = Region {
                label: 0,
                is_held: is_held.any()?,
                bounds: unknowns.points,
                share: 1.0,
            };
            return Ok(Self {
                labels: None,
                floating: Vec::from_iter((!whole.is_held).then_some(whole)),
            });
        }
        let flags = is_held.select(IS_HELD, 0) + network.inverse.greater(0.0).select(IS_FLUID, 0);
        let codes = (0..N).fold(flags, |codes, axis| {
            codes + network.links[axis].greater(0.0).select(1 << axis, 0)
        });
        let codes = grid.world().agree(codes.local().to_vec())?;
        let (mut labels, parts) = Self::own_parts(grid, &codes);
        let mut field = grid.field()?;
        let store = |field: &mut Field<i64, N>, labels: &[i64]| {
            field.edit_own(|mut own| {
                own.copy_from(&Tensor::from_vec(
                    &Device::cpu(),
                    grid.local_shape(),
                    labels.to_vec(),
                )?)
            })?;
            field.exchange()
        };
        store(&mut field, &labels)?;

        // Parts are joined by the links that leave a rank's points, or wrap round.
        let (own, mut pairs) = (grid.lattice().interior(), BTreeSet::new());
        for axis in 0..N {
            let mut ghosts = grid.lattice().in_storage(own);
            (ghosts.start[axis], ghosts.shape[axis]) =
                (ghosts.start[axis] - 1, own.shape[axis].min(1));
            let beyond = grid
                .world()
                .agree(field.with_all_ghosts().slice(ghosts.slices()).to_vec())?;
            let stride: usize = own.shape[..axis].iter().product();
            let plane =
                (0..codes.len()).filter(|point| (point / stride).is_multiple_of(own.shape[axis]));
            let linked = plane
                .zip(beyond)
                .filter(|&(point, _)| codes[point] >> axis & 1 == 1);
            pairs.extend(linked.map(|(point, other)| [labels[point], other]));
        }
        let (regions, names) = Self::joined(grid.world(), &parts, &Vec::from_iter(pairs))?;
        labels
            .iter_mut()
            .for_each(|label| *label = *names.get(label).unwrap_or(&SOLID));
        store(&mut field, &labels)?;
        let mut floating = Vec::from_iter(regions.into_values().filter(|region| !region.is_held));
        for region in &mut floating {
            let ones = field.equal(region.label).select(1.0, 0.0);
            region.share = Unknowns::among(grid, region.bounds).dot(&ones, &ones)?;
        }
        Ok(Self {
            labels: Some(field),
            floating,
        })
    }

    /// The labels of this rank's points, as far as its own links join them, and the parts of regions that they name.
    fn own_parts(grid: &Grid<N>, codes: &[i32]) -> (Vec<i64>, BTreeMap<i64, Region>) {
        let (own, shape, mut sets) = (
            grid.lattice().own(),
            grid.shape(),
            Sets((0..codes.len()).collect()),
        );
        let strides: [usize; N] = std::array::from_fn(|axis| own.shape[..axis].iter().product());
        let index = |point: usize| -> [usize; N] {
            std::array::from_fn(|axis| own.start[axis] + point / strides[axis] % own.shape[axis])
        };
        for (point, code) in codes.iter().enumerate() {
            for axis in
                (0..N).filter(|&axis| code >> axis & 1 == 1 && index(point)[axis] > own.start[axis])
            {
                sets.join([point, point - strides[axis]]);
            }
        }
        let (mut labels, mut parts) = (vec![SOLID; codes.len()], BTreeMap::new());
        for point in (0..codes.len()).filter(|&point| codes[point] & IS_FLUID != 0) {
            let (least, at) = (sets.least(point), index(point));
            labels[point] = match least == point {
                true => (0..N)
                    .rev()
                    .fold(0, |slower, axis| slower * shape[axis] + at[axis])
                    as i64,
                false => labels[least],
            };
            let (label, is_held) = (labels[point], codes[point] & IS_HELD != 0);
            include(
                &mut parts,
                Region {
                    label,
                    is_held,
                    bounds: Block::new(&at, &[1; N]),
                    share: 0.0,
                },
            );
        }
        (labels, parts)
    }

    /// The regions that the `parts` of all ranks form, and the label of that of each part. Collective.
    fn joined(
        world: &World,
        parts: &BTreeMap<i64, Region>,
        pairs: &[[i64; 2]],
    ) -> Result<(BTreeMap<i64, Region>, BTreeMap<i64, i64>)> {
        let words = |part: &Region| {
            [
                [part.label as usize, part.is_held.into(), 0],
                [0, 1, 2].map(|axis| part.bounds.start[axis]),
                [0, 1, 2].map(|axis| part.bounds.shape[axis]),
            ]
        };
        let mut parts = of_all_ranks(world, &Vec::from_iter(parts.values().map(words)))?;
        parts.sort_unstable();
        let (mut sets, labels) = (
            Sets((0..parts.len()).collect()),
            Vec::from_iter(parts.iter().map(|part| part[0][0] as i64)),
        );
        let number = |label: i64| labels.partition_point(|&other| other < label);
        of_all_ranks(world, pairs)?
            .into_iter()
            .for_each(|pair| sets.join(pair.map(number)));
        let (mut regions, mut names) = (BTreeMap::new(), BTreeMap::new());
        for (&own, [[_, is_held, _], start, shape]) in labels.iter().zip(parts) {
            let label = labels[sets.least(number(own))];
            names.insert(own, label);
            include(
                &mut regions,
                Region {
                    label,
                    is_held: is_held == 1,
                    bounds: Block::new(&start, &shape),
                    share: 0.0,
                },
            );
        }
        Ok((regions, names))
    }

    /// Takes from `field` its mean in each region, and gives those. Collective.
    pub fn remove_means<T: Real>(&self, field: &mut Field<T, N>) -> Result<Vec<f64>> {
        let remove = |region: &Region| {
            let (points, grid) = (
                Unknowns::among(field.grid(), region.bounds),
                field.grid().clone(),
            );
            let is_inside = self
                .labels
                .as_ref()
                .map_or(grid.constant(true), |labels| labels.equal(region.label));
            let mean = points.dot(is_inside.select(&*field, T::ZERO), grid.constant(T::ONE))?
                / region.share;
            field.update(|old| points.only(is_inside.select(&old - T::from_f64(mean), &old)))?;
            Ok(mean)
        };
        self.floating.iter().map(remove).collect()
    }
}
