//! The root's part in `--trace`, `--profile` and `--report`: it gathers the ranks' journals and
//! sounds the hosts' clocks.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use bootstrap::control::Member;
use profile::{Collector, Rank, Run, Soundings, Wishes};

use super::hosts::HERE;
use super::{LAST_OUTPUT, Root};
use crate::plan::Program;
use crate::protocol::{Down, HostId, Observation, Order, Start};
use crate::system::Signals;
use crate::{Error, Result};

const QUESTIONS_PER_BURST: u32 = 24;
const BETWEEN_BURSTS: Duration = Duration::from_secs(10);

#[derive(Default)]
struct HostClock {
    soundings: Soundings,
    /// The questions left in the burst that is under way.
    left: u32,
}

pub struct Observer {
    collector: Collector,
    run: Run,
    /// The memory for each rank's events.
    room: u64,
    /// The place of each world's rank 0 among all ranks.
    firsts: Vec<usize>,
    /// Journals that are on their way, and from where.
    coming: HashMap<Member, HostId>,
    /// Hosts that wait to be asked for their next piece.
    carriers: Vec<HostId>,
    /// Only a trace needs these.
    clocks: BTreeMap<HostId, HostClock>,
    next_burst: Instant,
}

impl Observer {
    pub fn open(wishes: &Wishes, programs: &[Program]) -> Result<Option<Self>> {
        if *wishes == Wishes::default() {
            return Ok(None);
        }
        let commands: Vec<_> = programs.iter().map(|program| program.command.join(" ".as_ref())).collect();
        Ok(Some(Self {
            collector: Collector::open(wishes).map_err(Error)?,
            run: Run {
                command: commands.join(" : ".as_ref()).to_string_lossy().into_owned(),
                ..Run::default()
            },
            room: if wishes.trace.is_some() { settings::TRACE_MEMORY.number() } else { 0 },
            firsts: Vec::new(),
            coming: HashMap::new(),
            carriers: Vec::new(),
            clocks: BTreeMap::new(),
            next_burst: Instant::now(),
        }))
    }

    /// Has a world's ranks keep journals.
    pub fn add_world(&mut self, start: &mut Start) {
        start.journal = Some(self.room);
        self.firsts.push(self.run.ranks.len());
        self.run.worlds.insert(start.world.id, self.run.ranks.len());
        let world = start.number;
        self.run.ranks.extend((0..).zip(&start.world.host_of).map(|(rank, &place)| Rank {
            name: Member { world, rank }.to_string(),
            short_name: short_name(world, rank),
            host: start.hosts[place as usize] as usize,
            death: None,
        }));
        for &host in start.hosts.iter().filter(|&&host| host != HERE && self.room > 0) {
            self.clocks.entry(host).or_default();
            self.next_burst = Instant::now();
        }
    }

    /// A world's ranks go on to a later program, which gets rows of its own.
    pub fn add_program(&mut self, world: u32, id: u64, earlier: u32, hosts: &[HostId]) {
        self.firsts[world as usize] = self.run.ranks.len();
        self.run.worlds.insert(id, self.run.ranks.len());
        let number = earlier + 1;
        self.run.ranks.extend((0..).zip(hosts).map(|(rank, &host)| Rank {
            name: format!("{} in program {number}", Member { world, rank }),
            short_name: format!("{}/{number}", short_name(world, rank)),
            host: host as usize,
            death: None,
        }));
    }

    pub fn awaits_journals_of(&self, world: u32) -> bool {
        self.coming.keys().any(|member| member.world == world)
    }

    fn place_of(&self, member: Member) -> usize {
        self.firsts[member.world as usize] + member.rank as usize
    }

    pub fn note_end(&mut self, member: Member, death: Option<String>) {
        let place = self.place_of(member);
        self.run.ranks[place].death = death;
    }

    pub fn deadline(&self) -> Option<Instant> {
        if self.carriers.is_empty() {
            self.clocks.first_key_value().map(|_| self.next_burst)
        } else {
            Some(Instant::now())
        }
    }
}

fn short_name(world: u32, rank: u32) -> String {
    if world == 0 { rank.to_string() } else { format!("{world}.{rank}") }
}

/// A signal that comes twice, as `timeout` sends it, must not cost the trace.
fn is_out_of_time(signalled: Option<Instant>) -> bool {
    signalled.is_some_and(|at| at.elapsed() >= LAST_OUTPUT)
}

impl Root {
    pub(super) fn observe(&mut self, observation: Observation) {
        let Some(observer) = &mut self.observer else { return };
        match observation {
            Observation::Coming(member) => {
                observer
                    .coming
                    .insert(member, self.worlds[member.world as usize].hosts[member.rank as usize]);
            }
            Observation::Piece { member, bytes, is_last } => {
                observer.collector.add(observer.place_of(member), &bytes);
                observer.carriers.extend(observer.coming.get(&member));
                if is_last {
                    observer.coming.remove(&member);
                }
            }
            Observation::Time { host, asked, there } => {
                let clock = observer.clocks.entry(host).or_default();
                clock.soundings.add(clock.left == QUESTIONS_PER_BURST, asked, there, journal::now());
                clock.left = clock.left.saturating_sub(1);
                if clock.left > 0 {
                    self.order(Some(host), Order::TellTime(journal::now()));
                }
            }
        }
    }

    /// Once for each turn of the loop, so that a long journal keeps nothing else waiting.
    pub(super) fn tend_observer(&mut self, now: Instant) {
        let Some(observer) = &mut self.observer else { return };
        for host in observer.carriers.drain(..) {
            self.node.deliver(Down { host: Some(host), order: Order::NextPiece });
        }
        if observer.next_burst <= now {
            observer.next_burst = now + BETWEEN_BURSTS;
            for (&host, clock) in observer.clocks.iter_mut().filter(|(_, clock)| clock.left == 0) {
                clock.left = QUESTIONS_PER_BURST;
                self.node.deliver(Down { host: Some(host), order: Order::TellTime(journal::now()) });
            }
        }
    }

    /// Waits for the last journals, and for a last look at the clocks. A signal sets a limit to that.
    pub(super) fn gather_journals(&mut self, signals: Option<&Signals>) {
        let Some(observer) = &mut self.observer else { return };
        observer.next_burst = Instant::now();
        let give_up = self.give_up.take();
        self.run_until(signals, |root| {
            let Some(observer) = &root.observer else { return true };
            let sounded = observer.clocks.iter().filter(|(_, clock)| clock.left > 0).map(|(host, _)| host);
            let mut awaited = observer.coming.values().chain(sounded);
            is_out_of_time(root.give_up) || awaited.all(|host| root.hosts.lost.contains(host))
        });
        self.give_up = self.give_up.or(give_up);
    }

    pub(super) fn show_run(&mut self, observer: Observer, signals: Option<&Signals>) {
        let Observer { collector, mut run, mut clocks, coming, .. } = observer;
        if !coming.is_empty() {
            self.warn(format!(
                "the records of {} of the ranks were cut short on their way here",
                coming.len()
            ));
        }
        run.cause = self.outcome.cause.clone();
        run.hosts = (0..self.hosts.count())
            .map(|host| {
                (self.hosts.name(host).to_owned(), clocks.remove(&host).unwrap_or_default().soundings)
            })
            .collect();
        let ends_job = |signal| [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT].contains(&signal);
        let mut interrupted = None;
        let results = collector.finish(&run, || {
            interrupted =
                interrupted.or(signals.and_then(Signals::take).is_some_and(ends_job).then(Instant::now));
            is_out_of_time(interrupted)
        });
        results.profile.iter().for_each(|profile| self.output.say(profile));
        results.warnings.into_iter().for_each(|warning| self.warn(warning));
        for error in results.errors {
            self.output.say(&error);
            self.note_status(1);
        }
        self.give_up = self.give_up.map(|_| Instant::now() + LAST_OUTPUT);
    }
}
