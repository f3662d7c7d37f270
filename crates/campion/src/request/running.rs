//! The requests of a scope whose outcome is not taken.

use std::cell::RefCell;
use std::collections::BTreeMap;

use engine::RequestId;
use smallvec::SmallVec;

use super::sets::sealed::outcome_of;
use super::sets::take_successes;
use crate::process::{engine, without_unwinding};
use crate::{RecvBuf, Result};

/// Dropping it cancels what is left, gives back the messages that have been matched, and waits for that.
#[derive(Default)]
pub struct Running(RefCell<Lists>);

#[derive(Default)]
struct Lists {
    /// Mostly in the order of their start, so that the first are taken while the last still arrive.
    ids: SmallVec<[RequestId; 128]>,
    /// The places in `ids` that are free again. They hold `SENT`.
    vacant: SmallVec<[u32; 128]>,
    /// For each buffer with a `bool`, by address and size, what makes it valid when its request has been dropped.
    menders: BTreeMap<(usize, usize), Box<dyn Fn()>>,
}

/// Where a request is kept. A send that finished at once is not.
#[derive(Clone, Copy)]
pub struct Place(Option<u32>);

impl Running {
    #[inline(always)]
    pub fn add(&self, id: RequestId) -> Place {
        if id == RequestId::SENT {
            return Place(None);
        }
        let Lists { ids, vacant, .. } = &mut *self.0.borrow_mut();
        let place = vacant.pop().inspect(|&place| ids[place as usize] = id).unwrap_or_else(|| {
            ids.push(id);
            ids.len() as u32 - 1
        });
        Place(Some(place))
    }

    #[inline]
    pub fn remove(&self, place: Place) {
        if let Place(Some(place)) = place {
            let Lists { ids, vacant, .. } = &mut *self.0.borrow_mut();
            ids[place as usize] = RequestId::SENT;
            vacant.push(place);
        }
    }

    /// Has a buffer mended when this is dropped.
    ///
    /// # Safety
    /// The buffer is borrowed until then.
    pub unsafe fn mend_at_end<B: RecvBuf + ?Sized>(&self, buffer: *mut B) {
        // SAFETY: the caller keeps the buffer, and so its type's lifetimes, for as long as the closure lives.
        unsafe {
            let mender = std::mem::transmute::<Box<dyn Fn() + '_>, Box<dyn Fn()>>(Box::new(move || {
                B::mend(&mut *buffer)
            }));
            self.0.borrow_mut().menders.insert((buffer.addr(), size_of_val(&*buffer)), mender);
        }
    }

    /// Waits for all, and gives the first error.
    pub fn wait(&self) -> Result<()> {
        let Lists { ids, vacant, .. } = &mut *self.0.borrow_mut();
        let taken = take_successes(ids, |&id| id, |_, _| ());
        let first_error = ids[taken..].iter().fold(None, |first, &id| first.or(outcome_of(id).error));
        ids.clear();
        vacant.clear();
        first_error.map_or(Ok(()), |error| Err(error.into()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let ids = &mut self.0.get_mut().ids;
        if !ids.is_empty() {
            without_unwinding(|| ids.iter_mut().for_each(|id| *id = engine().give_back(*id)));
            let _ = self.wait();
        }
        self.0.get_mut().menders.values().for_each(|mend| mend());
    }
}
