//! Colour scales.

type Rgb = [u8; 3];

/// Dark to bright, for values of one sign.
const SEQUENTIAL: &[Rgb] = &[
    [8, 6, 32],
    [84, 24, 116],
    [190, 56, 84],
    [246, 142, 28],
    [252, 246, 180],
];
/// Blue through white to red, for values of both signs.
const DIVERGING: &[Rgb] = &[
    [16, 44, 112],
    [84, 156, 204],
    [246, 246, 246],
    [228, 116, 80],
    [120, 8, 36],
];
/// For NaN and the infinities. Neither scale has it.
const NOT_FINITE: Rgb = [0, 255, 0];

/// A map from values to colours.
pub struct Scale {
    stops: &'static [Rgb],
    low: f64,
    high: f64,
}

impl Scale {
    /// A scale that spans `values`, centred on zero if they go well to both sides of it.
    pub fn spanning(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values
            .filter(|value| value.is_finite())
            .fold((f64::MAX, f64::MIN), |(low, high), value| {
                (low.min(value), high.max(value))
            });
        let largest = high.max(-low);
        if high.min(-low) > 0.05 * largest {
            Self {
                stops: DIVERGING,
                low: -largest,
                high: largest,
            }
        } else {
            Self {
                stops: SEQUENTIAL,
                low,
                high,
            }
        }
    }

    pub fn colour(&self, value: f64) -> Rgb {
        if !value.is_finite() {
            return NOT_FINITE;
        }
        let share = (value - self.low) / (self.high - self.low).max(f64::MIN_POSITIVE);
        let place = share * (self.stops.len() - 1) as f64;
        let stop = (place as usize).min(self.stops.len() - 2);
        let (from, to) = (self.stops[stop], self.stops[stop + 1]);
        let blend = |from: f64, to: f64| (from + (to - from) * (place - stop as f64)).round() as u8;
        [0, 1, 2].map(|channel| blend(from[channel].into(), to[channel].into()))
    }
}
