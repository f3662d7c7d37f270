//! Reductions that move whole vectors, in as few rounds as can be.

use std::ops::Range;

use datatype::{Elements, Op, Room};
use smallvec::SmallVec;

use super::operands::{Operands, merge, merge_from, settle};
use crate::Channel;
use crate::channel::Window;
use crate::plan::{Fork, Tree};

/// One rank receives from this many as fast as a tree would.
const FEW: usize = 4;
/// On an oversubscribed host, one rank combines all operands up to this long. Past it the other cores should
/// help.
const FLAT: usize = 16 << 10;

/// The most values that [`fold`] holds while it evaluates a subtree of `leaves` ranks.
pub(super) fn fold_depth(leaves: usize) -> usize {
    leaves.ilog2() as usize + 1
}

/// Where one side of a subtree is, while [`fold`] works.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    /// This rank's own is used where it lies.
    Mine,
    /// Still to be received from this rank, which is put off until it can be merged as it comes.
    Due(usize),
    Stacked,
}

/// Evaluates the subtree `places` of one host here, from `mine` and a message from each other rank under it.
pub(super) async fn fold<C: Channel>(
    channel: &C,
    tree: &Tree,
    places: Range<usize>,
    Operands { input: mine, output, op }: &Operands,
    stack: &Elements,
) {
    let slot = |depth: usize| stack.part(depth * mine.count()..(depth + 1) * mine.count());
    let mut values = SmallVec::<[Value; 8]>::new();
    for (leaf, place) in places.clone().enumerate() {
        let mut right = if place == tree.place { Value::Mine } else { Value::Due(tree.rank_at(place)) };
        let last = place + 1 == places.end;
        for _ in 0..if last { values.len() } else { leaf.trailing_ones() as usize } {
            let (mut left, depth) = (values.pop().expect("a subtree has a left side"), values.len());
            if let (Value::Due(from), Value::Due(_)) = (left, right) {
                channel.recv(from, &slot(depth).buffer()).await;
                left = Value::Stacked;
            }
            let at = |value, depth| if value == Value::Mine { mine.clone() } else { slot(depth) };
            let (on_left, on_right) = (at(left, depth), at(right, depth + 1));
            let out = if last && depth == 0 { output.clone() } else { slot(depth) };
            let due = match (left, right) {
                (Value::Due(from), _) => Some((from, &on_right, &on_left, true)),
                (_, Value::Due(from)) => Some((from, &on_left, &on_right, false)),
                _ => None,
            };
            match due {
                Some((from, near, far, far_is_left)) => {
                    merge_from(channel, from, (op, near, &out), far, far_is_left).await
                }
                None => op.combine(&on_left, &on_right, &out),
            }
            right = Value::Stacked;
        }
        values.push(right);
    }
}

/// Merges the other side of each of `forks`, of which there is at least one, into the output.
pub(super) async fn climb<C: Channel>(channel: &C, tree: &Tree, forks: &[Fork], operands: &Operands) {
    let mut room = Room::new();
    let (far, mut near) = (room.like(&operands.input), &operands.input);
    for fork in forks {
        let terms = (&operands.op, near, &operands.output);
        merge_from(channel, tree.rank_at(fork.far.start), terms, &far, fork.far_is_left()).await;
        near = &operands.output;
    }
}

/// Leaves the value of `subtree`, whose ranks all call this, in the output of `root`.
async fn reduce_subtree<C: Channel>(
    channel: &C,
    tree: &Tree,
    subtree: Range<usize>,
    operands: &Operands,
    root: usize,
) {
    let (plan, input) = (channel.plan(), &operands.input);
    let mut room = Room::new();
    let on_one_host = plan.one_host || subtree == tree.node;
    if on_one_host && ((plan.oversubscribed && input.size() <= FLAT) || subtree.len() <= FEW) {
        if plan.rank != root {
            return channel.send(root, &input.buffer()).await;
        }
        let stack = room.hold(input.count() * fold_depth(subtree.len()), input.datatype());
        return fold(channel, tree, subtree, operands, &stack).await;
    }
    let (forks, parent) = tree.path_to(root);
    let forks = &forks[..forks.partition_point(|fork| subtree.contains(&fork.far.start))];
    match parent.filter(|_| plan.rank != root) {
        None => climb(channel, tree, forks, operands).await,
        Some(parent) if forks.is_empty() => channel.send(parent, &input.buffer()).await,
        Some(parent) => {
            let partial = Operands { output: room.like(input), ..operands.clone() };
            climb(channel, tree, forks, &partial).await;
            channel.send(parent, &partial.output.buffer()).await;
        }
    }
}

pub(super) async fn reduce<C: Channel>(channel: &C, operands: &Operands, root: usize) {
    let tree = channel.plan().tree_for(&operands.op, &operands.input);
    reduce_subtree(channel, tree, 0..tree.size(), operands, root).await;
}

/// As `reduce`, for two ranks, who need no tree.
#[inline(always)]
pub(super) async fn reduce_pair<C: Channel>(channel: &C, operands: &Operands, root: usize) {
    let Operands { input, output, op } = operands;
    if channel.plan().rank != root {
        return channel.send(root, &input.buffer()).await;
    }
    let mut room = Room::new();
    merge_from(channel, 1 - root, (op, input, output), &room.like(input), root == 1).await;
}

/// Leaves each node's value in its leader's output.
pub(super) async fn reduce_node<C: Channel>(channel: &C, tree: &Tree, operands: &Operands) {
    reduce_subtree(channel, tree, tree.node.clone(), operands, tree.leader()).await;
}

/// Takes the leaders from their nodes' values to the whole tree's. Other ranks pass straight through.
pub(super) async fn double<C: Channel>(
    channel: &C,
    tree: &Tree,
    op: &Op,
    input: &Elements,
    output: &Elements,
) {
    let mut room = Room::new();
    let (far, mut near) = (room.like(input), input);
    for round in &tree.doubling {
        if let (&[peer], []) = (&round.to[..], &round.relay[..]) {
            let sending = channel.send(peer, &near.buffer());
            channel.recv(round.from, &far.buffer()).await;
            sending.await;
        } else {
            let mut window = Window::new(channel);
            round.to.iter().for_each(|&peer| window.send(peer, &near.buffer()));
            channel.recv(round.from, &far.buffer()).await;
            round.relay.iter().for_each(|&peer| window.send(peer, &far.buffer()));
            window.finish().await;
        }
        merge(op, near, &far, round.far_is_left, output);
        near = output;
    }
    settle(channel, near, output);
}
