//! The exchanges of a step that have begun, and whose ghosts are still to come.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;
use crate::comm::KeptExchange;
use crate::device::Stream;
use crate::eval::Task;
use crate::grid::Caller;

/// Some ghosts of a fill.
pub(super) struct Delivery {
    /// One for each element type.
    pub exchanges: Vec<KeptExchange>,
    /// What follows those.
    pub walls: Vec<Task>,
    pub at: Caller,
}

/// The oldest delivery comes first. A clone is another handle on the same.
#[derive(Clone, Default)]
pub(super) struct Flight(Arc<Mutex<VecDeque<Arc<Mutex<Delivery>>>>>);

impl Flight {
    /// The task that begins a delivery.
    ///
    /// # Safety
    ///
    /// Whenever it runs, the delivery [lands](Self::land) before anything writes what it sends, or touches what it fills.
    pub unsafe fn sender(&self, delivery: Delivery) -> Task {
        let (flight, at, delivery) = (self.clone(), delivery.at, Arc::new(Mutex::new(delivery)));
        Box::new(move |_| {
            flight.0.lock().push_back(delivery.clone());
            // SAFETY: the caller's promise.
            delivery
                .lock()
                .exchanges
                .iter_mut()
                .try_for_each(|exchange| unsafe { exchange.begin(at) })
        })
    }

    /// The task that [lands](Self::land) all but so many.
    pub fn lander(&self, left: usize) -> Task {
        let flight = self.clone();
        Box::new(move |stream| flight.land(stream, left))
    }

    /// Completes all deliveries but the `left` latest. Collective.
    pub fn land(&self, stream: &Stream, left: usize) -> Result<()> {
        let mut all = self.0.lock();
        while all.len() > left {
            let mut delivery = all[0].lock();
            let at = delivery.at;
            delivery
                .exchanges
                .iter_mut()
                .try_for_each(|exchange| exchange.finish(at))?;
            delivery
                .walls
                .iter_mut()
                .try_for_each(|task| task(stream))?;
            drop(delivery);
            all.pop_front();
        }
        Ok(())
    }

    /// Lands all if `outcome` is a success. After a failure it only completes their messages.
    pub fn end(&self, stream: &Stream, outcome: Result<()>) -> Result<()> {
        let outcome = outcome.and_then(|()| self.land(stream, 0));
        for delivery in self.0.lock().drain(..) {
            delivery
                .lock()
                .exchanges
                .iter_mut()
                .for_each(KeptExchange::give_up);
        }
        outcome
    }
}
