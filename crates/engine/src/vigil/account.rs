//! Puts a wait into words, and works out who could end it.

use std::collections::BTreeSet;
use std::ops::Range;

use bootstrap::control::{Operation, Partner, Prospect, Traffic, Waiting};

use crate::matching::Key;
use crate::protocol::contexts::COLLECTIVE;
use crate::protocol::slots::{Phase, Slot, Work, flag};
use crate::protocol::{Core, Message, Peer, Posting};
use crate::wait::{Goal, Wait};
use crate::{ANY, Engine, PeerId, RequestId};

const OPERATIONS_SHOWN: usize = 3;
/// Near misses are sought among so many of a communicator's waiting messages.
const MESSAGES_SEARCHED: usize = 1000;

/// One thing that a rank waits for.
#[derive(Clone, Copy)]
struct Need<'a> {
    posting: Posting,
    send: Option<(RequestId, &'a Slot)>,
}

impl<'a> Need<'a> {
    fn of((id, slot): (RequestId, &'a Slot)) -> Option<Self> {
        let (peer, key) = (slot.peer, Key::new(slot.rank, slot.envelope.tag));
        let posting = Posting { peer, key, context: slot.context, session: slot.session };
        (slot.work != Work::External)
            .then_some(Self { posting, send: (slot.work == Work::Send).then_some((id, slot)) })
    }

    fn message(posting: &Posting) -> Self {
        Self { posting: *posting, send: None }
    }
}

impl Engine {
    /// With no `wait`, the program is testing, and any of its requests may be the one.
    pub(super) fn account(&self, core: &Core, wait: Option<&Wait<'_>>) -> Waiting {
        let pending = || core.slots.ids().filter(|&id| !core.slots.is_over(id));
        let goal = wait.map(|wait| wait.goal);
        let awaited: Vec<RequestId> = match goal {
            Some(Goal::One { id, .. }) => vec![id],
            Some(Goal::All(set) | Goal::Any(set)) => set.ids().collect(),
            Some(_) => Vec::new(),
            None => pending().collect(),
        };
        let awaited =
            || awaited.iter().filter(|&&id| !core.slots.is_over(id)).map(|&id| (id, &core.slots[id]));
        let mut own: Vec<_> = awaited().filter_map(Need::of).collect();
        if let Some(Goal::Probe(posting) | Goal::Memory(posting)) = &goal {
            own.push(Need::message(posting));
        }
        // Whatever wakes a future can make this rank send, and so counts for those that wait for it.
        let watched = || pending().map(|id| (id, &core.slots[id])).filter(|(_, slot)| slot.waker.is_some());
        let probes = core.vigil.probes.iter().filter(|_| !core.slots.watchers.is_empty());
        let futures: Vec<_> = watched().filter_map(Need::of).chain(probes.map(Need::message)).collect();
        let shown = if own.is_empty() { &futures } else { &own };

        let is_moving = pending().any(|id| matches!(core.slots[id].phase, Phase::Moving | Phase::Settling));
        let is_generalized = |(_, slot): (_, &Slot)| slot.work == Work::External && !slot.is_task();
        let is_open = is_moving
            || core.vigil.outsiders > 0
            || self.tasks.any_queued()
            || awaited().any(is_generalized)
            || (shown.is_empty() && wait.is_some());
        let has_threads = || os::thread::count() > 1 + self.own_threads();
        let prospect = match goal {
            _ if is_open => Prospect::Open,
            None => Prospect::Testing,
            Some(goal) if (self.allows_threads() || matches!(goal, Goal::Woken(_))) && has_threads() => {
                Prospect::OtherThreads
            }
            _ if settings::DEADLOCK.text() == "end" => Prospect::Nothing,
            _ => Prospect::Tolerated,
        };
        let notes = shown.iter().take(OPERATIONS_SHOWN).filter_map(|need| core.note_on(need));
        let ranks = &core.links.states[..self.job().size as usize];
        let mut operations: Vec<_> =
            shown.iter().take(OPERATIONS_SHOWN).map(|need| self.operation(core, need)).collect();
        if let Some(Goal::Memory(posting)) = goal {
            let after = format!(" to let go of {}", core.contexts.name(posting.context));
            operations = vec![Operation { before: String::new(), peer: None, after }];
        }
        Waiting {
            call: wait.map_or("a loop of tests", |wait| wait.call).to_owned(),
            operations,
            more: shown.len().saturating_sub(OPERATIONS_SHOWN),
            wakers: self.wakers(core, own.iter().chain(&futures)),
            prospect,
            traffic: core.traffic(),
            notes: notes.collect::<BTreeSet<_>>().into_iter().collect(),
            remaining: ranks.iter().filter(|&&state| state == board::State::Running).count() as u32,
            ..Waiting::default()
        }
    }

    fn wakers<'a>(&self, core: &Core, needs: impl Iterator<Item = &'a Need<'a>>) -> Vec<(u64, Range<u32>)> {
        let (mut peers, mut contexts) = (BTreeSet::<PeerId>::new(), BTreeSet::new());
        for &Need { posting: Posting { peer, context, session, .. }, .. } in needs {
            let remains = |&peer: &PeerId| peer != ANY && core.departure(peer, session).is_none();
            peers.extend(Some(peer).filter(remains));
            // Where the program expects deaths, any member may end the wait by revoking.
            if (peer == ANY || self.job().survive) && contexts.insert(context) {
                let sides = core.contexts.members(context).into_iter().flat_map(|members| members.sides());
                peers.extend(sides.flat_map(|side| side.addressed.peers()).filter(remains));
            }
        }
        let mut spans: Vec<(u64, Range<u32>)> = Vec::new();
        for process in peers.into_iter().map(|peer| core.links.process(peer)) {
            match spans.last_mut() {
                Some((job, ranks)) if *job == process.job && ranks.end == process.rank => ranks.end += 1,
                _ => spans.push((process.job, process.rank..process.rank + 1)),
            }
        }
        spans
    }

    fn operation(&self, core: &Core, need: &Need<'_>) -> Operation {
        let Posting { peer, key, context, .. } = need.posting;
        let group = core.contexts.members(context).map(|members| &members.addressed);
        let offset = group.and_then(|group| {
            let size = i64::from(group.size());
            let ahead = (i64::from(key.source()) - i64::from(group.rank_of(self.me())?)).rem_euclid(size);
            Some(if ahead > size / 2 { ahead - size } else { ahead })
        });
        let world_rank = Some(peer).filter(|&peer| peer != key.source() && peer < self.job().size);
        let comm = core.contexts.name(context);
        let (before, after) = match need.send {
            _ if context & COLLECTIVE != 0 || core.is_internal(context) => {
                ("", format!(" to take part, on {comm}"))
            }
            Some((_, slot)) => {
                ("", format!(" to receive {} bytes with {} on {comm}", slot.buffer.len(), tag(key.tag())))
            }
            None => ("a message from ", format!(" with {} on {comm}", tag(key.tag()))),
        };
        let peer = (peer != ANY).then_some(Partner { rank: key.source(), world_rank, offset });
        Operation { before: before.to_owned(), peer, after }
    }
}

impl Core {
    pub(crate) fn is_internal(&self, context: u32) -> bool {
        self.contexts
            .members(context)
            .is_some_and(|members| members.internal.load(std::sync::atomic::Ordering::Relaxed))
    }

    fn traffic(&self) -> Vec<Traffic> {
        let known = (0..).zip(&self.links.peers).filter_map(|(id, peer)| Some((id, peer.as_deref()?)));
        let count = |(id, peer): (PeerId, &Peer)| {
            let process = self.links.process(id);
            Traffic {
                job: process.job,
                rank: process.rank,
                sent: peer.frames_sent,
                received: peer.frames_received,
            }
        };
        known.map(count).filter(|traffic| traffic.sent | traffic.received != 0).collect()
    }

    fn note_on(&self, need: &Need<'_>) -> Option<String> {
        match need.send {
            _ if self.departure(need.posting.peer, need.posting.session).is_some() => {
                Some(format!("rank {} has finalized", need.posting.key.source()))
            }
            _ if need.posting.context & COLLECTIVE != 0 || self.is_internal(need.posting.context) => None,
            None => self.near_miss(&need.posting),
Some((id, slot)) if self.could_be_buffered(id) && slot.buffer.len() <= self.eager_limit() => Some(
"check mode buffers no send: the program may work without it, but only because small sends are buffered".to_owned()),
            Some((_, slot))
                if self.links.peers[slot.peer as usize].as_ref().is_some_and(|it| it.holding.is_some()) =>
            {
                Some(
                    "the receiver has no room for more unreceived messages; see CAMPION_UNEXPECTED_BUDGET"
                        .to_owned(),
                )
            }
            Some((_, slot)) if slot.has(flag::SYNCHRONOUS) || slot.phase != Phase::Offered => None,
            Some(_) => Some("a message this long is sent only once its receive is posted".to_owned()),
        }
    }

    /// A waiting message that differs from the wanted one in just its tag, source or communicator.
    fn near_miss(&self, wanted: &Posting) -> Option<String> {
        let miss = |context: u32, message: &Message| {
            let same_peer = [ANY, message.peer].contains(&wanted.peer);
            let same_tag = [ANY, message.tag].contains(&wanted.key.tag());
            let Message { source, tag, .. } = message;
            match (context == wanted.context, same_peer, same_tag) {
                (true, true, false) => {
                    Some((0, format!("a message from that source is waiting, but has tag {tag}")))
                }
                (true, false, true) => {
                    Some((1, format!("a message with that tag is waiting, but from rank {source}")))
                }
                (false, true, true) => {
                    Some((2, format!("such a message is waiting, but on {}", self.contexts.name(context))))
                }
                _ => None,
            }
        };
        let misses =
            self.contexts.iter().filter(|&(id, _)| !self.is_internal(id)).flat_map(|(id, context)| {
                let waiting = context.matchers[0].unexpected.iter().take(MESSAGES_SEARCHED);
                waiting.filter_map(move |(.., message)| miss(id, message))
            });
        misses.min_by_key(|&(distance, _)| distance).map(|(_, text)| format!("near miss: {text}"))
    }
}

fn tag(tag: u32) -> String {
    if tag == ANY { "any tag".to_owned() } else { format!("tag {tag}") }
}
