//! `campion status`.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bootstrap::control::Channel;
use bootstrap::control::desk::{PREFIX, address};

use crate::{Error, Result, refuse};

/// A stopped job must not hold the asker up.
const READ_LIMIT: Duration = Duration::from_secs(20);

const WHERE: &str =
    "run this on the host of Campion's mpiexec, or on any host of a job that another launcher started";

/// What the ranks of one job are doing.
pub fn ask(arguments: &[OsString]) -> Result<String> {
    let pid = match arguments {
        [] => only_job()?,
        [word] if word.to_str().is_some_and(|word| word.parse::<u32>().is_ok()) => {
            word.to_string_lossy().parse().unwrap_or_default()
        }
        _ => refuse!("status takes the process id of one job, or nothing if only one is running"),
    };
    let answer = address(pid).and_then(|address| UnixStream::connect_addr(&address)).and_then(|stream| {
        stream.set_read_timeout(Some(READ_LIMIT))?;
        Channel::new(stream)?.receive::<String>()
    });
    answer
        .map(|text| text + "\n")
        .map_err(|cause| Error(format!("process {pid} answers for no job of yours ({cause}); {WHERE}")))
}

fn only_job() -> Result<u32> {
    use std::os::unix::fs::MetadataExt;
    let sockets =
        std::fs::read("/proc/net/unix").map_err(|cause| Error(format!("cannot list sockets: {cause}")))?;
    let sockets = String::from_utf8_lossy(&sockets);
    let user = rustix::process::geteuid().as_raw();
    let is_own = |pid: &u32| std::fs::metadata(format!("/proc/{pid}")).is_ok_and(|it| it.uid() == user);
    let pids = sockets.lines().filter_map(|line| line.split_once(PREFIX)?.1.parse().ok()).filter(is_own);
    match Vec::from_iter(pids.collect::<std::collections::BTreeSet<u32>>())[..] {
        [] => refuse!("you have no job running here; {WHERE}"),
        [pid] => Ok(pid),
        ref several => refuse!("several jobs are running; name one of the process ids {several:?}"),
    }
}
