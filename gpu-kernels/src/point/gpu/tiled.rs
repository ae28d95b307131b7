//! The kernel for heavy equations. A block marches a tile along z. The present plane and those
//! ahead are in shared memory, and what the derivatives need of the planes behind is in registers.

use core::marker::PhantomData;

use super::history::History;
use super::ring::Ring;
use super::{corner, does, in_sweep, is_halted, memory};
use crate::holes::{PointConstant, constant};
use crate::point::direct::{Radius, RadiusOf, distance};
use crate::point::launch::{Neighbourhood, PointArgs, Update};
use crate::point::local::{FieldReader, diagonals};
use crate::point::tile::{TILE_RADIUS, Tile};
use crate::point::unroll::array;
use crate::point::{Direction, Equations, Z};
use crate::{Real, arch};

/// One field around a thread's point.
struct Tiled<'a, T, R> {
    /// The shared addresses of the first field in this thread's column, from this plane on.
    column: &'a [u32; TILE_RADIUS + 1],
    /// The bytes from the first field to this one.
    field: u32,
    row_bytes: u32,
    history: &'a History<T>,
    /// The point in global memory, for offsets that are neither ahead nor remembered.
    centre: *const T,
    strides: [isize; 3],
    radius: PhantomData<R>,
}

impl<T, R> Clone for Tiled<'_, T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, R> Copy for Tiled<'_, T, R> {}

impl<T: Real, R: Radius<T>> FieldReader<T> for Tiled<'_, T, R> {
    const RADIUS: usize = R::RADIUS;

    #[inline(always)]
    unsafe fn load(self, offset: [i32; 3]) -> T {
        match offset {
            [x, y, z] if z >= 0 => {
                let within = y * self.row_bytes as i32 + x * size_of::<T>() as i32;
                let address =
                    self.column[z as usize].wrapping_add(self.field.wrapping_add_signed(within));
                // SAFETY: the tile has margins of the radius, and that many planes ahead have landed.
                unsafe { memory::load_shared(address) }
            }
            [0, 0, z] => self.history.values[(-z - 1) as usize],
            // SAFETY: the launch is valid, and the offset is within the radius.
            _ => unsafe {
                memory::load_constant(self.centre.offset(distance(offset, self.strides)))
            },
        }
    }

    #[inline(always)]
    unsafe fn diagonals_behind(self, width: usize, a: Direction, b: Direction) -> T {
        if b == Z {
            self.history.diagonals[width - 1][a as usize][0]
        } else {
            // SAFETY: the caller's promise.
            unsafe { diagonals(self, width, a, b, -1) }
        }
    }
}

/// A thread's column: where it is, and what it remembers.
struct Column<T, const N: usize, const AUX: usize> {
    tile: Tile,
    x: u32,
    y: u32,
    /// The shared address of its point in the first field of the first slot.
    address: u32,
    fields: [History<T>; N],
    aux: [History<T>; AUX],
}

impl<T: Real, const N: usize, const AUX: usize> Column<T, N, AUX> {
    /// Calls `visit` with the point in the plane `z` and its place, then remembers the plane.
    #[inline(always)]
    fn pass<E: Equations<T, N, AUX, OUT>, const OUT: usize, V>(
        &mut self,
        launch: &PointArgs<E, T, N, AUX, OUT>,
        slots: [u32; TILE_RADIUS + 1],
        z: i32,
        visit: impl FnOnce(&Neighbourhood<T, Tiled<T, RadiusOf<E, N, AUX, OUT>>, N, AUX>) -> V,
    ) -> V {
        let strides = launch.sweep.strides;
        let place = self.place(z, strides);
        let column = array(|plane| self.address + slots[plane]);
        let source = |index: usize, field: *const T, history| Tiled {
            column: &column,
            field: index as u32 * self.tile.plane_bytes(),
            row_bytes: self.tile.row_bytes(),
            history,
            centre: field.wrapping_offset(place),
            strides,
            radius: PhantomData,
        };
        let site = Neighbourhood {
            sweep: &launch.sweep,
            index: [self.x, self.y, z as u32],
            fields: array(|i| source(i, launch.fields[i], &self.fields[i])),
            aux: array(|i| source(N + i, launch.aux[i], &self.aux[i])),
        };
        let visited = visit(&site);
        (self.fields, self.aux) = (remember(&site.fields), remember(&site.aux));
        visited
    }

    #[inline(always)]
    fn place(&self, z: i32, strides: [isize; 3]) -> isize {
        distance([self.x as i32, self.y as i32, z], strides)
    }
}

#[inline(always)]
fn remember<T: Real, R: Radius<T>, const K: usize>(sources: &[Tiled<T, R>; K]) -> [History<T>; K] {
    array(
        #[inline(always)]
        |index| sources[index].history.next(sources[index]),
    )
}

/// The tiled kernel. It needs sm_90, and does nothing for a radius above [`TILE_RADIUS`].
///
/// # Safety
///
/// The launch must be valid on a three-dimensional grid. It must have the blocks that its sweep
/// says, one thread a point of the tile, and the shared memory and tensor maps that [`Tile`] says.
#[inline(always)]
pub unsafe fn tiled<T, E, const N: usize, const AUX: usize, const OUT: usize>(
    launch: &PointArgs<E, T, N, AUX, OUT>,
) where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    if E::RADIUS > TILE_RADIUS || is_halted(&launch.sweep) {
        return;
    }
    let sweep = &launch.sweep;
    let later = does(Update::LaterStage);
    let tile = Tile {
        width: constant!(PointConstant::TileWidth),
        height: constant!(PointConstant::TileHeight),
        radius: E::RADIUS as u32,
        value_bytes: size_of::<T>() as u32,
        inputs: (N + AUX) as u32,
        outputs: if later { OUT as u32 } else { 0 },
    };
    let corner = corner(sweep, tile.width, tile.height);
    let (start, end) = (
        corner[2] as i32,
        sweep.end[2].min(corner[2] + sweep.march) as i32,
    );
    let [tx, ty, _] = arch::thread_idx();
    let mut column = Column {
        tile,
        x: corner[0] + tx,
        y: corner[1] + ty,
        address: memory::shared_base()
            + (ty + tile.radius) * tile.row_bytes()
            + (tx + TILE_RADIUS as u32) * tile.value_bytes,
        fields: [History::EMPTY; N],
        aux: [History::EMPTY; AUX],
    };
    let own_value = memory::shared_base() + (ty * tile.width + tx) * tile.value_bytes;
    let active = in_sweep(sweep, column.x, column.y);
    // SAFETY: every thread starts and advances the ring, over planes of the sweep. Only those
    // whose column is in the sweep read and write points.
    unsafe {
        let mut ring = Ring::start(tile, corner, end);
        for z in start - tile.radius as i32..start {
            column.pass(launch, ring.advance(z), z, |_| ());
        }
        for z in start..end {
            let slots = ring.advance(z);
            if active {
                let place = column.place(z, sweep.strides);
                let previous = if later {
                    array(|field| memory::load_shared(own_value + tile.output(z, field as u32)))
                } else {
                    [T::ZERO; OUT]
                };
                let results = column.pass(
                    launch,
                    slots,
                    z,
                    #[inline(always)]
                    |site| launch.results::<false>(site, previous, !does(Update::Store)),
                );
                launch.store(place, results);
            }
        }
    }
}
