//! Calls a peer at each of its places, in the manner of Happy Eyeballs, and says why if none answers.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use encryption::Key;
use itertools::Itertools;
use rustix::{io::Errno, net::SendFlags};

use super::handshake::{self, CROWDED, STRANGER};
use super::task::{Attempt, Local, Task, poll_once};
use crate::ProcessId;
use crate::network::socket::{Address, Place, Socket};
use crate::network::{Choice, Contact, Event, descriptors::explain};

/// The head start that each place has over the next.
const STAGGER: Duration = Duration::from_millis(250);
/// From the end of one round of calls to the next.
const REST: Duration = Duration::from_secs(1);
pub const PAUSES: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(50));
/// How often a place is called again after it has closed the connection and given no reason.
const REDIALS: u32 = 8;
/// Nothing came from the host, which proves nothing: it or the network may have paused.
const SILENCES: [Errno; 6] =
    [Errno::TIME, Errno::TIMEDOUT, Errno::HOSTUNREACH, Errno::HOSTDOWN, Errno::NETUNREACH, Errno::NETDOWN];

/// Goes round the peer's places for as long as its host is silent at the best. A rank whose backlog is full is
/// silent too.
pub async fn dial(task: &Arc<Task>, peer: ProcessId) -> Result<Socket, String> {
    let (Local { address: ours, interfaces, proven, .. }, options) = (&*task.local, &task.context.options);
    let Contact { address, secret } = look_up(task, peer).await?;
    let unreadable = "its address cannot be read; run the same version of Campion everywhere";
    let theirs = Address::decode(&address).ok_or(unreadable)?;
    let all = theirs.places(ours.stack, interfaces, options.choice != Choice::Auto);
    let mut silence = os::Silence::new(Instant::now(), REST);
    loop {
        let worked = proven.lock().unwrap().get(&theirs.stack).copied();
        let mut places = all.iter().copied().sorted_by_key(|place| place.ip() != worked);
        let (best, mut calls, mut failures) = (places.as_slice().first().copied(), Vec::new(), Vec::new());
        while places.len() + calls.len() > 0 {
            calls.extend(places.next().map(|it| (it, Box::pin(call(task, it, &theirs.host, &secret)))));
            silence.look(Instant::now());
            let first_over = || (0..calls.len()).find_map(|at| Some((at, poll_once(calls[at].1.as_mut())?)));
            let Some((at, outcome)) = task.within(STAGGER, first_over).await else { continue };
            match (calls.remove(at).0, outcome) {
                (place, Ok(socket)) => {
                    proven.lock().unwrap().extend(place.ip().map(|ip| (theirs.stack, ip)));
                    return Ok(socket);
                }
                (place, Err(error)) => failures.push((place, error)),
            }
        }
        let is_silent =
            failures.iter().any(|(place, error)| Some(*place) == best && SILENCES.contains(error));
        let waited = silence.look(Instant::now());
        if !is_silent || waited >= options.patience {
            return Err(verdict(ours, &theirs, &failures, options.connect_timeout));
        } else if waited >= settings::warning_delay(options.patience) {
            task.context.warn(warning(&theirs, options.patience));
        }
        task.sleep(REST).await;
    }
}

/// Asks the directory until the peer has published its address. An answer may take any time.
async fn look_up(task: &Arc<Task>, peer: ProcessId) -> Result<Contact, String> {
    let mut pause = PAUSES.0;
    loop {
        let answer = Arc::new(OnceLock::new());
        let (given, waiter) = (answer.clone(), Arc::downgrade(task));
        task.context.report(Event::Deferred(Box::new(move || {
            let Some(task) = waiter.upgrade() else { return };
            _ = given.set((task.context.config.directory)(peer));
            task.wake_at(Instant::now());
        })));
        while task.within(REST, || answer.get()).await.is_none() {}
        match answer.wait().clone()? {
            Some(contact) => return Ok(contact),
            None => task.sleep(pause).await,
        }
        pause = PAUSES.1.min(2 * pause);
    }
}

async fn call(task: &Task, place: Place, host: &str, secret: &Key) -> Result<Socket, Errno> {
    let (context, timeout, mut redials) = (&task.context, task.context.options.connect_timeout, 0..REDIALS);
    let ends = [context.config.me, *task.peer.get().expect("a call of ours has a peer")];
    loop {
        let once = async {
            let mut attempt = Attempt::new(task, Socket::connect(place, context)?)?;
            let picked_up = task.retry(timeout, || attempt.socket.send(&[], SendFlags::empty())).await;
            handshake::unless_closed(picked_up.map(drop))?;
            attempt.socket.host = host.to_owned();
            let keys = handshake::call(&mut attempt, ends, secret).await?;
            attempt.chosen(keys).await
        };
        match once.await {
            // A Unix socket's backlog is full, and stays so until its owner polls.
            Err(Errno::AGAIN) if place.ip().is_none() => task.sleep(PAUSES.1).await,
            Err(CROWDED) => task.sleep(PAUSES.1).await,
            Err(Errno::CONNRESET | Errno::PIPE) if redials.next().is_some() => {}
            outcome => return outcome,
        }
    }
}

/// It is the same for all ranks of one host.
fn warning(theirs: &Address, patience: Duration) -> String {
    let (host, offered) = (&theirs.host, theirs.ports.iter().map(|port| port.ip()).join(", "));
    let (timeout, interfaces) = (settings::HOST_TIMEOUT.name, settings::TCP_INTERFACES.name);
    let seconds = patience.as_secs();
    format!(
        "host {host} does not answer calls at {offered}; trying for up to {seconds} seconds (see {timeout}). \
         If it is running, check the firewall, or name a network that all hosts are on in {interfaces}"
    )
}

fn verdict(ours: &Address, theirs: &Address, failures: &[(Place, Errno)], timeout: Duration) -> String {
    let describe = |&(place, error): &(Place, Errno)| match error {
        STRANGER => format!("{place} (something else answers there)"),
        Errno::TIME => format!("{place} (no answer in {} s)", timeout.as_secs()),
        Errno::CONNRESET | Errno::PIPE => format!("{place} (it closed the connection)"),
        _ => format!("{place} ({})", explain(error)),
    };
    let tried = failures.iter().map(describe).join(", ");
    let (from, interfaces, remote) = (&ours.host, settings::TCP_INTERFACES.name, settings::REMOTE_PEERS.name);
    let cause = if theirs.stack == ours.stack {
        return format!("it cannot be reached on this host, {from}: tried {tried}");
    } else if theirs.ports.is_empty() {
        format!("its job runs on that one host and opened no network port; start that job with {remote}=1")
    } else if tried.is_empty() {
        let remedy = format!("give the hosts a network in common, and check {interfaces}");
        let offered = theirs.ports.iter().map(|port| port.ip()).join(", ");
        format!("all its addresses ({offered}) lead back to {from}; {remedy}")
    } else {
        let remedy = format!("check the firewall, or name a network that both hosts are on in {interfaces}");
        format!("tried {tried}; if it is still running, {remedy}")
    };
    format!("{from} cannot reach it on {}: {cause}", theirs.host)
}
