//! The plan, and an exchange in flight.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use crate::comm::copy::{Arrays, FROM, Round, TO};
use crate::comm::{Carriage, CopyPlan, Identity, Routes, Transport};
use crate::device::Device;
use crate::error::{Result, err};
use crate::expr::Joiner;
use crate::tensor::{Element, ViewMut};

/// Fills the ghost layers of tensors from the neighbouring ranks, edges and corners included.
///
/// An exchange takes any number of fields, of any of its shapes and with any strides. It is one
/// packing launch, one message to each neighbour and one unpacking launch, which also copies the
/// ghosts for which a rank is its own periodic neighbour. Buffers are made in the first exchange of
/// each set of strides, and then serve whichever tensors are given.
///
/// Ghosts beyond a wall are the caller's to set. They travel with their rows, so a corner beyond a
/// wall gets the neighbour's value, as it would lie on a single rank.
///
/// ```
/// use ferrogrid::{Cartesian, HaloPlan, Tensor, World};
///
/// let world = World::single();
/// let device = world.device()?;
/// let ranks = Cartesian::new(&world, [1], [true])?;
/// let plan = HaloPlan::builder(&ranks, &device, [4]).ghosts([2]).build()?;
///
/// let mut u = Tensor::from_vec(&device, plan.shape(), vec![0, 0, 3, 4, 5, 6, 0, 0])?;
/// plan.exchange([&mut u])?;
/// assert_eq!(u.to_vec()?, [5, 6, 3, 4, 5, 6, 3, 4]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub struct HaloPlan<const N: usize> {
    pub(super) copies: Arc<CopyPlan>,
    pub(super) shapes: Arc<Shapes<N>>,
}

/// The shapes that a plan takes, each with its routes. Equal shapes have equal routes.
pub(super) type Shapes<const N: usize> = [([usize; N], Arc<Routes>)];

/// A field in an exchange. One that has routes of its own need not have a shape of the plan.
pub(crate) type Member<'a, T, const N: usize> = (ViewMut<'a, T, N>, Option<&'a Arc<Routes>>);

impl<const N: usize> HaloPlan<N> {
    /// The shape of this rank's fields: the interior, and the ghosts on both sides. If the plan
    /// takes several, it is the first.
    pub fn shape(&self) -> [usize; N] {
        self.shapes[0].0
    }

    /// The transport in use, which is never [`Transport::Auto`].
    pub fn transport(&self) -> Transport {
        self.copies.carriage.transport
    }

    pub(crate) fn carriage(&self) -> Carriage {
        self.copies.carriage.clone()
    }

    pub(crate) fn joiner(&self) -> Option<Arc<dyn Joiner>> {
        self.carriage().nccl.map(|nccl| nccl as _)
    }

    /// The points of one field of that shape that this rank sends to others in an exchange.
    pub fn sent_points(&self) -> usize {
        self.shapes[0].1.points(FROM)
    }

    /// Fills the ghosts of `fields`, which are `&mut` tensors or mutable views. Collective, with as
    /// many fields of one type on every rank.
    ///
    /// It waits for the messages, and queues the rest on the device's current stream.
    ///
    /// # Errors
    /// If a field has another shape or device than the plan, or a neighbour gives another number or
    /// type of fields. The ranks do not agree on such an error, so a rank that meets it should
    /// leave, which ends the job.
    #[track_caller]
    pub fn exchange<'a, T: Element>(
        &self,
        fields: impl IntoIterator<Item = impl Into<ViewMut<'a, T, N>>>,
    ) -> Result<()> {
        self.exchange_as(Identity::default(), members(fields))
    }

    /// [`exchange`](Self::exchange), which fails unless the neighbours give the same `identity`.
    #[track_caller]
    pub(crate) fn exchange_as<'a, T: Element>(
        &self,
        identity: Identity,
        fields: impl IntoIterator<Item = Member<'a, T, N>>,
    ) -> Result<()> {
        let at = Location::caller();
        with_fields(&self.copies, &self.shapes, fields, |fields| {
            fields.identity = identity;
            // SAFETY: `with_fields` has checked them, and they are borrowed mutably.
            unsafe { self.copies.begin(fields, at)?.finish(fields, at) }
        })
    }

    /// The first half of [`exchange`](Self::exchange): packs the layers that other ranks need, as
    /// they are now. Collective.
    ///
    /// Work that is queued on the current stream before [`Exchange::finish`] runs while the
    /// messages travel. So update the outer layers, begin, update the core, and finish.
    ///
    /// ```
    /// # use ferrogrid::{Cartesian, HaloPlan, prelude::*};
    /// # let world = ferrogrid::World::single();
    /// # let device = world.device()?;
    /// # let ranks = Cartesian::new(&world, [1], [true])?;
    /// let plan = HaloPlan::builder(&ranks, &device, [4]).build()?;
    /// let mut u = Tensor::<i32, 1>::zeros(&device, plan.shape())?;
    /// u.slice_mut(s![1..-1;3]).assign(1)?;
    /// let exchange = plan.begin([&mut u])?;
    /// u.slice_mut(s![2..-2]).assign(2)?;
    /// exchange.finish([&mut u])?;
    /// assert_eq!(u.to_vec()?, [1, 1, 2, 2, 1, 1]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`exchange`](Self::exchange).
    #[track_caller]
    pub fn begin<'a, T: Element>(
        &self,
        fields: impl IntoIterator<Item = impl Into<ViewMut<'a, T, N>>>,
    ) -> Result<Exchange<T, N>> {
        self.begin_as(Identity::default(), members(fields))
    }

    /// [`begin`](Self::begin), for [`exchange_as`](Self::exchange_as).
    #[track_caller]
    pub(crate) fn begin_as<'a, T: Element>(
        &self,
        identity: Identity,
        fields: impl IntoIterator<Item = Member<'a, T, N>>,
    ) -> Result<Exchange<T, N>> {
        let at = Location::caller();
        let round = with_fields(&self.copies, &self.shapes, fields, |fields| {
            fields.identity = identity;
            // SAFETY: `with_fields` has checked them.
            unsafe { self.copies.begin(fields, at) }
        })?;
        Ok(Exchange {
            round,
            shapes: self.shapes.clone(),
            element: PhantomData,
        })
    }
}

/// An exchange that [`HaloPlan::begin`] has started. Several may be in flight, if all ranks begin
/// and finish them in one order.
///
/// It borrows nothing, since messages lie in the plan's own buffers. Dropping it completes the
/// messages and fills no ghosts.
#[must_use = "the ghosts are filled by `finish`"]
pub struct Exchange<T, const N: usize> {
    round: Round,
    shapes: Arc<Shapes<N>>,
    element: PhantomData<T>,
}

impl<T: Element, const N: usize> Exchange<T, N> {
    /// Waits for the messages, and queues the filling of the ghosts on the current stream.
    /// Collective.
    ///
    /// # Errors
    /// Unless `fields` are as many as at the beginning, and laid out alike.
    #[track_caller]
    pub fn finish<'a>(
        self,
        fields: impl IntoIterator<Item = impl Into<ViewMut<'a, T, N>>>,
    ) -> Result<()> {
        self.finish_members(members(fields))
    }

    #[track_caller]
    pub(crate) fn finish_members<'a>(
        self,
        fields: impl IntoIterator<Item = Member<'a, T, N>>,
    ) -> Result<()> {
        let (plan, at) = (self.round.plan.clone(), Location::caller());
        with_fields(&plan, &self.shapes, fields, |fields| {
            // SAFETY: `with_fields` has checked them, and they are borrowed mutably.
            unsafe { self.round.finish(fields, at) }
        })
    }
}

fn members<'a, T: Element, const N: usize>(
    views: impl IntoIterator<Item = impl Into<ViewMut<'a, T, N>>>,
) -> impl Iterator<Item = Member<'a, T, N>> {
    views.into_iter().map(|view| (view.into(), None))
}

/// Checks `members`, and lends them to `body` without their types.
fn with_fields<'a, T: Element, const N: usize, R>(
    plan: &CopyPlan,
    shapes: &Shapes<N>,
    members: impl IntoIterator<Item = Member<'a, T, N>>,
    body: impl FnOnce(&mut Arrays) -> Result<R>,
) -> Result<R> {
    plan.with_arrays(|fields| {
        for (index, (view, routes)) in members.into_iter().enumerate() {
            let routes = routes_of(index, view.shape(), routes, shapes)?;
            require_device(index, view.device(), &plan.device)?;
            fields.push(routes, &[view.view()]);
        }
        body(fields)
    })
}

fn routes_of<'r, const N: usize>(
    index: usize,
    shape: [usize; N],
    own: Option<&'r Arc<Routes>>,
    shapes: &'r Shapes<N>,
) -> Result<&'r Arc<Routes>> {
    if let Some(routes) = own {
        assert!(routes.fit(FROM, &shape) && routes.fit(TO, &shape));
        return Ok(routes);
    }
    let found = shapes.iter().find(|(known, _)| *known == shape);
    found.map(|(_, routes)| routes).ok_or_else(|| {
        let known = Vec::from_iter(shapes.iter().map(|(shape, _)| format!("{shape:?}")));
        err!(
            Shape,
            "field {index} has shape {shape:?}, but the halo plan is for {}, ghosts included; \
             the builder's `also` adds a shape",
            known.join(" and ")
        )
    })
}

fn require_device(index: usize, found: &Device, wanted: &Device) -> Result<()> {
    if found == wanted {
        return Ok(());
    }
    Err(err!(
        DeviceMismatch,
        "field {index} is on {found}, but the halo plan is for {wanted}"
    ))
}

impl<const N: usize> fmt::Debug for HaloPlan<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HaloPlan")
            .field("shape", &self.shape())
            .field("transport", &self.transport())
            .finish_non_exhaustive()
    }
}

impl<T, const N: usize> fmt::Debug for Exchange<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange")
            .field("shape", &self.shapes[0].0)
            .finish_non_exhaustive()
    }
}
