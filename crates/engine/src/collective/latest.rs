//! A shortcut for the non-blocking collective that was started last.
//!
//! Often it ends on its first turn, or the next call is the wait for it. Neither case needs a task or a
//! wake-up: it is set aside, and the wait runs the rest as a blocking call would. Whatever else makes
//! progress first turns it into a task.

use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use crate::task::Body;
use crate::{Engine, Outcome, RequestId};

pub(crate) struct Latest {
    request: RequestId,
    body: Body,
}

/// Who polls a collective. The waker carries this to its transfers.
#[derive(Clone, Copy)]
pub(super) enum Driver {
    /// The call that starts it. It will be polled again without being woken.
    Start,
    /// This call, which is blocked until it ends.
    Wait(&'static str),
    Task,
}

static DRIVER: RawWakerVTable =
    RawWakerVTable::new(|_| unreachable!("a driver is not kept"), drop, drop, drop);

impl Driver {
    #[inline]
    pub fn of(context: &Context<'_>) -> Self {
        let waker = context.waker();
        // SAFETY: only `poll` makes a waker with this table, from a driver that outlives it.
        if std::ptr::eq(waker.vtable(), &DRIVER) { unsafe { *waker.data().cast() } } else { Self::Task }
    }

    #[inline]
    fn poll(&self, body: &mut Body) -> Poll<Outcome> {
        // SAFETY: the table's functions touch nothing.
        let waker = unsafe { Waker::from_raw(RawWaker::new(std::ptr::from_ref(self).cast(), &DRIVER)) };
        body.as_mut().poll(&mut Context::from_waker(&waker))
    }
}

impl Engine {
    /// As [`Self::spawn`], for a future that awaits nothing but the transfers of a [`super::Link`].
    pub(super) fn start_collective(&self, session: u32, mut body: Body) -> RequestId {
        match Driver::Start.poll(&mut body) {
            Poll::Ready(Outcome { error: None, .. }) => return RequestId::SENT,
            Poll::Ready(failure) => return self.completed(failure),
            Poll::Pending => {}
        }
        let request = self.external_for_collective(session);
        let mut displaced = Some(Latest { request, body });
        // Another thread could be asleep in a wait that depends on this collective.
        if let Some(mut core) = self.core.try_biased().filter(|_| !self.core.is_shared()) {
            std::mem::swap(&mut core.latest, &mut displaced);
        }
        displaced.into_iter().for_each(|latest| self.promote(latest));
        request
    }

    #[inline(never)]
    pub(crate) fn promote(&self, latest: Latest) {
        self.run_as(latest.request, latest.body);
    }

    /// Runs `request` to its end here, if it is the collective that was set aside.
    #[inline]
    pub(crate) fn finish_latest(&self, call: &'static str, request: RequestId) -> Option<Outcome> {
        let mut core = self.core.try_biased()?;
        let mut latest = core.latest.take_if(|latest| latest.request == request)?;
        core.slots.finish(request);
        core.slots.discard(request);
        drop(core);
        let Poll::Ready(outcome) = Driver::Wait(call).poll(&mut latest.body) else {
            unreachable!("a blocked call's transfers do their own waiting");
        };
        Some(outcome)
    }
}
