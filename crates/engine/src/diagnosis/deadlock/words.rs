//! Puts what a rank waits for into words.

use std::sync::atomic::Ordering;

use itertools::Itertools;
use judge::{Operation, Partner};

use super::detector::Partitions;
use crate::check::{and_more, could_be_buffered};
use crate::lane::LaneState;
use crate::protocol::numbered;
use crate::request::{Phase, Posting, Work, flag};
use crate::{ANY, RequestId};

/// One thing that a rank waits for. A probe counts as a receive, and what is external only the program can complete.
#[derive(Clone, Copy)]
pub struct Need {
    pub lane: usize,
    pub work: Work,
    pub id: RequestId,
    pub posting: Posting,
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
pub fn operation(state: &LaneState, need: &Need, comm: &str, partitions: Option<&Partitions>) -> Operation {
    let posting = partitions.map_or(&need.posting, |it| &it.to);
    let partitioned = state.contexts.partitioned_tag(posting.context);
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
        _ if state.is_hidden(posting.context) => ("", format!(" to take part, on {comm}")),
        Work::Send => ("", format!(" to receive {} bytes{with}", state.requests[need.id].buffer.len())),
        Work::Receive => ("a message from ", with),
    };
    involving(state, posting, before.to_owned(), after)
}

pub fn note(state: &mut LaneState, &Need { work, id, posting, .. }: &Need) -> Option<String> {
    let Posting { peer, key, context, session, .. } = Some(posting).filter(|_| work != Work::External)?;
    if state.departure(peer, session).is_some() {
        let miss =
            state.near_miss(&posting).filter(|_| work == Work::Receive).map(|miss| format!("; {miss}"));
        return Some(format!("rank {} has finalized{}", key.source(), miss.unwrap_or_default()));
    } else if state.contexts.partitioned_tag(context).is_some() || state.is_hidden(context) {
        return None;
    } else if work == Work::Receive {
        return state.near_miss(&posting);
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
