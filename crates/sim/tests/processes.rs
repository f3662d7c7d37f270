//! Generated programs on real processes. Each job has seeds of its own.

use std::time::Duration;

use mpiexec::{Launch, Program};

const PROGRAMS: u64 = 8;

fn job(first_seed: u64, ranks: u32, threads: u32, settings: &[(&str, &str)]) {
    let numbers = [first_seed, PROGRAMS, threads.into()].map(|number| number.to_string());
    let program = Program::new(env!("CARGO_BIN_EXE_campion-sim")).args(["rank"]).args(numbers).ranks(ranks);
    let program = settings.iter().fold(program, |it, (name, value)| it.env(format!("CAMPION_{name}"), value));
    let outcome = Launch::new(program).timeout(Duration::from_secs(120)).run().unwrap();
    assert_eq!(
        outcome.status, 0,
        "{ranks} ranks of `campion-sim rank {first_seed} {PROGRAMS} {threads}`, {settings:?}"
    );
}

fn jobs(transport: &str, first_seed: u64) {
    let mut seeds = (first_seed..).step_by(PROGRAMS as usize);
    let mut run = |ranks, threads, setting| {
        let on_loopback = [("TRANSPORT", transport), ("TCP_INTERFACES", "lo"), setting];
        job(seeds.next().unwrap(), ranks, threads, &on_loopback);
    };
    for (way, ranks) in
        [("auto", 2), ("auto", 5), ("inline", 3), ("buffered", 2), ("pipelined", 3), ("direct", 2)]
    {
        run(ranks, 1, ("WAY", way));
    }
    run(3, 1, ("UNEXPECTED_BUDGET", "1000"));
    run(3, 1, ("SINGLE_COPY", "0"));
    run(3, 1, ("HELPER_THREAD", "0"));
    run(4, 1, ("SPIN_MICROSECONDS", "0"));
    run(2, 4, ("WAY", "auto"));
    run(3, 2, ("UNEXPECTED_BUDGET", "1000"));
}

#[test]
fn generated_programs_get_their_results() {
    jobs("auto", 0);
    jobs("tcp", 1000);
}
