//! Puts what a rank waits for into words.

use std::sync::atomic::Ordering;

use itertools::Itertools;
use judge::{Operation, Partner};

use super::detector::Partitions;
use crate::check::{and_more, could_be_buffered};
use crate::ids::COLLECTIVE;
use crate::lane::LaneState;
use crate::protocol::{Message, numbered};
use crate::request::{Phase, Posting, Work, flag};
use crate::{ANY, RequestId};

/// Near misses are sought among so many of a communicator's waiting messages.
const MESSAGES_SEARCHED: usize = 1000;

/// One thing that a rank waits for. A probe counts as a receive, and what is external only the program can complete.
#[derive(Clone, Copy)]
pub struct Need {
    pub lane: usize,
    pub work: Work,
    pub id: RequestId,
    pub posting: Posting,
}

/// Whether the program knows a context's messages only as steps of one of its calls.
fn is_hidden(state: &LaneState, context: u32) -> bool {
    context & COLLECTIVE != 0 || state.contexts.is_internal(context)
}

fn involving(state: &LaneState, posting: &Posting, before: String, after: String) -> Operation {
    let (peer, rank) = (posting.peer, posting.key.source());
    let offset = state.contexts.members(posting.context).and_then(|members| {
        let (size, own) = (i64::from(members.addressed.size()), members.addressed.rank_of(state.peers.me)?);
        let ahead = (i64::from(rank) - i64::from(own)).rem_euclid(size);
        Some(if ahead > size / 2 { ahead - size } else { ahead })
    });
    let world_rank = Some(peer).filter(|&peer| peer != rank && peer < state.job.size);
    match peer {
        ANY => Operation::plain(format!("{before}any rank{after}")),
        _ => Operation { before, peer: Some(Partner { rank, world_rank, offset }), after },
    }
}

/// `partitions` are those of a partitioned send's own request.
pub fn operation(state: &LaneState, need: &Need, partitions: Option<&Partitions>) -> Operation {
    let posting = partitions.map_or(&need.posting, |it| &it.to);
    let partitioned = state.contexts.partitioned_tag(posting.context);
    let comm = state.contexts.name(posting.context);
    let with = format!(" with {} on {comm}", numbered("tag", partitioned.unwrap_or(posting.key.tag())));
    if let Some(Partitions { is_ready, .. }) = partitions {
        let mut missing = is_ready.iter().positions(|it| !it.load(Ordering::Relaxed));
        let (first, more) = (missing.next().unwrap_or_default(), and_more(missing.count()));
        return involving(
            state,
            posting,
            format!("MPI_Pready on partition {first}{more} of its send to "),
            with,
        );
    }
    let (before, after) = match need.work {
        Work::External => return Operation::plain("MPI_Grequest_complete on a generalized request"),
        Work::Send if partitioned.is_some() => ("", format!(" to receive a partition{with}")),
        Work::Receive if partitioned.is_some() => ("", format!(" to send a partition{with}")),
        _ if is_hidden(state, posting.context) => ("", format!(" to take part, on {comm}")),
        Work::Send => ("", format!(" to receive {} bytes{with}", state.requests[need.id].buffer.len())),
        Work::Receive => ("a message from ", with),
    };
    involving(state, posting, before.to_owned(), after)
}

pub fn note(state: &mut LaneState, &Need { work, id, posting, .. }: &Need) -> Option<String> {
    let Posting { peer, key, context, session, .. } = Some(posting).filter(|_| work != Work::External)?;
    if state.departure(peer, session).is_some() {
        return Some(format!("rank {} has finalized", key.source()));
    } else if state.contexts.partitioned_tag(context).is_some() || is_hidden(state, context) {
        return None;
    } else if work == Work::Receive {
        return near_miss(state, &posting);
    }
    let is_checked = could_be_buffered(state, id);
    let (slot, link) = (state.requests.get(id)?, state.peers.known(peer)?);
    let text = if is_checked && link.ways.is_eager(slot.buffer.len()) {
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
    let miss = |context: u32, &Message { peer, key, .. }: &Message| {
        let (source, tag, comm) = (key.source(), key.tag(), || state.contexts.name(context));
        let fits = ([ANY, tag].contains(&wanted.key.tag()), [ANY, peer].contains(&wanted.peer));
        Some(match (fits, context == wanted.context) {
            ((false, true), true) => (0, format!("a message from that source is waiting, but has tag {tag}")),
            ((true, false), true) => {
                (1, format!("a message with that tag is waiting, but from rank {source}"))
            }
            ((true, true), false) => (2, format!("such a message is waiting, but on {}", comm())),
            _ => return None,
        })
    };
    let misses = state.contexts.iter().filter(|&(id, _)| !is_hidden(state, id)).flat_map(|(id, context)| {
        context.queues[0].unexpected.iter().take(MESSAGES_SEARCHED).filter_map(move |it| miss(id, it.1))
    });
    misses.min_by_key(|&(distance, _)| distance).map(|(_, text)| format!("near miss: {text}"))
}
