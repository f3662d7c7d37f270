use datatype::Buffer;

use crate::channel::Window;
use crate::pipeline::{PIECE, Pipeline, is_worth_staging, pieces};
use crate::plan::{Fan, Tree};
use crate::{Channel, Plan};

/// Up to this many bytes latency counts most, so the tree is wide. Beyond, bandwidth does, so it is binary.
const SHORT: usize = 8 << 10;
/// So many ranks of a host read a long message from one rank's stage.
const READERS: usize = 16;

fn radix(len: usize) -> usize {
    if len <= SHORT { 4 } else { 2 }
}

fn node_radix(plan: &Plan, len: usize) -> usize {
    match (plan.oversubscribed, is_worth_staging(plan, len)) {
        (true, _) => usize::MAX,
        (false, true) => READERS,
        (false, false) => radix(len),
    }
}

/// The data enters each host, socket and cache once, other than the root's.
pub async fn bcast<C: Channel>(channel: &C, data: &Buffer, root: usize) {
    let (plan, len) = (channel.plan(), data.len());
    match plan.size {
        _ if len == 0 => return,
        2 if plan.rank == root => return channel.send(1 - root, data).await,
        2 => return channel.recv(root, data).await,
        _ => {}
    }
    let fan = Fan::from_root(plan.nearest(), root, radix(len), node_radix(plan, len));
    flow(channel, &fan, data).await;
}

/// Gives each leader's `data` to the rest of its node.
pub(crate) async fn bcast_in_node<C: Channel>(channel: &C, tree: &Tree, data: &Buffer) {
    flow(channel, &Fan::from_leader(tree, node_radix(channel.plan(), data.len())), data).await;
}

async fn flow<C: Channel>(channel: &C, fan: &Fan<'_>, data: &Buffer) {
    let (plan, len) = (channel.plan(), data.len());
    if is_worth_staging(plan, len) || (len > PIECE && !plan.one_host) {
        // Boxed, so that a short broadcast is a small future.
        return Box::pin(flow_in_pieces(channel, fan, data)).await;
    }
    if let Some(parent) = fan.parent().filter(|_| !data.is_empty()) {
        channel.recv(parent, data).await;
    }
    let mut window = Window::new(channel);
    pass_on(&mut window, fan.far_children().chain(fan.near_children()), data).await;
    window.finish().await;
}

async fn flow_in_pieces<C: Channel>(channel: &C, fan: &Fan<'_>, data: &Buffer) {
    let is_leaf = fan.far_children().chain(fan.near_children()).next().is_none();
    let mut pieces = pieces(data.len(), PIECE).map(|range| data.part(range));
    let mut fetch_next = || {
        let piece = pieces.next()?;
        let fetch = |parent| {
            if is_leaf {
                channel.post_piece(parent, &piece, data.len())
            } else {
                channel.post(parent, &piece)
            }
        };
        Some((fan.parent().map(fetch), piece))
    };
    let (mut pipeline, mut next) = (Pipeline::new(channel, fan.near_children().count() > 1), fetch_next());
    while let Some((arriving, piece)) = std::mem::replace(&mut next, fetch_next()) {
        if let Some(transfer) = arriving {
            transfer.await;
        }
        let turn = pipeline.next().await;
        pass_on(turn.window, fan.far_children(), &piece).await;
        let shown = turn.show(channel, &piece);
        pass_on(turn.window, fan.near_children(), &shown).await;
    }
    pipeline.finish().await;
}

async fn pass_on<C: Channel>(
    window: &mut Window<'_, C>,
    children: impl Iterator<Item = usize>,
    data: &Buffer,
) {
    for child in children {
        window.make_room().await;
        window.send(child, data);
    }
}
