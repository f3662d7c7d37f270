use datatype::Buffer;

use crate::Channel;
use crate::channel::{exchange, ring};

/// Each node reports to its leader, the leaders disseminate, and each releases its node.
pub async fn barrier<C: Channel>(channel: &C) {
    let (tree, nothing) = (channel.plan().nearest(), Buffer::empty());
    if !tree.leads() {
        return exchange(channel, tree.leader(), &nothing, tree.leader(), &nothing).await;
    }
    for place in tree.followers() {
        channel.recv(tree.rank_at(place), &nothing).await;
    }
    let mut distance = 1;
    while distance < tree.nodes() {
        let (to, from) = ring(tree.node_index, distance, tree.nodes());
        exchange(channel, tree.leader_of(to), &nothing, tree.leader_of(from), &nothing).await;
        distance *= 2;
    }
    for place in tree.followers() {
        channel.send(tree.rank_at(place), &nothing).await;
    }
}
