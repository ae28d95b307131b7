//! The arguments of a launch, and what every kernel does at a point.

use super::differences::Scales;
use super::local::{FieldReader, Probe};
use super::sealed::Sealed;
use super::stretched::{AxisTable, Stretched};
use super::unroll::array;
use super::{Equations, LocalField, Point, Vector};
use crate::Real;

use crate::ruler::Ruler;

/// What is done with the right-hand side `r`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Update {
    /// `out = r`.
    Store,
    /// `out = field + weight * r`. The output is not read.
    FirstStage,
    /// `out = field + memory * (field - out) + weight * r`.
    LaterStage,
}

/// The points of a launch, the grid under them, and the stage.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sweep<T> {
    /// The distance in elements between neighbours along each axis; 0 along an absent one.
    pub strides: [isize; 3],
    /// The global index of this rank's first interior point.
    pub first_index: [usize; 3],
    /// The coordinates of the global indices. Along an absent axis they, and the spacing, are 0.
    pub rulers: [Ruler; 3],
    /// The first point to compute, counted from this rank's first interior point.
    pub start: [u32; 3],
    /// The point past the last one to compute.
    pub end: [u32; 3],
    /// How many blocks cover the points along x and y. They are numbered along x first, z last.
    pub blocks: [u32; 2],
    /// How many planes along z a block computes.
    pub march: u32,
    /// What is done with the right-hand side.
    pub update: Update,
    /// See [`Update`]; 0 in the first stage.
    pub memory: T,
    /// See [`Update`].
    pub weight: T,
    /// What [`Point::time`] gives.
    pub time: T,
    /// The address of a [`Clock`](crate::clock::Clock), or 0. With one, the weight and the time follow from `shares`.
    pub clock: usize,
    /// The weight, and the time since the start of the step, each as a share of the time step.
    pub shares: [f64; 2],
    /// The factors of the derivatives.
    pub scales: Scales<T>,
    /// If an axis is stretched, these take the place of the rulers and the scales.
    pub tables: [AxisTable<T>; 3],
}

impl<T> Sweep<T> {
    /// Whether it needs the kernel for stretched grids.
    pub fn is_stretched(&self) -> bool {
        !self.tables[0].first.is_null()
    }
}

impl<T: Real> Sweep<T> {
    /// The weight and the time at a clock that shows `time` and `dt`.
    #[inline(always)]
    pub fn stage_at(&self, time: f64, dt: f64) -> [T; 2] {
        [
            T::from_f64(self.shares[0] * dt),
            T::from_f64(time + self.shares[1] * dt),
        ]
    }

    /// The weight and the time. For the CPU, the host has already read the clock.
    #[inline(always)]
    fn stage(&self) -> [T; 2] {
        #[cfg(target_arch = "nvptx64")]
        if let Some([time, dt]) = super::gpu::memory::read_clock(self.clock) {
            return self.stage_at(time, dt);
        }
        [self.weight, self.time]
    }
}

/// The one parameter of a point kernel.
///
/// Each pointer is to a field's first interior point. A launch is *valid* if the inputs can be read
/// `RADIUS` points around the sweep's points, its tables cover those points, and nothing else
/// accesses the outputs there.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PointArgs<E, T, const N: usize, const AUX: usize, const OUT: usize> {
    /// The points and the stage.
    pub sweep: Sweep<T>,
    /// What [`Point::fields`] reads.
    pub fields: [*const T; N],
    /// What [`Point::aux`] reads.
    pub aux: [*const T; AUX],
    /// Where the results go.
    pub outputs: [*mut T; OUT],
    /// The user's constants.
    pub equations: E,
}

// SAFETY: the pointers are only followed by unsafe functions, whose callers keep the threads apart.
unsafe impl<E: Sync, T: Sync, const N: usize, const AUX: usize, const OUT: usize> Sync
    for PointArgs<E, T, N, AUX, OUT>
{
}

impl<T: Real, E: Equations<T, N, AUX, OUT>, const N: usize, const AUX: usize, const OUT: usize>
    PointArgs<E, T, N, AUX, OUT>
{
    /// What to store at `site`. `previous` is what the outputs hold there, or 0 in the first stage.
    #[inline(always)]
    pub(super) fn results<const STRETCHED: bool>(
        &self,
        site: &Neighbourhood<T, impl FieldReader<T>, N, AUX>,
        previous: [T; OUT],
        stepping: bool,
    ) -> [T; OUT] {
        let rates = if const { STRETCHED } {
            self.equations.rhs(&Stretched(site))
        } else {
            self.equations.rhs(site)
        };
        if const { N != OUT } {
            return rates;
        }
        let [weight, _] = self.sweep.stage();
        array(
            #[inline(always)]
            |field| {
                // SAFETY: the offset is 0.
                let value = unsafe { site.fields[field].load([0; 3]) };
                let carried = self.sweep.memory.mul_add(value - previous[field], value);
                let stepped = weight.mul_add(rates[field], carried);
                if stepping { stepped } else { rates[field] }
            },
        )
    }
}

/// The [`Point`] of every kernel. They differ in how they read the fields.
pub(super) struct Neighbourhood<'a, T, S, const N: usize, const AUX: usize> {
    pub(super) sweep: &'a Sweep<T>,
    pub(super) index: [u32; 3],
    pub(super) fields: [S; N],
    pub(super) aux: [S; AUX],
}

impl<T: Real, S: FieldReader<T>, const N: usize, const AUX: usize> Neighbourhood<'_, T, S, N, AUX> {
    #[inline(always)]
    pub(super) fn probes<const K: usize>(&self, sources: &[S; K]) -> [Probe<'_, T, S, 0>; K] {
        array(
            #[inline(always)]
            |index| Probe {
                source: sources[index],
                scales: &self.sweep.scales,
            },
        )
    }
}

impl<T, S, const N: usize, const AUX: usize> Sealed for Neighbourhood<'_, T, S, N, AUX> {}

impl<T: Real, S: FieldReader<T>, const N: usize, const AUX: usize> Point<T, N, AUX>
    for Neighbourhood<'_, T, S, N, AUX>
{
    #[inline(always)]
    fn fields(&self) -> [impl LocalField<T>; N] {
        self.probes(&self.fields)
    }

    #[inline(always)]
    fn aux(&self) -> [impl LocalField<T>; AUX] {
        self.probes(&self.aux)
    }

    #[inline(always)]
    fn position(&self) -> Vector<T> {
        Vector(array(
            #[inline(always)]
            |axis| {
                // Both conversions and the sum are exact, and unlike one from 64 bits they vectorise.
                let index = self.sweep.first_index[axis] as f64 + self.index[axis] as i32 as f64;
                T::from_f64(self.sweep.rulers[axis].at(index))
            },
        ))
    }

    #[inline(always)]
    fn spacing(&self) -> Vector<T> {
        Vector(array(
            #[inline(always)]
            |axis| match self.sweep.rulers[axis].spacing() {
                0.0 => T::INFINITY,
                spacing => T::from_f64(spacing),
            },
        ))
    }

    #[inline(always)]
    fn global_index(&self) -> [usize; 3] {
        array(|axis| self.sweep.first_index[axis] + self.index[axis] as usize)
    }

    #[inline(always)]
    fn time(&self) -> T {
        self.sweep.stage()[1]
    }
}
