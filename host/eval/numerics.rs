//! Finds the first NaN or infinity in a result.

use std::fmt::Display;
use std::panic::Location;

use super::dispatch::CallSite;
use super::fold::Folding;
use crate::Result;
use crate::expr::{Fold, Leaf, Node, Op, Placement};
use crate::launch::{check_numerics, trimmed};
use crate::tensor::{Type, padded};

/// The values that are not finite, in the order of the codes that [`first_bad`] gives them.
const CLASSES: [&str; 3] = ["NaN", "inf", "-inf"];

/// Checks the `parts` of an output that the user's line `at` has just written. `what` names it in
/// the complaint. On a grid, `first` is the global index of its first point.
#[inline]
pub(crate) fn check_finite(
    mut parts: impl Iterator<Item = Leaf>,
    shape: &[usize],
    first: Option<&[usize]>,
    what: impl Display,
    at: &'static Location<'static>,
) -> Result<()> {
    check_numerics(at, || {
        let mut parts: Vec<Leaf> = parts.by_ref().collect();
        parts.iter_mut().for_each(|leaf| leaf.update = None);
        let stream = parts[0].buffer.device().current_stream();
        let loads = parts.into_iter().map(Node::load).collect();
        let found = first_bad(&CallSite { stream, at }, shape, first, loads)?;
        Ok(found.map(|found| format!("{what} holds {found}")))
    })
}

/// Checks the `result` of reducing `term` over this rank's share, and blames the first bad operand.
#[inline]
pub(super) fn check_reduced(
    site: &CallSite,
    place: &Placement,
    term: &Node,
    result: impl Fn() -> f64,
) -> Result<()> {
    // An empty block has the identity of its fold as a result, which can be infinite.
    if !term.ty().is_float() || place.local.is_empty() {
        return Ok(());
    }
    check_numerics(site.at, || {
        let result = result();
        if result.is_finite() {
            return Ok(None);
        }
        let first =
            Vec::from_iter((0..place.grid_axes).map(|a| place.region.start[a] + place.origin[a]));
        let (shape, first) = match place.grid_axes {
            0 => (trimmed(&place.local.shape), None),
            axes => (&place.local.shape[..axes], Some(&first[..])),
        };
        let found = first_bad(site, shape, first, vec![term.clone()])?;
        Ok(Some(match found {
            Some(found) => format!("the reduction gives {result}, from {found}"),
            None => format!("the reduction overflows to {result}, though every operand is finite"),
        }))
    })
}

/// The first value of `parts` that is not finite, and its index, in words.
fn first_bad(
    site: &CallSite,
    shape: &[usize],
    first: Option<&[usize]>,
    parts: Vec<Node>,
) -> Result<Option<String>> {
    let stride = |axis: usize| shape.iter().take(axis).product::<usize>();
    let strides = std::array::from_fn(|axis| (stride(axis) * CLASSES.len()) as isize);
    // A bad value's key is its position times 3 plus its class, so the least key is the first.
    let key = |x: Node| {
        let is = |value| x.clone().compare(Op::Equal, Node::constant(x.ty(), value));
        let class = |code| Node::index(code, strides);
        let finite = Node::scalar(Type::I64, i64::MAX.cast_unsigned());
        let ordered =
            is(f64::INFINITY).select(class(1), is(f64::NEG_INFINITY).select(class(2), finite));
        x.clone()
            .compare(Op::Equal, x.clone())
            .select(ordered, class(0))
    };
    let floats = parts.into_iter().filter(|part| part.ty().is_float());
    let least = floats.map(key).reduce(|a, b| a.binary(Op::Minimum, b));
    let Some(least) = least.filter(|_| !shape.contains(&0)) else {
        return Ok(None);
    };
    let folds = [Fold::Plain(Op::Minimum, Type::I64)];
    let key = Folding {
        shape: padded(shape, 1),
        folds: &folds,
        terms: &[least],
    }
    .to_host(site)?[0];
    Ok((key.cast_signed() != i64::MAX).then(|| {
        let (position, class) = (key as usize / CLASSES.len(), key as usize % CLASSES.len());
        let start = |axis: usize| first.map_or(0, |first| first[axis]);
        let index =
            (0..shape.len()).map(|axis| start(axis) + position / stride(axis) % shape[axis]);
        let (class, index) = (CLASSES[class], Vec::from_iter(index));
        match first {
            Some(_) => format!("{class} at index {index:?} of the grid"),
            None => format!("{class} at index {index:?} of shape {shape:?}"),
        }
    }))
}
