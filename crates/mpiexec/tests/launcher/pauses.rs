//! Pauses that must not end a job.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::{Live, await_state, parent, run, send};

/// Two ranks on two hosts, which run until `finish`.
fn start(variables: &str, flags: &str) -> Live {
    let job = format!("mpiexec {flags} -launcher fork -hosts a,b rank catch={}", libc::SIGUSR1);
    Live::start(&format!("env {variables} {job}"), 2)
}

#[track_caller]
fn finish(live: Live) {
    live.signal(Signal::USR1);
    assert_eq!(live.end().lines(), ["got", "got"]);
}

/// The jobs share one pause, to be quick.
#[test]
fn a_job_outlasts_a_pause_of_any_part() {
    let [launcher, mut agent, rank] = ["", "", ""].map(|flags| start("", flags));
    // A pause of everything counts against nobody, however short the limit.
    let whole = start("", "--survive");
    let mut paused = vec![launcher.id(), parent(agent.pids[0]), rank.pids[0], whole.id()];
    paused.extend(whole.pids.iter().flat_map(|&pid| [pid, parent(pid)]));
    paused.iter().for_each(|&pid| send(pid, Signal::STOP));
    sleep(Duration::from_secs(11));
    agent.says("has been silent");
    for &pid in &paused {
        send(pid, Signal::CONT);
        sleep(Duration::from_millis(50));
    }
    agent.says("answers now");
    [launcher, agent, rank, whole].into_iter().for_each(finish);
}

#[test]
fn a_job_that_is_killed_does_not_wait_for_a_silent_host() {
    let job = "env CAMPION_HOST_TIMEOUT=1M mpiexec -launcher fork -hosts a,b rank pid sleep=99";
    let live = Live::start(job, 2);
    send(parent(live.pids[0]), Signal::STOP);
    await_state(parent(live.pids[0]), "T");
    send(live.pids[1], Signal::KILL);
    live.end().failed(137, &["SIGKILL"]);
}

#[test]
fn an_agent_that_is_cut_off_for_good_ends_its_ranks() {
    let live = start("CAMPION_HOST_TIMEOUT=2", "");
    live.signal(Signal::STOP);
    live.pids.iter().for_each(|&pid| await_state(pid, "ZX"));
    live.signal(Signal::CONT);
    let ran = live.end();
    assert!(ran.status == 1 && ran.err.contains("cut off from mpiexec"), "{}", ran.err);
}

#[test]
fn ssh_is_told_to_bear_pauses() {
    let ran = run(
        r#"printf '#!/bin/sh\necho "$@" >&2' >ssh; chmod +x ssh; CAMPION_SSH=./ssh mpiexec -host a true"#,
    );
    assert!(ran.err.contains("-oServerAliveInterval=0 -oConnectTimeout=1800 a "), "{}", ran.err);
}
