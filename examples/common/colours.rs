//! Colour scales.

use colorous::Gradient;

type Rgb = [u8; 3];

/// For NaN and the infinities. Neither scale has it.
const NOT_FINITE: Rgb = [0, 255, 0];

/// A map from values to colours.
pub struct Scale {
    gradient: Gradient,
    /// The values at the gradient's start and at its end.
    ends: [f64; 2],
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
            // This gradient starts at red, which is for the positive values.
            Self {
                gradient: colorous::RED_BLUE,
                ends: [largest, -largest],
            }
        } else {
            Self {
                gradient: colorous::INFERNO,
                ends: [low, high],
            }
        }
    }

    pub fn colour(&self, value: f64) -> Rgb {
        if !value.is_finite() {
            return NOT_FINITE;
        }
        let [start, end] = self.ends;
        let share = if start == end {
            0.0
        } else {
            (value - start) / (end - start)
        };
        self.gradient.eval_continuous(share).into_array()
    }
}
