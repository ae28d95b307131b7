//! Random elliptic problems, and their solutions by finite volumes in plain loops.

use std::array::from_fn;

use ferrogrid::Result;
use ferrogrid::prelude::*;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wall {
    Dirichlet(f64),
    Neumann(f64),
    Robin(f64, f64, f64),
}

#[derive(Clone, Debug)]
pub struct Direction {
    pub cells: usize,
    pub length: f64,
    pub is_stretched: bool,
    pub location: Location,
    /// Absent on a periodic axis.
    pub walls: Option<[Wall; 2]>,
    pub beta: f64,
}

#[derive(Clone, Debug)]
pub struct Problem<const N: usize> {
    pub axes: [Direction; N],
    pub alpha: f64,
    /// Whether α and β are multiplied by [`medium`].
    pub varies: bool,
}

fn medium<const N: usize>(at: [f64; N]) -> f64 {
    2.0 + (3.0 * at.iter().sum::<f64>()).sin()
}

fn source<const N: usize>(at: [f64; N]) -> f64 {
    1.0 + 9.0 * (7.0 * at.iter().sum::<f64>()).cos()
}

impl Direction {
    fn faces(&self) -> Vec<f64> {
        let bend = |x: f64| {
            if self.is_stretched {
                x * (0.3 + 0.7 * x)
            } else {
                x
            }
        };
        (0..=self.cells)
            .map(|i| self.length * bend(i as f64 / self.cells as f64))
            .collect()
    }

    /// The position of each point, and the ends of its volume.
    fn points(&self) -> Vec<[f64; 3]> {
        let (faces, n) = (self.faces(), self.cells);
        let centre = |i: usize| 0.5 * (faces[i] + faces[i + 1]);
        let first = if self.walls.is_some() {
            0.0
        } else {
            centre(n - 1) - self.length
        };
        match self.location {
            Centre => (0..n)
                .map(|i| [centre(i), faces[i], faces[i + 1]])
                .collect(),
            Face => (0..n + usize::from(self.walls.is_some()))
                .map(|i| {
                    [
                        faces[i],
                        if i == 0 { first } else { centre(i - 1) },
                        if i == n { self.length } else { centre(i) },
                    ]
                })
                .collect(),
        }
    }
}

impl<const N: usize> Problem<N> {
    /// Its last axis has at least `ranks` cells.
    pub fn random(seed: u8, ranks: usize) -> Self {
        let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        // Half of them suit the direct method, and half of all have no values on their walls.
        let (is_plain, scale) = (rng.random_bool(0.5), f64::from(rng.random_bool(0.5)));
        let (stretched, floats) = (rng.random_range(0..2 * N), rng.random_bool(0.3));
        let axes = from_fn(|axis| {
            let mut wall = || {
                let value = scale * rng.random_range(-2.0..2.0);
                match rng.random_range(0..if floats { 1 } else { 3 - u8::from(is_plain) }) {
                    0 => Wall::Neumann(value),
                    1 => Wall::Dirichlet(value),
                    _ => Wall::Robin(
                        rng.random_range(0.1..9.0),
                        rng.random_range(0.1..2.0),
                        value,
                    ),
                }
            };
            let walls = [wall(), wall()];
            Direction {
                cells: rng
                    .random_range(2..=[90, 19, 7][N - 1])
                    .max(if axis == N - 1 { 2 * ranks } else { 0 }),
                length: rng.random_range(0.5..2.0),
                is_stretched: if is_plain {
                    axis == stretched
                } else {
                    rng.random_bool(0.5)
                },
                location: if rng.random_bool(0.5) { Centre } else { Face },
                walls: rng.random_bool(0.7).then_some(walls),
                beta: rng.random_range(0.5..3.0),
            }
        });
        Self {
            axes,
            alpha: if rng.random_bool(0.3) { 1.5 } else { 0.0 },
            varies: !is_plain && rng.random_bool(0.7),
        }
    }

    /// Solves it by `method`, or else by that which the builder picks.
    pub fn solve<T: Real>(
        &self,
        world: &World,
        device: &Device,
        method: Option<SolveMethod>,
    ) -> Result<(Vec<f64>, ferrogrid::SolveReport, SolveMethod)> {
        let axis = |side: &Direction| {
            side.walls
                .map_or(Axis::periodic as fn(_, _) -> _, |_| Axis::cells)(
                side.cells,
                0.0..side.length,
            )
        };
        let mut builder = Grid::builder(self.axes.each_ref().map(axis));
        for (axis, side) in self
            .axes
            .iter()
            .enumerate()
            .filter(|(_, side)| side.is_stretched)
        {
            builder = builder.stretch(axis, &side.faces());
        }
        let grid = builder
            .build(world, device)?
            .at(self.axes.each_ref().map(|side| side.location));
        let mut u = grid.field_from(grid.uniform::<T>(1))?;
        for (axis, side) in self.axes.iter().enumerate() {
            for (end, wall) in [Side::Low, Side::High]
                .into_iter()
                .zip(side.walls.into_iter().flatten())
            {
                let boundary = match wall {
                    Wall::Dirichlet(value) => Boundary::dirichlet(T::from_f64(value)),
                    Wall::Neumann(slope) => Boundary::neumann(T::from_f64(slope)),
                    Wall::Robin(a, b, value) => {
                        Boundary::robin(T::from_f64(a), T::from_f64(b), T::from_f64(value))
                    }
                };
                u.set_boundary(axis, end, boundary)?;
            }
        }
        let sum = |grid: &Grid<N>| grid.coords::<f64>().into_iter().sum::<FieldExpr<f64, N>>();
        let values = |grid: &Grid<N>, factor: f64| match self.varies {
            true => (factor * (2.0 + (3.0 * sum(grid)).sin())).cast::<T>(),
            false => grid.constant(T::from_f64(factor)),
        };
        let beta = from_fn(|axis| values(&grid.staggered()[axis], self.axes[axis].beta));
        let mut builder = Elliptic::builder(&u)
            .alpha(values(&grid, self.alpha))
            .coefficients(beta);
        builder = builder.tolerance(if size_of::<T>() == 4 { 1e-5 } else { 1e-12 });
        let mut solver = method
            .into_iter()
            .fold(builder, |builder, method| builder.method(method))
            .build()?;
        let report = solver.solve(&mut u, (1.0 + 9.0 * (7.0 * sum(&grid)).cos()).cast::<T>())?;
        Ok((crate::all(&u)?, report, solver.method()))
    }

    /// The solution, and the constant that a singular problem takes from its right-hand side.
    pub fn by_elimination(&self) -> (Vec<f64>, Vec<f64>) {
        let points = self.axes.each_ref().map(Direction::points);
        let strides: [usize; N] = from_fn(|axis| points[..axis].iter().map(Vec::len).product());
        let n = strides[N - 1] * points[N - 1].len();
        let factor = |at: [f64; N]| if self.varies { medium(at) } else { 1.0 };
        // The last unknown is that constant, and the last equation gives the mean.
        let mut rows = vec![vec![0.0; n + 2]; n + 1];
        let mut is_held = self.alpha > 0.0;
        for point in 0..n {
            let index: [usize; N] = from_fn(|axis| point / strides[axis] % points[axis].len());
            let own: [[f64; 3]; N] = from_fn(|axis| points[axis][index[axis]]);
            let (at, volume) = (
                own.map(|own| own[0]),
                own.iter().map(|own| own[2] - own[1]).product::<f64>(),
            );
            rows[n][point] = volume;
            let (row, mut pinned) = (&mut rows[point], None);
            (row[point], row[n], row[n + 1]) = (self.alpha * factor(at), 1.0, source(at));
            for (axis, end) in (0..N).flat_map(|axis| [(axis, 0), (axis, 1)]) {
                let (side, len) = (&self.axes[axis], points[axis].len());
                let beta = |place: f64| {
                    let mut at = at;
                    at[axis] = place;
                    side.beta * factor(at) / (own[axis][2] - own[axis][1])
                };
                let (place, is_last) = (own[axis][1 + end], index[axis] == [0, len - 1][end]);
                let Some(wall) = side.walls.filter(|_| is_last).map(|walls| walls[end]) else {
                    let other = (index[axis] + [len - 1, 1][end]) % len;
                    let distance = ((points[axis][other][0] - at[axis]) * [-1.0, 1.0][end])
                        .rem_euclid(side.length);
                    let place = if is_last && (side.location == Centre) {
                        0.0
                    } else {
                        place.rem_euclid(side.length)
                    };
                    row[point] += beta(place) / distance;
                    row[point + other * strides[axis] - index[axis] * strides[axis]] -=
                        beta(place) / distance;
                    continue;
                };
                let (a, b, value) = match wall {
                    Wall::Dirichlet(value) => (1.0, 0.0, value),
                    Wall::Neumann(slope) => (0.0, 1.0, slope),
                    Wall::Robin(a, b, value) => (a, b, value),
                };
                is_held |= a > 0.0;
                if side.location == Face && b == 0.0 {
                    pinned = Some(value);
                    continue;
                }
                // A point on the wall has the β of the half cell inside.
                let beta = beta(if side.location == Face {
                    own[axis][2 - end]
                } else {
                    place
                });
                let resistance = b + a * (place - at[axis]).abs();
                row[point] += beta * a / resistance;
                row[n + 1] += beta * value / resistance;
            }
            if let Some(value) = pinned {
                row.fill(0.0);
                (row[point], row[n + 1]) = (1.0, value);
            }
        }
        if is_held {
            rows[n].fill(0.0);
            rows[n][n] = 1.0;
        }
        let mut solution = crate::dense::solve(rows);
        let removed = solution.pop().filter(|_| !is_held);
        (solution, removed.into_iter().collect())
    }
}
