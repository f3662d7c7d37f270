//! What `#[campion::test]` expands to.
//!
//! The test runs its own binary again as a launcher, so that the harness can capture the job's output. That
//! launcher runs the binary once for each rank.

use std::process::{Command, ExitCode, Termination};
use std::time::Duration;

use crate::{Comm, world};

/// Set for the launcher and its ranks.
const INSIDE: &str = "__CAMPION_TEST";

/// Runs `body`, which is the test at `path`, on `ranks` ranks.
pub fn test<T: Termination>(path: &str, ranks: usize, seconds: u64, body: fn(&Comm) -> T) {
    if std::env::var_os(INSIDE).is_none() {
        supervise(path);
    } else if bootstrap::is_launched() {
        be_rank(body);
    } else {
        let job = world::copies_of_this_program(ranks).unwrap().timeout(Duration::from_secs(seconds));
        std::process::exit(job.stdin(None).run().unwrap().status.into());
    }
}

fn supervise(path: &str) {
    assert!(!bootstrap::is_launched(), "this test starts its own ranks; run it with no launcher");
    let (_, name) = path.split_once("::").expect("a path starts with its crate");
    let mut launcher = Command::new(std::env::current_exe().unwrap());
    launcher.args([name, "--exact", "--include-ignored", "--nocapture", "--quiet"]).env(INSIDE, "1");
    let output = launcher.output().expect("the test binary can be run again");
    let stdout = String::from_utf8_lossy(&output.stdout);
    let banner = "running 1 test";
    stdout.lines().filter(|&line| !line.is_empty() && line != banner).for_each(|line| println!("{line}"));
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(stdout.contains(banner), "the harness knows no test named {name}");
    assert!(output.status.success(), "the job failed with {}", output.status);
}

fn be_rank<T: Termination>(body: fn(&Comm) -> T) -> ! {
    let world = world::init().unwrap();
    if std::thread::current().name() != Some("main") {
        // The harness's main thread only waits for this one.
        os::idle::ignore_main_thread();
    }
    if body(&world).report() != ExitCode::SUCCESS {
        world.abort(1, "the test returned an error");
    }
    drop(world);
    std::process::exit(0)
}
