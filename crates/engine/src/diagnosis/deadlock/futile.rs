//! Operations of the program's own that test only for what can never come, since its peers have left.
//!
//! Such a test does not fail by itself: the operation may be about to cancel the request, and the program
//! to cancel the operation. It fails once it has been repeated for a while and the operation is waited for.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::request::RequestId;

/// How long an operation gets to give up by itself.
const GRACE: Duration = Duration::from_secs(2);
/// An operation that has made no test for so long has turned to something else.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// By the task's request.
#[derive(Default)]
pub struct FutileTests(pub FxHashMap<RequestId, Streak>);

/// A task's futile tests since it made any other, and since any request completed.
pub struct Streak {
    completions: u64,
    first: Instant,
    last: Instant,
    pub must_fail: bool,
}

impl FutileTests {
    pub fn streak(&mut self, task: RequestId) -> Option<&mut Streak> {
        self.0.get_mut(&task).filter(|streak| streak.last.elapsed() < LONGEST_PAUSE)
    }

    /// Says whether the test must fail.
    pub fn note(&mut self, task: RequestId, completions: u64) -> bool {
        let (last, earlier) =
            (Instant::now(), self.streak(task).filter(|it| it.must_fail || it.completions == completions));
        let (first, must_fail) = earlier.map_or((last, false), |it| (it.first, it.must_fail));
        self.0.insert(task, Streak { completions, first, last, must_fail });
        must_fail
    }

    /// Whether all of so many polling tasks have had their time to give up.
    pub fn are_all(&mut self, polling: usize, is_pending: impl Fn(RequestId) -> bool) -> bool {
        self.0.retain(|&task, streak| streak.last.elapsed() < LONGEST_PAUSE && is_pending(task));
        self.0.values().all(|it| it.last - it.first >= GRACE) && self.0.len() >= polling
    }
}
