//! Running one command.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{read, retry_on_intr};
use rustix::pipe::{PipeFlags, pipe_with};

use super::post::PIECE;
use super::relay::Relay;
use crate::plan::is_named;
use crate::system::{Exit, Group, Image, KillOnExit, Surroundings};

/// Between looks at a command that has closed its output. Nearly always it is just ending.
const PAUSES: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(50)];
/// How long output may wait for more. Each piece costs the one collector an open and a close, which NFS makes slow.
const GATHERING: Duration = Duration::from_secs(1);
/// A command that saw these would take itself for one rank of many, and might leave the writing to rank 0.
const RANK_VARIABLES: [&str; 4] = ["PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_*"];

/// Passes on what the command writes to either stream, and gives `None` if its time is up. All that it has started
/// in its process group ends with it, or with this process.
pub fn run(
    text: &str,
    limit: Option<Duration>,
    relay: &Relay,
    mut pass: impl FnMut(usize, &[u8]),
) -> io::Result<Option<Exit>> {
    let shell = std::env::var_os("SHELL").filter(|it| !it.is_empty()).unwrap_or("/bin/sh".into());
    let words = [shell.clone(), "-c".into(), OsString::from(text)];
    let environment =
        std::env::vars_os().filter(|it| !RANK_VARIABLES.iter().any(|name| is_named(&it.0, name)));
    let image = Image::new(Path::new(&shell), &words, environment, Path::new("."))?;
    let (input, (out, its_out), (err, its_err)) =
        (File::open("/dev/null")?, pipe_with(PipeFlags::CLOEXEC)?, pipe_with(PipeFlags::CLOEXEC)?);
    let streams = [input.as_fd(), its_out.as_fd(), its_err.as_fd()];
    let surroundings =
        Surroundings { variables: &[], streams, inherited: None, group: Group::New, cpus: None };
    let child =
        image.spawn(&surroundings).map_err(|cause| io::Error::other(format!("{shell:?}: {cause}")))?;
    let killer = (KillOnExit::to_group(child.pid)?, relay.aim(child.pid));
    drop((its_out, its_err));

    let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
    let (mut open, mut pause, mut piece) = (vec![(0, out), (1, err)], PAUSES[0], vec![0; PIECE]);
    let (mut held, mut due) = ([Vec::<u8>::new(), Vec::new()], None::<Instant>);
    let mut flush = |held: &mut [Vec<u8>; 2]| {
        for (stream, bytes) in held.iter_mut().enumerate().filter(|it| !it.1.is_empty()) {
            pass(stream, bytes.as_slice());
            bytes.clear();
        }
    };
    while !open.is_empty() || !child.has_ended() {
        let now = Instant::now();
        let left = deadline.into_iter().chain(due).min().map(|it| it.saturating_duration_since(now));
        if deadline.is_some_and(|it| it <= now) {
            drop(killer);
            flush(&mut held);
            return Ok(None);
        } else if due.is_some_and(|it| it <= now) || held.iter().any(|it| it.len() == PIECE) {
            flush(&mut held);
            due = None;
        } else if open.is_empty() {
            std::thread::sleep(pause);
            pause = PAUSES[1].min(2 * pause);
        } else if let Some(place) = await_readable(&open, left)? {
            let (stream, pipe) = open.remove(place);
            let room = PIECE - held[stream].len();
            let len = retry_on_intr(|| read(&pipe, &mut piece[..room]))?;
            if len > 0 {
                held[stream].extend_from_slice(&piece[..len]);
                due = due.or_else(|| Some(Instant::now() + GATHERING));
                open.push((stream, pipe));
            }
        }
    }
    drop(killer);
    flush(&mut held);
    Ok(Some(child.wait()))
}

fn await_readable(pipes: &[(usize, OwnedFd)], limit: Option<Duration>) -> io::Result<Option<usize>> {
    let mut watched = Vec::from_iter(pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)));
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    retry_on_intr(|| poll(&mut watched, limit.as_ref()))?;
    Ok(watched.iter().position(|it| !it.revents().is_empty()))
}
