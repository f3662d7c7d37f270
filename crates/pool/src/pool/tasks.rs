//! Pushing, taking and ending tasks.

use super::Pool;
use crate::protocol::{Agent, Blame, Pushed};
use crate::task::{Key, Name};
use crate::threads::lock;
use crate::{Error, NewTask, Payload, Result, Task};

/// The most bytes in the reason for a failure, which every agent's summary has.
const REASON_LIMIT: usize = 4096;

/// When a task that is pushed joins the queue.
#[derive(Clone, Copy)]
pub enum Push<'a> {
    /// It is in the pool, with its copies, when the call returns.
    Confirmed,
    Unconfirmed,
    /// It counts only if that task is finished.
    ChildOf(&'a Task),
}

fn no_task() -> Error {
    Error::Invalid("this agent no longer has that task; take another".to_owned())
}

impl Pool {
    /// Adds a task, waiting for room if need be. After a stop, it is dropped.
    pub fn push(&self, task: NewTask, how: Push<'_>) -> Result<()> {
        if let Err(error) = self.check_present() {
            return self.unless_stopped(error);
        }
        if let Push::ChildOf(parent) = how {
            let name = self.record(|log| log.add(&task, true))?.unwrap_or(Name::ROOT);
            return self.offer(&task, name, Some(parent.key), false).map(drop);
        }
        if self.is_journalled(task.id)? {
            return Ok(());
        }
        let ticket = self.offer(&task, Name::ROOT, None, matches!(how, Push::Confirmed))?;
        self.record(|log| log.add(&task, false).map(|_| lock(&self.roots).insert(task.id)))?;
        let Some(ticket) = ticket else { return Ok(()) };
        match self.wait(None, |agent| agent.answer(ticket))? {
            Some(true) => Ok(()),
            Some(false) => {
                Err(Error::Other(format!("task {} could not be read back from the spill folder", task.id)))
            }
            None => self.unless_stopped(self.absence()),
        }
    }

    fn unless_stopped(&self, error: Error) -> Result<()> {
        if self.is_stopped() { self.check_fault() } else { Err(error) }
    }

    /// Whether an earlier run has pushed this task.
    fn is_journalled(&self, id: u64) -> Result<bool> {
        let Some((resumption, _)) = &self.journal else { return Ok(false) };
        let mut roots = lock(&self.roots);
        if roots.contains(id) {
            return Err(Error::Invalid(format!(
                "task {id} has been pushed before; with a journal, each task that is pushed outside any other \
                 needs an id of its own"
            )));
        }
        Ok(resumption.roots.contains(id) && roots.insert(id))
    }

    fn offer(&self, task: &NewTask, name: Name, parent: Option<Key>, confirm: bool) -> Result<Option<u64>> {
        let push = |agent: &mut Agent| Some(agent.push(task, name, parent, confirm));
        match self.wait(None, |agent| push(agent).filter(|it| *it != Pushed::Blocked))? {
            Some(Pushed::Accepted(ticket)) => Ok(ticket),
            Some(Pushed::NoRoom) => Err(self.no_room(task.id, task.payload.len())),
            _ if parent.is_some() => Err(no_task()),
            _ => self.unless_stopped(self.absence()).map(|()| None),
        }
    }

    fn no_room(&self, id: u64, len: usize) -> Error {
        let crate::Options { memory, ref folder, spill_limit, .. } = self.options;
        let state = self.shared.lock();
        let folder = match state.agent.store.spill.as_ref().and_then(|spill| spill.trouble.as_ref()) {
            Some(cause) => format!("{} takes no more ({cause})", folder.display()),
            None => format!("its spill limit is {spill_limit}"),
        };
        Error::Full(format!(
            "task {id} has {len} bytes, for which this agent has no room, and no other task can end to make \
             some: its memory budget is {memory} and {folder}; give it more of either"
        ))
    }

    /// Waits for a task, or gives `None` once the pool has ended or this agent has left.
    pub fn take(&self) -> Result<Option<Task>> {
        let mut has_asked = false;
        let taken = self.wait(None, |agent| {
            if !std::mem::replace(&mut has_asked, true) && agent.node.is_active() {
                if agent.busy_slots() as u64 >= self.options.slots && !agent.is_leaving {
                    return Some(None);
                }
                agent.ask_for_task();
            }
            agent.next_task().map(Some)
        })?;
        let text = "this agent still has a task, or waits for one, in each of its slots; finish one or give \
                    it up before taking another";
        let Some(task) = taken.map(|it| it.ok_or_else(|| Error::Invalid(text.to_owned()))).transpose()?
        else {
            return Ok(None);
        };
        let key = task.key;
        let task = task.try_map(|body| self.open(body));
        task.map(Some).inspect_err(|_| self.tell(|agent| agent.give_back(key, None)))
    }

    /// Ends the task. It counts, with its children and its result, once or not at all.
    pub fn finish(&self, task: &Task, result: Payload) -> Result<()> {
        let children = self.shared.lock().agent.children_of(task.key).ok_or_else(no_task)?;
        let recorded = self.record(|log| log.finish(task, &children, &result));
        self.tell(|agent| match recorded {
            Ok(_) => agent.finish(task.key, &result),
            Err(_) => agent.give_back(task.key, None),
        });
        recorded.map(drop)
    }

    /// Ends this attempt, and discards the task's children. The task has failed if it may not be retried, or
    /// has had all its attempts.
    pub fn fail(&self, task: &Task, reason: &str, may_retry: bool) -> Result<()> {
        let len = (0..=REASON_LIMIT.min(reason.len())).rfind(|&len| reason.is_char_boundary(len));
        let blame = Blame { reason: reason[..len.unwrap_or_default()].to_owned(), may_retry };
        self.tell(|agent| {
            agent.children_of(task.key).ok_or_else(no_task)?;
            agent.give_back(task.key, Some(blame));
            Ok(())
        })
    }

    pub fn give_up(&self, task: &Task) -> Result<()> {
        self.fail(task, "it was given up", true)
    }

    /// Takes out every task of this id that has not begun, and says whether there was one.
    pub fn cancel(&self, id: u64) -> Result<bool> {
        let ticket = self.tell(|agent| agent.cancel(id));
        Ok(self.wait(None, |agent| agent.answer(ticket))? == Some(true))
    }
}
