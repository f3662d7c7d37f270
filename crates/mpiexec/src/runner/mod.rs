//! `campion run`: a file of commands as a task pool. Each *worker* is a rank that runs one command at a time. The last
//! rank, the *collector*, stays on the user's host: it pushes the commands and files what the workers post to it.

mod brief;
mod collector;
mod list;
mod log;
mod post;
mod relay;
mod shell;
mod worker;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use engine::{Engine, Session};
use pool::Pool;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::binding::usable_cores;
use crate::plan::{Allocation, Launch, Program, Slots};
use crate::{Error, Result, armour, refuse};
use brief::Brief;
use log::Log;
use post::explain;
use relay::Relay;

/// The argument that makes `campion` a rank of this job.
pub const FLAG: &str = "--run-commands";
pub const MAX_RETRIES: u8 = 250;
/// A command that is blameless may lose an attempt with its worker's host.
const SPARE_ATTEMPTS: u8 = 2;

/// What the user has asked for.
pub struct Wishes {
    pub file: PathBuf,
    pub folder: PathBuf,
    pub resumes: bool,
    pub retries: u8,
    pub time_limit: Option<Duration>,
}

/// `launch` has the workers' program and their hosts, and `start` runs the job that is made of it.
pub fn run(wishes: Wishes, mut launch: Launch, start: impl FnOnce(Launch) -> Result<u8>) -> Result<u8> {
    let commands = list::read(&wishes.file)?;
    let count = commands.len();
    let (_lock, pending) = Log::prepare(&wishes.folder, commands, wishes.resumes)?;
    if pending.len() < count {
        say(&format!("{} of {count} commands are done already", count - pending.len()));
    }
    if pending.is_empty() {
        return Ok(0);
    }
    let handing = |cause: std::io::Error| Error(format!("cannot hand the commands to the job: {cause}"));
    let mut file =
        File::from(memfd_create("commands", MemfdFlags::CLOEXEC).map_err(|it| handing(it.into()))?);
    file.write_all(&post::encode(&pending)).map_err(handing)?;
    let terminal = rustix::termios::ttyname(rustix::stdio::stderr(), Vec::new());
    let brief = Brief {
        retries: wishes.retries,
        time_limit: wishes.time_limit,
        pending: format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(),
        folder: std::path::absolute(&wishes.folder).map_err(handing)?.into(),
        terminal: terminal.ok().map(|name| OsString::from_vec(name.into_bytes())),
    };
    drop(pending);

    let Launch { programs, options } = &mut launch;
    let workers = &mut programs[0];
    workers.command.extend([FLAG.into(), armour::encode(&brief).into()]);
    if options.hosts.is_empty() && workers.hosts.is_empty() && Allocation::find()?.is_none() {
        workers.ranks.get_or_insert(usable_cores() as u32);
    }
    let collector = Program {
        command: workers.command.clone(),
        environment: workers.environment.clone(),
        hosts: vec![Slots::new(bootstrap::host_name(), 1)],
        ranks: Some(1),
        is_aide: true,
        ..Program::default()
    };
    programs.push(collector);
    (options.survive, options.share_cores, options.stdin) = (true, false, Vec::new());
    let status = start(launch)?;
    if status != 0 {
        say("the same command with --resume runs only what is not done");
    }
    Ok(status)
}

fn say(text: &str) {
    _ = std::io::stderr().write_all(format!("campion: {text}\n").as_bytes());
}

/// One rank's life. Whatever goes wrong for it ends the job.
pub fn serve(arguments: &[OsString]) -> Result<u8> {
    let Some(brief) = arguments.first().and_then(|it| armour::decode::<Brief>(it.as_encoded_bytes())) else {
        refuse!("{FLAG} is for `campion run` alone, which must be the same release on all hosts");
    };
    let relay = Relay::start().map_err(explain)?;
    let engine = Engine::join().map_err(explain)?;
    engine.allow_threads();
    let (session, world, _) = Session::open_world(&engine).map_err(explain)?;
    let is_collector = world.rank() == post::collector(&world);
    let options = pool::Options {
        attempts: (1 + brief.retries + SPARE_ATTEMPTS).into(),
        fifo: true,
        keep_results: false,
        report_failures: false,
        results: is_collector,
        spill_limit: 0,
        memory: u64::MAX,
        ..Default::default()
    };
    let pool =
        Pool::create(&world, Ok(options)).unwrap_or_else(|cause| post::give_up(&world, &explain(cause)));
    let work = if is_collector { collector::collect } else { worker::work };
    work(&world, &pool, &brief, &relay).unwrap_or_else(|cause| post::give_up(&world, &cause));
    drop(pool);
    session.close("campion run");
    Ok(0)
}

#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    assert!(list::parse(text).iter().flatten().all(|it| !it.text.is_empty() && !it.text.contains('\n')));
    text.lines().for_each(|line| drop(log::Entry::parse(line)));
}
