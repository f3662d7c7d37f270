//! The time that ranks get after a signal.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::{Live, parent, send};

const STUBBORN: &str = r#"sh -c 'trap "" TERM INT; echo $$; exec sleep 99'"#;

/// Steps for a rank that waits for `signal`, and then takes longer to save than a failing job would wait.
fn saver(signal: Signal) -> String {
    format!("rank catch={} sleep=3 show", signal.as_raw())
}

#[test]
fn ranks_have_time_to_save() {
    let mut jobs = Vec::new();
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        // Rank 1 dies of the signal, and rank 0 is behind a wrapper that does.
        let job = format!("sh -c '{}; true' : rank pid sleep=99", saver(signal));
        for hosts in ["", "-launcher fork -hosts a,b"] {
            let live = Live::start(
                &format!("env --default-signal=HUP --ignore-signal=INT mpiexec {hosts} {job}"),
                2,
            );
            live.signal(signal);
            jobs.push((signal, live));
        }
    }
    for (signal, live) in jobs {
        let ran = live.end();
        assert!(ran.out.contains("0/2 app 0"), "{signal:?}: {}", ran.err);
        assert_eq!(
            (ran.status, ran.err.matches("waiting").count()),
            (128 + signal.as_raw(), 1),
            "{}",
            ran.err
        );
    }
}

#[test]
fn one_request_may_reach_every_process_and_the_launcher_twice() {
    // The remote command is a process of its own, as ssh is.
    let ssh = r#"CAMPION_SSH="bash -c 'mkfifo \$0; eval \"\$1 \$2\" <&0 >\$0 & exec cat \$0'""#;
    let mut live = Live::start(&format!("env {ssh} mpiexec -hosts a,b {}", saver(Signal::TERM)), 2);
    for &rank in &live.pids {
        [parent(parent(rank)), parent(rank), rank].into_iter().for_each(|pid| send(pid, Signal::TERM));
    }
    live.says("sent to host");
    live.says("waiting");
    live.signal(Signal::TERM);
    sleep(Duration::from_millis(2));
    live.signal(Signal::TERM);
    let ran = live.end();
    assert_eq!((ran.status, ran.out.matches("app 0").count(), &*ran.err), (143, 2, ""));
}

#[test]
fn ranks_that_save_see_others_leave() {
    let live =
        Live::start(&format!("mpiexec -launcher fork -hosts a,b rank catch={} 0:await=1", libc::SIGTERM), 2);
    live.signal(Signal::TERM);
    assert!(live.end().out.contains("0 saw 1 Exited"));
}

#[test]
fn a_second_signal_kills() {
    for (scheduler, span) in [("", "up to 60 seconds"), ("LSB_JOBID=7", "as long as the scheduler allows")] {
        let mut live = Live::start(&format!("env -i PATH=\"$PATH\" {scheduler} mpiexec -n 2 {STUBBORN}"), 2);
        live.signal(Signal::TERM);
        live.says("SIGTERM");
        live.says(span);
        live.signal(Signal::INT);
        let ran = live.end();
        assert_eq!((ran.status, &*ran.err), (143, ""));
    }
}

#[test]
fn the_wait_ends_at_its_limit_or_at_an_abort() {
    let aborter = format!("mpiexec rank catch={} abort=3 : {STUBBORN}", libc::SIGTERM);
    for (job, text) in
        [(format!("CAMPION_GRACE_SECONDS=1 mpiexec -n 2 {STUBBORN}"), "killing"), (aborter, "gave up")]
    {
        let live = Live::start(&format!("env {job}"), 2);
        live.signal(Signal::TERM);
        let ran = live.end();
        assert!(ran.status == 143 && ran.err.lines().last().unwrap().contains(text), "{}", ran.err);
    }
}
