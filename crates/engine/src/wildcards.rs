//! Receives and probes in check mode, where those from any source are watched, and a seed may steer them.

use std::future::poll_fn;
use std::time::Duration;

use crate::check::{Choice, Races, is_programs, note_wildcards_place};
use crate::{comm::Comm, matching::Key, prelude::*, protocol::Protocol, request::*};

pub(crate) type Look<T> = fn(&mut Protocol, &Posting) -> Option<T>;
/// One look, which says whether the wait or test is over.
pub(crate) type Attempt<'a> = dyn FnMut(&mut Protocol) -> bool + 'a;

impl Comm {
    fn is_programs(&self) -> bool {
        is_programs(&self.lane().lock(), self.id().context)
    }

    #[cold]
    pub(crate) fn start_checked_receive(&self, mut posting: Posting, buffer: &Buffer) -> RequestId {
        if posting.peer == ANY && self.is_programs() {
            posting.flags |= flag::WILDCARD;
            note_wildcards_place();
        }
        let orders = self.engine().orders.as_ref().filter(|_| self.is_programs());
        let parked = orders.and_then(|orders| {
            let mut state = self.lane().lock_to_start();
            (posting.peer == ANY).then(|| state.hear_all_senders(posting.context));
            state.requests.wake_watchers();
            orders.park(&mut state, &posting, buffer)
        });
        let Some((id, needs_keeper)) = parked else {
            return self.lane().start_receive(&posting, buffer, None);
        };
        needs_keeper.then(|| self.engine().detach(self.start_task(self.clone().keep_parked())));
        id
    }

    fn keep_parked(self) -> impl Future<Output = Outcome> + Send {
        poll_fn(move |context| {
            let (id, mut state) = (self.id().context, self.lane().lock());
            let orders = self.engine().orders.as_ref().expect("only a seed parks receives");
            match orders.release(&mut state, id, false) {
                Some(true) => state.requests.deferred.push(Deferred::Wake(context.waker().clone())),
                Some(false) => state.requests.watch(context.waker()),
                None => {
                    orders.retire(id);
                    return Poll::Ready(Outcome::EMPTY);
                }
            }
            Poll::Pending
        })
    }

    /// Does a probe by `attempt`, which waits or tests with the look that it is given.
    #[cold]
    pub(crate) fn look_checked<T>(
        &self,
        posting: &Posting,
        look: Look<T>,
        attempt: impl Fn(&mut Attempt<'_>) -> Result<()>,
    ) -> Result<Option<T>> {
        let is_programs = self.is_programs();
        let orders = self.engine().orders.as_ref().filter(|_| is_programs);
        (posting.peer == ANY && is_programs).then(note_wildcards_place);
        let (mut found, mut is_early) = (None, true);
        while std::mem::take(&mut is_early) {
            attempt(&mut |protocol| {
                // A probe must not see what an earlier receive will take.
                orders.and_then(|orders| orders.release(protocol, posting.context, true));
                let key = match orders.filter(|_| posting.peer == ANY).map(|it| it.promise(protocol, posting))
                {
                    Some(Choice::Source(source)) => Key::new(source, posting.key.tag()),
                    Some(Choice::Nobody) | None => posting.key,
                    Some(Choice::NotYet) => {
                        is_early = true;
                        return true;
                    }
                };
                let chosen = Posting { key, ..*posting };
                is_programs.then(|| Races::note_probe(protocol, &chosen, posting.key));
                found = look(protocol, &chosen);
                found.is_some()
            })?;
            if is_early {
                std::thread::sleep(Duration::from_millis(1));
                self.engine().progress();
            }
        }
        Ok(found)
    }
}
