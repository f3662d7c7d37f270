//! Long reductions on an oversubscribed host. No core is idle there, so the fewest copies and messages win:
//! each piece goes up the tree from stage to stage, and the ranks read the result from the stage at the top.

use std::ops::Range;

use datatype::{Elements, Scratch};

use super::operands::{Operands, settle};
use super::short::climb;
use crate::channel::ring;
use crate::pipeline::{PIECE, Pipeline, Turn, is_worth_staging, pieces};
use crate::{Channel, Plan};

/// With more ranks, the one at the top could have more work than its share of the cores.
const MOST_READERS: usize = 32;

#[inline]
pub(super) fn suits(plan: &Plan, input: &Elements, readers: usize) -> bool {
    plan.prefers_flat() && is_worth_staging(plan, input.size()) && readers <= MOST_READERS
}

/// Each rank's output gets the elements of the result that it has `wanted`.
pub(super) async fn reduce<C: Channel>(
    channel: &C,
    Operands { input, output, op }: &Operands,
    top: usize,
    wanted: impl Fn(usize) -> Range<usize>,
) {
    let (plan, datatype) = (channel.plan(), input.datatype());
    let (forks, parent) = plan.by_rank.path_to(top);
    let longest = (PIECE / datatype.size()).clamp(1, input.count());
    let peers = || (1..plan.size).map(|distance| ring(plan.rank, distance, plan.size).0);
    let (mut pipeline, mut aside) = (Pipeline::new(channel, true), [None, None]);
    for piece in pieces(input.count(), longest) {
        // The part of the piece that a rank wants, counted from `origin`.
        let share = |rank, origin: usize| {
            let wanted: Range<usize> = wanted(rank);
            let (start, end) = (piece.start.max(wanted.start), piece.end.min(wanted.end));
            if start < end { start - origin..end - origin } else { 0..0 }
        };
        let into = output.part(share(plan.rank, wanted(plan.rank).start));
        let Turn { window, stage, side } = pipeline.next().await;
        let mine = input.part(piece.clone());
        let is_kept = parent.is_none() && peers().all(|peer| share(peer, 0).is_empty());
        let value = match stage.and_then(|stage| stage.as_elements(piece.len(), datatype)) {
            _ if is_kept => into.clone(),
            Some(on_stage) => on_stage,
            None if forks.is_empty() => mine.clone(),
            None => aside[side]
                .get_or_insert_with(|| Scratch::new(longest, datatype))
                .elements()
                .part(0..piece.len()),
        };
        if forks.is_empty() {
            settle(channel, &mine, &value);
        } else {
            climb(
                channel,
                &plan.by_rank,
                forks,
                &Operands { input: mine, output: value.clone(), op: op.clone() },
            )
            .await;
        }
        if let Some(parent) = parent {
            window.send(parent, &value.buffer());
            window.recv_piece(top, &into.buffer(), output.size());
        } else {
            peers().for_each(|peer| window.send(peer, &value.buffer_of(share(peer, piece.start))));
            settle(channel, &value.part(share(top, piece.start)), &into);
        }
    }
    pipeline.finish().await;
}
