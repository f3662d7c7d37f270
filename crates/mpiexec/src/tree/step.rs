//! The `srun` that starts many hosts' agents as one step, and tells where each can be dialled.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use bootstrap::control::frame::Decoder;
use bootstrap::seal::Recipient;
use rustix::pipe::{PipeFlags, pipe_with};

use super::door::{NOTICE, Notice};
use crate::protocol::{Door, Down, HostId, Order};
use crate::source::{BranchSource, Source};
use crate::system::{Child, Exit, Watch};
use crate::{reach, slurm};

/// How long srun gets to end by itself, so that Slurm records the step as completed. A silent host holds it up.
const PARTING: Duration = Duration::from_secs(7);

pub struct Step {
    srun: Option<Child>,
    /// Closing it dismisses the agents that nobody has dialled.
    input: Option<OwnedFd>,
    output: Option<UnixStream>,
    unread: Vec<u8>,
    recipient: Recipient,
    /// The hosts that have not been heard of, by name in lower case.
    awaited: HashMap<String, HostId>,
    part_by: Option<Instant>,
}

impl Step {
    pub fn start(hosts: &[(HostId, String)]) -> io::Result<Self> {
        let recipient = Recipient::new().map_err(io::Error::other)?;
        let ((their_input, input), (output, their_output)) =
            (pipe_with(PipeFlags::CLOEXEC)?, UnixStream::pair()?);
        output.set_nonblocking(true)?;
        let names: Vec<_> = hosts.iter().map(|(_, name)| name.as_str()).collect();
        let command = slurm::step_command(&names, reach::agent()?, &hex::encode(recipient.key));
        let srun =
            reach::start(&command, slurm::step_environment(), [their_input.as_fd(), their_output.as_fd()])?;
        let awaited = hosts.iter().map(|(host, name)| (name.to_ascii_lowercase(), *host)).collect();
        let (srun, input, output) = (Some(srun), Some(input), Some(output));
        Ok(Self { srun, input, output, unread: Vec::new(), recipient, awaited, part_by: None })
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>, place: usize) {
        self.output.iter().for_each(|output| watch.readable(output, BranchSource::Step(place)));
        watch.until(self.part_by);
    }

    /// What the hosts' parents are to be told.
    pub fn listen(&mut self) -> Vec<Down> {
        let read = self.output.as_mut().map(|output| output.read_to_end(&mut self.unread));
        if !read.is_some_and(|read| read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)) {
            self.output = None;
        }
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<u8> = self.unread.drain(..whole).collect();
        // Other lines are a prolog's.
        String::from_utf8_lossy(&lines).lines().filter_map(|line| self.hear(line)).collect()
    }

    fn hear(&mut self, line: &str) -> Option<Down> {
        let (names, door) = if let Some((_, failure)) = line.split_once(slurm::FAILURE) {
            let (name, status) = failure.split_once(' ')?;
            (vec![name.to_owned()], Err(reach::account("the agent", Exit::Status(status.parse().ok()?))))
        } else {
            let mut decoder = Decoder::default();
            decoder.feed(&hex::decode(line.split_once(NOTICE)?.1).ok()?);
            let Notice { names, address, password } = decoder.take().ok()??;
            (
                names.into(),
                self.recipient.open(&password).map(|password| Door { address, password }).map_err(|it| it.0),
            )
        };
        let host = names.iter().find_map(|name| self.awaited.remove(&name.to_ascii_lowercase()))?;
        Some(Down { host: Some(host), order: Order::Dial(door) })
    }

    /// If srun has ended, the hosts that are still awaited never come.
    pub fn reap(&mut self) -> Vec<Down> {
        let Some(exit) = self.srun.take_if(|srun| srun.has_ended()).map(Child::wait) else {
            return Vec::new();
        };
        let mut orders = self.listen();
        let fail = |(_, host)| Down { host: Some(host), order: Order::Dial(Err(exit.describe("srun"))) };
        orders.extend(self.awaited.drain().map(fail));
        orders
    }

    pub fn dismiss(&mut self) {
        self.input = None;
    }

    /// Says whether it is still to be waited for. `is_alone` once all links have closed.
    pub fn tick(&mut self, is_alone: bool) -> bool {
        if is_alone && self.input.is_none() {
            self.part_by.get_or_insert(Instant::now() + PARTING);
        }
        self.srun.is_some() && self.part_by.is_none_or(|moment| Instant::now() < moment)
    }
}
