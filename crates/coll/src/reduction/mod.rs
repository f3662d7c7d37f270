//! Reductions.
//!
//! Every algorithm for reduce, allreduce and reduce-scatter evaluates the same tree, so that neither the
//! choice among them nor the placement of ranks can change a bit of the result.

mod long;
mod operands;
mod scan;
mod short;
mod staged;

use datatype::{Elements, Room};

pub use operands::{Operands, Shares};
pub use scan::{exscan, scan};

use crate::movement::{bcast_in_node, scatter};
use crate::pipeline::{PIECE, UNANSWERED};
use crate::{Channel, Plan};
use operands::settle;

const SHORT: usize = 8 << 10;
/// Up to here, one of two ranks does better to send its whole operand than to share the work.
const ONE_WAY: usize = 128 << 10;

/// Whether the extra rounds that split the work among the ranks would cost more than they save.
#[inline]
fn is_short(plan: &Plan, input: &Elements) -> bool {
    let limit = match (plan.oversubscribed, long::is_direct(plan)) {
        (false, _) => SHORT,
        (true, true) => UNANSWERED,
        (true, false) => PIECE,
    };
    input.size() <= limit || input.count() == 1
}

pub async fn allreduce<C: Channel>(channel: &C, operands: &Operands) {
    let (plan, Operands { input, output, op }) = (channel.plan(), operands);
    if plan.size == 1 || input.size() == 0 {
        return settle(channel, input, output);
    }
    if staged::suits(plan, input, plan.size) {
        return Box::pin(staged::reduce(channel, operands, 0, |_| 0..input.count())).await;
    }
    if !is_short(plan, input) {
        // Boxed, so that a short reduction is a small future.
        return Box::pin(long::allreduce(channel, operands)).await;
    }
    let tree = plan.tree_for(op, input);
    if tree.node.len() == 1 {
        return short::double(channel, tree, op, input, output).await;
    }
    short::reduce_node(channel, tree, operands).await;
    short::double(channel, tree, op, output, output).await;
    bcast_in_node(channel, tree, &output.buffer()).await;
}

/// The output counts only at the root.
pub async fn reduce<C: Channel>(channel: &C, operands: &Operands, root: usize) {
    let (plan, input) = (channel.plan(), &operands.input);
    if plan.size == 1 {
        settle(channel, input, &operands.output);
    } else if plan.size == 2 && (1..=ONE_WAY).contains(&input.size()) {
        short::reduce_pair(channel, operands, root).await;
    } else if staged::suits(plan, input, 1) {
        Box::pin(staged::reduce(channel, operands, root, |rank| {
            0..if rank == root { input.count() } else { 0 }
        }))
        .await;
    } else if input.size() > 0 && is_short(plan, input) {
        short::reduce(channel, operands, root).await;
    } else if input.size() > 0 {
        Box::pin(long::reduce(channel, operands, root)).await;
    }
}

/// The input is the whole vector and the output this rank's share. In place, they start at one address.
pub async fn reduce_scatter<C: Channel>(channel: &C, operands: &Operands, shares: &Shares) {
    let (plan, Operands { input, output, op }) = (channel.plan(), operands);
    if plan.size == 1 || input.size() == 0 {
        return settle(channel, &input.part(shares.of(plan.rank)), output);
    }
    if plan.size > long::SEVERAL && staged::suits(plan, input, plan.size) {
        return Box::pin(staged::reduce(channel, operands, 0, |rank| shares.of(rank))).await;
    }
    if !is_short(plan, input) || plan.size == 2 || (long::is_direct(plan) && input.size() > SHORT) {
        return long::reduce_scatter(channel, operands, shares).await;
    }
    let mut room = Room::new();
    let result = room.hold(if plan.rank == 0 { input.count() } else { 0 }, input.datatype());
    let whole = Operands { input: input.clone(), output: result, op: op.clone() };
    short::reduce(channel, &whole, 0).await;
    let blocks = shares.blocks(&whole.output, if plan.rank == 0 { plan.size } else { 0 });
    scatter(channel, &blocks, Some(&output.buffer()), 0).await;
}
