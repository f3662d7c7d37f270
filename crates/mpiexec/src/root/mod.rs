//! The root launcher: it hears from every host, and decides what follows.

mod connections;
mod console;
mod debuggers;
mod doctor;
mod dynamic;
mod files;
mod grace;
mod hosts;
mod input;
#[cfg(feature = "commands")]
mod journals;
mod marks;
mod news;
#[cfg(feature = "commands")]
mod observer;
mod output;
mod patron;
mod pattern;
mod programs;
mod roster;
mod stalls;
mod verdict;
mod worlds;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use bootstrap::control::desk::Desk;
use judge::Judge;
use libc::{SIGCONT, SIGINT, SIGKILL, SIGPIPE, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

use crate::node::Node;
use crate::plan::{Launch, Options};
use crate::protocol::{Down, HostId, Order};
use crate::source::Source;
use crate::system::{Signals, Watch, suspend};
use crate::tree::Branches;
use crate::{Error, Result};
use hosts::{HERE, Hosts};
use input::Keyboard;
use marks::Marks;
#[cfg(feature = "commands")]
use observer::Observer;
use output::Output;
pub use patron::Patron;
use roster::{Debuggers, Roster};

/// After a failure, time for the others to print their own account, such as a usage message.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// From SIGTERM to SIGKILL after a failure.
const CLEAN_UP: Duration = Duration::from_millis(400);
/// How long a job that was told to end waits for its output to be read.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// How a job ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// 0, or the status of the first failure.
    pub status: u8,
    /// What ended the job early, as printed on standard error.
    pub cause: Option<String>,
}

struct Root {
    node: Node,
    options: Options,
    hosts: Hosts,
    worlds: Vec<Roster>,
    output: Output,
    marks: Marks,
    keyboard: Keyboard,
    patron: Option<Patron>,
    /// Published ports, by service.
    names: HashMap<String, String>,
    /// Output that each host has yet to be credited with.
    owed: HashMap<HostId, usize>,
    warned: HashSet<String>,
    /// How many of check mode's warnings and notes have come, by kind.
    remarks: HashMap<String, usize>,
    judge: Judge,
    desk: Desk,
    debuggers: Debuggers,
    #[cfg(feature = "commands")]
    observer: Option<Observer>,
    outcome: Outcome,
    /// Under `--survive`, the status in case no rank ends well.
    first_death: Option<u8>,
    any_ended_well: bool,
    /// Whether the job is being ended, so that what ranks do now is no news.
    stopping: bool,
    grace: Grace,
    next_signal: Option<(Instant, i32)>,
    time_limit: Option<Instant>,
    /// When to stop waiting for output that nobody reads.
    give_up: Option<Instant>,
}

pub fn run(
    Launch { programs, options }: Launch,
    signals: Option<Signals>,
    patron: Option<Patron>,
) -> Result<Outcome> {
    settings::check_all().map_err(Error)?;
    let hosts = Hosts::new(&options)?;
    let secret = patron.as_ref().map_or_else(bootstrap::random, |patron| Ok(patron.secret))?;
    let mut root = Root {
        node: Node::new(HERE, secret, Branches::new(hosts.route(&options)?, secret)),
        output: Output::new(options.streams.clone()),
        time_limit: options.timeout.and_then(|limit| Instant::now().checked_add(limit)),
        #[cfg(feature = "commands")]
        observer: Observer::open(&options.wishes, &programs)?,
        options,
        hosts,
        worlds: Vec::new(),
        marks: Marks::default(),
        keyboard: Keyboard::default(),
        patron,
        names: HashMap::new(),
        owed: HashMap::new(),
        warned: HashSet::new(),
        remarks: HashMap::new(),
        judge: Judge::new(HERE),
        desk: Desk::open(),
        debuggers: Debuggers::default(),
        outcome: Outcome::default(),
        first_death: None,
        any_ended_well: false,
        stopping: false,
        grace: Grace::default(),
        next_signal: None,
        give_up: None,
    };
    match root.patron {
        None => root.start_first_world(programs)?,
        Some(_) => root.start_serving(),
    }
    let signals = signals.as_ref();
    root.run_until(signals, |root| {
        root.worlds.iter().all(Roster::is_done) && (root.patron.is_none() || root.stopping)
    });
    root.close_grace();
    root.patron = None;
    root.time_limit = None;
    #[cfg(feature = "commands")]
    root.gather_journals(signals);
    #[cfg(feature = "commands")]
    let observer = root.observer.take();
    root.order(None, Order::Finish);
    root.output.finish();
    #[cfg(feature = "commands")]
    if let Some(observer) = observer {
        root.run_until(signals, |root| root.node.branches.is_bare());
        root.show_run(observer, signals);
    }
    root.run_until(signals, |root| {
        let written = root.output.console.is_idle() || root.give_up.is_some_and(|at| at <= Instant::now());
        written && root.node.branches.is_bare()
    });
    if root.outcome.status == 0 && !root.any_ended_well {
        root.outcome.status = root.first_death.unwrap_or_default();
    }
    Ok(root.outcome)
}

impl Root {
    fn run_until(&mut self, signals: Option<&Signals>, finished: impl Fn(&Self) -> bool) {
        loop {
            self.tick();
            if finished(self) {
                return;
            }
            let mut watch = Watch::new();
            if let Some(signals) = signals {
                watch.readable(signals, Source::Signals);
            }
            self.node.watch(&mut watch);
            if let Some(patron) = &self.patron {
                watch.readable(&patron.channel, Source::Patron);
            }
            self.keyboard.watch(&mut watch);
            self.output.watch(&mut watch);
            watch.until(self.marks.due(Instant::now()));
            watch.until(self.grace.notice);
            watch.until(self.next_signal.map(|(at, _)| at).filter(|_| !self.waits_for_debugger()));
            watch.until(self.time_limit);
            watch.until(self.next_world_signal());
            watch.until(self.judge.deadline());
            #[cfg(feature = "commands")]
            watch.until(self.observer.as_ref().and_then(Observer::deadline));
            self.desk.listener.iter().for_each(|listener| watch.readable(listener, Source::Status));
            watch.until(
                self.give_up.filter(|_| !self.output.console.is_idle() && self.node.branches.is_bare()),
            );
            for source in watch.wait() {
                match source {
                    Source::Signals => {
                        signals.and_then(Signals::take).into_iter().for_each(|s| self.signalled(s))
                    }
                    Source::Patron => self.hear_patron(),
                    Source::Above => {
                        self.keyboard.read().into_iter().for_each(|down| self.node.deliver(down))
                    }
                    Source::Status => _ = self.desk.admit().then(|| self.judge.want_status()),
                    source => self.node.serve(source),
                }
            }
        }
    }

    fn tick(&mut self) {
        let now = Instant::now();
        if self.time_limit.take_if(|limit| *limit <= now).is_some() {
            let limit = self.options.timeout.unwrap_or_default().as_secs_f64();
            self.fail(124, format!("the job has reached its timeout of {limit} seconds"));
            self.cut_grace();
            self.give_up = Some(now + LAST_OUTPUT);
        }
        self.tend_grace(now);
        let is_spared = self.waits_for_debugger();
        if let Some((_, signal)) = self.next_signal.take_if(|(at, _)| *at <= now && !is_spared) {
            self.order(None, Order::Signal(signal));
            self.next_signal = (signal != SIGKILL).then_some((now + CLEAN_UP, SIGKILL));
        }
        self.signal_failing_worlds(now);
        #[cfg(feature = "commands")]
        self.tend_observer(now);
        loop {
            self.marks.due(now).is_some_and(|due| due <= now).then(|| self.tell_marks());
            self.start_next_programs();
            self.release_held_ranks();
            self.review_stalls();
            self.node.tick();
            let quiet = self.node.outbox.is_empty();
            while let Some(up) = self.node.outbox.pop_front() {
                self.hear(up);
            }
            match self.output.tick() {
                Ok(()) => self.give_credit(),
                // As in `mpiexec … | head`.
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                    self.stop(128 + SIGPIPE as u8)
                }
                Err(error) => self.fail(1, format!("cannot write the job's output: {error}")),
            }
            if quiet {
                return;
            }
        }
    }

    fn order(&mut self, host: Option<HostId>, order: Order) {
        // Any other order may rely on what has happened before it.
        (!matches!(order, Order::Address(..) | Order::Credit(_))).then(|| self.tell_marks());
        self.node.deliver(Down { host, order });
    }

    fn tell_marks(&mut self) {
        for order in self.marks.take(Instant::now(), self.hosts.list.len()) {
            self.node.deliver(Down { host: None, order });
        }
    }

    fn signalled(&mut self, signal: i32) {
        match signal {
            SIGUSR1 | SIGUSR2 => self.order(None, Order::Signal(signal)),
            SIGTSTP => {
                self.order(None, Order::Signal(SIGSTOP));
                self.node.tick();
                suspend();
                self.order(None, Order::Signal(SIGCONT));
            }
            SIGINT if self.interrupt_debuggers() => {}
            _ => self.end_on_signal(signal),
        }
    }

    /// Ends the job, and says why unless it is ending already.
    fn fail(&mut self, status: u8, cause: String) {
        if !self.stopping {
            self.output.say(&cause);
            self.debuggers.table.iter_mut().for_each(|table| table.announce_abort(&cause));
            self.outcome.cause = Some(cause);
            self.stop(status);
        }
    }

    fn stop(&mut self, status: u8) {
        if !std::mem::replace(&mut self.stopping, true) {
            self.note_status(status);
            self.first_death = None;
            self.next_signal = Some((Instant::now() + LAST_WORDS, SIGTERM));
        }
    }

    fn note_status(&mut self, status: u8) {
        if self.outcome.status == 0 {
            self.outcome.status = status;
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.warned.contains(&warning) {
            self.output.say(&format!("warning: {warning}"));
            self.warned.insert(warning);
        }
    }
}

impl Launch {
    /// Runs the job to its end, passing its output to this process's.
    ///
    /// It starts no thread and touches no signal. If this process dies, so do the ranks.
    pub fn run(self) -> Result<Outcome> {
        run(self, None, None)
    }
}

#[derive(Default)]
pub struct Grace {
    /// When this process got its first signal. An agent's does not count.
    signalled: Option<Instant>,
    is_running: bool,
    /// When to say that the ranks are waited for.
    pub notice: Option<Instant>,
}
