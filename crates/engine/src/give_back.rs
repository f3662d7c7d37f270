//! Giving up a receive without losing the message that it has matched.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use crate::protocol::slots::{Phase, Work};
use crate::{Engine, Outcome, RequestId};

impl Engine {
    /// Cancels a request. If it is a receive that has matched a message, that goes to the next receive that
    /// matches it. Gives the request to wait for or to detach in its place, which needs the buffer until it is done.
    pub fn give_back(self: &Arc<Self>, id: RequestId) -> RequestId {
        let mut core = self.lock();
        core.cancel(id);
        if core.slots.get(id).is_none_or(|slot| slot.work != Work::Receive) {
            return id;
        }
        // Its sender has begun to fill it, so the envelope is in the ring already.
        while core.slots[id].phase == Phase::Waiting {
            core.poll();
        }
        let Some(contents) = core.requeue(id) else { return id };
        if core.slots.is_over(id) {
            core.finish_requeue(id, &contents);
            return RequestId::SENT;
        }
        drop(core);
        let engine = self.clone();
        self.spawn(poll_fn(move |context| {
            let mut core = engine.lock();
            if !core.slots.is_over(id) {
                core.slots.notify(id, context.waker());
                return Poll::Pending;
            }
            core.finish_requeue(id, &contents);
            Poll::Ready(Outcome::EMPTY)
        }))
    }
}
