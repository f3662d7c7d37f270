//! A rank's side of Campion's own launcher.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use node_table::{NodeTable, State};

use crate::control::{Answer, Channel, News, Question, RELEASE, Reply, Request, TICKET, Ticket, Welcome};
use crate::error::{Context, Error, Result};
use crate::{Job, Launcher, Report, process};

const NO_DESCRIPTORS: &str = "out of file descriptors; raise the limit with `ulimit -n`";
const LOST: &str = "lost the connection to mpiexec";

/// This process's ticket. If a wrapper has emptied the environment, an agent among its ancestors knows it.
pub fn ticket() -> Option<String> {
    let ask = |ancestor: u32| {
        let mut channel = Channel::connect(ancestor.into()).ok()?;
        channel.peer().filter(|peer| peer.as_raw_pid().cast_unsigned() == ancestor)?;
        channel.send(&Request::Ticket, &[]).ok()?;
        if let Reply::Ticket(ticket) = channel.receive().ok()? { Some(ticket) } else { None }
    };
    std::env::var(TICKET).ok().or_else(|| process::ancestors().find_map(ask))
}

/// Claims the ticket's rank, unless the process that started this one holds it.
pub fn join(ticket: &str) -> Result<Option<Job>> {
    let Ticket { agent, member } = ticket.parse().context(&format!("{TICKET} is damaged; unset it"))?;
    let mut channel = Channel::connect(agent).map_err(|cause| {
        if cause.raw_os_error() == Some(libc::EMFILE) {
            return Error(NO_DESCRIPTORS.to_owned());
        }
        Error(format!(
            "cannot reach the mpiexec that started this process: {cause}. Ranks must share its user and \
             network namespace; to run as a job of one, set CAMPION_ALONE=1"
        ))
    })?;
    channel.send(&Request::Join { release: RELEASE.to_owned(), member }, &[]).context(LOST)?;
    let Welcome { world, host_name, secret, appnum, layout, traced } =
        match channel.receive().context(LOST)? {
            Reply::Welcome(welcome) => welcome,
            Reply::RankTaken => return Ok(None),
            other => return Err(refusal(other)),
        };
    let [node_table, segment] = if traced {
        let [node_table, segment, journal] = channel.take_files()?;
        journal::start(journal, journal::Process { job: world.id, rank: member.rank })
            .context("cannot map the memory for the trace; lower CAMPION_TRACE_MEMORY")?;
        [node_table, segment]
    } else {
        channel.take_files()?
    };
    // The answer also waits for a parallel debugger.
    channel.send(&Request::Agree(settings::Terms::in_force()), &[]).context(LOST)?;
    channel.receive::<Reply>().context(LOST)?;
    let node_table = NodeTable::open(node_table)
        .context("cannot map the memory shared with mpiexec; raise `ulimit -v`")?;

    let local_rank = world.placement.local_rank_of(member.rank);
    process::become_rank(&node_table, local_rank, channel.peer());
    let many_hosts = world.placement.hosts() > 1;
    let launcher = Native {
        channel: Mutex::new(channel),
        node_table: node_table.clone(),
        local_rank,
        many_hosts,
        has_met_jobs: false.into(),
    };
    Ok(Some(Job::of(
        (world, host_name),
        member.rank,
        appnum,
        secret,
        layout,
        (node_table, segment),
        Arc::new(launcher),
    )))
}

fn refusal(reply: Reply) -> Error {
    match reply {
        Reply::Refused(reason) => Error(reason),
        _ => Error("mpiexec gave an answer that does not fit the question".to_owned()),
    }
}

struct Native {
    channel: Mutex<Channel>,
    node_table: NodeTable,
    local_rank: usize,
    many_hosts: bool,
    has_met_jobs: AtomicBool,
}

impl Native {
    fn channel(&self) -> MutexGuard<'_, Channel> {
        self.channel.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tell(&self, news: News) -> Result<()> {
        self.channel().send(&Request::Tell(news), &[]).context(LOST)
    }

    fn request(&self, request: &Request) -> Result<Reply> {
        let mut channel = self.channel();
        channel.send(request, &[]).and_then(|()| channel.receive()).context(LOST)
    }
}

// News that cannot be sent is dropped: an agent's end kills its ranks.
impl Launcher for Native {
    fn publish_address(&self, address: &[u8]) -> Result<()> {
        self.tell(News::Address(address.to_vec()))
    }

    fn address_of(&self, rank: u32) -> Result<Option<Vec<u8>>> {
        match self.request(&Request::AddressOf(rank))? {
            Reply::Address(address) => Ok(address),
            other => Err(refusal(other)),
        }
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        match self.request(&Request::Ask(question))? {
            Reply::Answer(answer) => Ok(answer),
            other => Err(refusal(other)),
        }
    }

    fn announce(&self, state: State) {
        let _ = match state {
            State::Finalizing if self.many_hosts => self.tell(News::Finalizing),
            State::Finalized => self.tell(News::Finalized),
            _ => Ok(()),
        };
    }

    fn counts_finalized(&self) -> bool {
        true
    }

    fn awaits_other_jobs(&self, awaits: bool) {
        let _ = self.tell(News::AwaitsOtherJobs(awaits));
    }

    fn set_connected(&self, job: u64, is_connected: bool) {
        self.has_met_jobs.store(true, Ordering::Relaxed);
        let _ = self.ask(Question::Connection { job, is_connected });
    }

    fn await_running(&self) {
        if self.many_hosts {
            let _ = self.ask(Question::Echo);
        }
    }

    fn lacks_news(&self) -> bool {
        self.has_met_jobs.load(Ordering::Relaxed)
    }

    fn sessions_open(&self, open: bool) {
        self.node_table.local_ranks()[self.local_rank].in_session.store(open, Ordering::Release);
    }

    fn abort(&self, code: i32, message: &str) -> ! {
        process::flush_output();
        if self.tell(News::Abort { code, message: message.to_owned() }).is_err() {
            process::die(code, message);
        }
        // Staying until the launcher ends this process keeps peers from reporting its death instead.
        let _ = self.channel().receive::<Reply>();
        process::exit(code)
    }

    fn detects_deadlocks(&self) -> bool {
        true
    }

    fn report(&self, report: Report) {
        let _ = self.tell(News::Report(report));
    }
}
