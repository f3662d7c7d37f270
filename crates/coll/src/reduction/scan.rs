//! Prefix reductions, by Brent and Kung's two sweeps: fewer than two messages for each rank.
//!
//! A rank's *span* is the largest aligned power of two of ranks that ends with it. The sweep up gives each
//! rank the value of its span; the sweep down adds the value of everything before the span.

use datatype::{Elements, Room};

use super::operands::{Operands, settle};
use crate::channel::Window;
use crate::{Channel, Plan};

pub async fn scan<C: Channel>(channel: &C, operands: &Operands) {
    sweep(channel, operands, &operands.output, None).await;
    if channel.plan().rank == 0 {
        settle(channel, &operands.input, &operands.output);
    }
}

/// Rank 0's output is left alone.
pub async fn exscan<C: Channel>(channel: &C, operands: &Operands) {
    let mut room = Room::new();
    sweep(channel, operands, &room.like(&operands.input), Some(&operands.output)).await;
}

/// On every rank but the first, computes the prefix that includes the rank and the one that does not.
async fn sweep<C: Channel>(
    channel: &C,
    Operands { input, op, .. }: &Operands,
    inclusive: &Elements,
    exclusive: Option<&Elements>,
) {
    let &Plan { rank, size, .. } = channel.plan();
    if input.size() == 0 {
        return;
    }
    let levels = rank.trailing_ones();
    let span = 1 << levels;
    let mut room = Room::new();
    let earlier = room.like(input);
    let prepend = |first: bool| {
        op.combine(&earlier, if first { input } else { inclusive }, inclusive);
        match exclusive {
            Some(exclusive) if first => settle(channel, &earlier, exclusive),
            Some(exclusive) => op.combine(&earlier, exclusive, exclusive),
            None => {}
        }
    };
    for level in 0..levels {
        channel.recv(rank - (1 << level), &earlier.buffer()).await;
        prepend(level == 0);
    }
    if rank + span < size {
        channel.send(rank + span, &if levels == 0 { input } else { inclusive }.buffer()).await;
    }
    if rank >= span {
        channel.recv(rank - span, &earlier.buffer()).await;
        prepend(levels == 0);
    }
    let mut window = Window::new(channel);
    for later in (0..levels).rev().map(|level| rank + (1 << level)).filter(|&later| later < size) {
        window.send(later, &inclusive.buffer());
    }
    window.finish().await;
}
