use datatype::Buffer;

use crate::channel::Window;
use crate::plan::{Fan, Tree};
use crate::{Channel, Plan};

/// Up to this many bytes latency counts most, so the tree is wide. Beyond, bandwidth does, so it is binary.
const SHORT: usize = 8 << 10;
/// The piece in which a long message flows down the tree.
const SEGMENT: usize = 256 << 10;

fn radix(len: usize) -> usize {
    if len <= SHORT { 4 } else { 2 }
}

fn island_radix(plan: &Plan, len: usize) -> usize {
    if plan.crowded { usize::MAX } else { radix(len) }
}

/// The data crosses the network once for each host other than the root's.
pub async fn bcast<C: Channel>(channel: &C, data: &Buffer, root: usize) {
    let (plan, len) = (channel.plan(), data.len());
    match plan.size {
        _ if len == 0 => return,
        2 if plan.rank == root => return channel.send(1 - root, data).await,
        2 => return channel.recv(root, data).await,
        _ => {}
    }
    let fan = Fan::from_root(plan.nearest(), root, radix(len), island_radix(plan, len));
    flow(channel, &fan, data, if plan.prefers_flat() { len } else { SEGMENT }).await;
}

/// Gives each leader's `data` to the rest of its island.
pub(crate) async fn bcast_in_island<C: Channel>(channel: &C, tree: &Tree, data: &Buffer) {
    flow(channel, &Fan::from_leader(tree, island_radix(channel.plan(), data.len())), data, data.len()).await;
}

async fn flow<C: Channel>(channel: &C, fan: &Fan<'_>, data: &Buffer, segment: usize) {
    let parent = fan.parent();
    let mut window = Window::new(channel);
    if data.len() <= segment {
        if let Some(parent) = parent.filter(|_| !data.is_empty()) {
            channel.recv(parent, data).await;
        }
        pass_on(&mut window, fan, data).await;
        return window.finish().await;
    }
    let piece = |start: usize| data.part(start..data.len().min(start + segment));
    let fetch =
        |start| parent.filter(|_| start < data.len()).map(|parent| channel.post(parent, &piece(start)));
    let (mut start, mut arriving) = (0, fetch(0));
    while start < data.len() {
        if let Some(transfer) = std::mem::replace(&mut arriving, fetch(start + segment)) {
            transfer.await;
        }
        pass_on(&mut window, fan, &piece(start)).await;
        start += segment;
    }
    window.finish().await;
}

async fn pass_on<C: Channel>(window: &mut Window<'_, C>, fan: &Fan<'_>, data: &Buffer) {
    for child in fan.children() {
        window.make_room().await;
        window.send(child, data);
    }
}
