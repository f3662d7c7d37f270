use datatype::Buffer;

use crate::Channel;
use crate::channel::{exchange, ring};
use crate::plan::Fan;

/// So many ranks report to one, unless each step costs a context switch.
const RADIX: usize = 8;

/// Each node reports to its leader, cache by cache; the leaders disseminate; and each releases its node.
pub async fn barrier<C: Channel>(channel: &C) {
    let (plan, nothing) = (channel.plan(), Buffer::empty());
    let tree = plan.nearest();
    if tree.node.len() == 1 {
        return disseminate(channel).await;
    }
    let fan = Fan::from_leader(tree, if plan.oversubscribed { usize::MAX } else { RADIX });
    for child in fan.near_children() {
        channel.recv(child, &nothing).await;
    }
    match fan.parent() {
        Some(parent) => exchange(channel, parent, &nothing, parent, &nothing).await,
        None => disseminate(channel).await,
    }
    for child in fan.near_children() {
        channel.send(child, &nothing).await;
    }
}

#[inline(always)]
async fn disseminate<C: Channel>(channel: &C) {
    let (tree, nothing) = (channel.plan().nearest(), Buffer::empty());
    let mut distance = 1;
    while distance < tree.nodes() {
        let (to, from) = ring(tree.node_index, distance, tree.nodes());
        exchange(channel, tree.leader_of(to), &nothing, tree.leader_of(from), &nothing).await;
        distance *= 2;
    }
}
