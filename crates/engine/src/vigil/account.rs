//! Puts a wait into words, and works out who could end it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering;

use bootstrap::control::{Operation, Partner, Prospect, Traffic, Waiting};

use super::Partitions;
use crate::comm::Members;
use crate::matching::Key;
use crate::protocol::contexts::COLLECTIVE;
use crate::protocol::slots::{Phase, Slot, Work, flag};
use crate::protocol::{Core, Message, Peer, Posting};
use crate::recovery::is_agreement;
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
        // Whatever wakes a future can make this rank send, and so counts for those that wait for it. An
        // operation that tests in a loop may be waiting for any request.
        let is_testing = self.tasks.any_polling() && core.vigil.tests != core.vigil.tests_before_spell;
        let watched =
            pending().map(|id| (id, &core.slots[id])).filter(|(_, it)| is_testing || it.waker.is_some());
        let futures: Vec<_> = watched.filter_map(Need::of).chain(core.probes().map(Need::message)).collect();
        let own_steps: Vec<_> = awaited()
            .filter(|(_, it)| it.work == Work::External && !it.is_task())
            .map(|(id, _)| id)
            .collect();
        let shown = if own.is_empty() && own_steps.is_empty() { &futures } else { &own };

        let is_open = pending().any(|id| matches!(core.slots[id].phase, Phase::Moving | Phase::Settling))
            || core.vigil.outsiders > 0
            || self.tasks.any_woken()
            || (self.tasks.any_polling() && !is_testing)
            || (shown.is_empty() && own_steps.is_empty() && wait.is_some() && !is_testing);
        let is_generalized = own_steps.iter().any(|id| !core.vigil.partitions.contains_key(id));
        let threads_matter =
            self.allows_threads() || !own_steps.is_empty() || matches!(goal, Some(Goal::Woken(_)));
        let prospect = match goal {
            _ if is_open => Prospect::Open,
            None if is_generalized => Prospect::Open,
            None => Prospect::Testing,
            _ if is_testing => Prospect::Testing,
            _ if threads_matter && !os::idle::others_are_idle() => {
                if is_generalized {
                    Prospect::Open
                } else {
                    Prospect::OtherThreads
                }
            }
            _ if settings::DEADLOCK.text() == "end" => Prospect::Nothing,
            _ => Prospect::Tolerated,
        };
        let notes = shown.iter().take(OPERATIONS_SHOWN).filter_map(|need| core.note_on(need));
        let ranks = &core.links.states[..self.job().size as usize];
        let steps = own_steps.iter().map(|&id| self.own_step(core, id));
        let mut operations: Vec<_> =
            steps.chain(shown.iter().map(|need| self.operation(core, need))).take(OPERATIONS_SHOWN).collect();
        if let Some(Goal::Memory(posting)) = goal {
            let words = format!("any rank to let go of {}", core.contexts.name(posting.context));
            operations = vec![Operation::plain(words)];
        }
        let needs: Vec<_> = own.iter().chain(&futures).map(|need| need.posting).collect();
        Waiting {
            call: wait.map_or("a loop of tests", |wait| wait.call).to_owned(),
            operations,
            more: (own_steps.len() + shown.len()).saturating_sub(OPERATIONS_SHOWN),
            wakers: core.wakers(&needs),
            revokers: core.revokers(&needs),
            prospect,
            traffic: core.traffic(),
            notes: notes.collect::<BTreeSet<_>>().into_iter().collect(),
            remaining: ranks.iter().filter(|&&state| state == board::State::Running).count() as u32,
            ..Waiting::default()
        }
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
        let partitioned = core.partitioned_tag(context);
        let (before, after) = match need.send {
            _ if partitioned.is_some() => {
                let what =
                    if need.send.is_some() { " to receive a partition" } else { " to send a partition" };
                ("", format!("{what} with tag {} on {comm}", partitioned.unwrap_or_default()))
            }
            _ if context & COLLECTIVE != 0 || core.is_internal(context) => {
                ("", format!(" to take part, on {comm}"))
            }
            Some((_, slot)) => {
                ("", format!(" to receive {} bytes with {} on {comm}", slot.buffer.len(), tag(key.tag())))
            }
            None => ("a message from ", format!(" with {} on {comm}", tag(key.tag()))),
        };
        match peer {
            ANY => Operation::plain(format!("{before}any rank{after}")),
            _ => Operation {
                before: before.to_owned(),
                peer: Some(Partner { rank: key.source(), world_rank, offset }),
                after,
            },
        }
    }

    /// Words for a request that only the program can complete.
    fn own_step(&self, core: &Core, id: RequestId) -> Operation {
        let Some(Partitions { to, is_ready }) = core.vigil.partitions.get(&id) else {
            return Operation::plain("MPI_Grequest_complete on a generalized request");
        };
        let mut missing = (0..is_ready.len()).filter(|&place| !is_ready[place].load(Ordering::Relaxed));
        let (first, others) = (missing.next().unwrap_or_default(), missing.count());
        let others = if others == 0 { String::new() } else { format!(", and {others} more,") };
        let tag = core.partitioned_tag(to.context).unwrap_or_default();
        Operation {
            before: format!("MPI_Pready on partition {first}{others} of its send to "),
            after: format!(" with tag {tag} on {}", core.contexts.name(to.context)),
            ..self.operation(core, &Need::message(to))
        }
    }
}

impl Core {
    fn partitioned_tag(&self, context: u32) -> Option<u32> {
        self.contexts.members(context)?.partitioned.get().map(|&(_, tag)| tag)
    }

    /// The processes that have not departed, as spans of ranks of jobs.
    fn remaining(&self, peers: impl Iterator<Item = (PeerId, u32)>) -> Vec<(u64, Range<u32>)> {
        let remain = peers.filter(|&(peer, session)| self.departure(peer, session).is_none());
        let peers: BTreeSet<_> = remain.map(|(peer, _)| peer).collect();
        let mut spans: Vec<(u64, Range<u32>)> = Vec::new();
        for process in peers.into_iter().map(|peer| self.links.process(peer)) {
            match spans.last_mut() {
                Some((job, ranks)) if *job == process.job && ranks.end == process.rank => ranks.end += 1,
                _ => spans.push((process.job, process.rank..process.rank + 1)),
            }
        }
        spans
    }

    fn wakers(&self, needs: &[Posting]) -> Vec<(u64, Range<u32>)> {
        let named = needs.iter().filter(|it| it.peer != ANY).map(|it| (it.peer, it.session));
        let wildcards: BTreeSet<_> = needs.iter().filter(|it| it.peer == ANY).map(|it| it.context).collect();
        let comms = wildcards.into_iter().filter_map(|context| self.contexts.members(context));
        self.remaining(named.chain(comms.flat_map(|members| peers_of(members))))
    }

    /// A revocation is a way out only if the job outlives the error. It ends no agreement.
    fn revokers(&self, needs: &[Posting]) -> Vec<(u64, Range<u32>)> {
        let comms = needs
            .iter()
            .filter(|it| !is_agreement(it.key.tag()))
            .filter_map(|it| self.contexts.members(it.context));
        let ids: BTreeSet<_> =
            comms.filter(|it| self.job.survive || it.returns_errors()).map(|it| it.owner().id).collect();
        // A wait may be on an intercommunicator's own side, which the other side can revoke too.
        let all = self.contexts.iter().filter_map(|(_, context)| context.members.as_deref());
        self.remaining(all.filter(|it| it.sides().any(|side| ids.contains(&side.id))).flat_map(peers_of))
    }

    pub(crate) fn is_internal(&self, context: u32) -> bool {
        self.contexts.members(context).is_some_and(|members| members.internal.load(Ordering::Relaxed))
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
            _ if self.partitioned_tag(need.posting.context).is_some() => None,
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

/// Each member, with the communicator's session.
fn peers_of(members: &Members) -> impl Iterator<Item = (PeerId, u32)> {
    members.sides().flat_map(|side| side.addressed.peers().map(|peer| (peer, side.session)))
}

fn tag(tag: u32) -> String {
    if tag == ANY { "any tag".to_owned() } else { format!("tag {tag}") }
}
