//! A boundary condition, made ready for one wall of one rank.

use std::sync::Arc;

use super::boundary::{Boundary, Kind, Statement};
use super::formulas::Condition;
use super::{Border, Use};
use crate::error::err;
use crate::expr::{Parametric, Value};
use crate::grid::Side;
use crate::grid::expression::{Blank, Caller};
use crate::{Numeric, Result};

/// All but its indices and tables is alike on every rank.
pub(in crate::grid) struct Wall {
    pub(super) statement: Statement,
    /// That of the statement, or a simpler one that is the same.
    pub(super) kind: Kind,
    /// Whether it sets the points on the wall.
    pub(super) pins: bool,
    pub(super) depends_on_time: bool,
    /// Whether it reads as far as the points on the opposite wall.
    pub(super) reads_across: bool,
    /// The index in the storage, along the normal, of the outermost points.
    pub(super) outermost: isize,
    /// From the inside outwards: the points on the wall if it pins them, and then the ghosts.
    pub(super) layers: Vec<Layer>,
    /// How many of those this rank writes.
    written: usize,
    /// The wall with 0 for the value that this prescribes, if that is another.
    pub(super) homogeneous: Option<Arc<Wall>>,
}

/// The points of a rank's storage that have one index along the normal.
pub(super) struct Layer {
    pub index: isize,
    pub formula: Parametric,
}

impl Wall {
    pub fn new<T: Numeric, const N: usize>(
        border: Border<'_>,
        boundary: Boundary<'_, T, N>,
        when: Use,
        at: Caller,
    ) -> Result<Self> {
        let Border {
            lattice,
            axis,
            side,
            ..
        } = border;
        let (mut values, mut indices) = (Vec::new(), Vec::new());
        for operand in &boundary.values {
            indices.push(border.check(operand, when, at)?);
            values.push(operand.term.clone()?.value);
        }
        let Boundary { kind, accuracy, .. } = boundary;
        let condition = |values| {
            let mut condition = Condition {
                lattice,
                axis,
                side,
                kind,
                accuracy,
                values,
            };
            condition.simplify().map(|()| condition)
        };

        // The outermost ghost reads the deepest.
        let (plain, ghosts) = (condition(values.clone())?, lattice.ghosts(axis));
        let deepest = (ghosts > 0)
            .then(|| plain.ghost::<T>(-(ghosts as isize)))
            .flatten();
        let pinned = plain.pinned::<T>();
        let formulas = Vec::from_iter(pinned.iter().chain(&deepest).map(Parametric::of));
        let blanks = || {
            formulas
                .iter()
                .flat_map(Parametric::variables)
                .map(Blank::of)
        };
        let points_read = blanks().fold(0, |points, blank| match blank {
            Blank::Inside { depth, .. } => points.max(depth + 1),
            _ => points,
        });
        check_depth(border, points_read, at)?;

        let before_storage = lattice.own().start[axis] as isize - ghosts as isize;
        let in_storage = |depth| lattice.index_at(axis, side, depth) - before_storage;
        let (pins, outermost) = (pinned.is_some(), in_storage(0));
        // The first rank may have so few centres that the low wall's face is a ghost of the second.
        let is_mine = lattice.neighbour(axis, side).is_none();
        let writes =
            is_mine || (pins && when == Use::Always && side == Side::Low && outermost == 0);

        let keep = |(value, index)| border.keep::<N>(value, index, (when, writes));
        let kept = condition(
            values
                .iter()
                .zip(indices)
                .map(keep)
                .collect::<Result<_>>()?,
        )?;
        let wall = |condition: &Condition<'_>, homogeneous| {
            let depths = (1..=ghosts as isize).map(|layer| -layer);
            let ghosts = depths.filter_map(|depth| Some((depth, condition.ghost::<T>(depth)?)));
            let pinned = condition.pinned::<T>().map(|value| (0, value));
            let layer = |(depth, value): (isize, Value)| Layer {
                index: in_storage(depth),
                formula: Parametric::of(&value),
            };
            let layers = Vec::from_iter(pinned.into_iter().chain(ghosts).map(layer));
            Self {
                statement: boundary.statement(),
                kind: condition.kind,
                pins,
                depends_on_time: blanks().any(|blank| matches!(blank, Blank::Time)),
                reads_across: points_read >= lattice.axis(axis).len(),
                outermost,
                written: if is_mine { layers.len() } else { writes.into() },
                layers,
                homogeneous,
            }
        };
        let homogeneous = kept.homogeneous::<T>().filter(|_| when == Use::Always);
        Ok(wall(
            &kept,
            homogeneous.map(|condition| Arc::new(wall(&condition, None))),
        ))
    }

    /// The layers that this rank writes.
    pub(super) fn own_layers(&self) -> &[Layer] {
        &self.layers[..self.written]
    }

    /// The index in the storage of the points that have `depth` before them, on its `side`.
    pub(super) fn inside(&self, side: Side, depth: usize) -> isize {
        self.outermost - side.outward() * depth as isize
    }

    pub(super) fn is_manual(&self) -> bool {
        self.statement.kind == Kind::Manual
    }
}

/// A rank is sure to have as many points as ghost layers, and its neighbour's beyond those.
fn check_depth(border: Border<'_>, points_read: usize, at: Caller) -> Result<()> {
    let Border {
        lattice,
        axis,
        side,
        ..
    } = border;
    let (ghosts, len) = (lattice.ghosts(axis), lattice.axis(axis).len());
    let reads = format_args!(
        "the condition at {at} reads {points_read} points inwards from Side::{side:?} of axis {axis}"
    );
    if points_read > len {
        return Err(err!(
            Shape,
            "{reads}, which has {len}. Use a lower order, or more points"
        ));
    }
    if points_read > 2 * ghosts {
        return Err(err!(
            StaleGhosts,
            "{reads}, but the grid's {ghosts} ghost layer(s) allow {}. Build the grid with \
             `.ghosts({})`",
            2 * ghosts,
            points_read.div_ceil(2)
        ));
    }
    Ok(())
}
