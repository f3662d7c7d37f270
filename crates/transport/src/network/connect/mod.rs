//! Makes one proven connection to each peer, whichever side calls. Each call, made or taken, is a future.

mod dial;
pub mod handshake;
mod listeners;
mod task;

use std::collections::BTreeSet;
use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::time::Instant;

use rustc_hash::FxHashMap;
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
    calls: FxHashMap<u64, (Arc<Task>, Boxed)>,
    /// Each call's peer, if that is known, and its key, which is lower for an older one.
    by_peer: BTreeSet<(Option<ProcessId>, u64)>,
    next_key: u64,
}

impl Connector {
    pub fn open(context: Arc<Context>) -> Result<Self, String> {
        let (listeners, local) = listeners::listen(&context)?;
        let watch = |(key, listener): (u64, &Socket)| listener.watch(key, EventFlags::IN);
        (LISTENERS..).zip(&listeners).try_for_each(watch).map_err(explain)?;
        let (spare, next_key) = (listeners[0].fd.try_clone().ok(), LISTENERS + listeners.len() as u64);
        let (calls, by_peer) = Default::default();
        Ok(Self { context, local: local.into(), listeners, spare, calls, by_peer, next_key })
    }

    pub fn dial(&mut self, peer: ProcessId) {
        self.start(Some(peer), async move |task| Some(dial::dial(&task, peer).await));
    }

    /// Ends all that is under way with a peer.
    pub fn cancel(&mut self, peer: ProcessId) {
        self.keys_of(Some(peer)).collect::<Vec<_>>().into_iter().for_each(|key| self.end(Some(peer), key));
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
        let is_introduced = was_unknown && peer.is_some();
        if is_introduced {
            self.by_peer.remove(&(None, key));
            self.by_peer.insert((peer, key));
        }
        if outcome.is_some() || (is_introduced && self.keys_of(peer).count() > CALLER_LIMIT) {
            self.end(peer, key);
        }
        let outcome = outcome??;
        if outcome.is_err() && self.keys_of(peer).next().is_some() {
            // The failure counts only once the peer's calls to us have failed too.
            self.start(peer, async |task| task.within(dial::PAUSES.1, || None).await.or(Some(outcome)));
            return None;
        }
        self.cancel(peer?);
        Some((peer?, outcome))
    }

    fn accept(&mut self, index: usize) {
        let oldest = self.keys_of(None).next();
        oldest.filter(|_| self.keys_of(None).count() >= CALLER_LIMIT).inspect(|&key| self.push_out(key));
        let (listener, oldest) = (&self.listeners[index], self.keys_of(None).next());
        match (listener.accept(), oldest) {
            (Ok(socket), _) => self.start(None, async |task| task.answer(socket).await.ok().map(Ok)),
            (Err(Errno::MFILE | Errno::NFILE), Some(oldest)) => self.push_out(oldest),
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

    /// An unknown caller gets a last look. Unless its hello has come, it is told to call again.
    fn push_out(&mut self, key: u64) {
        self.calls[&key].0.is_pushed_out.store(true, Relaxed);
        // Its proof cannot have come yet.
        _ = self.attend(key);
    }

    fn end(&mut self, peer: Option<ProcessId>, key: u64) {
        self.by_peer.remove(&(peer, key));
        self.calls.remove(&key);
    }

    fn start<F: Call>(&mut self, peer: Option<ProcessId>, call: impl FnOnce(Arc<Task>) -> F) {
        let (key, context, local) = (self.next_key, self.context.clone(), self.local.clone());
        self.by_peer.insert((peer, key));
        let peer = peer.map(Into::into).unwrap_or_default();
        let task = Arc::new(Task { key, peer, is_pushed_out: false.into(), context, local });
        task.wake_at(Instant::now());
        self.calls.insert(key, (task.clone(), Box::pin(call(task))));
        self.next_key += 1;
    }

    fn keys_of(&self, peer: Option<ProcessId>) -> impl Iterator<Item = u64> {
        self.by_peer.range((peer, 0)..=(peer, u64::MAX)).map(|&(_, key)| key)
    }
}
