//! Processes that outlive the ranks, such as the `gzip` behind a redirection. They are killed with their
//! world, so the world lasts while they work.

use std::time::{Duration, Instant};

use os::Silence;
use rustix::process::{Pid, Signal, test_kill_process_group};

/// How long they may do nothing, and go on writing in a job that is being killed.
const LINGER: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

struct Process {
    name: String,
    /// Running, or waiting for a disk or a file server.
    is_busy: bool,
    ticks: u64,
}

struct GracePeriod {
    total: Silence,
    idle: Silence,
    ticks: u64,
    next_look: Instant,
    is_announced: bool,
}

#[derive(Default)]
pub struct Leftovers {
    grace: Option<GracePeriod>,
    /// What has outlived SIGTERM has caught it, and may be saving even while it sleeps.
    is_terminated: bool,
    is_killed: bool,
}

impl Leftovers {
    pub fn note_signal(&mut self, signal: Signal) {
        self.is_terminated |= signal == Signal::TERM;
        self.is_killed |= signal == Signal::KILL;
    }

    pub fn next_look(&self) -> Option<Instant> {
        self.grace.as_ref().map(|grace| grace.next_look)
    }

    /// For a group whose ranks have all ended. With `has_output`, something still holds their pipes.
    pub fn are_done(&mut self, group: Pid, has_output: bool, warn: impl FnOnce(String)) -> bool {
        if !has_output && (self.is_killed || test_kill_process_group(group).is_err()) {
            return true;
        }
        let now = Instant::now();
        let silence = || Silence::new(now, BETWEEN_LOOKS);
        let grace = self.grace.get_or_insert_with(|| GracePeriod {
            total: silence(),
            idle: silence(),
            ticks: 0,
            next_look: now + BETWEEN_LOOKS,
            is_announced: false,
        });
        if now < grace.next_look {
            return false;
        }
        grace.next_look = now + BETWEEN_LOOKS;
        let (processes, total) = (members(group), grace.total.look(now));
        let Some(Process { name, .. }) = processes.first().filter(|_| !self.is_killed) else {
            return !has_output || total >= LINGER;
        };
        let ticks = processes.iter().map(|process| process.ticks).sum();
        let has_run = std::mem::replace(&mut grace.ticks, ticks) != ticks;
        if has_run || self.is_terminated || processes.iter().any(|process| process.is_busy) {
            grace.idle = silence();
        }
        let (limit, idle) = (settings::GRACE_SECONDS.seconds(), grace.idle.look(now));
        let is_over = idle >= LINGER || total >= limit;
        if is_over {
            warn(format!("killing {name:?}, which a rank left behind; wait for it, or start it with setsid"));
        } else if total >= 2 * LINGER
            && !self.is_terminated
            && !std::mem::replace(&mut grace.is_announced, true)
        {
            let (seconds, setting) = (limit.as_secs(), settings::GRACE_SECONDS.name);
            warn(format!(
                "waiting up to {seconds} seconds for {name:?}, which a rank left behind (see {setting})"
            ));
        }
        is_over
    }
}

/// The live processes of a group, from the fields that proc_pid_stat(5) gives after the name.
fn members(group: Pid) -> Vec<Process> {
    let group = group.as_raw_pid().to_string();
    let read = |entry: std::fs::DirEntry| {
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = fields.split(' ').collect();
        let ticks = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
        let is_member = fields[2] == group && !matches!(fields[0], "Z" | "X");
        is_member.then(|| Process { name: name.to_owned(), is_busy: matches!(fields[0], "R" | "D"), ticks })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}
