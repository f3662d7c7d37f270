//! The `mpiexec` and `campion` commands.

mod arguments;
mod flags;
mod info;
mod manual;
mod mapping;
pub(crate) mod parameters;
mod parser;
mod policies;
mod run;
mod scope;
mod starter;
mod status;
mod streams;
mod variables;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use bootstrap::control::{RELEASE, SERVE_FLAG};

use crate::plan::{Launch, Options};
use crate::root::Patron;
pub use crate::system::Mpir;
use crate::system::Signals;
use crate::{Error, Result, doctor, reach, refuse, remote, root, runner};
use info::libraries;
use manual::Subcommand;
use parser::Command;

/// For a command line that makes no sense.
const USAGE_STATUS: u8 = 2;

pub fn mpiexec(mpir: Option<&'static Mpir>) -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if arguments.first().is_some_and(|first| first == reach::AGENT_FLAG) {
        let served = remote::serve_parent(arguments.get(1)).map(|()| 0);
        return conclude(
            "mpiexec",
            served.map_err(|cause| Error(format!("{}: {cause}", bootstrap::host_name()))),
        );
    }
    conclude("mpiexec", launch(arguments, mpir))
}

fn launch(arguments: Vec<OsString>, mpir: Option<&'static Mpir>) -> Result<u8> {
    match arguments::parse(arguments)? {
        Command::Help => print(&flags::help()),
        Command::Version => print(&format!("mpiexec (Campion) {RELEASE}\n")),
        Command::Run(mut launch) => {
            adopt_settings(&mut launch);
            launch.options.mpir = mpir;
            run(*launch, None)
        }
    }
}

/// The settings that the launcher itself reads also hold if a flag gives them to all programs.
fn adopt_settings(Launch { programs, options }: &mut Launch) {
    use settings::{
        GRACE_SECONDS, HOST_TIMEOUT, REDIRECT, SHARE_CORES, SSH, START_TIMEOUT, SURVIVE, TRACE_MEMORY,
    };
    for setting in [
        &GRACE_SECONDS,
        &HOST_TIMEOUT,
        &REDIRECT,
        &SHARE_CORES,
        &SSH,
        &START_TIMEOUT,
        &SURVIVE,
        &TRACE_MEMORY,
    ] {
        let mut values =
            programs.iter().map(|program| program.environment.iter().rfind(|it| it.0 == setting.name));
        if let Some((_, value)) = values.next().flatten().filter(|&first| values.all(|it| it == Some(first)))
        {
            setting.set(value.to_string_lossy().trim().to_owned());
        }
    }
    options.survive |= SURVIVE.is_on();
    options.share_cores &= SHARE_CORES.is_on();
}

fn run(mut launch: Launch, patron: Option<Patron>) -> Result<u8> {
    launch.options.libraries = libraries();
    let signals = Signals::take_over().map_err(|cause| Error(format!("cannot watch signals: {cause}")))?;
    Ok(root::run(launch, Some(signals), patron)?.status)
}

/// A job of this very program under `mpiexec`'s flags, unless they ask for help.
fn own_job(flags: &[OsString], mistake: &str, usage: &str) -> Result<Option<Launch>> {
    let program =
        std::env::current_exe().map_err(|cause| Error(format!("cannot find this program: {cause}")))?;
    match arguments::parse([flags, &[program.into()]].concat())? {
        Command::Run(mut launch) if matches!(&launch.programs[..], [only] if only.command.len() == 1) => {
            adopt_settings(&mut launch);
            launch.options.libraries = libraries();
            Ok(Some(*launch))
        }
        Command::Run(_) => refuse!("{mistake}; write `{usage}`"),
        Command::Help | Command::Version => print(&format!("Usage: {usage}\n")).map(|_| None),
    }
}

fn examine(flags: &[OsString]) -> Result<u8> {
    let usage =
        "campion doctor [-f FILE | -hosts HOST,...] [-launcher HOW] [-x NAME=VALUE] [-timeout SECONDS]";
    own_job(flags, "the doctor runs no program", usage)?.map_or(Ok(0), doctor::run)
}

fn run_commands(arguments: &[OsString]) -> Result<u8> {
    let (wishes, flags) = run::parse(arguments)?;
    let launch = own_job(&flags, "commands come from one file", run::USAGE)?;
    launch.map_or(Ok(0), |launch| runner::run(wishes, launch, |launch| run(launch, None)))
}

static SUBCOMMANDS: &[Subcommand] = &[
    Subcommand {
        name: "info",
        about: "Show what Campion finds on this host, what it would choose, and every setting",
        run: |_| print(&info::report()?),
    },
    Subcommand {
        name: "doctor",
        about: "Try every host and its links, and name what is wrong; it takes mpiexec's flags for hosts and variables",
        run: examine,
    },
    Subcommand {
        name: "status",
        about: "Show who waits for whom in a running job; give its process id if there are several",
        run: |arguments| print(&status::ask(arguments)?),
    },
    Subcommand {
        name: "run",
        about: "Run a file of commands on all cores or slots, with a file of output for each, retries and resume",
        run: run_commands,
    },
    Subcommand {
        name: "manual",
        about: "Write the manual page of mpiexec or campion, in roff",
        run: |words| print(&manual::page(words.first().and_then(|word| word.to_str()), SUBCOMMANDS)?),
    },
    Subcommand {
        name: "completion",
        about: "Write the completion script for bash, zsh or fish",
        run: |words| print(&manual::completion(words.first().and_then(|word| word.to_str()), SUBCOMMANDS)?),
    },
];

pub fn campion() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if arguments.first().is_some_and(|first| first == reach::AGENT_FLAG) {
        return mpiexec(None);
    }
    conclude("campion", dispatch(&arguments))
}

fn dispatch(arguments: &[OsString]) -> Result<u8> {
    let name = arguments.first().map_or("help".into(), |name| name.to_string_lossy());
    match (SUBCOMMANDS.iter().find(|known| known.name == name), &*name) {
        (Some(subcommand), _) => (subcommand.run)(&arguments[1..]),
        (None, doctor::probe::FLAG) => doctor::probe::run(&arguments[1..]),
        (None, runner::FLAG) => runner::serve(&arguments[1..]),
        (None, callers::BACKTRACE_FLAG) => {
            let text = callers::backtrace(arguments[1..].iter().map(|word| word.to_string_lossy()));
            Ok(std::io::stderr().write_all(text.as_bytes()).is_err().into())
        }
        (None, SERVE_FLAG) => run(
            Launch { programs: Vec::new(), options: Options::default() },
            Some(Patron::on_standard_input()?),
        ),
        (None, "--version" | "-V") => print(&format!("campion {RELEASE}\n")),
        (None, "help" | "--help" | "-h") => {
            let lines = SUBCOMMANDS.iter().map(|known| format!("  {:<12}{}\n", known.name, known.about));
            print(&format!(
                "Usage: campion COMMAND\n\n{}\nJobs are started with mpiexec.\n",
                String::from_iter(lines)
            ))
        }
        (None, _) => refuse!("there is no command {name:?}; `campion help` lists them"),
    }
}

fn print(text: &str) -> Result<u8> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => refuse!("cannot write: {cause}"),
        _ => Ok(0),
    }
}

fn conclude(command: &str, result: Result<u8>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|error| {
        let _ = std::io::stderr().write_all(format!("{command}: {error}\n").as_bytes());
        USAGE_STATUS
    }))
}
