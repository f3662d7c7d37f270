//! Puts what a rank waits for into words.

use std::sync::atomic::Ordering;

use bootstrap::control::{Operation, Partner};

use super::detector::Partitions;
use crate::check::could_be_buffered;
use crate::ids::COLLECTIVE;
use crate::lane::LaneState;
use crate::matching::Key;
use crate::protocol::{Message, Posting};
use crate::request::{Phase, RequestId, Slot, Work, flag};
use crate::status::{ANY, Status};

/// Near misses are sought among so many of a communicator's waiting messages.
const MESSAGES_SEARCHED: usize = 1000;

/// One thing that a rank waits for.
pub struct Need {
    pub posting: Posting,
    send: Option<RequestId>,
}

impl Need {
    pub fn of(slot: &Slot) -> Option<Self> {
        let key = Key::new(slot.rank, slot.envelope.tag);
        let posting = Posting { peer: slot.peer, key, context: slot.context, session: slot.session };
        (slot.work != Work::External)
            .then_some(Self { posting, send: (slot.work == Work::Send).then(|| slot.id()) })
    }

    pub fn message(posting: &Posting) -> Self {
        Self { posting: *posting, send: None }
    }
}

fn partitioned_tag(state: &LaneState, context: u32) -> Option<u32> {
    state.contexts.members(context)?.partitioned.get().map(|&(_, tag)| tag)
}

pub fn operation(state: &LaneState, need: &Need) -> Operation {
    let Posting { peer, key, context, .. } = need.posting;
    let offset = state.contexts.members(context).map(|members| &members.addressed).and_then(|group| {
        let size = i64::from(group.size());
        let ahead = (i64::from(key.source()) - i64::from(group.rank_of(state.peers.me)?)).rem_euclid(size);
        Some(if ahead > size / 2 { ahead - size } else { ahead })
    });
    let world_rank = Some(peer).filter(|&peer| peer != key.source() && peer < state.job.size);
    let comm = state.contexts.name(context);
    let tag = if key.tag() == ANY { "any tag".to_owned() } else { format!("tag {}", key.tag()) };
    let (before, after) = match (need.send, partitioned_tag(state, context)) {
        (Some(_), Some(tag)) => ("", format!(" to receive a partition with tag {tag} on {comm}")),
        (None, Some(tag)) => ("", format!(" to send a partition with tag {tag} on {comm}")),
        _ if context & COLLECTIVE != 0 || state.contexts.is_internal(context) => {
            ("", format!(" to take part, on {comm}"))
        }
        (Some(id), _) => {
            ("", format!(" to receive {} bytes with {tag} on {comm}", state.requests[id].buffer.len()))
        }
        (None, _) => ("a message from ", format!(" with {tag} on {comm}")),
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
pub fn own_step(state: &LaneState, partitions: Option<&Partitions>) -> Operation {
    let Some(Partitions { to, is_ready }) = partitions else {
        return Operation::plain("MPI_Grequest_complete on a generalized request");
    };
    let mut missing = (0..is_ready.len()).filter(|&place| !is_ready[place].load(Ordering::Relaxed));
    let (first, others) = (missing.next().unwrap_or_default(), missing.count());
    let others = if others == 0 { String::new() } else { format!(", and {others} more,") };
    let tag = partitioned_tag(state, to.context).unwrap_or_default();
    Operation {
        before: format!("MPI_Pready on partition {first}{others} of its send to "),
        after: format!(" with tag {tag} on {}", state.contexts.name(to.context)),
        ..operation(state, &Need::message(to))
    }
}

pub fn note(state: &mut LaneState, need: &Need) -> Option<String> {
    let Posting { peer, key, context, session } = need.posting;
    if state.departure(peer, session).is_some() {
        return Some(format!("rank {} has finalized", key.source()));
    } else if partitioned_tag(state, context).is_some()
        || context & COLLECTIVE != 0
        || state.contexts.is_internal(context)
    {
        return None;
    }
    let Some(id) = need.send else { return near_miss(state, &need.posting) };
    let is_checked = could_be_buffered(state, id);
    let (slot, link) = (&state.requests[id], state.peers.known(peer)?);
    let text = if is_checked && link.ways.eager(slot.buffer.len()).is_some() {
        "check mode buffers no send: the program may work without it, but only because small sends are buffered"
    } else if link.holding.is_some() {
        "the receiver has no room for more unreceived messages; see CAMPION_UNEXPECTED_BUDGET"
    } else {
        (!slot.has(flag::SYNCHRONOUS) && slot.phase == Phase::Unmatched).then_some(())?;
        "a message this long is sent only once its receive is posted"
    };
    Some(text.to_owned())
}

/// A waiting message that differs from the wanted one in just its tag, source or communicator.
fn near_miss(state: &LaneState, wanted: &Posting) -> Option<String> {
    let miss = |context: u32, message: &Message| {
        let Status { source, tag, .. } = message.status();
        match (
            context == wanted.context,
            [ANY, message.peer].contains(&wanted.peer),
            [ANY, tag].contains(&wanted.key.tag()),
        ) {
            (true, true, false) => {
                Some((0, format!("a message from that source is waiting, but has tag {tag}")))
            }
            (true, false, true) => {
                Some((1, format!("a message with that tag is waiting, but from rank {source}")))
            }
            (false, true, true) => {
                Some((2, format!("such a message is waiting, but on {}", state.contexts.name(context))))
            }
            _ => None,
        }
    };
    let misses =
        state.contexts.iter().filter(|&(id, _)| !state.contexts.is_internal(id)).flat_map(|(id, context)| {
            context.queues[0]
                .unexpected
                .iter()
                .take(MESSAGES_SEARCHED)
                .filter_map(move |(_, message)| miss(id, message))
        });
    misses.min_by_key(|&(distance, _)| distance).map(|(_, text)| format!("near miss: {text}"))
}
