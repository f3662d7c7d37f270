//! Ending other threads' receives.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use datatype::Buffer;

use crate::request::flag;
use crate::{Comm, Engine, Outcome, RequestId, RequestSet, Status};

#[derive(Debug, Default)]
pub struct Interrupt {
    raised: AtomicBool,
    /// An id is here only until its outcome is taken, so it never names a later request.
    receives: Mutex<Vec<RequestId>>,
}

struct Interruptible {
    id: RequestId,
    returns_errors: bool,
}

impl RequestSet for Interruptible {
    fn count(&self) -> usize {
        1
    }

    fn request(&self, _index: usize) -> Option<RequestId> {
        Some(self.id)
    }

    /// A client may finalize just before its server is interrupted, which must not end the job.
    fn is_owned(&self) -> bool {
        self.returns_errors
    }
}

impl Interrupt {
    pub const fn new() -> Self {
        Self { raised: AtomicBool::new(false), receives: Mutex::new(Vec::new()) }
    }

    /// Ends every [`Comm::recv_until`] with this, now and later. `engine` is asked for only if one waits.
    pub fn raise<'a>(&self, engine: impl Fn() -> &'a Engine) {
        self.raised.store(true, Ordering::Release);
        self.receives.lock().unwrap().iter().for_each(|&id| engine().cancel(id));
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Acquire)
    }
}

impl Comm {
    /// As [`Self::recv`], but it is cancelled once `stop` is raised, unless it has matched a message.
    pub fn recv_until(
        &self,
        call: &'static str,
        stop: &Interrupt,
        buffer: &Buffer,
        source: u32,
        tag: u32,
    ) -> Outcome {
        if stop.is_raised() {
            return self
                .check_source(source, tag)
                .map(|()| Status { cancelled: true, ..Status::EMPTY })
                .into();
        }
        if let Err(error) = self.check_source(source, tag) {
            return Err(error).into();
        }
        let traced = self.traced("MPI_Irecv");
        let (engine, id) = (self.engine(), self.start_receive(buffer, source, tag, flag::BLOCKING));
        drop(traced);
        if let Some(outcome) = engine.take(id) {
            return outcome;
        }
        stop.receives.lock().unwrap().push(id);
        if stop.is_raised() {
            engine.cancel(id);
        }
        engine.await_all(call, &Interruptible { id, returns_errors: self.members().returns_errors() });
        stop.receives.lock().unwrap().retain(|&other| other != id);
        engine.wait_owned(call, id)
    }
}
