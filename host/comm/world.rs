//! The ranks that work together.

use std::cell::OnceCell;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::Partition;
use super::carrier::{Carrier, Link, mpi};
use crate::error::Result;

/// The ranks that work together: MPI processes, [threads](Self::spawn), or one process alone.
/// Cloning it is cheap, and whatever is built on it keeps it alive.
///
/// A *collective* call is one that all ranks make, in the same order. A rank that panics, returns
/// an error from `main` or exits while others wait for it ends the whole job. So do ranks that
/// wait for each other in different calls, with a message that says where each one is.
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

// A panic on one rank ends all of them, so none can meet what it has left half done.
impl UnwindSafe for World {}
impl RefUnwindSafe for World {}

thread_local! {
    /// Set on the threads that are ranks.
    static OWN_WORLD: OnceCell<World> = const { OnceCell::new() };
}

impl World {
    /// All the processes that the launcher started, or this one alone without a launcher.
    /// The first call is collective, and later ones return the same world. On a thread that
    /// [`spawn`](Self::spawn) has started, it gives that rank's world.
    ///
    /// With the `mpi` feature this starts MPI, unless it is running, and then also finalises it
    /// when the process exits.
    ///
    /// # Errors
    /// If `mpirun` or `srun` started several processes that cannot reach each other, because the
    /// `mpi` feature is off or the launcher belongs to another MPI library.
    pub fn init() -> Result<Self> {
        match OWN_WORLD.try_with(|own| own.get().cloned()) {
            Ok(Some(world)) => Ok(world),
            _ => mpi::world().map(Self::over),
        }
    }

    /// A world on a copy of `comm`, for a caller that starts and ends MPI itself. Collective over
    /// `comm`, which is of version 0.8 of the `mpi` crate. Ferrogrid's messages never meet the
    /// caller's.
    ///
    /// Ask MPI for at least `Threading::Funneled`, because CPU work runs on a thread pool. Below
    /// `Threading::Multiple`, a world of several ranks refuses calls from any thread but MPI's
    /// main one. It also refuses all calls once MPI is finalised.
    ///
    /// ```
    /// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    /// let world = ferrogrid::World::from_comm(&universe.world())?;
    /// world.barrier()?;
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `comm` is an inter-communicator, or this thread may not call MPI.
    #[cfg(feature = "mpi")]
    pub fn from_comm(comm: &impl ::mpi::traits::Communicator) -> Result<Self> {
        mpi::adopt(comm.as_raw()).map(Self::over)
    }

    /// This process alone, however it was started. It does not start MPI.
    pub fn single() -> Self {
        Self::over(None)
    }

    pub(super) fn over(link: Option<Link>) -> Self {
        Self { link }
    }

    pub(super) fn link(&self) -> Option<&dyn Carrier> {
        self.link.as_deref()
    }

    /// The same ranks, with messages that meet no others. Collective.
    pub(super) fn duplicate(&self, layout: Option<&Partition>) -> Result<Self> {
        let link = self.link().map(|link| link.duplicate(layout));
        link.transpose().map(Self::over)
    }

    /// Makes this what [`init`](Self::init) gives on the calling thread, which must be new.
    pub(super) fn set_for_this_thread(&self) {
        OWN_WORLD.with(|own| drop(own.set(self.clone())));
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.link().map_or(0, Carrier::rank)
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.link().map_or(1, Carrier::size)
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
