//! Reductions in which each rank computes a part of the result, in pieces that stay in cache.

use std::ops::Range;

use datatype::{Elements, Room, Scratch};

use super::operands::{Operands, Shares, merge, settle};
use super::short::{self, fold, fold_depth};
use crate::channel::{Window, exchange_with_all, ring};
use crate::movement::collect;
use crate::pipeline::{PIECE, pieces};
use crate::plan::{Halving, Part};
use crate::{Channel, Plan};

/// Among up to this many ranks of one host, small pieces go through shared memory with no handshake, and are
/// merged from there.
pub(super) const SEVERAL: usize = 9;
/// Up to this many ranks that lie alike send their operands straight to the rank that combines them.
const FEW: usize = 16;

pub(super) fn is_direct(plan: &Plan) -> bool {
    plan.is_uniform && plan.size <= FEW
}

fn piece_size(plan: &Plan) -> usize {
    match plan.size {
        ..=5 if plan.one_host => 64 << 10,
        ..=SEVERAL if plan.one_host => 48 << 10,
        _ => PIECE,
    }
}

fn elements_in(bytes: usize, data: &Elements) -> usize {
    (bytes / data.datatype().size()).max(1)
}

/// Piece `index` of `range`. It is empty beyond the end.
fn piece_of(range: Range<usize>, index: usize, piece: usize) -> Range<usize> {
    range.end.min(range.start + index * piece)..range.end.min(range.start + (index + 1) * piece)
}

/// The direct algorithm: each rank's share of the vector is cut into pieces, and round `i` reduces the
/// `i`th piece of every share.
struct Direct<'a, F> {
    operands: &'a Operands,
    share: F,
    piece: usize,
    rounds: usize,
    stack: Elements,
}

impl<'a, F: Fn(usize) -> Range<usize>> Direct<'a, F> {
    fn new(plan: &Plan, operands: &'a Operands, room: &'a mut Room, share: F) -> Self {
        let longest = (0..plan.size).map(|rank| share(rank).len()).max().unwrap_or(0);
        let bytes = piece_size(plan);
        // Two divisions are much of a short reduction's time.
        let size = operands.input.datatype().size();
        let piece = if longest * size <= bytes { longest } else { (bytes / size).max(1) };
        let rounds = if piece == longest { 1 } else { longest.div_ceil(piece) };
        let stack = room.hold(piece * fold_depth(plan.size), operands.input.datatype());
        Self { operands, share, piece, rounds, stack }
    }

    fn piece(&self, rank: usize, round: usize) -> Range<usize> {
        piece_of((self.share)(rank), round, self.piece)
    }

    /// Leaves this rank's piece of the result in `output`.
    async fn round<C: Channel>(&self, channel: &C, round: usize, output: Elements) {
        let (plan, Operands { input, op, .. }) = (channel.plan(), self.operands);
        let mut window = Window::new(channel);
        for peer in (1..plan.size).map(|distance| ring(plan.rank, distance, plan.size).0) {
            window.send(peer, &input.buffer_of(self.piece(peer, round)));
        }
        if output.count() > 0 {
            let mine = Operands { input: input.part(self.piece(plan.rank, round)), output, op: op.clone() };
            fold(channel, &plan.by_rank, 0..plan.size, &mine, &self.stack).await;
        }
        window.finish().await;
    }
}

fn evenly(count: usize, size: usize) -> impl Fn(usize) -> Range<usize> {
    move |index| Part { index, of: size }.within(count)
}

/// Leaves each owner's part of the result where it belongs in `work`, which is as long as the input.
async fn halve<'a, C: Channel>(channel: &'a C, operands: &Operands, work: &Elements) -> &'a Halving {
    let Operands { input, op, .. } = operands;
    let halving = channel.plan().halving_for(op, input);
    let (count, piece) = (input.count(), elements_in(PIECE, input).min(input.count()));
    let scratch = Scratch::new(piece, input.datatype());
    let mut window = Window::new(channel);
    let mut near = input;
    for step in &halving.steps {
        let parts = step.gives.iter().chain(&step.keeps);
        let longest = parts.map(|(_, part)| part.within(count).len()).max().unwrap_or(0);
        for index in 0..longest.div_ceil(piece) {
            let kept = step.keeps.map_or(0..0, |(_, part)| piece_of(part.within(count), index, piece));
            let far = scratch.elements().part(0..kept.len());
            step.keeps.iter().for_each(|&(peer, _)| window.recv(peer, &far.buffer()));
            for &(peer, part) in &step.gives {
                window.make_room().await;
                window.send(peer, &near.buffer_of(piece_of(part.within(count), index, piece)));
            }
            window.finish().await;
            if !kept.is_empty() {
                merge(op, &near.part(kept.clone()), &far, step.far_is_left, &work.part(kept));
            }
        }
        near = work;
    }
    halving
}

/// Halves, and then moves the result from its owners to the ranks whose shares it is.
async fn halve_and_deliver<C: Channel>(
    channel: &C,
    operands: &Operands,
    share: impl Fn(usize) -> Range<usize>,
) {
    let (&Plan { rank, size, .. }, count) = (channel.plan(), operands.input.count());
    let scratch = Scratch::new(count, operands.input.datatype());
    let work = scratch.elements();
    let mut owned = vec![0..0; size];
    for (owner, part) in halve(channel, operands, work).await.parts() {
        owned[owner] = part.within(count);
    }
    let overlap = |owner: usize, receiver| {
        let (part, share) = (&owned[owner], share(receiver));
        part.start.clamp(share.start, share.end)..part.end.clamp(share.start, share.end)
    };
    let data = |peer| work.buffer_of(overlap(rank, peer));
    let into = |peer| {
        let (overlap, start) = (overlap(peer, rank), share(rank).start);
        operands.output.buffer_of(overlap.start - start..overlap.end - start)
    };
    exchange_with_all(channel, data, into, operands.output.size(), || channel.copy(&data(rank), &into(rank)))
        .await;
}

pub(super) async fn allreduce<C: Channel>(channel: &C, operands: &Operands) {
    let (plan, output) = (channel.plan(), &operands.output);
    if is_direct(plan) {
        let mut room = Room::new();
        let direct = Direct::new(plan, operands, &mut room, evenly(output.count(), plan.size));
        let longest = direct.piece * output.datatype().size();
        for round in 0..direct.rounds {
            let result = |rank| output.part(direct.piece(rank, round));
            direct.round(channel, round, result(plan.rank)).await;
            exchange_with_all(
                channel,
                |_| result(plan.rank).buffer(),
                |peer| result(peer).buffer(),
                longest,
                || (),
            )
            .await;
        }
        return;
    }
    let result = |part: Part| output.buffer_of(part.within(output.count()));
    let mut window = Window::new(channel);
    // The result spreads back the way that the operands came.
    for step in halve(channel, operands, output).await.steps.iter().rev() {
        step.keeps.iter().for_each(|&(peer, part)| window.send(peer, &result(part)));
        for &(peer, part) in &step.gives {
            window.make_room().await;
            window.recv(peer, &result(part));
        }
        window.finish().await;
    }
}

pub(super) async fn reduce<C: Channel>(channel: &C, operands: &Operands, root: usize) {
    let (plan, count) = (channel.plan(), operands.input.count());
    // Of two ranks, one packs while the other merges.
    if plan.one_host && plan.size == 2 {
        let piece = elements_in(piece_size(plan), &operands.input);
        for range in pieces(count, piece) {
            let output = operands.output.part(if plan.rank == root { range.clone() } else { 0..0 });
            let piece = Operands { input: operands.input.part(range), output, op: operands.op.clone() };
            short::reduce(channel, &piece, root).await;
        }
        return;
    }
    if !is_direct(plan) {
        return halve_and_deliver(channel, operands, |rank| if rank == root { 0..count } else { 0..0 }).await;
    }
    let mut room = Room::new();
    let direct = Direct::new(plan, operands, &mut room, evenly(count, plan.size));
    let scratch = Scratch::new(if plan.rank == root { 0 } else { direct.piece }, operands.input.datatype());
    for round in 0..direct.rounds {
        if plan.rank == root {
            let result = |rank| operands.output.part(direct.piece(rank, round));
            direct.round(channel, round, result(root)).await;
            collect(channel, 0..plan.size, |peer| result(peer).buffer()).await;
        } else {
            let result = scratch.elements().part(0..direct.piece(plan.rank, round).len());
            direct.round(channel, round, result.clone()).await;
            if result.count() > 0 {
                channel.send(root, &result.buffer()).await;
            }
        }
    }
}

pub(super) async fn reduce_scatter<C: Channel>(channel: &C, operands: &Operands, shares: &Shares) {
    let (plan, Operands { input, output, .. }) = (channel.plan(), operands);
    if !is_direct(plan) {
        return halve_and_deliver(channel, operands, |rank| shares.of(rank)).await;
    }
    // In place, the result lands on operands that are still to be sent, unless they are this rank's own.
    let mine = shares.of(plan.rank);
    let overlaps = input.is_at(output) && mine.start > 0;
    let (mut aside, mut room) = (Room::new(), Room::new());
    let result = &if overlaps { aside.like(output) } else { output.clone() };
    let direct = Direct::new(plan, operands, &mut room, |rank| shares.of(rank));
    for round in 0..direct.rounds {
        direct.round(channel, round, result.part(piece_of(0..mine.len(), round, direct.piece))).await;
    }
    settle(channel, result, output);
}
