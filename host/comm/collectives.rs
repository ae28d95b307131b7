//! Collective calls on host data.

use std::fmt::Debug;

use bytemuck::{Pod, cast_slice, cast_slice_mut, zeroed_vec};

use super::World;
use super::carrier::{Carrier, SAME_CALLS};
use crate::error::{Error, ErrorKind, Result, err};

/// A length in bytes, then that much data if it fits. Small values, such as the partial results of
/// a reduction, so travel in the same round that checks the ranks' lengths.
type Envelope = [u64; 5];

impl World {
    /// Waits until all ranks have called it. It does not wait for any device. Collective.
    pub fn barrier(&self) -> Result<()> {
        self.all_gather::<u8>(&[]).map(drop)
    }

    /// Turns an error on any rank into the same error on all: that of the lowest rank that has
    /// one. Collective.
    ///
    /// ```
    /// # let world = ferrogrid::World::single();
    /// let device = world.agree("cpu".parse::<ferrogrid::Device>())?;
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn agree<T>(&self, local: Result<T>) -> Result<T> {
        self.first_error(local.as_ref().err())?;
        local
    }

    /// Replaces `values` on every rank by those of `root`, whatever their length. Collective.
    ///
    /// # Errors
    /// On every rank, if they differ in `root` or in the size of `T`, or there is no such rank.
    pub fn broadcast<T: Pod>(&self, values: &mut Vec<T>, root: usize) -> Result<()> {
        let lengths = self.lengths::<T>(values.len(), root)?;
        let Some(link) = self.link() else {
            return Ok(());
        };
        values.resize(lengths[root], T::zeroed());
        link.broadcast(cast_slice_mut(values), root)
    }

    /// The `values` of all ranks in a row, rank 0's first. Collective.
    ///
    /// # Errors
    /// On every rank, if they do not all give as many values.
    pub fn all_gather<T: Pod>(&self, values: &[T]) -> Result<Vec<T>> {
        let Some(link) = self.link() else {
            return Ok(values.to_vec());
        };
        let mut all = zeroed_vec(values.len() * self.size());
        all_gather_bytes(link, cast_slice(values), cast_slice_mut(&mut all))?;
        Ok(all)
    }

    /// The `values` of each rank on `root`, and `None` elsewhere. Their lengths may differ.
    /// Collective.
    ///
    /// # Errors
    /// As for [`broadcast`](Self::broadcast).
    pub fn gather<T: Pod>(&self, values: &[T], root: usize) -> Result<Option<Vec<Vec<T>>>> {
        let lengths = self.lengths::<T>(values.len(), root)?;
        if self.rank() != root {
            self.transfer(vec![], vec![(root, cast_slice(values))])?;
            return Ok(None);
        }
        let mut parts: Vec<Vec<T>> = lengths.into_iter().map(zeroed_vec).collect();
        parts[root].copy_from_slice(values);
        let others = parts
            .iter_mut()
            .enumerate()
            .filter(|(rank, _)| *rank != root);
        self.transfer(
            others
                .map(|(rank, part)| (rank, cast_slice_mut(part)))
                .collect(),
            vec![],
        )?;
        Ok(Some(parts))
    }

    /// Gives each rank its own of the `parts` of `root`. Other ranks' `parts` are not read.
    /// Collective.
    ///
    /// # Errors
    /// On every rank, if `root` does not have one part for each rank, and as for
    /// [`broadcast`](Self::broadcast).
    pub fn scatter<T: Pod>(&self, parts: &[Vec<T>], root: usize) -> Result<Vec<T>> {
        self.check_root::<T>(root)?;
        let mut lengths: Vec<usize> = parts.iter().map(Vec::len).collect();
        self.broadcast(&mut lengths, root)?;
        if lengths.len() != self.size() {
            return Err(err!(
                InvalidArgument,
                "cannot scatter {} parts over {} ranks; give one part for each rank",
                lengths.len(),
                self.size()
            ));
        }
        if self.rank() != root {
            let mut mine = zeroed_vec(lengths[self.rank()]);
            self.transfer(vec![(root, cast_slice_mut(&mut mine))], vec![])?;
            return Ok(mine);
        }
        let others = parts.iter().enumerate().filter(|(rank, _)| *rank != root);
        self.transfer(
            vec![],
            others
                .map(|(rank, part)| (rank, cast_slice(part)))
                .collect(),
        )?;
        Ok(parts[root].clone())
    }

    /// Replaces each value by its sum over the ranks, which must all give as many. Collective.
    pub(crate) fn all_sum_i64(&self, values: &mut [i64]) -> Result<()> {
        self.link().map_or(Ok(()), |link| link.all_sum(values))
    }

    /// Fails on every rank unless `value` prints the same on all. Collective.
    pub(crate) fn require_same(&self, what: &str, value: &dyn Debug) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }
        let mine = format!("{value:?}");
        let first = self.broadcast_text(&mine, 0)?;
        let Some(rank) = self.first_rank_where(mine != first)? else {
            return Ok(());
        };
        let other = self.broadcast_text(&mine, rank)?;
        Err(err!(
            Communication,
            "the ranks disagree on {what}: rank 0 has {first}, but rank {rank} has {other}; \
             give all ranks the same"
        ))
    }

    /// The `text` of `root`, on every rank. Collective.
    pub(crate) fn broadcast_text(&self, text: &str, root: usize) -> Result<String> {
        let mut bytes = text.as_bytes().to_vec();
        self.broadcast(&mut bytes, root)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The lowest rank on which `condition` holds. Collective.
    pub(super) fn first_rank_where(&self, condition: bool) -> Result<Option<usize>> {
        Ok(self
            .all_gather(&[u8::from(condition)])?
            .iter()
            .position(|&holds| holds != 0))
    }

    fn first_error(&self, mine: Option<&Error>) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }
        let kinds = self.all_gather(&[mine.map_or(0, |error| error.kind() as u8 + 1)])?;
        let Some(rank) = kinds.iter().position(|&kind| kind != 0) else {
            return Ok(());
        };
        let kind = bytemuck::checked::try_cast(kinds[rank] - 1).unwrap_or(ErrorKind::Communication);
        let text = self.broadcast_text(&mine.map(Error::to_string).unwrap_or_default(), rank)?;
        let all_failed = !kinds.contains(&0);
        Err(Error::new(
            kind,
            if all_failed {
                text
            } else {
                format!("on rank {rank}: {text}")
            },
        ))
    }

    /// Fails on every rank unless all name one valid root, for values of one size. Collective.
    pub(crate) fn check_root<T>(&self, root: usize) -> Result<()> {
        self.lengths::<T>(0, root).map(drop)
    }

    /// Every rank's `length`, after checking that they name one valid root and one size of `T`.
    fn lengths<T>(&self, length: usize, root: usize) -> Result<Vec<usize>> {
        let all = self.all_gather(&[[length, root, size_of::<T>()]])?;
        if let Some(rank) = all.iter().position(|other| other[1..] != all[0][1..]) {
            let ([_, root, size], [_, other_root, other_size]) = (all[0], all[rank]);
            return Err(err!(
                Communication,
                "rank 0 has root {root} and values of {size} bytes, but rank {rank} has root \
                 {other_root} and values of {other_size} bytes; give all ranks the same"
            ));
        }
        if root >= self.size() {
            let last = self.size() - 1;
            return Err(err!(
                InvalidArgument,
                "the root is rank {root}, but the last is {last}"
            ));
        }
        Ok(all.iter().map(|[length, ..]| *length).collect())
    }

    /// One round of messages from and to the given ranks. Collective.
    fn transfer(
        &self,
        receives: Vec<(usize, &mut [u8])>,
        sends: Vec<(usize, &[u8])>,
    ) -> Result<()> {
        self.link()
            .map_or(Ok(()), |link| link.trade(receives, sends))
    }
}

fn all_gather_bytes(link: &dyn Carrier, mine: &[u8], all: &mut [u8]) -> Result<()> {
    let mut envelope = Envelope::default();
    envelope[0] = mine.len() as u64;
    let room = cast_slice_mut::<_, u8>(&mut envelope[1..]).get_mut(..mine.len());
    let enclosed = room.map(|room| room.copy_from_slice(mine)).is_some();
    let mut envelopes = vec![Envelope::default(); link.size()];
    link.all_gather(cast_slice(&envelope), cast_slice_mut(&mut envelopes))?;

    if let Some(rank) = envelopes
        .iter()
        .position(|other| other[0] != envelopes[0][0])
    {
        return Err(err!(
            Communication,
            "`all_gather` needs as many values on every rank, but rank 0 gave {} bytes and rank \
             {rank} gave {}; `gather` takes any lengths. If you did not call `all_gather`, \
             {SAME_CALLS}",
            envelopes[0][0],
            envelopes[rank][0]
        ));
    }
    if !enclosed {
        return link.all_gather(mine, all);
    }
    for (part, envelope) in all.chunks_mut(mine.len().max(1)).zip(&envelopes) {
        part.copy_from_slice(&cast_slice(&envelope[1..])[..mine.len()]);
    }
    Ok(())
}
