//! Dynamic processes: ports, spawning, and joining over a socket.
//!
//! Each is a way for two leaders to swap bytes before their jobs know each other; [`Comm::join`]
//! does the rest.

mod port;
mod socket;
mod spawn;

use std::os::fd::RawFd;
use std::time::Duration;

pub use bootstrap::control::Offspring;
use bootstrap::control::{Answer, Question};
pub use port::{PORT_NAME_LIMIT, Port};

use crate::construct::Swap;
use crate::lifecycle::{Barrier, Owner};
use crate::{Class, Comm, Engine, Error, Result};

/// The longest that the engine goes without progress while a leader waits for another job.
const NAP: Duration = Duration::from_millis(2);

impl Engine {
    fn idle_beside(&self, source: Option<RawFd>) {
        if let (false, Some(source)) = (self.progress(), source) {
            os::thread::await_input([source], NAP);
        }
    }

    /// An error of `class` unless the launcher agrees.
    fn ask(&self, class: Class, question: Question) -> Result<Answer> {
        match self.job().ask(question) {
            Ok(Answer::Refused(reason)) | Err(bootstrap::Error(reason)) => Err(Error::new(class, reason)),
            Ok(answer) => Ok(answer),
        }
    }

    pub fn publish_name(&self, service: &str, port: &str) -> Result<()> {
        self.ask(Class::Service, Question::Publish { service: service.into(), port: port.into() }).map(drop)
    }

    pub fn unpublish_name(&self, service: &str, port: &str) -> Result<()> {
        self.ask(Class::Service, Question::Unpublish { service: service.into(), port: port.into() }).map(drop)
    }

    pub fn lookup_name(&self, service: &str) -> Result<String> {
        match self.ask(Class::Name, Question::Lookup { service: service.into() })? {
            Answer::Port(port) => Ok(port),
            other => Err(error!(Intern, "the launcher answered {other:?}")),
        }
    }
}

impl Comm {
    /// Waits for a group to connect. `port` is called on `root` alone.
    pub fn accept(&self, call: &'static str, root: u32, port: impl FnOnce() -> Result<Port>) -> Result<Self> {
        self.meet_through(call, Class::Port, root, || port()?.await_caller(self.engine(), || Ok(())))
    }

    /// Connects to a group that accepts, or will. `target` is called on `root` alone, and gives the
    /// port's name and how long to wait for it, if not as long as the setting says.
    pub fn connect(
        &self,
        call: &'static str,
        root: u32,
        target: impl FnOnce() -> Result<(String, Option<Duration>)>,
    ) -> Result<Self> {
        let open = || target().and_then(|(name, limit)| Port::call(self.engine(), &name, limit));
        self.meet_through(call, Class::Port, root, open)
    }

    fn meet_through<'a>(
        &self,
        call: &'static str,
        failure: Class,
        root: u32,
        open: impl FnOnce() -> Result<Swap<'a>>,
    ) -> Result<Self> {
        self.check_intra().and(self.root(root.cast_signed().into()))?;
        let _open = self.engine().detector.outsiders.clone();
        // The others hear the root's reason, but not its class.
        self.join(call, root, open).map_err(|error| match error.class() {
            Class::Other => Error::new(failure, error.to_string()),
            _ => error,
        })
    }

    /// Stops the communicator from connecting this process to other jobs. It can still be used.
    /// It waits until every member has done so or has left. `twin` has the same members, and stops too.
    pub fn stop_connecting(&self, call: &'static str, twin: Option<&Self>) -> Result<()> {
        let engine = self.engine();
        let mut former = engine.connections.partners();
        for comm in twin.into_iter().chain([self]) {
            comm.members().sides().for_each(|side| engine.connections.stop_connecting_through(side.id, true));
        }
        match self.barrier(call) {
            Err(error) if error.class() == Class::ProcFinalized => {
                let remaining = engine.connections.partners();
                former.retain(|partner| !remaining.contains(partner));
                Barrier::new(self.session(), None).into_iter().for_each(|barrier| barrier.excuse(&former));
                Ok(())
            }
            other => other,
        }
    }

    /// As [`Self::stop_connecting`], and completes the communicator's sends and freed receives. It
    /// takes no more messages.
    pub fn disconnect(&self, call: &'static str) -> Result<()> {
        self.stop_connecting(call, None)?;
        let (engine, owner) = (self.engine(), Owner::Comm(self.id()));
        self.lane().lock().close_context(self.id().context);
        engine.finish_transfers(call, owner);
        engine.await_matches(call, owner, engine.freed_receives(owner));
        engine.finish_transfers(call, owner);
        Ok(())
    }
}
