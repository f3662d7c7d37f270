//! The service thread, which carries an agent's messages and payloads while its program computes.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::time::{Duration, Instant};

use bootstrap::Report;
use engine::{Delivery, Engine, Mailbox, ProcessId, Session};

use crate::cards::Pass;
use crate::protocol::{Agent, Effect};
use crate::task::Who;
use crate::threads::lock;
use crate::watcher::Watcher;

/// Any other tag is a payload's ticket, plus one.
const CONTROL: u32 = 0;
/// Payloads on their way out at one time, since spilled ones are read into memory for that.
const SERVINGS: usize = 4;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How often more agents start, where there are more of them than cores.
const START_INTERVAL: Duration = Duration::from_millis(10);
/// The last messages may be for agents that no longer listen.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub struct State {
    pub agent: Agent,
    pub service: Option<Waker>,
    /// Set when the thread has ended, in whatever way.
    pub stopped: bool,
    /// Until then a newcomer does not expect to hear from a coordinator.
    pub admission_is_over: bool,
}

/// What the program and the service thread share.
pub struct Shared {
    state: Mutex<State>,
    pub changed: Condvar,
    pub watcher: Mutex<Option<Watcher>>,
}

impl Shared {
    pub fn new(agent: Agent) -> Arc<Self> {
        let state = Mutex::new(State { agent, service: None, stopped: false, admission_is_over: false });
        Arc::new(Self { state, changed: Condvar::new(), watcher: Mutex::default() })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// How long an agent waits to hear from a new coordinator, whose seniors may be on dead hosts.
pub fn patience() -> Duration {
    3 * settings::host_timeout(true)
}

fn process(who: Who) -> ProcessId {
    ProcessId { job: who.job, rank: who.rank }
}

fn who(process: ProcessId) -> Who {
    Who { job: process.job, rank: process.rank }
}

struct Service<'a> {
    shared: &'a Shared,
    engine: &'a Engine,
    mailbox: Mailbox,
    pass: Pass,
    orphaned_since: Option<Instant>,
    /// When the coordinator last reported progress, and whether anything has happened since.
    reported: Instant,
    eventful: bool,
    /// When the coordinator will look for agents that keep all others waiting.
    suspicion: Option<Instant>,
    next_start: Option<Instant>,
}

pub fn run(shared: &Shared, session: &Session, pass: Pass) -> engine::Result<()> {
    struct Stop<'a>(&'a Shared);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.lock().stopped = true;
            self.0.changed.notify_all();
        }
    }
    let _stop = Stop(shared);
    let (engine, mailbox) = (session.engine(), Mailbox::open(session, pass.key)?);
    shared.lock().service = Some(mailbox.waker());
    let reported = Instant::now();
    let mut service = Service {
        shared,
        engine,
        mailbox,
        pass,
        orphaned_since: None,
        reported,
        eventful: true,
        suspicion: None,
        next_start: None,
    };
    while service.turn() {
        service.mailbox.wait(service.deadline());
    }
    let deadline = Instant::now() + LAST_WORDS;
    while (service.mailbox.collect(), service.mailbox.unsent().next()).1.is_some()
        && Instant::now() < deadline
    {
        service.mailbox.wait(Some(deadline));
    }
    Ok(())
}

impl Service<'_> {
    fn deadline(&self) -> Option<Instant> {
        let report = self.eventful.then(|| self.reported + PROGRESS_INTERVAL);
        self.orphaned_since
            .map(|since| since + patience())
            .into_iter()
            .chain(report)
            .chain(self.suspicion)
            .chain(self.next_start)
            .min()
    }

    /// Says whether the agent is still in the pool.
    fn turn(&mut self) -> bool {
        let deliveries = self.mailbox.collect();
        let mut state = self.shared.lock();
        let State { ref mut agent, admission_is_over, .. } = *state;
        let mut eventful = !deliveries.is_empty();
        deliveries.into_iter().for_each(|delivery| deliver(agent, delivery));
        for _ in self.mailbox.unsent().filter(|&tag| tag != CONTROL).count()..SERVINGS {
            let Some((to, ticket, payload)) = agent.next_to_serve() else { break };
            self.mailbox.send(process(to), ticket + 1, payload);
        }
        let orders_before = agent.node.orders_seen();
        let mut effects = agent.flush();
        eventful |= agent.node.orders_seen() != orders_before;
        if admission_is_over {
            self.keep_time(agent, eventful);
        }
        effects.append(&mut agent.flush());
        let (goes_on, concerns_program) =
            (agent.node.ending().is_none(), std::mem::take(&mut agent.has_news));
        drop(state);
        if concerns_program {
            self.shared.changed.notify_all();
        }
        effects.into_iter().for_each(|effect| self.perform(effect));
        goes_on
    }

    fn keep_time(&mut self, agent: &mut Agent, eventful: bool) {
        let now = Instant::now();
        self.orphaned_since = agent.node.is_orphaned().then(|| self.orphaned_since.unwrap_or(now));
        if self.orphaned_since.is_some_and(|since| now - since >= patience()) {
            agent.node.stop_waiting();
        }
        self.next_start = agent.holds_agents_back().then(|| self.next_start.unwrap_or(now + START_INTERVAL));
        if self.next_start.is_some_and(|due| now >= due) {
            self.next_start = Some(now + START_INTERVAL);
            agent.start_more();
        }
        self.eventful = agent.node.ledger().is_some() && (self.eventful || eventful);
        if self.eventful && now - self.reported >= PROGRESS_INTERVAL {
            agent.report_progress();
            (self.reported, self.eventful) = (now, false);
            let quiet = Duration::from_secs(settings::DEADLOCK_QUIET_SECONDS.number());
            self.suspicion = now.checked_add(quiet).filter(|_| settings::DEADLOCK.text() != "off");
        }
        if self.suspicion.take_if(|due| now >= *due).is_some()
            && let Some(text) = agent.node.ledger().and_then(|ledger| ledger.obstruction())
        {
            agent.warn(&text);
        }
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Send(to, message) => {
                let bytes = postcard::to_allocvec(&message).expect("every message can be encoded");
                self.mailbox.send(process(to), CONTROL, Arc::new(bytes));
            }
            Effect::Meet(who, card) if who.job != self.engine.job().id => {
                self.engine.introduce(process(who), self.pass.read_card(who, &card));
            }
            Effect::Meet(..) => {}
            Effect::Progress(progress) => lock(&self.shared.watcher).iter().for_each(|it| it.show(progress)),
            Effect::Warn(text) => self.engine.job().launcher.report(Report::Warning(text)),
            Effect::Complain(text) => self.engine.job().launcher.report(Report::Failure(text)),
        }
    }
}

fn deliver(agent: &mut Agent, delivery: Delivery) {
    match delivery {
        Delivery::Letter { from, tag: CONTROL, bytes } => {
            agent.traffic.control += bytes.len() as u64;
            match postcard::from_bytes(&bytes) {
                Ok(message) => agent.receive(who(from), message),
                // An agent of a release that speaks otherwise is as good as gone.
                Err(_) => agent.node.lose(who(from)),
            }
        }
        Delivery::Letter { tag, bytes, .. } => agent.receive_payload(tag - 1, Arc::new(bytes)),
        Delivery::Departure(process) => agent.node.lose(who(process)),
    }
}
