//! Assignments as data, so that the code which makes them at once can also plan them for later.

use std::cell::RefCell;
use std::panic::Location;

use crate::Result;
use crate::expr::{Leaf, Node, Work};
use crate::tensor::Dims;

/// Stores over a shape that is not empty, on behalf of a user's line.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub shape: Dims,
    pub stores: Vec<(Leaf, Node)>,
    pub at: &'static Location<'static>,
}

thread_local! {
    static DEFERRED: RefCell<Option<Vec<Assignment>>> = const { RefCell::new(None) };
}

impl Assignment {
    /// The assignments that `work` asks for, in their order. None of them is made.
    pub fn deferred(work: impl FnOnce() -> Result<()>) -> Result<Vec<Self>> {
        struct End;

        impl Drop for End {
            fn drop(&mut self) {
                DEFERRED.set(None);
            }
        }

        DEFERRED.set(Some(Vec::new()));
        let _end = End;
        work()?;
        Ok(DEFERRED.take().expect("deferrals do not nest"))
    }

    /// Takes `work` for later, if this thread is deferring.
    #[inline]
    pub(super) fn defer(work: Work<'_>, at: &'static Location<'static>) -> bool {
        let take = |all: &RefCell<Option<Vec<Self>>>| {
            let this = || Self {
                shape: work.shape,
                stores: work.stores.to_vec(),
                at,
            };
            all.borrow_mut()
                .as_mut()
                .map(|all| all.push(this()))
                .is_some()
        };
        DEFERRED.try_with(take).unwrap_or(false)
    }

    /// The value of each store.
    pub fn values(&self) -> Vec<Node> {
        self.stores.iter().map(|(_, value)| value.clone()).collect()
    }

    pub fn work(&self) -> Work<'_> {
        Work {
            shape: self.shape,
            stores: &self.stores,
            folds: &[],
            terms: &[],
            axis: None,
        }
    }
}
