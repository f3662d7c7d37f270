//! What the program learns of the pool's work, as it goes and at its end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Pool;
use crate::protocol::Agent;
use crate::task::Body;
use crate::threads::lock;
use crate::watcher::Watcher;
use crate::{Error, Fate, Outcome, Progress, Result, Summary, Traffic};

/// What a wait for an outcome has given.
#[derive(Debug)]
pub enum Next {
    Outcome(Outcome),
    TimedOut,
    /// The pool has ended or this agent has left, and all outcomes have been read.
    Ended,
}

impl Pool {
    /// Waits for the next task to end. With no limit, the agent counts as idle meanwhile, as in `take`.
    pub fn next_outcome(&self, limit: Option<Duration>) -> Result<Next> {
        if !self.options.results {
            return Err(Error::Invalid("this agent gets no results; set its option `results`".to_owned()));
        }
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        let next = self.wait(deadline, |agent| match agent.next_outcome(limit.is_none()) {
            None if agent.node.is_active() && deadline.is_some_and(|it| Instant::now() >= it) => Some(None),
            outcome => outcome.map(Some),
        })?;
        let Some(next) = next else { return Ok(Next::Ended) };
        let Some(Outcome { id, fate, resumed }) = next else { return Ok(Next::TimedOut) };
        let fate = match fate {
            Fate::Done(result) => Fate::Done(self.open(result)?),
            Fate::Failed(reason) => Fate::Failed(reason),
            Fate::Lost => Fate::Lost,
            Fate::Cancelled => Fate::Cancelled,
        };
        Ok(Next::Outcome(Outcome { id, fate, resumed }))
    }

    /// Has `callback` called on a thread of its own as the pool moves on, and before the last `take` returns.
    pub fn on_progress(&self, callback: impl FnMut(Progress) + Send + 'static) -> Result<()> {
        let earlier = lock(&self.shared.watcher).replace(Watcher::start(callback)?);
        earlier.into_iter().for_each(Watcher::finish);
        self.tell(Agent::watch);
        Ok(())
    }

    /// How the pool ended, but for its results.
    pub fn totals(&self) -> Option<Arc<Summary>> {
        self.shared.lock().agent.summary.clone()
    }

    /// How the pool ended. It takes over the results that have not been read.
    pub fn summary(&self) -> Option<&Summary> {
        let totals = self.totals()?;
        Some(self.summary.get_or_init(|| {
            let mut summary = Summary::clone(&totals);
            let has_result = |it: &Outcome<Body>| matches!(&it.fate, Fate::Done(body) if body.size() > 0);
            let mut state = self.shared.lock();
            let (unread, others) = state.agent.outcomes.drain(..).partition(has_result);
            state.agent.outcomes = others;
            drop(state);
            for Outcome { id, fate, .. } in unread {
                let Fate::Done(body) = fate else { continue };
                match self.open(body) {
                    Ok(result) => summary.results.push((id, Arc::unwrap_or_clone(result))),
                    Err(error) => {
                        self.session
                            .engine()
                            .job()
                            .launcher
                            .report(bootstrap::Report::Failure(error.to_string()));
                        summary.lost.push(id);
                    }
                }
            }
            summary.results.sort();
            summary
        }))
    }

    /// How many tasks were done in earlier runs.
    pub fn resumed(&self) -> u64 {
        self.journal.as_ref().map_or(0, |(resumption, _)| resumption.done)
    }

    pub fn traffic(&self) -> Traffic {
        let agent = &self.shared.lock().agent;
        let spilled = agent.store.spill.as_ref().map_or(0, |spill| spill.written);
        Traffic { spilled, peak_memory: agent.store.peak_memory, ..agent.traffic }
    }
}
