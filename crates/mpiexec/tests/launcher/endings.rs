use rustix::process::Signal;

use crate::support::{Live, await_state, run};

#[test]
fn a_death_ends_the_job_and_is_named() {
    let rank = format!("rank 1 on {}", bootstrap::host_name());
    run("mpiexec -n 3 rank 1:kill sleep=99").failed(137, &[&rank, "SIGKILL"]);
    run("mpiexec -n 3 rank 1:exit=0 sleep=99").failed(1, &[&rank, "without calling MPI_Finalize"]);
    run("mpiexec rank sleep=99 : sh -c 'exit 9'").failed(9, &[&rank, "status 9"]);
    run("mpiexec -n 2 sh -c 'rank 1:exit=3 sleep=99; sleep 99'").failed(1, &[&rank, "without calling"]);
}

#[test]
fn an_abort_gives_one_message_and_its_code() {
    run("mpiexec -n 4 rank abort=7").failed(7, &["gave up"]);
    run("mpiexec --survive -n 2 rank 1:abort=256 sleep=99").failed(1, &["rank 1", "gave up"]);
    run("rank abort=7").failed(7, &["gave up"]);
}

#[test]
fn ranks_may_leave_early_and_the_first_failure_counts() {
    assert_eq!(run("mpiexec -n 2 rank 0:await=1").lines(), ["0 saw 1 Exited"]);
    let ran = run("mpiexec -n 2 rank finalize 1:exit=4 await=1 exit=5");
    assert_eq!((ran.status, &*ran.out, &*ran.err), (4, "0 saw 1 Exited\n", ""));
}

#[test]
fn survivors_go_on() {
    for flag in ["--survive", "--with-ft ulfm", "-disable-auto-cleanup"] {
        let ran = run(&format!("mpiexec {flag} -n 3 rank 1:kill await=1"));
        ran.failed(0, &["rank 1", "the others go on"]);
        assert_eq!(ran.lines(), ["0 saw 1 Failed", "2 saw 1 Failed"]);
    }
    assert_eq!(run("mpiexec --survive -n 2 rank kill").status, 137);
}

#[test]
fn a_timeout_ends_even_a_stubborn_job() {
    run("mpiexec --timeout 0.2 -n 2 sh -c 'trap \"\" TERM; sleep 99'").failed(124, &["timeout"]);
}

#[test]
fn nothing_outlives_an_interrupted_or_killed_launcher() {
    // `timeout` takes its program out of the job's process group.
    let job = "mpiexec -n 2 sh -c 'sleep 99 & echo $!; rank pid sleep=99; true' \
               : sh -c 'timeout 99 rank pid sleep=99; true'";
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::KILL, -1)] {
        let live = Live::start(job, 5);
        live.signal(signal);
        assert_eq!(live.end().status, status);
    }
}

#[test]
fn what_a_rank_leaves_behind_may_finish_its_work() {
    let work = "(while ((SECONDS < 3)); do :; done; echo saved >f) &>/dev/null &";
    assert_eq!(run(&format!("mpiexec bash -c '{work}' && cat f")).lines(), ["saved"]);
    let endless = "CAMPION_GRACE_SECONDS=1 mpiexec sh -c 'yes >/dev/null & echo $!'";
    for (job, name) in [("mpiexec sh -c 'sleep 99 & echo $!'", "sleep"), (endless, "yes")] {
        let ran = run(job);
        ran.failed(0, &["killing", name]);
        await_state(ran.out.trim().parse().unwrap(), "ZX");
    }
}

#[test]
fn user_signals_and_job_control_reach_the_ranks() {
    let live = Live::start(&format!("mpiexec -n 2 rank catch={}", libc::SIGUSR1), 2);
    live.signal(Signal::TSTP);
    live.pids.iter().for_each(|&pid| await_state(pid, "T"));
    await_state(live.id(), "T");
    live.signal(Signal::CONT);
    live.signal(Signal::USR1);
    assert_eq!(live.end().lines(), ["got", "got"]);
}

#[test]
fn one_host_uses_no_network_socket() {
    // Every socket of the launcher must be in the kernel's table of Unix sockets.
    let ran =
        run(r#"mpiexec sh -c 'for s in $(readlink /proc/$PPID/fd/* | sed -n "s/socket:.\(.*\)./\1/p"); do
        grep -qw $s /proc/net/unix && echo unix || echo other; done'"#);
    assert!(!ran.out.is_empty() && ran.lines().iter().all(|&kind| kind == "unix"), "{}", ran.out);
}
