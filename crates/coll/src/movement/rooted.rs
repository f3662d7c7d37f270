//! Gather and scatter. Short equal blocks travel in bundles along the tree; all others go straight.

use std::ops::Range;

use datatype::{Buffer, Scratch};

use super::{block_of, blocks_of};
use crate::channel::Window;
use crate::plan::Tree;
use crate::{Blocks, Channel, Plan};

/// The longest block that is worth forwarding to save messages.
const SHORT: usize = 1 << 10;
/// With no more ranks than this, the root may as well talk to each.
const FEW: usize = 8;

/// The bytes in each block, if the blocks should travel in bundles.
fn bundled(plan: &Plan, all: &Blocks, mine: Option<&Buffer>, root: usize) -> Option<usize> {
    let common = all.common_len()?;
    let len = mine.filter(|_| plan.rank != root).map_or(common, Buffer::len);
    ((1..=SHORT).contains(&len) && plan.size > FEW && !plan.prefers_flat()).then_some(len)
}

/// The blocks of all ranks that this one speaks for, in the order of their places.
struct Bundle {
    scratch: Scratch,
    first: usize,
    len: usize,
}

impl Bundle {
    fn new(tree: &Tree, root: usize, len: usize) -> Self {
        let (forks, parent) = tree.path_to(root);
        let places = if parent.is_some() { tree.forks[forks.len()].near.clone() } else { 0..tree.size() };
        Self { scratch: Scratch::bytes(places.len() * len), first: places.start, len }
    }

    fn at(&self, place: usize) -> Buffer {
        block_of(&self.scratch.buffer(), place - self.first, self.len)
    }

    fn under(&self, subtree: &Range<usize>) -> Buffer {
        blocks_of(&self.scratch.buffer(), subtree.start - self.first..subtree.end - self.first, self.len)
    }
}

/// Receives the block of each of `peers` but this rank.
pub(crate) async fn collect<C: Channel>(channel: &C, peers: Range<usize>, block: impl Fn(usize) -> Buffer) {
    let mut window = Window::new(channel);
    for peer in peers.filter(|&peer| peer != channel.plan().rank) {
        window.make_room().await;
        window.recv(peer, &block(peer));
    }
    window.finish().await;
}

/// Sends each of `peers` but this rank its block.
pub(crate) async fn distribute<C: Channel>(
    channel: &C,
    peers: Range<usize>,
    block: impl Fn(usize) -> Buffer,
) {
    let mut window = Window::new(channel);
    for peer in peers.filter(|&peer| peer != channel.plan().rank) {
        window.make_room().await;
        window.send(peer, &block(peer));
    }
    window.finish().await;
}

/// `mine` is absent at a root that gathers in place. Away from the root, only the form of `all` counts.
pub async fn gather<C: Channel>(channel: &C, mine: Option<&Buffer>, all: &Blocks, root: usize) {
    let plan = channel.plan();
    if let (Some(mine), true) = (mine, plan.rank == root) {
        channel.copy(mine, &all.get(root));
    }
    let Some(len) = bundled(plan, all, mine, root) else {
        return match mine {
            _ if plan.rank == root => collect(channel, 0..plan.size, |peer| all.get(peer)).await,
            Some(mine) if !mine.is_empty() => channel.send(root, mine).await,
            _ => {}
        };
    };
    channel.demand_full_buffers();
    let tree = plan.in_common_order();
    let ((forks, parent), bundle) = (tree.path_to(root), Bundle::new(tree, root, len));
    let mut window = Window::new(channel);
    for fork in forks {
        window.recv(tree.rank_at(fork.far.start), &bundle.under(&fork.far));
    }
    window.finish().await;
    if let (Some(parent), Some(mine)) = (parent, mine) {
        channel.copy(mine, &bundle.at(tree.place));
        channel.send(parent, &bundle.scratch.buffer()).await;
    } else {
        for peer in (0..plan.size).filter(|&peer| peer != root) {
            channel.copy(&bundle.at(tree.place_of(peer)), &all.get(peer));
        }
    }
}

/// `mine` is absent at a root that scatters in place. Away from the root, only the form of `all` counts.
pub async fn scatter<C: Channel>(channel: &C, all: &Blocks, mine: Option<&Buffer>, root: usize) {
    let plan = channel.plan();
    if let (Some(mine), true) = (mine, plan.rank == root) {
        channel.copy(&all.get(root), mine);
    }
    let Some(len) = bundled(plan, all, mine, root) else {
        return match mine {
            _ if plan.rank == root => distribute(channel, 0..plan.size, |peer| all.get(peer)).await,
            Some(mine) if !mine.is_empty() => channel.recv(root, mine).await,
            _ => {}
        };
    };
    channel.demand_full_buffers();
    let tree = plan.in_common_order();
    let ((forks, parent), bundle) = (tree.path_to(root), Bundle::new(tree, root, len));
    if let (Some(parent), Some(mine)) = (parent, mine) {
        channel.recv(parent, &bundle.scratch.buffer()).await;
        channel.copy(&bundle.at(tree.place), mine);
    } else {
        for peer in (0..plan.size).filter(|&peer| peer != root) {
            channel.copy(&all.get(peer), &bundle.at(tree.place_of(peer)));
        }
    }
    let mut window = Window::new(channel);
    for fork in forks.iter().rev() {
        window.send(tree.rank_at(fork.far.start), &bundle.under(&fork.far));
    }
    window.finish().await;
}
