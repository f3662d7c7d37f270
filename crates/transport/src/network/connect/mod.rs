//! Makes one proven connection to each peer, whichever side calls. Each call, made or taken, is a future.

mod dial;
pub mod handshake;
mod listeners;
mod task;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use rustix::{event::epoll::EventFlags, io::Errno};

pub use self::task::HEALTH_CHECK;
use self::task::{Local, Task, poll_once};
use super::{context::Context, descriptors::explain, socket::Socket};
use crate::ProcessId;

/// The first listener's key in the epoll set. The tasks' keys follow theirs, and lower ones are left to the peers.
const LISTENERS: u64 = 1 << 32;
/// The most callers that have signed no hello, and the most that have signed the same name.
const CALLER_LIMIT: usize = 64;

/// A call of ours fails with a reason. Nobody need know why another's has.
trait Call: Future<Output = Option<Result<Socket, String>>> + Send + 'static {}
impl<F: Future<Output = Option<Result<Socket, String>>> + Send + 'static> Call for F {}

type Boxed = std::pin::Pin<Box<dyn Call>>;

pub struct Connector {
    context: Arc<Context>,
    pub local: Arc<Local>,
    listeners: Vec<Socket>,
    /// Given up to turn a caller away when no descriptor is left.
    spare: Option<std::os::fd::OwnedFd>,
    /// By their keys, and so oldest first.
    calls: BTreeMap<u64, (Arc<Task>, Boxed)>,
    next_key: u64,
}

impl Connector {
    pub fn open(context: Arc<Context>) -> Result<Self, String> {
        let (listeners, local) = listeners::listen(&context)?;
        let watch = |(key, listener): (u64, &Socket)| listener.watch(key, EventFlags::IN);
        (LISTENERS..).zip(&listeners).try_for_each(watch).map_err(explain)?;
        let (spare, next_key) = (listeners[0].fd.try_clone().ok(), LISTENERS + listeners.len() as u64);
        Ok(Self { context, local: local.into(), listeners, spare, calls: BTreeMap::new(), next_key })
    }

    pub fn dial(&mut self, peer: ProcessId) {
        self.start(Some(peer), async move |task| Some(dial::dial(&task, peer).await));
    }

    /// Ends all that is under way with a peer.
    pub fn cancel(&mut self, peer: ProcessId) {
        self.calls.retain(|_, (task, _)| task.peer.get() != Some(&peer));
    }

    /// Takes an alarm that is due, and gives its key.
    pub fn due(&self, now: Instant) -> Option<u64> {
        let mut alarms = self.local.alarms.lock().unwrap();
        alarms.first().filter(|(time, _)| *time <= now)?;
        alarms.pop_first().map(|(_, key)| key)
    }

    /// Attends to a key that is due or ready, and tells if that has settled whether a peer can be reached.
    pub fn attend(&mut self, key: u64) -> Option<(ProcessId, Result<Socket, String>)> {
        if key - LISTENERS < self.listeners.len() as u64 {
            self.accept((key - LISTENERS) as usize);
        }
        let (task, call) = self.calls.get_mut(&key)?;
        let was_unknown = task.peer.get().is_none();
        let (outcome, peer) = (poll_once(call.as_mut()), task.peer.get().copied());
        if outcome.is_some() || (was_unknown && peer.is_some() && self.keys_of(peer).len() > CALLER_LIMIT) {
            self.calls.remove(&key);
        }
        let outcome = outcome??;
        if outcome.is_err() && !self.keys_of(peer).is_empty() {
            // The failure counts only once the peer's calls to us have failed too.
            self.start(peer, async |task| task.within(dial::PAUSES.1, || None).await.or(Some(outcome)));
            return None;
        }
        self.cancel(peer?);
        Some((peer?, outcome))
    }

    fn accept(&mut self, index: usize) {
        let (listener, unknown) = (&self.listeners[index], self.keys_of(None));
        unknown.iter().rev().skip(CALLER_LIMIT - 1).for_each(|oldest| _ = self.calls.remove(oldest));
        match (listener.accept(), unknown.first()) {
            (Ok(socket), _) => self.start(None, async |task| task.answer(socket).await.ok().map(Ok)),
            (Err(Errno::MFILE | Errno::NFILE), Some(oldest)) => _ = self.calls.remove(oldest),
            // Left in the backlog, the caller would wait for ever.
            (Err(error @ (Errno::MFILE | Errno::NFILE)), None) => {
                self.spare = None;
                drop(listener.accept());
                self.spare = listener.fd.try_clone().ok();
                self.context.warn(format!("a connection was turned away: {}", explain(error)));
            }
            // The caller's own trouble, which accept(2) passes on.
            (Err(_), _) => {}
        }
    }

    fn start<F: Call>(&mut self, peer: Option<ProcessId>, call: impl FnOnce(Arc<Task>) -> F) {
        let (key, context, local) = (self.next_key, self.context.clone(), self.local.clone());
        let task = Arc::new(Task { key, peer: peer.map(Into::into).unwrap_or_default(), context, local });
        task.wake_at(Instant::now());
        self.calls.insert(key, (task.clone(), Box::pin(call(task))));
        self.next_key += 1;
    }

    fn keys_of(&self, peer: Option<ProcessId>) -> Vec<u64> {
        self.calls.iter().filter(|(_, (task, _))| task.peer.get() == peer.as_ref()).map(|it| *it.0).collect()
    }
}
