//! Each kind of transform, as a Fourier transform between two rearrangements. The conventions are SciPy's.

use std::f64::consts::SQRT_2;

use ferrogrid_kernels::transform::Place;

use super::fourier::{Stages, is_smooth, root};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LineKind {
    Fourier,
    /// From real values to the frequencies that are not negative.
    RealFourier,
    /// Of a type from 1 to 4.
    Cosine(u8),
    Sine(u8),
}

/// What is done to each line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LineTransform {
    pub kind: LineKind,
    /// The values of the signal: at least 1, or 2 for a cosine transform of type 1.
    pub len: usize,
    pub is_inverse: bool,
}

/// The places of the real inputs, and those of the results.
type Ends = (Vec<[Place; 2]>, Vec<Place>);

impl LineTransform {
    /// The longest signal, for which every index of a work row fits its table.
    pub const MAX_LEN: usize = 1 << 26;

    pub fn inverse(self) -> Self {
        Self {
            is_inverse: !self.is_inverse,
            ..self
        }
    }

    /// How many results a line has, and how many parts each of those.
    pub fn results(self) -> (usize, usize) {
        match self.kind {
            LineKind::Fourier => (self.len, 2),
            LineKind::RealFourier if !self.is_inverse => (self.len / 2 + 1, 2),
            _ => (self.len, 1),
        }
    }

    /// What multiplies each result.
    pub fn scale(self) -> f64 {
        let period = match self.kind {
            _ if !self.is_inverse => 1,
            LineKind::Fourier | LineKind::RealFourier => self.len,
            LineKind::Cosine(1) => 2 * (self.len - 1),
            LineKind::Sine(1) => 2 * (self.len + 1),
            _ => 2 * self.len,
        };
        1.0 / period as f64
    }

    /// The transpose of the forward transform is the inverse between two diagonal matrices. These are that on the side of
    /// the signal and that on the side of the modes, each as its usual entry and those at some indices.
    pub fn transposition(self) -> [(f64, Vec<(usize, f64)>); 2] {
        let (period, last) = (
            1.0 / Self {
                is_inverse: true,
                ..self
            }
            .scale(),
            self.len - 1,
        );
        let (halved, doubled): (&[usize], &[usize]) = match self.kind {
            LineKind::Cosine(1) => (&[0, last], &[0, last]),
            LineKind::Cosine(2) => (&[], &[0]),
            LineKind::Cosine(3) => (&[0], &[]),
            LineKind::Sine(2) => (&[], &[last]),
            LineKind::Sine(3) => (&[last], &[]),
            LineKind::RealFourier => (&[], &[0, self.len / 2 * (last % 2)]),
            _ => (&[], &[]),
        };
        // Each other mode of a real signal stands for two.
        let mode = if self.kind == LineKind::RealFourier {
            0.5
        } else {
            1.0
        };
        let side = |usual: f64, ends: &[usize], factor: f64| {
            (
                usual,
                ends.iter().map(|&end| (end, usual * factor)).collect(),
            )
        };
        [side(period, halved, 0.5), side(mode, doubled, 2.0)]
    }

    /// Whether its inverse can start from the places at which it leaves its modes.
    pub(super) fn can_filter(self) -> bool {
        let is_fit = matches!(
            self.kind,
            LineKind::Fourier | LineKind::Cosine(2) | LineKind::Sine(2)
        );
        is_fit && !self.is_inverse && is_smooth(self.len)
    }

    /// There and back, if it [can](Self::can_filter). The places of the modes follow those of the results.
    pub(super) fn write_filter(self, stages: &mut Stages) -> Ends {
        let (sources, modes) = self.write(stages);
        stages.turn_back();
        (sources, [self.inverse().write(stages).1, modes].concat())
    }

    pub(super) fn write(self, stages: &mut Stages) -> Ends {
        let (len, whole) = (self.len, |point: usize| Place::new(point as u32, 0));
        // The types 2 and 3 undo each other, and the others themselves.
        let undone = |kind: u8| {
            if self.is_inverse {
                [1, 3, 2, 4][usize::from(kind) - 1]
            } else {
                kind
            }
        };
        match (self.kind, self.is_inverse) {
            (LineKind::Fourier, false) => (
                Vec::new(),
                stages.complex(len).into_iter().map(whole).collect(),
            ),
            (LineKind::Fourier, true) => {
                (Vec::new(), stages.complex_back(len).map(whole).collect())
            }
            (LineKind::RealFourier, false) => {
                let sources = (0..len).map(|index| [Stages::real_place(len, index); 2]);
                (
                    sources.collect(),
                    stages.real(len, None).into_iter().map(whole).collect(),
                )
            }
            (LineKind::RealFourier, true) => (Vec::new(), stages.real_back(len, |_| 1.0.into())),
            (LineKind::Cosine(kind), _) => cosine(stages, undone(kind), len),
            (LineKind::Sine(kind), _) => sine(stages, undone(kind), len),
        }
    }
}

fn cosine(stages: &mut Stages, kind: u8, len: usize) -> Ends {
    // Makhoul's order: the even indices upwards, and then the odd ones downwards.
    let folded = |index: usize| {
        if index.is_multiple_of(2) {
            index / 2
        } else {
            len - 1 - index / 2
        }
    };
    // The real part of a frequency, or else minus the imaginary part of its mirror image.
    let unfolded = |k: usize, point: &dyn Fn(usize) -> usize| match 2 * k <= len {
        true => Place::new(point(k) as u32, 0),
        false => Place::new(point(len - k) as u32, 1).negated(),
    };
    match kind {
        1 => {
            let period = 2 * (len - 1);
            let sources = (0..len).map(|index| {
                [index, (period - index) % period].map(|index| Stages::real_place(period, index))
            });
            let results = stages.real(period, None).into_iter();
            (
                sources.collect(),
                results.map(|point| Place::new(point as u32, 0)).collect(),
            )
        }
        2 => {
            let points = stages.real(len, Some(&|k| 2.0 * root(k, 4 * len)));
            let sources = (0..len).map(|index| [Stages::real_place(len, folded(index)); 2]);
            (
                sources.collect(),
                (0..len).map(|k| unfolded(k, &|k| points[k])).collect(),
            )
        }
        3 => {
            // A frequency that is its own image fills both parts of its point, of which one is then dropped.
            let source = |k: usize| match 2 * k % len {
                0 => [0, 1].map(|part| Place::new(k as u32, part)),
                _ => [unfolded(k, &|k| k); 2],
            };
            let values = stages.real_back(len, |k| {
                if 2 * k == len {
                    SQRT_2.into()
                } else {
                    root(k, 4 * len).conj()
                }
            });
            (
                (0..len).map(source).collect(),
                (0..len).map(|index| values[folded(index)]).collect(),
            )
        }
        _ => {
            // The odd frequencies of type 2, for the signal and as many zeros.
            let (mut sources, results) = cosine(stages, 2, 2 * len);
            stages.clears = true;
            sources.truncate(len);
            (sources, results.into_iter().skip(1).step_by(2).collect())
        }
    }
}

fn sine(stages: &mut Stages, kind: u8, len: usize) -> Ends {
    if kind == 1 {
        let period = 2 * (len + 1);
        let place = |index: usize| Stages::real_place(period, index);
        let sources = (1..=len).map(|index| [place(index), place(period - index).negated()]);
        let points = stages.real(period, None);
        stages.clears = true;
        return (
            sources.collect(),
            (1..=len)
                .map(|k| Place::new(points[k] as u32, 1).negated())
                .collect(),
        );
    }
    // The cosine transform, with one end reversed and the signs of the other alternating.
    let (mut sources, mut results) = cosine(stages, kind, len);
    if kind == 2 {
        results.reverse();
        (sources.iter_mut().skip(1).step_by(2).flatten())
            .for_each(|place| *place = place.negated());
    } else {
        sources.reverse();
        (results.iter_mut().skip(1).step_by(2)).for_each(|place| *place = place.negated());
    }
    (sources, results)
}
