//! At a fence, and when a window is freed, each rank is told of the accesses to its part, and judges them.

use datatype::Operator;
use engine::check::Mistake;
use engine::{Comm, Result};
use rustc_hash::FxHashMap;

use super::access::{Access, Effect, Epoch, Letter};
use super::conflicts::{Made, Order};
use super::ledger::{Change, Period};
use super::stores::Watch;
use crate::report::report;

fn decode<T>(lists: Vec<Vec<u8>>) -> Vec<T>
where
    T: serde::de::DeserializeOwned,
{
    lists
        .iter()
        .map(|bytes| postcard::from_bytes(bytes).expect("a rank of this build has encoded it"))
        .collect()
}

fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("it has only plain data")
}

pub fn false_assertion(call: &str, name: &str, truth: &str) {
    report(Mistake::WindowAssertion, format!("{call} is given {name}, but {truth}"));
}

/// Collective. It does nothing more once a rank has left.
pub fn review(
    call: &'static str,
    comm: &Comm,
    period: &Period,
    letters: &[Letter],
    watch: &Watch,
) -> Result<()> {
    let mut letters: Vec<Letter> = decode(comm.alltoall_lists(call, letters.iter().map(encode).collect())?);
    pair_epochs(period, &mut letters);
    check_fences(comm.rank(), period, &letters);
    let stores = stores(period, &letters, watch);
    for (call, steps) in &period.storeless {
        if stores.iter().any(|store| steps.contains(&store.end.step)) {
            false_assertion(
                call,
                "MPI_MODE_NOSTORE",
                "this rank has changed its window since it was last synchronised",
            );
        }
    }
    let made =
        (0..).zip(&letters).flat_map(|(rank, letter)| letter.accesses.iter().map(move |it| (rank, it)));
    let order = Order::new(&letters, comm.size() != comm.engine().job().size);
    if let Some((since, fate)) = period.loss
        && let Some((rank, _)) =
            made.clone().find(|&made| !made.1.is_local && order.outlasts(made, comm.rank(), since))
    {
        report(Mistake::BufferFreed, format!("rank {rank} accesses this rank's window, whose memory {fate}"));
    }
    let conflicts = order.conflicts(made.chain(stores.iter().map(|store| (comm.rank(), store))).collect());

    // Putting places into words is slow, so that waits for a conflict.
    let mut any = [i64::from(!conflicts.is_empty())];
    comm.allreduce_values(call, &mut any, Operator::Max)?;
    if any == [1] {
        let own: Vec<String> = period.sites.iter().map(|(call, place)| format!("{call}{place}")).collect();
        let sites: Vec<Vec<String>> = decode(comm.allgather_lists(call, encode(&own))?);
        conflicts.into_iter().for_each(|conflict| report_conflict(comm.rank(), period, conflict, &sites));
    }
    Ok(())
}

fn report_conflict(target: u32, period: &Period, [one, other]: [Made<'_>; 2], sites: &[Vec<String>]) {
    let words = |(rank, access): Made<'_>| match access.site.map(|site| &sites[rank as usize][site as usize])
    {
        None => format!("a store by rank {rank}"),
        Some(site) if access.is_local => format!("the buffer of rank {rank}'s {site}"),
        Some(site) => format!("rank {rank}'s {site}"),
    };
    let byte = one.1.bytes.hull().start.max(other.1.bytes.hull().start);
    // Setting first values with no barrier after them is so widespread that it does not fail the job.
    let is_setup = |(_, access): Made<'_>| access.site.is_none() && Some(access.end.step) == period.made_at;
    let (mistake, cause) = match one.1.effect.atomic.and(other.1.effect.atomic) {
        Some(_) => (Mistake::WindowConflict, "they differ in type or alignment, and nothing orders them"),
        None if one.1.digest.is_some()
            && (one.1.digest, &one.1.bytes) == (other.1.digest, &other.1.bytes) =>
        {
            (
                Mistake::WindowBenignConflict,
                "both write the same values, but the standard leaves the result undefined",
            )
        }
        None if is_setup(one) || is_setup(other) => {
            (Mistake::WindowSetup, "a barrier should follow a new window's first values")
        }
        None => (Mistake::WindowConflict, "nothing completes one before the other starts"),
    };
    let (one, other) = (words(one), words(other));
    let text =
        format!("{one} conflicts with {other} in rank {target}'s window, at or after byte {byte}: {cause}");
    report(mistake, text);
}

/// Gives each access after a start the number of the post that it went with.
fn pair_epochs(period: &Period, letters: &mut [Letter]) {
    let mut posts_for = FxHashMap::<u32, Vec<u32>>::default();
    for (number, post) in (0..).zip(&period.posts) {
        post.origins.iter().for_each(|&origin| posts_for.entry(origin).or_default().push(number));
    }
    for (rank, letter) in (0..).zip(letters) {
        let numbers = posts_for.remove(&rank).unwrap_or_default();
        let assertions = |number: u32| period.posts[number as usize].assertions;
        if numbers
            .iter()
            .zip(&letter.starts)
            .any(|(&number, &no_check)| assertions(number).no_check != no_check)
        {
            let truth = format!("only one of this rank's post and rank {rank}'s start has it");
            false_assertion("MPI_Win_post or MPI_Win_start", "MPI_MODE_NOCHECK", &truth);
        }
        letter.accesses.retain_mut(|access| {
            let (Epoch::Exposure(start), false) = (access.epoch, access.is_local) else { return true };
            let Some(&number) = numbers.get(start as usize) else {
                letter.is_incomplete = true;
                return false;
            };
            access.epoch = Epoch::Exposure(number);
            if access.effect.writes && assertions(number).no_put {
                false_assertion(
                    "MPI_Win_post",
                    "MPI_MODE_NOPUT",
                    &format!("rank {rank} then writes to this rank's window"),
                );
            }
            true
        });
    }
}

fn check_fences(rank: u32, period: &Period, letters: &[Letter]) {
    let (call, own) = ("MPI_Win_fence", letters[rank as usize].assertions);
    let refute = |is_asserted: bool, name, refutes: &dyn Fn(&Letter) -> bool, truth: &str| {
        let other = letters.iter().position(refutes).filter(|_| is_asserted);
        other.inspect(|other| false_assertion(call, name, &format!("rank {other} {truth}")));
    };
    let lacks = "does not give it, as all or none must";
    refute(own.no_precede, "MPI_MODE_NOPRECEDE", &|letter| !letter.assertions.no_precede, lacks);
    refute(own.no_succeed, "MPI_MODE_NOSUCCEED", &|letter| !letter.assertions.no_succeed, lacks);
    let is_put = |access: &Access| access.effect.writes && !access.is_local && access.epoch == Epoch::Fence;
    let writes = "then writes to this rank's window";
    refute(period.assertions.no_put, "MPI_MODE_NOPUT", &|letter| letter.accesses.iter().any(is_put), writes);
    if own.no_precede && period.has_operations {
        false_assertion(call, "MPI_MODE_NOPRECEDE", "it completes operations of this rank's");
    }
}

fn stores(period: &Period, letters: &[Letter], watch: &Watch) -> Vec<Access> {
    if letters.iter().any(|letter| letter.is_incomplete || letter.is_threaded) {
        return Vec::new();
    }
    let remote = letters.iter().flat_map(|letter| &letter.accesses).filter(|access| !access.is_local);
    let store = |(bytes, &Change { start, end, epoch, lock }): (Option<_>, &Change)| {
        let effect = Effect { writes: true, atomic: None };
        Some(Access {
            site: None,
            is_local: true,
            effect,
            bytes: bytes?,
            epoch,
            lock,
            start,
            end,
            values: None,
            digest: None,
        })
    };
    watch.stores(remote).into_iter().zip(&period.changes).filter_map(store).collect()
}
