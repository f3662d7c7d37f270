//! Refines the hosts' clocks by the job's own messages, which are quicker than the launcher's.
//! Within what the soundings allow, a clock is put forward until no message arrives before it was sent.

use std::collections::{BTreeMap, HashMap};
use std::io;

use journal::Kind;

use crate::clock::Clock;
use crate::{Run, spool::Spool};

/// Past so many messages of which one end has been seen, only a sample is followed.
const MOST_UNPAIRED: usize = 200_000;
const MOST_ROUNDS: usize = 64;

/// By sending and receiving host, the shortest time that a message seems to have taken.
type Latencies = BTreeMap<(usize, usize), i64>;

pub fn refine(clocks: &mut [Clock], run: &Run, spool: &Spool) -> io::Result<()> {
    if clocks.iter().all(|clock| clock.error == 0) {
        return Ok(());
    }
    let latencies = measure(clocks, run, spool)?;
    let limit = 2 * clocks.iter().map(|clock| clock.error).max().unwrap_or(0);
    for _ in 0..MOST_ROUNDS {
        for (&(from, to), latency) in &latencies {
            clocks[to].shift = clocks[to].shift.max(clocks[from].shift + 1 - latency).min(limit);
        }
    }
    Ok(())
}

fn measure(clocks: &[Clock], run: &Run, spool: &Spool) -> io::Result<Latencies> {
    let (mut latencies, mut unpaired, mut highest) = (Latencies::new(), HashMap::new(), u64::MAX);
    for (rank, contents) in spool.journals() {
        let here = run.ranks[rank].host;
        spool.each_record(rank, |record| {
            let there = run.peer(&contents, record.peer).map_or(here, |peer| run.ranks[peer].host);
            if record.is(Kind::Call) || there == here || record.value > highest {
                return Ok(());
            }
            let (time, is_sent) = (clocks[here].align(record.time), record.is(Kind::Sent));
            if let Some(other) = unpaired.remove(&(record.value, !is_sent)) {
                let (way, latency) =
                    if is_sent { ((here, there), other - time) } else { ((there, here), time - other) };
                // Anything earlier is two different messages with one number.
                if latency >= -(clocks[here].error + clocks[there].error) {
                    latencies
                        .entry(way)
                        .and_modify(|least| *least = i64::min(latency, *least))
                        .or_insert(latency);
                }
            } else if unpaired.insert((record.value, is_sent), time).is_none()
                && unpaired.len() > MOST_UNPAIRED
            {
                highest /= 2;
                unpaired.retain(|&(number, _), _| number <= highest);
            }
            Ok(())
        })?;
    }
    Ok(latencies)
}
