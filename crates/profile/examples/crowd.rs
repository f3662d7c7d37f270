//! Writes the report of a made-up job of 1,024 ranks, whose figures `tests/browser/report.py` knows.
//!
//! The ranks form a 32 by 32 grid with wrapped edges, on 16 hosts. All wait for rank 700.

use std::collections::HashMap;

use bytemuck::Zeroable;
use campion_profile::{Collector, Rank, Run, Soundings, Wishes};
use journal::{Comm, Contents, Head, Name, Peer, Sums, Total};

const SIDE: u64 = 32;
const RANKS: u64 = SIDE * SIDE;
const LATE: u64 = 700;
const SECOND: u64 = 1_000_000_000;
const MIB: u64 = 1 << 20;
const MARKUP: &str = "</script><img src=x onerror=\"document.title='injected'\">&amp;";

fn journal_of(rank: u64) -> Contents {
    let (row, column, waited) = (rank / SIDE, rank % SIDE, if rank == LATE { 0 } else { 3 * SECOND });
    let sums = |count, time, bytes_sent, bytes_accessed| Sums {
        count,
        time,
        longest: time / count,
        bytes_sent,
        bytes_accessed,
    };
    let (exchange, reduction, put) =
        (sums(200, SECOND, 4 * MIB, 0), sums(100, waited, 0, 0), sums(10, SECOND / 2, 0, MIB));
    let peer = |rank| Peer { job: 1, rank, ..Peer::zeroed() };
    Contents {
        head: Head { ended: 10 * SECOND, busy: exchange.time + waited + put.time, ..Head::zeroed() },
        open_calls: Vec::new(),
        names: ["MPI_Sendrecv", "MPI_Allreduce", "MPI_Put"].map(Name::new).into(),
        sites: ["grid.c:41", "grid.c:57", MARKUP].map(Name::new).into(),
        comms: [(0, "MPI_COMM_WORLD", reduction), (1 + row, "row", exchange), (100 + column, MARKUP, put)]
            .map(|(key, name, sums)| Comm { key, sums, name: Name::new(name) })
            .into(),
        totals: (1..)
            .zip([exchange, reduction, put])
            .map(|(name, sums)| Total { sums, name, site: name })
            .collect(),
        peers: vec![
            Peer { messages: 200, bytes: 4 * MIB, ..peer(row * SIDE + (column + 1) % SIDE) },
            Peer { accessed: MIB, ..peer((rank + SIDE) % RANKS) },
            Peer { waited, ..peer(LATE) },
        ],
    }
}

fn main() -> Result<(), String> {
    let report = std::env::args_os().nth(1).ok_or("give the file to write")?;
    let mut collector = Collector::open(&Wishes { report: Some(report.into()), ..Wishes::default() })?;
    (0..RANKS).for_each(|rank| collector.add(rank as usize, &journal_of(rank).to_bytes()));
    let rank = |rank| Rank {
        name: format!("rank {rank}"),
        short_name: format!("{rank}"),
        host: rank / 64,
        death: None,
    };
    let run = Run {
        command: format!("./grid {MARKUP}"),
        cause: None,
        hosts: (0..16).map(|host| (format!("node{host}"), Soundings::default())).collect(),
        ranks: (0..RANKS as usize).map(rank).collect(),
        worlds: HashMap::from([(1, 0)]),
    };
    collector.finish(&run, || false).errors.pop().map_or(Ok(()), Err)
}
