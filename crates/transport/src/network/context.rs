//! What all parts of one network share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rustix::event::epoll;

use super::descriptors::{explain, with_descriptor};
use super::{Config, Event, Options};

pub struct Context {
    pub config: Config,
    pub options: Options,
    /// The one set over all descriptors.
    pub epoll: std::os::fd::OwnedFd,
    /// For a later poll to hand over.
    pub events: Mutex<Vec<Event<'static>>>,
    warnings: Mutex<HashSet<String>>,
}

impl Context {
    pub fn new(config: Config, options: Options) -> Result<Arc<Self>, String> {
        let epoll = with_descriptor(|| epoll::create(epoll::CreateFlags::CLOEXEC)).map_err(explain)?;
        Ok(Arc::new(Self { config, options, epoll, events: Mutex::default(), warnings: Mutex::default() }))
    }

    /// Adds a descriptor that is only there to wake a sleeper.
    pub fn watch(&self, source: impl std::os::fd::AsFd) -> Result<(), String> {
        epoll::add(&self.epoll, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN).map_err(explain)
    }

    pub fn report(&self, event: Event<'static>) {
        self.events.lock().unwrap().push(event);
    }

    /// Gives each warning once.
    pub fn warn(&self, text: String) {
        if self.warnings.lock().unwrap().insert(text.clone()) {
            let warn = self.config.warn.clone();
            self.report(Event::Deferred(Box::new(move || warn(text))));
        }
    }
}
