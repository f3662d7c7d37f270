use std::ops::Range;

use datatype::{Buffer, Scratch};

use super::bcast_in_node;
use crate::channel::{Window, exchange_with_all, ring};
use crate::pipeline::{PIECE, Pipeline, is_worth_staging, pieces};
use crate::{Blocks, Channel, Plan};

/// Up to this many ranks of one host send straight to each other.
const FEW: usize = 4;
/// Shorter blocks cost less to copy than to answer.
const SHORTEST_STAGED: usize = 16 << 10;
/// Blocks up to this average length are worth copying into bundles.
const SHORT: usize = 2 << 10;

/// Also the `v` form. `mine` is absent in place.
pub async fn allgather<C: Channel>(channel: &C, mine: Option<&Buffer>, all: &Blocks) {
    let plan = channel.plan();
    let own = all.get(plan.rank);
    let average = || all.common_len().unwrap_or_else(|| total_len(all, plan.size) / plan.size);
    let is_bundled = (plan.size > FEW || !plan.one_host) && average() <= SHORT;
    let is_straight = plan.is_uniform && !is_bundled;
    // The original is sent where it can be, since the lines of a fresh copy would have to leave this core.
    let original = mine.filter(|mine| is_straight && mine.len() == own.len());
    let keep = |block: Option<&Buffer>| block.into_iter().for_each(|block| channel.copy(block, &own));
    keep(mine.filter(|_| original.is_none()));
    if is_straight
        && all.longest() > SHORTEST_STAGED
        && is_worth_staging(plan, all.longest().saturating_mul(plan.size))
    {
        Box::pin(from_stages(channel, original, all)).await;
    } else if is_straight {
        let data = |_| original.unwrap_or(&own).clone();
        exchange_with_all(channel, data, |peer| all.get(peer), all.longest(), || keep(original)).await;
    } else if is_bundled {
        in_bundles(channel, all).await;
    } else {
        around_a_ring(channel, all).await;
    }
}

fn total_len(all: &Blocks, size: usize) -> usize {
    (0..size).map(|peer| all.get(peer).len()).sum()
}

/// Each rank writes each piece of its block once, for all the others to read. `original` is not yet in `all`.
async fn from_stages<C: Channel>(channel: &C, original: Option<&Buffer>, all: &Blocks) {
    let &Plan { rank, size, .. } = channel.plan();
    let (own, whole) = (all.get(rank), total_len(all, size));
    let mut pipeline = Pipeline::new(channel, true);
    for range in pieces(all.longest(), PIECE) {
        let piece = |block: &Buffer| block.part(range.start.min(block.len())..range.end.min(block.len()));
        let turn = pipeline.next().await;
        let shown = turn.show(channel, &piece(original.unwrap_or(&own)));
        for (to, from) in (1..size).map(|distance| ring(rank, distance, size)) {
            turn.window.make_room().await;
            turn.window.send(to, &shown);
            turn.window.recv_piece(from, &piece(&all.get(from)), whole);
        }
        if original.is_some() {
            channel.copy(&shown, &piece(&own));
        }
    }
    pipeline.finish().await;
}

/// The ring visits the ranks of a host, a socket or a cache in a row, so each block enters each at most once.
async fn around_a_ring<C: Channel>(channel: &C, all: &Blocks) {
    let (tree, size) = (channel.plan().in_common_order(), channel.plan().size);
    let behind = |distance| tree.rank_at(ring(tree.place, distance, size).1);
    let mut window = Window::new(channel);
    for step in 1..size {
        window.swap(behind(size - 1), &all.get(behind(step - 1)), behind(1), &all.get(behind(step)));
        window.finish().await;
    }
}

/// Leaders collect their nodes' blocks, exchange them by Bruck's doubling, and broadcast them all.
async fn in_bundles<C: Channel>(channel: &C, all: &Blocks) {
    channel.demand_full_buffers();
    let (tree, size) = (channel.plan().in_common_order(), channel.plan().size);
    let block = |place| all.get(tree.rank_at(place));
    let common = all.common_len();
    let mut ends = Vec::new();
    if common.is_none() {
        ends.push(0);
        (0..size).for_each(|place| ends.push(ends[place] + block(place).len()));
    }
    let offset = |place: usize| common.map_or_else(|| ends[place], |len| place * len);

    let direct = match all {
        Blocks::Regular { all, each } if tree.is_in_rank_order() => Some(all.buffer_of(0..size * each)),
        _ => None,
    };
    let staged = direct.is_none();
    let scratch = Scratch::bytes(if staged { offset(size) } else { 0 });
    let packed = direct.unwrap_or_else(|| scratch.buffer());
    let places = |range: Range<usize>| packed.part(offset(range.start)..offset(range.end));

    let mut window = Window::new(channel);
    let follows_tiers = !tree.tiers.is_empty();
    if staged && (tree.leads() || follows_tiers) {
        channel.copy(&block(tree.place), &places(tree.place..tree.place + 1));
    }
    if follows_tiers {
        let (forks, parent) = tree.path_to(tree.leader());
        for fork in forks.iter().filter(|fork| tree.node.contains(&fork.far.start)) {
            window.recv(tree.rank_at(fork.far.start), &places(fork.far.clone()));
        }
        window.finish().await;
        parent
            .into_iter()
            .for_each(|parent| window.send(parent, &places(tree.forks[forks.len()].near.clone())));
    } else if tree.leads() {
        for place in tree.followers() {
            window.make_room().await;
            window.recv(tree.rank_at(place), &places(place..place + 1));
        }
    } else {
        window.send(tree.leader(), &block(tree.place));
    }
    window.finish().await;

    let (me, nodes) = (tree.node_index, tree.nodes());
    // The blocks of `count` nodes from `first` on, in two runs where they wrap around.
    let runs = |first: usize, count: usize| {
        let end = first + count;
        [first..end.min(nodes), 0..end.saturating_sub(nodes)]
            .map(|run| places(tree.node_start(run.start)..tree.node_start(run.end)))
    };
    let mut held = 1;
    while tree.leads() && held < nodes {
        let ((from, to), count) = (ring(me, held, nodes), held.min(nodes - held));
        runs(me, count).iter().for_each(|run| window.send(tree.leader_of(to), run));
        runs(from, count).iter().for_each(|run| window.recv(tree.leader_of(from), run));
        window.finish().await;
        held += count;
    }

    bcast_in_node(channel, channel.plan().nearest(), &packed).await;
    if staged {
        (0..size).for_each(|place| channel.copy(&places(place..place + 1), &block(place)));
    }
}
