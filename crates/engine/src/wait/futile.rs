//! Operations of the program's own that test only for what can never come, since its peers have left.
//!
//! Such a test does not fail by itself: the operation may be about to cancel the request, and the program
//! to cancel the operation. It fails once it has been repeated for a while and the operation is waited for.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::RequestId;
use crate::protocol::Core;
use crate::protocol::slots::Token;

/// How long an operation gets to give up by itself.
const GRACE: Duration = Duration::from_secs(2);
/// An operation that has made no test for so long has turned to something else.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// By the task's request. An entry is stale once the slot has another token.
#[derive(Default)]
pub(crate) struct FutileTests(FxHashMap<RequestId, Streak>);

/// A task's futile tests since it made any other, and since any request completed.
struct Streak {
    token: Token,
    completions: u64,
    first: Instant,
    last: Instant,
    must_fail: bool,
}

impl Core {
    fn streak(&self, task: RequestId) -> Option<&Streak> {
        let streak = self.futile_tests.0.get(&task).filter(|it| it.token == self.slots.token(task))?;
        (!self.slots.is_over(task) && streak.last.elapsed() < LONGEST_PAUSE).then_some(streak)
    }

    /// Says whether the test must fail.
    pub(super) fn note_futile_test(&mut self, task: RequestId) -> bool {
        let (token, completions, last) = (self.slots.token(task), self.slots.completions, Instant::now());
        let earlier = self.streak(task).filter(|it| it.must_fail || it.completions == completions);
        let (first, must_fail) = earlier.map_or((last, false), |it| (it.first, it.must_fail));
        self.futile_tests.0.insert(task, Streak { token, completions, first, last, must_fail });
        must_fail
    }

    pub(super) fn note_hopeful_test(&mut self, task: RequestId) {
        self.futile_tests.0.remove(&task);
    }

    pub(super) fn tests_in_vain(&self, task: RequestId) -> bool {
        self.streak(task).is_some()
    }

    pub(super) fn fail_futile_tests(&mut self, task: RequestId) {
        self.futile_tests.0.entry(task).and_modify(|streak| streak.must_fail = true);
    }

    pub(super) fn futile_tests_fail(&self, task: RequestId) -> bool {
        self.streak(task).is_some_and(|streak| streak.must_fail)
    }

    /// Whether all of so many polling tasks have had their time to give up.
    pub(super) fn all_test_in_vain(&self, polling: usize) -> bool {
        let streaks = || self.futile_tests.0.keys().filter_map(|&task| self.streak(task));
        streaks().all(|it| it.last - it.first >= GRACE) && streaks().count() >= polling
    }
}
