//! A rank that runs commands.

use std::time::Instant;

use engine::{Comm, Mode};
use pool::Pool;

use super::brief::Brief;
use super::post::{self, Event, Message, explain};
use super::relay::Relay;
use super::shell;
use crate::system::{Exit, describe_signal};
use crate::{Error, Result};

fn orphaned(_: engine::Error) -> Error {
    explain("the process that files the results has ended")
}

pub fn work(world: &Comm, pool: &Pool, brief: &Brief, relay: &Relay) -> Result<()> {
    let (collector, host) = (post::collector(world), &*world.engine().job().host_name);
    while let Some(task) = pool.take().map_err(explain)? {
        let report = |event: Event, mode| {
            let message = Message::Report { place: task.id, attempt: task.attempt, event };
            post::send(world, collector, &message, mode)
                .unwrap_or_else(|it| post::give_up(world, &orphaned(it)));
        };
        let (text, started) = (String::from_utf8_lossy(&task.payload), Instant::now());
        let pass = |stream, bytes: &[u8]| report(Event::Output(stream, bytes), Mode::Standard);
        relay.set_busy(true);
        let failure = match shell::run(&text, brief.time_limit, relay, pass) {
            // It may have saved its state and ended well, but it is not done.
            Ok(_) if relay.is_ending() => Some("was interrupted".to_owned()),
            Ok(Some(Exit::Status(0))) => None,
            Ok(Some(Exit::Status(status))) => Some(format!("exited with status {status}")),
            Ok(Some(Exit::Signal(signal))) => Some(format!("was killed by {}", describe_signal(signal))),
            Ok(Some(Exit::Unseen)) => Some("ended unseen".to_owned()),
            Ok(None) => Some("ran out of time".to_owned()),
            // Were it to go on, this worker would fail all commands in no time.
            Err(cause) => bootstrap::die(1, &format!("a worker on {host} cannot run commands: {cause}")),
        };
        let is_last = failure.is_none() || (task.attempt > brief.retries && !relay.is_ending());
        let seconds = started.elapsed().as_secs_f64();
        // Once the pool has it, the collector has too.
        report(Event::End { failure: failure.as_deref(), is_last, seconds, host }, Mode::Synchronous);
        relay.set_busy(false);
        match failure.filter(|_| !is_last) {
            Some(reason) => pool.fail(&task, &reason, true).map_err(explain)?,
            None => pool.finish(&task, Default::default()).map_err(explain)?,
        }
    }
    // The pool also ends if the collector dies before it has pushed all.
    post::receive(world, collector, &mut Vec::new()).map(drop).map_err(orphaned)
}
