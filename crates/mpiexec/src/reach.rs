//! The command that starts an agent on another host.

use std::ffi::OsString;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::system::{Child, Group, Image, Surroundings, find_program};
use crate::{Result, refuse};

/// The argument that makes `mpiexec` an agent.
pub const AGENT_FLAG: &str = "--agent";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reach {
    /// A command like ssh, which takes a host and a line for its shell.
    Shell(Vec<String>),
    Srun,
    /// Every "host" is a separate agent on this machine.
    Fork,
}

impl Reach {
    pub fn shell(command: &str) -> Result<Self> {
        match shlex::split(command) {
            Some(words) if !words.is_empty() => Ok(Self::Shell(words)),
            _ => refuse!("{command:?} is not a command; check its quotes"),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Shell(words) => &words[0],
            Self::Srun => "srun",
            Self::Fork => "the agent",
        }
    }

    /// Only this program's own path goes into the command. What the user typed travels on the link.
    fn command(&self, host: &str, start_limit: Duration) -> io::Result<Vec<OsString>> {
        let agent = std::env::current_exe()?.into_os_string();
        let mut command: Vec<OsString> = Vec::new();
        match self {
            Self::Shell(words) => {
                command.extend(words.iter().map(Into::into));
                if Path::new(&words[0]).ends_with("ssh") {
                    // The first value of an option counts, so the user's own come before these.
                    let timeout = format!("-oConnectTimeout={}", start_limit.as_secs());
                    // The link has heartbeats of its own; ssh's would end the job at a pause.
                    let no_beats = "-oServerAliveInterval=0";
                    command.extend(["-T", "-x", "-oBatchMode=yes", no_beats, &timeout].map(Into::into));
                }
                let quoted = shlex::bytes::try_quote(agent.as_bytes()).map_err(io::Error::other)?;
                command.extend([host.into(), OsString::from_vec(quoted.into_owned())]);
            }
            Self::Srun => {
                // One task that has all of the job's share of the node, and unaltered streams.
                let flags = "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none \
                             --mpi=none --unbuffered --quiet --export=ALL --input=all";
                command.extend(flags.split(' ').map(Into::into));
                command.extend([format!("--nodelist={host}").into(), agent]);
            }
            Self::Fork => command.push(agent),
        }
        command.push(AGENT_FLAG.into());
        Ok(command)
    }

    /// Starts the command with `link` as its input and output.
    pub fn start(&self, host: &str, start_limit: Duration, link: BorrowedFd<'_>) -> io::Result<Child> {
        let (command, here) = (self.command(host, start_limit)?, Path::new("."));
        let path = find_program(&command[0], &std::env::var_os("PATH").unwrap_or_default(), here);
        let path =
            path.ok_or_else(|| io::Error::other("it is not on PATH; install it or set CAMPION_SSH"))?;
        // These would narrow the step to one task's share, or alter its streams.
        let narrowing = ["SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_LABELIO"];
        let environment =
            std::env::vars_os().filter(|(name, _)| !narrowing.iter().any(|known| name == known));
        let streams = [link, link, rustix::stdio::stderr()];
        // It must outlast the signals that it has to pass on.
        let surroundings =
            Surroundings { variables: &[], streams, inherited: None, group: Group::Sheltered, cpus: None };
        Image::new(&path, &command, environment, here)?.spawn(&surroundings)
    }
}
