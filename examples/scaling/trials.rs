//! The check and the timings of one transport.

use std::time::Instant;

use ferrogrid::Result;
use ferrogrid::prelude::*;

/// The timings of each step, of which the best counts. The first ones tune its kernels.
const SAMPLES: usize = 8;

pub struct Trial<'a> {
    pub world: World,
    pub device: &'a Device,
    /// With none, a lone rank fills its own ghosts.
    pub transport: Option<Transport>,
    pub steps: usize,
}

impl Trial<'_> {
    pub fn grid(&self, shape: [usize; 3]) -> Result<Grid<3>> {
        let builder = Grid::builder(shape.map(|len| Axis::periodic(len, 0.0..len as f64)))
            .transport(self.transport.unwrap_or_default());
        let loops_back = self.transport.is_some() && self.world.size() == 1;
        if loops_back {
            builder.loop_back()
        } else {
            builder
        }
        .build(&self.world, self.device)
    }

    /// The shape that gives each rank a cube of this side, and is as near to a cube as can be.
    fn grown(&self, side: usize) -> [usize; 3] {
        let (mut shape, mut ranks) = ([side; 3], self.world.size());
        while let Some(factor) = (2..=ranks).find(|&factor| ranks.is_multiple_of(factor)) {
            (shape[0], ranks) = (shape[0] * factor, ranks / factor);
            shape.sort_unstable();
        }
        shape
    }

    /// Whether numbered points arrive where they should, when a step moves them through faces, edges and corners, and adds them up.
    pub fn check(&self) -> Result<bool> {
        const STEPS: i64 = 21;
        let grid = self.grid(self.grown(16))?;
        let (indices, shape) = (grid.indices(), grid.shape().map(|len| len as i64));
        let number = |moved: i64| {
            (0..3).rev().fold(grid.constant(0_i64), |sum, axis| {
                sum * shape[axis] + (&indices[axis] + moved) % shape[axis]
            })
        };
        let mut b = Step::builder(&self.world);
        let [up, down] = b.fields([grid.field_from(number(0))?, grid.field_from(number(STEPS))?]);
        let moved =
            |field: StepField<i64, 3>, by: isize| field.shift(0, by).shift(1, by).shift(2, by);
        let total = b.reduce(Reduction::sum(up));
        b.set_all([up, down], [moved(up, 1), moved(down, -1)]);
        b.overlap(true);
        let mut step = b.build()?;
        step.advance(STEPS as usize)?;
        let (errors, points) = (
            (step.field(up) - number(STEPS)).abs() + (step.field(down) - number(0)).abs(),
            shape.iter().product::<i64>(),
        );
        let is_right = errors.max()? == 0 && step.get(total)? == points * (points - 1) / 2;
        Ok(!self.world.all_gather(&[u8::from(is_right)])?.contains(&0))
    }

    /// The milliseconds of a step if each rank has a cube of this side, and if all share one.
    pub fn weak_and_strong(&self, side: usize) -> Result<[f64; 2]> {
        Ok([
            self.milliseconds(self.grown(side))?,
            self.milliseconds([side; 3])?,
        ])
    }

    /// Those of a heat step on the slowest rank. It keeps to plan 0, which exchanges in every step.
    pub fn milliseconds(&self, shape: [usize; 3]) -> Result<f64> {
        let (grid, mut b) = (self.grid(shape)?, Step::builder(&self.world));
        let t = b.field(grid.field_from(grid.uniform::<f64>(0))?);
        b.set(t, t + 0.1 * t.laplacian(Accuracy::Second));
        let (mut step, mut best) = (b.build()?, f64::INFINITY);
        step.fix_plan(0)?;
        for _ in 0..SAMPLES {
            self.world.barrier()?;
            let start = Instant::now();
            step.advance(self.steps)?;
            self.device.current_stream().synchronize()?;
            best = best.min(
                self.world
                    .all_reduce(&[start.elapsed().as_secs_f64()], f64::max)?[0],
            );
        }
        Ok(1e3 * best / self.steps as f64)
    }
}
