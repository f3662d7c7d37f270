//! Ending other threads' receives.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use datatype::Buffer;

use crate::goal::Goal;
use crate::request::flag;
use crate::{Comm, Engine, Outcome, RequestId, Status};

#[derive(Debug, Default)]
pub struct Interrupt {
    raised: AtomicBool,
    receives: Mutex<Vec<RequestId>>,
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
        if let Err(error) = self.check_source(source, tag) {
            return Err(error).into();
        } else if stop.is_raised() {
            return Ok(Status { cancelled: true, ..Status::EMPTY }).into();
        }
        let traced = self.traced("MPI_Irecv");
        let (engine, id) = (self.engine(), self.start_receive(buffer, source, tag, flag::BLOCKING));
        drop(traced);
        stop.receives.lock().unwrap().push(id);
        if stop.is_raised() {
            engine.cancel(id);
        }
        // A client may finalize just before its server is interrupted, which must not end the job.
        let wait = self.wait_for(call, Goal::One { id, owned: self.members().returns_errors() });
        let _ = engine.wait_until(&wait, |state| state.requests.is_over(id).then_some(()));
        stop.receives.lock().unwrap().retain(|&other| other != id);
        engine.wait_owned(call, id)
    }
}
