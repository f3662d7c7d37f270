//! The rank on the user's host, which pushes the commands and files their results.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use bootstrap::Report;
use engine::{ANY, Class, Comm, Mode};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pool::{Fate, NewTask, Next, Pool, Push};
use rustix::fs::OFlags;

use super::brief::Brief;
use super::list::Command;
use super::log::{self, DONE, Entry, Log, trouble};
use super::post::{self, Event, Message, explain};
use super::relay::Relay;
use crate::{Result, refuse, system};

/// The log has the rest.
const FAILURES_SHOWN: usize = 20;
const COMMAND_SHOWN: usize = 100;

struct Files<'a> {
    commands: &'a [Command],
    folder: &'a Path,
    log: Log,
    /// The latest attempt at each command that has begun and not ended, and the bytes of its streams.
    running: HashMap<u64, (u8, [u64; 2])>,
    has_ended: Vec<bool>,
    failures: usize,
    bar: ProgressBar,
}

pub fn collect(world: &Comm, pool: &Pool, brief: &Brief, relay: &Relay) -> Result<()> {
    // After a signal it stays for the commands' last output.
    relay.set_busy(true);
    let pending =
        fs::read(&brief.pending).map_err(|cause| explain(format!("cannot get the commands: {cause}")))?;
    let commands: Vec<Command> = postcard::from_bytes(&pending).map_err(explain)?;
    drop(pending);
    // The launcher passes on only whole lines, and hides that there is a terminal.
    let open = |name| rustix::fs::open(name, OFlags::WRONLY | OFlags::NOCTTY, rustix::fs::Mode::empty());
    _ = brief.terminal.as_ref().map(|name| open(name).and_then(rustix::stdio::dup2_stderr));
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}{msg}, {eta} left").map_err(explain)?;
    let folder = Path::new(&brief.folder);
    let mut files = Files {
        commands: &commands,
        folder,
        log: Log::open(folder)?,
        running: HashMap::new(),
        has_ended: vec![false; commands.len()],
        failures: 0,
        bar: ProgressBar::new(commands.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear),
    };
    files.bar.tick();
    std::thread::scope(|scope| {
        scope.spawn(|| match feed(world, pool, &commands) {
            Err(cause) if !relay.is_ending() => post::give_up(world, &cause),
            _ => {}
        });
        if let Err(cause) = files.listen(world) {
            files.bar.finish_and_clear();
            relay.set_busy(false);
            post::give_up(world, &cause);
        }
    });
    let (failures, log) = (files.failures, folder.join("log.tsv"));
    drop(files);
    if failures > 0 {
        let text = format!("{failures} of {} commands failed; see {}", commands.len(), log.display());
        world.engine().job().launcher.report(Report::Failure(text));
    }
    (0..post::collector(world))
        .for_each(|worker| _ = post::send(world, worker, &Message::Over, Mode::Standard));
    Ok(())
}

/// Pushes all, and posts to this rank what no worker can: the ends of commands whose workers have died.
fn feed(world: &Comm, pool: &Pool, commands: &[Command]) -> Result<()> {
    let tell = |message| post::send(world, world.rank(), &message, Mode::Standard).map_err(explain);
    for (id, command) in (0..).zip(commands) {
        let task = NewTask { id, payload: command.text.as_bytes().to_vec().into(), ..NewTask::default() };
        pool.push(task, Push::Unconfirmed).map_err(explain)?;
    }
    while let Next::Outcome(outcome) = pool.next_outcome(None).map_err(explain)? {
        if !matches!(outcome.fate, Fate::Done(_)) {
            let failure = Some("was lost with its workers");
            let event = Event::End { failure, is_last: true, seconds: 0.0, host: "-" };
            tell(Message::Report { place: outcome.id, attempt: 0, event })?;
        }
    }
    tell(Message::Over)
}

impl Files<'_> {
    fn listen(&mut self, world: &Comm) -> Result<()> {
        let mut room = Vec::new();
        loop {
            match post::receive(world, ANY, &mut room) {
                Ok(Message::Report { place, attempt, event }) => self.file(place, attempt, event)?,
                Ok(Message::Over) => return Ok(()),
                Err(error) if error.class() != Class::ProcFailed => return Err(explain(error)),
                Err(_) if world.acknowledge_failed(u32::MAX).size() + 1 < world.size() => {}
                Err(_) => refuse!("all workers have died"),
            }
        }
    }

    /// Attempt 0 is whichever came last. A worker that has died may still have reports on their way.
    fn file(&mut self, place: u64, attempt: u8, event: Event) -> Result<()> {
        let (command, latest) = (&self.commands[place as usize], self.running.get(&place).map(|it| it.0));
        let paths = [0, 1].map(|stream| log::output(self.folder, command.number, stream));
        if self.has_ended[place as usize] || (attempt > 0 && Some(attempt) < latest) {
            return Ok(());
        } else if Some(attempt) > latest {
            File::create(&paths[0]).map_err(trouble(&paths[0]))?;
            let is_absent =
                |cause: io::Error| (cause.kind() == io::ErrorKind::NotFound).then_some(()).ok_or(cause);
            fs::remove_file(&paths[1]).or_else(is_absent).map_err(trouble(&paths[1]))?;
            self.running.insert(place, (attempt, [0; 2]));
        }
        let (_, sizes) = self.running.entry(place).or_default();
        match event {
            // There may be more workers than descriptors, so no file stays open.
            Event::Output(stream, bytes) => {
                sizes[stream] += bytes.len() as u64;
                let file = File::options().append(true).create(true).open(&paths[stream]);
                let written = file.and_then(|mut file| file.write_all(bytes).map(|()| file));
                written.and_then(system::close).map_err(trouble(&paths[stream]))
            }
            Event::End { failure, is_last, seconds, host } => {
                let (result, sizes) = (failure.unwrap_or(DONE), *sizes);
                self.log.add(Entry {
                    number: command.number,
                    result,
                    seconds,
                    host,
                    sizes,
                    text: &command.text,
                })?;
                if is_last {
                    (self.has_ended[place as usize], _) = (true, self.running.remove(&place));
                    failure.inspect(|failure| self.complain(command, failure));
                    self.bar.inc(1);
                }
                Ok(())
            }
        }
    }

    fn complain(&mut self, Command { line, text, .. }: &Command, failure: &str) {
        self.failures += 1;
        self.bar.set_message(format!(", {} failed", self.failures));
        if self.failures <= FAILURES_SHOWN {
            let text = profile::visible(&String::from_iter(text.chars().take(COMMAND_SHOWN)));
            let complaint = format!("campion: line {line} {failure}: {text}\n");
            self.bar.suspend(|| _ = io::stderr().write_all(complaint.as_bytes()));
        }
    }
}
