//! The one place through which findings reach the user.

use std::sync::{Arc, Mutex};

use bootstrap::{Launcher, Report};
use callers::Place;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kinds::{Mistake, Severity};
use super::suppressions::Suppressions;
use crate::protocol::Protocol;

/// A rank says no more than this of one kind, each thing once.
const MOST_OF_A_KIND: usize = 10;

pub struct Findings {
    launcher: Arc<dyn Launcher>,
    suppressions: Suppressions,
    said: Mutex<FxHashMap<Mistake, FxHashSet<String>>>,
}

impl Findings {
    pub(crate) fn new(launcher: Arc<dyn Launcher>, suppressions: Suppressions) -> Arc<Self> {
        Arc::new(Self { launcher, suppressions, said: Mutex::default() })
    }

    /// Reports a mistake that this thread has noticed. It must hold no lane's lock. A fatal one ends the job,
    /// unless it is suppressed.
    #[cold]
    pub fn report(&self, mistake: Mistake, text: String) {
        let place = Place::here();
        if self.is_new(place, mistake, &text) {
            let noticed = Some(place.to_string()).filter(|it| !it.is_empty());
            self.say(mistake, text + &noticed.map(|it| format!(" (noticed{it})")).unwrap_or_default());
        }
    }

    /// The same for the call that was made at `place`. Only `text` shows where that is.
    #[cold]
    pub fn report_at(&self, place: Place, mistake: Mistake, text: String) {
        self.is_new(place, mistake, &text).then(|| self.say(mistake, text));
    }

    /// Whether the user wants to hear of no such mistake that involves the call at `place`.
    pub fn suppresses(&self, place: Place, mistake: Mistake) -> bool {
        self.suppressions.cover(mistake, place)
    }

    fn is_new(&self, place: Place, mistake: Mistake, text: &str) -> bool {
        !self.suppresses(place, mistake) && {
            let mut said = self.said.lock().unwrap();
            let said = said.entry(mistake).or_default();
            said.len() < MOST_OF_A_KIND && said.insert(text.to_owned())
        }
    }

    fn say(&self, mistake: Mistake, text: String) {
        let text = format!("{text} [{}]", mistake.name());
        match mistake.severity() {
            Severity::Fatal => self.launcher.abort(1, &format!("check: {text}")),
            Severity::Error => self.launcher.report(Report::Finding(text)),
            Severity::Warning => self.launcher.report(Report::Remark(format!("warning: {text}"))),
            Severity::Note => self.launcher.report(Report::Remark(format!("note: {text}"))),
        }
    }

    /// As [`Self::report`], once the lane's lock is released.
    pub(crate) fn defer(self: &Arc<Self>, protocol: &mut Protocol, mistake: Mistake, text: String) {
        let findings = self.clone();
        protocol.requests.defer(move || findings.report(mistake, text));
    }
}
