//! Collectives on intercommunicators, where each group gets the other group's data.
//!
//! Most pass through the first rank of each group, and use the ordinary algorithms within the groups.

use std::ops::Range;

use datatype::{Buffer, Elements, Scratch};

use crate::channel::{Window, exchange, ring};
use crate::movement::{collect, distribute};
use crate::{Blocks, Channel, Operands, Plan, Shares};

/// A rank's part in a rooted collective.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// This rank is the root.
    Here,
    /// Another rank of this group is, so this one has nothing to do.
    Beside,
    /// The root has this rank in the other group.
    Across(usize),
}

/// The peers of the remote group.
fn remote<C: Channel>(channel: &C) -> Range<usize> {
    channel.plan().size..channel.plan().size + channel.remote_size()
}

fn leads<C: Channel>(channel: &C) -> bool {
    channel.plan().rank == 0
}

/// Swaps messages between the first ranks of the two groups. Others pass straight through.
pub async fn swap<C: Channel>(channel: &C, data: &Buffer, into: &Buffer) {
    if leads(channel) {
        let other = remote(channel).start;
        exchange(channel, other, data, other, into).await;
    }
}

pub async fn barrier<C: Channel>(channel: &C) {
    crate::barrier(channel).await;
    swap(channel, &Buffer::empty(), &Buffer::empty()).await;
    crate::barrier(channel).await;
}

pub async fn bcast<C: Channel>(channel: &C, data: &Buffer, root: Root) {
    let first = remote(channel).start;
    match root {
        Root::Here => channel.send(first, data).await,
        Root::Beside => {}
        Root::Across(root) => {
            if leads(channel) {
                channel.recv(first + root, data).await;
            }
            crate::bcast(channel, data, 0).await;
        }
    }
}

pub async fn gather<C: Channel>(channel: &C, mine: &Buffer, all: &Blocks, root: Root) {
    let first = remote(channel).start;
    match root {
        Root::Here => collect(channel, remote(channel), |peer| all.get(peer - first)).await,
        Root::Across(root) if !mine.is_empty() => channel.send(first + root, mine).await,
        _ => {}
    }
}

pub async fn scatter<C: Channel>(channel: &C, all: &Blocks, mine: &Buffer, root: Root) {
    let first = remote(channel).start;
    match root {
        Root::Here => distribute(channel, remote(channel), |peer| all.get(peer - first)).await,
        Root::Across(root) if !mine.is_empty() => channel.recv(first + root, mine).await,
        _ => {}
    }
}

pub async fn allgather<C: Channel>(channel: &C, mine: &Buffer, all: &Blocks) {
    let first = remote(channel).start;
    let mut ends = vec![0];
    (0..channel.remote_size()).for_each(|index| ends.push(ends[index] + all.get(index).len()));
    let scratch = Scratch::bytes(ends[channel.remote_size()]);
    let packed = |index: usize| scratch.buffer().part(ends[index]..ends[index + 1]);

    let mut window = Window::new(channel);
    window.send(first, mine);
    if leads(channel) {
        collect(channel, remote(channel), |peer| packed(peer - first)).await;
    }
    window.finish().await;
    crate::bcast(channel, &scratch.buffer(), 0).await;
    (0..channel.remote_size()).for_each(|index| channel.copy(&packed(index), &all.get(index)));
}

pub async fn alltoall<C: Channel>(channel: &C, data: &Blocks, into: &Blocks) {
    let (&Plan { rank, size, .. }, remote_size) = (channel.plan(), channel.remote_size());
    let steps = size.max(remote_size);
    let mut window = Window::new(channel);
    for (to, from) in (0..steps).map(|distance| ring(rank, distance, steps)) {
        window.make_room().await;
        if from < remote_size {
            window.recv(size + from, &into.get(from));
        }
        if to < remote_size {
            window.send(size + to, &data.get(to));
        }
    }
    window.finish().await;
}

/// Room for a whole vector at the first rank, and for none elsewhere.
fn vector_at_leader<C: Channel>(channel: &C, like: &Elements) -> Scratch {
    Scratch::new(if leads(channel) { like.count() } else { 0 }, like.datatype())
}

async fn reduce_group<C: Channel>(channel: &C, operands: &Operands, into: &Scratch) {
    crate::reduce(channel, &Operands { output: into.elements().clone(), ..operands.clone() }, 0).await;
}

pub async fn reduce<C: Channel>(channel: &C, operands: &Operands, root: Root) {
    let first = remote(channel).start;
    match root {
        Root::Here => channel.recv(first, &operands.output.buffer()).await,
        Root::Beside => {}
        Root::Across(root) => {
            let ours = vector_at_leader(channel, &operands.input);
            reduce_group(channel, operands, &ours).await;
            if leads(channel) {
                channel.send(first + root, &ours.buffer()).await;
            }
        }
    }
}

pub async fn allreduce<C: Channel>(channel: &C, operands: &Operands) {
    let ours = vector_at_leader(channel, &operands.input);
    reduce_group(channel, operands, &ours).await;
    swap(channel, &ours.buffer(), &operands.output.buffer()).await;
    crate::bcast(channel, &operands.output.buffer(), 0).await;
}

/// `shares` splits the other group's result among this group.
pub async fn reduce_scatter<C: Channel>(channel: &C, operands: &Operands, shares: &Shares) {
    let ours = vector_at_leader(channel, &operands.input);
    let theirs = vector_at_leader(channel, &operands.input);
    reduce_group(channel, operands, &ours).await;
    swap(channel, &ours.buffer(), &theirs.buffer()).await;
    let blocks = shares.blocks(theirs.elements(), if leads(channel) { channel.plan().size } else { 0 });
    crate::scatter(channel, &blocks, Some(&operands.output.buffer()), 0).await;
}
