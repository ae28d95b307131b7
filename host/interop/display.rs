//! Printing, with the first axis outermost as in `ndarray` and NumPy.

use std::fmt::{self, Debug, Display, Formatter};
use std::ops::Range;

use crate::{Element, Result, Tensor, View, ViewMut};

/// Above this many elements, long axes show only their ends.
const SHOWN_IN_FULL: usize = 500;
/// How many indices show at each end of a long axis.
const END: usize = 3;

/// The parts of an axis that are printed. An ellipsis goes between two.
fn shown(len: usize, abridge: bool) -> Vec<Range<usize>> {
    match abridge && len > 2 * END {
        true => vec![0..END, len - END..len],
        false => std::iter::once(0..len).collect(),
    }
}

/// Fetches only what is printed, cutting the axes from `axis` on. The last axis runs fastest.
fn fetch<T: Element, const N: usize>(
    view: View<'_, T, N>,
    axis: usize,
    abridge: bool,
) -> Result<Vec<T>> {
    if axis == N {
        return view.transpose().to_vec();
    }
    let shape = view.shape();
    let count = |len| shown(len, abridge).iter().map(Range::len).sum::<usize>();
    let inner: usize = shape[axis + 1..].iter().copied().map(count).product();
    let mut parts = Vec::new();
    for range in shown(shape[axis], abridge) {
        parts.push((
            range.len() * inner,
            fetch(view.slice_axis(axis, range), axis + 1, abridge)?,
        ));
    }
    let mut values = Vec::new();
    for outer in 0..shape[..axis].iter().product() {
        for (run, part) in &parts {
            values.extend_from_slice(&part[outer * run..][..*run]);
        }
    }
    Ok(values)
}

/// Writes the brackets and separators of `shape`, and calls `element` in between.
fn nest(
    f: &mut Formatter<'_>,
    shape: &[usize],
    depth: usize,
    abridge: bool,
    element: &mut dyn FnMut(&mut Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    let Some((&len, inner)) = shape.split_first() else {
        return element(f);
    };
    let separator = match inner.len() {
        0 => ", ".into(),
        lines => format!(",{}{}", "\n".repeat(lines), " ".repeat(depth + 1)),
    };
    f.write_str("[")?;
    for range in shown(len, abridge) {
        if range.start > 0 {
            write!(f, "{separator}...")?;
        }
        for index in range {
            if index > 0 {
                f.write_str(&separator)?;
            }
            nest(f, inner, depth + 1, abridge, element)?;
        }
    }
    f.write_str("]")
}

fn print<T: Element, const N: usize>(
    view: View<'_, T, N>,
    f: &mut Formatter<'_>,
    in_full: bool,
    element: fn(&T, &mut Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    if view.is_empty() {
        return write!(f, "{}{}", "[".repeat(N), "]".repeat(N));
    }
    let abridge = view.len() > SHOWN_IN_FULL && !in_full;
    // A `fmt::Error` would make `println!` panic, and lose the reason.
    let mut values = match fetch(view, 0, abridge) {
        Ok(values) => values.into_iter(),
        Err(error) => return write!(f, "<{error}>"),
    };
    nest(f, &view.shape(), 0, abridge, &mut |f| {
        element(&values.next().expect("each index shown was fetched"), f)
    })
}

macro_rules! formats {
    ($($array:ty),*) => {$(
        /// Waits for the values. Width and precision apply to each. Past 500 elements, only the
        /// ends of each axis are fetched and shown, unless the format is `{:#}`.
        impl<T: Element, const N: usize> Display for $array {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                print(self.into(), f, f.alternate(), Display::fmt)
            }
        }

        /// The values as for `{}`, even under `dbg!`, then how they are stored.
        impl<T: Element, const N: usize> Debug for $array {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                print(self.into(), f, false, Debug::fmt)?;
                write!(f, ", shape={:?}, strides={:?}, ", self.shape(), self.strides())?;
                write!(f, "{} memory on {}", self.memory(), self.device())
            }
        }
    )*};
}
formats!(Tensor<T, N>, View<'_, T, N>, ViewMut<'_, T, N>);
