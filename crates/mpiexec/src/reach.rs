//! The command that starts an agent on another host.

use std::ffi::OsString;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::system::{Child, Exit, Group, Image, Surroundings, find_program};
use crate::{Result, refuse};

/// The argument that makes `mpiexec` an agent.
pub const AGENT_FLAG: &str = "--agent";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reach {
    /// A command like ssh, which takes a host and a line for its shell.
    Shell(Vec<String>),
    /// A scheduler's own such command, which passes on the environment and is run on the job's first host.
    Starter(Vec<String>),
    /// One step of Slurm for all hosts.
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

    pub fn blaunch() -> Self {
        Self::Starter(vec![installed("blaunch", std::env::var("LSF_BINDIR").ok().map(PathBuf::from))])
    }

    pub fn qrsh() -> Self {
        let place = std::env::var("SGE_ROOT").ok().zip(std::env::var("ARC").ok());
        let qrsh = installed("qrsh", place.map(|(root, machine)| Path::new(&root).join("bin").join(machine)));
        Self::Starter(vec![qrsh, "-inherit".to_owned(), "-V".to_owned()])
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Shell(words) | Self::Starter(words) => &words[0],
            Self::Srun => "srun",
            Self::Fork => "the agent",
        }
    }

    /// Starts one host's agent with `link` as its input and output. Only this program's own path goes into the
    /// command. What the user typed travels on the link.
    pub fn start(&self, host: &str, start_limit: Duration, link: BorrowedFd<'_>) -> io::Result<Child> {
        let mut command = vec![agent()?];
        if let Self::Shell(words) | Self::Starter(words) = self {
            let quoted =
                shlex::bytes::try_quote(command[0].as_bytes()).map_err(io::Error::other)?.into_owned();
            command = words.iter().map(Into::into).collect();
            if Path::new(&words[0]).ends_with("ssh") {
                // The first value of an option counts, so the user's own come before these.
                let timeout = format!("-oConnectTimeout={}", start_limit.as_secs());
                // The link has heartbeats of its own; ssh's would end the job at a pause.
                let no_beats = "-oServerAliveInterval=0";
                command.extend(["-T", "-x", "-oBatchMode=yes", no_beats, &timeout].map(Into::into));
            }
            command.extend([host.into(), OsString::from_vec(quoted)]);
        }
        command.push(AGENT_FLAG.into());
        start(&command, std::env::vars_os().collect(), [link, link])
    }

    /// Why a host's command may have ended before its agent spoke.
    pub fn explain(&self, exit: Exit) -> String {
        let advice = match (self, exit) {
            (_, Exit::Status(126 | 127)) => "",
            (Self::Starter(_), Exit::Status(_)) => {
                "; the host must be in the allocation and, under Grid Engine, the parallel environment must have \
                 control_slaves; otherwise set CAMPION_SSH=ssh"
            }
            (_, Exit::Status(255)) => "; check that it can log in there without a password",
            _ => "",
        };
        account(self.name(), exit) + advice
    }
}

/// A scheduler's command in its own folder, or else by name.
fn installed(name: &str, folder: Option<PathBuf>) -> String {
    let path = folder.map(|folder| folder.join(name)).filter(|path| path.exists());
    path.map_or(name.to_owned(), |path| path.to_string_lossy().into_owned())
}

pub fn agent() -> io::Result<OsString> {
    std::env::current_exe().map(PathBuf::into_os_string)
}

/// How a command that was to start an agent has ended instead.
pub fn account(command: &str, exit: Exit) -> String {
    let is_missing = matches!(exit, Exit::Status(126 | 127));
    exit.describe(command) + if is_missing { "; install Campion at the same path on every host" } else { "" }
}

pub fn start(
    command: &[OsString],
    environment: Vec<(OsString, OsString)>,
    [input, output]: [BorrowedFd<'_>; 2],
) -> io::Result<Child> {
    let here = Path::new(".");
    let path = find_program(&command[0], &std::env::var_os("PATH").unwrap_or_default(), here);
    let path = path.ok_or_else(|| io::Error::other("it is not on PATH; install it or set CAMPION_SSH"))?;
    let streams = [input, output, rustix::stdio::stderr()];
    // It must outlast the signals that it has to pass on.
    let surroundings =
        Surroundings { variables: &[], streams, inherited: None, group: Group::Sheltered, cpus: None };
    Image::new(&path, command, environment, here)?.spawn(&surroundings)
}
