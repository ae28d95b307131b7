//! How messages get from one device to another.

use std::fmt;
use std::str::FromStr;

use super::carrier::mpi;
use super::{World, probe};
use crate::device::{Device, GpuId, warn};
use crate::error::{Error, Result, err};

const HOW_TO_ENABLE: &str = "Use the transport `staged` or `auto`, or a CUDA-aware build of MPI \
    with its support switched on. Open MPI: `--mca opal_cuda_support 1`, and either `--mca pml ucx` \
    over a UCX with CUDA or `--mca pml ob1 --mca btl self,smcuda`. MPICH: MPIR_CVAR_ENABLE_GPU=1. \
    Cray MPICH: MPICH_GPU_SUPPORT_ENABLED=1, linked with its GTL library. MVAPICH: MV2_USE_CUDA=1, \
    or from version 3 MVP_ENABLE_GPU=1. Intel MPI: I_MPI_OFFLOAD=1";

const HIDDEN_GPUS: &str = "runs on a node whose ranks cannot see each other's GPUs, as under Slurm's \
    `--gpus-per-task`, where most libraries crash on device pointers";

/// How halo messages travel between the GPUs of different ranks. Results do not depend on it.
///
/// ```
/// use ferrogrid::Transport;
///
/// assert_eq!("staged".parse::<Transport>()?, Transport::Staged);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// What `FERROGRID_TRANSPORT` names, between GPUs. Else NCCL, if each rank has a GPU of its own and that needs no plain
    /// sockets. Else direct if MPI says on every rank that it takes device pointers, and trial messages between
    /// neighbours bear that out. Else staged. A false claim does not crash the trial. It is staged
    /// without a trial where the ranks of a node cannot see each other's GPUs.
    #[default]
    Auto,
    /// Through pinned host memory, which works with any MPI.
    Staged,
    /// MPI is given device pointers. It is an error if MPI says that it cannot take them, or fails
    /// the trial. It always works on the CPU, and between the GPUs of threads, where it is what
    /// `Auto` chooses.
    Direct,
    /// NCCL sends them in the order of a stream, so the host waits for no GPU, and a [`Step`](crate::Step) replays as a CUDA
    /// graph. The library is opened at run time. It is an error unless each rank is a process with a GPU of its own.
    Nccl,
}

/// What is known, alike on all ranks, about MPI and device pointers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Support {
    /// One rank sends nothing, CPUs have only host pointers, and threads copy through the driver.
    NotNeeded,
    MixedDevices,
    Denied,
    /// MPI would open a GPU's memory in a process that cannot see that GPU, and end the job.
    HiddenGpus,
    FailedTrial,
    /// MPI does not say, or the trial cannot be made safe.
    Unknown,
    Proven,
}

impl Support {
    /// Collective. `neighbours` must be mutual. With `eager`, the trial is made even if MPI does not
    /// say, or GPUs are hidden.
    fn find(world: &World, device: &Device, neighbours: &[usize], eager: bool) -> Result<Self> {
        let on_cpu = world.all_gather(&[u8::from(device.is_cpu())])?;
        let Some(link) = world.link().filter(|_| on_cpu.contains(&0)) else {
            return Ok(Self::NotNeeded);
        };
        if on_cpu.contains(&1) {
            return Ok(Self::MixedDevices);
        }
        if link.is_in_process() {
            connect_gpus(world, device, neighbours)?;
            return Ok(Self::NotNeeded);
        }
        let claim = mpi::claims_device_pointers();
        if world.first_rank_where(claim == Some(false))?.is_some() {
            return Ok(Self::Denied);
        }
        if world.first_rank_where(claim.is_none())?.is_some() && !eager {
            return Ok(Self::Unknown);
        }
        if gpus_are_hidden(world, device)? {
            if !eager {
                return Ok(Self::HiddenGpus);
            }
            if world.is_root() {
                warn(format_args!(
                    "the transport `direct` was asked for, but MPI {HIDDEN_GPUS}. If this one does, \
                     use `--gpus-per-node`, or the transport `auto`"
                ));
            }
        }
        Ok(
            match probe::device_pointers_work(world, link, device, neighbours)? {
                Some(true) => Self::Proven,
                Some(false) => Self::FailedTrial,
                None => Self::Unknown,
            },
        )
    }

    fn describe(self) -> &'static str {
        match self {
            Self::NotNeeded => "needs no device pointers",
            Self::MixedDevices => "has some ranks on a GPU and others on the CPU",
            Self::Denied => "says that it takes no device pointers",
            Self::HiddenGpus => HIDDEN_GPUS,
            Self::FailedTrial => "failed to deliver a trial message from device memory",
            Self::Unknown => "is not known to take device pointers",
            Self::Proven => "takes device pointers, as trial messages have shown",
        }
    }
}

/// Lets the GPUs of neighbouring threads copy to each other directly. Collective.
fn connect_gpus(world: &World, device: &Device, neighbours: &[usize]) -> Result<()> {
    let indices = world.all_gather(&[device.index()])?;
    let connect = |&rank: &usize| device.connect(&Device::by_index(indices[rank])?);
    world.agree(neighbours.iter().try_for_each(connect))
}

/// Whether any rank cannot see the GPU of another on its node. Collective, among ranks on GPUs.
pub(super) fn gpus_are_hidden(world: &World, device: &Device) -> Result<bool> {
    let nodes = world.nodes()?;
    let gpus = world.all_gather(&[device.gpu_id().unwrap_or_default()])?;
    let is_blind = !sees_its_node(world.rank(), &Device::gpus_for("cuda"), &nodes, &gpus);
    Ok(world.first_rank_where(is_blind)?.is_some())
}

/// Whether the GPUs that are `visible` to `rank` include all that its node's ranks use. Every one
/// counts, since edges and corners go to other ranks than those of the trial.
fn sees_its_node(rank: usize, visible: &[GpuId], nodes: &[usize], gpus: &[GpuId]) -> bool {
    (nodes.iter().zip(gpus)).all(|(&node, gpu)| node != nodes[rank] || visible.contains(gpu))
}

impl Transport {
    /// The one to use of those in which the carrier moves the messages. Collective.
    pub(super) fn without_nccl(
        self,
        world: &World,
        device: &Device,
        neighbours: &[usize],
    ) -> Result<Self> {
        if self == Self::Staged {
            return Ok(self);
        }
        let support = Support::find(world, device, neighbours, self == Self::Direct)?;
        tracing::debug!("MPI {}", support.describe());
        self.given(support)
    }

    fn given(self, support: Support) -> Result<Self> {
        match (self, support) {
            (_, Support::NotNeeded | Support::Proven) | (Self::Direct, Support::Unknown) => {
                Ok(Self::Direct)
            }
            (Self::Direct, _) => Err(err!(
                Unsupported,
                "the transport `direct` was asked for, but this MPI {}. {HOW_TO_ENABLE}",
                support.describe()
            )),
            _ => Ok(Self::Staged),
        }
    }
}

impl World {
    /// A line for people that names the MPI library, and says whether it takes pointers to the
    /// memory of `device`. With several ranks on GPUs, that is put to the test. Collective.
    pub fn describe_mpi(&self, device: &Device) -> Result<String> {
        if self.link().is_some_and(|link| link.is_in_process()) {
            return Ok("none (the ranks are threads of one process)".into());
        }
        let Some(library) = mpi::library() else {
            return Ok("none (built without the `mpi` feature)".into());
        };
        let ring = [1, self.size() - 1].map(|step| (self.rank() + step) % self.size());
        let verdict = match Support::find(self, device, &ring, false)? {
            Support::NotNeeded => match mpi::claims_device_pointers() {
                Some(true) => "says that it takes device pointers; two ranks on GPUs can test that",
                Some(false) => Support::Denied.describe(),
                None => Support::Unknown.describe(),
            },
            support => support.describe(),
        };
        Ok(format!("{library}, which {verdict}"))
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Staged => "staged",
            Self::Direct => "direct",
            Self::Nccl => "nccl",
        })
    }
}

/// Reads `auto`, `staged`, `direct` or `nccl`, in any letter case.
impl FromStr for Transport {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::Auto, Self::Staged, Self::Direct, Self::Nccl].into_iter();
        all.find(|transport| name.trim().eq_ignore_ascii_case(&transport.to_string()))
            .ok_or_else(|| {
                err!(
                    InvalidArgument,
                    "there is no transport {name:?}; choose auto, staged, direct or nccl"
                )
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REFUSALS: [Support; 3] = [Support::Denied, Support::FailedTrial, Support::MixedDevices];

    #[test]
    fn auto_goes_direct_only_on_proof() {
        assert_eq!(
            Transport::Auto.given(Support::Proven).unwrap(),
            Transport::Direct
        );
        for support in REFUSALS
            .into_iter()
            .chain([Support::Unknown, Support::HiddenGpus])
        {
            assert_eq!(Transport::Auto.given(support).unwrap(), Transport::Staged);
        }
    }

    #[test]
    fn a_rank_must_see_the_gpus_in_use_on_its_node_and_no_others() {
        let [a, b, c, d] = [1, 2, 3, 4].map(|byte| [byte; 16]);
        let nodes = [0, 0, 2, 2];
        assert!(sees_its_node(1, &[a, b], &nodes, &[a, b, c, d]));
        assert!(
            !sees_its_node(1, &[b], &nodes, &[a, b, c, d]),
            "one GPU a task"
        );
        assert!(
            sees_its_node(3, &[c], &nodes, &[a, a, c, c]),
            "a shared GPU"
        );
    }

    #[test]
    fn direct_is_refused_with_advice_where_it_is_known_to_fail() {
        assert_eq!(
            Transport::Direct.given(Support::Unknown).unwrap(),
            Transport::Direct
        );
        for support in REFUSALS {
            let message = Transport::Direct.given(support).unwrap_err().to_string();
            for library in [
                "Open MPI:",
                " MPICH:",
                "Cray MPICH:",
                "MVAPICH:",
                "Intel MPI:",
            ] {
                assert!(message.contains(library), "{message}");
            }
        }
    }
}
