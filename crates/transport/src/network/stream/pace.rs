//! Which link is hot, and when the others were last looked at.

use std::time::Instant;

/// When to look at what.
pub struct Pace {
    /// Counts the polls.
    pub round: u64,
    /// Whether a thread may be asleep on the epoll set. While there is one, nothing may
    /// happen that the set would not report, since the threads that are awake may leave at any time.
    pub has_sleeper: bool,
    pub(super) hot: Option<u32>,
    pub(super) streak: (u32, u32),
    pub(super) must_look: bool,
    /// Polls in a row that have heard the hot link, and have done nothing else.
    pub(super) unclocked: u32,
    pub(super) looked: Instant,
    pub(super) heard: Instant,
    pub(super) ticked: Instant,
    pub(super) checked: Instant,
}

impl Pace {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            round: 0,
            has_sleeper: false,
            hot: None,
            streak: (0, 0),
            must_look: true,
            unclocked: 0,
            looked: now,
            heard: now,
            ticked: now,
            checked: now,
        }
    }

    pub fn look_now(&mut self) {
        self.must_look = true;
    }

    pub fn forget(&mut self, link: u32) {
        self.hot.take_if(|hot| *hot == link);
    }
}
