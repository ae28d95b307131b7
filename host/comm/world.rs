//! The ranks that work together.

use std::fmt;

use super::link::Link;
use crate::error::Result;

/// The processes that work together: the ranks of an MPI communicator, or one process alone.
/// Cloning it is cheap, and whatever is built on it keeps it alive.
///
/// A *collective* call is one that all ranks make, in the same order. A rank that panics, returns
/// an error from `main` or exits while others wait for it ends the whole job. Ranks that
/// wait in different calls hang, with a warning after 10 seconds.
///
/// ```
/// let world = ferrogrid::World::init()?;
/// let ranks = world.all_gather(&[world.rank()])?;
/// assert_eq!(ranks, Vec::from_iter(0..world.size()));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone)]
pub struct World {
    /// `None` for one rank, which never calls MPI and so is free to use from any thread.
    link: Option<Link>,
}

impl World {
    /// All the processes that the launcher started, or this one alone without a launcher.
    /// The first call is collective, and later ones return the same world.
    ///
    /// With the `mpi` feature this starts MPI, unless it is running, and then also finalises it
    /// when the process exits.
    ///
    /// # Errors
    /// If `mpirun` or `srun` started several processes that cannot reach each other, because the
    /// `mpi` feature is off or the launcher belongs to another MPI library.
    pub fn init() -> Result<Self> {
        Link::init().map(Self::over)
    }

    /// This process alone, however it was started. It does not start MPI.
    pub fn single() -> Self {
        Self::over(None)
    }

    pub(super) fn over(link: Option<Link>) -> Self {
        Self { link }
    }

    pub(super) fn link(&self) -> Option<&Link> {
        self.link.as_ref()
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.link().map_or(0, Link::rank)
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.link().map_or(1, Link::size)
    }

    /// Whether this is rank 0, which by custom does the printing.
    pub fn is_root(&self) -> bool {
        self.rank() == 0
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "World(rank {} of {})", self.rank(), self.size())
    }
}
