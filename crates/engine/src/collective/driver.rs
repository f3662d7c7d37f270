//! Runs a collective's one body in its blocking, non-blocking and persistent forms.

use bootstrap::hardware::Locality;

use super::*;

const PERSISTENT_TAGS: Range<u32> = TAG_LIMIT + 1..COMPARISON_TAGS.start;

/// A collective that can be started any number of times, each after the last has ended.
pub struct Persistent(Box<dyn Fn() -> RequestId + Send + Sync>);

impl Persistent {
    pub fn start(&self) -> RequestId {
        self.0()
    }
}

/// A future that holds a [`Link`] and all references to it.
struct SelfContained<F>(F);

// SAFETY: the link's cells are reached only from within the future, which one thread polls at a time. The
// operation is `Send` and `Sync`, and its body keeps nothing else that is tied to a thread.
unsafe impl<F> Send for SelfContained<F> {}

impl<F: Future> Future for SelfContained<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: the field is never moved.
        unsafe { self.map_unchecked_mut(|this| &mut this.0) }.poll(context)
    }
}

impl Comm {
    /// Runs a collective to its end. `call` names it in reports.
    #[inline]
    pub fn run(&self, call: &'static str, operation: &impl Collective) -> Result<()> {
        if self.engine().is_checking() {
            self.check_in_call(call, Form::Blocking, operation);
        }
        if self.size() == 1 {
            self.check_not_revoked()?;
        }
        self.run_with(self.next_tags(false), call, operation)
    }

    #[inline]
    pub(super) fn run_with(&self, tags: Tags, call: &'static str, operation: &impl Collective) -> Result<()> {
        let mut link = Link::new(self, tags, Some(call));
        let poll = pin!(operation.run(&link)).poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll.is_ready(), "a blocking link never makes its collective wait");
        link.finish()
    }

    /// Starts a collective as a request.
    pub fn start(&self, operation: impl Collective + 'static) -> RequestId {
        self.start_as(operation.kind(), operation)
    }

    /// The same, where `call` names it in check mode's findings.
    pub fn start_as(&self, call: &'static str, operation: impl Collective + 'static) -> RequestId {
        if self.engine().is_checking() {
            return self.start_checked(call, operation);
        }
        self.start_with(self.next_tags(true), operation)
    }

    pub(super) fn start_with(&self, tags: Tags, operation: impl Collective + 'static) -> RequestId {
        let has_users_code = operation.operands().is_some_and(|it| it.op.operator().is_none());
        let origin = if has_users_code { Origin::Program } else { Origin::Library };
        let body = self.future(tags, operation, |_, result| result.map(|()| Status::EMPTY).into());
        self.lane().spawn(origin, Some(self.session().id()), Box::pin(body))
    }

    /// Gives a collective its place in the communicator's order now, and runs it when it is awaited. Its
    /// memory must stay valid, and the future must not be dropped, from the first poll until the end.
    pub fn later<C: Collective>(&self, operation: C) -> impl Future<Output = Result<C>> + Send + use<C> {
        self.future(self.next_tags(true), operation, |operation, result| result.map(|()| operation))
    }

    /// All members make their persistent collectives in one order, but may start them in any. So each keeps
    /// one tag for life, from a range that the others never use.
    pub fn persistent(&self, operation: impl Collective + 'static) -> Persistent {
        self.persistent_as(operation.kind(), operation)
    }

    /// The same, where `call` names it in check mode's findings.
    pub fn persistent_as(&self, call: &'static str, operation: impl Collective + 'static) -> Persistent {
        let made = self.count_persistent();
        let tag = PERSISTENT_TAGS.start + made % PERSISTENT_TAGS.len() as u32;
        let (comm, operation, tags) =
            (self.clone(), Arc::new(operation), Tags { addressed: tag, local: tag });
        if self.engine().is_checking() {
            self.check_in_call(call, Form::Persistent, &*operation);
            return Persistent(Box::new(move || comm.restart_checked(tags, operation.clone())));
        }
        Persistent(Box::new(move || comm.start_with(tags, operation.clone())))
    }

    pub(super) fn future<C: Collective, T>(
        &self,
        tags: Tags,
        operation: C,
        end: fn(C, Result<()>) -> T,
    ) -> impl Future<Output = T> + Send + use<C, T> {
        let comm = self.clone();
        SelfContained(async move {
            let mut link = Link::new(&comm, tags, None);
            operation.run(&link).await;
            end(operation, link.finish())
        })
    }

    #[inline]
    pub(super) fn next_tags(&self, nonblocking: bool) -> Tags {
        let addressed = self.next_tag(nonblocking);
        Tags { addressed, local: self.local_side().map_or(addressed, |local| local.next_tag(nonblocking)) }
    }

    #[inline]
    pub(super) fn plan(&self) -> &Arc<Plan> {
        self.plan_cell().get_or_init(|| self.make_plan())
    }

    /// Of its own host, a rank knows whether it is oversubscribed and where the ranks lie. The plan uses no more
    /// of that than the members whom it concerns know.
    #[cold]
    fn make_plan(&self) -> Arc<Plan> {
        let (job, group) = (self.engine().job(), self.group());
        let domains = |rank: usize| {
            let Locality { socket, numa_node, cache } = job.localities.of(group.peer(rank as u32));
            [socket, numa_node, cache]
        };
        let hosts = hosts::hosts_of(group, &job.placement);
        Arc::new(Plan::new(self.rank() as usize, &hosts, &domains, job.oversubscribed && hosts.count() == 1))
    }

    /// Takes over the plan of a communicator with the same local group.
    pub(crate) fn share_plan(&self, original: &Self) {
        self.plan_cell().get_or_init(|| original.plan().clone());
    }
}
