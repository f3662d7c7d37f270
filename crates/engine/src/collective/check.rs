//! Checks that ranks agree on a collective: each compares its terms with those of the rank before.

use super::*;

const LONGEST_STATEMENT: usize = 1024;
/// What differs, for each line of a statement after the call.
const DIFFERENCES: [&str; 5] = ["collectives", "roots", "operations", "sizes", "datatypes"];

fn kind_of<C>() -> &'static str {
    let path = std::any::type_name::<C>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default()
}

impl Comm {
    /// Returns once all ranks have agreed, or one has left.
    #[cold]
    pub(crate) fn check_blocking<C: Collective>(&self, call: &'static str, operation: &C) {
        self.engine().block_on(call, self.compare_terms(call, kind_of::<C>(), self.terms_of(operation)));
        let _ = self.run_unchecked(call, &Barrier);
    }

    /// In check mode, ends the job unless all members are in the same collective `call` on a window or file.
    pub fn check_same_call(&self, call: &str) -> impl Future<Output = ()> + Send + use<> {
        let comparison =
            self.engine().is_checking().then(|| self.compare_terms(call, call, Terms::default()));
        async move {
            let Some(comparison) = comparison else { return };
            comparison.await;
        }
    }

    /// On an intercommunicator only the kind is compared, within each side.
    fn terms_of(&self, operation: &impl Collective) -> Terms {
        if self.local_side().is_some() { Terms::default() } else { operation.terms() }
    }

    /// Starts a collective, and the comparison beside it.
    #[cold]
    pub(super) fn start_checked<C: Collective + 'static>(&self, operation: C) -> RequestId {
        let (engine, call) = (self.engine(), format!("a non-blocking {}", kind_of::<C>()));
        let comparison = self.compare_terms(&call, &call, self.terms_of(&operation));
        engine.detach(engine.spawn(async {
            comparison.await;
            Outcome::EMPTY
        }));
        let id = self.start_with(self.next_tags(true), operation);
        if id != RequestId::SENT {
            Checker::note_collective(&mut self.lane().lock(), id, kind_of::<C>());
        }
        id
    }

    fn compare_terms(&self, call: &str, kind: &str, terms: Terms) -> impl Future<Output = ()> + Send + use<> {
        let comm = self.local_side().unwrap_or(self).clone();
        let own = terms.statement(call, kind);
        let (tag, size, name) = (comm.next_collective(), comm.size(), self.members().name());
        let (rank, before) = (comm.rank(), (comm.rank() + size - 1) % size);
        let (out, into) = (Scratch::bytes(own.len()), Scratch::bytes(LONGEST_STATEMENT));
        out.buffer().unpack(0, own.as_bytes());
        let engine = comm.engine().clone();
        let sending = comm.sending(COLLECTIVE, (rank + 1) % size, tag, 0);
        engine.detach_with(comm.lane().start_send(sending, &out.buffer(), None), out);
        let receive = comm.lane().start_receive(&comm.posting(COLLECTIVE, before, tag), &into.buffer(), None);
        async move {
            let Ok(status) = comm.engine().completion(receive).await.into_result() else { return };
            let other = into.buffer().truncated(status.len).to_vec();
            if let Some((what, theirs, ours)) = difference(&String::from_utf8_lossy(&other), &own) {
                let calls = format!("rank {before} calls {theirs}, but rank {rank} calls {ours}");
                let text = format!("check: ranks give different {what} on {name}: {calls}{}", place());
                engine.job().launcher.abort(1, &text);
            }
        }
    }
}

/// What differs first, and each side's words for it.
fn difference(left: &str, right: &str) -> Option<(&'static str, String, String)> {
    let mut pairs = left.split('\n').zip(right.split('\n'));
    let calls = pairs.next()?;
    pairs.zip(DIFFERENCES).find_map(|((left, right), what)| {
        let (left, right) = (left.split_once('\t')?, right.split_once('\t')?);
        (left.0 != right.0)
            .then(|| (what, format!("{}{}", calls.0, left.1), format!("{}{}", calls.1, right.1)))
    })
}
