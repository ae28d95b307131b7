//! Evenly spaced positions: the points of an axis, and the values of `linspace`.

/// The marks that divide an interval into equal gaps.
///
/// The mark `steps` gaps beyond the first lies at `(first + steps * gap) * unit`, except that the
/// one on the interval's end is exactly `end`. The roundings of the formula could put it outside
/// the interval, where a function such as `sqrt(1 - x)` has no value.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Ruler {
    /// The first mark, in units.
    pub first: f64,
    /// The distance between marks, in units.
    pub gap: f64,
    /// A power of two. It is 1 unless the interval's length would overflow, or a gap underflow.
    pub unit: f64,
    /// The gaps from the first mark to the interval's end.
    pub steps_to_end: f64,
    /// The interval's end.
    pub end: f64,
}

impl Ruler {
    /// Divides the interval from `start` to `end` into `gaps`. The first mark lies `inset` gaps
    /// beyond `start`.
    pub fn new(start: f64, end: f64, gaps: usize, inset: f64) -> Self {
        let (length, gaps) = (end - start, gaps as f64);
        let unit = if length.is_infinite() {
            2.0
        } else if length != 0.0 && (length / gaps).abs() < f64::MIN_POSITIVE {
            f64::MIN_POSITIVE
        } else {
            1.0
        };
        let gap = (end / unit - start / unit) / gaps;
        Self {
            first: start / unit + inset * gap,
            gap,
            unit,
            steps_to_end: gaps - inset,
            end,
        }
    }

    /// The distance between marks.
    #[inline(always)]
    pub fn spacing(&self) -> f64 {
        self.gap * self.unit
    }

    /// The position `steps` gaps beyond the first mark.
    #[inline(always)]
    pub fn at(&self, steps: f64) -> f64 {
        let position = (self.first + steps * self.gap) * self.unit;
        if steps == self.steps_to_end {
            self.end
        } else {
            position
        }
    }
}
