use datatype::{Buffer, Scratch};

use super::{block_of, blocks_of};
use crate::channel::{Window, exchange, exchange_with_all, ring};
use crate::{Blocks, Channel, Plan};

/// The longest block that is worth forwarding to save messages.
const SHORT: usize = 256;
/// The most ranks for which Bruck's logarithmic rounds do not pay for their copies.
const FEW: usize = 32;
/// The most that a rank holds aside, whether for its host or to work in place.
const STAGE: usize = 4 << 20;

/// Also the `v` and `w` forms.
pub async fn alltoall<C: Channel>(channel: &C, data: &Blocks, into: &Blocks) {
    send_blocks(channel, &|peer| data.get(peer), into).await;
}

async fn send_blocks<C: Channel>(channel: &C, data: &impl Fn(usize) -> Buffer, into: &Blocks) {
    let plan = channel.plan();
    match into.common_len().filter(|len| (1..=SHORT).contains(len)) {
        Some(len) if leaders_can_carry(plan, len) => {
            Box::pin(through_leaders(channel, data, into, len)).await
        }
        Some(len) if plan.size > FEW && !plan.prefers_flat() => by_bruck(channel, data, into, len).await,
        _ => {
            let keep_own = || channel.copy(&data(plan.rank), &into.get(plan.rank));
            exchange_with_all(channel, data, |peer| into.get(peer), into.longest(), keep_own).await;
        }
    }
}

/// Each block of `blocks` is sent, and replaced by the one that comes back.
pub async fn alltoall_in_place<C: Channel>(channel: &C, blocks: &Blocks) {
    let &Plan { rank, size, .. } = channel.plan();
    if let Some(len) = blocks.common_len().filter(|len| len * size <= STAGE) {
        let scratch = Scratch::bytes(len * size);
        let saved = scratch.buffer();
        (0..size).for_each(|peer| channel.copy(&blocks.get(peer), &block_of(&saved, peer, len)));
        return send_blocks(channel, &|peer| block_of(&saved, peer, len), blocks).await;
    }
    let scratch = Scratch::bytes(blocks.longest());
    // In each step, the ranks whose sum is the step's number pair up.
    for peer in (0..size).map(|step| ring(step, rank, size).1).filter(|&peer| peer != rank) {
        let block = blocks.get(peer);
        if !block.is_empty() {
            let saved = scratch.buffer().part(0..block.len());
            channel.copy(&block, &saved);
            exchange(channel, peer, &saved, peer, &block).await;
        }
    }
}

fn leaders_can_carry(plan: &Plan, len: usize) -> bool {
    let tree = plan.in_common_order();
    let largest = || (0..tree.nodes()).map(|node| tree.node_places(node).len()).max().unwrap_or(0);
    !plan.one_host && tree.nodes() < plan.size && 2 * largest() * plan.size * len <= STAGE
}

/// One message for each pair of hosts, and each block crosses the network once.
async fn through_leaders<C: Channel>(
    channel: &C,
    data: &impl Fn(usize) -> Buffer,
    into: &Blocks,
    len: usize,
) {
    channel.demand_full_buffers();
    let (tree, size) = (channel.plan().in_common_order(), channel.plan().size);
    // A row holds a rank's blocks in the order of their peers' places.
    let rows = if tree.leads() { tree.node.len() } else { 1 };
    let scratch = Scratch::bytes(2 * rows * size * len);
    let [first, second] = [0, 1].map(|half| block_of(&scratch.buffer(), half, rows * size * len));
    let row = |half: &Buffer, index| block_of(half, index, size * len);
    let cell = |half: &Buffer, index| block_of(half, index, len);
    (0..size).for_each(|place| channel.copy(&data(tree.rank_at(place)), &cell(&first, place)));

    if tree.leads() {
        let followers = || (1..rows).map(|index| (index, tree.rank_at(tree.place + index)));
        let mut window = Window::new(channel);
        for (index, follower) in followers() {
            window.make_room().await;
            window.recv(follower, &row(&first, index));
        }
        window.finish().await;
        // Transposed, the blocks for each host lie together, by receiver and then by sender.
        for (index, place) in (0..rows).flat_map(|index| (0..size).map(move |place| (index, place))) {
            channel.copy(&cell(&first, index * size + place), &cell(&second, place * rows + index));
        }
        let bundle = |half, node| blocks_of(half, tree.node_places(node), rows * len);
        channel.copy(&bundle(&second, tree.node_index), &bundle(&first, tree.node_index));
        for distance in 1..tree.nodes() {
            let (to, from) = ring(tree.node_index, distance, tree.nodes());
            window.make_room().await;
            window.recv(tree.leader_of(from), &bundle(&first, from));
            window.send(tree.leader_of(to), &bundle(&second, to));
        }
        window.finish().await;
        for (index, node) in (0..rows).flat_map(|index| (0..tree.nodes()).map(move |at| (index, at))) {
            let senders = tree.node_places(node);
            let arrived = block_of(&bundle(&first, node), index, senders.len() * len);
            channel.copy(&arrived, &blocks_of(&row(&second, index), senders, len));
        }
        for (index, follower) in followers() {
            window.make_room().await;
            window.send(follower, &row(&second, index));
        }
        window.finish().await;
    } else {
        exchange(channel, tree.leader(), &first, tree.leader(), &second).await;
    }
    (0..size).for_each(|place| channel.copy(&cell(&second, place), &into.get(tree.rank_at(place))));
}

/// A block that must travel `d` ranks onward moves by each power of two in `d`.
async fn by_bruck<C: Channel>(channel: &C, data: &impl Fn(usize) -> Buffer, into: &Blocks, len: usize) {
    channel.demand_full_buffers();
    let &Plan { rank, size, .. } = channel.plan();
    let scratch = Scratch::bytes(3 * size * len);
    let [held, leaving, arriving] = [0, 1, 2].map(|third| block_of(&scratch.buffer(), third, size * len));
    (0..size).for_each(|d| channel.copy(&data(ring(rank, d, size).0), &block_of(&held, d, len)));
    let mut hop = 1;
    while hop < size {
        // Each run of blocks that moves, as it lies in `held` and in a message.
        let runs = || {
            (hop..size).step_by(2 * hop).enumerate().map(|(index, start)| {
                let count = hop.min(size - start);
                (blocks_of(&held, start..start + count, len), index * hop..index * hop + count)
            })
        };
        let mut moving = 0;
        for (run, slots) in runs() {
            moving = slots.end;
            channel.copy(&run, &blocks_of(&leaving, slots, len));
        }
        let (to, from) = ring(rank, hop, size);
        let [message, answer] = [&leaving, &arriving].map(|buffer| blocks_of(buffer, 0..moving, len));
        exchange(channel, to, &message, from, &answer).await;
        runs().for_each(|(run, slots)| channel.copy(&blocks_of(&arriving, slots, len), &run));
        hop *= 2;
    }
    (0..size).for_each(|d| channel.copy(&block_of(&held, d, len), &into.get(ring(rank, d, size).1)));
}
