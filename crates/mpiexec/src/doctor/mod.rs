//! `campion doctor`. It runs as a job, so that it reaches hosts just as `mpiexec` would. The one rank on each host,
//! the *probe*, looks at its host and tries its links, and prints records, from which the report is made.

mod findings;
mod host;
mod lane;
mod pairs;
pub mod probe;
mod record;
mod report;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rustix::fs::{MemfdFlags, OFlags, fcntl_setfl, memfd_create};
use rustix::stdio;

use crate::plan::{Allocation, Launch, Options, Program, Slots, Streams};
use crate::system::Signals;
use crate::{Error, Result, armour, root};
use record::{Brief, Results};

/// For all of a host's trials, which take a tenth of a second each on a sound network.
const TRIALS: Duration = Duration::from_secs(60);
/// How long the launcher gets to end the job after its time limit.
const LAST_CHANCE: Duration = Duration::from_secs(15);

/// Takes the hosts, the way to reach them and the variables from `launch`. The status says whether anything is wrong.
pub fn run(Launch { mut programs, options }: Launch) -> Result<u8> {
    settings::check_all().map_err(Error)?;
    let program = programs.remove(0);
    let (origin, list) = match [&program.hosts, &options.hosts].into_iter().find(|it| !it.is_empty()) {
        Some(given) => ("the command line", given.clone()),
        None => match Allocation::find()? {
            Some(found) => (found.system, found.hosts),
            None => ("no list or allocation", vec![Slots::new(bootstrap::host_name(), 1)]),
        },
    };
    let mut seen = HashSet::new();
    let names = list.iter().map(|it| it.host.clone()).filter(|it| seen.insert(it.to_lowercase()));
    let names: Vec<_> = names.collect();

    // A job waits half an hour for a host.
    for (setting, seconds) in [(&settings::START_TIMEOUT, "60"), (&settings::HOST_TIMEOUT, "20")] {
        (!setting.is_given()).then(|| setting.set(seconds.to_owned()));
    }
    let brief = Brief {
        start_limit: settings::START_TIMEOUT.seconds(),
        patience: settings::HOST_TIMEOUT.seconds(),
        slots: list.iter().map(|it| u64::from(it.count)).sum(),
        folder: std::env::current_dir().unwrap_or_default().join(program.folder.unwrap_or_default()),
        libraries: host::libraries_in(options.libraries.as_deref()),
    };
    let usual = brief.start_limit.saturating_add(brief.patience.saturating_mul(2)).saturating_add(TRIALS);
    let limit = options.timeout.unwrap_or(usual);
    let probe = Program {
        command: vec![program.command[0].clone(), probe::FLAG.into(), armour::encode(&brief).into()],
        environment: program.environment,
        named_variables_only: program.named_variables_only,
        folder: Some("/".into()),
        ..Program::default()
    };
    let options = Options {
        hosts: names.iter().map(|name| Slots::new(name, 1)).collect(),
        reach: options.reach,
        libraries: options.libraries,
        streams: Streams { label: Some("%h: ".to_owned()), ..Streams::default() },
        stdin: Vec::new(),
        survive: true,
        is_for_doctor: true,
        timeout: Some(limit),
        ..Options::default()
    };
    let launch = Launch { programs: vec![probe], options };
    examine(launch, &names, origin, limit).map_err(|cause| Error(format!("cannot run the doctor: {cause}")))
}

fn examine(launch: Launch, names: &[String], origin: &str, limit: Duration) -> io::Result<u8> {
    let signals = Signals::take_over()?;
    let [mut out, err] = [stdio::stdout(), stdio::stderr()].map(|fd| fd.try_clone_to_owned().map(File::from));
    let (out, err) = (out.as_mut().map_err(|it| it.kind())?, err?);
    out.write_all(report::heading(names.len(), origin).as_bytes())?;

    // What ssh and the scheduler print belongs in the report too.
    let log = File::from(memfd_create("campion-doctor", MemfdFlags::CLOEXEC)?);
    fcntl_setfl(&log, OFlags::APPEND)?;
    stdio::dup2_stdout(&log).and(stdio::dup2_stderr(&log))?;
    let conclude = || {
        stdio::dup2_stderr(&err)?;
        let mut bytes = vec![0; log.metadata()?.len() as usize];
        log.read_exact_at(&mut bytes, 0)?;
        let results = Results::read(names, &String::from_utf8_lossy(&bytes));
        let (text, is_sound) = report::write(&results);
        (&*out).write_all(text.as_bytes()).map(|()| u8::from(!is_sound))
    };
    std::thread::scope(|scope| {
        let (running, ended) = channel::<()>();
        // A process that is stuck in the kernel, as on a file server that has stalled, cannot be waited for.
        scope.spawn(move || {
            if ended.recv_timeout(limit.saturating_add(LAST_CHANCE)) == Err(RecvTimeoutError::Timeout) {
                drop(conclude());
                bootstrap::die(1, "the doctor's job does not end; leaving it");
            }
        });
        let outcome = root::run(launch, Some(signals), None);
        drop(running);
        outcome.err().map_or(Ok(()), |error| writeln!(&log, "{error}"))
    })?;
    conclude()
}

/// The bytes as records and as text, whatever they are, give a report that holds only text.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let record = |part: &[u8]| {
        let frame = [&(part.len() as u32).to_le_bytes(), part].concat();
        armour::decode::<(usize, record::Record)>(hex::encode(frame).as_bytes())
    };
    let records = bytes.split(|&byte| byte == b'\n').filter_map(record).map(|(host, it)| it.line(host));
    let log = String::from_iter(records) + &String::from_utf8_lossy(bytes);
    let (text, _) = report::write(&Results::read(&["a", "me@b", "c"].map(String::from), &log));
    assert!(!text.contains(|letter: char| letter.is_control() && letter != '\n'));
}
