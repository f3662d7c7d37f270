//! Lets a seed decide which sender each wildcard takes.
//!
//! Such a receive is parked, with all that follow it on its communicator, so that their messages wait. Once no new
//! sender has come for a while, the seed picks among those that have.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use datatype::Buffer;
use rustc_hash::FxHashMap;

use crate::matching::Key;
use crate::protocol::Protocol;
use crate::request::Posting;
use crate::{ANY, RequestId};

/// How long a choice waits for one more sender.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Orders {
    seed: u64,
    /// It is locked only under the lane's lock.
    lines: Mutex<FxHashMap<u32, Line>>,
}

/// One context's.
#[derive(Default)]
struct Line {
    parked: Vec<RequestId>,
    has_keeper: bool,
    choices: u64,
    /// How many senders the next choice has, and since when.
    senders: Option<(usize, Instant)>,
    /// The sender that a probe has shown, and that the next receive must therefore take.
    promised: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Nobody,
    NotYet,
    Source(u32),
}

impl Orders {
    pub fn from_settings() -> Option<Self> {
        let seed = settings::CHECK_SEED.number();
        (seed != 0).then(|| Self { seed, lines: Mutex::default() })
    }

    /// Starts a receive, if it must be parked. Says too whether the caller must have [`Self::release`] called from
    /// now on, until that gives `None`.
    pub fn park(
        &self,
        protocol: &mut Protocol,
        posting: &Posting,
        buffer: &Buffer,
    ) -> Option<(RequestId, bool)> {
        let mut lines = self.lines.lock().unwrap();
        let line = lines.entry(posting.context).or_default();
        if posting.peer != ANY && line.parked.is_empty() {
            line.promised = None;
            return None;
        }
        let id = protocol.park(posting, buffer);
        line.parked.push(id);
        Some((id, !std::mem::replace(&mut line.has_keeper, true)))
    }

    /// Gives parked receives their messages. While any are left, says whether they wait for time to pass.
    /// `at_once` leaves none.
    pub fn release(&self, protocol: &mut Protocol, context: u32, at_once: bool) -> Option<bool> {
        let mut lines = self.lines.lock().unwrap();
        let line = lines.entry(context).or_default();
        // A paused sender's messages do not come until a receive wants them.
        let (at_once, mut is_timed) = (at_once || protocol.has_paused_senders(), false);
        for id in std::mem::take(&mut line.parked) {
            let Some(slot) = protocol.requests.pending(id).filter(|slot| slot.is_posted()) else { continue };
            let (posting, is_first) = (slot.posting, line.parked.is_empty());
            match if is_timed { Choice::NotYet } else { self.choose(protocol, line, &posting, at_once) } {
                Choice::Source(source) => {
                    line.choices += u64::from(posting.peer == ANY);
                    line.promised = None;
                    protocol.unpark(id, source);
                }
                Choice::Nobody if at_once || (is_first && posting.peer != ANY) => {
                    protocol.unpark(id, posting.key.source());
                }
                choice => {
                    is_timed |= choice == Choice::NotYet;
                    line.parked.push(id);
                }
            }
        }
        (!line.parked.is_empty()).then_some(is_timed)
    }

    /// For the one that has called [`Self::release`] until it gave `None`, under the same lock.
    pub fn retire(&self, context: u32) {
        self.lines.lock().unwrap().entry(context).or_default().has_keeper = false;
    }

    /// The sender that a probe from any source is to find.
    pub fn promise(&self, protocol: &mut Protocol, posting: &Posting) -> Choice {
        let mut lines = self.lines.lock().unwrap();
        let line = lines.entry(posting.context).or_default();
        let choice = self.choose(protocol, line, posting, false);
        if let Choice::Source(source) = choice {
            line.promised = Some(source);
        }
        choice
    }

    fn choose(&self, protocol: &mut Protocol, line: &mut Line, posting: &Posting, at_once: bool) -> Choice {
        let waiting = protocol.contexts.queues(posting.context).unexpected.iter();
        let waiting = Vec::from_iter(waiting.map(|(_, message)| (message.key, message.peer)));
        let keys = waiting.iter().map(|it| it.0);
        let senders = BTreeSet::from_iter(keys.filter(|&key| posting.key.accepts(key)).map(Key::source));
        let order = |source: &u32| {
            let draw = (self.seed, protocol.peers.me, line.choices, source);
            (line.promised != Some(*source), BuildHasherDefault::<DefaultHasher>::new().hash_one(draw))
        };
        let Some(source) = senders.iter().copied().min_by_key(order) else { return Choice::Nobody };
        let others = protocol.contexts.members(posting.context).map_or(0, |members| {
            members.addressed.size() - u32::from(members.addressed.contains(protocol.peers.me))
        });
        // A wait for a rank that has left would fail.
        let has_left = waiting.iter().any(|it| protocol.departure(it.1, posting.session).is_some());
        let is_complete =
            posting.peer != ANY || senders.len() >= others as usize || line.promised == Some(source);
        let since = line.senders.filter(|it| it.0 == senders.len()).map_or_else(Instant::now, |it| it.1);
        let is_due = at_once || has_left || is_complete || since.elapsed() >= PATIENCE;
        if posting.peer == ANY {
            line.senders = (!is_due).then_some((senders.len(), since));
        }
        if is_due { Choice::Source(source) } else { Choice::NotYet }
    }
}
