//! A rank with no MPI above it, for the launcher's tests. Each argument is a step; `2:step` is for
//! rank 2 only.

use std::os::unix::process::CommandExt;
use std::process::{Command, exit};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use bootstrap::{Job, Report};
use node_table::State;

fn main() {
    let job = bootstrap::join().unwrap_or_else(|error| {
        eprintln!("{error}");
        exit(70)
    });
    job.launcher.sessions_open(true);
    for step in std::env::args().skip(1) {
        match step.split_once(':') {
            Some((rank, step)) if rank.parse() == Ok(job.rank) => take(&job, step),
            Some(_) => {}
            None => take(&job, &step),
        }
    }
    take(&job, "finalize");
}

fn take(job: &Job, step: &str) {
    let (verb, value) = step.split_once('=').unwrap_or((step, "0"));
    let (number, rank) = (value.parse::<u32>().unwrap(), job.rank);
    let myself = || Command::new(std::env::current_exe().unwrap());
    match verb {
        "show" => {
            let host = &job.host_name;
            let (local_rank, local_ranks) = (job.local_rank(), job.node_table.local_ranks().len());
            println!("{rank}/{} app {} local {local_rank}/{local_ranks} on {host}", job.size, job.appnum);
        }
        "cpus" => {
            println!(
                "{rank} {:?} {}",
                bootstrap::cpu_list(),
                if job.oversubscribed { "shared" } else { "own" }
            )
        }
        "pid" => println!("{}", std::process::id()),
        "secret" => println!("{} {:02x?}", job.id, job.secret),
        "addresses" => {
            job.launcher.publish_address(&rank.to_le_bytes()).unwrap();
            for other in 0..job.size {
                assert_eq!(until(|| job.launcher.address_of(other).unwrap()), other.to_le_bytes());
            }
        }
        "await" => {
            let state =
                until(|| Some(job.node_table.state(number)).filter(|&state| state > State::Finalized));
            println!("{rank} saw {number} {state:?}");
        }
        "await-finalized" => until(|| (job.node_table.state(number) == State::Finalized).then_some(())),
        "catch" => {
            let caught = Arc::new(AtomicBool::new(false));
            signal_hook::flag::register(number as i32, caught.clone()).unwrap();
            take(job, "pid");
            until(|| caught.load(Ordering::Relaxed).then(|| println!("got")));
        }
        "finalize" => {
            job.node_table.mark(rank, State::Finalized);
            job.launcher.announce(State::Finalized);
            job.launcher.sessions_open(false);
        }
        "warn" => job.launcher.report(Report::Warning("mind the gap".to_owned())),
        "child" => assert!(myself().arg("show").status().unwrap().success()),
        "abort" => job.launcher.abort(number as i32, "gave up"),
        "exit" => exit(number as i32),
        "kill" => panic!("{}", Command::new("sh").args(["-c", "kill -KILL $$"]).exec()),
        "sleep" => sleep(Duration::from_secs(number.into())),
        _ => panic!("there is no step {step}"),
    }
}

fn until<T>(mut found: impl FnMut() -> Option<T>) -> T {
    loop {
        match found() {
            Some(value) => return value,
            None => sleep(Duration::from_millis(2)),
        }
    }
}
