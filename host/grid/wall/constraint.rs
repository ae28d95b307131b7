//! What a solver needs to know of a wall.

use std::sync::Arc;

use super::boundary::Kind;
use super::prepared::Wall;
use crate::grid::Accuracy;

/// The kind of a condition. It leaves out the values, which go to the right-hand side of a system.
#[derive(Clone, PartialEq)]
pub(crate) enum Constraint {
    /// No condition, or no wall.
    Absent,
    /// Dirichlet's, of second order.
    Value,
    /// Neumann's.
    Slope,
    Robin(Factors),
    /// Another that is linear, by its name in a message.
    Other(&'static str),
    /// One that need not be.
    Unknown(&'static str),
}

/// Stands for the factors of a Robin condition at one time.
#[derive(Clone)]
pub(crate) struct Factors(Arc<Wall>, Option<f64>);

impl PartialEq for Factors {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

impl Constraint {
    pub(super) fn of(wall: &Arc<Wall>, time: f64) -> Self {
        match (wall.kind, wall.statement.accuracy) {
            (Kind::Manual, _) => Self::Unknown("a manual wall"),
            (Kind::Rule, _) => Self::Unknown("a rule"),
            (Kind::Outflow, _) => Self::Other("an outflow"),
            (Kind::Antisymmetric, _) | (Kind::Dirichlet, Accuracy::Second) => Self::Value,
            (Kind::Symmetric, _) | (Kind::Neumann, Accuracy::Second) => Self::Slope,
            (Kind::Robin, Accuracy::Second) => {
                Self::Robin(Factors(wall.clone(), wall.depends_on_time.then_some(time)))
            }
            _ => Self::Other("a condition of higher order"),
        }
    }
}
