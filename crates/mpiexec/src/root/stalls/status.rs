//! `campion status`: the root's answer, which only its own user gets, and the command.

use std::ffi::OsString;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use bootstrap::control::{Channel, LOCATE, Member};

use super::{LOCATING, report};
use crate::root::Root;
use crate::root::desk::{PREFIX, address};
use crate::{Error, Result, refuse};

/// An asker that does not read must not hold the job up, nor a stopped launcher the asker.
const WRITE_LIMIT: Duration = Duration::from_millis(200);
const READ_LIMIT: Duration = Duration::from_secs(10);

impl Root {
    pub(in crate::root) fn admit_asker(&mut self) {
        let Some(Ok((stream, _))) = self.desk.listener.as_ref().map(UnixListener::accept) else { return };
        let Ok(asker) = stream.set_write_timeout(Some(WRITE_LIMIT)).and_then(|()| Channel::new(stream))
        else {
            return;
        };
        self.desk.askers.push(asker);
        if self.desk.due.is_none() {
            self.desk.due = Some(Instant::now() + LOCATING);
            self.inquire(LOCATE);
        }
    }

    pub(in crate::root) fn answer_askers(&mut self, now: Instant) {
        if self.desk.due.take_if(|due| *due <= now).is_none() {
            return;
        }
        let graph = self.graph(|_, heard| heard.waiting.inquiry == self.stalls.inquiry);
        let has_ended = |member: &Member| self.worlds[member.world as usize].ended[member.rank as usize];
        let others = graph.members().filter(|member| !graph.waits.contains_key(member));
        let (ended, running): (Vec<_>, Vec<_>) = others.partition(has_ended);
        let mut text = format!("job {}", std::process::id());
        for (members, state) in [(running, "not waiting in MPI"), (ended, "ended")] {
            if !members.is_empty() {
                text += &format!("\n  {}: {state}", report::ranks(&members));
            }
        }
        text += &report::states(&graph);
        for asker in self.desk.askers.drain(..) {
            let _ = asker.send(&text, &[]);
        }
    }
}

/// What the ranks of one job are doing.
pub fn ask(arguments: &[OsString]) -> Result<String> {
    let pid = match arguments {
        [] => only_job()?,
        [word] if word.to_str().is_some_and(|word| word.parse::<u32>().is_ok()) => {
            word.to_string_lossy().parse().unwrap_or_default()
        }
        _ => refuse!("status takes the process id of one mpiexec, or nothing if only one is running"),
    };
    let answer = address(pid).and_then(|address| UnixStream::connect_addr(&address)).and_then(|stream| {
        stream.set_read_timeout(Some(READ_LIMIT))?;
        Channel::new(stream)?.receive::<String>()
    });
    answer.map(|text| text + "\n").map_err(|cause| {
        Error(format!("process {pid} is no running mpiexec of yours ({cause}); run this on the host where the job was started"))
    })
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
        [] => refuse!("you have no mpiexec running on this host"),
        [pid] => Ok(pid),
        ref several => refuse!("several jobs are running; name one of the process ids {several:?}"),
    }
}
